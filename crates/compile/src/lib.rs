//! Compiles a model into the tables of a `vtcm::program::Program`, for a capacity.
//!
//! `lower` reduces the graph to boxes and loops. `search` cuts it into the groups that `group` prices.
//! `buffers` lists their calls and transfers, `place` gives them addresses, `order` puts the transfers behind
//! kernels, and `encode` writes the tables. The totals are those that the library's checker finds in them.
//!
//! This package is internal: its API may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod buffers;
mod constants;
mod describe;
mod encode;
mod group;
mod lower;
mod model;
mod net;
mod order;
mod place;
mod search;
mod summary;
mod view;

pub use constants::Supplied;
pub use encode::Section;
pub use model::{Compiled, Model, Outcome};
pub use summary::{Buffer, Cut, End, Group, Holds, Kernel};
use vtcm::program::Op;

/// The version of the tables' format.
pub const FORMAT_VERSION: u32 = 1;
/// The most calls of its kernel that a program may have.
pub const MAX_CALLS: usize = 1_000_000;
/// The most inputs, outputs and scratch that an operator may have.
pub const MAX_OPERANDS: usize = 16;
/// The most dimensions that a tensor may have.
pub const MAX_RANK: usize = 6;

/// What the kernels ask for.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// What the rows of a band are a multiple of. 0 counts as 1.
    pub band_rows: u32,
    /// The bytes of scratch for a kind of operator, or for all. The last that applies counts, and one for a
    /// kind comes before one for all.
    pub scratch: Vec<(Option<Op>, u32)>,
}

impl Settings {
    fn scratch_for(&self, kind: Op) -> u32 {
        let given = |wanted| self.scratch.iter().rfind(|(kind, _)| *kind == wanted).map(|it| it.1);
        given(Some(kind)).or(given(None)).unwrap_or(0)
    }
}

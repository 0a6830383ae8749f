//! The objects behind the handles. The modules of `extern` functions are built on these.

mod ancestors;
mod call;
#[cfg(not(target_os = "none"))]
pub(crate) mod device;
mod dma;
mod entry;
mod index;
mod memory;
mod pool;
mod scratch;
mod short;
mod side;
mod streak;
mod table;
mod thread;

pub(crate) use call::{Object, by_sharing, general, or_else, quick_call, short_call};
pub use dma::vtcm_dma;
pub(crate) use dma::{LayerWords, PipelineRoom, Policy, Rows, Shapes};
pub use entry::vtcm_buffer;
pub(crate) use entry::{Entry, Stored};
pub(crate) use index::Record;
pub(crate) use memory::Memory;
pub use pool::vtcm_pool;
pub(crate) use short::{Flat, transfer_short};
pub use side::vtcm_span;
pub(crate) use side::{Held, Operands, Side, Sides, transfer};
pub(crate) use streak::{Repeatable, Request, Streaks};
pub(crate) use table::{Table, in_no_buffer};
pub(crate) use thread::Thread;

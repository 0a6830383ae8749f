//! Turns a trace into the library's tensors, and schedules those that do not fit: which to spill
//! to DDR, which steps to stream, and where each stay goes.
//!
//! This package is internal: its API may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod cover;
mod schedule;
mod stays;
mod steps;
mod tables;
mod tensors;
mod tiles;

pub use schedule::{Schedule, Settings};
pub use stays::Stay;
pub use tables::Tables;
pub use tensors::{gcd, share_in_place, tensors};

/// The most uses that a trace may have for scheduling.
pub const MAX_USES: u64 = 1_000_000;
/// The most tensors that may wait in memory at steps that are over the capacity, summed over those
/// steps.
pub const MAX_WAITING: usize = 10_000_000;

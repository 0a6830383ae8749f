//! A graph executor that passes a model's tensors through VTCM, and checks every byte.
#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

extern crate alloc;

mod executor;
mod job;
mod report;
mod scheduled;
mod store;

pub use executor::{PacketCounter, execute};
pub use job::{Job, Tensor};
pub use report::{Report, Shortfall};
pub use scheduled::{ScheduledJob, ScheduledReport, execute_scheduled};

/// The bytes in each segment: one crouton.
pub const SEGMENT: usize = 2048;

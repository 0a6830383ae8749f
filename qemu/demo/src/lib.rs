//! The jobs of the demo image: passing a trace's tensors through VTCM, and running a compiled model.
#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

extern crate alloc;

mod executor;
mod inference;
mod job;
mod report;
mod scheduled;
mod store;

pub use executor::{PacketCounter, execute};
pub use inference::{InferenceJob, InferenceReport, Platform, infer};
pub use job::{Job, Tensor};
pub use report::{Report, Shortfall};
pub use scheduled::{ScheduledJob, ScheduledReport, execute_scheduled};

/// The bytes in each segment: one crouton.
pub const SEGMENT: usize = 2048;

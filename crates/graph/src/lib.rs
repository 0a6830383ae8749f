//! Reads ONNX and TFLite models as tensor-lifetime traces, for `vtcm` and `cargo qemu`.
//!
//! Each format has a reader that makes the same neutral graph, and the trace is derived from that.
//! This package is internal: its API may change in any release.
#![deny(unsafe_code)]
#![warn(missing_docs)]

mod file;
mod graph;
mod onnx;
mod options;
#[cfg(feature = "samples")]
pub mod samples;
mod source;
mod tflite;

pub use options::Options;
pub use source::{Format, Lifetimes, Source};

/// The most bytes that a model file may hold. Neither format can address more.
pub const MAX_FILE_BYTES: u64 = 2 << 30;
/// The most fields and list entries that a model may hold, apart from its weights.
pub const MAX_FIELDS: usize = 8_000_000;
/// The most dimensions that a tensor may have.
pub const MAX_RANK: usize = 32;
/// The most bytes in the name of a tensor or an operator.
pub const MAX_NAME_BYTES: usize = 16 << 10;

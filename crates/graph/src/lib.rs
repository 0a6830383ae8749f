//! Reads ONNX and TFLite models, for `vtcm` and `cargo qemu`.
//!
//! Each format has a reader that makes the same [`Graph`], with shapes, quantisation and operators
//! in one vocabulary. A [`Source`] is the trace of tensor lifetimes that follows from a graph.
//! This package is internal: its API may change in any release.
#![deny(unsafe_code)]
#![warn(missing_docs)]

mod file;
mod graph;
mod onnx;
mod options;
mod rewrite;
mod rows;
#[cfg(feature = "samples")]
pub mod samples;
mod source;
mod tflite;

pub use graph::{
    Attribute, Coordinates, Data, Dependence, Element, Fill, Filter, Function, Graph,
    Interpolation, Kind, Numbers, Operator, Origin, Quantisation, Reduction, Tensor, Window,
};
pub use options::Options;
pub use source::{Format, Lifetimes, Source};

/// The most bytes that a model file may hold. Neither format can address more.
pub const MAX_FILE_BYTES: u64 = 2 << 30;
/// The most fields and list entries that a model may hold, apart from its weights.
pub const MAX_FIELDS: usize = 8_000_000;
/// The most tensors that a graph may have, constants included, and the most operators.
pub const MAX_ENTRIES: usize = 2 * vtcm_trace::MAX_TENSORS;
/// The most dimensions that a tensor may have.
pub const MAX_RANK: usize = 32;
/// The most levels of subgraphs, one inside another, that an ONNX model may have.
pub const MAX_NESTING: usize = 16;
/// The most bytes in the name of a tensor or an operator.
pub const MAX_NAME_BYTES: usize = 16 << 10;

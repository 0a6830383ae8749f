//! Typed transfers that need no heap, and no temporary copy of a tensor.
//!
//! A [`Tensor`] or a [`TensorMut`] is a [`Shape`] of elements in any buffer, view or slice. The
//! verbs are [`copy_from`](TensorMut::copy_from), [`permute_from`](TensorMut::permute_from),
//! [`fill`](TensorMut::fill), [`gather`](TensorMut::gather) and [`scatter`](TensorMut::scatter). A
//! [`Batch`] cuts one buffer into samples, and [`Weights`] loads from mapped memory. [`Croutons`]
//! and [`MatrixTiles`] pack for Hexagon.
//!
//! # Conversion
//!
//! | From | To | Result |
//! |---|---|---|
//! | any type | the same type | the same bits |
//! | integer | integer | saturated |
//! | float | integer | rounded to nearest, ties to even, and saturated; NaN gives 0 |
//! | any type | float | rounded once to nearest, ties to even; too large gives infinity |
//!
//! A NaN stays a NaN. Among `f32`, `f16` and `bf16` it keeps its sign and leading payload bits, and
//! becomes quiet; to or from `f64`, its sign and payload are the target's choice. Subnormals are
//! kept.

mod batch;
mod blocks;
mod boxes;
mod crouton;
mod fill;
mod flat;
mod gather;
mod grids;
mod lines;
mod matrix;
mod permute;
#[cfg(feature = "embedded-io-v0.7")]
mod storage;
mod stream;
mod transfer;
mod transpose;
mod view;
mod weights;

pub use batch::Batch;
pub use crouton::Croutons;
pub(crate) use fill::fill_pattern;
pub use half::{bf16, f16};
pub use matrix::MatrixTiles;
#[cfg(feature = "embedded-io-v0.7")]
pub use storage::{ReadError, read_into};
pub use view::{Tensor, TensorMut};
pub use weights::Weights;

pub use crate::element::{Element, ElementType};
pub use crate::error::TensorError;
pub use crate::layout::Shape;

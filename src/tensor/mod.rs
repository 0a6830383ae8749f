//! Typed transfers that need no heap, and no temporary copy of a tensor.
//!
//! A [`Tensor`] or a [`TensorMut`] is a [`Shape`] of elements in any buffer, view or slice. The
//! verbs are [`copy_from`](TensorMut::copy_from), [`permute_from`](TensorMut::permute_from),
//! [`fill`](TensorMut::fill), [`gather`](TensorMut::gather) and [`scatter`](TensorMut::scatter). A
//! [`Batch`] cuts one buffer into samples, and [`Weights`] loads from mapped memory. [`Croutons`]
//! and [`MatrixTiles`] pack for Hexagon.
//!
//! # Workspace
//!
//! A transfer of several steps keeps its data in a small workspace on the stack. Each verb that can use
//! more has a form that ends in `_with`, and takes any bytes to overwrite, at any alignment. It is
//! quickest with [`WORKSPACE_BYTES`], best in VTCM. The result never depends on the workspace.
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
mod convert;
mod crouton;
mod fill;
mod flat;
mod gather;
mod matrix;
mod permute;
mod route;
mod run;
mod segments;
#[cfg(feature = "embedded-io-v0.7")]
mod storage;
mod stream;
mod transfer;
mod unrolled;
mod view;
mod weights;

pub use batch::Batch;
pub use crouton::Croutons;
pub(crate) use fill::fill_pattern;
pub(crate) use gather::check_below;
pub use half::{bf16, f16};
pub use matrix::MatrixTiles;
#[cfg(feature = "embedded-io-v0.7")]
pub use storage::{ReadError, read_into};
pub use view::{Tensor, TensorMut};
pub use weights::Weights;

pub use crate::element::{Element, ElementType};
pub use crate::error::TensorError;
pub use crate::layout::Shape;

/// The size of [workspace](self#workspace) with which every transfer is quickest.
pub const WORKSPACE_BYTES: usize = 36 << 10;

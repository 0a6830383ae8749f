//! Typed transfers that write straight to their destination, with no temporary copy and no heap.
//!
//! A [`Tensor`] or a [`TensorMut`] is a [`Shape`] of elements in any buffer, view or slice.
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
//! A NaN stays a NaN. Between `f32` and `f16` it keeps its sign and leading payload bits, and
//! becomes quiet; to or from `f64`, its sign and payload are the target's choice. Subnormals are
//! kept.

mod fill;
mod shape;
mod transfer;
mod view;

pub use half::f16;
pub(crate) use shape::Grid;
pub use shape::Shape;
pub(crate) use view::RawTensor;
pub use view::{Tensor, TensorMut};

pub use crate::arch::{Element, ElementType};

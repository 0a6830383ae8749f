//! Conversions between element types.

mod blocks;
mod float;
mod half;

pub(crate) use blocks::vector_kernel;
pub(super) use half::{narrow_interleaved, widen_interleaved};

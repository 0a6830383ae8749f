//! Conversions between element types.

mod blocks;
mod float;
mod half;

pub(crate) use blocks::vector_kernel;

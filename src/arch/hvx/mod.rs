//! Kernels for Hexagon's 128-byte vectors. They use only v60 instructions.
//!
//! In assembly, every vector access is aligned, and touches only vectors that hold a wanted byte,
//! so none can fault. A load may bring in neighbouring bytes, which never reach the destination; a
//! store is masked to leave them alone. That is sound there, though not through a Rust pointer.
//!
//! `asm!` cannot name vector or loop registers as clobbers. They are caller-saved, so each kernel
//! is an `#[inline(never)] extern "C"` function with no other vector code or loop in it.
//!
//! Kernels that compute are written with intrinsics, and access only bytes that they were given.

mod convert;
mod copy;
mod crouton;
mod fill;
mod half;
mod indexed;
mod prefetch;
mod repeat;
mod vector;

pub(crate) use convert::convert_vectors;
pub(crate) use copy::{copy, copy_each, copy_rows};
pub(crate) use crouton::{pack_tile, unpack_tile};
pub(crate) use fill::fill_rows;
pub(crate) use indexed::copy_indexed;
pub(crate) use prefetch::{ReadAhead, fetch, fetch_rows};
pub(crate) use repeat::repeat;

/// The bytes in a vector.
const VECTOR: usize = 128;

//! Kernels for Hexagon's 128-byte vectors. They use only v60 instructions.
//!
//! Every vector access is aligned, and touches only vectors that hold a wanted byte, so none can
//! fault. A load may bring in neighbouring bytes, which never reach the destination; a store is
//! masked to leave them alone. That is sound in assembly, though not through a Rust pointer.
//!
//! `asm!` cannot name vector or loop registers as clobbers. They are caller-saved, so each kernel
//! is an `#[inline(never)] extern "C"` function with no other vector code or loop in it.

mod copy;
mod fill;
mod prefetch;

pub(crate) use copy::{copy, copy_each, copy_rows};
pub(crate) use fill::fill_rows;
pub(crate) use prefetch::ReadAhead;

/// The bytes in a vector.
const VECTOR: usize = 128;

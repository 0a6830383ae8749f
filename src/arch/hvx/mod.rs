//! Kernels for Hexagon's 128-byte vectors. They use only v60 instructions.
//!
//! In assembly, an aligned access touches only vectors that hold a wanted byte, so none can fault.
//! A load may bring in neighbouring bytes, which never reach the destination; a store is masked to
//! leave them alone. That is sound there, though not through a Rust pointer.
//!
//! `asm!` cannot name vector or loop registers as clobbers. They are caller-saved, so each kernel
//! is an `#[inline(never)] extern "C"` function with no other vector code or loop in it.
//!
//! Kernels that compute are written with intrinsics. They, and every unaligned access, touch only
//! bytes that they were given. Those may include the gaps between a source's elements, which are in
//! its span. Every vector register is lost at a call, so they keep no vector across one: it would
//! take stack.

mod butterfly;
mod convert;
mod copy;
mod intrinsics;
mod prefetch;
mod transpose;
mod vector;

pub(super) use convert::vector_kernel;
pub(crate) use copy::{
    Placer, collect_rows, copy, copy_each, copy_indexed, copy_rows, copy_spaced, fill_rows,
    repeat_rows,
};
pub(crate) use prefetch::{ReadAhead, fetch, fetch_first, fetch_rows, prefetches_itself};
pub(crate) use transpose::{convert_tile_rows, look_up, move_strip, move_tile_rows, transpose};

use super::VECTOR;

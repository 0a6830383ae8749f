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
//! its span.

mod convert;
mod copy;
mod crouton;
mod fill;
mod float;
mod half;
mod indexed;
mod intrinsics;
mod lookup;
mod matrix;
mod overlap;
mod passes;
mod place;
mod prefetch;
mod repeat;
mod route;
mod short_rows;
mod spaced;
mod strips;
mod transpose;
mod unaligned_rows;
mod vector;
mod zip;

pub(crate) use convert::vector_kernel;
pub(crate) use copy::{copy, copy_each, copy_rows};
pub(crate) use crouton::{pack_strip, unpack_strip};
pub(crate) use fill::fill_rows;
pub(crate) use indexed::copy_indexed;
pub(crate) use lookup::permute_directly;
pub(crate) use matrix::{pair_rows, transpose_pairs};
pub(crate) use place::{is_worth_placing, place};
pub(crate) use prefetch::{ReadAhead, fetch, fetch_first, fetch_rows, prefetches_itself};
pub(crate) use repeat::repeat_rows;
pub(crate) use spaced::copy_spaced;
pub(crate) use transpose::transpose;
pub(crate) use unaligned_rows::collect_rows;

use super::VECTOR;

//! The only target-specific code. Every back end exports the same names.
//!
//! Kernels take addresses as integers, whose provenance the caller has exposed.
#![expect(unsafe_code)]

mod cache;
mod element;
#[cfg(target_feature = "hvx-length128b")]
mod hvx;
mod number;
#[cfg(not(target_feature = "hvx-length128b"))]
mod portable;
mod scalar;
// The vector level is the only sign of the core's version that the compiler gives.
#[cfg(all(feature = "hardware-dma", target_feature = "hvxv68"))]
pub(crate) mod user_dma;

pub(crate) use cache::{CacheOp, maintain};
pub use element::{Element, ElementType};
#[cfg(target_feature = "hvx-length128b")]
pub(crate) use hvx::{ReadAhead, copy, copy_each, copy_rows, fill_rows};
#[cfg(not(target_feature = "hvx-length128b"))]
pub(crate) use portable::{ReadAhead, copy, copy_each, copy_rows, fill_rows};
pub(crate) use scalar::{ALIGNED_ELEMENTS, Converter, Motif, converter, copy_elements, repeat};

/// Converts adjacent elements with the vector unit, and says whether it could.
pub(crate) unsafe fn convert_vectors(
    _: (usize, ElementType),
    _: (usize, ElementType),
    _: usize,
    _: bool,
) -> bool {
    false
}

/// A multiple of every cache line of the target. A DDR buffer owns whole units of it.
pub(crate) const CACHE_ISOLATION: usize = if cfg!(target_arch = "arm") { 32 } else { 128 };

/// The start of equally spaced rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rows {
    pub(crate) addr: usize,
    pub(crate) stride: usize,
}

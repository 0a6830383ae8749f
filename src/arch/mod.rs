//! The only target-specific code. Every back end exports the same names.
//!
//! Kernels take addresses as integers, whose provenance the caller has exposed.
#![expect(unsafe_code)]

#[cfg(target_feature = "hvx-length128b")]
mod hvx;
#[cfg(not(target_feature = "hvx-length128b"))]
mod portable;

#[cfg(target_feature = "hvx-length128b")]
pub(crate) use hvx::{ReadAhead, copy, copy_each, copy_rows, fill_rows};
#[cfg(not(target_feature = "hvx-length128b"))]
pub(crate) use portable::{ReadAhead, copy, copy_each, copy_rows, fill_rows};

/// A multiple of every cache line of the target. A DDR buffer owns whole units of it.
pub(crate) const CACHE_ISOLATION: usize = if cfg!(target_arch = "arm") { 32 } else { 128 };

/// The start of equally spaced rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rows {
    pub(crate) addr: usize,
    pub(crate) stride: usize,
}

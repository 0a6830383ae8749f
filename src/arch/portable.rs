//! Kernels for targets with no HVX, on the platform's own `memcpy` and `memset`.

use core::ptr;

use crate::element::ElementType;
use crate::rows::Rows;

/// Copies `len` bytes. `cached` says that the source is in DDR, and so worth prefetching.
///
/// # Safety
/// `len` is not zero, `src` is readable and `dst` writable for `len` bytes, and they are disjoint.
#[inline(always)]
pub(crate) unsafe fn copy(dst: usize, src: usize, len: usize, _cached: bool) {
    debug_assert!(len != 0 && dst.abs_diff(src) >= len, "a copy is empty or overlaps itself");
    let (src, dst) = (ptr::with_exposed_provenance(src), ptr::with_exposed_provenance_mut(dst));
    // SAFETY: both ranges are accessible, and they are disjoint.
    unsafe { ptr::copy_nonoverlapping::<u8>(src, dst, len) }
}

/// Copies runs given as `(dst, src, len)`.
///
/// # Safety
/// The conditions of [`copy`] hold for every run.
#[inline(always)]
pub(crate) unsafe fn copy_each(
    runs: impl Iterator<Item = (usize, usize, usize)>,
    _ahead: ReadAhead,
    cached: bool,
) {
    // SAFETY: the caller vouches for each run.
    runs.for_each(|(dst, src, len)| unsafe { copy(dst, src, len, cached) });
}

/// Copies `count` rows of `len` bytes.
///
/// # Safety
/// `count` is not zero, and the conditions of [`copy`] hold for every row.
pub(crate) unsafe fn copy_rows(dst: Rows, src: Rows, len: usize, count: usize, cached: bool) {
    for row in 0..count {
        // SAFETY: the caller vouches for each row.
        unsafe { copy(dst.addr + row * dst.pitch, src.addr + row * src.pitch, len, cached) }
    }
}

/// Sets `count` rows of `len` bytes to `byte`.
///
/// # Safety
/// `len` and `count` are not zero, and every row is writable.
#[inline]
pub(crate) unsafe fn fill_rows(dst: Rows, byte: u8, len: usize, count: usize) {
    debug_assert!(len != 0 && count != 0, "a fill is not empty");
    for row in 0..count {
        let start = ptr::with_exposed_provenance_mut::<u8>(dst.addr + row * dst.pitch);
        // SAFETY: the caller vouches for each row.
        unsafe { start.write_bytes(byte, len) }
    }
}

/// Keeps the cache ahead of many short reads from one range. These targets do that unasked.
pub(crate) struct ReadAhead;

impl ReadAhead {
    #[inline(always)]
    pub(crate) fn new(_addr: usize, _len: usize) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn read(&mut self, _addr: usize, _len: usize) -> bool {
        false
    }
}

/// Starts fetching the first of `len` bytes. These targets do that unasked.
#[inline(always)]
pub(crate) fn fetch(_addr: usize, _len: usize) {}

/// Starts fetching `count` rows of `len` bytes. These targets do that unasked.
#[inline(always)]
pub(crate) fn fetch_rows(_rows: Rows, _len: usize, _count: usize) {}

/// Converts adjacent elements with a vector kernel, and says whether it did. There are none here.
///
/// # Safety
/// The source elements are readable, the destination's are writable, and they are disjoint.
#[inline(always)]
pub(crate) unsafe fn convert_vectors(
    _dst: (usize, ElementType),
    _src: (usize, ElementType),
    _len: usize,
    _cached: bool,
) -> bool {
    false
}

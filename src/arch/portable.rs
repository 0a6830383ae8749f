//! Kernels for targets with no HVX, on the platform's own `memcpy` and `memset`.

use core::mem::swap;
use core::ops::Range;
use core::ptr;

use super::convert::Kernel;
use super::{Repeat, indices};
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

/// Copies `count` rows of `len` bytes, as elements if they are that short.
///
/// # Safety
/// As for [`copy_rows`].
#[inline(always)]
pub(crate) unsafe fn copy_spaced(dst: Rows, src: Rows, len: usize, count: usize, cached: bool) {
    // SAFETY: the rows are accessible and disjoint.
    unsafe {
        if len > size_of::<u64>() || !super::copy_elements(dst, src, len, count) {
            copy_rows(dst, src, len, count, cached);
        }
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

    /// # Safety
    /// As with HVX.
    #[inline(always)]
    pub(crate) unsafe fn read(&mut self, _addr: usize, _len: usize) -> bool {
        false
    }
}

/// Starts fetching the first of `len` bytes. These targets do that unasked.
///
/// # Safety
/// As with HVX.
#[inline(always)]
pub(crate) unsafe fn fetch(_addr: usize, _len: usize) {}

pub(crate) use fetch as fetch_first;

/// Whether a copy of `len` bytes prefetches for itself. None does here.
#[inline(always)]
pub(crate) fn prefetches_itself(_len: usize) -> bool {
    false
}

/// Starts fetching `count` rows of `len` bytes. These targets do that unasked.
///
/// # Safety
/// As with HVX.
#[inline(always)]
pub(crate) unsafe fn fetch_rows(_rows: Rows, _len: usize, _count: usize) {}

/// The vector kernel for two different types. There are none here.
#[inline(always)]
pub(crate) fn vector_kernel(_to: ElementType, _from: ElementType) -> Option<Kernel> {
    None
}

/// Copies rows of `len` to adjacent ones at `dst`. `repeats` say where they are, innermost first.
///
/// # Safety
/// No number but a pitch is zero. The rows are readable. As many are writable at `dst`, and
/// disjoint from them.
pub(crate) unsafe fn collect_rows(mut dst: usize, src: usize, len: usize, repeats: &[Repeat; 3]) {
    let [inner, middle, outer] = *repeats;
    for [line, plane] in indices([middle.count, outer.count]) {
        let from =
            Rows { addr: src + plane * outer.pitch + line * middle.pitch, pitch: inner.pitch };
        // SAFETY: these are the next of the caller's rows.
        unsafe { copy_spaced(Rows { addr: dst, pitch: len }, from, len, inner.count, false) };
        dst += inner.count * len;
    }
}

/// Copies the elements of `size` that `axes` pick from `src`, innermost first, to adjacent ones at
/// `dst`. It says whether it did, which here is always: with no vectors to fill, a stage gains nothing.
///
/// # Safety
/// The axes cover adjacent elements once each. Those are readable, and as many are writable at `dst`.
pub(crate) unsafe fn permute_directly(
    dst: usize,
    src: usize,
    size: usize,
    axes: &[Repeat; 4],
) -> bool {
    // Each axis with its step in the destination.
    let mut next = size;
    let [mut line, mut a, mut b, mut c] = axes.map(|axis| {
        let step = next;
        next *= axis.count;
        (axis, step)
    });
    let mut len = size;
    if line.0.pitch == size {
        (len, line) = (line.0.count * size, (Repeat::ONCE, size));
    }
    for other in [&mut a, &mut b, &mut c] {
        if other.0.count > line.0.count {
            swap(other, &mut line);
        }
    }
    for i in 0..c.0.count {
        for [k, j] in indices([a.0.count, b.0.count]) {
            let to = Rows { addr: dst + i * c.1 + j * b.1 + k * a.1, pitch: line.1 };
            let addr = src + i * c.0.pitch + j * b.0.pitch + k * a.0.pitch;
            // SAFETY: these are some of the caller's elements.
            unsafe {
                copy_spaced(to, Rows { addr, pitch: line.0.pitch }, len, line.0.count, false)
            };
        }
    }
    true
}

/// Whether [`place`] would take `count` rows to `pitch`.
#[inline(always)]
pub(crate) fn is_worth_placing(_pitch: usize, _count: usize) -> bool {
    false
}

/// Spreads short rows over several pieces of memory at once, and says whether it did. That saves
/// nothing here.
///
/// # Safety
/// There is no condition here.
#[inline(always)]
pub(crate) unsafe fn place(
    _pieces: &mut dyn Iterator<Item = Range<usize>>,
    _pitch: usize,
    _src: usize,
    _rows: [usize; 2],
    _cached: bool,
) -> bool {
    false
}

/// Makes each of the `columns` of `src` a row of `dst`. Elements have `size` bytes.
///
/// # Safety
/// Neither count is zero. The rows of `src` are readable. Those of `dst` are writable, and overlap
/// neither `src` nor each other.
pub(crate) unsafe fn transpose(
    dst: Rows,
    src: Rows,
    size: usize,
    [rows, columns]: [usize; 2],
    _cached: bool,
) {
    // The source's lines stay in the cache from one column of a band to the next.
    const BAND: usize = 64;
    for row in (0..rows.div_ceil(BAND)).map(|band| band * BAND) {
        for column in 0..columns {
            let to = Rows { addr: dst.addr + column * dst.pitch + row * size, pitch: size };
            let from = Rows { addr: src.addr + row * src.pitch + column * size, ..src };
            // SAFETY: these are elements of the caller's rows.
            unsafe { copy_spaced(to, from, size, BAND.min(rows - row), false) };
        }
    }
}

/// The halves in a row of a matrix tile.
const TILE_SIDE: usize = 32;

/// Interleaves `pairs` pairs of rows into the leading bytes of `tiles` if `PACK`, and else undoes
/// that. The first tile has the first 32 columns.
///
/// # Safety
/// The rows have 128 B each, and the tiles are aligned to that. The source is readable, the
/// destination is writable, and they are disjoint.
pub(crate) unsafe fn pair_rows<const PACK: bool>(tiles: [usize; 2], rows: Rows, pairs: usize) {
    for (tile, first) in tiles.into_iter().zip([0, 2 * TILE_SIDE]) {
        for row in 0..2 * pairs {
            let packed = Rows { addr: tile + row / 2 * 4 * TILE_SIDE + row % 2 * 2, pitch: 4 };
            let plain = Rows { addr: rows.addr + row * rows.pitch + first, pitch: 2 };
            let (dst, src) = if PACK { (packed, plain) } else { (plain, packed) };
            // SAFETY: these are halves of the caller's row and tile.
            unsafe { copy_spaced(dst, src, 2, TILE_SIDE, false) };
        }
    }
}

/// Transposes 32 rows into one or two `tiles` if `PACK`, with two neighbouring halves as one element, and else
/// undoes that.
///
/// # Safety
/// As for [`pair_rows`].
pub(crate) unsafe fn transpose_pairs<const PACK: bool, const TILES: usize>(
    tiles: [usize; TILES],
    rows: Rows,
) {
    for (tile, first) in tiles.into_iter().zip([0, 2 * TILE_SIDE]) {
        let packed = Rows { addr: tile, pitch: 4 * TILE_SIDE };
        let plain = Rows { addr: rows.addr + first, ..rows };
        // SAFETY: these are the caller's tile, and half of each row.
        unsafe {
            if PACK {
                transpose(packed, plain, 4, [TILE_SIDE, TILE_SIDE / 2], false);
            } else {
                transpose(plain, packed, 4, [TILE_SIDE / 2, TILE_SIDE], false);
            }
        }
    }
}

//! Kernels for targets with no HVX, on the platform's own `memcpy` and `memset`.

use core::ops::Range;
use core::ptr;

use super::convert::Kernel;
pub(crate) use super::scalar::{copy_indexed, repeat_rows};
use super::{CROUTON, CROUTON_CHANNELS, CROUTON_ROWS, Strip, TILE_SIDE, Workspace, cut, indices};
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
pub(super) fn vector_kernel(_to: ElementType, _from: ElementType) -> Option<Kernel> {
    None
}

/// Copies rows to adjacent ones at `dst`. The first of `lens` is a row's bytes, and the others are
/// the axes along which rows repeat, at `steps`.
///
/// # Safety
/// No length is zero. The rows are readable. As many are writable at `dst`, and disjoint from them.
pub(crate) unsafe fn collect_rows(
    mut dst: usize,
    src: usize,
    lens: &[usize; 4],
    steps: &[usize; 4],
) {
    let [len, rows, lines, planes] = *lens;
    for [line, plane] in indices([lines, planes]) {
        let from = Rows { addr: src + plane * steps[3] + line * steps[2], pitch: steps[1] };
        // SAFETY: these are the next of the caller's rows.
        unsafe { copy_spaced(Rows { addr: dst, pitch: len }, from, len, rows, false) };
        dst += rows * len;
    }
}

/// Copies the elements of `size` on four axes, innermost first, to adjacent ones at `dst`.
///
/// # Safety
/// As with HVX.
pub(crate) unsafe fn look_up(
    [dst, src]: [usize; 2],
    size: usize,
    &[a, b, c, outer]: &[usize; 4],
    steps: &[usize; 4],
    _workspace: Workspace,
) {
    let inner = [1, steps[0], steps[1], steps[2]].map(|step| step * size);
    for i in 0..outer {
        let (dst, src) = (dst + i * a * b * c * size, src + i * steps[3] * size);
        // SAFETY: these are the next of the caller's elements.
        unsafe { collect_rows(dst, src, &[size, a, b, c], &inner) };
    }
}

/// Spreads adjacent short rows to a longer pitch, over one or more pieces of memory.
pub(crate) struct Placer {
    src: usize,
    len: usize,
    pitch: usize,
    /// How far into a pitch the next piece starts.
    phase: usize,
}

impl Placer {
    /// # Safety
    /// As with HVX.
    pub(crate) unsafe fn new(
        pitch: usize,
        src: usize,
        rows: [usize; 2],
        _: bool,
        _: Workspace,
    ) -> Self {
        Self { src, len: rows[0], pitch, phase: 0 }
    }

    /// # Safety
    /// As with HVX.
    pub(crate) unsafe fn write(&mut self, mut piece: Range<usize>) {
        let Self { len, pitch, .. } = *self;
        while !piece.is_empty() {
            // Whole pitches, or else what the piece has of one.
            let count =
                if self.phase == 0 { piece.len().checked_div(pitch).unwrap_or(0) } else { 0 };
            let (count, passed) = (count.max(1), piece.len().min(pitch - self.phase));
            let (taken, dst) = (len.saturating_sub(self.phase).min(passed), piece.start);
            if taken != 0 {
                let src = Rows { addr: self.src, pitch: len };
                // SAFETY: these are the next bytes of the source, and their places in the piece.
                unsafe { copy_spaced(Rows { addr: dst, pitch }, src, taken, count, false) };
            }
            (self.src, piece.start) = (self.src + count * taken, dst + count * passed);
            self.phase = if self.phase + passed == pitch { 0 } else { self.phase + passed };
        }
    }
}

/// Makes each of the `columns` of `src` a row of `dst`. Elements have `size` bytes.
///
/// # Safety
/// As with HVX.
pub(crate) unsafe fn transpose(
    [dst, src]: [Rows; 2],
    size: usize,
    [rows, columns]: [usize; 2],
    _cached: bool,
    workspace: Workspace,
) {
    debug_assert!(workspace.len >= super::workspace::LEAST_TO_TRANSPOSE);
    // The source's lines stay in the cache from one column of a band to the next.
    for (row, height) in cut(rows, 64) {
        for column in 0..columns {
            let to = Rows { addr: dst.addr + column * dst.pitch + row * size, pitch: size };
            let from = Rows { addr: src.addr + row * src.pitch + column * size, ..src };
            // SAFETY: these are elements of the caller's rows.
            unsafe { copy_spaced(to, from, size, height, false) };
        }
    }
}

/// Moves rows of 64 halves to the rows `range` of two tiles if `PACK`, and else from there.
///
/// # Safety
/// As with HVX.
pub(crate) unsafe fn move_tile_rows<const PACK: bool>(
    tiles: [usize; 2],
    rows: Rows,
    range: Range<usize>,
    transposes: bool,
) {
    for (i, row) in range.enumerate() {
        // The first tile is written last, in case it is named twice.
        for (tile, first) in [(tiles[1], 2 * TILE_SIDE), (tiles[0], 0)] {
            let (start, len, pitch) = super::row_in_tile(row, transposes);
            let packed = Rows { addr: tile + start, pitch };
            let plain = Rows { addr: rows.addr + i * rows.pitch + first, pitch: len };
            let (dst, src) = if PACK { (packed, plain) } else { (plain, packed) };
            // SAFETY: these are halves of the caller's row and tile.
            unsafe { copy_spaced(dst, src, len, (2 * TILE_SIDE) >> (len / 2), false) };
        }
    }
}

/// Without vectors, converting in a stage is as quick, so this leaves it to the caller.
///
/// # Safety
/// As with HVX.
#[inline(always)]
pub(crate) unsafe fn convert_tile_rows<const PACK: bool>(_tiles: [usize; 2], _rows: Rows) -> bool {
    false
}

/// Writes a strip's croutons, padding included, if `PACK`. Else it writes `depth` bytes of each pixel.
///
/// # Safety
/// As with HVX.
#[inline(never)]
pub(crate) unsafe fn move_strip<const PACK: bool>(strip: &Strip<'_>, _workspace: Workspace) {
    debug_assert!(strip.is_well_formed());
    const ROW: usize = CROUTON / CROUTON_ROWS;
    let log2 = u32::from(strip.wide);
    let (size, pixel_len, width) = (1 << log2, CROUTON_CHANNELS << log2, 8 >> log2);
    let (mut column, mut start) = (0, 0);
    for &crouton in strip.croutons {
        let first = strip.pixels + column * strip.pixel_stride + start;
        let (len, columns) =
            ((strip.depth - start).min(pixel_len), (strip.columns - column).min(width));
        let whole = Rows { addr: crouton, pitch: strip.height * ROW };
        // SAFETY: the crouton's rows and the strip's pixels are accessible.
        unsafe {
            if PACK && strip.rows * columns * len != whole.pitch {
                repeat_rows(whole, strip.padding, whole.pitch, 1);
            }
            for [x, y] in indices([columns, strip.rows]) {
                // Two neighbouring 16-bit pixels are interleaved.
                let in_row = (x & !(size - 1)) * pixel_len + (x & (size - 1)) * size;
                let packed = Rows { addr: crouton + y * ROW + in_row, pitch: 4 };
                let plain =
                    Rows { addr: first + y * strip.row_pitch + x * strip.pixel_stride, pitch: 2 };
                let (dst, src) = if PACK { (packed, plain) } else { (plain, packed) };
                match strip.wide {
                    true => copy_spaced(dst, src, 2, len / 2, false),
                    false => copy(dst.addr, src.addr, len, false),
                }
            }
        }
        start += pixel_len;
        if start >= strip.depth {
            (column, start) = (column + width, 0);
        }
    }
}

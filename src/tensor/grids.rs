//! Copies between two grids of equal rows and columns, whose source may be in any order.
#![expect(unsafe_code)]

use super::lines::Lines;
use super::stream::{self, LONG_PIECE, Transfer};
use super::transpose;
use crate::arch::{self, Converter, STAGE, Stage, rolled};
use crate::buffer::{Chain, RawOperand};
use crate::layout::{Grid, Side, Spacing, Strided};
use crate::rows::Rows;

/// Fewer elements than this are quicker to move one by one than to set up a transpose for.
const LEAST_TRANSPOSE: usize = 128;

/// The bytes in a block of an unordered source.
const BLOCK: usize = STAGE / 2;

/// Copies or converts each element of `src` to the same row and column of `dst`.
///
/// # Safety
/// The grids have the same rows and columns, and some. `src` is readable over its whole extent.
/// `dst` is ordered, its elements are writable, and none is in that extent.
#[inline(never)]
pub(super) unsafe fn copy_grid(dst: RawOperand<'_>, src: RawOperand<'_>) {
    let (to, from, transfer) = (dst.grid, src.grid, Transfer::new(dst, src));
    debug_assert!(to.is_ordered && (to.rows, to.columns) == (from.rows, from.columns));
    let (target, source) = (dst.addr(), src.addr());
    // SAFETY: each case moves the caller's elements, and its tests are what it asks besides.
    unsafe {
        if let (Some(target), Some(source)) = (target, source) {
            if to.element == from.element {
                return copy_flat(target, to, source, from, transfer.cached);
            }
            if to.is_dense() && from.is_dense() {
                let each = &Converter::new(to.element, from.element);
                if each.can_address(target, to.element) && each.can_address(source, from.element) {
                    return transfer.convert_adjacent(
                        each,
                        target,
                        source,
                        to.len(),
                        transfer.cached,
                    );
                }
            }
        }
        if !from.is_ordered {
            match is_transpose(to, from) && from.stride >= from.rows * from.pitch {
                true => transpose::by_blocks(dst, src),
                false => copy_by_blocks(dst, src),
            }
        } else if to.element == from.element {
            copy_segmented(dst, target, src, source);
        } else {
            transfer.run(&mut dst.side(), &mut src.side(), from.len());
        }
    }
}

/// Whether the rows of `to` and the columns of `from` are adjacent elements, and more than one.
#[inline(always)]
fn is_transpose(to: &Grid, from: &Grid) -> bool {
    let size = from.element.size();
    to.stride == to.element.size() && from.pitch == size && from.stride != size && from.rows != 1
}

/// Copies between ordered grids of one type. At most one has an address, in one piece of memory.
///
/// # Safety
/// As for [`copy_grid`].
#[inline(never)]
unsafe fn copy_segmented(
    dst: RawOperand<'_>,
    target: Option<usize>,
    src: RawOperand<'_>,
    source: Option<usize>,
) {
    let (to, from, cached) = (dst.grid, src.grid, src.span.is_cached());
    let (size, total) = (from.element.size(), from.byte_len());
    // SAFETY: each case moves the caller's elements, and its tests are what it asks besides.
    unsafe {
        if let (Some(source), true) = (source, from.is_dense()) {
            let Spacing { unit, gap, per_row, .. } = to.spacing();
            if gap != 0 && unit * per_row == total {
                let pieces = &mut dst.span.seek(to.offset).pieces(to.extent);
                if arch::place(pieces, unit + gap, source, [unit, per_row], cached) {
                    return;
                }
            }
        }
        let ((cut, flat), len) =
            (if source.is_some() { (dst, from) } else { (src, to) }, from.columns * size);
        // A side with no gaps is quicker to stage than to cut into rows.
        if let (Some(addr), true) = (source.or(target), to.stride == size && from.stride == size)
            && (cut.grid.pitch != len || flat.pitch == len)
        {
            if cached && source.is_some() && flat.pitch <= 2 * len {
                arch::fetch(addr, from.extent);
            }
            let lines = Lines::one(cut.span, cut.grid.offset, len, from.rows, cut.grid.pitch);
            return lines.exchange(Rows { addr, pitch: flat.pitch }, source.is_some());
        }
        let (dst, src) = (&mut dst.side(), &mut src.side());
        if target.is_none() && src.has_units_under(LONG_PIECE) {
            stream::copy_staged(dst, src, total, cached);
        } else {
            stream::copy(dst, src, total, cached);
        }
    }
}

/// Chooses the kernel for grids of one type, each in one piece of memory at its address.
///
/// # Safety
/// As for [`copy_grid`].
#[inline(never)]
unsafe fn copy_flat(dst: usize, to: &Grid, src: usize, from: &Grid, cached: bool) {
    let Grid { rows, columns, .. } = *from;
    let size = from.element.size();
    let at = |addr, pitch| Rows { addr, pitch };
    let is_even = |grid: &Grid| rows == 1 || grid.pitch == columns.wrapping_mul(grid.stride);
    // SAFETY: each case covers exactly the caller's elements, and may read the gaps among them.
    unsafe {
        if to.stride == size && from.stride == size {
            if to.is_dense() && from.is_dense() {
                return arch::copy(dst, src, from.extent, cached);
            }
            let len = columns * size;
            return arch::copy_spaced(at(dst, to.pitch), at(src, from.pitch), len, rows, cached);
        }
        if is_transpose(to, from) && rows * columns >= LEAST_TRANSPOSE {
            let (dst, src) = (at(dst, to.pitch), at(src, from.stride));
            return arch::transpose(dst, src, size, [columns, rows], cached);
        }
        // What is left goes as lines of spaced elements, which are better long than many.
        let (lines, len, [dst_step, src_step], [dst_stride, src_stride]) =
            if is_even(to) && is_even(from) {
                (1, rows * columns, [0, 0], [to.stride, from.stride])
            } else if columns >= rows.min(LEAST_TRANSPOSE) {
                (rows, columns, [to.pitch, from.pitch], [to.stride, from.stride])
            } else {
                (columns, rows, [to.stride, from.stride], [to.pitch, from.pitch])
            };
        for line in rolled(0..lines) {
            let (dst, src) = (dst + line * dst_step, src + line * src_step);
            arch::copy_spaced(at(dst, dst_stride), at(src, src_stride), size, len, cached);
        }
    }
}

/// Puts a block of an unordered source in order in a stage, and sends it on as a stream.
///
/// # Safety
/// As for [`copy_grid`].
#[inline(never)]
unsafe fn copy_by_blocks(dst: RawOperand<'_>, src: RawOperand<'_>) {
    let Grid { element, rows, columns, .. } = *src.grid;
    let (size, capacity) = (element.size(), BLOCK >> element.size_log2());
    let width = columns.min(capacity);
    let height = capacity >> width.next_power_of_two().trailing_zeros();

    let transfer = Transfer { cached: false, ..Transfer::new(dst, src) };
    let (mut collected, mut ordered) = (Stage::<BLOCK>::new(), Stage::<BLOCK>::new());
    let (collected, ordered) = (collected.addr(), ordered.addr());
    for (row, height) in cut(rows, height) {
        for (column, width) in cut(columns, width) {
            let (corner, counts) = ([row, column], [height, width]);
            let block = src.grid.block(corner, counts);
            let part = RawOperand { grid: &block, ..src };
            let target = RawOperand { grid: &dst.grid.block(corner, counts), ..dst };
            let dense = Grid::strided(element, 0, counts, [width * size, size]);
            // SAFETY: the blocks are among the caller's elements, and each fits a stage.
            unsafe {
                let (addr, from) = match part.addr() {
                    Some(addr) => (addr, block),
                    None => (collected, collect(collected, part)),
                };
                if let (true, Some(to)) = (transfer.to == element, target.addr()) {
                    copy_flat(to, target.grid, addr, &from, false);
                    continue;
                }
                copy_flat(ordered, &dense, addr, &from, false);
                let staged = Chain::flat(ordered, dense.extent);
                let staged = &mut Strided::new(staged, Spacing::dense(dense.extent));
                transfer.run(&mut target.side(), staged, dense.len());
            }
        }
    }
}

/// Copies a block that segments cut to `stage`, row after row, and returns its grid there.
///
/// # Safety
/// The block is readable and not empty, and its elements fit in the stage.
#[inline(never)]
unsafe fn collect(stage: usize, block: RawOperand<'_>) -> Grid {
    let Grid { element, rows, columns, stride, pitch, is_ordered, .. } = *block.grid;
    let len = block.grid.row(0).byte_len();
    // SAFETY: each distinct element is read to its own place in the stage.
    unsafe {
        if is_ordered {
            stream::read(stage, &mut block.side(), rows * len, false);
        } else {
            for row in rolled(0..if pitch == 0 { 1 } else { rows }) {
                stream::read(stage + row * len, &mut block.row_side(row), len, false);
            }
        }
    }
    // What repeats was copied once, and still repeats.
    let distances = [len * pitch.min(1), element.size() * stride.min(1)];
    Grid::strided(element, 0, [rows, columns], distances)
}

/// The start and length of each part of `len`. Each is `part` long, but for a shorter last one.
#[inline(always)]
pub(super) fn cut(len: usize, part: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut done = 0;
    core::iter::from_fn(move || {
        let (start, taken) = (done, part.min(len - done));
        done += taken;
        (taken != 0).then_some((start, taken))
    })
}

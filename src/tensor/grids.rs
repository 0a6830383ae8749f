//! Copies between two grids of equal rows and columns, whose source may be in any order.
#![expect(unsafe_code)]

use super::stream::{self, Transfer};
use crate::arch::{self, Converter, STAGE, Stage};
use crate::buffer::{Chain, RawOperand};
use crate::layout::{Grid, Spacing, Strided};
use crate::rows::Rows;

/// Fewer elements than this are quicker to move one by one than to set up a transpose for.
pub(super) const LEAST_TRANSPOSE: usize = 128;

/// Copies or converts each element of `src` to the same row and column of `dst`.
///
/// # Safety
/// The grids have the same rows and columns, and some. `src` is readable over its whole extent.
/// `dst` is ordered, its elements are writable, and none is in that extent.
#[inline(never)]
pub(super) unsafe fn copy_grid(dst: RawOperand<'_>, src: RawOperand<'_>) {
    let (to, from, transfer) = (dst.grid, src.grid, Transfer::new(dst, src));
    debug_assert!(to.is_ordered && (to.rows, to.columns) == (from.rows, from.columns));
    // SAFETY: each case moves the caller's elements, and its tests are what it asks besides.
    unsafe {
        if let (Some(target), Some(source)) = (dst.addr(), src.addr()) {
            if to.element == from.element {
                return copy_flat(target, to, source, from, transfer.cached);
            }
            let each = &Converter::new(to.element, from.element);
            if to.stride == to.element.size()
                && from.stride == from.element.size()
                && each.can_address(target, to.element)
                && each.can_address(source, from.element)
            {
                if to.is_dense() && from.is_dense() {
                    return transfer.convert_adjacent(
                        each,
                        target,
                        source,
                        to.len(),
                        transfer.cached,
                    );
                }
                let (dst, src) = (
                    Rows { addr: target, pitch: to.pitch },
                    Rows { addr: source, pitch: from.pitch },
                );
                return convert_rows(&transfer, each, dst, src, [to.rows, to.columns]);
            }
        }
        if from.is_ordered {
            transfer.run(&mut dst.side(), &mut src.side(), from.len());
        } else {
            copy_by_blocks(dst, src);
        }
    }
}

/// Converts long rows one at a time. Short ones are made adjacent in a stage, and converted together.
///
/// # Safety
/// As for [`copy_grid`]. The elements of each row are adjacent, and `each` can address them.
#[inline(never)]
unsafe fn convert_rows(
    transfer: &Transfer,
    each: &Converter,
    dst: Rows,
    src: Rows,
    [rows, columns]: [usize; 2],
) {
    let (dst_len, src_len) = (columns * transfer.to.size(), columns * transfer.from.size());
    let batch = STAGE.checked_div(dst_len.max(src_len)).filter(|&batch| batch > 2).unwrap_or(1);
    let (mut before, mut after) = (<Stage>::new(), <Stage>::new());
    let (before, after) =
        (Rows { addr: before.addr(), pitch: src_len }, Rows { addr: after.addr(), pitch: dst_len });
    for (row, count) in cut(rows, batch) {
        let dst = Rows { addr: dst.addr + row * dst.pitch, ..dst };
        let mut src = Rows { addr: src.addr + row * src.pitch, ..src };
        // SAFETY: these are some of the caller's rows, and if they are several, they fit a stage.
        unsafe {
            if count != 1 && src.pitch != src_len {
                arch::copy_spaced(before, src, src_len, count, false);
                src = before;
            }
            if count != 1 && dst.pitch != dst_len {
                each.run(after.addr, src.addr, count * columns);
                arch::copy_spaced(dst, after, dst_len, count, false);
            } else {
                let cached = transfer.cached && count == 1;
                transfer.convert_adjacent(each, dst.addr, src.addr, count * columns, cached);
            }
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
        if to.stride == size && from.pitch == size && rows != 1 && rows * columns >= LEAST_TRANSPOSE
        {
            return arch::transpose(at(dst, to.pitch), at(src, from.stride), size, columns, rows);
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
        for line in 0..lines {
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
    let Grid { element, rows, columns, stride, pitch, .. } = *src.grid;
    let (size, capacity) = (element.size(), STAGE >> element.size_log2());
    let beside = |count: usize| capacity >> count.next_power_of_two().trailing_zeros();
    // A transposed source is best taken in squares, and any other in whole rows.
    let is_transposed = pitch < stride && pitch != 0;
    let side = 1 << (capacity.trailing_zeros() / 2);
    let width = columns.min(if is_transposed { beside(rows.min(side)) } else { capacity });
    let height = rows.min(beside(width));

    let transfer = Transfer { cached: false, ..Transfer::new(dst, src) };
    let (mut collected, mut ordered) = (<Stage>::new(), <Stage>::new());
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
                    None if is_transposed => {
                        let columns = RawOperand { grid: &block.transposed(), ..src };
                        (collected, collect(collected, columns).transposed())
                    }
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
            for row in 0..if pitch == 0 { 1 } else { rows } {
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

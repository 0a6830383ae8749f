//! Copies a block at a time through a stage, for sources that no one kernel takes.
#![expect(unsafe_code)]

use super::flat::copy_flat;
use super::stream::{self, Transfer};
use crate::arch::{self, STAGE, Stage, cut, rolled};
use crate::buffer::{Chain, RawOperand};
use crate::layout::{Grid, Side, Spacing, Strided};

/// Whether both grids have long rows of elements so close that vectors should take and place them.
#[inline(always)]
pub(super) fn has_two_strides(to: &Grid, from: &Grid) -> bool {
    let size = from.element.size();
    from.columns >= 1024
        && to.element == from.element
        && to.stride.min(from.stride) > size
        && to.stride.max(from.stride) <= 16
        && arch::is_worth_placing(to.stride, to.columns)
}

/// Places adjacent elements in a grid that is evenly spaced, and says whether a kernel did.
///
/// # Safety
/// The grid's elements are writable. As many are readable at `src`, and disjoint from them.
#[inline(always)]
pub(super) unsafe fn place(dst: RawOperand<'_>, src: usize, cached: bool) -> bool {
    let Some(Spacing { unit, gap: gap @ 1.., per_row, .. }) = dst.grid.even_spacing() else {
        return false;
    };
    let pieces = &mut dst.span.seek(dst.grid.offset).pieces(dst.grid.extent);
    // SAFETY: the pieces hold the grid's elements and the gaps between them.
    unsafe { arch::place(pieces, unit + gap, src, [unit, per_row], cached) }
}

/// Makes the elements of a block of the source adjacent in a stage, and sends them on.
///
/// # Safety
/// As for [`copy_grid`](super::grids::copy_grid).
#[inline(never)]
pub(super) unsafe fn copy_by_blocks(dst: RawOperand<'_>, src: RawOperand<'_>) {
    let Grid { element, rows, columns, .. } = *src.grid;
    // A source in segments is collected first, in the other half of the stage.
    let room = if src.addr().is_some() { STAGE } else { STAGE / 2 };
    let (size, capacity) = (element.size(), room >> element.size_log2());
    let width = columns.min(capacity);
    let height = capacity.checked_div(width).unwrap_or(1);
    let may_skip_stage = dst.grid.element == element && !has_two_strides(dst.grid, src.grid);

    let transfer = Transfer { cached: false, ..Transfer::new(dst, src) };
    let mut stage = <Stage>::new();
    let (ordered, collected) = (stage.addr(), stage.addr() + STAGE / 2);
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
                if let (true, Some(to)) = (may_skip_stage, target.addr()) {
                    copy_flat(to, target.grid, addr, &from, false);
                    continue;
                }
                copy_flat(ordered, &dense, addr, &from, src.span.is_cached() && room == STAGE);
                if transfer.to == element && place(target, ordered, false) {
                    continue;
                }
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

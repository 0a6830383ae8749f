//! Cuts a transfer into blocks that are flat on both sides, or can be made so in the workspace.
#![expect(unsafe_code)]

use super::flat::Located;
use super::route::{STAGE, has_two_strides, is_transpose};
use super::{convert, flat, segments};
use crate::arch::workspace::{LEAST_TO_CONVERT, LEAST_TO_TRANSPOSE, to_place, to_transpose};
use crate::arch::{VECTOR, Workspace, cut};
use crate::buffer::RawOperand;
use crate::layout::{Grid, Seeker};
use crate::rows::Rows;

/// Copies the rows that each piece of `dst` holds whole, and then the parts of the one that its end cuts.
///
/// # Safety
/// As for [`flat::copy`], but `dst` has plain rows in segments that have no padding and cut no element.
#[inline(never)]
pub(super) unsafe fn by_pieces(
    dst: RawOperand<'_>,
    (src, from): Located<'_>,
    cached: bool,
    workspace: Workspace,
) {
    let (to, start) = (dst.grid, dst.start());
    let Some(unpadded) = start.unpadded() else { return };
    let (mut seeker, mut row, mut column) = (Seeker::new(unpadded, start.segment_len()), 0, 0);
    while row != to.rows {
        let (addr, room) = seeker.at(row * to.pitch + column * to.stride);
        let width = (to.columns - column).min(room >> to.element.size_log2());
        let more =
            if width == to.columns { (room - to.row_len()).checked_div(to.pitch) } else { None };
        let (corner, counts) = ([row, column], [(to.rows - row).min(more.unwrap_or(0) + 1), width]);
        let (target, block) = (&to.block(corner, counts), &from.block(corner, counts));
        let source = src + block.offset - from.offset;
        // SAFETY: the block is among the caller's elements, and the piece holds it.
        unsafe { flat::copy((addr, target), (source, block), cached, workspace) };
        (row, column) =
            if column + width == to.columns { (row + counts[0], 0) } else { (row, column + width) };
    }
}

/// Takes each block through these steps, and leaves out those that it does not need.
///
/// ```text
/// segments --collect--> first stage --order--> second stage --convert--> first stage --> destination
/// ```
///
/// # Safety
/// As for [`run::copy`](super::run::copy), with equal rows and columns.
#[inline(never)]
pub(super) unsafe fn by_blocks(dst: RawOperand<'_>, src: RawOperand<'_>, mut workspace: Workspace) {
    let (to, from @ &Grid { element, rows, columns, .. }) = (dst.grid, src.grid);
    let (converts, size) = (to.element != element, element.size());
    let (source, places) = (src.addr(), has_two_strides(to, from, workspace.len));
    let target = dst.addr().filter(|_| !converts && !places);
    let has_two_stages = converts || target.or(source).is_none();
    let cached = src.span.is_cached() && source.is_some();

    // The kernels get what makes them quickest if that leaves a fair block, and else the least.
    let transposes = from.pitch == size && !from.has_plain_rows();
    let wanted = match places {
        true => to_place(to.stride, columns),
        false if transposes && workspace.len >= to_transpose(size) + STAGE / 4 => {
            to_transpose(size)
        }
        false => 0,
    };
    let least = if converts { LEAST_TO_CONVERT } else { LEAST_TO_TRANSPOSE };
    let room = (workspace.len - wanted.max(least)).min(2 * STAGE);
    let stage = (room >> u32::from(has_two_stages)) & !(VECTOR - 1);
    let first = workspace.take(stage);
    let second = if has_two_stages { workspace.take(stage) } else { first };
    let room = stage >> element.size_log2().max(to.element.size_log2());
    let [height, width] = match is_transpose(to, from) && from.stride >= rows * from.pitch {
        true if target.is_some() => exchanged(sides([columns, rows], room, size)),
        true => sides([rows, columns], room, size),
        false => [room.checked_div(columns).unwrap_or(0).max(1), room],
    };

    for (row, height) in cut(rows, height) {
        for (column, width) in cut(columns, width) {
            let (corner, counts) = ([row, column], [height, width]);
            let (block, part) = (&mut from.block(corner, counts), &to.block(corner, counts));
            let ordered = &Grid::packed(element, 0, counts);
            let result =
                target.map_or((second, ordered), |addr| (addr + part.offset - to.offset, part));
            let found = source.map(|addr| addr + block.offset - from.offset);
            let staged =
                Rows { addr: if converts { first } else { second }, pitch: part.row_len() };
            // SAFETY: the block is among the caller's elements, and a stage holds it in either type. No
            // step writes the stage that it reads, and the kernels' workspace is after both.
            unsafe {
                let addr = found.unwrap_or_else(|| collect(first, src, block));
                flat::copy(result, (addr, block), cached, workspace);
                if converts {
                    convert::adjacent((first, part), result, false, workspace);
                }
                if target.is_none() {
                    segments::exchange_grid(dst.with(part), staged, true, workspace);
                }
            }
        }
    }
}

/// The rows and columns of a transpose's block of at most `room` elements of `size`. Its rows are whole
/// if they can be, and else long, as finding each is slow.
#[inline(never)]
fn sides([rows, columns]: [usize; 2], room: usize, size: usize) -> [usize; 2] {
    /// The fewest bytes of each source row for which a block with whole destination rows pays.
    const NARROWEST: usize = 48;
    let per_vector = VECTOR >> size.trailing_zeros();
    // Whole vectors waste no lanes.
    let beside = |len: usize| match room.checked_div(len).unwrap_or(1) {
        most if most > per_vector => most & per_vector.wrapping_neg(),
        most => most,
    };
    match beside(columns) {
        height if height >= rows || height * size >= NARROWEST => [height, columns],
        _ => {
            let height = rows.min(per_vector).min(if room < STAGE / 4 / size { 16 } else { room });
            [height, beside(height)]
        }
    }
}

#[inline(always)]
fn exchanged([first, second]: [usize; 2]) -> [usize; 2] {
    [second, first]
}

/// Copies a `block` of `src` to `stage`, in the order in which it is stored. It changes the block to
/// describe the copy, and returns `stage`.
///
/// # Safety
/// The block is readable and not empty, and its elements fit in the stage.
#[inline(always)]
unsafe fn collect(stage: usize, src: RawOperand<'_>, block: &mut Grid) -> usize {
    let Grid { element, rows, columns, stride, pitch, .. } = *block;
    // What repeats is copied once, and still repeats.
    let [lines, len] =
        [(rows, pitch), (columns, stride)].map(|(len, step)| if step == 0 { 1 } else { len });
    let is_turned = pitch < stride;
    let turn = |pair| if is_turned { exchanged(pair) } else { pair };
    let grid = &Grid::strided(element, block.offset, turn([lines, len]), turn([pitch, stride]));
    let staged = Rows { addr: stage, pitch: grid.row_len() };
    // SAFETY: each distinct element is read to its own place in the stage.
    unsafe { segments::exchange_grid(src.with(grid), staged, false, Workspace::NONE) };
    let [down, right] = turn([staged.pitch, element.size()]);
    *block =
        Grid::strided(element, 0, [rows, columns], [down * pitch.min(1), right * stride.min(1)]);
    stage
}

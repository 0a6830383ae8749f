//! Runs the [`FlatRoute`] between two grids of one type, each in one piece of memory.
#![expect(unsafe_code)]

use super::route::{FlatRoute, LEAST_TRANSPOSE};
use crate::arch::workspace::ROWS_PER_PERMUTATION;
use crate::arch::{self, FillPattern, Workspace, rolled};
use crate::layout::Grid;
use crate::rows::Rows;

/// Each side is the address of its first element, and its grid.
///
/// # Safety
/// As for [`run::copy`](super::run::copy), with equal rows and columns. Of the workspace, only a
/// transpose needs any: [`LEAST_TO_TRANSPOSE`](arch::workspace::LEAST_TO_TRANSPOSE).
#[inline(never)]
pub(super) unsafe fn copy(
    (dst, to): (usize, &Grid),
    (src, from): (usize, &Grid),
    cached: bool,
    workspace: Workspace,
) {
    let (Grid { rows, columns, .. }, size) = (*from, from.element.size());
    let sides = |to, from| [Rows { addr: dst, pitch: to }, Rows { addr: src, pitch: from }];
    // SAFETY: each route covers exactly the caller's elements, and may read the gaps among them.
    unsafe {
        match FlatRoute::choose(to, from) {
            FlatRoute::Rows => {
                let [dst, src] = sides(to.pitch, from.pitch);
                arch::copy_or_place(dst, src, [columns * size, rows], cached, workspace);
            }
            FlatRoute::Transpose => {
                arch::transpose(
                    sides(to.pitch, from.stride),
                    size,
                    [columns, rows],
                    cached,
                    workspace,
                );
            }
            FlatRoute::Fills => {
                let (len, count) =
                    if to.has_plain_rows() { (columns * size, 1) } else { (size, columns) };
                for row in rolled(0..rows) {
                    let pattern = FillPattern::of_element(src + row * from.pitch, size);
                    arch::repeat_rows(
                        Rows { addr: dst + row * to.pitch, pitch: to.stride },
                        pattern,
                        len,
                        count,
                    );
                }
            }
            FlatRoute::Elements => {
                // Lines are better long than many.
                let is_even =
                    |grid: &Grid| rows == 1 || grid.pitch == columns.wrapping_mul(grid.stride);
                let (count, lines, [dst, src], steps) = if is_even(to) && is_even(from) {
                    (rows * columns, 1, sides(to.stride, from.stride), [0, 0])
                } else if columns >= rows.min(LEAST_TRANSPOSE) {
                    (columns, rows, sides(to.stride, from.stride), [to.pitch, from.pitch])
                } else {
                    (rows, columns, sides(to.pitch, from.pitch), [to.stride, from.stride])
                };
                if lines != 1
                    && count < ROWS_PER_PERMUTATION
                    && arch::copy_lines([dst, src], [size, count, lines], steps)
                {
                    return;
                }
                for line in rolled(0..lines) {
                    let [dst, src] = [(dst, steps[0]), (src, steps[1])]
                        .map(|(side, step)| Rows { addr: side.addr + line * step, ..side });
                    arch::copy_or_place(dst, src, [size, count], cached, workspace);
                }
            }
        }
    }
}

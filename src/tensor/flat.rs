//! Runs the [`FlatRoute`] between two grids of one type, each in one piece of memory.
#![expect(unsafe_code)]

use super::route::{FlatRoute, LEAST_TRANSPOSE};
use crate::arch::workspace::ROWS_PER_PERMUTATION;
use crate::arch::{self, FillPattern, Workspace, rolled};
use crate::layout::Grid;
use crate::rows::Rows;

/// The address of a flat side's first element, and its grid.
pub(super) type Located<'a> = (usize, &'a Grid);

/// # Safety
/// As for [`run::copy`](super::run::copy), with equal rows and columns. Of the workspace, only a
/// transpose needs any: [`LEAST_TO_TRANSPOSE`](arch::workspace::LEAST_TO_TRANSPOSE).
#[inline(never)]
pub(super) unsafe fn copy(dst: Located<'_>, src: Located<'_>, cached: bool, workspace: Workspace) {
    let ((dst, to), (src, from)) = (dst, src);
    let (Grid { rows, columns, .. }, size) = (*from, from.element.size());
    let sides = |to, from| [Rows { addr: dst, pitch: to }, Rows { addr: src, pitch: from }];
    let (pitches, strides) = ([to.pitch, from.pitch], [to.stride, from.stride]);
    let is_even = |grid: &Grid| rows == 1 || grid.pitch == columns.wrapping_mul(grid.stride);
    // Lines of `count` units of `len`, which are better long than many.
    let (len, count, lines, [to_unit, from_unit], steps) = match FlatRoute::choose(to, from) {
        FlatRoute::Rows => (columns * size, rows, 1, pitches, [0, 0]),
        FlatRoute::Elements if is_even(to) && is_even(from) => {
            (size, from.len(), 1, strides, [0, 0])
        }
        FlatRoute::Elements if columns >= rows.min(LEAST_TRANSPOSE) => {
            (size, columns, rows, strides, pitches)
        }
        FlatRoute::Elements => (size, rows, columns, pitches, strides),
        FlatRoute::Transpose => {
            let (sides, counts) = (sides(to.pitch, from.stride), [columns, rows]);
            // SAFETY: these are the caller's elements.
            return unsafe { arch::transpose(sides, size, counts, cached, workspace) };
        }
        FlatRoute::Fills => {
            let (len, count) =
                if to.has_plain_rows() { (columns * size, 1) } else { (size, columns) };
            return rolled(0..rows).for_each(|row| {
                let (units, value) =
                    (Rows { addr: dst + row * to.pitch, pitch: to.stride }, src + row * from.pitch);
                // SAFETY: these are a row of the destination, and its element of the source.
                unsafe {
                    arch::repeat_rows(units, FillPattern::of_element(value, size), len, count)
                };
            });
        }
    };
    let (first @ [dst, src], are_short) =
        (sides(to_unit, from_unit), lines != 1 && count < ROWS_PER_PERMUTATION);
    // SAFETY: the lines cover exactly the caller's elements, and the gaps among them may be read.
    unsafe {
        if are_short && arch::copy_lines(first, [len, count, lines], steps) {
            return;
        }
        for [to, from] in rolled(0..lines).map(|line| steps.map(|step| line * step)) {
            arch::copy_or_place(dst.after(to), src.after(from), [len, count], cached, workspace);
        }
    }
}

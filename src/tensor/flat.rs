//! Copies between two grids of one type, each in one piece of memory.
#![expect(unsafe_code)]

use crate::arch::{self, FillPattern, VECTOR, rolled};
use crate::layout::Grid;
use crate::rows::Rows;

/// Fewer elements than this are quicker to move one by one than to set up a transpose for.
const LEAST_TRANSPOSE: usize = 128;

/// A shorter row of one repeated element is not worth a fill to itself.
const LEAST_FILL: usize = 16;

/// Whether the rows of `to` and the columns of `from` are adjacent elements, and more than one.
#[inline(always)]
pub(super) fn is_transpose(to: &Grid, from: &Grid) -> bool {
    let size = from.element.size();
    to.stride == to.element.size() && from.pitch == size && from.stride != size && from.rows != 1
}

/// Whether the elements in a row are adjacent, in two grids of one type.
#[inline(always)]
pub(super) fn has_plain_rows(to: &Grid, from: &Grid) -> bool {
    let size = from.element.size();
    to.stride == size && from.stride == size
}

/// Chooses the kernel for the grids at `dst` and `src`.
///
/// # Safety
/// As for [`copy_grid`](super::grids::copy_grid).
#[inline(never)]
pub(super) unsafe fn copy_flat(dst: usize, to: &Grid, src: usize, from: &Grid, cached: bool) {
    let Grid { rows, columns, .. } = *from;
    let size = from.element.size();
    let at = |addr, pitch| Rows { addr, pitch };
    let is_even = |grid: &Grid| rows == 1 || grid.pitch == columns.wrapping_mul(grid.stride);
    // SAFETY: each case covers exactly the caller's elements, and may read the gaps among them.
    unsafe {
        if has_plain_rows(to, from) {
            if to.is_dense() && from.is_dense() {
                return arch::copy(dst, src, from.extent, cached);
            }
            let len = columns * size;
            return arch::copy_spaced(at(dst, to.pitch), at(src, from.pitch), len, rows, cached);
        }
        let transposes = is_transpose(to, from) && rows * columns >= LEAST_TRANSPOSE;
        // A repeated column is a transpose too, which is quicker for many short rows.
        if from.stride == 0
            && columns >= LEAST_FILL
            && !(transposes && rows >= LEAST_FILL && columns * size < 2 * VECTOR)
        {
            return repeat_column(dst, to, at(src, from.pitch));
        }
        if transposes {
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

/// Fills each row of the grid at `dst` with its element of `column`.
///
/// # Safety
/// The grid is ordered, writable and not empty. The column has a readable element for each row.
#[inline(never)]
unsafe fn repeat_column(dst: usize, to: &Grid, column: Rows) {
    let size = to.element.size();
    let (len, count) = if to.stride == size { (to.columns * size, 1) } else { (size, to.columns) };
    for row in rolled(0..to.rows) {
        // SAFETY: these are the caller's row and element.
        unsafe {
            let pattern = FillPattern::of_element(column.addr + row * column.pitch, size);
            arch::repeat_rows(
                Rows { addr: dst + row * to.pitch, pitch: to.stride },
                pattern,
                len,
                count,
            );
        }
    }
}

//! Chooses how to transpose, by the lengths of the sides and the size of the workspace.

use super::registers::in_registers;
use super::squares::by_squares;
use super::strips::{MOST_IN_ONE_PASS, Strip};
use crate::arch::workspace::{LEAST_TO_TRANSPOSE, MAX_PITCH, to_transpose};
use crate::arch::{VECTOR, Workspace, copy_or_place};
use crate::rows::Rows;

/// Makes each of the `columns` of `src` a row of `dst`. Elements have `size` bytes: 1, 2, 4 or 8.
/// `cached` says that the source is worth prefetching.
///
/// # Safety
/// Neither count is zero. `src` is readable from its first element to its last. The rows of `dst`
/// are writable, and overlap neither `src` nor each other. The workspace is disjoint from both, and
/// has [`LEAST_TO_TRANSPOSE`].
#[inline(never)]
pub(crate) unsafe fn transpose(
    [dst, src]: [Rows; 2],
    size: usize,
    [rows, columns]: [usize; 2],
    cached: bool,
    workspace: Workspace,
) {
    debug_assert!(size.is_power_of_two() && size <= 8 && rows != 0 && columns != 0);
    debug_assert!(workspace.len >= LEAST_TO_TRANSPOSE);
    if rows == 1 || columns == 1 {
        let (to, from) = if rows == 1 { (dst.pitch, size) } else { (size, src.pitch) };
        let (dst, src) = (Rows { pitch: to, ..dst }, Rows { pitch: from, ..src });
        // SAFETY: these are the caller's elements, as one line.
        return unsafe { copy_or_place(dst, src, [size, rows * columns], cached, workspace) };
    }
    let (len, wanted) = (rows * size, to_transpose(size));
    let is_close = (columns * size..=MAX_PITCH).contains(&src.pitch) && src.pitch & (size - 1) == 0;
    let unzips = is_close && src.pitch < len;

    // The last rows of a large destination are the workspace for those before them.
    let (mut width, mut stage) = (columns, workspace);
    let short = if unzips { src.pitch } else { len };
    if stage.len < wanted && short > MOST_IN_ONE_PASS * size && dst.pitch == len {
        let spare = (wanted + VECTOR).checked_div(len).unwrap_or(0) + 1;
        if columns >= spare + MOST_IN_ONE_PASS {
            width = columns - spare;
            stage = Workspace::within(dst.addr + width * len, spare * len);
        }
    }

    // SAFETY: each method gets some of the caller's elements, and a stage that overlaps none of them.
    // A strip's short rows are at most `MAX_PITCH`, and squares have the stage that they want.
    unsafe {
        let [row, column] = if unzips {
            let strip = Strip { long: dst, short: src, few: width, many: rows, size };
            let done = strip.run::<false>(stage, cached);
            debug_assert!(done == rows || width == columns, "a borrowed stage is large enough");
            if done == rows { [0, width] } else { [done, 0] }
        } else if len <= MAX_PITCH {
            [
                0,
                Strip { long: src, short: dst, few: rows, many: width, size }
                    .run::<true>(stage, cached),
            ]
        } else if stage.len >= wanted {
            by_squares(dst, src, size, [rows, width], stage.addr, cached);
            [0, width]
        } else {
            [0, 0]
        };
        if column != columns {
            let dst = dst.after(column * dst.pitch + row * size);
            let src = src.after(row * src.pitch + column * size);
            in_registers([dst, src], size, [rows - row, columns - column], cached, workspace.addr);
        }
    }
}

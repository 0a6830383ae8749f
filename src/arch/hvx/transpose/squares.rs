//! Transposes of long rows, as two passes of interleaving through a stage.
//!
//! Interleaving a power of two of rows transposes them. The first pass interleaves eight rows at a
//! time, and the second interleaves those results in units of eight elements.

use super::passes::{self, Pass, WAYS, load_aligned_rows, load_half_rows, load_rows};
use crate::arch::hvx::prefetch::{WINDOW, fetch_rows};
use crate::arch::hvx::{VECTOR, copy_rows};
use crate::rows::Rows;

/// The most vectors that the second pass interleaves.
const MAX_WAYS: usize = VECTOR / WAYS;

/// Takes squares that are a vector wide, in bands of rows.
///
/// # Safety
/// As for [`transpose`](super::transpose()); the rows of `dst` are over half a vector. The stage has
/// the bytes that [`to_transpose`](crate::arch::workspace::to_transpose) gives.
#[inline(never)]
pub(super) unsafe fn by_squares(
    dst: Rows,
    src: Rows,
    size: usize,
    [rows, columns]: [usize; 2],
    stage: usize,
    cached: bool,
) {
    let side = VECTOR >> size.trailing_zeros();
    let height = rows.min(side);
    let end = src.addr + (rows - 1) * src.pitch + columns * size;
    let load =
        if (src.addr | src.pitch).is_multiple_of(VECTOR) { load_aligned_rows } else { load_rows };
    let [store_any, store_aligned]: [Pass; 2] = match size {
        1 => [passes::store_16, passes::store_aligned_16],
        2 => [passes::store_8, passes::store_aligned_8],
        4 => [passes::store_4, passes::store_aligned_4],
        _ => [passes::store_2; 2],
    };
    let mut row = 0;
    while row != rows {
        // The last band overlaps the one before it, so that it stores whole vectors too.
        row = row.min(rows - height);
        let mut to = dst.after(row * size);
        let mut from = src.after(row * src.pitch);
        let store =
            if (to.addr | to.pitch).is_multiple_of(VECTOR) { store_aligned } else { store_any };
        row += height;
        let mut left = columns;
        while left != 0 {
            let width = left.min(side);
            let load = if 2 * width > side { load } else { load_half_rows };
            // SAFETY: the square is within both sides. Whole vectors are loaded only before the
            // source's end, and stored only over rows that are written later. A prefetch starts at
            // the next square's first element.
            unsafe {
                if from.addr + (height - 1) * from.pitch + VECTOR <= end {
                    load(from.addr, from.pitch, height, stage, size);
                } else {
                    load_last(load, stage, from, size, [height, width], end);
                }
                (from.addr, left) = (from.addr + VECTOR, left - width);
                if cached {
                    let (addr, below) = match left {
                        0 => (src.addr + row * src.pitch, rows - row),
                        _ => (from.addr, height),
                    };
                    if below != 0 {
                        fetch_rows(
                            Rows { addr, ..src },
                            VECTOR,
                            below.min(side).min(WINDOW / VECTOR),
                        );
                    }
                }
                if height == side {
                    store(to.addr, to.pitch, width, stage, WAYS * size);
                } else {
                    store_short(store_any, to, stage, size, [height, width], left);
                }
            }
            to.addr = to.addr.wrapping_add(width * to.pitch);
        }
    }
}

/// The first pass for a square whose last rows are less than a vector from the source's `end`.
///
/// # Safety
/// The source is readable from the square's start to `end`, and `load` suits it. The stage holds a
/// square.
#[inline(never)]
unsafe fn load_last(
    load: Pass,
    stage: usize,
    src: Rows,
    size: usize,
    [height, width]: [usize; 2],
    end: usize,
) {
    let mut direct = (height - 1) / WAYS * WAYS;
    while direct != 0 && src.addr + (direct - 1) * src.pitch + VECTOR > end {
        direct -= WAYS;
    }
    let staged = Rows { addr: stage + direct * VECTOR, pitch: VECTOR };
    // SAFETY: direct loads end within the source. The other rows are interleaved where they are
    // staged, each group over itself.
    unsafe {
        if direct != 0 {
            load(src.addr, src.pitch, direct, stage, size);
        }
        let rest = src.after(direct * src.pitch);
        copy_rows(staged, rest, width * size, height - direct, false);
        load_aligned_rows(staged.addr, VECTOR, height - direct, staged.addr, size);
    }
}

/// The second pass for `width` rows of `height` elements, which are less than a vector. `later`
/// more rows follow them.
///
/// # Safety
/// Those rows are writable, and over half a vector. The stage is that of [`by_squares`], after the
/// first pass.
#[inline(never)]
unsafe fn store_short(
    store: Pass,
    dst: Rows,
    stage: usize,
    size: usize,
    [height, width]: [usize; 2],
    later: usize,
) {
    let ways_log2 = MAX_WAYS.ilog2() - size.trailing_zeros();
    let (len, spare) =
        (height * size, Rows { addr: stage + ((WAYS * VECTOR) << ways_log2), pitch: VECTOR });
    // A row may spill into the next, if that is adjacent.
    let spilling = if len == dst.pitch { width - usize::from(later == 0) } else { 0 };
    let mut done = spilling >> ways_log2 << ways_log2;
    // SAFETY: direct stores cover only the destination's rows, and the others go by the spare vectors.
    unsafe {
        if done != 0 {
            store(dst.addr, dst.pitch, done, stage, WAYS * size);
        }
        while done != width {
            let count = (width - done).min(1 << ways_log2);
            store(spare.addr, VECTOR, count, stage + (done >> ways_log2) * VECTOR, WAYS * size);
            copy_rows(dst.after(done * dst.pitch), spare, len, count, false);
            done += count;
        }
    }
}

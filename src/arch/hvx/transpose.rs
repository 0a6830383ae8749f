//! Transposes of any size, as two passes of interleaving through a stage.
//!
//! Interleaving a power of two of rows transposes them. The first pass interleaves eight rows at a
//! time, and the second interleaves those results in units of eight elements.

use super::interleave::{MAX_ROWS, interleave};
use super::zip::{Groups, shuffle};
use super::{VECTOR, copy_rows, copy_spaced};
use crate::arch::Stage;
use crate::rows::Rows;

/// The rows that the first of two passes interleaves.
const WAYS: usize = 8;
/// The most rows that one pass can interleave.
const MAX_WAYS: usize = 16;
/// A square of bytes, one vector wide.
const SQUARE: usize = VECTOR * VECTOR;

/// Makes each of the `columns` of `src` a row of `dst`. Elements have `size` bytes: 1, 2, 4 or 8.
///
/// # Safety
/// Neither count is zero. `src` is readable from its first element to its last. The rows of `dst`
/// are writable, and overlap neither `src` nor each other.
#[inline(never)]
pub(crate) unsafe fn transpose(dst: Rows, src: Rows, size: usize, rows: usize, columns: usize) {
    debug_assert!(size.is_power_of_two() && size <= 8 && rows != 0 && columns != 0);
    let mut stage = Stage::<SQUARE>::new();
    let job = Transpose { dst, src, size, rows, columns, stage: stage.addr() };
    // SAFETY: the caller vouches for both sides, and the tests are what each method asks besides.
    unsafe {
        if rows.min(columns) * size > VECTOR / 2 {
            job.by_squares();
        } else if rows <= columns {
            job.by_strips::<true>(src, dst, rows, columns);
        } else {
            job.by_strips::<false>(dst, src, columns, rows);
        }
    }
}

/// The arguments of [`transpose`], and the address of a stage of [`SQUARE`] bytes.
struct Transpose {
    dst: Rows,
    src: Rows,
    size: usize,
    rows: usize,
    columns: usize,
    stage: usize,
}

/// Groups of `ways` adjacent vectors.
#[inline(always)]
fn adjacent(addr: usize, ways: usize) -> Groups {
    Groups { addr, step: VECTOR, pitch: ways * VECTOR }
}

/// Groups that take one vector from each of some rows.
#[inline(always)]
fn across(addr: usize, row_pitch: usize) -> Groups {
    Groups { addr, step: row_pitch, pitch: VECTOR }
}

impl Transpose {
    /// # Safety
    /// As for [`transpose`]; the rows of both sides are over half a vector.
    #[inline(always)]
    unsafe fn by_squares(&self) {
        let side = VECTOR >> self.size.trailing_zeros();
        let height = self.rows.min(side);
        let mut row = 0;
        while row < self.rows {
            // The last band overlaps the one before it, so that it stores whole vectors too.
            row = row.min(self.rows - height);
            let mut column = 0;
            while column < self.columns {
                let width = side.min(self.columns - column);
                // SAFETY: the square is within both sides.
                unsafe {
                    self.load_square(row, column, height, width);
                    self.store_square(row, column, height, width);
                }
                column += width;
            }
            row += height;
        }
    }

    /// The first pass, into the stage.
    ///
    /// # Safety
    /// As for [`by_squares`](Self::by_squares); the square's rows and columns exist.
    #[inline(always)]
    unsafe fn load_square(&self, row: usize, column: usize, height: usize, width: usize) {
        let Self { src, size, stage, .. } = *self;
        let first = src.addr + row * src.pitch + column * size;
        let end = src.addr + (self.rows - 1) * src.pitch + self.columns * size;
        // The leading rows from which a whole vector may be loaded, in whole groups.
        let mut direct = height / WAYS * WAYS;
        while direct != 0 && end - (first + (direct - 1) * src.pitch) < VECTOR {
            direct -= WAYS;
        }
        let from = Groups { addr: first, step: src.pitch, pitch: src.pitch.wrapping_mul(WAYS) };
        // SAFETY: direct loads end within the source, and the other rows are staged first.
        unsafe {
            if (first | src.pitch).is_multiple_of(VECTOR) {
                shuffle::<true, true, true>(adjacent(stage, WAYS), from, WAYS, size, direct / WAYS);
            } else {
                shuffle::<true, true, false>(
                    adjacent(stage, WAYS),
                    from,
                    WAYS,
                    size,
                    direct / WAYS,
                );
            }
            if direct != height {
                let (staged, left) = (stage + direct * VECTOR, height - direct);
                let rest = Rows { addr: first + direct * src.pitch, ..src };
                copy_rows(Rows { addr: staged, pitch: VECTOR }, rest, width * size, left, false);
                let staged = adjacent(staged, WAYS);
                shuffle::<true, true, true>(staged, staged, WAYS, size, left.div_ceil(WAYS));
            }
        }
    }

    /// The second pass, out of the stage.
    ///
    /// # Safety
    /// As for [`load_square`](Self::load_square), which has just run on this square.
    #[inline(always)]
    unsafe fn store_square(&self, row: usize, column: usize, height: usize, width: usize) {
        let Self { dst, size, stage, .. } = *self;
        let ways_log2 = (VECTOR / WAYS).ilog2() - size.trailing_zeros();
        let (ways, unit, len) = (1 << ways_log2, WAYS * size, height * size);
        let first = dst.addr + column * dst.pitch + row * size;
        // A short row may spill into the next, if that is adjacent and is written later.
        let direct = match (len == VECTOR, len == dst.pitch) {
            (true, _) => width,
            (false, true) => width.min(self.columns - column - 1),
            (false, false) => 0,
        } >> ways_log2;
        let to = Groups { addr: first, step: dst.pitch, pitch: dst.pitch.wrapping_mul(ways) };
        // SAFETY: direct stores cover only the destination's rows, and the others are masked.
        unsafe {
            if (first | dst.pitch).is_multiple_of(VECTOR) {
                shuffle::<true, true, true>(to, across(stage, WAYS * VECTOR), ways, unit, direct);
            } else {
                shuffle::<true, false, true>(to, across(stage, WAYS * VECTOR), ways, unit, direct);
            }
            if direct * ways != width {
                let rest = Rows { addr: first + direct * to.pitch, ..dst };
                self.store_masked(rest, stage + direct * VECTOR, ways, len, width - direct * ways);
            }
        }
    }

    /// The second pass for the last `count` rows of a square, whose groups start at `staged`.
    ///
    /// # Safety
    /// Those rows of `len` are writable at `dst`, and the first pass has run.
    #[inline(never)]
    unsafe fn store_masked(
        &self,
        mut dst: Rows,
        staged: usize,
        ways: usize,
        len: usize,
        mut count: usize,
    ) {
        let (mut from, groups) =
            (across(staged, WAYS * VECTOR), (count + ways - 1) >> ways.trailing_zeros());
        // SAFETY: each group is in the stage, and is shuffled in place into `ways` rows.
        unsafe {
            shuffle::<true, true, true>(from, from, ways, WAYS * self.size, groups);
            while count != 0 {
                let rows = ways.min(count);
                copy_rows(dst, Rows { addr: from.addr, pitch: from.step }, len, rows, false);
                dst.addr = dst.addr.wrapping_add(rows * dst.pitch);
                (from.addr, count) = (from.addr + VECTOR, count - rows);
            }
        }
    }

    /// Transposes between the `few` rows of `long` and the `many` rows of `short`: to the short
    /// ones if `ZIP`. Each has half of the stage, where `few` is padded to a power of two.
    ///
    /// # Safety
    /// As for [`transpose`]; a short row is at most half a vector.
    #[inline(never)]
    unsafe fn by_strips<const ZIP: bool>(&self, long: Rows, short: Rows, few: usize, many: usize) {
        let Self { size, stage, .. } = *self;
        let ways = few.max(2).next_power_of_two();
        let staged_long = Rows { addr: stage, pitch: (SQUARE / 2) >> ways.trailing_zeros() };
        let staged_short = Rows { addr: stage + SQUARE / 2, pitch: ways * size };
        let mut done = 0;
        if (2..=MAX_ROWS).contains(&few) && short.pitch == few * size && many * size >= 2 * VECTOR {
            // A vector of short rows is left over, for the last access to reach into.
            let spare = if few == ways { 0 } else { VECTOR / 2 };
            let vectors = (many * size - spare) / VECTOR;
            // SAFETY: those vectors are within both sides, and the loop below does what follows.
            unsafe { interleave::<ZIP>(long, short.addr, size, few, vectors) };
            done = (vectors * VECTOR) >> size.trailing_zeros();
        }
        while done != many {
            let count = (many - done).min(staged_long.pitch >> size.trailing_zeros());
            let long = Rows { addr: long.addr + done * size, ..long };
            let short = Rows { addr: short.addr + done * short.pitch, ..short };
            let vectors = (count * size).div_ceil(VECTOR);
            // SAFETY: the strip is within both sides, and each of its forms fits half of the stage.
            unsafe {
                if ZIP {
                    copy_rows(staged_long, long, count * size, few, false);
                    self.shuffle_strip::<true>(staged_long, staged_short.addr, ways, vectors);
                    copy_spaced(short, staged_short, few * size, count, false);
                } else {
                    copy_spaced(staged_short, short, few * size, count, false);
                    self.shuffle_strip::<false>(staged_long, staged_short.addr, ways, vectors);
                    copy_rows(long, staged_long, count * size, few, false);
                }
            }
            done += count;
        }
    }

    /// Interleaves `ways` rows of `vectors` from `long` to `short` if `ZIP`, and else undoes that.
    ///
    /// # Safety
    /// Both are in the stage, aligned and disjoint.
    #[inline(always)]
    unsafe fn shuffle_strip<const ZIP: bool>(
        &self,
        long: Rows,
        short: usize,
        ways: usize,
        vectors: usize,
    ) {
        // SAFETY: every group is in the stage, and is stored to the other half or over itself.
        let pass = |long: Groups, short: Groups, ways, unit, count| unsafe {
            let (dst, src) = if ZIP { (short, long) } else { (long, short) };
            shuffle::<ZIP, true, true>(dst, src, ways, unit, count);
        };
        if ways <= MAX_WAYS {
            let long = across(long.addr, long.pitch);
            return pass(long, adjacent(short, ways), ways, self.size, vectors);
        }
        for vector in 0..vectors {
            let addr = long.addr + vector * VECTOR;
            let first = Groups { addr, step: long.pitch, pitch: WAYS * long.pitch };
            let second = Groups { addr, step: WAYS * long.pitch, pitch: long.pitch };
            let short = adjacent(short + vector * ways * VECTOR, ways / WAYS);
            if ZIP {
                pass(first, first, WAYS, self.size, ways / WAYS);
            }
            pass(second, short, ways / WAYS, WAYS * self.size, WAYS);
            if !ZIP {
                pass(first, first, WAYS, self.size, ways / WAYS);
            }
        }
    }
}

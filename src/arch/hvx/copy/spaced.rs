//! Chooses the kernel for rows that may have gaps on only one side, and takes short ones.

use super::overlap::{MAX_WINDOW, double, windows};
use super::rows::{copy, copy_rows, rows_by};
use super::unaligned_rows::{long_rows, vector_rows};
use crate::arch::hvx::butterfly::{self, quotient};
use crate::arch::hvx::intrinsics as hvx;
use crate::arch::hvx::prefetch::{WINDOW, fetch};
use crate::arch::hvx::vector::{load, rotated, rounds, store, store_each};
use crate::arch::workspace::{MAX_PITCH, ROWS_PER_PERMUTATION};
use crate::arch::{VECTOR, scalar};
use crate::rows::Rows;

/// With fewer rows than this, choosing a kernel costs more than it saves.
const MANY_ROWS: usize = 24;

/// The bytes in the widest element.
const ELEMENT: usize = size_of::<u64>();

/// Longer rows are quicker in aligned vectors.
const MAX_UNALIGNED: usize = 6 * VECTOR;

/// [`copy_rows`] with more kernels, for the short rows that strides and tiles make.
///
/// # Safety
/// As for that; the bytes between the source's rows are readable too.
#[inline(always)]
pub(crate) unsafe fn copy_spaced(dst: Rows, src: Rows, len: usize, count: usize, cached: bool) {
    let has_dense_side = (dst.pitch == len) | (src.pitch == len);
    // SAFETY: the same conditions, and each kernel gets rows of the length that it takes.
    unsafe {
        if len > VECTOR {
            any_long_rows(dst, src, len, count, cached);
        } else if (len <= ELEMENT) | ((count >= MANY_ROWS) & has_dense_side) {
            any_short_rows(dst, src, len, count, cached);
        } else {
            masked_rows(dst, src, len, count, cached);
        }
    }
}

/// Out of line, as it is large and [`copy_spaced`] is in many places.
///
/// # Safety
/// As for that.
#[inline(never)]
unsafe fn masked_rows(dst: Rows, src: Rows, len: usize, count: usize, cached: bool) {
    // SAFETY: the same conditions.
    unsafe { copy_rows(dst, src, len, count, cached) }
}

/// # Safety
/// As for [`copy_spaced`]; `len` is more than a vector.
#[inline(never)]
unsafe fn any_long_rows(dst: Rows, src: Rows, len: usize, count: usize, cached: bool) {
    // SAFETY: the rows are accessible, and are copied as one only if neither side has gaps.
    unsafe {
        if (dst.pitch == len) & (src.pitch == len) {
            copy(dst.addr, src.addr, len * count, cached);
        } else if len <= MAX_UNALIGNED {
            rows_by(long_rows, dst, src, len, count, cached);
        } else {
            copy_rows(dst, src, len, count, cached);
        }
    }
}

/// # Safety
/// As for [`copy_spaced`]; `len` is at most a vector.
#[inline(never)]
unsafe fn any_short_rows(mut dst: Rows, mut src: Rows, len: usize, mut count: usize, cached: bool) {
    let is_dense = dst.pitch == len;
    let (closes, fills_a_vector) = (is_dense & (src.pitch > len), count * len >= VECTOR);
    // SAFETY: the rows are accessible. Kernels that store whole vectors get a destination with no
    // gaps that holds one. `take` gets a source with short gaps, and `windows` one that overlaps.
    unsafe {
        if is_dense & (src.pitch == len) {
            return copy(dst.addr, src.addr, len * count, cached);
        }
        if closes & (src.pitch <= MAX_PITCH) & (count >= 2 * ROWS_PER_PERMUTATION) & fills_a_vector
        {
            return take(dst.addr, src, len, count, cached);
        }
        if is_dense & (src.pitch < len) & (count >= 2 * MANY_ROWS) {
            if src.pitch == 0 {
                return double(dst.addr, src.addr, len, len * count);
            }
            if (len <= MAX_WINDOW) & fills_a_vector {
                return windows(dst.addr, src, len, count);
            }
        }
        if len <= ELEMENT && scalar::copy_elements(dst, src, len, count) {
            return;
        }
        // What spills past a row is written over by the next, but the last rows must not spill.
        let last = (VECTOR - 1) >> (len | 1).ilog2();
        if closes && count > last + 4 {
            let most = count - last;
            rows_by(vector_rows, dst, src, len, most, cached);
            if last == 0 {
                return;
            }
            (dst.addr, src.addr, count) =
                (dst.addr + most * len, src.addr + most * src.pitch, last);
        }
        copy_rows(dst, src, len, count, cached);
    }
}

/// Closes the gaps in a vector of rows at a time.
///
/// # Safety
/// As for [`copy_spaced`]. The destination has no gaps, and is at least a vector. The source has
/// gaps, at a pitch of at most [`MAX_PITCH`].
#[inline(never)]
unsafe fn take(dst: usize, src: Rows, len: usize, count: usize, cached: bool) {
    debug_assert!(len < src.pitch && src.pitch <= MAX_PITCH && count * len >= VECTOR);
    const PER_WINDOW: usize = WINDOW / VECTOR;
    let per_vector = quotient(VECTOR - len, src.pitch) + 1;
    let (step, src_step) = (per_vector * len, per_vector * src.pitch);
    // The source is the longer side, so it has a vector left while the destination has.
    let mut steps = (count * len - VECTOR).checked_div(step).unwrap_or(0);
    let last = src.addr + (count - 1) * src.pitch + len - VECTOR;
    let (control, mut to, mut from) =
        (butterfly::closing(len, src.pitch, per_vector), dst, src.addr);
    // SAFETY: each access is of a vector that ends within its side. The spare lanes of a store land
    // on rows that are written later. A prefetch starts at a later step's first row.
    unsafe {
        let advance = |to: &mut usize, from: &mut usize| {
            store::<false>(*to, hvx::q6_v_vrdelta_vv(load::<false>(*from), control));
            (*to, *from) = (*to + step, *from + src_step);
        };
        while steps > PER_WINDOW {
            if cached {
                fetch(from + PER_WINDOW * src_step, WINDOW);
            }
            rounds(PER_WINDOW).for_each(|_| advance(&mut to, &mut from));
            steps -= PER_WINDOW;
        }
        rounds(steps).for_each(|_| advance(&mut to, &mut from));
        store_each(to..dst + count * len, step, || {
            let bytes = rotated(load::<false>(from.min(last)), from.saturating_sub(last));
            from = from.wrapping_add(src_step);
            hvx::q6_v_vrdelta_vv(bytes, control)
        });
    }
}

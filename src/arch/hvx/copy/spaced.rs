//! Chooses the kernel for rows that may have gaps on only one side, and takes short ones.

use core::iter;

use super::overlap::{MAX_WINDOW, double, windows};
use super::place::{is_worth_placing, place};
use super::rows::rows_by;
use super::unaligned_rows::{long_rows, vector_rows};
use crate::arch::hvx::butterfly::{self, MAX_PITCH, ROWS_PER_ROUTE, quotient};
use crate::arch::hvx::intrinsics as hvx;
use crate::arch::hvx::prefetch::{WINDOW, fetch};
use crate::arch::hvx::vector::{load, rounds, store};
use crate::arch::hvx::{VECTOR, copy, copy_rows};
use crate::arch::{Stage, scalar};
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
    // SAFETY: the same conditions, and `len` is what each kernel asks besides.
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
    // SAFETY: the rows are accessible, and the tests are what each kernel asks besides.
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
    // SAFETY: the rows are accessible, and the tests are what each kernel asks besides.
    unsafe {
        if src.pitch == len {
            if dst.pitch == len {
                return copy(dst.addr, src.addr, len * count, cached);
            }
            if is_worth_placing(dst.pitch, count) {
                let extent = dst.addr..dst.addr + (count - 1) * dst.pitch + len;
                place(&mut iter::once(extent), dst.pitch, src.addr, [len, count], cached);
                return;
            }
        }
        let closes = (dst.pitch == len) & (src.pitch > len);
        if closes & (src.pitch <= MAX_PITCH) & (count >= 2 * ROWS_PER_ROUTE) {
            return take(dst.addr, src, len, count, cached);
        }
        if (dst.pitch == len) & (src.pitch < len) & (count >= 2 * MANY_ROWS) {
            if src.pitch == 0 {
                return double(dst.addr, src.addr, len, len * count);
            }
            if len <= MAX_WINDOW {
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

/// # Safety
/// As for [`copy_spaced`]; the destination has no gaps, and the source has, at a pitch of at most
/// [`MAX_PITCH`].
#[inline(never)]
unsafe fn take(dst: usize, src: Rows, len: usize, count: usize, cached: bool) {
    let per_vector = quotient(VECTOR - len, src.pitch) + 1;
    let control = butterfly::closing(len, src.pitch, per_vector);
    let (dst_end, src_end) = (dst + count * len, src.addr + (count - 1) * src.pitch + len);
    let mut stage = Stage::<{ 3 * VECTOR }>::new();
    let (last_in, last_out) = (stage.addr(), stage.addr() + VECTOR);
    // SAFETY: each access is of a vector that ends within its side, or is in the stage. The spare
    // lanes of a store land on rows that are written later. Under a vector of rows is staged.
    // A prefetch starts at a later step's first row.
    unsafe {
        let step = |to: &mut usize, from: &mut usize| {
            store::<false>(*to, hvx::q6_v_vrdelta_vv(load::<false>(*from), control));
            *to += per_vector * len;
            *from = from.wrapping_add(per_vector * src.pitch);
        };
        let (mut to, mut from) = (dst, src.addr);
        // The source is the longer side, so it has a vector left while the destination has.
        if let Some(room) = (count * len).checked_sub(VECTOR) {
            let mut steps = room.checked_div(per_vector * len).unwrap_or(0) + 1;
            while steps > WINDOW / VECTOR {
                if cached {
                    fetch(from + WINDOW / VECTOR * per_vector * src.pitch, WINDOW);
                }
                rounds(WINDOW / VECTOR).for_each(|_| step(&mut to, &mut from));
                steps -= WINDOW / VECTOR;
            }
            rounds(steps).for_each(|_| step(&mut to, &mut from));
        }
        if to < dst_end {
            let mut staged = last_out;
            while from < src_end.saturating_sub(VECTOR - 1) {
                step(&mut staged, &mut from);
            }
            if from < src_end {
                copy(last_in, from, src_end - from, false);
                step(&mut staged, &mut { last_in });
            }
            copy(to, last_out, dst_end - to, false);
        }
    }
}

//! Takes or places short rows, several to a vector, where the other side has no gaps.

use core::arch::asm;
use core::arch::hexagon::v128::{self as hvx, HvxVector};

use super::route::{self, MAX_PITCH, quotient};
use super::vector::{leading, load, rounds, store};
use super::{VECTOR, copy};
use crate::arch::{Stage, scalar};
use crate::rows::Rows;

/// With fewer rows than this for each permutation, working it out costs more than it saves.
const ROWS_PER_ROUTE: usize = 48;

/// [`copy_rows`](super::copy_rows) with more kernels, for the short rows that strides make.
///
/// # Safety
/// As for that; the bytes between the source's rows are readable too, if its pitch is at most 64.
#[inline(always)]
pub(crate) unsafe fn copy_spaced(dst: Rows, src: Rows, len: usize, count: usize, cached: bool) {
    // SAFETY: the same conditions.
    unsafe {
        if count >= ROWS_PER_ROUTE && dst.pitch.max(src.pitch) <= MAX_PITCH {
            many_close_rows(dst, src, len, count);
        } else {
            scalar::copy_spaced(dst, src, len, count, cached);
        }
    }
}

/// # Safety
/// As for [`copy_spaced`]; neither pitch is over [`MAX_PITCH`].
#[inline(never)]
unsafe fn many_close_rows(dst: Rows, src: Rows, len: usize, count: usize) {
    // SAFETY: the rows are accessible, and the tests are what each kernel asks besides.
    unsafe {
        if dst.pitch == len && src.pitch == len {
            copy(dst.addr, src.addr, len * count, false);
        } else if dst.pitch == len && src.pitch > len {
            take(dst.addr, src, len, count);
        } else if src.pitch == len && count >= ROWS_PER_ROUTE * period(dst.pitch) {
            place(dst, src.addr, len, count);
        } else {
            scalar::copy_spaced(dst, src, len, count, false);
        }
    }
}

/// The number of vectors after which rows at `pitch` fall in the same lanes again.
#[inline(always)]
fn period(pitch: usize) -> usize {
    pitch >> (pitch | VECTOR).trailing_zeros()
}

/// # Safety
/// As for [`many_close_rows`]; the destination has no gaps, and the source has.
#[inline(never)]
unsafe fn take(dst: usize, src: Rows, len: usize, count: usize) {
    let per_vector = quotient(VECTOR - len, src.pitch) + 1;
    let control = route::closing(len, src.pitch, per_vector);
    let (dst_end, src_end) = (dst + count * len, src.addr + (count - 1) * src.pitch + len);
    let mut stage = Stage::<{ 3 * VECTOR }>::new();
    let (last_in, last_out) = (stage.addr(), stage.addr() + VECTOR);
    // SAFETY: each access is of a vector that ends within its side, or is in the stage. The spare
    // lanes of a store land on rows that are written later. Under a vector of rows is staged.
    unsafe {
        let step = |to: &mut usize, from: &mut usize| {
            store::<false>(*to, hvx::q6_v_vrdelta_vv(load::<false>(*from), control));
            *to += per_vector * len;
            *from = from.wrapping_add(per_vector * src.pitch);
        };
        let (mut to, mut from) = (dst, src.addr);
        // The source is the longer side, so it has a vector left while the destination has.
        if let Some(room) = (count * len).checked_sub(VECTOR) {
            let steps = room.checked_div(per_vector * len).unwrap_or(0) + 1;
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

/// Writes aligned vectors under a mask, in one pass for each position of the rows in a vector.
///
/// # Safety
/// As for [`many_close_rows`]; the source has no gaps.
#[inline(never)]
unsafe fn place(dst: Rows, src: usize, len: usize, count: usize) {
    let (pitch, head) = (dst.pitch, dst.addr.wrapping_neg() % VECTOR);
    if head != 0 {
        let rows = count.min(quotient(head - 1, pitch) + 1);
        // SAFETY: these are the first of the caller's rows.
        unsafe { scalar::copy_spaced(dst, Rows { addr: src, pitch: len }, len, rows, false) };
    }
    let body = ((count - 1) * pitch + len).saturating_sub(head);
    let (whole, tail, src_last) = (body / VECTOR, body % VECTOR, src + count * len - 1);
    let period = period(pitch);
    let steps = [period * VECTOR, (VECTOR >> (pitch | VECTOR).trailing_zeros()) * len];
    let (laps, extra) = match period {
        0 | 1 => (whole, 0),
        _ => (whole / period, whole % period),
    };
    let (mut row, mut phase) = (0, head);
    for first in 0..period.min(body.div_ceil(VECTOR)) {
        let passed = quotient(phase, pitch);
        (row, phase) = (row + passed, phase - passed * pitch);
        let mut route = route::opening(len, pitch, phase);
        let (to, from) = (dst.addr + head + first * VECTOR, src + row * len + phase.min(len));
        let vectors = laps + usize::from(first < extra);
        // SAFETY: each vector holds bytes of the caller's rows, and its mask covers no others.
        unsafe {
            if vectors != 0 {
                masked_vectors(to, from, src_last, vectors, &steps, &route);
            }
            if first == extra && tail != 0 {
                route[1] = hvx::q6_v_vand_vv(route[1], leading(tail));
                let (to, from) = (to + laps * steps[0], from + laps * steps[1]);
                masked_vectors(to, from, src_last, 1, &steps, &route);
            }
        }
        phase += VECTOR;
    }
}

/// Permutes `count` vectors by `route[0]`, and stores the lanes of `route[1]`. `steps` are the
/// distances between them in the destination and in the source.
///
/// # Safety
/// `count` is not zero. The stored lanes are writable, and each source vector starts among readable
/// bytes that reach to `src_last`.
#[inline(never)]
unsafe extern "C" fn masked_vectors(
    dst: usize,
    src: usize,
    src_last: usize,
    count: usize,
    steps: &[usize; 2],
    route: &[HvxVector; 2],
) {
    // SAFETY: no load passes the vector of `src_last`. Each store is a round late, so that of the
    // first round has an empty mask.
    unsafe {
        asm!(
            "{{ v5 = vmem({route}+#1); loop0(2f, {count}); {next} = add(r6, #127) }}",
            "{{ v4 = vmem({route}+#0); {route} = #-1; q1 = xor(q1, q1); {count} = {dst} }}",
            "{{ q0 = vand(v5, {route}) }}",
            "2: {{ v0 = vmem(r6+#0); if (q1) vmem({count}+#0) = v3; {route} = minu({next}, {last}) }}",
            "{{ v1.cur = vmem({route}+#0); v2 = valign(v1, v0, r6); r6 = add(r6, {src_step})
                {count} = {dst} }}",
            "{{ v3 = vdelta(v2, v4); q1 = and(q0, q0); {dst} = add({dst}, {dst_step})
                {next} = add(r6, #127) }}:endloop0",
            "{{ if (q0) vmem({count}+#0) = v3 }}",
            dst = inout(reg) dst => _,
            count = inout(reg) count => _,
            route = inout(reg) route.as_ptr() => _,
            last = in(reg) src_last,
            dst_step = in(reg) steps[0],
            src_step = in(reg) steps[1],
            next = out(reg) _,
            inout("r6") src => _,
            options(nostack),
        );
    }
}

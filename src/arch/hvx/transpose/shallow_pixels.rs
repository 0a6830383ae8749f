//! Adjacent pixels of up to 32 channels. One load holds a group, and one permutation pads it.

use super::ROW;
use crate::arch::hvx::butterfly;
use crate::arch::hvx::intrinsics::{self as hvx, HvxVector};
use crate::arch::hvx::vector::{leading, load, rounds, select, spread, store};
use crate::arch::{CROUTON_ROWS, Strip, VECTOR, copy_rows, rolled};
use crate::rows::Rows;

/// # Safety
/// As for [`move_strip`](super::move_strip), whose workspace is at `stage`; the strip is shallow.
#[inline(never)]
pub(super) unsafe fn pack<const N: usize>(strip: &Strip<'_>, stage: usize) {
    let Strip { rows, depth, height, .. } = *strip;
    let mut from = Rows { addr: strip.pixels, pitch: strip.row_pitch };
    // The pixels left in each row, and the bytes that may be loaded from the next of them.
    let (mut columns, mut reach, step) = (strip.columns, strip.row_extent(), N * depth);
    // The last bytes of each row, which are under a vector, are loaded from a copy.
    let (tail, staged) = (reach.min(VECTOR - 1), Rows { addr: stage, pitch: VECTOR });
    // SAFETY: a load ends within its row or is from the stage, and a store is within a crouton.
    unsafe {
        if (reach | step) % VECTOR != 0 {
            copy_rows(staged, from.after(reach - tail), tail, rows, false);
        }
        let control = butterfly::opening(depth, VECTOR / N, 0);
        let (padding, mask) = (spread(strip.padding), butterfly::filled(control));
        let arrange = |pixels: HvxVector, mask: HvxVector| {
            let padded = select(mask, hvx::q6_v_vdelta_vv(pixels, control), padding);
            if N == 2 { hvx::q6_vh_vshuff_vh(padded) } else { padded }
        };
        for &crouton in strip.croutons {
            if columns >= 2 * N && reach >= step + VECTOR && rows == CROUTON_ROWS {
                for y in 0..CROUTON_ROWS {
                    let row = from.addr + y * from.pitch;
                    let (first, second) = (load::<false>(row), load::<false>(row + step));
                    store::<true>(crouton + y * ROW, arrange(first, mask));
                    store::<true>(crouton + y * ROW + VECTOR, arrange(second, mask));
                }
                (from.addr, reach, columns) =
                    (from.addr + 2 * step, reach - 2 * step, columns - 2 * N);
                continue;
            }
            for to in rolled(0..2).map(|half| crouton + half * VECTOR) {
                let count = columns.min(N);
                let rows = if count == 0 { 0 } else { rows };
                if reach < VECTOR {
                    (from, reach) = (Rows { addr: stage + tail - reach, ..staged }, reach + VECTOR);
                }
                let mask = hvx::q6_v_vand_vv(mask, leading(count.max(1) * (VECTOR / N)));
                for y in rounds(rows) {
                    store::<true>(
                        to + y * ROW,
                        arrange(load::<false>(from.addr + y * from.pitch), mask),
                    );
                }
                rounds(height - rows).for_each(|y| store::<true>(to + (rows + y) * ROW, padding));
                (from.addr, reach, columns) =
                    (from.addr + count * depth, reach - count * depth, columns - count);
            }
        }
    }
}

/// Each store's spare lanes land on the pixels to its right, which are written later. The last
/// groups of each row would spill past it, so they are collected in a vector of the stage.
///
/// # Safety
/// As for [`pack`].
#[inline(never)]
pub(super) unsafe fn unpack<const N: usize>(strip: &Strip<'_>, stage: usize) {
    let Strip { rows, depth, row_pitch, .. } = *strip;
    let (control, step) = (butterfly::closing(depth, VECTOR / N, N), N * depth);
    let (mut to, mut left, mut tail) = (strip.pixels, strip.row_extent(), 0);
    // SAFETY: a load is within a crouton or the stage, and a store is within its row or the stage.
    unsafe {
        let arrange = |from: usize| {
            let vector = load::<true>(from);
            hvx::q6_v_vrdelta_vv(if N == 2 { hvx::q6_vh_vdeal_vh(vector) } else { vector }, control)
        };
        for &crouton in strip.croutons {
            if left >= step + VECTOR {
                for y in rounds(rows) {
                    let (first, second) =
                        (arrange(crouton + y * ROW), arrange(crouton + y * ROW + VECTOR));
                    store::<false>(to + y * row_pitch, first);
                    store::<false>(to + y * row_pitch + step, second);
                }
                (to, left) = (to + 2 * step, left - 2 * step);
                continue;
            }
            let mut lens = [left.min(step), left.saturating_sub(step).min(step)];
            if left >= VECTOR {
                for y in rolled(0..rows) {
                    store::<false>(to + y * row_pitch, arrange(crouton + y * ROW));
                }
                (to, left, lens[0]) = (to + step, left - step, 0);
            }
            for y in rounds(rows) {
                // Each group moves the bytes so far down, and appends its own.
                let (row, from) = (stage + y * VECTOR, crouton + y * ROW);
                let bytes = hvx::q6_v_valign_vvr(arrange(from), load::<true>(row), lens[0] as i32);
                store::<true>(
                    row,
                    hvx::q6_v_valign_vvr(arrange(from + VECTOR), bytes, lens[1] as i32),
                );
            }
            (tail, left) = (tail + lens[0] + lens[1], left - lens[0] - lens[1]);
        }
        if tail != 0 {
            let staged = Rows { addr: stage + VECTOR - tail, pitch: VECTOR };
            copy_rows(Rows { addr: to, pitch: row_pitch }, staged, tail, rows, false);
        }
    }
}

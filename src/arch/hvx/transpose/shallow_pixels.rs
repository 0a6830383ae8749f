//! Adjacent pixels of up to 32 channels. One load holds a group, and one permutation pads it.

use super::ROW;
use crate::arch::hvx::intrinsics::{self as hvx, HvxVector};
use crate::arch::hvx::vector::{leading, load, rounds, select, spread, store};
use crate::arch::hvx::{VECTOR, butterfly, copy_rows};
use crate::arch::{CROUTON_ROWS, FillPattern, Stage, Strip};
use crate::rows::Rows;

/// Room for the groups at the end of each row that are less than a vector, and for one to spill.
const TAIL: usize = 2 * VECTOR;

/// # Safety
/// As for [`pack_strip`](super::pack_strip); the strip is shallow.
#[inline(never)]
pub(super) unsafe fn pack<const N: usize>(strip: &Strip<'_>, padding: FillPattern) {
    let Strip { rows, depth, .. } = *strip;
    let (padding, control) = (spread(padding), butterfly::opening(depth, VECTOR / N, 0));
    let mask = butterfly::filled(control);
    let mut stage = Stage::<{ CROUTON_ROWS * TAIL }>::new();
    let mut from = Rows { addr: strip.pixels, pitch: strip.row_pitch };
    // The pixels left in each row, and the bytes that may be loaded from the next of them.
    let (mut columns, mut reach) = (strip.columns, strip.row_extent());
    // SAFETY: a load ends within its row or is from the stage, and a store is within a crouton.
    unsafe {
        let arrange = |pixels: HvxVector, mask: HvxVector| {
            let padded = select(mask, hvx::q6_v_vdelta_vv(pixels, control), padding);
            if N == 2 { hvx::q6_vh_vshuff_vh(padded) } else { padded }
        };
        for &crouton in strip.croutons {
            if columns >= 2 * N && reach >= N * depth + VECTOR && rows == CROUTON_ROWS {
                for y in 0..CROUTON_ROWS {
                    let row = from.addr + y * from.pitch;
                    let (left, right) = (load::<false>(row), load::<false>(row + N * depth));
                    store::<true>(crouton + y * ROW, arrange(left, mask));
                    store::<true>(crouton + y * ROW + VECTOR, arrange(right, mask));
                }
                from.addr += 2 * N * depth;
                (columns, reach) = (columns - 2 * N, reach - 2 * N * depth);
                continue;
            }
            for to in [crouton, crouton + VECTOR] {
                let count = columns.min(N);
                let rows = if count == 0 { 0 } else { rows };
                if count != 0 && reach < VECTOR {
                    let staged = Rows { addr: stage.addr(), pitch: TAIL };
                    copy_rows(staged, from, reach, rows, false);
                    (from, reach) = (staged, TAIL);
                }
                let mask = hvx::q6_v_vand_vv(mask, leading(count.max(1) * (VECTOR / N)));
                for y in rounds(rows) {
                    store::<true>(
                        to + y * ROW,
                        arrange(load::<false>(from.addr + y * from.pitch), mask),
                    );
                }
                (rows..CROUTON_ROWS).for_each(|y| store::<true>(to + y * ROW, padding));
                from.addr += count * depth;
                (columns, reach) = (columns - count, reach - count * depth);
            }
        }
    }
}

/// Each store's spare lanes land on the pixels to its right, which are written later. The last
/// groups of each row would spill past it, so they go through a stage.
///
/// # Safety
/// As for [`unpack_strip`](super::unpack_strip); the strip is shallow.
#[inline(never)]
pub(super) unsafe fn unpack<const N: usize>(strip: &Strip<'_>) {
    let Strip { rows, depth, .. } = *strip;
    let control = butterfly::closing(depth, VECTOR / N, N);
    let mut stage = Stage::<{ CROUTON_ROWS * 2 * TAIL }>::new();
    let staged = Rows { addr: stage.addr(), pitch: 2 * TAIL };
    let (mut to, mut left) =
        (Rows { addr: strip.pixels, pitch: strip.row_pitch }, strip.row_extent());
    let mut tail = None;
    // SAFETY: a load is within a crouton, and a store ends within its row or is to the stage.
    unsafe {
        let arrange = |from: usize| {
            let vector = load::<true>(from);
            hvx::q6_v_vrdelta_vv(if N == 2 { hvx::q6_vh_vdeal_vh(vector) } else { vector }, control)
        };
        for &crouton in strip.croutons {
            if left < N * depth + VECTOR && tail.is_none() {
                (tail, to) = (Some((to, left)), staged);
            }
            for y in rounds(rows) {
                let (first, second) =
                    (arrange(crouton + y * ROW), arrange(crouton + y * ROW + VECTOR));
                store::<false>(to.addr + y * to.pitch, first);
                store::<false>(to.addr + y * to.pitch + N * depth, second);
            }
            to.addr += 2 * N * depth;
            left = left.saturating_sub(2 * N * depth);
        }
        if let Some((to, len)) = tail {
            copy_rows(to, staged, len, rows, false);
        }
    }
}

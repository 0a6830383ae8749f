//! Moves the short rows in one vector together or apart, with a single permutation.
//!
//! `vrdelta` and `vdelta` are butterfly networks. The first can close any gaps between bytes, and
//! the second can open them, with no two bytes ever needing the same lane.

use super::VECTOR;
use super::intrinsics::{
    self as hvx, HvxVector, q6_v_vand_vv as and, q6_v_vor_vv as or, q6_v_vxor_vv as xor,
    q6_vb_vadd_vbvb as add, q6_vb_vsub_vbvb as sub,
};
use super::vector::{LANE_NUMBERS, halves, leading, splat, splat_byte};
use crate::arch::workspace::MAX_PITCH;

/// The bit of a control byte that the networks ignore. [`opening`] sets it in the lanes of rows.
pub(super) const FILLED: usize = VECTOR;

const RECIPROCAL_BITS: usize = 14;

/// Hexagon divides in software. These are exact for what is below `VECTOR + MAX_PITCH`.
static RECIPROCALS: [u16; MAX_PITCH] = {
    let mut table = [0; MAX_PITCH];
    let (mut rest, mut divisor): (&mut [u16], _) = (&mut table, 1);
    while let [entry, later @ ..] = rest {
        *entry = (1 << RECIPROCAL_BITS) / divisor + 1;
        (rest, divisor) = (later, divisor + 1);
    }
    table
};

#[inline(always)]
fn reciprocal(divisor: usize) -> usize {
    debug_assert!((1..=MAX_PITCH).contains(&divisor));
    RECIPROCALS.get((divisor - 1) % MAX_PITCH).map_or(0, |&entry| entry.into())
}

/// `offset / pitch`, for an offset below `VECTOR + MAX_PITCH`.
#[inline(always)]
pub(super) fn quotient(offset: usize, pitch: usize) -> usize {
    debug_assert!(offset < VECTOR + MAX_PITCH);
    (offset * reciprocal(pitch)) >> RECIPROCAL_BITS
}

/// [`quotient`] in each byte.
#[inline(always)]
fn quotients(offsets: HvxVector, pitch: usize) -> HvxVector {
    let factor = (reciprocal(pitch) * 0x0001_0001) as i32;
    // SAFETY: the target has HVX.
    unsafe {
        // The multiplication drops 15 bits, so its input is doubled.
        let [even, odd] = halves(hvx::q6_wh_vadd_vubvub(offsets, offsets));
        let divide = |doubled| hvx::q6_vh_vmpy_vhrh_s1_sat(doubled, factor);
        hvx::q6_vb_vshuffe_vbvb(divide(odd), divide(even))
    }
}

/// Multiplies each byte by `factor`. A product that overflows spoils the byte after it too.
#[inline(always)]
fn times(bytes: HvxVector, factor: usize) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe { hvx::q6_vh_vmpyi_vhrb(bytes, (factor * 0x0101_0101) as i32) }
}

/// All ones in the bytes that are not zero.
#[inline(always)]
fn nonzero(bytes: HvxVector) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe { sub(splat(0), hvx::q6_vub_vmin_vubvub(bytes, splat_byte(1))) }
}

/// The control vector that gives each lane of `mask` the lane that `sources` names. It follows
/// the bytes backwards through the network, whose `stages` are given last first.
#[inline(always)]
fn control(sources: HvxVector, mask: HvxVector, stages: [usize; 7]) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe {
        let (mut control, mut to_flip) = (splat(0), and(xor(sources, LANE_NUMBERS), mask));
        for stage in stages {
            let flips = and(to_flip, splat_byte(stage));
            control = or(control, flips);
            // No two bytes meet, so a byte that moves can change places with the other lane's.
            let pairs = or(flips, hvx::q6_v_vdelta_vv(flips, splat_byte(stage)));
            to_flip = hvx::q6_v_vdelta_vv(to_flip, pairs);
        }
        control
    }
}

/// The `vrdelta` control that makes `count` rows of `len` adjacent, from a pitch of `pitch`. The
/// rows lie within a vector.
#[inline(never)]
#[expect(
    improper_ctypes_definitions,
    reason = "Rust's ABI would return the vector through the stack"
)]
pub(super) extern "C" fn closing(len: usize, pitch: usize, count: usize) -> HvxVector {
    debug_assert!(len <= pitch && (count - 1) * pitch + len <= VECTOR);
    let gaps = times(quotients(LANE_NUMBERS, len), pitch - len);
    // SAFETY: the target has HVX.
    control(unsafe { add(LANE_NUMBERS, gaps) }, leading(count * len), [64, 32, 16, 8, 4, 2, 1])
}

/// The row and the column of each lane, in a vector that starts `phase` bytes into a pitch.
#[inline(always)]
pub(super) fn places(pitch: usize, phase: usize) -> [HvxVector; 2] {
    // SAFETY: the target has HVX.
    unsafe {
        let offsets = add(LANE_NUMBERS, splat_byte(phase));
        let rows = quotients(offsets, pitch);
        [rows, sub(offsets, times(rows, pitch))]
    }
}

/// The offset that each lane of adjacent rows of `len` has among rows at a `pitch` that is less.
#[inline(always)]
pub(super) fn sources(len: usize, pitch: usize) -> HvxVector {
    let [rows, columns] = places(len, 0);
    // SAFETY: the target has HVX.
    unsafe { add(times(rows, pitch), columns) }
}

/// The `vdelta` control that gives adjacent rows of `len` a pitch of `pitch`. The result starts
/// `phase` bytes into a pitch, and the input with the first byte that is wanted.
#[inline(never)]
#[expect(improper_ctypes_definitions, reason = "as for `closing`")]
pub(super) extern "C" fn opening(len: usize, pitch: usize, phase: usize) -> HvxVector {
    debug_assert!(len <= pitch && phase < pitch);
    // SAFETY: the target has HVX.
    unsafe {
        let [rows, columns] = places(pitch, phase);
        let mask = nonzero(hvx::q6_vub_vsub_vubvub_sat(splat_byte(len), columns));
        let sources = sub(add(times(rows, len), columns), splat_byte(phase.min(len)));
        or(control(sources, mask, [1, 2, 4, 8, 16, 32, 64]), and(mask, splat_byte(FILLED)))
    }
}

/// All ones in the lanes where an [`opening`] puts rows.
#[inline(always)]
pub(super) fn filled(control: HvxVector) -> HvxVector {
    // SAFETY: the target has HVX.
    nonzero(unsafe { and(control, splat_byte(FILLED)) })
}

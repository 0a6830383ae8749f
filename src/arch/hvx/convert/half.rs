//! Half-precision floats from integer vector operations, which every HVX version has.

use crate::arch::hvx::intrinsics::{
    HvxVector, q6_v_vand_vv as and, q6_v_vor_vv as or, q6_vh_vpacke_vwvw as low_halves,
    q6_vh_vpacko_vwvw as high_halves, q6_vuw_vcl0_vuw as leading_zeros, q6_vw_vadd_vwvw as add,
    q6_vw_vasl_vwr as left, q6_vw_vasl_vwvw as left_by, q6_vw_vasr_vwr as right,
    q6_vw_vasr_vwvw as right_by, q6_vw_vmax_vwvw as max, q6_vw_vmin_vwvw as min,
    q6_vw_vsub_vwvw as sub, q6_ww_vunpack_vh as sign_extend,
};
use crate::arch::hvx::vector::{halves, over, splat};

const SINGLE_FRACTION: i32 = 23;
/// How many fewer fraction bits an `f16` has.
const DROPPED: i32 = 13;
/// The difference between the two exponent biases.
const REBIAS: u32 = 127 - 15;
const SINGLE_INFINITY: u32 = 0x7f80_0000;
const HALF_INFINITY: u32 = 0x7c00;
const HALF_QUIET: u32 = 0x0200;

/// Rounds two vectors of `f32` to one of `f16`, with `first` in its low half.
#[inline(always)]
pub(super) fn narrow(second: HvxVector, first: HvxVector) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe {
        let signs = and(high_halves(second, first), splat(0x8000_8000));
        or(signs, low_halves(narrow_magnitudes(second), narrow_magnitudes(first)))
    }
}

#[inline(always)]
fn narrow_magnitudes(singles: HvxVector) -> HvxVector {
    // From this shift on, even the largest fraction rounds to zero.
    const VANISHES: u32 = 25;
    // SAFETY: the target has HVX.
    unsafe {
        let (one, magnitude) = (splat(1), and(singles, splat(0x7fff_ffff)));
        // Taking `bias` off the exponent rebiases a normal result. For a subnormal one it leaves
        // the implicit bit, and the shift grows by what it falls short.
        let bias = min(sub(right(magnitude, SINGLE_FRACTION), one), splat(REBIAS));
        let exact = sub(magnitude, left(bias, SINGLE_FRACTION));
        let shift = min(sub(splat(REBIAS + DROPPED as u32), bias), splat(VANISHES));

        let under_half = sub(left_by(one, sub(shift, one)), one);
        let odd = and(right_by(exact, shift), one);
        let rounded = right_by(add(exact, add(under_half, odd)), shift);

        let payload = or(and(right(magnitude, DROPPED), splat(0x3ff)), splat(HALF_QUIET));
        or(min(rounded, splat(HALF_INFINITY)), and(payload, over(magnitude, SINGLE_INFINITY)))
    }
}

/// Extends a vector of `f16` to two of `f32`.
#[inline(always)]
pub(super) fn widen(packed: HvxVector) -> [HvxVector; 2] {
    // SAFETY: the target has HVX.
    let [first, second] = halves(unsafe { sign_extend(packed) });
    [widen_lanes(first), widen_lanes(second)]
}

#[inline(always)]
fn widen_lanes(lanes: HvxVector) -> HvxVector {
    // The leading zeros of the smallest normal `f16` in a 32-bit lane.
    const NORMAL: u32 = 21;
    // SAFETY: the target has HVX.
    unsafe {
        let (sign, magnitude) = (and(lanes, splat(1 << 31)), and(lanes, splat(0x7fff)));
        // A subnormal moves up until it looks like the smallest normal, and its exponent pays.
        let excess = max(sub(leading_zeros(magnitude), splat(NORMAL)), splat(0));
        let bias = left(sub(splat(REBIAS), excess), SINGLE_FRACTION);
        let finite = add(left_by(magnitude, add(excess, splat(DROPPED as u32))), bias);

        let infinite = and(over(magnitude, HALF_INFINITY - 1), splat(SINGLE_INFINITY));
        let quiet = and(over(magnitude, HALF_INFINITY), splat(HALF_QUIET << DROPPED));
        or(or(sign, and(finite, over(magnitude, 0))), or(infinite, quiet))
    }
}

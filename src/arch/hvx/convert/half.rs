//! Half-precision floats from integer vector operations, which every HVX version has.
//!
//! The arithmetic is on 64 lanes of 16 bits, with the high and low halves of each `f32` in two vectors.

use crate::arch::hvx::intrinsics::{
    HvxVector, q6_v_vand_vv as and, q6_v_vor_vv as or, q6_v_vxor_vv as xor, q6_vh_vadd_vhvh as add,
    q6_vh_vasl_vhr as left, q6_vh_vasl_vhvh as left_by, q6_vh_vasr_vhr as signed_right,
    q6_vh_vasr_vwvwr as shifted_halves, q6_vh_vdeal_vh as deal, q6_vh_vlsr_vhvh as right_by,
    q6_vh_vmpyiacc_vhvhrb as add_scaled, q6_vh_vmpyiacc_vhvhvh as add_product,
    q6_vh_vshuffe_vhvh as even_halves, q6_vh_vshuffo_vhvh as odd_halves, q6_vh_vsub_vhvh as sub,
    q6_vuh_vcl0_vuh as leading_zeros, q6_vuh_vlsr_vuhr as right, q6_vuh_vmin_vuhvuh as min,
    q6_vuh_vsub_vuhvuh_sat as excess, q6_w_vshuff_vvr as interleave,
};
use crate::arch::hvx::vector::{self, halves};

/// The fraction bits in the high half of an `f32`, and in an `f16`.
const HIGH_FRACTION: i32 = 7;
const HALF_FRACTION: i32 = 10;
/// The difference between the two exponent biases.
const REBIAS: u16 = 127 - 15;
const HIGH_INFINITY: u16 = 0x7f80;
const HALF_INFINITY: u16 = 0x7c00;
const HALF_QUIET: u16 = 0x0200;

#[inline(always)]
fn splat(half: u16) -> HvxVector {
    vector::splat(u32::from(half) * 0x0001_0001)
}

/// Rounds two vectors of `f32` to one of `f16`, with `first` in its low half.
#[inline(always)]
pub(super) fn narrow(second: HvxVector, first: HvxVector) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe { deal(narrow_interleaved(second, first)) }
}

/// As [`narrow`], with `even` in the even lanes.
#[inline(always)]
pub(in crate::arch::hvx) fn narrow_interleaved(odd: HvxVector, even: HvxVector) -> HvxVector {
    // The bits that are kept below those of a normal result. The lowest stands for all the rest too.
    const SPARE: u16 = 3;
    // With this much more of a shift, even the largest fraction rounds to zero.
    const VANISHES: u16 = 12;
    const LEADING_ONE: u16 = 1 << (HALF_FRACTION + SPARE as i32);
    // SAFETY: the target has HVX.
    unsafe {
        let (one, high, low) = (splat(1), odd_halves(odd, even), even_halves(odd, even));
        let magnitude = and(high, splat(0x7fff));
        let exponent = right(magnitude, HIGH_FRACTION);
        let sticky = min(and(low, splat(0x3ff)), one);
        let fraction = or(and(shifted_halves(odd, even, 10), splat(LEADING_ONE - 1)), sticky);
        let digits = or(fraction, splat(LEADING_ONE));

        // It is `VANISHES` for a normal result, and one less for each place that a subnormal one loses.
        let kept = min(excess(exponent, splat(REBIAS + 1 - VANISHES)), splat(VANISHES));
        let shift = sub(splat(VANISHES + SPARE), kept);
        let truncated = right_by(digits, shift);
        // One less than a half of the last place.
        let under_half = right_by(splat((1 << (VANISHES + SPARE - 1)) - 1), kept);
        let rounded = right_by(add(add(digits, under_half), and(truncated, one)), shift);
        // The leading digit, and any carry out of rounding, add to the exponent.
        let power = min(excess(exponent, splat(REBIAS + 1)), splat(30));
        let finite =
            min(add_product(rounded, power, splat(1 << HALF_FRACTION)), splat(HALF_INFINITY));

        let is_nan = signed_right(sub(splat(HIGH_INFINITY), or(magnitude, min(low, one))), 15);
        let payload = and(or(truncated, splat(HALF_QUIET)), is_nan);
        or(or(finite, payload), xor(high, magnitude))
    }
}

/// Extends a vector of `f16` to two of `f32`.
#[inline(always)]
pub(super) fn widen(packed: HvxVector) -> [HvxVector; 2] {
    let [high, low] = widened_halves(packed);
    // SAFETY: the target has HVX.
    halves(unsafe { interleave(high, low, -2) })
}

/// As [`widen`], with the even lanes in the first vector.
#[inline(always)]
pub(in crate::arch::hvx) fn widen_interleaved(packed: HvxVector) -> [HvxVector; 2] {
    let [high, low] = widened_halves(packed);
    // SAFETY: the target has HVX.
    unsafe { [even_halves(high, low), odd_halves(high, low)] }
}

/// The high and the low half of each lane's `f32`.
#[inline(always)]
fn widened_halves(packed: HvxVector) -> [HvxVector; 2] {
    // The leading zeros of the smallest normal `f16`.
    const NORMAL: u16 = 5;
    const DROPPED: i32 = HALF_FRACTION - HIGH_FRACTION;
    // Each byte is a factor of -128, which takes one from the exponent.
    const LESS_POWERS: i32 = 0x8080_8080_u32 as i32;
    const QUIET: u16 = HALF_QUIET >> DROPPED;
    // SAFETY: the target has HVX.
    unsafe {
        let (one, magnitude) = (splat(1), and(packed, splat(0x7fff)));
        // A subnormal moves up until it looks like the smallest normal, and its exponent pays.
        let shift = excess(leading_zeros(magnitude), splat(NORMAL));
        let normal = left_by(magnitude, shift);
        let bias = add_scaled(splat(REBIAS << HIGH_FRACTION), shift, LESS_POWERS);
        let finite = add_product(right(normal, DROPPED), bias, min(magnitude, one));

        // It is 0 for a finite number, 1 for infinity, and more for NaN.
        let special = excess(magnitude, splat(HALF_INFINITY - 1));
        let infinite = add_product(finite, min(special, one), splat(REBIAS << HIGH_FRACTION));
        let quiet = and(sub(one, min(special, splat(2))), splat(QUIET));
        [or(or(infinite, quiet), xor(packed, magnitude)), left(normal, 16 - DROPPED)]
    }
}

//! Conversions between floats and integers in 32-bit lanes, from integer operations alone.

use crate::arch::hvx::intrinsics::{
    HvxVector, q6_v_vand_vv as and, q6_v_vor_vv as or, q6_v_vxor_vv as xor,
    q6_vuw_vcl0_vuw as leading_zeros, q6_vuw_vlsr_vuwr as right, q6_vw_vabs_vw as abs,
    q6_vw_vadd_vwvw as add, q6_vw_vasl_vwr as left, q6_vw_vasl_vwvw as left_by,
    q6_vw_vasr_vwr as signed_right, q6_vw_vlsr_vwvw as right_by, q6_vw_vmax_vwvw as max,
    q6_vw_vmin_vwvw as min, q6_vw_vsub_vwvw as sub,
};
use crate::arch::hvx::vector::{over, splat};

const SIGN: u32 = 1 << 31;
const SINGLE_INFINITY: u32 = 0x7f80_0000;
const SINGLE_QUIET: u32 = 0x0040_0000;

/// The widths of a float's fields. The float is in the top bits of its lane.
#[derive(Clone, Copy)]
pub(super) struct Format {
    exponent: i32,
    fraction: i32,
}

pub(super) const HALF: Format = Format { exponent: 5, fraction: 10 };
pub(super) const SINGLE: Format = Format { exponent: 8, fraction: 23 };

impl Format {
    const fn bias(self) -> u32 {
        (1 << (self.exponent - 1)) - 1
    }

    /// The float with this exponent field and no fraction.
    const fn power(self, biased: u32) -> u32 {
        biased << (31 - self.exponent)
    }

    /// Rounds to the nearest `i32`, ties to even, and saturates. NaN gives 0.
    #[inline(always)]
    pub(super) fn round(self, floats: HvxVector) -> HvxVector {
        let (bias, infinity) = (self.bias(), self.power(2 * self.bias() + 1));
        let too_large = self.power((bias + 31).min(2 * bias + 1));
        // SAFETY: the target has HVX.
        unsafe {
            // Anything less rounds to zero as one half does, and would need too long a shift.
            let magnitude = max(and(floats, splat(!SIGN)), splat(self.power(bias - 1)));
            let exponent = right(magnitude, 31 - self.exponent);
            let digits = or(and(left(magnitude, self.exponent - 1), splat(!SIGN)), splat(1 << 30));
            let shift = sub(splat(bias + 30), exponent);
            let under_half = right_by(splat((1 << 30) - 1), sub(exponent, splat(bias - 1)));
            let odd = and(right_by(digits, shift), splat(1));
            let rounded = right_by(add(add(digits, under_half), odd), shift);

            let sign = signed_right(floats, 31);
            let value = sub(xor(rounded, sign), sign);
            let is_number = signed_right(sub(magnitude, splat(infinity + 1)), 31);
            let limit = and(xor(sign, splat(!SIGN)), is_number);
            xor(value, and(xor(value, limit), over(magnitude, too_large - 1)))
        }
    }

    /// The floats nearest to `i32`s, ties to even. `is_exact` says that none needs rounding.
    #[inline(always)]
    pub(super) fn nearest(self, integers: HvxVector, is_exact: bool) -> HvxVector {
        let (dropped, spare) = (31 - self.fraction, 31 - self.exponent - self.fraction);
        // SAFETY: the target has HVX.
        unsafe {
            let zeros = leading_zeros(abs(integers));
            let normal = left_by(abs(integers), zeros);
            let mut digits = right(normal, dropped);
            if !is_exact {
                let rest = add(and(normal, splat((1 << dropped) - 1)), and(digits, splat(1)));
                digits = add(digits, right(add(rest, splat((1 << (dropped - 1)) - 1)), dropped));
            }
            // The leading digit, and any carry out of rounding, add to the exponent.
            let mut bits = add(left(sub(splat(self.bias() + 30), zeros), self.fraction), digits);
            if spare != 0 {
                bits = left(min(bits, splat((2 * self.bias() + 1) << self.fraction)), spare);
            }
            or(and(bits, signed_right(normal, 31)), and(integers, splat(SIGN)))
        }
    }
}

/// Makes each `f32` that is a NaN quiet.
#[inline(always)]
pub(super) fn quieted(singles: HvxVector) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe {
        or(singles, and(over(and(singles, splat(!SIGN)), SINGLE_INFINITY), splat(SINGLE_QUIET)))
    }
}

/// Rounds each `f32` to a `bf16`, in the top of its lane.
#[inline(always)]
pub(super) fn nearest_bfloat(singles: HvxVector) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe {
        let is_number =
            signed_right(sub(and(singles, splat(!SIGN)), splat(SINGLE_INFINITY + 1)), 31);
        let carry = add(and(right(singles, 16), splat(1)), splat(0x7fff));
        add(quieted(singles), and(carry, is_number))
    }
}

//! The fixed-point arithmetic of TFLite's quantisation, which rounds twice.

use vtcm::program::{OpInfo, TensorInfo};

/// The high word of `2 * a * b`, rounded: the product of two numbers in [-1, 1).
#[inline]
pub fn multiply(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31).min(i32::MAX.into()) as i32
}

/// `x / 2^bits`, with ties away from zero.
#[inline]
pub fn shift_down(x: i32, bits: u32) -> i32 {
    let half = (1_i64 << bits) >> 1;
    (((i64::from(x).abs() + half) >> bits) * i64::from(x.signum())) as i32
}

/// `x * 2^bits`, or the nearest that fits.
pub fn shift_up(x: i32, bits: u32) -> i32 {
    (i64::from(x) << bits).clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// A positive real number, as `mantissa / 2^31 * 2^exponent`.
#[derive(Clone, Copy)]
pub struct Factor {
    pub mantissa: i32,
    pub exponent: i32,
}

impl Factor {
    pub fn new(real: f64) -> Self {
        let (fraction, exponent) =
            (real.to_bits() & ((1 << 52) - 1) | 1 << 52, (real.to_bits() >> 52) as i32 - 1022);
        match (fraction + (1 << 21)) >> 22 {
            0x8000_0000 if exponent >= -32 => Self { mantissa: 1 << 30, exponent: exponent + 1 },
            _ if exponent < -31 => Self { mantissa: 0, exponent: 0 },
            mantissa => Self { mantissa: mantissa as i32, exponent },
        }
    }

    #[inline]
    pub fn apply(self, x: i32) -> i32 {
        let raised = x.wrapping_shl(self.exponent.max(0) as u32);
        shift_down(multiply(raised, self.mantissa), (-self.exponent).max(0) as u32)
    }
}

/// The integer of `tensor` that is nearest to `real`, before any clamp.
pub fn quantised(tensor: &TensorInfo, real: f32) -> i32 {
    let steps = f64::from(real / tensor.scale);
    ((steps + 0.5_f64.copysign(steps)) as i32).saturating_add(tensor.zero_point)
}

/// The int8 values that an operator's activation lets through.
#[derive(Clone, Copy)]
pub struct Limits([i32; 2]);

impl Limits {
    pub fn new(operator: &OpInfo, output: &TensorInfo) -> Self {
        Self(operator.activation_values.map(|real| quantised(output, real).clamp(-128, 127)))
    }

    #[inline]
    pub fn clamp(self, x: i32) -> i8 {
        x.max(self.0[0]).min(self.0[1]) as i8
    }
}

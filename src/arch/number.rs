//! What converting one element means. Every kernel matches this, bit for bit.

use half::{bf16, f16};

/// An element in the narrowest machine type that holds it exactly, so that only one step rounds.
#[derive(Clone, Copy)]
pub(super) enum Exact {
    Integer(i32),
    Long(i64),
    Single(f32),
    Double(f64),
}

pub(super) trait Number: bytemuck::Pod {
    fn exact(self) -> Exact;
    fn nearest(value: Exact) -> Self;
}

/// Each type comes with the narrowest kind of [`Exact`] that holds it, and the way to round to that.
macro_rules! integers {
    ($($($int:ty),+ => $kind:ident by $nearest:ident;)+) => {$($(
        impl Number for $int {
            #[inline(always)]
            fn exact(self) -> Exact {
                Exact::$kind(self.into())
            }

            #[inline(always)]
            fn nearest(value: Exact) -> Self {
                $nearest(value).clamp(Self::MIN.into(), Self::MAX.into()) as Self
            }
        }
    )+)+};
}

integers! {
    u8, i8, u16, i16, i32 => Integer by nearest_integer;
    u32, i64 => Long by nearest_long;
}

/// Rounds to nearest even and saturates; NaN gives 0.
#[inline(always)]
fn nearest_long(value: Exact) -> i64 {
    match value {
        Exact::Integer(x) => x.into(),
        Exact::Long(x) => x,
        Exact::Single(x) => rounded(x.into()) as i64,
        Exact::Double(x) => rounded(x) as i64,
    }
}

/// The nearest whole number, ties to even. `core` has no rounding, but from this number up every
/// float is whole, so adding it rounds.
#[inline(always)]
fn rounded(x: f64) -> f64 {
    const WHOLE: f64 = 1.0 / f64::EPSILON;
    if x.abs() >= WHOLE { x } else { (x.abs() + WHOLE - WHOLE).copysign(x) }
}

/// As [`nearest_long`].
#[inline(always)]
fn nearest_integer(value: Exact) -> i32 {
    // As in `rounded`.
    const SINGLE: f32 = 1.0 / f32::EPSILON;
    match value {
        Exact::Integer(x) => x,
        Exact::Long(x) => x.clamp(i32::MIN.into(), i32::MAX.into()) as i32,
        Exact::Single(x) if x.abs() >= SINGLE => x as i32,
        Exact::Single(x) => (x.abs() + SINGLE - SINGLE).copysign(x) as i32,
        Exact::Double(x) => rounded(x) as i32,
    }
}

impl Number for f16 {
    #[inline(always)]
    fn exact(self) -> Exact {
        Exact::Single(self.to_f32())
    }

    #[inline(always)]
    fn nearest(value: Exact) -> Self {
        Self::from_f32(match value {
            Exact::Double(x) => rounded_to_odd(x),
            // An integer that an `f32` cannot hold is far past the largest `f16`.
            _ => f32::nearest(value),
        })
    }
}

impl Number for bf16 {
    #[inline(always)]
    fn exact(self) -> Exact {
        Exact::Single(self.to_f32())
    }

    #[inline(always)]
    fn nearest(value: Exact) -> Self {
        Self::from_f32(match value {
            Exact::Integer(x) => rounded_to_odd(x.into()),
            Exact::Long(x) => rounded_to_odd(sticky_double(x)),
            Exact::Single(x) => x,
            Exact::Double(x) => rounded_to_odd(x),
        })
    }
}

/// An `f64` that rounds to the same `bf16` as `x`. Low bits that it may not hold are folded into
/// one that it does, so that they still break a tie.
#[inline(always)]
fn sticky_double(x: i64) -> f64 {
    const LOW: u64 = (1 << (u64::BITS - f64::MANTISSA_DIGITS)) - 1;
    let mut size = x.unsigned_abs();
    if size >> f64::MANTISSA_DIGITS != 0 {
        size = (size | ((size & LOW) + LOW)) & !LOW;
    }
    if x < 0 { -(size as f64) } else { size as f64 }
}

/// An `f32` that rounds to the same 16-bit float as `x`. The nearest `f32` would not do: it can be a tie
/// that `x` is not. Neither would `f16::from_f64`, which ignores the low half of `x`.
#[inline(always)]
fn rounded_to_odd(x: f64) -> f32 {
    let near = x as f32;
    let (wanted, got) = (x.abs(), f64::from(near).abs());
    f32::from_bits((near.to_bits() - u32::from(got > wanted)) | u32::from(got != wanted))
}

impl Number for f32 {
    #[inline(always)]
    fn exact(self) -> Exact {
        Exact::Single(self)
    }

    #[inline(always)]
    fn nearest(value: Exact) -> Self {
        match value {
            Exact::Integer(x) => x as Self,
            Exact::Long(x) => x as Self,
            Exact::Single(x) => x,
            Exact::Double(x) => x as Self,
        }
    }
}

impl Number for f64 {
    #[inline(always)]
    fn exact(self) -> Exact {
        Exact::Double(self)
    }

    #[inline(always)]
    fn nearest(value: Exact) -> Self {
        match value {
            Exact::Integer(x) => x.into(),
            Exact::Long(x) => x as Self,
            Exact::Single(x) => x.into(),
            Exact::Double(x) => x,
        }
    }
}

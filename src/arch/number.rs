//! What converting one element means. Every kernel matches this, bit for bit.

use half::f16;

/// An element in the narrowest machine type that holds it exactly, so that only one step rounds.
#[derive(Clone, Copy)]
pub(super) enum Exact {
    Integer(i32),
    Single(f32),
    Double(f64),
}

pub(super) trait Number: bytemuck::Pod {
    fn exact(self) -> Exact;
    fn nearest(value: Exact) -> Self;
}

macro_rules! integers {
    ($($int:ty),*) => {$(
        impl Number for $int {
            #[inline(always)]
            fn exact(self) -> Exact {
                Exact::Integer(self.into())
            }

            #[inline(always)]
            fn nearest(value: Exact) -> Self {
                nearest_integer(value).clamp(Self::MIN.into(), Self::MAX.into()) as Self
            }
        }
    )*};
}

integers!(u8, i8, i16, i32);

/// Rounds to nearest even and saturates; NaN gives 0.
#[inline(always)]
fn nearest_integer(value: Exact) -> i32 {
    // `core` has no rounding. From these numbers up, floats are integers, so adding one rounds.
    const SINGLE: f32 = 1.0 / f32::EPSILON;
    const DOUBLE: f64 = 1.0 / f64::EPSILON;
    match value {
        Exact::Integer(x) => x,
        Exact::Single(x) if x.abs() >= SINGLE => x as i32,
        Exact::Single(x) => (x.abs() + SINGLE - SINGLE).copysign(x) as i32,
        Exact::Double(x) => (x.abs() + DOUBLE - DOUBLE).copysign(x) as i32,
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

/// An `f32` that rounds to the same `f16` as `x`. The nearest `f32` would not do: it can be a tie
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
            Exact::Single(x) => x.into(),
            Exact::Double(x) => x,
        }
    }
}

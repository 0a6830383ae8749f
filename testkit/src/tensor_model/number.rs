//! Conversion worked out in integers, sharing nothing with the library or with `half`.

use vtcm::tensor::ElementType::{self, BF16, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32};

pub const TYPES: [ElementType; 11] = [U8, I8, I16, I32, F16, F32, F64, U16, U32, I64, BF16];

enum Magnitude {
    /// `digits * 2^exponent`
    Finite {
        digits: u64,
        exponent: i32,
    },
    Infinite,
    /// The payload, moved up to the top bit.
    Nan(u64),
}

/// The bits of a float's exponent and fraction.
fn fields(element: ElementType) -> Option<(u32, u32)> {
    match element {
        F16 => Some((5, 10)),
        BF16 => Some((8, 7)),
        F32 => Some((8, 23)),
        F64 => Some((11, 52)),
        _ => None,
    }
}

fn is_signed(element: ElementType) -> bool {
    !matches!(element, U8 | U16 | U32)
}

/// The exponent of a float's smallest subnormal.
fn least_exponent(exponent_bits: u32, fraction_bits: u32) -> i32 {
    2 - (1 << (exponent_bits - 1)) - fraction_bits as i32
}

/// Whether the element is negative, and its magnitude.
fn decode(element: ElementType, bits: u64) -> (bool, Magnitude) {
    let width = 8 * element.size() as u32;
    let negative = is_signed(element) && bits >> (width - 1) == 1;
    let Some((exponent_bits, fraction_bits)) = fields(element) else {
        let digits = if negative { ((1_u128 << width) - u128::from(bits)) as u64 } else { bits };
        return (negative, Magnitude::Finite { digits, exponent: 0 });
    };
    let (all_ones, least) =
        ((1 << exponent_bits) - 1, least_exponent(exponent_bits, fraction_bits));
    let magnitude = match (bits >> fraction_bits & all_ones, bits % (1 << fraction_bits)) {
        (0, digits) => Magnitude::Finite { digits, exponent: least },
        (biased, 0) if biased == all_ones => Magnitude::Infinite,
        (biased, payload) if biased == all_ones => Magnitude::Nan(payload << (64 - fraction_bits)),
        (biased, fraction) => Magnitude::Finite {
            digits: 1 << fraction_bits | fraction,
            exponent: least + biased as i32 - 1,
        },
    };
    (negative, magnitude)
}

/// `digits * 2^shift` to the nearest integer, ties to even, saturated.
fn scale(digits: u64, shift: i32) -> u64 {
    match shift {
        0.. => digits.saturating_mul(2u64.saturating_pow(shift as u32)),
        ..=-64 => 0,
        _ => {
            let unit = 1_u64 << -shift;
            let (whole, rest) = (digits >> -shift, digits & (unit - 1));
            whole + u64::from(rest > unit / 2 || (rest == unit / 2 && whole % 2 == 1))
        }
    }
}

pub fn convert(to: ElementType, from: ElementType, bits: u64) -> u64 {
    if to == from {
        return bits;
    }
    let ((negative, magnitude), width) = (decode(from, bits), 8 * to.size() as u32);
    let Some((exponent_bits, fraction_bits)) = fields(to) else {
        let size = match magnitude {
            Magnitude::Finite { digits, exponent } => i128::from(scale(digits, exponent)),
            Magnitude::Infinite => 1 << 64,
            Magnitude::Nan(_) => 0,
        };
        let least = if is_signed(to) { -1 << (width - 1) } else { 0 };
        let value = if negative { -size } else { size }.clamp(least, least + (1 << width) - 1);
        return value.rem_euclid(1 << width) as u64;
    };
    let infinity = ((1 << exponent_bits) - 1) << fraction_bits;
    let unsigned = match magnitude {
        Magnitude::Infinite => infinity,
        Magnitude::Nan(payload) => infinity | (payload | 1 << 63) >> (64 - fraction_bits),
        Magnitude::Finite { digits: 0, .. } => 0,
        Magnitude::Finite { digits, exponent } => {
            let least = least_exponent(exponent_bits, fraction_bits);
            let last_place = least.max(exponent + digits.ilog2() as i32 - fraction_bits as i32);
            // The leading digit, and any carry out of rounding, add to the exponent field.
            let biased = ((last_place - least) as u64) << fraction_bits;
            infinity.min(biased + scale(digits, exponent - last_place))
        }
    };
    u64::from(negative) << (width - 1) | unsigned
}

/// What `bits` should become, given that they became `found`: the docs leave open which NaN a
/// conversion to or from `f64` gives.
pub fn expected(to: ElementType, from: ElementType, bits: u64, found: u64) -> u64 {
    let exact = convert(to, from, bits);
    let is_nan = |bits| matches!(decode(to, bits).1, Magnitude::Nan(_));
    if (to == F64) != (from == F64) && is_nan(exact) && is_nan(found) { found } else { exact }
}

pub fn read(bytes: &[u8], element: ElementType, index: usize) -> u64 {
    let own = &bytes[index * element.size()..][..element.size()];
    own.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

pub fn write(bytes: &mut [u8], element: ElementType, index: usize, bits: u64) {
    bytes[index * element.size()..][..element.size()]
        .copy_from_slice(&bits.to_le_bytes()[..element.size()]);
}

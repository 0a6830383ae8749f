//! Conversion of every 8-bit and 16-bit value, and at every rounding boundary, by the vector
//! kernels and by the portable ones.

use alloc::{vec, vec::Vec};

use vtcm::tensor::ElementType::{self, BF16, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32};
use vtcm::tensor::{Shape, Tensor, TensorMut};
use vtcm::{View, ViewMut};
use vtcm_testkit::tensor_model::number::{self, TYPES, read, write};

/// Converts `values` as adjacent elements, and to every second element, which goes through a
/// stage. Both must match the reference, on every target.
fn check(scratchpad: &mut [u8], to: ElementType, from: ElementType, values: &[u64]) {
    const CHUNK: usize = 8192;
    let (source, rest) = scratchpad.split_at_mut(8 * CHUNK);
    let (adjacent, spaced) = rest.split_at_mut(8 * CHUNK);
    for values in values.chunks(CHUNK) {
        values.iter().enumerate().for_each(|(i, &bits)| write(source, from, i, bits));
        let (shape, view) = (Shape::vector(values.len()), View::from(&*source));
        let src = Tensor::new(&view, from, shape).unwrap();
        for (bytes, stride) in [(&mut *adjacent, 1), (&mut *spaced, 2)] {
            let view = &mut ViewMut::from(bytes);
            TensorMut::new(view, to, shape.with_stride(stride)).unwrap().copy_from(&src).unwrap();
        }
        for (i, &bits) in values.iter().enumerate() {
            let found = [read(adjacent, to, i), read(spaced, to, 2 * i)];
            let expected = number::expected(to, from, bits, found[0]);
            assert_eq!(found, [expected; 2], "{from:?} {bits:#x} to {to:?}");
        }
    }
}

fn every_value(element: ElementType) -> Vec<u64> {
    (0..1 << (8 * element.size())).collect()
}

/// Each magnitude and its two neighbours, with both signs.
fn around(element: ElementType, magnitudes: impl Iterator<Item = u64>) -> Vec<u64> {
    let sign = 1 << (8 * element.size() - 1);
    let near = magnitudes.flat_map(|bits| [bits.saturating_sub(1), bits, bits + 1]);
    near.flat_map(|bits| [bits & !sign, bits | sign]).collect()
}

fn every_half_converts_to_every_type(scratchpad: &mut [u8]) {
    TYPES.into_iter().for_each(|to| check(scratchpad, to, F16, &every_value(F16)));
}

fn every_small_integer_converts(scratchpad: &mut [u8]) {
    for from in [U8, I8] {
        TYPES.into_iter().for_each(|to| check(scratchpad, to, from, &every_value(from)));
    }
    [U8, I8, U16, I32, F16, BF16, F32]
        .into_iter()
        .for_each(|to| check(scratchpad, to, I16, &every_value(I16)));
    [U8, I8, I16, I32, F16, BF16, F32]
        .into_iter()
        .for_each(|to| check(scratchpad, to, U16, &every_value(U16)));
}

fn every_bfloat_converts(scratchpad: &mut [u8]) {
    [U8, I8, U16, I16, I32, F16, F32]
        .into_iter()
        .for_each(|to| check(scratchpad, to, BF16, &every_value(BF16)));
}

fn every_half_survives_a_round_trip(scratchpad: &mut [u8]) {
    let singles: Vec<_> = (0..1 << 16).map(|bits| number::convert(F32, F16, bits)).collect();
    check(scratchpad, F16, F32, &singles);
}

/// Each point halfway between two neighbouring `f16`, the one past the largest included.
fn every_half_rounding_boundary(scratchpad: &mut [u8]) {
    let value = |bits| match bits {
        0x7c00 => 65_536.0,
        _ => f64::from_bits(number::convert(F64, F16, bits)),
    };
    let ties: Vec<f64> = (0..0x7c00).map(|bits| (value(bits) + value(bits + 1)) / 2.0).collect();
    let singles = ties.iter().map(|tie| number::convert(F32, F64, tie.to_bits()));
    check(scratchpad, F16, F32, &around(F32, singles));
    check(scratchpad, F16, F64, &around(F64, ties.iter().map(|tie| tie.to_bits())));
}

/// Each point halfway between two neighbouring `bf16`, or two integers of up to 16 bits.
fn every_bfloat_and_integer_rounding_boundary(scratchpad: &mut [u8]) {
    check(scratchpad, BF16, F32, &around(F32, (0..0x8000).map(|bits| bits << 16 | 0x8000)));
    let ties =
        |count: u32| around(F32, (0..count).map(|whole| (whole as f32 + 0.5).to_bits().into()));
    check(scratchpad, I16, F32, &ties(0x8001));
    check(scratchpad, U16, F32, &ties(0x1_0001));
    [U8, I8, I32].into_iter().for_each(|to| check(scratchpad, to, F32, &ties(300)));
}

/// Every exponent with every single fraction bit: the subnormals, the ties of every target, the
/// limits of each integer, infinity and the NaNs.
fn every_exponent_converts_to_every_type(scratchpad: &mut [u8]) {
    let doubles = (0..3)
        .chain(1023 - 152..1023 - 124)
        .chain(1023 - 27..1023 + 34)
        .chain(1023 + 62..1023 + 65);
    let doubles: Vec<u64> = doubles.chain(1023 + 126..1023 + 130).chain(2046..2048).collect();
    for (from, fraction_bits, exponents) in [(F32, 23, (0..256).collect()), (F64, 52, doubles)] {
        let top = 1u64 << fraction_bits;
        let magnitudes = exponents.into_iter().flat_map(|exponent| {
            (0..=fraction_bits)
                .flat_map(move |bit| [(1 << bit) % top, top - (1 << bit)])
                .map(move |fraction| exponent << fraction_bits | fraction)
        });
        let mask = u64::MAX >> (64 - 8 * from.size());
        let values: Vec<_> = around(from, magnitudes).into_iter().map(|bits| bits & mask).collect();
        TYPES
            .into_iter()
            .filter(|&to| to != from)
            .for_each(|to| check(scratchpad, to, from, &values));
    }
}

fn wide_integers_round_and_saturate(scratchpad: &mut [u8]) {
    for from in [I32, U32, I64] {
        let width = 8 * from.size() as u32;
        let pairs = (0..width).flat_map(|high| (0..=high).map(move |low| (1u64 << high, 1 << low)));
        let marks = pairs.flat_map(|(high, low)| [high | low, high - low]);
        let near = marks.flat_map(|bits| [bits.wrapping_sub(1), bits, bits + 1]);
        let signed = near.flat_map(|bits| [bits, bits.wrapping_neg()]);
        let values: Vec<_> = signed.map(|bits| bits & u64::MAX >> (64 - width)).collect();
        TYPES.into_iter().for_each(|to| check(scratchpad, to, from, &values));
    }
}

/// The kernels' loops are unrolled, and have a remainder.
fn every_number_of_blocks_converts(scratchpad: &mut [u8]) {
    for (to, from) in [(I8, I16), (I16, U8), (U8, I8), (I32, I16), (F16, F32)] {
        for blocks in 0..18 {
            let values = Vec::from_iter((0..blocks * 128 + blocks % 3).map(|i| (i + blocks) % 251));
            check(scratchpad, to, from, &values);
        }
    }
}

/// The rules as the docs state them, which also keeps the reference honest.
fn conversion_follows_the_documented_rules(_: &mut [u8]) {
    let floats = [0.5, 1.5, 2.5, -2.5, 126.6, 1e9, f32::NEG_INFINITY, f32::NAN];
    let mut bytes = vec![0i8; floats.len()];
    TensorMut::from(&mut bytes[..]).copy_from(&floats[..].into()).unwrap();
    assert_eq!(bytes, [0, 2, 2, -2, 127, 127, -128, 0]);

    let doubles = [65_519.9, 65_520.0, 2049.0, 2049.000001, 2051.0, 6e-8, -0.0];
    let mut halves = [vtcm::tensor::f16::ONE; 7];
    TensorMut::from(&mut halves[..]).copy_from(&doubles[..].into()).unwrap();
    assert_eq!(
        halves.map(|half| half.to_bits()),
        [0x7bff, 0x7c00, 0x6800, 0x6801, 0x6802, 1, 0x8000]
    );
}

tests!(
    every_half_converts_to_every_type,
    every_small_integer_converts,
    every_bfloat_converts,
    every_half_survives_a_round_trip,
    every_half_rounding_boundary,
    every_bfloat_and_integer_rounding_boundary,
    every_exponent_converts_to_every_type,
    wide_integers_round_and_saturate,
    every_number_of_blocks_converts,
    conversion_follows_the_documented_rules,
);

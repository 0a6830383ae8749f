//! Softmax in fixed point. The method and its constants are those of Google's gemmlowp, which TFLite uses.

use vtcm::Result;
use vtcm::executor::Call;
use vtcm::program::TensorInfo;

use crate::band::{pixel, pixel_mut, pixels};
use crate::fixed::{Factor, multiply, shift_down, shift_up};

/// The bits before the point, in the differences from the largest element and in the sum.
const DIFFERENCE_BITS: u32 = 5;
const SUM_BITS: u32 = 12;
const ONE: i32 = 1 << (31 - DIFFERENCE_BITS);

/// Whether the `output` has TFLite's fixed scale, and so few channels that their sum cannot overflow.
pub fn suits(output: &TensorInfo) -> bool {
    (output.scale, output.zero_point) == (1.0 / 256.0, -128) && output.extent[2] < 1 << SUM_BITS
}

pub fn softmax(call: &Call) -> Result<()> {
    let (x, mut y) = (call.input(0)?, call.output(0)?);
    let step = f64::from(call.operator().values[0]) * f64::from(x.tensor().scale);
    let factor = Factor::new((step * f64::from(ONE)).min(i32::MAX.into()));
    let radius = (31 * ONE) >> factor.exponent.max(0);
    for at in pixels(x) {
        let x = pixel::<i8>(x, at)?;
        let largest = i32::from(x.iter().copied().max().unwrap_or(0));
        let power = |&x: &i8| {
            Some(i32::from(x) - largest)
                .filter(|&it| it >= -radius)
                .map_or(0, |it| exp(factor.apply(it)))
        };
        let sum: i32 = x.iter().map(|x| shift_down(power(x), SUM_BITS)).sum();
        let headroom = sum.leading_zeros();
        let scale = one_over_one_plus((sum << headroom) & i32::MAX);
        for (y, x) in pixel_mut::<i8>(&mut y, at)?.iter_mut().zip(x) {
            *y = (shift_down(multiply(scale, power(x)), SUM_BITS + 23 - headroom) - 128).min(127)
                as i8;
        }
    }
    Ok(())
}

/// `e^x` as a fraction, for an `x` that is not positive.
fn exp(x: i32) -> i32 {
    /// `e` to the power of -1/4, -1/2, -1 and so on.
    const POWERS: [i32; 7] =
        [1_672_461_947, 1_302_514_674, 790_015_084, 290_630_308, 39_332_535, 720_401, 242];
    const EXP_MINUS_AN_EIGHTH: i32 = 1_895_147_668;
    const THIRD: i32 = 715_827_883;
    const QUARTER: i32 = ONE / 4;
    if x == 0 {
        return i32::MAX;
    }
    // Taylor's series around -1/8 does the last quarter, and each bit of the rest is one more factor.
    let last = (x & (QUARTER - 1)) - QUARTER;
    let d = shift_up(last, DIFFERENCE_BITS) + (1 << 28);
    let square = multiply(d, d);
    let higher = multiply(shift_down(multiply(square, square), 2) + multiply(square, d), THIRD);
    let near =
        EXP_MINUS_AN_EIGHTH + multiply(EXP_MINUS_AN_EIGHTH, d + shift_down(higher + square, 1));
    let factors =
        POWERS.into_iter().enumerate().filter(|(bit, _)| (last - x) & (QUARTER << bit) != 0);
    factors.fold(near, |result, (_, power)| multiply(result, power))
}

/// For a fraction that is not negative, by three steps of Newton's method with two bits before the point.
fn one_over_one_plus(x: i32) -> i32 {
    const FORTY_EIGHT_SEVENTEENTHS: i32 = 1_515_870_810;
    const MINUS_THIRTY_TWO_SEVENTEENTHS: i32 = -1_010_580_540;
    let half = ((i64::from(x) + (1 << 31)) / 2) as i32;
    let first = FORTY_EIGHT_SEVENTEENTHS + multiply(half, MINUS_THIRTY_TWO_SEVENTEENTHS);
    let step =
        |guess: i32, _| guess + shift_up(multiply(guess, (1 << 29) - multiply(half, guess)), 2);
    shift_up((0..3).fold(first, step), 1)
}

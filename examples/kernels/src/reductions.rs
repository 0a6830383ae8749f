//! Pools and means.

use vtcm::Result;
use vtcm::executor::Call;
use vtcm::program::{Op, TensorInfo};

use crate::band::{pixel, pixel_mut, pixels, place, taps};
use crate::fixed::{Factor, Limits};

/// How an operator combines int8 elements.
#[derive(Clone, Copy)]
enum Reduction {
    Largest,
    /// A pool's, which keeps its input's scale.
    Average,
    Mean,
}

impl Reduction {
    fn of(call: &Call) -> Self {
        match call.operator().kind() {
            Op::MaxPool | Op::GlobalMaxPool => Self::Largest,
            Op::ReduceMean => Self::Mean,
            _ => Self::Average,
        }
    }

    fn start(self) -> i32 {
        if let Self::Largest = self { i8::MIN.into() } else { 0 }
    }

    fn add(self, total: i32, x: i8) -> i32 {
        if let Self::Largest = self { total.max(x.into()) } else { total + i32::from(x) }
    }

    /// The result, from the `total` of so many elements.
    fn finish(self, total: i32, count: i32, [input, output]: [&TensorInfo; 2]) -> i32 {
        match self {
            Self::Largest => total,
            Self::Average => (total + total.signum() * (count / 2)) / count.max(1),
            Self::Mean => {
                // The division is folded into the factor, with as many more bits as there is room for.
                let Factor { mantissa, exponent } =
                    Factor::new(f64::from(input.scale) / f64::from(output.scale));
                let bits = (count.ilog2() as i32).min(31 + exponent);
                let mantissa = ((i64::from(mantissa) << bits) / i64::from(count)) as i32;
                Factor { mantissa, exponent: exponent - bits }
                    .apply(total - input.zero_point * count)
                    + output.zero_point
            }
        }
    }
}

pub fn pool(call: &Call) -> Result<()> {
    let (x, mut y, reduction) = (call.input(0)?, call.output(0)?, Reduction::of(call));
    let ([down, across, _], output) = (&call.operator().windows, *y.tensor());
    let limits = Limits::new(call.operator(), &output);
    for at in pixels(&y) {
        for (channel, y) in pixel_mut(&mut y, at)?.iter_mut().enumerate() {
            let (mut total, mut count) = (reduction.start(), 0);
            for (_, row) in taps(down, x, 0, at[0]) {
                for (_, column) in taps(across, x, 1, at[1]) {
                    (total, count) =
                        (reduction.add(total, pixel(x, [row, column])?[channel]), count + 1);
                }
            }
            *y = limits.clamp(reduction.finish(total, count, [x.tensor(), &output]));
        }
    }
    Ok(())
}

/// Over all rows and columns, which come a band at a time.
pub fn with_sums(call: &Call) -> Result<()> {
    let (x, mut sums, reduction) = (call.input(0)?, call.sums()?, Reduction::of(call));
    let sums = sums.row_mut::<i32>(0)?;
    if call.is_first() {
        sums.fill(reduction.start());
    }
    for at in pixels(x) {
        sums.iter_mut().zip(pixel(x, at)?).for_each(|(sum, &x)| *sum = reduction.add(*sum, x));
    }
    if call.is_last() {
        let (mut y, [rows, columns, _]) = (call.output(0)?, x.tensor().extent);
        let output = *y.tensor();
        let limits = Limits::new(call.operator(), &output);
        for (y, &sum) in y.row_mut(0)?.iter_mut().zip(&*sums) {
            *y =
                limits.clamp(reduction.finish(sum, (rows * columns) as i32, [x.tensor(), &output]));
        }
    }
    Ok(())
}

/// Over any axes, which the input's band has in full.
pub fn mean(call: &Call) -> Result<()> {
    let (x, mut y) = (call.input(0)?, call.output(0)?);
    let (input, output) = (x.tensor(), *y.tensor());
    let is_reduced =
        [3, 2, 1].map(|from_end| call.integers().contains(&(input.rank as i32 - from_end)));
    let positions = |reduced: bool| {
        let [rows, columns, channels] =
            [0, 1, 2].map(|axis| if is_reduced[axis] == reduced { x.extent[axis] } else { 1 });
        (0..rows * columns * channels)
            .map(move |it| [it / channels / columns, it / channels % columns, it % channels])
    };
    let limits = Limits::new(call.operator(), &output);
    for (index, kept) in positions(false).enumerate() {
        let mut total = 0;
        for [row, column, channel] in positions(true) {
            total +=
                i32::from(pixel::<i8>(x, [kept[0] + row, kept[1] + column])?[kept[2] + channel]);
        }
        let (mean, (at, channel)) = (
            Reduction::Mean.finish(total, positions(true).len() as i32, [input, &output]),
            place(&y, index),
        );
        pixel_mut(&mut y, at)?[channel] = limits.clamp(mean);
    }
    Ok(())
}

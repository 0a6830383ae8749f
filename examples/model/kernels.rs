//! The kernels of `block.tflite`, a residual block in floats, and the same model in plain loops.

use vtcm::executor::{Band, Call};
use vtcm::program::Op;

pub const SIZE: usize = 32;
pub const CHANNELS: usize = 4;
/// The elements of its input, and of its output.
pub const LENS: [usize; 2] = [SIZE * SIZE * CHANNELS, SIZE * SIZE / 4 * CHANNELS];

pub fn kernel(call: &Call) -> vtcm::Result<()> {
    let (mut y, [least, most]) = (call.output(0)?, call.operator().activation_values);
    let ([rows, columns, channels], pitch) = (y.extent, y.pitch);
    for i in 0..rows {
        let row = y.row_mut::<f32>(i)?;
        for (j, k) in (0..columns).flat_map(|j| (0..channels).map(move |k| (j, k))) {
            row[j * pitch + k] = element(call, [i, j], k)?.clamp(least, most);
        }
    }
    Ok(())
}

/// `None` in the padding, where a position has wrapped below 0 or passed the band's end.
fn pixel(band: &Band, [i, j]: [usize; 2]) -> Option<&[f32]> {
    band.row(i)
        .ok()
        .filter(|_| j < band.extent[1])
        .map(|row| &row[j * band.pitch..][..band.extent[2]])
}

/// Channel `k` of the output's pixel `at`, before the activation.
fn element(call: &Call, at: [usize; 2], k: usize) -> vtcm::Result<f32> {
    let (x, windows) = (call.input(0)?, &call.operator().windows);
    let across = windows[1].size as usize;
    let taps = (0..windows[0].size as usize * across).filter_map(|tap| {
        let position = |axis: usize, tap: usize| {
            (at[axis] * windows[axis].stride as usize + tap * windows[axis].dilation as usize)
                .wrapping_sub(x.before[axis])
        };
        Some((tap, pixel(x, [position(0, tap / across), position(1, tap % across)])?))
    });
    Ok(match call.operator().kind() {
        Op::Add => [x, call.input(1)?].iter().filter_map(|it| pixel(it, at)).map(|it| it[k]).sum(),
        Op::MaxPool => taps.map(|(_, under)| under[k]).fold(f32::NEG_INFINITY, f32::max),
        Op::Convolution => {
            // Each column of the weights is one output channel's filter.
            let weights = call.input(1)?;
            let filter = &weights.row::<f32>(0)?[k * weights.pitch..];
            taps.flat_map(|(tap, under)| under.iter().zip(&filter[tap * under.len()..]))
                .map(|(x, w)| x * w)
                .sum()
        }
        _ => unimplemented!("{}", call.text()),
    })
}

/// Element `index` of the model's output, from an input that `x` gives.
pub fn expected(x: &dyn Fn(usize) -> f32, index: usize) -> f32 {
    let convolved = |x: &dyn Fn(usize) -> f32, index: usize| {
        let product = |tap: usize| {
            let row = (index / CHANNELS / SIZE + tap / CHANNELS / 3).wrapping_sub(1);
            let column = (index / CHANNELS % SIZE + tap / CHANNELS % 3).wrapping_sub(1);
            let weight = ((index % CHANNELS * 9 * CHANNELS + tap) * 7 % 5) as f32 / 8.0 - 0.25;
            (row.max(column) < SIZE)
                .then(|| x((row * SIZE + column) * CHANNELS + tap % CHANNELS) * weight)
        };
        (0..9 * CHANNELS).filter_map(product).sum::<f32>()
    };
    let (row, column) = (index / CHANNELS / (SIZE / 2), index / CHANNELS % (SIZE / 2));
    let pooled = (0..4).map(|tap| {
        ((2 * row + tap / 2) * SIZE + 2 * column + tap % 2) * CHANNELS + index % CHANNELS
    });
    pooled
        .map(|at| x(at) + convolved(&|at| convolved(x, at).max(0.0), at))
        .fold(f32::NEG_INFINITY, f32::max)
}

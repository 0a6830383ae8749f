//! Operators that multiply by weights.

use vtcm::Result;
use vtcm::executor::{BandMut, Call};

use crate::band::{pixel, pixel_mut, pixels, place, taps};
use crate::fixed::{Factor, Limits};

/// Writes each element of the output. `sum` gives its sum of products, from its pixel and its channel in the
/// band. `scale` gives that of a product, from the two factors' own.
fn each_sum(
    call: &Call,
    mut y: BandMut<'_>,
    scale: fn(f32, f32) -> f64,
    sum: impl Fn([usize; 2], usize) -> Result<i32>,
) -> Result<()> {
    let (x, weights, output) = (call.input(0)?.tensor(), call.input(1)?.tensor(), *y.tensor());
    let bias = call.input(2).ok().map(|bias| bias.row::<i32>(0)).transpose()?;
    let limits = Limits::new(call.operator(), &output);
    for channel in 0..y.extent[2] {
        let factor = Factor::new(
            scale(x.scale, call.scale(weights, y.start[2] + channel)) / f64::from(output.scale),
        );
        for at in pixels(&y) {
            let total = sum(at, channel)?.wrapping_add(bias.map_or(0, |bias| bias[channel]));
            pixel_mut(&mut y, at)?[channel] =
                limits.clamp(factor.apply(total).saturating_add(output.zero_point));
        }
    }
    Ok(())
}

fn exact(a: f32, b: f32) -> f64 {
    f64::from(a) * f64::from(b)
}

#[inline]
fn dot(x: &[i8], x_zero: i32, weights: &[i8], weights_zero: i32) -> i32 {
    let products = x
        .iter()
        .zip(weights)
        .map(|(&x, &w)| (i32::from(x) - x_zero) * (i32::from(w) - weights_zero));
    products.fold(0, i32::wrapping_add)
}

pub fn convolution(call: &Call) -> Result<()> {
    let (operator, x, weights, y) =
        (call.operator(), call.input(0)?, call.input(1)?, call.output(0)?);
    let ([down, across, _], zero) = (&operator.windows, x.tensor().zero_point);
    let (depth, first) = (weights.tensor().shape[3] as usize, y.start[2]);
    let per_group = (y.tensor().extent[2] / operator.groups) as usize;
    let filters = weights.row::<i8>(0)?;
    let filter_len = (down.size * across.size) as usize * depth;
    each_sum(call, y, exact, |[row, column], channel| {
        let group = if operator.groups == 1 { 0 } else { (first + channel) / per_group };
        let (filter, mut sum) = (&filters[channel * filter_len..], 0_i32);
        for (tap_row, row) in taps(down, x, 0, row) {
            let row = &x.row(row)?[group * depth - x.start[2]..];
            for (tap_column, column) in taps(across, x, 1, column) {
                let tap = &filter[(tap_row * across.size as usize + tap_column) * depth..][..depth];
                sum = sum.wrapping_add(dot(&row[column * x.pitch..], zero, tap, 0));
            }
        }
        Ok(sum)
    })
}

pub fn depthwise_convolution(call: &Call) -> Result<()> {
    let (operator, x, weights, y) =
        (call.operator(), call.input(0)?, call.input(1)?, call.output(0)?);
    let ([down, across, _], zero) = (&operator.windows, x.tensor().zero_point);
    let (multiplier, first) = ((y.tensor().extent[2] / operator.groups) as usize, y.start[2]);
    let filters = weights.row::<i8>(0)?;
    each_sum(call, y, exact, |[row, column], channel| {
        let (source, mut sum) = (
            if multiplier == 1 { channel } else { (first + channel) / multiplier - x.start[2] },
            0,
        );
        for (tap_row, row) in taps(down, x, 0, row) {
            let row = x.row::<i8>(row)?;
            for (tap_column, column) in taps(across, x, 1, column) {
                let weight = filters
                    [(tap_row * across.size as usize + tap_column) * weights.pitch + channel];
                sum += (i32::from(row[column * x.pitch + source]) - zero) * i32::from(weight);
            }
        }
        Ok(sum)
    })
}

pub fn fully_connected(call: &Call) -> Result<()> {
    let (x, weights, y) = (call.input(0)?, call.input(1)?, call.output(0)?);
    let (depth, columns, zeros) =
        (weights.extent[2], y.extent[1], [x, weights].map(|it| it.tensor().zero_point));
    // With one scale for all the weights, TFLite rounds the product of the two to a float.
    let scale = if weights.tensor().scale_count == 1 { |a, b| f64::from(a * b) } else { exact };
    each_sum(call, y, scale, |[row, column], channel| {
        let (mut filter, mut index, mut sum) =
            (pixel(weights, [0, channel])?, (row * columns + column) * depth, 0_i32);
        // A vector may be several of the input's pixels, or a part of one.
        while !filter.is_empty() {
            let (at, first) = place(x, index);
            let part = &pixel(x, at)?[first..];
            let len = part.len().min(filter.len());
            sum = sum.wrapping_add(dot(part, zeros[0], filter, zeros[1]));
            (filter, index) = (&filter[len..], index + len);
        }
        Ok(sum)
    })
}

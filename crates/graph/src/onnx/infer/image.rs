//! Padding, cropping, resizing and sampling.

use anyhow::{Context, Result, bail, ensure};

use super::call::{self, Call, Inferred};
use crate::graph::{self, Coordinates, Fill, Interpolation, Kind};
use crate::onnx::value::{self, Value};

pub fn pad(call: &Call<'_>) -> Result<Inferred> {
    let (mut shape, pads) = (call.shape(0)?.to_vec(), call.required_list("pads", 1)?);
    let axes = call::axes(call.list("axes", 3)?, shape.len())?;
    ensure!(pads.len() == 2 * axes.len(), "it has {} pads for {} axes", pads.len(), axes.len());
    let mut amounts = vec![[0; 2]; shape.len()];
    for (at, &axis) in axes.iter().enumerate() {
        amounts[axis] = [pads[at], pads[axes.len() + at]];
    }
    for (size, &[before, after]) in shape.iter_mut().zip(&amounts) {
        *size = call::size(i128::from(*size) + i128::from(before) + i128::from(after))?;
    }
    let fill = match call.text("mode") {
        b"edge" => Some(Fill::Edge),
        b"reflect" => Some(Fill::Reflect),
        b"wrap" => Some(Fill::Wrap),
        _ if call.optional(2).is_some() => call.scalar(2).ok().map(Fill::Constant),
        _ => Some(Fill::Constant(call.float("value").unwrap_or(0.0).into())),
    };
    Ok(call.result(shape)?.by(fill.map(|fill| Kind::Pad { amounts, fill }), 1))
}

fn listed_axes(call: &Call<'_>) -> Result<Vec<usize>> {
    call::axes(call.attribute("axes").map(|axes| axes.ints.clone()), call.shape(0)?.len())
}

/// The first input's shape, with `sizes` on `axes`.
fn with_sizes(call: &Call<'_>, axes: &[usize], sizes: &[i64]) -> Result<Value> {
    ensure!(sizes.len() == axes.len(), "it has {} sizes for {} axes", sizes.len(), axes.len());
    let mut shape = call.shape(0)?.to_vec();
    for (&axis, size) in axes.iter().zip(value::sizes(sizes)?) {
        shape[axis] = size;
    }
    call.result(shape)
}

pub fn center_crop_pad(call: &Call<'_>) -> Result<Value> {
    with_sizes(call, &listed_axes(call)?, &call.integers(1)?)
}

pub fn resize(call: &Call<'_>) -> Result<Inferred> {
    let (shape, axes) = (call.shape(0)?, listed_axes(call)?);
    let lengths = || axes.iter().map(|&axis| shape[axis] as f32);
    // These are the sizes before they are rounded, in the arithmetic of ONNX Runtime. It also
    // scales the whole input when a region is cropped.
    let scaled: Vec<f32>;
    let sizes: Vec<i64> = if call.optional(3).is_some_and(|sizes| sizes.elements() > 0) {
        let sizes = call.integers(3)?;
        let scales = sizes.iter().zip(lengths()).map(|(&size, length)| size as f32 / length);
        let common = match call.text("keep_aspect_ratio_policy") {
            b"not_larger" => scales.reduce(f32::min),
            b"not_smaller" => scales.reduce(f32::max),
            _ => None,
        };
        scaled =
            Vec::from_iter(common.iter().flat_map(|scale| lengths().map(move |it| it * scale)));
        common.map_or(sizes, |_| scaled.iter().map(|size| size.round() as i64).collect())
    } else {
        // Before operator set 11 the scales are the second input, and before 9 an attribute.
        let scales: Vec<f32> = match call.attribute("scales") {
            Some(attribute) => attribute.floats.clone(),
            None => call.data(call.inputs.len().min(3) - 1)?.iter().map(|&n| n as f32).collect(),
        };
        let count = scales.len();
        ensure!(count == axes.len(), "it has {count} scales for {} axes", axes.len());
        scaled = lengths().zip(scales).map(|(length, scale)| length * scale).collect();
        scaled.iter().map(|&size| size as i64).collect()
    };
    let value = with_sizes(call, &axes, &sizes)?;
    // If a size was rounded, positions follow the scale and not the ratio of the shapes.
    let is_exact = scaled.iter().all(|size| size.fract() == 0.0);
    let kind = resize_kind(call, &value.shape).filter(|_| is_exact);
    Ok(value.by(kind, 1))
}

fn resize_kind(call: &Call<'_>, output: &[u64]) -> Option<Kind> {
    let is_old = call.version < 11 || call.operator() == "Upsample";
    let axes = || call.shape(0).into_iter().flatten().zip(output);
    let coordinates = match call.text("coordinate_transformation_mode") {
        _ if is_old => Coordinates::Asymmetric,
        b"" | b"half_pixel" | b"half_pixel_symmetric" => Coordinates::HalfPixel,
        // It differs only where an axis shrinks to one element.
        b"pytorch_half_pixel" if axes().all(|(from, to)| *to > 1 || from == to) => {
            Coordinates::HalfPixel
        }
        b"asymmetric" => Coordinates::Asymmetric,
        b"align_corners" => Coordinates::AlignCorners,
        _ => return None,
    };
    let interpolation = match (call.text("mode"), call.text("nearest_mode")) {
        (b"linear", _) if !call.flag("antialias") => Interpolation::Linear,
        (b"" | b"nearest", _) if is_old => {
            axes().all(|(from, to)| from <= to).then_some(Interpolation::Floor)?
        }
        (b"" | b"nearest", b"floor") => Interpolation::Floor,
        (b"" | b"nearest", b"ceil") => Interpolation::Ceiling,
        (b"" | b"nearest", b"round_prefer_ceil") => Interpolation::NearestUp,
        (b"" | b"nearest", _) => Interpolation::NearestDown,
        _ => return None,
    };
    Some(Kind::Resize { interpolation, coordinates })
}

pub fn grid_sample(call: &Call<'_>) -> Result<Value> {
    match (call.shape(0)?, call.shape(1)?) {
        (&[batch, channels, ref space @ ..], [_, points @ .., _])
            if space.len() == points.len() =>
        {
            call.result([&[batch, channels], points].concat())
        }
        (input, grid) => bail!("a grid of {grid:?} does not suit {input:?}"),
    }
}

pub fn affine_grid(call: &Call<'_>) -> Result<Value> {
    let [batch, _, space @ ..] = &value::sizes(&call.integers(1)?)?[..] else {
        bail!("its size has no channels");
    };
    call.result([&[*batch], space, &[space.len() as u64]].concat())
}

/// `RoiAlign` and `MaxRoiPool`.
pub fn regions(call: &Call<'_>) -> Result<Value> {
    let ([_, channels, _, _], [regions, _]) = (call.dimensions(0)?, call.dimensions(1)?);
    let mut pooled = call.sizes("pooled_shape", 2, 1)?;
    for (size, name) in pooled.iter_mut().zip(["output_height", "output_width"]) {
        *size = call.attribute(name).map_or(Ok(*size), |_| call.positive(name))?;
    }
    call.result([vec![regions, channels], pooled].concat())
}

pub fn col2im(call: &Call<'_>) -> Result<Value> {
    let ([batch, rows, _], image) = (call.dimensions(0)?, value::sizes(&call.integers(1)?)?);
    let block = graph::elements(&value::sizes(&call.integers(2)?)?)?;
    let channels = rows.checked_div(block).filter(|channels| channels * block == rows);
    let channels = channels.with_context(|| format!("{rows} rows are not blocks of {block}"))?;
    call.result([vec![batch, channels], image].concat())
}

//! Convolutions, pooling, padding and resizing.

use anyhow::{Result, bail, ensure};

use super::call::{self, Call, Unknown};
use crate::onnx::value::{DataType, Value};

/// How a kernel moves along one axis. No sum of these can overflow.
struct Window {
    input: i128,
    /// The kernel's extent with its dilation.
    extent: i128,
    stride: i128,
    pads: [i128; 2],
    /// Whether the padding is chosen so that only the stride changes the size.
    is_same: bool,
}

fn windows(call: &Call<'_>, kernel: &[u64]) -> Result<Vec<Window>> {
    let (shape, rank) = (call.shape(0)?, kernel.len());
    ensure!(shape.len() == rank + 2, "a kernel of {kernel:?} does not suit {shape:?}");
    let (strides, dilations) = (call.sizes("strides", rank, 1)?, call.sizes("dilations", rank, 1)?);
    let pads = call.sizes("pads", 2 * rank, 0)?;
    let is_valid = |size: &u64| (1..1 << 32).contains(size);
    ensure!(
        kernel.iter().chain(&strides).chain(&dilations).all(is_valid),
        "a kernel size, stride or dilation is 0, or over 32 bits"
    );
    let is_padded = call.text("auto_pad") != b"VALID";
    let window = |axis: usize| Window {
        input: shape[axis + 2].into(),
        extent: i128::from(kernel[axis] - 1) * i128::from(dilations[axis]) + 1,
        stride: strides[axis].into(),
        pads: [axis, rank + axis].map(|at| if is_padded { pads[at].into() } else { 0 }),
        is_same: call.text("auto_pad").starts_with(b"SAME"),
    };
    Ok((0..rank).map(window).collect())
}

impl Window {
    fn positions(&self, rounds_up: bool) -> Result<u64> {
        let Self { input, extent, stride, pads: [before, after], is_same } = *self;
        let div_ceil = |length: i128| (length + stride - 1) / stride;
        let travel = input + before + after - extent;
        call::size(if is_same {
            div_ceil(input)
        } else if rounds_up {
            // The last window may not start in the padding at the end.
            (div_ceil(travel) + 1).min(div_ceil(input + before))
        } else {
            ensure!(travel >= 0, "its kernel spans {extent}, but its input only {input}");
            travel / stride + 1
        })
    }
}

/// `weights` is the index of the kernel among the inputs.
pub fn conv(call: &Call<'_>, weights: usize, data_type: DataType) -> Result<Value> {
    let [channels, _, kernel @ ..] = call.shape(weights)? else { bail!("it has no kernel") };
    let sizes = windows(call, kernel)?.into_iter().map(|window| window.positions(false));
    let shape = [call.shape(0)?[0], *channels].map(Ok).into_iter().chain(sizes);
    Value::new(data_type, shape.collect::<Result<_>>()?)
}

pub fn conv_transpose(call: &Call<'_>) -> Result<Value> {
    let [_, channels, kernel @ ..] = call.shape(1)? else { bail!("it has no kernel") };
    let windows = windows(call, kernel)?;
    let channels = call::size(i128::from(*channels) * i128::from(call.int("group").unwrap_or(1)))?;
    let mut shape = vec![call.shape(0)?[0], channels];
    if call.attribute("output_shape").is_some() {
        shape.extend(call.sizes("output_shape", kernel.len(), 0)?);
        return call.like_first(shape);
    }
    for (window, extra) in windows.into_iter().zip(call.sizes("output_padding", kernel.len(), 0)?) {
        let Window { input, extent, stride, pads: [before, after], is_same } = window;
        let full = (input - 1) * stride + extent + i128::from(extra);
        shape.push(call::size(if is_same { input * stride } else { full - before - after })?);
    }
    call.like_first(shape)
}

/// The pooled values, and the indices that `MaxPool` may give too.
pub fn pool(call: &Call<'_>) -> Result<Vec<Value>> {
    let mut shape = call.shape(0)?.to_vec();
    let kernel = call.sizes("kernel_shape", shape.len().saturating_sub(2), 0)?;
    for (axis, window) in windows(call, &kernel)?.iter().enumerate() {
        shape[axis + 2] = window.positions(call.flag("ceil_mode"))?;
    }
    Ok(vec![call.like_first(shape.clone())?, Value::new(DataType::INT64, shape)?])
}

pub fn global_pool(call: &Call<'_>) -> Result<Value> {
    let sizes = call.shape(0)?.iter().enumerate();
    call.like_first(sizes.map(|(axis, &size)| if axis < 2 { size } else { 1 }).collect())
}

pub fn pad(call: &Call<'_>) -> Result<Value> {
    let (mut shape, pads) = (call.shape(0)?.to_vec(), call.required_list("pads", 1)?);
    let axes = call::axes(call.list("axes", 3)?, shape.len())?;
    ensure!(pads.len() == 2 * axes.len(), "it has {} pads for {} axes", pads.len(), axes.len());
    for (at, &axis) in axes.iter().enumerate() {
        let added = i128::from(pads[at]) + i128::from(pads[axes.len() + at]);
        shape[axis] = call::size(i128::from(shape[axis]) + added)?;
    }
    call.like_first(shape)
}

pub fn resize(call: &Call<'_>) -> Result<Value> {
    let mut shape = call.shape(0)?.to_vec();
    let axes = call::axes(call.attribute("axes").map(|axes| axes.ints.clone()), shape.len())?;
    let sizes: Vec<i128> = if call.optional(3).is_some_and(|sizes| sizes.elements() > 0) {
        ensure!(matches!(call.text("keep_aspect_ratio_policy"), b"" | b"stretch"), Unknown::NoRule);
        call.integers(3)?.into_iter().map(i128::from).collect()
    } else {
        // Runtimes disagree on whether the crop changes the size.
        ensure!(
            call.text("coordinate_transformation_mode") != b"tf_crop_and_resize",
            Unknown::NoRule
        );
        // Before operator set 11 the scales are the second input, and before 9 an attribute.
        let scales: Vec<f32> = match call.attribute("scales") {
            Some(attribute) => attribute.floats.clone(),
            None => call.data(call.inputs.len().min(3) - 1)?.iter().map(|&n| n as f32).collect(),
        };
        ensure!(
            scales.len() == axes.len(),
            "it has {} scales for {} axes",
            scales.len(),
            axes.len()
        );
        axes.iter().zip(scales).map(|(&axis, scale)| (shape[axis] as f32 * scale) as i128).collect()
    };
    ensure!(sizes.len() == axes.len(), "it has {} sizes for {} axes", sizes.len(), axes.len());
    for (axis, size) in axes.into_iter().zip(sizes) {
        shape[axis] = call::size(size)?;
    }
    call.like_first(shape)
}

//! Convolutions and pooling.

use anyhow::{Context, Result, bail, ensure};

use super::call::{self, Call, Inferred};
use crate::graph::{Filter, Kind, Reduction, Window};
use crate::onnx::value::{self, Value};

/// The axis of the channels. ONNX Runtime's quantised operators may have it last.
fn channel_axis(call: &Call<'_>) -> Result<usize> {
    let rank = call.shape(0)?.len();
    ensure!(rank >= 2, "its input has no channels");
    Ok(if call.flag("channels_last") { rank - 1 } else { 1 })
}

/// The windows, with the padding that is written out. No sum of their numbers overflows 128 bits.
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
    let first_axis = if channel_axis(call)? == 1 { 2 } else { 1 };
    let window = |at: usize| Window {
        axis: first_axis + at,
        size: kernel[at],
        stride: strides[at],
        dilation: dilations[at],
        padding: [at, rank + at].map(|at| if is_padded { pads[at] as i64 } else { 0 }),
    };
    Ok((0..rank).map(window).collect())
}

/// Whether the padding is chosen so that only the stride changes the size.
fn is_same(call: &Call<'_>) -> bool {
    call.text("auto_pad").starts_with(b"SAME")
}

/// Shares `total` between the two ends. Only `SAME_UPPER` puts the odd one last.
fn shared_padding(call: &Call<'_>, total: i128) -> Result<[i64; 2]> {
    let total = i64::try_from(total).ok().context("its padding overflows 64 bits")?;
    let (less, more) = (total.div_euclid(2), total - total.div_euclid(2));
    Ok(if call.text("auto_pad") == b"SAME_UPPER" { [less, more] } else { [more, less] })
}

/// Slides `windows` over the first input, and gives the shape of the result.
fn slide(call: &Call<'_>, windows: &mut [Window], is_pool: bool) -> Result<Vec<u64>> {
    let mut shape = call.shape(0)?.to_vec();
    for window in windows {
        let input = shape[window.axis];
        let (extent, stride) = (window.extent(), i128::from(window.stride));
        let [before, after] = window.padding.map(i128::from);
        let travel = i128::from(input) + before + after - i128::from(extent);
        let div_ceil = |length: i128| (length + stride - 1).div_euclid(stride);
        shape[window.axis] = if is_same(call) {
            let positions = input.div_ceil(window.stride);
            window.padding = shared_padding(call, window.padding_for(positions, input).max(0))?;
            positions
        } else if is_pool && call.flag("ceil_mode") {
            // The last window may not start in the padding at the end.
            call::size((div_ceil(travel) + 1).min(div_ceil(i128::from(input) + before)))?
        } else {
            // ONNX Runtime rounds towards zero, so a pool may overhang by less than its stride.
            let least = if is_pool { 1 - stride } else { 0 };
            ensure!(travel >= least, "its kernel spans {extent}, but its input only {input}");
            call::size(travel / stride + 1)?
        };
    }
    Ok(shape)
}

fn groups(call: &Call<'_>) -> Result<u64> {
    call.attribute("group").map_or(Ok(1), |_| call.positive("group"))
}

fn check_channels(call: &Call<'_>, wanted: u64) -> Result<()> {
    let shape = call.shape(0)?;
    let found = shape[channel_axis(call)?];
    ensure!(
        found == wanted,
        "the channels do not match: its weights take {wanted}, but its input {shape:?} has {found}"
    );
    Ok(())
}

pub fn conv(call: &Call<'_>) -> Result<Inferred> {
    let [outputs, inputs, kernel @ ..] = call.shape(1)? else { bail!("it has no kernel") };
    let (mut windows, groups) = (windows(call, kernel)?, groups(call)?);
    check_channels(call, inputs.saturating_mul(groups))?;
    ensure!(outputs % groups == 0, "{outputs} channels do not make {groups} groups");
    let mut shape = slide(call, &mut windows, false)?;
    shape[channel_axis(call)?] = *outputs;
    let filter = Filter::OutputInputSpace;
    let kind = Kind::Convolution { windows, groups, filter, transposed: false };
    Ok(call.result(shape)?.by((call.operator() != "DeformConv").then_some(kind), 4))
}

pub fn conv_transpose(call: &Call<'_>) -> Result<Inferred> {
    let [inputs, outputs, kernel @ ..] = call.shape(1)? else { bail!("it has no kernel") };
    let (mut windows, groups) = (windows(call, kernel)?, groups(call)?);
    check_channels(call, *inputs)?;
    let mut shape = call.shape(0)?.to_vec();
    shape[channel_axis(call)?] = call::size(i128::from(*outputs) * i128::from(groups))?;
    let extras = call.sizes("output_padding", kernel.len(), 0)?;
    let given = call.attribute("output_shape").map(|_| call.sizes("output_shape", kernel.len(), 0));
    let given = given.transpose()?;
    for (at, window) in windows.iter_mut().enumerate() {
        let input = shape[window.axis];
        let full = window.padding_for(input, 0) + i128::from(extras[at]);
        let same = is_same(call).then(|| input.saturating_mul(window.stride));
        if let Some(size) = given.as_ref().map(|sizes| sizes[at]).or(same) {
            let total = full - i128::from(size);
            // An output that is larger than the windows cover grows at its end.
            window.padding = shared_padding(call, total.max(0))?;
            shape[window.axis] = size;
        } else {
            let [before, after] = window.padding.map(i128::from);
            shape[window.axis] = call::size(full - before - after)?;
        }
    }
    let filter = Filter::InputOutputSpace;
    Ok(call.result(shape)?.by(Kind::Convolution { windows, groups, filter, transposed: true }, 3))
}

fn reduction(call: &Call<'_>) -> Reduction {
    match call.operator().trim_start_matches("Global") {
        "AveragePool" => Reduction::Mean,
        "MaxPool" => Reduction::Maximum,
        _ => Reduction::Other,
    }
}

fn pool_windows(call: &Call<'_>) -> Result<Vec<Window>> {
    windows(call, &call.sizes("kernel_shape", call.shape(0)?.len().saturating_sub(2), 0)?)
}

/// The pooled values, and the indices that `MaxPool` may give too.
pub fn pool(call: &Call<'_>) -> Result<Inferred> {
    let mut windows = pool_windows(call)?;
    let shape = slide(call, &mut windows, true)?;
    let outputs = vec![call.result(shape.clone())?, Value::new(value::INT64, shape)?];
    let counts_padding = call.flag("count_include_pad");
    let kind = Kind::Pool { reduction: reduction(call), windows, counts_padding };
    Ok(Inferred::from(outputs).by(kind, 1))
}

pub fn global_pool(call: &Call<'_>) -> Result<Inferred> {
    let (mut shape, channels) = (call.shape(0)?.to_vec(), channel_axis(call)?);
    let axes: Vec<_> = (1..shape.len()).filter(|&axis| axis != channels).collect();
    axes.iter().for_each(|&axis| shape[axis] = 1);
    Ok(call.result(shape)?.by(Kind::Reduce { reduction: reduction(call), axes }, 1))
}

pub fn max_unpool(call: &Call<'_>) -> Result<Value> {
    if call.optional(2).is_some() {
        return call.result(value::sizes(&call.integers(2)?)?);
    }
    let mut shape = call.shape(0)?.to_vec();
    for window in pool_windows(call)? {
        let [before, after] = window.padding.map(i128::from);
        shape[window.axis] =
            call::size(window.padding_for(shape[window.axis], 0) - before - after)?;
    }
    call.result(shape)
}

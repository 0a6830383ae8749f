//! Fourier transforms, and the tables that go with them.

use anyhow::{Context, Result, ensure};

use super::call::{self, Call};
use crate::graph;
use crate::onnx::value::{self, Value};

fn length(call: &Call<'_>, index: usize) -> Result<u64> {
    call::size(call.scalar(index)? as i128)
}

/// The spectrum of a real signal is symmetric, so half of it may be left out.
fn one_side(length: u64) -> u64 {
    length / 2 + 1
}

pub fn dft(call: &Call<'_>) -> Result<Value> {
    let mut shape = call.shape(0)?.to_vec();
    let listed = match call.optional(2) {
        Some(_) => call.scalar(2)? as i64,
        None => call.int("axis").unwrap_or(if call.version < 20 { 1 } else { -2 }),
    };
    let (axis, parts) = (graph::axis(listed, shape.len())?, shape.len() - 1);
    ensure!(axis < parts, "the last axis holds the real and imaginary parts");
    let given = call.optional(1).map(|_| length(call, 1)).transpose()?;
    (shape[axis], shape[parts]) = match (call.flag("onesided"), call.flag("inverse")) {
        (false, _) => (given.unwrap_or(shape[axis]), 2),
        (true, false) => (one_side(given.unwrap_or(shape[axis])), 2),
        (true, true) => (given.unwrap_or(2 * shape[axis].saturating_sub(1)), 1),
    };
    call.result(shape)
}

pub fn stft(call: &Call<'_>) -> Result<Value> {
    let &[batch, samples] = call.shape(0)?.first_chunk().context("its signal has no batch")?;
    let frame = match call.optional(2) {
        Some(window) => window.elements(),
        None => length(call, 3)?,
    };
    let travel = samples.checked_sub(frame);
    let travel = travel.with_context(|| format!("a frame has {frame} samples, of {samples}"))?;
    let frames = travel.checked_div(length(call, 1)?).context("its step is 0")? + 1;
    let bins = if call.int("onesided") == Some(0) { frame } else { one_side(frame) };
    call.result(vec![batch, frames, bins, 2])
}

fn table(call: &Call<'_>, shape: Vec<u64>) -> Result<Value> {
    Value::new(call.element("output_datatype").unwrap_or(value::FLOAT), shape)
}

/// `BlackmanWindow`, `HammingWindow` and `HannWindow`.
pub fn window(call: &Call<'_>) -> Result<Value> {
    table(call, vec![length(call, 0)?])
}

pub fn mel_weights(call: &Call<'_>) -> Result<Value> {
    table(call, vec![one_side(length(call, 1)?), length(call, 0)?])
}

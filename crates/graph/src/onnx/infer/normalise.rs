//! Normalisation, softmax and dropout.

use anyhow::{Result, ensure};

use super::arithmetic::check_spreads;
use super::call::{Call, Inferred};
use crate::graph::{Element, Kind};
use crate::onnx::value::{self, Value};

fn epsilon(call: &Call<'_>) -> f32 {
    call.float("epsilon").unwrap_or(1e-5)
}

/// `BatchNormalization`, with the statistics that training gives, and `InstanceNormalization`.
pub fn by_channel(call: &Call<'_>) -> Result<Inferred> {
    let (shape, scale) = (call.shape(0)?, call.shape(1)?);
    ensure!(
        scale.first() == shape.get(1).or(Some(&1)),
        "the channels do not match: its scale is {scale:?}, but its input {shape:?}"
    );
    let mut outputs = vec![call.result(shape.into())?];
    outputs.extend(
        call.optional(3)
            .into_iter()
            .cycle()
            .take(4)
            .map(|mean| Value { data: None, ..mean.clone() }),
    );
    let is_element_wise =
        call.operator() == "BatchNormalization" && call.node.output.len() == 1 && scale.len() == 1;
    let kind = is_element_wise.then_some(Kind::BatchNorm { axis: 1, epsilon: epsilon(call) });
    Ok(Inferred::from(outputs).by(kind, 5))
}

/// `LayerNormalization` and the forms that leave the mean, with their statistics.
pub fn by_layer(call: &Call<'_>) -> Result<Inferred> {
    let (shape, first) = (call.shape(0)?, call.axis(-1)?);
    // ONNX Runtime takes a scale of any shape that has the right number of elements.
    if call.input(1)?.elements() != shape[first..].iter().product() {
        check_spreads(call, 1, shape)?;
    }
    let mut reduced = shape.to_vec();
    reduced[first..].fill(1);
    let statistic = Value::new(call.element("stash_type").unwrap_or(value::FLOAT), reduced)?;
    let centred = call.operator() == "LayerNormalization";
    let element = call.input(usize::from(!centred))?.element;
    let outputs = vec![Value::new(element, shape.into())?, statistic.clone(), statistic];
    let kind = Kind::LayerNorm { axes: first..shape.len(), epsilon: epsilon(call), centred };
    Ok(Inferred::from(outputs).by(kind, 3))
}

pub fn softmax(call: &Call<'_>) -> Result<Inferred> {
    let shape = call.shape(0)?;
    // Before operator set 13, all the axes from `axis` on were taken as one.
    let axes = if call.int("opset").unwrap_or(call.version) < 13 {
        call.axis(1).map(|axis| axis..shape.len())
    } else {
        call.axis(-1).map(|axis| axis..axis + 1)
    };
    let log = call.operator() == "LogSoftmax";
    let kind = axes.ok().map(|axes| Kind::Softmax { axes, beta: 1.0, log });
    Ok(call.result(shape.into())?.by(kind, 1))
}

/// The result and the mask. Outside training, the result is the input.
pub fn dropout(call: &Call<'_>) -> Result<Inferred> {
    let shape = call.shape(0)?;
    let outputs = vec![call.result(shape.into())?, Value::new(Element::Bool, shape.into())?];
    let is_training = call.optional(2).is_some() && call.scalar(2).ok() != Some(0.0);
    Ok(Inferred::from(outputs).by((!is_training).then_some(Kind::Reshape), 1))
}

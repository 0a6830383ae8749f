//! Operators that make a tensor from attributes or from shapes.

use anyhow::{Context, Result, ensure};

use super::call::{self, Call, Unknown};
use crate::graph::{self, Element};
use crate::onnx::value::{self, Value};

/// The forms of `Constant` that hold no tensor.
pub fn constant(call: &Call<'_>) -> Result<Value> {
    let attribute = call.node.attribute.first().context("it has no value")?;
    match &*attribute.name {
        "value_int" => scalar(value::INT64, attribute.i as f64),
        "value_float" => scalar(value::FLOAT, attribute.f.into()),
        "value_ints" => vector(value::INT64, attribute.ints.iter().map(|&n| n as f64).collect()),
        "value_floats" => {
            vector(value::FLOAT, attribute.floats.iter().map(|&n| n.into()).collect())
        }
        _ => Err(Unknown::NoRule.into()),
    }
}

pub fn constant_of_shape(call: &Call<'_>) -> Result<Value> {
    let fill = match call.attribute("value").and_then(|attribute| attribute.t.as_ref()) {
        Some(tensor) => value::locate(tensor).map(|(fill, data)| fill.with_data_at(data))?,
        None => scalar(value::FLOAT, 0.0)?,
    };
    let value = Value::new(fill.element, value::sizes(&call.integers(0)?)?)?;
    Ok(value.with_each(|_| fill.data.as_ref()?.first().copied()))
}

pub fn one_hot(call: &Call<'_>) -> Result<Value> {
    let mut shape = call.shape(0)?.to_vec();
    let axis = graph::axis(call.int("axis").unwrap_or(-1), shape.len() + 1)?;
    shape.insert(axis, call::size(call.scalar(1)? as i128)?);
    Value::new(call.input(2)?.element, shape)
}

pub fn range(call: &Call<'_>) -> Result<Value> {
    let (start, limit, delta) = (call.scalar(0)?, call.scalar(1)?, call.scalar(2)?);
    ensure!(delta != 0.0, "its step is 0");
    let len = call::size(((limit - start) / delta).ceil().max(0.0) as i128)?;
    Ok(call.result(vec![len])?.with_each(|index| Some(start + index[0] as f64 * delta)))
}

/// `RandomNormal` and `RandomUniform`.
pub fn random(call: &Call<'_>) -> Result<Value> {
    let shape = value::sizes(&call.attribute("shape").context("`shape` is missing")?.ints)?;
    Value::new(call.element("dtype").unwrap_or(value::FLOAT), shape)
}

/// `EyeLike`, and the random operators that take an input's shape.
pub fn like(call: &Call<'_>) -> Result<Value> {
    let input = call.input(0)?;
    Value::new(call.element("dtype").unwrap_or(input.element), input.shape.clone())
}

pub fn multinomial(call: &Call<'_>) -> Result<Value> {
    let [batch, _] = call.dimensions(0)?;
    let samples = call::size(call.int("sample_size").unwrap_or(1).into())?;
    Value::new(call.element("dtype").unwrap_or(value::INT32), vec![batch, samples])
}

pub fn shape(call: &Call<'_>) -> Result<Value> {
    let shape = call.shape(0)?;
    let rank = shape.len() as i64;
    let bound = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let (start, end) = (call.int("start").unwrap_or(0), call.int("end").unwrap_or(rank));
    let sizes = shape.get(bound(start)..bound(end)).unwrap_or(&[]);
    vector(value::INT64, sizes.iter().map(|&size| size as f64).collect())
}

pub fn size(call: &Call<'_>) -> Result<Value> {
    scalar(value::INT64, call.input(0)?.elements() as f64)
}

fn scalar(element: Element, number: f64) -> Result<Value> {
    Ok(Value::new(element, Vec::new())?.with_data(Some(vec![number])))
}

fn vector(element: Element, numbers: Vec<f64>) -> Result<Value> {
    Ok(Value::new(element, vec![numbers.len() as u64])?.with_data(Some(numbers)))
}

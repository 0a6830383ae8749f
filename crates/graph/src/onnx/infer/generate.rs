//! Operators that make a tensor from attributes or from shapes.

use anyhow::{Context, Result, ensure};

use super::call::{self, Call, Unknown};
use crate::onnx::value::{self, DataType, Value};

pub fn constant(call: &Call<'_>) -> Result<Value> {
    let attribute = call.node.attribute.first().context("it has no value")?;
    match &*attribute.name {
        "value" => Value::of_tensor(attribute.t.as_ref().context("it has no value")?),
        "value_int" => scalar(DataType::INT64, attribute.i as f64),
        "value_float" => scalar(DataType::FLOAT, attribute.f.into()),
        "value_ints" => vector(DataType::INT64, attribute.ints.iter().map(|&n| n as f64).collect()),
        "value_floats" => {
            vector(DataType::FLOAT, attribute.floats.iter().map(|&n| n.into()).collect())
        }
        _ => Err(Unknown::NoRule.into()),
    }
}

pub fn constant_of_shape(call: &Call<'_>) -> Result<Value> {
    let fill = match call.attribute("value").and_then(|attribute| attribute.t.as_ref()) {
        Some(tensor) => Value::of_tensor(tensor)?,
        None => scalar(DataType::FLOAT, 0.0)?,
    };
    let value = Value::new(fill.data_type, value::sizes(&call.integers(0)?)?)?;
    Ok(value.with_each(|_| fill.data.as_ref()?.first().copied()))
}

pub fn one_hot(call: &Call<'_>) -> Result<Value> {
    let mut shape = call.shape(0)?.to_vec();
    let axis = call::axis(call.int("axis").unwrap_or(-1), shape.len() + 1)?;
    shape.insert(axis, call::size(call.scalar(1)? as i128)?);
    Value::new(call.input(2)?.data_type, shape)
}

pub fn range(call: &Call<'_>) -> Result<Value> {
    let (start, limit, delta) = (call.scalar(0)?, call.scalar(1)?, call.scalar(2)?);
    ensure!(delta != 0.0, "its step is 0");
    let len = call::size(((limit - start) / delta).ceil().max(0.0) as i128)?;
    Ok(call.like_first(vec![len])?.with_each(|index| Some(start + index[0] as f64 * delta)))
}

pub fn shape(call: &Call<'_>) -> Result<Value> {
    let shape = call.shape(0)?;
    let rank = shape.len() as i64;
    let bound = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let (start, end) = (call.int("start").unwrap_or(0), call.int("end").unwrap_or(rank));
    let sizes = shape.get(bound(start)..bound(end)).unwrap_or(&[]);
    vector(DataType::INT64, sizes.iter().map(|&size| size as f64).collect())
}

pub fn size(call: &Call<'_>) -> Result<Value> {
    scalar(DataType::INT64, call.input(0)?.elements() as f64)
}

fn scalar(data_type: DataType, number: f64) -> Result<Value> {
    Ok(Value::new(data_type, Vec::new())?.with_data(Some(vec![number])))
}

fn vector(data_type: DataType, numbers: Vec<f64>) -> Result<Value> {
    Ok(Value::new(data_type, vec![numbers.len() as u64])?.with_data(Some(numbers)))
}

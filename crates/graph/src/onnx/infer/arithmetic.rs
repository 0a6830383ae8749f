//! Element-wise operators and reductions.

use anyhow::{Context, Result, ensure};

use super::call::{self, Call};
use crate::onnx::value::{DataType, Value};

pub fn unary(call: &Call<'_>) -> Result<Value> {
    let input = call.input(0)?;
    let type_of = |index| call.optional(index).map(|value| value.data_type);
    let data_type = match call.operator() {
        "Cast" => call.data_type("to").context("`to` is missing")?,
        "CastLike" => call.input(1)?.data_type,
        "DequantizeLinear" => call.data_type("output_dtype").unwrap_or(call.input(1)?.data_type),
        "QuantizeLinear" => {
            type_of(2).or(call.data_type("output_dtype")).unwrap_or(DataType::UINT8)
        }
        "IsInf" | "IsNaN" => DataType::BOOL,
        _ => input.data_type,
    };
    let value = Value::new(data_type, input.shape.clone())?;
    let function: fn(f64) -> f64 = match call.operator() {
        "Cast" | "CastLike" | "Identity" => |x| x,
        "Abs" => f64::abs,
        "Ceil" => f64::ceil,
        "Floor" => f64::floor,
        "Neg" => |x| -x,
        "Not" => |x| 1.0 - x,
        "Reciprocal" => f64::recip,
        "Round" => f64::round_ties_even,
        "Sqrt" => f64::sqrt,
        _ => return Ok(value),
    };
    Ok(value.with_each(|index| input.at(index).map(function)))
}

pub fn broadcasting(call: &Call<'_>) -> Result<Value> {
    let operator = call.operator();
    let data_type = match operator {
        "Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" => DataType::BOOL,
        "Where" => call.input(1)?.data_type,
        _ => call.input(0)?.data_type,
    };
    // Before operator set 7, this attribute broadcast the second input to the first.
    if call.flag("broadcast") {
        return Value::new(data_type, call.shape(0)?.into());
    }
    let mut shapes = call.inputs.iter().flatten().map(|input| &input.shape);
    let shape = shapes.try_fold(Vec::new(), |shape, other| broadcast(&shape, other))?;
    Ok(Value::new(data_type, shape)?.with_each(|index| {
        let operands: Option<Vec<_>> = call.inputs.iter().map(|&input| input?.at(index)).collect();
        Some(match (operator, &operands?[..]) {
            ("Add", &[a, b]) => a + b,
            ("Sub", &[a, b]) => a - b,
            ("Mul" | "And", &[a, b]) => a * b,
            ("Div", &[a, b]) => a / b,
            ("Mod", &[a, b]) if call.flag("fmod") => a % b,
            ("Mod", &[a, b]) => (a % b + b) % b,
            ("Pow", &[a, b]) => a.powf(b),
            ("Max" | "Or", &[a, b]) => a.max(b),
            ("Min", &[a, b]) => a.min(b),
            ("Equal", &[a, b]) => (a == b).into(),
            ("Greater", &[a, b]) => (a > b).into(),
            ("GreaterOrEqual", &[a, b]) => (a >= b).into(),
            ("Less", &[a, b]) => (a < b).into(),
            ("LessOrEqual", &[a, b]) => (a <= b).into(),
            ("Where", &[0.0, _, otherwise]) => otherwise,
            ("Where", &[_, then, _]) => then,
            _ => return None,
        })
    }))
}

/// The shape that NumPy's rule gives.
pub fn broadcast(a: &[u64], b: &[u64]) -> Result<Vec<u64>> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = long.to_vec();
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(*size == other || *size == 1 || other == 1, "{a:?} and {b:?} do not broadcast");
        if other != 1 {
            *size = other;
        }
    }
    Ok(shape)
}

pub fn reduce(call: &Call<'_>) -> Result<Value> {
    let input = call.input(0)?;
    let listed = call.list("axes", 1)?.filter(|axes| !axes.is_empty());
    if listed.is_none() && call.flag("noop_with_empty_axes") {
        return call.like_first(input.shape.clone());
    }
    let value = call.like_first(reduced(call, &call::axes(listed, input.shape.len())?)?)?;
    let function: fn(f64, f64) -> f64 = match call.operator() {
        "ReduceMax" => f64::max,
        "ReduceMin" => f64::min,
        "ReduceProd" => |a, b| a * b,
        "ReduceSum" => |a, b| a + b,
        _ => return Ok(value),
    };
    // One number is all the data only if the output has one element.
    let total = input.data.iter().flatten().copied().reduce(function);
    Ok(value.with_data(total.map(|total| vec![total])))
}

pub fn arg_extreme(call: &Call<'_>) -> Result<Value> {
    Value::new(DataType::INT64, reduced(call, &[call.axis(0)?])?)
}

fn reduced(call: &Call<'_>, axes: &[usize]) -> Result<Vec<u64>> {
    let kept = (call.int("keepdims") != Some(0)).then_some(1);
    let sizes = call.shape(0)?.iter().enumerate();
    Ok(sizes
        .filter_map(|(axis, &size)| if axes.contains(&axis) { kept } else { Some(size) })
        .collect())
}

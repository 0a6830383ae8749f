//! Element-wise operators and reductions.

use anyhow::{Context, Result, ensure};

use super::call::{self, Call, Inferred};
use crate::graph::{Element, Function, Kind, Reduction};
use crate::onnx::value::{self, Value};

pub fn unary(call: &Call<'_>) -> Result<Inferred> {
    let input = call.input(0)?;
    let type_of = |index| call.optional(index).map(|value| value.element);
    let element = match call.operator() {
        "Cast" => call.element("to").context("`to` is missing")?,
        "CastLike" => call.input(1)?.element,
        "Bernoulli" => call.element("dtype").unwrap_or(input.element),
        "DequantizeLinear" => call.element("output_dtype").unwrap_or(call.input(1)?.element),
        "QuantizeLinear" => type_of(2).or(call.element("output_dtype")).unwrap_or(value::UINT8),
        "IsInf" | "IsNaN" => Element::Bool,
        _ => call.result.unwrap_or(input.element),
    };
    let bounds = (call.operator() == "Clip").then(|| bounds(call)).flatten();
    let value = Value::new(element, input.shape.clone())?.with_each(|index| {
        let x = input.at(index)?;
        Some(match call.operator() {
            "Cast" | "CastLike" | "Identity" => x,
            "Abs" => x.abs(),
            "Ceil" => x.ceil(),
            "Clip" => bounds.map(|[min, max]| x.max(min).min(max))?,
            "Floor" => x.floor(),
            "Neg" => -x,
            "Not" => 1.0 - x,
            "Reciprocal" => x.recip(),
            "Relu" => x.max(0.0),
            "Round" => x.round_ties_even(),
            "Sign" => f64::from(x > 0.0) - f64::from(x < 0.0),
            "Sqrt" => x.sqrt(),
            _ => return None,
        })
    });
    let function = match call.operator() {
        "Identity" => return Ok(value.by(Kind::Reshape, 1)),
        // Before operator set 7, the slopes were for axis 1, wherever NumPy would put them.
        "PRelu" if call.version >= 7 => {
            check_spreads(call, 1, &value.shape)?;
            return Ok(value.by(Kind::ElementWise(Function::PRelu), 2));
        }
        "Clip" => bounds.map_or(Function::Other, |[min, max]| Function::Clamp {
            min: min as f32,
            max: max as f32,
        }),
        "Gelu" => Function::Gelu { by_tanh: call.text("approximate") == b"tanh" },
        name => function(name, [call.float("alpha"), call.float("beta")]),
    };
    Ok(value.by(Kind::ElementWise(function), 1))
}

/// Those of a `Clip`, if they are known.
fn bounds(call: &Call<'_>) -> Option<[f64; 2]> {
    let bound = |name, index, unbounded| match call.optional(index) {
        Some(_) => call.scalar(index).ok(),
        None => Some(call.float(name).map_or(unbounded, f64::from)),
    };
    Some([bound("min", 1, f64::NEG_INFINITY)?, bound("max", 2, f64::INFINITY)?])
}

/// The function of the operator `name`, with its two settings if it has any.
pub fn function(name: &str, [alpha, beta]: [Option<f32>; 2]) -> Function {
    match name {
        "Add" | "Sum" => Function::Add,
        "Sub" => Function::Subtract,
        "Mul" => Function::Multiply,
        "Div" => Function::Divide,
        "Max" => Function::Maximum,
        "Min" => Function::Minimum,
        "Pow" => Function::Power,
        "Cast" | "CastLike" => Function::Cast,
        "DequantizeLinear" | "QuantizeLinear" => Function::Quantise,
        "Relu" => Function::RELU,
        "Clip" => {
            alpha.zip(beta).map_or(Function::Other, |(min, max)| Function::Clamp { min, max })
        }
        "LeakyRelu" => Function::LeakyRelu { slope: alpha.unwrap_or(0.01) },
        "Sigmoid" => Function::Sigmoid,
        "HardSigmoid" => {
            Function::HardSigmoid { slope: alpha.unwrap_or(0.2), offset: beta.unwrap_or(0.5) }
        }
        "Swish" => Function::Swish { alpha: alpha.unwrap_or(1.0) },
        "HardSwish" => Function::HardSwish,
        "Tanh" => Function::Tanh,
        "Abs" => Function::Abs,
        "Neg" => Function::Negate,
        "Exp" => Function::Exp,
        "Log" => Function::Log,
        "Sqrt" => Function::Sqrt,
        _ => Function::Other,
    }
}

pub fn broadcasting(call: &Call<'_>) -> Result<Inferred> {
    let operator = call.operator();
    let element = match operator {
        "Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" => Element::Bool,
        "Where" => call.result.unwrap_or(call.input(1)?.element),
        _ => call.result.unwrap_or(call.input(0)?.element),
    };
    // Before operator set 7, this attribute broadcast the second input to the first.
    if call.flag("broadcast") {
        let value = Value::new(element, call.shape(0)?.into())?;
        return Ok(value.by(Kind::ElementWise(Function::Other), 1));
    }
    let mut shapes = call.inputs.iter().flatten().map(|input| &input.shape);
    let shape = shapes.try_fold(Vec::new(), |shape, other| broadcast(&shape, other))?;
    let is_truncated = call.flag("fmod");
    let value = Value::new(element, shape)?.with_each(|index| {
        let operands: Option<Vec<_>> = call.inputs.iter().map(|&input| input?.at(index)).collect();
        Some(match (operator, &operands?[..]) {
            ("Add" | "Sum", all) => all.iter().sum(),
            ("Max" | "Or", all) => all.iter().copied().reduce(f64::max)?,
            ("Min", all) => all.iter().copied().reduce(f64::min)?,
            ("Sub", &[a, b]) => a - b,
            ("Mul" | "And", &[a, b]) => a * b,
            ("Div", &[a, b]) => a / b,
            ("Mod", &[a, b]) if is_truncated => a % b,
            ("Mod", &[a, b]) => (a % b + b) % b,
            ("Pow", &[a, b]) => a.powf(b),
            ("Equal", &[a, b]) => (a == b).into(),
            ("Xor", &[a, b]) => (a != b).into(),
            ("Greater", &[a, b]) => (a > b).into(),
            ("GreaterOrEqual", &[a, b]) => (a >= b).into(),
            ("Less", &[a, b]) => (a < b).into(),
            ("LessOrEqual", &[a, b]) => (a <= b).into(),
            ("Where", &[0.0, _, otherwise]) => otherwise,
            ("Where", &[_, then, _]) => then,
            _ => return None,
        })
    });
    Ok(value.by(Kind::ElementWise(function(operator, [None; 2])), usize::MAX))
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

/// Refuses an input, such as a bias, that cannot be broadcast to `shape`.
pub fn check_spreads(call: &Call<'_>, index: usize, shape: &[u64]) -> Result<()> {
    let Some(Value { shape: own, .. }) = call.optional(index) else { return Ok(()) };
    ensure!(
        own.iter().rev().zip(shape.iter().rev()).all(|(own, size)| own == size || *own == 1),
        "the channels do not match: input {index} is {own:?}, but is applied to {shape:?}"
    );
    Ok(())
}

pub fn reduce(call: &Call<'_>) -> Result<Inferred> {
    let input = call.input(0)?;
    let listed = call.list("axes", 1)?.filter(|axes| !axes.is_empty());
    let listed = listed.or_else(|| call.flag("noop_with_empty_axes").then(Vec::new));
    let mut axes = call::axes(listed, input.shape.len())?;
    axes.sort_unstable();
    axes.dedup();
    let reduction = match call.operator() {
        "ReduceMax" => Reduction::Maximum,
        "ReduceMean" => Reduction::Mean,
        "ReduceMin" => Reduction::Minimum,
        "ReduceProd" => Reduction::Product,
        "ReduceSum" => Reduction::Sum,
        _ => Reduction::Other,
    };
    // One number is all the data only if the output has one element.
    let total = input.data.as_deref().and_then(|data| match reduction {
        Reduction::Maximum => data.iter().copied().reduce(f64::max),
        Reduction::Minimum => data.iter().copied().reduce(f64::min),
        Reduction::Product => Some(data.iter().product()),
        Reduction::Sum => Some(data.iter().sum()),
        _ => None,
    });
    let value = call.result(reduced(call, &axes)?)?.with_data(total.map(|total| vec![total]));
    Ok(value.by(Kind::Reduce { reduction, axes }, 1))
}

pub fn arg_extreme(call: &Call<'_>) -> Result<Inferred> {
    let axes = vec![call.axis(0)?];
    let value = Value::new(value::INT64, reduced(call, &axes)?)?;
    Ok(value.by(Kind::Reduce { reduction: Reduction::Other, axes }, 1))
}

fn reduced(call: &Call<'_>, axes: &[usize]) -> Result<Vec<u64>> {
    let kept = (call.int("keepdims") != Some(0)).then_some(1);
    let sizes = call.shape(0)?.iter().enumerate();
    Ok(sizes
        .filter_map(|(axis, &size)| if axes.contains(&axis) { kept } else { Some(size) })
        .collect())
}

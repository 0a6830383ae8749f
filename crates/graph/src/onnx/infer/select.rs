//! Operators that join tensors or take parts of them.

use anyhow::{Context, Result, ensure};

use super::call::{self, Call, Inferred};
use crate::graph::{self, Kind};
use crate::onnx::value::{self, Value};

pub fn concat(call: &Call<'_>) -> Result<Inferred> {
    let (axis, mut shape) = (call.axis(0)?, call.shape(0)?.to_vec());
    let parts = || call.inputs.iter().flatten().filter(|part| part.shape != [0]);
    let mut total = 0;
    for Value { shape: other, .. } in parts() {
        let agrees = |at: usize| at == axis || shape[at] == other[at];
        let joins = other.len() == shape.len() && (0..shape.len()).all(agrees);
        ensure!(joins, "{shape:?} and {other:?} cannot be joined on axis {axis}");
        total += i128::from(other[axis]);
    }
    shape[axis] = call::size(total)?;
    let value = call.result(shape)?.with_each(|index| {
        let mut index = index.to_vec();
        for part in parts() {
            match index[axis].checked_sub(part.shape[axis]) {
                Some(rest) => index[axis] = rest,
                None => return part.at(&index),
            }
        }
        None
    });
    Ok(value.by(Kind::Concat { axis }, usize::MAX))
}

pub fn gather(call: &Call<'_>) -> Result<Inferred> {
    let (input, indices, axis) = (call.input(0)?, call.input(1)?, call.axis(0)?);
    let shape = [&input.shape[..axis], &indices.shape, &input.shape[axis + 1..]].concat();
    let value = call.result(shape)?.with_each(|index| {
        let (chooser, inner) = index[axis..].split_at(indices.shape.len());
        let chosen = graph::axis(indices.at(chooser)? as i64, input.shape[axis].try_into().ok()?);
        input.at(&[&index[..axis], &[chosen.ok()? as u64], inner].concat())
    });
    Ok(value.by(Kind::Gather { axis }, 2))
}

pub fn gather_nd(call: &Call<'_>) -> Result<Value> {
    let (&depth, outer) = call.shape(1)?.split_last().context("its indices are a scalar")?;
    let skipped = call::size(i128::from(depth) + i128::from(call.int("batch_dims").unwrap_or(0)))?;
    let inner = call.shape(0)?.get(skipped.try_into()?..).context("its indices are too long")?;
    call.result([outer, inner].concat())
}

pub fn slice(call: &Call<'_>) -> Result<Inferred> {
    let input = call.input(0)?;
    let (starts, ends) = (call.required_list("starts", 1)?, call.required_list("ends", 2)?);
    let count = starts.len();
    let axes = call.list("axes", 3)?.unwrap_or_else(|| (0..count as i64).collect());
    let axes = call::axes(Some(axes), input.shape.len())?;
    let steps = call.list("steps", 4)?.unwrap_or_else(|| vec![1; count]);
    ensure!([ends.len(), axes.len(), steps.len()] == [count; 3], "its lists differ in length");

    let mut shape = input.shape.clone();
    let mut walks = vec![(0, 1); shape.len()];
    for (at, &axis) in axes.iter().enumerate() {
        let (size, step) = (i128::from(input.shape[axis]), i128::from(steps[at]));
        ensure!(step != 0, "a step is 0");
        let position = |at: i64| i128::from(at) + if at < 0 { size } else { 0 };
        let (start, end) = (position(starts[at]), position(ends[at]));
        let (start, span) = if step > 0 {
            (start.clamp(0, size), end.clamp(0, size) - start.clamp(0, size))
        } else {
            let start = start.max(0).min(size - 1);
            (start, start - end.clamp(-1, size - 1))
        };
        shape[axis] = call::size((span.max(0) + step.abs() - 1) / step.abs())?;
        walks[axis] = (start as i64, steps[at]);
    }
    let source = |(&at, &(start, step)): (&u64, &(i64, i64))| (start + at as i64 * step) as u64;
    let value = (call.result(shape)?)
        .with_each(|index| input.at(&Vec::from_iter(index.iter().zip(&walks).map(source))));
    Ok(value.by(Kind::Slice { walks }, 1))
}

pub fn split(call: &Call<'_>) -> Result<Inferred> {
    let (input, axis) = (call.input(0)?, call.axis(0)?);
    let (whole, count) = (input.shape[axis], call.node.output.len() as u64);
    let sizes = match call.list("split", 1)? {
        Some(listed) => value::sizes(&listed)?,
        None => {
            let each = whole.div_ceil(count.max(1));
            (0..count).map(|part| each.min(whole.saturating_sub(part * each))).collect()
        }
    };
    let total = sizes.iter().try_fold(0_u64, |total, &size| total.checked_add(size));
    ensure!(total == Some(whole) && sizes.len() as u64 == count, "its parts do not make {whole}");
    let mut end = 0;
    let part = |size: u64| {
        let (start, mut shape) = (end, input.shape.clone());
        (end, shape[axis]) = (end + size, size);
        Ok(call.result(shape)?.with_each(|index| {
            let mut index = index.to_vec();
            index[axis] += start;
            input.at(&index)
        }))
    };
    let parts = sizes.into_iter().map(part).collect::<Result<Vec<_>>>()?;
    Ok(Inferred::from(parts).by(Kind::Split { axis }, 1))
}

pub fn top_k(call: &Call<'_>) -> Result<Vec<Value>> {
    let k = call.int("k").map_or_else(|| call.scalar(1).map(|k| k as i64), Ok)?;
    let mut shape = call.shape(0)?.to_vec();
    shape[call.axis(-1)?] = call::size(k.into())?;
    Ok(vec![call.result(shape.clone())?, Value::new(value::INT64, shape)?])
}

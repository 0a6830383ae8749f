//! Operators that rearrange or repeat all of a tensor.

use anyhow::{Context, Result, bail, ensure};

use super::arithmetic::broadcast;
use super::call::{self, Call, Inferred};
use crate::graph::{self, Kind};
use crate::onnx::value::{self, Value};

/// The first input's elements, in their order, under another shape.
fn viewed_as(call: &Call<'_>, shape: Vec<u64>) -> Result<Inferred> {
    let (input, value) = (call.input(0)?, call.result(shape)?);
    let (from, to) = (&input.shape, &value.shape);
    ensure!(input.elements() == value.elements(), "{from:?} cannot be reshaped to {to:?}");
    Ok(Value { data: input.data.clone(), ..value }.by(Kind::Reshape, 1))
}

pub fn reshape(call: &Call<'_>) -> Result<Inferred> {
    let (input, wanted) = (call.input(0)?, call.required_list("shape", 1)?);
    let free = wanted.iter().filter(|&&size| size == -1).count();
    ensure!(free <= 1, "its shape leaves {free} sizes to be worked out");
    let size = |(axis, &size): (usize, &i64)| match size {
        -1 => Ok(1),
        0 if !call.flag("allowzero") => input.shape.get(axis).copied().context("0 copies no axis"),
        size => call::size(size.into()),
    };
    let mut shape = wanted.iter().enumerate().map(size).collect::<Result<Vec<_>>>()?;
    if let Some(free) = wanted.iter().position(|&size| size == -1) {
        shape[free] = input.elements().checked_div(graph::elements(&shape)?).unwrap_or(0);
    }
    viewed_as(call, shape)
}

pub fn flatten(call: &Call<'_>) -> Result<Inferred> {
    let shape = call.shape(0)?;
    let is_at_end = call.int("axis").unwrap_or(1) == shape.len() as i64;
    let (outer, inner) = shape.split_at(if is_at_end { shape.len() } else { call.axis(1)? });
    viewed_as(call, vec![outer.iter().product(), inner.iter().product()])
}

pub fn squeeze(call: &Call<'_>) -> Result<Inferred> {
    let shape = call.shape(0)?;
    let listed = call.list("axes", 1)?.filter(|axes| !axes.is_empty());
    let is_listed = listed.is_some();
    let axes = call::axes(listed, shape.len())?;
    if let Some(axis) = axes.iter().find(|&&axis| is_listed && shape[axis] != 1) {
        bail!("axis {axis} of {shape:?} cannot be squeezed, as its size is not 1");
    }
    let kept = shape.iter().enumerate().filter(|&(axis, &size)| size != 1 || !axes.contains(&axis));
    viewed_as(call, kept.map(|(_, &size)| size).collect())
}

pub fn unsqueeze(call: &Call<'_>) -> Result<Inferred> {
    let (shape, listed) = (call.shape(0)?, call.required_list("axes", 1)?);
    let mut sizes = vec![None; shape.len() + listed.len()];
    for axis in call::axes(Some(listed), sizes.len())? {
        sizes[axis] = Some(1);
    }
    let mut old = shape.iter().copied();
    let sizes = sizes.into_iter().map(|size| size.or_else(|| old.next())).collect::<Option<_>>();
    viewed_as(call, sizes.context("an axis is listed twice")?)
}

pub fn transpose(call: &Call<'_>) -> Result<Inferred> {
    let input = call.input(0)?;
    let rank = input.shape.len();
    let order = match call.attribute("perm") {
        Some(attribute) => call::axes(Some(attribute.ints.clone()), rank)?,
        None => (0..rank).rev().collect(),
    };
    let inverse = (0..rank).map(|axis| order.iter().position(|&from| from == axis));
    let inverse: Vec<_> = inverse.collect::<Option<_>>().context("`perm` leaves out an axis")?;
    let value = call.result(order.iter().map(|&axis| input.shape[axis]).collect())?;
    let value =
        value.with_each(|index| input.at(&Vec::from_iter(inverse.iter().map(|&axis| index[axis]))));
    Ok(value.by(Kind::Transpose { order }, 1))
}

pub fn expand(call: &Call<'_>) -> Result<Value> {
    let input = call.input(0)?;
    let shape = broadcast(&input.shape, &value::sizes(&call.integers(1)?)?)?;
    Ok(call.result(shape)?.with_each(|index| input.at(index)))
}

pub fn tile(call: &Call<'_>) -> Result<Value> {
    let (shape, repeats) = (call.shape(0)?, call.integers(1)?);
    ensure!(repeats.len() == shape.len(), "{shape:?} cannot be repeated by {repeats:?}");
    let size = |(&size, repeat): (&u64, i64)| call::size(i128::from(size) * i128::from(repeat));
    let value = call.result(shape.iter().zip(repeats).map(size).collect::<Result<_>>()?)?;
    let input = call.input(0)?;
    Ok(value.with_each(|index| {
        input.at(&Vec::from_iter(index.iter().zip(shape).map(|(at, size)| at % size)))
    }))
}

pub fn depth_and_space(call: &Call<'_>) -> Result<Value> {
    let &[batch, depth, height, width] = call.shape(0)? else { bail!("its input is not NCHW") };
    let block = call.positive("blocksize")?;
    let area = block.saturating_mul(block);
    let shape = if call.operator() == "DepthToSpace" {
        vec![batch, depth / area, height.saturating_mul(block), width.saturating_mul(block)]
    } else {
        vec![batch, depth.saturating_mul(area), height / block, width / block]
    };
    // The elements move, so their values are not kept.
    Ok(viewed_as(call, shape)?.outputs.remove(0).with_data(None))
}

//! The operators of `com.microsoft` that are not a standard one under another name.

use anyhow::{Context, Result, ensure};

use super::arithmetic::check_spreads;
use super::call::{Call, Inferred, Unknown};
use super::{attention, layers};
use crate::onnx::value::{self, Value};

pub fn infer(call: &Call<'_>) -> Result<Inferred> {
    let like_input = || call.result(call.shape(0)?.into());
    let outputs = match &*call.node.op_type {
        "Attention" => attention::projecting(call, 4)?,
        "QAttention" => attention::projecting(call, 8)?,
        "MultiHeadAttention" => attention::multi_head(call)?,
        "GroupQueryAttention" => attention::grouped(call)?,
        "EmbedLayerNormalization" | "QEmbedLayerNormalization" => attention::embedding(call)?,
        "BiasSoftmax" | "GroupNorm" | "RotaryEmbedding" => vec![like_input()?],
        "SkipGroupNorm" => vec![like_input()?; 2],
        "SkipLayerNormalization" | "SkipSimplifiedLayerNormalization" => {
            check_spreads(call, 2, call.shape(0)?)?;
            let statistic = Value::new(value::FLOAT, with_last(call, |_| 1)?)?;
            vec![like_input()?, statistic.clone(), statistic, like_input()?]
        }
        "BiasSplitGelu" => vec![call.result(with_last(call, |size| size / 2)?)?],
        "DynamicQuantizeLSTM" => layers::recurrent(call, 1)?,
        "GatherBlockQuantized" => vec![gather_blocks(call)?],
        "MatMulBnb4" | "MatMulNBits" => vec![packed_product(call)?],
        _ => return Err(Unknown::NoRule.into()),
    };
    Ok(outputs.into())
}

/// The first input's shape, with its last size changed.
fn with_last(call: &Call<'_>, change: impl Fn(u64) -> u64) -> Result<Vec<u64>> {
    let (&last, outer) = call.shape(0)?.split_last().context("its input is a scalar")?;
    Ok([outer, &[change(last)]].concat())
}

/// The weights are packed, so attributes give their shape.
fn packed_product(call: &Call<'_>) -> Result<Value> {
    let (shape, rows, columns) = (call.shape(0)?, call.positive("K")?, call.positive("N")?);
    ensure!(shape.last() == Some(&rows), "{shape:?} cannot be multiplied by [{rows}, {columns}]");
    call.result(with_last(call, |_| columns)?)
}

fn gather_blocks(call: &Call<'_>) -> Result<Value> {
    // A table of bytes holds several elements in each.
    let is_packed = call.input(0)?.element == value::UINT8;
    let bits = call.attribute("bits").map_or(Ok(4), |_| call.positive("bits"))?;
    ensure!(!is_packed || bits <= 8, "`bits` is {bits}, but its table holds bytes");
    let table =
        with_last(call, |size| if is_packed { size.saturating_mul(8 / bits) } else { size })?;
    let axis = crate::graph::axis(call.int("gather_axis").unwrap_or(0), table.len())?;
    let shape = [&table[..axis], call.shape(1)?, &table[axis + 1..]].concat();
    Value::new(call.input(2)?.element, shape)
}

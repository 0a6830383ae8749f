//! Attention, in the standard's form and in ONNX Runtime's.

use anyhow::{Context, Result, bail, ensure};

use super::call::{self, Call};
use crate::onnx::value::{self, Value};

/// Queries, keys or values.
#[derive(Clone, Copy)]
struct Heads {
    batch: u64,
    count: u64,
    length: u64,
    size: u64,
}

impl Heads {
    /// An input of `[batch, heads, length, size]`, or of `[batch, length, heads * size]` with the
    /// heads in the attribute `count`.
    fn of(call: &Call<'_>, index: usize, count: &str) -> Result<Self> {
        match *call.shape(index)? {
            [batch, count, length, size] => Ok(Self { batch, count, length, size }),
            [batch, length, hidden] => {
                let count = call.positive(count)?;
                Ok(Self { batch, count, length, size: head_size(hidden, count)? })
            }
            ref other => bail!("input {index} is {other:?}, but must have 3 or 4 dimensions"),
        }
    }

    /// With the length of the cache at input `past` added, if there is one.
    fn after(self, call: &Call<'_>, past: usize) -> Result<Self> {
        let cached = call.optional(past).map(|_| call.dimensions::<4>(past)).transpose()?;
        Ok(Self { length: self.length + cached.map_or(0, |shape| shape[2]), ..self })
    }

    fn apart(self) -> Vec<u64> {
        vec![self.batch, self.count, self.length, self.size]
    }

    fn joined(self) -> Vec<u64> {
        vec![self.batch, self.length, self.count.saturating_mul(self.size)]
    }
}

fn head_size(hidden: u64, heads: u64) -> Result<u64> {
    ensure!(hidden.is_multiple_of(heads), "{hidden} channels do not make {heads} heads");
    Ok(hidden / heads)
}

fn check_heads(queries: Heads, keys: Heads) -> Result<()> {
    let (query, key) = (queries.size, keys.size);
    ensure!(query == key, "the channels do not match: a query has {query}, but a key {key}");
    Ok(())
}

fn results<const N: usize>(call: &Call<'_>, shapes: [Vec<u64>; N]) -> Result<Vec<Value>> {
    shapes.into_iter().map(|shape| call.result(shape)).collect()
}

/// The standard `Attention`: the result, both caches and the scores.
pub fn standard(call: &Call<'_>) -> Result<Vec<Value>> {
    let queries = Heads::of(call, 0, "q_num_heads")?;
    let keys = Heads::of(call, 1, "kv_num_heads")?.after(call, 4)?;
    let values = Heads::of(call, 2, "kv_num_heads")?.after(call, 5)?;
    check_heads(queries, keys)?;
    let result = Heads { size: values.size, ..queries };
    let result = if call.shape(0)?.len() == 3 { result.joined() } else { result.apart() };
    let scores = Heads { size: keys.length, ..queries };
    let mut outputs = results(call, [result, keys.apart(), values.apart(), scores.apart()])?;
    outputs[2].element = call.input(2)?.element;
    Ok(outputs)
}

/// `MultiHeadAttention`, with the same outputs.
pub fn multi_head(call: &Call<'_>) -> Result<Vec<Value>> {
    let (queries, keys, values) = match (call.shape(0)?, call.optional(1).map(|it| &it.shape[..])) {
        (&[batch, length, count, _, size], _) => {
            let all = Heads { batch, count, length, size };
            (all, all, all)
        }
        (_, Some(&[batch, length, count, _, size])) => {
            let both = Heads { batch, count, length, size };
            (Heads::of(call, 0, "num_heads")?, both, both)
        }
        _ => {
            let heads = |index| Heads::of(call, index, "num_heads");
            (heads(0)?, heads(1)?, heads(2)?)
        }
    };
    check_heads(queries, keys)?;
    let result = Heads { size: values.size, ..queries }.joined();
    // With the past length as an input, each cache is a buffer that keeps its size.
    if call.optional(8).is_some() {
        return results(call, [result, call.shape(6)?.into(), call.shape(7)?.into()]);
    }
    let (keys, values) = (keys.after(call, 6)?, values.after(call, 7)?);
    let scores = Heads { size: keys.length, ..queries };
    results(call, [result, keys.apart(), values.apart(), scores.apart()])
}

/// `GroupQueryAttention`: the result, and both caches.
pub fn grouped(call: &Call<'_>) -> Result<Vec<Value>> {
    let [batch, length, hidden] = call.dimensions(0)?;
    let (count, shared) = (call.positive("num_heads")?, call.positive("kv_num_heads")?);
    // With no keys, the first input holds the keys and the values too.
    let packed = if call.optional(1).is_some() { 0 } else { shared.saturating_mul(2) };
    let size = head_size(hidden, count.saturating_add(packed))?;
    let mut outputs = vec![call.result(Heads { batch, count, length, size }.joined())?];
    for past in [3, 4] {
        let empty = call.result(Heads { batch, count: shared, length: 0, size }.apart())?;
        let Value { element, mut shape, .. } = call.optional(past).cloned().unwrap_or(empty);
        // A cache that is long enough already is updated in place.
        let length = shape.get_mut(2).context("a cache must have 4 dimensions")?;
        if !call.flag("sliding_window_cache") {
            *length = call::size(call.scalar(6)? as i128)?.max(*length);
        }
        outputs.push(Value::new(element, shape)?);
    }
    Ok(outputs)
}

/// ONNX Runtime's `Attention` and `QAttention`, which project their input themselves: the result,
/// and one cache. `past` is the cache's place among the inputs.
pub fn projecting(call: &Call<'_>, past: usize) -> Result<Vec<Value>> {
    let ([batch, length, inputs], [rows, columns]) = (call.dimensions(0)?, call.dimensions(1)?);
    ensure!(inputs == rows, "the channels do not match: its weights take {rows}, not {inputs}");
    let hidden = call.sizes("qkv_hidden_sizes", 3, columns / 3)?[2];
    let count = call.positive("num_heads")?;
    let size = head_size(hidden, count)?;
    let cached = call.optional(past).map(|_| call.dimensions::<5>(past)).transpose()?;
    let added = if call.flag("past_present_share_buffer") { 0 } else { length };
    let total = cached.map_or(0, |shape| shape[3]) + added;
    // The bias is in floats even if the input is quantised.
    let element = call.optional(2).map_or(call.input(0)?.element, |bias| bias.element);
    let shapes = [vec![batch, length, hidden], vec![2, batch, count, total, size]];
    shapes.into_iter().map(|shape| Value::new(element, shape)).collect()
}

/// `EmbedLayerNormalization` and its quantised form: the result, each mask's length, and the sum
/// before it is normalised.
pub fn embedding(call: &Call<'_>) -> Result<Vec<Value>> {
    let ([batch, length], [_, hidden]) = (call.dimensions(0)?, call.dimensions(2)?);
    let element = Some(call.input(2)?.element).filter(|element| element.is_float());
    let result = Value::new(element.unwrap_or(value::FLOAT), vec![batch, length, hidden])?;
    Ok(vec![result.clone(), Value::new(value::INT32, vec![batch])?, result])
}

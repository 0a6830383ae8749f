//! Matrix products and recurrent layers.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::arithmetic::{broadcast, check_spreads};
use super::call::{Call, Inferred};
use crate::graph::Kind;
use crate::onnx::value::{self, Value};

/// With the attributes that ONNX Runtime's `FusedMatMul` adds.
pub fn mat_mul(call: &Call<'_>) -> Result<Inferred> {
    let transposed = [call.flag("transA"), call.flag("transB")];
    let rotated = [call.flag("transBatchA"), call.flag("transBatchB")];
    let factor = |index: usize| -> Result<_> {
        let mut shape = call.shape(index)?.to_vec();
        if let Some(rows) = shape.len().checked_sub(2) {
            shape[..=rows].rotate_left(rotated[index].into());
            shape[rows..].rotate_left(transposed[index].into());
        }
        Ok(shape)
    };
    let value = call.result(product(&factor(0)?, &factor(1)?)?)?;
    check_spreads(call, 2, &value.shape)?;
    let kind = Kind::MatMul { transposed, scale: call.float("alpha").unwrap_or(1.0) };
    let is_plain = rotated == [false; 2] && call.float("beta").is_none_or(|beta| beta == 1.0);
    Ok(value.by(is_plain.then_some(kind), 3))
}

/// The shape that NumPy's `matmul` gives.
fn product(a: &[u64], b: &[u64]) -> Result<Vec<u64>> {
    let (a_batch, rows, a_inner) = match *a {
        [] => bail!("a factor is a scalar"),
        [inner] => (&[][..], None, inner),
        [ref batch @ .., rows, inner] => (batch, Some(rows), inner),
    };
    let (b_batch, b_inner, columns) = match *b {
        [] => bail!("a factor is a scalar"),
        [inner] => (&[][..], inner, None),
        [ref batch @ .., inner, columns] => (batch, inner, Some(columns)),
    };
    ensure!(a_inner == b_inner, "{a:?} cannot be multiplied by {b:?}");
    let batch = broadcast(a_batch, b_batch)?;
    Ok(batch.into_iter().chain(rows).chain(columns).collect())
}

pub fn einsum(call: &Call<'_>) -> Result<Value> {
    let equation = String::from_utf8_lossy(call.text("equation")).replace(' ', "");
    let equation = equation.replace("...", ".");
    let (terms, result) = equation.split_once("->").unzip();
    // For each letter, its dimension and how often it occurs. The ellipsis may cover several.
    let mut letters = BTreeMap::<char, (Vec<u64>, usize)>::new();
    for (index, term) in terms.unwrap_or(&equation).split(',').enumerate() {
        let mut shape = call.shape(index)?;
        let misfit = || format!("the equation does not fit input {index}");
        let ellipsis = (shape.len() + 1).checked_sub(term.len()).with_context(misfit)?;
        for letter in term.chars() {
            let len = if letter == '.' { ellipsis } else { 1 };
            let (sizes, count) = letters.entry(letter).or_default();
            *sizes = broadcast(sizes, shape.split_off(..len).with_context(misfit)?)?;
            *count += 1;
        }
        ensure!(shape.is_empty(), misfit());
    }
    let implied = letters.iter().filter(|&(&letter, &(_, count))| letter == '.' || count == 1);
    let result = result.map_or_else(|| implied.map(|(letter, _)| letter).collect(), str::to_owned);
    ensure!(result.len() <= letters.len() + 1, "the equation's result repeats a letter");
    let mut shape = Vec::new();
    for letter in result.chars() {
        match letters.get(&letter) {
            Some((sizes, _)) => shape.extend(sizes),
            None => ensure!(letter == '.', "no input has the letter {letter:?}"),
        }
    }
    call.result(shape)
}

pub fn dynamic_quantize(call: &Call<'_>) -> Result<Vec<Value>> {
    Ok(vec![
        Value::new(value::UINT8, call.shape(0)?.into())?,
        Value::new(value::FLOAT, Vec::new())?,
        Value::new(value::UINT8, Vec::new())?,
    ])
}

/// `inner` is the axis of each matrix of weights that its product sums over.
pub fn recurrent(call: &Call<'_>, inner: usize) -> Result<Vec<Value>> {
    let ([first, second, found], wanted) = (call.dimensions(0)?, call.dimensions::<3>(1)?[inner]);
    ensure!(found == wanted, "the channels do not match: its weights take {wanted}, not {found}");
    let recurrence = call.dimensions::<3>(2)?;
    let (directions, hidden) = (recurrence[0], recurrence[inner]);
    let (sequence, state) = if call.flag("layout") {
        (vec![first, second, directions, hidden], vec![first, directions, hidden])
    } else {
        (vec![first, directions, second, hidden], vec![directions, second, hidden])
    };
    [sequence, state.clone(), state].into_iter().map(|shape| call.result(shape)).collect()
}

pub fn determinant(call: &Call<'_>) -> Result<Value> {
    let [batch @ .., _, _] = call.shape(0)? else { bail!("its input is not a matrix") };
    call.result(batch.into())
}

/// The loss, and the log probabilities that `SoftmaxCrossEntropyLoss` may give too.
pub fn loss(call: &Call<'_>) -> Result<Vec<Value>> {
    let shape = if call.text("reduction") == b"none" { call.shape(1)? } else { &[] };
    Ok(vec![call.result(shape.into())?, call.result(call.shape(0)?.into())?])
}

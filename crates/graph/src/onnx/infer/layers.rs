//! Matrix products, and layers with several outputs.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::arithmetic::broadcast;
use super::call::Call;
use crate::onnx::value::{DataType, Value};

/// `right` is the index of the second factor among the inputs.
pub fn mat_mul(call: &Call<'_>, right: usize, data_type: DataType) -> Result<Value> {
    let (a, b) = (call.shape(0)?, call.shape(right)?);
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
    Value::new(data_type, batch.into_iter().chain(rows).chain(columns).collect())
}

pub fn gemm(call: &Call<'_>) -> Result<Value> {
    let factor = |index, transposed| match *call.shape(index)? {
        [rows, columns] if call.flag(transposed) => Ok(vec![columns, rows]),
        ref other if call.flag(transposed) => bail!("{other:?} is not a matrix"),
        ref other => Ok(other.to_vec()),
    };
    let (a, b) = (factor(0, "transA")?, factor(1, "transB")?);
    match (&a[..], &b[..]) {
        ([rows @ .., inner], &[b_inner, columns]) if *inner == b_inner => {
            call.like_first([rows, &[columns]].concat())
        }
        _ => bail!("{a:?} cannot be multiplied by {b:?}"),
    }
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
    call.like_first(shape)
}

pub fn dropout(call: &Call<'_>) -> Result<Vec<Value>> {
    let shape = call.shape(0)?;
    Ok(vec![call.like_first(shape.into())?, Value::new(DataType::BOOL, shape.into())?])
}

pub fn dynamic_quantize(call: &Call<'_>) -> Result<Vec<Value>> {
    Ok(vec![
        Value::new(DataType::UINT8, call.shape(0)?.into())?,
        Value::new(DataType::FLOAT, Vec::new())?,
        Value::new(DataType::UINT8, Vec::new())?,
    ])
}

pub fn layer_normalization(call: &Call<'_>) -> Result<Vec<Value>> {
    let mut reduced = call.shape(0)?.to_vec();
    reduced[call.axis(-1)?..].fill(1);
    let statistic = Value::new(call.data_type("stash_type").unwrap_or(DataType::FLOAT), reduced)?;
    Ok(vec![call.like_first(call.shape(0)?.into())?, statistic.clone(), statistic])
}

pub fn recurrent(call: &Call<'_>) -> Result<Vec<Value>> {
    let (&[first, second, _], &[directions, _, hidden]) = (call.shape(0)?, call.shape(2)?) else {
        bail!("its input and its recurrence weights must have three dimensions");
    };
    let (sequence, state) = if call.flag("layout") {
        (vec![first, second, directions, hidden], vec![first, directions, hidden])
    } else {
        (vec![first, directions, second, hidden], vec![directions, second, hidden])
    };
    [sequence, state.clone(), state].into_iter().map(|shape| call.like_first(shape)).collect()
}

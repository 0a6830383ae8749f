//! The graph that every reader makes.

mod data;
mod dependence;
mod operator;
mod tensor;

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use prost::bytes::Bytes;

pub use data::Data;
pub use dependence::Dependence;
pub use operator::{
    Attribute, Coordinates, Fill, Filter, Function, Interpolation, Kind, Operator, Reduction,
    Window,
};
pub use tensor::{Element, Numbers, Origin, Quantisation, Tensor};

use crate::{MAX_ENTRIES, MAX_NAME_BYTES, MAX_RANK};

/// A model with every shape fixed. Tensors are referred to by their index in `tensors`.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Graph {
    /// For TFLite, these start with the first subgraph's tensors, under the file's indices.
    pub tensors: Vec<Tensor>,
    /// The operators that take a step, in the model's order.
    pub operators: Vec<Operator>,
    /// What the caller provides, in the model's order.
    pub inputs: Vec<usize>,
    /// What the caller receives, in the model's order.
    pub outputs: Vec<usize>,
    /// What the user should know about how the file was read.
    pub notes: Vec<String>,
    pub(crate) file: Bytes,
}

impl Graph {
    /// The tensors that last from one run to the next.
    pub fn state(&self) -> impl Iterator<Item = usize> {
        (0..self.tensors.len()).filter(|&index| self.tensors[index].origin == Origin::State)
    }

    /// The model's file.
    pub fn file(&self) -> &[u8] {
        &self.file
    }

    /// Where `data` is in the model's file, if it is there as a kernel would read it.
    pub fn location(&self, data: &Data) -> Option<Range<usize>> {
        let Data::Stored(bytes) = data else { return None };
        let start = bytes.as_ptr().addr().checked_sub(self.file.as_ptr().addr())?;
        Some(start..start + bytes.len()).filter(|range| range.end <= self.file.len())
    }

    /// Drops the tensors that nothing refers to, and numbers the rest again.
    pub(crate) fn drop_unused_tensors(&mut self) {
        let mut is_used = vec![false; self.tensors.len()];
        self.references().for_each(|index| is_used[*index] = true);
        let count_before = |count: &mut usize, &is_used: &bool| {
            Some(std::mem::replace(count, *count + usize::from(is_used)))
        };
        let renumbered: Vec<_> = is_used.iter().scan(0, count_before).collect();
        self.references().for_each(|index| *index = renumbered[*index]);
        let mut is_used = is_used.into_iter();
        self.tensors.retain(|_| is_used.next() == Some(true));
    }

    /// Every mention of a tensor.
    pub(crate) fn references(&mut self) -> impl Iterator<Item = &mut usize> {
        let operands = self.operators.iter_mut().flat_map(|operator| {
            operator.inputs.iter_mut().chain(&mut operator.parameters).chain(&mut operator.outputs)
        });
        operands.flatten().chain(&mut self.inputs).chain(&mut self.outputs)
    }
}

/// The elements in `shape`.
pub(crate) fn elements(shape: &[u64]) -> Result<u64> {
    let rank = shape.len();
    ensure!(rank <= MAX_RANK, "it has {rank} dimensions, and the limit is {MAX_RANK}");
    // Bounding the product without its zeros bounds every partial product too.
    let product = shape
        .iter()
        .try_fold(1_i64, |product, &size| product.checked_mul(size.max(1).try_into().ok()?));
    let product = product.with_context(|| format!("the shape {shape:?} overflows 64 bits"))?;
    Ok(if shape.contains(&0) { 0 } else { product as u64 })
}

/// `plural` says what there are `count` of.
pub(crate) fn check_count(count: usize, plural: &str) -> Result<()> {
    ensure!(count <= MAX_ENTRIES, "the limit is {MAX_ENTRIES} {plural}");
    Ok(())
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    let len = name.len();
    ensure!(len <= MAX_NAME_BYTES, "a name has {len} bytes, and the limit is {MAX_NAME_BYTES}");
    Ok(())
}

/// A negative axis counts from the end.
pub(crate) fn axis(axis: i64, rank: usize) -> Result<usize> {
    let index = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
    index
        .filter(|&index| index < rank)
        .with_context(|| format!("axis {axis} is outside rank {rank}"))
}

/// `count` and a noun, for a note.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

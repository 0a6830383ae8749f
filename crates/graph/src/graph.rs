//! The neutral graph that every reader makes, and the trace that follows from it.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use vtcm_trace::{Kind, Row};

use crate::{Lifetimes, MAX_NAME_BYTES, MAX_RANK, Options};

/// Tensors, and the operators that take a step, in the model's order.
#[derive(Debug, Default)]
pub struct Graph {
    pub tensors: Vec<Tensor>,
    pub operators: Vec<Operator>,
    pub outputs: Vec<usize>,
    /// What the user should know about how the file was read.
    pub notes: Vec<String>,
}

#[derive(Debug)]
pub struct Tensor {
    pub name: String,
    pub elements: u64,
    pub element: Element,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Input,
    Constant,
    /// Keeps its value from one run of the model to the next.
    Variable,
    Computed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Integer {
        bits: u8,
    },
    Float {
        bits: u8,
    },
    /// Strings, for example, whose bytes do not follow from a shape.
    Unsized,
}

#[derive(Debug)]
pub struct Operator {
    pub name: String,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// The inputs of which no element is read after the same element of the first output is written.
    pub element_wise: Vec<usize>,
}

/// The elements in `shape`.
pub fn elements(shape: &[u64]) -> Result<u64> {
    let rank = shape.len();
    ensure!(rank <= MAX_RANK, "it has {rank} dimensions, and the limit is {MAX_RANK}");
    // Bounding the product without its zeros bounds every partial product too.
    let product = shape
        .iter()
        .try_fold(1_i64, |product, &size| product.checked_mul(size.max(1).try_into().ok()?));
    let product = product.with_context(|| format!("the shape {shape:?} overflows 64 bits"))?;
    Ok(if shape.contains(&0) { 0 } else { product as u64 })
}

pub fn check_name(name: &str) -> Result<()> {
    let len = name.len();
    ensure!(len <= MAX_NAME_BYTES, "a name has {len} bytes, and the limit is {MAX_NAME_BYTES}");
    Ok(())
}

impl Tensor {
    fn bytes(&self, options: &Options) -> Result<u64> {
        let bits = match self.element {
            Element::Integer { bits } => Some(bits),
            Element::Float { bits } => Some(options.float_bytes.map_or(bits, |bytes| bytes * 8)),
            Element::Unsized => None,
        };
        let Self { name, elements, .. } = self;
        let bits = bits.with_context(|| {
            format!(
                "the elements of {name:?} have no fixed size: plan a part of the model without it"
            )
        })?;
        let bytes = i64::try_from((u128::from(*elements) * u128::from(bits)).div_ceil(8)).ok();
        Ok(bytes.with_context(|| format!("the size of {name:?} overflows 64 bits"))? as u64)
    }
}

impl Graph {
    /// A row for each tensor that counts, in order of first use, with the tensor's index.
    pub fn rows(&self, options: &Options, lifetimes: Lifetimes) -> Result<(Vec<Row>, Vec<usize>)> {
        let counts = |tensor: &Tensor| match tensor.origin {
            Origin::Constant => options.weights,
            Origin::Variable => lifetimes == Lifetimes::Scratchpad,
            Origin::Input | Origin::Computed => true,
        };
        let (mut rows, mut tensors) = (Vec::<Row>::new(), Vec::new());
        let mut row_of = vec![None; self.tensors.len()];
        let outputs: HashSet<_> = self.outputs.iter().copied().collect();
        let mut ids = HashSet::new();
        for (operator, step) in self.operators.iter().zip(0..) {
            for &index in operator.inputs.iter().chain(&operator.outputs) {
                let tensor = &self.tensors[index];
                if !counts(tensor) {
                    continue;
                }
                if row_of[index].is_none() {
                    row_of[index] = Some(rows.len());
                    let id = unique_id(&tensor.name, index, &mut ids);
                    rows.push(Row::new(id, step..step + 1, tensor.bytes(options)?));
                    tensors.push(index);
                }
                if let Some(row) = row_of[index].map(|row| &mut rows[row])
                    && row.uses.last() != Some(&step)
                {
                    row.uses.push(step);
                    row.upper = step + 1;
                }
            }
        }

        let end = self.operators.len() as u64;
        for (row, index) in rows.iter_mut().zip(&tensors) {
            let (origin, is_output) = (self.tensors[*index].origin, outputs.contains(index));
            row.kind = match origin {
                Origin::Input | Origin::Variable => Some(Kind::Input),
                Origin::Constant => Some(Kind::Weight),
                Origin::Computed => is_output.then_some(Kind::Output),
            };
            if origin == Origin::Variable
                || (origin == Origin::Input && lifetimes == Lifetimes::Arena)
            {
                row.lower = 0;
            }
            if origin == Origin::Variable || is_output {
                row.upper = end;
            }
        }

        for (operator, step) in self.operators.iter().zip(0..) {
            let Some(&output) = operator.outputs.first() else { continue };
            let Some(heir) = row_of[output] else { continue };
            let is_free_to_take = |&input: &usize| {
                let (tensor, row) = (&self.tensors[input], row_of[input]?);
                let dies = matches!(tensor.origin, Origin::Input | Origin::Computed)
                    && !outputs.contains(&input)
                    && rows[row].upper == step + 1;
                // An input with fewer elements is broadcast, so each of them is read many times.
                let matches = tensor.elements == self.tensors[output].elements
                    && rows[row].size == rows[heir].size;
                (dies && matches).then_some(row)
            };
            if self.tensors[output].origin == Origin::Computed {
                rows[heir].alias = operator.element_wise.iter().find_map(is_free_to_take);
            }
        }
        Ok((rows, tensors))
    }
}

/// TFLite allows names to be empty or repeated. Those get the tensor's index added.
fn unique_id(name: &str, index: usize, taken: &mut HashSet<String>) -> String {
    let mut id = name.trim().to_owned();
    while id.is_empty() || !taken.insert(id.clone()) {
        id += &format!("#{index}");
    }
    id
}

//! The trace that follows from a graph.

use std::borrow::Cow;
use std::collections::HashSet;

use anyhow::{Context, Result};
use vtcm_trace::{Kind, Row};

use crate::{Element, Graph, Lifetimes, Options, Origin, Tensor};

impl Tensor {
    /// Its size, under `--float-bytes`.
    pub fn bytes(&self, options: &Options) -> Result<u64> {
        let name = &self.name;
        let element = match options.float_bytes {
            Some(bytes) if self.element.is_float() => Element::Float(bytes * 8),
            _ => self.element,
        };
        element.bits().with_context(|| {
            format!(
                "the elements of {name:?} have no fixed size: plan a part of the model without it"
            )
        })?;
        let bytes = element.bytes(self.elements());
        bytes.with_context(|| format!("the size of {name:?} overflows 64 bits"))
    }
}

impl Graph {
    /// A row for each tensor that counts, in order of first use, with the tensor's index.
    pub(crate) fn rows(
        &self,
        options: &Options,
        lifetimes: Lifetimes,
    ) -> Result<(Vec<Row>, Vec<usize>)> {
        let counts = |tensor: &Tensor| match tensor.origin {
            Origin::Constant => options.weights,
            Origin::State => lifetimes == Lifetimes::Scratchpad,
            Origin::Input | Origin::Computed => true,
        };
        let most = self.tensors.iter().filter(|tensor| counts(tensor)).count();
        let (mut rows, mut tensors) = (Vec::<Row>::with_capacity(most), Vec::with_capacity(most));
        let mut row_of = vec![None; self.tensors.len()];
        let outputs: HashSet<_> = self.outputs.iter().copied().collect();
        let mut ids = HashSet::new();
        for (operator, step) in self.operators.iter().zip(0..) {
            for index in operator.reads().chain(operator.writes()) {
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
                Origin::Input => Some(Kind::Input),
                Origin::State => Some(Kind::State),
                Origin::Constant => Some(Kind::Weight),
                Origin::Computed => is_output.then_some(Kind::Output),
            };
            if origin == Origin::State || (origin == Origin::Input && lifetimes == Lifetimes::Arena)
            {
                row.lower = 0;
            }
            if origin == Origin::State || is_output {
                row.upper = end;
            }
        }

        for (operator, step) in self.operators.iter().zip(0..) {
            let Some(output) = operator.output(0) else { continue };
            let Some(heir) = row_of[output] else { continue };
            let is_free_to_take = |&input: &usize| {
                let (tensor, row) = (&self.tensors[input], row_of[input]?);
                let dies = matches!(tensor.origin, Origin::Input | Origin::Computed)
                    && !outputs.contains(&input)
                    && rows[row].upper == step + 1;
                // An input with fewer elements is broadcast, so each of them is read many times.
                let matches = tensor.elements() == self.tensors[output].elements()
                    && rows[row].size == rows[heir].size;
                (dies && matches).then_some(row)
            };
            if self.tensors[output].origin == Origin::Computed {
                let mut inputs = operator.inputs.iter().take(operator.in_place_inputs).flatten();
                rows[heir].alias = inputs.find_map(is_free_to_take);
            }
        }
        Ok((rows, tensors))
    }

    /// What a trace with no weights leaves out. A mask that is made from shapes can be the largest
    /// tensor of all.
    pub(crate) fn note_on_weights(&self, options: &Options) -> Option<String> {
        let read = self.operators.iter().flat_map(|operator| operator.reads());
        let (bytes, name) = (read.map(|index| &self.tensors[index]))
            .filter(|tensor| tensor.origin == Origin::Constant)
            .filter_map(|tensor| Some((tensor.bytes(options).ok()?, &tensor.name)))
            .max_by_key(|&(bytes, _)| bytes)?;
        Some(format!(
            "weights are left out: --weights counts them. The largest is {name:?}, of {bytes} B"
        ))
    }
}

/// Names may be empty or repeated. Those get the tensor's index added. A NUL or a carriage return
/// would not be read back from a trace, so it is spelled out.
fn unique_id<'a>(name: &'a str, index: usize, taken: &mut HashSet<Cow<'a, str>>) -> String {
    let mut id = Cow::from(name.trim());
    if id.contains(['\0', '\r']) {
        id = id.replace('\0', r"\0").replace('\r', r"\r").into();
    }
    while id.is_empty() || !taken.insert(id.clone()) {
        *id.to_mut() += &format!("#{index}");
    }
    id.into_owned()
}

//! A trace's rows as the library's tensors.

use std::collections::BTreeMap;

use anyhow::Result;
use vtcm::plan::Tensor;
use vtcm_model::Source;
use vtcm_trace::{Row, Trace};

use crate::text;

pub struct Model {
    pub source: Source,
    /// One for each row.
    pub tensors: Vec<Tensor>,
    /// The bytes alive from each step at which that changes, in step order.
    pub loads: Vec<(usize, usize)>,
}

impl Model {
    pub fn new(source: Source, default_align: usize) -> Result<Self> {
        let trace = &source.trace;
        let mut total = 0_isize;
        let mut tensors = Vec::with_capacity(trace.rows().len());
        for row in trace.rows() {
            let overflow = || trace.error_at(row, "the aligned sizes overflow the address space");
            let tensor = tensor(row, default_align).ok_or_else(overflow)?;
            total = total.checked_add_unsigned(tensor.footprint()).ok_or_else(overflow)?;
            tensors.push(tensor);
        }
        Ok(Self { loads: loads(tensors.iter().copied()), source, tensors })
    }

    pub fn trace(&self) -> &Trace {
        &self.source.trace
    }

    pub fn row(&self, tensor: usize) -> &Row {
        &self.trace().rows()[tensor]
    }

    /// The tensors that take space at `step`, each with its footprint.
    pub fn alive(&self, step: usize) -> Vec<(usize, usize)> {
        let tensors = self.tensors.iter().enumerate();
        let alive =
            tensors.filter(|(_, tensor)| tensor.steps().contains(&step) && tensor.size() > 0);
        alive.map(|(index, tensor)| (index, tensor.footprint())).collect()
    }

    /// What the user should know about how the trace was read.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.source.notes.clone();
        let rows = self.trace().rows().iter().filter(|row| row.has_gaps).count();
        if rows > 0 {
            let rows = text::count(rows, "row");
            notes.push(format!(
                "gaps are treated as occupied ({rows}), except in bounds and proofs"
            ));
        }
        // A misspelt `alignment` or `offset` changes the verdict. minimalloc's `hint` cannot.
        let unknown =
            self.trace().unknown_columns().filter(|name| !name.eq_ignore_ascii_case("hint"));
        let unknown: Vec<_> = unknown.map(text::printable).collect();
        if !unknown.is_empty() {
            let columns = text::count(unknown.len(), "unknown column");
            notes.push(format!("ignored {columns}: {}", unknown.join(", ")));
        }
        notes
    }

    pub fn csv(&self, offsets: &[usize]) -> Result<Vec<u8>> {
        let offsets: Vec<u64> = offsets.iter().map(|&offset| offset as u64).collect();
        let mut bytes = Vec::new();
        self.trace().write(&offsets, &mut bytes)?;
        Ok(bytes)
    }
}

fn tensor(row: &Row, default_align: usize) -> Option<Tensor> {
    let word = |value: u64| usize::try_from(value).ok();
    let align = row.alignment.map_or(Some(default_align), word)?;
    // A row's own alignment must not cost more padding than the default would.
    let tensor = Tensor::new(word(row.lower)?..word(row.upper)?, word(row.size)?)
        .align_to(align)
        .pad_to(gcd(align, default_align));
    row.offset.map_or(Some(tensor), |pin| Some(tensor.pin_at(word(pin)?)))
}

pub fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The step with the most bytes alive, and those bytes. Of equal steps, the first.
pub fn busiest(loads: &[(usize, usize)]) -> (usize, usize) {
    loads.iter().copied().rev().max_by_key(|&(_, load)| load).unwrap_or_default()
}

pub fn loads(tensors: impl Iterator<Item = Tensor>) -> Vec<(usize, usize)> {
    let mut born_and_dead = BTreeMap::<usize, (usize, usize)>::new();
    for tensor in tensors {
        born_and_dead.entry(tensor.steps().start).or_default().0 += tensor.footprint();
        born_and_dead.entry(tensor.steps().end).or_default().1 += tensor.footprint();
    }
    let mut load = 0;
    let after = |(step, (born, dead))| {
        load = load + born - dead;
        (step, load)
    };
    born_and_dead.into_iter().map(after).collect()
}

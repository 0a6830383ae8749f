//! A trace's rows as the library's tensors.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use vtcm::plan::Tensor;
use vtcm_trace::{Row, Trace};

pub struct Model {
    pub trace: Trace,
    /// One for each row.
    pub tensors: Vec<Tensor>,
    /// The bytes alive from each step at which that changes, in step order.
    pub loads: Vec<(usize, usize)>,
}

impl Model {
    pub fn read(path: &Path, default_align: usize) -> Result<Self> {
        let trace = Trace::read(path)?;
        let mut total = 0_isize;
        let mut tensors = Vec::with_capacity(trace.rows().len());
        for row in trace.rows() {
            let overflow = || trace.error_at(row, "the aligned sizes overflow the address space");
            let tensor = tensor(row, default_align).ok_or_else(overflow)?;
            total = total.checked_add_unsigned(tensor.footprint()).ok_or_else(overflow)?;
            tensors.push(tensor);
        }
        Ok(Self { loads: loads(&tensors), trace, tensors })
    }

    pub fn row(&self, tensor: usize) -> &Row {
        &self.trace.rows()[tensor]
    }

    /// The step with the most bytes alive, and those bytes. Of equal steps, the first.
    pub fn busiest(&self) -> (usize, usize) {
        self.loads.iter().copied().rev().max_by_key(|&(_, load)| load).unwrap_or_default()
    }

    /// What the user should know about how the trace was read.
    pub fn notes(&self) -> Vec<String> {
        let rows = self.trace.rows().iter().filter(|row| row.has_gaps).count();
        let note = format!(
            "gaps are treated as occupied ({}), so the bound and any proof hold for the trace \
             without them",
            crate::text::count(rows, "row")
        );
        (rows > 0).then_some(note).into_iter().collect()
    }

    pub fn csv(&self, offsets: &[usize]) -> Result<Vec<u8>> {
        let offsets: Vec<u64> = offsets.iter().map(|&offset| offset as u64).collect();
        let mut bytes = Vec::new();
        self.trace.write(&offsets, &mut bytes)?;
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

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn loads(tensors: &[Tensor]) -> Vec<(usize, usize)> {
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

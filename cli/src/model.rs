//! A trace's rows as the library's tensors.

use std::ops::Range;

use anyhow::Result;
use vtcm::plan::Tensor;
use vtcm_graph::Source;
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
    pub fn new(mut source: Source, default_align: usize, in_place: bool) -> Result<Self> {
        let mut tensors = vtcm_schedule::tensors(&source.trace, default_align)?;
        if in_place {
            let rows = source.trace.rows();
            let declined = vtcm_schedule::share_in_place(rows, &mut tensors);
            source.notes.extend(sharing_note(rows, &declined));
        }
        Ok(Self { loads: loads(tensors.iter().copied()), source, tensors })
    }

    pub fn trace(&self) -> &Trace {
        &self.source.trace
    }

    pub fn shares_in_place(&self) -> bool {
        self.tensors.iter().any(|tensor| tensor.donor().is_some())
    }

    pub fn row(&self, tensor: usize) -> &Row {
        &self.trace().rows()[tensor]
    }

    /// The tensors that take space at `step`, each with its footprint.
    pub fn alive(&self, step: usize) -> Vec<(usize, usize)> {
        let tensors = self.tensors.iter().enumerate();
        let alive =
            tensors.filter(|(_, tensor)| own_steps(tensor).contains(&step) && tensor.size() > 0);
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
        let (unread, unknown): (Vec<_>, Vec<_>) =
            unknown.map(text::printable).partition(|it| flag_for(it).is_some());
        if !unread.is_empty() {
            let flagged = |name: &String| Some(format!("`{name}` (read by {})", flag_for(name)?));
            notes.push(format!(
                "ignored {}",
                Vec::from_iter(unread.iter().filter_map(flagged)).join(", ")
            ));
        }
        if !unknown.is_empty() {
            let columns = text::count(unknown.len(), "unknown column");
            notes.push(format!("ignored {columns}: {}", unknown.join(", ")));
        }
        notes
    }

    pub fn csv(&self, offsets: &[usize]) -> Result<Vec<u8>> {
        let offsets: Vec<u64> = offsets.iter().map(|&offset| offset as u64).collect();
        Ok(self.trace().to_csv(&offsets)?)
    }
}

/// The flag under which an optional column is read.
fn flag_for(column: &str) -> Option<&'static str> {
    match &*column.to_lowercase() {
        "uses" | "kind" => Some("--spill"),
        "alias" => Some("--in-place"),
        _ => None,
    }
}

fn sharing_note(rows: &[Row], declined: &[(usize, &str)]) -> Option<String> {
    if rows.iter().all(|row| row.alias.is_none()) {
        return Some("no row has an alias, so --in-place shares nothing".into());
    }
    let &(first, reason) = declined.first()?;
    let (row, count) = (&rows[first], text::count(declined.len(), "row"));
    let alias = &rows[row.alias?].id;
    Some(format!("{count} did not share in place, such as {:?}: {alias:?} {reason}", row.id))
}

/// The steps at which a tensor adds to the load. At its first, it may have its donor's bytes.
pub fn own_steps(tensor: &Tensor) -> Range<usize> {
    tensor.steps().start + usize::from(tensor.donor().is_some())..tensor.steps().end
}

/// The step with the most bytes alive, and those bytes. Of equal steps, the first.
pub fn busiest(loads: &[(usize, usize)]) -> (usize, usize) {
    loads.iter().copied().rev().max_by_key(|&(_, load)| load).unwrap_or_default()
}

pub fn loads(tensors: impl Iterator<Item = Tensor>) -> Vec<(usize, usize)> {
    let changes = tensors.flat_map(|it| {
        [(own_steps(&it).start, it.footprint()), (it.steps().end, it.footprint().wrapping_neg())]
    });
    let mut changes: Vec<_> = changes.collect();
    changes.sort_unstable_by_key(|&(step, _)| step);
    let mut load = 0_usize;
    let after = |together: &[(usize, usize)]| {
        load = together.iter().fold(load, |load, &(_, change)| load.wrapping_add(change));
        (together[0].0, load)
    };
    changes.chunk_by(|a, b| a.0 == b.0).map(after).collect()
}

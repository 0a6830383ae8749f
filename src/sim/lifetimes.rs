//! Finds the tensors of an arena that die between two steps, without looking at the others.

use core::ops::Range;
use std::collections::BTreeMap;
use std::vec::Vec;

use super::memory::Addresses;
use crate::hook::Lifetime;

pub(super) struct Lifetimes {
    by_start: Vec<Lifetime>,
    by_end: Vec<Lifetime>,
    /// For each tensor that is in place of another: the end of its steps, by address and first step.
    heirs: BTreeMap<(usize, usize), usize>,
}

impl Lifetimes {
    pub(super) fn new(tensors: impl Iterator<Item = Lifetime>) -> Self {
        let mut by_start = Vec::from_iter(tensors.filter(|tensor| !tensor.bytes.is_empty()));
        by_start.sort_by_key(|tensor| tensor.steps.start);
        let mut by_end = by_start.clone();
        by_end.sort_by_key(|tensor| tensor.steps.end);
        let heirs = by_end.iter().filter(|tensor| tensor.is_in_place);
        let heirs = heirs.map(|heir| ((heir.bytes.start, heir.steps.start), heir.steps.end));
        Self { heirs: heirs.collect(), by_start, by_end }
    }

    /// The bytes of the tensors that are alive at `before`, and not at `step`.
    pub(super) fn dead(&self, before: usize, step: usize) -> Vec<Addresses> {
        let passed = if before < step {
            between(&self.by_end, before..step, |steps| steps.end)
        } else {
            between(&self.by_start, step..before, |steps| steps.start)
        };
        let dead = passed.iter().filter(|tensor| tensor.steps.contains(&before));
        dead.map(|tensor| tensor.bytes.clone())
            .filter(|it| !self.has_heir(it.start, step))
            .collect()
    }

    /// Whether a tensor that took over the bytes at `addr` is alive at `step`.
    fn has_heir(&self, addr: usize, step: usize) -> bool {
        self.heirs.range((addr, 0)..=(addr, step)).next_back().is_some_and(|(_, &end)| step < end)
    }
}

/// The `sorted` tensors whose `key` is over the start of `range`, and at most its end.
fn between(
    sorted: &[Lifetime],
    range: Range<usize>,
    key: fn(&Range<usize>) -> usize,
) -> &[Lifetime] {
    let up_to = |step| sorted.partition_point(|tensor| key(&tensor.steps) <= step);
    &sorted[up_to(range.start)..up_to(range.end)]
}

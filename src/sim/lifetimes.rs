//! Finds the tensors of an arena that die between two steps, without looking at the others.

use core::ops::Range;
use std::collections::BTreeMap;
use std::vec::Vec;

use super::addresses::Addresses;
use crate::hook::Lifetime;

/// The lifetimes of each arena that is being stepped through.
#[derive(Default)]
pub(super) struct Arenas {
    all: BTreeMap<[usize; 2], Lifetimes>,
    /// The one that stepped last.
    latest: Option<[usize; 2]>,
}

/// What becomes of tensors' bytes as an arena goes to a step.
#[derive(Default)]
pub(super) struct Change {
    /// Their tensors' lives end.
    pub(super) dead: Vec<Addresses>,
    /// Nobody may touch them from now on, unless they are also `allowed`.
    pub(super) barred: Vec<Addresses>,
    pub(super) allowed: Vec<Addresses>,
}

impl Arenas {
    /// What dies between `before` and `step`, and if it `finds_bars`, what is barred and allowed. It reads
    /// `tensors` once for each arena, which is new if there is no step before.
    pub(super) fn step(
        &mut self,
        arena: [usize; 2],
        tensors: impl Iterator<Item = Lifetime>,
        before: Option<usize>,
        step: usize,
        finds_bars: bool,
    ) -> Change {
        if self.latest.replace(arena) == Some(arena) && before == Some(step) {
            return Change::default();
        }
        if before.is_none() {
            self.all.remove(&arena);
        }
        let lifetimes = self.all.entry(arena).or_insert_with(|| Lifetimes::new(tensors));
        let dead = before.map(|before| lifetimes.dead(before, step)).unwrap_or_default();
        let all = || lifetimes.by_start.iter().map(|tensor| tensor.bytes.clone()).collect();
        let (barred, allowed) = match before {
            _ if !finds_bars => Default::default(),
            _ if lifetimes.is_over(step) => (Vec::new(), all()),
            Some(before) if before < step => (dead.clone(), lifetimes.born(before, step)),
            // Another arena's tensors may have died in these bytes meanwhile.
            Some(before) if before == step => (Vec::new(), alive(&lifetimes.by_start, step)),
            // A run starts.
            _ => (all(), alive(&lifetimes.by_start, step)),
        };
        Change { dead, barred, allowed }
    }

    /// Forgets the arenas that start in `freed`.
    pub(super) fn forget(&mut self, freed: &Addresses) {
        while let Some((&arena, _)) = self.all.range([freed.start, 0]..[freed.end, 0]).next() {
            self.all.remove(&arena);
        }
    }
}

struct Lifetimes {
    by_start: Vec<Lifetime>,
    by_end: Vec<Lifetime>,
    /// For each tensor that is in place of another: the end of its steps, by address and first step.
    heirs: BTreeMap<(usize, usize), usize>,
}

impl Lifetimes {
    fn new(tensors: impl Iterator<Item = Lifetime>) -> Self {
        let mut by_start = Vec::from_iter(tensors.filter(|tensor| !tensor.bytes.is_empty()));
        by_start.sort_by_key(|tensor| tensor.steps.start);
        let mut by_end = by_start.clone();
        by_end.sort_by_key(|tensor| tensor.steps.end);
        let heirs = by_end.iter().filter(|tensor| tensor.is_in_place);
        let heirs = heirs.map(|heir| ((heir.bytes.start, heir.steps.start), heir.steps.end));
        Self { heirs: heirs.collect(), by_start, by_end }
    }

    /// The bytes of the tensors that are alive at `before`, and not at `step`.
    fn dead(&self, before: usize, step: usize) -> Vec<Addresses> {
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

    /// The bytes of the tensors that are alive at `step`, and not at the earlier step `before`.
    fn born(&self, before: usize, step: usize) -> Vec<Addresses> {
        alive(between(&self.by_start, before..step, |steps| steps.start), step)
    }

    /// Whether `step` is past the last at which a tensor is alive.
    fn is_over(&self, step: usize) -> bool {
        self.by_end.last().is_none_or(|last| last.steps.end <= step)
    }

    /// Whether a tensor that took over the bytes at `addr` is alive at `step`.
    fn has_heir(&self, addr: usize, step: usize) -> bool {
        self.heirs.range((addr, 0)..=(addr, step)).next_back().is_some_and(|(_, &end)| step < end)
    }
}

/// The bytes of those of `tensors` that are alive at `step`.
fn alive(tensors: &[Lifetime], step: usize) -> Vec<Addresses> {
    tensors.iter().filter(|it| it.steps.contains(&step)).map(|it| it.bytes.clone()).collect()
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

#[cfg(test)]
mod tests {
    use super::{Arenas, Lifetime, Lifetimes, between};

    /// A chain in two places, where every third tensor takes over the bytes of the one before it.
    fn chain(len: usize) -> impl Iterator<Item = Lifetime> + Clone {
        (0..len).map(|index| {
            let start = (index - index / 3) % 2 * 128;
            let is_in_place = index % 3 == 0 && index != 0;
            Lifetime { steps: index..index + 2, bytes: start..start + 128, is_in_place }
        })
    }

    #[test]
    fn the_dead_are_those_that_a_full_search_finds() {
        let (all, lifetimes) = (chain(12), Lifetimes::new(chain(12)));
        for (before, step) in (0..15).flat_map(|before| (0..15).map(move |step| (before, step))) {
            let is_passed_on = |dead: &Lifetime| {
                (all.clone())
                    .any(|it| it.is_in_place && it.bytes == dead.bytes && it.steps.contains(&step))
            };
            let dead =
                all.clone().filter(|it| it.steps.contains(&before) && !it.steps.contains(&step));
            let expected = dead.filter(|it| !is_passed_on(it)).map(|it| it.bytes);
            assert!(expected.eq(lifetimes.dead(before, step)), "from {before} to {step}");
        }
    }

    #[test]
    fn a_run_looks_at_each_tensor_once() {
        let Lifetimes { by_end, .. } = Lifetimes::new(chain(4000));
        let looks = (0..=4000).map(|step| between(&by_end, step..step + 1, |it| it.end).len());
        assert_eq!(looks.sum::<usize>(), 4000);

        let (mut arenas, mut reads) = (Arenas::default(), 0);
        for step in 0..4000_usize {
            arenas.step(
                [0, 0],
                chain(4000).inspect(|_| reads += 1),
                step.checked_sub(1),
                step,
                false,
            );
        }
        assert_eq!(reads, 4000);
    }
}

//! Dynamic programming over the overloads in time order.
//!
//! A state is the set of paid charges that later overloads can still use. Few tensors of a network
//! are alive at once, so there are few states. If there are too many, only the cheapest go on.

use std::collections::HashSet;

use super::{Cover, Overload};

/// Roughly the steps of work that one run may take.
const WORK: usize = 1 << 27;
const MOST_STATES: usize = 1024;
/// How many of the cheapest states each of the others is compared with.
const RIVALS: usize = 8;

#[derive(Clone, Default)]
struct State {
    cost: u128,
    /// Sorted.
    paid: Vec<usize>,
    /// Its latest entry in the history.
    latest: Option<usize>,
}

/// A state part of the way through an overload's waits.
#[derive(Clone)]
struct Partial {
    state: State,
    /// The bytes that must still be evicted, and those that may still be kept.
    excess: usize,
    spare: usize,
}

struct Search<'a> {
    cover: &'a Cover,
    width: usize,
    is_exact: bool,
    /// Evicted waits, each with the entry before it.
    history: Vec<(usize, Option<usize>)>,
}

/// The waits to evict, and their cost if it is proved least. `None` if the trace is too large.
pub fn solve(cover: &Cover) -> Option<(Vec<usize>, Option<u128>)> {
    let counts = cover.overloads.iter().map(|overload| overload.waits.len());
    let work = counts.map(|count| count.saturating_mul(count + 32)).fold(1, usize::saturating_add);
    let width = Some((WORK / work).min(MOST_STATES)).filter(|&width| width > 1)?;
    let mut search = Search { cover, width, is_exact: true, history: Vec::new() };

    let mut last_needed = vec![0; cover.prices.len()];
    for (index, overload) in cover.overloads.iter().enumerate() {
        let charges = overload.waits.iter().flat_map(|&wait| cover.charges(wait, overload));
        charges.for_each(|charge| last_needed[charge] = index);
    }
    let mut states = vec![State::default()];
    for (index, overload) in cover.overloads.iter().enumerate() {
        states = search.relieve(states, overload);
        states
            .iter_mut()
            .for_each(|state| state.paid.retain(|&charge| last_needed[charge] > index));
        states = search.best_of(states);
    }

    let best = states.first()?;
    let entries = std::iter::successors(best.latest, |&entry| search.history[entry].1);
    let order = entries.map(|entry| search.history[entry].0).collect();
    Some((order, search.is_exact.then_some(best.cost)))
}

impl Search<'_> {
    /// Extends each state in every minimal way that brings `overload` within the capacity.
    fn relieve(&mut self, states: Vec<State>, overload: &Overload) -> Vec<State> {
        let cover = self.cover;
        let bytes = |&wait: &usize| cover.waits[wait].bytes;
        let is_free = |state: &State, wait| cover.charges(wait, overload).all(|it| state.has(it));
        let spare = overload.waits.iter().map(bytes).sum::<usize>() - overload.excess;
        let (mut done, mut open) = (Vec::new(), Vec::new());
        for state in states {
            let freed = overload.waits.iter().filter(|&&wait| is_free(&state, wait));
            match overload.excess.saturating_sub(freed.map(bytes).sum()) {
                0 => done.push(state),
                excess => open.push(Partial { state, excess, spare }),
            }
        }
        for wait in &overload.waits {
            for mut partial in std::mem::take(&mut open) {
                if !is_free(&partial.state, *wait) {
                    if let Some(spare) = partial.spare.checked_sub(bytes(wait)) {
                        open.push(Partial { spare, ..partial.clone() });
                    }
                    cover.charges(*wait, overload).for_each(|it| self.pay(&mut partial.state, it));
                    partial.excess = partial.excess.saturating_sub(bytes(wait));
                }
                if partial.excess == 0 { done.push(partial.state) } else { open.push(partial) }
            }
            if open.len() > self.width {
                // A byte that is evicted is usually both spilled and filled.
                open.sort_by_key(|partial| partial.state.cost + 2 * partial.excess as u128);
                open.truncate(self.width);
                self.is_exact = false;
            }
        }
        done
    }

    fn pay(&mut self, state: &mut State, charge: usize) {
        let Err(at) = state.paid.binary_search(&charge) else { return };
        state.paid.insert(at, charge);
        state.cost += self.cover.prices[charge] as u128;
        if charge < self.cover.waits.len() {
            self.history.push((charge, state.latest));
            state.latest = Some(self.history.len() - 1);
        }
    }

    /// Cheapest first, without those that a cheaper state could match at no greater cost.
    fn best_of(&mut self, mut states: Vec<State>) -> Vec<State> {
        states.sort_by_key(|state| state.cost);
        let (mut kept, mut seen) = (Vec::<State>::new(), HashSet::new());
        for state in states {
            let is_beaten_by = |rival: &State| {
                let lacking = state.paid.iter().filter(|&&charge| !rival.has(charge));
                let price: u128 = lacking.map(|&charge| self.cover.prices[charge] as u128).sum();
                rival.cost + price <= state.cost
            };
            if kept.iter().take(RIVALS).any(is_beaten_by) || !seen.insert(state.paid.clone()) {
                continue;
            }
            if kept.len() == self.width {
                self.is_exact = false;
                break;
            }
            kept.push(state);
        }
        kept
    }
}

impl State {
    fn has(&self, charge: usize) -> bool {
        self.paid.binary_search(&charge).is_ok()
    }
}

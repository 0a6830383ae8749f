//! The planner's settings, and the checks on its input.

use core::ops::ControlFlow;

use super::meter::Meter;
use super::scratch::{Table, words};
use super::sharing::Heirs;
use super::solver::Solver;
use super::timeline::{Item, Section, Timeline};
use super::{Outcome, Status, branch, greedy};
use crate::error::{Error, Result};
use crate::plan::Tensor;
use crate::plan::check::check_disjoint;

/// Finds offsets for tensors: greedy passes, then an exact search under a budget of nodes.
///
/// The same input always gives the same plan. See the [module](crate::plan) for an example.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Planner<'a> {
    tensors: &'a [Tensor],
    capacity: Option<usize>,
    budget: u64,
}

// The greedy pass borrows the search's words.
const _: () = assert!(greedy::WORDS_PER_ITEM <= branch::WORDS_PER_ITEM);

impl<'a> Planner<'a> {
    const DEFAULT_BUDGET: u64 = 2_000_000;

    /// The words of scratch that planning so many tensors needs: about 50 each. They are enough
    /// for [`Plan::check`](crate::plan::Plan::check) too.
    pub const fn scratch_len(tensors: usize) -> usize {
        // The spare records give a small problem the depth for every decision that it can take.
        let records = tensors.saturating_add(16);
        records.saturating_mul(words::<Item>() + words::<Section>() + branch::WORDS_PER_ITEM)
    }

    /// A planner that seeks the lowest peak, within 2,000,000 nodes.
    pub const fn new(tensors: &'a [Tensor]) -> Self {
        Self { tensors, capacity: None, budget: Self::DEFAULT_BUDGET }
    }

    /// Spends the budget on whether the tensors fit in `bytes`. Once that is settled, the planner
    /// looks only briefly for a lower peak.
    pub const fn with_capacity(self, bytes: usize) -> Self {
        Self { capacity: Some(bytes), ..self }
    }

    /// Limits the search to `nodes`, each of which places or takes back about one tensor. A budget
    /// of 0 leaves only the greedy passes.
    ///
    /// A node that scans more than 512 tensors counts as several, so that the budget bounds time.
    pub const fn with_budget(self, nodes: u64) -> Self {
        Self { budget: nodes, ..self }
    }

    /// Writes the best plan that it finds to `offsets`. The plan is valid whatever the
    /// [status](Outcome::status), though it may be over the capacity.
    ///
    /// `scratch` has at least [`scratch_len`](Self::scratch_len) words, of any value.
    ///
    /// # Errors
    /// [`Error::EmptyLifetime`], [`Error::ZeroAlignment`] or [`Error::PlanOverflow`] for a wrong
    /// tensor; [`Error::MisalignedOffset`] or [`Error::TensorsOverlap`] for a wrong pin;
    /// [`Error::OffsetCount`] or [`Error::TableTooSmall`] for a wrong slice; a
    /// [`PlanError`](crate::plan::PlanError) for a wrong donor.
    pub fn run(&self, offsets: &mut [usize], scratch: &mut [usize]) -> Result<Outcome> {
        self.run_with(offsets, scratch, |_| ControlFlow::Continue(()))
    }

    /// As [`run`](Self::run), and shows `progress` the outcome so far after each greedy pass, during a
    /// long one, and every few thousand nodes.
    /// If that breaks, the search ends with its best plan: this is how to give it a time limit.
    ///
    /// # Errors
    /// As for `run`.
    pub fn run_with(
        &self,
        offsets: &mut [usize],
        scratch: &mut [usize],
        mut progress: impl FnMut(&Outcome) -> ControlFlow<()>,
    ) -> Result<Outcome> {
        self.solve(offsets, scratch, &mut progress)
    }

    fn solve(
        &self,
        offsets: &mut [usize],
        mut scratch: &mut [usize],
        progress: &mut dyn FnMut(&Outcome) -> ControlFlow<()>,
    ) -> Result<Outcome> {
        let Self { tensors, capacity, budget } = *self;
        if tensors.len() != offsets.len() {
            return Err(Error::OffsetCount { tensors: tensors.len(), offsets: offsets.len() });
        }
        let needed = Self::scratch_len(tensors.len());
        if scratch.len() < needed {
            return Err(Error::TableTooSmall { needed, entries: scratch.len() });
        }
        let highest_pin = validate(tensors)?;
        check_disjoint(tensors, |index| tensors.get(index)?.pin(), scratch)?;

        let timeline = Timeline::new(tensors, Heirs::new(tensors, offsets), &mut scratch);
        for (offset, tensor) in offsets.iter_mut().zip(tensors) {
            *offset = tensor.pin().unwrap_or(0);
        }
        let outcome = Outcome {
            status: Status::Unknown,
            peak: usize::MAX,
            max_load: timeline.max_load,
            busiest_step: timeline.busiest_step,
            lower_bound: timeline.max_load.max(highest_pin),
            nodes: 0,
        };
        let meter = Meter::new(outcome, budget, progress);
        let mut solver = Solver { timeline, capacity, offsets, meter, scratch, attempts: 0 };
        solver.solve();
        Heirs::new(tensors, solver.scratch.part_mut(0..tensors.len()))
            .spread(tensors, solver.offsets);
        Ok(solver.meter.outcome)
    }
}

/// Returns the highest end of a pinned tensor.
///
/// No plan is taller than the other tensors stacked on that. With such a stack within `isize::MAX`,
/// any two offsets or sizes can be added from here on.
fn validate(tensors: &[Tensor]) -> Result<usize> {
    let (mut highest_pin, mut stacked) = (0, 0_usize);
    for (index, tensor) in tensors.iter().enumerate() {
        tensor.validate(index, tensor.pin().unwrap_or(0))?;
        match tensor.pin() {
            _ if tensor.size() == 0 => {}
            Some(pin) => highest_pin = highest_pin.max(pin + tensor.footprint()),
            None => {
                stacked = (stacked + tensor.footprint()).saturating_add(tensor.align() - 1);
            }
        }
        if isize::try_from(stacked.saturating_add(highest_pin)).is_err() {
            return Err(Error::PlanOverflow { tensor: index });
        }
    }
    Ok(highest_pin)
}

//! A schedule in the form that the library checks and runs.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use anyhow::Result;
use vtcm::plan::{self, Plan, Planner, Tensor, Use};

use crate::stays::{Stay, during};
use crate::steps::Steps;

/// The arguments of [`plan::Schedule::check`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tables {
    /// A stay starts a step early if its fill can run during that step.
    pub stays: Vec<Tensor>,
    /// Each stay's offset in VTCM.
    pub stay_offsets: Vec<usize>,
    /// Each tensor's place in DDR, which is empty if it is never there.
    pub homes: Vec<Tensor>,
    /// Each home's offset in DDR.
    pub home_offsets: Vec<usize>,
    /// In order of step.
    pub uses: Vec<(usize, Use)>,
}

impl Tables {
    pub(crate) fn new(
        steps: &Steps<'_>,
        stays: &[Stay],
        offsets: &[usize],
        uses: Vec<(usize, Use)>,
    ) -> Result<Self> {
        let homes = homes(steps, &uses);
        let (mut home_offsets, mut scratch) =
            (vec![0; homes.len()], vec![0; Planner::scratch_len(homes.len())]);
        // DDR is plentiful, so the quickest plan will do.
        Planner::new(&homes)
            .run_with(&mut home_offsets, &mut scratch, |_| ControlFlow::Break(()))?;
        let stays = stays.iter().map(|stay| stay.block).collect();
        let mut tables = Self { stays, stay_offsets: offsets.into(), homes, home_offsets, uses };
        tables.start_fills_early();
        Ok(tables)
    }

    /// Runs the library's checkers.
    pub fn check(&self) -> vtcm::Result<plan::Schedule<'_>> {
        let mut scratch = vec![0; plan::Schedule::scratch_len(self.stays.len(), self.homes.len())];
        let stays = Plan::check(&self.stays, &self.stay_offsets, &mut scratch)?;
        let homes = Plan::check(&self.homes, &self.home_offsets, &mut scratch)?;
        plan::Schedule::check(stays, homes, &self.uses, &mut scratch)
    }

    /// Starts each filled stay at the step before, if its bytes are free then and its tensor idle.
    /// A streamed step needs the engine itself.
    fn start_fills_early(&mut self) {
        let mut last_used = vec![None; self.homes.len()];
        let mut occupied = Occupied::default();
        let (mut previous, mut was_streamed) = (None, false);
        for group in self.uses.chunk_by(|a, b| a.0 == b.0) {
            let step = group[0].0;
            let bytes = |stay: usize, block: Tensor| {
                self.stay_offsets[stay]..self.stay_offsets[stay] + block.footprint()
            };
            for &(_, usage) in group {
                let Some(tensor) = usage.tensor() else { continue };
                let was_idle = last_used[tensor].replace(step) != previous;
                if let (Some((_, stay)), Some(earlier)) = (usage.filled(), previous)
                    && was_idle
                    && !was_streamed
                    && occupied.is_free(bytes(stay, self.stays[stay]), earlier)
                {
                    self.stays[stay] =
                        during(&self.stays[stay], earlier..self.stays[stay].steps().end);
                }
            }
            for stay in group.iter().filter_map(|(_, usage)| usage.stay()) {
                occupied.insert(bytes(stay, self.stays[stay]), self.stays[stay].steps().end);
            }
            previous = Some(step);
            was_streamed = group.iter().any(|(_, usage)| matches!(usage, Use::Tiles { .. }));
        }
    }
}

/// Disjoint ranges of bytes by their start, each with its end and the step at which it is free.
#[derive(Default)]
struct Occupied(BTreeMap<usize, (usize, usize)>);

impl Occupied {
    fn meeting(&self, bytes: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        let below = self.0.range(..bytes.end).rev();
        let meeting = below.take_while(move |&(_, &(end, _))| end > bytes.start);
        meeting.map(|(&start, &(_, free_at))| (start, free_at))
    }

    fn is_free(&self, bytes: Range<usize>, step: usize) -> bool {
        self.meeting(bytes).all(|(_, free_at)| free_at <= step)
    }

    /// The ranges that it meets are dead, unless they are the same bytes, shared in place.
    fn insert(&mut self, bytes: Range<usize>, mut free_at: usize) {
        if bytes.is_empty() {
            return;
        }
        for (start, other_free_at) in Vec::from_iter(self.meeting(bytes.clone())) {
            self.0.remove(&start);
            free_at = free_at.max(other_free_at);
        }
        self.0.insert(bytes.start, (bytes.end, free_at));
    }
}

fn homes(steps: &Steps<'_>, uses: &[(usize, Use)]) -> Vec<Tensor> {
    let end = steps.numbers.last().map_or(0, |last| last + 1);
    let mut homes = vec![Tensor::new(0..1, 0); steps.tensors.len()];
    let moves =
        uses.iter().filter(|(_, usage)| !matches!(usage, Use::Read { .. } | Use::Write { .. }));
    for tensor in moves.filter_map(|(_, usage)| usage.tensor()) {
        let (row, uses) = (&steps.rows[tensor], &steps.uses[tensor]);
        let first = if steps.starts_in_ddr(tensor) { 0 } else { steps.numbers[uses[0]] };
        // Outputs are read after the run. Weights, inputs and state serve the next one, or a restart.
        let last = if row.kind.is_some() || row.upper as usize >= end {
            end
        } else {
            steps.numbers[uses[uses.len() - 1]] + 1
        };
        homes[tensor] = during(&steps.tensors[tensor], first..last);
    }
    homes
}

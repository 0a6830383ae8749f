//! Tracks the inputs whose homes a run has reused, so that the next run does not read other bytes.

use core::ops::Range;

use crate::error::{PlanError, Result};
use crate::plan::{Schedule, Tensor, Use};

/// The bits of [`Inputs::rewritten`].
const TRACKED: usize = 256;

/// The inputs that have to be written again. An input is any tensor that starts in its home. State
/// is one, and a run that changes it and does not finish has overwritten it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Inputs {
    /// The latest step that has been begun since all the inputs were whole.
    reached: usize,
    /// How many of the uses may have written their homes, in a run that has not finished.
    unfinished: usize,
    /// A bit for each overwritten input that has been written again, as they are listed.
    rewritten: [u32; TRACKED / 32],
    /// Of those past the bits, a run of neighbours that have been: its first, and its end.
    neighbours: (usize, usize),
}

impl Inputs {
    /// Notes that `step` may write its homes from now on.
    pub fn begin(&mut self, step: usize) {
        self.reached = step;
    }

    /// Notes that the first `uses` of a run may have written their homes. 0 says that it finished.
    pub fn set_unfinished(&mut self, uses: usize) {
        self.unfinished = uses;
    }

    /// Each input that a run may have overwritten, with the step that did so. State can be listed
    /// for several steps.
    pub fn overwritten(self, schedule: Schedule<'_>) -> impl Iterator<Item = (usize, usize)> {
        let homes = schedule.homes().tensors().iter().enumerate();
        let reused = homes.filter(move |(_, home)| self.has_outlived(home));
        let reused = reused.filter_map(move |(tensor, _)| {
            Some((tensor, overwritten_at(schedule, tensor).filter(|&step| step <= self.reached)?))
        });
        let uses = schedule.uses().iter().take(self.unfinished);
        reused.chain(uses.filter_map(|&(step, usage)| match usage {
            Use::Update { tensor, spill: true, .. } | Use::StreamUpdate { tensor } => {
                Some((tensor, step))
            }
            _ => None,
        }))
    }

    /// Whether `home` may be an input's, and a run has gone past its end. Until then it is its own.
    fn has_outlived(&self, home: &Tensor) -> bool {
        home.steps().start == 0 && home.steps().end <= self.reached
    }

    /// Notes that the caller is writing the home of `tensor`, between two runs.
    #[inline(never)]
    pub fn rewrite(&mut self, schedule: Schedule<'_>, tensor: usize) {
        // Weights are many. Unless a failed run has changed state, they are passed over at once.
        let home = schedule.homes().tensors().get(tensor);
        if self.unfinished == 0 && !home.is_some_and(|home| self.has_outlived(home)) {
            return;
        }
        for (index, _) in self.overwritten(schedule).enumerate().filter(|(_, it)| it.0 == tensor) {
            let (first, end) = self.neighbours;
            match self.rewritten.get_mut(index / 32) {
                Some(word) => *word |= 1_u32.wrapping_shl(index as u32),
                None if index + 1 < first || end < index => self.neighbours = (index, index + 1),
                None => self.neighbours = (first.min(index), end.max(index + 1)),
            }
        }
    }

    /// Refuses a new run unless every input is whole.
    #[inline(never)]
    pub fn check(&mut self, schedule: Schedule<'_>) -> Result<()> {
        for (index, (tensor, step)) in self.overwritten(schedule).enumerate() {
            let is_rewritten = match self.rewritten.get(index / 32) {
                Some(word) => word.wrapping_shr(index as u32) & 1 != 0,
                None => (self.neighbours.0..self.neighbours.1).contains(&index),
            };
            if !is_rewritten {
                return Err(PlanError::Overwritten { tensor, step }.into());
            }
        }
        *self = Self::default();
        Ok(())
    }
}

/// The first step that writes over the home of `tensor`, if that is an input.
#[inline(never)]
fn overwritten_at(schedule: Schedule<'_>, tensor: usize) -> Option<usize> {
    let own = home_bytes(schedule, tensor).filter(|bytes| !bytes.is_empty())?;
    let mut is_input = false;
    for &(step, usage) in schedule.uses() {
        match usage {
            Use::Fill { tensor: read, .. } | Use::StreamIn { tensor: read } if read == tensor => {
                is_input = true;
            }
            _ if !is_input && usage.tensor() == Some(tensor) => return None,
            Use::Spill { tensor: written, .. } | Use::StreamOut { tensor: written } => {
                let other = home_bytes(schedule, written)?;
                if own.start.max(other.start) < own.end.min(other.end) {
                    return is_input.then_some(step);
                }
            }
            _ => {}
        }
    }
    None
}

fn home_bytes(schedule: Schedule<'_>, tensor: usize) -> Option<Range<usize>> {
    let homes = schedule.homes();
    let (home, &offset) = homes.tensors().get(tensor).zip(homes.offsets().get(tensor))?;
    Some(offset..offset.saturating_add(home.size()))
}

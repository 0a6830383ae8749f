//! Tracks the inputs whose homes a run has reused, so that the next run does not read other bytes.

use core::ops::Range;

use crate::error::{PlanError, Result};
use crate::plan::{Schedule, Tensor, Use};

/// The bits of [`Inputs::rewritten`].
const TRACKED: usize = 256;

/// The inputs that have to be written again. An input is any tensor that starts in its home.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Inputs {
    /// The latest step that has been begun since all the inputs were whole.
    reached: usize,
    /// A bit for each overwritten input that has been written again, in order of tensor.
    rewritten: [u32; TRACKED / 32],
    /// How often one was. Over `TRACKED` inputs share bits, and this still finds one left out.
    rewrites: usize,
}

impl Inputs {
    /// Notes that `step` may write its homes from now on.
    pub fn begin(&mut self, step: usize) {
        self.reached = step;
    }

    /// Each input that a run may have overwritten, with the step that did so.
    pub fn overwritten(&self, schedule: Schedule<'_>) -> impl Iterator<Item = (usize, usize)> {
        let homes = schedule.homes().tensors().iter().enumerate();
        homes.filter(|(_, home)| self.has_outlived(home)).filter_map(move |(tensor, _)| {
            Some((tensor, overwritten_at(schedule, tensor).filter(|&step| step <= self.reached)?))
        })
    }

    /// Whether `home` may be an input's, and a run has gone past its end. Until then it is its own.
    fn has_outlived(&self, home: &Tensor) -> bool {
        home.steps().start == 0 && home.steps().end <= self.reached
    }

    /// Notes that the caller is writing the home of `tensor`, between two runs.
    pub fn rewrite(&mut self, schedule: Schedule<'_>, tensor: usize) {
        // Weights are many, and are passed over at once.
        if !schedule.homes().tensors().get(tensor).is_some_and(|home| self.has_outlived(home)) {
            return;
        }
        let Some(index) = self.overwritten(schedule).position(|(it, _)| it == tensor) else {
            return;
        };
        if let Some(word) = self.rewritten.get_mut(index % TRACKED / 32) {
            *word |= 1_u32.wrapping_shl(index as u32);
        }
        self.rewrites = self.rewrites.saturating_add(1);
    }

    /// Refuses a new run unless every input is whole.
    pub fn check(&mut self, schedule: Schedule<'_>) -> Result<()> {
        for (index, (tensor, step)) in self.overwritten(schedule).enumerate() {
            let word = self.rewritten.get(index % TRACKED / 32).copied().unwrap_or(0);
            let is_outnumbered = index >= TRACKED && index >= self.rewrites;
            if word.wrapping_shr(index as u32) & 1 == 0 || is_outnumbered {
                return Err(PlanError::Overwritten { tensor, step }.into());
            }
        }
        *self = Self::default();
        Ok(())
    }
}

/// The first step that writes over the home of `tensor`, if that is an input.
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

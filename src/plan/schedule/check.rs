//! The schedule's checker. It plays the uses in order, and follows where each tensor's bytes are.
//!
//! The executor's unsafe code rests on it, so an index that misses is an error.

use super::{Schedule, Use};
use crate::error::{Error, PlanError, Result};
use crate::plan::Tensor;

/// In a record: no use yet, or no tensor.
const NONE: usize = usize::MAX;

/// In a tensor's flags: its home holds its latest bytes.
const IS_HOME: usize = 1;
/// In a tensor's flags: its uses are updates.
const IS_STATE: usize = 2;

struct Checker<'a> {
    stays: &'a [Tensor],
    homes: &'a [Tensor],
    /// For each stay: the step of its latest use, and the tensor that it holds.
    stay_records: &'a mut [[usize; 2]],
    /// For each tensor: the step of its latest use, and its flags.
    tensor_records: &'a mut [[usize; 2]],
}

pub(super) fn check(
    stays: &[Tensor],
    homes: &[Tensor],
    uses: &[(usize, Use)],
    scratch: &mut [usize],
) -> Result<()> {
    let (needed, entries) = (Schedule::scratch_len(stays.len(), homes.len()), scratch.len());
    let records = scratch.get_mut(..needed).map(|words| words.as_chunks_mut().0);
    let (stay_records, tensor_records) = records
        .and_then(|records| records.split_at_mut_checked(stays.len()))
        .ok_or(Error::TableTooSmall { needed, entries })?;
    stay_records.fill([NONE; 2]);
    tensor_records.fill([NONE, 0]);
    let mut checker = Checker { stays, homes, stay_records, tensor_records };

    let (mut has_tiles, mut streams) = (false, false);
    for (entry, &(step, usage)) in uses.iter().enumerate() {
        checker.play(entry, step, usage)?;
        match usage {
            Use::Tiles { .. } if has_tiles => {
                return Err(PlanError::Repeated { entry, step }.into());
            }
            Use::Tiles { .. } => has_tiles = true,
            _ => streams |= usage.stay().is_none(),
        }
        match uses.get(entry + 1) {
            Some(&(next, _)) if next == step => {}
            Some(&(next, _)) if next < step => {
                return Err(
                    PlanError::Unsorted { entry: entry + 1, step: next, previous: step }.into()
                );
            }
            _ if streams && !has_tiles => return Err(PlanError::NoTiles { step }.into()),
            _ => (has_tiles, streams) = (false, false),
        }
    }
    checker.check_state_lasts(uses)?;
    Ok(checker.check_donors(uses)?)
}

impl Checker<'_> {
    /// The next run looks for each state in its home.
    fn check_state_lasts(&self, uses: &[(usize, Use)]) -> Result<(), PlanError> {
        let last = uses.last().map_or(0, |&(step, _)| step);
        let records = self.homes.iter().zip(&*self.tensor_records).enumerate();
        for (tensor, (home, &[_, flags])) in records {
            if flags & IS_STATE != 0 && (flags & IS_HOME == 0 || home.steps().end <= last) {
                return Err(PlanError::StateNotKept { tensor, step: last });
            }
        }
        Ok(())
    }

    /// The stay that another replaces is only read at the step that they share.
    fn check_donors(self, uses: &[(usize, Use)]) -> Result<(), PlanError> {
        let shared_steps = self.stay_records.as_flattened_mut();
        shared_steps.fill(NONE);
        for heir in self.stays {
            if let Some(shared) = heir.donor().and_then(|donor| shared_steps.get_mut(donor)) {
                *shared = heir.steps().start;
            }
        }
        for (entry, &(step, usage)) in uses.iter().enumerate() {
            if let Some(stay) = usage.stay()
                && !matches!(usage, Use::Read { .. } | Use::Fill { .. })
                && shared_steps.get(stay) == Some(&step)
            {
                return Err(PlanError::StayInUse { entry, stay });
            }
        }
        Ok(())
    }

    fn play(&mut self, entry: usize, step: usize, usage: Use) -> Result<(), PlanError> {
        let stay = usage.stay().map(|stay| self.use_stay(entry, step, usage, stay)).transpose()?;
        let Some(tensor) = usage.tensor() else { return Ok(()) };
        // A fill may run at any time from the start of its stay.
        let from = usage.filled().and(stay).map_or(step, |stay| stay.steps().start);
        let no_home = PlanError::NoHome { entry, tensor, step: from };
        let (home, [latest, flags]) =
            self.homes.get(tensor).zip(self.tensor_records.get_mut(tensor)).ok_or(no_home)?;
        let is_first = *latest == NONE;
        if !is_first && *latest >= from {
            return Err(PlanError::Repeated { entry, step: *latest });
        }
        *latest = step;

        let is_written =
            matches!(usage, Use::Write { .. } | Use::Spill { .. } | Use::StreamOut { .. });
        if !is_first && (is_written || usage.is_update() != (*flags & IS_STATE != 0)) {
            return Err(PlanError::Rewritten { entry, tensor });
        }
        if matches!(usage, Use::Read { .. } | Use::Write { .. }) {
            return Ok(());
        }
        // The caller puts a tensor that no step writes in its home before step 0.
        let from = if is_first && !is_written { 0 } else { from };
        let is_alive = home.steps().start <= from && step < home.steps().end;
        if !is_alive
            || home.donor().is_some()
            || stay.is_some_and(|stay| stay.size() != home.size())
        {
            return Err(PlanError::NoHome { entry, tensor, step: from });
        }
        let reads_home = !matches!(usage, Use::Update { fill: false, .. });
        if !is_first && reads_home && *flags & IS_HOME == 0 {
            return Err(PlanError::NotThere { entry, tensor, step });
        }
        *flags = match usage {
            Use::Update { spill: false, .. } => IS_STATE,
            _ if usage.is_update() => IS_STATE | IS_HOME,
            _ => IS_HOME,
        };
        Ok(())
    }

    fn use_stay(
        &mut self,
        entry: usize,
        step: usize,
        usage: Use,
        index: usize,
    ) -> Result<Tensor, PlanError> {
        let no_stay = PlanError::NoStay { entry, stay: index, step };
        let stay = *self.stays.get(index).filter(|it| it.steps().contains(&step)).ok_or(no_stay)?;
        let [latest, holds] = self.stay_records.get_mut(index).ok_or(no_stay)?;
        let previous = core::mem::replace(latest, step);
        let is_new = previous == NONE;
        if previous == step {
            return Err(PlanError::Repeated { entry, step });
        }
        // A stay in place of another is written at once, by the operator that reads the other.
        let is_written_at_once =
            matches!(usage, Use::Write { .. } | Use::Spill { .. }) && step == stay.steps().start;
        match usage {
            Use::Read { tensor, .. } | Use::Update { tensor, fill: false, .. } => {
                // An update anywhere else leaves this stay out of date.
                let is_stale = usage.is_update()
                    && self.tensor_records.get(tensor).is_none_or(|&[at, _]| at != previous);
                if is_new || *holds != tensor || is_stale {
                    return Err(PlanError::NotThere { entry, tensor, step });
                }
            }
            _ if !is_new || (stay.donor().is_some() && !is_written_at_once) => {
                return Err(PlanError::StayInUse { entry, stay: index });
            }
            _ => *holds = usage.tensor().unwrap_or(NONE),
        }
        Ok(stay)
    }
}

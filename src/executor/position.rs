//! How far a schedule has run, and the transfers of its next step.
#![expect(unsafe_code)]

use super::operands::{Memory, Uses};
use super::{Operands, Tiles, Traffic};
use crate::buffer::{RawSpan, Span, View, ViewMut};
use crate::dma::{Dma, Queue};
use crate::error::{Error, Result};
use crate::plan::{Schedule, Use};
use crate::pool::announce_expiry;

/// An [`Executor`](super::Executor) without its memory.
#[derive(Debug)]
pub struct Position<'a> {
    pub(super) schedule: Schedule<'a>,
    /// The uses of the steps that are still to run.
    remaining: Uses<'a>,
    /// The step that ran last.
    pub(super) previous: Option<usize>,
    /// The step that was last begun, in this run or an earlier one. Only the simulator needs it.
    begun: Option<usize>,
    /// Whether the previous step made the fills of the next one whose stays were alive.
    has_filled_ahead: bool,
    pub(super) traffic: Traffic,
}

impl<'a> Position<'a> {
    /// Before the first step.
    pub fn new(schedule: Schedule<'a>) -> Self {
        Self {
            schedule,
            remaining: schedule.uses(),
            previous: None,
            begun: None,
            has_filled_ahead: false,
            traffic: Traffic::default(),
        }
    }

    /// See [`Executor::next_step`](super::Executor::next_step).
    pub fn next_step(&self) -> Option<usize> {
        self.remaining.first().map(|&(step, _)| step)
    }

    /// See [`Executor::restart`](super::Executor::restart).
    pub fn restart(&mut self) {
        (self.remaining, self.previous) = (self.schedule.uses(), None);
    }

    /// [`Executor::step`](super::Executor::step), with the stays in `vtcm` and the homes in `ddr`.
    ///
    /// # Errors
    /// As for `Executor::step`.
    pub fn step<'ring, E: From<Error>>(
        &mut self,
        [vtcm, ddr]: [&mut Span; 2],
        dma: &mut Dma<'ring>,
        operator: impl FnOnce(Operands<'_>, Option<Tiles<'_, 'ring>>) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(step) = self.next_step() else { return Ok(()) };
        let (uses, later) = first_step(self.remaining);
        let memory = Memory { vtcm: *vtcm.raw(), ddr: *ddr.raw(), schedule: self.schedule, step };
        // An operand that is lost would otherwise just be missing.
        memory.vtcm.check(0, self.schedule.stays().peak())?;
        memory.ddr.check(0, self.schedule.homes().peak())?;
        announce_expiry(vtcm, self.schedule.stays(), &mut self.begun, step);
        let mut traffic = self.traffic;

        let is_filled =
            |stay| self.has_filled_ahead && self.previous.is_some_and(|at| self.is_alive(stay, at));
        let due = fills(uses).filter(|&(_, stay)| !is_filled(stay));
        // SAFETY: nothing is lent yet. The fills of a step have distinct stays, and none of those
        // is in place of another (points 1 and 3 of `Schedule`).
        traffic.filled += dma.scope(|queue| unsafe { memory.fill(queue, due) })?;

        // SAFETY: both spans are borrowed mutably, and the operands cannot leave `operator`. This
        // step's fills are over, and the early ones below touch other bytes.
        let (operands, tiles) = unsafe { Operands::new(memory, uses) }?;
        let fills_ahead = tiles.is_none();
        if let Some(view) = tiles {
            operator(operands, Some(Tiles { view, dma }))?;
        } else {
            let early = fills(first_step(later).0).filter(|&(_, stay)| self.is_alive(stay, step));
            let bytes = dma.try_scope(|queue| {
                // SAFETY: each stay and home is alive at this step, which uses neither, so no
                // operand has their bytes (points 3 and 4).
                let bytes = unsafe { memory.fill(queue, early) }?;
                operator(operands, None).map(|()| bytes)
            })?;
            traffic.filled += bytes;
            traffic.filled_early += bytes;
        }

        // SAFETY: the operands are gone. The spills of a step have distinct homes, and none of
        // those is in place of another (points 1 and 4).
        traffic.spilled += dma.scope(|queue| unsafe { memory.spill(queue, uses) })?;
        (self.remaining, self.previous, self.traffic) = (later, Some(step), traffic);
        self.has_filled_ahead = fills_ahead;
        Ok(())
    }

    fn is_alive(&self, stay: usize, step: usize) -> bool {
        self.schedule.stays().tensors().get(stay).is_some_and(|stay| stay.steps().contains(&step))
    }
}

/// The uses of the first step, and the rest.
fn first_step(uses: Uses<'_>) -> (Uses<'_>, Uses<'_>) {
    let first = uses.first().map(|&(step, _)| step);
    let count = uses.iter().take_while(|&&(step, _)| Some(step) == first).count();
    uses.split_at_checked(count).unwrap_or_default()
}

/// The tensor and the stay of each fill.
fn fills(uses: Uses<'_>) -> impl Iterator<Item = (usize, usize)> {
    uses.iter().filter_map(|&(_, usage)| match usage {
        Use::Fill { tensor, stay } => Some((tensor, stay)),
        _ => None,
    })
}

impl Memory<'_> {
    /// Queues a copy from each tensor's home to its stay, and returns the bytes.
    ///
    /// # Safety
    /// Until the copies are over, nothing else touches those stays or writes those homes.
    unsafe fn fill(
        &self,
        queue: Queue<'_, '_>,
        mut fills: impl Iterator<Item = (usize, usize)>,
    ) -> Result<u64> {
        fills.try_fold(0, |bytes, (tensor, stay)| {
            // SAFETY: the caller keeps others from the stay and the home.
            Ok(bytes + unsafe { copy(queue, self.stay(stay)?, self.home(tensor)?) }?)
        })
    }

    /// Queues the spills among `uses`, and returns the bytes.
    ///
    /// # Safety
    /// Until the copies are over, nothing else touches their homes or writes their stays.
    unsafe fn spill(&self, queue: Queue<'_, '_>, uses: Uses<'_>) -> Result<u64> {
        uses.iter().try_fold(0, |bytes, &(_, usage)| {
            let Use::Spill { tensor, stay } = usage else { return Ok(bytes) };
            // SAFETY: the caller keeps others from the home and the stay.
            Ok(bytes + unsafe { copy(queue, self.home(tensor)?, self.stay(stay)?) }?)
        })
    }
}

/// Queues a copy of all of `from`, and returns its bytes.
///
/// # Safety
/// Until the copy is over, both spans are valid, nothing else touches `to`, and nothing writes
/// `from`.
unsafe fn copy(queue: Queue<'_, '_>, to: RawSpan, from: RawSpan) -> Result<u64> {
    let len = from.len();
    // SAFETY: the caller keeps others from the bytes for as long as the queue has the views.
    let (to, from) = unsafe { (ViewMut::from_raw(to), View::from_raw(from)) };
    queue.copy(to, from, len).map(|_| len as u64)
}

//! How far a schedule has run, and the transfers of its next step.
#![expect(unsafe_code)]

use super::inputs::Inputs;
use super::operands::{Memory, Uses, is_replaced};
use super::{Operands, Tiles, Traffic};
use crate::buffer::{RawSpan, Span, View, ViewMut};
use crate::dma::{Dma, Queue};
use crate::error::{Error, PlanError, Result};
use crate::plan::{Schedule, Use};
use crate::pool::announce_expiry;

/// An [`Executor`](super::Executor) without its memory.
#[derive(Clone, Copy, Debug)]
pub struct Position<'a> {
    pub(super) schedule: Schedule<'a>,
    /// The uses of the steps that are still to run.
    remaining: Uses<'a>,
    /// The step that ran last.
    previous: Option<usize>,
    /// How far the next step got before it failed.
    stage: Stage,
    /// The step that was last begun, in this run or an earlier one. Only the simulator needs it.
    announced: Option<usize>,
    /// Whether the latest operator ran with the early fills of the step after it, and they arrived.
    has_filled_ahead: bool,
    inputs: Inputs,
    pub(super) traffic: Traffic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// The operator has not been called.
    Waiting,
    /// The operator was called and did not succeed, so what it writes holds anything.
    Interrupted,
    /// The operator has succeeded, and only the spills are left.
    Computed,
}

impl<'a> Position<'a> {
    /// Before the first step.
    pub fn new(schedule: Schedule<'a>) -> Self {
        Self {
            schedule,
            remaining: schedule.uses(),
            previous: None,
            stage: Stage::Waiting,
            announced: None,
            has_filled_ahead: false,
            inputs: Inputs::default(),
            traffic: Traffic::default(),
        }
    }

    /// See [`Executor::next_step`](super::Executor::next_step).
    pub fn next_step(&self) -> Option<usize> {
        self.remaining.first().map(|&(step, _)| step)
    }

    /// See [`Executor::restart`](super::Executor::restart).
    pub fn restart(&mut self) {
        (self.remaining, self.previous, self.stage) = (self.schedule.uses(), None, Stage::Waiting);
    }

    /// Whether the run needs nothing that is in VTCM.
    pub(super) fn is_at_start(&self) -> bool {
        self.previous.is_none() && self.stage != Stage::Computed
    }

    /// The step whose homes hold their tensors.
    pub(super) fn home_step(&self) -> usize {
        let begun = self.next_step().filter(|_| self.stage != Stage::Waiting);
        self.previous.map_or(0, |previous| begun.unwrap_or(previous))
    }

    /// The inputs whose homes the last run has reused, and the state that it left half-way.
    pub fn overwritten(&self) -> impl Iterator<Item = usize> {
        self.inputs.overwritten(self.schedule).map(|(tensor, _)| tensor)
    }

    /// Notes that the caller has the home of `tensor`. Before a run, that is to write it.
    pub fn lend_home(&mut self, tensor: usize) {
        if self.is_at_start() {
            self.inputs.rewrite(self.schedule, tensor);
        }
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
        let through_step = self.schedule.uses().len().saturating_sub(later.len());
        if self.stage != Stage::Computed {
            self.check_operands(uses, step)?;
            if uses.iter().any(|(_, usage)| matches!(usage, Use::StreamUpdate { .. })) {
                self.inputs.set_unfinished(through_step);
            }
            announce_expiry(vtcm, self.schedule.stays(), &mut self.announced, step);
            // SAFETY: both spans are borrowed mutably.
            unsafe { self.compute(memory, [uses, first_step(later).0], dma, operator) }?;
        }
        if uses.iter().any(|(_, usage)| matches!(usage, Use::Update { spill: true, .. })) {
            self.inputs.set_unfinished(through_step);
        }
        // SAFETY: the operands are gone. The spills of a step have distinct homes, and none of
        // those is in place of another (points 1 and 4 of `Schedule`).
        self.traffic.spilled += dma.scope(|queue| unsafe { memory.spill(queue, uses) })?;
        if later.is_empty() {
            self.inputs.set_unfinished(0);
        }
        (self.remaining, self.previous, self.stage) = (later, Some(step), Stage::Waiting);
        Ok(())
    }

    /// Refuses to call the operator if something that it reads has been overwritten.
    fn check_operands(&mut self, uses: Uses<'_>, step: usize) -> Result<()> {
        if self.previous.is_none() {
            self.inputs.check(self.schedule)?;
        }
        self.inputs.begin(step);
        if self.stage != Stage::Interrupted {
            return Ok(());
        }
        // A tensor that this step fills is filled again.
        for &(_, usage) in uses {
            let tensor = match usage {
                Use::Read { tensor, stay } if is_replaced(self.schedule, uses, stay) => tensor,
                Use::Update { tensor, fill: false, .. } | Use::StreamUpdate { tensor } => tensor,
                _ => continue,
            };
            return Err(PlanError::Spoiled { tensor, step }.into());
        }
        Ok(())
    }

    /// Makes the step's fills, and calls `operator` while the early fills of the `next` step run.
    ///
    /// # Safety
    /// `uses` are those of the step of `memory`, whose bytes nothing else touches during the call.
    unsafe fn compute<'ring, E: From<Error>>(
        &mut self,
        memory: Memory<'_>,
        [uses, next]: [Uses<'_>; 2],
        dma: &mut Dma<'ring>,
        operator: impl FnOnce(Operands<'_>, Option<Tiles<'_, 'ring>>) -> Result<(), E>,
    ) -> Result<(), E> {
        let schedule = self.schedule;
        let filled_at = self.previous.filter(|_| self.has_filled_ahead);
        let due = fills(uses)
            .filter(|&(_, stay)| !filled_at.is_some_and(|at| is_alive(schedule, stay, at)));
        // SAFETY: nothing is lent yet. The fills of a step have distinct stays, and none of those
        // is in place of another (points 1 and 3 of `Schedule`).
        let filled = dma.scope(|queue| unsafe { memory.fill(queue, due) })?;

        // SAFETY: the operands cannot leave `operator`. This step's fills are over, and the early
        // ones below touch other bytes.
        let (operands, tiles) = unsafe { Operands::new(memory, uses) }?;
        let operate = |this: &mut Self, tiles| {
            // Set first, since the operator may unwind.
            (this.stage, this.has_filled_ahead) = (Stage::Interrupted, false);
            operator(operands, tiles)?;
            (this.stage, this.traffic.filled) = (Stage::Computed, this.traffic.filled + filled);
            Ok::<_, E>(())
        };
        if let Some(view) = tiles {
            return operate(self, Some(Tiles { view, dma }));
        }
        let early = fills(next).filter(|&(_, stay)| is_alive(schedule, stay, memory.step));
        let bytes = dma.try_scope(|queue| {
            // SAFETY: each stay and home is alive at this step, which uses neither, so no operand
            // has their bytes (points 3 and 4).
            let bytes = unsafe { memory.fill(queue, early) }?;
            operate(self, None).map(|()| bytes)
        })?;
        self.has_filled_ahead = true;
        self.traffic.filled += bytes;
        self.traffic.filled_early += bytes;
        Ok(())
    }
}

fn is_alive(schedule: Schedule<'_>, stay: usize, step: usize) -> bool {
    schedule.stays().tensors().get(stay).is_some_and(|stay| stay.steps().contains(&step))
}

/// The uses of the first step, and the rest.
fn first_step(uses: Uses<'_>) -> (Uses<'_>, Uses<'_>) {
    let first = uses.first().map(|&(step, _)| step);
    let count = uses.iter().take_while(|&&(step, _)| Some(step) == first).count();
    uses.split_at_checked(count).unwrap_or_default()
}

/// The tensor and the stay of each fill.
fn fills(uses: Uses<'_>) -> impl Iterator<Item = (usize, usize)> {
    uses.iter().filter_map(|(_, usage)| usage.filled())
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
            let Some((tensor, stay)) = usage.spilled() else { return Ok(bytes) };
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

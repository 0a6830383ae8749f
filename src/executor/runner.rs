//! The one runner of a schedule's steps, under Rust and C.
#![expect(unsafe_code)]

use super::inputs::Inputs;
use super::operands::{StepMemory, Uses, is_replaced};
use super::{Operands, Tiles, Traffic};
use crate::buffer::{Span, View, ViewMut};
use crate::dma::{Dma, Queue};
use crate::error::{Error, PlanError, Result};
use crate::plan::{Schedule, Use};
use crate::pool::announce_expiry;

/// An [`Executor`](super::Executor) without its memory.
#[derive(Debug)]
pub struct ScheduleRunner<'a> {
    pub(super) schedule: Schedule<'a>,
    /// The uses of the steps that are still to run.
    remaining: Uses<'a>,
    /// The step that ran last.
    previous: Option<usize>,
    /// How far the next step got before it failed.
    stage: StepStage,
    /// The step that was last begun, in this run or an earlier one. Only the simulator needs it.
    announced: Option<usize>,
    /// Whether the latest operator ran with the early fills of the step after it, and they arrived.
    has_filled_ahead: bool,
    inputs: Inputs,
    pub(super) traffic: Traffic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum StepStage {
    /// The operator has not been called.
    Waiting,
    /// The operator was called and did not succeed, so what it writes holds anything.
    Interrupted,
    /// The operator has succeeded, and only the spills are left.
    Computed,
}

impl<'a> ScheduleRunner<'a> {
    /// Before the first step.
    pub fn new(schedule: Schedule<'a>) -> Self {
        Self {
            schedule,
            remaining: schedule.uses(),
            previous: None,
            stage: StepStage::Waiting,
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
        (self.remaining, self.previous, self.stage) =
            (self.schedule.uses(), None, StepStage::Waiting);
    }

    /// Whether the run needs nothing that is in VTCM.
    pub fn is_at_start(&self) -> bool {
        self.previous.is_none() && self.stage != StepStage::Computed
    }

    /// The step whose homes hold their tensors.
    pub(super) fn home_step(&self) -> usize {
        let begun = self.next_step().filter(|_| self.stage != StepStage::Waiting);
        self.previous.map_or(0, |previous| begun.unwrap_or(previous))
    }

    /// The inputs whose homes the last run has reused, and the state that it left half-way.
    pub fn overwritten(&self) -> impl Iterator<Item = usize> + use<'a> {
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
        let (schedule, runner) = (self.schedule, core::ptr::from_ref(self).addr());
        let memory =
            &StepMemory { vtcm: *vtcm.raw(), ddr: *ddr.raw(), schedule, step, uses, runner };
        // An operand that is lost would otherwise just be missing.
        memory.vtcm.check(0, schedule.stays().peak())?;
        memory.ddr.check(0, schedule.homes().peak())?;
        // SAFETY: both spans are borrowed mutably, and the operands are gone before the spills.
        unsafe {
            if self.stage != StepStage::Computed {
                let filled = self.begin(memory, vtcm, dma)?;
                self.compute(memory, first_step(later).0, filled, dma, operator)?;
            }
            Ok(self.finish(memory, later, dma)?)
        }
    }

    /// Makes the fills that the step still needs, and returns their bytes.
    ///
    /// # Safety
    /// `memory` is that of the next step, and nothing else touches its bytes during the call.
    #[inline(never)]
    unsafe fn begin(
        &mut self,
        memory: &StepMemory<'_>,
        vtcm: &Span,
        dma: &mut Dma<'_>,
    ) -> Result<u64> {
        let StepMemory { schedule, step, uses, .. } = *memory;
        self.check_operands(uses, step)?;
        if uses.iter().any(|(_, usage)| matches!(usage, Use::StreamUpdate { .. })) {
            self.inputs.set_unfinished(self.uses_through(uses));
        }
        announce_expiry(vtcm, schedule.stays(), &mut self.announced, step);
        let filled_at = self.previous.filter(|_| self.has_filled_ahead);
        let is_due = |&(_, stay): &_| !filled_at.is_some_and(|at| is_alive(schedule, stay, at));
        // SAFETY: nothing is lent yet. The fills of a step have distinct stays, and none of those
        // is in place of another (points 1 and 3 of `Schedule`).
        dma.scope(|queue| unsafe { memory.copy(queue, fills(uses).filter(is_due), true) })
    }

    /// Makes the step's spills, and goes on to the `later` steps.
    ///
    /// # Safety
    /// As for [`begin`](Self::begin).
    #[inline(never)]
    unsafe fn finish(
        &mut self,
        memory: &StepMemory<'_>,
        later: Uses<'a>,
        dma: &mut Dma<'_>,
    ) -> Result<()> {
        let StepMemory { step, uses, .. } = *memory;
        if uses.iter().any(|(_, usage)| matches!(usage, Use::Update { spill: true, .. })) {
            self.inputs.set_unfinished(self.uses_through(uses));
        }
        let spills = uses.iter().filter_map(|(_, usage)| usage.spilled());
        // SAFETY: nothing is lent. The spills of a step have distinct homes, and none of those is in
        // place of another (points 1 and 4 of `Schedule`).
        self.traffic.spilled += dma.scope(|queue| unsafe { memory.copy(queue, spills, false) })?;
        if later.is_empty() {
            self.inputs.set_unfinished(0);
        }
        (self.remaining, self.previous, self.stage) = (later, Some(step), StepStage::Waiting);
        Ok(())
    }

    /// The number of uses from the first step to the next one, which has `uses`.
    fn uses_through(&self, uses: Uses<'_>) -> usize {
        self.schedule.uses().len() - self.remaining.len() + uses.len()
    }

    /// Refuses to call the operator if something that it reads has been overwritten.
    fn check_operands(&mut self, uses: Uses<'_>, step: usize) -> Result<()> {
        if self.previous.is_none() {
            self.inputs.check(self.schedule)?;
        }
        self.inputs.begin(step);
        if self.stage != StepStage::Interrupted {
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

    /// Calls `operator` while the early fills of the `next` step run. This step has `filled` so many bytes.
    ///
    /// # Safety
    /// As for [`begin`](Self::begin), which has just succeeded.
    unsafe fn compute<'ring, E: From<Error>>(
        &mut self,
        memory: &StepMemory<'_>,
        next: Uses<'_>,
        filled: u64,
        dma: &mut Dma<'ring>,
        operator: impl FnOnce(Operands<'_>, Option<Tiles<'_, 'ring>>) -> Result<(), E>,
    ) -> Result<(), E> {
        // SAFETY: the operands cannot leave `operator`. This step's fills are over, and the early
        // ones below touch other bytes.
        let (operands, tiles) = unsafe { Operands::new(memory) }?;
        let operate = |this: &mut Self, tiles| {
            // Set first, since the operator may unwind.
            (this.stage, this.has_filled_ahead) = (StepStage::Interrupted, false);
            operator(operands, tiles)?;
            (this.stage, this.traffic.filled) = (StepStage::Computed, this.traffic.filled + filled);
            Ok::<_, E>(())
        };
        if let Some(view) = tiles {
            return operate(self, Some(Tiles::new(view, dma, memory)));
        }
        let early = fills(next).filter(|&(_, stay)| is_alive(memory.schedule, stay, memory.step));
        let bytes = dma.try_scope(|queue| {
            // SAFETY: each stay and home is alive at this step, which uses neither, so no operand
            // has their bytes (points 3 and 4).
            let bytes = unsafe { memory.copy(queue, early, true) }?;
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

impl StepMemory<'_> {
    /// Queues a copy between each tensor's home and its stay, to the stay if `is_fill`. Returns the bytes.
    ///
    /// # Safety
    /// Until the copies are over, nothing else touches their destinations or writes their sources.
    unsafe fn copy(
        &self,
        queue: Queue<'_, '_>,
        mut pairs: impl Iterator<Item = (usize, usize)>,
        is_fill: bool,
    ) -> Result<u64> {
        pairs.try_fold(0, |bytes, pair| {
            // SAFETY: the same contract.
            Ok(bytes + unsafe { self.copy_one(queue, pair, is_fill) }? as u64)
        })
    }

    #[inline(never)]
    unsafe fn copy_one(
        &self,
        queue: Queue<'_, '_>,
        (tensor, stay): (usize, usize),
        is_fill: bool,
    ) -> Result<usize> {
        let (stay, home) = (self.stay(stay)?, self.home(tensor)?);
        let (to, from) = if is_fill { (stay, home) } else { (home, stay) };
        // SAFETY: the caller keeps others from the bytes for as long as the queue has the views.
        let (dst, src) = unsafe { (ViewMut::from_raw(to), View::from_raw(from)) };
        queue.copy(dst, src, from.len()).map(|_| from.len())
    }
}

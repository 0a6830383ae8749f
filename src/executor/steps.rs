//! Runs a schedule: each step is a script of its fills, one call and its spills.
#![expect(unsafe_code)]

use core::fmt;

use super::inputs::Inputs;
use super::operands::{StepMemory, Uses, is_replaced};
use super::runner::{Order, Runner, Script};
use super::{Operands, Tiles, Traffic};
use crate::arena::announce_step;
use crate::buffer::{Span, View, ViewMut};
use crate::dma::{Cache, Dma, Queue};
use crate::error::{Error, PlanError, Result};
use crate::plan::{Schedule, Use};

/// A schedule, and how far it has got.
pub struct ScheduleRunner<'a> {
    pub(super) schedule: Schedule<'a>,
    /// The uses of the steps that are still to run.
    remaining: Uses<'a>,
    /// The step that ran last.
    previous: Option<usize>,
    /// How far the next step got before it failed.
    runner: Runner,
    /// The step that was last begun, in this run or an earlier one. Only the simulator needs it.
    announced: Option<usize>,
    /// Whether the latest operator ran with the early fills of the step after it, and they arrived.
    has_filled_ahead: bool,
    inputs: Inputs,
    /// The traffic of the steps that have finished. The fills of a step count once, however often it is tried.
    finished: Traffic,
}

impl<'a> ScheduleRunner<'a> {
    /// Before the first step.
    pub fn new(schedule: Schedule<'a>) -> Self {
        Self {
            schedule,
            remaining: schedule.uses(),
            previous: None,
            runner: Runner::default(),
            announced: None,
            has_filled_ahead: false,
            inputs: Inputs::default(),
            finished: Traffic::default(),
        }
    }

    /// See [`Executor::next_step`](super::Executor::next_step).
    pub fn next_step(&self) -> Option<usize> {
        self.remaining.first().map(|&(step, _)| step)
    }

    /// See [`Executor::restart`](super::Executor::restart).
    pub fn restart(&mut self) {
        (self.remaining, self.previous, self.finished) =
            (self.schedule.uses(), None, self.traffic());
        self.runner.rewind();
    }

    pub(super) fn traffic(&self) -> Traffic {
        if self.is_computed() { self.runner.traffic } else { self.finished }
    }

    /// Whether the run needs nothing that is in VTCM.
    pub fn is_at_start(&self) -> bool {
        self.previous.is_none() && !self.is_computed()
    }

    /// Whether the next step's operator has succeeded, so that only transfers are left.
    fn is_computed(&self) -> bool {
        self.runner.called != 0
    }

    /// The step whose homes hold their tensors.
    pub(super) fn home_step(&self) -> usize {
        let begun = self.next_step().filter(|_| self.runner.is_interrupted || self.is_computed());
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
        if !self.is_computed() {
            self.begin(memory, vtcm)?;
        }
        // SAFETY: both spans are borrowed mutably. The operands cannot leave `operator`, which runs after
        // this step's fills and before its spills.
        let (operands, tiles) = unsafe { Operands::new(memory) }?;
        // A streamed step has the engine to itself.
        let ahead = if tiles.is_some() { &[] } else { first_step(later).0 };
        let filled_at = self.previous.filter(|_| self.has_filled_ahead);
        let script = &mut StepScript { memory, ahead, filled_at, end: 0 };
        let (call, mut operate) = (script.call(), Some((operator, operands)));
        script.end = if tiles.is_some() { call } else { call + 1 };
        let watch = dma.kernel_watch();
        // SAFETY: the same, and the runner is rewound for each step.
        unsafe {
            self.runner.run(script, (dma, Cache::Coherent), |_| {
                let _run = watch.begin(|sheet| memory.describe(sheet));
                operate
                    .take()
                    .map_or(Ok(()), |(operator, operands)| operator(operands, None))
                    .map(|()| false)
            })?;
            if let Some((view, (operator, operands))) =
                tiles.zip(operate).filter(|_| !self.is_computed())
            {
                let _run = watch.begin(|sheet| memory.describe(sheet));
                self.runner
                    .call(call + 1, || operator(operands, Some(Tiles::new(view, dma, memory))))?;
            }
            Ok(self.finish(script, later, dma)?)
        }
    }

    /// Gets ready to make the step's fills and call its operator, for the first time or again.
    #[inline(never)]
    fn begin(&mut self, memory: &StepMemory<'_>, vtcm: &Span) -> Result<()> {
        let StepMemory { schedule, step, uses, .. } = *memory;
        self.check_operands(uses, step)?;
        if uses.iter().any(|(_, usage)| matches!(usage, Use::StreamUpdate { .. })) {
            self.inputs.set_unfinished(self.uses_through(uses));
        }
        announce_step(vtcm, schedule.stays(), &mut self.announced, step, true);
        // An operator that failed may have written over what was filled.
        self.has_filled_ahead &= !self.runner.is_interrupted;
        (self.runner.settled, self.runner.traffic) = (0, self.finished);
        Ok(())
    }

    /// Makes the step's spills, and goes on to the `later` steps.
    ///
    /// # Safety
    /// `script` is that of the next step, whose operator has succeeded. Nothing else has its memory.
    #[inline(never)]
    unsafe fn finish(
        &mut self,
        script: &mut StepScript<'_>,
        later: Uses<'a>,
        dma: &mut Dma<'_>,
    ) -> Result<()> {
        let StepMemory { step, uses, .. } = *script.memory;
        if uses.iter().any(|(_, usage)| matches!(usage, Use::Update { spill: true, .. })) {
            self.inputs.set_unfinished(self.uses_through(uses));
        }
        script.end = script.call() + 1 + uses.len();
        // SAFETY: the same contract.
        unsafe { self.runner.run(script, (dma, Cache::Coherent), |_| Ok::<_, Error>(false)) }?;
        if later.is_empty() {
            self.inputs.set_unfinished(0);
        }
        (self.remaining, self.previous) = (later, Some(step));
        (self.has_filled_ahead, self.finished) = (!script.ahead.is_empty(), self.runner.traffic);
        self.runner.rewind();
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
        if !self.runner.is_interrupted {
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
}

impl fmt::Debug for ScheduleRunner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let traffic = &self.traffic();
        f.debug_struct("Schedule")
            .field("next_step", &self.next_step())
            .field("traffic", traffic)
            .finish()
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

/// One step: a place for the fill of each use, a wait, a place for each use `ahead`, the call, and a place
/// for the spill of each use. It is run up to the call's end before the spills are.
struct StepScript<'a> {
    memory: &'a StepMemory<'a>,
    /// The uses of the next step, whose fills run behind this one's operator if their stays are alive.
    ahead: Uses<'a>,
    /// The step that has made such fills for this one.
    filled_at: Option<usize>,
    end: usize,
}

impl StepScript<'_> {
    fn call(&self) -> usize {
        self.memory.uses.len() + 1 + self.ahead.len()
    }

    /// The tensor and the stay of the copy at `place`, if there is one, and whether it is a fill.
    #[inline(never)]
    fn copy(&self, place: usize) -> Option<((usize, usize), bool)> {
        let StepMemory { schedule, step, uses, .. } = *self.memory;
        if let Some((_, usage)) = uses.get(place) {
            let is_due =
                |&(_, stay): &_| !self.filled_at.is_some_and(|at| is_alive(schedule, stay, at));
            Some((usage.filled().filter(is_due)?, true))
        } else if let Some((_, usage)) = self.ahead.get(place.checked_sub(uses.len() + 1)?) {
            Some((usage.filled().filter(|&(_, stay)| is_alive(schedule, stay, step))?, true))
        } else {
            Some((uses.get(place.checked_sub(self.call() + 1)?)?.1.spilled()?, false))
        }
    }
}

// The fills of a step have distinct stays, and its spills distinct homes, none in place of another. The stay
// and the home of an early fill are alive at this step, which uses neither (points 1, 3 and 4 of `Schedule`).
impl Script for StepScript<'_> {
    type Item = usize;

    #[inline(always)]
    fn order(&self, place: usize) -> (Order<usize>, usize) {
        let order = match place {
            _ if place >= self.end => Order::Stop,
            _ if place == self.memory.uses.len() => Order::Wait,
            _ if place == self.call() => Order::Call(place),
            _ => Order::Transfer(place),
        };
        (order, place + 1)
    }

    #[inline(never)]
    unsafe fn queue(
        &self,
        queue: Queue<'_, '_>,
        &place: &usize,
        bytes: &mut Traffic,
    ) -> Result<()> {
        let Some(((tensor, stay), is_fill)) = self.copy(place) else { return Ok(()) };
        let (stay, home) = (self.memory.stay(stay)?, self.memory.home(tensor)?);
        let (to, from) = if is_fill { (stay, home) } else { (home, stay) };
        *(if is_fill { &mut bytes.filled } else { &mut bytes.spilled }) += from.len() as u64;
        // SAFETY: until the next wait, nothing else touches the destination or writes the source.
        let (dst, src) = unsafe { (ViewMut::from_raw(to), View::from_raw(from)) };
        queue.copy(dst, src, from.len()).map(drop)
    }
}

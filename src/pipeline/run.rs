//! The loop over a pipeline's steps.
#![expect(unsafe_code)]

use core::ops::Range;

use heapless::Vec;

use super::Step;
use super::lane::Lane;
use super::loops::{Loops, PerLoop};
use super::operand::{Operand, vtcm_bytes};
use crate::buffer::{Buffer, Span};
use crate::dma::{Cache, Dma, Queue, Ticket};
use crate::error::{CastError, Error, PipelineError, Result};
use crate::lease::{Holdings, Yield};
use crate::pool::Lock;

/// Why a stream or a pipeline that can pause has returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use]
pub enum Progress {
    /// Tiles are left: run it again.
    Paused,
    /// Every tile's output has arrived.
    Finished,
}

/// A tiled layer, apart from how far it has got. `loops` has been [checked](Loops::check).
#[derive(Clone, Copy)]
pub(super) struct Tiling<'a> {
    pub(super) operands: &'a [Operand],
    pub(super) loops: &'a Loops,
    pub(super) depth: usize,
    pub(super) cache: Cache,
}

impl<'a> Tiling<'a> {
    /// The steps of the longest reduction. No output's tile lasts past a multiple of it.
    pub(super) fn group(&self) -> usize {
        let outputs = self.operands.iter().filter(|operand| operand.is_output());
        outputs.map(|output| self.loops.period(output.level(self.loops))).max().unwrap_or(1)
    }

    /// The latest step up to `step` at which no reduction is under way.
    pub(super) fn group_start(&self, step: usize) -> usize {
        step - step.checked_rem(self.group()).unwrap_or(0)
    }

    /// Runs `steps` with their tiles in `tiles`, and moves their start past those that are done.
    ///
    /// # Safety
    /// As for [`run_lanes`](Self::run_lanes), but for the lanes. There are at most `N` operands.
    pub(super) unsafe fn run<const N: usize, E: From<Error>>(
        self,
        steps: &mut Range<usize>,
        dma: &mut Dma<'_>,
        tiles: &mut Span,
        pause: impl FnMut() -> bool,
        kernel: impl FnMut(&Step<'_>) -> Result<(), E>,
    ) -> Result<Progress, E> {
        self.check_room(tiles)?;
        // What they hold never matters, so they may have been lost.
        tiles.claim(0, tiles.len())?;
        let room = *tiles.raw();
        let (mut lanes, mut addr) = (Vec::<_, N>::new(), room.start().addr());
        for operand in self.operands {
            operand.span.check(0, operand.extent)?;
            let (len, count) =
                (operand.slot_len(self.loops), operand.slots(self.loops, self.depth));
            let addresses = (0..count).map(|slot| addr + slot * len);
            // SAFETY: these are the next bytes of `tiles`, which has room and is borrowed mutably.
            _ = lanes.push(unsafe {
                Lane::new(operand, self.loops, steps.start, (room, len), addresses)
            }?);
            addr += count * len;
        }
        // SAFETY: the lanes are those of the operands, for a run from the first of `steps`.
        unsafe { self.run_lanes(steps, dma, &mut lanes, pause, kernel) }
    }

    /// Checks that `tiles` can hold the tiles.
    fn check_room(&self, tiles: &Span) -> Result<()> {
        const LARGEST_ELEMENT: usize = 8;
        let (needed, start) =
            (vtcm_bytes(self.operands, self.loops, self.depth), tiles.raw().start());
        if needed > tiles.len() {
            return Err(PipelineError::DoesNotFit { needed, available: tiles.len() }.into());
        } else if needed > start.contiguous() {
            return Err(Error::NotContiguous { len: needed, contiguous: start.contiguous() });
        } else if !start.addr().is_multiple_of(LARGEST_ELEMENT) {
            return Err(CastError::Misaligned { addr: start.addr(), align: LARGEST_ELEMENT }.into());
        }
        Ok(())
    }

    /// # Safety
    /// `lanes` are those of the operands, made for a run from the first of `steps`. The operands'
    /// memory stays borrowed during the call, and nothing else uses the output tiles of `steps`.
    /// `steps` ends at a multiple of the [group](Self::group). If it starts within one, the last
    /// run paused there.
    pub(super) unsafe fn run_lanes<E: From<Error>>(
        self,
        steps: &mut Range<usize>,
        dma: &mut Dma<'_>,
        lanes: &mut [Lane<'a>],
        mut pause: impl FnMut() -> bool,
        mut kernel: impl FnMut(&Step<'_>) -> Result<(), E>,
    ) -> Result<Progress, E> {
        let Range { start, end } = *steps;
        if start >= end {
            return Ok(Progress::Finished);
        }
        // If the kernel unwinds, partial sums cannot be trusted.
        steps.start = self.group_start(start);
        let (loops, is_hardware) = (self.loops, dma.is_hardware());
        let starts = loops.starts_at(start);
        let level = loops.level_at(&starts);
        let mut cursor =
            Cursor { loops, step: start, end, starts, next: starts, entered: level, leaving: 0 };
        let mut failed_in = Phase::Other;
        let result = dma.try_scope(|queue| {
            let queue = queue.with_cache(self.cache);
            // SAFETY: no slot is in use yet, and the scope stops the engine before the lanes end.
            unsafe { cursor.begin(queue, lanes) }.inspect_err(|_| failed_in = Phase::Begin)?;
            loop {
                kernel(&Step::new(&cursor, lanes, is_hardware))?;
                // SAFETY: the kernel has given its tiles back.
                let has_more = unsafe { cursor.go_on(queue, lanes, pause()) };
                let error = match has_more {
                    Ok(true) => continue,
                    Ok(false) => None,
                    // It pauses if it still can, so that this step need not be repeated.
                    // SAFETY: as above.
                    Err(error) if unsafe { cursor.stop(queue, lanes) }.is_ok() => Some(error),
                    Err(error) => return Err(error.into()),
                };
                failed_in = Phase::Transfers;
                // After a fault in this wait, the scope's own starts the descriptor again.
                return Ok(error.map_or_else(|| queue.wait(), Err)?);
            }
        });
        if let Err(error) = result {
            steps.start = self.first_to_repeat(dma, lanes, [start, cursor.step], failed_in);
            return Err(error);
        }
        steps.start = cursor.step;
        Ok(if cursor.step == end { Progress::Finished } else { Progress::Paused })
    }

    /// Where to go on after a run from `start` has failed with its cursor at `step`. A finished step
    /// is repeated only if an output of it, or a partial sum, has not arrived.
    #[cold]
    fn first_to_repeat(
        &self,
        dma: &Dma<'_>,
        lanes: &[Lane<'_>],
        [start, step]: [usize; 2],
        failed_in: Phase,
    ) -> usize {
        let outputs = lanes.iter().filter(|lane| lane.operand.is_output());
        let cancelled =
            outputs.flat_map(|lane| &lane.slots).filter(|it| dma.was_cancelled(it.ticket));
        let first_lost = cancelled.map(|slot| slot.stored).fold(step, usize::min);
        match failed_in {
            Phase::Begin => start,
            Phase::Transfers if first_lost == step => step,
            _ => self.group_start(first_lost),
        }
    }
}

/// The part of a run that failed.
#[derive(Clone, Copy)]
enum Phase {
    /// The first loads, which change no output.
    Begin,
    /// The transfers after a step. Every output's tile has been queued, as for a pause.
    Transfers,
    /// Anything else, after which partial sums cannot be trusted.
    Other,
}

/// The steps that a pipeline, a share or a stream has yet to run.
#[derive(Clone, Debug)]
pub(super) struct Remaining {
    pub(super) steps: Range<usize>,
    /// Whether a run has reported the end. After an error there may be no step left, and no report.
    is_over: bool,
}

impl Remaining {
    pub(super) fn new(steps: Range<usize>) -> Self {
        Self { steps, is_over: false }
    }

    /// Refuses a run after the last, for a call that would do nothing and could not say so.
    pub(super) fn check(&self) -> Result<()> {
        if self.is_over {
            Err(PipelineError::AlreadyRun { steps: self.steps.end }.into())
        } else {
            Ok(())
        }
    }

    /// Has `run` go on with the steps.
    #[inline(always)]
    pub(super) fn run<E>(
        &mut self,
        run: impl FnOnce(&mut Range<usize>) -> Result<Progress, E>,
    ) -> Result<Progress, E> {
        run(&mut self.steps).inspect(|&progress| self.is_over = progress == Progress::Finished)
    }
}

/// Calls `run_until` until it has finished, and yields VTCM whenever it has paused for that.
pub(super) fn run_yielding<'p, H: Holdings, L: Lock, E: From<Error>>(
    owner: &mut H,
    tiles: &mut Buffer<'p, L>,
    yielder: &mut dyn Yield,
    mut run_until: impl FnMut(&mut H, &mut Buffer<'p, L>, &dyn Fn() -> bool) -> Result<Progress, E>,
) -> Result<(), E> {
    yielder.check(&mut (&mut *tiles, &mut *owner))?;
    // The last run may have failed in a yield.
    let mut is_paused = tiles.raw().is_yielded();
    loop {
        if is_paused {
            tiles.discard();
            yielder.yield_if_wanted(&mut (&mut *tiles, &mut *owner))?;
        }
        if run_until(owner, tiles, &|| yielder.is_wanted())? == Progress::Finished {
            return Ok(());
        }
        is_paused = true;
    }
}

/// The step that a run is at.
pub(super) struct Cursor<'a> {
    pub(super) loops: &'a Loops,
    pub(super) step: usize,
    end: usize,
    /// The first index of each loop's tile, at this step and at the next.
    pub(super) starts: PerLoop,
    next: PerLoop,
    /// The [levels](Loops::advance) of the moves to this step and from it.
    pub(super) entered: usize,
    pub(super) leaving: usize,
}

impl Cursor<'_> {
    /// Queues the first loads, and waits for those of the first step.
    ///
    /// # Safety
    /// No slot is in use, and the lanes outlive the queue's transfers.
    #[inline(never)]
    unsafe fn begin(&mut self, queue: Queue<'_, '_>, lanes: &mut [Lane<'_>]) -> Result<()> {
        for lane in lanes.iter_mut() {
            // SAFETY: no slot has been used, and no store has been queued.
            unsafe { lane.begin(queue, self.loops, self.entered > lane.walk.level) }?;
        }
        let depth = lanes.iter().map(|lane| lane.slots.len()).max().unwrap_or(0);
        for index in 1..depth {
            let inputs = lanes.iter_mut().filter(|lane| !lane.kind.is_output());
            for lane in inputs.filter(|lane| index < lane.slots.len()) {
                // SAFETY: the slot has not been used.
                unsafe { lane.load_next(queue, self.loops, index, self.end) }?;
            }
        }
        self.leaving = self.loops.advance(&mut self.next, self.loops.len);
        let first = lanes.iter().filter_map(|lane| Some(lane.slots.first()?.ticket));
        queue.wait_for(first.max().unwrap_or_default())
    }

    /// Stores the tiles that are finished, and goes to the next step with its tiles ready. Returns
    /// whether there is one to run.
    ///
    /// # Safety
    /// The kernel has no tile, and the lanes outlive the queue's transfers.
    #[inline(never)]
    unsafe fn go_on(
        &mut self,
        queue: Queue<'_, '_>,
        lanes: &mut [Lane<'_>],
        pause: bool,
    ) -> Result<bool> {
        let (loops, level) = (self.loops, self.leaving);
        if pause || self.step + 1 == self.end {
            // SAFETY: the kernel has no tile.
            return unsafe { self.stop(queue, lanes) }.map(|()| false);
        }
        let mut needed = Ticket::default();
        for lane in lanes.iter_mut().filter(|lane| level <= lane.walk.level) {
            // SAFETY: the kernel has no tile.
            unsafe {
                if lane.kind.is_output() {
                    lane.store(queue, self.step, false)?;
                }
                needed = needed.max(lane.go_on(queue, loops, self.end)?);
            }
        }
        queue.wait_for(needed)?;
        (self.step, self.entered, self.starts) = (self.step + 1, level, self.next);
        self.leaving = loops.advance(&mut self.next, loops.len);
        Ok(true)
    }

    /// Stores every output's tile that this step has not stored, finished or not, and so ends the step.
    ///
    /// # Safety
    /// As for [`go_on`](Self::go_on).
    #[inline(never)]
    unsafe fn stop(&mut self, queue: Queue<'_, '_>, lanes: &mut [Lane<'_>]) -> Result<()> {
        let is_due = |lane: &&mut Lane<'_>| {
            lane.kind.is_output() && lane.slots.iter().all(|slot| slot.stored != self.step)
        };
        for lane in lanes.iter_mut().filter(is_due) {
            // SAFETY: the kernel has no tile.
            unsafe { lane.store(queue, self.step, self.leaving > lane.walk.level) }?;
        }
        self.step += 1;
        Ok(())
    }
}

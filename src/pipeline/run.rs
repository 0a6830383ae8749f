//! The one loop over a pipeline's steps, under Rust and C.
#![expect(unsafe_code)]

use core::mem::{MaybeUninit, replace};
use core::ops::Range;
use core::ptr;

use heapless::Vec;

use super::area::{Area, add_lane};
use super::bound::Layer;
use super::lane::{Entry, Lane};
use super::record::{LoopRecord, StepRecord, TileRecord};
use super::slots::Slots;
use crate::buffer::Span;
use crate::dma::{Dma, Queue, Ticket};
use crate::error::{Error, PipelineError, Result};
use crate::tiling::{Footprint, Nest, PerLoop, Role};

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

/// The steps that are left of a pipeline, a share or a stream, and room to run them with up to `N`
/// operands.
pub(super) struct Runner<const N: usize> {
    /// They end where no reduction is under way. If they start within one, a run has paused there.
    pub(super) steps: Range<usize>,
    /// Whether a run has reported the end. After an error there may be no step left, and no report.
    is_over: bool,
    /// Whether a failed run has changed an updated operand past the first of `steps`.
    pub(super) is_spoiled: bool,
    /// Where the lanes have their slots, if they are those of the tiling as it is. They are kept from one
    /// run to the next.
    area: Option<Area>,
    /// The steps of the latest run, unless it had a mask.
    begun: Range<usize>,
    /// Once there are lanes, its loops and the tile of each lane are initialised.
    record: StepRecord<N>,
    lanes: Vec<Lane, N>,
}

impl<const N: usize> Runner<N> {
    #[inline(always)]
    pub(super) fn new(steps: Range<usize>) -> Self {
        Self {
            steps,
            is_over: false,
            is_spoiled: false,
            area: None,
            begun: 0..0,
            record: StepRecord::new(),
            lanes: Vec::new(),
        }
    }

    pub(super) fn restart(&mut self, steps: Range<usize>) {
        (self.steps, self.is_over, self.is_spoiled) = (steps, false, false);
    }

    /// Refuses a run after the last, for a call that would do nothing and could not say so.
    pub(super) fn check_not_over(&self) -> Result<()> {
        match self.is_over {
            true => Err(PipelineError::AlreadyRun { steps: self.steps.end }.into()),
            false => Ok(()),
        }
    }

    /// Gives up the lanes, after a change to the tiling or to which operands are used in place.
    #[inline(always)]
    pub(super) fn forget_lanes(&mut self) {
        self.area = None;
    }

    /// Notes that the loops have other extents, which the same lanes suit.
    #[inline(always)]
    pub(super) fn forget_steps(&mut self) {
        self.begun = 0..0;
    }

    /// Makes the lanes of `nest`, unless it has them. Returns the bytes that their slots take.
    #[inline(always)]
    pub(super) fn prepare(&mut self, nest: &Nest<'_>) -> usize {
        let Self { area, lanes, record, .. } = self;
        let lay_out = || {
            record.loops.write(LoopRecord::default());
            Area::lay_out(lanes, &mut record.tiles, nest)
        };
        area.get_or_insert_with(lay_out).len
    }

    /// Lays the operands' slots out in `tiles`, whose contents may have been lost.
    #[inline(always)]
    pub(super) fn lay_out(&mut self, layer: &Layer<'_>, tiles: &mut Span) -> Result<()> {
        self.prepare(&layer.nest);
        self.area.as_mut().map_or(Ok(()), |area| area.move_to(&mut self.lanes, layer, tiles))
    }

    /// Gives each operand, in order, the slots that the caller has chosen.
    #[inline(always)]
    pub(super) fn set_slots(&mut self, layer: &Layer<'_>, slots: impl Iterator<Item = Slots>) {
        self.lanes.clear();
        self.record.loops.write(LoopRecord::default());
        for (operand, slots) in slots.enumerate() {
            add_lane(&mut self.lanes, &mut self.record.tiles, &layer.nest, operand, &slots);
        }
    }

    /// Calls `kernel` for each step that is left, until one after which `pause` says to stop.
    ///
    /// # Safety
    /// The slots have just been chosen for `layer`, and meet the first invariant of [`Lane`] during the
    /// call. So do the operands the second.
    #[inline(always)]
    pub(super) unsafe fn run<E: From<Error>>(
        &mut self,
        layer: Layer<'_>,
        dma: &mut Dma<'_>,
        mut pause: impl FnMut() -> bool,
        mut kernel: impl FnMut(&Running<'_>) -> Result<(), E>,
    ) -> Result<Progress, E> {
        let Range { start, end } = self.steps;
        if self.is_spoiled {
            return Err(Error::from(PipelineError::Spoiled { step: start }).into());
        }
        if start < end {
            // If the kernel unwinds, partial sums cannot be trusted.
            self.steps.start = layer.nest.group_start(start);
            self.is_spoiled = layer.nest.footprints.iter().any(Footprint::is_replaced);
            let begun = if layer.skips_steps() { 0..0 } else { start..end };
            let is_as_before = replace(&mut self.begun, begun.clone()) == begun && begun.end != 0;
            let mut running =
                Running::new(layer, &mut self.record, &mut self.lanes, start..end, dma);
            let watch = dma.kernel_watch();
            let result = dma.try_scope(|queue| {
                let queue = match layer.cache {
                    Some(cache) => queue.with_cache(cache),
                    // SAFETY: the layer's owner has promised to do it.
                    None => unsafe { queue.without_maintenance() },
                };
                // SAFETY: the lanes are idle, and the scope stops the engine before they end.
                unsafe { running.begin(queue, is_as_before) }?;
                loop {
                    {
                        let _run = watch.begin(|sheet| running.describe(sheet));
                        kernel(&running)?;
                    }
                    // SAFETY: the kernel has given its tiles back.
                    if !unsafe { running.go_on(queue, pause()) }? {
                        return Ok::<_, E>(());
                    }
                }
            });
            (self.steps.start, self.is_spoiled) = if result.is_ok() {
                (running.step(), false)
            } else {
                running.first_to_repeat(dma, start)
            };
            result?;
        }
        self.is_over = self.steps.is_empty();
        Ok(if self.is_over { Progress::Finished } else { Progress::Paused })
    }
}

/// How far a run has got, for going on after an error.
#[derive(Clone, Copy)]
enum Phase {
    /// The first loads, which change no output.
    Beginning,
    /// A reduction may be under way, with partial sums that only VTCM has.
    Stepping,
    /// As `Stepping`, and a store after this step may have been queued only in part.
    Storing,
    /// Every output's tile has been queued, as for a pause.
    Stopping,
}

/// The step that a run is at. While the kernel has it, no transfer has a tile, and each input's has
/// arrived.
pub(super) struct Running<'a> {
    pub(super) layer: Layer<'a>,
    pub(super) lanes: &'a mut [Lane],
    /// One for each lane.
    pub(super) tiles: &'a mut [TileRecord],
    loops: &'a mut LoopRecord,
    /// The exposed address of the record that those two are parts of.
    pub(super) record: usize,
    /// The step after this one, past any that are skipped at the end of a row, and the run's end.
    next: usize,
    end: usize,
    /// If steps are skipped, the index at which this pass of the innermost loop ends. Otherwise 0.
    row_end: usize,
    /// The first index of each loop's tile.
    pub(super) starts: PerLoop,
    /// The loops up to the innermost that has several tiles, and the
    /// [level](crate::tiling::Loops::next_level) of the move from this step.
    moving: usize,
    leaving: usize,
    /// The deepest level of a move that no scratch or updated tile lasts through. A pause waits for one.
    pause_level: usize,
    is_pause_due: bool,
    phase: Phase,
    pub(super) is_hardware: bool,
}

impl<'a> Running<'a> {
    #[inline(always)]
    fn new<const N: usize>(
        layer: Layer<'a>,
        record: &'a mut StepRecord<N>,
        lanes: &'a mut [Lane],
        steps: Range<usize>,
        dma: &Dma<'_>,
    ) -> Self {
        let address = ptr::from_mut(record).expose_provenance();
        let tiles = record.tiles.get_mut(..lanes.len()).unwrap_or_default();
        // SAFETY: it was written when the lanes were made.
        let loops = unsafe { record.loops.assume_init_mut() };
        loops.index = steps.start;
        Self {
            layer,
            lanes,
            // SAFETY: each was written when its lane was added.
            tiles: unsafe { &mut *(ptr::from_mut::<[MaybeUninit<_>]>(tiles) as *mut [TileRecord]) },
            loops,
            record: address,
            next: 0,
            end: steps.end,
            row_end: 0,
            starts: match steps.start {
                0 => PerLoop::ZEROS,
                start => layer.nest.loops.starts_at(start),
            },
            moving: 0,
            leaving: 0,
            pause_level: usize::MAX,
            is_pause_due: false,
            phase: Phase::Beginning,
            is_hardware: dma.is_hardware(),
        }
    }

    #[inline(always)]
    pub(super) fn step(&self) -> usize {
        self.loops.index
    }

    #[inline(always)]
    fn can_pause(&self) -> bool {
        self.leaving <= self.pause_level
    }

    /// Writes the tiles of the loops in `range` to the record.
    #[inline(always)]
    fn record_loops(&mut self, range: Range<usize>) {
        for index in range {
            let (LoopRecord { first, count, .. }, start) =
                (&mut *self.loops, self.starts.at(index));
            if let Some((first, count)) = first.get_mut(index).zip(count.get_mut(index)) {
                (*first, *count) = (start, self.layer.nest.loops.tile_len(index, start));
            }
        }
    }

    /// Goes to `step`, at `starts`, or if it `starts_row`, to the first visible one from there. Returns
    /// that, the level of the move from it, and the step after it.
    #[inline(never)]
    fn skip(&mut self, mut step: usize, starts_row: bool) -> (usize, usize, usize) {
        let loops = self.layer.nest.loops;
        if starts_row {
            let skipped;
            (skipped, self.row_end) = self.layer.enter_row(&mut self.starts);
            step += skipped;
        }
        match self.row_end - self.starts.at(loops.len - 1) > loops.tiles.at(loops.len - 1) {
            true => (step, loops.len, step + 1),
            false => {
                (step, loops.next_level(&self.starts, loops.len - 1), self.layer.next_row(step))
            }
        }
    }

    /// Queues the first loads, and waits for those of the first step.
    ///
    /// # Safety
    /// The lanes have no transfer, meet their invariants, and outlive the queue's transfers. If the run
    /// `is_as_before`, it has the steps that their latest had.
    #[inline(never)]
    unsafe fn begin(&mut self, queue: Queue<'_, '_>, is_as_before: bool) -> Result<()> {
        let loops = self.layer.nest.loops;
        self.moving = (0..loops.len).rfind(|&it| loops.counts.at(it) > 1).map_or(0, |it| it + 1);
        let (mut entered, mut depth) =
            (if self.step() == 0 { 0 } else { loops.level_at(&self.starts) }, 0);
        (self.leaving, self.next) = (loops.next_level(&self.starts, self.moving), self.step() + 1);
        if self.layer.skips_steps() {
            // The first visible step of a row is entered as the row is.
            let mut row = self.starts;
            row.set(loops.len - 1, 0);
            let level = loops.level_at(&row);
            (self.loops.index, self.leaving, self.next) = self.skip(self.step(), true);
            self.layer.enter_row(&mut row);
            entered = if row.at(loops.len - 1) == self.starts.at(loops.len - 1) {
                level
            } else {
                entered
            };
        }
        self.record_loops(0..loops.len);
        let (first, starts, end) = (self.step(), &self.starts, self.end);
        let entry = &Entry { first, starts, level: entered, end, is_as_before };
        for (lane, tile) in self.lanes.iter_mut().zip(&mut *self.tiles) {
            lane.begin(queue, &self.layer, tile, entry);
            tile.is_first = (entered <= lane.walk.level).into();
            tile.is_last = (self.leaving <= lane.walk.level).into();
            depth = depth.max(lane.slots.count);
            let role = self.layer.nest.footprints.get(lane.operand).map(|it| it.role);
            if matches!(role, Some(Role::Scratch | Role::Update | Role::Overwrite)) {
                self.pause_level = self.pause_level.min(lane.walk.level);
            }
        }
        let mut needed = Ticket::default();
        for index in 0..depth {
            for lane in &mut *self.lanes {
                // SAFETY: the slots are taken in order.
                unsafe { lane.prefetch(queue, &self.layer, index) }?;
            }
            needed = if index == 0 { queue.newest() } else { needed };
        }
        queue.wait_for(needed)?;
        self.phase = Phase::Stepping;
        Ok(())
    }

    /// Stores the tiles that are finished, and goes to the next step with its tiles ready. Returns
    /// whether there is one to run. If not, every output has arrived.
    ///
    /// # Safety
    /// The kernel has no tile, and the lanes outlive the queue's transfers.
    #[inline(never)]
    unsafe fn go_on(&mut self, queue: Queue<'_, '_>, pause: bool) -> Result<bool> {
        // SAFETY: the same contract.
        unsafe {
            self.is_pause_due |= pause;
            let failure = if self.is_pause_due && self.can_pause() || self.next >= self.end {
                None
            } else if let Err(error) = self.enter_next(queue) {
                Some(error)
            } else {
                return Ok(true);
            };
            self.stop(queue, failure)
        }
    }

    /// # Safety
    /// As for [`go_on`](Self::go_on), and there is a next step.
    #[inline(always)]
    unsafe fn enter_next(&mut self, queue: Queue<'_, '_>) -> Result<()> {
        let (loops, level) = (self.layer.nest.loops, self.leaving);
        debug_assert!(level != 0, "the last step has no next one");
        loops.advance(&mut self.starts, level, self.moving);
        let (step, leaving, next) = match self.row_end {
            0 => (self.next, loops.next_level(&self.starts, self.moving), self.next + 1),
            _ => self.skip(self.next, level != loops.len),
        };
        self.record_loops(level - 1..self.moving);
        let start = self.starts.at(level - 1);
        let mut needed = Ticket::default();
        for (lane, tile) in self.lanes.iter_mut().zip(&mut *self.tiles) {
            let own = lane.walk.level;
            (tile.is_first, tile.is_last) = ((level <= own).into(), (leaving <= own).into());
            if level <= own {
                // SAFETY: the kernel has no tile, and this move changes the operand's.
                needed = needed.max(unsafe { lane.go_on(queue, &self.layer, tile) }?);
                if (level != own) | (start >= lane.walk.whole_end) {
                    lane.measure(tile, &self.layer, &self.starts);
                }
            }
        }
        queue.wait_for(needed)?;
        (self.loops.index, self.leaving, self.next) = (step, leaving, next);
        Ok(())
    }

    /// Ends the run after this step: stores each output's tile that the step has not stored, finished
    /// or not. It goes on after one failure, so that the step need not be repeated.
    ///
    /// # Safety
    /// As for [`go_on`](Self::go_on).
    #[inline(never)]
    unsafe fn stop(&mut self, queue: Queue<'_, '_>, mut failure: Option<Error>) -> Result<bool> {
        let step = self.step();
        self.phase = Phase::Storing;
        if let Some(error) = failure.filter(|_| !self.can_pause()) {
            return Err(error);
        }
        while let Some(lane) = self.lanes.iter_mut().find(|lane| lane.owes_store(step)) {
            // SAFETY: the kernel has no tile, and this one has not been stored.
            let stored = unsafe { lane.store(queue, &self.layer, self.leaving <= lane.walk.level) };
            if let Some(first) = stored.err().and_then(|error| failure.replace(error)) {
                return Err(first);
            }
        }
        (self.loops.index, self.phase) = (self.next, Phase::Stopping);
        // After a fault in this wait, the scope's own starts the descriptor again.
        failure.map_or_else(|| queue.wait(), Err).map(|()| false)
    }

    /// Where to go on after a run from `start` has failed, and whether that would update an element twice.
    /// A finished step is repeated only if an output of it, or a partial sum, has not arrived.
    #[cold]
    #[inline(never)]
    fn first_to_repeat(&self, dma: &Dma<'_>, start: usize) -> (usize, bool) {
        let (Self { layer, phase, .. }, mut first_lost) = (self, usize::MAX);
        if let Phase::Beginning = phase {
            return (start, false);
        }
        for lane in self.lanes.iter().filter(|lane| lane.tile_type.is_output()) {
            // Stores end in order, so the cancelled ones are those of the latest tiles.
            let lost = lane.tickets.iter().filter(|&&ticket| dma.was_cancelled(ticket)).count();
            // Each row has at least one of them.
            let first = match layer.skips_steps() && lane.period == 1 {
                true => layer
                    .next_row(lane.step.saturating_sub(1))
                    .saturating_sub((lost + 1).saturating_mul(layer.row_steps())),
                false => lane.step - lost * lane.period,
            };
            first_lost = if lost == 0 { first_lost } else { first_lost.min(first.max(start)) };
        }
        if let (Phase::Stopping, usize::MAX) = (phase, first_lost) {
            return (self.step(), false);
        }
        let first = layer.nest.group_start(first_lost.min(self.step()));
        let is_spoiled = self.lanes.iter().zip(layer.nest.footprints).any(|(lane, footprint)| {
            let is_torn = matches!(phase, Phase::Storing) && self.leaving <= lane.walk.level;
            footprint.is_replaced() && (lane.slots.count == 0 || lane.step > first || is_torn)
        });
        (first, is_spoiled)
    }
}

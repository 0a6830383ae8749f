//! A checked schedule at run time.
#![expect(unsafe_code)]

use core::fmt;

mod operands;

use operands::{Memory, Uses};
pub use operands::{Operand, Operands, Tiles};

use crate::buffer::{RawSpan, View, ViewMut};
use crate::dma::{Dma, Queue};
use crate::error::Result;
use crate::plan::{Schedule, Use};
use crate::pool::{Arena, Lock, NoLock, Pool, locate};

/// Runs a [`Schedule`] a step at a time: it fills and spills by DMA, and lends each operator its
/// tensors. It needs no heap.
///
/// A fill whose stay is already alive runs in the background, during the step before its own.
/// A streamed step has the engine to itself, so no fill runs during one.
pub struct Executor<'a, L: Lock = NoLock> {
    vtcm: Arena<'a, L>,
    ddr: ViewMut<'a>,
    schedule: Schedule<'a>,
    /// The uses of the steps that are still to run.
    remaining: Uses<'a>,
    /// The step that ran last.
    previous: Option<usize>,
    /// Whether that step made the fills of the next one whose stays were alive.
    has_filled_ahead: bool,
    traffic: Traffic,
}

/// The bytes that an [`Executor`] has copied, which leave out what operators stream themselves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Traffic {
    /// To DDR, outputs included.
    pub spilled: u64,
    /// From DDR, inputs and weights included.
    pub filled: u64,
    /// The part of `filled` that ran in the background.
    pub filled_early: u64,
}

impl<L: Lock> Pool<'_, L> {
    /// Allocates the VTCM of `schedule`. Its homes are in `ddr`, which should have their alignment.
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds) if `ddr` is under the homes' peak, or those of [`alloc`](Self::alloc).
    pub fn executor<'a>(
        &'a self,
        schedule: Schedule<'a>,
        ddr: ViewMut<'a>,
    ) -> Result<Executor<'a, L>> {
        ddr.raw().check(0, schedule.homes().peak())?;
        let (vtcm, remaining) = (self.arena(schedule.stays())?, schedule.uses());
        Ok(Executor {
            vtcm,
            ddr,
            schedule,
            remaining,
            previous: None,
            has_filled_ahead: false,
            traffic: Traffic::default(),
        })
    }
}

impl<L: Lock> Executor<'_, L> {
    /// Borrows the home of `tensor`: an input or a weight before the run, or an output after it.
    ///
    /// # Errors
    /// [`NotAlive`](crate::Error::NotAlive) if the home is not alive at the step that ran last, or else at step 0.
    pub fn home(&mut self, tensor: usize) -> Result<ViewMut<'_>> {
        let raw =
            locate(self.ddr.raw(), self.schedule.homes(), tensor, self.previous.unwrap_or(0))?;
        // SAFETY: the bytes are part of `ddr`, which the view borrows mutably.
        Ok(unsafe { ViewMut::from_raw(raw) })
    }

    /// The step that runs next, or `None` after the last.
    pub fn next_step(&self) -> Option<usize> {
        self.remaining.first().map(|&(step, _)| step)
    }

    /// Runs the next step, if there is one: its fills, `operator`, and then its spills. At a streamed
    /// step, the operator also gets the [`Tiles`].
    ///
    /// # Errors
    /// That of `operator`, or of a transfer. The step is then still the next, and the tensors that
    /// it writes hold unspecified bytes.
    pub fn step<'ring>(
        &mut self,
        dma: &mut Dma<'ring>,
        operator: impl FnOnce(Operands<'_>, Option<Tiles<'_, 'ring>>) -> Result<()>,
    ) -> Result<()> {
        let Some(step) = self.next_step() else { return Ok(()) };
        let (uses, later) = first_step(self.remaining);
        let (vtcm, ddr) = (self.vtcm.at(step).raw(), *self.ddr.raw());
        let memory = Memory { vtcm, ddr, schedule: self.schedule, step };
        let mut traffic = self.traffic;

        let is_filled =
            |stay| self.has_filled_ahead && self.previous.is_some_and(|at| self.is_alive(stay, at));
        let due = fills(uses).filter(|&(_, stay)| !is_filled(stay));
        // SAFETY: nothing is lent yet. The fills of a step have distinct stays, and none of those is
        // in place of another (points 1 and 3 of `Schedule`).
        traffic.filled += dma.scope(|queue| unsafe { memory.fill(queue, due) })?;

        // SAFETY: `self` is borrowed mutably, and the operands cannot leave `operator`. This step's
        // fills are over, and the early ones below touch other bytes.
        let (operands, tiles) = unsafe { Operands::new(memory, uses) }?;
        let fills_ahead = tiles.is_none();
        if let Some(view) = tiles {
            operator(operands, Some(Tiles { view, dma }))?;
        } else {
            let early = fills(first_step(later).0).filter(|&(_, stay)| self.is_alive(stay, step));
            let bytes = dma.scope(|queue| {
                // SAFETY: each stay and home is alive at this step, which uses neither, so no operand
                // has their bytes (points 3 and 4).
                let bytes = unsafe { memory.fill(queue, early) }?;
                operator(operands, None).map(|()| bytes)
            })?;
            traffic.filled += bytes;
            traffic.filled_early += bytes;
        }

        // SAFETY: the operands are gone. The spills of a step have distinct homes, and none of those
        // is in place of another (points 1 and 4).
        traffic.spilled += dma.scope(|queue| unsafe { memory.spill(queue, uses) })?;
        (self.remaining, self.previous, self.traffic) = (later, Some(step), traffic);
        self.has_filled_ahead = fills_ahead;
        Ok(())
    }

    /// Goes back to before the first step, for another run. Weights whose homes last are kept.
    pub fn restart(&mut self) {
        (self.remaining, self.previous) = (self.schedule.uses(), None);
    }

    /// What it has copied, over all runs.
    pub fn traffic(&self) -> Traffic {
        self.traffic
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
/// Until the copy is over, both spans are valid, nothing else touches `to`, and nothing writes `from`.
unsafe fn copy(queue: Queue<'_, '_>, to: RawSpan, from: RawSpan) -> Result<u64> {
    let len = from.len();
    // SAFETY: the caller keeps others from the bytes for as long as the queue has the views.
    let (to, from) = unsafe { (ViewMut::from_raw(to), View::from_raw(from)) };
    queue.copy(to, from, len).map(|_| len as u64)
}

impl<L: Lock> fmt::Debug for Executor<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor")
            .field("next_step", &self.next_step())
            .field("traffic", &self.traffic)
            .finish()
    }
}

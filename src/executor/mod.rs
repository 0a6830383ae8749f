//! Runs a checked [`Schedule`]: a model whose tensors move between VTCM and DDR.
#![expect(unsafe_code)]

mod inputs;
mod operands;
pub(crate) mod runner;

use core::fmt;

pub use operands::{Operand, Operands, Tiles};
use runner::ScheduleRunner;

use crate::buffer::{Buffer, ViewMut};
use crate::dma::Dma;
use crate::error::{Error, Result};
use crate::lease::{Holdings, Roll};
use crate::plan::Schedule;
use crate::pool::{Lock, NoLock, Pool, arena_layout, locate};

/// Runs a [`Schedule`] a step at a time: it fills and spills by DMA, and lends each operator its
/// tensors. It needs no heap.
///
/// A fill whose stay is already alive runs in the background, during the step before its own.
/// A streamed step has the engine to itself, so no fill runs during one.
///
/// Between steps, a [lease](crate::lease) takes it as it takes a buffer, and a streamed step can
/// [yield between its tiles](crate::pipeline::Pipeline::run_streamed). If its contents are lost,
/// [`restart`](Self::restart) it.
pub struct Executor<'a, L: Lock = NoLock> {
    vtcm: Buffer<'a, L>,
    ddr: ViewMut<'a>,
    runner: ScheduleRunner<'a>,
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
    /// Allocates the VTCM of `schedule`. Its homes are in `ddr`, at any alignment.
    ///
    /// # Errors
    /// [`Error::OutOfBounds`] if `ddr` is under the homes' peak, or those of [`alloc`](Self::alloc).
    pub fn executor<'a>(
        &'a self,
        schedule: Schedule<'a>,
        ddr: ViewMut<'a>,
    ) -> Result<Executor<'a, L>> {
        ddr.raw().check(0, schedule.homes().peak())?;
        let vtcm = self.alloc(arena_layout(schedule.stays())?)?;
        Ok(Executor { vtcm, ddr, runner: ScheduleRunner::new(schedule) })
    }
}

impl<L: Lock> Executor<'_, L> {
    /// Borrows the home of `tensor`: an input, a weight or state before the run, or an output after it.
    /// Before a run, this counts as writing it.
    ///
    /// # Errors
    /// [`Error::NotAlive`] if the home is not alive at the step that ran last, or else at step 0.
    pub fn home(&mut self, tensor: usize) -> Result<ViewMut<'_>> {
        let homes = self.runner.schedule.homes();
        let raw = locate(self.ddr.raw(), homes, tensor, self.runner.home_step())?;
        self.runner.lend_home(tensor);
        // SAFETY: the bytes are part of `ddr`, which the view borrows mutably.
        Ok(unsafe { ViewMut::from_raw(raw) })
    }

    /// The step that runs next, or `None` after the last.
    pub fn next_step(&self) -> Option<usize> {
        self.runner.next_step()
    }

    /// Runs the next step, if there is one: its fills, `operator`, and then its spills. At a streamed
    /// step, the operator also gets the [`Tiles`].
    ///
    /// # Errors
    /// That of `operator`, of a transfer or of a yielded buffer. The step is then still the next, and
    /// calling this again goes on with it: an operator that has succeeded is not called again.
    ///
    /// Where a tensor that the step needs is gone, it is refused until a [`restart`](Self::restart):
    /// [`Error::Lost`] after a yield, or [`Spoiled`](crate::plan::PlanError::Spoiled) after an
    /// operator failed while writing in its place. A run is refused with
    /// [`Overwritten`](crate::plan::PlanError::Overwritten) until every input whose home was reused,
    /// and all state that an unfinished run changed, has been written again.
    pub fn step<'ring, E: From<Error>>(
        &mut self,
        dma: &mut Dma<'ring>,
        operator: impl FnOnce(Operands<'_>, Option<Tiles<'_, 'ring>>) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.runner.is_at_start() {
            self.vtcm.revive()?;
        }
        // SAFETY: the buffer is borrowed mutably. Only a pipeline that has every borrow of this view's
        // bytes yields it, and the runner goes on only if they are back.
        let mut stays = unsafe { ViewMut::from_raw(*self.vtcm.raw()) };
        self.runner.step([&mut stays, &mut self.ddr], dma, |operands, tiles| {
            operator(operands, tiles.map(|tiles| tiles.with_owner(&mut self.vtcm)))?;
            Ok(self.vtcm.raw().check(0, self.vtcm.len())?)
        })
    }

    /// Goes back to before the first step, for another run. Inputs and weights keep their bytes,
    /// unless the tables reuse their homes. State is as the last run left it.
    pub fn restart(&mut self) {
        self.runner.restart();
    }

    /// What it has copied, over all runs.
    pub fn traffic(&self) -> Traffic {
        self.runner.traffic
    }
}

impl<L: Lock> Holdings for Executor<'_, L> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        self.vtcm.list(roll);
    }
}

impl<L: Lock> fmt::Debug for Executor<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor")
            .field("next_step", &self.next_step())
            .field("traffic", &self.traffic())
            .finish()
    }
}

//! Runs a model whose tensors move between VTCM and DDR: a compiled [`Program`](crate::program::Program),
//! or a [`Schedule`] of whole tensors.
#![expect(unsafe_code)]

mod announce;
pub(crate) mod bands;
mod call;
mod inference;
mod inputs;
mod operands;
mod runner;
pub(crate) mod steps;

use core::fmt;

pub use call::{Band, BandMut, Call};
pub use inference::Inference;
pub use operands::{Operand, Operands, Tiles};
pub use runner::Traffic;
use steps::ScheduleRunner;

use crate::arena::{arena_layout, locate};
use crate::buffer::{Buffer, ViewMut};
use crate::dma::Dma;
use crate::error::{Error, Result};
use crate::lease::{Holdings, Roll};
use crate::plan::Schedule;
use crate::pool::{Lock, NoLock, Pool};

/// A model's tables, with their VTCM and DDR. It moves tensors by DMA, and needs no heap.
///
/// [`Pool::program_executor`] makes an `Executor<'_, L, Program<'_>>`, which gives [inferences](Self::inference). The rest
/// is about [`Pool::executor`], which runs a [`Schedule`] a [step](Self::step) at a time and lends each operator
/// its tensors.
///
/// A fill whose stay is already alive runs in the background, during the step before its own.
/// A streamed step has the engine to itself, so no fill runs during one.
///
/// Between steps, a [lease](crate::lease) takes it as it takes a buffer, and a streamed step can
/// [yield between its tiles](crate::pipeline::Pipeline::run_streamed). If its contents are lost,
/// [`restart`](Self::restart) it.
pub struct Executor<'a, L: Lock = NoLock, T = ScheduleRunner<'a>> {
    vtcm: Buffer<'a, L>,
    ddr: ViewMut<'a>,
    tables: T,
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
        Ok(Executor { vtcm, ddr, tables: ScheduleRunner::new(schedule) })
    }
}

impl<L: Lock> Executor<'_, L> {
    /// Borrows the home of `tensor`: an input, a weight or state before the run, or an output after it.
    /// Before a run, this counts as writing it.
    ///
    /// # Errors
    /// [`Error::NotAlive`] if the home is not alive at the step that ran last, or else at step 0.
    pub fn home(&mut self, tensor: usize) -> Result<ViewMut<'_>> {
        let homes = self.tables.schedule.homes();
        let raw = locate(self.ddr.raw(), homes, tensor, self.tables.home_step())?;
        self.tables.lend_home(tensor);
        // SAFETY: the bytes are part of `ddr`, which the view borrows mutably.
        Ok(unsafe { ViewMut::from_raw(raw) })
    }

    /// The step that runs next, or `None` after the last.
    pub fn next_step(&self) -> Option<usize> {
        self.tables.next_step()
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
        if self.tables.is_at_start() {
            self.vtcm.revive()?;
        }
        // SAFETY: the buffer is borrowed mutably. Only a pipeline that has every borrow of this view's
        // bytes yields it, and the runner goes on only if they are back.
        let mut stays = unsafe { ViewMut::from_raw(*self.vtcm.raw()) };
        self.tables.step([&mut stays, &mut self.ddr], dma, |operands, tiles| {
            operator(operands, tiles.map(|tiles| tiles.with_owner(&mut self.vtcm)))?;
            Ok(self.vtcm.raw().check(0, self.vtcm.len())?)
        })
    }

    /// Goes back to before the first step, for another run. Inputs and weights keep their bytes,
    /// unless the tables reuse their homes. State is as the last run left it.
    pub fn restart(&mut self) {
        self.tables.restart();
    }

    /// What it has copied, over all runs.
    pub fn traffic(&self) -> Traffic {
        self.tables.traffic()
    }
}

impl<L: Lock, T> Holdings for Executor<'_, L, T> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        self.vtcm.list(roll);
    }
}

impl<L: Lock, T: fmt::Debug> fmt::Debug for Executor<'_, L, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Executor").field(&self.tables).finish()
    }
}

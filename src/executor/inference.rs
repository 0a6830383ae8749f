//! A compiled model's executor, and one run of it.
#![expect(unsafe_code)]

use core::fmt;

use super::bands::{ProgramMemory, ProgramRunner, check_flat};
use super::{Call, Executor, Traffic};
use crate::buffer::{Span, View, ViewMut};
use crate::dma::{Cache, Dma};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::lease::{Holdings, Roll, Yield};
use crate::pool::{Lock, NoLock, Pool};
use crate::program::Program;

/// A [`Program`] with its inputs and outputs. It borrows them, so that a run that failed can go on.
pub struct Inference<'r, 'a, L: Lock = NoLock> {
    executor: &'r mut Executor<'a, L, Program<'a>>,
    inputs: &'r [View<'r>],
    /// They were given mutably.
    outputs: &'r [ViewMut<'r>],
    cache: Cache,
    runner: ProgramRunner,
}

impl<L: Lock> Pool<'_, L> {
    /// Allocates the VTCM of `program`. It spills tensors to `ddr`, at any alignment.
    ///
    /// # Errors
    /// [`Error::OutOfBounds`] if `ddr` is under [`Program::ddr_bytes`], [`Error::NotContiguous`], or those
    /// of [`alloc`](Self::alloc).
    pub fn program_executor<'a>(
        &'a self,
        program: Program<'a>,
        ddr: ViewMut<'a>,
    ) -> Result<Executor<'a, L, Program<'a>>> {
        check_flat(&ddr, program.ddr_bytes())?;
        let vtcm = self.alloc(Layout::flat(program.peak().max(1))?.align_to(128)?)?;
        Ok(Executor { vtcm, ddr, tables: program })
    }
}

impl<'a, L: Lock> Executor<'a, L, Program<'a>> {
    /// An inference from the leading bytes of `inputs` to those of `outputs`, in the model's order and
    /// layout. The inputs are only read.
    ///
    /// # Errors
    /// [`InputCount`](crate::program::ProgramError::InputCount), the same for outputs, [`Error::OutOfBounds`]
    /// or [`Error::NotContiguous`].
    pub fn inference<'r>(
        &'r mut self,
        inputs: &'r [View<'_>],
        outputs: &'r mut [ViewMut<'_>],
    ) -> Result<Inference<'r, 'a, L>> {
        self.tables.check_counts([inputs.len(), outputs.len()])?;
        let ends = &|index| end(inputs, outputs, index);
        ProgramMemory { vtcm: &self.vtcm, ddr: &self.ddr, ends }.check(&self.tables)?;
        Ok(Inference {
            executor: self,
            inputs,
            outputs,
            cache: Cache::default(),
            runner: Default::default(),
        })
    }
}

fn end<'r>(inputs: &'r [View<'_>], outputs: &'r [ViewMut<'_>], index: usize) -> Option<&'r Span> {
    match index.checked_sub(inputs.len()) {
        None => inputs.get(index).map(|input| &**input),
        Some(index) => outputs.get(index).map(|output| &**output),
    }
}

impl<L: Lock> Inference<'_, '_, L> {
    /// Makes its transfers follow the policy `cache`. An executor flushes its constants only once.
    #[must_use]
    pub fn with_cache(self, cache: Cache) -> Self {
        Self { cache, ..self }
    }

    /// Calls `kernel` for every band, and returns when the outputs have arrived. When VTCM is wanted, it
    /// gives it up between two bands through `yielder`, which should keep the
    /// [contents](crate::lease::Contents::Saved). Pass `&mut ()` never to yield.
    ///
    /// # Errors
    /// The kernel's, or those of [`Dma::scope`] or of a yield. A yield that lost the contents gives
    /// [`Error::Lost`]. Running it again goes on with the band that failed, or starts again if what that
    /// needs is gone.
    pub fn run<E: From<Error>>(
        &mut self,
        dma: &mut Dma<'_>,
        yielder: &mut dyn Yield,
        mut kernel: impl FnMut(&Call) -> Result<(), E>,
    ) -> Result<(), E> {
        self.begin(yielder)?;
        loop {
            let Executor { vtcm, ddr, tables } = &mut *self.executor;
            let memory =
                ProgramMemory { vtcm, ddr, ends: &|index| end(self.inputs, self.outputs, index) };
            // SAFETY: all that is written is borrowed mutably, and the rest is borrowed. The runner is this
            // program's.
            let has_ended = unsafe {
                self.runner.run((tables, &memory), (dma, self.cache), |call| {
                    kernel(call).map(|()| yielder.is_wanted())
                })
            }?;
            if has_ended {
                return Ok(());
            }
            yielder.yield_if_wanted(self.executor)?;
        }
    }

    #[inline(never)]
    fn begin(&mut self, yielder: &mut dyn Yield) -> Result<()> {
        yielder.check(self.executor)?;
        // The last run may have failed in a yield.
        if self.executor.vtcm.raw().is_yielded() {
            yielder.yield_if_wanted(self.executor)?;
        }
        let vtcm = &mut self.executor.vtcm;
        if vtcm.raw().check(0, vtcm.len()).is_err() {
            self.runner.restart();
        }
        vtcm.revive()
    }

    /// The transfers that it has waited for without an error, over all its runs. For one whole run, that is
    /// [`Program::ddr_read`] and [`Program::ddr_written`].
    pub fn traffic(&self) -> Traffic {
        self.runner.0.traffic
    }
}

impl<L: Lock> Holdings for Inference<'_, '_, L> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        self.executor.list(roll);
    }
}

impl<L: Lock> fmt::Debug for Inference<'_, '_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inference").field("traffic", &self.traffic()).finish_non_exhaustive()
    }
}

//! A model that `vtcm compile` has scheduled for a capacity, and what its tables tell a kernel.
//!
//! [`Program::check`] proves that the tables are safe to run, and an
//! [`Executor`](crate::executor::Executor) runs them. `docs/programs.md` has an example.

mod action;
mod area;
mod attributes;
mod check;
mod ledger;
mod op;
mod records;
mod tables;
mod validate;

use core::fmt;

pub(crate) use action::{Action, Verb};
pub(crate) use area::Area;
pub use attributes::{Coordinates, Interpolation, PadMode, WeightOrder};
pub use op::Op;
pub use records::{OpInfo, TensorInfo, Window};
pub(crate) use tables::{Home, MAX_OPERANDS, Reached, Tables};

pub use crate::error::ProgramError;
use crate::error::Result;

/// Checked tables, with the constants that they were compiled for. [`check`](Self::check) is the only way
/// to make one.
///
/// The tables list *actions*: loads and stores, which run in the background until the next wait, and calls
/// of the kernel. Holding one proves that:
/// 1. Each band and each transfer lies within its buffer, and each transfer within its tensor's home.
/// 2. Buffers that are in use together share no byte of VTCM, nor spilled tensors one of DDR.
/// 3. A call's outputs, sums and scratch are in buffers that none of its other operands is in.
/// 4. Until its wait, nothing else touches the rows that a transfer writes, or writes those that it reads.
/// 5. Whatever is read has been written, and not overwritten since.
/// 6. Only outputs and spilled tensors are stored, and all of each output is.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub(crate) tables: Tables<'a>,
    totals: check::Totals,
    /// Whether the tables and the constants have been written back to DDR.
    pub(crate) is_flushed: bool,
}

impl<'a> Program<'a> {
    /// The words of scratch that checking `tables` needs. The generated code has it as `SCRATCH_WORDS`.
    ///
    /// # Errors
    /// [`ProgramError::Version`] or [`ProgramError::Damaged`].
    pub fn scratch_len(tables: &[u32]) -> Result<usize> {
        Ok(check::scratch_len(&Tables::parse(tables, &[])?))
    }

    /// Checks `tables`, by playing every action. `constants` is the model's file, at any alignment, and is
    /// only ever read. `scratch` is free again afterwards.
    ///
    /// # Errors
    /// A [`ProgramError`], [`TensorsOverlap`](crate::Error::TensorsOverlap) or
    /// [`TableTooSmall`](crate::Error::TableTooSmall).
    pub fn check(tables: &'a [u32], constants: &'a [u8], scratch: &mut [usize]) -> Result<Self> {
        let tables = Tables::parse(tables, constants)?;
        validate::validate(&tables)?;
        Ok(Self { totals: check::play(&tables, scratch)?, tables, is_flushed: false })
    }

    /// The bytes of VTCM that it runs in.
    pub fn peak(&self) -> usize {
        self.totals.peak
    }

    /// The bytes of DDR that it spills tensors to.
    pub fn ddr_bytes(&self) -> usize {
        self.totals.ddr_bytes
    }

    /// The bytes that an inference loads, inputs and weights included.
    pub fn ddr_read(&self) -> u64 {
        self.totals.read_bytes
    }

    /// The bytes that an inference stores, outputs included.
    pub fn ddr_written(&self) -> u64 {
        self.totals.written_bytes
    }

    /// The model's inputs, in its order.
    pub fn inputs(&self) -> &'a [TensorInfo] {
        self.tables.inputs()
    }

    /// The model's outputs, in its order.
    pub fn outputs(&self) -> &'a [TensorInfo] {
        self.tables.outputs()
    }

    /// Refuses other numbers of inputs and outputs than the model's.
    pub(crate) fn check_counts(&self, [inputs, outputs]: [usize; 2]) -> Result<()> {
        match [self.inputs().len(), self.outputs().len()] {
            [needed, _] if needed != inputs => {
                Err(ProgramError::InputCount { needed, given: inputs }.into())
            }
            [_, needed] if needed != outputs => {
                Err(ProgramError::OutputCount { needed, given: outputs }.into())
            }
            _ => Ok(()),
        }
    }

    /// The operators that the kernel will be called for.
    pub fn operators(&self) -> &'a [OpInfo] {
        self.tables.operators
    }
}

impl fmt::Debug for Program<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operators = self.operators().len();
        f.debug_struct("Program")
            .field("operators", &operators)
            .field("peak", &self.peak())
            .finish()
    }
}

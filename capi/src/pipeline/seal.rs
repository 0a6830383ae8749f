//! Tells whether a run that stopped early can go on, since C can change anything in between.

use super::Kernel;
use super::description::{vtcm_operand, vtcm_pipeline};
use super::layer::Checked;
use crate::digest::Digest;
use crate::objects::{Held, vtcm_pool, vtcm_span};
use crate::status::{Result, invalid};

/// Why a run stopped. It is the low bits of the seal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Paused,
    Failed,
    /// It failed, and had no seal.
    Unsealed,
}

const STOP_BITS: usize = 0b11;

impl vtcm_pipeline {
    /// A digest of all that the steps which are `done` rely on.
    ///
    /// A caller that gives up after an error may use the same struct for other data. So then it also
    /// covers the kernel and the operands' bytes. There is none if some of those cannot be vouched for.
    ///
    /// # Safety
    /// It and its operands are as described.
    #[cold]
    #[inline(never)]
    pub(super) unsafe fn seal_for(
        &self,
        stop: Stop,
        pool: &vtcm_pool,
        kernel: Kernel,
    ) -> Option<usize> {
        let (mut digest, table) = (Digest::default(), &pool.table);
        digest.add(&[self.share.into(), self.shares.max(1).into(), self.done]);
        if stop != Stop::Paused {
            digest.add(&[kernel.function as usize, kernel.context.addr()]);
        }
        // SAFETY: loops and axes are all words, and the operands are as described. A view is used only
        // while it is held.
        unsafe {
            digest.add_values(&self.loops);
            for operand in self.operands().unwrap_or_default() {
                let vtcm_operand { span, element, flags, border, axes, .. } = operand;
                let vtcm_span { buffer, data, size, offset } = *span;
                digest.add(&[data.addr(), size, offset, *element as usize, *flags as usize]);
                digest.add_values(&[buffer, border.to_bits()]);
                digest.add_values(axes);
                let Ok(side) = operand.read(&mut Checked::new()) else { continue };
                if operand.is_output() {
                    digest.add(&[side.losses(table).into()]);
                }
                if stop != Stop::Paused {
                    let (_held, bytes) = Held::new(table, side).ok()?;
                    // Other shares go on writing an output.
                    (!operand.is_output() || self.shares <= 1).then(|| digest.add_span(&bytes))?;
                }
            }
        }
        Some(digest.value() & !STOP_BITS | stop as usize)
    }

    /// Goes back to the first step if anything has changed since the run stopped. After a pause, that
    /// is an error.
    ///
    /// # Safety
    /// As for [`seal_for`](Self::seal_for).
    pub(super) unsafe fn check_seal(&mut self, pool: &vtcm_pool, kernel: Kernel) -> Result<()> {
        let stop = match self.seal & STOP_BITS {
            0 => Stop::Paused,
            1 => Stop::Failed,
            _ => Stop::Unsealed,
        };
        // SAFETY: the same contract.
        if self.done == 0
            || stop != Stop::Unsealed
                && unsafe { self.seal_for(stop, pool, kernel) } == Some(self.seal)
        {
            return Ok(());
        }
        self.done = 0;
        let text = "`done` is set, but the layer or an output is not as at the pause";
        if stop == Stop::Paused { Err(invalid(text)) } else { Ok(()) }
    }
}

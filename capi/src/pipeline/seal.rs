//! Tells whether a run that stopped early can go on, since C can change anything in between.

use super::description::{vtcm_operand, vtcm_pipeline};
use super::layer::Checked;
use super::step::Kernel;
use crate::digest::Digest;
use crate::objects::{Held, vtcm_pool, vtcm_span};
use crate::status::{Failure, Result, VTCM_ERROR_LOST, invalid};

/// Why a run stopped. It is the low bits of the seal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Paused,
    Failed,
    /// It failed, and cannot go on from where it stopped.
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
            digest.add_values(
                self.table(self.visible, self.visible_along.wrapping_sub(1), 2).unwrap_or_default(),
            );
            for operand in self.operands().unwrap_or_default() {
                let vtcm_operand { span, element, flags, border, axes, .. } = operand;
                let vtcm_span { buffer, data, size, offset } = *span;
                digest.add(&[data.addr(), size, offset, *element as usize, *flags as usize]);
                digest.add_values(&[buffer, border.to_bits()]);
                digest.add_values(axes);
                for axis in core::hint::black_box(&axes[..]) {
                    digest.add_values(
                        self.table(axis.indices, axis.along.wrapping_sub(1), 1).unwrap_or_default(),
                    );
                }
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
    /// is an error. A layer that overwrites what it reads is refused, until its caller clears `done`.
    ///
    /// # Safety
    /// As for [`seal_for`](Self::seal_for).
    #[cold]
    #[inline(never)]
    pub(super) unsafe fn check_seal(&mut self, pool: &vtcm_pool, kernel: Kernel) -> Result<()> {
        let stop = match self.seal & STOP_BITS {
            0 => Stop::Paused,
            1 => Stop::Failed,
            _ => Stop::Unsealed,
        };
        // SAFETY: the same contract.
        let is_unchanged = || unsafe { self.seal_for(stop, pool, kernel) } == Some(self.seal);
        if stop != Stop::Unsealed && is_unchanged() {
            return Ok(());
        }
        // SAFETY: the same contract.
        if unsafe { self.has_update() } {
            let text = "an updated operand is partly updated: write it again, and run every share with `done` at 0";
            return Err(Failure::Text(VTCM_ERROR_LOST, text));
        }
        self.done = 0;
        let text = "`done` is set, but the layer or an output is not as at the pause";
        if stop == Stop::Paused { Err(invalid(text)) } else { Ok(()) }
    }
}

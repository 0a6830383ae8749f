//! Some of a pipeline's steps, for one thread.
#![expect(unsafe_code)]

use core::fmt;
use core::ops::Range;

use super::Step;
use super::run::{Remaining, Tiling, run_yielding};
use crate::buffer::Buffer;
use crate::dma::Dma;
use crate::error::{Error, Result};
use crate::lease::Yield;
use crate::pool::Lock;

/// Some of a pipeline's steps, from [`Pipeline::split`](super::Pipeline::split). It can go to
/// another thread, which brings its own [`Dma`] and its own buffer for tiles.
///
/// It cannot list the pipeline's operands, so to yield, keep those in DDR.
pub struct Share<'a, const N: usize = 4> {
    tiling: Tiling<'a>,
    pub(super) remaining: Remaining,
}

impl<'a, const N: usize> Share<'a, N> {
    /// # Safety
    /// `steps` are whole groups of `tiling`, which has at most `N` operands. For `'a` their memory is
    /// borrowed, and nothing else uses the output tiles of `steps`.
    pub(super) unsafe fn new(tiling: Tiling<'a>, steps: Range<usize>) -> Self {
        Self { tiling, remaining: Remaining::new(steps) }
    }

    /// As [`Pipeline::run`](super::Pipeline::run). Workers yield together through a
    /// [`Meeting`](crate::lease::Meeting).
    ///
    /// # Errors
    /// As for `Pipeline::run`.
    pub fn run<L: Lock, E: From<Error>>(
        &mut self,
        dma: &mut Dma<'_>,
        tiles: &mut Buffer<'_, L>,
        yielder: &mut dyn Yield,
        mut kernel: impl FnMut(&Step<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.remaining.check()?;
        run_yielding(&mut (), tiles, yielder, |(), tiles, pause| {
            // SAFETY: promised in `new`.
            self.remaining.run(|steps| unsafe {
                self.tiling.run::<N, E>(steps, dma, tiles, pause, &mut kernel)
            })
        })
    }
}

impl<const N: usize> fmt::Debug for Share<'_, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Share").field("steps_left", &self.remaining.steps).finish()
    }
}

//! Some of a pipeline's steps, for one thread, and yielding between them.
#![expect(unsafe_code)]

use core::fmt;
use core::ops::Range;

use super::bound::Layer;
use super::run::Runner;
use super::{Progress, Step};
use crate::buffer::Buffer;
use crate::dma::Dma;
use crate::error::{Error, Result};
use crate::lease::{Holdings, Yield};
use crate::pool::Lock;

/// Some of a pipeline's steps, from [`Pipeline::split`](super::Pipeline::split). It can go to
/// another thread, which brings its own [`Dma`] and its own buffer for tiles.
///
/// It cannot list the pipeline's operands, so to yield, keep those in DDR.
pub struct Share<'a, const N: usize = 4> {
    layer: Layer<'a>,
    runner: Runner<N>,
}

impl<'a, const N: usize> Share<'a, N> {
    /// # Safety
    /// `steps` are whole reductions of `layer`, which has at most `N` operands. For `'a` their memory is
    /// borrowed, and nothing else uses the output tiles of `steps`.
    #[inline(always)]
    pub(super) unsafe fn new(layer: Layer<'a>, steps: Range<usize>) -> Self {
        Self { layer, runner: Runner::new(steps) }
    }

    /// As [`Pipeline::run`](super::Pipeline::run). Workers yield together through a
    /// [`Meeting`](crate::lease::Meeting).
    ///
    /// # Errors
    /// As for `Pipeline::run`. After `Spoiled`, write all of the updated operand again, and run new shares.
    pub fn run<L: Lock, E: From<Error>>(
        &mut self,
        dma: &mut Dma<'_>,
        tiles: &mut Buffer<'_, L>,
        yielder: &mut dyn Yield,
        mut kernel: impl FnMut(&Step<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.runner.check_not_over()?;
        run_yielding(&mut (), tiles, yielder, |(), tiles, pause| {
            self.runner.lay_out(&self.layer, tiles)?;
            // SAFETY: the slots are in `tiles`, which is borrowed mutably. The rest was promised in `new`.
            unsafe {
                self.runner.run(self.layer, dma, pause, |running| kernel(&Step::new(running)))
            }
        })
    }
}

/// The steps of `share`, which is below `count`. Each share has whole reductions, and the first ones may
/// have one more than the rest.
#[inline(never)]
pub(super) fn steps_of_share(layer: &Layer<'_>, share: usize, count: usize) -> Range<usize> {
    let total = layer.nest.loops.steps();
    let group = layer.nest.group().max(if layer.skips_steps() { layer.row_steps() } else { 1 });
    let groups = total.checked_div(group).unwrap_or(0);
    let each = groups.checked_div(count).unwrap_or(0);
    let start = |share: usize| (share * each + share.min(groups - each * count)) * group;
    start(share)..start(share + 1)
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

impl<const N: usize> fmt::Debug for Share<'_, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Share").field("steps_left", &self.runner.steps).finish()
    }
}

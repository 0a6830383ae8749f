//! A pipeline's nested loops, cut into tiles, and a position among those tiles.

use crate::error::{PipelineError, Result};

pub(super) const MAX_LOOPS: usize = 7;
/// A loop of one step that is never run. An axis that follows no loop follows this one.
pub(super) const NO_LOOP: usize = MAX_LOOPS;

/// A number for each loop. There is a power of two of them, so that a mask checks an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PerLoop([usize; MAX_LOOPS + 1]);

impl PerLoop {
    pub(super) const ZEROS: Self = Self([0; MAX_LOOPS + 1]);
    pub(super) const ONES: Self = Self([1; MAX_LOOPS + 1]);

    /// One size for each of `loops`, none of them zero.
    pub(super) fn sizes(sizes: &[usize], loops: usize) -> Result<Self> {
        if sizes.len() != loops {
            return Err(PipelineError::SizeCount { given: sizes.len(), loops }.into());
        }
        if let Some(index) = sizes.iter().position(|&size| size == 0) {
            return Err(PipelineError::EmptyLoop { index }.into());
        }
        let mut all = Self::ONES;
        all.0.iter_mut().zip(sizes).for_each(|(to, &size)| *to = size);
        Ok(all)
    }

    pub(super) fn first(&self, len: usize) -> &[usize] {
        self.0.get(..len).unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn at(&self, index: usize) -> usize {
        self.0.get(index % self.0.len()).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub(super) fn set(&mut self, index: usize, value: usize) {
        if let Some(entry) = self.0.get_mut(index % (MAX_LOOPS + 1)) {
            *entry = value;
        }
    }
}

/// `a / b`, rounded up. `b` is not zero.
pub(super) fn ceil_div(a: usize, b: usize) -> usize {
    a.checked_sub(1).and_then(|last| last.checked_div(b)).map_or(0, |full| full + 1)
}

/// The loops, outermost first. A step is one tile of each, and steps are numbered in loop order.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loops {
    pub(super) len: usize,
    pub(super) extents: PerLoop,
    /// The indices in a whole tile: 1 to the extent.
    pub(super) tiles: PerLoop,
    /// The number of tiles.
    pub(super) counts: PerLoop,
}

impl Loops {
    /// Loops of one tile each.
    pub(super) fn new(extents: &[usize]) -> Result<Self> {
        let len = extents.len();
        if !(1..=MAX_LOOPS).contains(&len) {
            return Err(PipelineError::LoopCount { count: len, most: MAX_LOOPS }.into());
        }
        let extents = PerLoop::sizes(extents, len)?;
        Ok(Self { len, extents, tiles: extents, counts: PerLoop::ONES })
    }

    /// Cuts loop `index` into tiles of `size`, which is not zero.
    pub(super) fn cut(&mut self, index: usize, size: usize) {
        self.tiles.set(index, size.min(self.extents.at(index)));
        self.counts.set(index, ceil_div(self.extents.at(index), size));
    }

    /// Checks that a `usize` can number the steps.
    pub(super) fn check(&self) -> Result<()> {
        let steps = (0..self.len).try_fold(1_usize, |steps, index| {
            steps.checked_mul(self.counts.at(index)).ok_or(PipelineError::TooManySteps { index })
        });
        Ok(steps.map(drop)?)
    }

    /// The steps in a row during which the `outer` loops stay at the same tiles. It saturates.
    pub(super) fn period(&self, outer: usize) -> usize {
        (outer..self.len).fold(1, |steps, index| steps.saturating_mul(self.counts.at(index)))
    }

    /// The first index of each loop's tile at `step`.
    pub(super) fn starts_at(&self, mut step: usize) -> PerLoop {
        let mut starts = PerLoop::ZEROS;
        for index in (0..self.len).rev() {
            let outer = step.checked_div(self.counts.at(index)).unwrap_or(0);
            starts.set(index, (step - outer * self.counts.at(index)) * self.tiles.at(index));
            step = outer;
        }
        starts
    }

    /// The indices in the tile of loop `index` that starts at `start`.
    #[inline(always)]
    pub(super) fn tile_len(&self, index: usize, start: usize) -> usize {
        self.tiles.at(index).min(self.extents.at(index) - start)
    }

    /// Moves the `outer` loops on to their next tile. Returns the level of the move: the number of
    /// loops up to and with the outermost that moved, or 0 if all have ended.
    #[inline(always)]
    pub(super) fn advance(&self, starts: &mut PerLoop, mut outer: usize) -> usize {
        while outer != 0 {
            let (index, start) = (outer - 1, starts.at(outer - 1));
            if self.extents.at(index) - start > self.tiles.at(index) {
                starts.set(index, start + self.tiles.at(index));
                break;
            }
            starts.set(index, 0);
            outer = index;
        }
        outer
    }

    /// The level of the move that led to `starts`.
    pub(super) fn level_at(&self, starts: &PerLoop) -> usize {
        (0..self.len).rfind(|&index| starts.at(index) != 0).map_or(0, |index| index + 1)
    }
}

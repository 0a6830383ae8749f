//! A pipeline's nested loops, cut into tiles, and a position among those tiles.

use crate::error::{PipelineError, Result};

pub(crate) const MAX_LOOPS: usize = 7;
/// A loop of one step that is never run. An axis that follows no loop follows this one.
pub(crate) const NO_LOOP: usize = MAX_LOOPS;

/// A number for each loop. There is a power of two of them, so that a mask checks an index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(8))] // So that it is copied in pairs of words.
pub(crate) struct PerLoop([usize; MAX_LOOPS + 1]);

impl PerLoop {
    pub(crate) const ZEROS: Self = Self([0; MAX_LOOPS + 1]);
    pub(crate) const ONES: Self = Self([1; MAX_LOOPS + 1]);

    /// One size for each of `loops`. A zero is refused, or if `allows_zero`, taken as 1.
    #[inline(never)]
    pub(crate) fn sizes(sizes: &[usize], loops: usize, allows_zero: bool) -> Result<Self> {
        if sizes.len() != loops {
            return Err(PipelineError::SizeCount { given: sizes.len(), loops }.into());
        }
        let mut all = Self::ONES;
        for (index, &size) in sizes.iter().enumerate() {
            if size == 0 && !allows_zero {
                return Err(PipelineError::EmptyLoop { index }.into());
            }
            all.set(index, size.max(1));
        }
        Ok(all)
    }

    pub(crate) fn first(&self, len: usize) -> &[usize] {
        self.0.get(..len).unwrap_or_default()
    }

    #[inline(always)]
    pub(crate) fn at(&self, index: usize) -> usize {
        self.0.get(index % self.0.len()).copied().unwrap_or(0)
    }

    pub(super) fn swap(&mut self, a: usize, b: usize) {
        let (first, second) = (self.at(a), self.at(b));
        self.set(a, second);
        self.set(b, first);
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, index: usize, value: usize) {
        if let Some(entry) = self.0.get_mut(index % (MAX_LOOPS + 1)) {
            *entry = value;
        }
    }
}

/// `a / b`, rounded up. `b` is not zero.
#[inline(never)]
pub(crate) fn ceil_div(a: usize, b: usize) -> usize {
    // Hexagon has no instruction to divide.
    match (a, b) {
        (_, 1) => a,
        _ if a <= b => a.min(1),
        _ => (a - 1).checked_div(b).unwrap_or(0) + 1,
    }
}

/// The loops, outermost first. A step is one tile of each, and steps are numbered in loop order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loops {
    pub(crate) len: usize,
    pub(crate) extents: PerLoop,
    /// The indices in a whole tile: 1 to the extent.
    pub(crate) tiles: PerLoop,
    /// The number of tiles.
    pub(crate) counts: PerLoop,
    /// Whether a loop has no indices, so that there is no step. Its extent here is 1.
    pub(crate) is_empty: bool,
}

impl Loops {
    /// Loops of one tile each.
    #[inline(always)]
    pub(crate) fn new(extents: &[usize]) -> Result<Self> {
        let len = extents.len();
        if !(1..=MAX_LOOPS).contains(&len) {
            return Err(PipelineError::LoopCount { count: len, most: MAX_LOOPS }.into());
        }
        let (is_empty, extents) = (extents.contains(&0), PerLoop::sizes(extents, len, true)?);
        Ok(Self { len, extents, tiles: extents, counts: PerLoop::ONES, is_empty })
    }

    /// Cuts each loop into tiles of its entry in `sizes`, or changes nothing.
    #[inline(never)]
    pub(super) fn set_tiles(&mut self, sizes: &[usize]) -> Result<()> {
        let (sizes, before) = (&PerLoop::sizes(sizes, self.len, self.is_empty), self.tiles);
        self.cut_all(sizes.as_ref().map_err(|error| *error)?);
        self.check().inspect_err(|_| self.cut_all(&before))
    }

    /// Becomes `described`, with the same tiles and `extents` that are no longer, or changes nothing.
    /// Returns whether every operand has the slots that it had, for tiles that are `depth` deep.
    #[inline(never)]
    pub(super) fn shorten(
        &mut self,
        described: &Self,
        extents: &[usize],
        depth: usize,
    ) -> Result<bool> {
        if extents.len() != self.len {
            return Err(PipelineError::SizeCount { given: extents.len(), loops: self.len }.into());
        }
        let is_empty = extents.contains(&0);
        for (index, &extent) in extents.iter().enumerate() {
            // No operand of empty loops has been checked.
            let most =
                if described.is_empty && !is_empty { 0 } else { described.extents.at(index) };
            if extent > most {
                return Err(PipelineError::LoopTooLong { index, extent, most }.into());
            }
        }
        let mut is_alike = core::mem::replace(&mut self.is_empty, is_empty) == is_empty;
        for (index, &extent) in extents.iter().enumerate() {
            let slots = |it: &Self| (it.tiles.at(index), it.counts.at(index).min(depth));
            let before = slots(self);
            self.extents.set(index, extent.max(1));
            self.cut(index, described.tiles.at(index));
            is_alike &= slots(self) == before;
        }
        Ok(is_alike)
    }

    #[inline(never)]
    pub(super) fn cut_all(&mut self, sizes: &PerLoop) {
        (0..self.len).for_each(|index| self.cut(index, sizes.at(index)));
    }

    /// Cuts loop `index` into tiles of `size`, which is not zero.
    pub(crate) fn cut(&mut self, index: usize, size: usize) {
        self.tiles.set(index, size.min(self.extents.at(index)));
        self.counts.set(index, ceil_div(self.extents.at(index), size));
    }

    /// Checks that a `usize` can number the steps.
    pub(crate) fn check(&self) -> Result<()> {
        let steps = (0..self.len).try_fold(1_usize, |steps, index| {
            steps.checked_mul(self.counts.at(index)).ok_or(PipelineError::TooManySteps { index })
        });
        Ok(steps.map(drop)?)
    }

    pub(crate) fn steps(&self) -> usize {
        if self.is_empty { 0 } else { self.period(0) }
    }

    /// The steps in a row during which the `outer` loops stay at the same tiles. It saturates.
    #[inline(never)]
    pub(crate) fn period(&self, outer: usize) -> usize {
        (outer..self.len).fold(1, |steps, index| steps.saturating_mul(self.counts.at(index)))
    }

    /// The first index of each loop's tile at `step`.
    #[inline(never)]
    pub(crate) fn starts_at(&self, mut step: usize) -> PerLoop {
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
    pub(crate) fn tile_len(&self, index: usize, start: usize) -> usize {
        self.tiles.at(index).min(self.extents.at(index) - start)
    }

    /// The *level* of the `outer` loops' next move from `starts`: one more than the index of the loop
    /// that goes to its next tile, or 0 if all have ended. The loops inside that one start again.
    #[inline(always)]
    pub(crate) fn next_level(&self, starts: &PerLoop, mut outer: usize) -> usize {
        let has_ended = |index| self.extents.at(index) - starts.at(index) <= self.tiles.at(index);
        while outer != 0 && has_ended(outer - 1) {
            outer -= 1;
        }
        outer
    }

    /// Makes a move of `level`, which is not 0, among the `outer` loops.
    #[inline(always)]
    pub(crate) fn advance(&self, starts: &mut PerLoop, level: usize, outer: usize) {
        starts.set(level - 1, starts.at(level - 1) + self.tiles.at(level - 1));
        (level..outer).for_each(|index| starts.set(index, 0));
    }

    /// The level of the move that led to `starts`.
    pub(crate) fn level_at(&self, starts: &PerLoop) -> usize {
        (0..self.len).rfind(|&index| starts.at(index) != 0).map_or(0, |index| index + 1)
    }
}

//! A tiling with its memory, its tables and its mask.

use crate::arch::FillPattern;
use crate::buffer::RawSpan;
use crate::dma::Cache;
use crate::tiling::{Footprint, Indexed, Nest, PerLoop, ceil_div};

/// The memory that an operand is bound to. Every element of its footprint lies within `span`.
#[derive(Clone, Copy)]
pub(super) struct Binding<'a> {
    pub(super) span: RawSpan,
    /// What a padded input holds outside its tensor.
    pub(super) border: Option<FillPattern>,
    pub(super) is_flushed: bool,
    /// If it is a schedule's whole operand, the runner that lent it. Otherwise 0.
    pub(super) lender: usize,
    /// The table of its indexed axis, if it has one.
    pub(super) indices: &'a [u32],
}

impl Binding<'_> {
    /// The bytes that entry `index` of the table adds to an offset. A run has checked the table, but a C
    /// kernel could write it.
    #[inline(always)]
    pub(super) fn offset(&self, footprint: &Footprint, indexed: Indexed, index: usize) -> usize {
        let position =
            self.indices.get(index).map_or(0, |&it| it as usize).min(indexed.len.get() - 1);
        (position * indexed.stride) << footprint.element.size_log2()
    }
}

/// A tiling, with a binding for each operand.
#[derive(Clone, Copy)]
pub(super) struct Layer<'a> {
    pub(super) nest: Nest<'a>,
    pub(super) bindings: &'a [Binding<'a>],
    /// `None` if the caller has promised to manage it.
    pub(super) cache: Option<Cache>,
    pub(super) visible: Visible<'a>,
}

/// For each index of loop `along`, the first index of the innermost loop that it needs, and the end.
#[derive(Clone, Copy, Default)]
pub(super) struct Visible<'a> {
    pub(super) along: usize,
    /// It has an entry for each index, or none if nothing is skipped.
    pub(super) ranges: &'a [[u32; 2]],
    /// Whether there is a mask, whose table a run then has to have.
    pub(super) is_set: bool,
}

/// A *row* is one pass of the innermost loop. Each has at least one step.
impl Layer<'_> {
    #[inline(always)]
    pub(super) fn skips_steps(&self) -> bool {
        !self.visible.ranges.is_empty()
    }

    /// The steps of a row, with those that are skipped.
    #[inline(always)]
    pub(super) fn row_steps(&self) -> usize {
        self.nest.loops.counts.at(self.nest.loops.len - 1)
    }

    /// The first step of the row after that of `step`.
    #[inline(never)]
    pub(super) fn next_row(&self, step: usize) -> usize {
        ceil_div(step + 1, self.row_steps()) * self.row_steps()
    }

    /// Moves `starts` on to the first visible tile of its row, unless it is past that. Returns the steps
    /// that it skipped, and the index at which the row ends, which is past `starts`.
    #[inline(never)]
    pub(super) fn enter_row(&self, starts: &mut PerLoop) -> (usize, usize) {
        let (loops, Visible { along, ranges, .. }) = (self.nest.loops, self.visible);
        let (inner, outer) = (loops.len - 1, starts.at(along));
        let (extent, tile, start) =
            (loops.extents.at(inner), loops.tiles.at(inner), starts.at(inner));
        let (mut first, mut end) = (usize::MAX, 0);
        for range in ranges.iter().skip(outer).take(loops.tile_len(along, outer)) {
            let (from, to) = (range[0] as usize, extent.min(range[1] as usize));
            if from < to {
                (first, end) = (first.min(from), end.max(to));
            }
        }
        let hidden = if end == 0 { 0 } else { first.saturating_sub(start) };
        let skipped = if hidden < tile { 0 } else { hidden.checked_div(tile).unwrap_or(0) };
        starts.set(inner, start + skipped * tile);
        (skipped, end.max(starts.at(inner) + 1))
    }
}

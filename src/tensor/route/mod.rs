//! Chooses how a transfer is done, from its two geometries and the size of its workspace.
//!
//! This is safe code, and gives the same answer on every target.

#[cfg(test)]
mod tests;

use crate::arch::VECTOR;
use crate::arch::workspace::{MOST_LOOKED_UP, to_place, to_transpose};
use crate::buffer::RawOperand;
use crate::layout::{Axes, Grid};

/// The most bytes that a step stages at a time. With more, they would leave the cache.
pub(super) const STAGE: usize = 8192;

/// With less workspace than this, staging costs more to set up than it saves.
const ROOMY: usize = STAGE / 2;

/// Fewer elements than this are quicker to move one by one than to set up a transpose for.
pub(super) const LEAST_TRANSPOSE: usize = 128;

/// How a tensor's elements lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Memory {
    /// All in one piece.
    Flat,
    /// In segments that have no padding, and cut no element.
    Segments,
    /// In any other segments.
    Irregular,
}

/// One side of a transfer, which has some elements.
#[derive(Clone, Copy)]
pub(super) struct Geometry<'a> {
    pub(super) grid: &'a Grid,
    /// The address of the first element.
    pub(super) addr: usize,
    pub(super) memory: Memory,
}

impl<'a> Geometry<'a> {
    #[inline(always)]
    pub(super) fn of(side: RawOperand<'a>) -> Self {
        #[inline(never)]
        fn locate(side @ RawOperand { grid, .. }: RawOperand<'_>) -> (usize, Memory) {
            let start = side.start();
            let cuts = (start.contiguous() | start.segment_len()) & (grid.element.size() - 1);
            match start.unpadded() {
                _ if grid.extent <= start.contiguous() => (start.addr(), Memory::Flat),
                Some(_) if cuts == 0 => (start.addr(), Memory::Segments),
                _ => (start.addr(), Memory::Irregular),
            }
        }
        let direct = side.span.direct(side.grid.offset, side.grid.extent);
        let (addr, memory) = direct.map_or_else(|| locate(side), |addr| (addr, Memory::Flat));
        Self { grid: side.grid, addr, memory }
    }

    #[inline(always)]
    fn is_aligned(&self) -> bool {
        self.addr & (self.grid.element.size() - 1) == 0
    }

    #[inline(always)]
    pub(super) fn is_flat(&self) -> bool {
        self.memory == Memory::Flat
    }
}

/// Whether a transfer is a plain copy of bytes, which needs no [`Route`].
#[inline(always)]
pub(super) fn is_plain_copy(to: &Grid, from: &Grid) -> bool {
    to.element == from.element && from.is_dense() && to.is_dense()
}

/// The ways to copy or convert one grid to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// One type, and both sides flat: one of the [`FlatRoute`]s.
    Flat,
    /// One type, from a flat side with no gaps to short, evenly spaced rows in segments.
    Place,
    /// One type and plain rows, between a flat side and one in [`Memory::Segments`].
    Rows,
    /// One type, from a flat side in any order to plain rows in [`Memory::Segments`]: a flat copy for
    /// each piece of memory.
    Pieces,
    /// One type, and an ordered source: run by run.
    Stream,
    /// The same through the workspace, so that the destination's segments do not cut the source's runs.
    StagedStream,
    /// Two types, with both sides flat, aligned to their elements, and without gaps.
    Convert,
    /// Two types, and an ordered source.
    ConvertStream,
    /// Anything else of equal rows and columns: a block at a time is put in order in the workspace.
    Blocks,
}

impl Route {
    /// The destination is ordered. So is the source, unless their rows and columns are equal.
    #[inline(always)]
    pub(super) fn choose(dst: Geometry<'_>, src: Geometry<'_>, workspace: usize) -> Self {
        let (to, from, are_flat) = (dst.grid, src.grid, dst.is_flat() & src.is_flat());
        if to.element != from.element {
            return match from.is_ordered {
                _ if are_flat
                    && from.is_dense()
                    && to.is_dense() & dst.is_aligned() & src.is_aligned() =>
                {
                    Self::Convert
                }
                true => Self::ConvertStream,
                false => Self::Blocks,
            };
        }
        if to.columns != from.columns {
            return Self::Stream;
        }
        if has_two_strides(to, from, workspace) && src.is_flat() {
            return Self::Blocks;
        }
        if are_flat { Self::Flat } else { Self::in_segments(dst, src, workspace) }
    }

    /// For one type and equal rows and columns, when a side is not flat.
    #[inline(always)]
    fn in_segments(dst: Geometry<'_>, src: Geometry<'_>, workspace: usize) -> Self {
        let (to, from) = (dst.grid, src.grid);
        let (are_plain, is_roomy) =
            (to.has_plain_rows() & from.has_plain_rows(), workspace >= ROOMY);
        if !from.is_ordered {
            return match src.is_flat() && dst.memory == Memory::Segments && to.has_plain_rows() {
                true if are_plain => Self::Rows,
                true if !is_roomy => Self::Pieces,
                _ => Self::Blocks,
            };
        }
        if src.is_flat() && from.is_dense() && is_placed(to, workspace) {
            return Self::Place;
        }
        // A side with no gaps is quicker to stage than to cut into rows.
        let (cut, flat) = if src.is_flat() { (dst, src) } else { (src, dst) };
        let is_walked = (cut.memory == Memory::Segments) & flat.is_flat();
        if are_plain & is_walked & (!cut.grid.is_dense() | flat.grid.is_dense()) {
            return Self::Rows;
        }
        let has_short_runs =
            !from.is_dense() && (!from.has_plain_rows() || from.row_len() < STAGE / 4);
        if is_roomy && has_short_runs && !dst.is_flat() { Self::StagedStream } else { Self::Stream }
    }
}

/// Whether both grids have long rows of elements so close that vectors should take and place them.
#[inline(always)]
pub(super) fn has_two_strides(to: &Grid, from: &Grid, workspace: usize) -> bool {
    let size = from.element.size();
    from.columns >= 1024
        && to.stride.min(from.stride) > size
        && to.stride.max(from.stride) <= 16
        && to_place(to.stride, to.columns) <= workspace.saturating_sub(512 * size)
}

/// Whether an ordered grid is short rows with equal gaps, which vectors should write several at a time.
#[inline(never)]
pub(super) fn is_placed(to: &Grid, workspace: usize) -> bool {
    let Axes { lens: [_, count, lines], steps: [[_, pitch, _]] } = to.spacing();
    lines == 1 && to_place(pitch, count) <= workspace
}

/// The ways to copy between flat grids of one type, and of equal rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FlatRoute {
    /// The elements of a row are adjacent on both sides.
    Rows,
    /// Each row is one element of the source, repeated.
    Fills,
    /// The destination's rows are adjacent elements, and so are the source's columns.
    Transpose,
    /// Lines of spaced elements.
    Elements,
}

impl FlatRoute {
    #[inline(always)]
    pub(super) fn choose(to: &Grid, from: &Grid) -> Self {
        /// A shorter row of one repeated element is not worth a fill to itself.
        const LEAST_FILL: usize = 16;
        if to.has_plain_rows() & from.has_plain_rows() {
            return Self::Rows;
        }
        let transposes = is_transpose(to, from) && from.len() >= LEAST_TRANSPOSE;
        // A repeated column is a transpose too, which is quicker for many short rows.
        let has_short_rows = from.rows >= LEAST_FILL && from.row_len() < 2 * VECTOR;
        match from.stride == 0 && from.columns >= LEAST_FILL {
            true if !(transposes && has_short_rows) => Self::Fills,
            _ if transposes => Self::Transpose,
            _ => Self::Elements,
        }
    }
}

/// Whether the rows of `to` and the columns of `from` are adjacent elements, and more than one.
#[inline(always)]
pub(super) fn is_transpose(to: &Grid, from: &Grid) -> bool {
    to.has_plain_rows()
        && from.pitch == from.element.size()
        && !from.has_plain_rows()
        && from.rows != 1
}

/// The ways to reorder the axes of a tensor that has no gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PermuteRoute {
    /// One type, both sides flat, and a few vectors in all: each byte is looked up.
    LookUp,
    /// Each plane of the first two axes takes a [`Route`].
    Planes,
    /// A box of elements at a time is reordered in the workspace.
    Boxes,
}

impl PermuteRoute {
    /// The `axes` are merged, and the source is their second side. `rows` is the length of the axis that
    /// makes the best plane with the first.
    #[inline(always)]
    pub(super) fn choose(
        dst: Geometry<'_>,
        src: Geometry<'_>,
        axes: &Axes<4, 2>,
        rows: usize,
        workspace: usize,
    ) -> Self {
        let ([columns, _, third, _], element) = (axes.lens, src.grid.element);
        let (row, are_flat) = (columns * element.size(), dst.is_flat() & src.is_flat());
        let is_large = row * rows >= ROOMY && (axes.steps[1][0] != 1 || row >= VECTOR);
        let is_small = axes.count() * element.size() <= MOST_LOOKED_UP && rows != 1;
        if are_flat && is_small && dst.grid.element == element {
            Self::LookUp
        } else if third == 1
            || (is_large && are_flat)
            || workspace < to_transpose(element.size()) + ROOMY
        {
            Self::Planes
        } else {
            Self::Boxes
        }
    }
}

/// The ways to gather or scatter rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IndexedRoute {
    /// One type, and both sides flat with plain rows: one kernel.
    Direct,
    /// A flat table with plain rows, which are long: each row, a piece of the list's memory at a time.
    Parts,
    /// A flat table with plain rows, which are short, and an ordered list: many rows at a time.
    Batches,
    /// Each row takes a [`Route`].
    EachRow,
}

impl IndexedRoute {
    #[inline(always)]
    pub(super) fn choose(list: Geometry<'_>, table: Geometry<'_>, workspace: usize) -> Self {
        let (converts, is_plain) =
            (list.grid.element != table.grid.element, list.grid.has_plain_rows());
        if !table.is_flat() || !table.grid.has_plain_rows() {
            return Self::EachRow;
        }
        if list.is_flat() && is_plain && !converts {
            return Self::Direct;
        }
        let (len, room) = (table.grid.row_len(), workspace.min(STAGE));
        let fits = len + if converts { list.grid.row_len() } else { 0 } <= room / 2;
        let is_aligned = table.is_aligned() & (list.memory != Memory::Irregular);
        match list.grid.is_ordered {
            true if is_plain && is_aligned && (len > room / 4 || !fits) => Self::Parts,
            true if fits => Self::Batches,
            _ => Self::EachRow,
        }
    }
}

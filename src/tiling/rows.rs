//! Turns a tile's shape into rows for one descriptor, and the places to repeat those at.

use super::footprint::MAX_AXES;
use crate::error::Result;
use crate::layout::Axes;

/// An element's bytes, then each axis, and one more for a descriptor of a single row.
const MOST: usize = MAX_AXES + 2;

/// A tile's bytes in the tensor and in a slot, in that order of sides. The first axis is a row and the
/// second a descriptor's rows. Each position on the others is one more descriptor.
pub(crate) struct TileRows {
    axes: Axes<MOST, 2>,
    /// The axes in use: at least 2, or 0 for a tile that is all border.
    rank: usize,
}

impl TileRows {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self { axes: Axes { lens: [0; MOST], steps: [[0; MOST]; 2] }, rank: 0 }
    }

    /// Describes elements of `size` along `axes`, innermost first. Each has a length, and steps in bytes.
    #[inline(always)]
    pub(crate) fn describe(
        &mut self,
        size: usize,
        axes: impl Iterator<Item = (usize, [usize; 2])>,
    ) {
        let mut last = (size, [1_usize; 2]);
        self.rank = 0;
        for (len, steps) in axes.filter(|&(len, _)| len != 1) {
            if len == 0 {
                self.rank = 0;
                return;
            }
            if steps == last.1.map(|step| step.wrapping_mul(last.0)) {
                last.0 *= len;
                continue;
            }
            self.push(last);
            // A descriptor's rows cannot overlap. They go in columns, unless one by one is fewer.
            if self.rank == 1 && steps[0] < last.0 && steps[0].saturating_mul(len / 2) < last.0 {
                self.push((1, [last.0; 2]));
            }
            last = (len, steps);
        }
        self.push(last);
        if self.rank == 1 {
            self.push((1, [last.0; 2]));
        }
    }

    #[inline(always)]
    #[expect(clippy::indexing_slicing, reason = "the index is reduced to the length")]
    fn push(&mut self, (len, [tensor, slot]): (usize, [usize; 2])) {
        let (Axes { lens, steps }, axis) = (&mut self.axes, self.rank % MOST);
        (lens[axis], steps[0][axis], steps[1][axis]) = (len, tensor, slot);
        self.rank += 1;
    }

    /// The bytes in a row, the rows of one descriptor, and their pitch on each side.
    #[inline(always)]
    pub(crate) fn rows(&self) -> (usize, usize, [usize; 2]) {
        let Axes { lens, steps } = &self.axes;
        (lens[0], lens[1], [steps[0][1], steps[1][1]])
    }

    #[inline(always)]
    pub(crate) fn is_one_descriptor(&self) -> bool {
        self.rank == 2 && self.width() == self.rows().0
    }

    /// The most bytes of a row that one descriptor takes.
    #[inline(always)]
    pub(crate) fn width(&self) -> usize {
        let (len, _, [pitch, _]) = self.rows();
        len.min(pitch)
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.rank == 0
    }

    /// Calls `visit` with the offsets of each descriptor on the two sides, from those of the first.
    #[inline(always)]
    #[expect(clippy::indexing_slicing, reason = "the index is reduced to the length")]
    pub(crate) fn each_place(
        &self,
        mut offsets: [usize; 2],
        mut visit: impl FnMut([usize; 2]) -> Result<()>,
    ) -> Result<()> {
        let (Axes { lens, steps }, mut done) = (&self.axes, [0; MOST]);
        'places: loop {
            visit(offsets)?;
            for axis in (2..self.rank).map(|axis| axis % MOST) {
                if done[axis] + 1 != lens[axis] {
                    offsets = [0, 1].map(|side| offsets[side] + steps[side][axis]);
                    done[axis] += 1;
                    continue 'places;
                }
                offsets = [0, 1].map(|side| offsets[side] - done[axis] * steps[side][axis]);
                done[axis] = 0;
            }
            return Ok(());
        }
    }
}

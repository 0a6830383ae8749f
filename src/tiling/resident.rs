//! Whether an operand that is in VTCM already can be used where it is.

use super::axis::CheckedAxis;
use super::footprint::Footprint;
use super::loops::Loops;

impl Footprint {
    /// Whether the kernel uses it where it is, so that it has no slots.
    #[inline(always)]
    pub(crate) fn is_in_place(&self, loops: &Loops) -> bool {
        self.is_resident && self.has_usable_tiles(loops)
    }

    #[inline(never)]
    fn has_usable_tiles(&self, loops: &Loops) -> bool {
        let (mask, size) = (self.align() - 1, self.element.size());
        let is_aligned =
            |spacing: usize| spacing & mask == 0 || spacing.is_multiple_of(self.segment_len);
        self.indexed.is_none_or(|it| {
            loops.tiles.at(it.follows.into()) == 1 && is_aligned(it.stride.wrapping_mul(size))
        }) && self.windows.iter().all(|window| is_aligned(self.spacing(window, loops)))
            && (!self.is_output() || self.has_dense_tiles(loops))
            && (self.segment_len == 0 || self.has_tiles_within_segments(loops))
    }

    /// Whether each tile has no gaps, as a slot has none. A kernel may write all of its slice, and
    /// gaps would be other tiles.
    fn has_dense_tiles(&self, loops: &Loops) -> bool {
        let mut dense = 1;
        self.windows.iter().rev().all(|window| {
            let positions = self.most_positions(window, loops);
            let is_dense = positions == 1 || window.stride == dense;
            dense = positions.wrapping_mul(dense);
            is_dense
        })
    }

    /// The bytes between the starts of two neighbouring tiles on `window`, or 0 if it has one tile.
    fn spacing(&self, window: &CheckedAxis, loops: &Loops) -> usize {
        let indices =
            loops.tiles.at(window.follows) * usize::from(loops.counts.at(window.follows) > 1);
        indices.wrapping_mul(window.step).wrapping_mul(window.stride) << self.element.size_log2()
    }

    /// Whether no tile crosses the end of a segment. It may say no where none does.
    fn has_tiles_within_segments(&self, loops: &Loops) -> bool {
        let (size, mut inner) = (self.element.size(), self.extent);
        for (axis, window) in self.windows.iter().enumerate() {
            let (len, stride, spacing) = match self
                .indexed
                .filter(|it| usize::from(it.axis) == axis)
            {
                Some(it) => {
                    (it.len.get(), it.stride.wrapping_mul(size), it.stride.wrapping_mul(size))
                }
                None => (window.len, window.stride.wrapping_mul(size), self.spacing(window, loops)),
            };
            // What the later axes reach over, and with this one's positions.
            inner = inner.wrapping_sub((len - 1).wrapping_mul(stride));
            let positions = self.most_positions(window, loops);
            let reach = (positions - 1).wrapping_mul(stride).wrapping_add(inner);
            match spacing.is_multiple_of(self.segment_len) {
                true if positions == 1 => {}
                true => return reach <= self.segment_len,
                false => return self.segment_len.is_multiple_of(spacing) && reach <= spacing,
            }
        }
        size <= self.segment_len
    }
}

//! How an operand's tile follows the loops, one dimension at a time.

use super::loops::{Loops, NO_LOOP};
use crate::error::{PipelineError, Result};

/// One dimension of an operand. All its numbers count elements.
///
/// For the indices `first..=last` of its loop, a tile covers the positions
/// `first * step - before ..= last * step + after`.
///
/// ```
/// use vtcm::tiling::Axis;
///
/// let rows = Axis::along(0, 224).with_step(2).with_halo(1, 1); // 3 taps, stride 2, padded.
/// let pooled = Axis::along(1, 224).with_step(2).with_halo(0, 1); // Pairs that do not overlap.
/// let channels = Axis::whole(64);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Axis {
    len: usize,
    stride: Option<usize>,
    follows: Option<usize>,
    step: usize,
    before: usize,
    after: usize,
    pub(super) align: usize,
    pub(super) is_indexed: bool,
}

impl Axis {
    /// `len` elements, of which a tile has those at the indices of loop `index`.
    pub const fn along(index: usize, len: usize) -> Self {
        Self { follows: Some(index), ..Self::whole(len) }
    }

    /// `len` elements, all of which are in every tile. It has no step and no halo.
    pub const fn whole(len: usize) -> Self {
        Self {
            len,
            stride: None,
            follows: None,
            step: 1,
            before: 0,
            after: 0,
            align: 1,
            is_indexed: false,
        }
    }

    /// `len` elements, of which a tile has those that a [table](crate::pipeline::Pipeline::set_indices)
    /// gives for the indices of loop `index`. An input may have one such axis, with no step and no halo.
    pub const fn indexed(index: usize, len: usize) -> Self {
        Self { is_indexed: true, ..Self::along(index, len) }
    }

    /// Pads a tile so that each position of this axis, such as a row, starts on a multiple of `bytes`.
    /// That is a power of two up to 128.
    #[must_use]
    pub const fn align_to(self, bytes: usize) -> Self {
        Self { align: bytes, ..self }
    }

    /// Moves `step` positions for each index of the loop.
    #[must_use]
    pub const fn with_step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    /// Gives each index so many positions `before` and `after` its own.
    #[must_use]
    pub const fn with_halo(self, before: usize, after: usize) -> Self {
        Self { before, after, ..self }
    }

    /// Sets the distance in memory between neighbouring positions. The default is 1 for the last
    /// axis, and else the next one's length times its stride.
    #[must_use]
    pub const fn with_stride(self, stride: usize) -> Self {
        Self { stride: Some(stride), ..self }
    }

    /// Checks this as number `axis`, where the axes after it have `dense_stride` elements.
    #[inline(always)]
    pub(super) fn checked(
        self,
        axis: usize,
        dense_stride: usize,
        loops: &Loops,
    ) -> Result<CheckedAxis> {
        let Self { len, stride, follows, step, before, after, .. } = self;
        let len = len.max(loops.is_empty.into());
        if len == 0 || step == 0 {
            return Err(PipelineError::EmptyAxis { axis }.into());
        }
        let stride = stride.unwrap_or(dense_stride);
        let window = match follows {
            None => {
                CheckedAxis { len, stride, follows: NO_LOOP, step: len, before: 0, after: len - 1 }
            }
            Some(index) if index < loops.len => {
                CheckedAxis { len, stride, follows: index, step, before, after }
            }
            Some(index) => {
                return Err(PipelineError::NoSuchLoop { axis, index, loops: loops.len }.into());
            }
        };
        let last = (loops.extents.at(window.follows) - 1).saturating_mul(window.step);
        let reach = last.saturating_add(window.before).saturating_add(window.after);
        if reach.max(len) >= isize::MAX as usize {
            return Err(PipelineError::AxisOverflow { axis }.into());
        }
        Ok(window)
    }
}

/// An [`Axis`] that has been checked: no position of it overflows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CheckedAxis {
    pub(crate) len: usize,
    pub(crate) stride: usize,
    pub(crate) follows: usize,
    pub(crate) step: usize,
    pub(crate) before: usize,
    pub(crate) after: usize,
}

/// The part of a window that is inside its tensor. A padded input's may be empty.
#[derive(Clone, Copy)]
pub(crate) struct Clipped {
    /// The positions of the window before it.
    pub(crate) border: usize,
    pub(crate) first: usize,
    pub(crate) len: usize,
}

impl CheckedAxis {
    /// The positions that so many loop `indices` cover.
    #[inline(always)]
    pub(crate) fn covered(&self, indices: usize) -> usize {
        (indices - 1) * self.step + self.before + self.after + 1
    }

    /// Clips the window of the tile that starts at loop index `start`.
    #[inline(always)]
    pub(crate) fn clip(&self, loops: &Loops, start: usize) -> Clipped {
        let (own, last) = (start * self.step, start + loops.tile_len(self.follows, start) - 1);
        let first = own.max(self.before) - self.before;
        if first >= self.len {
            return Clipped { border: 0, first: 0, len: 0 };
        }
        let end = self.len.min(last * self.step + self.after + 1);
        Clipped { border: first + self.before - own, first, len: end - first }
    }

    /// Whether windows neither overlap nor start early, so that the last can simply be short.
    pub(crate) fn is_blocks(&self) -> bool {
        self.before == 0 && self.after < self.step
    }

    /// A position outside the tensor that some tile needs, if there is one. Without `with_halo`,
    /// only the indices' own positions count.
    pub(crate) fn outside(&self, loops: &Loops, with_halo: bool) -> Option<isize> {
        let last = (loops.extents.at(self.follows) - 1) * self.step;
        let last = if with_halo && last < self.len { last + self.after } else { last };
        if with_halo && self.before != 0 {
            return Some(-(self.before as isize));
        }
        (last >= self.len).then_some(last as isize)
    }
}

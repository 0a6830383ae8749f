//! How an operand's tile follows the loops, one dimension at a time.

use super::loops::{Loops, NO_LOOP};
use crate::error::{PipelineError, Result};

/// One dimension of an operand. All its numbers count elements.
///
/// For the indices `first..=last` of its loop, a tile covers the positions
/// `first * step - before ..= last * step + after`.
///
/// ```
/// use vtcm::pipeline::Axis;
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
}

impl Axis {
    /// `len` elements, of which a tile has those at the indices of loop `index`.
    pub const fn along(index: usize, len: usize) -> Self {
        Self { follows: Some(index), ..Self::whole(len) }
    }

    /// `len` elements, all of which are in every tile. It has no step and no halo.
    pub const fn whole(len: usize) -> Self {
        Self { len, stride: None, follows: None, step: 1, before: 0, after: 0 }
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
    pub(super) fn checked(self, axis: usize, dense_stride: usize, loops: &Loops) -> Result<Dim> {
        let Self { len, stride, follows, step, before, after } = self;
        if len == 0 || step == 0 {
            return Err(PipelineError::EmptyAxis { axis }.into());
        }
        let stride = stride.unwrap_or(dense_stride);
        let dim = match follows {
            None => Dim { len, stride, follows: NO_LOOP, step: len, before: 0, after: len - 1 },
            Some(index) if index < loops.len => {
                Dim { len, stride, follows: index, step, before, after }
            }
            Some(index) => {
                return Err(PipelineError::NoSuchLoop { axis, index, loops: loops.len }.into());
            }
        };
        let last = (loops.extents.at(dim.follows) - 1).saturating_mul(dim.step);
        let window = last.saturating_add(dim.before).saturating_add(dim.after);
        if window.max(len) >= isize::MAX as usize {
            return Err(PipelineError::AxisOverflow { axis }.into());
        }
        Ok(dim)
    }
}

/// An [`Axis`] whose windows cannot overflow.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dim {
    pub(super) len: usize,
    pub(super) stride: usize,
    pub(super) follows: usize,
    pub(super) step: usize,
    pub(super) before: usize,
    pub(super) after: usize,
}

/// The part of a window that is inside its tensor.
#[derive(Clone, Copy)]
pub(super) struct Clipped {
    /// The positions of the window before it.
    pub(super) border: usize,
    pub(super) first: usize,
    pub(super) len: usize,
}

impl Dim {
    /// The positions that so many loop `indices` cover.
    #[inline(always)]
    pub(super) fn window(&self, indices: usize) -> usize {
        (indices - 1) * self.step + self.before + self.after + 1
    }

    /// Clips the window of the tile that starts at loop index `start`.
    #[inline(always)]
    pub(super) fn clip(&self, loops: &Loops, start: usize) -> Clipped {
        let (own, last) = (start * self.step, start + loops.tile_len(self.follows, start) - 1);
        let first = own.max(self.before) - self.before;
        let end = self.len.min(last * self.step + self.after + 1);
        Clipped { border: first + self.before - own, first, len: end - first }
    }

    /// Whether windows neither overlap nor start early, so that the last can simply be short.
    pub(super) fn is_blocks(&self) -> bool {
        self.before == 0 && self.after < self.step
    }

    /// A position outside the tensor that some tile needs, if there is one. Without `with_halo`,
    /// only the indices' own positions count.
    pub(super) fn outside(&self, loops: &Loops, with_halo: bool) -> Option<isize> {
        let last = (loops.extents.at(self.follows) - 1) * self.step;
        let last = if with_halo && last < self.len { last + self.after } else { last };
        if with_halo && self.before != 0 {
            return Some(-(self.before as isize));
        }
        (last >= self.len).then_some(last as isize)
    }
}

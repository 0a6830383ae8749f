//! A box of rows, columns and channels.

use core::array;

use bytemuck::{Pod, Zeroable};

/// The positions from `start` up to `end` on each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Area {
    pub start: [u32; 3],
    pub end: [u32; 3],
}

impl Area {
    #[inline(always)]
    pub fn whole(extent: [u32; 3]) -> Self {
        Self { start: [0; 3], end: extent }
    }

    #[inline(always)]
    pub fn extent(&self) -> [u32; 3] {
        each(self.end, self.start, u32::saturating_sub)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        let [rows, columns, channels] = self.extent();
        rows.min(columns).min(channels) == 0
    }

    /// The positions that are in both.
    #[inline(always)]
    pub fn shared(&self, other: &Self) -> Self {
        Self {
            start: each(self.start, other.start, u32::max),
            end: each(self.end, other.end, u32::min),
        }
    }

    /// The number of its positions. It wraps, which it cannot within a checked tensor or operator.
    #[inline(always)]
    pub fn volume(&self) -> u32 {
        self.extent().into_iter().fold(1, u32::wrapping_mul)
    }

    /// The box that both make, if `next` goes on from this along one axis.
    pub fn joined(&self, next: &Self) -> Option<Self> {
        let joined = Self { start: self.start, end: next.end };
        let is_filled = self.volume().wrapping_add(next.volume()) == joined.volume();
        let has_both = joined.shared(self) == *self && joined.shared(next) == *next;
        (has_both && is_filled && self.shared(next).is_empty()).then_some(joined)
    }

    /// For a call over these loops: whether it is the first for its channels, and whether it is the last.
    #[inline(always)]
    pub fn ends_of(&self, [rows, columns, _]: [u32; 3]) -> [bool; 2] {
        [self.start[0] | self.start[1] == 0, (self.end[0] ^ rows) | (self.end[1] ^ columns) == 0]
    }
}

#[inline(always)]
#[expect(clippy::indexing_slicing, reason = "the arrays have one length")]
fn each(a: [u32; 3], b: [u32; 3], combine: fn(u32, u32) -> u32) -> [u32; 3] {
    array::from_fn(|axis| combine(a[axis], b[axis]))
}

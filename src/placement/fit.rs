//! Where a request's segments can lie in one hole: arithmetic only.

use core::ops::Range;

use crate::layout::Layout;

/// The bytes from `address` up to the next multiple of `mask + 1`.
#[inline]
pub(super) fn padding(address: usize, mask: usize) -> usize {
    address.wrapping_neg() & mask
}

/// `len`, which is at most `isize::MAX`, rounded up to a multiple of `mask + 1`.
#[inline]
pub(super) fn round_up(len: usize, mask: usize) -> usize {
    (len + mask) & !mask
}

/// A layout, as the searches need it.
pub(super) struct Request {
    pub(super) segments: usize,
    pub(super) segment_len: usize,
    stride: usize,
    block_len: usize,
    align_mask: usize,
    granule_mask: usize,
    pub(super) bounded: bool,
    /// The size of the pages that segments must stay in, where alignment does not see to that.
    page: Option<usize>,
}

impl Request {
    #[inline]
    pub(super) fn new(layout: &Layout, granule_mask: usize) -> Self {
        Self {
            segments: layout.segment_count(),
            segment_len: layout.segment_len(),
            stride: layout.stride(),
            block_len: layout.block_len(),
            align_mask: layout.align() - 1,
            granule_mask,
            bounded: layout.boundary().is_some(),
            page: layout.boundary().filter(|_| layout.segment_len() > layout.align()),
        }
    }

    /// The size of one block that holds all the segments.
    pub(super) fn block_size(&self) -> usize {
        round_up(self.block_len, self.granule_mask)
    }

    /// The size of a block that holds `count` of the segments, one at least.
    pub(super) fn size_of(&self, count: usize) -> usize {
        round_up((count - 1) * self.stride + self.segment_len, self.granule_mask)
    }

    /// The least that the segments take, however they are scattered.
    pub(super) fn least_size(&self) -> usize {
        let apart = round_up(self.segment_len, self.granule_mask).saturating_mul(self.segments);
        apart.min(self.block_size())
    }

    /// A size of hole that holds the block wherever the hole starts, if any hole can.
    pub(super) fn ample_size(&self) -> usize {
        let size = self.block_size();
        let skipped = if self.page.is_some() { size } else { 0 };
        (size + (self.align_mask & !self.granule_mask)).saturating_add(skipped)
    }

    /// The lowest address in `low..high` at which one block holds all the segments.
    #[inline(never)]
    pub(super) fn whole(&self, low: usize, high: usize) -> Option<usize> {
        let mut start = low.checked_add(padding(low, self.align_mask))?;
        if let Some(page) = self.page {
            start = self.in_step_with_pages(start, page)?;
        }
        (self.block_len <= high.checked_sub(start)?).then_some(start)
    }

    /// The lowest address from `start` at which each page that begins inside the block begins with
    /// a segment. Pages all look alike, so the first one and one whole one decide.
    fn in_step_with_pages(&self, start: usize, page: usize) -> Option<usize> {
        let room = page - (start & (page - 1));
        if self.block_len <= room {
            return Some(start);
        }
        if self.segments == 1 {
            return start.checked_add(room);
        }
        self.straddling_pages(start, room, page)
    }

    /// As `in_step_with_pages`, for a block that is longer than the `room` in its first page.
    #[inline(never)]
    fn straddling_pages(&self, start: usize, room: usize, page: usize) -> Option<usize> {
        // Blocks start on granules, which only every so many strides add up to.
        let period_mask = self.granule_mask >> (self.stride.trailing_zeros() % usize::BITS);
        let before = |room| (self.strides_in(room) & !period_mask) * self.stride;
        let next_page = start.checked_add(room)?;
        let in_first = before(room);
        if self.stride.is_power_of_two() || self.block_len - in_first <= page {
            return Some(next_page - in_first);
        }
        let in_second = before(page);
        (self.block_len - in_second <= page).then_some(next_page.checked_add(page)? - in_second)
    }

    fn strides_in(&self, len: usize) -> usize {
        // Hexagon divides in software, and mostly there is no need.
        if len < self.stride { 0 } else { len.checked_div(self.stride).unwrap_or(0) }
    }

    /// The lowest run of equally spaced segments in `hole`: its address, and how many they are,
    /// from one to `wanted`.
    pub(super) fn first_run(&self, hole: Range<usize>, wanted: usize) -> Option<(usize, usize)> {
        let mut start = hole.start.checked_add(padding(hole.start, self.align_mask))?;
        let mut reach = usize::MAX;
        if let Some(page) = self.page {
            reach = page - (start & (page - 1));
            if reach < self.segment_len {
                start = start.checked_add(reach)?;
                reach = page;
            }
            // The run goes on into the next page if that page begins with a segment.
            if reach.checked_rem(self.stride)? == 0 {
                let endless = self.stride.is_power_of_two();
                reach = if endless { usize::MAX } else { reach.saturating_add(page) };
            }
        }
        let spare = hole.end.checked_sub(start)?.min(reach).checked_sub(self.segment_len)?;
        Some((start, wanted.min(self.strides_in(spare) + 1)))
    }
}

//! Changing a live buffer's blocks: growing, cutting and joining, with no segment moved.

use core::ptr;

use super::fit::{Request, padding, round_up};
use super::{Node, Placement, SUSPENDED, index};
use crate::error::{Error, ResizeError, Result};
use crate::layout::Layout;

/// A live buffer, as placement needs it.
#[derive(Clone, Copy)]
pub(crate) struct Blocks<'a> {
    pub(crate) head: &'a Node<'a>,
    pub(crate) capacity: usize,
    pub(crate) segment_len: usize,
    /// The distance between two segments of one extent.
    pub(crate) stride: usize,
}

impl<'a> Blocks<'a> {
    /// Records what allocating a lone extent leaves out.
    #[inline(always)]
    fn recorded(self) -> Self {
        if self.head.next.get().is_none() {
            self.head.payload.set(self.capacity);
            index::start(self.head);
        }
        self
    }

    #[inline(always)]
    fn last(self) -> &'a Node<'a> {
        index::last(self.head)
    }

    /// Where a segment would start after the first `len` bytes of `extent`. It saturates.
    #[inline(always)]
    fn after(self, extent: &Node<'_>, len: usize) -> usize {
        let gap = self.stride - self.segment_len;
        let padding =
            if gap == 0 { 0 } else { len.checked_div(self.segment_len).unwrap_or(0) * gap };
        extent.start.get().saturating_add(len + padding)
    }

    /// Where the last segment of the first `len` bytes of `extent` ends.
    #[inline(always)]
    fn end(self, extent: &Node<'_>, len: usize) -> usize {
        self.after(extent, len - self.segment_len) + self.segment_len
    }
}

/// Every length is a number of whole segments, and one that cuts a buffer leaves some on each side.
impl<'a> Placement<'a> {
    /// Keeps the first `len` bytes of `buffer`, and frees the rest.
    pub(crate) fn truncate(&mut self, buffer: Blocks<'a>, len: usize) {
        let (last, kept) = index::find_from_head(buffer.recorded().head, len);
        self.release_after(last);
        last.payload.set(kept);
        self.set_end(last, buffer.end(last, kept));
        index::rebuild(buffer.head);
    }

    /// Adds the segments of `layout` to the end of `buffer`.
    #[inline(always)]
    pub(crate) fn grow(&mut self, buffer: Blocks<'a>, layout: &Layout) -> Result<Blocks<'a>> {
        let (tail, added) = (buffer.recorded().last(), layout.capacity());
        if self.stretch(tail, buffer.after(tail, tail.payload.get()), layout) {
            tail.payload.set(tail.payload.get() + added);
            return Ok(Blocks { capacity: buffer.capacity + added, ..buffer });
        }
        // The low end of a hole leaves the rest of it for the next addition.
        let head = match self.place_low(layout) {
            Some(head) => head,
            None => self.place_again(layout)?,
        };
        Ok(self.join(buffer, Blocks { head, capacity: added, ..buffer }))
    }

    /// Takes the low end of the newest of the tightest holes, if that holds all of `layout`.
    #[inline(always)]
    fn place_low(&mut self, layout: &Layout) -> Option<&'a Node<'a>> {
        let hole = self.bins.first_from(self.bins.of_size(layout.block_len() + self.rounding))?;
        let start = self.fit(layout, hole.end.get(), hole.limit())?;
        self.carve(hole, start - hole.end.get(), round_up(layout.block_len(), self.granule_mask))
    }

    #[inline(never)]
    fn place_again(&mut self, layout: &Layout) -> Result<&'a Node<'a>> {
        self.place(*layout)
    }

    /// Makes `block` end with `layout` at `start`, if the hole behind it allows that.
    #[inline(always)]
    pub(crate) fn stretch(&mut self, block: &'a Node<'a>, start: usize, layout: &Layout) -> bool {
        let fits = self.fit(layout, start, block.limit()) == Some(start);
        if fits {
            self.set_end(block, start + layout.block_len());
        }
        fits
    }

    /// Widens `block` into the holes on both sides until it starts with `layout`, if they allow that.
    /// It keeps all its old addresses too. Returns its new start.
    pub(crate) fn widen(&mut self, block: &'a Node<'a>, layout: &Layout) -> Option<usize> {
        let low = block.below.get().map_or(block.start.get(), |below| below.end.get());
        let start = self.fit(layout, low, block.limit());
        let start = start.filter(|&start| start < block.start.get())?;
        self.set_start(block, start);
        self.set_end(block, block.end.get().max(start + layout.block_len()));
        Some(start)
    }

    /// Makes one buffer of two.
    #[inline(always)]
    pub(crate) fn join(&mut self, front: Blocks<'a>, back: Blocks<'a>) -> Blocks<'a> {
        let (tail, first) = (front.recorded().last(), back.recorded().head);
        if tail.above.get().is_some_and(|above| ptr::eq(above, first))
            && first.start.get() == front.after(tail, tail.payload.get())
        {
            self.merge(tail, first);
        } else {
            (self.buffers, self.extra_extents) = (self.buffers - 1, self.extra_extents + 1);
            tail.next.set(Some(first));
        }
        index::extend(front.head);
        Blocks { capacity: front.capacity + back.capacity, ..front }
    }

    /// Gives `tail` the block and the chain of `first`, which continues it.
    #[inline(never)]
    fn merge(&mut self, tail: &'a Node<'a>, first: &'a Node<'a>) {
        let end = first.end.get();
        tail.payload.set(tail.payload.get() + first.payload.get());
        tail.next.set(first.next.take());
        self.release(first);
        self.set_end(tail, end);
    }

    /// Makes two buffers of one, the first of `len` bytes.
    pub(crate) fn split_off(&mut self, buffer: Blocks<'a>, len: usize) -> Result<[Blocks<'a>; 2]> {
        // A lease that is yielding has counted the buffers, and would not know of a new one.
        if self.rounding == SUSPENDED {
            return Err(Error::Yielded);
        }
        let (last, kept) = index::find_from_head(buffer.recorded().head, len);
        let head = match last.next.get().filter(|_| kept == last.payload.get()) {
            Some(next) => {
                (self.buffers, self.extra_extents) = (self.buffers + 1, self.extra_extents - 1);
                next
            }
            None => {
                let (start, end) = (self.cut_at(buffer.after(last, kept))?, last.end.get());
                let out_of_slots = Error::OutOfSlots { slots: self.slots };
                self.spare.ok_or(out_of_slots)?;
                self.set_end(last, buffer.end(last, kept));
                let head =
                    self.carve(last, start - last.end.get(), end - start).ok_or(out_of_slots)?;
                head.payload.set(last.payload.replace(kept) - kept);
                head.next.set(last.next.get());
                head
            }
        };
        last.next.set(None);
        [buffer.head, head].into_iter().for_each(index::rebuild);
        Ok([
            Blocks { capacity: len, ..buffer },
            Blocks { head, capacity: buffer.capacity - len, ..buffer },
        ])
    }

    /// Frees the first `len` bytes of `buffer`.
    #[inline(always)]
    pub(crate) fn release_front(&mut self, buffer: Blocks<'a>, len: usize) -> Result<Blocks<'a>> {
        let (mut head, (first, reach)) =
            (buffer.head, index::find_from_head(buffer.recorded().head, len + 1));
        let cut = reach - 1;
        let start = self.cut_at(buffer.after(first, cut))?;
        while !ptr::eq(head, first)
            && let Some(next) = index::detach(head)
        {
            (self.buffers, self.extra_extents) = (self.buffers + 1, self.extra_extents - 1);
            self.release(head);
            head = next;
        }
        if cut != 0 {
            first.payload.set(first.payload.get() - cut);
            self.set_start(first, start);
        }
        Ok(Blocks { head, capacity: buffer.capacity - len, ..buffer })
    }

    /// The lowest address in `low..high` at which one block holds `layout`.
    #[inline(always)]
    fn fit(&self, layout: &Layout, low: usize, high: usize) -> Option<usize> {
        if layout.boundary().is_some() {
            return Request::new(layout, self.granule_mask).whole(low, high);
        }
        // Building a request for this case would make growing a tenth slower.
        let front = padding(low, layout.align() - 1);
        (front + layout.block_len() <= high.saturating_sub(low)).then(|| low + front)
    }

    /// Checks that a block can start at `address`.
    #[inline(always)]
    fn cut_at(&self, address: usize) -> Result<usize> {
        if address & self.granule_mask != 0 {
            return Err(ResizeError::InsideGranule {
                offset: address - self.base,
                granule: self.granule(),
            }
            .into());
        }
        Ok(address)
    }

    /// Moves the start of `block`, within it or the hole below it.
    #[inline(always)]
    fn set_start(&mut self, block: &'a Node<'a>, start: usize) {
        let Some(below) = block.below.get() else { return };
        self.used = self.used.wrapping_add(block.start.replace(start)).wrapping_sub(start);
        self.move_end(below, below.end.get(), start);
    }

    /// Moves the end of `block` to the granule that holds `end`, within it or its hole.
    #[inline(always)]
    fn set_end(&mut self, block: &'a Node<'a>, end: usize) {
        let end = round_up(end, self.granule_mask);
        self.used = self.used.wrapping_add(end).wrapping_sub(block.end.get());
        self.peak = self.peak.max(self.used);
        self.move_end(block, end, block.limit());
    }
}

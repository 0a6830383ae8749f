//! Cutting a block out of a hole, and merging it back.

use super::bins::BINS;
use super::{Node, Placement};

impl<'a> Placement<'a> {
    /// Makes a buffer of `size`, `front` bytes into the hole of `below`, unless no slot is spare.
    /// That hole must be the newest of its bin.
    #[inline(never)]
    pub(super) fn carve(
        &mut self,
        below: &'a Node<'a>,
        front: usize,
        size: usize,
    ) -> Option<&'a Node<'a>> {
        let block = self.spare?;
        let (low, back) = (below.end.get(), below.gap.get() - front - size);
        let front_bin = self.bins.of_hole(low, front);
        let back_bin = self.bins.of_hole(low + front + size, back);
        let (bin, older) = (below.bin.replace(front_bin), below.older.get());
        self.split(below, block, front, size);
        block.bin.set(back_bin);
        self.bins.pop(bin % BINS, older);
        if front != 0 {
            self.bins.insert(below, front_bin);
        }
        if back != 0 {
            self.bins.insert(block, back_bin);
        }
        Some(block)
    }

    /// The part of carving that leaves the bins alone. `block` is the first spare node.
    #[inline(always)]
    pub(super) fn split(
        &mut self,
        below: &'a Node<'a>,
        block: &'a Node<'a>,
        front: usize,
        size: usize,
    ) {
        let (start, gap, above) = (below.end.get() + front, below.gap.get(), below.above.get());
        self.spare = block.older.get();
        self.buffers += 1;
        self.used += size;
        self.peak = self.peak.max(self.used);
        below.above.set(Some(block));
        below.gap.set(front);
        // The last block has no neighbour above, so that write lands where the next replaces it.
        above.unwrap_or(block).below.set(Some(block));
        block.below.set(Some(below));
        block.above.set(above);
        block.end.set(start + size);
        block.gap.set(gap - front - size);
        block.start.set(start);
    }

    /// Frees every extent of the buffer that starts with `block`: each joins the hole below it.
    #[inline(never)]
    pub(crate) fn release(&mut self, block: &'a Node<'a>) {
        if block.next.get().is_some() { self.release_chain(block) } else { self.release_one(block) }
    }

    #[inline(always)]
    fn release_one(&mut self, block: &'a Node<'a>) {
        let (start, end, gap) = (block.start.get(), block.end.get(), block.gap.get());
        let (Some(below), above) = (block.below.get(), block.above.get()) else { return };
        let low = below.end.get();
        let size = end + gap - low;
        let bin = self.bins.of_hole(low, size);
        let old_bin = below.bin.replace(bin);
        self.buffers -= 1;
        self.used -= end - start;
        below.above.set(above);
        below.gap.set(size);
        above.unwrap_or(block).below.set(Some(below));
        if gap != 0 {
            self.bins.remove(block, block.bin.get());
        }
        if low != start {
            self.bins.remove(below, old_bin);
        }
        block.older.set(self.spare.replace(block));
        self.bins.insert(below, bin);
    }

    #[cold]
    #[inline(never)]
    fn release_chain(&mut self, head: &'a Node<'a>) {
        self.release_after(head);
        self.release_extent(head);
    }

    /// Chains have their own copy of the code, so that nothing recurses.
    #[inline(never)]
    fn release_extent(&mut self, extent: &'a Node<'a>) {
        self.release_one(extent);
    }

    /// Frees the extents that follow `last` in its buffer.
    #[inline(never)]
    pub(super) fn release_after(&mut self, last: &'a Node<'a>) {
        let mut next = last.next.take();
        while let Some(extent) = next {
            next = extent.next.take();
            self.extra_extents -= 1;
            self.buffers += 1;
            self.release_extent(extent);
        }
    }

    /// Makes `end..limit` the hole of `block`, and the newest of its bin.
    #[inline(never)]
    pub(super) fn move_end(&mut self, block: &'a Node<'a>, end: usize, limit: usize) {
        if block.gap.replace(limit - end) != 0 {
            self.bins.remove(block, block.bin.get());
        }
        block.end.set(end);
        block.bin.set(self.bins.of_hole(end, limit - end));
        if end != limit {
            self.bins.insert(block, block.bin.get());
        }
    }
}

//! Statistics, the walk over the blocks, and the self-check.

use core::iter::successors;
use core::ptr;

use super::bins::BINS;
use super::{Node, Placement, rolled};
use crate::error::{Error, Result};

/// A pool's counters at one moment. Sizes are in bytes, and include padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Stats {
    /// The size of the region, trimmed to whole granules: `used + free`.
    pub capacity: usize,
    /// What live buffers take.
    pub used: usize,
    /// The sum of all holes.
    pub free: usize,
    /// The most that `used` has been.
    pub peak: usize,
    /// The size of the largest hole.
    pub largest_hole: usize,
    /// The requests refused so far.
    pub failures: usize,
    /// The live buffers.
    pub buffers: usize,
    /// The bookkeeping slots that the pool was given.
    pub slots: usize,
    /// The slots in use: one for each used block, and one for the start of the region.
    pub slots_used: usize,
}

/// A piece of a pool's region: one extent of a buffer, or a hole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Block {
    /// The bytes from the start of the region.
    pub offset: usize,
    /// The size in bytes, padding included.
    pub len: usize,
    /// Whether a buffer has it.
    pub used: bool,
}

fn same<'a>(a: Option<&'a Node<'a>>, b: Option<&'a Node<'a>>) -> bool {
    a.map(ptr::from_ref) == b.map(ptr::from_ref)
}

/// What a walk in address order finds, to compare with the counters and the bins.
#[derive(Default)]
struct Totals {
    nodes: usize,
    holes: usize,
    used: usize,
    chain_links: usize,
}

impl<'a> Placement<'a> {
    pub(crate) fn stats(&self) -> Stats {
        Stats {
            capacity: self.capacity(),
            used: self.used,
            free: self.capacity() - self.used,
            peak: self.peak,
            largest_hole: self.bins.largest(BINS, usize::MAX),
            failures: self.failures,
            buffers: self.buffers,
            slots: self.slots,
            slots_used: self.slots_used(),
        }
    }

    /// The block that holds the byte at `offset`. Rising offsets cost constant time each.
    pub(crate) fn block_at(&self, offset: usize) -> Option<Block> {
        let address = self.base.checked_add(offset).filter(|&address| address < self.limit)?;
        let hint = self.walk_hint.get();
        let usable = self.is_live(hint) && hint.start.get() <= address;
        let from = if usable { hint } else { self.origin };
        let node =
            successors(Some(from), |node| node.above.get()).find(|node| address < node.limit())?;
        self.walk_hint.set(node);
        let used = address < node.end.get();
        let (start, len) =
            if used { (node.start.get(), node.len()) } else { (node.end.get(), node.gap.get()) };
        Some(Block { offset: start - self.base, len, used })
    }

    /// The used block that starts at `address`. It takes time linear in the blocks.
    #[cfg(feature = "allocator-api2")]
    pub(crate) fn block_from(&self, address: usize) -> Option<&'a Node<'a>> {
        let block = self.block_at(address.wrapping_sub(self.base))?;
        (block.used && self.base + block.offset == address).then(|| self.walk_hint.get())
    }

    /// A spare node keeps its old `below`, but that node has stopped pointing back.
    pub(super) fn is_live(&self, node: &'a Node<'a>) -> bool {
        ptr::eq(node, self.origin)
            || node.below.get().is_some_and(|below| same(below.above.get(), Some(node)))
    }

    /// Verifies every invariant. It ends, and does not overflow, whatever the nodes hold.
    pub(crate) fn check(&self) -> Result<()> {
        let tally = self.check_blocks()?;
        let rule = |holds, broken| self.require(holds, self.base, broken);
        rule(self.check_bins()? == tally.holes, "the bins list every hole")?;
        rule(self.used == tally.used, "the used bytes are the sum of the blocks")?;
        rule(self.used <= self.peak, "the peak is at least the used bytes")?;
        rule(self.extra_extents == tally.chain_links, "every chained extent is counted")?;
        rule(
            self.buffers == (tally.nodes - 1).wrapping_sub(tally.chain_links),
            "every block belongs to one buffer",
        )?;
        let mut spare = self.spare;
        for _ in tally.nodes..self.slots {
            let node = spare.filter(|node| !self.is_live(node) && node.next.get().is_none());
            rule(node.is_some(), "every slot is in use or spare")?;
            spare = node.and_then(|node| node.older.get());
        }
        rule(spare.is_none(), "no slot is spare twice")
    }

    fn require(&self, holds: bool, address: usize, broken: &'static str) -> Result<()> {
        let offset = address.wrapping_sub(self.base);
        if holds { Ok(()) } else { Err(Error::Corrupt { offset, broken }) }
    }

    fn check_blocks(&self) -> Result<Totals> {
        let mut tally = Totals::default();
        let (mut address, mut below) = (self.base, None);
        for node in successors(Some(self.origin), |node| node.above.get()) {
            let rule = |holds, broken| self.require(holds, address, broken);
            let (start, end, gap) = (node.start.get(), node.end.get(), node.gap.get());
            rule(same(node.below.get(), below), "neighbours point at each other")?;
            rule(start == address, "a block starts where the hole before it ends")?;
            let sized = if below.is_some() { start < end } else { start == end };
            rule(sized, "only the origin is empty")?;
            rule(end <= self.limit && gap <= self.limit - end, "blocks lie in the region")?;
            rule((end | gap) & self.granule_mask == 0, "blocks are whole granules")?;
            if let Some(next) = node.next.get() {
                let is_another = next.start.get() != start && next.start.get() < next.end.get();
                rule(self.is_live(next) && is_another, "a buffer's extents are in use")?;
                let fits = |extent: &Node| extent.payload.get().wrapping_sub(1) < extent.len();
                rule(fits(node) && fits(next), "a payload fits its block")?;
                let after = next.position.get().wrapping_add(next.payload.get());
                let continues = next.next.get().is_none_or(|third| third.position.get() == after);
                rule(continues, "an extent starts where the one before it ends")?;
                tally.chain_links += 1;
            }
            tally.nodes += 1;
            tally.holes += usize::from(gap != 0);
            tally.used += node.len();
            (address, below) = (node.limit(), Some(node));
        }
        self.require(address == self.limit, address, "the blocks cover the region")?;
        Ok(tally)
    }

    /// Returns the number of holes that the bins list.
    fn check_bins(&self) -> Result<usize> {
        let mut listed = 0;
        for bin in rolled(BINS) {
            let head = self.bins.head(bin);
            let marked = self.bins.is_marked(bin);
            self.require(marked == head.is_some(), self.base, "the bitmap marks the bins in use")?;
            let mut newer = None;
            for hole in successors(head, |hole| hole.older.get()) {
                let (start, size) = (hole.end.get(), hole.gap.get());
                let rule = |holds, broken| self.require(holds, start, broken);
                rule(same(hole.newer.get(), newer), "a bin's holes point at each other")?;
                rule(self.is_live(hole) && size != 0, "the bins list only holes")?;
                let belongs = hole.bin.get() == bin && self.bins.of_hole(start, size) == bin;
                rule(belongs, "a hole is in the bin of its size")?;
                listed += 1;
                newer = Some(hole);
            }
        }
        Ok(listed)
    }
}

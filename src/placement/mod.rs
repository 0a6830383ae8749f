//! Where buffers go: a two-level segregated fit over plain addresses, in safe code.
//!
//! The bookkeeping lies outside the region, in the caller's slots. Each slot is a [`Node`], which
//! records one used block together with the hole behind it:
//!
//! ```text
//! region   |  hole  | A, first |  B  |   hole   | A, second |     hole     |
//!          '-origin-'---node---'------node------'-----------node-----------'
//! by address    o <----> o <--------> o <----------------------> o
//! buffer A      :        o -----------:--------- next ---------> o
//!               :                     :                          :
//! bins     row 0, slivers             :                          :
//! by size  row 1, 0..32 granules .....'                          :
//!          row 2, 32..64 ........................................'
//!          row 3, 64..128, two sizes to a bin; and so on, 32 bins to a row
//! ```
//!
//! Holes take no slots, so placing a block takes exactly one, and freeing or shrinking takes none.
//! Two holes are never adjacent: freeing a block adds it and its hole to the hole of the node
//! below. The *origin* is an empty block that owns the hole at the start of the region.
//!
//! # Time
//!
//! | Operation | Cost |
//! |---|---|
//! | One block | Constant: the newest hole of a few bins that may fit, then of one that must |
//! | The last look before refusing or scattering | Linear in the holes that are large enough |
//! | Scattering | Linear in the holes visited, largest first |
//! | Freeing, shrinking | Constant for each extent |

mod bins;
mod fit;
mod inspect;
mod node;
mod search;

use core::cell::Cell;
use core::ops::Range;

use self::bins::Bins;
use self::fit::{padding, round_up};
pub use self::inspect::{Block, Stats};
pub(crate) use self::node::Node;
use crate::error::{Error, Result};
use crate::layout::Layout;

/// The holes that a bounded search tries before it takes one that must fit.
const TRIES: usize = 4;
const MAX_REGION: usize = i32::MAX as usize;

/// The blocks and holes of one region.
pub(crate) struct Placement<'a> {
    spare: Option<&'a Node<'a>>,
    granule_mask: usize,
    used: usize,
    peak: usize,
    buffers: usize,
    /// The extents that are not the first of their buffer.
    extra_extents: usize,
    failures: usize,
    slots: usize,
    suspended: bool,
    last_look: bool,
    base: usize,
    limit: usize,
    origin: &'a Node<'a>,
    /// Where `block_at` last stopped. It may have been freed since.
    walk_hint: Cell<&'a Node<'a>>,
    bins: Bins<'a>,
}

impl<'a> Placement<'a> {
    /// Manages the whole granules of `region`. The `nodes` must be as `Node::new` made them.
    pub(crate) fn new(region: Range<usize>, granule: usize, nodes: &'a [Node<'a>]) -> Result<Self> {
        if !granule.is_power_of_two() {
            return Err(Error::NotPowerOfTwo { value: granule });
        }
        let granule_mask = granule - 1;
        let (len, skipped) = (region.len(), padding(region.start, granule_mask));
        let capacity = len.saturating_sub(skipped) & !granule_mask;
        if capacity == 0 || len > MAX_REGION {
            return Err(Error::BadRegion { len, granule });
        }
        let (origin, spares) = nodes.split_first().ok_or(Error::OutOfSlots { slots: 0 })?;
        let mut spare = None;
        for node in spares.iter().rev() {
            node.older.set(spare.replace(node));
        }
        let base = region.start + skipped;
        origin.start.set(base);
        origin.end.set(base);
        let mut placement = Self {
            spare,
            granule_mask,
            used: 0,
            peak: 0,
            buffers: 0,
            extra_extents: 0,
            failures: 0,
            slots: nodes.len(),
            suspended: false,
            last_look: true,
            base,
            limit: base + capacity,
            origin,
            walk_hint: Cell::new(origin),
            bins: Bins::new(capacity, granule),
        };
        placement.bins.insert(origin, base, capacity);
        Ok(placement)
    }

    pub(crate) fn granule(&self) -> usize {
        self.granule_mask + 1
    }

    /// The managed addresses: the whole granules of the region given.
    pub(crate) fn region(&self) -> Range<usize> {
        self.base..self.limit
    }

    /// Whether every hole is tried before a request is refused or scattered.
    pub(crate) fn set_last_look(&mut self, on: bool) {
        self.last_look = on;
    }

    /// While suspended, `place` gives [`Error::Yielded`].
    pub(crate) fn set_suspended(&mut self, on: bool) {
        self.suspended = on;
    }

    /// Finds room for `layout`, whose boundary is no smaller than the granule, and returns the
    /// first extent. The `payload` of a lone extent is not recorded.
    #[inline]
    pub(crate) fn place(&mut self, layout: &Layout) -> Result<&'a Node<'a>> {
        if layout.boundary().is_none()
            && !self.suspended
            && let Some(block) = self.place_quickly(layout.block_len(), layout.align())
        {
            return Ok(block);
        }
        self.place_slowly(layout)
    }

    /// Tries the newest hole of the first few bins that may hold `len` bytes.
    fn place_quickly(&mut self, len: usize, align: usize) -> Option<&'a Node<'a>> {
        let size = round_up(len, self.granule_mask);
        let align_mask = (align - 1) & !self.granule_mask;
        let mut bin = self.bins.of_size(size);
        if align_mask == 0
            && let Some(tightest) = self.bins.first_from(self.bins.lowest_for(size))
            && tightest < 32
        {
            bin = tightest;
        }
        for _ in 0..TRIES {
            bin = self.bins.first_from(bin)?;
            let hole = self.bins.head(bin)?;
            let (low, gap) = (hole.end.get(), hole.gap.get());
            let mut front = padding(low, align_mask);
            if front + size <= gap {
                // Keep the hole's first tile start free for a request that needs it.
                if align_mask == 0 && size > padding(low, self.bins.tile_mask()) {
                    front = gap - size;
                }
                let block = self.carve(hole, low + front, size)?;
                self.count_buffer();
                return Some(block);
            }
            bin += 1;
        }
        None
    }

    /// Frees every extent of the buffer that starts with `head`.
    #[inline]
    pub(crate) fn release(&mut self, head: &'a Node<'a>) {
        if head.next.get().is_some() {
            self.release_after(head);
        }
        self.buffers -= 1;
        self.free(head);
    }

    /// Keeps the first `segments` of the buffer that starts with `head`, and frees the rest.
    pub(crate) fn truncate(
        &mut self,
        head: &'a Node<'a>,
        segments: usize,
        segment_len: usize,
        stride: usize,
    ) -> Result<()> {
        let len = segments.saturating_mul(segment_len);
        let (mut last, mut kept) = (head, len);
        while let Some(next) = last.next.get().filter(|_| kept > last.payload.get()) {
            kept -= last.payload.get();
            last = next;
        }
        let before_last = kept.checked_div(segment_len).and_then(|count| count.checked_sub(1));
        let before_last = before_last.ok_or(Error::EmptyLayout { segments, segment_len })?;
        let block_len = before_last.saturating_mul(stride).saturating_add(segment_len);
        if block_len > last.len() {
            return Err(Error::OutOfBounds { offset: 0, len: block_len, capacity: last.len() });
        }
        self.release_after(last);
        let size = round_up(block_len, self.granule_mask);
        self.used -= last.len() - size;
        last.payload.set(kept);
        self.move_end(last, last.start.get() + size);
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.limit - self.base
    }

    fn slots_used(&self) -> usize {
        let vacant_origin = self.origin.start.get() == self.origin.end.get();
        self.buffers + self.extra_extents + usize::from(vacant_origin)
    }

    fn spare_slots(&self) -> usize {
        self.slots - self.slots_used()
    }

    #[inline]
    fn count_buffer(&mut self) {
        self.buffers += 1;
        self.peak = self.peak.max(self.used);
    }

    /// Makes a block of `size` at `start`, in the hole of `below`, unless no slot is spare.
    #[inline]
    fn carve(&mut self, below: &'a Node<'a>, start: usize, size: usize) -> Option<&'a Node<'a>> {
        let block = self.spare?;
        self.spare = block.older.get();
        self.used += size;
        let (low, end, limit) = (below.end.get(), start + size, below.limit());
        let above = below.above.replace(Some(block));
        above.unwrap_or(block).below.set(Some(block));
        block.below.set(Some(below));
        block.above.set(above);
        block.start.set(start);
        block.end.set(end);
        self.bins.remove(below);
        self.bins.insert(below, low, start - low);
        self.bins.insert(block, end, limit - end);
        Some(block)
    }

    /// Adds `block` and its hole to the hole below it.
    #[inline]
    fn free(&mut self, block: &'a Node<'a>) {
        self.used -= block.len();
        let Some(below) = block.below.get() else {
            return self.move_end(block, block.start.get());
        };
        let (low, limit, above) = (below.end.get(), block.limit(), block.above.get());
        below.above.set(above);
        above.unwrap_or(block).below.set(Some(below));
        self.bins.remove(block);
        self.bins.remove(below);
        self.bins.insert(below, low, limit - low);
        block.older.set(self.spare.replace(block));
    }

    /// Frees the extents that follow `last` in its buffer.
    #[cold]
    #[inline(never)]
    fn release_after(&mut self, last: &'a Node<'a>) {
        let mut next = last.next.take();
        while let Some(extent) = next {
            next = extent.next.take();
            self.extra_extents -= 1;
            self.free(extent);
        }
    }

    /// Moves the border between `block` and its hole.
    #[cold]
    #[inline(never)]
    fn move_end(&mut self, block: &'a Node<'a>, end: usize) {
        let limit = block.limit();
        self.bins.remove(block);
        block.end.set(end);
        self.bins.insert(block, end, limit - end);
    }
}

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
//! bins     slivers, by size           :                          :
//!          0..64 granules, by size ...'                          :
//!          64..128, two sizes to a bin ..........................'
//!          and so on, 32 bins to each power of two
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
//! | Freeing, shrinking, splitting, joining | Constant for each extent |
//! | Growing, releasing the front | As for the blocks that are added or freed |

mod bins;
mod blocks;
mod fit;
mod index;
mod inspect;
mod node;
mod quick;
mod region;
mod reshape;
mod search;
mod shuffle;
#[cfg(test)]
mod tests;

use core::cell::Cell;
use core::hint::black_box;
use core::iter::successors;

use self::bins::Bins;
pub use self::inspect::{Block, Stats};
pub(crate) use self::node::Node;
pub(crate) use self::region::CheckedRegion;
pub(crate) use self::reshape::Blocks;
use crate::error::Result;
use crate::layout::Layout;

/// Rounds every size up to more than any region, which spares the quick search a test.
const SUSPENDED: usize = isize::MAX as usize;

/// Counts down from `count - 1`, out of the optimiser's sight. A loop that seldom runs is then
/// not unrolled, which saves hundreds of bytes on Hexagon.
fn rolled(count: usize) -> impl Iterator<Item = usize> {
    successors(count.checked_sub(1), |&index| black_box(index).checked_sub(1))
}

/// The blocks and holes of one region.
#[repr(C, align(8))] // The busiest fields can be loaded and stored in pairs.
pub(crate) struct Placement<'a> {
    spare: Option<&'a Node<'a>>,
    buffers: usize,
    used: usize,
    peak: usize,
    /// What the quick search adds to a size to round it up to the bins' units, or `SUSPENDED`.
    rounding: usize,
    granule_mask: usize,
    /// The extents that are not the first of their buffer.
    extra_extents: usize,
    failures: usize,
    slots: usize,
    last_look: bool,
    base: usize,
    limit: usize,
    origin: &'a Node<'a>,
    /// Where `block_at` last stopped. It may have been freed since.
    walk_hint: Cell<&'a Node<'a>>,
    bins: Bins<'a>,
}

impl<'a> Placement<'a> {
    #[inline(always)]
    pub(crate) fn new(
        CheckedRegion { base, capacity, granule, origin, spares }: CheckedRegion<'a>,
    ) -> Self {
        let mut spare = None;
        for node in rolled(spares.len()).filter_map(|index| spares.get(index)) {
            node.older.set(spare.replace(node));
        }
        origin.start.set(base);
        origin.end.set(base);
        origin.gap.set(capacity);
        let bins = Bins::new(origin, granule);
        Self {
            spare,
            granule_mask: granule - 1,
            used: 0,
            peak: 0,
            buffers: 0,
            extra_extents: 0,
            failures: 0,
            slots: spares.len() + 1,
            rounding: bins.unit_mask(),
            last_look: true,
            base,
            limit: base + capacity,
            origin,
            walk_hint: Cell::new(origin),
            bins,
        }
    }

    pub(crate) fn granule(&self) -> usize {
        self.granule_mask + 1
    }

    pub(crate) fn addresses(&self) -> core::ops::Range<usize> {
        self.base..self.base + self.capacity()
    }

    /// Whether every hole is tried before a request is refused or scattered.
    pub(crate) fn set_last_look(&mut self, on: bool) {
        self.last_look = on;
    }

    /// The live buffers.
    pub(crate) fn buffers(&self) -> usize {
        self.buffers
    }

    /// While suspended, every request gives [`Yielded`](crate::Error::Yielded).
    pub(crate) fn set_suspended(&mut self, on: bool) {
        self.rounding = if on { SUSPENDED } else { self.bins.unit_mask() };
    }

    /// Finds room for `layout`, whose boundary is no smaller than the granule, and returns the
    /// first extent. The `payload` of a lone extent is not recorded.
    #[inline(always)]
    pub(crate) fn place(&mut self, layout: Layout) -> Result<&'a Node<'a>> {
        if layout.boundary().is_none()
            && let Some(block) = self.place_quickly(layout.block_len(), layout.align())
        {
            return Ok(block);
        }
        self.place_slowly(&{ layout })
    }

    fn capacity(&self) -> usize {
        self.limit - self.base
    }

    fn slots_used(&self) -> usize {
        self.buffers + self.extra_extents + 1
    }

    fn spare_slots(&self) -> usize {
        self.slots - self.slots_used()
    }
}

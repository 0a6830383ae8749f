//! The holes, sorted into bins by size.

use super::node::Node;

/// Each power of two is split into this many bins: one row, and one word of the bitmap.
const COLUMNS: usize = 32;
const ROWS: usize = 16;
pub(super) const BINS: usize = ROWS * COLUMNS;
/// Row 0 is for slivers, and row 1 holds sizes below `COLUMNS`, so sizes have this many bits.
const SIZE_BITS: u32 = COLUMNS.ilog2() + ROWS as u32 - 2;
/// The units between two prized addresses: with 128 B granules, the 2 KiB of a crouton.
const TILE_UNITS: usize = 16;

/// Lists of holes, newest first, and a bitmap of the lists that are not empty.
///
/// A *sliver* is a hole that holds no start of a tile. Slivers have row 0 to themselves, so that
/// small requests can use them up and leave the aligned addresses to those that need them.
pub(super) struct Bins<'a> {
    occupied: [u32; ROWS],
    /// Sizes are binned in units of `1 << shift` bytes: the granule, or more in a huge region.
    shift: u32,
    tile_mask: usize,
    heads: [Option<&'a Node<'a>>; BINS],
}

impl<'a> Bins<'a> {
    pub(super) fn new(capacity: usize, granule: usize) -> Self {
        let capacity_bits = usize::BITS - capacity.leading_zeros();
        let shift = granule.trailing_zeros().max(capacity_bits.saturating_sub(SIZE_BITS));
        let tile_mask = (1usize << shift).saturating_mul(TILE_UNITS) - 1;
        Self { occupied: [0; ROWS], shift, tile_mask, heads: [None; BINS] }
    }

    /// One less than the size of a tile.
    #[inline]
    pub(super) fn tile_mask(&self) -> usize {
        self.tile_mask
    }

    /// The bin of a hole of `size` that is no sliver. Sizes far beyond the region's give `BINS`
    /// or more.
    #[inline]
    pub(super) fn of_size(&self, size: usize) -> usize {
        let units = size >> self.shift;
        let dropped = (units | COLUMNS).ilog2() - COLUMNS.ilog2();
        (dropped as usize + 1) * COLUMNS + (units >> dropped)
    }

    /// The lowest bin that can list a hole of `size` or more.
    #[inline]
    pub(super) fn lowest_for(&self, size: usize) -> usize {
        if size <= self.tile_mask { size >> self.shift } else { self.of_size(size) }
    }

    /// The bin of the hole of `size` at `start`.
    #[inline]
    pub(super) fn of_hole(&self, start: usize, size: usize) -> usize {
        let sliver = size <= start.wrapping_neg() & self.tile_mask;
        if sliver { size >> self.shift } else { self.of_size(size) }
    }

    #[inline]
    pub(super) fn head(&self, bin: usize) -> Option<&'a Node<'a>> {
        self.heads.get(bin).copied().flatten()
    }

    pub(super) fn is_marked(&self, bin: usize) -> bool {
        self.occupied.get(bin / COLUMNS).is_some_and(|row| row >> (bin % COLUMNS) & 1 != 0)
    }

    /// The first bin from `bin` upwards that lists a hole.
    #[inline]
    pub(super) fn first_from(&self, bin: usize) -> Option<usize> {
        let mut row = bin / COLUMNS;
        let mut columns = self.occupied.get(row)? & (u32::MAX << (bin % COLUMNS));
        while columns == 0 {
            row += 1;
            columns = *self.occupied.get(row)?;
        }
        Some(row * COLUMNS + columns.trailing_zeros() as usize)
    }

    /// The last bin under `bin` that lists a hole.
    pub(super) fn last_below(&self, bin: usize) -> Option<usize> {
        let bin = bin.checked_sub(1)?;
        let mut row = bin / COLUMNS;
        let mut columns = self.occupied.get(row)? & (u32::MAX >> (COLUMNS - 1 - bin % COLUMNS));
        loop {
            if let Some(column) = columns.checked_ilog2() {
                return Some(row * COLUMNS + column as usize);
            }
            row = row.checked_sub(1)?;
            columns = *self.occupied.get(row)?;
        }
    }

    /// The largest among the newest `budget` holes of the highest bin, and likewise of slivers.
    pub(super) fn largest(&self, budget: usize) -> usize {
        let mut largest = 0;
        for ceiling in [COLUMNS, BINS] {
            let head = self.last_below(ceiling).and_then(|bin| self.head(bin));
            let holes = core::iter::successors(head, |hole| hole.older.get());
            largest = holes.take(budget).fold(largest, |most, hole| most.max(hole.gap.get()));
        }
        largest
    }

    /// Gives `node`, which is in no bin, the hole of `size` at `start`. The size may be zero.
    #[inline]
    pub(super) fn insert(&mut self, node: &'a Node<'a>, start: usize, size: usize) {
        node.gap.set(size);
        if size == 0 {
            return;
        }
        let bin = self.of_hole(start, size) % BINS;
        let (Some(head), Some(row)) =
            (self.heads.get_mut(bin), self.occupied.get_mut(bin / COLUMNS))
        else {
            return;
        };
        let older = head.replace(node);
        *row |= 1 << (bin % COLUMNS);
        // With no older hole this write lands on `node`, to be overwritten: cheaper than a branch.
        older.unwrap_or(node).newer.set(Some(node));
        node.newer.set(None);
        node.older.set(older);
        node.bin.set(bin);
    }

    /// Takes the hole of `node`, if it has one, out of its bin.
    #[inline]
    pub(super) fn remove(&mut self, node: &'a Node<'a>) {
        if node.gap.get() == 0 {
            return;
        }
        let (newer, older) = (node.newer.get(), node.older.get());
        older.unwrap_or(node).newer.set(newer);
        if let Some(newer) = newer {
            newer.older.set(older);
            return;
        }
        let bin = node.bin.get() % BINS;
        if let (Some(head), Some(row)) =
            (self.heads.get_mut(bin), self.occupied.get_mut(bin / COLUMNS))
        {
            *head = older;
            *row ^= u32::from(older.is_none()) << (bin % COLUMNS);
        }
    }
}

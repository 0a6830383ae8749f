//! The bounded search for one block, which serves nearly every request.

use super::bins::{TILE_UNITS, bin_of};
use super::fit::{padding, round_up};
use super::{Node, Placement, TRIES};

impl<'a> Placement<'a> {
    /// Places one block of `len` bytes, if one of a few holes has room and a slot is spare.
    #[inline(never)]
    pub(super) fn place_quickly(&mut self, len: usize, align: usize) -> Option<&'a Node<'a>> {
        let units = self.bins.units(len + self.rounding);
        let size = round_up(len, self.granule_mask);
        let align_mask = (align - 1) & !self.granule_mask;
        if align_mask == 0
            && units < TILE_UNITS
            && let Some(bin) = self.bins.first_sliver(units)
        {
            return self.place_in_sliver(size, bin);
        }
        self.place_in_tiles(size, align_mask, units)
    }

    /// Takes the low end of the newest sliver in `bin`. What is left is a sliver too.
    #[inline(always)]
    fn place_in_sliver(&mut self, size: usize, bin: usize) -> Option<&'a Node<'a>> {
        let (hole, block) = (self.bins.head(bin)?, self.spare?);
        let (older, back) = (hole.older.get(), hole.gap.get() - size);
        self.split(hole, block, 0, size);
        self.bins.pop(bin, older);
        if back != 0 {
            self.bins.insert(block, self.bins.units(back) % TILE_UNITS);
        }
        Some(block)
    }

    /// Tries the newest hole of the first few bins that may hold `size`, then of one that must.
    #[inline(never)]
    fn place_in_tiles(
        &mut self,
        size: usize,
        align_mask: usize,
        units: usize,
    ) -> Option<&'a Node<'a>> {
        let mut candidates = self.bins.upwards(bin_of(units))?;
        let mut tries = 0;
        loop {
            let hole = self.bins.next(&mut candidates)?;
            let (low, gap) = (hole.end.get(), hole.gap.get());
            let front = padding(low, align_mask);
            if front + size <= gap {
                // Keep the hole's first tile start free for a request that needs it.
                let high = (align_mask == 0) & (size > padding(low, self.bins.tile_mask));
                return self.carve(hole, if high { gap - size } else { front }, size);
            }
            tries += 1;
            if tries == TRIES {
                candidates = self.bins.upwards(bin_of(self.bins.units(size + align_mask)) + 1)?;
            }
        }
    }
}

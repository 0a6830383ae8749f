//! The bounded search for one block, which serves nearly every request.

use super::bins::TILE_UNITS;
use super::fit::{padding, round_up};
use super::{Node, Placement};

/// The holes that an aligned request tries before it takes one that must fit.
const TRIES: usize = 3;

impl<'a> Placement<'a> {
    /// Places one block of `len` bytes, if one of a few holes has room and a slot is spare.
    ///
    /// Each stage ends by jumping to the next, so that none needs a stack frame.
    #[inline(never)]
    pub(super) fn place_quickly(&mut self, len: usize, align: usize) -> Option<&'a Node<'a>> {
        let sought = len + self.rounding;
        let size = round_up(len, self.granule_mask);
        let align_mask = (align - 1) & !self.granule_mask;
        if align_mask == 0
            && let Some(bin) = self.bins.first_sliver(self.bins.units(sought))
        {
            return self.place_in_sliver(size, bin);
        }
        let mut candidates = self.bins.upwards(self.bins.of_size(sought))?;
        // Without alignment, only the first bin can hold a hole that is too small.
        let mut tries = if align_mask == 0 { 2 } else { TRIES };
        while tries != 0 {
            let hole = self.bins.next(&mut candidates)?;
            let (low, gap) = (hole.end.get(), hole.gap.get());
            let front = padding(low, align_mask);
            if front + size <= gap {
                // Keep the hole's first tile start free for a request that needs it.
                let high = (align_mask == 0) & (size > padding(low, self.bins.tile_mask));
                return self.carve(hole, if high { gap - size } else { front }, size);
            }
            tries -= 1;
        }
        self.place_in_ample_hole(size, align_mask)
    }

    /// Takes the low end of the newest sliver in `bin`. What is left is a sliver too.
    #[inline(never)]
    fn place_in_sliver(&mut self, size: usize, bin: usize) -> Option<&'a Node<'a>> {
        let (hole, block) = (self.bins.head(bin)?, self.spare?);
        let (older, back) = (hole.older.get(), hole.gap.get() - size);
        let back_bin = self.bins.units(back) % TILE_UNITS;
        self.split(hole, block, 0, size);
        block.bin.set(back_bin);
        self.bins.pop(bin, older);
        if back != 0 {
            self.bins.insert(block, back_bin);
        }
        Some(block)
    }

    /// Takes a hole that holds `size` wherever it starts.
    #[inline(never)]
    fn place_in_ample_hole(&mut self, size: usize, align_mask: usize) -> Option<&'a Node<'a>> {
        let mut candidates = self.bins.upwards(self.bins.of_size(size + align_mask) + 1)?;
        let hole = self.bins.next(&mut candidates)?;
        self.carve(hole, padding(hole.end.get(), align_mask), size)
    }
}

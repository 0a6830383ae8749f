//! Putting a new buffer's segments out of order, for the simulator.

use super::{Blocks, Node, Placement};
use crate::layout::Layout;

/// How often a buffer is cut in two, and its parts again.
const ROUNDS: u32 = 3;

impl<'a> Placement<'a> {
    /// Reorders the segments that were just placed at `head` for `layout`, and returns the new head.
    pub(crate) fn shuffle(
        &mut self,
        head: &'a Node<'a>,
        layout: &Layout,
        seed: u64,
    ) -> &'a Node<'a> {
        let (capacity, segment_len, stride) =
            (layout.capacity(), layout.segment_len(), layout.stride());
        self.exchange(Blocks { head, capacity, segment_len, stride }, seed, ROUNDS).head
    }

    /// Cuts `buffer` at the first place that it can from the one that `seed` picks, and exchanges the parts.
    fn exchange(&mut self, buffer: Blocks<'a>, seed: u64, rounds: u32) -> Blocks<'a> {
        let cuts = buffer.capacity.checked_div(buffer.segment_len).unwrap_or(0).saturating_sub(1);
        let Some(first) = (seed as usize).checked_rem(cuts).filter(|_| rounds != 0) else {
            return buffer;
        };
        // Blocks start on granules, and within so many segments one does.
        let mut places = (first..cuts).chain(0..first).take(self.granule());
        let parts =
            places.find_map(|at| self.split_off(buffer, (at + 1) * buffer.segment_len).ok());
        let Some([front, back]) = parts else { return buffer };
        let front = self.exchange(front, seed >> 8, rounds - 1);
        let back = self.exchange(back, seed >> 24, rounds - 1);
        self.join(back, front)
    }
}

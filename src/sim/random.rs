//! The seeded choices and poison.

/// Steele, Lea and Flood's SplitMix64. It is written out so that a seed means the same for ever.
pub(super) struct Random(pub(super) u64);

impl Random {
    pub(super) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// True once in `odds` calls on average, and never for 0.
    pub(super) fn one_in(&mut self, odds: u32) -> bool {
        odds != 0 && self.next().is_multiple_of(odds.into())
    }

    pub(super) fn fill(&mut self, bytes: &mut [u8]) {
        let (words, tail) = bytes.as_chunks_mut();
        words.fill_with(|| self.next().to_le_bytes());
        tail.copy_from_slice(&self.next().to_le_bytes()[..tail.len()]);
    }
}

//! Where one operand's tiles are in VTCM.

use crate::buffer::Backing;

/// Room for `count` tiles of `len` bytes each.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    pub(super) first: usize,
    /// From one slot's address to the next one's. It wraps.
    pub(super) distance: usize,
    pub(super) count: usize,
    pub(super) len: usize,
    pub(super) backing: Backing,
}

impl Slots {
    #[inline(always)]
    pub(super) fn at(&self, index: usize) -> usize {
        self.first.wrapping_add(index.wrapping_mul(self.distance))
    }
}

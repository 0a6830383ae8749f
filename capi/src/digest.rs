//! A short hash, to notice that something of the caller's has changed between two calls.

use core::hash::{Hash, Hasher};

/// 32-bit FNV-1a.
pub(crate) struct Digest(u32);

impl Digest {
    pub fn new() -> Self {
        Self(0x811c_9dc5)
    }

    pub fn add(&mut self, value: impl Hash) {
        value.hash(self);
    }

    pub fn value(&self) -> usize {
        self.0 as usize
    }
}

impl Hasher for Digest {
    #[inline(never)]
    fn write(&mut self, bytes: &[u8]) {
        bytes
            .iter()
            .for_each(|&byte| self.0 = (self.0 ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    }

    fn finish(&self) -> u64 {
        self.0.into()
    }
}

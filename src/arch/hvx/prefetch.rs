//! `l2fetch` ahead of long reads from DDR.

use core::arch::asm;

use super::VECTOR;

/// The most that one `l2fetch` should ask for, by the HVX manual.
pub(super) const WINDOW: usize = 8192;

/// An `l2fetch` operand for consecutive vectors, whose number goes in the low byte.
pub(super) const FETCH_VECTORS: usize = VECTOR << 16 | VECTOR << 8;

/// Starts fetching the whole vectors among the `len` bytes at `addr`, up to a window of them.
#[inline(always)]
pub(super) fn fetch(addr: usize, len: usize) {
    let vectors = len.min(WINDOW) / VECTOR;
    // A count of zero would cancel earlier fetches.
    if vectors != 0 {
        // SAFETY: a prefetch changes no memory, and drops a bad address without a fault.
        unsafe {
            asm!(
                "l2fetch({addr}, {shape})",
                addr = in(reg) addr,
                shape = in(reg) FETCH_VECTORS | vectors,
                options(nostack, nomem, preserves_flags),
            );
        }
    }
}

/// Keeps the cache ahead of many short reads from one range.
pub(crate) struct ReadAhead {
    /// The address whose read asks for the next window.
    trigger: usize,
    end: usize,
}

impl ReadAhead {
    /// Covers the `len` bytes at `addr`. With a `len` of at most a window it does nothing.
    #[inline(always)]
    pub(crate) fn new(addr: usize, len: usize) -> Self {
        Self { trigger: if len > WINDOW { addr } else { usize::MAX }, end: addr + len }
    }

    /// Notes that reading has reached `addr`.
    #[inline(always)]
    pub(crate) fn reach(&mut self, addr: usize) {
        if addr >= self.trigger {
            self.trigger = addr.saturating_add(WINDOW);
            fetch(self.trigger, self.end.saturating_sub(self.trigger));
        }
    }
}

//! `l2fetch` ahead of long reads from DDR.

use core::arch::asm;

use super::VECTOR;
use crate::rows::Rows;

/// The most that one `l2fetch` should ask for, by the HVX manual.
pub(super) const WINDOW: usize = 8192;

/// An `l2fetch` operand for consecutive vectors, whose number goes in the low byte.
pub(super) const FETCH_VECTORS: usize = VECTOR << 16 | VECTOR << 8;

/// Starts fetching the whole vectors among the `len` bytes at `addr`, up to a window of them.
#[inline(always)]
pub(crate) fn fetch(addr: usize, len: usize) {
    if len >= VECTOR {
        fetch_vectors(addr, len.min(WINDOW) / VECTOR);
    }
}

/// `vectors` is 1 to 255: zero would cancel earlier fetches.
#[inline(always)]
fn fetch_vectors(addr: usize, vectors: usize) {
    debug_assert!((1..=255).contains(&vectors));
    // SAFETY: a prefetch changes no memory, and drops a bad address without a fault.
    unsafe {
        asm!(
            "l2fetch({addr}, {shape})",
            addr = in(reg) addr,
            shape = in(reg) FETCH_VECTORS + vectors,
            options(nostack, nomem, preserves_flags),
        );
    }
}

/// Starts fetching `count` rows of `len` bytes, unless they are too far apart to describe. Neither
/// number is zero, and together they make at most a window.
#[inline(always)]
pub(crate) fn fetch_rows(rows: Rows, len: usize, count: usize) {
    debug_assert!((1..=WINDOW).contains(&(len * count)));
    if rows.pitch <= usize::from(u16::MAX) {
        // SAFETY: as in `fetch_vectors`.
        unsafe {
            asm!(
                "l2fetch({addr}, r7:6)",
                addr = in(reg) rows.addr,
                in("r6") len << 16 | count,
                in("r7") rows.pitch,
                options(nostack, nomem, preserves_flags),
            );
        }
    }
}

/// Keeps the cache ahead of many short reads from one range.
pub(crate) struct ReadAhead {
    /// A read that ends beyond this asks for the next window.
    trigger: usize,
    end: usize,
}

impl ReadAhead {
    /// Covers the `len` bytes at `addr`, and asks for the first window of them. With a `len` of at
    /// most a window it does nothing.
    #[inline(always)]
    pub(crate) fn new(addr: usize, len: usize) -> Self {
        if len <= WINDOW {
            return Self { trigger: usize::MAX, end: addr + len };
        }
        fetch(addr, WINDOW);
        Self { trigger: addr, end: addr + len }
    }

    /// Notes a read of `len` bytes at `addr`. Returns whether it must prefetch for itself.
    #[inline(always)]
    pub(crate) fn read(&mut self, addr: usize, len: usize) -> bool {
        let reached = addr + len;
        if reached <= self.trigger {
            return false;
        }
        // A wrapped address only wastes a prefetch.
        let next = reached.wrapping_add(WINDOW);
        self.trigger = next.wrapping_sub(1);
        let left = self.end.wrapping_sub(reached);
        if left >= WINDOW + VECTOR {
            fetch_vectors(next, (left / VECTOR).min(2 * WINDOW / VECTOR) - WINDOW / VECTOR);
        }
        len > WINDOW
    }
}

//! `l2fetch` ahead of long reads from DDR.
//!
//! It faults on its start address as a load does, so every request starts inside its source. It may
//! run on past the source: it stops at the end of the page. A request may also halt the one before,
//! so a read asks for its first two windows at once, and then for one more as it enters each.

use core::arch::asm;

use super::VECTOR;
use crate::rows::Rows;

/// The most that one `l2fetch` should ask for, by the HVX manual.
pub(super) const WINDOW: usize = 8192;

/// An `l2fetch` operand for consecutive vectors, whose number goes in the low byte.
pub(super) const FETCH_VECTORS: usize = VECTOR << 16 | VECTOR << 8;

/// Starts fetching the whole vectors among the `len` bytes at `addr`, up to a window of them.
///
/// # Safety
/// If `len` is at least a vector, the byte at `addr` is readable.
#[inline(always)]
pub(crate) unsafe fn fetch(addr: usize, len: usize) {
    // SAFETY: the same condition.
    unsafe { fetch_vectors(addr, len.min(WINDOW) / VECTOR) }
}

/// As [`fetch`], for up to two windows: the one that is about to be read, and the next.
///
/// # Safety
/// As for [`fetch`].
#[inline(always)]
pub(crate) unsafe fn fetch_first(addr: usize, len: usize) {
    // SAFETY: the same condition.
    unsafe { fetch_vectors(addr, len.min(2 * WINDOW) / VECTOR) }
}

/// # Safety
/// Unless `vectors` is zero, the byte at `addr` is readable.
#[inline(always)]
unsafe fn fetch_vectors(addr: usize, vectors: usize) {
    debug_assert!(vectors <= 255, "the count has one byte");
    // A count of zero would cancel earlier requests.
    if vectors == 0 {
        return;
    }
    // SAFETY: a prefetch changes no memory, and only its start address can fault.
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
///
/// # Safety
/// The first byte of `rows` is readable.
#[inline(always)]
pub(crate) unsafe fn fetch_rows(rows: Rows, len: usize, count: usize) {
    debug_assert!((1..=WINDOW).contains(&(len * count)));
    // A pitch of zero would cancel earlier requests.
    if (1..=usize::from(u16::MAX)).contains(&rows.pitch) {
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

/// Whether a copy of `len` bytes from DDR is long enough to prefetch for itself.
#[inline(always)]
pub(crate) fn prefetches_itself(len: usize) -> bool {
    len > WINDOW
}

/// Keeps the cache ahead of many short reads from one range.
pub(crate) struct ReadAhead {
    /// A read that ends beyond this asks for more. A window past it has been asked for.
    trigger: usize,
    end: usize,
}

impl ReadAhead {
    /// Covers the `len` bytes at `addr`. With a `len` of at most a window it does nothing.
    #[inline(always)]
    pub(crate) fn new(addr: usize, len: usize) -> Self {
        let trigger = if len <= WINDOW { usize::MAX } else { addr.saturating_sub(WINDOW) };
        Self { trigger, end: addr + len }
    }

    /// Notes a read of `len` bytes at `addr`, which may lie past the range, as a later row or a
    /// padded segment does. Returns whether the read must prefetch for itself.
    ///
    /// # Safety
    /// The range is readable, and `addr` is not before it.
    #[inline(always)]
    pub(crate) unsafe fn read(&mut self, addr: usize, len: usize) -> bool {
        if addr + len <= self.trigger {
            return false;
        }
        if prefetches_itself(len) {
            return true;
        }
        let asked_until = self.trigger.wrapping_add(WINDOW);
        let (start, most) =
            if asked_until > addr { (asked_until, WINDOW) } else { (addr, 2 * WINDOW) };
        self.trigger = start.wrapping_add(most - WINDOW);
        // SAFETY: `start` is not before `addr`, and nothing is fetched unless it is before the end.
        unsafe { fetch_vectors(start, self.end.saturating_sub(start).min(most) / VECTOR) };
        false
    }
}

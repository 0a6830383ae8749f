//! Makes adjacent rows of short ones that repeat or overlap.

use crate::arch::hvx::butterfly::{self, quotient};
use crate::arch::hvx::prefetch::WINDOW;
use crate::arch::hvx::vector::{load, lookup_table, or_looked_up, rotated, splat, store_each};
use crate::arch::hvx::{VECTOR, copy};
use crate::rows::Rows;

/// With longer rows, a vector holds too few to pay for looking up its bytes.
pub(super) const MAX_WINDOW: usize = VECTOR / 3;

/// Repeats a row over `total` bytes, by copying what it has written so far.
///
/// # Safety
/// The row is readable, and no longer than the destination, which is writable and disjoint from it.
#[inline(never)]
pub(super) unsafe fn double(dst: usize, src: usize, len: usize, total: usize) {
    let (mut from, mut done, mut part) = (src, 0, len);
    while done != total {
        // SAFETY: this reads the row, or bytes that were written before those that it writes.
        unsafe { copy(dst + done, from, part.min(total - done), false) };
        (from, done) = (dst, (done + part).min(total));
        // The first window stays in the cache.
        part = if done <= WINDOW { done } else { part };
    }
}

/// Looks up the bytes of a vector of rows at a time. A butterfly network cannot move them.
///
/// # Safety
/// The rows of `src` are readable, overlap, and are at most [`MAX_WINDOW`]. As many adjacent ones at
/// `dst` are writable, disjoint from them, and at least a vector in all.
#[inline(never)]
pub(super) unsafe fn windows(dst: usize, src: Rows, len: usize, count: usize) {
    debug_assert!(src.pitch < len && len <= MAX_WINDOW && count * len >= VECTOR);
    let (extent, mut from) = ((count - 1) * src.pitch + len, src.addr);
    let last = src.addr + extent.saturating_sub(VECTOR);
    // SAFETY: each access is of a vector within its side. The spare lanes of a store land on rows
    // that are written later.
    unsafe {
        // A source of under a vector is loaded from a copy in the destination.
        if extent < VECTOR {
            copy(dst, src.addr, extent, false);
        }
        let ending = load::<false>(if extent < VECTOR { dst } else { last });
        let (per_vector, lanes) = (quotient(VECTOR, len), butterfly::sources(len, src.pitch));
        let next = || {
            let bytes =
                if from < last { load::<false>(from) } else { rotated(ending, from - last) };
            from += per_vector * src.pitch;
            or_looked_up(splat(0), lanes, lookup_table(bytes))
        };
        store_each(dst..dst + count * len, per_vector * len, next);
    }
}

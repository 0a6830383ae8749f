//! Makes adjacent rows of short ones that repeat or overlap.

use crate::arch::Stage;
use crate::arch::hvx::butterfly::{self, quotient};
use crate::arch::hvx::prefetch::WINDOW;
use crate::arch::hvx::vector::{load, lookup_table, or_looked_up, splat, store};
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

/// Looks up the bytes of a vector of rows at a time. A butterfly network cannot route them.
///
/// # Safety
/// The rows of `src` are readable, overlap, and are at most [`MAX_WINDOW`]. There are some, and as
/// many adjacent ones at `dst` are writable and disjoint from them.
#[inline(never)]
pub(super) unsafe fn windows(mut dst: usize, src: Rows, len: usize, count: usize) {
    let (per_vector, lanes) = (quotient(VECTOR, len), butterfly::sources(len, src.pitch));
    let (mut from, mut end) = (src.addr, src.addr + (count - 1) * src.pitch + len);
    let mut stage = Stage::<{ 2 * VECTOR }>::new();
    let (stage, mut left) = (stage.addr(), count * len);
    while left != 0 {
        // SAFETY: the last of each side, which is under a vector, goes through the stage. The spare
        // lanes of a store land on rows that are written later.
        unsafe {
            if end - from < VECTOR {
                copy(stage, from, end - from, false);
                (from, end) = (stage, stage + 2 * VECTOR);
            }
            let rows = or_looked_up(splat(0), lanes, lookup_table(load::<false>(from)));
            if left < VECTOR {
                store::<true>(stage, rows);
                return copy(dst, stage, left, false);
            }
            store::<false>(dst, rows);
        }
        (dst, left) = (dst + per_vector * len, left - per_vector * len);
        from += per_vector * src.pitch;
    }
}

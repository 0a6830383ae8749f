//! Moves rows of 64 halves to or from two matrix tiles, with no workspace.
//!
//! For a matrix that is stored transposed, that is a transpose of 32 x 32 pairs of halves.

use core::arch::asm;
use core::array;
use core::ops::Range;

use super::zip::{group, shuffled};
use crate::arch::hvx::convert::{narrow_interleaved, widen_interleaved};
use crate::arch::hvx::vector::{load, rotated, rounds, splat, store};
use crate::arch::{TILE_SIDE, VECTOR, cut};
use crate::rows::Rows;

/// Moves rows of 64 halves to the rows `range` of two tiles if `PACK`, and else from there. The first
/// tile has the first 32 columns. One that is named twice gets those.
///
/// # Safety
/// The range is whole pairs of rows, or whole fours if it `transposes`; packing those goes through
/// all 32 rows in order, over one call or several. The rows have 128 B each, and the tiles are aligned
/// to that. The source is readable, the destination is writable, and they are disjoint.
#[inline(always)]
pub(crate) unsafe fn move_tile_rows<const PACK: bool>(
    tiles: [usize; 2],
    rows: Rows,
    range: Range<usize>,
    transposes: bool,
) {
    debug_assert!((range.start | range.end).is_multiple_of(if transposes { 4 } else { 2 }));
    debug_assert!(range.end <= TILE_SIDE && (tiles[0] | tiles[1]).is_multiple_of(VECTOR));
    // SAFETY: the same conditions.
    unsafe {
        match transposes {
            false => pair_rows::<PACK>(
                tiles.map(|tile| tile + range.start / 2 * VECTOR),
                rows,
                range.len() / 2,
            ),
            true if PACK => pack_transposed(tiles, rows, range),
            true if range.len() == TILE_SIDE => unpack_transposed(tiles, rows),
            true => unpack_some_transposed(tiles, rows, range),
        }
    }
}

/// # Safety
/// As for [`move_tile_rows`], from the tiles' first rows.
#[inline(never)]
unsafe fn pair_rows<const PACK: bool>(tiles: [usize; 2], rows: Rows, pairs: usize) {
    for pair in rounds(pairs) {
        let first = rows.addr + 2 * pair * rows.pitch;
        let (rows, tiles) = ([first, first + rows.pitch], tiles.map(|tile| tile + pair * VECTOR));
        // SAFETY: these are vectors of the caller's rows and tiles.
        unsafe {
            if PACK {
                let [left, right] = shuffled::<2, true>(rows.map(|row| load::<false>(row)), 2);
                store::<true>(tiles[1], right);
                store::<true>(tiles[0], left);
            } else {
                group::<2, false, false, true>(rows, tiles, 2, |vector| vector);
            }
        }
    }
}

/// Converts 32 rows of 64 `f32`s to two tiles if `PACK`, and else from them. Returns whether it did, which it
/// always does with HVX.
///
/// # Safety
/// As for [`move_tile_rows`], with rows of 256 B and two different tiles.
#[inline(never)]
pub(crate) unsafe fn convert_tile_rows<const PACK: bool>(tiles: [usize; 2], rows: Rows) -> bool {
    for pair in rounds(core::hint::black_box(TILE_SIDE / 2)) {
        let even = rows.addr + 2 * pair * rows.pitch;
        let (odd, [left, right]) = (even + rows.pitch, tiles.map(|tile| tile + pair * VECTOR));
        // SAFETY: these are vectors of the caller's rows and tiles. All loads come first, so that the two
        // tiles' arithmetic can share packets.
        unsafe {
            if PACK {
                let [a, b, c, d] = [odd, even, odd + VECTOR, even + VECTOR];
                let (a, b, c, d) =
                    (load::<false>(a), load::<false>(b), load::<false>(c), load::<false>(d));
                store::<true>(left, narrow_interleaved(a, b));
                store::<true>(right, narrow_interleaved(c, d));
            } else {
                let (left, right) = (load::<true>(left), load::<true>(right));
                let ([a, b], [c, d]) = (widen_interleaved(left), widen_interleaved(right));
                store::<false>(even, a);
                store::<false>(even + VECTOR, c);
                store::<false>(odd, b);
                store::<false>(odd + VECTOR, d);
            }
        }
    }
    true
}

/// The first pass interleaves four rows at a time into the tiles. After the last rows, the second
/// interleaves each half of a tile over itself.
///
/// # Safety
/// As for [`move_tile_rows`].
#[inline(never)]
unsafe fn pack_transposed([left, right]: [usize; 2], rows: Rows, range: Range<usize>) {
    const HALF: usize = 8 * VECTOR;
    // SAFETY: these are vectors of the caller's rows and tiles.
    unsafe {
        for four in rounds(range.len() / 4) {
            let loaded = array::from_fn(|i| load::<false>(rows.addr + (4 * four + i) * rows.pitch));
            let halves = [left, left + HALF, right, right + HALF];
            for (half, &vector) in halves.iter().zip(&shuffled::<4, true>(loaded, 4)).rev() {
                store::<true>(half + (range.start / 4 + four) * VECTOR, vector);
            }
        }
        let halves = if left == right { 2 } else { 4 };
        for half in rounds(if range.end == TILE_SIDE { halves } else { 0 }) {
            let start = if half < 2 { left } else { right } + half % 2 * HALF;
            let vectors = array::from_fn(|i| start + i * VECTOR);
            group::<8, true, true, true>(vectors, vectors, 16, |vector| vector);
        }
    }
}

/// Takes 16 rows at a time, which is what the registers hold.
///
/// # Safety
/// As for [`move_tile_rows`], for all 32 rows.
#[inline(never)]
unsafe fn unpack_transposed(tiles: [usize; 2], rows: Rows) {
    for half in 0..2 {
        let mut vectors = [splat(0); 16];
        // SAFETY: these are vectors of the caller's tiles and rows.
        unsafe {
            for (i, vector) in vectors.iter_mut().enumerate() {
                let [low, high] =
                    shuffled::<2, true>(tiles.map(|tile| load::<true>(tile + i * VECTOR)), 4);
                *vector = if half == 0 { low } else { high };
            }
            for (row, &vector) in shuffled::<16, true>(vectors, 4).iter().enumerate() {
                store::<false>(rows.addr + (16 * half + row) * rows.pitch, vector);
            }
        }
    }
}

/// Takes up to eight rows at a time, after rotating them to the first lanes.
///
/// # Safety
/// As for [`move_tile_rows`].
#[inline(never)]
unsafe fn unpack_some_transposed(tiles: [usize; 2], rows: Rows, range: Range<usize>) {
    for (done, count) in cut(range.len(), 8) {
        let mut vectors = [splat(0); 8];
        // SAFETY: these are vectors of the caller's tiles and rows.
        unsafe {
            for (i, vector) in vectors.iter_mut().enumerate() {
                let at = |tile: usize, i| {
                    rotated(load::<true>(tile + i * VECTOR), 4 * (range.start + done))
                };
                let four =
                    [at(tiles[0], i), at(tiles[0], i + 8), at(tiles[1], i), at(tiles[1], i + 8)];
                [*vector, ..] = shuffled::<4, true>(four, 4);
                // The compiler would else load all 32 vectors first, and spill some.
                if i % 2 == 1 {
                    asm!("", options(nostack, preserves_flags));
                }
            }
            // The first four rows are stored last, so they cover the others if those are not wanted.
            for (row, &vector) in shuffled::<8, true>(vectors, 4).iter().enumerate().rev() {
                store::<false>(rows.addr + (done + (row & (count - 1))) * rows.pitch, vector);
            }
        }
    }
}

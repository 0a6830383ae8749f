//! Moves 32 rows of 64 halves to or from two matrix tiles.

use core::array;

use super::passes::{WAYS, load_half_rows, load_rows, store_half_rows, store_rows};
use super::zip::group;
use crate::arch::Stage;
use crate::arch::hvx::VECTOR;
use crate::arch::hvx::vector::rounds;
use crate::rows::Rows;

/// Interleaves `pairs` pairs of rows into the leading vectors of `tiles` if `PACK`, and else undoes
/// that. The first tile has the first 32 columns.
///
/// # Safety
/// The rows have 128 B each, and the tiles are aligned to that. The source is readable, the
/// destination is writable, and they are disjoint.
#[inline(never)]
pub(crate) unsafe fn pair_rows<const PACK: bool>(tiles: [usize; 2], rows: Rows, pairs: usize) {
    for pair in rounds(pairs) {
        let first = rows.addr + 2 * pair * rows.pitch;
        let (rows, tiles) = ([first, first + rows.pitch], tiles.map(|tile| tile + pair * VECTOR));
        // SAFETY: these are vectors of the caller's rows and tiles.
        unsafe { group::<2, PACK, false, true>(rows, tiles, 2, |vector| vector) };
    }
}

/// Transposes 32 rows into one or two `tiles` if `PACK`, with two neighbouring halves as one element,
/// and else undoes that. The passes are those of any other transpose.
///
/// # Safety
/// As for [`pair_rows`].
#[inline(never)]
pub(crate) unsafe fn transpose_pairs<const PACK: bool, const TILES: usize>(
    tiles: [usize; TILES],
    rows: Rows,
) {
    const SIDE: usize = 32;
    const GROUPS: usize = SIDE / WAYS;
    let mut stage = Stage::<{ (SIDE + WAYS) * VECTOR }>::new();
    let stage = stage.addr();
    if PACK {
        let pass = if TILES == 1 { load_half_rows } else { load_rows };
        // SAFETY: the rows are readable, and the stage holds them.
        unsafe { pass(rows.addr, rows.pitch, SIDE, stage, 4) };
    }
    for (tile, first) in tiles.into_iter().zip([stage, stage + WAYS / 2 * VECTOR]) {
        for part in 0..WAYS / 2 {
            let staged = array::from_fn(|i| first + (i * WAYS + part) * VECTOR);
            let tile = array::from_fn(|i| tile + (part * GROUPS + i) * VECTOR);
            // SAFETY: these are vectors of the stage, and of the caller's tile.
            unsafe { group::<GROUPS, PACK, true, true>(staged, tile, WAYS * 4, |all| all) };
        }
    }
    if !PACK {
        let pass = if TILES == 1 { store_half_rows } else { store_rows };
        // SAFETY: the rows are writable, and the stage holds them and a group more.
        unsafe { pass(rows.addr, rows.pitch, SIDE, stage, 4) };
    }
}

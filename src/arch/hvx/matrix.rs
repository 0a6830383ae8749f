//! Moves 32 rows of 64 halves to or from two matrix tiles.

use super::VECTOR;
use super::zip::{Groups, shuffle_inline};
use crate::arch::Stage;
use crate::rows::Rows;

/// Interleaves `pairs` pairs of rows into the leading vectors of `tiles` if `PACK`, and else undoes
/// that. The first tile has the first 32 columns.
///
/// # Safety
/// The rows have 128 B each, and the tiles are aligned to that. The source is readable, the
/// destination is writable, and they are disjoint.
#[inline(never)]
pub(crate) unsafe fn pair_rows<const PACK: bool>(tiles: [usize; 2], rows: Rows, pairs: usize) {
    let tiles = Groups { addr: tiles[0], step: tiles[1].wrapping_sub(tiles[0]), pitch: VECTOR };
    let rows = Groups { addr: rows.addr, step: rows.pitch, pitch: rows.pitch.wrapping_mul(2) };
    // SAFETY: the groups are the caller's rows and tiles.
    unsafe {
        if PACK {
            shuffle_inline::<2, true, true, false>(&tiles, &rows, 2, pairs);
        } else {
            shuffle_inline::<2, false, false, true>(&rows, &tiles, 2, pairs);
        }
    }
}

/// Transposes 32 rows into `tiles` if `PACK`, with two neighbouring halves as one element, and else
/// undoes that. The passes are those of any other transpose.
///
/// # Safety
/// As for [`pair_rows`].
#[inline(never)]
pub(crate) unsafe fn transpose_pairs<const PACK: bool>(tiles: [usize; 2], rows: Rows) {
    let mut stage = Stage::<{ 32 * VECTOR }>::new();
    let stage = stage.addr();
    let rows = Groups { addr: rows.addr, step: rows.pitch, pitch: rows.pitch.wrapping_mul(8) };
    let first = Groups { addr: stage, step: VECTOR, pitch: 8 * VECTOR };
    // SAFETY: the groups are the caller's rows and tiles, and the stage.
    unsafe {
        if PACK {
            shuffle_inline::<8, true, true, false>(&first, &rows, 4, 4);
        }
        for (tile, addr) in tiles.into_iter().zip([stage, stage + 4 * VECTOR]) {
            let second = Groups { addr, step: 8 * VECTOR, pitch: VECTOR };
            let tile = Groups { addr: tile, step: VECTOR, pitch: 4 * VECTOR };
            let (dst, src) = if PACK { (&tile, &second) } else { (&second, &tile) };
            shuffle_inline::<4, PACK, true, true>(dst, src, 32, 4);
        }
        if !PACK {
            shuffle_inline::<8, false, false, true>(&rows, &first, 4, 4);
        }
    }
}

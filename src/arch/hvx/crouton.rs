//! Crouton packing as a transposition in registers.
//!
//! A vector of a crouton holds 32 channels of `N` pixels, where `N` is 4 for 8-bit elements and 2
//! for 16-bit ones. A vector of one pixel holds the channels of `N` croutons. So `N` loads and a
//! shuffle or two give `N` stores, in either direction.

use core::arch::hexagon::v128::{self as hvx, HvxVector};
use core::array;

use super::VECTOR;
use super::vector::{halves, leading, load, splat, spread, store};
use crate::arch::tile::{self, CROUTON_ROWS};
use crate::arch::{CroutonTile, FillPattern};
use crate::rows::Rows;

/// The vectors in a row of a crouton.
const PER_ROW: usize = 2;

/// Writes the whole of a tile's croutons. `readable` is how many bytes are readable from
/// `tile.pixels`, which says whether a vector may be loaded at every pixel.
///
/// # Safety
/// Those bytes are readable and hold the pixels, the croutons are writable, and they are disjoint.
#[inline(always)]
pub(crate) unsafe fn pack_tile(tile: &CroutonTile, padding: FillPattern, readable: usize) {
    debug_assert!(tile.is_well_formed() && tile.extent() <= readable);
    // SAFETY: the tile is accessible, and the tests are what each kernel asks besides.
    unsafe {
        match (tile.wide, is_plain(tile)) {
            (false, true) => pack::<4, true>(tile, padding),
            (true, true) => pack::<2, true>(tile, padding),
            _ if readable - tile.extent() < VECTOR - tile.depth => {
                tile::pack_tile(tile, padding, readable);
            }
            (false, false) => pack::<4, false>(tile, padding),
            (true, false) => pack::<2, false>(tile, padding),
        }
    }
}

/// Writes `depth` bytes of each of a tile's pixels.
///
/// # Safety
/// The croutons are readable, the pixels are writable, and they are disjoint.
#[inline(always)]
pub(crate) unsafe fn unpack_tile(tile: &CroutonTile) {
    debug_assert!(tile.is_well_formed());
    // SAFETY: the tile is accessible, and `is_plain` is what the kernels ask besides.
    unsafe {
        match (tile.wide, is_plain(tile)) {
            (false, true) => unpack::<4, true>(tile),
            (true, true) => unpack::<2, true>(tile),
            (false, false) => unpack::<4, false>(tile),
            (true, false) => unpack::<2, false>(tile),
        }
    }
}

/// Whether there is no padding, and every pixel is an aligned vector.
#[inline(always)]
fn is_plain(tile: &CroutonTile) -> bool {
    let full = tile.rows == CROUTON_ROWS && tile.columns * tile.size() == 4 * PER_ROW;
    full && (tile.pixels | tile.pixel_stride | tile.depth).is_multiple_of(VECTOR)
}

/// # Safety
/// As for [`pack_tile`]; a vector is readable at every pixel, and `PLAIN` implies [`is_plain`].
#[inline(never)]
unsafe fn pack<const N: usize, const PLAIN: bool>(tile: &CroutonTile, padding: FillPattern) {
    let CroutonTile { rows, columns, depth, row_pitch, pixel_stride, pixels, croutons, .. } = *tile;
    let padding = spread(padding);
    let absent = (&raw const padding).expose_provenance();
    // SAFETY: a load is of a pixel that exists or of `padding`, and a store is within a crouton.
    unsafe {
        let wanted = leading(depth);
        let beyond = hvx::q6_v_vand_vv(padding, hvx::q6_v_vnot_v(wanted));
        for y in 0..CROUTON_ROWS {
            for half in 0..PER_ROW {
                let vectors = array::from_fn(|i| {
                    let x = half * N + i;
                    let addr = pixels.wrapping_add(y.wrapping_mul(row_pitch));
                    let addr = addr.wrapping_add(x.wrapping_mul(pixel_stride));
                    if PLAIN {
                        return load::<true>(addr);
                    }
                    let pixel = load::<false>(if y < rows && x < columns { addr } else { absent });
                    hvx::q6_v_vor_vv(hvx::q6_v_vand_vv(pixel, wanted), beyond)
                });
                // Backwards, so that the first crouton overwrites those that only repeat it.
                let vectors = shuffle::<N, true>(vectors);
                for (&vector, crouton) in vectors.iter().zip(&croutons).rev() {
                    store::<true>(crouton + (y * PER_ROW + half) * VECTOR, vector);
                }
            }
        }
    }
}

/// # Safety
/// As for [`unpack_tile`]; `PLAIN` implies [`is_plain`].
#[inline(never)]
unsafe fn unpack<const N: usize, const PLAIN: bool>(tile: &CroutonTile) {
    let CroutonTile { rows, columns, depth, row_pitch, pixel_stride, pixels, croutons, .. } = *tile;
    // A row of pixels that are less than a vector waits here for a kernel with masked stores.
    let mut shallow = [[splat(0); N]; PER_ROW];
    let shallow = Rows { addr: (&raw mut shallow).expose_provenance(), pitch: VECTOR };
    // SAFETY: a load is within a crouton, and a store is to `shallow` or to a pixel that exists.
    unsafe {
        for y in 0..rows {
            let row = Rows { addr: pixels + y * row_pitch, pitch: pixel_stride };
            let to = if PLAIN || depth == VECTOR { row } else { shallow };
            for half in 0..PER_ROW {
                let mut vectors = [splat(0); N];
                for (vector, crouton) in vectors.iter_mut().zip(&croutons) {
                    *vector = load::<true>(crouton + (y * PER_ROW + half) * VECTOR);
                }
                for (x, &pixel) in (half * N..).zip(&shuffle::<N, false>(vectors)) {
                    if PLAIN || x < columns {
                        store::<PLAIN>(to.addr + x * to.pitch, pixel);
                    }
                }
            }
            if !PLAIN && depth != VECTOR {
                super::copy_rows(row, shallow, depth, columns, false);
            }
        }
    }
}

/// Turns pixels into crouton vectors if `PACK`, and else back.
#[inline(always)]
fn shuffle<const N: usize, const PACK: bool>(mut vectors: [HvxVector; N]) -> [HvxVector; N] {
    // SAFETY: the target has HVX.
    let interleave = |a, b, bytes: i32| halves(unsafe { hvx::q6_w_vshuff_vvr(b, a, -bytes) });
    match vectors.as_mut_slice() {
        [a, b] if PACK => [*a, *b] = interleave(*a, *b, 2),
        // SAFETY: the target has HVX.
        [a, b] => [*a, *b] = halves(unsafe { hvx::q6_w_vdeal_vvr(*b, *a, -2) }),
        // Transposing four by four is its own inverse.
        [a, b, c, d] => {
            let ([ab0, ab1], [cd0, cd1]) = (interleave(*a, *b, 32), interleave(*c, *d, 32));
            ([*a, *b], [*c, *d]) = (interleave(ab0, cd0, 64), interleave(ab1, cd1, 64));
        }
        _ => {}
    }
    vectors
}

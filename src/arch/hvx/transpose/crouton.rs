//! Crouton packing in registers.
//!
//! A vector of a crouton holds 32 channels of a group of `N` pixels, where `N` is 4 for 8-bit
//! elements and 2 for 16-bit ones. A row of a crouton is two such vectors. The kernels take one
//! group at a time, from left to right, and go down its rows.

use super::{deep_pixels as deep, shallow_pixels as shallow};
use crate::arch::hvx::VECTOR;
use crate::arch::{CROUTON_ROWS, FillPattern, Strip};

/// Writes the whole of a strip's croutons.
///
/// # Safety
/// The strip's extent is readable, its croutons are writable, and they are disjoint.
#[inline(always)]
pub(crate) unsafe fn pack_strip(strip: &Strip<'_>, padding: FillPattern) {
    debug_assert!(strip.is_well_formed());
    // SAFETY: the strip is accessible, and the tests are what each kernel asks besides.
    unsafe {
        match (strip.wide, is_shallow(strip), is_plain(strip)) {
            (false, true, _) => shallow::pack::<4>(strip, padding),
            (true, true, _) => shallow::pack::<2>(strip, padding),
            (false, _, true) => deep::plain::<4, true>(strip),
            (true, _, true) => deep::plain::<2, true>(strip),
            (false, ..) => deep::pack::<4>(strip, padding),
            (true, ..) => deep::pack::<2>(strip, padding),
        }
    }
}

/// Writes `depth` bytes of each of a strip's pixels.
///
/// # Safety
/// The croutons are readable, the pixels are writable, and they are disjoint.
#[inline(always)]
pub(crate) unsafe fn unpack_strip(strip: &Strip<'_>) {
    debug_assert!(strip.is_well_formed());
    // SAFETY: the strip is accessible, and the tests are what each kernel asks besides.
    unsafe {
        match (strip.wide, is_shallow(strip), is_plain(strip)) {
            (false, true, _) => shallow::unpack::<4>(strip),
            (true, true, _) => shallow::unpack::<2>(strip),
            (false, _, true) => deep::plain::<4, false>(strip),
            (true, _, true) => deep::plain::<2, false>(strip),
            (false, ..) => deep::unpack::<4>(strip),
            (true, ..) => deep::unpack::<2>(strip),
        }
    }
}

/// Whether the pixels of a row are adjacent, and one crouton holds all their channels.
#[inline(always)]
fn is_shallow(strip: &Strip<'_>) -> bool {
    strip.depth == strip.pixel_stride && strip.deep() == 1
}

/// Whether there is no padding, and every pixel is whole, aligned vectors.
#[inline(always)]
fn is_plain(strip: &Strip<'_>) -> bool {
    let ragged = (strip.rows % CROUTON_ROWS) | ((strip.columns << u32::from(strip.wide)) % 8);
    ragged | ((strip.pixels | strip.row_pitch | strip.pixel_stride | strip.depth) % VECTOR) == 0
}

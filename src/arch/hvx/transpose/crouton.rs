//! Crouton packing in registers.
//!
//! A vector of a crouton holds 32 channels of a group of `N` pixels, where `N` is 4 for 8-bit
//! elements and 2 for 16-bit ones. A row of a crouton is two such vectors. The kernels take one
//! group at a time, from left to right, and go down its rows.

use super::{deep_pixels as deep, shallow_pixels as shallow};
use crate::arch::{CROUTON_ROWS, Strip, VECTOR, Workspace};

/// Writes a strip's croutons, padding included, if `PACK`. Else it writes `depth` bytes of each pixel.
///
/// # Safety
/// The strip's extent and its croutons are disjoint, and accessible as those need. The workspace is
/// disjoint from both. It has four vectors, and one more than the strip has rows.
#[inline(always)]
pub(crate) unsafe fn move_strip<const PACK: bool>(strip: &Strip<'_>, workspace: Workspace) {
    debug_assert!(strip.is_well_formed() && workspace.len > strip.rows.max(3) * VECTOR);
    // The pixels of a row are adjacent, and one crouton holds all their channels.
    let is_shallow = strip.depth == strip.pixel_stride && strip.deep() == 1;
    // There is no padding, and every pixel is whole, aligned vectors.
    let ragged = (strip.rows % CROUTON_ROWS) | ((strip.columns << u32::from(strip.wide)) % 8);
    let is_plain = ragged
        | ((strip.pixels | strip.row_pitch | strip.pixel_stride | strip.depth) % VECTOR)
        == 0;
    // SAFETY: the same conditions, and only shallow and plain strips go to the kernels for those.
    unsafe {
        match (strip.wide, is_shallow, is_plain) {
            (false, true, _) if PACK => shallow::pack::<4>(strip, workspace.addr),
            (true, true, _) if PACK => shallow::pack::<2>(strip, workspace.addr),
            (false, true, _) => shallow::unpack::<4>(strip, workspace.addr),
            (true, true, _) => shallow::unpack::<2>(strip, workspace.addr),
            (false, _, true) => deep::plain::<4, PACK>(strip),
            (true, _, true) => deep::plain::<2, PACK>(strip),
            (false, ..) if PACK => deep::pack::<4>(strip, workspace.addr),
            (true, ..) if PACK => deep::pack::<2>(strip, workspace.addr),
            (false, ..) => deep::unpack::<4>(strip, workspace),
            (true, ..) => deep::unpack::<2>(strip, workspace),
        }
    }
}

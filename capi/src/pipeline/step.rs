//! What a pipeline's kernel gets.

use core::ffi::c_void;
use core::ptr;

use vtcm::internal;
use vtcm::pipeline::Step;

use super::description::{VTCM_MAX_AXES, VTCM_MAX_LOOPS, VTCM_MAX_OPERANDS};
use crate::status::vtcm_status;

/// One operand's tile in VTCM, halo and border included.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_tile {
    /// Its first element. It is aligned to 128 if the scratch is, unless it is an input that is
    /// read in place.
    pub data: *mut c_void,
    /// Whether this step is the first to have the tile. An output's elements are then unspecified,
    /// and else are as the last step left them.
    pub is_first: u16,
    /// Whether this step is the last to have it. The kernel must by then have written all of an
    /// output's.
    pub is_last: u16,
    /// Its positions on each axis. A last tile may have fewer.
    pub extent: [usize; VTCM_MAX_AXES],
    /// The elements between two neighbours on each axis. The last is 1.
    pub pitch: [usize; VTCM_MAX_AXES],
    /// For later releases.
    pub reserved: [usize; 2],
}

/// One tile of each loop. It lasts until the kernel returns.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_step {
    /// Each operand's tile.
    pub tiles: [vtcm_tile; VTCM_MAX_OPERANDS],
    /// The first index that it covers of each loop.
    pub first: [usize; VTCM_MAX_LOOPS],
    /// The number of indices that it covers of each.
    pub count: [usize; VTCM_MAX_LOOPS],
    /// How many steps come before it in the whole pipeline.
    pub index: usize,
    /// For later releases.
    pub reserved: [usize; 3],
}

/// Computes one step. Anything but `VTCM_OK` ends the run, which then returns that.
pub type vtcm_kernel =
    Option<unsafe extern "C" fn(context: *mut c_void, step: *const vtcm_step) -> vtcm_status>;

impl vtcm_step {
    pub(super) fn empty() -> Self {
        // SAFETY: all zeros is a value of each field.
        unsafe { core::mem::zeroed() }
    }

    /// Takes what is the same at every step.
    #[cold]
    pub(super) fn begin(&mut self, step: &Step<'_>) {
        for (tile, pitches) in self.tiles.iter_mut().zip(internal::pitches(step)) {
            tile.pitch.iter_mut().zip(pitches).for_each(|(to, pitch)| *to = pitch);
        }
    }

    #[inline(always)]
    pub(super) fn update(&mut self, step: &Step<'_>) {
        self.index = step.index();
        let loops = self.first.iter_mut().zip(&mut self.count);
        loops
            .zip(internal::loop_tiles(step))
            .for_each(|((first, count), it)| [*first, *count] = it);
        for (to, tile) in self.tiles.iter_mut().zip(internal::raw_tiles(step)) {
            (to.data, to.extent) = (ptr::with_exposed_provenance_mut(tile.addr), *tile.extent);
            (to.is_first, to.is_last) = (tile.is_first.into(), tile.is_last.into());
        }
    }
}

//! What a pipeline's kernel gets. The library's runner keeps its step in this layout.

use core::ffi::c_void;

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
    /// and an updated operand's are loaded. Else they are as the last step left them.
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
    /// Each operand's tile. The entries after those hold anything.
    pub tiles: [vtcm_tile; VTCM_MAX_OPERANDS],
    /// The first index that it covers of each loop.
    pub first: [usize; VTCM_MAX_LOOPS],
    /// The number of indices that it covers of each.
    pub count: [usize; VTCM_MAX_LOOPS],
    /// How many steps come before it in the whole pipeline, those that are skipped included.
    pub index: usize,
    /// For later releases.
    pub reserved: [usize; 3],
}

/// Computes one step. Anything but `VTCM_OK` ends the run, which then returns that.
pub type vtcm_kernel =
    Option<unsafe extern "C" fn(context: *mut c_void, step: *const vtcm_step) -> vtcm_status>;

/// A kernel, with its context.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    pub function: unsafe extern "C" fn(*mut c_void, *const vtcm_step) -> vtcm_status,
    pub context: *mut c_void,
}

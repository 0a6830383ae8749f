//! The only target-specific code. Every back end exports the same names.
//!
//! Kernels take addresses as integers, whose provenance the caller has exposed.
#![expect(unsafe_code)]

pub(crate) mod cache;
mod convert;
mod crouton;
pub(crate) mod descriptor;
#[cfg(target_feature = "hvx-length128b")]
mod hvx;
mod loops;
mod number;
#[cfg(not(target_feature = "hvx-length128b"))]
mod portable;
pub(crate) mod regions;
mod scalar;
pub(crate) mod user_dma;
pub(crate) mod workspace;

pub(crate) use back_end::{
    Placer, ReadAhead, collect_rows, convert_tile_rows, copy, copy_each, copy_indexed, copy_rows,
    copy_spaced, fetch, fetch_rows, fill_rows, look_up, move_strip, move_tile_rows,
    prefetches_itself, repeat_rows, transpose,
};
use back_end::{fetch_first, vector_kernel};
pub(crate) use cache::CacheOp;
pub(crate) use convert::{Converter, convert_any, convert_directly, pattern_nearest};
pub(crate) use crouton::{
    CROUTON, CROUTON_ALIGN, CROUTON_CHANNELS, CROUTON_ROWS, Strip, TILE_SIDE, row_in_tile,
};
#[cfg(target_feature = "hvx-length128b")]
use hvx as back_end;
pub(crate) use loops::{cut, indices, rolled};
#[cfg(not(target_feature = "hvx-length128b"))]
use portable as back_end;
pub(crate) use scalar::{FillPattern, copy_elements, copy_lines};
pub(crate) use workspace::{StackWorkspace, Workspace};

use crate::rows::Rows;

/// A multiple of every cache line of the target. A DDR buffer owns whole units of it.
pub(crate) const CACHE_ISOLATION: usize = if cfg!(target_arch = "arm") { 32 } else { 128 };

/// The bytes in an HVX vector. Blocks are cut to it on every target.
pub(crate) const VECTOR: usize = 128;

/// As [`copy_spaced`], but spreads adjacent short rows several to a vector if `workspace` allows.
///
/// # Safety
/// As for [`copy_spaced`]. The workspace is disjoint from both sides.
#[inline(always)]
pub(crate) unsafe fn copy_or_place(
    dst: Rows,
    src: Rows,
    [len, count]: [usize; 2],
    cached: bool,
    workspace: Workspace,
) {
    #[inline(never)]
    unsafe fn place(
        dst: Rows,
        src: usize,
        rows @ [len, count]: [usize; 2],
        cached: bool,
        workspace: Workspace,
    ) {
        let extent = dst.addr..dst.addr + (count - 1) * dst.pitch + len;
        // SAFETY: the extent has the rows and their gaps.
        unsafe { Placer::new(dst.pitch, src, rows, cached, workspace).write(extent) }
    }
    let spreads = (src.pitch == len) & (dst.pitch > len);
    // SAFETY: the rows are accessible, and a placer has the workspace that it needs.
    unsafe {
        if spreads && workspace::to_place(dst.pitch, count) <= workspace.len {
            place(dst, src.addr, [len, count], cached, workspace);
        } else {
            copy_spaced(dst, src, len, count, cached);
        }
    }
}

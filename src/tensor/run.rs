//! Runs the [`Route`] between two grids.
#![expect(unsafe_code)]

use super::route::{Geometry, Route, is_plain_copy};
use super::{blocks, convert, flat, segments, stream};
use crate::arch::{self, Workspace};
use crate::buffer::{RawOperand, copy_chains};
use crate::rows::Rows;

/// Copies or converts the elements of `src` to the leading ones of `dst`, row after row.
///
/// # Safety
/// `src` has some elements, and is readable over its whole extent. `dst` is ordered, and has as many
/// that are writable. Either both have the same rows and columns, or their columns differ and `src` is
/// ordered. The two, and a workspace of at least [`Workspace::LEAST`], are disjoint.
#[inline(always)]
pub(super) unsafe fn copy(dst: RawOperand<'_>, src: RawOperand<'_>, workspace: Workspace) {
    // SAFETY: the same conditions, and the route by blocks has been chosen.
    unsafe {
        if !copy_unless_by_blocks(dst, src, workspace) {
            blocks::by_blocks(dst, src, workspace);
        }
    }
}

/// Returns whether it copied. [`Route::Blocks`] has the deepest stack, so it is run once this frame is gone.
///
/// # Safety
/// As for [`copy`].
#[inline(never)]
unsafe fn copy_unless_by_blocks(
    dst: RawOperand<'_>,
    src: RawOperand<'_>,
    workspace: Workspace,
) -> bool {
    let (to, from, cached) = (dst.grid, src.grid, src.span.is_cached());
    debug_assert!(to.is_ordered && from.extent != 0 && workspace.len >= Workspace::LEAST);
    debug_assert!(if to.columns == from.columns { to.rows == from.rows } else { from.is_ordered });
    if is_plain_copy(to, from) {
        // SAFETY: the bytes are accessible and disjoint.
        unsafe { copy_bytes(dst, src, from.extent) };
        return true;
    }
    let (target, source) = (Geometry::of(dst), Geometry::of(src));
    let (into, out_of) = ((target.addr, to), (source.addr, from));
    let [written, read] = [into, out_of].map(|(addr, grid)| Rows { addr, pitch: grid.pitch });
    let route = Route::choose(target, source, workspace.len);
    // SAFETY: the elements are accessible and disjoint. Each function's other conditions are those
    // that are written on its route, and an address is used only for a flat side.
    unsafe {
        match route {
            Route::Flat => flat::copy(into, out_of, cached, workspace),
            Route::Place => segments::place(dst, source.addr, cached, workspace),
            Route::Rows if source.is_flat() => segments::exchange_rows(dst, read, true, cached),
            Route::Rows => segments::exchange_rows(src, written, false, false),
            Route::Pieces => blocks::by_pieces(dst, out_of, cached, workspace),
            Route::Stream => stream::copy(dst, src, workspace),
            Route::StagedStream => stream::copy_staged(dst, src, workspace),
            Route::Convert => convert::adjacent(into, out_of, cached, workspace),
            Route::ConvertStream => convert::streams(dst, src, workspace),
            Route::Blocks => return false,
        }
    }
    true
}

/// # Safety
/// As for [`copy`], of one type and `len` bytes with no gaps.
#[inline(never)]
unsafe fn copy_bytes(dst: RawOperand<'_>, src: RawOperand<'_>, len: usize) {
    let [to, from] = [dst, src].map(|side| side.span.direct(side.grid.offset, len));
    // SAFETY: the same conditions.
    unsafe {
        match to.zip(from) {
            Some((to, from)) => arch::copy(to, from, len, src.span.is_cached()),
            None => copy_chains(&dst.start(), &src.start(), len, src.span.is_cached()),
        }
    }
}

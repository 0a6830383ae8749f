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
#[inline(never)]
pub(super) unsafe fn copy(dst: RawOperand<'_>, src: RawOperand<'_>, workspace: Workspace) {
    let (to, from, cached) = (dst.grid, src.grid, src.span.is_cached());
    debug_assert!(to.is_ordered && from.extent != 0 && workspace.len >= Workspace::LEAST);
    debug_assert!(if to.columns == from.columns { to.rows == from.rows } else { from.is_ordered });
    if is_plain_copy(to, from) {
        // SAFETY: the bytes are accessible and disjoint.
        return unsafe { copy_bytes(dst, src) };
    }
    let (target, source) = (Geometry::of(dst), Geometry::of(src));
    // SAFETY: the elements are accessible and disjoint. Each function's other conditions are those
    // that are written on its route, and an address is used only for a flat side.
    unsafe {
        match Route::choose(target, source, workspace.len) {
            Route::Flat => flat::copy((target.addr, to), (source.addr, from), cached, workspace),
            Route::Place => segments::place(dst, source.addr, cached, workspace),
            Route::Rows if source.is_flat() => {
                segments::exchange_rows(
                    dst,
                    Rows { addr: source.addr, pitch: from.pitch },
                    true,
                    cached,
                );
            }
            Route::Rows => segments::exchange_rows(
                src,
                Rows { addr: target.addr, pitch: to.pitch },
                false,
                false,
            ),
            Route::Pieces => blocks::by_pieces(dst, (source.addr, from), cached, workspace),
            Route::Stream => stream::copy_grids(dst, src, workspace, false),
            Route::StagedStream => stream::copy_grids(dst, src, workspace, true),
            Route::Convert => convert::adjacent(
                (target.addr, to.element),
                (source.addr, from.element),
                from.len(),
                cached,
                workspace,
            ),
            Route::ConvertStream => convert::streams(dst, src, workspace),
            Route::Blocks => blocks::by_blocks(dst, src, workspace),
        }
    }
}

/// # Safety
/// As for [`copy`], of one type and with no gaps.
#[inline(never)]
unsafe fn copy_bytes(dst: RawOperand<'_>, src: RawOperand<'_>) {
    let (len, cached) = (src.grid.extent, src.span.is_cached());
    // SAFETY: the same conditions.
    unsafe {
        match (dst.span.direct(dst.grid.offset, len), src.span.direct(src.grid.offset, len)) {
            (Some(to), Some(from)) => arch::copy(to, from, len, cached),
            _ => copy_chains(
                &dst.span.seek(dst.grid.offset),
                &src.span.seek(src.grid.offset),
                len,
                cached,
            ),
        }
    }
}

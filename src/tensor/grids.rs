//! Copies between two grids of equal rows and columns, whose source may be in any order.
#![expect(unsafe_code)]

use super::blocks::{copy_by_blocks, has_two_strides, place};
use super::flat::{copy_flat, has_plain_rows, is_transpose};
use super::lines::Lines;
use super::stream::{self, LONG_PIECE, Transfer};
use super::transpose;
use crate::arch::{self, Converter};
use crate::buffer::RawOperand;
use crate::rows::Rows;

/// Copies or converts each element of `src` to the same row and column of `dst`.
///
/// # Safety
/// The grids have the same rows and columns, and some. `src` is readable over its whole extent.
/// `dst` is ordered, its elements are writable, and none is in that extent.
#[inline(never)]
pub(super) unsafe fn copy_grid(dst: RawOperand<'_>, src: RawOperand<'_>) {
    let (to, from, transfer) = (dst.grid, src.grid, Transfer::new(dst, src));
    debug_assert!(to.is_ordered && (to.rows, to.columns) == (from.rows, from.columns));
    let (target, source) = (dst.addr(), src.addr());
    // SAFETY: each case moves the caller's elements, and its tests are what it asks besides.
    unsafe {
        if has_two_strides(to, from) && source.is_some() {
            return copy_by_blocks(dst, src);
        }
        if let (Some(target), Some(source)) = (target, source) {
            if to.element == from.element {
                return copy_flat(target, to, source, from, transfer.cached);
            }
            if to.is_dense() && from.is_dense() {
                let each = &Converter::new(to.element, from.element);
                if each.can_address(target, to.element) && each.can_address(source, from.element) {
                    return transfer.convert_adjacent(
                        each,
                        target,
                        source,
                        to.len(),
                        transfer.cached,
                    );
                }
            }
        }
        // Rows that repeat or overlap go straight to segments with no padding.
        let goes_by_rows = || {
            let is_plain = to.element == from.element && has_plain_rows(to, from);
            is_plain && source.is_some() && dst.span.seek(to.offset).unpadded().is_some()
        };
        if !from.is_ordered && !goes_by_rows() {
            match is_transpose(to, from) && from.stride >= from.rows * from.pitch {
                true => transpose::by_blocks(dst, src),
                false => copy_by_blocks(dst, src),
            }
        } else if to.element == from.element {
            copy_segmented(dst, target, src, source);
        } else {
            transfer.run(&mut dst.side(), &mut src.side(), from.len());
        }
    }
}

/// Copies between grids of one type. At most one has an address, in one piece of memory.
///
/// # Safety
/// As for [`copy_grid`]. An unordered source has the address and [plain rows](has_plain_rows), and
/// then the destination has no padding.
#[inline(never)]
unsafe fn copy_segmented(
    dst: RawOperand<'_>,
    target: Option<usize>,
    src: RawOperand<'_>,
    source: Option<usize>,
) {
    let (to, from, cached) = (dst.grid, src.grid, src.span.is_cached());
    let (size, total) = (from.element.size(), from.byte_len());
    // SAFETY: each case moves the caller's elements, and its tests are what it asks besides.
    unsafe {
        if from.is_dense() && source.is_some_and(|source| place(dst, source, cached)) {
            return;
        }
        let ((cut, flat), len) =
            (if source.is_some() { (dst, from) } else { (src, to) }, from.columns * size);
        // A side with no gaps is quicker to stage than to cut into rows.
        if let (Some(addr), true) = (source.or(target), has_plain_rows(to, from))
            && (cut.grid.pitch != len || flat.pitch <= len)
        {
            if cached && source.is_some() && flat.pitch <= 2 * len {
                arch::fetch(addr, from.extent);
            }
            let lines = Lines::one(cut.span, cut.grid.offset, len, from.rows, cut.grid.pitch);
            return lines.exchange(Rows { addr, pitch: flat.pitch }, source.is_some());
        }
        let (dst, src) = (&mut dst.side(), &mut src.side());
        if target.is_none() && src.has_units_under(LONG_PIECE) {
            stream::copy_staged(dst, src, total, cached);
        } else {
            stream::copy(dst, src, total, cached);
        }
    }
}

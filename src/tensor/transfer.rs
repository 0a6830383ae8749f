//! Copying and converting between tensors.
#![expect(unsafe_code)]

use super::grids::copy_grid;
use super::stream::Transfer;
use super::{Tensor, TensorMut};
use crate::arch;
use crate::buffer::{RawOperand, copy_chains};
use crate::error::Result;
use crate::hook::Access;
use crate::layout::Grid;
use crate::rows::Rows;

impl TensorMut<'_> {
    /// Copies all of `src` to the leading elements, [converting](super#conversion) each if the two
    /// types differ.
    ///
    /// Both sides are taken row after row, so their shapes need not match.
    ///
    /// # Errors
    /// [`TooManyElements`](crate::Error::TooManyElements) if `src` has more elements than `self`.
    #[inline(always)]
    pub fn copy_from(&mut self, src: &Tensor<'_>) -> Result<()> {
        let (span, grid) = &src.parts();
        let count = grid.len();
        self.claim(count)?;
        let (dst, src) = (self.raw(), RawOperand { span, grid });
        src.announce_read();
        dst.announce(Access::Write, count * dst.grid.element.size());
        // SAFETY: a tensor is readable, `claim` succeeded, and a mutable borrow excludes `src`.
        unsafe {
            if !copy_tile(dst, src) {
                // A call that borrowed the tensors would keep them out of registers on both paths.
                let (to, from) = ((dst.span.copied(), *dst.grid), (*src.span, *src.grid));
                copy_any(
                    RawOperand { span: &to.0, grid: &to.1 },
                    RawOperand { span: &from.0, grid: &from.1 },
                );
            }
        }
        Ok(())
    }
}

/// The short path, for contiguous rows of one type and length in the first piece of each span. Says
/// whether it applied.
///
/// # Safety
/// As for [`copy_any`].
#[inline(always)]
unsafe fn copy_tile(dst: RawOperand<'_>, src: RawOperand<'_>) -> bool {
    let (to, from, size) = (dst.grid, src.grid, src.grid.element.size());
    let len = from.columns * size;
    // On Hexagon each comparison would be a packet, where four of these operations share one.
    let room = |side: RawOperand<'_>| {
        side.span.direct_len().wrapping_sub(side.grid.offset + side.grid.extent)
    };
    let has_gaps = ((to.pitch ^ len) | (from.pitch ^ len)).wrapping_sub(1);
    let signs = room(dst) | room(src) | from.extent.wrapping_sub(1) | has_gaps;
    let differences = (to.element as usize ^ from.element as usize)
        | (to.columns ^ from.columns)
        | (to.stride ^ size)
        | (from.stride ^ size);
    if differences | (signs >> (usize::BITS - 1)) != 0 {
        return false;
    }
    let rows = |side: RawOperand<'_>| Rows {
        addr: side.span.start().addr() + side.grid.offset,
        pitch: side.grid.pitch,
    };
    // SAFETY: there are some rows, and each side's are accessible and in one piece.
    unsafe { arch::copy_spaced(rows(dst), rows(src), len, from.rows, src.span.is_cached()) };
    true
}

/// # Safety
/// `src` is readable. As many leading elements of `dst` are writable, and disjoint from it.
#[inline(never)]
unsafe fn copy_any(dst: RawOperand<'_>, src: RawOperand<'_>) {
    let (to, from) = (dst.grid, src.grid);
    if from.extent == 0 {
        return;
    }
    let (counts, size) = ([from.rows, from.columns], to.element.size());
    // SAFETY: each case pairs the elements of `src` with the leading ones of `dst`.
    unsafe {
        if to.element == from.element && to.is_dense() && from.is_dense() {
            let (to, start) = (dst.span.seek(to.offset), src.span.seek(from.offset));
            copy_chains(&to, &start, from.extent, src.span.is_cached());
        } else if to.is_dense() {
            let grid = &Grid::strided(to.element, to.offset, counts, [from.columns * size, size]);
            copy_grid(RawOperand { grid, ..dst }, src);
        } else if to.columns == from.columns {
            copy_grid(RawOperand { grid: &to.block([0, 0], counts), ..dst }, src);
        } else if from.is_ordered {
            Transfer::new(dst, src).run(&mut dst.side(), &mut src.side(), from.len());
        } else {
            copy_reshaped(dst, src);
        }
    }
}

/// Copies each stretch of elements that is within one row on both sides.
///
/// # Safety
/// As for [`copy_any`]; `src` is not empty.
#[cold]
unsafe fn copy_reshaped(dst: RawOperand<'_>, src: RawOperand<'_>) {
    let (mut to, mut from) = ([0, 0], [0, 0]);
    while from[0] != src.grid.rows {
        let len = (dst.grid.columns - to[1]).min(src.grid.columns - from[1]);
        let (target, source) = (&dst.grid.block(to, [1, len]), &src.grid.block(from, [1, len]));
        // SAFETY: both stretches are among the caller's elements.
        unsafe {
            copy_grid(RawOperand { grid: target, ..dst }, RawOperand { grid: source, ..src })
        };
        let after = |[row, column]: [usize; 2], grid: &Grid| {
            if column + len == grid.columns { [row + 1, 0] } else { [row, column + len] }
        };
        (to, from) = (after(to, dst.grid), after(from, src.grid));
    }
}

//! Copying and converting between tensors.
#![expect(unsafe_code)]

use super::{Tensor, TensorMut, run};
use crate::arch::workspace::{MAX_PITCH, ROWS_PER_PERMUTATION};
use crate::arch::{self, StackWorkspace};
use crate::buffer::RawOperand;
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
        self.copy_from_with(src, &mut [])
    }

    /// As [`copy_from`](Self::copy_from), with a [workspace](super#workspace).
    ///
    /// # Errors
    /// As for that.
    #[inline(always)]
    pub fn copy_from_with(&mut self, src: &Tensor<'_>, workspace: &mut [u8]) -> Result<()> {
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
                    workspace,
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
    let has_no_gaps = ((to.pitch ^ len) | (from.pitch ^ len)).wrapping_sub(1);
    // Many short rows with gaps are placed, which takes a workspace.
    let is_placed = to.pitch.wrapping_sub(MAX_PITCH + 1)
        & len.wrapping_sub(to.pitch)
        & (ROWS_PER_PERMUTATION - 1).wrapping_sub(from.rows)
        & (from.pitch ^ len).wrapping_sub(1);
    let signs = room(dst) | room(src) | from.extent.wrapping_sub(1) | has_no_gaps | is_placed;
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
unsafe fn copy_any(dst: RawOperand<'_>, src: RawOperand<'_>, lent: &mut [u8]) {
    let (to, from, mut stack) = (dst.grid, src.grid, StackWorkspace::new());
    if from.extent == 0 {
        return;
    }
    let (counts, workspace) = ([from.rows, from.columns], stack.or(lent));
    let grid = match to.is_dense() {
        true => &Grid::packed(to.element, to.offset, counts),
        false if to.columns == from.columns => &to.block([0, 0], counts),
        false => to,
    };
    if grid.columns == from.columns || from.is_ordered {
        // SAFETY: these are the leading elements of `dst`, and a mutable borrow excludes the workspace.
        return unsafe { run::copy(dst.with(grid), src, workspace) };
    }
    // Rows of different lengths, and out of order, go in stretches that are within a row on both sides.
    let (mut target, mut source) = ([0, 0], [0, 0]);
    while source[0] != from.rows {
        let len = (to.columns - target[1]).min(from.columns - source[1]);
        let parts = [to.block(target, [1, len]), from.block(source, [1, len])];
        // SAFETY: as above.
        unsafe { run::copy(dst.with(&parts[0]), src.with(&parts[1]), workspace) };
        let after = |[row, column]: [usize; 2], grid: &Grid| {
            if column + len == grid.columns { [row + 1, 0] } else { [row, column + len] }
        };
        (target, source) = (after(target, to), after(source, from));
    }
}

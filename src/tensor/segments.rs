//! Copies equally spaced rows between any segments and contiguous memory.
//!
//! Each function copies to the segments if `is_write`, and else from them.
#![expect(unsafe_code)]

use super::route::is_placed;
use super::stream;
use crate::arch::{self, FillPattern, Placer, Workspace, indices, rolled};
use crate::buffer::{Chain, RawOperand, RawSpan, copy_chains};
use crate::layout::{Axes, Seeker, Side};
use crate::rows::Rows;

/// Copies between any grid, and the same rows and columns as plain rows at `flat`.
///
/// # Safety
/// The grid has elements. The source is readable, with its gaps. The destination is ordered and
/// writable. The two and the workspace are disjoint.
#[inline(always)]
pub(super) unsafe fn exchange_grid(
    side: RawOperand<'_>,
    flat: Rows,
    is_write: bool,
    workspace: Workspace,
) {
    let (grid, is_padded) = (side.grid, side.span.start().unpadded().is_none());
    let is_one_stream = grid.is_ordered && flat.pitch == grid.row_len();
    // SAFETY: the same conditions, and each function gets the kind of grid that it takes.
    unsafe {
        if is_write && is_one_stream && !grid.is_dense() && is_placed(grid, workspace.len) {
            place(side, flat.addr, false, workspace);
        } else if grid.is_ordered && grid.has_plain_rows() && !(is_one_stream && is_padded) {
            exchange_rows(side, flat, is_write, false);
        } else {
            by_streams(side, flat, [is_write, is_one_stream], workspace);
        }
    }
}

/// # Safety
/// As for [`exchange_grid`]. If `is_one_stream`, the grid is ordered and `flat` has no gaps.
#[inline(never)]
unsafe fn by_streams(
    side: RawOperand<'_>,
    flat: Rows,
    [is_write, is_one_stream]: [bool; 2],
    workspace: Workspace,
) {
    for row in rolled(0..if is_one_stream { 1 } else { side.grid.rows }) {
        let grid = if is_one_stream { side.grid } else { &side.grid.row(row) };
        let (stream, addr) = (&mut stream::of(side.with(grid)), flat.addr + row * flat.pitch);
        // SAFETY: these are the caller's elements. A row that repeats one has had it read.
        unsafe {
            match is_write {
                true => stream::write(stream, addr, grid.byte_len(), workspace),
                false => stream::read(addr, stream, grid.byte_len(), false),
            }
            if side.grid.stride == 0 {
                let pattern = FillPattern::of_element(addr, grid.element.size());
                arch::repeat_rows(Rows { addr, ..flat }, pattern, side.grid.row_len(), 1);
            }
        }
    }
}

/// Spreads adjacent elements at `src` over `dst`.
///
/// # Safety
/// As for [`exchange_grid`], and [`is_placed`] holds.
#[inline(never)]
pub(super) unsafe fn place(dst: RawOperand<'_>, src: usize, cached: bool, workspace: Workspace) {
    let Axes { lens: [len, count, _], steps: [[_, pitch, _]] } = dst.grid.spacing();
    // SAFETY: the source has the rows, and the workspace the tables.
    let mut placer = unsafe { Placer::new(pitch, src, [len, count], cached, workspace) };
    // SAFETY: the pieces hold the grid's rows and the gaps between them.
    dst.start().pieces(dst.grid.extent).for_each(|piece| unsafe { placer.write(piece) });
}

/// [`exchange`] for the rows of a grid. If `prefetches`, `flat` is a source that is worth that.
///
/// # Safety
/// As for that; the grid is ordered, and has plain rows.
#[inline(never)]
pub(super) unsafe fn exchange_rows(
    RawOperand { span, grid }: RawOperand<'_>,
    flat: Rows,
    is_write: bool,
    prefetches: bool,
) {
    let len = grid.row_len();
    if prefetches && flat.pitch <= 2 * len {
        // SAFETY: it starts at the first row.
        unsafe { arch::fetch(flat.addr, (grid.rows - 1) * flat.pitch + len) };
    }
    let axes = &Axes::rows(len, [(grid.rows, grid.pitch)]);
    // SAFETY: the same conditions.
    unsafe { exchange((span, grid.offset), axes, flat, is_write) }
}

/// A byte of a span, by its offset.
pub(super) type Position<'a> = (&'a RawSpan, usize);

/// Copies between rows from `first` on, and as many of `flat`. The `axes` are a row's bytes, the rows in
/// a line, the lines in a plane, and the planes.
///
/// # Safety
/// No length is zero, and each row in the span is after the one before it. The source is readable, with
/// the gaps between its rows. The rows of the destination are writable, and overlap neither it nor
/// each other.
#[inline(always)]
pub(super) unsafe fn exchange(first: Position<'_>, axes: &Axes<4>, flat: Rows, is_write: bool) {
    // SAFETY: the same conditions, and only segments with no padding are walked.
    unsafe {
        match in_one_run(first, axes, flat, is_write) {
            true => {}
            false if first.0.start().unpadded().is_some() => walk(first, axes, flat, is_write),
            false => row_by_row(first, axes, flat, is_write),
        }
    }
}

/// Copies rows that have no gaps, or are all in one piece, and says whether they were such.
///
/// # Safety
/// As for [`exchange`].
#[inline(never)]
unsafe fn in_one_run(first: Position<'_>, axes: &Axes<4>, flat: Rows, is_write: bool) -> bool {
    let ([len, rows, lines, planes], [[_, pitch, line_pitch, plane_pitch]]) =
        (axes.lens, axes.steps);
    let (start, extent) = (first.0.seek(first.1), axes.extent());
    let (is_one_piece, cached) = (extent <= start.contiguous(), !is_write && first.0.is_cached());
    if extent == axes.count() && (extent == len || flat.pitch == len) {
        let flat = &Chain::flat(flat.addr, extent);
        let (dst, src) = ordered(&start, flat, is_write);
        // SAFETY: these are the caller's bytes. Addresses are used only within the first piece.
        unsafe {
            match is_one_piece {
                true => arch::copy(dst.addr(), src.addr(), extent, cached),
                false => copy_chains(dst, src, extent, false),
            }
        }
        return true;
    }
    if !is_one_piece {
        return false;
    }
    // Any order will do in one piece, so a call is given as many rows as can be.
    let ([count, pitch, flat_pitch], [calls, step, flat_step]) =
        ordered([rows, pitch, flat.pitch], [lines, line_pitch, rows * flat.pitch], lines <= rows);
    for [call, plane] in indices([calls, planes]) {
        let side = Rows { addr: start.addr() + plane * plane_pitch + call * step, pitch };
        let addr = flat.addr + plane * rows * lines * flat.pitch + call * flat_step;
        let (dst, src) = ordered(side, Rows { addr, pitch: flat_pitch }, is_write);
        // SAFETY: these are some of the caller's rows, and what lies between them is readable.
        unsafe { arch::copy_spaced(dst, src, len, count, cached) };
    }
    true
}

/// The offset of each line from the first.
#[inline(always)]
fn line_starts(axes: &Axes<4>) -> impl Iterator<Item = usize> {
    let [steps] = &axes.steps;
    indices([axes.lens[2], axes.lens[3]]).map(|[line, plane]| plane * steps[3] + line * steps[2])
}

/// Padded segments may be many to a row, and are then one strided run.
///
/// # Safety
/// As for [`exchange`].
#[inline(never)]
unsafe fn row_by_row((span, first): Position<'_>, axes: &Axes<4>, mut flat: Rows, is_write: bool) {
    let Axes { lens: [len, count, ..], steps: [[_, pitch, ..]] } = *axes;
    let rows = |line| rolled(0..count).map(move |row| first + line + row * pitch);
    for offset in line_starts(axes).flat_map(rows) {
        let (row, staged) = (&span.seek(offset), &Chain::flat(flat.addr, len));
        let (dst, src) = ordered(row, staged, is_write);
        // SAFETY: this is the next of the caller's rows.
        unsafe { copy_chains(dst, src, len, false) };
        flat.addr = flat.addr.wrapping_add(flat.pitch);
    }
}

/// Copies the rows that each piece holds whole, and then the one that its end cuts.
///
/// # Safety
/// As for [`exchange`]; the segments have no padding.
#[inline(never)]
unsafe fn walk((span, first): Position<'_>, axes: &Axes<4>, mut flat: Rows, is_write: bool) {
    let Axes { lens: [len, count, ..], steps: [[_, pitch, ..]] } = *axes;
    let start = span.seek(first);
    let Some(unpadded) = start.unpadded() else { return };
    let mut seeker = Seeker::new(unpadded, start.segment_len());
    // Hexagon divides in software. Counting too few rows in a piece only costs another call.
    let per_byte = u32::MAX.checked_div(u32::try_from(pitch).unwrap_or(0)).unwrap_or(0);
    for mut offset in line_starts(axes) {
        let mut left = count;
        while left != 0 {
            let ((mut addr, mut room), mut rows, mut done) = (seeker.at(offset), 1, 0);
            if room >= len + pitch {
                let starts = u32::try_from(room - len + 1).unwrap_or(u32::MAX);
                rows = left.min(((u64::from(starts) * u64::from(per_byte)) >> 32) as usize + 1);
                let (dst, src) = ordered(Rows { addr, pitch }, flat, is_write);
                // SAFETY: the piece holds these rows.
                unsafe { arch::copy_spaced(dst, src, len, rows, false) };
            } else {
                loop {
                    let (dst, src) = ordered(addr, flat.addr + done, is_write);
                    // SAFETY: the piece holds this part of a row.
                    unsafe { arch::copy(dst, src, room.min(len - done), false) };
                    done += room;
                    if done >= len {
                        break;
                    }
                    (addr, room) = seeker.at(offset + done);
                }
            }
            flat.addr = flat.addr.wrapping_add(rows * flat.pitch);
            (offset, left) = (offset.wrapping_add(rows * pitch), left - rows);
        }
    }
}

/// The two in this order if `is_write`, and else exchanged: the destination, and the source.
#[inline(always)]
pub(super) fn ordered<T>(side: T, flat: T, is_write: bool) -> (T, T) {
    if is_write { (side, flat) } else { (flat, side) }
}

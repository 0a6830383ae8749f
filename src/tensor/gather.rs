//! Rows chosen by a list of indices.
#![expect(unsafe_code)]

use super::route::{Geometry, IndexedRoute, STAGE};
use super::segments::ordered;
use super::{ElementType, Tensor, TensorMut, run, stream};
use crate::arch::{self, Converter, StackWorkspace, Workspace};
use crate::buffer::RawOperand;
use crate::error::{Error, Result};
use crate::hook::Access;
use crate::layout::Side;
use crate::rows::Rows;

impl TensorMut<'_> {
    /// Sets row `i` to row `indices[i]` of `table`, [converting](super#conversion) if the two types
    /// differ. Later rows are left alone.
    ///
    /// # Errors
    /// [`Error::RowsDiffer`], [`Error::TooManyRows`] or [`Error::BadIndex`], before anything is
    /// written.
    #[inline]
    pub fn gather(&mut self, table: &Tensor<'_>, indices: &[u32]) -> Result<()> {
        self.gather_with(table, indices, &mut [])
    }

    /// As [`gather`](Self::gather), with a [workspace](super#workspace).
    ///
    /// # Errors
    /// As for that.
    #[inline(always)]
    pub fn gather_with(
        &mut self,
        table: &Tensor<'_>,
        indices: &[u32],
        workspace: &mut [u8],
    ) -> Result<()> {
        check_indices(self.raw(), table.raw(), indices)?;
        self.claim(indices.len() * self.raw().grid.columns)?;
        // SAFETY: both checks passed, a tensor is readable, and a mutable borrow excludes `table`.
        unsafe { move_rows(self.raw(), table.raw(), indices, true, workspace) };
        Ok(())
    }

    /// Sets row `indices[i]` to row `i` of `rows`, [converting](super#conversion) if the two types
    /// differ. Of equal indices, the last wins.
    ///
    /// # Errors
    /// As for [`gather`](Self::gather).
    #[inline]
    pub fn scatter(&mut self, rows: &Tensor<'_>, indices: &[u32]) -> Result<()> {
        self.scatter_with(rows, indices, &mut [])
    }

    /// As [`scatter`](Self::scatter), with a [workspace](super#workspace).
    ///
    /// # Errors
    /// As for that.
    #[inline(always)]
    pub fn scatter_with(
        &mut self,
        rows: &Tensor<'_>,
        indices: &[u32],
        workspace: &mut [u8],
    ) -> Result<()> {
        check_indices(rows.raw(), self.raw(), indices)?;
        self.raw().check_all()?;
        // SAFETY: both checks passed, a tensor is readable, and a mutable borrow excludes `rows`.
        unsafe { move_rows(rows.raw(), self.raw(), indices, false, workspace) };
        Ok(())
    }
}

/// Checks that `list` has a row for each index, and `table` the row that each names.
#[inline(never)]
fn check_indices(list: RawOperand<'_>, table: RawOperand<'_>, indices: &[u32]) -> Result<()> {
    let (list, table) = (list.grid, table.grid);
    if list.columns != table.columns {
        return Err(Error::RowsDiffer { columns: list.columns, table_columns: table.columns });
    }
    if indices.len() > list.rows {
        return Err(Error::TooManyRows { indices: indices.len(), rows: list.rows });
    }
    // The first pass has no branch, and is the only one unless an index is bad.
    let rows = table.rows;
    if (indices.iter().fold(0, |largest, &index| index.max(largest)) as usize) < rows {
        return Ok(());
    }
    match indices.iter().enumerate().find(|&(_, &index)| index as usize >= rows) {
        Some((position, &index)) => Err(Error::BadIndex { position, index, rows }),
        None => Ok(()),
    }
}

/// # Safety
/// `check_indices` passed. The destination, which is `list` if `gathers`, is writable, and the other
/// is readable and disjoint from it.
#[inline(never)]
unsafe fn move_rows(
    list: RawOperand<'_>,
    table: RawOperand<'_>,
    indices: &[u32],
    gathers: bool,
    lent: &mut [u8],
) {
    let columns = list.grid.columns;
    if columns == 0 || indices.is_empty() {
        return;
    }
    let (in_list, in_table) = (0..indices.len(), indices.iter().map(|&index| index as usize));
    if gathers {
        table.announce_rows(Access::Read, in_table);
        list.announce_rows(Access::Write, in_list);
    } else {
        list.announce_rows(Access::Read, in_list);
        table.announce_rows(Access::Write, in_table);
    }

    let list = RawOperand { grid: &list.grid.block([0, 0], [indices.len(), columns]), ..list };
    let (in_list, in_table, mut stack) =
        (Geometry::of(list), Geometry::of(table), StackWorkspace::new());
    let [listed, rows] =
        [in_list, in_table].map(|side| Rows { addr: side.addr, pitch: side.grid.pitch });
    let (cached, workspace) = (if gathers { table } else { list }.span.is_cached(), stack.or(lent));
    // SAFETY: every index names a row, and the rows are accessible and disjoint. Addresses are used
    // only for a flat side with plain rows.
    unsafe {
        match IndexedRoute::choose(in_list, in_table, workspace.len) {
            IndexedRoute::Direct => {
                copy_indexed(listed, rows, indices, list.grid.row_len(), gathers, cached)
            }
            IndexedRoute::EachRow => {
                let mut grids =
                    [list.grid, table.grid].map(|grid| grid.block([0, 0], [1, columns]));
                for &index in indices {
                    grids[1].offset = table.grid.offset + index as usize * table.grid.pitch;
                    let (dst, src) = ordered(
                        RawOperand { grid: &grids[0], ..list },
                        RawOperand { grid: &grids[1], ..table },
                        gathers,
                    );
                    run::copy(dst, src, workspace);
                    grids[0].offset = grids[0].offset.wrapping_add(list.grid.pitch);
                }
            }
            route => along_list(
                route,
                list,
                (rows, table.grid.element),
                indices,
                [gathers, cached],
                workspace,
            ),
        }
    }
}

/// Runs a route that follows the list's stream, beside a flat table of plain rows.
///
/// # Safety
/// As for [`move_rows`], and the route was chosen for these sides and this workspace.
#[inline(never)]
unsafe fn along_list(
    route: IndexedRoute,
    list: RawOperand<'_>,
    (table, stored): (Rows, ElementType),
    indices: &[u32],
    [gathers, cached]: [bool; 2],
    workspace: Workspace,
) {
    let (element, columns, side) = (list.grid.element, list.grid.columns, &mut stream::of(list));
    let (list_len, len, (to, from)) =
        (list.grid.row_len(), columns * stored.size(), ordered(element, stored, gathers));
    let converter = (to != from).then(|| Converter::new(to, from, workspace));
    if route == IndexedRoute::Parts {
        for &index in indices {
            let (mut row, mut left) = (table.addr + index as usize * table.pitch, columns);
            while left != 0 {
                let (addr, bytes) = side.piece();
                // Elements that the converter cannot address go through the workspace, a few at a time.
                let is_staged =
                    converter.as_ref().is_some_and(|each| !each.can_address(addr, element));
                let count = left.min(
                    if is_staged { bytes.min(workspace.len) } else { bytes } >> element.size_log2(),
                );
                let (dst, src) =
                    ordered(if is_staged { workspace.addr } else { addr }, row, gathers);
                // SAFETY: these are whole elements of a row on each side, and those of the table are aligned.
                unsafe {
                    if is_staged && !gathers {
                        arch::copy(src, addr, count * element.size(), false);
                    }
                    match &converter {
                        Some(converter) => converter.run_ahead(dst, src, count, cached),
                        None => arch::copy(dst, src, count * element.size(), cached),
                    }
                    if is_staged && gathers {
                        arch::copy(addr, dst, count * element.size(), false);
                    }
                }
                side.advance(count * element.size());
                (row, left) = (row + count * stored.size(), left - count);
            }
        }
        return;
    }

    // The stage starts with rows in the table's type. To be converted, those of the list end it, unless
    // they are used in place.
    let is_whole = list.grid.is_dense() && indices.len() * list_len <= side.piece().1;
    let is_in_place = is_whole
        && converter.as_ref().is_some_and(|each| each.can_address(side.piece().0, element));
    let room = converter
        .as_ref()
        .map_or(workspace.len, |each| each.room(workspace, is_in_place))
        .min(STAGE);
    let spare = if converter.is_some() && !is_in_place { list_len } else { 0 };
    let (batch, staged) =
        (room.checked_div(len + spare).unwrap_or(1), Rows { addr: workspace.addr, pitch: len });
    let mut adjacent = match is_in_place {
        true => side.piece().0,
        false if spare == 0 => staged.addr,
        false => staged.addr + room - batch * spare,
    };
    for now in indices.chunks(batch.max(1)) {
        // SAFETY: these are the next rows of the list, and the stage holds them in both types.
        unsafe {
            if gathers {
                copy_indexed(staged, table, now, len, true, cached);
            } else if !is_in_place {
                stream::read(adjacent, side, now.len() * list_len, cached);
            }
            if let Some(converter) = &converter {
                let (dst, src) = ordered(adjacent, staged.addr, gathers);
                converter.run(dst, src, now.len() * columns);
            }
            if !gathers {
                copy_indexed(staged, table, now, len, false, false);
            } else if !is_in_place {
                stream::write(side, adjacent, now.len() * list_len, Workspace::NONE);
            }
        }
        adjacent += if is_in_place { now.len() * list_len } else { 0 };
    }
}

/// # Safety
/// As for [`arch::copy_indexed`].
#[inline(never)]
unsafe fn copy_indexed(
    list: Rows,
    table: Rows,
    indices: &[u32],
    len: usize,
    gathers: bool,
    cached: bool,
) {
    // SAFETY: the same conditions.
    unsafe {
        match gathers {
            true => arch::copy_indexed::<true>(list, table, indices, len, cached),
            false => arch::copy_indexed::<false>(list, table, indices, len, cached),
        }
    }
}

//! Rows chosen by a list of indices.
#![expect(unsafe_code)]

use super::grids::copy_grid;
use super::stream::{self, Transfer};
use super::{ElementType, Tensor, TensorMut};
use crate::arch::{self, Converter, STAGE, Stage};
use crate::buffer::RawOperand;
use crate::error::{Error, Result};
use crate::hook::Access;
use crate::rows::Rows;

impl TensorMut<'_> {
    /// Sets row `i` to row `indices[i]` of `table`, [converting](super#conversion) if the two types
    /// differ. Later rows are left alone.
    ///
    /// # Errors
    /// [`Error::RowsDiffer`], [`Error::TooManyRows`] or [`Error::BadIndex`], before anything is
    /// written.
    pub fn gather(&mut self, table: &Tensor<'_>, indices: &[u32]) -> Result<()> {
        check_indices(self.raw(), table.raw(), indices)?;
        self.claim(indices.len() * self.raw().grid.columns)?;
        // SAFETY: both checks passed, a tensor is readable, and a mutable borrow excludes `table`.
        unsafe { move_rows(self.raw(), table.raw(), indices, true) };
        Ok(())
    }

    /// Sets row `indices[i]` to row `i` of `rows`, [converting](super#conversion) if the two types
    /// differ. Of equal indices, the last wins.
    ///
    /// # Errors
    /// As for [`gather`](Self::gather).
    pub fn scatter(&mut self, rows: &Tensor<'_>, indices: &[u32]) -> Result<()> {
        check_indices(rows.raw(), self.raw(), indices)?;
        self.raw().check_all()?;
        // SAFETY: both checks passed, a tensor is readable, and a mutable borrow excludes `rows`.
        unsafe { move_rows(rows.raw(), self.raw(), indices, false) };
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
unsafe fn move_rows(list: RawOperand<'_>, table: RawOperand<'_>, indices: &[u32], gathers: bool) {
    let columns = list.grid.columns;
    if columns == 0 || indices.is_empty() {
        return;
    }
    let (dst, src) = if gathers { (list, table) } else { (table, list) };
    let (in_list, in_table) = (0..indices.len(), indices.iter().map(|&index| index as usize));
    if gathers {
        table.announce_rows(Access::Read, in_table);
        list.announce_rows(Access::Write, in_list);
    } else {
        list.announce_rows(Access::Read, in_list);
        table.announce_rows(Access::Write, in_table);
    }

    let element = list.grid.element;
    let adjacent = (plain_rows(list, indices.len()), plain_rows(table, table.grid.rows));
    if let ((Some(list), Some(table)), true) = (adjacent, element == table.grid.element) {
        let (len, cached) = (columns * element.size(), src.span.is_cached());
        let kernel = if gathers { arch::copy_indexed::<true> } else { arch::copy_indexed::<false> };
        // SAFETY: every index names a row, and the rows are accessible and contiguous.
        return unsafe { kernel(list, table, indices, len, cached) };
    }

    let is_short = columns * element.size().max(table.grid.element.size()) <= STAGE / 4;
    if let (Some(rows), true) = (adjacent.1, is_short && list.grid.is_ordered && indices.len() > 1)
    {
        let (table, cached) = ((rows, table.grid.element), src.span.is_cached());
        // SAFETY: every index names a row, and the tests are what it asks besides.
        return unsafe { move_staged(list, table, indices, gathers, cached) };
    }

    if !src.grid.is_ordered {
        for (position, &index) in indices.iter().enumerate() {
            let in_list = list.grid.block([position, 0], [1, columns]);
            let in_table = table.grid.block([index as usize, 0], [1, columns]);
            let (to, from) = if gathers { (&in_list, &in_table) } else { (&in_table, &in_list) };
            // SAFETY: the index names a row, and both rows are accessible and disjoint.
            unsafe { copy_grid(RawOperand { grid: to, ..dst }, RawOperand { grid: from, ..src }) };
        }
        return;
    }

    let transfer = Transfer::new(dst, src);
    // The list's rows come in order, so one position walks them, however it is scattered.
    let mut in_list = list.side();
    for &index in indices {
        let in_table = &mut table.row_side(index as usize);
        let (to, from) = if gathers { (&mut in_list, in_table) } else { (in_table, &mut in_list) };
        // SAFETY: the index names a row, and both rows are accessible and disjoint.
        unsafe { transfer.run(to, from, columns) };
    }
}

/// Moves many rows at a time, as adjacent ones in a stage, so that none is converted or found alone.
///
/// # Safety
/// As for [`move_rows`]. The list is ordered. A row has elements, and at most a quarter of a stage
/// in either type.
#[inline(never)]
unsafe fn move_staged(
    list: RawOperand<'_>,
    (table, stored): (Rows, ElementType),
    indices: &[u32],
    gathers: bool,
    cached: bool,
) {
    let (element, columns) = (list.grid.element, list.grid.columns);
    let [list_len, len] = [element, stored].map(|element| columns * element.size());
    let (to, from) = if gathers { (element, stored) } else { (stored, element) };
    let converter = (to != from).then(|| Converter::new(to, from));
    // The converter takes the list in place if it can, and else has the end of the stage for it.
    let mut direct = plain_rows(list, indices.len()).and_then(|Rows { addr, pitch }| {
        (pitch == list_len && converter?.can_address(addr, element)).then_some(addr)
    });
    let spare = if converter.is_some() && direct.is_none() { list_len } else { 0 };
    let batch = STAGE.checked_div(len + spare).unwrap_or(0).max(1);
    let mut stage = <Stage>::new();
    let staged = Rows { addr: stage.addr(), pitch: len };
    let streamed = if spare == 0 { staged.addr } else { staged.addr + STAGE - batch * spare };
    let side = &mut list.side();

    for indices in indices.chunks(batch) {
        let (adjacent, count) = (direct.unwrap_or(streamed), indices.len());
        // SAFETY: these are the next rows of the list, and the stage holds them in both types.
        unsafe {
            if gathers {
                arch::copy_indexed::<true>(staged, table, indices, len, cached);
            } else if direct.is_none() {
                stream::read(adjacent, side, count * list_len, cached);
            }
            if let Some(converter) = converter {
                let (dst, src) =
                    if gathers { (adjacent, staged.addr) } else { (staged.addr, adjacent) };
                converter.run(dst, src, count * columns);
            }
            if !gathers {
                arch::copy_indexed::<false>(staged, table, indices, len, false);
            } else if direct.is_none() {
                stream::write(side, adjacent, count * list_len);
            }
        }
        direct = direct.map(|addr| addr + count * list_len);
    }
}

/// The first `count` rows, at least one, if each is contiguous and all are equally spaced.
#[inline(always)]
fn plain_rows(tensor: RawOperand<'_>, count: usize) -> Option<Rows> {
    let grid = tensor.grid;
    let (size, start) = (grid.element.size(), tensor.span.seek(grid.offset));
    let extent = (count - 1) * grid.pitch + grid.columns * size;
    (grid.stride == size && extent <= start.contiguous())
        .then_some(Rows { addr: start.addr(), pitch: grid.pitch })
}

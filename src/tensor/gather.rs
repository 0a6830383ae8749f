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
    check_below(indices, table.rows)
}

/// Refuses `indices` unless each is below `rows`.
#[inline(never)]
pub(crate) fn check_below(indices: &[u32], rows: usize) -> Result<()> {
    // The first pass has no branch, and is the only one unless an index is bad.
    let mut largest = 0;
    super::unrolled::for_each(indices, |&index| largest = index.max(largest));
    if (largest as usize) < rows {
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

    let used = &list.grid.block([0, 0], [indices.len(), columns]);
    let (list, mut stack) = (list.with(used), StackWorkspace::new());
    let (in_list, in_table, workspace) = (Geometry::of(list), Geometry::of(table), stack.or(lent));
    let [listed, rows] =
        [in_list, in_table].map(|side| Rows { addr: side.addr, pitch: side.grid.pitch });
    let cached = if gathers { table } else { list }.span.is_cached();
    let flat =
        Table { rows, element: table.grid.element, len: table.grid.row_len(), gathers, cached };
    let route = IndexedRoute::choose(in_list, in_table, workspace.len);
    // SAFETY: every index names a row, and the rows are accessible and disjoint. Each route has the
    // sides and the workspace that it was chosen for.
    unsafe {
        match route {
            IndexedRoute::Direct => return flat.copy(listed, indices, cached),
            IndexedRoute::Parts => return flat.by_parts(list, indices, workspace),
            IndexedRoute::Batches => return flat.by_batches(list, indices, workspace),
            IndexedRoute::EachRow => {}
        }
    }
    let [in_list, in_table] = &mut [used, table.grid].map(|grid| grid.block([0, 0], [1, columns]));
    for &index in indices {
        in_table.offset = table.grid.offset + index as usize * table.grid.pitch;
        let (dst, src) = ordered(list.with(in_list), table.with(in_table), gathers);
        // SAFETY: the index names a row, and both rows are accessible and disjoint.
        unsafe { run::copy(dst, src, workspace) };
        in_list.offset = in_list.offset.wrapping_add(used.pitch);
    }
}

/// A flat table of plain rows of `len`. It is the source if `gathers`, and the source is `cached` or not.
///
/// Its methods have the conditions of [`move_rows`], and those of their [`IndexedRoute`].
struct Table {
    rows: Rows,
    element: ElementType,
    len: usize,
    gathers: bool,
    cached: bool,
}

impl Table {
    /// Copies between the table and flat rows of its own type.
    #[inline(never)]
    unsafe fn copy(&self, list: Rows, indices: &[u32], cached: bool) {
        // SAFETY: every index names a row, and the rows are accessible and disjoint.
        unsafe {
            match self.gathers {
                true => arch::copy_indexed::<true>(list, self.rows, indices, self.len, cached),
                false => arch::copy_indexed::<false>(list, self.rows, indices, self.len, cached),
            }
        }
    }

    #[inline(always)]
    fn converter(&self, listed: ElementType, workspace: Workspace) -> Option<Converter> {
        let (to, from) = ordered(listed, self.element, self.gathers);
        (to != from).then(|| Converter::new(to, from, workspace))
    }

    #[inline(never)]
    unsafe fn by_parts(&self, list: RawOperand<'_>, indices: &[u32], workspace: Workspace) {
        let (&Self { rows, gathers, cached, .. }, element) = (self, list.grid.element);
        let (side, converter) = (&mut stream::of(list), self.converter(element, workspace));
        for &index in indices {
            let (mut row, mut left) =
                (rows.addr + index as usize * rows.pitch, list.grid.row_len());
            while left != 0 {
                let (addr, bytes) = side.piece();
                // Elements that the converter cannot address go through the workspace.
                let is_staged = converter.as_ref().is_some_and(|it| !it.can_address(addr, element));
                let (own, room) =
                    if is_staged { (workspace.addr, workspace.len) } else { (addr, left) };
                let (len, (dst, src)) = (left.min(bytes).min(room), ordered(own, row, gathers));
                let count = len >> element.size_log2();
                // SAFETY: these are whole elements of a row on each side, and those of the table are aligned.
                unsafe {
                    if is_staged && !gathers {
                        arch::copy(own, addr, len, false);
                    }
                    match &converter {
                        Some(converter) => converter.run_ahead(dst, src, count, cached),
                        None => arch::copy(dst, src, len, cached),
                    }
                    if is_staged && gathers {
                        arch::copy(addr, own, len, false);
                    }
                }
                side.advance(len);
                (row, left) = (row + count * self.element.size(), left - len);
            }
        }
    }

    /// The stage starts with rows in the table's type. To be converted, those of the list end it, unless
    /// they are used in place.
    #[inline(never)]
    unsafe fn by_batches(&self, list: RawOperand<'_>, indices: &[u32], workspace: Workspace) {
        let (&Self { len, gathers, cached, .. }, grid) = (self, list.grid);
        let (side, converter) = (&mut stream::of(list), self.converter(grid.element, workspace));
        let ((first, bytes), list_len) = (side.piece(), grid.row_len());
        let can_address = converter.as_ref().is_some_and(|it| it.can_address(first, grid.element));
        let is_in_place = can_address && bytes >= grid.byte_len();
        let room = converter.as_ref().map_or(workspace.len, |it| it.room(workspace, is_in_place));
        let spare = if converter.is_some() && !is_in_place { list_len } else { 0 };
        let (room, staged) = (room.min(STAGE), Rows { addr: workspace.addr, pitch: len });
        let batch = room.checked_div(len + spare).unwrap_or(1).max(1);
        let own = if spare == 0 { staged.addr } else { staged.addr + room - batch * spare };
        let (mut adjacent, step) = if is_in_place { (first, list_len) } else { (own, 0) };
        for now in indices.chunks(batch) {
            let (dst, src) = ordered(adjacent, staged.addr, gathers);
            // SAFETY: these are the next rows of the list, and the stage holds them in both types.
            unsafe {
                if gathers {
                    self.copy(staged, now, cached);
                } else if !is_in_place {
                    stream::read(adjacent, side, now.len() * list_len, cached);
                }
                converter.iter().for_each(|it| it.run(dst, src, now.len() * grid.columns));
                if !gathers {
                    self.copy(staged, now, false);
                } else if !is_in_place {
                    stream::write(side, adjacent, now.len() * list_len, Workspace::NONE);
                }
            }
            adjacent += now.len() * step;
        }
    }
}

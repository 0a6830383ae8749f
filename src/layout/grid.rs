//! Shapes that have been checked against a span.

use super::{Axes, Shape};
use crate::element::ElementType;
use crate::error::{Error, Result};

/// The most rows or columns that an empty grid counts.
const LONGEST_EMPTY: usize = isize::MAX as usize / 8;

/// A shape in bytes, whose elements are known to lie within a span.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub(crate) element: ElementType,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// From one element's start to the next one's in its row.
    pub(crate) stride: usize,
    /// From one row's start to the next one's.
    pub(crate) pitch: usize,
    pub(crate) offset: usize,
    /// From the start of the first element to the end of the last.
    pub(crate) extent: usize,
    /// Whether each element lies after the one before it. Only a [`source`](Self::source) may be
    /// unordered, and it then has no [`spacing`](Self::spacing).
    pub(crate) is_ordered: bool,
}

impl Grid {
    /// Checks that `shape` is ordered, and within a span of `capacity` bytes.
    #[inline(always)]
    pub(crate) fn new(element: ElementType, shape: Shape, capacity: usize) -> Result<Self> {
        let Shape { rows, columns, stride, pitch, offset } = shape;
        let overflow = Error::ShapeOverflow { rows, columns, offset };
        let bytes = |elements: Option<usize>| elements?.checked_mul(element.size());

        let offset = bytes(Some(offset)).ok_or(overflow)?;
        let mut grid = Self { rows, columns, offset, ..Self::dense(element, 0) };
        if rows == 0 || columns == 0 {
            // No span bounds the other count, and it must not overflow when it is taken for bytes.
            (grid.rows, grid.columns) = (rows.min(LONGEST_EMPTY), columns.min(LONGEST_EMPTY));
        } else {
            // A distance that separates no two elements is neither checked nor kept.
            let stride = if columns == 1 && (rows == 1 || pitch.is_some()) { 1 } else { stride };
            let row = (columns - 1).checked_mul(stride).and_then(|last| last.checked_add(1));
            let row = row.ok_or(overflow)?;
            let pitch = if rows == 1 { Some(row) } else { pitch.or(columns.checked_mul(stride)) };
            let pitch = pitch.ok_or(overflow)?;
            if stride == 0 || pitch < row {
                return Err(Error::ShapeOverlaps { columns, stride, pitch });
            }
            let extent = (rows - 1).checked_mul(pitch).and_then(|last| last.checked_add(row));
            grid.extent = bytes(extent).ok_or(overflow)?;
            // Neither distance is more than the extent.
            grid.stride = if columns == 1 { 1 } else { stride } * element.size();
            grid.pitch = pitch * element.size();
        }
        match offset.checked_add(grid.extent) {
            Some(end) if end <= capacity => Ok(grid),
            _ => Err(Error::OutOfBounds { offset, len: grid.extent, capacity }),
        }
    }

    /// As [`new`](Self::new), but the elements may repeat, and be in any order.
    #[inline(always)]
    pub(crate) fn source(element: ElementType, shape: Shape, capacity: usize) -> Result<Self> {
        match Self::new(element, shape, capacity) {
            Err(Error::ShapeOverlaps { stride, pitch, .. }) => {
                Self::unordered(element, Shape { stride, pitch: Some(pitch), ..shape }, capacity)
            }
            ordered => ordered,
        }
    }

    /// `shape` is not empty, and a distance in it that separates no two elements is at most 1.
    #[inline(always)]
    fn unordered(element: ElementType, shape: Shape, capacity: usize) -> Result<Self> {
        let (Shape { rows, columns, stride, offset, .. }, size) = (shape, element.size());
        let last = last_offset(size, rows, columns, stride, shape.pitch());
        if (last | offset.saturating_mul(size)) > isize::MAX as usize {
            return Err(Error::ShapeOverflow { rows, columns, offset });
        }
        let (offset, extent) = (offset * size, last + size);
        if offset.saturating_add(extent) > capacity {
            return Err(Error::OutOfBounds { offset, len: extent, capacity });
        }
        let (stride, pitch) = (stride * size, shape.pitch() * size);
        Ok(Self { element, rows, columns, stride, pitch, offset, extent, is_ordered: false })
    }

    /// All of a slice of `len` elements.
    #[inline]
    pub(crate) fn dense(element: ElementType, len: usize) -> Self {
        let (stride, extent) = (element.size(), len * element.size());
        Self {
            element,
            rows: 1,
            columns: len,
            stride,
            pitch: extent,
            offset: 0,
            extent,
            is_ordered: true,
        }
    }

    /// The distinct elements of the row at `index`, which exists and is not empty.
    #[inline]
    pub(crate) fn row(&self, index: usize) -> Self {
        let columns = if self.stride == 0 { 1 } else { self.columns };
        let extent = (columns - 1) * self.stride + self.element.size();
        let offset = self.offset + index * self.pitch;
        Self { rows: 1, columns, pitch: extent, offset, extent, is_ordered: true, ..*self }
    }

    /// The `rows` and `columns` from `(row, column)` on, which exist. Neither count is zero.
    #[inline(always)]
    pub(crate) fn block(&self, [row, column]: [usize; 2], [rows, columns]: [usize; 2]) -> Self {
        let offset = self.offset + row * self.pitch + column * self.stride;
        Self::strided(self.element, offset, [rows, columns], [self.pitch, self.stride])
    }

    /// Elements that the caller knows to be within a span. Neither count is zero.
    #[inline(always)]
    pub(crate) fn strided(
        element: ElementType,
        offset: usize,
        [rows, columns]: [usize; 2],
        [pitch, stride]: [usize; 2],
    ) -> Self {
        let stride = if columns == 1 { element.size() } else { stride };
        let row = (columns - 1) * stride + element.size();
        let pitch = if rows == 1 { row } else { pitch };
        let (extent, is_ordered) = ((rows - 1) * pitch + row, stride != 0 && pitch >= row);
        Self { element, rows, columns, stride, pitch, offset, extent, is_ordered }
    }

    /// Adjacent rows of adjacent elements. Neither count is zero.
    #[inline(always)]
    pub(crate) fn packed(element: ElementType, offset: usize, [rows, columns]: [usize; 2]) -> Self {
        let pitch = columns * element.size();
        Self { rows, pitch, offset, extent: rows * pitch, ..Self::dense(element, columns) }
    }

    /// The same elements, which are some, with rows and columns exchanged.
    #[inline(always)]
    pub(crate) fn transposed(&self) -> Self {
        Self::strided(
            self.element,
            self.offset,
            [self.columns, self.rows],
            [self.stride, self.pitch],
        )
    }

    /// The number of elements.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.rows * self.columns
    }

    /// The bytes in all the elements.
    #[inline]
    pub(crate) fn byte_len(&self) -> usize {
        self.len() * self.element.size()
    }

    /// Whether each element starts where the one before it ends.
    #[inline]
    pub(crate) fn is_dense(&self) -> bool {
        (self.byte_len() == self.extent) & self.is_ordered
    }

    /// The same bytes in the longest units and rows, so that they make the fewest runs.
    #[inline(always)]
    pub(crate) fn spacing(&self) -> Axes<3> {
        debug_assert!(self.is_ordered, "the elements are not one forward stream");
        let Self { element, rows, columns, stride, pitch, .. } = *self;
        match self.is_dense() {
            true => Axes::rows(self.extent, []),
            false => Axes::rows(element.size(), [(columns, stride), (rows, pitch)]).merged(),
        }
    }

    /// The bytes in the elements of one row.
    #[inline(always)]
    pub(crate) fn row_len(&self) -> usize {
        self.columns * self.element.size()
    }

    /// Whether the elements of a row are adjacent.
    #[inline(always)]
    pub(crate) fn has_plain_rows(&self) -> bool {
        self.stride == self.element.size()
    }
}

/// The bytes before the last element of a shape that is not empty. It saturates, and does so too if
/// repeats make the stream longer than any span. Out of line, it costs ordered shapes nothing.
#[cold]
#[inline(never)]
fn last_offset(size: usize, rows: usize, columns: usize, stride: usize, pitch: usize) -> usize {
    if rows.saturating_mul(columns).saturating_mul(size) > isize::MAX as usize {
        return usize::MAX;
    }
    let last =
        (rows - 1).saturating_mul(pitch).saturating_add((columns - 1).saturating_mul(stride));
    last.saturating_mul(size)
}

//! Which elements of a span a tensor takes.

use super::Spacing;
use crate::element::ElementType;
use crate::error::{Error, Result};

/// Where a tensor's elements lie in a span: element `(row, column)` is at
/// `offset + row * pitch + column * stride`.
///
/// Every number counts elements, not bytes. A shape is checked when a tensor is made of it: the
/// stride is at least 1, and each row ends before the next starts.
///
/// ```
/// use vtcm::tensor::Shape;
///
/// // In a matrix of 100 rows and 64 columns:
/// let whole = Shape::matrix(100, 64);
/// let column_5 = Shape::vector(100).with_stride(64).with_offset(5);
/// let tile = Shape::matrix(8, 16).with_pitch(64).with_offset(40 * 64 + 32);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Shape {
    rows: usize,
    columns: usize,
    stride: usize,
    pitch: Option<usize>,
    offset: usize,
}

impl Shape {
    /// One row of `len` adjacent elements.
    #[inline]
    pub const fn vector(len: usize) -> Self {
        Self::matrix(1, len)
    }

    /// `rows` adjacent rows of `columns` adjacent elements.
    #[inline]
    pub const fn matrix(rows: usize, columns: usize) -> Self {
        Self { rows, columns, stride: 1, pitch: None, offset: 0 }
    }

    /// Sets the distance between neighbouring elements of a row.
    #[inline]
    #[must_use]
    pub const fn with_stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    /// Sets the distance between the starts of neighbouring rows. The default is
    /// `columns * stride`.
    #[inline]
    #[must_use]
    pub const fn with_pitch(self, pitch: usize) -> Self {
        Self { pitch: Some(pitch), ..self }
    }

    /// Sets the position of the first element.
    #[inline]
    #[must_use]
    pub const fn with_offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// The number of rows.
    #[inline]
    pub const fn rows(&self) -> usize {
        self.rows
    }

    /// The elements in each row.
    #[inline]
    pub const fn columns(&self) -> usize {
        self.columns
    }

    /// The distance between neighbouring elements of a row.
    #[inline]
    pub const fn stride(&self) -> usize {
        self.stride
    }

    /// The distance between the starts of neighbouring rows.
    #[inline]
    pub const fn pitch(&self) -> usize {
        match self.pitch {
            Some(pitch) => pitch,
            None => self.columns.saturating_mul(self.stride),
        }
    }

    /// The position of the first element.
    #[inline]
    pub const fn offset(&self) -> usize {
        self.offset
    }
}

/// A shape in bytes, whose elements are known to be distinct and to lie within a span.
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
}

impl Grid {
    /// Checks `shape` against a span of `capacity` bytes.
    #[inline]
    pub(crate) fn new(element: ElementType, shape: Shape, capacity: usize) -> Result<Self> {
        let Shape { rows, columns, stride, pitch, offset } = shape;
        let overflow = Error::ShapeOverflow { rows, columns, offset };
        let bytes = |elements: Option<usize>| elements?.checked_mul(element.size());

        let offset = bytes(Some(offset)).ok_or(overflow)?;
        let mut grid = Self { rows, offset, ..Self::dense(element, 0) };
        grid.columns = columns;
        if rows != 0 && columns != 0 {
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

    /// All of a slice of `len` elements.
    #[inline]
    pub(crate) fn dense(element: ElementType, len: usize) -> Self {
        let (stride, extent) = (element.size(), len * element.size());
        Self { element, rows: 1, columns: len, stride, pitch: extent, offset: 0, extent }
    }

    /// The row at `index`, which exists and is not empty.
    #[inline]
    pub(crate) fn row(&self, index: usize) -> Self {
        let extent = (self.columns - 1) * self.stride + self.element.size();
        Self { rows: 1, pitch: extent, offset: self.offset + index * self.pitch, extent, ..*self }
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

    /// Whether there is no gap between any two elements.
    #[inline]
    pub(crate) fn is_dense(&self) -> bool {
        self.byte_len() == self.extent
    }

    /// The same elements in the longest units and rows, so that they make the fewest runs.
    #[inline(always)]
    pub(crate) fn spacing(&self) -> Spacing {
        let Self { rows, columns, stride, pitch, .. } = *self;
        let size = self.element.size();
        if self.is_dense() {
            return Spacing::dense(self.extent);
        }
        let row = (columns - 1) * stride + size;
        let (gap, row_gap) = (stride - size, pitch - row);
        match gap {
            0 => Spacing { unit: row, gap: row_gap, per_row: rows, row_gap },
            _ if gap == row_gap => Spacing { unit: size, gap, per_row: self.len(), row_gap },
            _ => Spacing { unit: size, gap, per_row: columns, row_gap },
        }
    }
}

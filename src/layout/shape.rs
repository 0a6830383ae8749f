//! Which elements of a span a tensor takes.

/// Where a tensor's elements lie in a span: element `(row, column)` is at
/// `offset + row * pitch + column * stride`.
///
/// Every number counts elements, not bytes. A shape is checked when a tensor is made of it. To be
/// written, or moved by DMA, it needs a stride of at least 1, and each row must end before the next
/// starts. A tensor that is only read may have any stride and pitch.
///
/// ```
/// use vtcm::tensor::Shape;
///
/// // In a matrix of 100 rows and 64 columns:
/// let whole = Shape::matrix(100, 64);
/// let column_5 = Shape::vector(100).with_stride(64).with_offset(5);
/// let tile = Shape::matrix(8, 16).with_pitch(64).with_offset(40 * 64 + 32);
/// let transposed = whole.transposed();
/// let row_0_ten_times = Shape::matrix(10, 64).with_pitch(0);
/// let windows_of_3 = Shape::matrix(62, 3).with_pitch(1);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Shape {
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) stride: usize,
    pub(super) pitch: Option<usize>,
    pub(super) offset: usize,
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

    /// The same elements, with rows and columns exchanged.
    #[inline]
    #[must_use]
    pub const fn transposed(self) -> Self {
        let (stride, pitch) = (self.pitch(), Some(self.stride));
        Self { rows: self.columns, columns: self.rows, stride, pitch, offset: self.offset }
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

//! Typed, strided borrows of spans and slices.

use core::ops::Range;
use core::{fmt, iter};

use super::shape::Grid;
use super::{Element, ElementType, Shape};
use crate::buffer::{Chain, RawSpan, Span, View, ViewMut};
use crate::error::{Error, Result};
use crate::hook::Access;
use crate::layout::{Side, Strided};

/// Elements to read: a [`Shape`] of one [`ElementType`], in a buffer, a view or a slice.
///
/// Elements need no alignment, and one may straddle two segments.
#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    /// Readable over all of `grid`.
    bytes: View<'a>,
    grid: Grid,
}

/// Elements to write: a [`Shape`] of one [`ElementType`], in a buffer, a view or a slice.
///
/// No operation changes a byte between its elements. Besides the errors that it lists, each can
/// give [`Error::Lost`] or [`Error::Yielded`] on a buffer whose VTCM has been yielded; a copy or a
/// fill that leaves no gap rewrites lost contents.
pub struct TensorMut<'a> {
    bytes: Target<'a>,
    grid: Grid,
}

enum Target<'a> {
    /// Kept by reference, so that a write can tell it that lost bytes are valid again.
    Span(&'a mut Span),
    Slice(ViewMut<'a>),
}

impl<'a> Tensor<'a> {
    /// Sees the bytes of `span` as elements.
    ///
    /// # Errors
    /// [`Error::ShapeOverflow`], [`Error::ShapeOverlaps`] or [`Error::OutOfBounds`];
    /// [`Error::Lost`] or [`Error::Yielded`] on a buffer whose VTCM has been yielded.
    #[inline]
    pub fn new(span: &'a Span, element: ElementType, shape: Shape) -> Result<Self> {
        Self::within(span, Grid::new(element, shape, span.len())?)
    }

    /// Takes some elements of a slice. [`From`] takes them all, as one row.
    ///
    /// # Errors
    /// [`Error::ShapeOverflow`], [`Error::ShapeOverlaps`] or [`Error::OutOfBounds`].
    #[inline]
    pub fn from_slice<T: Element>(slice: &'a [T], shape: Shape) -> Result<Self> {
        Ok(Self { grid: Grid::new(T::TYPE, shape, size_of_val(slice))?, ..Self::from(slice) })
    }

    #[inline]
    fn within(span: &'a Span, grid: Grid) -> Result<Self> {
        Ok(Self { bytes: span.view(..grid.offset + grid.extent)?, grid })
    }

    /// The type of the elements.
    #[inline]
    pub fn element_type(&self) -> ElementType {
        self.grid.element
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.grid.len()
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The borrow, and the elements in it.
    pub(crate) fn into_parts(self) -> (View<'a>, Grid) {
        (self.bytes, self.grid)
    }

    /// The elements, all of which are readable.
    #[inline]
    pub(crate) fn raw(&self) -> RawTensor<'_> {
        RawTensor { span: self.bytes.raw(), grid: &self.grid }
    }
}

impl<'a> TensorMut<'a> {
    /// Sees the bytes of `span` as elements.
    ///
    /// # Errors
    /// [`Error::ShapeOverflow`], [`Error::ShapeOverlaps`] or [`Error::OutOfBounds`].
    #[inline]
    pub fn new(span: &'a mut Span, element: ElementType, shape: Shape) -> Result<Self> {
        Ok(Self { grid: Grid::new(element, shape, span.len())?, bytes: Target::Span(span) })
    }

    /// Takes some elements of a slice. [`From`] takes them all, as one row.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    #[inline]
    pub fn from_slice<T: Element>(slice: &'a mut [T], shape: Shape) -> Result<Self> {
        Ok(Self { grid: Grid::new(T::TYPE, shape, size_of_val(slice))?, ..Self::from(slice) })
    }

    /// The same elements, to read.
    ///
    /// # Errors
    /// Only those of a yielded buffer.
    #[inline]
    pub fn as_tensor(&self) -> Result<Tensor<'_>> {
        Tensor::within(self.span(), self.grid)
    }

    /// The type of the elements.
    #[inline]
    pub fn element_type(&self) -> ElementType {
        self.grid.element
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.grid.len()
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn span(&self) -> &Span {
        match &self.bytes {
            Target::Span(span) => span,
            Target::Slice(view) => view,
        }
    }

    /// What one of the two functions makes of the borrow, and the elements in it.
    pub(crate) fn into_parts<T>(
        self,
        of_span: impl FnOnce(&'a mut Span) -> T,
        of_slice: impl FnOnce(ViewMut<'a>) -> T,
    ) -> (T, Grid) {
        match self.bytes {
            Target::Span(span) => (of_span(span), self.grid),
            Target::Slice(view) => (of_slice(view), self.grid),
        }
    }

    /// The elements, which only [`claim`](Self::claim) or [`check`](Self::check) makes writable.
    #[inline]
    pub(crate) fn raw(&self) -> RawTensor<'_> {
        RawTensor { span: self.span().raw(), grid: &self.grid }
    }

    /// Checks that any of the elements may be written, in any order.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.span().raw().check(self.grid.offset, self.grid.extent)
    }

    /// Checks that the leading `elements` may be overwritten. As with [`RawSpan::claim`], call it
    /// last, and then write them all.
    #[inline]
    pub(crate) fn claim(&mut self, elements: usize) -> Result<()> {
        let Grid { offset, element, .. } = self.grid;
        if elements > self.len() {
            return Err(Error::TooManyElements { elements, capacity: self.len() });
        }
        match &mut self.bytes {
            Target::Span(span) if self.grid.is_dense() => {
                span.claim(offset, elements * element.size())
            }
            _ => self.check(),
        }
    }
}

/// Describes a tensor's elements, without giving access to them.
#[derive(Clone, Copy)]
pub(crate) struct RawTensor<'a> {
    /// Holds `grid`.
    pub(crate) span: &'a RawSpan,
    pub(super) grid: &'a Grid,
}

impl RawTensor<'_> {
    /// The bytes in all the elements.
    #[inline]
    pub(crate) fn byte_len(self) -> usize {
        self.grid.byte_len()
    }

    /// The stream of the elements' bytes, row after row.
    #[inline]
    pub(crate) fn side(self) -> Strided<Chain> {
        Strided::new(self.span.seek(self.grid.offset), self.grid.pattern())
    }

    /// The stream of the row at `index`, which exists and is not empty.
    #[inline]
    pub(super) fn row_side(self, index: usize) -> Strided<Chain> {
        RawTensor { grid: &self.grid.row(index), ..self }.side()
    }

    /// Tells the simulator, if there is one, of an access to the first `len` bytes of the stream.
    #[inline(always)]
    pub(crate) fn announce(self, access: Access, len: usize) {
        if let Some(hook) = self.span.hook() {
            hook.accessed(access, &mut ranges(self.side(), len));
        }
    }

    /// [`announce`](Self::announce) for some rows, which exist and are not empty.
    #[inline(always)]
    pub(super) fn announce_rows(self, access: Access, rows: impl Iterator<Item = usize>) {
        if let Some(hook) = self.span.hook() {
            let len = self.grid.columns * self.grid.element.size();
            hook.accessed(access, &mut rows.flat_map(|row| ranges(self.row_side(row), len)));
        }
    }
}

/// The address ranges of the next `len` bytes of `side`.
fn ranges(mut side: impl Side, mut len: usize) -> impl Iterator<Item = Range<usize>> {
    iter::from_fn(move || {
        let (addr, piece) = (len != 0).then(|| side.piece())?;
        let piece = piece.min(len);
        side.advance(piece);
        len -= piece;
        Some(addr..addr + piece)
    })
}

impl<'a, T: Element> From<&'a [T]> for Tensor<'a> {
    #[inline]
    fn from(slice: &'a [T]) -> Self {
        let bytes = View::from(bytemuck::must_cast_slice::<T, u8>(slice));
        Self { bytes, grid: Grid::dense(T::TYPE, slice.len()) }
    }
}

impl<'a, T: Element> From<&'a mut [T]> for TensorMut<'a> {
    #[inline]
    fn from(slice: &'a mut [T]) -> Self {
        let grid = Grid::dense(T::TYPE, slice.len());
        Self { bytes: Target::Slice(bytemuck::must_cast_slice_mut::<T, u8>(slice).into()), grid }
    }
}

impl RawTensor<'_> {
    fn describe(self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("element_type", &self.grid.element)
            .field("rows", &self.grid.rows)
            .field("columns", &self.grid.columns)
            .field("scope", &self.span.scope())
            .finish()
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw().describe("Tensor", f)
    }
}

impl fmt::Debug for TensorMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw().describe("TensorMut", f)
    }
}

//! Typed, strided borrows of spans and slices.

use core::fmt;

use super::{Element, ElementType, Shape};
use crate::buffer::{Operand, RawOperand, RawSpan, Readable, Span, Writable};
use crate::error::{Error, Result};
use crate::layout::Grid;

/// Elements to read: a [`Shape`] of one [`ElementType`], in a buffer, a view or a slice.
///
/// Elements need no alignment, and one may straddle two segments. The shape may be transposed,
/// repeat a row or a column, or be overlapping windows.
#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    /// All its elements are readable.
    operand: Operand<Readable<'a>>,
    shape: Shape,
}

/// Elements to write: a [`Shape`] of one [`ElementType`], in a buffer, a view or a slice.
///
/// No operation changes a byte between its elements. Besides the errors that it lists, each can
/// give [`Error::Lost`] or [`Error::Yielded`] on a buffer whose VTCM has been yielded; a copy or a
/// fill that leaves no gap rewrites lost contents.
pub struct TensorMut<'a> {
    operand: Operand<Writable<'a>>,
    shape: Shape,
}

impl<'a> Tensor<'a> {
    /// Sees the bytes of `span` as elements.
    ///
    /// # Errors
    /// [`Error::ShapeOverflow`] or [`Error::OutOfBounds`];
    /// [`Error::Lost`] or [`Error::Yielded`] on a buffer whose VTCM has been yielded.
    #[inline(always)]
    pub fn new(span: &'a Span, element: ElementType, shape: Shape) -> Result<Self> {
        Ok(Self { operand: Operand::source(Readable::Span(span), element, shape)?, shape })
    }

    /// Takes some elements of a slice. [`From`] takes them all, as one row.
    ///
    /// # Errors
    /// [`Error::ShapeOverflow`] or [`Error::OutOfBounds`].
    #[inline(always)]
    pub fn from_slice<T: Element>(slice: &'a [T], shape: Shape) -> Result<Self> {
        let bytes = Readable::View(bytemuck::must_cast_slice::<T, u8>(slice).into());
        Ok(Self { operand: Operand::source(bytes, T::TYPE, shape)?, shape })
    }

    #[inline]
    fn readable(operand: Operand<Readable<'a>>, shape: Shape) -> Result<Self> {
        operand.raw().check_all().map(|()| Self { operand, shape })
    }

    /// The type of the elements.
    #[inline]
    pub fn element_type(&self) -> ElementType {
        self.raw().grid.element
    }

    /// The shape that it was made with.
    #[inline]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.raw().grid.len()
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub(crate) fn into_operand(self) -> Operand<Readable<'a>> {
        self.operand
    }

    /// A copy of what [`raw`](Self::raw) refers to.
    #[inline(always)]
    pub(crate) fn parts(&self) -> (RawSpan, Grid) {
        self.operand.parts()
    }

    /// The elements, all of which are readable.
    #[inline]
    pub(crate) fn raw(&self) -> RawOperand<'_> {
        self.operand.raw()
    }
}

impl<'a> TensorMut<'a> {
    /// Sees the bytes of `span` as elements.
    ///
    /// # Errors
    /// [`Error::ShapeOverflow`], [`Error::ShapeOverlaps`] or [`Error::OutOfBounds`].
    #[inline(always)]
    pub fn new(span: &'a mut Span, element: ElementType, shape: Shape) -> Result<Self> {
        Ok(Self { operand: Operand::new(Writable::Span(span), element, shape)?, shape })
    }

    /// Takes some elements of a slice. [`From`] takes them all, as one row.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    #[inline(always)]
    pub fn from_slice<T: Element>(slice: &'a mut [T], shape: Shape) -> Result<Self> {
        Ok(Self { operand: Self::from(slice).operand.reshaped(0, T::TYPE, shape)?, shape })
    }

    /// The same elements, to read.
    ///
    /// # Errors
    /// Only those of a yielded buffer.
    #[inline]
    pub fn as_tensor(&self) -> Result<Tensor<'_>> {
        Tensor::readable(self.operand.borrow(), self.shape)
    }

    /// The type of the elements.
    #[inline]
    pub fn element_type(&self) -> ElementType {
        self.raw().grid.element
    }

    /// The shape that it was made with.
    #[inline]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.raw().grid.len()
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub(crate) fn into_operand(self) -> Operand<Writable<'a>> {
        self.operand
    }

    /// The elements, which are writable only after [`claim`](Self::claim) or a check of them all.
    #[inline]
    pub(crate) fn raw(&self) -> RawOperand<'_> {
        self.operand.raw()
    }

    /// Checks that the leading `elements` may be overwritten. Call it last, and then write them all.
    #[inline(always)]
    pub(crate) fn claim(&mut self, elements: usize) -> Result<()> {
        if elements > self.len() {
            return Err(Error::TooManyElements { elements, capacity: self.len() });
        }
        self.operand.claim(0, elements * self.element_type().size())
    }
}

impl<'a, T: Element> From<&'a [T]> for Tensor<'a> {
    #[inline]
    fn from(slice: &'a [T]) -> Self {
        Self { shape: Shape::vector(slice.len()), operand: Operand::of_slice(slice) }
    }
}

impl<'a, T: Element> From<&'a mut [T]> for TensorMut<'a> {
    #[inline]
    fn from(slice: &'a mut [T]) -> Self {
        Self { shape: Shape::vector(slice.len()), operand: Operand::of_mut_slice(slice) }
    }
}

fn describe(name: &str, tensor: RawOperand<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.debug_struct(name)
        .field("element_type", &tensor.grid.element)
        .field("rows", &tensor.grid.rows)
        .field("columns", &tensor.grid.columns)
        .field("scope", &tensor.span.scope())
        .finish()
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("Tensor", self.raw(), f)
    }
}

impl fmt::Debug for TensorMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("TensorMut", self.raw(), f)
    }
}

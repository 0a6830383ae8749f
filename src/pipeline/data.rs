//! The memory that an operand lies in.

use core::fmt;
use core::marker::PhantomData;

use crate::buffer::{Buffer, RawSpan, Span, View, ViewMut};
use crate::dma::Flushed;
use crate::element::Element;
use crate::lease::Holdings;
use crate::pool::Lock;

/// A buffer that a pipeline has borrowed mutably, and so can yield.
pub(super) trait Resident: Holdings {
    fn span(&self) -> &Span;
}

impl<L: Lock> Resident for Buffer<'_, L> {
    fn span(&self) -> &Span {
        self
    }
}

/// A borrowed span. If it has an owner, a yield may change which of its bytes are valid.
pub(super) struct Memory<'a> {
    pub(super) span: RawSpan,
    pub(super) owner: Option<&'a mut dyn Resident>,
}

/// Where an input's elements are: a slice of them, or the bytes of a buffer, span, view or
/// [`Flushed`] memory.
///
/// Give a VTCM buffer by `&mut` if the pipeline is to yield: it can then list it.
pub struct InputData<'a, T> {
    pub(super) memory: Memory<'a>,
    pub(super) is_flushed: bool,
    elements: PhantomData<&'a [T]>,
}

/// Where an output's elements go: as for [`InputData`], but borrowed mutably.
pub struct OutputData<'a, T> {
    pub(super) memory: Memory<'a>,
    elements: PhantomData<&'a mut [T]>,
}

impl<'a, T> InputData<'a, T> {
    fn new(span: RawSpan, owner: Option<&'a mut dyn Resident>) -> Self {
        Self { memory: Memory { span, owner }, is_flushed: false, elements: PhantomData }
    }
}

impl<'a, T> OutputData<'a, T> {
    fn new(span: RawSpan, owner: Option<&'a mut dyn Resident>) -> Self {
        Self { memory: Memory { span, owner }, elements: PhantomData }
    }
}

impl<'a, T: Element> From<&'a [T]> for InputData<'a, T> {
    fn from(slice: &'a [T]) -> Self {
        View::from(bytemuck::must_cast_slice::<T, u8>(slice)).into()
    }
}

impl<'a, T> From<View<'a>> for InputData<'a, T> {
    fn from(view: View<'a>) -> Self {
        Self::new(*view.raw(), None)
    }
}

impl<'a, T> From<Flushed<'a>> for InputData<'a, T> {
    fn from(flushed: Flushed<'a>) -> Self {
        Self { is_flushed: flushed.is_in_ddr, ..flushed.bytes.into() }
    }
}

impl<'a, T> From<&'a Span> for InputData<'a, T> {
    fn from(span: &'a Span) -> Self {
        Self::new(*span.raw(), None)
    }
}

impl<'a, T, L: Lock> From<&'a Buffer<'_, L>> for InputData<'a, T> {
    fn from(buffer: &'a Buffer<'_, L>) -> Self {
        Self::new(*buffer.raw(), None)
    }
}

impl<'a, T, L: Lock> From<&'a mut Buffer<'_, L>> for InputData<'a, T> {
    fn from(buffer: &'a mut Buffer<'_, L>) -> Self {
        Self::new(*buffer.raw(), Some(buffer))
    }
}

impl<'a, T: Element> From<&'a mut [T]> for OutputData<'a, T> {
    fn from(slice: &'a mut [T]) -> Self {
        ViewMut::from(bytemuck::must_cast_slice_mut::<T, u8>(slice)).into()
    }
}

impl<'a, T> From<ViewMut<'a>> for OutputData<'a, T> {
    fn from(view: ViewMut<'a>) -> Self {
        Self::new(*view.raw(), None)
    }
}

impl<'a, T> From<&'a mut Span> for OutputData<'a, T> {
    fn from(span: &'a mut Span) -> Self {
        Self::new(*span.raw(), None)
    }
}

impl<'a, T, L: Lock> From<&'a mut Buffer<'_, L>> for OutputData<'a, T> {
    fn from(buffer: &'a mut Buffer<'_, L>) -> Self {
        Self::new(*buffer.raw(), Some(buffer))
    }
}

impl<T> fmt::Debug for InputData<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "InputData({} B of {:?})", self.memory.span.len(), self.memory.span.scope())
    }
}

impl<T> fmt::Debug for OutputData<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OutputData({} B of {:?})", self.memory.span.len(), self.memory.span.scope())
    }
}

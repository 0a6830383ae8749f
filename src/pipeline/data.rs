//! The memory that an operand lies in.

use core::fmt;
use core::marker::PhantomData;

use crate::buffer::{Buffer, RawSpan, Span, View, ViewMut};
use crate::dma::Flushed;
use crate::element::Element;
use crate::executor::Operand;
use crate::lease::Resident;
use crate::pool::Lock;

/// A borrowed span. If it has an owner, a yield may change which of its bytes are valid.
pub(super) struct Borrowed<'a> {
    pub(super) span: RawSpan,
    pub(super) owner: Option<&'a mut dyn Resident>,
    pub(super) is_flushed: bool,
    /// If it is a schedule's whole operand, the runner that lent it. Otherwise 0.
    pub(super) lender: usize,
}

/// Where an input's elements are: a slice of them, or the bytes of a buffer, span, view or
/// [`Flushed`] memory, or a schedule's [`Operand`].
///
/// Give a VTCM buffer by `&mut` if the pipeline is to yield: it can then list it.
pub struct InputData<'a, T> {
    pub(super) memory: Borrowed<'a>,
    elements: PhantomData<&'a [T]>,
}

/// Where an output's elements go: as for [`InputData`], but borrowed mutably.
pub struct OutputData<'a, T> {
    pub(super) memory: Borrowed<'a>,
    elements: PhantomData<&'a mut [T]>,
}

impl<'a, T> InputData<'a, T> {
    fn new(span: RawSpan, owner: Option<&'a mut dyn Resident>) -> Self {
        Self {
            memory: Borrowed { span, owner, is_flushed: false, lender: 0 },
            elements: PhantomData,
        }
    }
}

impl<'a, T> OutputData<'a, T> {
    fn new(span: RawSpan, owner: Option<&'a mut dyn Resident>) -> Self {
        Self {
            memory: Borrowed { span, owner, is_flushed: false, lender: 0 },
            elements: PhantomData,
        }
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
        let mut data = Self::from(flushed.bytes);
        data.memory.is_flushed = flushed.is_in_ddr;
        data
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

impl<'a, 'step: 'a, T> From<Operand<'step>> for InputData<'a, T> {
    fn from(operand: Operand<'step>) -> Self {
        Self { memory: OutputData::<T>::from(operand).memory, elements: PhantomData }
    }
}

impl<'a, 'step: 'a, T> From<Operand<'step>> for OutputData<'a, T> {
    fn from(operand: Operand<'step>) -> Self {
        let mut data = Self::new(*operand.view.raw(), None);
        data.memory.lender = operand.runner;
        data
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

//! The two sides of a copy, and what can become one.
#![expect(unsafe_code)]

use core::marker::PhantomData;
use core::ops::Deref;
use core::{fmt, mem};

use super::lent::Loan;
use super::side::Selection;
use super::{Flushed, Lendable, Lent};
use crate::buffer::{Buffer, Operand, Readable, Span, View, ViewMut, Writable};
use crate::element::ElementType;
use crate::error::Result;
use crate::layout::Shape;
use crate::pool::Lock;
use crate::tensor::{Tensor, TensorMut, bf16, f16};

/// What a copy reads: a slice, buffer, span, view or [`Tensor`] that is borrowed for `'env`, or
/// [`Lent`] or [`Flushed`] memory. A tensor gives the bytes of its elements: DMA converts nothing, and refuses
/// two tensors of different types.
///
/// [`Queue::copy`](super::Queue::copy) converts those itself. Name this type to pick bytes:
///
/// ```
/// # use vtcm::dma::{Descriptor, Dma, Engine, Source};
/// # let mut ring = [Descriptor::EMPTY; 4];
/// # let mut dma = Dma::new(Engine::software(), &mut ring)?;
/// use vtcm::tensor::{ElementType, Shape};
///
/// let (matrix, mut tile) = (*b"abcdefghijklmnop", [0; 4]);
/// let middle = Shape::matrix(2, 2).with_pitch(4).with_offset(5);
/// let source = Source::from(&matrix).shaped(ElementType::U8, middle)?;
/// dma.scope(|queue| queue.copy(&mut tile, source, 4))?;
/// assert_eq!(&tile, b"fgjk");
/// # Ok::<(), vtcm::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Source<'loan, 'env> {
    /// Its span is borrowed for `'loan` if it is lent, and else for `'env`.
    pub(super) bytes: Selection<'loan, Readable<'loan>>,
    /// Whether it is known to be DDR, and no cache line holds a write to it.
    pub(super) is_flushed: bool,
    env: PhantomData<&'env [u8]>,
}

/// What a copy writes: as a [`Source`], but borrowed mutably.
pub struct Target<'loan, 'env> {
    /// Its span is borrowed for `'loan` if it is lent, and else for `'env`.
    pub(super) bytes: Selection<'loan, Writable<'loan>>,
    env: PhantomData<&'env mut [u8]>,
}

macro_rules! selectors {
    () => {
        /// Leaves out the next `offset` of its bytes.
        #[inline(always)]
        #[must_use]
        pub fn at(mut self, offset: usize) -> Self {
            self.bytes.skipped = self.bytes.skipped.saturating_add(offset);
            self
        }

        /// Takes the elements of `shape` from the memory, in place of any earlier shape. It starts
        /// after the bytes that [`at`](Self::at) has left out. This gives a strided view of [`Lent`]
        /// memory without waiting for it.
        ///
        /// # Errors
        /// Those of [`TensorMut::new`], or [`ShapedTwice`](super::DmaError::ShapedTwice).
        #[inline(always)]
        pub fn shaped(self, element: ElementType, shape: Shape) -> Result<Self> {
            Ok(Self { bytes: self.bytes.shaped(element, shape)?, ..self })
        }
    };
}

impl<'loan, 'env> Source<'loan, 'env> {
    selectors!();

    #[inline(always)]
    fn new(bytes: Selection<'loan, Readable<'loan>>) -> Self {
        Self { bytes, is_flushed: false, env: PhantomData }
    }

    #[inline(always)]
    fn borrowed(operand: Operand<Readable<'env>>, is_typed: bool) -> Self {
        // SAFETY: only the lifetime changes, and the result cannot outlive `'env`.
        let operand =
            unsafe { mem::transmute::<Operand<Readable<'_>>, Operand<Readable<'_>>>(operand) };
        Self::new(Selection::new(operand, is_typed, None))
    }
}

impl<'loan, 'env> Target<'loan, 'env> {
    selectors!();

    #[inline(always)]
    fn borrowed(operand: Operand<Writable<'env>>, is_typed: bool) -> Self {
        // SAFETY: only the lifetime changes, and the result cannot outlive `'env`.
        let operand =
            unsafe { mem::transmute::<Operand<Writable<'_>>, Operand<Writable<'_>>>(operand) };
        Self { bytes: Selection::new(operand, is_typed, None), env: PhantomData }
    }
}

impl<'env> From<View<'env>> for Source<'_, 'env> {
    #[inline(always)]
    fn from(view: View<'env>) -> Self {
        Self::borrowed(Operand::whole(Readable::View(view)), false)
    }
}

impl<'env> From<ViewMut<'env>> for Target<'_, 'env> {
    #[inline(always)]
    fn from(view: ViewMut<'env>) -> Self {
        Self::borrowed(Operand::whole(Writable::View(view)), false)
    }
}

impl<'env> From<Flushed<'env>> for Source<'_, 'env> {
    #[inline(always)]
    fn from(flushed: Flushed<'env>) -> Self {
        Self { is_flushed: flushed.is_in_ddr, ..flushed.bytes.into() }
    }
}

impl<'env> From<Tensor<'env>> for Source<'_, 'env> {
    #[inline(always)]
    fn from(tensor: Tensor<'env>) -> Self {
        Self::borrowed(tensor.into_operand(), true)
    }
}

impl<'env> From<TensorMut<'env>> for Target<'_, 'env> {
    #[inline(always)]
    fn from(tensor: TensorMut<'env>) -> Self {
        Self::borrowed(tensor.into_operand(), true)
    }
}

impl<'loan, T: Lendable> From<&'loan Lent<'_, T>> for Source<'loan, '_> {
    #[inline(always)]
    fn from(lent: &'loan Lent<'_, T>) -> Self {
        let loan: &'loan Loan<'loan> = &lent.loan;
        Self::new(Selection::new(
            Operand::whole(Readable::Span(lent.memory.span())),
            false,
            Some(loan),
        ))
    }
}

impl<'loan, T: Lendable> From<&'loan mut Lent<'_, T>> for Target<'loan, '_> {
    #[inline(always)]
    fn from(lent: &'loan mut Lent<'_, T>) -> Self {
        let operand = Operand::whole(Writable::Span(lent.memory.span_mut()));
        Self { bytes: Selection::new(operand, false, Some(&lent.loan)), env: PhantomData }
    }
}

macro_rules! from_spans {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<'env, $($generics)*> From<&'env $type> for Source<'_, 'env> {
            #[inline(always)]
            fn from(span: &'env $type) -> Self {
                Self::borrowed(Operand::whole(Readable::Span(span)), false)
            }
        }

        impl<'env, $($generics)*> From<&'env mut $type> for Target<'_, 'env> {
            #[inline(always)]
            fn from(span: &'env mut $type) -> Self {
                Self::borrowed(Operand::whole(Writable::Span(span)), false)
            }
        }
    )+};
}

from_spans!([] Span, [] ViewMut<'_>, [L: Lock] Buffer<'_, L>);

macro_rules! from_slices {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<'env, $($generics)*> From<&'env $type> for Source<'_, 'env> {
            #[inline(always)]
            fn from(bytes: &'env $type) -> Self {
                View::from(&bytes[..]).into()
            }
        }

        impl<'env, $($generics)*> From<&'env mut $type> for Target<'_, 'env> {
            #[inline(always)]
            fn from(bytes: &'env mut $type) -> Self {
                ViewMut::from(&mut bytes[..]).into()
            }
        }
    )+};
}

from_slices!([][u8], [const N: usize] [u8; N]);

/// What [`Queue::copy_all`](super::Queue::copy_all) reads: all that converts into a [`Source`], and
/// slices and arrays of any element type.
//
// `From` cannot take those: it would turn `&[7; 64]`, in a program that means bytes, into `i32`s.
pub trait IntoSource<'loan, 'env> {
    /// Converts it.
    fn into_source(self) -> Source<'loan, 'env>;
}

/// What [`Queue::copy_all`](super::Queue::copy_all) writes: as for [`IntoSource`].
pub trait IntoTarget<'loan, 'env> {
    /// Converts it.
    fn into_target(self) -> Target<'loan, 'env>;
}

impl<'loan, 'env, S: Into<Source<'loan, 'env>>> IntoSource<'loan, 'env> for S {
    #[inline(always)]
    fn into_source(self) -> Source<'loan, 'env> {
        self.into()
    }
}

impl<'loan, 'env, T: Into<Target<'loan, 'env>>> IntoTarget<'loan, 'env> for T {
    #[inline(always)]
    fn into_target(self) -> Target<'loan, 'env> {
        self.into()
    }
}

macro_rules! from_elements {
    ($($element:ty),+) => {$(
        from_elements!(@ [] [$element]);
        from_elements!(@ [const N: usize] [$element; N]);
    )+};
    (@ [$($generics:tt)*] $type:ty) => {
        impl<'loan, 'env, $($generics)*> IntoSource<'loan, 'env> for &'env $type {
            #[inline(always)]
            fn into_source(self) -> Source<'loan, 'env> {
                Tensor::from(&self[..]).into()
            }
        }

        impl<'loan, 'env, $($generics)*> IntoTarget<'loan, 'env> for &'env mut $type {
            #[inline(always)]
            fn into_target(self) -> Target<'loan, 'env> {
                TensorMut::from(&mut self[..]).into()
            }
        }
    };
}

from_elements!(i8, u16, i16, u32, i32, i64, f16, bf16, f32, f64);

impl<B: Deref<Target = Span>> fmt::Debug for Selection<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} B of {:?}", self.len(), self.operand.raw().span.scope())
    }
}

impl fmt::Debug for Source<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.bytes).finish()
    }
}

impl fmt::Debug for Target<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Target").field(&self.bytes).finish()
    }
}

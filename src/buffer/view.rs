//! Borrowed parts of buffers, and plain slices seen the same way.
#![expect(unsafe_code)]

use core::fmt;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

use super::span::{exclusive, shared};
use super::{RawSpan, Span};
use crate::error::Result;
use crate::hook::Access;

/// A shared borrow of part of a buffer, or of a slice. It dereferences to a [`Span`].
#[derive(Clone, Copy)]
pub struct View<'a> {
    raw: RawSpan,
    borrow: PhantomData<&'a [u8]>,
}

/// A mutable borrow of part of a buffer, or of a slice. It dereferences to a [`Span`].
///
/// ```
/// # let device = vtcm::sim::Device::v68();
/// # let pool = device.pool();
/// let mut buffer = pool.alloc(vtcm::Layout::segmented(4, 2048)?)?;
/// let (mut head, mut tail) = buffer.split_at_mut(3000)?;
/// head.fill(1)?;
/// tail.copy_from(&head, 3000)?;
/// # Ok::<(), vtcm::Error>(())
/// ```
pub struct ViewMut<'a> {
    raw: RawSpan,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> View<'a> {
    /// # Safety
    /// [`Span`]'s invariant 1 holds for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(raw: RawSpan) -> Self {
        Self { raw, borrow: PhantomData }
    }

    /// The bytes before `mid` and the rest, each for the whole of this borrow.
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds).
    #[inline]
    pub fn split_at(self, mid: usize) -> Result<(Self, Self)> {
        let (head, tail) = (self.raw.part(0, mid)?, self.raw.range(mid..)?);
        Ok((Self { raw: head, ..self }, Self { raw: tail, ..self }))
    }

    /// [`Span::as_slice`], for the whole of this borrow.
    ///
    /// # Errors
    /// [`NotContiguous`](crate::Error::NotContiguous).
    #[inline]
    pub fn into_slice(self) -> Result<&'a [u8]> {
        let addr = self.raw.contiguous()?;
        self.raw.announce(Access::Lend, 0, self.len());
        // SAFETY: these are the view's bytes, borrowed for `'a`.
        Ok(unsafe { shared(addr..addr + self.len()) })
    }
}

impl<'a> ViewMut<'a> {
    /// # Safety
    /// Both of [`Span`]'s invariants hold for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(raw: RawSpan) -> Self {
        Self { raw, borrow: PhantomData }
    }

    /// The bytes before `mid` and the rest, each for the whole of this borrow.
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds).
    #[inline]
    pub fn split_at(self, mid: usize) -> Result<(Self, Self)> {
        let (head, tail) = (self.raw.part(0, mid)?, self.raw.range(mid..)?);
        Ok((Self { raw: head, borrow: PhantomData }, Self { raw: tail, borrow: PhantomData }))
    }

    /// [`Span::as_mut_slice`], for the whole of this borrow.
    ///
    /// # Errors
    /// [`NotContiguous`](crate::Error::NotContiguous).
    #[inline]
    pub fn into_slice(self) -> Result<&'a mut [u8]> {
        let addr = self.raw.contiguous()?;
        self.raw.announce(Access::LendMut, 0, self.len());
        // SAFETY: these are the view's bytes, borrowed mutably for `'a`, and the view is consumed.
        Ok(unsafe { exclusive(addr..addr + self.len()) })
    }
}

impl<'a> From<&'a [u8]> for View<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        let raw = RawSpan::slice(bytes.as_ptr().expose_provenance(), bytes.len());
        Self { raw, borrow: PhantomData }
    }
}

impl<'a> From<&'a mut [u8]> for ViewMut<'a> {
    #[inline]
    fn from(bytes: &'a mut [u8]) -> Self {
        let raw = RawSpan::slice(bytes.as_mut_ptr().expose_provenance(), bytes.len());
        Self { raw, borrow: PhantomData }
    }
}

impl<'a> From<ViewMut<'a>> for View<'a> {
    #[inline]
    fn from(view: ViewMut<'a>) -> Self {
        Self { raw: view.raw, borrow: PhantomData }
    }
}

impl Deref for View<'_> {
    type Target = Span;

    #[inline(always)]
    fn deref(&self) -> &Span {
        // SAFETY: promised when the view was made.
        unsafe { Span::from_raw(&self.raw) }
    }
}

impl Deref for ViewMut<'_> {
    type Target = Span;

    #[inline(always)]
    fn deref(&self) -> &Span {
        // SAFETY: promised when the view was made.
        unsafe { Span::from_raw(&self.raw) }
    }
}

impl DerefMut for ViewMut<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Span {
        // SAFETY: promised when the view was made.
        unsafe { Span::from_raw_mut(&mut self.raw) }
    }
}

impl fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Span::fmt(self, f)
    }
}

impl fmt::Debug for ViewMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Span::fmt(self, f)
    }
}

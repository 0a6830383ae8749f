//! A borrowed stream of bytes, and its slices and views.
#![expect(unsafe_code)]

use core::ops::{Range, RangeBounds};
use core::{fmt, iter, ptr, slice};

use super::{Chain, RawSpan, View, ViewMut};
use crate::error::Result;
use crate::hook::Access;
use crate::layout::{Pieces, Scope};

/// A stream of bytes that may lie in many segments: to a [`Buffer`](crate::Buffer) what `[u8]` is
/// to a `Vec`.
///
/// Buffers, [`View`]s and [`ViewMut`]s all dereference to it, so a function that takes `&Span` or
/// `&mut Span` works on any of them, in either scope.
///
/// Besides the errors that it lists, every operation can give [`Error::Lost`](crate::Error::Lost)
/// or [`Error::Yielded`](crate::Error::Yielded) on a buffer whose VTCM has been yielded.
//
// Invariants:
// 1. While `&Span` lives, the nodes of its chain are unchanged, and its valid bytes are
//    initialised, readable through exposed provenance, and written by nobody.
// 2. While `&mut Span` lives, all its bytes are also writable and accessed by nobody else, unless
//    it is yielded.
#[repr(C)]
pub struct Span {
    raw: RawSpan,
    /// Being unsized stops `mem::swap` from moving a span out of the borrow that guards it.
    _unsized: [()],
}

// SAFETY: a span acts as `[u8]`. The cells that it reads in its nodes change only when their
// buffer shrinks or is freed, which needs the span's borrow to have ended.
unsafe impl Send for RawSpan {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawSpan {}

impl Span {
    /// # Safety
    /// Invariant 1 holds while `raw` is borrowed.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(raw: &RawSpan) -> &Self {
        let fat = ptr::slice_from_raw_parts(ptr::from_ref(raw).cast::<()>(), 0);
        // SAFETY: `Span` is a `repr(C)` `RawSpan` followed by nothing.
        unsafe { &*(fat as *const Self) }
    }

    /// # Safety
    /// Both invariants hold while `raw` is borrowed.
    #[inline(always)]
    pub(crate) unsafe fn from_raw_mut(raw: &mut RawSpan) -> &mut Self {
        let fat = ptr::slice_from_raw_parts_mut(ptr::from_mut(raw).cast::<()>(), 0);
        // SAFETY: as in `from_raw`.
        unsafe { &mut *(fat as *mut Self) }
    }

    #[inline(always)]
    pub(crate) fn raw(&self) -> &RawSpan {
        &self.raw
    }

    /// See [`RawSpan::claim`].
    #[inline(always)]
    pub(crate) fn claim(&mut self, offset: usize, len: usize) -> Result<()> {
        self.raw.claim(offset, len)
    }

    /// The number of bytes, padding excluded. For a buffer, its capacity.
    #[inline]
    pub fn len(&self) -> usize {
        self.raw.len()
    }

    /// Whether there are no bytes, which is never so for a whole buffer.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The kind of memory that the bytes are in. A view of a plain slice counts as DDR.
    #[inline]
    pub fn scope(&self) -> Scope {
        self.raw.scope()
    }

    /// Borrows the bytes in `range`.
    ///
    /// Takes time linear in the scattered blocks before the range, so constant in a buffer that
    /// is one block.
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds) or [`ReversedRange`](crate::Error::ReversedRange).
    #[inline]
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<View<'_>> {
        // SAFETY: the bytes are part of `self`, which the view borrows.
        self.raw.range(range).map(|raw| unsafe { View::from_raw(raw) })
    }

    /// Borrows the bytes in `range` mutably.
    ///
    /// # Errors
    /// As for [`view`](Self::view).
    #[inline]
    pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_>> {
        // SAFETY: the bytes are part of `self`, which the view borrows mutably.
        self.raw.range(range).map(|raw| unsafe { ViewMut::from_raw(raw) })
    }

    /// Borrows the bytes before `mid` and the rest as two views, which can go to two threads.
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds).
    #[inline]
    pub fn split_at_mut(&mut self, mid: usize) -> Result<(ViewMut<'_>, ViewMut<'_>)> {
        self.view_mut(..)?.split_at(mid)
    }

    /// All the bytes as one slice.
    ///
    /// # Errors
    /// [`NotContiguous`](crate::Error::NotContiguous). A flat buffer and any part of one segment
    /// are always contiguous; several segments may or may not be.
    #[inline]
    pub fn as_slice(&self) -> Result<&[u8]> {
        self.view(..)?.into_slice()
    }

    /// All the bytes as one mutable slice.
    ///
    /// # Errors
    /// As for [`as_slice`](Self::as_slice).
    #[inline]
    pub fn as_mut_slice(&mut self) -> Result<&mut [u8]> {
        self.view_mut(..)?.into_slice()
    }

    /// The address of all the bytes, for a kernel to keep: TVM's `T*`.
    ///
    /// It stays good until the buffer is shrunk or dropped. Use it only while VTCM is not yielded,
    /// and no slice or view of the bytes is live.
    ///
    /// # Errors
    /// As for [`as_slice`](Self::as_slice).
    #[inline]
    pub fn as_mut_ptr(&mut self) -> Result<*mut u8> {
        let addr = self.raw.contiguous()?;
        self.raw.announce(Access::Expose, 0, self.len());
        Ok(ptr::with_exposed_provenance_mut(addr))
    }

    /// The bytes in order, as the fewest slices possible: adjacent segments come as one.
    ///
    /// # Errors
    /// Only those of a yielded buffer.
    #[inline]
    pub fn pieces(&self) -> Result<impl Iterator<Item = &[u8]> + Send> {
        self.slices(usize::MAX)
    }

    /// The bytes in order, as the fewest mutable slices possible.
    ///
    /// # Errors
    /// Only those of a yielded buffer.
    #[inline]
    pub fn pieces_mut(&mut self) -> Result<impl Iterator<Item = &mut [u8]> + Send> {
        self.slices_mut(usize::MAX)
    }

    /// The addresses of the [pieces](Self::pieces), in order. It borrows no byte, so it also works
    /// on a buffer that is yielded or lost.
    #[inline]
    pub fn addresses(&self) -> impl Iterator<Item = Range<usize>> {
        self.raw.pieces()
    }

    /// Declares these bytes to be the region of an HVX gather or scatter, which must lie in one
    /// page of VTCM. The simulator checks that; elsewhere this compiles to nothing.
    ///
    /// [`Layout::within`](crate::Layout::within) gets such a region.
    #[inline]
    pub fn declare_gather_region(&self) {
        self.raw.announce(Access::Gather, 0, self.len());
    }

    /// The pieces, cut after every `limit` bytes, which is not zero.
    #[inline]
    pub(crate) fn slices(&self, limit: usize) -> Result<impl Iterator<Item = &[u8]> + Send> {
        let mut ranges = self.lend(Access::Lend, limit)?;
        // SAFETY: invariant 1, for as long as `self` is borrowed.
        Ok(iter::from_fn(move || ranges.next().map(|range| unsafe { shared(range) })))
    }

    /// The pieces, cut after every `limit` bytes, which is not zero.
    #[inline]
    pub(crate) fn slices_mut(
        &mut self,
        limit: usize,
    ) -> Result<impl Iterator<Item = &mut [u8]> + Send> {
        let mut ranges = self.lend(Access::LendMut, limit)?;
        // SAFETY: invariant 2, for as long as `self` is borrowed, and the ranges are disjoint.
        Ok(iter::from_fn(move || ranges.next().map(|range| unsafe { exclusive(range) })))
    }

    #[inline]
    fn lend(&self, access: Access, limit: usize) -> Result<SliceRanges> {
        self.raw.check(0, self.len())?;
        self.raw.announce(access, 0, self.len());
        Ok(SliceRanges { pieces: self.raw.pieces(), limit })
    }
}

/// The ranges of a span that is lent as slices.
struct SliceRanges {
    pieces: Pieces<Chain>,
    limit: usize,
}

// SAFETY: as for `RawSpan`, of which this is a part.
unsafe impl Send for SliceRanges {}

impl SliceRanges {
    #[inline]
    fn next(&mut self) -> Option<Range<usize>> {
        self.pieces.next_within(self.limit)
    }
}

/// # Safety
/// `range` is within a span that is borrowed for `'a`.
#[inline(always)]
pub(super) unsafe fn shared<'a>(range: Range<usize>) -> &'a [u8] {
    let len = range.end - range.start;
    // SAFETY: invariant 1. No span's address is null, even at its end.
    unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(range.start), len) }
}

/// # Safety
/// `range` is within a span that is borrowed mutably for `'a`, and is lent only once.
#[inline(always)]
pub(super) unsafe fn exclusive<'a>(range: Range<usize>) -> &'a mut [u8] {
    let len = range.end - range.start;
    // SAFETY: invariant 2. No span's address is null, even at its end.
    unsafe { slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(range.start), len) }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Span").field("len", &self.len()).field("scope", &self.scope()).finish()
    }
}

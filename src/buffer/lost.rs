//! Giving up a buffer's contents, and making lost bytes usable again.
//!
//! A buffer's valid bytes are always a prefix of it, so one comparison checks any access.
#![expect(unsafe_code)]

use core::fmt;
use core::ops::{Deref, DerefMut, RangeBounds};
use core::ptr::NonNull;

use super::{Buffer, Span, ViewMut};
use crate::error::Result;
use crate::pool::Lock;

impl<L: Lock> Buffer<'_, L> {
    /// Gives up the contents, so that a yield does not save them. Like lost contents, they give
    /// [`Lost`](crate::Error::Lost) until they are rewritten or [revived](Span::revive).
    pub fn discard(&mut self) {
        if !self.raw().is_yielded() {
            // SAFETY: it was held already.
            unsafe { self.set_held(Some(0)) };
        }
    }
}

impl Span {
    /// Makes lost bytes usable again without writing them, for a kernel's output or scratch. As in
    /// a new buffer, they are unspecified. It takes constant time.
    ///
    /// # Errors
    /// [`Yielded`](crate::Error::Yielded).
    #[inline]
    pub fn revive(&mut self) -> Result<()> {
        self.claim(0, self.len())
    }

    /// Borrows the bytes in `range` to overwrite them, even if they are lost. Any call that writes
    /// a span can then reload a buffer chunk by chunk, from the front.
    ///
    /// ```
    /// # use vtcm::{Layout, View};
    /// # let device = vtcm::sim::Device::v68();
    /// # let pool = device.pool();
    /// let mut weights = pool.alloc(Layout::flat(4096)?)?;
    /// weights.discard();
    /// for offset in [0, 2048] {
    ///     weights.rewrite(offset..)?.copy_from(&View::from(&[7; 2048][..]), 2048)?;
    /// }
    /// assert_eq!(weights.as_slice()?, [7; 4096]);
    /// # Ok::<(), vtcm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`view`](Self::view), but [`Lost`](crate::Error::Lost) only if bytes before `range`
    /// are lost.
    #[inline(always)]
    pub fn rewrite(&mut self, range: impl RangeBounds<usize>) -> Result<Rewrite<'_>> {
        let (offset, len) = self.raw().bounds(range)?;
        // SAFETY: the bytes are part of `self`, which stays borrowed mutably.
        let part = unsafe { ViewMut::from_raw(self.raw().part_as_is(offset, len)?) };
        let has_lost = part.raw().valid() != len;
        Ok(Rewrite { part, owner: has_lost.then(|| self.into()), offset })
    }
}

/// Part of a span that may have lost bytes, from [`Span::rewrite`]. It dereferences to a [`Span`].
///
/// When it is dropped, the bytes that were written through it count as valid in the whole span.
pub struct Rewrite<'a> {
    part: ViewMut<'a>,
    /// Borrowed mutably for `'a`, and touched only on drop. There is none if no byte was lost.
    owner: Option<NonNull<Span>>,
    offset: usize,
}

/// A view has no lost bytes.
impl<'a> From<ViewMut<'a>> for Rewrite<'a> {
    #[inline(always)]
    fn from(part: ViewMut<'a>) -> Self {
        Self { part, owner: None, offset: 0 }
    }
}

// SAFETY: it acts as a `&mut Span`.
unsafe impl Send for Rewrite<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Rewrite<'_> {}

impl Drop for Rewrite<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(mut owner) = self.owner {
            // SAFETY: the owner is borrowed for `'a`. Only a yielded one refuses, and then nothing was
            // written.
            _ = unsafe { owner.as_mut() }.claim(self.offset, self.part.raw().valid());
        }
    }
}

impl Deref for Rewrite<'_> {
    type Target = Span;

    #[inline(always)]
    fn deref(&self) -> &Span {
        &self.part
    }
}

impl DerefMut for Rewrite<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Span {
        &mut self.part
    }
}

impl fmt::Debug for Rewrite<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Span::fmt(self, f)
    }
}

//! Slices of elements, in place of bytes.

use core::ops::Range;

use super::{Buffer, Span};
use crate::element::Element;
use crate::error::{CastError, Result};
use crate::pool::Lock;

impl Span {
    /// [`as_slice`](Self::as_slice), as elements.
    ///
    /// # Errors
    /// Those of `as_slice`, or a [`CastError`].
    #[inline]
    pub fn as_slice_of<T: Element>(&self) -> Result<&[T]> {
        self.as_slice().and_then(elements)
    }

    /// [`as_mut_slice`](Self::as_mut_slice), as elements.
    ///
    /// # Errors
    /// Those of `as_mut_slice`, or a [`CastError`].
    #[inline]
    pub fn as_mut_slice_of<T: Element>(&mut self) -> Result<&mut [T]> {
        self.as_mut_slice().and_then(elements_mut)
    }

    /// [`pieces`](Self::pieces), as elements.
    ///
    /// # Errors
    /// Those of `pieces`, or a [`CastError`] for any piece.
    #[inline]
    pub fn pieces_of<T: Element>(&self) -> Result<impl Iterator<Item = &[T]> + Send> {
        self.raw().pieces().try_for_each(check::<T>)?;
        Ok(self.pieces()?.map_while(|piece| elements(piece).ok()))
    }

    /// [`pieces_mut`](Self::pieces_mut), as elements.
    ///
    /// # Errors
    /// Those of `pieces_mut`, or a [`CastError`] for any piece.
    #[inline]
    pub fn pieces_mut_of<T: Element>(&mut self) -> Result<impl Iterator<Item = &mut [T]> + Send> {
        self.raw().pieces().try_for_each(check::<T>)?;
        Ok(self.pieces_mut()?.map_while(|piece| elements_mut(piece).ok()))
    }
}

impl<L: Lock> Buffer<'_, L> {
    /// [`segment`](Self::segment), as elements.
    ///
    /// ```
    /// # let device = vtcm::sim::Device::v68();
    /// # let pool = device.pool();
    /// let mut rows = pool.alloc(vtcm::Layout::segmented(3, 8)?)?;
    /// rows.segments_mut_of::<f32>()?.for_each(|row| row.fill(1.5));
    /// assert_eq!(rows.segment_of::<f32>(2)?, [1.5, 1.5]);
    /// # Ok::<(), vtcm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `segment`, or a [`CastError`].
    #[inline]
    pub fn segment_of<T: Element>(&self, index: usize) -> Result<&[T]> {
        self.segment(index).and_then(elements)
    }

    /// [`segment_mut`](Self::segment_mut), as elements.
    ///
    /// # Errors
    /// Those of `segment_mut`, or a [`CastError`].
    #[inline]
    pub fn segment_mut_of<T: Element>(&mut self, index: usize) -> Result<&mut [T]> {
        self.segment_mut(index).and_then(elements_mut)
    }

    /// [`segments`](Self::segments), as elements.
    ///
    /// # Errors
    /// Those of `segments`, or a [`CastError`] for any segment.
    #[inline]
    pub fn segments_of<T: Element>(&self) -> Result<impl Iterator<Item = &[T]> + Send> {
        self.check_segments::<T>()?;
        Ok(self.segments()?.map_while(|segment| elements(segment).ok()))
    }

    /// [`segments_mut`](Self::segments_mut), as elements.
    ///
    /// # Errors
    /// Those of `segments_mut`, or a [`CastError`] for any segment.
    #[inline]
    pub fn segments_mut_of<T: Element>(&mut self) -> Result<impl Iterator<Item = &mut [T]> + Send> {
        self.check_segments::<T>()?;
        Ok(self.segments_mut()?.map_while(|segment| elements_mut(segment).ok()))
    }

    #[inline]
    fn check_segments<T>(&self) -> Result<()> {
        check::<T>(0..self.segment_len())?;
        if self.raw().rules().align() >= align_of::<T>() {
            return Ok(());
        }
        self.raw().pieces().try_for_each(check::<T>)
    }
}

/// Checks that the bytes at these addresses are whole, aligned elements.
#[inline(always)]
fn check<T>(bytes: Range<usize>) -> Result<()> {
    let (addr, len, size, align) = (bytes.start, bytes.len(), size_of::<T>(), align_of::<T>());
    if !len.is_multiple_of(size) {
        Err(CastError::PartialElement { len, size }.into())
    } else if len != 0 && !addr.is_multiple_of(align) {
        Err(CastError::Misaligned { addr, align }.into())
    } else {
        Ok(())
    }
}

#[inline(always)]
pub(crate) fn elements<T: Element>(bytes: &[u8]) -> Result<&[T]> {
    check::<T>(bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len())?;
    // After the check, only an empty slice can fail.
    Ok(bytemuck::try_cast_slice(bytes).unwrap_or_default())
}

#[inline(always)]
pub(crate) fn elements_mut<T: Element>(bytes: &mut [u8]) -> Result<&mut [T]> {
    check::<T>(bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len())?;
    Ok(bytemuck::try_cast_slice_mut(bytes).unwrap_or_default())
}

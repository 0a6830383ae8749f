//! Copies and fills.
//!
//! Each has a fast path for bytes in the first piece, small enough to inline, and a call that
//! walks runs for everything else.
#![expect(unsafe_code)]

use super::{Chain, Span, copy_chains};
use crate::arch;
use crate::error::Result;
use crate::hook::Access;
use crate::layout::{Flat, Runs};
use crate::rows::{Rows, Run};

impl Span {
    /// Copies all of `src` to the leading bytes. No other byte changes.
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds) if `src` is the longer.
    #[inline]
    pub fn copy_from_slice(&mut self, src: &[u8]) -> Result<()> {
        self.write_at(0, src)
    }

    /// Fills `dst` from the leading bytes.
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds) if `dst` is the longer.
    #[inline]
    pub fn copy_to_slice(&self, dst: &mut [u8]) -> Result<()> {
        self.read_at(0, dst)
    }

    /// Copies all of `src` to the bytes from `offset` on.
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds).
    #[inline]
    pub fn write_at(&mut self, offset: usize, src: &[u8]) -> Result<()> {
        let Some(dst) = self.raw().direct(offset, src.len()) else {
            return self.write_runs(offset, src);
        };
        self.raw().announce(Access::Write, offset, src.len());
        // SAFETY: `direct` found the bytes in bounds, and a mutable borrow excludes `src`.
        unsafe { arch::copy(dst, src.as_ptr().expose_provenance(), src.len(), true) };
        Ok(())
    }

    /// Fills `dst` from the bytes from `offset` on.
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds).
    #[inline]
    pub fn read_at(&self, offset: usize, dst: &mut [u8]) -> Result<()> {
        let raw = self.raw();
        let Some(src) = raw.direct(offset, dst.len()) else {
            return self.read_runs(offset, dst);
        };
        raw.announce(Access::Read, offset, dst.len());
        // SAFETY: `direct` found the bytes in bounds, and `dst` is borrowed mutably.
        unsafe {
            arch::copy(dst.as_mut_ptr().expose_provenance(), src, dst.len(), raw.is_cached())
        };
        Ok(())
    }

    /// Copies the leading `len` bytes of `src` to the leading bytes, whatever the two layouts.
    ///
    /// For offsets, copy between views:
    ///
    /// ```
    /// # use vtcm::{Layout, Scope};
    /// # let device = vtcm::sim::Device::v68();
    /// # let pool = device.pool();
    /// let weights = pool.alloc_in(Scope::Ddr, Layout::flat(10_000)?)?;
    /// let mut tiles = pool.alloc(Layout::segmented(4, 2048)?)?;
    /// tiles.copy_from(&weights, 5000)?;
    /// tiles.view_mut(5000..)?.copy_from(&weights.view(8000..)?, 2000)?;
    /// # Ok::<(), vtcm::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds) if either side is shorter than `len`.
    #[inline]
    pub fn copy_from(&mut self, src: &Span, len: usize) -> Result<()> {
        let (Some(to), Some(from)) = (self.raw().direct(0, len), src.raw().direct(0, len)) else {
            return self.copy_runs(src, len);
        };
        src.raw().announce(Access::Read, 0, len);
        self.raw().announce(Access::Write, 0, len);
        // SAFETY: `direct` found both in bounds, and a mutable borrow excludes `src`.
        unsafe { arch::copy(to, from, len, src.raw().is_cached()) };
        Ok(())
    }

    /// Sets every byte to `byte`. Padding is left alone.
    ///
    /// # Errors
    /// Only that of a yielded buffer.
    #[inline]
    pub fn fill(&mut self, byte: u8) -> Result<()> {
        let len = self.len();
        let Some(addr) = self.raw().direct(0, len) else {
            return self.fill_runs(byte);
        };
        self.raw().announce(Access::Write, 0, len);
        // SAFETY: `direct` found the bytes in bounds, and they are borrowed mutably.
        unsafe { arch::fill_rows(Rows { addr, pitch: len }, byte, len, 1) };
        Ok(())
    }

    #[inline(never)]
    fn write_runs(&mut self, offset: usize, src: &[u8]) -> Result<()> {
        let (addr, len) = (src.as_ptr().expose_provenance(), src.len());
        if len == 0 {
            return self.raw().check_overwrite(offset, 0);
        }
        self.claim(offset, len)?;
        self.raw().announce(Access::Write, offset, len);
        // SAFETY: `claim` found the bytes in bounds, and a mutable borrow excludes `src`.
        unsafe { copy_chains(&self.raw().seek(offset), &Chain::flat(addr, len), len, true) };
        Ok(())
    }

    #[inline(never)]
    fn read_runs(&self, offset: usize, dst: &mut [u8]) -> Result<()> {
        let (raw, addr, len) = (self.raw(), dst.as_mut_ptr().expose_provenance(), dst.len());
        raw.check(offset, len)?;
        raw.announce(Access::Read, offset, len);
        if len != 0 {
            // SAFETY: `check` found the bytes in bounds, and `dst` is borrowed mutably.
            unsafe {
                copy_chains(&Chain::flat(addr, len), &raw.seek(offset), len, raw.is_cached())
            };
        }
        Ok(())
    }

    #[inline(never)]
    fn copy_runs(&mut self, src: &Span, len: usize) -> Result<()> {
        let from = src.raw();
        if len == 0 {
            return self.raw().check_overwrite(0, 0);
        }
        from.check(0, len)?;
        self.claim(0, len)?;
        from.announce(Access::Read, 0, len);
        self.raw().announce(Access::Write, 0, len);
        // SAFETY: both sides are in bounds, and a mutable borrow excludes `src`.
        unsafe { copy_chains(&self.raw().start(), &from.start(), len, from.is_cached()) };
        Ok(())
    }

    #[inline(never)]
    fn fill_runs(&mut self, byte: u8) -> Result<()> {
        let len = self.len();
        self.claim(0, len)?;
        self.raw().announce(Access::Write, 0, len);
        for Run { dst, len, count, .. } in Runs::new(Flat(0), self.raw().start(), len) {
            // SAFETY: the span's bytes are borrowed mutably, and no run is empty.
            unsafe { arch::fill_rows(dst, byte, len, count) };
        }
        Ok(())
    }
}

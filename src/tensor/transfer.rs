//! Copying and converting between tensors.
#![expect(unsafe_code)]

use super::{ElementType, Tensor, TensorMut};
use crate::arch::{self, Converter, ReadAhead};
use crate::buffer::{Chain, RawOperand, copy_chains, copy_runs};
use crate::error::Result;
use crate::hook::Access;
use crate::layout::{Elements, Runs, Side, Strided};
use crate::rows::{Rows, Run};

impl TensorMut<'_> {
    /// Copies all of `src` to the leading elements, [converting](super#conversion) each if the two
    /// types differ.
    ///
    /// Both sides are taken row after row, so their shapes need not match.
    ///
    /// # Errors
    /// [`TooManyElements`](crate::Error::TooManyElements) if `src` has more elements than `self`.
    pub fn copy_from(&mut self, src: &Tensor<'_>) -> Result<()> {
        let count = src.len();
        self.claim(count)?;
        let (dst, src) = (self.raw(), src.raw());
        src.announce(Access::Read, src.grid.byte_len());
        dst.announce(Access::Write, count * dst.grid.element.size());
        // SAFETY: a tensor is readable, `claim` succeeded, and a mutable borrow excludes `src`.
        unsafe {
            if dst.grid.element == src.grid.element && dst.grid.is_dense() && src.grid.is_dense() {
                let (to, from) = (dst.span.seek(dst.grid.offset), src.span.seek(src.grid.offset));
                copy_chains(&to, &from, src.grid.byte_len(), src.span.is_cached());
            } else {
                Transfer::new(dst, src).run(&mut dst.side(), &mut src.side(), count);
            }
        }
        Ok(())
    }
}

/// How elements get from one tensor to another.
pub(super) struct Transfer {
    to: ElementType,
    from: ElementType,
    cached: bool,
}

impl Transfer {
    #[inline]
    pub(super) fn new(dst: RawOperand<'_>, src: RawOperand<'_>) -> Self {
        Self { to: dst.grid.element, from: src.grid.element, cached: src.span.is_cached() }
    }

    /// # Safety
    /// The next `count` elements of `src` are readable, those of `dst` are writable, and none
    /// overlaps another.
    #[inline]
    pub(super) unsafe fn run(
        &self,
        dst: &mut Strided<Chain>,
        src: &mut Strided<Chain>,
        count: usize,
    ) {
        // SAFETY: the elements are accessible and disjoint.
        unsafe {
            if self.to == self.from {
                copy(dst, src, count * self.to.size(), self.cached);
            } else {
                self.convert(dst, src, count);
            }
        }
    }

    /// # Safety
    /// As for [`run`](Self::run).
    #[inline(never)]
    unsafe fn convert(&self, dst: &mut Strided<Chain>, src: &mut Strided<Chain>, mut left: usize) {
        let Self { to, from, cached } = *self;
        let each = Converter::new(to, from);
        let mut dst = Elements::new(dst, to.size_log2(), arch::ALIGNED_ELEMENTS);
        let mut src = Elements::new(src, from.size_log2(), arch::ALIGNED_ELEMENTS);
        while left != 0 {
            if dst.piece().1 == 0 || src.piece().1 == 0 {
                // SAFETY: the caller vouches for the next element of each side.
                unsafe { self.convert_bytewise(each, &mut dst.bytes, &mut src.bytes) };
                left -= 1;
                continue;
            }
            let Some(run) = Runs::new(&mut src, &mut dst, left).next() else { return };
            let Run { len, count, .. } = run;
            let (dst, src) = (dst.in_bytes(run.dst, len), src.in_bytes(run.src, len));
            left -= len * count;
            if len == 1 {
                // SAFETY: a run holds whole, aligned elements that the caller vouches for.
                unsafe { each.run(dst, src, count) };
                continue;
            }
            for row in 0..count {
                let dst = Rows { addr: dst.addr + row * dst.pitch, pitch: to.size() };
                let src = Rows { addr: src.addr + row * src.pitch, pitch: from.size() };
                // SAFETY: as above.
                unsafe {
                    if !arch::convert_vectors((dst.addr, to), (src.addr, from), len, cached) {
                        each.run(dst, src, len);
                    }
                }
            }
        }
    }

    /// Converts one element that straddles two segments, or that a kernel cannot address.
    ///
    /// # Safety
    /// As for [`run`](Self::run), with one element; `each` converts between the two types.
    #[cold]
    unsafe fn convert_bytewise(&self, each: Converter, dst: &mut impl Side, src: &mut impl Side) {
        let (mut before, mut after) = (0u64, 0u64);
        let rows = |word: *mut u64| Rows { addr: word.expose_provenance(), pitch: 0 };
        let (before, after) = (rows(&raw mut before), rows(&raw mut after));
        // SAFETY: the caller vouches for the sides' bytes, and a `u64` holds any element, aligned.
        unsafe {
            (0..self.from.size()).for_each(|i| *byte(before.addr + i) = *next_byte(src));
            each.run(after, before, 1);
            (0..self.to.size()).for_each(|i| *next_byte(dst) = *byte(after.addr + i));
        }
    }
}

fn byte(addr: usize) -> *mut u8 {
    core::ptr::with_exposed_provenance_mut(addr)
}

fn next_byte(side: &mut impl Side) -> *mut u8 {
    let (addr, _) = side.piece();
    side.advance(1);
    byte(addr)
}

/// # Safety
/// The next `len` bytes of `src` are readable, those of `dst` are writable, and none is in both.
#[inline(never)]
pub(super) unsafe fn copy(
    dst: &mut Strided<Chain>,
    src: &mut Strided<Chain>,
    len: usize,
    cached: bool,
) {
    // Only adjacent bytes are sure to be wanted.
    let (addr, adjacent) = src.piece();
    let ahead = ReadAhead::new(addr, if cached { adjacent.min(len) } else { 0 });
    // SAFETY: the runs pair accessible, disjoint bytes.
    unsafe { copy_runs(Runs::new(src, dst, len), ahead, cached) }
}

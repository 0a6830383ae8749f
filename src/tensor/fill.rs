//! Filling a tensor with one element.
#![expect(unsafe_code)]

use super::{Element, ElementType, TensorMut};
use crate::arch::{self, FillPattern, rolled};
use crate::buffer::Chain;
use crate::error::Result;
use crate::hook::Access;
use crate::layout::{Flat, Runs, Strided};
use crate::rows::{Rows, Run};

impl TensorMut<'_> {
    /// Sets every element to `value`, [converted](super#conversion) to the tensor's type.
    ///
    /// # Errors
    /// Only those of a yielded buffer.
    #[inline]
    pub fn fill<T: Element>(&mut self, value: T) -> Result<()> {
        self.fill_with(fill_pattern(self.element_type(), value))
    }

    fn fill_with(&mut self, pattern: FillPattern) -> Result<()> {
        self.claim(self.len())?;
        let dst = self.raw();
        dst.announce(Access::Write, dst.grid.byte_len());
        // SAFETY: `claim` succeeded, and the tensor is borrowed mutably.
        unsafe { fill(dst.side(), pattern, dst.grid.byte_len()) };
        Ok(())
    }
}

/// `value` as an `element`, repeated.
#[inline]
pub(crate) fn fill_pattern<T: Element>(element: ElementType, value: T) -> FillPattern {
    let mut converted = 0u64;
    let mut addr = (&raw const value).expose_provenance();
    // SAFETY: `value` is a `T`, and a `u64` holds any element, aligned.
    unsafe {
        // Converting would change the bits of a signalling NaN.
        if element != T::TYPE {
            let from = (addr, T::TYPE);
            addr = (&raw mut converted).expose_provenance();
            arch::convert_any((addr, element), from, 1);
        }
        FillPattern::of_element(addr, element.size())
    }
}

/// # Safety
/// The next `len` bytes of `dst` are writable.
#[inline(never)]
pub(super) unsafe fn fill(dst: Strided<Chain>, pattern: FillPattern, len: usize) {
    // The source's addresses are the positions in the stream, which say where in the pattern it is.
    for Run { src, dst, len, count } in Runs::new(Flat(0), dst, len) {
        let first = pattern.after(src.addr);
        let (calls, rows) =
            if count == 1 || first.after(len).0 == first.0 { (1, count) } else { (count, 1) };
        for call in rolled(0..calls) {
            let dst = Rows { addr: dst.addr + call * dst.pitch, ..dst };
            // SAFETY: the caller vouches for the run.
            unsafe { arch::repeat_rows(dst, first.after(call * len), len, rows) };
        }
    }
}

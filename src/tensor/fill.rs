//! Filling a tensor with one element.
#![expect(unsafe_code)]

use super::{Element, ElementType, TensorMut};
use crate::arch::{self, FillPattern, rolled};
use crate::buffer::RawOperand;
use crate::error::Result;
use crate::hook::Access;
use crate::layout::{Axes, Flat, Runs, Strided};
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
        unsafe { fill(dst, pattern) };
        Ok(())
    }
}

/// `value` as an `element`, repeated.
#[inline]
pub(crate) fn fill_pattern<T: Element>(element: ElementType, value: T) -> FillPattern {
    if T::TYPE == ElementType::F64 {
        return arch::pattern_nearest(element, bytemuck::try_cast(value).unwrap_or_default());
    }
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
/// The elements are writable.
#[inline(never)]
unsafe fn fill(dst: RawOperand<'_>, pattern: FillPattern) {
    let (total, size) = (dst.grid.byte_len(), dst.grid.element.size());
    let axes @ Axes { lens: [unit, count, lines], steps: [[_, step, _]] } = dst.grid.spacing();
    if let (Some(addr), 1) = (dst.addr(), lines) {
        let rows = Rows { addr, pitch: if count == 1 { unit } else { step } };
        // SAFETY: these are all the elements, and an address means that there are some.
        return unsafe { arch::repeat_rows(rows, pattern, unit, count) };
    }
    // The source's addresses are the positions in the stream, which say where in the pattern it is.
    for Run { src, dst, len, count } in Runs::new(Flat(0), Strided::new(dst.start(), axes), total) {
        // SAFETY: the caller vouches for the run.
        unsafe {
            if (src.addr | len) & (size - 1) == 0 {
                arch::repeat_rows(dst, pattern, len, count);
            } else {
                fill_cut(dst, pattern.after(src.addr), len, count);
            }
        }
    }
}

/// For rows that start or end inside an element, each going on where the last one stopped.
///
/// # Safety
/// As for [`arch::repeat_rows`].
#[cold]
unsafe fn fill_cut(dst: Rows, pattern: FillPattern, len: usize, count: usize) {
    let (calls, rows) = if pattern.after(len).0 == pattern.0 { (1, count) } else { (count, 1) };
    for call in rolled(0..calls) {
        let dst = Rows { addr: dst.addr + call * dst.pitch, ..dst };
        // SAFETY: these are the caller's rows.
        unsafe { arch::repeat_rows(dst, pattern.after(call * len), len, rows) };
    }
}

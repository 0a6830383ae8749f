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
    let mut word = 0u64;
    let to = Rows { addr: (&raw mut word).expose_provenance(), pitch: 0 };
    let from = Rows { addr: (&raw const value).expose_provenance(), pitch: 0 };
    // SAFETY: `value` is a `T`, and a `u64` holds any element, aligned.
    unsafe {
        // Converting would change the bits of a signalling NaN.
        if element == T::TYPE {
            arch::copy_elements(to, from, element.size(), 1);
        } else {
            arch::convert_any((to.addr, element), (from.addr, T::TYPE), 1);
        }
    }
    let copies = match element.size() {
        1 => 0x0101_0101_0101_0101,
        2 => 0x0001_0001_0001_0001,
        4 => 0x0000_0001_0000_0001,
        _ => 1,
    };
    FillPattern(u64::from_le(word) * copies)
}

/// # Safety
/// The next `len` bytes of `dst` are writable.
#[inline(never)]
pub(super) unsafe fn fill(dst: Strided<Chain>, pattern: FillPattern, len: usize) {
    let is_one_byte = pattern.after(1).0 == pattern.0;
    // The source's addresses are the positions in the stream, which say where in the pattern it is.
    for Run { src, dst, len, count } in Runs::new(Flat(0), dst, len) {
        let first = pattern.after(src.addr);
        let word = first.0.to_le();
        let element = Rows { addr: (&raw const word).expose_provenance(), pitch: 0 };
        let rows_alike = count == 1 || first.after(len).0 == first.0;
        // SAFETY: the caller vouches for the run, and `word` is as long as the rows copied from it.
        unsafe {
            if rows_alike && len <= size_of_val(&word) {
                arch::copy_spaced(dst, element, len, count, false);
                continue;
            }
            if is_one_byte {
                arch::fill_rows(dst, first.0 as u8, len, count);
                continue;
            }
            for row in rolled(0..count) {
                arch::repeat(dst.addr + row * dst.pitch, first.after(row * len), len);
            }
        }
    }
}

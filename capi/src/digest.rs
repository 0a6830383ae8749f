//! A short hash, to notice that something of the caller's has changed between two calls.

use core::{ptr, slice};

use vtcm::Span;

/// A rotation and a multiplication for each word.
#[derive(Default)]
pub(crate) struct Digest(usize);

impl Digest {
    #[inline(never)]
    pub fn add(&mut self, words: &[usize]) {
        for word in words {
            self.0 = (self.0.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b9);
        }
    }

    /// Adds the bytes of `values`, which have no padding.
    ///
    /// # Safety
    /// Every byte of a `T` is initialised.
    pub unsafe fn add_values<T>(&mut self, values: &[T]) {
        let start = values.as_ptr().expose_provenance();
        // SAFETY: the bytes are borrowed and initialised.
        unsafe { self.add_bytes(start, size_of_val(values)) }
    }

    /// Adds the bytes of `span`, unseen by the simulator, as some may be unwritten.
    pub fn add_span(&mut self, span: &Span) {
        // SAFETY: the span is borrowed, and bytes have no padding.
        span.addresses().for_each(|piece| unsafe {
            #[cfg(not(target_os = "none"))]
            if let Some(copy) = vtcm::sim::copy_past_checker(&piece) {
                return self.add_values(&copy);
            }
            self.add_bytes(piece.start, piece.len())
        });
    }

    /// # Safety
    /// The `len` bytes at `addr` are readable, and their provenance is exposed.
    #[inline(never)]
    unsafe fn add_bytes(&mut self, addr: usize, len: usize) {
        // SAFETY: the bytes are readable, and any bytes are a word.
        let (head, words, tail) = unsafe {
            slice::from_raw_parts(ptr::with_exposed_provenance::<u8>(addr), len).align_to()
        };
        self.add(words);
        head.iter().chain(tail).for_each(|&byte| self.add(&[byte.into()]));
    }

    pub fn value(&self) -> usize {
        self.0
    }
}

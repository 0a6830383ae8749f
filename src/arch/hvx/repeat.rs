//! Fills with elements wider than a byte.

use super::VECTOR;
use super::vector::{rounds, spread, store};
use crate::arch::{FillPattern, scalar};

/// Fills `len` bytes with `pattern`, over and over.
///
/// # Safety
/// The bytes are writable.
#[inline(never)]
pub(crate) unsafe fn repeat(dst: usize, pattern: FillPattern, len: usize) {
    // SAFETY: the range is writable. The first and last stores overlap the aligned ones between
    // them, and none leaves the range.
    unsafe {
        let Some(last) = len.checked_sub(VECTOR) else { return scalar::repeat(dst, pattern, len) };
        let head = dst.wrapping_neg() % VECTOR;
        store::<false>(dst, spread(pattern));
        let aligned = spread(pattern.after(head));
        for i in rounds((len - head) / VECTOR) {
            store::<true>(dst + head + i * VECTOR, aligned);
        }
        store::<false>(dst + last, spread(pattern.after(last)));
    }
}

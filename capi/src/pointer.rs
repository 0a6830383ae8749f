//! Checks what can be checked of a C caller's pointers.

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;
use core::{fmt, ptr, slice};

use crate::status::{Failure, Result, VTCM_ERROR_ARGUMENT};

fn check<T>(pointer: *const T, count: usize) -> Result<()> {
    let len = count.saturating_mul(size_of::<T>());
    if pointer.is_null() || !pointer.is_aligned() {
        Err(Failure::Value(VTCM_ERROR_ARGUMENT, "a pointer", pointer.addr()))
    } else if len > isize::MAX as usize || pointer.addr().checked_add(len).is_none() {
        Err(Failure::Value(VTCM_ERROR_ARGUMENT, "a size", count))
    } else {
        Ok(())
    }
}

/// # Safety
/// `pointer` is null or readable.
pub unsafe fn input<T: Copy>(pointer: *const T) -> Result<T> {
    // SAFETY: the pointer is good unless it is null, which the check rules out.
    check(pointer, 1).map(|()| unsafe { pointer.read() })
}

/// # Safety
/// `pointer` is null, or writable and used by nothing else for `'a`.
pub unsafe fn output<'a, T>(pointer: *mut T) -> Result<&'a mut MaybeUninit<T>> {
    // SAFETY: the pointer is good unless it is null, which the check rules out.
    check(pointer, 1).map(|()| unsafe { &mut *pointer.cast() })
}

/// An empty array may be null.
///
/// # Safety
/// As for [`output`], for `count` elements.
pub unsafe fn array<'a, T>(pointer: *mut T, count: usize) -> Result<&'a mut [T]> {
    let pointer = if count == 0 { ptr::dangling_mut() } else { pointer };
    // SAFETY: the pointer is good unless it is null, which the check rules out.
    check(pointer, count).map(|()| unsafe { slice::from_raw_parts_mut(pointer, count) })
}

/// # Safety
/// `pointer` is null, or readable for `len` bytes that nothing writes for `'a`.
pub unsafe fn bytes<'a>(pointer: *const c_void, len: usize) -> Result<&'a [u8]> {
    let pointer = if len == 0 { ptr::dangling() } else { pointer.cast::<u8>() };
    // SAFETY: the pointer is good unless it is null, which the check rules out.
    check(pointer, len).map(|()| unsafe { slice::from_raw_parts(pointer, len) })
}

/// Writes as much of `text` as fits in `size` bytes with a terminator.
///
/// # Safety
/// As for [`array`].
pub unsafe fn write_text(to: *mut c_char, size: usize, text: &dyn fmt::Display) -> Result<()> {
    struct Cut<'a>(slice::IterMut<'a, u8>);

    impl fmt::Write for Cut<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            text.bytes().zip(&mut self.0).for_each(|(byte, to)| *to = byte);
            Ok(())
        }
    }

    // SAFETY: `to` is null, or writable for `size` bytes.
    if let Some((last, room)) = unsafe { array(to.cast::<u8>(), size) }?.split_last_mut() {
        let mut cut = Cut(room.iter_mut());
        // Neither the writer nor these texts can fail.
        _ = fmt::write(&mut cut, format_args!("{text}"));
        *cut.0.next().unwrap_or(last) = 0;
    }
    Ok(())
}

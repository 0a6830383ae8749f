//! Checks what can be checked of a C caller's pointers.

use core::ffi::c_char;
use core::mem::MaybeUninit;
use core::{fmt, ptr, slice};

use crate::status::{Failure, Result, VTCM_ERROR_ARGUMENT};

#[inline(always)]
fn check_one<T>(pointer: *const T) -> Result<()> {
    if pointer.is_null() | !pointer.is_aligned() {
        return Err(Failure::Value(VTCM_ERROR_ARGUMENT, "a pointer", pointer.addr()));
    }
    Ok(())
}

#[inline(always)]
fn check<T>(pointer: *const T, count: usize) -> Result<()> {
    let len = count.saturating_mul(size_of::<T>());
    check_one(pointer)?;
    if (len > isize::MAX as usize) | pointer.addr().checked_add(len).is_none() {
        Err(Failure::Value(VTCM_ERROR_ARGUMENT, "a size", count))
    } else {
        Ok(())
    }
}

/// A pointer to `count` elements that is not null. With none, `pointer` may be.
#[inline(always)]
pub fn checked<T>(pointer: *const T, count: usize) -> Result<*const T> {
    let pointer = if count == 0 { ptr::dangling() } else { pointer };
    check(pointer, count).map(|()| pointer)
}

/// # Safety
/// `pointer` is null, or readable and not written for `'a`.
#[inline(always)]
pub unsafe fn borrow<'a, T>(pointer: *const T) -> Result<&'a T> {
    // SAFETY: the pointer is good unless it is null, which the check rules out.
    check_one(pointer).map(|()| unsafe { &*pointer })
}

/// # Safety
/// `pointer` is null or readable.
#[inline(always)]
pub unsafe fn input<T: Copy>(pointer: *const T) -> Result<T> {
    // SAFETY: the pointer is good unless it is null, which the check rules out.
    check_one(pointer).map(|()| unsafe { pointer.read() })
}

/// # Safety
/// `pointer` is null, or writable and used by nothing else for `'a`.
#[inline(always)]
pub unsafe fn output<'a, T>(pointer: *mut T) -> Result<&'a mut MaybeUninit<T>> {
    // SAFETY: the pointer is good unless it is null, which the check rules out.
    check_one(pointer).map(|()| unsafe { &mut *pointer.cast() })
}

/// An empty array may be null.
///
/// # Safety
/// As for [`output`], for `count` elements.
pub unsafe fn array<'a, T>(pointer: *mut T, count: usize) -> Result<&'a mut [T]> {
    // SAFETY: the pointer is good unless it is null, which the check rules out.
    checked(pointer, count).map(|it| unsafe { slice::from_raw_parts_mut(it.cast_mut(), count) })
}

/// An empty table may be null.
///
/// # Safety
/// As for [`borrow`], for `count` elements.
pub unsafe fn table<'a, T>(pointer: *const T, count: usize) -> Result<&'a [T]> {
    // SAFETY: the pointer is good unless it is null, which the check rules out.
    checked(pointer, count).map(|pointer| unsafe { slice::from_raw_parts(pointer, count) })
}

/// Refuses a struct whose `reserved` field is set, so that a later release can give it a meaning.
pub fn check_reserved(reserved: &[usize]) -> Result<()> {
    match reserved.iter().find(|&&word| word != 0) {
        Some(&word) => Err(Failure::Value(VTCM_ERROR_ARGUMENT, "a reserved field", word)),
        None => Ok(()),
    }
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

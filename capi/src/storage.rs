//! Objects in the caller's storage, and handles that are checked before they are trusted.

use core::ffi::c_void;
use core::mem::{self, MaybeUninit};
use core::ops::Range;
use core::{ptr, slice};

use crate::pointer;
use crate::status::{Failure, Result, VTCM_ERROR_HANDLE, VTCM_ERROR_STORAGE, invalid};

pub(crate) const WORD: usize = size_of::<usize>();

/// What is left of the bytes that the caller gave.
pub struct Storage {
    rest: &'static mut [MaybeUninit<u8>],
    start: usize,
    size: usize,
}

impl Storage {
    /// # Safety
    /// The bytes are writable, and are left alone until what is put in them is destroyed.
    pub unsafe fn new(start: *mut c_void, size: usize) -> Result<Self> {
        // SAFETY: the bytes are writable, and left to us.
        Ok(Self { rest: unsafe { pointer::array(start.cast(), size) }?, start: start.addr(), size })
    }

    /// The addresses of all that the caller gave.
    pub fn bounds(&self) -> Range<usize> {
        self.start..self.start + self.size
    }

    /// Insists on the header's size, even where less would do: other targets may need it all.
    pub fn require(&self, words: usize) -> Result<()> {
        let needed = words.saturating_mul(WORD);
        if self.size < needed {
            Err(Failure::Value(VTCM_ERROR_STORAGE, "the size needed", needed))
        } else {
            Ok(())
        }
    }

    /// The address of `len` more bytes at a multiple of `align`, or else null.
    #[inline(never)]
    fn take(&mut self, len: usize, align: usize) -> *mut MaybeUninit<u8> {
        let rest = mem::take(&mut self.rest);
        let padding = rest.as_ptr().addr().wrapping_neg() & (align - 1);
        let parts = rest.get_mut(padding..).and_then(|aligned| aligned.split_at_mut_checked(len));
        parts.map_or(ptr::null_mut(), |(taken, rest)| {
            self.rest = rest;
            taken.as_mut_ptr()
        })
    }

    #[inline(always)]
    fn carve<T>(&mut self, count: usize) -> Result<&'static mut [MaybeUninit<T>]> {
        let start = self.take(count.saturating_mul(size_of::<T>()), align_of::<T>());
        if start.is_null() {
            return Err(Failure::Plain(VTCM_ERROR_STORAGE));
        }
        // SAFETY: these bytes are aligned, hold `count` of `T`, and are given out once.
        Ok(unsafe { slice::from_raw_parts_mut(start.cast(), count) })
    }

    #[inline(always)]
    pub fn one<T>(&mut self) -> Result<&'static mut MaybeUninit<T>> {
        self.carve(1)?.first_mut().ok_or(Failure::Plain(VTCM_ERROR_STORAGE))
    }

    #[inline(always)]
    pub fn many<T>(&mut self, count: usize, make: impl Fn(usize) -> T) -> Result<&'static mut [T]> {
        let items = self.carve(count)?;
        items.iter_mut().enumerate().for_each(|(index, item)| _ = item.write(make(index)));
        // SAFETY: all were just written.
        Ok(unsafe { &mut *(ptr::from_mut(items) as *mut [T]) })
    }

    #[inline(always)]
    pub fn collect<T>(
        &mut self,
        mut values: impl ExactSizeIterator<Item = Result<T>>,
    ) -> Result<&'static mut [T]> {
        let items = self.carve(values.len())?;
        for item in items.iter_mut() {
            item.write(values.next().unwrap_or(Err(Failure::Plain(VTCM_ERROR_STORAGE)))?);
        }
        // SAFETY: all were just written.
        Ok(unsafe { &mut *(ptr::from_mut(items) as *mut [T]) })
    }
}

/// Refuses `bytes` of bookkeeping that meet a pool's `region`, or the VTCM of any other pool. Atomics
/// do not work there, and a buffer or a yield would overwrite them.
#[inline(never)]
pub fn check_outside(bytes: Range<usize>, region: &Range<usize>) -> Result<()> {
    let meets = bytes.start.max(region.start) < bytes.end.min(region.end);
    if meets || vtcm::internal::is_in_live_pool(bytes.start) {
        return Err(invalid("the storage is in VTCM"));
    }
    Ok(())
}

/// An object that C knows by its address.
pub trait Handle: Sized + 'static {
    /// Tells the kinds apart.
    const KIND: usize;
}

/// What a handle really points at. The seal depends on its own address, so a copy does not pass.
#[repr(C)]
pub struct Sealed<T> {
    seal: usize,
    value: T,
}

impl<T: Handle> Sealed<T> {
    #[inline(always)]
    pub fn install(place: &'static mut MaybeUninit<Self>, value: T) -> *mut T {
        let seal = place.as_ptr().addr().wrapping_add(T::KIND);
        ptr::from_mut(place.write(Self { seal, value })).cast()
    }

    /// As [`install`](Self::install), for a value that is too large for the stack.
    ///
    /// # Safety
    /// Unless it fails, `write` initialises the value.
    #[inline(always)]
    pub unsafe fn install_with(
        place: &'static mut MaybeUninit<Self>,
        write: impl FnOnce(*mut T) -> Result<()>,
    ) -> Result<()> {
        let place = Self::unseal(place).as_mut_ptr();
        // SAFETY: the place is writable.
        unsafe {
            write(&raw mut (*place).value)?;
            Ok((&raw mut (*place).seal).write(place.addr().wrapping_add(T::KIND)))
        }
    }

    /// Makes sure that no handle opens whatever was in `place`.
    pub fn unseal(place: &'static mut MaybeUninit<Self>) -> &'static mut MaybeUninit<Self> {
        // SAFETY: the place is writable, and is read only through a handle.
        unsafe { (&raw mut (*place.as_mut_ptr()).seal).write(0) };
        place
    }

    /// # Safety
    /// `handle` is null or points at readable memory, and is not destroyed for `'a`.
    #[inline(always)]
    pub unsafe fn open<'a>(handle: *const T) -> Result<&'a T> {
        let sealed = handle.cast::<Self>();
        // SAFETY: the seal is readable, and only `install` writes a seal that passes.
        unsafe {
            if sealed.is_null()
                || !sealed.is_aligned()
                || (*sealed).seal != sealed.addr().wrapping_add(T::KIND)
            {
                return Err(Failure::Plain(VTCM_ERROR_HANDLE));
            }
            Ok(&(*sealed).value)
        }
    }

    /// # Safety
    /// `handle` came from `install`, and nothing else uses it for `'a`.
    pub unsafe fn value<'a>(handle: *mut T) -> &'a mut T {
        // SAFETY: the handle is installed, and ours alone.
        unsafe { &mut (*handle.cast::<Self>()).value }
    }

    /// # Safety
    /// `handle` has been opened, and nothing borrows it.
    pub unsafe fn destroy(handle: *mut T) {
        let sealed = handle.cast::<Self>();
        // SAFETY: nothing borrows it. With its seal broken, it is never opened again.
        unsafe {
            (*sealed).seal = 0;
            ptr::drop_in_place(&raw mut (*sealed).value);
        }
    }
}

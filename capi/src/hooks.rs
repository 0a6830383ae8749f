//! The lock and the heap that the firmware supplies.

use core::alloc::{GlobalAlloc, Layout};
use core::ffi::c_void;
use core::ptr;
use core::sync::atomic::{AtomicU32, Ordering};

/// Lets threads share a pool. Set both functions, or neither for a pool of one thread.
///
/// It is held only briefly: never twice, and never over a copy or another hook.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_lock {
    /// Waits for the lock, and takes it.
    pub lock: Option<unsafe extern "C" fn(context: *mut c_void)>,
    /// Gives it up.
    pub unlock: Option<unsafe extern "C" fn(context: *mut c_void)>,
    /// Passed to both.
    pub context: *mut c_void,
}

// SAFETY: the hooks exclude other threads, and with no hooks there is only one.
unsafe impl vtcm::Lock for vtcm_lock {
    #[inline(always)]
    fn lock<R>(&self, work: impl FnOnce() -> R) -> R {
        let _guard = self.guard();
        work()
    }
}

/// Holds a lock until it is dropped.
pub(crate) struct Guard<'a>(&'a vtcm_lock);

impl vtcm_lock {
    /// A lock that spins on `word`, which is 0.
    pub(crate) fn spinning(word: &'static AtomicU32) -> Self {
        unsafe extern "C" fn lock(word: *mut c_void) {
            // SAFETY: it is this lock's context.
            while unsafe { AtomicU32::from_ptr(word.cast()) }.swap(1, Ordering::Acquire) != 0 {
                core::hint::spin_loop();
            }
        }
        unsafe extern "C" fn unlock(word: *mut c_void) {
            // SAFETY: it is this lock's context.
            unsafe { AtomicU32::from_ptr(word.cast()) }.store(0, Ordering::Release);
        }
        Self { lock: Some(lock), unlock: Some(unlock), context: word.as_ptr().cast() }
    }

    #[inline(always)]
    pub(crate) fn guard(&self) -> Guard<'_> {
        // SAFETY: the hook takes its own context.
        self.lock.inspect(|lock| unsafe { lock(self.context) });
        Guard(self)
    }
}

impl Drop for Guard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the hook takes its own context.
        self.0.unlock.inspect(|unlock| unsafe { unlock(self.0.context) });
    }
}

/// Where DDR buffers come from. Set both functions, or neither for a pool with no DDR.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_heap {
    /// Returns `size` bytes at a multiple of `align`, which is a power of two, or null.
    pub alloc: Option<
        unsafe extern "C" fn(context: *mut c_void, size: usize, align: usize) -> *mut c_void,
    >,
    /// Takes back a block, with the size that was asked for.
    pub free: Option<unsafe extern "C" fn(context: *mut c_void, block: *mut c_void, size: usize)>,
    /// Passed to both.
    pub context: *mut c_void,
}

// SAFETY: if threads share the pool, its heap is theirs to make safe for that.
unsafe impl Sync for vtcm_heap {}

// SAFETY: the hooks do what their fields say, and a misaligned block is given back.
unsafe impl GlobalAlloc for vtcm_heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(alloc) = self.alloc else { return ptr::null_mut() };
        // SAFETY: the hook takes its own context.
        let block = unsafe { alloc(self.context, layout.size(), layout.align()) }.cast::<u8>();
        // A hook that is plain `malloc` must not lead to vector stores outside the block.
        if block.addr() & (layout.align() - 1) != 0 {
            // SAFETY: it was just allocated with this size.
            unsafe { self.dealloc(block, layout) };
            return ptr::null_mut();
        }
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if let Some(free) = self.free {
            // SAFETY: the block came from `alloc`, with this size.
            unsafe { free(self.context, block.cast(), layout.size()) };
        }
    }
}

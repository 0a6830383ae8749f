//! How a pool is shared.
#![expect(unsafe_code)]

use core::cell::Cell;
use core::marker::PhantomData;

/// Guards a [`Pool`](crate::Pool)'s bookkeeping. A pool is `Sync` if its lock is.
///
/// The lock is held for one placement at a time, never over a copy or the caller's code. Keep it
/// out of VTCM, where Hexagon's atomic instructions are invalid.
///
/// ```
/// use core::sync::atomic::{AtomicBool, Ordering};
///
/// struct SpinLock(AtomicBool);
///
/// // SAFETY: only the thread that set the flag runs, and it releases what it wrote.
/// unsafe impl vtcm::Lock for SpinLock {
///     fn lock<R>(&self, work: impl FnOnce() -> R) -> R {
///         while self.0.swap(true, Ordering::Acquire) {
///             core::hint::spin_loop();
///         }
///         let result = work();
///         self.0.store(false, Ordering::Release);
///         result
///     }
/// }
/// ```
///
/// # Safety
/// No two calls of `work` on one lock may overlap, whether from threads or interrupt handlers,
/// and each must see all that earlier ones wrote.
pub unsafe trait Lock {
    /// Runs `work` with the lock held.
    fn lock<R>(&self, work: impl FnOnce() -> R) -> R;
}

/// The lock of a pool that one thread uses. It costs nothing, and is not `Sync`.
#[derive(Debug, Default)]
pub struct NoLock(PhantomData<Cell<()>>);

// SAFETY: it is not `Sync`, and the pool runs nothing under it that could call it again.
unsafe impl Lock for NoLock {
    #[inline(always)]
    fn lock<R>(&self, work: impl FnOnce() -> R) -> R {
        work()
    }
}

/// Locks with the `critical-section` crate, so that interrupt handlers can share a pool.
#[cfg(feature = "critical-section")]
#[derive(Debug, Default)]
pub struct CriticalSectionLock(());

#[cfg(feature = "critical-section")]
// SAFETY: a critical section excludes all others, with acquire and release ordering.
unsafe impl Lock for CriticalSectionLock {
    #[inline]
    fn lock<R>(&self, work: impl FnOnce() -> R) -> R {
        critical_section::with(|_| work())
    }
}

#[cfg(feature = "std")]
// SAFETY: `work` runs while the guard lives.
unsafe impl Lock for std::sync::Mutex<()> {
    #[inline]
    fn lock<R>(&self, work: impl FnOnce() -> R) -> R {
        let _guard = Self::lock(self).unwrap_or_else(std::sync::PoisonError::into_inner);
        work()
    }
}

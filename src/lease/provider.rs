//! What the firmware supplies.
#![expect(unsafe_code)]

use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering};

/// Gets VTCM from the system, and gives it back.
///
/// A lease calls `acquire` and `release` in turn, starting with `acquire`, and holds nothing when
/// it drops the provider. With Qualcomm's resource manager, they are
/// `HAP_compute_res_acquire_cached` and `HAP_compute_res_release_cached`.
///
/// # Safety
/// From a successful `acquire` to the next `release`, even if the provider is moved or forgotten,
/// the memory is readable, writable, holds some value, and is used by nothing else. So
/// another `acquire` meanwhile must wait, fail, or give other memory.
pub unsafe trait Provider {
    /// Waits for the memory, which should be the same each time.
    ///
    /// # Errors
    /// Any code, which the lease passes on in [`LeaseError::Refused`](super::LeaseError::Refused).
    fn acquire(&self) -> Result<NonNull<[u8]>, i32>;

    /// Lets other clients have the memory.
    ///
    /// # Safety
    /// The caller acquired it, and has stopped using it.
    unsafe fn release(&self);

    /// The flag that the system's release callback sets.
    fn flag(&self) -> &ReleaseFlag;
}

// SAFETY: it is the same provider.
unsafe impl<P: Provider + ?Sized> Provider for &P {
    fn acquire(&self) -> Result<NonNull<[u8]>, i32> {
        P::acquire(self)
    }

    unsafe fn release(&self) {
        // SAFETY: the caller acquired the memory from this provider, and has stopped using it.
        unsafe { P::release(self) }
    }

    fn flag(&self) -> &ReleaseFlag {
        P::flag(self)
    }
}

/// Says that another client wants VTCM. Keep it out of VTCM.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct ReleaseFlag(AtomicBool);

impl ReleaseFlag {
    /// A flag that is not set.
    pub const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    /// All that a release callback should do. Any thread or interrupt handler may call it.
    pub fn set(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    /// Whether another client has asked for the memory since it was last acquired, or has it now.
    #[inline]
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    pub(super) fn clear(&self) {
        self.0.store(false, Ordering::SeqCst);
    }
}

//! Where a pool gets VTCM that other clients share.

use core::ffi::c_void;
use core::ptr::{self, NonNull};

use vtcm::lease::{Provider, ReleaseFlag};

/// Says that another client wants VTCM. A pool refuses one that is in VTCM.
#[repr(C)]
pub struct vtcm_release_flag {
    /// Only the library reads or writes this.
    pub opaque: u8,
}

const _: () = assert!(size_of::<vtcm_release_flag>() == size_of::<ReleaseFlag>());

/// Gets VTCM from the system, and gives it back. A pool calls the two in turn.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_provider {
    /// Waits for the memory, which is the same each time. Returns 0, or any code of its own.
    pub acquire: Option<
        unsafe extern "C" fn(context: *mut c_void, base: *mut *mut c_void, size: *mut usize) -> i32,
    >,
    /// Lets other clients have the memory.
    pub release: Option<unsafe extern "C" fn(context: *mut c_void)>,
    /// What the system's release callback passes to `vtcm_request_release`. It outlives the pool.
    pub wanted: *mut vtcm_release_flag,
    /// Passed to both functions.
    pub context: *mut c_void,
}

impl vtcm_provider {
    pub(crate) fn is_complete(&self) -> bool {
        self.acquire.is_some() && self.release.is_some() && !self.wanted.is_null()
    }
}

// SAFETY: the hooks do what their fields say.
unsafe impl Provider for vtcm_provider {
    fn acquire(&self) -> core::result::Result<NonNull<[u8]>, i32> {
        let (mut base, mut size) = (ptr::null_mut(), 0);
        // SAFETY: the hook takes its own context, and two places to write.
        let code = self
            .acquire
            .map_or(-1, |acquire| unsafe { acquire(self.context, &mut base, &mut size) });
        if code != 0 {
            return Err(code);
        }
        NonNull::new(ptr::slice_from_raw_parts_mut(base.cast(), size)).ok_or_else(|| {
            // SAFETY: it was acquired, and is of no use.
            unsafe { self.release() };
            -1
        })
    }

    unsafe fn release(&self) {
        if let Some(release) = self.release {
            // SAFETY: the hook takes its own context.
            unsafe { release(self.context) };
        }
    }

    fn flag(&self) -> &ReleaseFlag {
        // SAFETY: it is complete, and the flag is one byte that a lease clears before it reads.
        unsafe { &*self.wanted.cast() }
    }
}

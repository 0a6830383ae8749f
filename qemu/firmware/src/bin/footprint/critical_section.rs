//! What `CriticalSectionLock` needs in order to link.

use core::hint::black_box;

use critical_section::{Impl, RawRestoreState};

struct Opaque;

critical_section::set_impl!(Opaque);

// SAFETY: the image is never run.
unsafe impl Impl for Opaque {
    unsafe fn acquire() -> RawRestoreState {
        black_box(0)
    }

    unsafe fn release(state: RawRestoreState) {
        black_box(state);
    }
}

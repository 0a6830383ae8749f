//! An image that is linked and never run. It calls the library with arguments that the optimiser
//! cannot see, and links only if no panic can be reached. Its code is the library's size.
//!
//! With no feature it has the pool, buffers and copies. `footprint-all` adds every public function.
#![no_std]
#![no_main]

/// Makes the linker keep each of these closures.
macro_rules! calls {
    ($($call:expr;)+) => {
        $(core::hint::black_box(&$call as &dyn $crate::Callable<_, _>);)+
    };
}

#[cfg(feature = "footprint-all")]
extern crate alloc;

mod buffers;
#[cfg(feature = "footprint-all")]
mod critical_section;
#[cfg(feature = "footprint-all")]
mod everything;

use core::alloc::{GlobalAlloc, Layout};

/// `Fn`, but with one entry in its vtable, so that each closure is compiled once.
trait Callable<Arguments, R> {
    #[expect(dead_code, reason = "being in a vtable is enough")]
    fn call(&self, arguments: Arguments) -> R;
}

impl<Arguments, R, F: Fn(Arguments) -> R> Callable<Arguments, R> for F {
    fn call(&self, arguments: Arguments) -> R {
        self(arguments)
    }
}

#[unsafe(no_mangle)]
extern "C" fn _start() {
    buffers::keep();
    #[cfg(feature = "footprint-all")]
    everything::keep();
    #[cfg(feature = "footprint-panic")]
    core::hint::black_box(core::hint::black_box(&[0][..])[1]);
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        /// Defined nowhere.
        safe fn a_panic_can_be_reached() -> !;
    }
    a_panic_can_be_reached()
}

/// The feature `alloc` needs one to link. The library never calls it.
#[global_allocator]
static NO_HEAP: NoHeap = NoHeap;

struct NoHeap;

// SAFETY: it refuses every request.
unsafe impl GlobalAlloc for NoHeap {
    unsafe fn alloc(&self, _: Layout) -> *mut u8 {
        core::ptr::null_mut()
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

//! An engine that is the CPU. It walks the same descriptor bytes as the hardware.
#![expect(unsafe_code)]

use core::cell::Cell;

use super::ring::Ring;
use super::split::each_range;
use crate::arch::{self, CacheOp};
use crate::hook::{DmaHook, Move, Pace};
use crate::layout::Run;

#[derive(Default)]
pub(super) struct Software {
    /// The bus address of the descriptor to do next, or 0 when idle.
    next: Cell<u32>,
}

impl Software {
    pub(super) fn append(&self, ring: &Ring<'_>, tail: u32, new: u32) {
        if let Some(tail) = ring.at_bus_address(tail) {
            tail.set_next(new);
        }
        if self.next.get() == 0 {
            self.next.set(new);
        }
    }

    /// Does at most one descriptor, and returns whether the engine has failed.
    ///
    /// # Safety
    /// The memory that the chain names is the engine's.
    pub(super) unsafe fn poll(
        &self,
        ring: &Ring<'_>,
        hook: Option<&dyn DmaHook>,
        blocked: bool,
    ) -> bool {
        let Some(descriptor) = ring.at_bus_address(self.next.get()) else { return false };
        let pace = hook.map_or(Pace::Step, |hook| hook.pace(blocked));
        if pace == Pace::Step {
            let work = descriptor.read();
            match hook {
                Some(hook) => hook.execute(&work),
                // SAFETY: the caller's promise.
                None => unsafe { execute(&work) },
            }
            descriptor.set_done();
            self.next.set(descriptor.next());
        }
        pace == Pace::Fail
    }

    pub(super) fn pause(&self) {
        self.next.set(0);
    }
}

/// # Safety
/// The run is not empty, its source is readable and its destination writable, and they are apart.
unsafe fn execute(work: &Move) {
    let Run { src, dst, len, count } = work.run;
    // SAFETY: the caller's promise. A descriptor does not say whether prefetching would pay.
    unsafe { arch::copy_rows(dst, src, len, count, false) };
    if work.dst_bypass {
        // The bytes must reach DDR, or the invalidate that follows could discard them.
        // SAFETY: they were just written, so they are mapped.
        each_range(dst, len, count, |range| unsafe { arch::maintain(CacheOp::Clean, range) });
    }
}

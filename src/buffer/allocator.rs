//! `Box` and `Vec` in a pool.
#![expect(unsafe_code)]

use core::alloc;
use core::ptr::{self, NonNull};

use allocator_api2::alloc::{AllocError, Allocator};

use super::{Chain, Home, RawSpan};
use crate::hook::Access;
use crate::layout::{Layout, Scope};
use crate::pool::{Lock, Pool};

/// Each allocation is a flat buffer, aligned as its type asks, that no lease can list. Freeing one takes
/// time linear in the pool's blocks.
///
/// The memory must be `'static`, because a value that is leaked could otherwise leave uninitialised
/// padding in a region that goes back to its owner.
// SAFETY: a block stays this pool's, and in its place, until it is freed. The region lasts for ever.
unsafe impl<L: Lock> Allocator for Pool<'static, L> {
    fn allocate(&self, layout: alloc::Layout) -> Result<NonNull<[u8]>, AllocError> {
        let start = if layout.size() == 0 {
            ptr::without_provenance_mut(layout.align())
        } else {
            let flat = Layout::flat(layout.size()).and_then(|flat| flat.align_to(layout.align()));
            let mut buffer = flat.and_then(|flat| self.alloc(flat)).map_err(|_| AllocError)?;
            let start = buffer.as_mut_ptr().map_err(|_| AllocError)?;
            core::mem::forget(buffer);
            start
        };
        NonNull::new(ptr::slice_from_raw_parts_mut(start, layout.size())).ok_or(AllocError)
    }

    unsafe fn deallocate(&self, start: NonNull<u8>, layout: alloc::Layout) {
        let (addr, len) = (start.addr().get(), layout.size());
        if len != 0
            && let Some(head) = self.placement(|placement| placement.block_from(addr))
        {
            let raw = RawSpan::new(Chain::flat(addr, len), len, Scope::Vtcm, self.probe);
            raw.announce(Access::Write, 0, len);
            // SAFETY: the block is the caller's to give back. A value may have left uninitialised
            // bytes in it, which no later buffer may hold.
            unsafe {
                crate::arch::fill_rows(crate::rows::Rows { addr, pitch: len }, 0, len, 1);
                self.free(&raw, Home::Vtcm(head));
            }
        }
    }
}

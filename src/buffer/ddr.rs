//! DDR buffers, each one block of a `GlobalAlloc`.
#![expect(unsafe_code)]

use core::{alloc, ptr};

use super::{Buffer, Home};
use crate::arch::CACHE_ISOLATION;
use crate::error::{Error, Result};
use crate::layout::{Layout, Scope};
use crate::pool::{Lock, Pool};

/// A heap block for `len` bytes that owns whole cache lines, so that cache maintenance on the
/// buffer never touches a neighbour.
fn isolated(len: usize, align: usize) -> Result<alloc::Layout> {
    len.checked_next_multiple_of(CACHE_ISOLATION)
        .and_then(|len| alloc::Layout::from_size_align(len, align.max(CACHE_ISOLATION)).ok())
        .ok_or(Error::HeapExhausted { requested: len })
}

impl<L: Lock> Pool<'_, L> {
    pub(super) fn alloc_ddr(&self, layout: Layout) -> Result<Buffer<'_, L>> {
        let heap = self.heap.ok_or(Error::NoHeap)?;
        let (rules, layout) = (layout.rules(), layout.without_boundary()?);
        let block = isolated(layout.block_len(), layout.align())?;
        let exhausted = Error::HeapExhausted { requested: block.size() };
        if self.probe.hook().is_some_and(|hook| hook.refuses(Scope::Ddr, &layout)) {
            return Err(exhausted);
        }
        // SAFETY: a layout is never empty.
        let start = unsafe { heap.alloc_zeroed(block) };
        if start.is_null() {
            return Err(exhausted);
        }
        // SAFETY: the block is new, zeroed, and holds `layout`.
        Ok(unsafe {
            self.adopt(Scope::Ddr, &layout, rules, start.expose_provenance(), Home::Ddr(block))
        })
    }

    /// # Safety
    /// `block` at `addr` came from this pool's heap, and is never used again.
    #[inline(never)]
    pub(super) unsafe fn free_ddr(&self, addr: usize, block: alloc::Layout) {
        if let Some(heap) = self.heap {
            // SAFETY: the block is the heap's, and unused. The heap cannot change while a buffer borrows the pool.
            unsafe { heap.dealloc(ptr::with_exposed_provenance_mut(addr), block) };
        }
    }

    /// # Safety
    /// `block` at `addr` came from this pool's heap, and `len` is not zero and within it. On
    /// success, only the result is used again.
    pub(super) unsafe fn shrink_ddr(
        &self,
        addr: usize,
        block: alloc::Layout,
        len: usize,
    ) -> Result<(usize, Home)> {
        let heap = self.heap.ok_or(Error::NoHeap)?;
        let smaller = isolated(len, block.align())?;
        let start = ptr::with_exposed_provenance_mut(addr);
        // SAFETY: the block is the heap's, and `smaller` is a valid layout of the same alignment.
        let start = unsafe { heap.realloc(start, block, smaller.size()) };
        if start.is_null() {
            return Err(Error::HeapExhausted { requested: smaller.size() });
        }
        Ok((start.expose_provenance(), Home::Ddr(smaller)))
    }
}

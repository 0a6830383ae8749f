//! Other allocators over a region, each set up as its documentation shows.

use core::alloc::{GlobalAlloc, Layout};
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};

use embedded_alloc::{LlffHeap, TlsfHeap};
use talc::TalcCell;
use talc::source::Manual;

use super::{Heap, Request};

/// Blocks of up to 16 MiB on 32 bits, and as many bins to a power of two as the pool has.
pub type Rlsf<'a> = rlsf::Tlsf<'a, u32, u32, 20, 32>;

pub fn rlsf(region: &mut [u8]) -> Rlsf<'_> {
    let mut heap = Rlsf::new();
    // SAFETY: the benchmarks never read these bytes before writing them again.
    heap.insert_free_block(unsafe { &mut *(ptr::from_mut(region) as *mut [MaybeUninit<u8>]) });
    heap
}

impl Heap for Rlsf<'_> {
    type Block = NonNull<u8>;

    #[inline(always)]
    fn alloc(&mut self, Request { size, align }: Request) -> Option<NonNull<u8>> {
        self.allocate(Layout::from_size_align(size, align).ok()?)
    }

    #[inline(always)]
    unsafe fn free(&mut self, block: &mut NonNull<u8>, request: Request) {
        // SAFETY: the caller's promise.
        unsafe { self.deallocate(*block, request.align) }
    }

    fn address(block: &NonNull<u8>) -> usize {
        block.addr().get()
    }
}

/// A heap that has been given a borrowed region.
pub struct Global<'a, A>(A, PhantomData<&'a mut [u8]>);

pub fn tlsf_heap(region: &mut [u8]) -> Global<'_, TlsfHeap> {
    let heap = TlsfHeap::empty();
    // SAFETY: the heap is new, and borrows the region.
    unsafe { heap.init(region.as_mut_ptr().expose_provenance(), region.len()) };
    Global(heap, PhantomData)
}

pub fn llff_heap(region: &mut [u8]) -> Global<'_, LlffHeap> {
    let heap = LlffHeap::empty();
    // SAFETY: the heap is new, and borrows the region.
    unsafe { heap.init(region.as_mut_ptr().expose_provenance(), region.len()) };
    Global(heap, PhantomData)
}

pub fn talc(region: &mut [u8]) -> Global<'_, TalcCell<Manual>> {
    let heap = TalcCell::new(Manual);
    // SAFETY: the heap borrows the region.
    unsafe { heap.claim(region.as_mut_ptr(), region.len()) }.expect("talc takes the region");
    Global(heap, PhantomData)
}

impl<A: GlobalAlloc> Heap for Global<'_, A> {
    type Block = NonNull<u8>;

    #[inline(always)]
    fn alloc(&mut self, Request { size, align }: Request) -> Option<NonNull<u8>> {
        // SAFETY: no benchmark asks for zero bytes.
        NonNull::new(unsafe { self.0.alloc(Layout::from_size_align(size, align).ok()?) })
    }

    #[inline(always)]
    unsafe fn free(&mut self, block: &mut NonNull<u8>, Request { size, align }: Request) {
        // SAFETY: the caller's promise, so `alloc` has checked this layout.
        unsafe { self.0.dealloc(block.as_ptr(), Layout::from_size_align_unchecked(size, align)) }
    }

    fn address(block: &NonNull<u8>) -> usize {
        block.addr().get()
    }
}

//! The pool and its peers behind one trait, and the requests that all are given. Both the host
//! benchmark and the Hexagon one use it.

mod peers;
mod request;

pub use self::peers::{llff_heap, rlsf, talc, tlsf_heap};
pub use self::request::{GRANULE, LARGE, Request, SMALL};

/// An allocator. Its methods are all that a benchmark counts, so they include making the layout.
pub trait Heap {
    type Block;

    fn alloc(&mut self, request: Request) -> Option<Self::Block>;

    /// # Safety
    /// `block` is this heap's answer to `request`. It is not used again, nor dropped.
    unsafe fn free(&mut self, block: &mut Self::Block, request: Request);

    fn address(block: &Self::Block) -> usize;
}

impl<'pool> Heap for &'pool vtcm::Pool<'pool> {
    type Block = vtcm::Buffer<'pool>;

    #[inline(always)]
    fn alloc(&mut self, Request { size, align }: Request) -> Option<Self::Block> {
        vtcm::Pool::alloc(self, vtcm::Layout::flat(size).ok()?.align_to(align).ok()?).ok()
    }

    #[inline(always)]
    unsafe fn free(&mut self, block: &mut Self::Block, _: Request) {
        // SAFETY: the caller's promise. This is what the end of a buffer's scope does.
        unsafe { core::ptr::drop_in_place(block) }
    }

    fn address(block: &Self::Block) -> usize {
        block.as_slice().unwrap().as_ptr().addr()
    }
}

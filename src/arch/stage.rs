//! Scratch memory on the stack, for data on its way between two kernels.

use core::mem::MaybeUninit;

/// The bytes that a transfer stages at a time. Without HVX a larger stage gains little, and stacks
/// are often small.
pub(crate) const STAGE: usize = if cfg!(target_feature = "hvx-length128b") { 8192 } else { 512 };

/// `LEN` bytes, aligned to a vector.
#[repr(align(128))]
pub(crate) struct Stage<const LEN: usize = STAGE>(MaybeUninit<[u8; LEN]>);

impl<const LEN: usize> Stage<LEN> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    /// The address of the bytes. Only an HVX kernel may read those that were never written.
    #[inline(always)]
    pub(crate) fn addr(&mut self) -> usize {
        let addr = self.0.as_mut_ptr().expose_provenance();
        #[cfg(target_feature = "hvx-length128b")]
        // SAFETY: it does nothing. The compiler must assume that it wrote the bytes, so the spare
        // lanes of a vector loaded from them are arbitrary, and not undefined.
        unsafe {
            core::arch::asm!("// {}", in(reg) addr, options(nostack, preserves_flags));
        }
        addr
    }
}

//! The user-DMA instructions of Hexagon v68 and later. QEMU cannot run them.
//!
//! The sequence is that of hexagon-mlir and llama.cpp. None of these is `nomem`: the engine reads
//! and writes memory behind the compiler's back.

use core::arch::asm;

/// Starts the idle engine on the descriptor at `first`.
///
/// # Safety
/// The chain and the memory that it names stay valid until it is done or [`pause`]d.
#[inline(always)]
pub(crate) unsafe fn start(first: u32) {
    // SAFETY: the caller's promise. The release makes earlier stores visible to the engine.
    unsafe { asm!("release({0}):at", "dmstart({0})", in(reg) first, options(nostack)) }
}

/// Appends the descriptor at `new` to the chain that ends at `tail`, finished or not.
///
/// # Safety
/// As for [`start`], and `tail` is the last descriptor that the engine was given.
#[inline(always)]
pub(crate) unsafe fn link(tail: u32, new: u32) {
    // SAFETY: as in `start`.
    unsafe {
        asm!("release({1}):at", "dmlink({0}, {1})", in(reg) tail, in(reg) new, options(nostack));
    }
}

/// Whether the engine has stopped on an error.
#[inline(always)]
pub(crate) fn has_failed() -> bool {
    const STATE: u32 = 0b11;
    const ERROR: u32 = 2;
    let status: u32;
    // SAFETY: it only reads the engine's status.
    unsafe { asm!("{} = dmpoll", out(reg) status, options(nostack)) };
    status & STATE == ERROR
}

/// Stops the engine, which then touches no memory until the next [`start`].
#[inline(always)]
pub(crate) fn pause() {
    // SAFETY: it only stops transfers, and then waits for this thread's accesses to end.
    unsafe { asm!("{} = dmpause", "syncht", out(reg) _, options(nostack)) };
}

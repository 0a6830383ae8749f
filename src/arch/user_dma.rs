//! The user-DMA instructions of Hexagon v68 and later. Elsewhere they do nothing.
//!
//! The sequence is that of hexagon-mlir and llama.cpp. None of these is `nomem`: the engine reads
//! and writes memory behind the compiler's back.

/// Whether this build has the instructions. The vector level is the only sign of the core's version
/// that the compiler gives.
pub(crate) const AVAILABLE: bool = cfg!(all(feature = "hardware-dma", target_feature = "hvxv68"));

/// Defines a function that is its body where the instructions are [`AVAILABLE`].
macro_rules! where_available {
    ($($(#[$doc:meta])* $visibility:vis [$($signature:tt)+] $body:block else $otherwise:block)+) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[cfg(all(feature = "hardware-dma", target_feature = "hvxv68"))]
        $visibility $($signature)+ $body

        $(#[$doc])*
        #[inline(always)]
        #[cfg(not(all(feature = "hardware-dma", target_feature = "hvxv68")))]
        #[allow(unused_variables)]
        $visibility $($signature)+ $otherwise
    )+};
}

where_available! {
    /// Starts the idle engine on the chain at `first`.
    ///
    /// # Safety
    /// The chain and the memory that it names stay valid until it is done or [`pause`]d.
    pub(crate) [unsafe fn start(first: u32)] {
        // SAFETY: the chain stays valid. The release makes earlier stores visible to the engine.
        unsafe {
            core::arch::asm!("release({0}):at", "dmstart({0})", in(reg) first, options(nostack));
        }
    } else {}

    /// Appends the chain at `first` to the one that ends at `tail`, finished or not.
    ///
    /// # Safety
    /// As for [`start`], and `tail` is the last descriptor that the engine was given.
    pub(crate) [unsafe fn link(tail: u32, first: u32)] {
        // SAFETY: as in `start`.
        unsafe {
            core::arch::asm!(
                "release({1}):at", "dmlink({0}, {1})", in(reg) tail, in(reg) first, options(nostack)
            );
        }
    } else {}

    /// Restarts an engine that a TLB miss has stopped, and returns whether it has failed.
    pub [fn poll() -> bool] {
        const STATE: u32 = 0b11;
        const ERROR: u32 = 2;
        let status: u32;
        // SAFETY: it only reads the engine's status, and lets queued work go on.
        unsafe { core::arch::asm!("{} = dmpoll", out(reg) status, options(nostack)) };
        status & STATE == ERROR
    } else { false }

    /// Stops the engine, which then touches no memory until the next [`start`].
    pub(crate) [fn pause()] {
        // SAFETY: it only stops transfers, and then waits for this thread's accesses to end.
        unsafe { core::arch::asm!("{} = dmpause", "syncht", out(reg) _, options(nostack)) };
    } else {}
}

//! Data-cache maintenance around DMA that bypasses the cache.

use core::ops::Range;

/// What to do to the cache lines of a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CacheOp {
    /// Write dirty lines back.
    Clean,
    /// Write dirty lines back, then drop every line.
    CleanInvalidate,
    /// Drop every line. Whether dirty ones are written back first is not known.
    Invalidate,
}

/// Applies `op` to every line that holds a byte of `range`, and waits for it to take effect.
///
/// # Safety
/// `range` is mapped. For [`CacheOp::Invalidate`], no line of it holds a write that matters.
#[cfg(target_arch = "hexagon")]
pub(crate) unsafe fn maintain(op: CacheOp, range: Range<usize>) {
    use core::arch::asm;

    /// The smallest line of any level.
    const LINE: usize = 32;

    let mut line = range.start & !(LINE - 1);
    while line < range.end {
        // SAFETY: the caller's promise; cleaning changes no byte that the CPU sees.
        unsafe {
            match op {
                CacheOp::Clean => asm!("dccleana({})", in(reg) line, options(nostack)),
                CacheOp::CleanInvalidate => asm!("dccleaninva({})", in(reg) line, options(nostack)),
                CacheOp::Invalidate => asm!("dcinva({})", in(reg) line, options(nostack)),
            }
        }
        line = line.saturating_add(LINE);
    }
    // SAFETY: it only waits.
    unsafe { asm!("syncht", options(nostack)) };
}

/// Elsewhere the only engine is the CPU, which nothing can take past its own cache.
///
/// # Safety
/// As on Hexagon.
#[cfg(not(target_arch = "hexagon"))]
#[inline(always)]
pub(crate) unsafe fn maintain(_op: CacheOp, _range: Range<usize>) {}

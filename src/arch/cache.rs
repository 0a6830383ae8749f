//! Data-cache maintenance around DMA that bypasses the cache.

use super::descriptor::Format;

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

/// The bytes that one cache instruction is known to cover, on a core that takes `format`.
#[inline(always)]
pub(crate) fn line_log2(format: Format) -> u32 {
    // llama.cpp steps by 128 B from v73. Before that, only the 32 B of an L1 line are known.
    if cfg!(target_feature = "hvxv73") || format == Format::Wide { 7 } else { 5 }
}

#[cfg(target_arch = "hexagon")]
pub(crate) use hexagon::{maintain, synchronise};
#[cfg(not(target_arch = "hexagon"))]
pub(crate) use others::{maintain, synchronise};

#[cfg(target_arch = "hexagon")]
mod hexagon {
    use core::arch::asm;

    use super::CacheOp;
    use crate::rows::Rows;

    /// Starts `op` on every line that holds a byte of `count` rows of `len` bytes.
    ///
    /// # Safety
    /// The rows are mapped, and neither number is zero. For [`CacheOp::Invalidate`], no line of
    /// them holds a write that matters.
    #[inline(always)]
    pub(crate) unsafe fn maintain(op: CacheOp, rows: Rows, len: usize, count: usize, log2: u32) {
        debug_assert!(len != 0 && count != 0, "a hardware loop always runs once");
        let kernel = match op {
            CacheOp::Clean => clean,
            CacheOp::CleanInvalidate => clean_invalidate,
            CacheOp::Invalidate => invalidate,
        };
        // SAFETY: the same conditions.
        unsafe { kernel(rows.addr, rows.pitch, len, count, log2) }
    }

    /// Each is a function of its own, because `asm!` cannot name the loop registers as clobbers.
    macro_rules! kernels {
        ($($name:ident: $instruction:literal),+) => {$(
            /// # Safety
            /// As for [`maintain`].
            #[inline(never)]
            unsafe extern "C" fn $name(addr: usize, pitch: usize, len: usize, count: usize, log2: u32) {
                let step = 1_usize.wrapping_shl(log2);
                // SAFETY: every address is in a line of a row, and no write that matters is lost.
                unsafe {
                    asm!(
                        "{{ loop1(2f, {n}) }}",
                        "2: {{ {n} = lsr({end}, {log2}); {first} = lsr({addr}, {log2})
                               {line} = {addr}; {addr} = add({addr}, {pitch}) }}",
                        "{{ {n} = add({n}, sub(#1, {first})); {end} = add({end}, {pitch}) }}",
                        "{{ loop0(3f, {n}) }}",
                        concat!(
                            "3: {{ ", $instruction,
                            "({line}); {line} = add({line}, {step}) }}:endloop0:endloop1"
                        ),
                        addr = inout(reg) addr => _,
                        end = inout(reg) addr + (len - 1) => _,
                        n = inout(reg) count => _,
                        pitch = in(reg) pitch,
                        log2 = in(reg) log2,
                        step = in(reg) step,
                        first = out(reg) _,
                        line = out(reg) _,
                        options(nostack),
                    );
                }
            }
        )+};
    }

    kernels!(clean: "dccleana", clean_invalidate: "dccleaninva", invalidate: "dcinva");

    /// Waits for maintenance to take effect. `syncht` waits for the memory operations of every
    /// thread, so call it once for a request, and not for each range.
    #[inline(always)]
    pub(crate) fn synchronise() {
        // SAFETY: it only waits.
        unsafe { asm!("syncht", options(nostack)) };
    }
}

/// Elsewhere the only engine is the CPU, which nothing can take past its own cache.
#[cfg(not(target_arch = "hexagon"))]
mod others {
    use super::CacheOp;
    use crate::rows::Rows;

    /// # Safety
    /// As on Hexagon.
    #[inline(always)]
    pub(crate) unsafe fn maintain(_: CacheOp, _: Rows, _len: usize, _count: usize, _log2: u32) {}

    #[inline(always)]
    pub(crate) fn synchronise() {}
}

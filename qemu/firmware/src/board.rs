//! The only target-specific code of the firmware. Each board exports the same names, and Hexagon
//! can also unmap pages.

#[cfg(target_arch = "arm")]
mod cortex_m55;
#[cfg(target_arch = "hexagon")]
mod hexagon;

#[cfg(target_arch = "arm")]
use cortex_m55 as current;
#[cfg(target_arch = "hexagon")]
use hexagon as current;

pub(crate) use current::{Input, write};
pub use current::{exit, packet_counter};
#[cfg(target_arch = "hexagon")]
pub use hexagon::{on_thread_stack, while_unmapped};

/// Runs `work`, and returns the packets that it executed with its result. Cortex-M counts none.
/// A DMA instruction counts as one packet, whatever the model of the engine does for it.
///
/// What `work` captures is hidden from the optimiser, so no part of it can be done beforehand.
#[inline(never)]
pub fn count_packets<R>(work: impl FnOnce() -> R) -> (u32, R) {
    let work = core::hint::black_box(work);
    let start = packet_counter();
    let result = work();
    core::hint::black_box(&result);
    let end = packet_counter();
    (end.wrapping_sub(start).saturating_sub(counter_cost()), result)
}

/// What two readings with nothing between them differ by.
#[inline(never)]
fn counter_cost() -> u32 {
    let start = packet_counter();
    packet_counter().wrapping_sub(start)
}

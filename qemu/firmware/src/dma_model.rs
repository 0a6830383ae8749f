//! Steers the model of the DMA engine that the runner adds to a Hexagon image.
//!
//! The model makes progress only during a DMA instruction, so none of these moves any data.

use core::arch::asm;

use vtcm_dma_model::Command;
pub use vtcm_dma_model::{Core, Counters, MOST_POLLS};

/// Replaces the engine with an idle one, and zeroes the counters. Seed 0 does everything in order,
/// at the `dmstart` or `dmlink`, and changes only a descriptor's done bit.
pub fn reset(seed: u32, core: Core) {
    send(Command::Reset { seed, core });
}

/// Stops all progress until [`resume`]. The engine still takes descriptors, and can be paused.
pub fn stall() {
    send(Command::Stall);
}

/// Ends a [`stall`].
pub fn resume() {
    send(Command::Resume);
}

/// Makes the next descriptor worked on stop in the error state, once. That is after `bytes` more of
/// it, and always before its last byte.
pub fn fail_after(bytes: u32) {
    send(Command::Fail { after: bytes });
}

/// Stops all progress until the next `dmpoll` or `dmwait`, as a TLB miss does.
pub fn hold_until_poll() {
    send(Command::Miss);
}

/// What the engine has done since it was reset.
pub fn counters() -> Counters {
    let mut counters = Counters::default();
    send(Command::ReadCounters { to: (&raw mut counters).expose_provenance() as u32 });
    counters
}

/// The bytes that it has copied from DDR and to DDR since it was reset.
pub fn traffic() -> [u32; 2] {
    let mut bytes = [0; 2];
    send(Command::ReadTraffic { to: (&raw mut bytes).expose_provenance() as u32 });
    bytes
}

fn send(command: Command) {
    let [r0, r1] = command.encode();
    // SAFETY: the runner makes this a call of the model, which keeps every register. It writes only
    // the counts, which the callers have room for.
    unsafe { asm!("trap0(#0xd1)", in("r0") r0, in("r1") r1, options(nostack)) };
}

//! How a test in the image steers the model, and what it can ask.

use crate::Core;

/// What [`Instruction::Control`](crate::Instruction::Control) asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum Command {
    /// Replaces the engine with an idle one of this `seed` and `core`.
    Reset { seed: u32, core: Core },
    /// Stops all progress. The engine still takes descriptors, and reports that it is running.
    Stall,
    /// Ends a stall.
    Resume,
    /// Makes the next descriptor worked on stop in the error state, once. That is `after` so many
    /// more of its bytes, and before its last.
    Fail { after: u32 },
    /// Stops all progress until the next `dmpoll` or `dmwait`, as a TLB miss does.
    Miss,
    /// Stores the [`Counters`] at address `to`.
    ReadCounters { to: u32 },
    /// Stores the bytes copied from outside VTCM, and those copied to outside it, at address `to`.
    ReadTraffic { to: u32 },
}

impl Command {
    /// The values of `r0` and `r1`.
    pub fn encode(self) -> [u32; 2] {
        match self {
            Self::Stall => [1, 0],
            Self::Resume => [2, 0],
            Self::Fail { after } => [3, after],
            Self::Miss => [4, 0],
            Self::ReadCounters { to } => [5, to],
            Self::ReadTraffic { to } => [6, to],
            Self::Reset { seed, core } => [core as u32, seed],
        }
    }

    /// The inverse of [`encode`](Self::encode).
    pub fn decode(registers: [u32; 2]) -> Option<Self> {
        Some(match registers {
            [1, _] => Self::Stall,
            [2, _] => Self::Resume,
            [3, after] => Self::Fail { after },
            [4, _] => Self::Miss,
            [5, to] => Self::ReadCounters { to },
            [6, to] => Self::ReadTraffic { to },
            [version, seed] => Self::Reset { seed, core: Core::from_version(version)? },
        })
    }
}

/// What the engine has done since it was reset. Each count wraps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Counters {
    /// Descriptors finished.
    pub done: u32,
    /// Descriptors that finished before an earlier one.
    pub done_out_of_order: u32,
    /// Descriptors that were submitted with the order bit.
    pub ordered: u32,
    /// `dmstart` and `dmlink` instructions.
    pub links: u32,
    /// `dmpoll` and `dmwait` instructions.
    pub polls: u32,
}

impl Counters {
    /// The fields, as they lie in memory.
    pub(crate) fn words(&self) -> [u32; 5] {
        [self.done, self.done_out_of_order, self.ordered, self.links, self.polls]
    }
}

pub(crate) fn count(counter: &mut u32, amount: u32) {
    *counter = counter.wrapping_add(amount);
}

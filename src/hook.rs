//! Where the simulator attaches. Without the `sim` feature, none of it is compiled in.

use core::ops::Range;

use crate::arch::CacheOp;
use crate::layout::{Layout, Run, Scope};

/// Address ranges, in the order of the stream that they hold.
pub(crate) type Ranges<'a> = &'a mut dyn Iterator<Item = Range<usize>>;

/// What the CPU is about to do with a buffer's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// The library reads them.
    Read,
    /// The library overwrites them all.
    Write,
    /// The caller's code gets to read them.
    Lend,
    /// The caller's code gets to read and write them.
    LendMut,
    /// They may be written at any time until they are freed, through pointers that outlive borrows.
    Expose,
    /// They are to be the region of an HVX gather or scatter.
    Gather,
    /// They are about to be yielded, and will not come back.
    Lose,
    /// The library puts back what they held before they were yielded.
    Restore,
}

/// Watches a pool and its buffers. No method is called under the pool's lock.
///
/// A write that was announced must be over before its thread allocates, frees, lends or queues.
pub(crate) trait Hook: Sync {
    /// Whether to refuse this request as if memory had run out.
    fn refuses(&self, scope: Scope, layout: &Layout) -> bool;

    /// A buffer was made of these bytes, and they have not been zeroed yet.
    fn allocated(&self, scope: Scope, layout: &Layout, bytes: Ranges<'_>);

    /// The buffer of these bytes is about to be freed.
    fn freed(&self, bytes: Ranges<'_>);

    /// The buffer of these bytes is to keep only its first `kept`. The hook must call `attempt`
    /// once, which gives the buffer's address afterwards, or `None` if nothing changed.
    fn shrink(&self, bytes: Ranges<'_>, kept: usize, attempt: &mut dyn FnMut() -> Option<usize>);

    /// The CPU is about to access these bytes.
    fn accessed(&self, access: Access, bytes: Ranges<'_>);
}

/// The work of one DMA descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Move {
    pub(crate) run: Run,
    pub(crate) src_bypass: bool,
    pub(crate) dst_bypass: bool,
}

/// What a software engine does when polled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "sim"), expect(dead_code))]
pub(crate) enum Pace {
    Rest,
    Step,
    Fail,
}

/// Stands between a software DMA engine and memory. Requests are numbered from 1.
pub(crate) trait DmaHook {
    /// Request `ticket` was accepted. Its memory stays valid until it is retired. `sides` says
    /// of its source and destination whether the CPU's later accesses will be announced.
    fn submitted(&self, ticket: u64, sides: [bool; 2], runs: &mut dyn Iterator<Item = Run>);

    /// The program can know from now on that the requests up to `ticket` are over.
    fn retired(&self, ticket: u64);

    /// The engine has work and was polled, by a program that is `blocked` on it or not.
    fn pace(&self, blocked: bool) -> Pace;

    /// Does a descriptor of the oldest request that is not retired, in the engine's place.
    fn execute(&self, work: &Move);

    /// Does cache maintenance in the CPU's place, for request `ticket` or else for the program.
    fn maintain(&self, ticket: Option<u64>, op: CacheOp, bytes: Range<usize>);
}

/// A pool's hook, if it has one. Whoever installs a hook keeps it alive as long as the pool.
#[derive(Clone, Copy)]
pub(crate) struct Probe(#[cfg(feature = "sim")] pub(crate) Option<&'static dyn Hook>);

#[cfg(feature = "sim")]
impl Probe {
    pub(crate) const NONE: Self = Self(None);

    #[inline(always)]
    pub(crate) fn hook(&self) -> Option<&dyn Hook> {
        self.0
    }
}

#[cfg(not(feature = "sim"))]
impl Probe {
    pub(crate) const NONE: Self = Self();

    #[inline(always)]
    pub(crate) fn hook(&self) -> Option<&dyn Hook> {
        None
    }
}

//! Where the simulator attaches. Without the `sim` feature no hook exists, so every call of one
//! compiles to nothing.

use core::ops::Range;

use crate::arch::CacheOp;
use crate::layout::{Layout, Scope};
use crate::rows::Run;

/// Address ranges, in the order of the stream that they hold.
pub(crate) type Ranges<'a> = &'a mut dyn Iterator<Item = Range<usize>>;

pub(crate) type Attempt<'a> = &'a mut dyn FnMut(&mut dyn FnMut(Ranges<'_>));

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
    /// The library is about to copy them all out, for a yield.
    Save,
    /// They are about to be yielded, and will not come back.
    Lose,
    /// The library is about to put back what they held before they were yielded.
    Restore,
    /// The library has just done so.
    Restored,
    /// The library reads them, and some may rightly be unwritten.
    ReadPadded,
    /// They held a tensor of an arena, whose life has ended.
    #[cfg_attr(not(feature = "sim"), expect(dead_code))]
    Expire,
    /// They have become a sub-pool's free space.
    Divide,
    /// They lie between or after a batch's samples, so a copy may read them unwritten.
    Pad,
    /// They are no longer such padding.
    Unpad,
}

/// A tensor of an arena.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "sim"), expect(dead_code))]
pub(crate) struct Lifetime {
    pub(crate) steps: Range<usize>,
    pub(crate) bytes: Range<usize>,
    /// Whether it takes over the bytes of another.
    pub(crate) is_in_place: bool,
}

/// An arena's move to a step.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "sim"), expect(dead_code))]
pub(crate) struct Advance {
    /// The step that it was at, unless it is new.
    pub(crate) before: Option<usize>,
    pub(crate) step: usize,
    pub(crate) is_yielded: bool,
    /// Whether the library calls its kernels, and says what each may touch.
    pub(crate) is_scheduled: bool,
}

/// Watches a pool and its buffers. No method is called under the pool's lock.
///
/// A write that was announced must be over before its thread allocates, frees, lends or queues.
pub(crate) trait Hook: Sync {
    /// Whether to refuse this request as if memory had run out.
    fn refuses(&self, scope: Scope, layout: &Layout) -> bool;

    /// A seed with which to put a new buffer's segments out of order, if they are to be.
    fn scattering(&self) -> Option<u64>;

    /// A buffer was made of these bytes, and they have not been zeroed yet.
    fn allocated(&self, scope: Scope, layout: &Layout, bytes: Ranges<'_>);

    /// The buffer of these bytes is about to be freed.
    fn freed(&self, bytes: Ranges<'_>);

    /// The buffer of these bytes is to change its size, and to take over the `joined` one if there
    /// is one. The hook must call `attempt` once. That reports the bytes of this buffer afterwards,
    /// and then of any that was split off it, or nothing if it fails.
    fn reshape(&self, bytes: Ranges<'_>, joined: Option<Ranges<'_>>, attempt: Attempt<'_>);

    /// The CPU is about to access these bytes.
    fn accessed(&self, access: Access, bytes: Ranges<'_>);

    /// An arena of `tensors` goes to a step. It is known by the addresses of its memory and of its table.
    fn stepped(
        &self,
        arena: [usize; 2],
        tensors: &mut dyn Iterator<Item = Lifetime>,
        advance: Advance,
    );
}

/// The work of one DMA descriptor.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "sim"), expect(dead_code))]
pub(crate) struct Move {
    pub(crate) run: Run,
    pub(crate) src_bypass: bool,
    pub(crate) dst_bypass: bool,
    /// Whether it waits for all earlier descriptors.
    pub(crate) is_ordered: bool,
}

/// What a simulated engine did when it was polled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "sim"), expect(dead_code))]
pub(crate) enum Pace {
    Rested,
    /// It finished its oldest descriptor.
    Stepped,
    Failed,
}

/// A simulated DMA engine, with the cache and the memory behind it. Requests are numbered from 1.
pub(crate) trait DmaHook {
    /// Request `ticket` was accepted. Its memory stays valid until it is retired. `sides` says
    /// of its source and destination whether the CPU's later accesses will be announced.
    fn submitted(&self, ticket: u64, sides: [bool; 2], runs: &mut dyn Iterator<Item = Run>);

    /// The engine was given a descriptor, and may do it at any time from now.
    fn started(&self, work: Move);

    /// The engine has work and was polled, by a program that is `blocked` on it or not.
    fn poll(&self, blocked: bool) -> Pace;

    /// The engine was stopped, and forgets its descriptors.
    fn paused(&self);

    /// The program can know from now on that the requests up to `ticket` are over. Those that were
    /// not over before are `cancelled`, or else done.
    fn retired(&self, ticket: u64, cancelled: bool);

    /// Does cache maintenance in the CPU's place, for a request or else for the program.
    fn maintain(&self, for_request: bool, op: CacheOp, bytes: Range<usize>);

    /// The addresses of the device's VTCM.
    fn vtcm(&self) -> Range<usize>;

    /// What is to be told of the kernels that run beside this engine.
    fn kernel_watch(&self) -> KernelWatch;
}

/// What some bytes are to a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Share {
    /// The memory of its pipeline, schedule or program. It may touch only what it also has otherwise.
    Withheld,
    /// It may touch them, as the gaps between a tile's rows.
    Reachable,
    /// It reads them, and must not change them.
    Input,
    /// They hold anything, and it writes them.
    Output,
    /// It may read and write them.
    Update,
    /// It moves its operands through them, and leaves the computing to kernels of its own.
    Tiles,
}

/// Takes down what a kernel is, and what it has.
pub(crate) trait KernelSheet {
    /// It is the call of `kind` with this `index`.
    fn name(&mut self, kind: &str, index: usize);

    /// It has elements of `size` bytes from `addr`, with an extent and a pitch in elements on each axis.
    fn has_block(&mut self, share: Share, addr: usize, size: usize, axes: [&[usize]; 2]);

    /// It has the `len` bytes at `addr`.
    fn has(&mut self, share: Share, addr: usize, len: usize) {
        self.has_block(share, addr, len, [&[], &[]]);
    }
}

/// Watches the kernels that the library calls. They nest on each thread.
#[cfg(feature = "sim")]
pub(crate) trait KernelHook {
    fn began(&self, describe: &mut dyn FnMut(&mut dyn KernelSheet));

    /// This thread's latest kernel has returned, or is unwinding.
    fn ended(&self);
}

/// An engine's [`DmaHook::kernel_watch`], if it has one. It does not borrow the engine.
#[derive(Default)]
pub(crate) struct KernelWatch(
    #[cfg(feature = "sim")] pub(crate) Option<std::sync::Arc<dyn KernelHook>>,
);

/// A kernel runs until this is dropped.
#[must_use]
pub(crate) struct KernelRun<'a>(
    #[cfg(feature = "sim")] &'a KernelWatch,
    #[cfg(not(feature = "sim"))] core::marker::PhantomData<&'a ()>,
);

impl KernelWatch {
    #[inline(always)]
    pub(crate) fn row_tables(&self) -> RowTables {
        RowTables(
            #[cfg(feature = "sim")]
            self.0.is_some().then(std::vec::Vec::new),
        )
    }

    /// Tells the simulator, if there is one, that this thread is about to call a kernel.
    #[inline(always)]
    #[cfg_attr(not(feature = "sim"), expect(unused_mut, unused_variables))]
    pub(crate) fn begin(&self, mut describe: impl FnMut(&mut dyn KernelSheet)) -> KernelRun<'_> {
        #[cfg(feature = "sim")]
        {
            self.0.iter().for_each(|hook| hook.began(&mut describe));
            KernelRun(self)
        }
        #[cfg(not(feature = "sim"))]
        KernelRun(core::marker::PhantomData)
    }
}

/// The tables of rows that one call of a program gets. The simulator gives each band a copy on the heap, so that
/// a sanitizer stops a kernel that asks for a row too many. In a ring's own table, that is often another valid row.
pub(crate) struct RowTables(#[cfg(feature = "sim")] Option<std::vec::Vec<std::vec::Vec<u32>>>);

impl RowTables {
    /// The `len` entries of `words` from `start`, for as long as both this and `words` live.
    #[inline(always)]
    #[cfg_attr(not(feature = "sim"), expect(unused_variables))]
    pub(crate) fn lend(&mut self, words: &[u32], start: usize, len: usize) -> *const u32 {
        #[cfg(feature = "sim")]
        if let Some(copies) = &mut self.0
            && let Some(entries @ [_, ..]) = words.get(start..).and_then(|rest| rest.get(..len))
        {
            let copy = entries.to_vec();
            let first = copy.as_ptr();
            copies.push(copy);
            return first;
        }
        words.as_ptr().wrapping_add(start)
    }
}

#[cfg(feature = "sim")]
impl Drop for KernelRun<'_> {
    fn drop(&mut self) {
        self.0.0.iter().for_each(|hook| hook.ended());
    }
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

//! The one seam between the scheduler and the hardware, software and simulated engines.
#![expect(unsafe_code)]

use core::cell::Cell;
use core::fmt;
use core::marker::PhantomData;

use super::Format;
use super::ring::{Descriptor, Flags, Record, Ring};
use crate::arch::{self, CacheOp, cache, regions, user_dma};
use crate::buffer::copy_run;
use crate::hook::{DmaHook, Move, Pace};
use crate::layout::row_ranges;
use crate::rows::Rows;

/// What executes a [`Dma`](super::Dma)'s descriptors. It stays on the thread that made it.
///
/// The simulator's comes from `sim::Device::engine`.
pub struct Engine {
    /// The last descriptor that the hardware was given. 0 while it is paused, and for other engines.
    tail: Cell<u32>,
    /// Whether it has been given any since it was paused.
    is_started: Cell<bool>,
    is_hardware: bool,
    pub(super) format: Format,
    #[cfg(feature = "sim")]
    hook: Option<std::boxed::Box<dyn DmaHook>>,
    /// A hardware engine's chain belongs to the thread that started it.
    thread: PhantomData<*const ()>,
}

impl Engine {
    /// The CPU, on any target. It does one descriptor each time that it is polled.
    pub fn software() -> Self {
        Self {
            tail: Cell::new(0),
            is_started: Cell::new(false),
            is_hardware: false,
            format: Format::NATIVE,
            #[cfg(feature = "sim")]
            hook: None,
            thread: PhantomData,
        }
    }

    /// This thread's user-DMA engine, when compiling for Hexagon v68 or later with HVX. On any
    /// other target it is the [software](Self::software) engine.
    ///
    /// This code has run under QEMU against a model of the engine, and never on silicon.
    ///
    /// # Safety
    /// While the result lives, nothing else on this thread uses user DMA, a second `Engine`
    /// included. The core takes the engine's [`Format`].
    #[cfg(feature = "hardware-dma")]
    pub unsafe fn hardware() -> Self {
        user_dma::pause();
        Self { is_hardware: true, ..Self::software() }
    }

    /// `hook` must do no more to memory than the requests and maintenance that it is told of.
    #[cfg(feature = "sim")]
    pub(crate) fn simulated(hook: std::boxed::Box<dyn DmaHook>) -> Self {
        Self { hook: Some(hook), ..Self::software() }
    }

    /// Uses `format` for 2D descriptors. The default is the widest that the compilation target has.
    ///
    /// A core that takes [`Format::Wide`] is v75 or later, so its cache is maintained in 128 B steps.
    #[must_use]
    pub fn with_format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// Whether copies really run beside the CPU.
    #[inline(always)]
    pub fn is_hardware(&self) -> bool {
        user_dma::AVAILABLE && self.is_hardware
    }

    #[inline(always)]
    pub(super) fn hook(&self) -> Option<&dyn DmaHook> {
        #[cfg(feature = "sim")]
        return self.hook.as_deref();
        #[cfg(not(feature = "sim"))]
        None
    }

    /// Whether it obeys the bypass bits. The CPU cannot go past its own cache.
    #[inline(always)]
    pub(super) fn can_bypass(&self) -> bool {
        self.is_hardware() || self.hook().is_some()
    }

    /// Whether `addr` is in VTCM, whatever the caller takes it for. Flushes and transfers must agree
    /// on that, so nothing else decides it.
    #[inline(always)]
    pub(super) fn is_vtcm(&self, addr: usize) -> bool {
        match self.hook() {
            Some(hook) => hook.vtcm().contains(&addr),
            None => regions::is_vtcm(addr),
        }
    }

    /// Gives it the `count` chained descriptors from `first` to `last`, under one link.
    ///
    /// # Safety
    /// They, and the memory that they name, are the engine's until they are done or it is paused.
    /// The last descriptor that it was given has not been rewritten.
    #[inline(always)]
    pub(super) unsafe fn append<'a>(
        &self,
        ring: &Ring<'a>,
        [first, last]: [&'a Descriptor; 2],
        count: usize,
    ) {
        if let Some(tail) = self.tail() {
            self.tail.set(ring.bus_address(last));
            // SAFETY: the chain stays valid, and `tail` ends the engine's.
            return unsafe { user_dma::link(tail, ring.bus_address(first)) };
        }
        if self.is_hardware() {
            self.tail.set(ring.bus_address(last));
            // SAFETY: the chain stays valid, and the engine is paused.
            unsafe { user_dma::start(ring.bus_address(first)) };
        } else {
            self.append_in_software(ring, first, count);
        }
        self.is_started.set(true);
    }

    #[inline(always)]
    fn tail(&self) -> Option<u32> {
        Some(self.tail.get()).filter(|&tail| user_dma::AVAILABLE && tail != 0)
    }

    #[inline(always)]
    fn append_in_software<'a>(&self, ring: &Ring<'a>, first: &'a Descriptor, count: usize) {
        // Only `Descriptor::words` shows the link: this engine follows the ring.
        if self.is_started.get() {
            ring.before(first).engine.set_next(ring.bus_address(first));
        }
        if let Some(hook) = self.hook() {
            for Record { run, flags, .. } in ring.walk(first, count).map(|slot| slot.record.get()) {
                let [src_bypass, dst_bypass, is_ordered] =
                    [Flags::SRC_BYPASS, Flags::DST_BYPASS, Flags::ORDERED]
                        .map(|bit| flags.contains(bit));
                hook.started(Move { run, src_bypass, dst_bypass, is_ordered });
            }
        }
    }

    /// Restarts a hardware engine that a TLB miss has stopped. It stands still until then.
    #[inline(always)]
    pub(super) fn keep_running(&self) {
        if self.tail().is_some() {
            user_dma::poll();
        }
    }

    /// Lets it run, and returns whether it has failed. It has been given the `started` oldest
    /// descriptors of `ring`.
    #[inline(always)]
    pub(super) fn poll(&self, ring: &Ring<'_>, started: usize, blocked: bool) -> bool {
        if self.is_hardware() {
            return user_dma::poll();
        }
        let oldest = ring.oldest();
        if started == 0 || oldest.engine.is_done() {
            return false;
        }
        if let Some(hook) = self.hook() {
            let pace = hook.poll(blocked);
            if pace != Pace::Stepped {
                return pace == Pace::Failed;
            }
        } else {
            let Record { run, flags, .. } = oldest.record.get();
            // A copy that prefetches for itself would halt a request for the next descriptor.
            let next = ring.after(oldest).record.get();
            if started > 1
                && next.flags.contains(Flags::SRC_IN_DDR)
                && !(flags.contains(Flags::SRC_IN_DDR)
                    && arch::prefetches_itself(run.len * run.count))
            {
                // SAFETY: that descriptor was started too, so its source is the engine's.
                unsafe { arch::fetch(next.run.src.addr, next.run.len) };
            }
            // SAFETY: `append` was promised that the run's memory is the engine's.
            unsafe { copy_run(run, flags.contains(Flags::SRC_IN_DDR)) };
        }
        oldest.engine.set_done();
        false
    }

    /// Stops it, and makes it forget its chain.
    #[inline]
    pub(super) fn pause(&self) {
        self.tail.set(0);
        match self.hook() {
            _ if !self.is_started.take() => {}
            Some(hook) => hook.paused(),
            None if self.is_hardware() => user_dma::pause(),
            None => {}
        }
    }

    /// Starts `op` on the lines of `count` rows of `len` bytes, for a request or else for the
    /// program. [`cache::synchronise`] waits for it.
    ///
    /// # Safety
    /// As for [`cache::maintain`].
    #[inline]
    pub(super) unsafe fn maintain(
        &self,
        for_request: bool,
        op: CacheOp,
        rows: Rows,
        len: usize,
        count: usize,
    ) {
        if let Some(hook) = self.hook() {
            return row_ranges(rows, len, count)
                .for_each(|row| hook.maintain(for_request, op, row));
        }
        let (len, count) = if rows.pitch == len { (len * count, 1) } else { (len, count) };
        // SAFETY: these are the same bytes.
        unsafe { cache::maintain(op, rows, len, count, cache::line_log2(self.format)) }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("hardware", &self.is_hardware())
            .field("format", &self.format)
            .finish()
    }
}

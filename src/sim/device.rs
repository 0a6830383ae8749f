//! The simulated device, as a test sees it.
#![expect(unsafe_code)]

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicBool, Ordering};
use core::{fmt, ptr};
use std::alloc::System;
use std::boxed::Box;
use std::string::String;
use std::sync::Arc;
use std::vec::Vec;
use std::{env, eprintln, format, thread};

use super::barrier::Reason;
use super::engine::Port;
use super::model::{Model, Settings};
use super::random::Random;
use super::{Counts, Fault, Mistake, Report, timeline};
use crate::buffer::Span;
use crate::dma::Engine;
use crate::hook::Probe;
use crate::lease::{Lease, Provider};
use crate::pool::{Pool, Slot};

/// A Hexagon DSP's VTCM, DDR, cache and DMA.
///
/// All its choices follow from its seed, which is that of the environment variable `VTCM_SEED`
/// if that is set, else that of [`with_seed`](Self::with_seed), else 0.
///
/// If `VTCM_TIMELINE` names a file, it adds its run to a trace there as it goes, with times that
/// follow from `VTCM_TIMING`: see `docs/simulator.md`.
///
/// # Panics
/// Making one panics if one of those variables cannot be used. Dropping one panics if it has a [`Report`]
/// that was not [taken](Self::take_reports), a leak included.
pub struct Device {
    model: Arc<Model>,
    slots: Box<[UnsafeCell<Slot>]>,
    is_lent: AtomicBool,
    is_finished: bool,
}

// SAFETY: the slots are reached only through the one pool or lease that `lend` allows.
unsafe impl Sync for Device {}

impl Device {
    const DEFAULT_PAGE: usize = 4 << 20;

    /// A v66 device, with 256 KiB of VTCM.
    pub fn v66() -> Self {
        Self::with_vtcm(256 << 10)
    }

    /// A v68 device, with 4 MiB of VTCM.
    pub fn v68() -> Self {
        Self::with_vtcm(4 << 20)
    }

    /// A v73 device, with 8 MiB of VTCM.
    pub fn v73() -> Self {
        Self::with_vtcm(8 << 20)
    }

    /// A device with `len` bytes of VTCM.
    ///
    /// # Panics
    /// If `len` is under 128 B, or is 2 GiB or more.
    pub fn with_vtcm(len: usize) -> Self {
        let settings = Settings { page_size: Self::DEFAULT_PAGE, ..Settings::default() };
        let model = Arc::new(Model::new(len, settings));
        let slots = (0..=len / 128).map(|_| Slot::EMPTY.into()).collect();
        Self { model, slots, is_lent: AtomicBool::new(false), is_finished: false }.with_seed(0)
    }

    /// Sets the seed, unless `VTCM_SEED` does.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        let seed = forced_seed().unwrap_or_else(|error| panic!("{error}")).unwrap_or(seed);
        let mut state = self.model.state();
        (state.settings.seed, state.random, state.reordering) = (seed, Random(seed), Random(!seed));
        state.timeline.iter_mut().for_each(|timeline| timeline.set_seed(seed));
        state.cache.writes_back = seed % 2 == 1;
        drop(state);
        self
    }

    /// Maps VTCM in pages of `len` bytes, in place of 4 MiB.
    ///
    /// # Panics
    /// If `len` is not a power of two.
    #[must_use]
    pub fn with_page_size(self, len: usize) -> Self {
        assert!(len.is_power_of_two(), "a page's size is a power of two, not {len}");
        self.model.state().settings.page_size = len;
        self
    }

    /// Lets its pool record at most `blocks` blocks, as one with `blocks + 1` [slots](Slot) does. By
    /// default it never runs out.
    #[must_use]
    pub fn with_max_blocks(mut self, blocks: usize) -> Self {
        let mut slots = core::mem::take(&mut self.slots).into_vec();
        slots.truncate(blocks.saturating_add(1));
        self.slots = slots.into();
        self
    }

    /// Refuses one allocation in `odds`, on average, as if memory had run out. 0 refuses none.
    #[must_use]
    pub fn with_allocation_failures(self, odds: u32) -> Self {
        self.model.state().settings.failure_odds = odds;
        self
    }

    /// Asks the lease for its VTCM in one library call in `odds`, on average. 0 never asks.
    #[must_use]
    pub fn with_preemption(self, odds: u32) -> Self {
        self.model.state().settings.preemption_odds = odds;
        self
    }

    /// The pool over the device's VTCM, with a DDR heap.
    ///
    /// # Panics
    /// If the device has given a pool or a lease before.
    pub fn pool(&self) -> Pool<'_> {
        let (region, (slots, probe)) = (&self.model.vtcm.region, self.lend());
        let base = ptr::with_exposed_provenance_mut(region.start);
        // SAFETY: the memory is initialised, lives as long as `self`, and is lent once.
        let pool = unsafe { Pool::from_raw(base, region.len(), slots) };
        let mut pool = pool.expect("the VTCM's size suits a pool").with_ddr(&System);
        pool.probe = probe;
        pool
    }

    /// A lease on the device's VTCM, whose pool has a DDR heap.
    ///
    /// # Panics
    /// If the device has given a pool or a lease before.
    pub fn lease(&self) -> Lease<'_, &dyn Provider> {
        let (slots, probe) = self.lend();
        let lease = Lease::new(&*self.model as &dyn Provider, slots);
        lease.expect("the VTCM's size suits a pool").with_ddr(&System).with_probe(probe)
    }

    #[expect(clippy::mut_from_ref, reason = "it succeeds only once")]
    fn lend(&self) -> (&mut [Slot], Probe) {
        assert!(!self.is_lent.swap(true, Ordering::Relaxed), "a device has one pool or lease");
        let state = &mut *self.model.state();
        state.shadow.scramble(&mut state.random);
        state.set_reason(Reason::Unowned, &self.model.vtcm.guarded(), true);
        let slots = UnsafeCell::raw_get(self.slots.as_ptr());
        // SAFETY: the slots are in cells, and are lent once. Whatever holds the probe borrows
        // `self`, which keeps the model alive.
        unsafe {
            let slots = &mut *ptr::slice_from_raw_parts_mut(slots, self.slots.len());
            (slots, Probe(Some(&*Arc::as_ptr(&self.model))))
        }
    }

    /// A new DMA engine. It does nothing until a wait forces it, or now and then when polled.
    ///
    /// Each thread can make its own. Two engines that use the same bytes at once are reported.
    pub fn engine(&self) -> Engine {
        Engine::simulated(Box::new(Port::new(Arc::clone(&self.model))))
    }

    /// Makes reports call the buffer that `span` starts in by `name`.
    pub fn set_name(&self, span: &Span, name: &str) {
        self.model.state().registry.name(span.raw().start().addr(), name);
    }

    /// Says that the system has written the DDR of `span` back and dropped its lines, as FastRPC does for a
    /// call's buffers. Transfers [without maintenance](crate::dma::Queue::without_maintenance) may then
    /// use it, and the CPU sees what they wrote before.
    pub fn flush(&self, span: &Span) {
        let state = &mut *self.model.state();
        for piece in span.addresses().filter(|piece| !piece.is_empty()) {
            if !state.is_vtcm(&piece) {
                state.cache.clean(&piece);
                state.cache.drop_clean(&piece);
            }
        }
    }

    /// Runs the release callback, as when a client of higher priority wants VTCM.
    pub fn request_release(&self) {
        self.model.flag.set();
    }

    /// From now on, puts the segments of each new VTCM buffer out of order, as the seed chooses. Code that takes
    /// them to be adjacent then fails, as it would in a fragmented pool. A buffer takes up to eight
    /// [blocks](Self::with_max_blocks), and no more bytes.
    pub fn scatter_segments(&self) {
        self.model.state().settings.scatters = true;
    }

    /// Makes every engine hang, so that waits time out, or lets them go on.
    pub fn stall_dma(&self, stalled: bool) {
        self.model.state().settings.stalls_dma = stalled;
    }

    /// Makes the next engine that is polled with work to do stop on an error, once.
    pub fn fail_dma(&self) {
        self.inject(Fault::Dma, 0);
    }

    /// Makes `fault` happen once, `after` so many more descriptors or acquires have succeeded. To
    /// try a recovery at every point of a program, count up until it runs with no error.
    ///
    /// A wait on a stalled engine lasts until its [timeout](crate::dma::Dma::set_timeout).
    pub fn inject(&self, fault: Fault, after: u32) {
        self.model.state().faults.set(fault, after);
    }

    /// Says that this thread is about to run a kernel of its own, on operands of so many `bytes`, between
    /// transfers that it queues itself. The kernels of pipelines, schedules and programs are known without it.
    pub fn note_kernel(&self, bytes: usize) {
        let state = &mut *self.model.state();
        let start = state.count_kernel(Some(bytes));
        state.timeline.iter_mut().for_each(|timeline| timeline.end_kernel("kernel", start));
    }

    /// What its engines and kernels have done so far.
    pub fn counts(&self) -> Counts {
        self.model.state().counts
    }

    /// Looks for stray writes, and gives the reports made since the last call: the first of each
    /// kind for each buffer, and 64 at most.
    pub fn take_reports(&self) -> Vec<Report> {
        let mut state = self.model.state();
        self.model.find_all_strays(&mut state);
        core::mem::take(&mut state.reports)
    }

    /// As [`take_reports`](Self::take_reports), with what shows only at the end, such as leaks.
    pub fn finish(mut self) -> Vec<Report> {
        self.last_reports()
    }

    fn last_reports(&mut self) -> Vec<Report> {
        if core::mem::replace(&mut self.is_finished, true) {
            return Vec::new();
        }
        let mut state = self.model.state();
        for place in state.registry.live().collect::<Vec<_>>() {
            state.report(place, Mistake::Leak, "a buffer was never freed");
        }
        for range in state.cache.stale() {
            state.check_fresh(&range);
        }
        if let Some(timeline) = state.timeline.take() {
            timeline.finish(state.counts);
        }
        drop(state);
        self.take_reports()
    }
}

fn forced_seed() -> Result<Option<u64>, String> {
    let text = env::var("VTCM_SEED").ok().filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(|_| format!("VTCM_SEED is a number, not {text:?}")))
        .transpose()
}

/// For the C interface alone, which must not panic.
///
/// # Errors
/// What is wrong with an environment variable, if making a [`Device`] would panic for it.
pub fn check_environment() -> Result<(), String> {
    forced_seed().and_then(|_| timeline::prepare()).map(drop)
}

impl Drop for Device {
    fn drop(&mut self) {
        let lines: String = self.last_reports().iter().map(|r| format!("\n  {r:#}")).collect();
        match lines.is_empty() {
            true => {}
            // The test has failed already, and this is probably why.
            false if thread::panicking() => eprintln!("the simulator found mistakes:{lines}"),
            false => panic!("the simulator found mistakes:{lines}"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device")
            .field("vtcm", &self.model.vtcm.region.len())
            .field("seed", &self.model.state().settings.seed)
            .finish()
    }
}

//! The device's state, and the checks that every call shares.
#![expect(unsafe_code)]

use std::backtrace::Backtrace;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

use rangemap::RangeSet;

use super::cache::Cache;
use super::memory::{Addresses, Vtcm, first_in};
use super::random::Random;
use super::registry::Registry;
use super::report::{Mistake, Place, Report};
use super::shadow::{Blank, Shadow};
use crate::lease::ReleaseFlag;

/// More would only repeat the first few.
const MOST_REPORTS: usize = 64;

/// Shared by a device, its pool and its engines.
pub(super) struct Model {
    state: Mutex<State>,
    pub(super) flag: ReleaseFlag,
    pub(super) vtcm: Vtcm,
}

/// A DMA request that the program has not yet seen to be over.
pub(super) struct Flight {
    pub(super) engine: usize,
    pub(super) ticket: u64,
    pub(super) reads: RangeSet<usize>,
    pub(super) writes: RangeSet<usize>,
    /// VTCM that is sealed only for as long as this lasts.
    pub(super) reopen: Vec<Addresses>,
    /// Whether its memory has gone, so that the simulator must not touch it.
    pub(super) is_orphan: bool,
}

#[derive(Default)]
pub(super) struct Settings {
    pub(super) seed: u64,
    pub(super) page_size: usize,
    pub(super) failure_odds: u32,
    pub(super) preemption_odds: u32,
    pub(super) stalls_dma: bool,
    pub(super) fails_dma: bool,
}

pub(super) struct State {
    pub(super) settings: Settings,
    pub(super) random: Random,
    pub(super) shadow: Shadow,
    pub(super) cache: Cache,
    pub(super) registry: Registry,
    pub(super) flights: Vec<Flight>,
    pub(super) engines: usize,
    pub(super) is_yielded: bool,
    pub(super) reports: Vec<Report>,
}

impl Model {
    pub(super) fn new(len: usize, settings: Settings) -> Self {
        let vtcm = Vtcm::new(len);
        let state = State {
            random: Random(settings.seed),
            settings,
            // SAFETY: `vtcm` lives as long as the state, and its pool announces every access.
            shadow: unsafe { Shadow::new(vtcm.region.clone()) },
            cache: Cache::default(),
            registry: Registry::default(),
            flights: Vec::new(),
            engines: 0,
            is_yielded: false,
            reports: Vec::new(),
        };
        Self { state: Mutex::new(state), flag: ReleaseFlag::new(), vtcm }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Looks in VTCM and on both sides of it. `state` is this model's.
    pub(super) fn find_all_strays(&self, state: &mut State) {
        state.find_strays(&self.vtcm.region);
        for addr in self.vtcm.broken_guards() {
            state.flag(addr, &self.vtcm.region, Mistake::StrayWrite, "a kernel wrote outside VTCM");
        }
    }

    /// Starts a library call: looks for stray writes, and perhaps asks for the memory back.
    pub(super) fn call(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        self.find_all_strays(&mut state);
        let odds = state.settings.preemption_odds;
        if state.random.one_in(odds) {
            self.flag.set();
        }
        state
    }
}

impl State {
    pub(super) fn is_vtcm(&self, range: &Addresses) -> bool {
        self.shadow.region.contains(&range.start)
    }

    /// Reports `addr`, if there is one, which is in `run`.
    pub(super) fn flag(
        &mut self,
        addr: Option<usize>,
        run: &Addresses,
        mistake: Mistake,
        what: &'static str,
    ) {
        if let Some(addr) = addr.filter(|_| self.reports.len() < MOST_REPORTS) {
            let place = self.registry.place(addr, run.start, &self.shadow.region);
            self.report(place, mistake, what);
        }
    }

    /// Keeps one report of each kind for each buffer.
    pub(super) fn report(&mut self, place: Place, mistake: Mistake, what: &'static str) {
        let repeats = |old: &Report| old.mistake == mistake && old.place.buffer == place.buffer;
        if self.reports.len() < MOST_REPORTS && !self.reports.iter().any(repeats) {
            let (seed, backtrace) = (self.settings.seed, Backtrace::capture());
            self.reports.push(Report { mistake, what, place, seed, backtrace });
        }
    }

    pub(super) fn find_strays(&mut self, range: &Addresses) {
        for addr in self.shadow.strays(range) {
            let (mistake, what) = if self.is_yielded {
                (Mistake::YieldedUse, "a kernel wrote VTCM that another client has")
            } else if self.first_in_flight(&(addr..addr + 1), true, None).is_some() {
                (Mistake::MissingWait, "a kernel wrote or overran into bytes that DMA still has")
            } else {
                (Mistake::StrayWrite, "a kernel wrote bytes that it was not lent")
            };
            self.flag(Some(addr), range, mistake, what);
        }
    }

    /// The first byte of `range` that DMA writes, or if the caller `writes`, reads. The requests of
    /// engine `own` do not count: they are in order with the caller.
    pub(super) fn first_in_flight(
        &self,
        range: &Addresses,
        writes: bool,
        own: Option<usize>,
    ) -> Option<usize> {
        let others = self.flights.iter().filter(|flight| Some(flight.engine) != own);
        let sets = others
            .filter(|flight| !flight.is_orphan)
            .flat_map(|flight| [Some(&flight.writes), writes.then_some(&flight.reads)]);
        sets.flatten().filter_map(|set| first_in(set, range)).min()
    }

    /// `range` is freed or yielded. Transfers that still have it are reported, and do no more.
    pub(super) fn take_from_dma(&mut self, range: &Addresses, what: &'static str) {
        self.flag(self.first_in_flight(range, true, None), range, Mistake::MissingWait, what);
        for flight in &mut self.flights {
            flight.is_orphan |= flight.reads.overlaps(range) || flight.writes.overlaps(range);
        }
    }

    /// A copy reads `range`, which is sealed VTCM.
    pub(super) fn check_written(&mut self, range: &Addresses) {
        let Some((addr, blank)) = self.shadow.first_blank(range) else { return };
        let (mistake, what) = match blank {
            Blank::Unwritten => (Mistake::UnwrittenRead, "a copy read bytes that nothing wrote"),
            Blank::Lost => (Mistake::YieldedUse, "a copy read bytes that were lost in a yield"),
        };
        self.flag(Some(addr), range, mistake, what);
    }

    /// `range` is DDR, and is used through the cache.
    pub(super) fn check_fresh(&mut self, range: &Addresses) {
        let what = "the cache hides bytes that DMA wrote past it";
        self.flag(self.cache.first_stale(range), range, Mistake::MissingInvalidate, what);
    }
}

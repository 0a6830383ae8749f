//! The device's state, and the checks that every call shares.
#![expect(unsafe_code)]

use core::ops::{Deref, DerefMut};
use std::backtrace::Backtrace;
use std::string::String;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;
use std::vec::Vec;

use rangemap::RangeSet;

use super::Counts;
use super::addresses::{Addresses, clip, first_in};
use super::cache::CacheModel;
use super::checker::Quiet;
use super::fault::Injected;
use super::lifetimes::Arenas;
use super::memory::Vtcm;
use super::random::Random;
use super::registry::Registry;
use super::report::{Mistake, Place, Report};
use super::shadow::{Cause, Shadow};
use super::timeline::Timeline;
use crate::lease::ReleaseFlag;

/// More would only repeat the first few.
const MOST_REPORTS: usize = 64;
/// How far on each side of a call's own bytes it looks for stray writes.
const NEIGHBOURHOOD: usize = 2048;
/// All of VTCM is compared once calls have covered this many times its size.
const SWEEP_RATIO: usize = 4;
/// A kernel may have written just the poison's value to a few bytes, but not to this many in a row.
const IMPROBABLE_MATCH: usize = 8;

const CANCELLED: &str = "the destination of a cancelled transfer was read";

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
    pub(super) thread: ThreadId,
    /// The bytes that it moves.
    pub(super) len: usize,
    /// Whether its thread has begun a kernel since it was queued.
    pub(super) is_hidden: bool,
    /// When it was queued, on the timeline.
    pub(super) queued: f64,
    pub(super) reads: RangeSet<usize>,
    pub(super) writes: RangeSet<usize>,
    /// Whether the CPU's later accesses to `writes` will be announced.
    pub(super) watches_dst: bool,
    /// VTCM that is sealed only for as long as this lasts.
    pub(super) reopen: Vec<Addresses>,
    /// Whether its memory has gone, so that the simulator must not touch it.
    pub(super) is_orphan: bool,
}

/// A call of a kernel that has not returned.
pub(super) struct Kernel {
    pub(super) thread: ThreadId,
    pub(super) name: String,
    /// When it began, on the timeline.
    pub(super) start: f64,
    /// The memory of its pipeline, schedule or program that it does not have.
    pub(super) fence: RangeSet<usize>,
    /// Its inputs, and what they held when it began.
    pub(super) inputs: Vec<(Addresses, Vec<u8>)>,
}

#[derive(Default)]
pub(super) struct Settings {
    pub(super) seed: u64,
    pub(super) page_size: usize,
    pub(super) failure_odds: u32,
    pub(super) preemption_odds: u32,
    pub(super) stalls_dma: bool,
    pub(super) scatters: bool,
}

pub(super) struct State {
    pub(super) settings: Settings,
    pub(super) random: Random,
    /// Kept apart, so that an engine's order changes none of the seed's other choices.
    pub(super) reordering: Random,
    pub(super) shadow: Shadow,
    pub(super) cache: CacheModel,
    pub(super) registry: Registry,
    /// By the addresses of their memory and of their table.
    pub(super) arenas: Arenas,
    pub(super) faults: Injected,
    pub(super) flights: Vec<Flight>,
    /// What cancelled transfers were to write, and nothing has written since.
    pub(super) cancelled: RangeSet<usize>,
    /// The work done since all of VTCM was compared with its shadow, in bytes.
    work_since_sweep: usize,
    pub(super) engines: usize,
    pub(super) is_yielded: bool,
    pub(super) reports: Vec<Report>,
    pub(super) counts: Counts,
    pub(super) timeline: Option<Timeline>,
    /// The kernels that are running, outer ones first.
    pub(super) kernels: Vec<Kernel>,
    /// The bytes for which each [`Reason`](super::barrier::Reason) holds.
    pub(super) reasons: [RangeSet<usize>; 3],
}

/// The locked state. Valgrind reports nothing meanwhile, because the simulator reads and writes barred bytes.
pub(super) struct Locked<'a> {
    state: MutexGuard<'a, State>,
    _quiet: Quiet,
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

/// What reads some bytes.
#[derive(Clone, Copy)]
pub(super) enum Reader {
    Copy,
    Kernel,
}

impl Drop for Model {
    fn drop(&mut self) {
        self.state().lift_bars(&self.vtcm.guarded());
    }
}

impl Model {
    pub(super) fn new(len: usize, settings: Settings) -> Self {
        let vtcm = Vtcm::new(len);
        let state = State {
            random: Random(settings.seed),
            reordering: Random(!settings.seed),
            settings,
            // SAFETY: `vtcm` lives as long as the state, and its pool announces every access.
            shadow: unsafe { Shadow::new(vtcm.region.clone()) },
            cache: CacheModel::default(),
            registry: Registry::default(),
            arenas: Arenas::default(),
            faults: Injected::default(),
            flights: Vec::new(),
            cancelled: RangeSet::new(),
            work_since_sweep: 0,
            engines: 0,
            is_yielded: false,
            reports: Vec::new(),
            counts: Counts::default(),
            timeline: Timeline::from_environment(),
            kernels: Vec::new(),
            reasons: Default::default(),
        };
        Self { state: Mutex::new(state), flag: ReleaseFlag::new(), vtcm }
    }

    pub(super) fn state(&self) -> Locked<'_> {
        Locked {
            state: self.state.lock().unwrap_or_else(PoisonError::into_inner),
            _quiet: Quiet::new(),
        }
    }

    /// Looks in VTCM and on both sides of it. `state` is this model's.
    pub(super) fn find_all_strays(&self, state: &mut State) {
        state.work_since_sweep = 0;
        state.find_strays(&self.vtcm.region);
        self.find_strays_outside(state);
    }

    fn find_strays_outside(&self, state: &mut State) {
        for addr in self.vtcm.broken_guards() {
            state.flag(addr, &self.vtcm.region, Mistake::StrayWrite, "a kernel wrote outside VTCM");
        }
    }

    /// Starts a library call on `bytes`: looks for stray writes in and around them, and now and
    /// then everywhere. It may also ask for the memory back.
    pub(super) fn call<'a>(&self, bytes: impl IntoIterator<Item = &'a Addresses>) -> Locked<'_> {
        let region = &self.vtcm.region;
        let around = |range: &Addresses| {
            clip(&(range.start.saturating_sub(NEIGHBOURHOOD)..range.end + NEIGHBOURHOOD), region)
        };
        let in_vtcm = bytes.into_iter().filter(|range| region.contains(&range.start));
        let near: RangeSet<usize> = in_vtcm.map(around).collect();
        let mut state = self.state();
        state.work_since_sweep += NEIGHBOURHOOD + near.iter().map(Addresses::len).sum::<usize>();
        if state.work_since_sweep / SWEEP_RATIO >= region.len() {
            self.find_all_strays(&mut state);
        } else {
            near.iter().for_each(|range| state.find_strays(range));
            if near.contains(&region.start) || near.contains(&(region.end - 1)) {
                self.find_strays_outside(&mut state);
            }
        }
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
    pub(super) fn report(&mut self, mut place: Place, mistake: Mistake, what: &'static str) {
        let repeats = |old: &Report| old.mistake == mistake && old.place.buffer == place.buffer;
        if self.reports.len() < MOST_REPORTS && !self.reports.iter().any(repeats) {
            if let Some(index) = self.current_kernel() {
                place.text = std::format!("{}, in {}", place.text, self.kernels[index].name);
            }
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
        for index in 0..self.flights.len() {
            let flight = &mut self.flights[index];
            if !flight.is_orphan && (flight.reads.overlaps(range) || flight.writes.overlaps(range))
            {
                flight.is_orphan = true;
                self.flights[index].writes.iter().for_each(|range| self.update_bars(range));
            }
        }
    }

    /// `reader` reads `ranges`, whose VTCM is sealed.
    pub(super) fn check_written<'a>(
        &mut self,
        ranges: impl IntoIterator<Item = &'a Addresses>,
        reader: Reader,
    ) {
        // The latest bytes read that a kernel had, if all of them still hold their poison.
        let mut matches: Vec<usize> = Vec::new();
        for range in ranges {
            self.flag(first_in(&self.cancelled, range), range, Mistake::UnwrittenRead, CANCELLED);
            let mut end = range.start;
            for (part, blank) in self.shadow.blanks(range) {
                if part.start != end {
                    matches.clear();
                }
                end = part.end;
                for addr in part.take(IMPROBABLE_MATCH) {
                    if !matches.contains(&addr) {
                        matches.push(addr);
                    }
                }
                if blank.was_lent && matches.len() < IMPROBABLE_MATCH {
                    continue;
                }
                let mistake = match blank.cause {
                    Cause::Unwritten => Mistake::UnwrittenRead,
                    Cause::Lost => Mistake::YieldedUse,
                };
                let what = match (reader, blank.cause) {
                    (Reader::Copy, Cause::Unwritten) => "a copy read bytes that nothing wrote",
                    (Reader::Copy, Cause::Lost) => "a copy read bytes that were lost in a yield",
                    (Reader::Kernel, Cause::Unwritten) => {
                        "a kernel's input has bytes that nothing wrote"
                    }
                    (Reader::Kernel, Cause::Lost) => {
                        "a kernel's input has bytes that were lost in a yield"
                    }
                };
                return self.flag(matches.first().copied(), range, mistake, what);
            }
            if end != range.end {
                matches.clear();
            }
        }
    }

    /// The program borrows `range` to read it. That may be for a few of its bytes, so it is wrong
    /// only if a cancelled transfer left all of them.
    pub(super) fn check_lent(&mut self, range: &Addresses) {
        let all = self.cancelled.gaps(range).next().is_none().then_some(range.start);
        self.flag(all, range, Mistake::UnwrittenRead, CANCELLED);
    }

    /// `range` is DDR, and is used through the cache.
    pub(super) fn check_fresh(&mut self, range: &Addresses) {
        let what = "the cache hides bytes that DMA wrote past it";
        self.flag(self.cache.first_stale(range), range, Mistake::MissingInvalidate, what);
    }
}

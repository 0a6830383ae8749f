//! What the model does when a DMA queue calls it.
#![expect(unsafe_code)]

use core::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::vec::Vec;

use rangemap::RangeSet;

use super::addresses::Addresses;
use super::barrier::Reason;
use super::checker::Use;
use super::memory::{bytes, bytes_mut};
use super::model::{Flight, Model, Reader, State};
use super::timeline::{Timeline, Transfer};
use super::{Fault, Mistake, checker};
use crate::arch::{CACHE_ISOLATION, CacheOp};
use crate::hook::{DmaHook, KernelWatch, Move, Pace};
use crate::layout::row_ranges;
use crate::rows::Run;

/// How many polls an engine that nobody waits for takes over a descriptor, on average.
const POLLS_PER_STEP: u32 = 4;
/// How many descriptors after the oldest an engine chooses among, to do one out of order.
const LOOK_AHEAD: usize = 4;

/// One of a device's engines.
pub(super) struct Port {
    model: Arc<Model>,
    number: usize,
    /// The descriptors that it has not reported as done. One that it did early is `None`.
    chain: RefCell<VecDeque<Option<Move>>>,
    /// The bytes of the descriptor that is being done.
    in_transit: RefCell<Vec<u8>>,
    is_hung: Cell<bool>,
    /// The descriptors that it has reported as done since a request was last over.
    steps: Cell<usize>,
}

impl Port {
    pub(super) fn new(model: Arc<Model>) -> Self {
        let number = {
            let mut state = model.state();
            state.engines += 1;
            state.engines
        };
        let (chain, in_transit, is_hung, steps) = Default::default();
        Self { model, number, chain, in_transit, is_hung, steps }
    }

    /// Whether `range` belongs to a request of this engine whose memory was freed or yielded.
    fn is_gone(&self, state: &State, range: &Addresses) -> bool {
        let mut orphans = state.flights.iter().filter(|f| f.is_orphan && f.engine == self.number);
        orphans.any(|flight| flight.reads.overlaps(range) || flight.writes.overlaps(range))
    }

    fn execute(&self, state: &mut State, work: &Move) {
        let (run, mut in_transit) = (&work.run, self.in_transit.borrow_mut());
        if sources(run).chain(destinations(run)).any(|range| self.is_gone(state, &range)) {
            return;
        }
        in_transit.resize(run.len * run.count, 0);
        let in_ddr = |addr| if self.vtcm().contains(&addr) { 0 } else { in_transit.len() as u64 };
        state.counts.ddr_read += in_ddr(run.src.addr);
        state.counts.ddr_written += in_ddr(run.dst.addr);
        state.counts.descriptors += 1;
        let mut rest = &mut in_transit[..];
        for range in sources(run) {
            let data = rest.split_off_mut(..range.len()).expect("the rows add up");
            state.check_ddr(&range, Use::Read);
            state.dma_read(&range, data, work.src_bypass);
            checker::copy_definedness(&range, data.as_ptr().addr());
        }
        let mut rest = &in_transit[..];
        for range in destinations(run) {
            let data = rest.split_off(..range.len()).expect("the rows add up");
            state.check_ddr(&range, Use::Write);
            state.dma_write(&range, data, work.dst_bypass);
            let start = data.as_ptr().addr();
            checker::copy_definedness(&(start..start + data.len()), range.start);
        }
    }
}

fn sources(run: &Run) -> impl Iterator<Item = Addresses> + use<> {
    row_ranges(run.src, run.len, run.count)
}

fn destinations(run: &Run) -> impl Iterator<Item = Addresses> + use<> {
    row_ranges(run.dst, run.len, run.count)
}

impl DmaHook for Port {
    fn submitted(&self, ticket: u64, sides: [bool; 2], runs: &mut dyn Iterator<Item = Run>) {
        let (mut reads, mut writes, mut len) = (RangeSet::new(), RangeSet::new(), 0);
        for run in runs {
            len += run.len * run.count;
            reads.extend(sources(&run));
            writes.extend(destinations(&run));
        }
        let state = &mut *self.model.call(reads.iter().chain(writes.iter()));
        state.shadow.end_writes();
        let mut reopen = Vec::new();
        for (set, is_dst, is_watched) in [(&reads, false, sides[0]), (&writes, true, sides[1])] {
            for range in set.iter() {
                state.check_ddr(range, if is_dst { Use::Write } else { Use::Read });
                let busy = state.first_in_flight(range, is_dst, Some(self.number));
                state.flag(busy, range, Mistake::MissingWait, "two engines have the same bytes");
                if state.is_vtcm(range) {
                    let open = state.hand_over(range, is_dst);
                    reopen.extend(if is_watched { state.shadow.pinned_in(range) } else { open });
                }
            }
        }
        state.check_written(reads.iter(), Reader::Copy);
        writes.iter().for_each(|range| state.cancelled.remove(range.clone()));
        writes.iter().for_each(|range| state.set_reason(Reason::Dead, range, false));
        let queued = state.timeline.as_mut().map_or(0.0, Timeline::now);
        state.flights.push(Flight {
            engine: self.number,
            ticket,
            thread: thread::current().id(),
            len,
            is_hidden: false,
            queued,
            reads,
            writes,
            watches_dst: sides[1],
            reopen,
            is_orphan: false,
        });
        let newest = state.flights.last().into_iter();
        newest.flat_map(|it| it.writes.iter()).for_each(|range| state.update_bars(range));
    }

    fn started(&self, work: Move) {
        // A real engine may begin at once, so any later maintenance comes too late.
        let state = &mut *self.model.state();
        let read = sources(&work.run).filter(|_| work.src_bypass).map(|range| (range, READ_DIRTY));
        let written = destinations(&work.run).filter(|_| work.dst_bypass).map(|r| (r, WROTE_DIRTY));
        for (range, what) in read.chain(written) {
            if !self.is_gone(state, &range) {
                let dirty = state.cache.first_dirty(&range);
                state.flag(dirty, &range, Mistake::MissingFlush, what);
            }
        }
        self.chain.borrow_mut().push_back(Some(work));
    }

    fn poll(&self, blocked: bool) -> Pace {
        let state = &mut *self.model.state();
        if state.faults.take_if_due(Fault::Dma) {
            return Pace::Failed;
        }
        self.is_hung.update(|is_hung| is_hung || state.faults.take_if_due(Fault::Stall));
        let is_stalled = state.settings.stalls_dma || self.is_hung.get();
        if is_stalled || !(blocked || state.random.one_in(POLLS_PER_STEP)) {
            return Pace::Rested;
        }
        state.faults.pass(Fault::Dma);
        state.faults.pass(Fault::Stall);
        // Later descriptors with no order bit may overtake. They are still reported in order, as
        // late as is legal.
        let mut chain = self.chain.borrow_mut();
        for later in chain.iter_mut().skip(1).take(LOOK_AHEAD).rev() {
            if let Some(work) = later.take_if(|work| !work.is_ordered && state.reordering.one_in(2))
            {
                self.execute(state, &work);
            }
        }
        if let Some(work) = chain.pop_front().flatten() {
            self.execute(state, &work);
        }
        self.steps.update(|steps| steps + 1);
        Pace::Stepped
    }

    fn paused(&self) {
        self.chain.borrow_mut().clear();
        self.is_hung.set(false);
    }

    fn retired(&self, ticket: u64, cancelled: bool) {
        let state = &mut *self.model.state();
        let is_over = |flight: &Flight| flight.engine == self.number && flight.ticket <= ticket;
        while let Some(index) = state.flights.iter().position(is_over) {
            // While it is still in flight, a write to its bytes counts as a missing wait.
            for range in state.flights[index].reopen.clone() {
                state.find_strays(&range);
            }
            let flight = state.flights.remove(index);
            let descriptors = self.steps.take();
            if !cancelled {
                state.count_transfer(&flight, descriptors);
            }
            if flight.is_orphan {
                continue;
            }
            flight.writes.iter().for_each(|range| state.update_bars(range));
            if cancelled && flight.watches_dst {
                state.cancelled.extend(flight.writes);
            }
            flight.reopen.into_iter().for_each(|range| state.hand_back(range));
        }
    }

    fn maintain(&self, for_request: bool, op: CacheOp, range: Addresses) {
        let state = &mut *self.model.state();
        if for_request && self.is_gone(state, &range) {
            return;
        }
        debug_assert!(!state.is_vtcm(&range), "VTCM is never maintained");
        if op == CacheOp::Invalidate {
            debug_assert!(is_whole_lines(&range), "only whole lines are invalidated");
            if !for_request {
                let busy = state.first_in_flight(&range, false, None);
                let what = "lines were invalidated before DMA had written them";
                state.flag(busy, &range, Mistake::MissingWait, what);
            }
            let dirty = state.cache.invalidate(&range, &mut state.random);
            state.flag(dirty, &range, Mistake::MissingFlush, "dirty lines were invalidated");
        } else {
            state.cache.clean(&range);
        }
        if op == CacheOp::CleanInvalidate {
            state.cache.drop_clean(&range);
        }
    }

    fn vtcm(&self) -> Addresses {
        self.model.vtcm.region.clone()
    }

    fn kernel_watch(&self) -> KernelWatch {
        KernelWatch(Some(Arc::<Model>::clone(&self.model)))
    }
}

const READ_DIRTY: &str = "DMA read DDR behind dirty lines";
const WROTE_DIRTY: &str = "DMA wrote DDR behind dirty lines";

fn is_whole_lines(range: &Addresses) -> bool {
    (range.start | range.end).is_multiple_of(CACHE_ISOLATION)
}

impl State {
    /// Has a checker report a transfer's `range` if it is DDR that the program does not have.
    fn check_ddr(&self, range: &Addresses, usage: Use) {
        if !self.is_vtcm(range) {
            checker::check(range, usage);
        }
    }

    /// This thread has seen that `flight` is done.
    fn count_transfer(&mut self, flight: &Flight, descriptors: usize) {
        let &Flight { queued, len: bytes, is_hidden, .. } = flight;
        self.counts.waited += if is_hidden { 0 } else { bytes as u64 };
        let name = match [&flight.reads, &flight.writes].map(|it| it.overlaps(&self.shadow.region))
        {
            [false, true] => "load",
            [true, false] => "store",
            _ => "copy",
        };
        if let Some(timeline) = self.timeline.as_mut().filter(|_| bytes != 0) {
            timeline.retire(&Transfer { name, queued, bytes, descriptors, is_hidden });
        }
    }

    /// A request takes `range` of VTCM. Returns the parts that the program could write until now.
    fn hand_over(&mut self, range: &Addresses, is_dst: bool) -> Vec<Addresses> {
        let yielded = self.is_yielded.then_some(range.start);
        self.flag(yielded, range, Mistake::YieldedUse, "DMA used VTCM that another client has");
        let open = self.shadow.close(range);
        if is_dst {
            self.shadow.set_blank(range, None);
        }
        open
    }

    /// The program may write `range` again, once no later request has it.
    fn hand_back(&mut self, range: Addresses) {
        let mut free = RangeSet::from([range.clone()]);
        for flight in &mut self.flights {
            for set in [&flight.reads, &flight.writes] {
                for part in super::addresses::parts_in(set, &range) {
                    free.remove(part.clone());
                    flight.reopen.push(part);
                }
            }
        }
        for part in free {
            self.shadow.unseal(&part);
            // A pointer may rewrite it unseen.
            self.cancelled.remove(part);
        }
    }

    fn dma_read(&mut self, range: &Addresses, data: &mut [u8], bypass: bool) {
        if self.is_vtcm(range) {
            debug_assert!(!bypass, "VTCM is never bypassed");
            self.find_strays(range);
        } else if bypass {
            let dirty = self.cache.first_dirty(range);
            self.flag(dirty, range, Mistake::MissingFlush, READ_DIRTY);
            return self.cache.load(range, data, &mut self.random);
        } else {
            self.check_fresh(range);
        }
        // SAFETY: a request's source is borrowed until it is retired.
        data.copy_from_slice(&unsafe { bytes(range) });
    }

    fn dma_write(&mut self, range: &Addresses, data: &[u8], bypass: bool) {
        if self.is_vtcm(range) {
            debug_assert!(!bypass, "VTCM is never bypassed");
            self.find_strays(range);
            self.shadow.store(range, |bytes| bytes.copy_from_slice(data));
        } else if bypass {
            debug_assert!(is_whole_lines(range), "only whole lines are bypassed");
            let dirty = self.cache.bypass_write(range, data);
            self.flag(dirty, range, Mistake::MissingFlush, WROTE_DIRTY);
        } else {
            self.check_fresh(range);
            self.cache.forget(range);
            // SAFETY: a request's destination is borrowed mutably until it is retired.
            unsafe { bytes_mut(range) }.copy_from_slice(data);
        }
    }
}

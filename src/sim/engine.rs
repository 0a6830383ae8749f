//! What the model does when a DMA queue calls it.
#![expect(unsafe_code)]

use core::cell::RefCell;
use std::sync::Arc;
use std::vec::Vec;

use rangemap::RangeSet;

use super::Mistake;
use super::memory::{Addresses, bytes, bytes_mut};
use super::model::{Flight, Model, State};
use crate::arch::{CACHE_ISOLATION, CacheOp, Rows};
use crate::hook::{DmaHook, Move, Pace};
use crate::layout::Run;

/// How many polls an engine that nobody waits for takes over a descriptor, on average.
const POLLS_PER_STEP: u32 = 4;

/// One of a device's engines.
pub(super) struct Port {
    model: Arc<Model>,
    number: usize,
    /// The bytes of the descriptor that is being done.
    in_transit: RefCell<Vec<u8>>,
}

impl Port {
    pub(super) fn new(model: Arc<Model>) -> Self {
        let number = {
            let mut state = model.state();
            state.engines += 1;
            state.engines
        };
        Self { model, number, in_transit: RefCell::default() }
    }
}

/// The rows of one side of `run`, as one range if they are adjacent.
fn ranges(rows: Rows, run: &Run) -> impl Iterator<Item = Addresses> + use<> {
    let (len, count) =
        if rows.stride == run.len { (run.len * run.count, 1) } else { (run.len, run.count) };
    (0..count).map(move |row| rows.addr + row * rows.stride).map(move |start| start..start + len)
}

impl DmaHook for Port {
    fn submitted(&self, ticket: u64, sides: [bool; 2], runs: &mut dyn Iterator<Item = Run>) {
        let state = &mut *self.model.call();
        state.shadow.end_writes();
        let (mut reads, mut writes) = (RangeSet::new(), RangeSet::new());
        for run in runs {
            reads.extend(ranges(run.src, &run));
            writes.extend(ranges(run.dst, &run));
        }
        let mut reopen = Vec::new();
        for (set, is_dst, is_watched) in [(&reads, false, sides[0]), (&writes, true, sides[1])] {
            for range in set.iter() {
                let busy = state.first_in_flight(range, is_dst, Some(self.number));
                state.flag(busy, range, Mistake::MissingWait, "two engines have the same bytes");
                if state.is_vtcm(range) {
                    let open = state.hand_over(range, is_dst);
                    reopen.extend(if is_watched { state.shadow.pinned_in(range) } else { open });
                }
            }
        }
        let engine = self.number;
        state.flights.push(Flight { engine, ticket, reads, writes, reopen, is_orphan: false });
    }

    fn retired(&self, ticket: u64) {
        let state = &mut *self.model.state();
        let is_over = |flight: &mut Flight| flight.engine == self.number && flight.ticket <= ticket;
        for flight in state.flights.extract_if(.., is_over).collect::<Vec<_>>() {
            for range in flight.reopen.into_iter().filter(|_| !flight.is_orphan) {
                state.hand_back(range);
            }
        }
    }

    fn pace(&self, blocked: bool) -> Pace {
        let state = &mut *self.model.state();
        if core::mem::take(&mut state.settings.fails_dma) {
            Pace::Fail
        } else if !state.settings.stalls_dma && (blocked || state.random.one_in(POLLS_PER_STEP)) {
            Pace::Step
        } else {
            Pace::Rest
        }
    }

    fn execute(&self, work: &Move) {
        let state = &mut *self.model.state();
        let oldest = state.flights.iter().find(|flight| flight.engine == self.number);
        if oldest.is_none_or(|flight| flight.is_orphan) {
            return;
        }
        let (run, mut in_transit) = (&work.run, self.in_transit.borrow_mut());
        in_transit.resize(run.len * run.count, 0);
        let mut rest = &mut in_transit[..];
        for range in ranges(run.src, run) {
            let data = rest.split_off_mut(..range.len()).expect("the rows add up");
            state.dma_read(&range, data, work.src_bypass);
        }
        let mut rest = &in_transit[..];
        for range in ranges(run.dst, run) {
            let data = rest.split_off(..range.len()).expect("the rows add up");
            state.dma_write(&range, data, work.dst_bypass);
        }
    }

    fn maintain(&self, ticket: Option<u64>, op: CacheOp, range: Addresses) {
        let state = &mut *self.model.state();
        let is_gone = |flight: &Flight| {
            flight.is_orphan && flight.engine == self.number && Some(flight.ticket) == ticket
        };
        if state.is_vtcm(&range) || state.flights.iter().any(is_gone) {
            return;
        }
        if op == CacheOp::Invalidate {
            debug_assert!(is_whole_lines(&range), "only whole lines are invalidated");
            if ticket.is_none() {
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
}

fn is_whole_lines(range: &Addresses) -> bool {
    (range.start | range.end).is_multiple_of(CACHE_ISOLATION)
}

impl State {
    /// A request takes `range` of VTCM. Returns the parts that the program could write until now.
    fn hand_over(&mut self, range: &Addresses, is_dst: bool) -> Vec<Addresses> {
        let yielded = self.is_yielded.then_some(range.start);
        self.flag(yielded, range, Mistake::YieldedUse, "DMA used VTCM that another client has");
        let open = self.shadow.close(range);
        if is_dst {
            self.shadow.set_blank(range, None);
        } else {
            self.check_written(range);
        }
        open
    }

    /// The program may write `range` again, once no later request has it.
    fn hand_back(&mut self, range: Addresses) {
        let mut free = RangeSet::from([range.clone()]);
        for flight in &mut self.flights {
            for set in [&flight.reads, &flight.writes] {
                for part in super::memory::parts_in(set, &range) {
                    free.remove(part.clone());
                    flight.reopen.push(part);
                }
            }
        }
        free.iter().for_each(|part| self.shadow.unseal(part));
    }

    fn dma_read(&mut self, range: &Addresses, data: &mut [u8], bypass: bool) {
        if self.is_vtcm(range) {
            self.find_strays(range);
        } else if bypass {
            let dirty = self.cache.first_dirty(range);
            self.flag(dirty, range, Mistake::MissingFlush, "DMA read DDR behind dirty lines");
            return self.cache.load(range, data, &mut self.random);
        } else {
            self.check_fresh(range);
        }
        // SAFETY: a request's source is borrowed until it is retired.
        data.copy_from_slice(unsafe { bytes(range) });
    }

    fn dma_write(&mut self, range: &Addresses, data: &[u8], bypass: bool) {
        if self.is_vtcm(range) {
            self.find_strays(range);
            self.shadow.store(range, |bytes| bytes.copy_from_slice(data));
        } else if bypass {
            debug_assert!(is_whole_lines(range), "only whole lines are bypassed");
            let dirty = self.cache.bypass_write(range, data);
            self.flag(dirty, range, Mistake::MissingFlush, "DMA wrote DDR behind dirty lines");
        } else {
            self.check_fresh(range);
            self.cache.forget(range);
            // SAFETY: a request's destination is borrowed mutably until it is retired.
            unsafe { bytes_mut(range) }.copy_from_slice(data);
        }
    }
}

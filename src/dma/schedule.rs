//! Feeds requests to the engine as the ring has room, and retires them in order.
//!
//! Only the newest request can be partly outside the ring. Polls and waits feed in the rest.
#![expect(unsafe_code)]

use core::cell::Cell;

use super::descriptor::{Note, Traits};
use super::ring::Ring;
use super::split::{Moves, each_range};
use super::{Descriptor, Engine};
use crate::arch::{CACHE_ISOLATION, CacheOp, Rows};
use crate::error::{DmaError, Result};
use crate::hook::Move;
use crate::layout::Run;

pub(super) const QUEUES: usize = 16;

/// The part of a request that is not in the ring yet.
struct Backlog {
    /// The next descriptor, with the completions of the last.
    next: Note,
    later: Moves,
}

#[derive(Default)]
pub(super) struct QueueState {
    /// The requests and groups that are not complete.
    pub(super) in_flight: Cell<usize>,
    pub(super) newest: Cell<u64>,
    pub(super) in_group: Cell<bool>,
}

/// Invariant: the memory of every request after `retired` is the engine's.
pub(super) struct Scheduler<'ring> {
    pub(super) engine: Engine,
    pub(super) ring: Ring<'ring>,
    pub(super) queues: [QueueState; QUEUES],
    backlog: Cell<Option<Backlog>>,
    has_backlog: Cell<bool>,
    /// The bus address of the last descriptor that the engine was given, or 0 if it is paused.
    tail: Cell<u32>,
    /// The descriptors in the ring that write DDR through the cache, and past it.
    ddr_writes: [Cell<usize>; 2],
    pub(super) submitted: Cell<u64>,
    pub(super) retired: Cell<u64>,
    /// The first and last request that may have been cancelled.
    pub(super) cancelled: Cell<Option<(u64, u64)>>,
    pub(super) descriptors: Cell<u64>,
    pub(super) timeout: Cell<u32>,
}

impl<'ring> Scheduler<'ring> {
    pub(super) fn new(engine: Engine, slots: &'ring [Descriptor], timeout: u32) -> Self {
        Self {
            engine,
            ring: Ring::new(slots),
            queues: Default::default(),
            backlog: Cell::new(None),
            has_backlog: Cell::new(false),
            tail: Cell::new(0),
            ddr_writes: Default::default(),
            submitted: Cell::new(0),
            retired: Cell::new(0),
            cancelled: Cell::new(None),
            descriptors: Cell::new(0),
            timeout: Cell::new(timeout),
        }
    }

    pub(super) fn queue(&self, number: u8) -> &QueueState {
        self.queues.get(usize::from(number)).unwrap_or(&self.queues[0])
    }

    pub(super) fn has_room(&self) -> bool {
        !self.has_backlog.get() && !self.ring.is_full()
    }

    /// Accepts the next request.
    ///
    /// # Safety
    /// There is room. The memory of `moves` is the engine's until the request is retired.
    pub(super) unsafe fn submit(&self, mut moves: Moves, queue: u8, traits: Traits) {
        let Some(work) = moves.next() else { return };
        let ticket = self.submitted.get() + 1;
        self.submitted.set(ticket);
        self.queue(queue).newest.set(ticket);
        let mut next = Note { run: work.run, completions: 0, queue, traits };
        next.set_work(work);
        self.feed(Backlog { next, later: moves });
    }

    /// Counts one more completion on `queue`, due when all that it has now is done.
    pub(super) fn add_completion(&self, queue: u8) {
        let state = self.queue(queue);
        let ticket = state.newest.get();
        if ticket <= self.retired.get() {
            return;
        }
        state.in_flight.update(|count| count + 1);
        let count = |note: Note| Note { completions: note.completions + 1, ..note };
        if self.has_backlog.get() && ticket == self.submitted.get() {
            let backlog = self.backlog.take();
            self.backlog.set(backlog.map(|rest| Backlog { next: count(rest.next), ..rest }));
        } else if let Some(last) = self.ring.iter().rfind(|slot| slot.note.get().queue == queue) {
            last.note.update(count);
        }
    }

    /// Polls until `is_over`, unless the engine fails or stalls.
    pub(super) fn wait(&self, is_over: &dyn Fn() -> bool) -> Result<()> {
        let (polls, mut idle) = (self.timeout.get(), 0);
        while !is_over() {
            if idle == polls {
                return Err(DmaError::Timeout { polls, descriptors: self.ring.len() }.into());
            }
            idle = if self.poll(true)? { 0 } else { idle + 1 };
        }
        Ok(())
    }

    /// Waits until request `ticket`, if there is one, is done or cancelled.
    pub(super) fn wait_through(&self, ticket: u64) -> Result<()> {
        let ticket = ticket.min(self.submitted.get());
        self.wait(&|| self.retired.get() >= ticket)
    }

    pub(super) fn check_not_cancelled(&self, ticket: u64) -> Result<()> {
        match self.cancelled.get() {
            Some((first, last)) if (first..=last).contains(&ticket) => {
                Err(DmaError::Cancelled.into())
            }
            _ => Ok(()),
        }
    }

    /// Looks at the engine once, and returns whether it finished a descriptor.
    pub(super) fn poll(&self, blocked: bool) -> Result<bool> {
        self.resume();
        if self.engine.poll(&self.ring, blocked) {
            self.pause();
        }
        let progressed = self.collect();
        match self.ring.front().filter(|_| self.tail.get() == 0).map(|slot| slot.note.get()) {
            Some(Note { run, .. }) => {
                Err(DmaError::Fault { src: run.src.addr, dst: run.dst.addr }.into())
            }
            None => Ok(progressed),
        }
    }

    /// Retires what is done and refills the ring. Returns whether anything was done.
    pub(super) fn collect(&self) -> bool {
        let progressed = self.reap();
        let has_failed = self.tail.get() == 0 && self.ring.len() != 0;
        if progressed
            && !has_failed
            && self.has_backlog.get()
            && let Some(backlog) = self.backlog.take()
        {
            self.feed(backlog);
        }
        progressed
    }

    /// Stops the engine, and gives up every request that is not done.
    pub(super) fn cancel(&self) {
        self.pause();
        self.reap();
        let (retired, submitted) = (self.retired.get(), self.submitted.get());
        if retired == submitted {
            return;
        }
        let first = self.cancelled.get().map_or(retired + 1, |(first, _)| first);
        self.cancelled.set(Some((first, submitted)));
        while let Some(descriptor) = self.ring.front() {
            self.retire(descriptor);
        }
        self.backlog.set(None);
        self.has_backlog.set(false);
        self.queues.iter().for_each(|queue| queue.in_flight.set(0));
        self.set_retired(submitted);
    }

    fn pause(&self) {
        if self.tail.replace(0) != 0 {
            self.engine.pause();
        }
    }

    /// After a fault, hands the engine everything that it had not finished, written afresh.
    fn resume(&self) {
        if self.tail.get() == 0 {
            self.ring.iter().for_each(|descriptor| self.append(descriptor));
        }
    }

    fn append(&self, descriptor: &Descriptor) {
        descriptor.write(self.engine.format);
        let new = self.ring.bus_address(descriptor);
        // SAFETY: the invariant. The ring is borrowed until the engine is paused: see `Dma`.
        unsafe { self.engine.append(&self.ring, self.tail.replace(new), new) };
    }

    fn feed(&self, mut backlog: Backlog) {
        self.resume();
        while !self.must_wait_for_ring(&backlog.next.work())
            && let Some(descriptor) = self.ring.push()
        {
            let (note, later) = (backlog.next, backlog.later.next());
            descriptor.note.set(match later {
                Some(_) => Note { completions: 0, ..note },
                None => Note { traits: note.traits | Traits::LAST, ..note },
            });
            self.prepare(&note);
            self.append(descriptor);
            self.descriptors.update(|count| count + 1);
            match later {
                Some(work) => backlog.next.set_work(work),
                None => return self.has_backlog.set(false),
            }
        }
        self.backlog.set(Some(backlog));
        self.has_backlog.set(true);
    }

    /// Whether the ring writes lines that `work` touches, one of them through the cache and the
    /// other past it. Maintenance must come between the two, so the engine's order is not enough.
    fn must_wait_for_ring(&self, work: &Move) -> bool {
        let Run { src, dst, len, count } = work.run;
        [(src, work.src_bypass), (dst, work.dst_bypass)].into_iter().any(|(rows, bypass)| {
            let (first, last) = lines(rows, len, count);
            self.ddr_writes(!bypass).get() != 0
                && self.ring.iter().map(|slot| slot.note.get()).any(|other| {
                    let (other_first, other_last) =
                        lines(other.run.dst, other.run.len, other.run.count);
                    other.ddr_write() == Some(!bypass)
                        && first.max(other_first) <= last.min(other_last)
                })
        })
    }

    fn ddr_writes(&self, bypass: bool) -> &Cell<usize> {
        if bypass { &self.ddr_writes[1] } else { &self.ddr_writes[0] }
    }

    fn prepare(&self, note: &Note) {
        let ticket = self.submitted.get();
        if note.traits.contains(Traits::SRC_BYPASS) {
            self.maintain(ticket, note, CacheOp::Clean, note.run.src);
        }
        if let Some(bypass) = note.ddr_write() {
            self.ddr_writes(bypass).update(|count| count + 1);
            if bypass {
                // No dirty line is left to be evicted over the new bytes, or for the invalidate
                // after them to write back.
                self.maintain(ticket, note, CacheOp::CleanInvalidate, note.run.dst);
            }
        }
    }

    fn reap(&self) -> bool {
        let before = self.ring.len();
        while let Some(descriptor) = self.ring.front().filter(|slot| slot.is_done()) {
            self.retire(descriptor);
        }
        self.ring.len() != before
    }

    /// Removes the oldest descriptor, which the engine has left.
    fn retire(&self, descriptor: &Descriptor) {
        let (note, ticket) = (descriptor.note.get(), self.retired.get() + 1);
        if let Some(bypass) = note.ddr_write() {
            self.ddr_writes(bypass).update(|count| count - 1);
            if bypass {
                // A prefetch may have brought old bytes in meanwhile.
                self.maintain(ticket, &note, CacheOp::Invalidate, note.run.dst);
            }
        }
        self.ring.pop();
        self.queue(note.queue).in_flight.update(|count| count - note.completions);
        if note.traits.contains(Traits::LAST) {
            self.set_retired(ticket);
        }
    }

    fn set_retired(&self, ticket: u64) {
        self.retired.set(ticket);
        if let Some(hook) = self.engine.hook() {
            hook.retired(ticket);
        }
    }

    fn maintain(&self, ticket: u64, note: &Note, op: CacheOp, rows: Rows) {
        if note.traits.contains(Traits::MAINTAINED) {
            // SAFETY: the invariant. Only whole lines of a destination are invalidated, and they
            // were cleaned before the engine had them.
            each_range(rows, note.run.len, note.run.count, |bytes| unsafe {
                self.engine.maintain(Some(ticket), op, bytes);
            });
        }
    }
}

/// The numbers of the first and last cache line that the rows reach.
fn lines(rows: Rows, len: usize, count: usize) -> (usize, usize) {
    let last = rows.addr + (count - 1) * rows.stride + (len - 1);
    (rows.addr / CACHE_ISOLATION, last / CACHE_ISOLATION)
}

//! Puts requests in the ring, and gives their descriptors to the engine.

use super::{Conditions, Scheduler, sign};
use crate::arch::cache;
use crate::arch::descriptor::Geometry;
use crate::dma::coherence;
use crate::dma::ring::{Descriptor, Flags, Record};
use crate::dma::split::Moves;
use crate::rows::Run;

/// The part of a request that is not in the ring yet.
pub(super) type Backlog = (Moves, Feeding);

#[derive(Clone, Copy)]
pub(super) struct Feeding {
    flags: Flags,
    /// For the record of its last descriptor.
    completed: usize,
    /// Whether it has to be compared with earlier requests.
    may_conflict: bool,
    /// Its descriptors so far.
    fed: usize,
}

impl<'ring> Scheduler<'ring> {
    fn oldest_number(&self) -> u64 {
        self.descriptor_count() - self.ring.len() as u64
    }

    /// Zero if a descriptor that needs no maintenance and has no conflict can go straight to the
    /// engine. As a number, it joins the caller's other tests with no branch.
    #[inline(always)]
    pub(in crate::dma) fn obstacles(&self) -> usize {
        self.state.get().bits() as usize | sign(self.ring.free().wrapping_sub(1))
    }

    /// As [`obstacles`](Self::obstacles), for a raw queue's descriptor, which `may_conflict` with any in flight.
    #[inline(always)]
    pub(in crate::dma) fn raw_obstacles(&self, may_conflict: bool) -> usize {
        let in_the_way =
            if may_conflict { self.ring.len() } else { sign(self.ring.free().wrapping_sub(1)) };
        (self.state.get() - Conditions::UNTRACKED).bits() as usize | in_the_way
    }

    /// Accepts request `ticket`, the next, which is one descriptor, and starts it.
    ///
    /// # Safety
    /// There are no [obstacles](Self::obstacles), and `flags` ask for nothing before. The memory of `run` is the engine's until the
    /// request is retired, and is apart from that of all requests in flight.
    #[inline(always)]
    pub(in crate::dma) unsafe fn start_one(
        &self,
        ticket: u64,
        run: Run,
        geometry: Geometry,
        flags: Flags,
    ) {
        let slot = self.push_one(ticket, run, geometry, flags, false);
        // SAFETY: the invariant. A ring has two slots, so this one is not the engine's tail.
        unsafe { self.engine.append(&self.ring, [slot; 2], 1) };
    }

    /// As [`start_one`](Self::start_one), whatever the obstacles.
    ///
    /// # Safety
    /// There is room. The memory of `run` is the engine's until the request is retired, and is
    /// apart from that of all requests in flight unless it `may_conflict`.
    #[inline(never)]
    pub(in crate::dma) unsafe fn submit_one(
        &self,
        ticket: u64,
        (run, geometry): &(Run, Geometry),
        mut flags: Flags,
        may_conflict: bool,
    ) {
        if may_conflict {
            flags |= self.hazards.check(
                &self.ring,
                self.ring.len(),
                || self.oldest_number(),
                run,
                flags,
            );
        }
        let slot = self.push_one(ticket, *run, *geometry, flags, self.is_grouping(flags));
        if self.state.get().intersects(Conditions::WAITING) || flags.contains(Flags::HELD) {
            slot.engine.set_next(self.ring.bus_address(self.ring.vacant()));
            self.note_staged(1, flags);
            return self.start();
        }
        // SAFETY: the invariant. A ring has two slots, so this one is not the engine's tail.
        unsafe {
            if flags.intersects(Flags::BEFORE) {
                coherence::prepare(&self.engine, slot);
                cache::synchronise();
            }
            self.engine.append(&self.ring, [slot; 2], 1);
        }
    }

    #[inline(always)]
    fn push_one(
        &self,
        ticket: u64,
        run: Run,
        geometry: Geometry,
        flags: Flags,
        is_in_group: bool,
    ) -> &'ring Descriptor {
        let (ring, slot) = (&self.ring, self.ring.vacant());
        let (after, free) = (ring.after(slot), ring.free() - 1);
        let completed = self.tally.submit(ticket, flags, is_in_group);
        ring.push(after, free);
        slot.write(Record { run, flags, completed }, geometry, 0);
        slot
    }

    /// Accepts request `ticket`, the next, which is not empty.
    ///
    /// # Safety
    /// There is room. The memory of `moves` is the engine's until the request is retired, and is
    /// apart from that of all requests in flight unless it `may_conflict`.
    pub(in crate::dma) unsafe fn submit_many(
        &self,
        ticket: u64,
        moves: &mut Moves,
        flags: Flags,
        may_conflict: bool,
    ) {
        let completed = self.tally.submit(ticket, flags, self.is_grouping(flags));
        self.extra_descriptors.update(|count| count.wrapping_sub(1));
        self.feed(moves, Feeding { flags, completed, may_conflict, fed: 0 });
        self.start();
    }

    /// Counts one more completion on the queue of `flags`, due when all that it has now is done.
    pub(in crate::dma) fn add_completion(&self, flags: Flags) {
        let queue = self.tally.queue(flags);
        let ticket = queue.newest.get();
        if ticket <= self.tally.retired.get() {
            return;
        }
        let completed = queue.count_empty();
        if self.has_backlog() && ticket == self.tally.submitted.get() {
            let counted = |(moves, rest): Backlog| (moves, Feeding { completed, ..rest });
            return self.backlog.set(self.backlog.take().map(counted));
        }
        let mut newest_first = (0..self.ring.len()).rev().map(|older| self.ring.at(older));
        if let Some(last) = newest_first.find(|slot| slot.flags().queue() == flags.queue()) {
            last.record.update(|record| Record { completed, ..record });
        }
    }

    /// Fills any free slots from the backlog, and starts what can start, unless the engine failed.
    #[inline(never)]
    pub(super) fn refill(&self) {
        if self.has_backlog()
            && self.has_room()
            && let Some((mut moves, progress)) = self.backlog.take()
        {
            self.feed(&mut moves, progress);
        }
        if !self.has_failed.get() {
            self.start();
        }
    }

    /// Stages as much of a request as the ring has room for, which is one descriptor at least.
    fn feed(&self, moves: &mut Moves, mut request: Feeding) {
        let (format, flags) = (self.engine.format, request.flags | Flags::CONTINUED);
        let earlier = self.ring.len().saturating_sub(request.fed);
        let earlier = if request.may_conflict { earlier } else { 0 };
        let (count, all_flags) = match moves {
            Moves::Whole(runs) => {
                // A local copy stays in registers.
                let mut local = runs.clone();
                let staged = self.stage(0, || Some((local.next()?, flags)));
                *runs = local;
                staged
            }
            Moves::Cut(cutter) => self.stage(earlier, || cutter.next(format, flags)),
        };
        self.set(Conditions::BACKLOG, !moves.is_empty());
        self.note_staged(count, all_flags);
        self.extra_descriptors.update(|extra| extra.wrapping_add(count as u64));
        if moves.is_empty() {
            let completed = request.completed;
            self.ring.before(self.ring.vacant()).record.update(|record| Record {
                flags: record.flags - Flags::CONTINUED,
                completed,
                ..record
            });
        } else {
            request.fed = request.fed.saturating_add(count);
            request.may_conflict &= !all_flags.contains(Flags::HELD);
            self.backlog.set(Some((moves.clone(), request)));
        }
    }

    /// Writes what `next` gives into free slots, chained, and ordered after the `earlier` oldest
    /// descriptors. Returns how many it wrote, and all their flags.
    #[inline(always)]
    fn stage(
        &self,
        mut earlier: usize,
        mut next: impl FnMut() -> Option<(Run, Flags)>,
    ) -> (usize, Flags) {
        let (ring, format) = (&self.ring, self.engine.format);
        let (mut slot, free, mut count, mut all_flags) =
            (ring.vacant(), ring.free(), 0, Flags::empty());
        while count != free
            && let Some((run, mut flags)) = next()
        {
            if earlier != 0 {
                flags |= self.hazards.check(ring, earlier, || self.oldest_number(), &run, flags);
                // What follows a held descriptor starts after every earlier request anyway.
                earlier = if flags.contains(Flags::HELD) { 0 } else { earlier };
            }
            let after = ring.after(slot);
            let record = Record { run, flags, completed: 0 };
            slot.write(record, Geometry::new(&run, format), ring.bus_address(after));
            (slot, count, all_flags) = (after, count + 1, all_flags | flags);
        }
        ring.push(slot, free - count);
        (count, all_flags)
    }

    fn note_staged(&self, count: usize, flags: Flags) {
        self.set_staged(self.staged() + count);
        self.staged_flags.update(|all| all | flags);
    }

    /// Stages everything in the ring again, written afresh. The engine has been paused.
    ///
    /// A descriptor that was done out of order is done again. That is harmless: whatever conflicts
    /// with it has the order bit, and so has not started.
    #[cold]
    pub(super) fn restage_after_fault(&self) {
        let ring = &self.ring;
        for slot in ring.walk(ring.oldest(), self.started()) {
            let (record, next) = (slot.record.get(), ring.bus_address(ring.after(slot)));
            slot.write(record, Geometry::new(&record.run, self.engine.format), next);
        }
        self.note_staged(self.started(), Flags::empty());
        self.has_failed.set(true);
    }

    /// Gives the engine the staged descriptors before the first that is held, under one link.
    pub(super) fn start(&self) {
        let (ring, staged, started) = (&self.ring, self.staged(), self.started());
        self.has_failed.set(false);
        if staged == 0 {
            return;
        }
        if staged == ring.capacity() {
            // The engine's tail has been rewritten, so nothing can be linked onto it.
            self.engine.pause();
        }
        let first = ring.at(started);
        let mut count = staged;
        if self.staged_flags.get().intersects(Flags::BEFORE) {
            count = 0;
            for slot in ring.walk(first, staged) {
                if slot.flags().contains(Flags::HELD) && started + count != 0 {
                    break;
                }
                // SAFETY: the invariant.
                unsafe { coherence::prepare(&self.engine, slot) };
                count += 1;
            }
            if count == 0 {
                return;
            }
            cache::synchronise();
        }
        if count == staged {
            self.staged_flags.set(Flags::empty());
        }
        let last = ring.at(started + count - 1);
        last.engine.set_next(0);
        self.set_staged(staged - count);
        // SAFETY: the invariant. Staging reaches the engine's tail only when it fills the ring.
        unsafe { self.engine.append(ring, [first, last], count) };
    }
}

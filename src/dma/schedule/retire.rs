//! Polls and waits, and takes finished descriptors out of the ring in order.

use super::{Conditions, Scheduler};
use crate::arch::cache;
use crate::dma::coherence;
use crate::dma::ring::{Flags, Record};
use crate::error::{DmaError, Error, Result};

/// A software engine copies inside its polls. So a call that promises not to wait polls it only
/// once the caller is plainly just retrying: after this many refusals in a row.
const FREE_REFUSALS: u8 = 2;

impl Scheduler<'_> {
    /// The short path of a wait: retires the requests up to `ticket`, which has been submitted, if
    /// each is one descriptor that is done and needs nothing more. Returns whether all are over, and
    /// none can have been cancelled.
    #[inline(always)]
    pub(in crate::dma) fn retire_through(&self, ticket: u64) -> bool {
        self.retire_until(|retired| retired >= ticket)
    }

    /// As [`retire_through`](Self::retire_through), until `is_over` holds of the newest request that is
    /// retired. It holds when nothing is in flight.
    #[inline(always)]
    pub(in crate::dma) fn retire_until(&self, is_over: impl Fn(u64) -> bool) -> bool {
        self.engine.keep_running();
        let state =
            self.state.get() & (Conditions::WAITING | Conditions::NO_POLLS | Conditions::CANCELLED);
        let mut retired = self.tally.retired.get();
        loop {
            let slot = self.ring.oldest();
            let is_done = slot.engine.is_done();
            let Record { flags, completed, .. } = slot.record.get();
            let more_to_do = flags & (Flags::SYNC_AFTER | Flags::CONTINUED);
            if is_over(retired) | (state.bits() | more_to_do.bits() | u32::from(!is_done) != 0) {
                return is_over(retired) && !state.contains(Conditions::CANCELLED);
            }
            retired += 1;
            self.ring.pop();
            self.complete(retired, flags, completed);
            if is_over(retired) {
                return true;
            }
        }
    }

    /// Waits until request `ticket`, if there is one, is done or cancelled.
    #[inline(never)]
    pub(in crate::dma) fn wait_through(&self, ticket: u64) -> Result<()> {
        let ticket = ticket.min(self.tally.submitted.get());
        self.wait(|| self.tally.retired.get() >= ticket)
    }

    /// Polls until `is_over`, unless the engine fails or stalls.
    #[inline(always)]
    pub(in crate::dma) fn wait(&self, is_over: impl Fn() -> bool) -> Result<()> {
        let mut idle = 0;
        self.engine.keep_running();
        while !is_over() {
            if idle == self.timeout.get() {
                return Err(DmaError::Timeout { polls: idle, descriptors: self.ring.len() }.into());
            }
            idle = if self.step(true) { 0 } else { idle + 1 };
            if self.has_failed.get() {
                return Err(self.fault());
            }
        }
        Ok(())
    }

    /// Looks at the engine once, without waiting.
    pub(in crate::dma) fn poll(&self) -> Result<()> {
        self.step(false);
        if self.has_failed.get() { Err(self.fault()) } else { Ok(()) }
    }

    /// Makes room for a request, waiting for it if `may_wait`.
    #[inline(never)]
    pub(in crate::dma) fn make_room(&self, may_wait: bool) -> Result<()> {
        if may_wait {
            return self.wait(|| self.has_room());
        }
        let refusals = self.refusals.get();
        if self.engine.is_hardware() || refusals >= FREE_REFUSALS {
            self.poll()?;
        }
        if self.has_room() {
            return Ok(());
        }
        self.refusals.set(refusals.saturating_add(1));
        Err(DmaError::RingFull { descriptors: self.ring.capacity() }.into())
    }

    /// Lets the engine run, retires what is done, and refills the ring. Returns whether anything
    /// was done.
    #[inline(never)]
    fn step(&self, blocked: bool) -> bool {
        self.refusals.set(0);
        if self.has_failed.get() {
            self.start();
        }
        let has_failed = self.engine.poll(&self.ring, self.started(), blocked);
        if has_failed {
            self.engine.pause();
        }
        let progressed = self.reap();
        if has_failed && self.started() != 0 {
            self.restage_after_fault();
        }
        if self.state.get().intersects(Conditions::WAITING) {
            self.refill();
        }
        progressed
    }

    #[cold]
    fn fault(&self) -> Error {
        let run = self.ring.oldest().record.get().run;
        DmaError::Fault { src: run.src.addr, dst: run.dst.addr }.into()
    }

    /// Retires the oldest descriptors that are done, and returns whether there were any.
    #[inline(always)]
    fn reap(&self) -> bool {
        let started = self.started();
        let mut left = started;
        while left != 0 && self.ring.oldest().engine.is_done() {
            let Record { flags, completed, .. } = self.ring.oldest().record.get();
            self.pop();
            left -= 1;
            if !flags.contains(Flags::CONTINUED) {
                if flags.contains(Flags::SYNC_AFTER) {
                    cache::synchronise();
                }
                self.complete(self.tally.retired.get() + 1, flags, completed);
            }
        }
        left != started
    }

    /// Removes the oldest descriptor, which the engine has left.
    #[inline(always)]
    fn pop(&self) {
        let slot = self.ring.oldest();
        if slot.flags().intersects(Flags::AFTER) {
            // SAFETY: the invariant: its request is not retired yet.
            unsafe { coherence::finish(&self.engine, slot) };
        }
        self.ring.pop();
    }

    /// Counts request `ticket`, the oldest, as done.
    #[inline(always)]
    fn complete(&self, ticket: u64, flags: Flags, completed: usize) {
        self.tally.retire(ticket, flags, completed);
        if let Some(hook) = self.engine.hook() {
            hook.retired(ticket, false);
        }
    }

    /// Stops the engine, and gives up every request that is not done.
    #[inline]
    pub(in crate::dma) fn cancel(&self) {
        self.engine.pause();
        if self.ring.len() != 0 {
            self.give_up();
        }
    }

    #[cold]
    #[inline(never)]
    fn give_up(&self) {
        self.reap();
        if self.tally.retired.get() == self.tally.submitted.get() {
            return;
        }
        while self.ring.len() != 0 {
            self.pop();
        }
        cache::synchronise();
        self.backlog.set(None);
        self.state.update(|state| (state - Conditions::WAITING) | Conditions::CANCELLED);
        self.staged_flags.set(Flags::empty());
        self.has_failed.set(false);
        self.tally.cancel();
        if let Some(hook) = self.engine.hook() {
            hook.retired(self.tally.retired.get(), true);
        }
    }
}

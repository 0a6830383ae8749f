//! Queuing copies, and waiting for them.
#![expect(unsafe_code)]

use core::fmt;
use core::marker::PhantomData;

use super::descriptor::Traits;
use super::schedule::{QUEUES, QueueState, Scheduler};
use super::split::Moves;
use super::{Lendable, Lent, Source, Target};
use crate::error::{DmaError, Result};
use crate::layout::Runs;

/// How a transfer treats the data cache in front of DDR. VTCM is never cached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Cache {
    /// The engine goes through the cache, and nothing needs maintenance.
    #[default]
    Coherent,
    /// The engine goes past the cache. The library flushes before, and invalidates after.
    ///
    /// Lines that the destination shares with other data are still written through the cache.
    Bypass,
}

/// Names a request of one [`Dma`](super::Dma). Later requests have greater tickets, and the
/// default is over from the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Ticket(u64);

/// One of a [`Dma`](super::Dma)'s 16 queues, for memory that stays borrowed for `'env`.
///
/// Each queue counts its own requests. All share the ring, and run in the order of their calls,
/// so a copy sees what earlier ones wrote.
///
/// Every poll and wait can fail with [`DmaError::Fault`], and every wait with
/// [`DmaError::Timeout`]. Either leaves the transfers queued: try again, or [cancel](Self::cancel).
#[derive(Clone, Copy)]
pub struct Queue<'dma, 'env> {
    scheduler: &'dma Scheduler<'dma>,
    number: u8,
    cache: Cache,
    maintained: bool,
    /// Invariant, or a shorter borrow could pass for `'env`.
    env: PhantomData<fn(&'env ()) -> &'env ()>,
}

impl<'dma, 'env> Queue<'dma, 'env> {
    /// # Safety
    /// The ring, and memory that is borrowed for `'env`, are left to the engine while it has work.
    pub(super) unsafe fn new(scheduler: &'dma Scheduler<'dma>) -> Self {
        Self { scheduler, number: 0, cache: Cache::Coherent, maintained: true, env: PhantomData }
    }

    /// Queue `number` of the same [`Dma`](super::Dma), with the same cache policy.
    ///
    /// # Errors
    /// [`DmaError::NoSuchQueue`].
    pub fn numbered(self, number: usize) -> Result<Self> {
        if number >= QUEUES {
            return Err(DmaError::NoSuchQueue { number, queues: QUEUES }.into());
        }
        Ok(Self { number: number as u8, ..self })
    }

    /// The same queue, whose copies follow the policy `cache`.
    #[must_use]
    pub fn with_cache(self, cache: Cache) -> Self {
        Self { cache, maintained: true, ..self }
    }

    /// The same queue, whose copies bypass the cache and leave its maintenance to the caller.
    /// Weights can then be flushed once, however often they are read.
    ///
    /// # Safety
    /// The DDR of both sides is [flushed](super::Dma::flush) before a copy, and a DDR destination
    /// is [invalidated](super::Dma::invalidate) between the copy's end and its next use.
    #[must_use]
    pub unsafe fn without_maintenance(self) -> Self {
        Self { cache: Cache::Bypass, maintained: false, ..self }
    }

    /// Hands `memory` to the engine, so that it can be copied, waited for and used, many times.
    pub fn lend<T: Lendable + 'env>(self, memory: T) -> Lent<'dma, T> {
        // SAFETY: what `memory` borrows lasts for `'env`.
        unsafe { Lent::new(self.scheduler, memory) }
    }

    /// Queues a copy of the leading `len` bytes of `src` to the leading bytes of `dst`, after
    /// waiting for room in the ring if there is none. It counts as one request.
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds), [`DmaError::Unmappable`], [`DmaError::OtherEngine`], or those of a wait or a yielded
    /// buffer. Nothing was queued.
    pub fn copy<'d, 's>(
        self,
        dst: impl Into<Target<'d, 'env>>,
        src: impl Into<Source<'s, 'env>>,
        len: usize,
    ) -> Result<Ticket> {
        self.submit(dst.into(), src.into(), len, true)
    }

    /// As [`copy`](Self::copy), but never waits.
    ///
    /// # Errors
    /// [`DmaError::RingFull`] too: [poll](Self::poll), and try again.
    pub fn try_copy<'d, 's>(
        self,
        dst: impl Into<Target<'d, 'env>>,
        src: impl Into<Source<'s, 'env>>,
        len: usize,
    ) -> Result<Ticket> {
        self.submit(dst.into(), src.into(), len, false)
    }

    fn submit(
        self,
        mut dst: Target<'_, 'env>,
        src: Source<'_, 'env>,
        len: usize,
        may_wait: bool,
    ) -> Result<Ticket> {
        if let (Some(from), Some(to)) = (src.element_type(), dst.element_type())
            && from != to
        {
            return Err(DmaError::Conversion { from, to }.into());
        }
        let scheduler = self.scheduler;
        let runs = Runs::new(src.side(scheduler, len)?, dst.side(scheduler, len)?, len);
        if len != 0 {
            if may_wait {
                scheduler.wait(&|| scheduler.has_room())?;
            } else if !(scheduler.has_room() || scheduler.collect() && scheduler.has_room()) {
                return Err(DmaError::RingFull { descriptors: scheduler.ring.capacity() }.into());
            }
            let ticket = scheduler.submitted.get() + 1;
            match scheduler.engine.hook() {
                Some(hook) => {
                    hook.submitted(ticket, [src.is_watched(), dst.is_watched()], &mut runs.clone())
                }
                None => dst.expose(),
            }
            src.commit(ticket);
            dst.commit(ticket, len);
            let mut traits = Traits::empty();
            traits.set(Traits::WRITES_DDR, dst.is_cached());
            traits.set(Traits::MAINTAINED, self.maintained);
            let bypass = self.cache == Cache::Bypass;
            let (src_bypass, dst_bypass) = (bypass && src.is_cached(), bypass && dst.is_cached());
            let moves = Moves::new(runs, scheduler.engine.format, src_bypass, dst_bypass);
            // SAFETY: there is room, and both sides are in bounds. Each side is borrowed for
            // `'env`, or is `Lent` and now waits for this ticket. `dst` is exclusive, so apart.
            unsafe { scheduler.submit(moves, self.number, traits) };
        }
        if !self.state().in_group.get() {
            scheduler.add_completion(self.number);
        }
        Ok(Ticket(scheduler.submitted.get()))
    }

    /// Makes this queue's copies from here to [`end_group`](Self::end_group) count as one request.
    /// They start at once, and are counted from the end of the group. Groups do not nest.
    pub fn begin_group(self) {
        self.state().in_group.set(true);
    }

    /// Ends the group, if there is one.
    pub fn end_group(self) {
        if self.state().in_group.replace(false) {
            self.scheduler.add_completion(self.number);
        }
    }

    /// This queue's requests that were not complete at the last poll or wait.
    pub fn in_flight(self) -> usize {
        self.state().in_flight.get()
    }

    /// Whether the request was done or cancelled at the last poll or wait.
    pub fn is_over(self, ticket: Ticket) -> bool {
        ticket.0 <= self.scheduler.retired.get()
    }

    /// Looks at the engine without waiting, and returns [`in_flight`](Self::in_flight).
    ///
    /// # Errors
    /// [`DmaError::Fault`].
    pub fn poll(self) -> Result<usize> {
        self.scheduler.poll(false).map(|_| self.in_flight())
    }

    /// Waits for all of this queue's copies.
    ///
    /// # Errors
    /// [`DmaError::Timeout`] or [`DmaError::Fault`].
    pub fn wait(self) -> Result<()> {
        self.scheduler.wait_through(self.state().newest.get())
    }

    /// Waits until at most `remaining` of this queue's requests are in flight.
    ///
    /// # Errors
    /// [`DmaError::Timeout`] or [`DmaError::Fault`].
    pub fn wait_until(self, remaining: usize) -> Result<()> {
        self.scheduler.wait(&|| self.in_flight() <= remaining)
    }

    /// Waits for one request, of any queue, and so for all before it.
    ///
    /// # Errors
    /// [`DmaError::Timeout`] or [`DmaError::Fault`]. [`DmaError::Cancelled`] if it was cancelled,
    /// or came between two requests that were.
    pub fn wait_for(self, ticket: Ticket) -> Result<()> {
        self.scheduler.wait_through(ticket.0)?;
        self.scheduler.check_not_cancelled(ticket.0)
    }

    /// Stops the engine, and gives up the unfinished requests of every queue. Their destinations
    /// may be partly written. New copies can follow.
    pub fn cancel(self) {
        self.scheduler.cancel();
    }

    fn state(self) -> &'dma QueueState {
        self.scheduler.queue(self.number)
    }
}

impl fmt::Debug for Queue<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue")
            .field("number", &self.number)
            .field("cache", &self.cache)
            .field("in_flight", &self.in_flight())
            .finish()
    }
}

//! Queuing copies, and waiting for them.
#![expect(unsafe_code)]

use core::fmt;
use core::marker::PhantomData;

use super::ring::Flags;
use super::schedule::Scheduler;
use super::tally::{QUEUES, QueueTally};
use super::{Cache, Format, IntoSource, IntoTarget, Lendable, Lent, Source, Target, Ticket};
use crate::error::{DmaError, Result};

/// One of a [`Dma`](super::Dma)'s 16 queues, for memory that stays borrowed for `'env`.
///
/// Each queue counts its own requests. All share the ring. A copy sees what earlier ones wrote,
/// and requests complete in the order of their calls.
///
/// Every poll and wait can fail with [`DmaError::Fault`], and every wait with
/// [`DmaError::Timeout`]. Either leaves the transfers queued: try again, or [cancel](Self::cancel).
#[derive(Clone, Copy)]
pub struct Queue<'dma, 'env> {
    pub(super) scheduler: &'dma Scheduler<'dma>,
    /// Its number, its cache policy and its engine's format.
    pub(super) flags: Flags,
    /// Invariant, or a shorter borrow could pass for `'env`.
    env: PhantomData<fn(&'env ()) -> &'env ()>,
}

impl<'dma, 'env> Queue<'dma, 'env> {
    /// # Safety
    /// The ring, and memory that is borrowed for `'env`, are left to the engine while it has work.
    #[inline]
    pub(super) unsafe fn new(scheduler: &'dma Scheduler<'dma>) -> Self {
        let flags =
            if scheduler.engine.format == Format::Narrow { Flags::NARROW } else { Flags::empty() };
        Self { scheduler, flags, env: PhantomData }
    }

    /// Queue `number` of the same [`Dma`](super::Dma), with the same cache policy.
    ///
    /// # Errors
    /// [`DmaError::NoSuchQueue`].
    #[inline]
    pub fn numbered(self, number: usize) -> Result<Self> {
        if number >= QUEUES {
            return Err(DmaError::NoSuchQueue { number, queues: QUEUES }.into());
        }
        Ok(Self {
            flags: (self.flags - Flags::QUEUE) | Flags::from_bits_retain(number as u32),
            ..self
        })
    }

    /// The same queue, whose copies follow the policy `cache`.
    #[must_use]
    #[inline]
    pub fn with_cache(self, cache: Cache) -> Self {
        match cache {
            Cache::Coherent => self.with_policy(Flags::empty()),
            Cache::Bypass => self.with_policy(Flags::bypassing(&self.scheduler.engine, true)),
        }
    }

    /// The same queue, whose descriptors start only when all earlier ones are done.
    #[inline(always)]
    pub(crate) fn ordered(self) -> Self {
        Self { flags: self.flags | Flags::ORDERED, ..self }
    }

    #[inline]
    fn with_policy(self, policy: Flags) -> Self {
        Self { flags: (self.flags & (Flags::QUEUE | Flags::NARROW)) | policy, ..self }
    }

    /// The same queue, whose copies bypass the cache and leave its maintenance to the caller.
    /// For weights, [`Dma::flush_once`](super::Dma::flush_once) does the same in safe code.
    ///
    /// # Safety
    /// The DDR of both sides is [flushed](super::Dma::flush) before a copy, and a DDR destination
    /// is [invalidated](super::Dma::invalidate) between the copy's end and its next use.
    #[must_use]
    #[inline]
    pub unsafe fn without_maintenance(self) -> Self {
        self.with_policy(Flags::bypassing(&self.scheduler.engine, false))
    }

    /// Hands `memory` to the engine, so that it can be copied, waited for and used, many times.
    #[inline]
    pub fn lend<T: Lendable + 'env>(self, memory: T) -> Lent<'dma, T> {
        // SAFETY: what `memory` borrows lasts for `'env`.
        unsafe { Lent::new(self.scheduler, memory) }
    }

    /// Queues a copy of the leading `len` bytes of `src` to the leading bytes of `dst`, after
    /// waiting for room in the ring if there is none. It counts as one request.
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds), [`DmaError::Conversion`],
    /// [`DmaError::Unmappable`], [`DmaError::OtherEngine`], or those of a wait or a yielded buffer.
    /// Nothing was queued.
    #[inline(always)]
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
    /// [`DmaError::RingFull`] too. Trying again is enough to make progress.
    #[inline(always)]
    pub fn try_copy<'d, 's>(
        self,
        dst: impl Into<Target<'d, 'env>>,
        src: impl Into<Source<'s, 'env>>,
        len: usize,
    ) -> Result<Ticket> {
        self.submit(dst.into(), src.into(), len, false)
    }

    /// Queues a copy of all of `src` to the leading bytes of `dst`, as [`copy`](Self::copy) does.
    /// Either may also be a slice of any element type.
    ///
    /// ```
    /// # use vtcm::dma::{Descriptor, Dma, Engine};
    /// # let mut ring = [Descriptor::EMPTY; 4];
    /// # let mut dma = Dma::new(Engine::software(), &mut ring)?;
    /// let (scales, mut copy) = ([0.5_f32, 0.25], [0.0_f32; 3]);
    /// dma.scope(|queue| queue.copy_all(&mut copy, &scales))?;
    /// assert_eq!(copy, [0.5, 0.25, 0.0]);
    /// # Ok::<(), vtcm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `copy`.
    #[inline(always)]
    pub fn copy_all<'d, 's>(
        self,
        dst: impl IntoTarget<'d, 'env>,
        src: impl IntoSource<'s, 'env>,
    ) -> Result<Ticket> {
        let src = src.into_source();
        self.submit(dst.into_target(), src, src.bytes.len(), true)
    }

    /// Makes this queue's copies from here to [`end_group`](Self::end_group) count as one request.
    /// They start at once, and are counted from the end of the group. Groups do not nest.
    pub fn begin_group(self) {
        self.scheduler.set_grouping(self.flags, true);
    }

    /// Ends the group, if there is one.
    pub fn end_group(self) {
        self.scheduler.set_grouping(self.flags, false);
    }

    /// This queue's requests that were not complete at the last poll or wait.
    #[inline]
    pub fn in_flight(self) -> usize {
        self.tally().in_flight()
    }

    /// Whether the request was done or cancelled at the last poll or wait.
    #[inline]
    pub fn is_over(self, ticket: Ticket) -> bool {
        ticket.0 <= self.scheduler.tally.retired.get()
    }

    /// Looks at the engine without waiting, and returns [`in_flight`](Self::in_flight).
    ///
    /// A hardware engine stands still after a TLB miss until its thread polls or waits, so call
    /// this now and then in a long kernel.
    ///
    /// # Errors
    /// [`DmaError::Fault`].
    pub fn poll(self) -> Result<usize> {
        self.scheduler.poll().map(|()| self.in_flight())
    }

    /// Waits for all of this queue's copies.
    ///
    /// # Errors
    /// [`DmaError::Timeout`] or [`DmaError::Fault`].
    #[inline]
    pub fn wait(self) -> Result<()> {
        let newest = self.tally().newest.get();
        if self.scheduler.retire_through(newest) {
            Ok(())
        } else {
            self.scheduler.wait_through(newest)
        }
    }

    /// Waits until at most `remaining` of this queue's requests are in flight.
    ///
    /// # Errors
    /// [`DmaError::Timeout`] or [`DmaError::Fault`].
    #[inline]
    pub fn wait_until(self, remaining: usize) -> Result<()> {
        match self.scheduler.retire_until(|_| self.in_flight() <= remaining) {
            true => Ok(()),
            false => self.poll_until(remaining),
        }
    }

    #[inline(never)]
    fn poll_until(self, remaining: usize) -> Result<()> {
        self.scheduler.wait(|| self.in_flight() <= remaining)
    }

    /// Waits for one request, of any queue, and so for all before it.
    ///
    /// # Errors
    /// [`DmaError::Timeout`] or [`DmaError::Fault`]. [`DmaError::Cancelled`] if it was cancelled,
    /// or came between two requests that were.
    #[inline]
    pub fn wait_for(self, ticket: Ticket) -> Result<()> {
        let (scheduler, Ticket(ticket)) = (self.scheduler, ticket);
        // The ticket may be another engine's.
        if scheduler.retire_through(ticket.min(scheduler.tally.submitted.get())) {
            return Ok(());
        }
        scheduler.wait_through(ticket)?;
        if scheduler.tally.is_cancelled(ticket) { Err(DmaError::Cancelled.into()) } else { Ok(()) }
    }

    /// Stops the engine, and gives up the unfinished requests of every queue. Their destinations
    /// may be partly written. New copies can follow.
    pub fn cancel(self) {
        self.scheduler.cancel();
    }

    #[inline(always)]
    pub(super) fn tally(self) -> &'dma QueueTally {
        self.scheduler.tally.queue(self.flags)
    }
}

impl fmt::Debug for Queue<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue")
            .field("number", &self.flags.queue())
            .field(
                "cache",
                if self.flags.contains(Flags::BYPASS) { &Cache::Bypass } else { &Cache::Coherent },
            )
            .field("in_flight", &self.in_flight())
            .finish()
    }
}

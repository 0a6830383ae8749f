//! An engine and its ring, and the three ways to reach their queues.
#![expect(unsafe_code)]

use core::fmt;

use super::schedule::Scheduler;
use super::{Descriptor, Engine, Queue};
use crate::arch::CacheOp;
use crate::buffer::Span;
use crate::error::{DmaError, Result};

/// An [`Engine`] and its ring of descriptors. Make one for each hardware thread.
///
/// Dropping it waits for its transfers, and cancels them if that fails.
//
// It may be forgotten, which frees the ring. So the engine is paused whenever this can be moved,
// unless the ring is `'static` or the caller of `raw` answers for it.
pub struct Dma<'ring> {
    scheduler: Scheduler<'ring>,
}

impl<'ring> Dma<'ring> {
    const DEFAULT_TIMEOUT: u32 = 100_000_000;
    /// More would add nothing, and this many have 32-bit bus addresses on any host.
    const MAX_RING: usize = 1 << 24;

    /// Drives `engine` through `ring`. A request may take more descriptors than the ring has.
    ///
    /// # Errors
    /// [`DmaError::RingTooSmall`].
    pub fn new(engine: Engine, ring: &'ring mut [Descriptor]) -> Result<Self> {
        if ring.len() < 2 {
            return Err(DmaError::RingTooSmall { descriptors: ring.len() }.into());
        }
        let ring: &[Descriptor] = ring;
        let ring = ring.get(..Self::MAX_RING).unwrap_or(ring);
        Ok(Self { scheduler: Scheduler::new(engine, ring, Self::DEFAULT_TIMEOUT) })
    }

    /// Makes a wait give up after `polls` in a row find no descriptor finished. The default is
    /// 100 million. With 0, a wait that has anything to wait for times out at once.
    pub fn set_timeout(&self, polls: u32) {
        self.scheduler.timeout.set(polls);
    }

    /// Runs `work` with queue 0, which takes any memory that outlives this call.
    ///
    /// Before it returns or unwinds, the scope waits for every transfer. If that fails, it stops
    /// the engine and cancels the rest.
    ///
    /// # Errors
    /// That of `work`; else that of the last wait; else [`DmaError::Cancelled`] if any transfer
    /// was cancelled within the scope.
    pub fn scope<'env, R>(&mut self, work: impl FnOnce(Queue<'_, 'env>) -> Result<R>) -> Result<R> {
        struct Guard<'a>(&'a Scheduler<'a>);

        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                _ = settle(self.0);
            }
        }

        let scheduler = &self.scheduler;
        scheduler.cancelled.set(None);
        let guard = Guard(scheduler);
        // SAFETY: `'env` outlives this call, and the engine is paused before the call ends.
        let result = work(unsafe { Queue::new(scheduler) });
        core::mem::forget(guard);
        let settled = settle(scheduler);
        let value = result?;
        settled?;
        scheduler.cancelled.get().map_or(Ok(value), |_| Err(DmaError::Cancelled.into()))
    }

    /// Queue 0 with no scope, for a caller that tracks its own memory, such as a C interface.
    ///
    /// ```
    /// # use vtcm::dma::{Descriptor, Dma, Engine};
    /// # let mut ring = [Descriptor::EMPTY; 4];
    /// # let dma = Dma::new(Engine::software(), &mut ring)?;
    /// let (from, mut to) = ([7; 64], [0; 64]);
    /// // SAFETY: nothing touches the arrays until the wait is over.
    /// let ticket = unsafe { dma.raw() }.copy(&mut to, &from, 64)?;
    /// unsafe { dma.raw() }.wait_for(ticket)?;
    /// assert_eq!(to, from);
    /// # Ok::<(), vtcm::Error>(())
    /// ```
    ///
    /// # Safety
    /// Until a poll or wait has shown a transfer to be over, its memory is not freed, shrunk or
    /// yielded, the CPU does not write it, and the CPU does not read its destination. If the
    /// `Dma` is forgotten, its ring is never used again.
    pub unsafe fn raw<'env>(&self) -> Queue<'_, 'env> {
        // SAFETY: the caller's promise.
        unsafe { Queue::new(&self.scheduler) }
    }

    /// Waits for every transfer on every queue.
    ///
    /// # Errors
    /// [`DmaError::Timeout`] or [`DmaError::Fault`].
    pub fn drain(&self) -> Result<()> {
        self.scheduler.wait_through(u64::MAX)
    }

    /// Writes the cached `bytes` back to DDR and drops their lines. Only transfers
    /// [without maintenance](Queue::without_maintenance) need it: first, on both sides.
    pub fn flush(&self, bytes: &Span) {
        // SAFETY: cleaning loses no write.
        unsafe { self.maintain(CacheOp::CleanInvalidate, bytes) }
    }

    /// Drops the cache lines that lie wholly in `bytes`. Only transfers
    /// [without maintenance](Queue::without_maintenance) need it: last, on the destination.
    ///
    /// # Safety
    /// The CPU has not written the bytes since they were flushed.
    pub unsafe fn invalidate(&self, bytes: &mut Span) {
        // SAFETY: the caller's promise.
        unsafe { self.maintain(CacheOp::Invalidate, bytes) }
    }

    /// # Safety
    /// As for [`Engine::maintain`], on the lines within `bytes`.
    unsafe fn maintain(&self, op: CacheOp, bytes: &Span) {
        const LINE: usize = crate::arch::CACHE_ISOLATION;
        for mut piece in bytes.raw().pieces().filter(|_| bytes.raw().is_cached()) {
            if op == CacheOp::Invalidate {
                piece = piece.start.saturating_add(LINE - 1) & !(LINE - 1)..piece.end & !(LINE - 1);
            }
            if !piece.is_empty() {
                // SAFETY: the caller's promise, and the span's bytes are mapped.
                unsafe { self.scheduler.engine.maintain(None, op, piece) };
            }
        }
    }

    /// The descriptors given to the engine so far.
    pub fn descriptor_count(&self) -> u64 {
        self.scheduler.descriptors.get()
    }
}

impl Dma<'static> {
    /// Queue 0 with no scope. It takes only memory that stays valid if a transfer is forgotten:
    /// `'static` slices, and buffers of a `'static` pool that are [lent](Queue::lend) by value.
    pub fn unscoped(&self) -> Queue<'_, 'static> {
        // SAFETY: the ring and the memory last for ever, or are owned by a `Lent`.
        unsafe { Queue::new(&self.scheduler) }
    }
}

/// Leaves the engine paused with nothing queued.
fn settle(scheduler: &Scheduler<'_>) -> Result<()> {
    let drained = scheduler.wait_through(u64::MAX);
    scheduler.cancel();
    scheduler.queues.iter().for_each(|queue| queue.in_group.set(false));
    drained
}

impl Drop for Dma<'_> {
    fn drop(&mut self) {
        _ = settle(&self.scheduler);
    }
}

impl fmt::Debug for Dma<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Scheduler { engine, ring, .. } = &self.scheduler;
        f.debug_struct("Dma")
            .field("engine", engine)
            .field("ring", &ring.capacity())
            .field("in_use", &ring.len())
            .finish()
    }
}

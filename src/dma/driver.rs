//! An engine and its ring, and the three ways to reach their queues.
#![expect(unsafe_code)]

use core::fmt;

use super::coherence::{is_in_ddr, maintain_span};
use super::ring::Ring;
use super::schedule::Scheduler;
use super::{Descriptor, Engine, Flushed, Queue, Ticket};
use crate::arch::CacheOp;
use crate::buffer::{Span, View};
use crate::error::{DmaError, Error, Result};
use crate::hook::KernelWatch;

/// An [`Engine`] and its ring of descriptors. Each thread that queues copies makes its own.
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
        let descriptors = ring.len();
        let ring: &[Descriptor] = ring;
        let ring = Ring::new(ring.get(..Self::MAX_RING).unwrap_or(ring));
        let ring = ring.ok_or(DmaError::RingTooSmall { descriptors })?;
        Ok(Self { scheduler: Scheduler::new(engine, ring, Self::DEFAULT_TIMEOUT) })
    }

    /// Makes a wait give up after `polls` in a row find no descriptor finished. The default is
    /// 100 million. With 0, a wait that has anything to wait for times out at once.
    pub fn set_timeout(&self, polls: u32) {
        self.scheduler.set_timeout(polls);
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
        self.try_scope(work)
    }

    /// As [`scope`](Self::scope), for `work` that has an error type of its own.
    ///
    /// # Errors
    /// As for `scope`.
    pub fn try_scope<'env, R, E: From<Error>>(
        &mut self,
        work: impl FnOnce(Queue<'_, 'env>) -> Result<R, E>,
    ) -> Result<R, E> {
        struct Guard<'a>(&'a Scheduler<'a>);

        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                _ = settle(self.0);
            }
        }

        let scheduler = &self.scheduler;
        scheduler.forget_cancelled();
        if scheduler.ring.len() == 0 {
            // No raw queue outlives this borrow, so from here on borrows rule out conflicts.
            scheduler.set_untracked(false);
        }
        let guard = Guard(scheduler);
        // SAFETY: `'env` outlives this call, and the engine is paused before the call ends.
        let result = work(unsafe { Queue::new(scheduler) });
        core::mem::forget(guard);
        let settled = settle(scheduler);
        let value = result?;
        settled?;
        if scheduler.has_cancelled() {
            Err(Error::from(DmaError::Cancelled).into())
        } else {
            Ok(value)
        }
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
    #[inline]
    pub unsafe fn raw<'env>(&self) -> Queue<'_, 'env> {
        self.scheduler.set_untracked(true);
        // SAFETY: the caller keeps the memory and the ring for the engine while it has work.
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
        unsafe { maintain_span(&self.scheduler.engine, CacheOp::CleanInvalidate, bytes) }
    }

    /// Writes the cached `bytes` back to DDR, and borrows them so that they stay so. Bypassing
    /// copies from the result then need no maintenance, however often they read it.
    ///
    /// ```
    /// # use vtcm::dma::{Cache, Descriptor, Dma, Source};
    /// # let device = vtcm::sim::Device::v68();
    /// # let (pool, mut ring) = (device.pool(), [Descriptor::EMPTY; 4]);
    /// # let mut dma = Dma::new(device.engine(), &mut ring)?;
    /// let (file, mut tile) = (vec![7; 1 << 20], pool.alloc(vtcm::Layout::flat(4096)?)?);
    /// let weights = dma.flush_once(&file[..]);
    /// for offset in [0, 8192] {
    ///     let layer = Source::from(weights).at(offset);
    ///     dma.scope(|queue| queue.with_cache(Cache::Bypass).copy(&mut tile, layer, 4096))?;
    /// }
    /// # Ok::<(), vtcm::Error>(())
    /// ```
    pub fn flush_once<'a>(&self, bytes: impl Into<View<'a>>) -> Flushed<'a> {
        let bytes = bytes.into();
        self.flush(&bytes);
        Flushed { bytes, is_in_ddr: is_in_ddr(&self.scheduler.engine, &bytes) }
    }

    /// Drops the cache lines that lie wholly in `bytes`. Only transfers
    /// [without maintenance](Queue::without_maintenance) need it: last, on the destination.
    ///
    /// # Safety
    /// The CPU has not written the bytes since they were flushed.
    pub unsafe fn invalidate(&self, bytes: &mut Span) {
        // SAFETY: no line holds a write of the CPU's.
        unsafe { maintain_span(&self.scheduler.engine, CacheOp::Invalidate, bytes) }
    }

    /// Whether request `ticket`, of the latest scope, was cancelled.
    pub(crate) fn was_cancelled(&self, ticket: Ticket) -> bool {
        self.scheduler.tally.is_cancelled(ticket.0)
    }

    pub(crate) fn is_hardware(&self) -> bool {
        self.scheduler.engine.is_hardware()
    }

    #[inline(always)]
    pub(crate) fn kernel_watch(&self) -> KernelWatch {
        self.scheduler.engine.hook().map_or_else(KernelWatch::default, |hook| hook.kernel_watch())
    }

    /// The descriptors given to the engine so far.
    pub fn descriptor_count(&self) -> u64 {
        self.scheduler.descriptor_count()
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
#[inline(never)]
fn settle(scheduler: &Scheduler<'_>) -> Result<()> {
    let drained = scheduler.wait_through(u64::MAX);
    scheduler.cancel();
    scheduler.forget_groups();
    scheduler.set_untracked(false);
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

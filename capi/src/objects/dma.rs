//! The object behind a DMA handle.

use core::cell::Cell;
use core::ptr::NonNull;

use vtcm::dma::{Cache, Dma, Flushed, Queue, Source, Ticket};
use vtcm::{Span, View, internal};

use super::entry::{Entry, Loan};
use super::short::{Flat, transfer_short};
use super::side::{Entries, Side, for_users, transfer_keeping};
use super::{Object, Thread, vtcm_pool};
use crate::status::{Failure, Result, VTCM_ERROR_BUSY};
use crate::storage::Handle;

const LENT: Failure = Failure::Text(VTCM_ERROR_BUSY, "a run has this DMA object");

/// How a copy is to be queued.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub(crate) queue: u32,
    pub(crate) cache: Cache,
    pub(crate) is_flushed: bool,
    pub(crate) may_wait: bool,
}

/// Queues a copy between the whole of two sides.
type Copier<'c> =
    dyn for<'a> Fn(Queue<'_, 'a>, &'a mut Span, Source<'a, 'a>) -> Result<Ticket> + 'c;

/// A transfer that has not been seen to end, and the buffers that it keeps in place.
#[derive(Default)]
pub(crate) struct Request {
    ticket: Cell<Ticket>,
    entries: Cell<Entries>,
    /// Those of the pools above a sub-pool.
    has_loans: Cell<bool>,
    loans: Cell<[Option<Loan>; 2]>,
}

impl Request {
    #[cold]
    #[inline(never)]
    fn return_loans(&self) {
        self.has_loans.set(false);
        self.loans.take();
    }
}

/// A DMA engine and its ring, with queues 0 to 15. It belongs to the thread that made it.
pub struct vtcm_dma {
    pub(crate) pool: &'static vtcm_pool,
    /// The driver, which is this object's own, unless it is [lent](Self::lend).
    driver: Cell<Option<NonNull<Dma<'static>>>>,
    thread: Thread,
    /// The calls of `lend` that are under way.
    loans: Cell<usize>,
    /// The buffer of the schedule that has given the driver back. A pipeline may yield it.
    pub(crate) aside: Cell<Option<&'static Entry>>,
    /// Keeps the engine running while the driver is lent.
    poller: fn(),
    /// A circular queue of `count` requests from `oldest`. Each has at least one descriptor.
    requests: &'static [Request],
    oldest: Cell<usize>,
    count: Cell<usize>,
}

impl Handle for vtcm_dma {
    const KIND: usize = 0x5d6a_b273;
}

impl Object for vtcm_dma {
    #[inline(always)]
    fn pool(&self) -> &vtcm_pool {
        self.pool
    }
}

impl vtcm_dma {
    /// `requests` has as many entries as the ring of `driver`.
    pub(crate) fn new(
        pool: &'static vtcm_pool,
        driver: &'static mut Dma<'static>,
        requests: &'static [Request],
        thread: Thread,
    ) -> Self {
        let (poller, (loans, aside, oldest, count)) =
            (internal::poller(driver), Default::default());
        Self {
            pool,
            driver: Cell::new(Some(driver.into())),
            thread,
            loans,
            aside,
            poller,
            requests,
            oldest,
            count,
        }
    }

    #[inline(always)]
    pub(crate) fn driver(&self) -> Result<&Dma<'static>> {
        self.thread.check()?;
        // SAFETY: it is not lent, and no caller lends it while it has this borrow.
        self.driver.get().map(|driver| unsafe { driver.as_ref() }).ok_or(LENT)
    }

    /// `bytes`, as a source that needs no flush if it `is_flushed`.
    ///
    /// # Safety
    /// If `is_flushed`, they have been flushed, and not written since.
    #[inline(always)]
    pub(crate) unsafe fn source<'a>(&self, bytes: View<'a>, is_flushed: bool) -> Flushed<'a> {
        // SAFETY: the same contract, and the driver is borrowed as in `driver`.
        unsafe {
            let driver = self.driver.get().filter(|_| is_flushed).map(|driver| driver.as_ref());
            internal::assume_flushed(bytes, driver)
        }
    }

    #[inline(always)]
    fn queue<'env>(&self, number: u32) -> Result<Queue<'_, 'env>> {
        // SAFETY: `requests` keeps buffers in place, and the rest is the crate's contract.
        Ok(unsafe { self.driver()?.raw() }.numbered(number as usize)?)
    }

    /// Runs `work` on a queue, and lets go of the buffers of every transfer that has then ended.
    #[inline(always)]
    pub(crate) fn on_queue<const SHARED: bool, R>(
        &self,
        number: u32,
        work: impl FnOnce(Queue<'_, '_>) -> vtcm::Result<R>,
    ) -> Result<R> {
        let queue = self.queue(number)?;
        let result = work(queue);
        if self.oldest_if_over(queue).is_some() {
            let _guard = self.pool.table.guard_if::<SHARED>();
            self.retire(queue);
        }
        Ok(result?)
    }

    #[inline(always)]
    fn oldest_if_over(&self, queue: Queue<'_, '_>) -> Option<&Request> {
        let oldest = self.requests.get(self.oldest.get())?;
        ((self.count.get() != 0) & queue.is_over(oldest.ticket.get())).then_some(oldest)
    }

    /// Under the lock.
    #[inline(always)]
    fn retire(&self, queue: Queue<'_, '_>) {
        while let Some(request) = self.oldest_if_over(queue) {
            for_users(request.entries.get(), Entry::remove_user);
            if request.has_loans.get() {
                request.return_loans();
            }
            let next = self.oldest.get() + 1;
            self.oldest.set(if next == self.requests.len() { 0 } else { next });
            self.count.set(self.count.get() - 1);
        }
    }

    /// Keeps `entries` in place until `ticket`, the newest request, is over. Under the lock.
    ///
    /// Every request that is over has been retired. Each other one has a descriptor in the ring, so
    /// there is a place.
    #[inline(always)]
    fn remember(&self, ticket: Ticket, entries: Entries) -> Option<&Request> {
        let index = self.oldest.get() + self.count.get();
        let request = self.requests.get(index.min(index.wrapping_sub(self.requests.len())))?;
        for_users(entries, Entry::add_user);
        request.ticket.set(ticket);
        request.entries.set(entries);
        self.count.set(self.count.get() + 1);
        Some(request)
    }

    /// Has `copy` queue one request between `sides`. It has descriptors unless the source is empty.
    ///
    /// # Safety
    /// Plain memory is as the sides say, until the copy ends. A source is as flushed as `policy`
    /// says.
    #[inline(never)]
    pub(crate) unsafe fn submit(
        &self,
        policy: Policy,
        sides: &[Side; 2],
        copy: &Copier<'_>,
    ) -> Result<()> {
        let (queue, ticket) = (self.queue(policy.queue)?, Cell::new(Ticket::default()));
        let ([dst, src], table) = (sides, &self.pool.table);
        let loans = Cell::new([dst.borrow(table)?, src.borrow(table)?]);
        let keep = |entries| {
            // The copy may have waited for room.
            self.retire(queue);
            if let Some(request) = self.remember(ticket.get(), entries) {
                request.has_loans.set(table.parent.is_some());
                request.loans.set(loans.take());
            }
        };
        let keep = (src.len() != 0).then_some(&keep as _);
        let work = &mut |to: &mut Span, from: View<'_>| {
            // SAFETY: the source is as flushed as `policy` says.
            let from = unsafe { self.source(from, policy.is_flushed) };
            let queue = self.queue(policy.queue)?.with_cache(policy.cache);
            Ok(ticket.set(copy(queue, to, from.into())?))
        };
        // SAFETY: the sides are as stated, and the request keeps the buffers in place.
        let result = unsafe { transfer_keeping(table, sides, work, keep) };
        // One that was refused may have polled too.
        self.on_queue::<true, _>(policy.queue, |_| Ok(())).and(result)
    }

    /// The short path of [`submit`](Self::submit). `copy` gives the ticket of one descriptor, if
    /// any.
    #[inline(always)]
    pub(crate) fn submit_short<const SHARED: bool>(
        &self,
        policy: Policy,
        sides: [Side; 2],
        copy: impl FnOnce(Queue<'_, 'static>, [Flat; 2]) -> Option<Ticket>,
    ) -> Option<()> {
        let (queue, table) = (self.queue(policy.queue).ok()?, &self.pool.table);
        let may_borrow = |side: Side| side.addresses().is_some_and(|it| table.may_borrow(it));
        if table.parent.is_some() && (may_borrow(sides[0]) || may_borrow(sides[1])) {
            return None;
        }
        transfer_short::<SHARED, _>(
            table,
            sides,
            #[inline(always)]
            |sides| copy(queue.with_cache(policy.cache), sides),
            #[inline(always)]
            |ticket, entries| _ = self.remember(ticket, entries),
        )
    }

    pub(crate) fn drain(&self) -> Result<()> {
        let driver = self.driver()?;
        self.on_queue::<true, _>(0, |_| driver.drain())
    }

    /// Keeps the engine running if the driver is lent, and returns whether it is.
    #[inline(always)]
    pub(crate) fn poll_if_lent(&self) -> bool {
        self.driver.get().is_none().then(self.poller).is_some()
    }

    /// Waits for every transfer, and gives `work` the driver. Meanwhile other calls are refused.
    pub(crate) fn lend<R>(&self, work: impl FnOnce(&mut Dma<'static>) -> Result<R>) -> Result<R> {
        self.drain()?;
        self.pool.begin_run();
        let mut driver = self.driver.take().ok_or(LENT)?;
        self.loans.update(|loans| loans + 1);
        // SAFETY: every other way to the driver is through the cell, which is now empty.
        let result = work(unsafe { driver.as_mut() });
        self.loans.update(|loans| loans - 1);
        self.driver.set(Some(driver));
        // Lets go of the buffers of what was queued during `give_back`.
        self.on_queue::<true, _>(0, |_| Ok(())).and(result)
    }

    /// Lets other calls use the lent `driver` during `work`, with the caller's buffer set `aside`.
    pub(crate) fn give_back<R>(
        &self,
        driver: &mut Dma<'static>,
        aside: Option<&'static Entry>,
        work: impl FnOnce() -> R,
    ) -> R {
        self.driver.set(Some(driver.into()));
        let outer = self.aside.replace(aside);
        let result = work();
        self.aside.set(outer);
        self.driver.set(None);
        result
    }

    pub(crate) fn check_not_lent(&self) -> Result<()> {
        if self.loans.get() == 0 { Ok(()) } else { Err(LENT) }
    }
}

impl Drop for vtcm_dma {
    fn drop(&mut self) {
        // SAFETY: the driver is this object's own, and is never used again.
        self.driver.take().inspect(|driver| unsafe { driver.drop_in_place() });
    }
}

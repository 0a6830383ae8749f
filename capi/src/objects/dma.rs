//! The object behind a DMA handle.

use core::cell::Cell;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::{self, NonNull};

use vtcm::dma::{Cache, Dma, Queue, Ticket};
use vtcm::internal::{self, Template};
use vtcm::pipeline::Pipeline;
use vtcm::tensor::{ElementType, Shape};

use super::entry::Entry;
use super::short::Flat;
use super::side::{Operands, Side, Sides};
use super::streak::{Repeatable, Request, Streak, Streaks};
use super::{Object, Thread, vtcm_pool};
use crate::status::{Failure, Result, VTCM_ERROR_BUSY};
use crate::storage::Handle;

/// Room for the state of the one pipeline that a DMA object can be running.
pub(crate) struct PipelineRoom {
    pub(crate) pipeline: MaybeUninit<Pipeline<'static, 8>>,
    pub(crate) operands: MaybeUninit<Operands>,
    /// For the run's own copy of the caller's `vtcm_pipeline`, which threads may share.
    pub(crate) layer: MaybeUninit<LayerWords>,
}

pub(crate) type LayerWords = [u64; 6 * size_of::<usize>()];

const LENT: Failure = Failure::Text(VTCM_ERROR_BUSY, "a run has this DMA object");

/// How a copy is to be queued.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub(crate) queue: u32,
    pub(crate) cache: Cache,
    pub(crate) is_managed: bool,
    pub(crate) is_flushed: bool,
    pub(crate) may_wait: bool,
}

impl Policy {
    #[inline(always)]
    fn on<'d, 'e>(self, queue: Queue<'d, 'e>) -> Queue<'d, 'e> {
        if self.is_managed {
            // SAFETY: a caller who gives the flag does the maintenance.
            unsafe { queue.without_maintenance() }
        } else {
            queue.with_cache(self.cache)
        }
    }
}

/// `count` rows of `len` bytes, neither zero. The destination comes first in each pair.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub(crate) len: usize,
    pub(crate) count: usize,
    pub(crate) pitches: [usize; 2],
    /// From the first byte to the end of the last.
    pub(crate) reaches: [usize; 2],
}

impl Rows {
    #[inline(always)]
    pub(crate) fn flat(len: usize) -> Self {
        Self { len, count: 1, pitches: [len; 2], reaches: [len; 2] }
    }
}

/// The element type of a copy, and the shapes of its destination and its source.
pub(crate) type Shapes = (ElementType, [Shape; 2]);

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
    is_hardware: bool,
    /// This object's own. Only a run that has the driver touches it.
    pub(crate) pipeline: NonNull<PipelineRoom>,
    /// A circular queue of `count` requests, from `oldest` up to `vacant`. Each has at least one descriptor.
    requests: &'static [Request],
    oldest: Cell<&'static Request>,
    vacant: Cell<&'static Request>,
    count: Cell<usize>,
    /// This object's own.
    pub(crate) streaks: &'static Streaks,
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
    /// # Safety
    /// `requests` has as many entries as the ring of `driver`, and so has some.
    #[inline(always)]
    pub(crate) unsafe fn new(
        pool: &'static vtcm_pool,
        driver: &'static mut Dma<'static>,
        (requests, streaks): (&'static [Request], &'static Streaks),
        pipeline: &'static mut MaybeUninit<PipelineRoom>,
        thread: Thread,
        is_hardware: bool,
    ) -> Self {
        let (loans, aside, count) = Default::default();
        // SAFETY: there are some.
        let first = unsafe { &*requests.as_ptr() };
        Self {
            pool,
            driver: Cell::new(Some(driver.into())),
            thread,
            loans,
            aside,
            is_hardware,
            // It has only fields that may be uninitialised.
            pipeline: NonNull::from(pipeline).cast(),
            requests,
            oldest: Cell::new(first),
            vacant: Cell::new(first),
            count,
            streaks,
        }
    }

    #[inline(always)]
    pub(crate) fn driver(&self) -> Result<&Dma<'static>> {
        self.thread.check()?;
        // SAFETY: it is not lent, and no caller lends it while it has this borrow.
        self.driver.get().map(|driver| unsafe { driver.as_ref() }).ok_or(LENT)
    }

    #[inline(always)]
    pub(crate) fn queue<'env>(&self, number: u32) -> Result<Queue<'_, 'env>> {
        // SAFETY: `requests` keeps buffers in place, and the rest is the crate's contract.
        Ok(unsafe { self.driver()?.raw() }.numbered(number as usize)?)
    }

    /// Runs `work` on a queue, and lets go of the buffers of every transfer that has then ended.
    #[inline(always)]
    pub(crate) fn on_queue<R>(
        &self,
        number: u32,
        work: impl FnOnce(Queue<'_, '_>) -> vtcm::Result<R>,
    ) -> Result<R> {
        let queue = self.queue(number)?;
        let result = work(queue);
        self.retire(queue);
        Ok(result?)
    }

    /// Checks the queue's `number`, and lets go of the buffers of every transfer that has ended.
    #[inline(never)]
    pub(crate) fn catch_up(&self, number: u32) -> Result<()> {
        self.on_queue(number, |_| Ok(()))
    }

    #[inline(always)]
    fn retire(&self, queue: Queue<'_, '_>) {
        while let request = self.oldest.get()
            && (self.count.get() != 0) & queue.is_over(request.ticket.get())
        {
            self.oldest.set(self.after(request));
            self.count.set(self.count.get() - 1);
            request.streak.take().inspect(|it| it.retire(request.ticket.get(), request.end.get()));
            request.pins.take();
        }
    }

    /// The place for one more request, which has no pins. There is one while the ring has room, since
    /// each request that has not been retired has a descriptor there.
    #[inline(always)]
    fn vacant_request(&self) -> Option<&'static Request> {
        Some(self.vacant.get()).filter(|_| self.count.get() != self.requests.len())
    }

    /// The place after `request`, which is one of `requests`.
    #[inline(always)]
    fn after(&self, request: &Request) -> &'static Request {
        let Range { start, end } = self.requests.as_ptr_range();
        let next = start.with_addr(ptr::from_ref(request).addr()).wrapping_add(1);
        // SAFETY: unless it was the last, another follows it.
        unsafe { &*if next == end { start } else { next } }
    }

    /// Keeps the pins of the vacant `request` until `ticket` is over.
    #[inline(always)]
    fn remember(&self, request: &Request, ticket: Ticket) {
        request.ticket.set(ticket);
        self.vacant.set(self.after(request));
        self.count.set(self.count.get() + 1);
    }

    /// Queues a copy between the `shapes` at `sides` as one request, which has descriptors unless the source is
    /// empty.
    ///
    /// # Safety
    /// Plain memory is as the sides say, until the copy ends. A source is as flushed as `policy`
    /// says.
    #[inline(never)]
    pub(crate) unsafe fn submit(
        &self,
        policy: Policy,
        sides @ [_, src]: &[Side; 2],
        (element, shapes): &Shapes,
    ) -> Result<()> {
        let (queue, options) = (self.queue(policy.queue)?, [policy.is_flushed, policy.may_wait]);
        // SAFETY: the sides and the flush are as stated, and the request keeps the buffers in place.
        unsafe {
            let opened = &mut Sides::open(&self.pool.table, sides);
            let sides = opened.as_mut().map_err(|failure| *failure)?;
            let (queue, spans) = (policy.on(queue), (&mut **sides.to, &*sides.from));
            let ticket = internal::submit_shaped(queue, spans, *element, shapes, options);
            // It may have polled, or waited for room.
            self.catch_up(0)?;
            let ticket = ticket?;
            if let Some(request) = self.vacant_request().filter(|_| src.len() != 0) {
                request.pins.set(sides.pins());
                self.remember(request, ticket);
            }
        }
        Ok(())
    }

    /// A descriptor for `rows` between sides that start at these addresses, in these scopes.
    #[inline(always)]
    pub(crate) fn template(
        &self,
        queue: Queue<'_, '_>,
        policy: Policy,
        [dst, src]: [Flat; 2],
        Rows { len, count, pitches, .. }: Rows,
    ) -> Option<Template> {
        let sides = [(dst.addr, pitches[0], dst.scope), (src.addr, pitches[1], src.scope)];
        internal::template(policy.on(queue), sides, [len, count], policy.is_flushed)
    }

    /// The short path of [`submit`](Self::submit), for `rows` that are one descriptor between valid,
    /// adjacent bytes. If it gives `None`, nothing has changed.
    ///
    /// # Safety
    /// As for `submit`.
    #[inline(always)]
    pub(crate) unsafe fn submit_rows(
        &self,
        policy: Policy,
        sides: [Side; 2],
        rows: Rows,
    ) -> Option<()> {
        let (queue, table) = (self.queue(policy.queue).ok()?, &self.pool.table);
        let guard = table.guard();
        let flats = [Flat::of(table, sides[0])?, Flat::of(table, sides[1])?];
        Flat::hold_apart(flats, rows.reaches).then_some(())?;
        let template = self.template(queue, policy, flats, rows)?;
        // The ring is full if this is, so the general path would have to wait anyway.
        let request = self.vacant_request()?;
        request.pin(flats);
        drop(guard);
        // SAFETY: the same contract, and the template was made for these sides. The request keeps the rows in
        // place. A buffer that a simulator watches has no flat bytes.
        match unsafe { internal::submit(queue, &template, flats.map(|flat| flat.addr), true) } {
            Some(ticket) => Some(self.remember(request, ticket)),
            None => request.abandon(),
        }
    }

    /// The short path of a repeat, with each side moved on by `offsets`. If it gives `None`, nothing has
    /// changed.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit). The template suits the queue, and the spans in its scopes.
    #[inline(always)]
    pub(crate) unsafe fn repeat(
        &self,
        queue: Queue<'_, '_>,
        short: &Repeatable,
        spans: &[Side; 2],
        offsets: [usize; 2],
    ) -> Option<()> {
        let (request, streak) = (self.vacant_request()?, self.streaks.of(short.number));
        if !self.streaks.goes_on(streak, queue, short, offsets[0]) {
            self.turn_streak(queue, (streak, request), (short, spans), offsets)?;
        }
        // SAFETY: the streak keeps the rows in place, and knows whether they may conflict. A buffer that a
        // simulator watches has no flat bytes.
        let submitted = streak.locate(offsets).and_then(|addresses| unsafe {
            internal::submit(queue, &short.template, addresses, self.streaks.may_conflict(queue))
        });
        let Some(ticket) = submitted else { return request.abandon() };
        request.end.set(offsets[0] + short.reaches[0]);
        self.streaks.extend(streak, ticket, request.end.get());
        if let Some(holder) = streak.holder.replace(Some(request)) {
            core::mem::forget(request.pins.replace(holder.pins.take()));
        }
        request.streak.set(Some(streak));
        Some(self.remember(request, ticket))
    }

    /// Readies `streak` for a repeat that does not simply go on from it. If it is over, this finds the `spans`,
    /// and has `request` keep them in place.
    #[inline(always)]
    fn turn_streak(
        &self,
        queue: Queue<'_, '_>,
        (streak, request): (&Streak, &Request),
        (short, [dst, src]): (&Repeatable, &[Side; 2]),
        offsets: [usize; 2],
    ) -> Option<()> {
        if streak.is_over(queue) {
            let table = &self.pool.table;
            let _guard = table.guard();
            let flats = [Flat::of_known(table, dst)?, Flat::of_known(table, src)?];
            (flats.map(|flat| flat.scope) == short.scopes).then_some(())?;
            let spans = flats.map(|flat| (flat.addr, flat.room));
            self.streaks.begin((streak, short), queue, spans, self.count.get() == 0)?;
            request.pin(flats);
        } else if !streak.is_of(short) {
            return None;
        }
        self.streaks.turn((streak, short), queue, offsets).or_else(|| request.abandon())
    }

    pub(crate) fn drain(&self) -> Result<()> {
        let driver = self.driver()?;
        if self.count.get() == 0 {
            return Ok(());
        }
        let drained = driver.drain();
        self.catch_up(0)?;
        Ok(drained?)
    }

    /// Keeps the engine running if the driver is lent, and returns whether it is.
    #[inline(always)]
    pub(crate) fn poll_if_lent(&self) -> bool {
        let is_lent = self.driver.get().is_none();
        if is_lent && self.is_hardware {
            internal::poll_engine();
        }
        is_lent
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
        self.catch_up(0).and(result)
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

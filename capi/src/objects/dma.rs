//! The object behind a DMA handle.

use core::cell::Cell;

use vtcm::Span;
use vtcm::dma::{Cache, Dma, Queue, Source, Target, Ticket};

use super::table::User;
use super::{transfer, vtcm_pool, vtcm_span};
use crate::status::{Failure, Result, VTCM_OK, vtcm_status};
use crate::storage::{Handle, Sealed};

/// How a copy is to be queued.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub(crate) cache: Cache,
    pub(crate) may_wait: bool,
}

/// The two sides of a copy, and its length.
type Selection<'a> = (Target<'a, 'a>, Source<'a, 'a>, usize);

/// A transfer that has not been seen to end, and the buffers that it keeps in place.
#[derive(Default)]
pub(crate) struct Request {
    ticket: Cell<Ticket>,
    users: Cell<[Option<User<'static>>; 2]>,
}

/// A DMA engine and its ring, with queues 0 to 15. It belongs to the thread that made it.
pub struct vtcm_dma {
    pub(crate) pool: &'static vtcm_pool,
    pub(crate) dma: Dma<'static>,
    /// A circular queue of `count` requests from `oldest`. Each has at least one descriptor.
    requests: &'static [Request],
    oldest: Cell<usize>,
    count: Cell<usize>,
}

impl Handle for vtcm_dma {
    const KIND: usize = 0x5d6a_b273;
}

impl vtcm_dma {
    /// `requests` has as many entries as the ring of `dma`.
    pub(crate) fn new(
        pool: &'static vtcm_pool,
        dma: Dma<'static>,
        requests: &'static [Request],
    ) -> Self {
        Self { pool, dma, requests, oldest: Cell::new(0), count: Cell::new(0) }
    }

    /// Opens `handle` for `work`, which gets the queue of that `number`.
    ///
    /// # Safety
    /// As for [`Sealed::open`]. Plain memory outlasts its transfers.
    pub(crate) unsafe fn call(
        handle: *const Self,
        number: u32,
        work: &mut dyn FnMut(&Self, Queue<'_, '_>) -> Result<()>,
    ) -> vtcm_status {
        // SAFETY: the handle is null or readable, and outlives this call.
        let this = match unsafe { Sealed::open(handle) } {
            Ok(this) => this,
            Err(failure) => return failure.status(),
        };
        let queue = this.queue().numbered(number as usize).map_err(Failure::from);
        let result = queue.and_then(|queue| work(this, queue));
        this.retire();
        result.map_or_else(|failure| this.pool.fail(&failure), |()| VTCM_OK)
    }

    fn queue<'env>(&self) -> Queue<'_, 'env> {
        // SAFETY: `requests` keeps buffers in place, and the rest is the crate's contract.
        unsafe { self.dma.raw() }
    }

    fn request(&self, age: usize) -> Option<&Request> {
        let index = self.oldest.get() + age;
        self.requests.get(index.checked_sub(self.requests.len()).unwrap_or(index))
    }

    /// Lets go of the buffers of every transfer that has ended.
    fn retire(&self) {
        while let Some(request) = self.request(0).filter(|_| self.count.get() != 0)
            && self.queue().is_over(request.ticket.get())
        {
            request.users.take();
            let next = self.oldest.get() + 1;
            self.oldest.set(if next == self.requests.len() { 0 } else { next });
            self.count.set(self.count.get() - 1);
        }
    }

    /// Queues a copy of what `select` picks from each side.
    ///
    /// # Safety
    /// As for [`transfer`], until the copy ends.
    pub(crate) unsafe fn submit(
        &self,
        number: u32,
        Policy { cache, may_wait }: Policy,
        [dst, src]: [(&vtcm_span, usize); 2],
        select: &dyn for<'a> Fn(&'a mut Span, &'a Span) -> Result<Selection<'a>>,
    ) -> Result<()> {
        let mut ticket = None;
        let copy = &mut |to: &mut Span, from: &Span| {
            let (to, from, len) = select(to, from)?;
            let queue = self.queue().numbered(number as usize)?.with_cache(cache);
            let queued =
                if may_wait { queue.copy(to, from, len) } else { queue.try_copy(to, from, len) }?;
            ticket = (len != 0).then_some(queued);
            Ok(())
        };
        // SAFETY: plain memory is as the spans say, and the request keeps the buffers in place.
        let users = unsafe { transfer(self.pool, dst, src, copy) }?;
        // Each request that is left now has a descriptor in the ring, so this one finds a place.
        self.retire();
        if let (Some(ticket), Some(request)) = (ticket, self.request(self.count.get())) {
            request.ticket.set(ticket);
            request.users.set(users);
            self.count.set(self.count.get() + 1);
        }
        Ok(())
    }

    pub(crate) fn drain(&self) -> Result<()> {
        Ok(self.dma.drain()?)
    }
}

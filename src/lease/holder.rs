//! The lease: a pool whose memory can be away.
#![expect(unsafe_code)]

use core::alloc::GlobalAlloc;
use core::cell::Cell;
use core::convert::identity;
use core::fmt;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use super::holdings::announce_loss;
use super::stash::Stash;
use super::{Holdings, Provider, ReleaseFlag, Roll};
use crate::buffer::RawSpan;
use crate::error::{Error, LeaseError, Result};
use crate::placement::Block;
use crate::pool::{Lock, NoLock, Pool, PoolParts, Slot};

/// What becomes of the buffers' bytes while VTCM is yielded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Contents {
    /// They wait in the pool's DDR heap, but for those [discarded](crate::Buffer::discard).
    Saved,
    /// Reading gives [`Error::Lost`] until they are rewritten or [revived](crate::Span::revive).
    Lost,
}

/// The provider, and whether its memory is held.
struct Reservation<P: Provider> {
    provider: P,
    is_held: Cell<bool>,
}

impl<P: Provider> Reservation<P> {
    fn acquire(&self) -> Result<NonNull<[u8]>> {
        // Before, never after: a request that comes during the acquire is for the new reservation.
        self.provider.flag().clear();
        let region = self.provider.acquire().map_err(|code| {
            self.provider.flag().set();
            LeaseError::Refused { code }
        })?;
        self.is_held.set(true);
        Ok(region)
    }

    /// # Safety
    /// Nothing uses the memory from now on.
    unsafe fn release(&self) {
        if self.is_held.replace(false) {
            // Workers see only the flag, and must keep coming back until the memory is regained.
            self.provider.flag().set();
            // SAFETY: it was acquired, and nothing uses it any more.
            unsafe { self.provider.release() };
        }
    }
}

impl<P: Provider> Drop for Reservation<P> {
    fn drop(&mut self) {
        // SAFETY: buffers borrow the lease, so none is left.
        unsafe { self.release() }
    }
}

/// VTCM from a [`Provider`], and the pool over it. Dropping it gives the memory back.
///
/// One thread yields and regains. With a lock, others can share its [pool](Self::pool).
//
// Invariant: while the memory is not held, the pool is suspended and each of its VTCM buffers is
// marked as yielded.
pub struct Lease<'memory, P: Provider, L: Lock = NoLock> {
    pool: Pool<'memory, L>,
    reservation: Reservation<P>,
    region: NonNull<[u8]>,
    /// Its heap really lives for `'memory`. In a cell, that lifetime would be invariant.
    stash: Cell<Option<Stash<'static>>>,
    /// Makes the heap outlive the lease's drop, which frees the stash.
    heap: PhantomData<Stash<'memory>>,
    is_yielded: Cell<bool>,
    is_busy: Cell<bool>,
}

impl<'memory, P: Provider> Lease<'memory, P> {
    /// Acquires VTCM, and makes a pool over it that keeps its records in `slots`.
    ///
    /// # Errors
    /// [`LeaseError::Refused`], or those of [`Pool::new`].
    #[inline(always)]
    pub fn new(provider: P, slots: &'memory mut [Slot]) -> Result<Self> {
        let reservation = Reservation { provider, is_held: Cell::new(false) };
        let region = reservation.acquire()?;
        // SAFETY: the provider's promise while the memory is held, and the invariant while not.
        let parts = unsafe { PoolParts::from_raw(region.as_ptr().cast(), region.len(), slots) }?;
        let (stash, heap, is_yielded, is_busy) = Default::default();
        Ok(Self {
            pool: Pool::assemble(parts),
            reservation,
            region,
            stash,
            heap,
            is_yielded,
            is_busy,
        })
    }

    /// See [`Pool::with_lock`].
    #[inline(always)]
    pub fn with_lock<L: Lock>(self, lock: L) -> Lease<'memory, P, L> {
        let Self { pool, reservation, region, stash, heap, is_yielded, is_busy } = self;
        Lease { pool: pool.with_lock(lock), reservation, region, stash, heap, is_yielded, is_busy }
    }
}

impl<'memory, P: Provider, L: Lock> Lease<'memory, P, L> {
    /// See [`Pool::with_ddr`]. [`Contents::Saved`] needs a heap.
    #[must_use]
    pub fn with_ddr(mut self, heap: &'memory (dyn GlobalAlloc + Sync)) -> Self {
        self.pool.heap = Some(heap);
        self
    }

    #[cfg(feature = "sim")]
    pub(crate) fn with_probe(mut self, probe: crate::hook::Probe) -> Self {
        self.pool.probe = probe;
        self
    }

    /// The pool over the leased memory.
    pub fn pool(&self) -> &Pool<'memory, L> {
        &self.pool
    }

    /// Whether another client has asked for the memory, and it has not been released since.
    pub fn is_wanted(&self) -> bool {
        self.reservation.is_held.get() && self.reservation.provider.flag().is_set()
    }

    /// The provider's flag. Unlike the lease, it can be shared with worker threads, which
    /// [look at it](ReleaseFlag::is_set) to know when to pause.
    pub fn flag(&self) -> &ReleaseFlag {
        self.reservation.provider.flag()
    }

    /// Whether it has been [released](Self::release), and not [regained](Self::regain).
    pub fn is_yielded(&self) -> bool {
        self.is_yielded.get()
    }

    /// Drains the DMA in `holdings`, and gives the memory to the provider.
    ///
    /// `holdings` must have every live VTCM buffer of the pool. They keep their places. Until
    /// [`regain`](Self::regain), using them or allocating gives [`Error::Yielded`]; they can be
    /// dropped.
    ///
    /// # Errors
    /// [`LeaseError::Unlisted`], [`Error::Yielded`], those of a DMA wait, or to save contents,
    /// [`Error::NoHeap`] or [`Error::HeapExhausted`]. Nothing has changed, unless `holdings` gave
    /// two different lists: then it counts as yielded, with the memory still held.
    pub fn release(&self, mut holdings: impl Holdings, contents: Contents) -> Result<()> {
        self.release_all(&mut holdings, contents)
    }

    // This and the others that take `dyn` are compiled once for all kinds of holdings.
    #[inline(never)]
    fn release_all(&self, holdings: &mut dyn Holdings, contents: Contents) -> Result<()> {
        let _busy = self.enter()?;
        if self.is_yielded() {
            return Err(Error::Yielded);
        }
        let (listed, bytes) = self.count(holdings)?;
        let stash = if contents == Contents::Saved && bytes != 0 {
            let heap = self.pool.heap.ok_or(Error::NoHeap)?;
            // SAFETY: only the lifetime changes, and the stash is dropped with the lease at the
            // latest, while `'memory` lasts.
            Some(Stash::new(unsafe { &*core::mem::transmute::<_, *const _>(heap) }, listed, bytes)?)
        } else {
            None
        };
        // Counting and suspending are one step, so no other thread gets a buffer in between.
        let live = self.pool.placement(|placement| {
            placement.set_suspended(placement.buffers() == listed);
            placement.buffers()
        });
        self.all_listed(listed, live, holdings)?;
        self.stash.set(stash);
        self.is_yielded.set(true);

        // `holdings` is safe code, so only this count of distinct buffers is trusted.
        let mut marked = 0;
        // A closure behind `dyn` would else be compiled twice.
        let mut mark = identity(
            #[inline(never)]
            |raw: &RawSpan| {
                (!raw.is_yielded()).then(|| {
                    // SAFETY: the roll has the buffer borrowed.
                    announce_loss(raw, self.with_stash(|stash| unsafe { stash.save(raw) }));
                    marked += 1;
                    None
                })
            },
        );
        // SAFETY: it says of no buffer that it is held.
        unsafe { Roll::call(self.pool_address(), holdings, &mut mark) }?;
        self.all_listed(marked, live, holdings)?;
        // SAFETY: the pool is suspended, and every buffer is marked as yielded.
        unsafe { self.reservation.release() };
        Ok(())
    }

    /// Waits for the memory, and puts back what was saved. It does nothing if not yielded.
    ///
    /// `holdings` must have every live VTCM buffer of the pool, in any order.
    ///
    /// # Errors
    /// [`LeaseError::Unlisted`], [`LeaseError::Refused`] or [`LeaseError::Moved`]. It is still
    /// yielded, with the saved contents kept, and can be tried again.
    pub fn regain(&self, mut holdings: impl Holdings) -> Result<()> {
        self.regain_all(&mut holdings)
    }

    #[inline(never)]
    fn regain_all(&self, holdings: &mut dyn Holdings) -> Result<()> {
        let _busy = self.enter()?;
        if !self.is_yielded() {
            return Ok(());
        }
        self.check_all(holdings)?;
        if !self.reservation.is_held.get() {
            let (old, new) = (self.region, self.reservation.acquire()?);
            let (base, new_base) = (old.addr().get(), new.as_ptr().expose_provenance());
            if new_base != base || new.len() < old.len() {
                // SAFETY: the invariant: nothing has started to use it.
                unsafe { self.reservation.release() };
                return Err(LeaseError::Moved { base, new_base, new_len: new.len() }.into());
            }
        }
        let mut restore = identity(
            #[inline(never)]
            |raw: &RawSpan| {
                // SAFETY: the roll has the buffer borrowed mutably, and the memory is held.
                raw.is_yielded()
                    .then(|| Some(self.with_stash(|stash| unsafe { stash.restore(raw) })))
            },
        );
        // SAFETY: the memory is held, and `_busy` keeps it so.
        unsafe { Roll::call(self.pool_address(), holdings, &mut restore) }?;
        self.stash.set(None);
        self.is_yielded.set(false);
        self.pool.placement(|placement| placement.set_suspended(false));
        Ok(())
    }

    /// If another client [wants](Self::is_wanted) the memory, [releases](Self::release) it and
    /// [regains](Self::regain) it. Returns whether it did.
    ///
    /// # Errors
    /// Those of either step. If it [is yielded](Self::is_yielded) after one, call this again.
    pub fn yield_if_wanted(&self, mut holdings: impl Holdings, contents: Contents) -> Result<bool> {
        if self.is_wanted() && !self.is_yielded() {
            self.release_all(&mut holdings, contents)?;
        }
        let is_yielded = self.is_yielded();
        if is_yielded {
            self.regain_all(&mut holdings)?;
        }
        Ok(is_yielded)
    }

    /// Checks that `holdings` has every live VTCM buffer, as a yield would, but yields nothing. So tests
    /// detect an unlisted buffer without waiting for another client.
    ///
    /// # Errors
    /// [`LeaseError::Unlisted`], or those of a DMA wait.
    pub fn check(&self, mut holdings: impl Holdings) -> Result<()> {
        self.check_all(&mut holdings)
    }

    #[inline(never)]
    fn check_all(&self, holdings: &mut dyn Holdings) -> Result<()> {
        let live = self.pool.placement(|placement| placement.buffers());
        self.all_listed(self.count(holdings)?.0, live, holdings)
    }

    /// Calls `visit` with each block of the pool that is in use, and in no buffer of `holdings`. It
    /// goes through `holdings` once for each block.
    pub fn each_unlisted(&self, mut holdings: impl Holdings, visit: impl FnMut(Block)) {
        self.unlisted(&mut holdings).for_each(visit);
    }

    fn unlisted(&self, holdings: &mut dyn Holdings) -> impl Iterator<Item = Block> {
        let base = self.pool.addresses().start;
        self.pool.blocks().filter(move |block| {
            let (bytes, mut is_listed) =
                (base + block.offset..base + block.offset + block.len, false);
            let mut look = identity(
                #[inline(never)]
                |raw: &RawSpan| {
                    is_listed |= raw
                        .pieces()
                        .any(|piece| piece.start < bytes.end && bytes.start < piece.end);
                    None
                },
            );
            // SAFETY: it changes no buffer.
            block.used
                && unsafe { Roll::call(self.pool_address(), holdings, &mut look) }.is_ok()
                && !is_listed
        })
    }

    #[inline(never)]
    fn all_listed(&self, listed: usize, live: usize, holdings: &mut dyn Holdings) -> Result<()> {
        if listed == live {
            return Ok(());
        }
        let (offset, len) =
            self.unlisted(holdings).next().map_or((0, 0), |block| (block.offset, block.len));
        Err(LeaseError::Unlisted { listed, live, offset, len }.into())
    }

    /// The pool's buffers in `holdings`, and their valid bytes.
    #[inline(never)]
    fn count(&self, holdings: &mut dyn Holdings) -> Result<(usize, usize)> {
        let (mut buffers, mut bytes) = (0_usize, 0_usize);
        let mut count = |raw: &RawSpan| {
            (buffers, bytes) = (buffers.saturating_add(1), bytes.saturating_add(raw.valid()));
            None
        };
        // SAFETY: it changes no buffer.
        unsafe { Roll::call(self.pool_address(), holdings, &mut count) }?;
        Ok((buffers, bytes))
    }

    fn pool_address(&self) -> usize {
        ptr::from_ref(&self.pool).addr()
    }

    /// The bytes that `work` moves, which are none with no stash.
    fn with_stash(&self, work: impl FnOnce(&mut Stash<'static>) -> usize) -> usize {
        let mut stash = self.stash.take();
        let moved = stash.as_mut().map_or(0, work);
        self.stash.set(stash);
        moved
    }

    /// Keeps the holdings and the provider, which are the caller's code, from calling back in.
    fn enter(&self) -> Result<impl Drop> {
        struct Busy<'a>(&'a Cell<bool>);

        impl Drop for Busy<'_> {
            fn drop(&mut self) {
                self.0.set(false);
            }
        }

        if self.is_busy.replace(true) {
            return Err(LeaseError::Busy.into());
        }
        Ok(Busy(&self.is_busy))
    }
}

impl<P: Provider, L: Lock> fmt::Debug for Lease<'_, P, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease")
            .field("pool", &self.pool)
            .field("yielded", &self.is_yielded())
            .finish()
    }
}

//! Memory that goes back and forth between the engine and the CPU.
#![expect(unsafe_code)]

use core::cell::Cell;
use core::mem::{self, ManuallyDrop};
use core::ops::Range;
use core::{fmt, ptr};

use super::schedule::Scheduler;
use crate::buffer::{Buffer, Span, ViewMut};
use crate::error::{DmaError, Error, Result};
use crate::pool::Lock;

/// What [`Queue::lend`](super::Queue::lend) takes: a [`Buffer`] or [`ViewMut`], or `&mut` of one
/// of those or of a [`Span`]. For a slice, use `ViewMut::from`.
///
/// It cannot be implemented outside this crate.
pub trait Lendable: sealed::Memory {}

impl<T: sealed::Memory> Lendable for T {}

pub(super) mod sealed {
    use crate::buffer::Span;

    /// Gives the same bytes each time, which stay put when `self` moves or is forgotten.
    pub trait Memory {
        fn span(&self) -> &Span;
        fn span_mut(&mut self) -> &mut Span;
    }
}

macro_rules! memory {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<$($generics)*> sealed::Memory for $type {
            #[inline(always)]
            fn span(&self) -> &Span {
                self
            }

            #[inline(always)]
            fn span_mut(&mut self) -> &mut Span {
                self
            }
        }
    )+};
}

memory!(
    [] &mut Span,
    [] ViewMut<'_>,
    [] &mut ViewMut<'_>,
    [L: Lock] Buffer<'_, L>,
    [L: Lock] &mut Buffer<'_, L>
);

/// Which requests use some lent memory.
pub(super) struct Loan<'dma> {
    scheduler: &'dma Scheduler<'dma>,
    /// The newest one, or 0 once the CPU has waited for it.
    newest: Cell<u64>,
    /// Those that it has not waited for use no byte from this address up. A stream that moves
    /// forwards then needs no search for conflicts.
    reach: Cell<usize>,
    /// Whether an older one was cancelled, and that has not been reported.
    was_cancelled: Cell<bool>,
}

impl Loan<'_> {
    /// Zero if the memory is lent to `scheduler`.
    #[inline(always)]
    pub(super) fn distance_to(&self, scheduler: &Scheduler<'_>) -> usize {
        ptr::from_ref(self.scheduler).addr().wrapping_sub(ptr::from_ref(scheduler).addr())
    }

    /// Whether a request that the CPU has not waited for may use a byte from `addr` up.
    #[inline(always)]
    pub(super) fn reaches(&self, addr: usize) -> bool {
        addr < self.reach.get()
    }

    /// Records that request `ticket` uses some of `bytes`. Returns whether one in flight may too.
    #[inline(always)]
    pub(super) fn extend(&self, ticket: u64, bytes: Range<usize>) -> bool {
        let (tally, newest) = (&self.scheduler.tally, self.newest.get());
        if self.scheduler.has_cancelled() && tally.is_cancelled(newest) {
            self.was_cancelled.set(true);
        }
        let reach = if newest > tally.retired.get() { self.reach.get() } else { 0 };
        self.set(ticket, reach.max(bytes.end));
        bytes.start < reach
    }

    /// Records that its newest request is `ticket`, and that none uses a byte from `reach` up.
    #[inline(always)]
    pub(super) fn set(&self, ticket: u64, reach: usize) {
        self.newest.set(ticket);
        self.reach.set(reach);
    }

    #[inline(always)]
    fn wait(&self) -> Result<()> {
        if !self.scheduler.retire_through(self.newest.get()) {
            self.wait_and_check()?;
        }
        self.set(0, 0);
        Ok(())
    }

    #[inline(never)]
    fn wait_and_check(&self) -> Result<()> {
        self.scheduler.wait_through(self.newest.get())?;
        let is_cancelled = self.scheduler.tally.is_cancelled(self.newest.take());
        if self.was_cancelled.take() || is_cancelled {
            Err(DmaError::Cancelled.into())
        } else {
            Ok(())
        }
    }
}

/// Memory that copies can name by reference, and that the CPU reaches only by waiting for them.
///
/// Forgetting it is harmless: a borrow lasts to the end of the scope anyway, and a buffer leaks.
/// Dropping one that owns a buffer waits, and if that fails, [cancels](super::Queue::cancel).
pub struct Lent<'dma, T: Lendable> {
    /// Its bytes are not touched, and it is not dropped, until `loan` has been waited for.
    pub(super) memory: T,
    pub(super) loan: Loan<'dma>,
}

impl<'dma, T: Lendable> Lent<'dma, T> {
    /// # Safety
    /// What `memory` borrows is left to the engine while that has work.
    #[inline]
    pub(super) unsafe fn new(scheduler: &'dma Scheduler<'dma>, memory: T) -> Self {
        Self {
            memory,
            loan: Loan {
                scheduler,
                newest: Cell::new(0),
                reach: Cell::new(0),
                was_cancelled: Cell::new(false),
            },
        }
    }

    /// Waits for the copies that read or write this memory, and gives it to the CPU.
    ///
    /// # Errors
    /// Those of [`Queue::wait_for`](super::Queue::wait_for). A cancellation is reported once.
    #[inline(always)]
    pub fn wait(&mut self) -> Result<&mut Span> {
        self.wait_inner().map(T::span_mut)
    }

    /// The caller must leave the same memory in place.
    #[inline(always)]
    pub(crate) fn wait_inner(&mut self) -> Result<&mut T> {
        self.loan.wait()?;
        Ok(&mut self.memory)
    }

    /// Waits, and makes lost bytes usable again, as [`Span::revive`] does.
    ///
    /// # Errors
    /// Those of [`wait`](Self::wait), or [`Yielded`](Error::Yielded).
    pub fn revive(&mut self) -> Result<()> {
        self.wait()?.revive()
    }

    /// Waits, and gives back what was lent.
    ///
    /// # Errors
    /// Those of [`wait`](Self::wait), with `self`.
    pub fn into_inner(mut self) -> Result<T, (Error, Self)> {
        if let Err(error) = self.wait_inner() {
            return Err((error, self));
        }
        // SAFETY: `self` is never used or dropped again, and its loan needs no drop.
        Ok(unsafe { ptr::read(&ManuallyDrop::new(self).memory) })
    }
}

impl<T: Lendable> Drop for Lent<'_, T> {
    fn drop(&mut self) {
        let Loan { scheduler, newest, .. } = &self.loan;
        if mem::needs_drop::<T>() && scheduler.wait_through(newest.get()).is_err() {
            scheduler.cancel();
        }
    }
}

impl<T: Lendable> fmt::Debug for Lent<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lent").field(&self.memory.span()).finish()
    }
}

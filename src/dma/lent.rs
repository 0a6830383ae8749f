//! Memory that goes back and forth between the engine and the CPU.
#![expect(unsafe_code)]

use core::cell::Cell;
use core::mem::{self, ManuallyDrop};
use core::{fmt, ptr};

use super::schedule::Scheduler;
use crate::buffer::{Buffer, Span, ViewMut};
use crate::error::Result;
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
            fn span(&self) -> &Span {
                self
            }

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
}

impl Loan<'_> {
    pub(super) fn is_to(&self, scheduler: &Scheduler<'_>) -> bool {
        ptr::addr_eq(self.scheduler, scheduler)
    }

    pub(super) fn extend(&self, ticket: u64) {
        self.newest.set(ticket);
    }

    fn wait(&self) -> Result<()> {
        self.scheduler.wait_through(self.newest.get())?;
        self.scheduler.check_not_cancelled(self.newest.take())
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
    pub(super) unsafe fn new(scheduler: &'dma Scheduler<'dma>, memory: T) -> Self {
        Self { memory, loan: Loan { scheduler, newest: Cell::new(0) } }
    }

    /// Waits for the copies that read or write this memory, and gives it to the CPU.
    ///
    /// # Errors
    /// Those of [`Queue::wait_for`](super::Queue::wait_for). A cancellation is reported once.
    pub fn wait(&mut self) -> Result<&mut Span> {
        self.wait_inner().map(T::span_mut)
    }

    /// The caller must leave the same memory in place.
    pub(crate) fn wait_inner(&mut self) -> Result<&mut T> {
        self.loan.wait()?;
        Ok(&mut self.memory)
    }

    /// Waits, and gives back what was lent.
    ///
    /// # Errors
    /// Those of [`wait`](Self::wait), with `self`.
    pub fn into_inner(mut self) -> Result<T, (crate::Error, Self)> {
        if let Err(error) = self.wait_inner() {
            return Err((error, self));
        }
        // SAFETY: `self` is never used or dropped again, and its loan needs no drop.
        Ok(unsafe { ptr::read(&ManuallyDrop::new(self).memory) })
    }
}

impl<T: Lendable> Drop for Lent<'_, T> {
    fn drop(&mut self) {
        let Loan { scheduler, newest } = &self.loan;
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

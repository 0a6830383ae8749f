//! Listing what a program has in VTCM.
#![expect(unsafe_code)]

use core::{fmt, ptr};

use crate::arena::Arena;
use crate::buffer::{Buffer, RawSpan, Span};
use crate::dma::{Dma, Lendable, Lent};
use crate::error::{Error, Result};
use crate::hook::Access;
use crate::layout::Scope;
use crate::pool::Lock;
use crate::tensor::Batch;

/// Buffers to yield or regain, and DMA to drain first.
///
/// Tuples, arrays, slices, vectors and options of holdings are holdings. Implement it for a struct or a
/// table that keeps buffers:
///
/// ```
/// use vtcm::Buffer;
/// use vtcm::lease::{Holdings, Roll};
///
/// struct Model<'pool> {
///     weights: Buffer<'pool>,
///     tiles: Vec<Buffer<'pool>>,
/// }
///
/// impl Holdings for Model<'_> {
///     fn list(&mut self, roll: &mut Roll<'_>) {
///         (&mut self.weights, &mut self.tiles).list(roll);
///     }
/// }
/// ```
pub trait Holdings {
    /// Passes `roll` to each part, once. A lease calls this several times in an operation.
    ///
    /// DDR buffers, and those of other pools, are ignored.
    fn list(&mut self, roll: &mut Roll<'_>);
}

/// A buffer that a run has borrowed mutably, and so can yield.
pub(crate) trait Resident: Holdings {
    fn span(&self) -> &Span;
}

impl<L: Lock> Resident for Buffer<'_, L> {
    fn span(&self) -> &Span {
        self
    }
}

/// The visitor that a lease passes to [`Holdings::list`].
pub struct Roll<'a> {
    /// The address of the lease's pool.
    pool: usize,
    /// Gives the buffer's new state, as for [`RawSpan::set_held`], or nothing to leave it.
    visit: &'a mut dyn FnMut(&RawSpan) -> Option<Option<usize>>,
    failure: Option<Error>,
}

impl Roll<'_> {
    /// Shows `visit` each VTCM buffer of the pool at `pool`, which is borrowed mutably meanwhile.
    ///
    /// # Safety
    /// `visit` says that a buffer is held only if the pool holds its memory.
    pub(super) unsafe fn call(
        pool: usize,
        holdings: &mut dyn Holdings,
        visit: &mut dyn FnMut(&RawSpan) -> Option<Option<usize>>,
    ) -> Result<()> {
        let mut roll = Roll { pool, visit, failure: None };
        holdings.list(&mut roll);
        roll.failure.map_or(Ok(()), Err)
    }

    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }
}

impl<L: Lock> Holdings for Buffer<'_, L> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        if ptr::from_ref(self.pool()).addr() == roll.pool
            && self.scope() == Scope::Vtcm
            && let Some(valid) = (roll.visit)(self.raw())
        {
            // SAFETY: promised in `Roll::call`.
            unsafe { self.set_held(valid) };
        }
    }
}

impl<L: Lock> Holdings for Batch<'_, L> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        self.buffer_mut().list(roll);
    }
}

impl<L: Lock> Holdings for Arena<'_, L> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        self.buffer_mut().list(roll);
    }
}

/// Drains it. Only [raw](Dma::raw) transfers need that: the others keep their buffers borrowed.
impl Holdings for &Dma<'_> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        self.drain().unwrap_or_else(|error| roll.fail(error));
    }
}

/// Waits for its transfers, so a program can yield without leaving its DMA scope.
impl<T: Lendable + Holdings> Holdings for Lent<'_, T> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        match self.wait_inner() {
            Ok(memory) => memory.list(roll),
            Err(error) => roll.fail(error),
        }
    }
}

impl<T: Holdings + ?Sized> Holdings for &mut T {
    fn list(&mut self, roll: &mut Roll<'_>) {
        T::list(self, roll);
    }
}

impl<T: Holdings> Holdings for [T] {
    fn list(&mut self, roll: &mut Roll<'_>) {
        self.iter_mut().for_each(|part| part.list(roll));
    }
}

impl<T: Holdings, const N: usize> Holdings for [T; N] {
    fn list(&mut self, roll: &mut Roll<'_>) {
        self.as_mut_slice().list(roll);
    }
}

/// Needs the feature `alloc`.
#[cfg(feature = "alloc")]
impl<T: Holdings> Holdings for alloc::vec::Vec<T> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        self.as_mut_slice().list(roll);
    }
}

impl<T: Holdings> Holdings for Option<T> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        self.as_mut_slice().list(roll);
    }
}

impl Holdings for () {
    fn list(&mut self, _: &mut Roll<'_>) {}
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),+))+) => {$(
        impl<$($part: Holdings),+> Holdings for ($($part,)+) {
            fn list(&mut self, roll: &mut Roll<'_>) {
                $(self.$index.list(roll);)+
            }
        }
    )+};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// Tells the simulator which bytes of a buffer that is being yielded will not come back.
pub(super) fn announce_loss(raw: &RawSpan, kept: usize) {
    raw.announce(Access::Lose, kept, raw.len() - kept);
}

impl fmt::Debug for Roll<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Roll").finish_non_exhaustive()
    }
}

//! The one loop that runs schedules and programs, under Rust and C.
#![expect(unsafe_code)]

use crate::dma::{Cache, Dma, Queue};
use crate::error::{Error, Result};

/// The bytes that an [`Executor`](super::Executor) has copied, which leave out what operators stream
/// themselves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Traffic {
    /// To DDR, outputs included.
    pub spilled: u64,
    /// From DDR, inputs and weights included.
    pub filled: u64,
    /// The part of `filled` that ran in the background.
    pub filled_early: u64,
}

/// What a script asks for next.
pub(super) enum Order<T> {
    /// It runs in the background until the next wait.
    Transfer(T),
    Wait,
    Call(T),
    /// A wait, after which the run returns.
    Stop,
}

/// A list of orders, each at a *place*. A program's tables are one. A schedule gives one for each step,
/// with a single call.
///
/// From a transfer to the next wait, no other order touches what it writes, or writes what it reads. So after an
/// error it can be made again, as long as the calls that have succeeded are not.
pub(super) trait Script {
    type Item;

    /// The order at `place`, and the place of the next.
    fn order(&self, place: usize) -> (Order<Self::Item>, usize);

    /// Queues a transfer, and counts its bytes.
    ///
    /// # Safety
    /// It is one of this script's, in its turn, and nothing else has the script's memory.
    unsafe fn queue(
        &self,
        queue: Queue<'_, '_>,
        transfer: &Self::Item,
        bytes: &mut Traffic,
    ) -> Result<()>;
}

/// How far a script has got.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Runner {
    /// Every order before this place is done.
    pub settled: usize,
    /// Every call before this place has succeeded.
    pub called: usize,
    /// Whether a later one was made and did not succeed, so that what it writes holds anything.
    pub is_interrupted: bool,
    pub traffic: Traffic,
}

impl Runner {
    /// Goes back to the first order.
    pub fn rewind(&mut self) {
        *self = Self { traffic: self.traffic, ..Self::default() };
    }

    /// Makes the call that ends at place `next`.
    #[inline(always)]
    pub fn call<R, E>(&mut self, next: usize, call: impl FnOnce() -> Result<R, E>) -> Result<R, E> {
        // Set first, since the call may unwind.
        self.is_interrupted = true;
        let result = call()?;
        (self.is_interrupted, self.called) = (false, next);
        Ok(result)
    }

    /// Follows `script` until it stops, or `call` gives true. After an error, it queues the transfers since
    /// the last wait again, and passes over the calls that have succeeded.
    ///
    /// # Safety
    /// The script is the one that was last run, unless this was rewound. Nothing else has its memory during
    /// the call, and that is as the last run left it.
    #[inline(always)]
    pub unsafe fn run<S: Script, E: From<Error>>(
        &mut self,
        script: &S,
        (dma, cache): (&mut Dma<'_>, Cache),
        mut call: impl FnMut(&S::Item) -> Result<bool, E>,
    ) -> Result<(), E> {
        dma.try_scope(|queue| {
            let (queue, mut queued) = (queue.with_cache(cache), Traffic::default());
            let mut place = self.settled;
            loop {
                let (order, next) = script.order(place);
                let is_last = match order {
                    Order::Transfer(transfer) => {
                        // SAFETY: the same contract, and the scope stops the engine before it returns.
                        unsafe { script.queue(queue, &transfer, &mut queued) }?;
                        false
                    }
                    Order::Wait => self.settle(queue, &mut queued, next).map(|()| false)?,
                    Order::Call(_) if place < self.called => false,
                    Order::Call(item) => {
                        queued.filled_early = queued.filled;
                        self.call(next, || call(&item))?
                    }
                    Order::Stop => return Ok(self.settle(queue, &mut queued, place)?),
                };
                if is_last {
                    return Ok(self.settle(queue, &mut queued, next)?);
                }
                place = next;
            }
        })
    }

    /// Waits for the `queued` transfers, which are all that is left before `place`.
    #[inline(never)]
    fn settle(&mut self, queue: Queue<'_, '_>, queued: &mut Traffic, place: usize) -> Result<()> {
        queue.wait()?;
        let Traffic { spilled, filled, filled_early } = core::mem::take(queued);
        self.traffic.spilled += spilled;
        self.traffic.filled += filled;
        self.traffic.filled_early += filled_early;
        self.settled = place;
        Ok(())
    }
}

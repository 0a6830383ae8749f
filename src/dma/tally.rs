//! Counts requests: which are over, which were cancelled, and how many each queue has in flight.

use core::cell::Cell;

use super::ring::Flags;

pub(super) const QUEUES: usize = 16;

/// Names a request of one [`Dma`](super::Dma). Later requests have greater tickets, and
/// `Ticket::default()` is already complete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Ticket(pub(super) u64);

#[derive(Default)]
#[repr(C)]
pub(super) struct QueueTally {
    /// Its requests and groups so far, and those that are complete. Both wrap.
    counted: Cell<usize>,
    completed: Cell<usize>,
    pub(super) newest: Cell<u64>,
}

impl QueueTally {
    #[inline]
    pub(super) fn in_flight(&self) -> usize {
        self.counted.get().wrapping_sub(self.completed.get())
    }

    /// Counts one more request or group that has no descriptor of its own. Returns the count.
    pub(super) fn count_empty(&self) -> usize {
        self.counted.update(|counted| counted.wrapping_add(1));
        self.counted.get()
    }
}

/// Requests are numbered from 1, and are over in that order.
#[derive(Default)]
#[repr(C)]
pub(super) struct Tally {
    pub(super) submitted: Cell<u64>,
    pub(super) retired: Cell<u64>,
    /// The first and last request that may have been cancelled.
    cancelled: Cell<Option<(u64, u64)>>,
    queues: [QueueTally; QUEUES],
}

impl Tally {
    #[inline(always)]
    pub(super) fn queue(&self, flags: Flags) -> &QueueTally {
        self.queues.get(flags.queue()).unwrap_or(&self.queues[0])
    }

    /// The number that the next request gets.
    #[inline(always)]
    pub(super) fn next(&self) -> u64 {
        self.submitted.get() + 1
    }

    /// Counts request `ticket`, the next, and returns the count of its queue. One that
    /// `is_in_group` is counted with the group's end.
    #[inline(always)]
    pub(super) fn submit(&self, ticket: u64, flags: Flags, is_in_group: bool) -> usize {
        let queue = self.queue(flags);
        let counted = queue.counted.get().wrapping_add(usize::from(!is_in_group));
        queue.counted.set(counted);
        queue.newest.set(ticket);
        self.submitted.set(ticket);
        counted
    }

    /// Counts request `ticket`, the oldest, as done. Its queue has then `completed` so many.
    #[inline(always)]
    pub(super) fn retire(&self, ticket: u64, flags: Flags, completed: usize) {
        self.queue(flags).completed.set(completed);
        self.retired.set(ticket);
    }

    /// Counts every request that is not over, of which there is one, as cancelled.
    pub(super) fn cancel(&self) {
        let first = self.cancelled.get().map_or(self.retired.get() + 1, |(first, _)| first);
        self.cancelled.set(Some((first, self.submitted.get())));
        self.retired.set(self.submitted.get());
        self.queues.iter().for_each(|queue| queue.completed.set(queue.counted.get()));
    }

    /// Whether request `ticket` was cancelled, or came between two that were.
    #[inline(always)]
    pub(super) fn is_cancelled(&self, ticket: u64) -> bool {
        self.cancelled.get().is_some_and(|(first, last)| (first..=last).contains(&ticket))
    }

    pub(super) fn forget_cancelled(&self) {
        self.cancelled.set(None);
    }
}

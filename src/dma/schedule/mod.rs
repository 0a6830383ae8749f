//! Takes requests through the ring, to the engine and out again.
//!
//! ```text
//!   oldest                                        vacant
//!     | started: the engine has them | staged      | free      + a backlog, if the ring is full
//!     +--- `retire` ---------------- +-- `feed` ---+
//! ```
//!
//! A descriptor stays staged while it, or one before it, is [held](Flags::HELD), and after a fault.
//! Only the newest request can be partly outside the ring. Polls and waits feed in the rest.
#![expect(unsafe_code)]

mod feed;
mod retire;

use core::cell::Cell;

use self::feed::Backlog;
use super::Engine;
use super::hazard::Hazards;
use super::ring::{Flags, Ring};
use super::tally::Tally;

bitflags::bitflags! {
    /// All that keeps a request off the short paths, in one word so that one test finds it.
    #[derive(Clone, Copy)]
    struct Conditions: u32 {
        /// The number of staged descriptors. No ring has more.
        const STAGED = (1 << 25) - 1;
        const BACKLOG = 1 << 25;
        /// Borrows do not rule out a conflict.
        const UNTRACKED = 1 << 26;
        /// The timeout is 0.
        const NO_POLLS = 1 << 27;
        const CANCELLED = 1 << 28;
        /// Some queue has a group open.
        const GROUPING = 1 << 29;

        const WAITING = Self::STAGED.bits() | Self::BACKLOG.bits();
    }
}

/// 1 if `difference` is negative as a signed number, and else 0.
#[inline(always)]
pub(super) fn sign(difference: usize) -> usize {
    difference >> (usize::BITS - 1)
}

/// Invariant: the memory of every request that is not retired is the engine's, and so is the ring
/// until the engine is paused.
#[repr(C)] // What every request touches comes first, where one instruction can address it.
pub(super) struct Scheduler<'ring> {
    pub(super) ring: Ring<'ring>,
    state: Cell<Conditions>,
    pub(super) engine: Engine,
    pub(super) tally: Tally,
    /// A bit for each queue that has a group open.
    groups: Cell<u16>,
    /// Covers the flags of every staged descriptor.
    staged_flags: Cell<Flags>,
    /// Whether the engine stopped on an error, and has not been restarted.
    has_failed: Cell<bool>,
    /// The refusals for want of room since the last poll.
    refusals: Cell<u8>,
    timeout: Cell<u32>,
    /// The descriptors so far, less one for each request. It wraps.
    extra_descriptors: Cell<u64>,
    hazards: Hazards,
    backlog: Cell<Option<Backlog>>,
}

impl<'ring> Scheduler<'ring> {
    pub(super) fn new(engine: Engine, ring: Ring<'ring>, timeout: u32) -> Self {
        Self {
            ring,
            state: Cell::new(Conditions::empty()),
            engine,
            tally: Tally::default(),
            groups: Cell::new(0),
            staged_flags: Cell::new(Flags::empty()),
            has_failed: Cell::new(false),
            refusals: Cell::new(0),
            timeout: Cell::new(timeout),
            extra_descriptors: Cell::new(0),
            hazards: Hazards::new(),
            backlog: Cell::new(None),
        }
    }

    /// Whether a request can be accepted. A backlog takes every slot as soon as it is free.
    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        self.ring.free() != 0
    }

    /// The descriptors that have been put in the ring.
    #[inline]
    pub(super) fn descriptor_count(&self) -> u64 {
        self.tally.submitted.get().wrapping_add(self.extra_descriptors.get())
    }

    /// Makes a wait give up after `polls` in a row with no progress.
    pub(super) fn set_timeout(&self, polls: u32) {
        self.timeout.set(polls);
        self.set(Conditions::NO_POLLS, polls == 0);
    }

    /// Sets whether a [raw](super::Dma::raw) queue may be in use.
    #[inline]
    pub(super) fn set_untracked(&self, is_untracked: bool) {
        self.set(Conditions::UNTRACKED, is_untracked);
    }

    #[inline(always)]
    pub(super) fn is_untracked(&self) -> bool {
        self.state.get().contains(Conditions::UNTRACKED)
    }

    /// Whether any request was cancelled since [`forget_cancelled`](Self::forget_cancelled).
    #[inline(always)]
    pub(super) fn has_cancelled(&self) -> bool {
        self.state.get().contains(Conditions::CANCELLED)
    }

    #[inline]
    pub(super) fn forget_cancelled(&self) {
        self.set(Conditions::CANCELLED, false);
        self.tally.forget_cancelled();
    }

    /// Whether the queue of `flags` has a group open.
    #[inline(always)]
    pub(super) fn is_grouping(&self, flags: Flags) -> bool {
        self.groups.get() >> flags.queue() & 1 != 0
    }

    /// Opens or closes a group on the queue of `flags`.
    pub(super) fn set_grouping(&self, flags: Flags, is_open: bool) {
        if self.is_grouping(flags) != is_open {
            self.groups.update(|groups| groups ^ 1 << flags.queue());
            self.set(Conditions::GROUPING, self.groups.get() != 0);
            if !is_open {
                self.add_completion(flags);
            }
        }
    }

    /// Closes every group, when nothing is in flight.
    #[inline]
    pub(super) fn forget_groups(&self) {
        self.groups.set(0);
        self.set(Conditions::GROUPING, false);
    }

    #[inline(always)]
    fn set(&self, flag: Conditions, on: bool) {
        self.state.update(|state| if on { state | flag } else { state - flag });
    }

    #[inline(always)]
    fn staged(&self) -> usize {
        (self.state.get() & Conditions::STAGED).bits() as usize
    }

    #[inline(always)]
    fn set_staged(&self, count: usize) {
        self.state.update(|state| {
            (state - Conditions::STAGED) | Conditions::from_bits_retain(count as u32)
        });
    }

    #[inline(always)]
    fn started(&self) -> usize {
        self.ring.len() - self.staged()
    }

    #[inline(always)]
    fn has_backlog(&self) -> bool {
        self.state.get().contains(Conditions::BACKLOG)
    }
}

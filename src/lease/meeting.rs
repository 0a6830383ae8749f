//! Workers on several threads stop together, yield VTCM, and go on.
//!
//! The host waits for every guest to arrive, and then yields. The lease visits buffers with a
//! [`Roll`], which the host passes to each guest in turn. So only a worker's own thread touches its
//! buffers and DMA.
#![expect(unsafe_code)]

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use core::{fmt, ptr};

use super::{Holdings, ReleaseFlag, Roll, Yield};
use crate::error::{LeaseError, Result};

/// Where the threads that share a lease's pool meet to yield it. Keep it out of VTCM.
///
/// The thread that has the lease is the [`Host`], and each other one a [`Guest`]. Both can
/// [`Yield`]. A worker allocates its buffers after it has its place, and frees them before it gives
/// that up.
pub struct Meeting<'a> {
    wanted: &'a ReleaseFlag,
    relax: fn(),
    /// The guests that exist, and those that are waiting.
    guests: AtomicUsize,
    waiting: AtomicUsize,
    has_host: AtomicBool,
    /// The roll, while no guest has it.
    roll: AtomicPtr<Roll<'static>>,
    /// How many passes the lease has made, and how many guests have answered the latest.
    calls: AtomicUsize,
    answers: AtomicUsize,
    /// How many meetings have ended, and the outcome of the latest.
    rounds: AtomicUsize,
    has_yielded: AtomicBool,
    has_failed: AtomicBool,
}

impl<'a> Meeting<'a> {
    /// A meeting that is called by `wanted`, the [lease's flag](super::Lease::flag). A thread that
    /// waits calls `relax` again and again: `std::thread::yield_now`, a short sleep, or
    /// `core::hint::spin_loop`.
    pub fn new(wanted: &'a ReleaseFlag, relax: fn()) -> Self {
        let (guests, waiting, has_host, roll, calls, answers, rounds) = Default::default();
        let (has_yielded, has_failed) = Default::default();
        Self {
            wanted,
            relax,
            guests,
            waiting,
            has_host,
            roll,
            calls,
            answers,
            rounds,
            has_yielded,
            has_failed,
        }
    }

    /// Opens it, for a host that yields through `outer`.
    pub fn host<'m>(&'m mut self, outer: &'m mut dyn Yield) -> Host<'m> {
        *self = Self::new(self.wanted, self.relax);
        self.has_host.store(true, SeqCst);
        Host { meeting: self, outer }
    }

    fn wait_until(&self, mut is_over: impl FnMut() -> bool) {
        while !is_over() {
            (self.relax)();
        }
    }
}

/// The place in a [`Meeting`] of the thread that has the lease.
pub struct Host<'m> {
    meeting: &'m Meeting<'m>,
    outer: &'m mut dyn Yield,
}

impl<'m> Host<'m> {
    /// A place for another thread. No yield happens until that thread comes, or drops its place.
    pub fn guest(&mut self) -> Guest<'m> {
        self.meeting.guests.fetch_add(1, SeqCst);
        Guest { meeting: self.meeting }
    }

    /// Goes on yielding for the guests until all have gone. Call it when the host's own work is done.
    ///
    /// # Errors
    /// Those of a yield. The guests then get [`LeaseError::HostFailed`], and all may try again.
    pub fn finish(&mut self) -> Result<()> {
        while self.meeting.guests.load(SeqCst) != 0 {
            self.yield_if_wanted(&mut ())?;
            (self.meeting.relax)();
        }
        // The last guest may have left during a yield that failed to regain VTCM.
        if self.meeting.has_failed.load(SeqCst) {
            self.yield_if_wanted(&mut ())?;
        }
        Ok(())
    }
}

impl Yield for Host<'_> {
    fn is_wanted(&self) -> bool {
        self.meeting.wanted.is_set()
    }

    fn yield_if_wanted(&mut self, holdings: &mut dyn Holdings) -> Result<bool> {
        let meeting = self.meeting;
        if !self.is_wanted() && meeting.waiting.load(SeqCst) == 0 {
            return Ok(false);
        }
        // A guest that waits cannot leave, and only the host adds one, so this stays true.
        meeting.wait_until(|| meeting.waiting.load(SeqCst) == meeting.guests.load(SeqCst));
        let outcome = self.outer.yield_if_wanted(&mut (holdings, Guests(meeting)));
        meeting.has_yielded.store(outcome == Ok(true), SeqCst);
        meeting.has_failed.store(outcome.is_err(), SeqCst);
        meeting.waiting.store(0, SeqCst);
        meeting.rounds.fetch_add(1, SeqCst);
        outcome
    }

    /// Checks nothing: the guests are at work, and cannot be asked what they have.
    fn check(&mut self, _: &mut dyn Holdings) -> Result<()> {
        Ok(())
    }
}

impl Drop for Host<'_> {
    fn drop(&mut self) {
        self.meeting.has_host.store(false, SeqCst);
    }
}

/// What all the waiting guests have.
struct Guests<'m>(&'m Meeting<'m>);

impl Holdings for Guests<'_> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        /// Takes the roll back, even if `relax` unwinds.
        struct Recall<'m>(&'m Meeting<'m>);

        impl Drop for Recall<'_> {
            fn drop(&mut self) {
                while self.0.roll.swap(ptr::null_mut(), SeqCst).is_null() {
                    core::hint::spin_loop();
                }
            }
        }

        let meeting = self.0;
        meeting.answers.store(0, SeqCst);
        meeting.calls.fetch_add(1, SeqCst);
        meeting.roll.store(ptr::from_mut(roll).cast(), SeqCst);
        let _recall = Recall(meeting);
        meeting.wait_until(|| meeting.answers.load(SeqCst) >= meeting.waiting.load(SeqCst));
    }
}

/// A worker thread's place in a [`Meeting`]. Dropping it leaves the meeting.
pub struct Guest<'m> {
    meeting: &'m Meeting<'m>,
}

impl Yield for Guest<'_> {
    fn is_wanted(&self) -> bool {
        self.meeting.wanted.is_set()
    }

    fn yield_if_wanted(&mut self, holdings: &mut dyn Holdings) -> Result<bool> {
        let meeting = self.meeting;
        if !self.is_wanted() {
            return Ok(false);
        }
        let (round, mut call) = (meeting.rounds.load(SeqCst), meeting.calls.load(SeqCst));
        meeting.waiting.fetch_add(1, SeqCst);
        let mut stay = Stay { meeting, roll: ptr::null_mut(), is_over: false };
        while meeting.rounds.load(SeqCst) == round {
            if !meeting.has_host.load(SeqCst) && meeting.rounds.load(SeqCst) == round {
                return Err(LeaseError::HostFailed.into());
            }
            if meeting.calls.load(SeqCst) != call {
                stay.roll = meeting.roll.swap(ptr::null_mut(), SeqCst);
                // SAFETY: the host keeps the roll alive and unused until it is put back. What it
                // calls is the lease's own code, which needs no particular thread.
                if let Some(roll) = unsafe { stay.roll.as_mut() } {
                    holdings.list(roll);
                    call = meeting.calls.load(SeqCst);
                    stay.answer();
                }
            }
            (meeting.relax)();
        }
        stay.is_over = true;
        if meeting.has_failed.load(SeqCst) {
            return Err(LeaseError::HostFailed.into());
        }
        Ok(meeting.has_yielded.load(SeqCst))
    }

    /// Checks nothing: the other workers cannot be asked what they have.
    fn check(&mut self, _: &mut dyn Holdings) -> Result<()> {
        Ok(())
    }
}

/// A guest's wait. If that unwinds, the others are not left waiting for it.
struct Stay<'m> {
    meeting: &'m Meeting<'m>,
    roll: *mut Roll<'static>,
    is_over: bool,
}

impl Stay<'_> {
    /// Puts the roll back.
    fn answer(&mut self) {
        self.meeting.roll.store(core::mem::replace(&mut self.roll, ptr::null_mut()), SeqCst);
        self.meeting.answers.fetch_add(1, SeqCst);
    }
}

impl Drop for Stay<'_> {
    fn drop(&mut self) {
        if !self.is_over {
            if !self.roll.is_null() {
                self.meeting.roll.store(self.roll, SeqCst);
            }
            self.meeting.waiting.fetch_sub(1, SeqCst);
        }
    }
}

impl Drop for Guest<'_> {
    fn drop(&mut self) {
        self.meeting.guests.fetch_sub(1, SeqCst);
    }
}

impl fmt::Debug for Meeting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Meeting")
            .field("guests", &self.guests)
            .field("waiting", &self.waiting)
            .finish()
    }
}

impl fmt::Debug for Host<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Host").field(self.meeting).finish()
    }
}

impl fmt::Debug for Guest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guest").field(self.meeting).finish()
    }
}

//! The object behind a pool's handle.

use core::cell::Cell;
use core::ops::Range;

use vtcm::executor::Call;
use vtcm::lease::{Contents, Lease};
use vtcm::{Pool, Span};

use super::memory::{Leased, Memory};
use super::table::Owner;
use super::{Entry, Object, Table};
use crate::hooks::vtcm_lock;
use crate::status::{
    Failure, Report, Result, VTCM_ERROR_ARGUMENT, VTCM_ERROR_BUSY, invalid, vtcm_status,
};
use crate::storage::{Handle, Storage, check_outside};

/// A region of VTCM and its buffers.
pub struct vtcm_pool {
    pub(crate) table: Table,
    pub(crate) memory: Memory,
    /// The addresses of VTCM: its own, or for a sub-pool those of the outermost pool.
    pub(crate) scratchpad: Range<usize>,
    /// Under the table's lock.
    pub(crate) last_failure: Cell<Report>,
    /// The DMA objects that point here. Under the table's lock.
    pub(crate) engines: Cell<usize>,
    /// The buffer that a sub-pool lies in.
    pub(crate) parent: Option<Owner<'static>>,
    #[cfg(not(target_os = "none"))]
    pub(crate) device: Option<super::device::SharedDevice>,
}

impl Handle for vtcm_pool {
    const KIND: usize = 0x7c3a_91e5;
}

impl Object for vtcm_pool {
    #[inline(always)]
    fn pool(&self) -> &Self {
        self
    }
}

impl vtcm_pool {
    #[inline(always)]
    pub(crate) fn allocator(&self) -> &'static Pool<'static, vtcm_lock> {
        self.memory.allocator()
    }

    /// Refuses storage that is in its VTCM, or for a sub-pool of DDR in its region.
    pub(crate) fn check_storage(&self, storage: &Storage) -> Result<()> {
        check_outside(storage.bounds(), &self.scratchpad)?;
        check_outside(storage.bounds(), &self.allocator().addresses())
    }

    /// Keeps `failure` for `vtcm_last_error`.
    #[cold]
    pub(crate) fn fail(&self, failure: &Failure) -> vtcm_status {
        let _guard = self.table.guard();
        match (failure, self.last_failure.get()) {
            // A status that is only passed on must not hide the numbers of its cause.
            (Failure::PassedOn(status), last)
                if last.is_fresh && last.failure.status() == *status => {}
            _ => self.last_failure.set(Report::of(*failure)),
        }
        failure.status()
    }

    /// Notes that no failure so far is one that the callbacks of a run can pass on.
    #[inline(always)]
    pub(crate) fn begin_run(&self) {
        let _guard = self.table.guard();
        // SAFETY: nothing refers to the cell's contents, and the lock is held.
        unsafe { (*self.last_failure.as_ptr()).is_fresh = false };
    }

    /// Keeps `failure` with the name of the argument at fault, and gives one that passes its status
    /// on.
    #[cold]
    pub(crate) fn blame(
        &self,
        name: &'static str,
        index: Option<usize>,
        failure: Failure,
    ) -> Failure {
        let _guard = self.table.guard();
        self.last_failure.set(Report { argument: Some((name, index)), ..Report::of(failure) });
        Failure::PassedOn(failure.status())
    }

    /// As [`blame`](Self::blame), for the `status` that a program's kernel returned from `call`.
    #[cold]
    pub(crate) fn blame_kernel(&self, call: &Call, status: vtcm_status) -> Failure {
        let last = {
            let _guard = self.table.guard();
            self.last_failure.get()
        };
        // The kernel may be passing on the failure of a call that it made.
        let is_of_a_call = last.is_fresh && !matches!(last.failure, Failure::Kernel(..));
        let failure = match is_of_a_call && last.failure.status() == status {
            true => last.failure,
            false => Failure::Kernel(status, call.operator().kind()),
        };
        self.blame("operators", Some(call.index()), failure)
    }

    /// Refuses `bytes` unless they are adjacent, aligned to `align`, and in its VTCM. Gives their address.
    pub(crate) fn check_vtcm(&self, bytes: &Span, align: usize) -> Result<usize> {
        let Some(first) = bytes.addresses().next() else { return Ok(0) };
        if !self.scratchpad.contains(&first.start)
            && !self.allocator().addresses().contains(&first.start)
        {
            Err(invalid("it is not in the pool's VTCM"))
        } else if first.len() < bytes.len() {
            Err(invalid("its bytes are not adjacent"))
        } else if first.start & (align - 1) != 0 {
            Err(Failure::Value(VTCM_ERROR_ARGUMENT, "the alignment that it needs", align))
        } else {
            Ok(first.start)
        }
    }

    /// Refuses a run that is to yield or pause, if nothing could then yield.
    pub(crate) fn check_may_yield(&self) -> Result<()> {
        match self.parent {
            Some(_) => Err(invalid("a sub-pool cannot yield: run with a DMA object of its parent")),
            None => Ok(()),
        }
    }

    /// Counts one DMA object more or less.
    pub(crate) fn count_engines(&self, change: isize) {
        let _guard = self.table.guard();
        self.engines.update(|count| count.wrapping_add_signed(change));
    }

    pub(crate) fn lease(&self) -> Option<&'static Leased> {
        self.memory.lease()
    }

    /// Whether `test` holds of its lease, which changes only while the table is frozen.
    #[inline(never)]
    fn lease_is(&self, test: fn(&Leased) -> bool) -> Result<bool> {
        self.table.thawed().map(|_guard| self.lease().is_some_and(test))
    }

    pub(crate) fn is_wanted(&self) -> Result<bool> {
        self.lease_is(Lease::is_wanted)
    }

    #[cold]
    pub(crate) fn release(&self, contents: Contents, aside: Option<&Entry>) -> Result<()> {
        let lease =
            self.lease().ok_or(Failure::Value(VTCM_ERROR_ARGUMENT, "the pool's provider", 0));
        self.table.freeze(aside, |all| {
            lease?.release(all, contents)?;
            Ok(if contents == Contents::Lost {
                self.table.count_loss()
            })
        })
    }

    pub(crate) fn regain(&self, aside: Option<&Entry>) -> Result<()> {
        match self.lease() {
            Some(lease) if self.lease_is(Lease::is_yielded)? => {
                self.table.freeze(aside, |all| Ok(lease.regain(all)?))
            }
            _ => Ok(()),
        }
    }

    /// As [`regain`](Self::regain), but leaves it to any other thread that is yielding.
    #[cold]
    pub(crate) fn regain_unless_busy(&self, aside: Option<&Entry>) -> Result<()> {
        self.regain(aside)
            .or_else(|it| if it.status() == VTCM_ERROR_BUSY { Ok(()) } else { Err(it) })
    }

    /// Yields VTCM with its contents saved, and regains it, if it is wanted. Returns false if other
    /// code is using it.
    pub(crate) fn yield_unless_busy(&self, aside: Option<&Entry>) -> Result<bool> {
        match self
            .is_wanted()
            .and_then(|is| if is { self.release(Contents::Saved, aside) } else { Ok(()) })
        {
            Err(failure) if failure.status() == VTCM_ERROR_BUSY => Ok(false),
            released => released.and_then(|()| self.regain(aside)).map(|()| true),
        }
    }
}

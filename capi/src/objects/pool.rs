//! The object behind a pool's handle.

use core::cell::Cell;

use vtcm::lease::{Lease, Provider};
use vtcm::{Lock, Pool};

use super::Table;
use crate::hooks::vtcm_lock;
use crate::status::{Failure, Result, VTCM_OK, vtcm_status};
use crate::storage::{Handle, Sealed};

pub(crate) enum Memory {
    Fixed(Pool<'static, vtcm_lock>),
    Leased(Lease<'static, &'static dyn Provider, vtcm_lock>),
}

impl Memory {
    pub(crate) fn pool(&self) -> &Pool<'static, vtcm_lock> {
        match self {
            Self::Fixed(pool) => pool,
            Self::Leased(lease) => lease.pool(),
        }
    }
}

/// A region of VTCM and its buffers.
pub struct vtcm_pool {
    pub(crate) table: Table,
    pub(crate) memory: Memory,
    /// Under the table's lock.
    pub(crate) last_failure: Cell<Failure>,
    /// The DMA objects that point here. Under the table's lock.
    pub(crate) engines: Cell<usize>,
    /// Declared after `memory`, which borrows from it.
    #[cfg(not(target_os = "none"))]
    pub(crate) device: Option<super::device::SharedDevice>,
}

impl Handle for vtcm_pool {
    const KIND: usize = 0x7c3a_91e5;
}

impl vtcm_pool {
    pub(crate) fn pool(&'static self) -> &'static Pool<'static, vtcm_lock> {
        self.memory.pool()
    }

    /// Opens `handle` for `work`, and keeps any failure for `vtcm_last_error`.
    ///
    /// # Safety
    /// As for [`Sealed::open`], for as long as `work` keeps anything of the pool's.
    #[inline]
    pub(crate) unsafe fn call(
        handle: *const Self,
        work: impl FnOnce(&'static Self) -> Result<()>,
    ) -> vtcm_status {
        // SAFETY: the handle is null or readable, and outlives `work`'s use of it.
        match unsafe { Sealed::open(handle) } {
            Ok(pool) => work(pool).map_or_else(|failure| pool.fail(&failure), |()| VTCM_OK),
            Err(failure) => failure.status(),
        }
    }

    #[cold]
    pub(crate) fn fail(&self, failure: &Failure) -> vtcm_status {
        self.table.lock.lock(|| self.last_failure.set(*failure));
        failure.status()
    }
}

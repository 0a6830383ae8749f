//! A pool's allocator, and its lease if it has one.
//!
//! Each is over 2 KiB. So each step of making one has a frame of its own, and leaves its result in the
//! caller's storage.

use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};

use vtcm::Pool;
use vtcm::lease::{Lease, Provider};

use crate::hooks::{vtcm_heap, vtcm_lock};
use crate::status::Result;
use crate::storage::Storage;

type Allocator = Pool<'static, vtcm_lock>;
pub(crate) type Leased = Lease<'static, &'static dyn Provider, vtcm_lock>;

/// It owns what it points at, which lies in the pool's storage.
pub(crate) struct Memory {
    allocator: NonNull<Allocator>,
    /// The allocator is then a part of this.
    lease: Option<NonNull<Leased>>,
}

impl Memory {
    /// The storage that making one takes.
    pub const BYTES: usize = size_of::<Leased>();

    #[inline(always)]
    pub fn fixed(
        storage: &mut Storage,
        make: impl FnOnce() -> vtcm::Result<Allocator>,
        heap: Option<&'static vtcm_heap>,
    ) -> Result<Self> {
        let pool = write(storage.one()?, make)?;
        if let Some(heap) = heap {
            // SAFETY: setting a heap does not unwind.
            unsafe { replace(pool, |pool| pool.with_ddr(heap)) };
        }
        Ok(Self { allocator: pool.into(), lease: None })
    }

    #[inline(always)]
    pub fn leased(
        storage: &mut Storage,
        make: impl FnOnce() -> vtcm::Result<Leased>,
        heap: Option<&'static vtcm_heap>,
    ) -> Result<Self> {
        let lease = write(storage.one()?, make)?;
        if let Some(heap) = heap {
            // SAFETY: setting a heap does not unwind.
            unsafe { replace(lease, |lease| lease.with_ddr(heap)) };
        }
        let lease = NonNull::from(lease);
        // SAFETY: it was just written.
        Ok(Self { allocator: unsafe { lease.as_ref() }.pool().into(), lease: Some(lease) })
    }

    /// The result is used only by what the pool keeps.
    #[inline(always)]
    pub fn allocator(&self) -> &'static Allocator {
        // SAFETY: it lasts as long as the pool, which keeps all that borrows it.
        unsafe { self.allocator.as_ref() }
    }

    #[inline(always)]
    pub fn lease(&self) -> Option<&'static Leased> {
        // SAFETY: as in `allocator`.
        self.lease.map(|lease| unsafe { lease.as_ref() })
    }
}

impl Drop for Memory {
    #[inline(never)]
    fn drop(&mut self) {
        // SAFETY: it is this value's own, and no buffer of it is used again.
        unsafe {
            self.lease.map_or_else(|| self.allocator.drop_in_place(), |it| it.drop_in_place())
        }
    }
}

#[inline(never)]
fn write<T>(
    room: &'static mut MaybeUninit<T>,
    make: impl FnOnce() -> vtcm::Result<T>,
) -> Result<&'static mut T> {
    Ok(room.write(make()?))
}

/// # Safety
/// `change` does not unwind.
#[inline(never)]
unsafe fn replace<T>(value: &mut T, change: impl FnOnce(T) -> T) {
    // SAFETY: the value is back before anything else can see it.
    unsafe { ptr::write(value, change(ptr::read(value))) }
}

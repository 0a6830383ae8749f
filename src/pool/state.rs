//! Making a pool, and reaching its bookkeeping.
#![expect(unsafe_code)]

use core::alloc::GlobalAlloc;
use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::{fmt, ptr, slice};

use super::{Lock, NoLock};
use crate::arch::regions::Region;
use crate::error::{Error, Result};
use crate::hook::{Access, Probe};
use crate::placement::{CheckedRegion, Node, Placement};

const VTCM_GRANULE: usize = 128;

/// Room to record one used block of a [`Pool`]. Holes take none.
///
/// `n` blocks take `n + 1` slots. A buffer is one block unless it had to be scattered.
#[repr(transparent)]
pub struct Slot(MaybeUninit<Node<'static>>);

// SAFETY: a slot's contents are reached only through the pool that borrows it mutably.
unsafe impl Send for Slot {}
// SAFETY: as for `Send`.
unsafe impl Sync for Slot {}

impl Slot {
    /// A slot for no pool yet, to make arrays from: `[Slot::EMPTY; 64]`.
    #[allow(clippy::declare_interior_mutable_const, reason = "each use is meant to be a new slot")]
    pub const EMPTY: Self = Self(MaybeUninit::uninit());
}

/// A slot holds nothing outside its pool, so a clone is empty. This allows `vec![Slot::EMPTY; n]`.
impl Clone for Slot {
    fn clone(&self) -> Self {
        Self::EMPTY
    }
}

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Slot")
    }
}

/// Hands out [`Buffer`](crate::Buffer)s from VTCM or any other scratchpad, and from a DDR heap if given one.
///
/// It keeps no bookkeeping in the region, so one buffer can take all of it.
///
/// ```
/// use vtcm::{Layout, Pool, Slot};
///
/// # let mut memory = vec![0; 64 * 1024];
/// # let region = &mut memory[..];
/// let mut slots = [Slot::EMPTY; 16];
/// let pool = Pool::new(region, &mut slots)?;
/// let tiles = pool.alloc(Layout::segmented(4, 2048)?)?;
/// assert_eq!(pool.stats().used, 8192);
/// # Ok::<(), vtcm::Error>(())
/// ```
#[repr(C)] // With the placement first, a pointer to the pool is one to it.
pub struct Pool<'memory, L: Lock = NoLock> {
    /// Touched only under `lock`. Its nodes really live for `'memory`.
    placement: UnsafeCell<Placement<'static>>,
    lock: L,
    pub(crate) heap: Option<&'memory (dyn GlobalAlloc + Sync)>,
    pub(crate) probe: Probe,
    region: Region,
    memory: PhantomData<&'memory mut [u8]>,
}

// SAFETY: the pool alone reaches its nodes and region, apart from buffers, which borrow it.
unsafe impl<L: Lock + Send> Send for Pool<'_, L> {}
// SAFETY: the placement is touched only under the lock.
unsafe impl<L: Lock + Sync> Sync for Pool<'_, L> {}

impl<'memory> Pool<'memory> {
    /// Manages `region` in granules of 128 B, keeping its records in `slots`.
    ///
    /// Bytes before the first aligned granule and after the last go unused.
    ///
    /// # Errors
    /// [`Error::BadRegion`] or [`Error::OutOfSlots`].
    #[inline]
    pub fn new(region: &'memory mut [u8], slots: &'memory mut [Slot]) -> Result<Self> {
        Self::with_granule(region, slots, VTCM_GRANULE)
    }

    /// As [`new`](Self::new), with blocks rounded to `granule` bytes, such as 8 for a
    /// microcontroller's TCM. To pack that closely, lower each layout's
    /// [alignment](crate::Layout::align_to) too.
    ///
    /// # Errors
    /// [`Error::NotPowerOfTwo`], [`Error::BadRegion`] or [`Error::OutOfSlots`].
    #[inline(always)]
    pub fn with_granule(
        region: &'memory mut [u8],
        slots: &'memory mut [Slot],
        granule: usize,
    ) -> Result<Self> {
        Ok(Self::assemble(PoolParts::new(region, slots, granule, true)?))
    }

    /// A pool is over 2 KiB, and a `?` would copy it. So this cannot fail, and is the last thing that each
    /// constructor does.
    #[inline(always)]
    pub(crate) fn assemble(
        PoolParts { checked, region, heap, probe, memory }: PoolParts<'memory>,
    ) -> Self {
        let placement = UnsafeCell::new(Placement::new(checked));
        Self { placement, lock: NoLock::default(), heap, probe, region, memory }
    }

    /// As [`new`](Self::new), over the `len` bytes at `base`.
    ///
    /// # Errors
    /// As for `new`. A null `base` is [`Error::BadRegion`].
    ///
    /// # Safety
    /// For `'memory`, the bytes must be readable, writable, and used by nothing else. They must
    /// hold some value, as hardware memory always does; memory from Rust must have been written.
    #[inline]
    pub unsafe fn from_raw(base: *mut u8, len: usize, slots: &'memory mut [Slot]) -> Result<Self> {
        // SAFETY: the same contract.
        Ok(Self::assemble(unsafe { PoolParts::from_raw(base, len, slots) }?))
    }

    /// Lets threads or interrupt handlers share the pool, through `lock`.
    #[inline(always)]
    pub fn with_lock<L: Lock>(self, lock: L) -> Pool<'memory, L> {
        let Self { placement, heap, probe, region, memory, lock: _ } = self;
        Pool { placement, lock, heap, probe, region, memory }
    }
}

/// All that a pool is made of, checked.
pub(crate) struct PoolParts<'memory> {
    /// Its nodes really live for `'memory`.
    checked: CheckedRegion<'static>,
    region: Region,
    heap: Option<&'memory (dyn GlobalAlloc + Sync)>,
    probe: Probe,
    memory: PhantomData<&'memory mut [u8]>,
}

impl<'memory> PoolParts<'memory> {
    /// A sub-pool's `bytes` may be DDR, so only an outermost pool counts its own as VTCM.
    #[inline(never)]
    fn new(
        bytes: &'memory mut [u8],
        slots: &'memory mut [Slot],
        granule: usize,
        is_outermost: bool,
    ) -> Result<Self> {
        for slot in slots.iter_mut() {
            slot.0.write(Node::new());
        }
        // SAFETY: a slot is a node, and all were just initialised. They stay borrowed for
        // `'memory`, and no reference to one outlives the pool or a buffer that borrows it.
        let nodes = unsafe { slice::from_raw_parts(slots.as_mut_ptr().cast(), slots.len()) };
        let start = bytes.as_mut_ptr().expose_provenance();
        let checked = CheckedRegion::new(start..start + bytes.len(), granule, nodes)?;
        let region =
            if is_outermost { Region::new(start..start + bytes.len()) } else { Region::NONE };
        Ok(Self { checked, region, heap: None, probe: Probe::NONE, memory: PhantomData })
    }

    /// # Safety
    /// As for [`Pool::from_raw`].
    pub(crate) unsafe fn from_raw(
        base: *mut u8,
        len: usize,
        slots: &'memory mut [Slot],
    ) -> Result<Self> {
        if base.is_null() || isize::try_from(len).is_err() || base.addr().checked_add(len).is_none()
        {
            return Err(Error::BadRegion { len, granule: VTCM_GRANULE });
        }
        // SAFETY: the bytes are initialised and ours for `'memory`, and their range is valid.
        Self::new(
            unsafe { &mut *ptr::slice_from_raw_parts_mut(base, len) },
            slots,
            VTCM_GRANULE,
            true,
        )
    }
}

impl<'memory, L: Lock> Pool<'memory, L> {
    /// Serves [`Scope::Ddr`](crate::Scope::Ddr) requests from `heap`.
    #[inline]
    #[must_use]
    pub fn with_ddr(mut self, heap: &'memory (dyn GlobalAlloc + Sync)) -> Self {
        self.heap = Some(heap);
        self
    }

    /// Sets whether every hole is searched before a refusal. On by default.
    ///
    /// A flat search takes bounded time, and can miss a hole that only just fits. So before it
    /// refuses, the pool looks through every hole that might do. A hard real-time caller can
    /// trade that promise for the bound.
    pub fn set_last_look(&self, on: bool) {
        self.placement(|placement| placement.set_last_look(on));
    }

    pub(crate) fn granule(&self) -> usize {
        self.placement(|placement| placement.granule())
    }

    /// A pool over `bytes`, which are those of one of this pool's buffers.
    #[inline(always)]
    pub(crate) fn nested<'a>(
        &'a self,
        bytes: &'a mut [u8],
        slots: &'a mut [Slot],
    ) -> Result<Pool<'a>> {
        let Self { heap, probe, .. } = *self;
        let addresses = bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len();
        let parts = PoolParts::new(bytes, slots, self.granule(), false)?;
        if let Some(hook) = probe.hook() {
            hook.accessed(Access::Divide, &mut core::iter::once(addresses));
        }
        Ok(Pool::assemble(PoolParts { heap, probe, ..parts }))
    }

    /// Runs `work` under the lock. It must not call the pool, or any code of the caller's.
    #[inline(always)]
    pub(crate) fn placement<R>(&self, work: impl FnOnce(&mut Placement<'static>) -> R) -> R {
        // SAFETY: the lock excludes every other call, and `work` makes none.
        self.lock.lock(
            #[inline(always)]
            || work(unsafe { &mut *self.placement.get() }),
        )
    }
}

impl<L: Lock> fmt::Debug for Pool<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.stats()).finish()
    }
}

//! The descriptors that are in use, oldest first, and what the CPU remembers of each.
#![expect(unsafe_code)]

use core::cell::Cell;
use core::hint::select_unpredictable;
use core::marker::PhantomData;
use core::ptr::NonNull;
use core::{fmt, iter};

use crate::arch::descriptor::{self, Geometry, Words};
use crate::rows::Run;

bitflags::bitflags! {
    /// How a descriptor is to be run and retired.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Flags: u32 {
        /// The number of its queue.
        const QUEUE = 0xF;
        /// More descriptors of its request follow.
        const CONTINUED = 1 << 4;
        /// It does not go to the engine until all earlier descriptors are retired.
        const HELD = 1 << 5;
        const SRC_IN_DDR = 1 << 6;
        const DST_IN_DDR = 1 << 7;

        // Cache maintenance. The first two are cleared once they are done.
        const CLEAN_SRC = 1 << 8;
        const FLUSH_DST = 1 << 9;
        const CLEAN_AFTER = 1 << 10;
        const INVALIDATE_AFTER = 1 << 11;
        /// Becomes `CLEAN_AFTER` where the destination has to be written through the cache.
        const CLEAN_IF_CACHED = 1 << 12;
        /// Some descriptor of its request has maintenance afterwards, which the last waits for.
        const SYNC_AFTER = 1 << 13;

        /// Its source is to be bypassed, and is not yet known to be outside VTCM.
        const LOCATE_SRC = 1 << 15;
        /// Its engine does not take the wide form.
        const NARROW = 1 << 14;

        // These are where the engine wants them.
        const DST_BYPASS = descriptor::DST_BYPASS;
        const SRC_BYPASS = descriptor::SRC_BYPASS;
        const ORDERED = descriptor::ORDERED;
    }
}

impl Flags {
    /// What has to happen before the engine gets a descriptor.
    pub(super) const BEFORE: Self = Self::HELD.union(Self::CLEAN_SRC).union(Self::FLUSH_DST);
    /// What has to happen once the engine has finished it.
    pub(super) const AFTER: Self = Self::CLEAN_AFTER.union(Self::INVALIDATE_AFTER);
    const CONTROL: Self = Self::DST_BYPASS.union(Self::SRC_BYPASS).union(Self::ORDERED);

    #[inline(always)]
    pub(super) fn queue(self) -> usize {
        (self & Self::QUEUE).bits() as usize
    }
}

/// What the CPU remembers of a descriptor, whose words the engine rewrites.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct Record {
    /// With the CPU's addresses.
    pub(super) run: Run,
    pub(super) flags: Flags,
    /// How many of its queue's requests and groups are complete once its request is. It wraps.
    pub(super) completed: usize,
}

/// Room for one descriptor in a [`Dma`](super::Dma)'s ring. Keep the ring in DDR.
#[repr(C, align(32))]
pub struct Descriptor {
    pub(super) engine: Words,
    pub(super) record: Cell<Record>,
}

impl Descriptor {
    /// An unused descriptor, to make rings from: `[Descriptor::EMPTY; 64]`.
    #[allow(clippy::declare_interior_mutable_const, reason = "each use is meant to be a new one")]
    pub const EMPTY: Self = Self {
        engine: Words::new(),
        record: Cell::new(Record { run: Run::flat(0, 0, 0), flags: Flags::empty(), completed: 0 }),
    };

    /// The eight words that the engine sees, for debugging. A 1D descriptor uses the first four.
    pub fn words(&self) -> [u32; 8] {
        self.engine.get()
    }

    /// Writes the record and the words. `next` is a bus address, or 0 to end the chain.
    #[inline(always)]
    pub(super) fn write(&self, record: Record, geometry: Geometry, next: u32) {
        let (Run { src, dst, .. }, control) = (record.run, record.flags & Flags::CONTROL);
        self.record.set(record);
        self.engine.set(geometry.words(next, control.bits(), dst.addr, src.addr));
    }

    #[inline(always)]
    pub(super) fn flags(&self) -> Flags {
        self.record.get().flags
    }
}

/// A descriptor holds nothing outside its ring, so a clone is empty. This allows
/// `vec![Descriptor::EMPTY; n]`.
impl Clone for Descriptor {
    fn clone(&self) -> Self {
        Self::EMPTY
    }
}

impl fmt::Debug for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Descriptor({:08x?})", self.words())
    }
}

/// A circular queue in the caller's storage, which never moves.
///
/// Invariant: every pointer is to one of the `capacity` slots from `first`, borrowed for `'a`.
#[repr(C)]
pub(super) struct Ring<'a> {
    first: NonNull<Descriptor>,
    last: NonNull<Descriptor>,
    oldest: Cell<NonNull<Descriptor>>,
    free: Cell<usize>,
    /// The slot after the newest.
    vacant: Cell<NonNull<Descriptor>>,
    capacity: usize,
    slots: PhantomData<&'a [Descriptor]>,
}

impl<'a> Ring<'a> {
    /// `None` for fewer than two slots: the engine links onto one while the next is written.
    pub(super) fn new(slots: &'a [Descriptor]) -> Option<Self> {
        let (first, capacity) = (NonNull::from(slots).cast::<Descriptor>(), slots.len());
        (capacity >= 2).then(|| Self {
            first,
            // SAFETY: that is the last slot.
            last: unsafe { first.add(capacity - 1) },
            oldest: Cell::new(first),
            free: Cell::new(capacity),
            vacant: Cell::new(first),
            capacity,
            slots: PhantomData,
        })
    }

    #[inline(always)]
    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline(always)]
    pub(super) fn free(&self) -> usize {
        self.free.get()
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.capacity - self.free()
    }

    /// The slot of the oldest descriptor, which holds a stale one if the ring is empty.
    #[inline(always)]
    pub(super) fn oldest(&self) -> &'a Descriptor {
        // SAFETY: the invariant.
        unsafe { self.oldest.get().as_ref() }
    }

    /// The slot that the next descriptor goes in, if the ring is not full.
    #[inline(always)]
    pub(super) fn vacant(&self) -> &'a Descriptor {
        // SAFETY: the invariant.
        unsafe { self.vacant.get().as_ref() }
    }

    /// The slot after `slot`, which is one of this ring's.
    #[inline(always)]
    pub(super) fn after(&self, slot: &'a Descriptor) -> &'a Descriptor {
        let (first, addr) = (self.first.as_ptr(), NonNull::from(slot).addr());
        let following = first.with_addr(addr.get()).wrapping_add(1);
        // SAFETY: unless `slot` is the last, another follows it.
        unsafe { &*select_unpredictable(addr == self.last.addr(), first, following) }
    }

    /// The slot before `slot`, which is one of this ring's.
    #[inline(always)]
    pub(super) fn before(&self, slot: &'a Descriptor) -> &'a Descriptor {
        let addr = NonNull::from(slot).addr();
        let previous = if addr == self.first.addr() {
            self.last
        } else {
            // SAFETY: `slot` is not the first, so another comes before it.
            unsafe { self.first.with_addr(addr).sub(1) }
        };
        // SAFETY: the invariant.
        unsafe { previous.as_ref() }
    }

    /// The descriptor that has `older` ones before it.
    #[inline]
    pub(super) fn at(&self, older: usize) -> &'a Descriptor {
        debug_assert!(older < self.capacity);
        let oldest =
            (self.oldest.get().addr().get() - self.first.addr().get()) / size_of::<Descriptor>();
        let index = oldest + older;
        let index = index.checked_sub(self.capacity).unwrap_or(index).min(self.capacity - 1);
        // SAFETY: the index is under the capacity.
        unsafe { self.first.add(index).as_ref() }
    }

    /// `count` descriptors in order, from `slot`.
    #[inline(always)]
    pub(super) fn walk(
        &self,
        mut slot: &'a Descriptor,
        count: usize,
    ) -> impl Iterator<Item = &'a Descriptor> {
        iter::repeat_with(move || {
            let next = self.after(slot);
            core::mem::replace(&mut slot, next)
        })
        .take(count)
    }

    /// Counts the slots up to `vacant` as used, which leaves `free`.
    #[inline(always)]
    pub(super) fn push(&self, vacant: &'a Descriptor, free: usize) {
        self.free.set(free);
        self.vacant.set(vacant.into());
    }

    /// Frees the oldest slot, which is in use.
    #[inline(always)]
    pub(super) fn pop(&self) {
        debug_assert!(self.len() != 0);
        let (next, free) = (self.after(self.oldest()), self.free() + 1);
        self.oldest.set(next.into());
        self.free.set(free);
    }

    /// The address by which the engine knows `slot`, which is one of this ring's.
    #[inline(always)]
    pub(super) fn bus_address(&self, slot: &Descriptor) -> u32 {
        let addr = NonNull::from(slot).as_ptr().expose_provenance();
        // A 64-bit host maps the ring low on the bus, clear of 0, which ends a chain.
        if usize::BITS > 32 {
            (addr - self.first.addr().get() + 0x1000) as u32
        } else {
            addr as u32
        }
    }
}

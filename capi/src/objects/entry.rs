//! One place in a pool's table: a buffer, its handle and its users.

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU32, Ordering};

use crate::hooks::vtcm_lock;

/// Names a buffer of one pool. 0 names none.
pub type vtcm_buffer = u64;

pub(crate) type Stored = vtcm::Buffer<'static, vtcm_lock>;

/// No table has this many entries, so a key with this bit is equal to no handle.
const CLOSED: u64 = 1 << 31;

/// A handle is a serial number, which is never 0, over the entry's index. The cells are touched
/// only under the table's lock.
///
/// | State | `key` | `buffer` |
/// |---|---|---|
/// | open | its handle | has one, touched only under the lock |
/// | owned | that, and `CLOSED` | has one, and is its one user's |
/// | vacant | its index, and `CLOSED` | has none |
pub(crate) struct Entry {
    key: Cell<u64>,
    /// The calls that keep its buffer from being freed, moved or yielded.
    users: Cell<u32>,
    /// The transfers, runs and sub-pools' calls that do so. They end without the lock.
    pins: AtomicU32,
    /// How often its contents were lost or discarded. It wraps.
    pub(super) losses: Cell<u16>,
    /// A yield leaves DDR buffers alone, so their users do not stop one.
    pub(super) is_ddr: Cell<bool>,
    /// Whether the latest yield had its buffer. Only that yield touches this.
    pub(super) is_frozen: Cell<bool>,
    /// Whether its addresses may differ from those in the table's index.
    pub(super) has_changed: Cell<bool>,
    pub(super) next_changed: Cell<Option<&'static Entry>>,
    pub(super) next_vacant: Cell<Option<&'static Entry>>,
    buffer: UnsafeCell<MaybeUninit<Stored>>,
}

impl Entry {
    pub fn vacant(index: usize) -> Self {
        Self {
            key: Cell::new(index as u64 | CLOSED),
            users: Cell::new(0),
            pins: AtomicU32::new(0),
            losses: Cell::new(0),
            is_ddr: Cell::new(false),
            is_frozen: Cell::new(false),
            has_changed: Cell::new(false),
            next_changed: Cell::new(None),
            next_vacant: Cell::new(None),
            buffer: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    #[inline(always)]
    pub(super) fn index_of(handle: vtcm_buffer) -> usize {
        handle as u32 as usize
    }

    #[inline(always)]
    pub fn handle(&self) -> vtcm_buffer {
        self.key.get() & !CLOSED
    }

    #[inline(always)]
    pub(super) fn opens_to(&self, handle: vtcm_buffer) -> bool {
        self.key.get() == handle
    }

    #[inline(always)]
    pub(super) fn is_open(&self) -> bool {
        self.key.get() & CLOSED == 0
    }

    pub(super) fn is_vacant(&self) -> bool {
        self.key.get() >> 32 == 0
    }

    /// Whether it is in use, besides by the one run, if any, that has set it `aside`.
    pub(super) fn is_used_besides(&self, aside: Option<&Self>) -> bool {
        let own = u32::from(aside.is_some_and(|aside| core::ptr::eq(aside, self)));
        self.users.get() != 0 || self.pins.load(Ordering::Acquire) > own
    }

    #[inline(always)]
    pub(super) fn is_used(&self) -> bool {
        self.users.get() | self.pins.load(Ordering::Acquire) != 0
    }

    pub(super) fn count_loss(&self) {
        self.losses.update(|losses| losses.wrapping_add(1));
    }

    #[inline(always)]
    pub fn add_user(&self) {
        self.users.set(self.users.get() + 1);
    }

    #[inline(always)]
    pub fn remove_user(&self) {
        self.users.set(self.users.get() - 1);
    }

    /// Gives it, if it is vacant, to one user.
    #[inline(always)]
    pub(super) fn reserve(&self) {
        self.users.set(1);
    }

    /// Takes exclusive ownership. The user count must be 0.
    #[inline(always)]
    pub(super) fn close(&self) {
        self.key.set(self.key.get() | CLOSED);
        self.reserve();
    }

    /// Takes it back from its one user, with a buffer that has this `handle`.
    #[inline(always)]
    pub(super) fn open(&self, handle: vtcm_buffer) {
        self.key.set(handle);
        self.users.set(0);
    }

    /// Takes it back from its one user, with no buffer.
    #[inline(always)]
    pub(super) fn vacate(&self) {
        self.open(u64::from(self.key.get() as u32));
    }

    /// The place of its buffer.
    #[inline(always)]
    pub fn buffer(&self) -> *mut Stored {
        self.buffer.get().cast()
    }
}

/// Keeps a buffer in place, and can be dropped without its table's lock.
pub(super) struct Pin(&'static Entry);

impl Pin {
    /// The entry is open, and either has a user or a pin, or its table is locked.
    #[inline(always)]
    pub fn new(entry: &'static Entry) -> Self {
        entry.pins.fetch_add(1, Ordering::Relaxed);
        Self(entry)
    }

    #[inline(always)]
    pub fn entry(&self) -> &'static Entry {
        self.0
    }
}

impl Drop for Pin {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.pins.fetch_sub(1, Ordering::Release);
    }
}

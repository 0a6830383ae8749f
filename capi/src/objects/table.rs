//! Maps handles to buffers, and counts who is using each, so that none is freed under a user.
//!
//! `SHARED` says whether the pool may have a lock. The calls that kernels make are compiled both
//! ways.

use core::cell::{Cell, UnsafeCell};
use core::mem::ManuallyDrop;
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU32, Ordering};

use vtcm::Scope;
use vtcm::lease::{Holdings, Roll};

use super::entry::{Entry, Stored, vtcm_buffer};
use super::index::{Found, Index, Record};
use crate::hooks::{Guard, vtcm_lock};
use crate::status::{
    BUSY, Failure, Result, VTCM_ERROR_BOUNDS, VTCM_ERROR_HANDLE, VTCM_ERROR_STORAGE,
};

/// Pools take their serial numbers from here, so that one's handle means nothing to another.
static NEXT_BATCH: AtomicU32 = AtomicU32::new(0);
/// A pool takes so many at once, and does not use the first. So none is 0.
const BATCH: u32 = 64;

/// The tiles of a run, in the frame of [`Table::with_scratch`]. It is listed for just as long.
pub(super) struct Scratch {
    pub bytes: Range<usize>,
    pub next: Cell<Option<NonNull<Scratch>>>,
}

/// The cells are touched only under `lock`.
#[repr(C)] // What every call reads comes first, where one instruction can address it.
pub(crate) struct Table {
    /// All of `entries`, or none while someone has all the VTCM buffers at once.
    reachable: Cell<&'static [Entry]>,
    /// Replaced only by [`share_with_sub_pools`](Self::share_with_sub_pools).
    lock: UnsafeCell<vtcm_lock>,
    index: Index,
    /// The table of the pool that this one lies in.
    pub(super) parent: Option<&'static Table>,
    first_vacant: Cell<Option<&'static Entry>>,
    /// The next serial number, unless it is a multiple of `BATCH`.
    serial: Cell<u32>,
    /// How many of the leading entries have ever been used. The rest are vacant, and in no list.
    used: Cell<usize>,
    entries: &'static [Entry],
    pub(super) first_scratch: Cell<Option<NonNull<Scratch>>>,
    /// The word of the spin lock, if it has that one.
    spin: AtomicU32,
}

impl Table {
    /// `entries` are vacant, and there are as many `records`, at least one.
    pub fn new(
        lock: vtcm_lock,
        entries: &'static [Entry],
        records: &'static [Record],
        region: Range<usize>,
    ) -> Self {
        let (reachable, index) = (Cell::new(entries), Index::new(records, region));
        let (parent, first_vacant, serial, used, first_scratch, spin) = Default::default();
        Self {
            reachable,
            lock: lock.into(),
            index,
            parent,
            first_vacant,
            serial,
            used,
            entries,
            first_scratch,
            spin,
        }
    }

    #[inline(always)]
    fn lock(&self) -> &vtcm_lock {
        // SAFETY: it is replaced only when no guard has it, and no other thread has the table.
        unsafe { &*self.lock.get() }
    }

    pub fn set_parent(&mut self, parent: &'static Self) {
        (self.parent, self.index.outermost) = (Some(parent), parent.index.outermost.clone());
    }

    /// Gives it a spin lock if it has no lock, since its sub-pools may search it from other threads.
    /// The caller holds no guard.
    pub fn share_with_sub_pools(&'static self) {
        if !self.is_shared() {
            // SAFETY: with no lock and no sub-pool yet, only this thread has the table.
            unsafe { *self.lock.get() = vtcm_lock::spinning(&self.spin) };
        }
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.lock().lock.is_some()
    }

    /// Takes the lock.
    #[inline(always)]
    pub fn guard(&self) -> Guard<'_> {
        self.lock().guard()
    }

    #[inline(always)]
    pub fn guard_if<const SHARED: bool>(&self) -> Option<Guard<'_>> {
        if SHARED { Some(self.guard()) } else { None }
    }

    #[inline(always)]
    fn check_thawed(&self) -> Result<()> {
        if self.reachable.get().is_empty() { Err(BUSY) } else { Ok(()) }
    }

    /// Takes the lock, unless the table is frozen.
    #[inline]
    pub fn thawed(&self) -> Result<Guard<'_>> {
        let guard = self.guard();
        self.check_thawed().map(|()| guard)
    }

    /// The open entry of `handle`. Under the lock.
    #[inline(always)]
    pub fn get(&self, handle: vtcm_buffer) -> Option<&'static Entry> {
        self.reachable.get().get(Entry::index_of(handle)).filter(|entry| entry.opens_to(handle))
    }

    /// As [`get`](Self::get), with the reason if there is none.
    #[inline(always)]
    pub fn find(&self, handle: vtcm_buffer) -> Result<&'static Entry> {
        match self.get(handle) {
            Some(entry) => Ok(entry),
            None => Err(Failure::Plain(self.refusal(handle))),
        }
    }

    #[cold]
    fn refusal(&self, handle: vtcm_buffer) -> i32 {
        let entry = self.entries.get(Entry::index_of(handle));
        let is_live = entry.is_some_and(|entry| entry.handle() == handle && !entry.is_vacant());
        if is_live || self.check_thawed().is_err() { BUSY.status() } else { VTCM_ERROR_HANDLE }
    }

    #[inline(always)]
    pub fn meets_region(&self, bytes: Range<usize>) -> bool {
        self.index.meets_region(&bytes)
    }

    /// Whether `bytes` may be in a buffer.
    #[inline(always)]
    pub fn may_hold(&self, bytes: Range<usize>) -> bool {
        self.index.may_hold(&bytes)
    }

    /// The entry that has `addr`, and its offset there. Under the lock.
    #[inline(never)]
    pub fn get_at(&self, addr: usize) -> Option<(&'static Entry, usize)> {
        self.check_thawed().ok()?;
        self.index.find(addr).map(|found| (found.entry, found.offset))
    }

    /// Whether `bytes`, for whose start [`get_at`](Self::get_at) found nothing, are not the pool's.
    #[inline(always)]
    pub fn is_plain(&self, bytes: Range<usize>) -> bool {
        self.check_thawed().is_ok() & !self.index.meets_region(&bytes) & self.parent.is_none()
    }

    /// Where `bytes` start, or `None` if they are not the pool's. Under the lock.
    pub fn locate(&self, bytes: Range<usize>) -> Result<Option<Found>> {
        if bytes.is_empty() || !self.index.may_hold(&bytes) {
            return Ok(None);
        }
        self.check_thawed()?;
        match self.index.find(bytes.start) {
            None if self.index.meets_region(&bytes) => Err(in_no_buffer(bytes.start)),
            found => Ok(found),
        }
    }

    /// As [`locate`](Self::locate), for bytes that must all be adjacent ones of the buffer.
    pub fn locate_all(&self, bytes: Range<usize>) -> Result<Option<Found>> {
        match self.locate(bytes.clone())? {
            Some(Found { room, .. }) if room < bytes.len() => {
                Err(Failure::Value(VTCM_ERROR_BOUNDS, "the room at the address", room))
            }
            found => Ok(found),
        }
    }

    fn used_entries(&self) -> &'static [Entry] {
        self.entries.get(..self.used.get()).unwrap_or_default()
    }

    /// Gives a handle to the buffer in `scope` that `make` allocates, with the lock not held.
    #[inline(always)]
    pub fn insert<const SHARED: bool>(
        &self,
        scope: Scope,
        make: impl FnOnce() -> Result<Stored>,
    ) -> Result<vtcm_buffer> {
        let guard = self.guard_if::<SHARED>();
        self.check_thawed()?;
        let entry = match self.first_vacant.get() {
            Some(entry) => entry,
            None => self.use_another()?,
        };
        self.first_vacant.set(entry.next_vacant.get());
        entry.is_ddr.set(scope == Scope::Ddr);
        entry.reserve();
        drop(guard);

        match make() {
            // SAFETY: the entry is vacant, and in no list.
            Ok(buffer) => unsafe { entry.buffer().write(buffer) },
            Err(failure) => {
                let _guard = self.guard_if::<SHARED>();
                self.vacate(entry);
                return Err(failure);
            }
        }
        let _guard = self.guard_if::<SHARED>();
        let serial = match self.serial.get() {
            spent if spent.is_multiple_of(BATCH) => {
                NEXT_BATCH.fetch_add(BATCH, Ordering::Relaxed) + 1
            }
            serial => serial,
        };
        self.serial.set(serial.wrapping_add(1));
        let handle = u64::from(serial) << 32 | Entry::index_of(entry.handle()) as u64;
        self.open(entry, handle, scope);
        Ok(handle)
    }

    /// The first entry that has never been used. Under the lock.
    #[inline(always)]
    fn use_another(&self) -> Result<&'static Entry> {
        let full = Failure::Value(VTCM_ERROR_STORAGE, "max_buffers", self.entries.len());
        let entry = self.entries.get(self.used.get()).ok_or(full)?;
        self.used.update(|used| used + 1);
        Ok(entry)
    }

    /// Under the lock.
    #[inline(always)]
    fn open(&self, entry: &'static Entry, handle: vtcm_buffer, scope: Scope) {
        entry.open(handle);
        self.index.mark(entry);
        if scope == Scope::Ddr {
            entry.is_ddr.set(true);
            self.index.cover_ddr(entry);
        }
    }

    /// Under the lock.
    #[inline(always)]
    fn vacate(&self, entry: &'static Entry) {
        entry.vacate();
        entry.next_vacant.set(self.first_vacant.replace(Some(entry)));
    }

    /// Becomes the only user of a buffer, which is then in no search.
    #[inline(always)]
    pub fn own<const SHARED: bool>(&self, handle: vtcm_buffer) -> Result<Owner<'_, SHARED>> {
        self.own_in(handle, None)
    }

    /// As [`own`](Self::own), for a buffer that may move to `scope`.
    #[inline(always)]
    pub fn own_in<const SHARED: bool>(
        &self,
        handle: vtcm_buffer,
        scope: Option<Scope>,
    ) -> Result<Owner<'_, SHARED>> {
        let _guard = self.guard_if::<SHARED>();
        let entry = Some(self.find(handle)?).filter(|entry| !entry.is_used()).ok_or(BUSY)?;
        entry.close();
        self.index.mark(entry);
        if scope == Some(Scope::Vtcm) {
            entry.is_ddr.set(false);
        }
        Ok(Owner { table: self, entry })
    }

    /// Runs `work` on a buffer under the lock, so it must be brief.
    pub fn inspect<R>(&self, handle: vtcm_buffer, work: impl FnOnce(&Stored) -> R) -> Result<R> {
        let _guard = self.guard();
        // SAFETY: the entry is open, and the lock is held.
        Ok(work(unsafe { &*self.find(handle)?.buffer() }))
    }

    /// Gives `work` every VTCM buffer, with the lock not held, if none is in use. One user of the
    /// entry that is set `aside` does not count.
    pub fn freeze(
        &self,
        aside: Option<&Entry>,
        work: impl FnOnce(&mut dyn Holdings) -> Result<()>,
    ) -> Result<()> {
        let result = work(&mut self.begin_freeze(aside)?);
        let _guard = self.guard();
        self.reachable.set(self.entries);
        result
    }

    #[inline(never)]
    fn begin_freeze(&self, aside: Option<&Entry>) -> Result<Frozen<'static>> {
        let (_guard, entries) = (self.thawed()?, self.used_entries());
        if entries.iter().any(|entry| entry.is_used_besides(aside) && !entry.is_ddr.get()) {
            return Err(BUSY);
        }
        self.reachable.set(&[]);
        // The owner of a DDR buffer may still open its entry, so `Frozen` cannot look at those.
        entries.iter().for_each(|it| it.is_frozen.set(it.is_open() && !it.is_ddr.get()));
        Ok(Frozen(entries))
    }

    /// Notes that a yield has lost the contents of every VTCM buffer.
    pub fn count_loss(&self) {
        let _guard = self.guard();
        self.used_entries().iter().filter(|it| it.is_frozen.get()).for_each(Entry::count_loss);
    }

    /// Whether any buffer has a user. Under the lock.
    pub fn is_in_use(&self) -> bool {
        self.used_entries().iter().any(Entry::is_used)
    }

    /// Frees every buffer.
    ///
    /// # Safety
    /// No buffer has a user, and the table is never used again.
    pub unsafe fn free_all(&self) {
        let live = self.used_entries().iter().filter(|entry| entry.is_open());
        // SAFETY: an open entry has a buffer, and nothing else will touch it.
        live.for_each(|entry| unsafe { entry.buffer().drop_in_place() });
    }
}

pub(crate) fn in_no_buffer(addr: usize) -> Failure {
    Failure::Value(VTCM_ERROR_HANDLE, "an address in no buffer", addr)
}

/// The only user of a buffer.
pub(crate) struct Owner<'a, const SHARED: bool = true> {
    table: &'a Table,
    entry: &'static Entry,
}

impl<const SHARED: bool> Owner<'_, SHARED> {
    #[inline(always)]
    pub fn buffer(&mut self) -> &mut Stored {
        // SAFETY: the entry is owned, and this is its user.
        unsafe { &mut *self.entry.buffer() }
    }

    /// Gives up the buffer's contents.
    pub fn discard(&mut self) {
        self.buffer().discard();
        self.entry.count_loss();
    }

    /// Gives the buffer to `work`, with the lock not held. The handle ends, unless that gives it
    /// back.
    #[inline(always)]
    pub fn consume(self, work: impl FnOnce(Stored) -> Option<Stored>) {
        let place = self.entry.buffer();
        // SAFETY: the entry is owned. It then gets the buffer back, or is vacated.
        match work(unsafe { place.read() }) {
            // SAFETY: as above.
            Some(buffer) => unsafe { place.write(buffer) },
            None => {
                let this = ManuallyDrop::new(self);
                let _guard = this.table.guard_if::<SHARED>();
                this.table.vacate(this.entry);
            }
        }
    }
}

impl<const SHARED: bool> Drop for Owner<'_, SHARED> {
    #[inline(always)]
    fn drop(&mut self) {
        let (scope, Self { table, entry }) = (self.buffer().scope(), &*self);
        let _guard = table.guard_if::<SHARED>();
        table.open(entry, entry.handle(), scope);
    }
}

/// The entries of a frozen table. Nothing is using those of VTCM, and they take no new user.
pub(crate) struct Frozen<'a>(&'a [Entry]);

impl Holdings for Frozen<'_> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        for entry in self.0.iter().filter(|entry| entry.is_frozen.get()) {
            // SAFETY: the entry is open, and nothing can reach it while the table is frozen.
            unsafe { &mut *entry.buffer() }.list(roll);
        }
    }
}

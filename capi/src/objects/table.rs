//! Maps handles to buffers, and counts who is using each, so that none is freed under a user.

use core::cell::{Cell, UnsafeCell};
use core::mem::{self, ManuallyDrop};
use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering};

use vtcm::lease::{Holdings, Roll};
use vtcm::{Lock, Rewrite, Scope, Span, ViewMut};

use crate::hooks::vtcm_lock;
use crate::status::{
    Failure, Result, VTCM_ERROR_BOUNDS, VTCM_ERROR_BUSY, VTCM_ERROR_HANDLE, VTCM_ERROR_STORAGE,
};

/// Names a buffer of one pool. 0 names none.
pub type vtcm_buffer = u64;

pub(crate) type Stored = vtcm::Buffer<'static, vtcm_lock>;

const BUSY: Failure = Failure::Plain(VTCM_ERROR_BUSY);

/// Shared by all pools, so that one's handle means nothing to another.
static NEXT_SERIAL: AtomicU32 = AtomicU32::new(0);

/// The cells are touched only under the table's lock.
#[derive(Default)]
pub(crate) struct Entry {
    /// The high half of its handle, or 0 if it has none.
    serial: Cell<u32>,
    users: Cell<u32>,
    /// Whether its one user may touch `buffer` without the lock. If so, nobody else does.
    is_exclusive: Cell<bool>,
    /// A yield leaves DDR buffers alone, so their users do not stop one.
    is_ddr: Cell<bool>,
    next_free: Cell<u32>,
    /// The lowest address of its buffer and the end of the highest, once a search has needed them.
    hull: Cell<Option<(usize, usize)>>,
    buffer: UnsafeCell<Option<Stored>>,
}

impl Entry {
    /// The offset of `bytes` in its buffer, if they start there. Under the table's lock.
    #[inline]
    fn offset_of(&self, bytes: &Range<usize>) -> Result<Option<usize>> {
        let is_outside = |(start, end)| !(start..end).contains(&bytes.start);
        if self.hull.get().is_some_and(is_outside)
            || self.serial.get() == 0
            || self.is_exclusive.get()
        {
            return Ok(None);
        }
        // SAFETY: the entry is not exclusive, so its buffer is touched only under the lock.
        let Some(buffer) = (unsafe { &*self.buffer.get() }) else { return Ok(None) };
        if self.hull.get().is_none() {
            let widen = |(start, end): (usize, usize), piece: Range<usize>| {
                (start.min(piece.start), end.max(piece.end))
            };
            self.hull.set(Some(buffer.addresses().fold((usize::MAX, 0), widen)));
        }
        let mut offset = 0;
        for piece in buffer.addresses() {
            if piece.contains(&bytes.start) {
                let room = piece.end - bytes.start;
                let too_long = Failure::Value(VTCM_ERROR_BOUNDS, "the room at the address", room);
                return if bytes.len() <= room {
                    Ok(Some(offset + bytes.start - piece.start))
                } else {
                    Err(too_long)
                };
            }
            offset += piece.len();
        }
        Ok(None)
    }
}

/// The cells are touched only under `lock`.
pub(crate) struct Table {
    pub lock: vtcm_lock,
    entries: &'static [Entry],
    first_free: Cell<u32>,
    /// How many of the leading entries have ever been used.
    reached: Cell<u32>,
    vtcm: Range<usize>,
    /// Changed only under the lock.
    ddr_buffers: AtomicU32,
    /// The sum of the VTCM entries' users.
    users: Cell<usize>,
    /// Whether someone has all the VTCM buffers at once.
    is_frozen: Cell<bool>,
}

impl Table {
    pub fn new(lock: vtcm_lock, entries: &'static [Entry], vtcm: Range<usize>) -> Self {
        entries.iter().zip(1..=u32::MAX).for_each(|(entry, next)| entry.next_free.set(next));
        Self {
            lock,
            entries,
            first_free: Cell::new(0),
            reached: Cell::new(0),
            vtcm,
            ddr_buffers: AtomicU32::new(0),
            users: Cell::new(0),
            is_frozen: Cell::new(false),
        }
    }

    /// Runs `work` under the lock, unless the table is frozen.
    #[inline]
    pub fn thawed<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.lock.lock(|| if self.is_frozen.get() { Err(BUSY) } else { work() })
    }

    /// Under the lock.
    fn find(&self, handle: vtcm_buffer) -> Result<(u32, &Entry)> {
        let (serial, index) = ((handle >> 32) as u32, handle as u32);
        let entry = self.entries.get(index as usize);
        let entry = entry.filter(|entry| serial != 0 && entry.serial.get() == serial);
        let entry = entry.ok_or(Failure::Plain(VTCM_ERROR_HANDLE))?;
        if entry.is_exclusive.get() { Err(BUSY) } else { Ok((index, entry)) }
    }

    /// Under the lock.
    fn enter<'a>(&'a self, index: u32, entry: &'a Entry, is_exclusive: bool) -> User<'a> {
        entry.users.set(entry.users.get() + 1);
        entry.is_exclusive.set(is_exclusive);
        if is_exclusive {
            // An owner may change the buffer's addresses.
            entry.hull.set(None);
        }
        self.users.set(self.users.get() + usize::from(!entry.is_ddr.get()));
        User { table: self, entry, index }
    }

    /// Under the lock.
    fn count_ddr(&self, entry: &Entry, change: i32) {
        if entry.is_ddr.get() {
            let count = self.ddr_buffers.load(Ordering::Relaxed).wrapping_add_signed(change);
            self.ddr_buffers.store(count, Ordering::Relaxed);
        }
    }

    /// Whether any of `bytes` may be the pool's. It takes no lock.
    #[inline]
    pub fn may_hold(&self, bytes: &Range<usize>) -> bool {
        self.meets_vtcm(bytes) || self.ddr_buffers.load(Ordering::Relaxed) != 0
    }

    #[inline]
    fn meets_vtcm(&self, bytes: &Range<usize>) -> bool {
        bytes.start < self.vtcm.end && self.vtcm.start < bytes.end
    }

    /// The buffer that has `bytes`, and their offset in it, or `None` if they are not the pool's.
    /// It takes time linear in the most buffers that were ever live.
    pub fn locate(&self, bytes: Range<usize>) -> Result<Option<(vtcm_buffer, usize)>> {
        if bytes.is_empty() || !self.may_hold(&bytes) {
            return Ok(None);
        }
        self.thawed(|| {
            for (entry, index) in self.entries.iter().zip(0..self.reached.get()) {
                if let Some(offset) = entry.offset_of(&bytes)? {
                    return Ok(Some((
                        u64::from(entry.serial.get()) << 32 | u64::from(index),
                        offset,
                    )));
                }
            }
            match self.meets_vtcm(&bytes) {
                true => {
                    Err(Failure::Value(VTCM_ERROR_HANDLE, "an address in no buffer", bytes.start))
                }
                false => Ok(None),
            }
        })
    }

    /// Gives a handle to the buffer that `make` allocates, with the lock not held.
    pub fn insert(
        &self,
        scope: Scope,
        make: impl FnOnce() -> Result<Stored>,
    ) -> Result<vtcm_buffer> {
        let mut owner = self.thawed(|| {
            let full = Failure::Value(VTCM_ERROR_STORAGE, "max_buffers", self.entries.len());
            let index = self.first_free.get();
            let entry = self.entries.get(index as usize).ok_or(full)?;
            self.first_free.set(entry.next_free.get());
            self.reached.set(self.reached.get().max(index + 1));
            entry.is_ddr.set(scope == Scope::Ddr);
            self.count_ddr(entry, 1);
            Ok(Owner(self.enter(index, entry, true)))
        })?;
        *owner.contents() = Some(make()?);
        let serial = NEXT_SERIAL.fetch_add(1, Ordering::Relaxed) % u32::MAX + 1;
        self.lock.lock(|| owner.0.entry.serial.set(serial));
        Ok(u64::from(serial) << 32 | u64::from(owner.0.index))
    }

    /// Frees a buffer that nothing is using, with the lock not held.
    pub fn remove(&self, handle: vtcm_buffer) -> Result<()> {
        let mut owner = self.own(handle)?;
        *owner.contents() = None;
        self.lock.lock(|| owner.0.entry.serial.set(0));
        Ok(())
    }

    /// Becomes the only user of a buffer.
    pub fn own(&self, handle: vtcm_buffer) -> Result<Owner<'_>> {
        self.thawed(|| match self.find(handle)? {
            (index, entry) if entry.users.get() == 0 => Ok(Owner(self.enter(index, entry, true))),
            _ => Err(BUSY),
        })
    }

    /// Runs `work` on a buffer under the lock, so it must be brief.
    pub fn inspect<R>(&self, handle: vtcm_buffer, work: impl FnOnce(&Stored) -> R) -> Result<R> {
        self.thawed(|| {
            // SAFETY: the entry is not exclusive, so its buffer is touched only under the lock.
            let buffer = unsafe { &*self.find(handle)?.1.buffer.get() };
            buffer.as_ref().map(work).ok_or(BUSY)
        })
    }

    /// Becomes one of a buffer's users. Which of them touch which bytes is the C caller's affair.
    pub fn share(&self, handle: vtcm_buffer) -> Result<Share<'_>> {
        self.thawed(|| {
            let (index, entry) = self.find(handle)?;
            // SAFETY: as in `inspect`.
            let buffer = unsafe { &mut *entry.buffer.get() }.as_mut().ok_or(BUSY)?;
            // SAFETY: the buffer and its bytes stay where they are while it has a user. A view
            // does not point at the buffer, and a `Rewrite` touches it only when it is dropped.
            let bytes = unsafe {
                match buffer.view_mut(..) {
                    Ok(view) => Bytes::Intact(mem::transmute::<ViewMut<'_>, ViewMut<'_>>(view)),
                    Err(_) => {
                        let all = mem::transmute::<Rewrite<'_>, Rewrite<'_>>(buffer.rewrite(..)?);
                        Bytes::PartlyLost(Reload { all: ManuallyDrop::new(all), table: self })
                    }
                }
            };
            Ok(Share { bytes, user: self.enter(index, entry, false) })
        })
    }

    /// Gives `work` every VTCM buffer, with the lock not held, if none is in use.
    pub fn freeze(&self, work: impl FnOnce(Frozen<'_>) -> Result<()>) -> Result<()> {
        self.thawed(|| {
            self.is_frozen.set(self.users.get() == 0);
            if self.is_frozen.get() { Ok(()) } else { Err(BUSY) }
        })?;
        let result = work(Frozen(self.entries));
        self.lock.lock(|| self.is_frozen.set(false));
        result
    }
}

/// A use of one buffer.
pub(crate) struct Share<'a> {
    /// Declared first, so that it is dropped while the buffer still has its user.
    bytes: Bytes<'a>,
    user: User<'a>,
}

enum Bytes<'a> {
    Intact(ViewMut<'a>),
    PartlyLost(Reload<'a>),
}

/// Tells the buffer, under the lock, how many of its bytes are valid again.
struct Reload<'a> {
    all: ManuallyDrop<Rewrite<'a>>,
    table: &'a Table,
}

impl Drop for Reload<'_> {
    #[cold]
    fn drop(&mut self) {
        // SAFETY: it is never used again.
        self.table.lock.lock(|| unsafe { ManuallyDrop::drop(&mut self.all) });
    }
}

impl<'a> Share<'a> {
    #[inline]
    pub fn span(&mut self) -> &mut Span {
        match &mut self.bytes {
            Bytes::Intact(view) => view,
            Bytes::PartlyLost(reload) => &mut reload.all,
        }
    }

    /// What keeps the buffer in place while a transfer has it.
    pub fn into_user(self) -> User<'a> {
        self.user
    }
}

/// Keeps a buffer from being freed, shrunk or yielded.
pub(crate) struct User<'a> {
    table: &'a Table,
    entry: &'a Entry,
    index: u32,
}

impl Drop for User<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        let Self { table, entry, index } = *self;
        table.lock.lock(|| {
            entry.users.set(entry.users.get() - 1);
            entry.is_exclusive.set(false);
            table.users.set(table.users.get() - usize::from(!entry.is_ddr.get()));
            if entry.serial.get() == 0 {
                table.count_ddr(entry, -1);
                entry.next_free.set(table.first_free.replace(index));
            }
        });
    }
}

/// The only user of a buffer.
pub(crate) struct Owner<'a>(User<'a>);

impl Owner<'_> {
    fn contents(&mut self) -> &mut Option<Stored> {
        // SAFETY: the entry is exclusive, and this is its user.
        unsafe { &mut *self.0.entry.buffer.get() }
    }

    pub fn buffer(&mut self) -> Result<&mut Stored> {
        self.contents().as_mut().ok_or(BUSY)
    }
}

/// The entries of a frozen table. Those of VTCM have no users, and take none.
pub(crate) struct Frozen<'a>(&'a [Entry]);

impl Frozen<'_> {
    /// Frees every buffer.
    ///
    /// # Safety
    /// No DDR buffer has a user either.
    pub unsafe fn free(self) {
        // SAFETY: no entry has a user.
        self.0.iter().for_each(|entry| unsafe { *entry.buffer.get() = None });
    }
}

impl Holdings for Frozen<'_> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        for entry in self.0.iter().filter(|entry| !entry.is_ddr.get()) {
            // SAFETY: the entry has no user. Only `insert`, which a frozen table refuses, sets
            // `is_ddr`.
            unsafe { &mut *entry.buffer.get() }.list(roll);
        }
    }
}

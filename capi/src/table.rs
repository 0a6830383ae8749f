//! Maps handles to buffers, and counts who is using each, so that none is freed under a user.

use core::cell::{Cell, UnsafeCell};
use core::mem;
use core::sync::atomic::{AtomicU32, Ordering};

use vtcm::{Lock, ViewMut};

use crate::buffer::vtcm_buffer;
use crate::hooks::vtcm_lock;
use crate::status::{Failure, Result, VTCM_ERROR_BUSY, VTCM_ERROR_HANDLE, VTCM_ERROR_STORAGE};

pub type Stored = vtcm::Buffer<'static, vtcm_lock>;

const BUSY: Failure = Failure::Plain(VTCM_ERROR_BUSY);

/// Shared by all pools, so that one's handle means nothing to another.
static NEXT_SERIAL: AtomicU32 = AtomicU32::new(0);

/// The cells are touched only under the table's lock.
#[derive(Default)]
pub struct Entry {
    /// The high half of its handle, or 0 if it has none.
    serial: Cell<u32>,
    users: Cell<u32>,
    /// Whether its one user may touch `buffer` without the lock. If so, nobody else does.
    is_exclusive: Cell<bool>,
    next_free: Cell<u32>,
    buffer: UnsafeCell<Option<Stored>>,
}

/// The cells are touched only under `lock`.
pub struct Table {
    pub lock: vtcm_lock,
    entries: &'static [Entry],
    first_free: Cell<u32>,
    /// The sum of the entries' users.
    users: Cell<usize>,
    /// Whether someone has all the buffers at once.
    is_frozen: Cell<bool>,
}

impl Table {
    pub fn new(lock: vtcm_lock, entries: &'static [Entry]) -> Self {
        entries.iter().zip(1..=u32::MAX).for_each(|(entry, next)| entry.next_free.set(next));
        Self {
            lock,
            entries,
            first_free: Cell::new(0),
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
        self.users.set(self.users.get() + 1);
        User { table: self, entry, index }
    }

    /// Gives a handle to the buffer that `make` allocates, with the lock not held.
    pub fn insert(&self, make: impl FnOnce() -> Result<Stored>) -> Result<vtcm_buffer> {
        let mut owner = self.thawed(|| {
            let full = Failure::Value(VTCM_ERROR_STORAGE, "max_buffers", self.entries.len());
            let index = self.first_free.get();
            let entry = self.entries.get(index as usize).ok_or(full)?;
            self.first_free.set(entry.next_free.get());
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
            match buffer.view_mut(..) {
                Ok(view) => {
                    // SAFETY: a view does not point at its buffer, whose bytes stay where they are
                    // while it has a user.
                    let view = unsafe { mem::transmute::<ViewMut<'_>, ViewMut<'_>>(view) };
                    Ok(Share::Intact(view, self.enter(index, entry, false)))
                }
                Err(_) if entry.users.get() == 0 => {
                    Ok(Share::Lost(Owner(self.enter(index, entry, true))))
                }
                Err(error) => Err(error.into()),
            }
        })
    }

    /// Gives `work` every buffer, with the lock not held, if none is in use.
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
pub enum Share<'a> {
    Intact(ViewMut<'a>, User<'a>),
    /// Writing lost bytes changes the buffer itself, so only one user can.
    Lost(Owner<'a>),
}

/// Keeps a buffer from being freed, shrunk or yielded.
pub struct User<'a> {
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
            table.users.set(table.users.get() - 1);
            if entry.serial.get() == 0 {
                entry.next_free.set(table.first_free.replace(index));
            }
        });
    }
}

/// The only user of a buffer.
pub struct Owner<'a>(User<'a>);

impl<'a> Owner<'a> {
    fn contents(&mut self) -> &mut Option<Stored> {
        // SAFETY: the entry is exclusive, and this is its user.
        unsafe { &mut *self.0.entry.buffer.get() }
    }

    pub fn buffer(&mut self) -> Result<&mut Stored> {
        self.contents().as_mut().ok_or(BUSY)
    }

    /// Lets others use the buffer too.
    pub fn into_user(self) -> User<'a> {
        self.0.table.lock.lock(|| self.0.entry.is_exclusive.set(false));
        self.0
    }
}

/// All of a frozen table's entries.
pub struct Frozen<'a>(&'a [Entry]);

impl Frozen<'_> {
    pub fn buffers(&mut self) -> impl Iterator<Item = &mut Option<Stored>> {
        // SAFETY: a frozen table has no users, and takes none.
        self.0.iter().map(|entry| unsafe { &mut *entry.buffer.get() })
    }
}

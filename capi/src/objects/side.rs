//! One side of a transfer: some bytes of a buffer, or of plain memory.

use core::ffi::c_void;
use core::mem::ManuallyDrop;
use core::ops::Range;

use vtcm::{Rewrite, Scope, Span, View, ViewMut, internal};

use super::entry::{Entry, Loan, vtcm_buffer};
use super::table::Table;
use crate::pointer;
use crate::status::{Failure, Result, VTCM_ERROR_HANDLE, VTCM_ERROR_OVERLAP, invalid};

/// Where some bytes are. Set either `buffer` or `data`.
#[repr(C)]
#[derive(Clone, Copy, Hash)]
pub struct vtcm_span {
    /// A buffer of the call's pool.
    pub buffer: vtcm_buffer,
    /// Plain memory. It is not written when it is a source. An address inside one of the pool's
    /// buffers stands for that buffer, and the bytes used must then be adjacent bytes of it.
    pub data: *mut c_void,
    /// The bytes at `data`. For a `buffer`, how many of its first bytes may be used; by default all.
    pub size: usize,
    /// How many of those bytes to leave out at the start.
    pub offset: usize,
}

impl vtcm_span {
    /// The span of `bytes`, which are adjacent, for a kernel to use.
    pub(crate) fn exposing(bytes: &mut Span) -> Result<Self> {
        Ok(Self { buffer: 0, data: bytes.as_mut_ptr()?.cast(), size: bytes.len(), offset: 0 })
    }

    pub(crate) fn is_unset(&self) -> bool {
        self.buffer == 0 && self.data.is_null()
    }

    /// The most bytes that it has of a buffer, its offset included.
    #[inline(always)]
    fn buffer_limit(&self) -> usize {
        if self.size == 0 { usize::MAX } else { self.size }
    }

    /// Its first `len` bytes.
    #[inline(always)]
    pub(crate) fn side(&self, len: usize) -> Result<Side> {
        match (self.buffer, self.data.is_null()) {
            (buffer, true) if self.size == 0 => Ok(Side::of_buffer(buffer, self.offset, len)),
            (buffer, true) => Side::of_buffer(buffer, 0, self.size).part(self.offset, len),
            (0, false) => Side::of_memory(self.data, self.size, self.offset, len),
            _ => Err(invalid("a span has both `buffer` and `data`")),
        }
    }

    /// All its bytes, for the short path. They may be more than a buffer has.
    #[inline(always)]
    pub(crate) fn rest(&self) -> Option<Side> {
        if self.data.is_null() {
            let len = self.buffer_limit().checked_sub(self.offset)?;
            return Some(Side::of_buffer(self.buffer, self.offset, len));
        }
        let Side { origin, start, len } = Side::of_address(self.data, self.size)?;
        let (start, len) = (start.wrapping_add(self.offset), len.checked_sub(self.offset)?);
        (self.buffer == 0).then_some(Side { origin, start, len })
    }

    /// All its bytes, with any address looked up once and for all.
    pub(crate) fn whole(&self, table: &Table) -> Result<Side> {
        let size = match self.data.is_null() {
            true => table.inspect(self.buffer, |it| it.len().min(self.buffer_limit()))?,
            false => self.size,
        };
        let side = self.side(size.saturating_sub(self.offset))?;
        let _guard = table.guard();
        let Place { entry, start, len } = side.place(table)?;
        let base = if self.data.is_null() { ANYWHERE } else { side.start.wrapping_sub(start) };
        let origin = entry.map_or(Origin::Plain, |it| Origin::Buffer { handle: it.handle(), base });
        Ok(Side { origin, start, len })
    }
}

/// The `base` of bytes that were named by handle and offset.
pub(super) const ANYWHERE: usize = 0;

#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// If the bytes were named by address, `base` plus an offset must still be that of the byte there.
    Buffer { handle: vtcm_buffer, base: usize },
    /// An address that may be in a buffer.
    Address,
    /// As `Address`, but seldom in one, so that the short path does not search.
    LikelyPlain,
    /// An address that is in none.
    Plain,
}

/// `len` bytes from `start`, which is an offset in a buffer or else an address. An address is not
/// 0, and its bytes do not wrap.
#[derive(Clone, Copy)]
pub(crate) struct Side {
    pub(super) origin: Origin,
    pub(super) start: usize,
    pub(super) len: usize,
}

impl Side {
    /// For a call that has only one side.
    pub(crate) const NONE: Self = Self { origin: Origin::Plain, start: 1, len: 0 };

    #[inline(always)]
    pub fn of_buffer(buffer: vtcm_buffer, offset: usize, len: usize) -> Self {
        Self { origin: Origin::Buffer { handle: buffer, base: ANYWHERE }, start: offset, len }
    }

    /// The `size` bytes at `data`, for the short path.
    #[inline(always)]
    fn of_address(data: *const c_void, size: usize) -> Option<Self> {
        let start = data.expose_provenance();
        let is_good = (size <= isize::MAX as usize) & (start.wrapping_sub(1) < !size);
        is_good.then_some(Self { origin: Origin::Address, start, len: size })
    }

    /// As [`of_address`](Self::of_address), for bytes that are seldom in a buffer.
    #[inline(always)]
    pub fn of_plain(data: *const c_void, size: usize) -> Option<Self> {
        Self::of_address(data, size).map(|side| Self { origin: Origin::LikelyPlain, ..side })
    }

    /// The `len` bytes at `offset` of the `size` at `data`, which may be null if there are none.
    #[inline(always)]
    pub fn of_memory(data: *const c_void, size: usize, offset: usize, len: usize) -> Result<Self> {
        let start = pointer::checked(data.cast::<u8>(), size)?.expose_provenance();
        Self { origin: Origin::Address, start, len: size }.part(offset, len)
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Its `len` bytes at `offset`.
    #[inline(always)]
    pub fn part(self, offset: usize, len: usize) -> Result<Self> {
        if offset > self.len || len > self.len - offset {
            return Err(Failure::Outside { offset, len, size: self.len });
        }
        Ok(Self { start: self.start + offset, len, ..self })
    }

    /// Its bytes, if it has any and names them by address.
    #[inline(always)]
    pub(super) fn addresses(&self) -> Option<Range<usize>> {
        let is_address = self.len != 0 && !matches!(self.origin, Origin::Buffer { .. });
        is_address.then(|| self.start..self.start + self.len)
    }

    /// Borrows its buffer, if a pool above `table` has that. No lock is held.
    #[inline(always)]
    pub(super) fn borrow(&self, table: &Table) -> Result<Option<Loan>> {
        self.addresses().filter(|_| table.parent.is_some()).map_or(Ok(None), |it| table.borrow(it))
    }

    /// Under the lock.
    #[inline(always)]
    fn place(self, table: &Table) -> Result<Place> {
        let Self { origin, start, len } = self;
        let found = match origin {
            Origin::Buffer { handle, base } => {
                let entry = table.find(handle)?;
                if base != ANYWHERE {
                    check_unmoved(table, entry, base.wrapping_add(start), start, len)?;
                }
                return Ok(Place { entry: Some(entry), start, len });
            }
            Origin::Address | Origin::LikelyPlain => table.locate_all(start..start + len)?,
            Origin::Plain => None,
        };
        Ok(match found {
            None => Place { entry: None, start, len },
            Some(it) => Place { entry: Some(it.entry), start: it.offset, len },
        })
    }
}

/// Refuses the `len` bytes at `offset` of a buffer unless they are still those at `addr`. Under the
/// lock.
#[inline(never)]
fn check_unmoved(
    table: &Table,
    entry: &Entry,
    addr: usize,
    offset: usize,
    len: usize,
) -> Result<()> {
    match table.locate_all(addr..addr + len) {
        _ if len == 0 => Ok(()),
        Ok(Some(found)) if core::ptr::eq(found.entry, entry) && found.offset == offset => Ok(()),
        _ => Err(Failure::Value(VTCM_ERROR_HANDLE, "an address whose buffer has changed", addr)),
    }
}

/// A [`Side`] in an open entry, or else in plain memory.
#[derive(Clone, Copy)]
struct Place {
    entry: Option<&'static Entry>,
    start: usize,
    len: usize,
}

impl Place {
    /// Its bytes, which must be valid.
    ///
    /// # Safety
    /// The lock is held. For `'a`, the entry has a user or cannot be reached, and plain memory is
    /// as its span says.
    #[inline(always)]
    unsafe fn view<'a>(self) -> Result<ViewMut<'a>> {
        // SAFETY: the bytes stay in place. Which users touch which of them is the C caller's
        // affair.
        unsafe {
            match self.entry {
                Some(entry) => Ok(internal::alias(&*entry.buffer(), self.start, self.len)?),
                None => Ok(internal::flat(self.start, self.len, Scope::Ddr)),
            }
        }
    }

    /// Its bytes, which may be lost.
    ///
    /// # Safety
    /// As for [`view`](Self::view). The result is dropped under the lock.
    #[inline(always)]
    unsafe fn rewrite<'a>(self) -> Result<Rewrite<'a>> {
        // SAFETY: as in `view`. A `Rewrite` touches its buffer only when it is made and dropped.
        unsafe {
            match self.entry {
                Some(entry) => {
                    Ok(internal::rewrite_at(&mut *entry.buffer(), self.start, self.len)?)
                }
                None => self.view().map(internal::rewrite_of),
            }
        }
    }

    /// Refuses two places that are in bounds and share a byte.
    #[inline(always)]
    fn check_apart(self, other: Self) -> Result<()> {
        let key = |place: Self| place.entry.map(core::ptr::from_ref);
        let (this, that) = (self.bytes(), other.bytes());
        if (key(self) == key(other)) & (this.start.max(that.start) < this.end.min(that.end)) {
            return Err(Failure::Plain(VTCM_ERROR_OVERLAP));
        }
        Ok(())
    }

    #[inline(always)]
    fn bytes(self) -> Range<usize> {
        self.start..self.start + self.len
    }
}

/// The entries of a transfer's two sides.
pub(crate) type Entries = [Option<&'static Entry>; 2];

#[inline(always)]
pub(super) fn for_users([first, second]: Entries, change: impl Fn(&Entry)) {
    first.map(&change);
    second.map(&change);
}

/// The two sides of a transfer. Each has a user, and so stays in place, until this is dropped.
struct Sides<'a> {
    table: &'a Table,
    entries: Entries,
    to: ManuallyDrop<Rewrite<'a>>,
    from: ViewMut<'a>,
}

impl<'a> Sides<'a> {
    /// Out of line, so that its frame is gone while the transfer runs.
    ///
    /// # Safety
    /// Plain memory is as the sides say.
    #[inline(never)]
    unsafe fn open(table: &'a Table, [dst, src]: &[Side; 2]) -> Result<Self> {
        let _guard = table.guard();
        let (dst, src) = (dst.place(table)?, src.place(table)?);
        // SAFETY: the entries have a user until `to` is dropped, under the lock.
        let (from, to) = unsafe { (src.view()?, dst.rewrite()?) };
        dst.check_apart(src)?;
        let entries = [dst.entry, src.entry];
        for_users(entries, Entry::add_user);
        Ok(Self { table, entries, to: ManuallyDrop::new(to), from })
    }
}

impl Drop for Sides<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        let _guard = self.table.guard();
        // SAFETY: it is not used again.
        unsafe { ManuallyDrop::drop(&mut self.to) };
        for_users(self.entries, Entry::remove_user);
    }
}

/// Gives `work` the two sides of a transfer, with the lock not held. If that succeeds, gives `keep`
/// the entries, under the lock.
///
/// # Safety
/// Plain memory is as the sides say.
#[inline(never)]
pub(crate) unsafe fn transfer_keeping(
    table: &Table,
    sides: &[Side; 2],
    work: &mut dyn FnMut(&mut Span, View<'_>) -> Result<()>,
    keep: Option<&dyn Fn(Entries)>,
) -> Result<()> {
    // SAFETY: the same contract.
    let opened = &mut unsafe { Sides::open(table, sides) };
    let Sides { entries, to, from, .. } = opened.as_mut().map_err(|failure| *failure)?;
    work(to, from.view(..)?)?;
    let _guard = table.guard();
    Ok(_ = keep.map(|keep| keep(*entries)))
}

/// Gives `work` the two sides of a transfer, with the lock not held.
///
/// # Safety
/// Plain memory is as the sides say.
#[inline(always)]
pub(crate) unsafe fn transfer(
    table: &Table,
    sides: [Side; 2],
    work: impl FnOnce(&mut Span, &Span) -> Result<()>,
) -> Result<()> {
    // SAFETY: the same contract.
    match &mut unsafe { Sides::open(table, &sides) } {
        Ok(sides) => work(&mut sides.to, &sides.from),
        Err(failure) => Err(*failure),
    }
}

/// Valid bytes that stay in place while the C caller's code runs.
pub(crate) struct Held<'a> {
    table: &'a Table,
    place: Place,
    _loan: Option<Loan>,
}

impl<'a> Held<'a> {
    /// # Safety
    /// Plain memory is as the side says, and the view is not used once the other result is dropped.
    #[inline(never)]
    pub unsafe fn new(table: &'a Table, side: Side) -> Result<(Self, ViewMut<'a>)> {
        let _loan = side.borrow(table)?;
        let _guard = table.guard();
        let place = side.place(table)?;
        // SAFETY: the entry gets a user here.
        let view = unsafe { place.view() }?;
        place.entry.map(Entry::add_user);
        Ok((Self { table, place, _loan }, view))
    }

    pub fn entry(&self) -> Option<&'static Entry> {
        self.place.entry
    }

    /// How often the contents of its buffer were lost. That cannot change while it is held.
    pub fn losses(&self) -> u16 {
        self.place.entry.map_or(0, |entry| entry.losses.get())
    }

    pub fn check_apart(&self, other: &Self) -> Result<()> {
        self.place.check_apart(other.place)
    }
}

impl Drop for Held<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        let _guard = self.table.guard();
        self.place.entry.map(Entry::remove_user);
    }
}

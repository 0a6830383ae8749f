//! One side of a transfer: some bytes of a buffer, or of plain memory.

use core::ffi::c_void;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ops::Range;

use vtcm::{Rewrite, Scope, Span, ViewMut, internal};

use super::entry::{Entry, Pin, vtcm_buffer};
use super::table::Table;
use crate::pointer;
use crate::status::{Failure, Result, VTCM_ERROR_OVERLAP, changed_at, invalid};

/// Where some bytes are. Set either `buffer` or `data`.
#[repr(C)]
#[derive(Clone, Copy)]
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
        if let Some(pin) = (Side { len: side.len.min(1), ..side }).borrow(table)? {
            return Ok(Side { origin: Origin::Above { handle: pin.entry().handle() }, ..side });
        }
        let _guard = table.guard();
        let Place { entry, start, len } = side.place_apart(table)?;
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
    /// An address in this buffer of a pool above.
    Above { handle: vtcm_buffer },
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
    pub(super) fn borrow(&self, table: &Table) -> Result<Option<Pin>> {
        let Some(bytes) = self.addresses().filter(|_| table.parent.is_some()) else {
            return Ok(None);
        };
        table.borrow(bytes, if let Origin::Above { handle } = self.origin { handle } else { 0 })
    }

    /// How often the contents of its buffer, if it has one, were lost.
    pub fn losses(self, table: &Table) -> u16 {
        let _guard = table.guard();
        self.place_apart(table).ok().and_then(|it| it.entry).map_or(0, |entry| entry.losses.get())
    }

    /// [`place`](Self::place), for a call that is seldom made.
    #[inline(never)]
    fn place_apart(&self, table: &Table) -> Result<Place> {
        self.place(table)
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
            Origin::Plain | Origin::Above { .. } => None,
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
        _ => Err(changed_at(addr)),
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
                Some(entry) => Ok((*entry.buffer()).view_mut(self.bytes())?),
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
                Some(entry) => Ok((*entry.buffer()).rewrite(self.bytes())?),
                None => self.view().map(Rewrite::from),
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
        self.start..self.start.saturating_add(self.len)
    }
}

/// The entries of a transfer's two sides.
pub(super) type Entries = [Option<&'static Entry>; 2];

#[inline(always)]
pub(super) fn for_users([first, second]: Entries, change: impl Fn(&Entry)) {
    first.map(&change);
    second.map(&change);
}

/// The two sides of a transfer. Each has a user, and so stays in place, until this is dropped.
pub(crate) struct Sides<'a> {
    table: &'a Table,
    entries: Entries,
    pub to: ManuallyDrop<Rewrite<'a>>,
    pub from: ViewMut<'a>,
    above: [Option<Pin>; 2],
}

impl<'a> Sides<'a> {
    /// Out of line, so that its frame is gone while the transfer runs.
    ///
    /// # Safety
    /// Plain memory is as the sides say.
    #[inline(never)]
    pub unsafe fn open(table: &'a Table, [dst, src]: &[Side; 2]) -> Result<Self> {
        let above = [dst.borrow(table)?, src.borrow(table)?];
        let _guard = table.guard();
        let (dst, src) = (dst.place(table)?, src.place(table)?);
        // SAFETY: the entries have a user until `to` is dropped, under the lock.
        let (from, to) = unsafe { (src.view()?, dst.rewrite()?) };
        dst.check_apart(src)?;
        let entries = [dst.entry, src.entry];
        for_users(entries, Entry::add_user);
        Ok(Self { table, entries, to: ManuallyDrop::new(to), from, above })
    }

    /// Keeps their buffers in place for longer.
    #[inline(always)]
    pub(super) fn pins(&mut self) -> [Option<Pin>; 2] {
        let ([dst, src], [first, second]) = (self.entries, core::mem::take(&mut self.above));
        [first.or_else(|| dst.map(Pin::new)), second.or_else(|| src.map(Pin::new))]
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
pub(crate) struct Held {
    place: Place,
    _pin: Option<Pin>,
}

impl Held {
    /// # Safety
    /// Plain memory is as the side says, and the view is not used once the other result is dropped.
    #[inline(never)]
    pub unsafe fn new<'a>(table: &Table, side: Side) -> Result<(Self, ViewMut<'a>)> {
        // SAFETY: the same contract.
        unsafe { Self::inlined(table, side) }
    }

    /// As [`new`](Self::new). A caller with a handle then links no search by address.
    ///
    /// # Safety
    /// As for `new`.
    #[inline(always)]
    pub unsafe fn inlined<'a>(table: &Table, side: Side) -> Result<(Self, ViewMut<'a>)> {
        let above = side.borrow(table)?;
        let _guard = table.guard();
        let place = side.place(table)?;
        // SAFETY: the entry is pinned here.
        let view = unsafe { place.view() }?;
        Ok((Self { place, _pin: above.or_else(|| place.entry.map(Pin::new)) }, view))
    }

    /// As [`new`](Self::new), for bytes whose contents do not matter, and may have been lost.
    ///
    /// # Safety
    /// As for `new`.
    #[inline(never)]
    pub unsafe fn revived<'a>(table: &Table, side: Side) -> Result<(Self, ViewMut<'a>)> {
        // SAFETY: the same contract.
        unsafe {
            Self::new(table, side).or_else(|_| {
                transfer(table, [side, Side::NONE], |bytes, _| Ok(bytes.revive()?))?;
                Self::new(table, side)
            })
        }
    }

    /// Keeps the `len` bytes at `start` of an open `entry`, which are valid. Under the lock.
    #[inline(always)]
    pub(super) fn pinned(entry: &'static Entry, start: usize, len: usize) -> Self {
        Self { place: Place { entry: Some(entry), start, len }, _pin: Some(Pin::new(entry)) }
    }

    /// Refuses `sides` that share a byte with these.
    pub fn check_apart(&self, table: &Table, sides: &[Side; 2]) -> Result<()> {
        let _guard = table.guard();
        sides.iter().try_for_each(|side| self.place.check_apart(side.place_apart(table)?))
    }

    pub fn entry(&self) -> Option<&'static Entry> {
        self.place.entry
    }
}

/// What keeps a layer's operands and its scratch in place, and whether each is written. It lets
/// them go only when it is cleared.
pub(crate) struct Operands {
    len: usize,
    has_written: bool,
    /// The first `len` are initialised.
    held: [MaybeUninit<(Held, bool)>; 9],
}

impl Operands {
    #[inline(always)]
    pub fn new() -> Self {
        Self { len: 0, has_written: false, held: [const { MaybeUninit::uninit() }; 9] }
    }

    /// Gives the bytes of `side` to `take`, and keeps them as [`push`](Self::push) does. The output of a
    /// pair keeps the bytes of both.
    ///
    /// # Safety
    /// Plain memory is as the side says, and `take` keeps nothing of the bytes once this is cleared.
    #[inline(always)]
    pub unsafe fn hold(
        &mut self,
        table: &Table,
        side: &Side,
        [written, is_paired]: [bool; 2],
        take: impl FnOnce(&Span) -> Result<()>,
    ) -> Result<()> {
        let &Side { origin, start, len } = side;
        let is_plain = matches!(origin, Origin::Address) && !table.may_hold(start..start + len);
        // SAFETY: the same contract. Plain memory needs nothing to keep it in place.
        let (bytes, view) = unsafe {
            match is_plain {
                true => {
                    let place = Place { entry: None, start, len };
                    (Held { place, _pin: None }, internal::flat(start, len, Scope::Ddr))
                }
                false => Held::new(table, *side)?,
            }
        };
        take(&view)?;
        if is_paired && !written { Ok(()) } else { self.push(bytes, written) }
    }

    /// Keeps `bytes`, unless they meet written ones, or are `written` and meet any.
    #[inline(never)]
    pub fn push(&mut self, bytes: Held, written: bool) -> Result<()> {
        let (held, rest) = self.held.split_at_mut_checked(self.len).unwrap_or_default();
        self.has_written |= written;
        let held = if self.has_written { &*held } else { &[] };
        // SAFETY: those are initialised.
        for (other, is_written) in held.iter().map(|it| unsafe { it.assume_init_ref() }) {
            if written | is_written {
                other.place.check_apart(bytes.place)?;
            }
        }
        rest.first_mut().ok_or(invalid("there are too many operands"))?.write((bytes, written));
        self.len += 1;
        Ok(())
    }

    #[inline(never)]
    pub fn clear(&mut self) {
        let held = self.held.get_mut(..core::mem::take(&mut self.len)).unwrap_or_default();
        // SAFETY: those are initialised, and no longer counted.
        held.iter_mut().for_each(|it| unsafe { it.assume_init_drop() });
    }
}

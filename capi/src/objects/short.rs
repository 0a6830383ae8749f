//! The short path of a transfer, for sides that are valid and adjacent bytes.
//!
//! It gives no error. Whatever it cannot take, it leaves unchanged for the general path.

use core::ops::Range;

use vtcm::{Scope, ViewMut, internal};

use super::entry::Entry;
use super::side::{ANYWHERE, Held, Operands, Origin, Side, for_users, vtcm_span};
use super::table::Table;

/// Where a side starts, and its bytes that are valid and adjacent there.
#[derive(Clone, Copy)]
pub(crate) struct Flat {
    pub addr: usize,
    pub room: usize,
    pub scope: Scope,
    pub(super) entry: Option<&'static Entry>,
}

impl Flat {
    /// Under the lock. The side's length is only a limit.
    #[inline(always)]
    pub fn of(table: &Table, Side { origin, start, len }: Side) -> Option<Self> {
        let plain = Self { addr: start, room: len, scope: Scope::Ddr, entry: None };
        let (entry, offset, base) = match origin {
            Origin::Buffer { handle, base } => (table.get(handle)?, start, base),
            Origin::LikelyPlain => return (!table.may_hold(start..start + len)).then_some(plain),
            Origin::Address if table.may_hold(start..start + len) => match table.get_at(start) {
                Some((entry, offset)) => (entry, offset, ANYWHERE),
                None => return table.is_plain(start..start + len).then_some(plain),
            },
            Origin::Address | Origin::Plain => return Some(plain),
            Origin::Above { .. } => return None,
        };
        // SAFETY: the entry is open, and the lock is held.
        let buffer = unsafe { &*entry.buffer() };
        let (addr, direct) = internal::direct(buffer);
        let is_unmoved = (base == ANYWHERE) | (base == addr);
        let room = direct.checked_sub(offset).filter(|_| is_unmoved)?.min(len);
        Some(Self { addr: addr + offset, room, scope: buffer.scope(), entry: Some(entry) })
    }

    /// As [`of`](Self::of), for a side that [has been looked up](super::vtcm_span::whole).
    #[inline(always)]
    pub fn of_known(table: &Table, &Side { origin, start, len }: &Side) -> Option<Self> {
        match origin {
            Origin::Buffer { .. } => Self::of(table, Side { origin, start, len }),
            // It may since have become a buffer of a pool above, which only the general path can borrow.
            Origin::Plain if table.parent.is_none() || !table.may_hold(start..start + len) => {
                Self::of(table, Side { origin, start, len })
            }
            _ => None,
        }
    }

    /// Whether it has `len` bytes, which is at least one.
    #[inline(always)]
    pub fn holds(self, len: usize) -> bool {
        len.wrapping_sub(1) < self.room
    }

    /// Its first `len` bytes.
    ///
    /// # Safety
    /// It has that many. The view is used only during [`transfer_short`].
    #[inline(always)]
    pub unsafe fn view<'a>(self, len: usize) -> ViewMut<'a> {
        // SAFETY: the bytes stay in place. Which users touch which of them is the C caller's
        // affair.
        unsafe { internal::flat(self.addr, len, self.scope) }
    }

    /// Whether each side has so many bytes, at least one, and none of them is in the other.
    #[inline(always)]
    pub fn hold_apart([dst, src]: [Self; 2], [written, read]: [usize; 2]) -> bool {
        dst.holds(written)
            & src.holds(read)
            & (src.addr.wrapping_sub(dst.addr) >= written)
            & (dst.addr.wrapping_sub(src.addr) >= read)
    }
}

/// As [`transfer`](super::transfer). `work` changes nothing if it gives
/// `None`.
#[inline(always)]
pub(crate) fn transfer_short<const SHARED: bool, R>(
    table: &Table,
    [dst, src]: [Side; 2],
    work: impl FnOnce([Flat; 2]) -> Option<R>,
) -> Option<R> {
    let guard = table.guard_if::<SHARED>();
    let sides @ [dst, src] = [Flat::of(table, dst)?, Flat::of(table, src)?];
    let entries = [dst.entry, src.entry];
    // With one thread, nothing else runs before `work` returns.
    if SHARED {
        for_users(entries, Entry::add_user);
    }
    drop(guard);

    let result = work(sides);

    let _guard = table.guard_if::<SHARED>();
    if SHARED {
        for_users(entries, Entry::remove_user);
    }
    result
}

impl Operands {
    /// The short path for a scratch: keeps all of `span` to be written, and gives its addresses. They are
    /// none, and nothing is kept, unless they are valid and adjacent bytes of the pool's VTCM with this
    /// alignment, and meet no others.
    #[inline(always)]
    pub fn hold_flat(&mut self, table: &Table, span: &vtcm_span, align: usize) -> Range<usize> {
        let mut hold = || {
            let (side, guard) = (span.rest()?, table.guard());
            let Flat { addr, room, scope, entry } = Flat::of(table, side)?;
            // SAFETY: the entry is open, and the lock is held.
            let buffer = unsafe { &*entry?.buffer() };
            let start = addr - internal::direct(buffer).0;
            let len =
                if span.data.is_null() { side.len.min(buffer.len() - start) } else { side.len };
            ((room == len) & (len != 0) & (scope == Scope::Vtcm) & (addr & (align - 1) == 0))
                .then_some(())?;
            let bytes = Held::pinned(entry?, start, len);
            drop(guard);
            self.push(bytes, true).ok().map(|()| addr..addr + len)
        };
        hold().unwrap_or(0..0)
    }
}

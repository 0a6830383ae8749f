//! Where a stream's bytes are, and which of them may be accessed.

use core::ops::{Bound, RangeBounds};

use crate::error::{Error, Result};
use crate::hook::{Access, Hook, Probe};
use crate::layout::{Cursor, Pieces, Rules, Scope, Side};
use crate::placement::Node;

/// An extent of a buffer. The node really lives only as long as that buffer.
pub(crate) type Link = &'static Node<'static>;

/// A position in a buffer.
pub(crate) type Chain = Cursor<Link>;

/// Describes a stream of bytes, without owning or borrowing them.
#[derive(Clone, Copy)]
pub(crate) struct RawSpan {
    /// At the first byte, with at least `len` bytes after it.
    start: Chain,
    len: usize,
    /// The leading bytes that may be read. Less than `len` only in a buffer that was yielded.
    valid: usize,
    scope: Scope,
    /// Whether another client has the memory. If so, `valid` is zero.
    yielded: bool,
    /// A whole buffer's rules. They are here because they fit in this struct's padding.
    rules: Rules,
    probe: Probe,
}

impl RawSpan {
    #[inline(always)]
    pub(crate) fn new(start: Chain, len: usize, scope: Scope, probe: Probe) -> Self {
        Self { start, len, valid: len, scope, yielded: false, rules: Rules::NONE, probe }
    }

    /// A copy without the rules. On Hexagon, a whole one is a slow call of `memcpy`.
    #[inline(always)]
    pub(crate) fn copied(&self) -> Self {
        let Self { start, len, valid, scope, yielded, probe, .. } = *self;
        Self { start, len, valid, scope, yielded, rules: Rules::NONE, probe }
    }

    #[inline(always)]
    pub(crate) fn with_rules(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    #[inline(always)]
    pub(super) fn rules(&self) -> Rules {
        self.rules
    }

    /// A caller's slice, which counts as cached memory wherever it is.
    #[inline(always)]
    pub(crate) fn slice(addr: usize, len: usize) -> Self {
        Self::new(Chain::flat(addr, len), len, Scope::Ddr, Probe::NONE)
    }

    #[inline(always)]
    pub(crate) fn start(&self) -> Chain {
        self.start
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn scope(&self) -> Scope {
        self.scope
    }

    #[inline(always)]
    pub(crate) fn is_cached(&self) -> bool {
        self.scope == Scope::Ddr
    }

    /// Whether both are the same adjacent bytes.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (self.start.addr(), self.len) == (other.start.addr(), other.len)
    }

    pub(crate) fn pieces(&self) -> Pieces<Chain> {
        self.start.pieces(self.len)
    }

    /// The address of the `len` bytes at `offset`, if they are not empty, are accessible, and all
    /// lie in the first piece. Every operation's fast path is this one test.
    #[inline(always)]
    pub(crate) fn direct(&self, offset: usize, len: usize) -> Option<usize> {
        let room = self.direct_len().checked_sub(offset)?;
        (len.wrapping_sub(1) < room).then(|| self.start.addr() + offset)
    }

    /// The leading bytes that are accessible and adjacent.
    #[inline(always)]
    pub(crate) fn direct_len(&self) -> usize {
        self.valid.min(self.start.contiguous())
    }

    /// Checks that the `len` bytes at `offset` exist and may be read.
    #[inline(always)]
    pub(crate) fn check(&self, offset: usize, len: usize) -> Result<()> {
        if offset <= self.valid && len <= self.valid - offset {
            Ok(())
        } else {
            Err(refusal(offset, len, self.len, self.valid, self.yielded))
        }
    }

    /// Checks that the `len` bytes at `offset` may be overwritten. Lost bytes may, if none before
    /// them is lost.
    #[inline(always)]
    pub(crate) fn check_overwrite(&self, offset: usize, len: usize) -> Result<()> {
        if self.yielded || offset > self.valid || len > self.len - offset {
            return Err(refusal(offset, len, self.len, self.valid, self.yielded));
        }
        Ok(())
    }

    /// As [`check_overwrite`](Self::check_overwrite), and counts the bytes as valid. Call it last:
    /// the caller must then write them all.
    #[inline(always)]
    pub(crate) fn claim(&mut self, offset: usize, len: usize) -> Result<()> {
        self.check_overwrite(offset, len)?;
        self.valid = self.valid.max(offset + len);
        Ok(())
    }

    /// The `len` bytes at `offset`, with as many of them valid as are now. None before them may be
    /// lost.
    #[inline(always)]
    pub(super) fn part_as_is(&self, offset: usize, len: usize) -> Result<Self> {
        if offset > self.valid || len > self.len - offset {
            return Err(refusal(offset, len, self.len, self.valid, self.yielded));
        }
        Ok(Self { start: self.seek(offset), len, valid: len.min(self.valid - offset), ..*self })
    }

    /// The `len` adjacent bytes at `addr`, which are valid bytes of memory like this span's.
    #[inline(always)]
    pub(crate) fn flat_at(&self, addr: usize, len: usize) -> Self {
        self.backing().span(addr, len)
    }

    #[inline(always)]
    pub(crate) fn backing(&self) -> Backing {
        Backing { scope: self.scope, probe: self.probe }
    }

    /// The `len` bytes at `offset`, which must be readable.
    #[inline(always)]
    pub(crate) fn part(&self, offset: usize, len: usize) -> Result<Self> {
        self.check(offset, len)?;
        Ok(Self::new(self.seek(offset), len, self.scope, self.probe))
    }

    /// The bytes in `range`, which must be readable.
    #[inline(always)]
    pub(crate) fn range(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let (offset, len) = self.bounds(range)?;
        self.part(offset, len)
    }

    /// The offset and length of `range`, which may be out of bounds.
    #[inline(always)]
    pub(super) fn bounds(&self, range: impl RangeBounds<usize>) -> Result<(usize, usize)> {
        // Saturating is enough: no span is `usize::MAX` long.
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len.max(start),
        };
        Ok((start, end.checked_sub(start).ok_or(Error::ReversedRange { start, end })?))
    }

    /// The position of the byte at `offset`, which is at most `len`.
    #[inline(always)]
    pub(crate) fn seek(&self, offset: usize) -> Chain {
        debug_assert!(offset <= self.len, "offset {offset} is outside a span of {} B", self.len);
        let mut cursor = self.start;
        if offset < cursor.contiguous() {
            cursor.advance(offset);
            cursor
        } else {
            seek_far(&self.start, offset)
        }
    }

    /// The address of all the bytes, if they are readable and contiguous.
    #[inline(always)]
    pub(crate) fn contiguous(&self) -> Result<usize> {
        self.check(0, self.len)?;
        let contiguous = self.start.contiguous();
        if self.len > contiguous {
            return Err(Error::NotContiguous { len: self.len, contiguous });
        }
        Ok(self.start.addr())
    }

    /// The leading bytes that may be read.
    #[inline(always)]
    pub(crate) fn valid(&self) -> usize {
        self.valid
    }

    #[inline(always)]
    pub(crate) fn is_yielded(&self) -> bool {
        self.yielded
    }

    /// Records that the memory is yielded (`None`), or is held with this many valid bytes.
    pub(crate) fn set_held(&mut self, valid: Option<usize>) {
        (self.valid, self.yielded) = (valid.unwrap_or(0).min(self.len), valid.is_none());
    }

    /// Memory like this, of `len` bytes that are laid out from `start`, the first `valid` readable.
    #[inline(always)]
    pub(super) fn reshaped(&self, start: Chain, len: usize, valid: usize) -> Self {
        Self { start, len, valid: valid.min(len), ..*self }
    }

    /// The simulator, if there is one, for an access that is not one range.
    #[inline(always)]
    pub(crate) fn hook(&self) -> Option<&dyn Hook> {
        self.probe.hook()
    }

    /// Tells the simulator, if there is one, of an access to bytes that are in bounds.
    #[inline(always)]
    pub(crate) fn announce(&self, access: Access, offset: usize, len: usize) {
        if let Some(hook) = self.probe.hook() {
            hook.accessed(access, &mut self.seek(offset).pieces(len));
        }
    }
}

/// The kind of memory that some bytes are in, and the simulator that watches them, if any.
#[derive(Clone, Copy)]
pub(crate) struct Backing {
    scope: Scope,
    probe: Probe,
}

impl Backing {
    #[inline(always)]
    pub(crate) fn unwatched(scope: Scope) -> Self {
        Self { scope, probe: Probe::NONE }
    }

    #[inline(always)]
    pub(crate) fn is_cached(self) -> bool {
        self.scope == Scope::Ddr
    }

    #[inline(always)]
    pub(crate) fn is_watched(self) -> bool {
        self.probe.hook().is_some()
    }

    /// The `len` adjacent, valid bytes at `addr`.
    #[inline(always)]
    pub(crate) fn span(self, addr: usize, len: usize) -> RawSpan {
        RawSpan::new(Chain::flat(addr, len), len, self.scope, self.probe)
    }

    /// Tells the simulator, if there is one, of an access to the `len` bytes at `addr`.
    #[inline(always)]
    pub(crate) fn announce(self, access: Access, addr: usize, len: usize) {
        self.span(addr, len).announce(access, 0, len);
    }
}

#[inline(never)]
fn seek_far(start: &Chain, offset: usize) -> Chain {
    let mut cursor = *start;
    cursor.skip(offset);
    cursor.piece();
    cursor
}

#[cold]
#[inline(never)]
fn refusal(offset: usize, len: usize, capacity: usize, valid: usize, yielded: bool) -> Error {
    if offset > capacity || len > capacity - offset {
        Error::OutOfBounds { offset, len, capacity }
    } else if yielded {
        Error::Yielded
    } else {
        Error::Lost { needed: offset + len, valid }
    }
}

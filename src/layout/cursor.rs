//! Positions in a logical stream of bytes.

use super::{Extent, Pieces};

/// One side of a transfer: a stream of bytes, seen as contiguous pieces.
///
/// A side does not know where the transfer ends. Its user counts, and never goes past the end.
pub(crate) trait Side {
    /// The address of the next byte, and how many bytes are contiguous from it.
    fn piece(&mut self) -> (usize, usize);

    /// If the current piece is the first of several equally long and equally spaced ones: the
    /// bytes in all of them, and the distance between their starts.
    fn repeats(&self) -> Option<(usize, usize)>;

    /// Moves on by `len` bytes of the current piece.
    fn advance(&mut self, len: usize);

    /// Moves on by `len` bytes, over any number of pieces.
    fn skip(&mut self, len: usize);

    /// Moves on by `count` rows of `len` bytes, which are either repeats of the current piece or
    /// all cut from it. Knowing that can save a division.
    #[inline(always)]
    fn skip_rows(&mut self, count: usize, len: usize) {
        self.skip(count * len);
    }

    /// The address ranges of the next `len` bytes.
    #[inline(always)]
    fn pieces(self, len: usize) -> Pieces<Self>
    where
        Self: Sized,
    {
        Pieces::new(self, len)
    }
}

/// Lets runs be taken from a side that goes on afterwards.
impl<S: Side> Side for &mut S {
    #[inline(always)]
    fn piece(&mut self) -> (usize, usize) {
        S::piece(self)
    }

    #[inline(always)]
    fn repeats(&self) -> Option<(usize, usize)> {
        S::repeats(self)
    }

    #[inline(always)]
    fn advance(&mut self, len: usize) {
        S::advance(self, len);
    }

    #[inline(always)]
    fn skip(&mut self, len: usize) {
        S::skip(self, len);
    }

    #[inline(always)]
    fn skip_rows(&mut self, count: usize, len: usize) {
        S::skip_rows(self, count, len);
    }
}

/// A position in contiguous memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flat(pub(crate) usize);

impl Side for Flat {
    #[inline(always)]
    fn piece(&mut self) -> (usize, usize) {
        (self.0, usize::MAX)
    }

    #[inline(always)]
    fn repeats(&self) -> Option<(usize, usize)> {
        None
    }

    #[inline(always)]
    fn advance(&mut self, len: usize) {
        self.0 += len;
    }

    #[inline(always)]
    fn skip(&mut self, len: usize) {
        self.0 += len;
    }
}

/// A position in a chain of extents.
///
/// A piece is a segment if segments are padded, and else a whole extent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<E> {
    addr: usize,
    /// The bytes left in the current piece. At zero, the next one has yet to be entered.
    piece: usize,
    /// The bytes in this extent's later pieces: a multiple of `segment_len`.
    rest: usize,
    segment_len: usize,
    /// The padding between two segments of an extent.
    gap: usize,
    next: Option<E>,
}

impl<E: Extent> Cursor<E> {
    /// The start of `len` contiguous bytes.
    #[inline(always)]
    pub(crate) fn flat(addr: usize, len: usize) -> Self {
        Self { addr, piece: len, rest: 0, segment_len: len, gap: 0, next: None }
    }

    /// The start of an extent at `addr` that holds `payload` bytes, and is followed by `next`.
    #[inline(always)]
    pub(crate) fn new(
        addr: usize,
        payload: usize,
        segment_len: usize,
        stride: usize,
        next: Option<E>,
    ) -> Self {
        debug_assert!(0 < segment_len && segment_len <= stride, "segments overlap or are empty");
        debug_assert!(payload.is_multiple_of(segment_len), "an extent holds whole segments");
        let gap = stride - segment_len;
        let piece = if gap == 0 { payload } else { segment_len };
        Self { addr, piece, rest: payload - piece, segment_len, gap, next }
    }

    /// The address of the next byte, unless [`contiguous`](Self::contiguous) is zero.
    #[inline(always)]
    pub(crate) fn addr(&self) -> usize {
        self.addr
    }

    /// The bytes left in the current piece, which may reach past the end of a view.
    #[inline(always)]
    pub(crate) fn contiguous(&self) -> usize {
        self.piece
    }

    pub(crate) fn segment_len(&self) -> usize {
        self.segment_len
    }

    pub(crate) fn stride(&self) -> usize {
        self.segment_len + self.gap
    }

    /// The same position, if no segment is padded.
    #[inline(always)]
    pub(crate) fn unpadded(&self) -> Option<Unpadded<E>> {
        (self.gap == 0).then_some(Unpadded { addr: self.addr, piece: self.piece, next: self.next })
    }

    #[inline(always)]
    fn enter_extent(&mut self, extent: E) {
        let (start, payload) = (extent.start(), extent.payload());
        *self = Self::new(start, payload, self.segment_len, self.stride(), extent.next());
    }
}

impl<E: Extent> Side for Cursor<E> {
    #[inline(always)]
    fn piece(&mut self) -> (usize, usize) {
        if self.piece == 0 {
            if self.rest != 0 {
                self.addr += self.gap;
                self.piece = self.segment_len;
                self.rest -= self.segment_len;
            } else if let Some(extent) = self.next {
                self.enter_extent(extent);
            }
        }
        (self.addr, self.piece)
    }

    #[inline(always)]
    fn repeats(&self) -> Option<(usize, usize)> {
        (self.rest != 0 && self.piece == self.segment_len)
            .then(|| (self.piece + self.rest, self.stride()))
    }

    #[inline(always)]
    fn advance(&mut self, len: usize) {
        debug_assert!(len <= self.piece, "{len} B reach past a piece of {} B", self.piece);
        self.addr += len;
        self.piece -= len;
    }

    #[inline(always)]
    fn skip_rows(&mut self, count: usize, len: usize) {
        debug_assert!(count != 0 && count * len <= self.piece + self.rest, "rows leave the extent");
        if self.piece == len {
            let entered = count - 1;
            self.addr += entered * self.gap;
            self.piece += entered * len;
            self.rest -= entered * len;
        }
        self.advance(count * len);
    }

    /// Takes time logarithmic in the extents, whatever the number of segments.
    #[inline(never)]
    fn skip(&mut self, mut len: usize) {
        if len > self.piece + self.rest {
            debug_assert!(self.next.is_some(), "a skip of {len} B goes past the last extent");
            let Some(next) = self.next else { return };
            let extent;
            (extent, len) = next.find(len - (self.piece + self.rest));
            self.enter_extent(extent);
        }
        if len > self.piece {
            // Stop at the end of a segment rather than the start of the next, which may not exist.
            let beyond = len - self.piece;
            let entered = (beyond - 1).checked_div(self.segment_len).unwrap_or(0) + 1;
            self.addr += entered * self.gap;
            self.piece += entered * self.segment_len;
            self.rest -= entered * self.segment_len;
        }
        self.advance(len);
    }
}

/// A [`Cursor`] whose pieces are whole extents. It is small enough to stay in registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unpadded<E> {
    addr: usize,
    piece: usize,
    next: Option<E>,
}

impl<E: Extent> Side for Unpadded<E> {
    #[inline(always)]
    fn piece(&mut self) -> (usize, usize) {
        if let (0, Some(extent)) = (self.piece, self.next) {
            *self = Self { addr: extent.start(), piece: extent.payload(), next: extent.next() };
        }
        (self.addr, self.piece)
    }

    #[inline(always)]
    fn repeats(&self) -> Option<(usize, usize)> {
        None
    }

    #[inline(always)]
    fn advance(&mut self, len: usize) {
        debug_assert!(len <= self.piece, "{len} B reach past a piece of {} B", self.piece);
        self.addr += len;
        self.piece -= len;
    }

    fn skip(&mut self, mut len: usize) {
        if let (true, Some(next)) = (len > self.piece, self.next) {
            let extent;
            (extent, len) = next.find(len - self.piece);
            *self = Self { addr: extent.start(), piece: extent.payload(), next: extent.next() };
        }
        self.advance(len);
    }
}

//! The address ranges of a stream, and of rows.

use core::ops::Range;

use super::Side;
use crate::rows::Rows;

/// The contiguous address ranges of a stream, in order.
#[derive(Clone, Debug)]
pub(crate) struct Pieces<S> {
    side: S,
    left: usize,
}

impl<S: Side> Pieces<S> {
    /// `side` holds at least `len` bytes.
    #[inline(always)]
    pub(super) fn new(side: S, len: usize) -> Self {
        Self { side, left: len }
    }

    /// The next range, cut to at most `limit` bytes. Inlined, it triples each loop around it.
    #[inline(never)]
    pub(crate) fn next_within(&mut self, limit: usize) -> Option<Range<usize>> {
        if self.left == 0 {
            return None;
        }
        let (addr, piece) = self.side.piece();
        let len = piece.min(self.left).min(limit);
        debug_assert!(len != 0, "a side ended with {} B left to walk", self.left);
        self.side.advance(len);
        self.left -= len;
        Some(addr..addr + len)
    }
}

impl<S: Side> Iterator for Pieces<S> {
    type Item = Range<usize>;

    #[inline]
    fn next(&mut self) -> Option<Range<usize>> {
        self.next_within(usize::MAX)
    }
}

/// The address ranges of `count` rows of `len` bytes: just one, if the rows are adjacent.
#[inline(always)]
pub(crate) fn row_ranges(
    rows: Rows,
    len: usize,
    count: usize,
) -> impl Iterator<Item = Range<usize>> {
    let (len, count) = if rows.pitch == len { (len * count, 1) } else { (len, count) };
    (0..count).map(move |row| rows.addr + row * rows.pitch).map(move |start| start..start + len)
}

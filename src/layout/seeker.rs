//! Finds offsets in a stream, when each is not far past the last.

use super::Side;

/// A piece of a stream, by the offsets that it holds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seeker<S> {
    /// The piece's address less its offset, which may wrap.
    base: usize,
    /// The offset at which the piece ends, and the stream from there.
    end: usize,
    rest: S,
    /// Over more bytes than this, a search is quicker than passing each piece.
    near: usize,
}

impl<S: Side + Copy> Seeker<S> {
    /// Offsets count from `start`. Most pieces have at least `piece_len` bytes.
    #[inline(always)]
    pub(crate) fn new(start: S, piece_len: usize) -> Self {
        Self { base: 0, end: 0, rest: start, near: piece_len.saturating_mul(8) }
    }

    /// The address of the byte at `offset`, and how many are contiguous from it. The byte exists, and
    /// is not before the last one asked for.
    #[inline(always)]
    pub(crate) fn at(&mut self, offset: usize) -> (usize, usize) {
        if offset >= self.end {
            if offset - self.end > self.near {
                self.rest = skipped(self.rest, offset - self.end);
                self.end = offset;
            }
            loop {
                let (addr, len) = self.rest.piece();
                debug_assert!(len != 0, "offset {offset} is past the end of a stream");
                self.rest.advance(len);
                (self.base, self.end) = (addr.wrapping_sub(self.end), self.end + len);
                if offset < self.end {
                    break;
                }
            }
        }
        (self.base.wrapping_add(offset), self.end - offset)
    }
}

/// A call that borrowed the side would keep it out of registers.
#[cold]
#[inline(never)]
fn skipped<S: Side>(mut side: S, len: usize) -> S {
    side.skip(len);
    side
}

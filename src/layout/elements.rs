//! Streams counted in elements, so that runs can pair sides whose elements differ in size.

use super::Side;
use crate::rows::Rows;

/// A side whose lengths count elements. Its addresses and pitches still count bytes.
///
/// Its piece is empty at an element that straddles two pieces or is not aligned as asked. Its user
/// must move that one through `bytes` before asking for another run.
#[derive(Debug)]
pub(crate) struct Elements<S> {
    pub(crate) bytes: S,
    size_log2: u32,
    /// The address bits that must be clear.
    misaligned: usize,
    /// Whether the current piece ends with the end of an element.
    whole: bool,
}

impl<S: Side> Elements<S> {
    #[inline(always)]
    pub(crate) fn new(bytes: S, size_log2: u32, aligned: bool) -> Self {
        let misaligned = if aligned { (1 << size_log2) - 1 } else { 0 };
        Self { bytes, size_log2, misaligned, whole: false }
    }

    /// This side of a run of `len` elements a row. A run gives the rows that it cuts from one
    /// piece a pitch of `len`, which has to become bytes.
    #[inline(always)]
    pub(crate) fn in_bytes(&self, rows: Rows, len: usize) -> Rows {
        Rows { pitch: rows.pitch.max(len << self.size_log2), ..rows }
    }
}

impl<S: Side> Side for Elements<S> {
    #[inline(always)]
    fn piece(&mut self) -> (usize, usize) {
        let (addr, bytes) = self.bytes.piece();
        let len = if addr & self.misaligned == 0 { bytes >> self.size_log2 } else { 0 };
        self.whole = len << self.size_log2 == bytes;
        (addr, len)
    }

    #[inline(always)]
    fn repeats(&self) -> Option<(usize, usize)> {
        let (bytes, stride) = self.bytes.repeats()?;
        (self.whole && stride & self.misaligned == 0).then_some((bytes >> self.size_log2, stride))
    }

    #[inline(always)]
    fn advance(&mut self, len: usize) {
        self.bytes.advance(len << self.size_log2);
    }

    #[inline(always)]
    fn skip(&mut self, len: usize) {
        self.bytes.skip(len << self.size_log2);
    }
}

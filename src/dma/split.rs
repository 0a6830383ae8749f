//! Cuts runs into pieces that each fit one descriptor.

use core::ops::Range;

use super::descriptor::{Format, MAX_16_BITS, MAX_24_BITS};
use crate::arch::{CACHE_ISOLATION as LINE, Rows};
use crate::buffer::Chain;
use crate::hook::Move;
use crate::layout::{Run, Runs, Strided};

/// Where a row too long for one descriptor is cut, as in llama.cpp. It keeps any alignment.
const LONG_CUT: usize = 0xF0_0000;

/// The descriptors of one request.
pub(super) struct Moves {
    runs: Runs<Strided<Chain>, Strided<Chain>>,
    /// What is left of the current run, and how much of its first row is done.
    rest: Option<(Run, usize)>,
    format: Format,
    src_bypass: bool,
    dst_bypass: bool,
}

impl Moves {
    pub(super) fn new(
        runs: Runs<Strided<Chain>, Strided<Chain>>,
        format: Format,
        src_bypass: bool,
        dst_bypass: bool,
    ) -> Self {
        Self { runs, rest: None, format, src_bypass, dst_bypass }
    }

    /// The leading rows of `run`, and whether their destination is whole cache lines.
    fn cut_rows(run: Run) -> (Run, bool) {
        let Run { dst, len, .. } = run;
        let count = run.count.min(MAX_16_BITS);
        let edges = if dst.stride == len { count * len } else { dst.stride | len };
        (Run { count, ..run }, (dst.addr | edges).is_multiple_of(LINE))
    }

    /// The next part of `run`'s first row, and whether its destination is whole cache lines.
    fn cut_row(&self, run: Run, done: usize) -> (Run, bool) {
        let (src, dst, mut len) = (run.src.addr + done, run.dst.addr + done, run.len - done);
        if len > MAX_24_BITS {
            len = LONG_CUT;
        }
        let head = dst.wrapping_neg() % LINE;
        if self.dst_bypass && len >= head + LINE {
            len = if head == 0 { len - len % LINE } else { head };
        }
        let [src, dst] = [src, dst].map(|addr| Rows { addr, stride: len });
        (Run { src, dst, len, count: 1 }, (dst.addr | len).is_multiple_of(LINE))
    }
}

impl Iterator for Moves {
    type Item = Move;

    fn next(&mut self) -> Option<Move> {
        let (mut run, done) = self.rest.take().or_else(|| Some((self.runs.next()?, 0)))?;
        let is_2d = run.count > 1 && run.src.stride.max(run.dst.stride) <= self.format.max_stride();
        let (part, whole_lines) = if is_2d { Self::cut_rows(run) } else { self.cut_row(run, done) };
        if done + part.len < run.len {
            self.rest = Some((run, done + part.len));
        } else if part.count < run.count {
            run.src.addr += part.count * run.src.stride;
            run.dst.addr += part.count * run.dst.stride;
            run.count -= part.count;
            self.rest = Some((run, 0));
        }
        // A line that is shared with other data may be dirtied or read at any time, so it is
        // written through the cache.
        let dst_bypass = self.dst_bypass && whole_lines;
        Some(Move { run: part, src_bypass: self.src_bypass, dst_bypass })
    }
}

/// Visits `count` rows of `len` bytes, as one range if they are adjacent.
pub(super) fn each_range(
    rows: Rows,
    len: usize,
    count: usize,
    mut visit: impl FnMut(Range<usize>),
) {
    let (len, count) = if rows.stride == len { (len * count, 1) } else { (len, count) };
    for row in 0..count {
        let start = rows.addr + row * rows.stride;
        visit(start..start + len);
    }
}

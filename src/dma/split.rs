//! Cuts a request into runs that each fit one descriptor.

use super::Format;
use super::coherence::writes_whole_lines;
use super::ring::Flags;
use crate::arch::CACHE_ISOLATION as LINE;
use crate::arch::descriptor::{MAX_16_BITS, MAX_24_BITS};
use crate::buffer::{Chain, Link};
use crate::layout::{Runs, Strided, Unpadded};
use crate::rows::Run;

/// Where a row too long for one descriptor is cut, as in llama.cpp. It keeps any alignment.
const LONG_CUT: usize = 0xF0_0000;

/// The descriptors that are left of one request.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "there is no heap to box it on")]
pub(super) enum Moves {
    /// Between sides with no gaps, such as scattered segments, where no run has to be cut, or
    /// compared with earlier requests.
    Whole(Runs<Unpadded<Link>, Unpadded<Link>>),
    Cut(Cutter),
}

impl Moves {
    /// Pairs `len` bytes of two streams, for a request of `flags`.
    #[inline(always)]
    pub(super) fn new(
        dst: &Strided<Chain>,
        src: &Strided<Chain>,
        len: usize,
        flags: Flags,
        may_conflict: bool,
    ) -> Self {
        if let (Some(to), Some(from), ..=MAX_24_BITS) = (dst.dense(), src.dense(), len) {
            // A bypassed destination is in DDR, and so is one block.
            let edges = to.addr() | from.contiguous() | from.segment_len() | len;
            let is_cut = flags.contains(Flags::DST_BYPASS) && !edges.is_multiple_of(LINE);
            if let (Some(to), Some(from), false) =
                (to.unpadded(), from.unpadded(), is_cut | may_conflict)
            {
                return Self::Whole(Runs::new(from, to, len));
            }
        }
        Self::Cut(Cutter { runs: Runs::new(*src, *dst, len), rest: None })
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Whole(runs) => runs.is_empty(),
            Self::Cut(cutter) => cutter.rest.is_none() && cutter.runs.is_empty(),
        }
    }
}

/// Cuts runs at the limits of a descriptor's fields, and at the edges of whole cache lines.
#[derive(Clone)]
pub(super) struct Cutter {
    runs: Runs<Strided<Chain>, Strided<Chain>>,
    /// What is left of the current run, and how much of its first row is done.
    rest: Option<(Run, usize)>,
}

impl Cutter {
    /// The next descriptor of a request of `flags`, and its own flags.
    #[inline(always)]
    pub(super) fn next(&mut self, format: Format, flags: Flags) -> Option<(Run, Flags)> {
        let (mut run, done) = self.rest.take().or_else(|| Some((self.runs.next()?, 0)))?;
        let is_2d = run.count > 1 && run.src.pitch.max(run.dst.pitch) <= format.max_pitch();
        let part = if is_2d {
            Run { count: run.count.min(MAX_16_BITS), ..run }
        } else {
            cut_row(&run, done, flags.contains(Flags::DST_BYPASS))
        };
        if done + part.len < run.len {
            self.rest = Some((run, done + part.len));
        } else if part.count < run.count {
            run.src.addr += part.count * run.src.pitch;
            run.dst.addr += part.count * run.dst.pitch;
            run.count -= part.count;
            self.rest = Some((run, 0));
        }
        Some((part, if writes_whole_lines(&part) { flags } else { flags.through_cache() }))
    }
}

/// The next part of `run`'s first row, after the `done` bytes.
#[inline(always)]
fn cut_row(run: &Run, done: usize, at_lines: bool) -> Run {
    let (src, dst, mut len) = (run.src.addr + done, run.dst.addr + done, run.len - done);
    if len > MAX_24_BITS {
        len = LONG_CUT;
    }
    let head = dst.wrapping_neg() % LINE;
    if at_lines && len >= head + LINE {
        len = if head == 0 { len - len % LINE } else { head };
    }
    Run::flat(dst, src, len)
}

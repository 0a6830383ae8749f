//! Copies between streams of bytes that run forwards, over any segments.
#![expect(unsafe_code)]

use super::route::STAGE;
use crate::arch::{self, ReadAhead, Workspace};
use crate::buffer::{Chain, RawOperand};
use crate::layout::{Flat, Runs, Side, Strided};
use crate::rows::Run;

pub(super) type Stream = Strided<Chain>;

/// The start of an ordered grid's stream. Out of line, as it is large and in many places.
#[inline(never)]
pub(super) fn of(side: RawOperand<'_>) -> Stream {
    side.side()
}

/// As [`copy`], through the workspace.
///
/// # Safety
/// As for that.
#[inline(never)]
pub(super) unsafe fn copy_staged(dst: RawOperand<'_>, src: RawOperand<'_>, mut spare: Workspace) {
    let (mut len, cached, room) = (src.grid.byte_len(), src.span.is_cached(), spare.len.min(STAGE));
    let (dst, src, stage) = (&mut of(dst), &mut of(src), spare.take(room));
    while len != 0 {
        // SAFETY: these are the next bytes of each side, and they fit the stage.
        unsafe {
            let staged = read_some(stage, src, len.min(room), cached, false);
            write(dst, stage, staged, spare);
            len -= staged;
        }
    }
}

/// # Safety
/// As for [`run::copy`](super::run::copy), of one type and from an ordered source.
#[inline(never)]
pub(super) unsafe fn copy(dst: RawOperand<'_>, src: RawOperand<'_>, workspace: Workspace) {
    let (len, cached, dst, src) =
        (src.grid.byte_len(), src.span.is_cached(), &mut of(dst), &mut of(src));
    // Only adjacent bytes are sure to be wanted.
    let (addr, adjacent) = src.piece();
    let mut ahead = ReadAhead::new(addr, if cached { adjacent.min(len) } else { 0 });
    let may_read_gaps = src.inner().unpadded().is_some();
    for run in Runs::new(src, dst, len) {
        if run.count == 1 {
            // SAFETY: `ahead` covers the source's first bytes.
            unsafe { ahead.read(run.src.addr, run.len) };
        }
        // SAFETY: the run pairs accessible, disjoint bytes, and only padding is outside the span.
        unsafe { copy_run(&run, may_read_gaps, cached, workspace) };
    }
}

/// Copies the next `len` bytes of `src` to adjacent ones.
///
/// # Safety
/// They are readable, with the gaps between them in its span. The others are writable, and disjoint.
#[inline(never)]
pub(super) unsafe fn read(dst: usize, src: &mut Stream, len: usize, cached: bool) {
    let may_read_gaps = src.inner().unpadded().is_some();
    for run in Runs::new(src, Flat(dst), len) {
        // SAFETY: the run pairs accessible, disjoint bytes, and only padding is outside the span.
        unsafe { copy_run(&run, may_read_gaps, cached, Workspace::NONE) };
    }
}

/// Reads between half of `limit` bytes and all of them, and returns how many. Unless `exact`, it stops early to keep to
/// one run.
///
/// # Safety
/// As for [`read`], with `limit` bytes.
#[inline(never)]
pub(super) unsafe fn read_some(
    dst: usize,
    src: &mut Stream,
    limit: usize,
    cached: bool,
    exact: bool,
) -> usize {
    let (addr, _) = src.piece();
    let run = if exact { None } else { src.take_units(addr, dst, limit) };
    // SAFETY: the bytes are accessible. A run's rows are in one piece, so its gaps are in the span.
    unsafe {
        match run {
            Some(Run { src, dst, len, count }) => arch::copy_spaced(dst, src, len, count, cached),
            None => read(dst, src, limit, cached),
        }
    }
    run.map_or(limit, |run| run.len * run.count)
}

/// Copies adjacent bytes to the next `len` of `dst`.
///
/// # Safety
/// The former are readable and the latter writable. The two and the workspace are disjoint.
#[inline(never)]
pub(super) unsafe fn write(dst: &mut Stream, src: usize, len: usize, workspace: Workspace) {
    // SAFETY: each run pairs accessible, disjoint bytes, and its source has no gaps.
    Runs::new(Flat(src), dst, len)
        .for_each(|run| unsafe { copy_run(&run, true, false, workspace) });
}

/// # Safety
/// As for [`crate::buffer::copy_run`]; if `may_read_gaps`, the bytes between source rows are readable.
#[inline(always)]
unsafe fn copy_run(run: &Run, may_read_gaps: bool, cached: bool, workspace: Workspace) {
    // SAFETY: the rows are accessible and disjoint, and the gaps are readable where they are read.
    unsafe {
        if run.count != 1 && may_read_gaps {
            arch::copy_or_place(run.dst, run.src, [run.len, run.count], cached, workspace);
        } else {
            crate::buffer::copy_run(*run, cached);
        }
    }
}

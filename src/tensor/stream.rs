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

/// Copies all of `src`, which is ordered, and through the workspace if `is_staged`.
///
/// # Safety
/// As for [`run::copy`](super::run::copy), with one type.
#[inline(never)]
pub(super) unsafe fn copy_grids(
    dst: RawOperand<'_>,
    src: RawOperand<'_>,
    mut workspace: Workspace,
    is_staged: bool,
) {
    let (mut len, cached) = (src.grid.byte_len(), src.span.is_cached());
    let (dst, src) = (&mut of(dst), &mut of(src));
    // SAFETY: these are the next bytes of each side, and those that are staged fit the stage.
    unsafe {
        if !is_staged {
            return copy(dst, src, len, cached, workspace);
        }
        let room = workspace.len.min(STAGE);
        let stage = workspace.take(room);
        while len != 0 {
            let staged = read_some(stage, src, len.min(room), cached, false);
            write(dst, stage, staged, workspace);
            len -= staged;
        }
    }
}

/// # Safety
/// The next `len` bytes of `src` are readable, with the gaps between them in its span. Those of
/// `dst` are writable. The two and the workspace are disjoint.
#[inline(never)]
unsafe fn copy(dst: &mut Stream, src: &mut Stream, len: usize, cached: bool, workspace: Workspace) {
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
/// As for [`copy`].
#[inline(never)]
pub(super) unsafe fn read(dst: usize, src: &mut Stream, len: usize, cached: bool) {
    let may_read_gaps = src.inner().unpadded().is_some();
    for run in Runs::new(src, Flat(dst), len) {
        // SAFETY: the run pairs accessible, disjoint bytes, and only padding is outside the span.
        unsafe { copy_run(&run, may_read_gaps, cached, Workspace::NONE) };
    }
}

/// [`read`]s over half of `limit` bytes, and returns how many. Unless `exact`, it stops early to keep to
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
    // SAFETY: the bytes are accessible. A run's rows are in one piece, so its gaps are in the span.
    unsafe {
        let Some(Run { src, dst, len, count }) =
            (!exact).then(|| src.take_units(addr, dst, limit)).flatten()
        else {
            read(dst, src, limit, cached);
            return limit;
        };
        arch::copy_spaced(dst, src, len, count, cached);
        len * count
    }
}

/// Copies adjacent bytes to the next `len` of `dst`.
///
/// # Safety
/// As for [`copy`].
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

//! Turns runs into calls of the copy kernels, for spans, tensors and the software DMA engine.
#![expect(unsafe_code)]

use super::Chain;
use crate::arch::{self, ReadAhead};
use crate::layout::{Flat, Runs, Side};
use crate::rows::Run;

/// Copies a run with the best kernel for its shape. `cached` says that the source is in DDR, and so
/// worth prefetching.
///
/// # Safety
/// The run's source is readable, its destination is writable, and no byte is in both.
#[inline(always)]
pub(crate) unsafe fn copy_run(run: Run, cached: bool) {
    debug_assert!(run.is_copyable(), "{run:x?} is empty, wraps or overlaps itself");
    let Run { src, dst, len, count } = run;
    // SAFETY: the rows are accessible and disjoint, and a run is never empty.
    unsafe {
        if count == 1 {
            arch::copy(dst.addr, src.addr, len, cached);
        } else if !arch::copy_elements(dst, src, len, count) {
            arch::copy_rows(dst, src, len, count, cached);
        }
    }
}

/// Copies every run. `ahead` prefetches across single rows that are too short to do so themselves.
///
/// # Safety
/// As for [`copy_run`] and [`ReadAhead::read`], for each run.
#[inline(always)]
unsafe fn copy_runs(runs: Runs<impl Side, impl Side>, mut ahead: ReadAhead, cached: bool) {
    for run in runs {
        if run.count == 1 {
            // SAFETY: the caller vouches for `ahead`.
            unsafe { ahead.read(run.src.addr, run.len) };
        }
        // SAFETY: the run is accessible, and its sides are disjoint.
        unsafe { copy_run(run, cached) };
    }
}

/// Copies `len` bytes between two buffers. Sides with no padding get a tighter loop.
///
/// # Safety
/// The next `len` bytes of `src` are readable, those of `dst` writable, and they are disjoint.
#[inline(never)]
pub(crate) unsafe fn copy_chains(dst: &Chain, src: &Chain, len: usize, cached: bool) {
    // Cached memory is one block, so what follows its first byte is worth fetching.
    let ahead = ReadAhead::new(src.addr(), if cached { len } else { 0 });
    // SAFETY: each loop pairs the same `len` accessible, disjoint bytes.
    unsafe {
        match (src.unpadded(), dst.unpadded()) {
            (Some(_), Some(dst)) if len <= src.contiguous() => {
                copy_unpadded(Runs::new(Flat(src.addr()), dst, len), ahead, cached);
            }
            (Some(src), Some(dst)) => copy_unpadded(Runs::new(src, dst, len), ahead, cached),
            _ => copy_padded(dst, src, len, ahead, cached),
        }
    }
}

/// Out of line, so that the other cases of [`copy_chains`] do not save its registers.
///
/// # Safety
/// As for [`copy_chains`].
#[inline(never)]
unsafe fn copy_padded(dst: &Chain, src: &Chain, len: usize, ahead: ReadAhead, cached: bool) {
    // SAFETY: the runs pair accessible, disjoint bytes.
    unsafe { copy_runs(Runs::new(*src, *dst, len), ahead, cached) }
}

/// # Safety
/// As for [`copy_runs`]; neither side repeats.
#[inline(always)]
unsafe fn copy_unpadded(runs: Runs<impl Side, impl Side>, ahead: ReadAhead, cached: bool) {
    let runs = runs.map(|run| (run.dst.addr, run.src.addr, run.len));
    // SAFETY: each run is one accessible row, and how many there are depends on memory.
    unsafe { arch::copy_each(runs, ahead, cached) }
}

//! Copies and conversions between two streams of elements that run forwards, over any segments.
#![expect(unsafe_code)]

use super::ElementType;
use crate::arch::{self, Converter, ReadAhead, STAGE, Stage};
use crate::buffer::{Chain, RawOperand};
use crate::layout::{Flat, Runs, Side, Strided};
use crate::rows::Run;

/// The fewest adjacent bytes that are worth a call of a kernel to themselves. Shorter pieces are
/// collected in a stage.
const LONG_PIECE: usize = STAGE / 4;

/// The most bytes to convert before prefetching again.
const WINDOW: usize = 8192;

/// How elements get from one tensor to another.
pub(super) struct Transfer {
    pub(super) to: ElementType,
    pub(super) from: ElementType,
    /// Whether the source is worth prefetching.
    pub(super) cached: bool,
}

impl Transfer {
    #[inline]
    pub(super) fn new(dst: RawOperand<'_>, src: RawOperand<'_>) -> Self {
        Self { to: dst.grid.element, from: src.grid.element, cached: src.span.is_cached() }
    }

    /// # Safety
    /// The next `count` elements of `src` are readable, with the gaps between them in its span.
    /// Those of `dst` are writable, and none overlaps another.
    #[inline]
    pub(super) unsafe fn run(
        &self,
        dst: &mut Strided<Chain>,
        src: &mut Strided<Chain>,
        count: usize,
    ) {
        // SAFETY: the elements are accessible and disjoint.
        unsafe {
            if self.to == self.from {
                copy(dst, src, count * self.to.size(), self.cached);
            } else {
                self.convert(dst, src, count);
            }
        }
    }

    /// Converts adjacent elements in place on each side that has them, and through a stage on a
    /// side that has gaps, or an element that is cut or that the kernel cannot address.
    ///
    /// # Safety
    /// As for [`run`](Self::run); the two types differ.
    #[inline(never)]
    unsafe fn convert(&self, dst: &mut Strided<Chain>, src: &mut Strided<Chain>, mut left: usize) {
        let Self { to, from, cached } = *self;
        let (to_log2, from_log2) = (to.size_log2(), from.size_log2());
        let converter = Converter::new(to, from);
        let (mut before, mut after) = (<Stage>::new(), <Stage>::new());
        let (before, after) = (before.addr(), after.addr());
        while left != 0 {
            // Where the kernel finds a side, and how many elements it can have there.
            let locate = |side: &mut Strided<Chain>, element: ElementType, log2: u32, stage| {
                let (addr, bytes) = side.piece();
                let is_long = bytes >= (left << log2).min(LONG_PIECE);
                match is_long && converter.can_address(addr, element) {
                    true => (addr, bytes >> log2),
                    false => (stage, STAGE >> log2),
                }
            };
            let (target, room) = locate(dst, to, to_log2, after);
            let (source, ready) = locate(src, from, from_log2, before);
            let count = left.min(room).min(ready);
            // SAFETY: each side has `count` more elements, adjacent at its address or in its stage.
            unsafe {
                if source == before {
                    read(before, src, count << from_log2, cached);
                } else {
                    src.advance(count << from_log2);
                }
                self.convert_adjacent(
                    &converter,
                    target,
                    source,
                    count,
                    cached && source != before,
                );
                if target == after {
                    write(dst, after, count << to_log2);
                } else {
                    dst.advance(count << to_log2);
                }
            }
            left -= count;
        }
    }

    /// Converts a window at a time, and if `cached`, asks for the next one first.
    ///
    /// # Safety
    /// As for [`Converter::run`].
    #[inline(always)]
    pub(super) unsafe fn convert_adjacent(
        &self,
        converter: &Converter,
        mut dst: usize,
        mut src: usize,
        mut left: usize,
        cached: bool,
    ) {
        let (to_log2, from_log2) = (self.to.size_log2(), self.from.size_log2());
        let window = if cached { WINDOW >> from_log2 } else { usize::MAX };
        if left > window {
            arch::fetch(src, WINDOW);
        }
        while left != 0 {
            let count = left.min(window);
            left -= count;
            arch::fetch(src + (count << from_log2), left << from_log2);
            // SAFETY: these are some of the caller's elements.
            unsafe { converter.run(dst, src, count) };
            (dst, src) = (dst + (count << to_log2), src + (count << from_log2));
        }
    }
}

/// # Safety
/// The next `len` bytes of `src` are readable, with the gaps between them in its span. Those of
/// `dst` are writable, and none is in both.
#[inline(never)]
pub(super) unsafe fn copy(
    dst: &mut Strided<Chain>,
    src: &mut Strided<Chain>,
    len: usize,
    cached: bool,
) {
    // Only adjacent bytes are sure to be wanted.
    let (addr, adjacent) = src.piece();
    let mut ahead = ReadAhead::new(addr, if cached { adjacent.min(len) } else { 0 });
    let is_borrowed = src.inner().stride() == src.inner().segment_len();
    for run in Runs::new(src, dst, len) {
        if run.count == 1 {
            ahead.read(run.src.addr, run.len);
        }
        // SAFETY: the run pairs accessible, disjoint bytes, and only padding is outside the span.
        unsafe { copy_run(&run, is_borrowed, cached) };
    }
}

/// Copies the next `len` bytes of `src` to adjacent ones.
///
/// # Safety
/// As for [`copy`].
#[inline(never)]
pub(super) unsafe fn read(dst: usize, src: &mut Strided<Chain>, len: usize, cached: bool) {
    let is_borrowed = src.inner().stride() == src.inner().segment_len();
    // SAFETY: each run pairs accessible, disjoint bytes, and only padding is outside the span.
    Runs::new(src, Flat(dst), len).for_each(|run| unsafe { copy_run(&run, is_borrowed, cached) });
}

/// Copies adjacent bytes to the next `len` of `dst`.
///
/// # Safety
/// As for [`copy`].
#[inline(never)]
pub(super) unsafe fn write(dst: &mut Strided<Chain>, src: usize, len: usize) {
    // SAFETY: each run pairs accessible, disjoint bytes, and its source has no gaps.
    Runs::new(Flat(src), dst, len).for_each(|run| unsafe { copy_run(&run, true, false) });
}

/// # Safety
/// As for [`crate::buffer::copy_run`]; if `may_read_gaps`, so are the bytes between source rows.
#[inline(always)]
unsafe fn copy_run(run: &Run, may_read_gaps: bool, cached: bool) {
    // SAFETY: the rows are accessible and disjoint, and the gaps are readable where they are read.
    unsafe {
        if run.count != 1 && may_read_gaps {
            arch::copy_spaced(run.dst, run.src, run.len, run.count, cached);
        } else {
            crate::buffer::copy_run(*run, cached);
        }
    }
}

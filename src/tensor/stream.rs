//! Copies and conversions between two streams of elements that run forwards, over any segments.
#![expect(unsafe_code)]

use super::ElementType;
use crate::arch::{self, Converter, ReadAhead, STAGE, Stage};
use crate::buffer::{Chain, RawOperand};
use crate::layout::{Flat, Runs, Side, Strided};
use crate::rows::Run;

/// The fewest adjacent bytes that are worth a call of a kernel to themselves. Shorter pieces are
/// collected in a stage.
pub(super) const LONG_PIECE: usize = STAGE / 4;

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
        // Threads' stacks are small, so the sides share one stage. A side in one piece needs none.
        let is_direct = |side: &mut Strided<Chain>, element: ElementType| {
            let (addr, bytes) = side.piece();
            bytes >= left << element.size_log2() && converter.can_address(addr, element)
        };
        let cut = if left == 0 || is_direct(dst, to) {
            STAGE
        } else if is_direct(src, from) {
            0
        } else {
            STAGE / 2
        };
        let mut stage = <Stage>::new();
        let (before, after) = ((stage.addr(), cut), (stage.addr() + cut, STAGE - cut));
        let (mut target, mut source) = (Stretch::NONE, Stretch::NONE);
        while left != 0 {
            // SAFETY: `target` has room for its elements, and `source` has its own ready.
            unsafe {
                if target.left == 0 {
                    target = Stretch::next(dst, left << to_log2, after, to, &converter);
                }
                if source.left == 0 {
                    source = Stretch::next(src, left << from_log2, before, from, &converter);
                    source.load(src, cached);
                }
                let count = (target.left >> to_log2).min(source.left >> from_log2);
                let cached = cached && matches!(source.route, Route::Direct);
                self.convert_adjacent(&converter, target.addr, source.addr, count, cached);
                target.pass(count << to_log2);
                source.pass(count << from_log2);
                left -= count;
                if target.left == 0 {
                    target.store(dst, after.0);
                }
            }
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
        let window = WINDOW >> from_log2;
        // SAFETY: each call is given the next of the caller's elements, or none to prefetch.
        unsafe {
            if cached && left > window {
                arch::fetch_first(src, left << from_log2);
                while left > window {
                    converter.run(dst, src, window);
                    (dst, src, left) = (dst + (window << to_log2), src + WINDOW, left - window);
                    arch::fetch(src.wrapping_add(WINDOW), left.saturating_sub(window) << from_log2);
                }
            }
            converter.run(dst, src, left);
        }
    }
}

/// Adjacent elements for a kernel: some of a side's own, or a stage that stands in for them.
struct Stretch {
    addr: usize,
    /// The bytes that the kernel has yet to pass.
    left: usize,
    route: Route,
}

/// How the bytes of a [`Stretch`] get to or from their side.
enum Route {
    /// They are the side's own.
    Direct,
    /// By one run, whose source is the side.
    Rows(Run),
    /// They are the next bytes of the side, which has yet to move past them.
    Stream,
}

impl Stretch {
    const NONE: Self = Self { addr: 0, left: 0, route: Route::Direct };

    /// The first of the `len` bytes that `side` has left, which are whole elements. `stage` is an
    /// address and a length, which is 0 only if the side needs none.
    #[inline(always)]
    fn next(
        side: &mut Strided<Chain>,
        len: usize,
        stage: (usize, usize),
        element: ElementType,
        converter: &Converter,
    ) -> Self {
        let (addr, bytes) = side.piece();
        if bytes >= len.min(LONG_PIECE) && converter.can_address(addr, element) {
            let left = bytes.min(len) & element.size().wrapping_neg();
            side.advance(left);
            return Self { addr, left, route: Route::Direct };
        }
        Self::staged(side, addr, len, stage)
    }

    /// As [`next`](Self::next), but always in the stage. The side's piece is at `addr`.
    #[inline(always)]
    fn staged(
        side: &mut Strided<Chain>,
        addr: usize,
        len: usize,
        (stage, room): (usize, usize),
    ) -> Self {
        match side.take_units(addr, stage, len.min(room)) {
            Some(run) => Self { addr: stage, left: run.len * run.count, route: Route::Rows(run) },
            None => Self { addr: stage, left: len.min(room), route: Route::Stream },
        }
    }

    #[inline(always)]
    fn pass(&mut self, len: usize) {
        (self.addr, self.left) = (self.addr + len, self.left - len);
    }

    /// Fills a stretch that has just been made from `side`.
    ///
    /// # Safety
    /// As for [`read`].
    #[inline(always)]
    unsafe fn load(&self, side: &mut Strided<Chain>, cached: bool) {
        // SAFETY: the bytes are readable. A run's rows are in one piece, so its gaps are in the span.
        unsafe {
            match self.route {
                Route::Direct => {}
                Route::Rows(Run { src, dst, len, count }) => {
                    arch::copy_spaced(dst, src, len, count, cached)
                }
                Route::Stream => read(self.addr, side, self.left, cached),
            }
        }
    }

    /// Sends a stretch that has all been passed from `stage` to the `side` that it was made from.
    ///
    /// # Safety
    /// As for [`write()`].
    #[inline(always)]
    unsafe fn store(&self, side: &mut Strided<Chain>, stage: usize) {
        // SAFETY: the bytes are writable, and the stage holds them.
        unsafe {
            match self.route {
                Route::Direct => {}
                Route::Rows(Run { src, dst, len, count }) => {
                    arch::copy_spaced(src, dst, len, count, false)
                }
                Route::Stream => write(side, stage, self.addr - stage),
            }
        }
    }
}

/// [`copy`] by way of a stage, so that the runs of one side are not cut by the other's segments.
///
/// # Safety
/// As for that.
#[inline(never)]
pub(super) unsafe fn copy_staged(
    dst: &mut Strided<Chain>,
    src: &mut Strided<Chain>,
    mut len: usize,
    cached: bool,
) {
    let mut stage = <Stage>::new();
    while len != 0 {
        let (addr, _) = src.piece();
        let stretch = Stretch::staged(src, addr, len, (stage.addr(), STAGE));
        // SAFETY: these are the next bytes of each side, and they fit the stage.
        unsafe {
            stretch.load(src, cached);
            write(dst, stretch.addr, stretch.left);
        }
        len -= stretch.left;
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
            // SAFETY: `ahead` covers the source's first bytes.
            unsafe { ahead.read(run.src.addr, run.len) };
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

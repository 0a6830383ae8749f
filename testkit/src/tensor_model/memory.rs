//! Spans of every kind of layout, each at one end of its area, with a watch on the bytes around them.

use alloc::{vec, vec::Vec};
use core::alloc::GlobalAlloc;
use core::ops::Range;
use core::ptr;

use vtcm::tensor::WORKSPACE_BYTES;
use vtcm::{Buffer, Layout, Pool, Scope, Slot, Span};

const UNTOUCHED: u8 = 0xCC;
const VECTOR: usize = 128;
/// The bytes that are watched beside a buffer.
const MARGIN: usize = 2048;

/// The choices that make a case. They are all zero, the simplest, once the draws run out.
pub struct Case<'a> {
    pub draws: &'a mut dyn Iterator<Item = u32>,
    /// For the destination and the source. Each has 256 KiB, and is aligned to 2 KiB.
    pub areas: [&'a mut [u8]; 2],
    /// Whether each area lies between unmapped pages. A span then touches one of them.
    pub is_guarded: bool,
    pub heap: &'static (dyn GlobalAlloc + Sync),
}

/// How to lay out a span.
#[derive(Debug)]
struct Plan {
    layout: Layout,
    scope: Scope,
    scattered: bool,
    /// Whether the span ends with its area, or else starts with it.
    at_end: bool,
    /// The bytes of the buffer before the span.
    skew: usize,
}

impl Case<'_> {
    pub fn below(&mut self, bound: usize) -> usize {
        self.draws.next().unwrap_or(0) as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn noise(&mut self, len: usize) -> Vec<u8> {
        let seed = self.draws.next().unwrap_or(0) | 1;
        let xorshift = |state: &mut u32, _| {
            *state ^= *state << 13;
            *state ^= *state >> 17;
            *state ^= *state << 5;
            Some((*state >> 8) as u8)
        };
        (0..len).scan(seed, xorshift).collect()
    }

    fn plan(&mut self, len: usize) -> Plan {
        let (at_end, skew) = (self.below(2) == 1, self.pick(&[0, 0, 0, 0, 1, 4, 8, 70]));
        let segment_len = match self.below(6) {
            0 | 1 if at_end => len.max(1).next_multiple_of(VECTOR),
            0 | 1 => skew + len.max(1),
            2 => 2048,
            3 => 8 * (len / 800 + 1 + self.below(64)),
            _ => len / 100 + 1 + self.below(if len < 1000 { 20 } else { 700 }),
        };
        let slack = len.next_multiple_of(segment_len) - len;
        // At the end, the span is flush with the buffer, or starts on a vector and ends in the last.
        let skew = match at_end {
            true if segment_len % VECTOR == 0 && self.below(2) == 0 => slack - slack % VECTOR,
            true => slack,
            false => skew % segment_len,
        };
        let layout = Layout::segmented((skew + len).div_ceil(segment_len).max(1), segment_len);
        let layout = layout.unwrap().align_to(self.pick(&[128, 128, 8, 1])).unwrap();
        let scope = self.pick(&[Scope::Vtcm, Scope::Ddr]);
        Plan { layout, scope, scattered: self.below(3) != 0 && scope == Scope::Vtcm, at_end, skew }
    }

    /// As [`run`](Self::run). It runs `work` twice: with no workspace, and with one of some size, which
    /// must give the same bytes and not be overrun.
    pub fn run_with(
        &mut self,
        dst: &[u8],
        src: &[u8],
        work: impl Fn(&mut Span, &Span, &mut [u8]),
    ) -> Vec<u8> {
        let any = self.below(WORKSPACE_BYTES);
        // The routes change at about these sizes.
        let edge = self.pick(&[1280, 3200, 4096, 4736, 5248, 9344, 18_560])
            + self.below(3 * VECTOR)
            - VECTOR;
        let len = self.pick(&[WORKSPACE_BYTES, edge, edge, any, any / 8]);
        let (mut bytes, start) = (vec![UNTOUCHED; len + 3 * VECTOR], VECTOR + self.below(VECTOR));
        let found = self.run(dst, src, |to, from| {
            work(to, from, &mut []);
            let mut results = [vec![0; dst.len()], vec![0; dst.len()]];
            to.copy_to_slice(&mut results[0]).unwrap();
            to.copy_from_slice(dst).unwrap();
            work(to, from, &mut bytes[start..][..len]);
            to.copy_to_slice(&mut results[1]).unwrap();
            let wrong = || results[0].iter().zip(&results[1]).position(|(a, b)| a != b);
            assert!(results[0] == results[1], "a workspace of {len} B changed byte {:?}", wrong());
        });
        let mut beside = bytes[..start].iter().chain(&bytes[start + len..]);
        assert!(beside.all(|&byte| byte == UNTOUCHED), "a workspace of {len} B was overrun");
        found
    }

    /// Runs `work` on spans that hold `dst` and `src`, and returns what the first holds afterwards.
    /// Panics if any other byte has changed.
    pub fn run(&mut self, dst: &[u8], src: &[u8], work: impl FnOnce(&mut Span, &Span)) -> Vec<u8> {
        let (dst_plan, src_plan) = (self.plan(dst.len()), self.plan(src.len()));
        let ([dst_area, src_area], gap) = (&mut self.areas, MARGIN * usize::from(!self.is_guarded));
        let mut result = Vec::new();
        let source = with_span(src_area, gap, &src_plan, src, |src| {
            result = with_span(dst_area, gap, &dst_plan, dst, |dst| work(dst, src));
        });
        assert!(source == src, "the source changed");
        result
    }
}

impl Plan {
    fn stride(&self) -> usize {
        self.layout.segment_len().next_multiple_of(self.layout.align())
    }

    /// The bytes of a block that is kept between two holes.
    fn blocker_len(&self) -> usize {
        self.stride().next_multiple_of(VECTOR)
    }

    /// The least region that holds the buffer, so that the buffer reaches both of its ends.
    fn region_len(&self) -> usize {
        let (segments, blocker) = (self.layout.segment_count(), self.blocker_len());
        if !self.scattered {
            return (segments * self.stride()).next_multiple_of(VECTOR);
        }
        // A hole is as long as two blockers.
        let per_hole = 2 * blocker / self.stride();
        let full_holes = (segments - 1) / per_hole;
        let rest = (segments - full_holes * per_hole) * self.stride();
        full_holes * 3 * blocker + rest.next_multiple_of(blocker)
    }
}

/// A heap for one DDR buffer, which takes the whole of it.
struct OneBlock(Range<usize>);

// SAFETY: the block is exposed and unused, and it is checked against the one layout that is asked for.
unsafe impl GlobalAlloc for OneBlock {
    unsafe fn alloc(&self, layout: core::alloc::Layout) -> *mut u8 {
        let fits = layout.size() <= self.0.len() && self.0.start.is_multiple_of(layout.align());
        if fits { ptr::with_exposed_provenance_mut(self.0.start) } else { ptr::null_mut() }
    }

    unsafe fn dealloc(&self, _: *mut u8, _: core::alloc::Layout) {}
}

/// The buffer is `gap` bytes from its end of the `area`.
fn with_span(
    area: &mut [u8],
    gap: usize,
    plan: &Plan,
    bytes: &[u8],
    work: impl FnOnce(&mut Span),
) -> Vec<u8> {
    let watched_len = gap + plan.region_len() + MARGIN;
    let (first, start) = if plan.at_end { (area.len() - watched_len, MARGIN) } else { (0, gap) };
    let watched = &mut area[first..][..watched_len];
    watched.fill(UNTOUCHED);
    let region = &mut watched[start..][..plan.region_len()];
    let base = region.as_mut_ptr().expose_provenance();
    let (heap, mut unused) = (OneBlock(base..base + region.len()), [0; 2 * VECTOR]);

    let mut slots = vec![Slot::EMPTY; 4 * plan.layout.segment_count() + 8];
    let vtcm = if plan.scope == Scope::Ddr { &mut unused } else { region };
    let pool = Pool::new(vtcm, &mut slots).unwrap().with_ddr(&heap);
    let (mut blockers, blocker) = (Vec::new(), Layout::flat(plan.blocker_len()).unwrap());
    while let Some(block) = plan.scattered.then(|| pool.alloc(blocker).ok()).flatten() {
        blockers.push(block);
    }
    let offset = |block: &Buffer<'_>| block.as_slice().unwrap().as_ptr().addr() - base;
    blockers.retain(|block| offset(block) / plan.blocker_len() % 3 == 2);

    let mut buffer = pool.alloc_in(plan.scope, plan.layout).unwrap();
    let range = plan.skew..plan.skew + bytes.len();
    buffer.fill(UNTOUCHED).unwrap();
    buffer.write_at(plan.skew, bytes).unwrap();
    let mut span = buffer.view_mut(range.clone()).unwrap();
    assert_is_at_its_end(&span, plan, &heap.0);
    work(&mut span);

    let mut result = vec![0; bytes.len()];
    buffer.read_at(plan.skew, &mut result).unwrap();
    buffer.view_mut(range).unwrap().fill(UNTOUCHED).unwrap();
    let untouched = |bytes: &[u8]| bytes.iter().fold(0, |bad, byte| bad | byte ^ UNTOUCHED) == 0;
    assert!(buffer.pieces().unwrap().all(untouched), "a byte beside the span changed");
    drop((buffer, blockers));
    if plan.scope == Scope::Ddr {
        // The pool zeroed its padding.
        let padding = &mut watched[start..][..plan.region_len()];
        padding.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = UNTOUCHED);
    }
    assert!(untouched(watched), "padding or a neighbour changed");
    result
}

/// The span has a byte in the first or last vector of its region, but for a segment's padding.
fn assert_is_at_its_end(span: &Span, plan: &Plan, region: &Range<usize>) {
    let distance = |piece: &[u8]| match plan.at_end {
        true => region.end - piece.as_ptr_range().end.addr(),
        false => piece.as_ptr().addr() - region.start,
    };
    // Segments that are closer than a vector may leave part of a hole unused.
    let is_loose = plan.scattered && plan.stride() != plan.blocker_len();
    let most = if plan.layout.align() == VECTOR { VECTOR } else { VECTOR + plan.layout.align() };
    let least =
        span.pieces().unwrap().map(distance).min().filter(|_| !is_loose && !span.is_empty());
    assert!(least.unwrap_or(0) < most, "the span is {least:?} B from its end: {plan:?}");
}

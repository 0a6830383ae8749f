//! Spans of every kind of layout, with a watch on all the bytes around them.

use alloc::{vec, vec::Vec};
use core::alloc::GlobalAlloc;

use vtcm::{Buffer, Layout, Pool, Scope, Slot, Span};

const UNTOUCHED: u8 = 0xCC;

/// The choices that make a case. They are all zero, the simplest, once the draws run out.
pub struct Case<'a> {
    pub draws: &'a mut dyn Iterator<Item = u32>,
    /// At least 512 KiB.
    pub scratchpad: &'a mut [u8],
    pub heap: &'static (dyn GlobalAlloc + Sync),
}

/// How to lay out a span.
struct Plan {
    layout: Layout,
    scope: Scope,
    scattered: bool,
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
        let skew = self.pick(&[0, 0, 0, 0, 1, 4, 8, 70]);
        let len = (skew + len).max(1);
        let segment_len = match self.below(6) {
            0 | 1 => len,
            2 => 2048,
            3 => 8 * (len / 800 + 1 + self.below(64)),
            _ => len / 100 + 1 + self.below(if len < 1000 { 20 } else { 700 }),
        };
        let layout = Layout::segmented(len.div_ceil(segment_len), segment_len).unwrap();
        let layout = layout.align_to(self.pick(&[128, 128, 8, 1])).unwrap();
        let scope = self.pick(&[Scope::Vtcm, Scope::Vtcm, Scope::Ddr]);
        Plan { layout, scope, scattered: self.below(2) == 1, skew }
    }

    /// Runs `work` on spans that hold `dst` and `src`, and returns what the first holds afterwards.
    /// Panics if any other byte has changed.
    pub fn run(&mut self, dst: &[u8], src: &[u8], work: impl FnOnce(&mut Span, &Span)) -> Vec<u8> {
        let (dst_plan, src_plan) = (self.plan(dst.len()), self.plan(src.len()));
        let (dst_region, src_region) = self.scratchpad.split_at_mut(256 << 10);
        let heap = self.heap;
        let mut result = Vec::new();
        let source = with_span(src_region, heap, &src_plan, src, |src| {
            result = with_span(dst_region, heap, &dst_plan, dst, |dst| work(dst, src));
        });
        assert!(source == src, "the source changed");
        result
    }
}

fn with_span(
    region: &mut [u8],
    heap: &(dyn GlobalAlloc + Sync),
    plan: &Plan,
    bytes: &[u8],
    work: impl FnOnce(&mut Span),
) -> Vec<u8> {
    let (segments, room) =
        (plan.layout.segment_count(), plan.layout.segment_len().next_multiple_of(128));
    let region = &mut region[..(2 * segments + 1).min(segments * 3 / 2 + 3) * room];
    region.fill(UNTOUCHED);
    let (base, mut slots) = (region.as_ptr().addr(), vec![Slot::EMPTY; 4 * segments + 8]);
    let pool = Pool::new(region, &mut slots).unwrap().with_ddr(heap);
    // Holes of two segments each.
    let mut blockers = Vec::new();
    while let (true, Ok(block)) = (plan.scattered, pool.alloc(Layout::flat(room).unwrap())) {
        blockers.push(block);
    }
    let addr = |bytes: &[u8]| bytes.as_ptr().addr().wrapping_sub(base);
    blockers.retain(|block: &Buffer<'_>| addr(block.as_slice().unwrap()) / room % 3 == 2);

    let mut buffer = pool.alloc_in(plan.scope, plan.layout).unwrap();
    let range = plan.skew..plan.skew + bytes.len();
    buffer.fill(UNTOUCHED).unwrap();
    buffer.write_at(plan.skew, bytes).unwrap();
    work(&mut buffer.view_mut(range.clone()).unwrap());

    let mut result = vec![0; bytes.len()];
    buffer.read_at(plan.skew, &mut result).unwrap();
    buffer.view_mut(range).unwrap().fill(UNTOUCHED).unwrap();
    let untouched = |bytes: &[u8]| bytes.iter().fold(0, |bad, byte| bad | byte ^ UNTOUCHED) == 0;
    assert!(buffer.pieces().unwrap().all(untouched), "a byte beside the span changed");
    drop((buffer, blockers));
    assert!(untouched(region), "padding or a neighbour changed");
    result
}

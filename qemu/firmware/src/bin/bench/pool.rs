//! Allocating and freeing, beside other embedded allocators.

use alloc::{format, vec, vec::Vec};
use core::mem::{self, ManuallyDrop};

use vtcm::{Layout, Pool, Slot};
use vtcm_testkit::heaps::{self, GRANULE, Heap, Request};

use crate::harness::{Case, Rng, count_packets};

/// The calls that are counted, after as many that are not.
const STEPS: usize = 20_000;

/// Random requests up to `largest`. While `is_full(blocks, bytes)`, a random block is freed instead.
#[derive(Clone, Copy)]
struct Churn<F> {
    largest: usize,
    is_full: F,
}

#[derive(Default)]
struct Tally {
    calls: u32,
    packets: u32,
    worst: u32,
}

impl Tally {
    fn add(&mut self, packets: u32) {
        self.calls += 1;
        self.packets += packets;
        self.worst = self.worst.max(packets);
    }

    fn mean_in_tenths(&self) -> u32 {
        (u64::from(self.packets) * 10 / u64::from(self.calls)) as u32
    }
}

impl<F: Fn(usize, usize) -> bool> Churn<F> {
    /// Returns the mean packets to allocate plus the mean to free, and the most in one call. A
    /// refusal is not counted, and a block is freed in its place.
    fn run<H: Heap>(&self, mut heap: H) -> (u32, u32) {
        let (heap, mut rng) = (&mut heap, Rng::new(1));
        let (mut live, mut bytes) = (Vec::new(), 0);
        let (mut allocs, mut frees) = (Tally::default(), Tally::default());
        let (mut steps, mut refused) = (0, false);
        while steps < 2 * STEPS {
            let counted = steps >= STEPS;
            if mem::take(&mut refused) || (self.is_full)(live.len(), bytes) {
                let (block, request): (_, Request) = live.swap_remove(rng.below(live.len()));
                let packets = counted_free(heap, block, request);
                counted.then(|| frees.add(packets));
                bytes -= request.size;
                steps += 1;
            } else {
                let request = Request::random(&mut rng, self.largest);
                let (packets, block) = counted_alloc(heap, request);
                let Some(block) = block else {
                    refused = true;
                    continue;
                };
                counted.then(|| allocs.add(packets));
                live.push((block, request));
                bytes += request.size;
                // The first filling is not part of the warming up.
                steps += usize::from(steps > 0);
            }
        }
        live.sort_by_key(|(block, _)| H::address(block));
        let mut end = 0;
        for (block, request) in &live {
            assert!(H::address(block) >= end && H::address(block).is_multiple_of(request.align));
            end = H::address(block) + request.size;
        }
        let mean = (allocs.mean_in_tenths() + frees.mean_in_tenths() + 5) / 10;
        (mean, allocs.worst.max(frees.worst))
    }

    fn run_all(&self, vtcm: &mut [u8]) -> [(&'static str, (u32, u32)); 5] {
        [
            ("vtcm", with_pool(vtcm, |pool| self.run(pool))),
            ("rlsf", self.run(heaps::rlsf(vtcm))),
            ("TlsfHeap", self.run(heaps::tlsf_heap(vtcm))),
            ("talc", self.run(heaps::talc(vtcm))),
            ("LlffHeap", self.run(heaps::llff_heap(vtcm))),
        ]
    }
}

// One call site for each heap, so that the compiler treats every case alike.
#[inline(never)]
fn counted_alloc<H: Heap>(heap: &mut H, request: Request) -> (u32, Option<H::Block>) {
    count_packets(move || heap.alloc(request))
}

#[inline(never)]
fn counted_free<H: Heap>(heap: &mut H, block: H::Block, request: Request) -> u32 {
    let block = &mut *ManuallyDrop::new(block);
    // SAFETY: the block is the heap's answer to the request, and is not dropped.
    count_packets(move || unsafe { heap.free(block, request) }).0
}

fn with_pool<R>(vtcm: &mut [u8], work: impl FnOnce(&Pool) -> R) -> R {
    let mut slots = vec![Slot::EMPTY; 30_000];
    let pool = Pool::new(vtcm, &mut slots).unwrap();
    let result = work(&pool);
    pool.check().unwrap();
    assert_eq!(pool.stats().used, 0);
    result
}

fn seventy_percent_full(case: Case, vtcm: &mut [u8], largest: usize) {
    let limit = vtcm.len() / 10 * 7;
    let churn = Churn { largest, is_full: |_, bytes| bytes >= limit };
    for (peer, (mean, worst)) in churn.run_all(vtcm) {
        case.report(peer, mean);
        Case(&format!("{}/worst-call", case.0)).report(peer, worst);
    }
}

fn live_blocks(case: Case, vtcm: &mut [u8]) {
    for limit in [100, 1000, 10_000] {
        let churn = Churn { largest: 4 * GRANULE, is_full: |blocks, _| blocks >= limit };
        for (peer, (mean, _)) in churn.run_all(vtcm) {
            Case(&format!("{}/{limit}", case.0)).report(peer, mean);
        }
    }
}

/// The most packets in one call, with the last look off, while the pool is so full that many
/// requests are refused. Each request may have to stay within a `page`.
fn worst_when_full(case: Case, vtcm: &mut [u8], page: Option<usize>) {
    let (mut granted, mut refused) = (Tally::default(), Tally::default());
    for largest in [heaps::LARGE, heaps::SMALL] {
        with_pool(vtcm, |pool| {
            pool.set_last_look(false);
            let (mut rng, mut live) = (Rng::new(2), Vec::new());
            for _ in 0..STEPS {
                let Request { size, align } = Request::random(&mut rng, largest);
                let (packets, result) = count_packets(move || {
                    let layout = Layout::flat(size)?.align_to(align)?;
                    pool.alloc(if let Some(page) = page { layout.within(page)? } else { layout })
                });
                if result.is_ok() { &mut granted } else { &mut refused }.add(packets);
                match result {
                    Ok(buffer) => live.push(buffer),
                    Err(_) => drop(live.swap_remove(rng.below(live.len()))),
                }
            }
        });
    }
    assert!(refused.calls > 0);
    Case(&format!("{}/worst-grant", case.0)).report("vtcm", granted.worst);
    Case(&format!("{}/worst-refusal", case.0)).report("vtcm", refused.worst);
}

/// Reports the packets to allocate and free `segments` of `len`, which must take `extents` blocks.
fn round_trip(case: Case, pool: &Pool, (segments, len): (usize, usize), extents: usize) {
    let (alloc, buffer) = count_packets(move || pool.alloc(Layout::segmented(segments, len)?));
    let buffer = &mut *ManuallyDrop::new(buffer.unwrap());
    assert_eq!((buffer.segment_count(), buffer.pieces().unwrap().count()), (segments, extents));
    // SAFETY: the buffer is not used or dropped again.
    let (free, ()) = count_packets(move || unsafe { core::ptr::drop_in_place(buffer) });
    Case(&format!("{}/{segments}", case.0)).report("vtcm", alloc + free);
}

fn unfragmented(case: Case, vtcm: &mut [u8]) {
    for segments in [1, 512] {
        with_pool(vtcm, |pool| round_trip(case, pool, (segments, 2048), 1));
    }
}

/// One segment in each hole of a pool that is otherwise full.
fn scattered(case: Case, vtcm: &mut [u8]) {
    const LEN: usize = 2 * GRANULE;
    for holes in [10, 100, 1000, 10_000] {
        with_pool(&mut vtcm[..2 * holes * LEN], |pool| {
            let one = Layout::flat(LEN).unwrap();
            let mut blocks: Vec<_> = (0..2 * holes).map(|_| pool.alloc(one).unwrap()).collect();
            blocks.retain(|block| <&Pool>::address(block).is_multiple_of(2 * LEN));
            round_trip(case, pool, (holes, LEN), holes);
        });
    }
}

cases! {
    "alloc-large" => |case, vtcm| seventy_percent_full(case, vtcm, heaps::LARGE),
    "alloc-small" => |case, vtcm| seventy_percent_full(case, vtcm, heaps::SMALL),
    "alloc-full" => |case, vtcm| worst_when_full(case, vtcm, None),
    "alloc-paged" => |case, vtcm| worst_when_full(case, vtcm, Some(heaps::LARGE)),
    "alloc-live-blocks" => live_blocks,
    "alloc-segments" => unfragmented,
    "alloc-scattered" => scattered,
}

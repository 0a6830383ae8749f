//! How much of a region each allocator lets its user have: `cargo bench --bench occupancy`.
//!
//! The figures are seeded and repeat exactly. Name more traces after `--` to replay them too.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs, iter, mem};

use range_alloc::RangeAllocator;
use vtcm::{Pool, Slot};
use vtcm_trace::Trace;

use vtcm_testkit::Rng;
use vtcm_testkit::heaps::{self, GRANULE, Heap, Request};

const HEAPS: [&str; 6] = ["vtcm", "range-alloc", "rlsf", "TlsfHeap", "talc", "LlffHeap"];
const TILE: usize = 2048;
const VTCM: usize = 8 << 20;
const SEEDS: u64 = 20;

struct BestFit(RangeAllocator<usize>);

impl Heap for BestFit {
    type Block = Range<usize>;

    fn alloc(&mut self, request: Request) -> Option<Range<usize>> {
        self.0.allocate_range_aligned(request.size, request.align).ok()
    }

    unsafe fn free(&mut self, block: &mut Range<usize>, _: Request) {
        self.0.free_range(block.clone());
    }

    fn address(block: &Range<usize>) -> usize {
        block.start
    }
}

/// A heap that counts the bytes requested of it, and checks each block's alignment.
struct Counted<H: Heap> {
    heap: H,
    bytes: usize,
}

impl<H: Heap> Counted<H> {
    fn alloc(&mut self, request: Request) -> Option<(H::Block, Request)> {
        let block = self.heap.alloc(request)?;
        assert!(H::address(&block).is_multiple_of(request.align));
        self.bytes += request.size;
        Some((block, request))
    }

    fn free(&mut self, (block, request): (H::Block, Request)) {
        self.bytes -= request.size;
        // SAFETY: each workload has one heap, so `alloc` above made this pair, which ends here.
        unsafe { self.heap.free(&mut mem::ManuallyDrop::new(block), request) }
    }
}

enum Workload<'a> {
    /// Gives the number of aligned tiles that fit.
    Tiles,
    /// Allocates at 11 steps in 20 and else frees a random block. Gives the bytes held at the
    /// first refusal.
    Churn { largest: usize, seed: u64 },
    /// Gives the peak of live bytes, or `None` if a tensor is refused.
    Replay(&'a Trace),
}

impl Workload<'_> {
    fn run<H: Heap>(&self, heap: H) -> Option<usize> {
        let heap = &mut Counted { heap, bytes: 0 };
        match *self {
            Self::Tiles => {
                let tile = || heap.alloc(Request { size: TILE, align: TILE });
                Some(iter::from_fn(tile).collect::<Vec<_>>().len())
            }
            Self::Churn { largest, seed } => Some(churn(heap, largest, &mut Rng::new(seed))),
            Self::Replay(trace) => replay(heap, trace),
        }
    }

    fn run_on(&self, heap: &str, region: &mut [u8]) -> Option<usize> {
        match heap {
            "vtcm" => {
                let mut slots = vec![Slot::EMPTY; 20_000];
                self.run(&Pool::new(region, &mut slots).unwrap())
            }
            "range-alloc" => self.run(BestFit(RangeAllocator::new(0..region.len()))),
            "rlsf" => self.run(heaps::rlsf(region)),
            "TlsfHeap" => self.run(heaps::tlsf_heap(region)),
            "talc" => self.run(heaps::talc(region)),
            "LlffHeap" => self.run(heaps::llff_heap(region)),
            _ => unreachable!("{heap} is not in HEAPS"),
        }
    }
}

fn churn<H: Heap>(heap: &mut Counted<H>, largest: usize, rng: &mut Rng) -> usize {
    let mut live = Vec::new();
    loop {
        if rng.below(20) >= 11 && !live.is_empty() {
            heap.free(live.swap_remove(rng.below(live.len())));
        } else if let Some(block) = heap.alloc(Request::random(rng, largest)) {
            live.push(block);
        } else {
            return heap.bytes;
        }
    }
}

fn replay<H: Heap>(heap: &mut Counted<H>, trace: &Trace) -> Option<usize> {
    let mut rows: Vec<_> = trace.rows().iter().filter(|row| row.size > 0).collect();
    rows.sort_by_key(|row| row.lower);
    let (mut blocks, mut deaths, mut peak) =
        (Vec::<Option<_>>::new(), BinaryHeap::<Reverse<(u64, usize)>>::new(), 0);
    for row in rows {
        while let Some(&Reverse((upper, index))) = deaths.peek()
            && upper <= row.lower
        {
            deaths.pop();
            heap.free(Option::take(&mut blocks[index]).unwrap());
        }
        let size = (row.size as usize).next_multiple_of(GRANULE);
        deaths.push(Reverse((row.upper, blocks.len())));
        blocks.push(Some(heap.alloc(Request { size, align: GRANULE })?));
        peak = peak.max(heap.bytes);
    }
    Some(peak)
}

/// The trace's peak of live bytes, as a percentage of the least region that runs it. Regions grow
/// from the peak in steps of a thousandth.
fn occupancy_on(trace: &Trace, heap: &str, memory: &mut [u8]) -> f64 {
    let replay = Workload::Replay(trace);
    let peak = replay.run(BestFit(RangeAllocator::new(0..usize::MAX / 2))).unwrap();
    let lens = (0..).map(|step| (peak + peak / 1000 * step).next_multiple_of(GRANULE));
    let least = lens
        .take_while({
            let most = memory.len();
            move |&len| len <= most
        })
        .find(|&len| replay.run_on(heap, &mut memory[..len]).is_some());
    percent(peak, least.expect("the trace runs in 16 MiB"))
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole as f64
}

fn print_row(name: &str, cell: impl FnMut(&str) -> String) {
    println!("{name:40}{}", HEAPS.map(cell).map(|cell| format!("{cell:>12}")).concat());
}

fn trace_paths() -> Vec<PathBuf> {
    let shipped = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("traces")).unwrap();
    let shipped = shipped.map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = shipped.chain(env::args_os().skip(1).map(PathBuf::from)).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "csv"));
    paths.sort();
    paths
}

fn main() {
    let mut storage = vec![0; 2 * VTCM + TILE];
    let start = storage.as_ptr().align_offset(TILE);
    let memory = &mut storage[start..][..2 * VTCM];

    print_row("", str::to_owned);
    print_row("2 KiB tiles in 256 KiB", |heap| {
        Workload::Tiles.run_on(heap, &mut memory[..256 << 10]).unwrap().to_string()
    });
    for (name, largest) in [("large", heaps::LARGE), ("small", heaps::SMALL)] {
        print_row(&format!("% held at the first refusal, {name}"), |heap| {
            let held = |seed| Workload::Churn { largest, seed }.run_on(heap, &mut memory[..VTCM]);
            let held = (0..SEEDS).flat_map(held).sum();
            format!("{:.1}", percent(held, SEEDS as usize * VTCM))
        });
    }
    for path in trace_paths() {
        let name = path.file_stem().unwrap().to_string_lossy();
        let trace = Trace::parse(&name, &fs::read(&path).unwrap()).unwrap();
        print_row(&format!("% of least region, {name}"), |heap| {
            format!("{:.1}", occupancy_on(&trace, heap, memory))
        });
    }
}

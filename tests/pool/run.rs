//! Applies each operation to a pool and to its shadow, and compares them after every step.

use std::collections::BTreeMap;
use std::ops::Range;

use vtcm::{Buffer, Error, Pool};

use crate::shadow::{Request, Shadow};

/// How often each kind of outcome came up, so that a test can show what it covered.
pub type Outcomes = BTreeMap<&'static str, usize>;

struct Live<'pool> {
    buffer: Buffer<'pool>,
    segments: Vec<usize>,
    /// The start of each of its blocks.
    blocks: Vec<usize>,
}

pub struct Run<'pool> {
    pool: &'pool Pool<'pool>,
    shadow: Shadow,
    slots: usize,
    last_look: bool,
    live: Vec<Live<'pool>>,
    peak: usize,
    failures: usize,
}

fn addresses(buffer: &Buffer) -> Vec<usize> {
    buffer.segments().unwrap().map(|segment| segment.as_ptr().addr()).collect()
}

impl<'pool> Run<'pool> {
    pub fn new(pool: &'pool Pool<'pool>, shadow: Shadow, slots: usize, last_look: bool) -> Self {
        pool.set_last_look(last_look);
        Self { pool, shadow, slots, last_look, live: Vec::new(), peak: 0, failures: 0 }
    }

    pub fn buffers(&self) -> usize {
        self.live.len()
    }

    pub fn capacity_of(&self, index: usize) -> usize {
        self.live[index].buffer.capacity()
    }

    pub fn alloc(&mut self, asked: Request) -> &'static str {
        let request = asked.widened(self.shadow.granule);
        match self.pool.alloc(asked.layout()) {
            Ok(buffer) => self.accept(buffer, &request),
            Err(error) => self.judge_refusal(error, &request),
        }
    }

    pub fn free(&mut self, index: usize) -> &'static str {
        for start in self.live.swap_remove(index).blocks {
            self.shadow.used.remove(&start);
        }
        "freed"
    }

    pub fn shrink(&mut self, index: usize, len: usize) -> &'static str {
        let Live { buffer, segments, blocks } = &mut self.live[index];
        buffer.shrink_to(len).unwrap();
        segments.truncate(len.div_ceil(buffer.segment_len()).max(1));
        assert_eq!(addresses(buffer), *segments);
        let before = blocks.len();
        blocks.retain(|&start| {
            let block = start..self.shadow.used.remove(&start).unwrap();
            let last = segments.iter().filter(|segment| block.contains(segment)).max();
            let end = last.map(|last| last + buffer.segment_len());
            let end = end.map(|end| end.next_multiple_of(self.shadow.granule));
            end.inspect(|&end| self.shadow.take(start..end)).is_some()
        });
        if blocks.len() < before { "shrunk by whole blocks" } else { "shrunk in one block" }
    }

    pub fn compare(&mut self) {
        self.pool.check().unwrap();
        assert_eq!(self.walk(), self.shadow.blocks());
        let (stats, free) = (self.pool.stats(), self.shadow.free());
        let used = self.shadow.region.len() - free;
        self.peak = self.peak.max(used);
        assert_eq!((stats.capacity, stats.used, stats.free), (used + free, used, free));
        assert_eq!((stats.peak, stats.failures), (self.peak, self.failures));
        assert_eq!(
            (stats.buffers, stats.largest_hole),
            (self.buffers(), self.shadow.largest_hole())
        );
        assert_eq!((stats.slots, stats.slots_used), (self.slots, self.slots - self.spare_slots()));
    }

    fn spare_slots(&self) -> usize {
        self.slots - 1 - self.shadow.used.len()
    }

    fn walk(&self) -> Vec<(Range<usize>, bool)> {
        let base = self.shadow.region.start;
        self.pool.blocks().map(|b| (base + b.offset..base + b.offset + b.len, b.used)).collect()
    }

    /// Whether the pool must find one block for `request`.
    fn owes_one_block(&self, request: &Request) -> bool {
        // A bounded search may pass over holes that are within a bin's width of the worst case.
        let pages = if request.boundary.is_some() { 2 } else { 1 };
        let size = request.block_len().next_multiple_of(self.shadow.granule);
        let ample = pages * size + request.align;
        let unit = self.shadow.granule.max(self.shadow.region.len() >> 18);
        let obvious = self.shadow.largest_hole() > ample + ample / 32 + unit;
        (self.last_look || obvious) && self.shadow.one_hole_holds(request)
    }

    fn accept(&mut self, buffer: Buffer<'pool>, request: &Request) -> &'static str {
        let segments = addresses(&buffer);
        assert_eq!((segments.len(), buffer.segment_len()), (request.segments, request.len));
        assert!(segments.iter().all(|&address| request.allows_segment_at(address)), "{request:?}");
        let mut sorted = segments.clone();
        sorted.sort_unstable();
        assert!(sorted.windows(2).all(|pair| pair[0] + request.len <= pair[1]), "{request:?}");

        let is_new = |block: &Range<usize>| !self.shadow.used.contains_key(&block.start);
        let new = self.walk().into_iter().filter(|(block, used)| *used && is_new(block));
        let new: Vec<_> = new.map(|(block, _)| block).collect();
        assert!(new.len() == 1 || !self.owes_one_block(request), "{request:?} was scattered");
        let (mut rest, mut sequel) = (&sorted[..], None);
        for block in &new {
            let inside = rest.split_off(..rest.partition_point(|&at| at < block.end)).unwrap();
            let end = inside[0] + Request { segments: inside.len(), ..*request }.block_len();
            assert_eq!(*block, inside[0]..end.next_multiple_of(self.shadow.granule), "{request:?}");
            assert_ne!(sequel, Some(block.start), "{request:?} takes two slots for one run");
            sequel = Some(end - request.len + request.stride()).filter(|&next| next == block.end);
            self.shadow.take(block.clone());
        }
        assert_eq!(rest, [], "segments lie outside the new blocks");
        self.live.push(Live { buffer, segments, blocks: new.iter().map(|b| b.start).collect() });
        match (new.len(), request.boundary) {
            (1, None) => "one block",
            (1, Some(_)) => "one block within boundaries",
            (_, None) => "scattered",
            (_, Some(_)) => "scattered within boundaries",
        }
    }

    fn judge_refusal(&mut self, error: Error, request: &Request) -> &'static str {
        self.failures += 1;
        let round = |len: usize| len.next_multiple_of(self.shadow.granule);
        let least = round(request.block_len()).min(request.segments * round(request.len));
        let fits = self.shadow.all_holes_hold(request);
        if let Error::OutOfSlots { slots, .. } = error {
            let enough = if self.owes_one_block(request) { 1 } else { request.segments };
            assert!(slots == self.slots && self.spare_slots() < enough, "{request:?}");
            assert!(least <= self.shadow.free() && (fits || self.spare_slots() == 0));
            return if self.spare_slots() == 0 { "no slot" } else { "too few slots" };
        }
        let owed = if request.segments == 1 { self.owes_one_block(request) } else { fits };
        assert!(!owed, "{request:?} fits, but: {error}");
        let (Error::Exhausted { requested, free, .. } | Error::Fragmented { requested, free, .. }) =
            error
        else {
            panic!("{request:?}: {error}");
        };
        assert_eq!((requested, free), (least, self.shadow.free()));
        let Error::Fragmented { largest_hole, .. } = error else {
            assert!(requested > free);
            return "exhausted";
        };
        assert!(requested <= free && self.shadow.holes().any(|hole| hole.len() == largest_hole));
        assert!(largest_hole == self.shadow.largest_hole() || !self.last_look);
        if fits { "missed by the bounded search" } else { "fragmented" }
    }
}

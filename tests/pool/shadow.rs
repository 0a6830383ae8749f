//! A plain map of a region, which answers by brute force what a pool should be able to do.

use std::collections::BTreeMap;
use std::ops::Range;

use vtcm::Layout;

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub segments: usize,
    pub len: usize,
    pub align: usize,
    pub boundary: Option<usize>,
}

impl Request {
    pub fn layout(&self) -> Layout {
        let layout = Layout::segmented(self.segments, self.len).unwrap();
        let layout = layout.align_to(self.align).unwrap();
        self.boundary.map_or(layout, |boundary| layout.within(boundary).unwrap())
    }

    /// The request as `Layout::within` says that a pool with this granule takes it.
    pub fn widened(self, granule: usize) -> Self {
        let widen = self.boundary.is_some_and(|boundary| boundary < granule);
        Self { align: self.align.max(if widen { self.len.next_power_of_two() } else { 1 }), ..self }
    }

    pub fn stride(&self) -> usize {
        self.len.next_multiple_of(self.align)
    }

    pub fn block_len(&self) -> usize {
        (self.segments - 1) * self.stride() + self.len
    }

    pub fn allows_segment_at(&self, address: usize) -> bool {
        let in_one_page = |page| address / page == (address + self.len - 1) / page;
        address.is_multiple_of(self.align) && self.boundary.is_none_or(in_one_page)
    }
}

pub struct Shadow {
    pub region: Range<usize>,
    pub granule: usize,
    /// The end of each used block, by its start.
    pub used: BTreeMap<usize, usize>,
}

impl Shadow {
    pub fn new(region: Range<usize>, granule: usize) -> Self {
        let region = region.start.next_multiple_of(granule)..region.end / granule * granule;
        Self { region, granule, used: BTreeMap::new() }
    }

    pub fn holes(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = [self.region.start].into_iter().chain(self.used.values().copied());
        let ends = self.used.keys().copied().chain([self.region.end]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|hole| !hole.is_empty())
    }

    pub fn free(&self) -> usize {
        self.holes().map(|hole| hole.len()).sum()
    }

    pub fn largest_hole(&self) -> usize {
        self.holes().map(|hole| hole.len()).max().unwrap_or(0)
    }

    /// Every block in address order, and whether it is used.
    pub fn blocks(&self) -> Vec<(Range<usize>, bool)> {
        let used = self.used.iter().map(|(&start, &end)| (start..end, true));
        let mut blocks: Vec<_> = used.chain(self.holes().map(|hole| (hole, false))).collect();
        blocks.sort_by_key(|(block, _)| block.start);
        blocks
    }

    pub fn take(&mut self, block: Range<usize>) {
        let is_free = self.holes().any(|hole| hole.start <= block.start && block.end <= hole.end);
        assert!(is_free, "{block:?} is not free");
        assert!(block.start.is_multiple_of(self.granule));
        self.used.insert(block.start, block.end);
    }

    pub fn one_hole_holds(&self, request: &Request) -> bool {
        let step = request.align.max(self.granule);
        self.holes().any(|hole| {
            (hole.start.next_multiple_of(step)..hole.end).step_by(step).any(|start| {
                let mut segments = (start..).step_by(request.stride()).take(request.segments);
                start + request.block_len() <= hole.end
                    && segments.all(|address| request.allows_segment_at(address))
            })
        })
    }

    /// Packs the segments in as low as they go, which no other packing beats.
    pub fn all_holes_hold(&self, request: &Request) -> bool {
        let mut held = 0;
        for hole in self.holes() {
            let mut address = hole.start.next_multiple_of(request.align);
            while address + request.len <= hole.end && held < request.segments {
                let allowed = request.allows_segment_at(address);
                held += usize::from(allowed);
                address += if allowed { request.stride() } else { request.align };
            }
        }
        held == request.segments
    }
}

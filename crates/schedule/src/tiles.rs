//! Gives each streamed step's tiles the room that the placed stays leave. Larger tiles read less
//! twice, and some operators cannot run in small ones at all.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use vtcm::plan::Tensor;

use crate::stays::Stay;

/// Moves the tiles of each step to its largest hole, and makes them fill it. `stays` fit in
/// `capacity` at `offsets`, and the tiles come last, in order of step.
pub fn widen(stays: &mut [Stay], offsets: &mut [usize], capacity: usize) {
    let first_tiles = stays.partition_point(|stay| stay.tensor.is_some());
    let (tensors, tiles) = stays.split_at_mut(first_tiles);
    let (offsets, tile_offsets) = offsets.split_at_mut(first_tiles);
    let Some(align) = tiles.first().map(|tiles| tiles.block.align()) else { return };

    let mut changes = Vec::new();
    for (Stay { block, .. }, &bottom) in tensors.iter().zip(&*offsets) {
        // At its first step, a stay in place of another has that one's bytes.
        let steps = block.steps().start + usize::from(block.donor().is_some())..block.steps().end;
        if block.size() > 0 && !steps.is_empty() {
            let top = bottom + block.footprint();
            changes.extend([(steps.start, true, bottom, top), (steps.end, false, bottom, top)]);
        }
    }
    // At one step, stays end before others start.
    changes.sort_unstable();
    let mut changes = changes.into_iter().peekable();

    let mut holes = Holes::new(capacity, align);
    for (tiles, offset) in tiles.iter_mut().zip(tile_offsets) {
        let steps = tiles.block.steps();
        while let Some((_, is_taken, bottom, top)) = changes.next_if(|it| it.0 <= steps.start) {
            if is_taken { holes.take(bottom, top) } else { holes.release(bottom, top) }
        }
        if let Some(&(bytes, Reverse(start))) = holes.by_size.last() {
            (tiles.block, *offset) = (Tensor::new(steps, bytes).align_to(align), start);
        }
    }
}

/// The free ranges of VTCM at one step.
struct Holes {
    capacity: usize,
    align: usize,
    /// The top of each range in use, by its bottom.
    taken: BTreeMap<usize, usize>,
    /// The size and start of the aligned part of each hole that has one.
    by_size: BTreeSet<(usize, Reverse<usize>)>,
}

impl Holes {
    fn new(capacity: usize, align: usize) -> Self {
        let mut holes = Self { capacity, align, taken: BTreeMap::new(), by_size: BTreeSet::new() };
        holes.add(0, capacity);
        holes
    }

    fn take(&mut self, bottom: usize, top: usize) {
        let (floor, ceiling) = self.around(bottom);
        self.remove(floor, ceiling);
        self.add(floor, bottom);
        self.add(top, ceiling);
        self.taken.insert(bottom, top);
    }

    fn release(&mut self, bottom: usize, top: usize) {
        self.taken.remove(&bottom);
        let (floor, ceiling) = self.around(bottom);
        self.remove(floor, bottom);
        self.remove(top, ceiling);
        self.add(floor, ceiling);
    }

    /// The ends of the hole that `byte` is in.
    fn around(&self, byte: usize) -> (usize, usize) {
        let floor = self.taken.range(..byte).next_back().map_or(0, |(_, &top)| top);
        (floor, self.taken.range(byte..).next().map_or(self.capacity, |(&bottom, _)| bottom))
    }

    fn add(&mut self, floor: usize, ceiling: usize) {
        self.by_size.extend(self.aligned(floor, ceiling));
    }

    fn remove(&mut self, floor: usize, ceiling: usize) {
        if let Some(hole) = self.aligned(floor, ceiling) {
            self.by_size.remove(&hole);
        }
    }

    fn aligned(&self, floor: usize, ceiling: usize) -> Option<(usize, Reverse<usize>)> {
        let start = floor.checked_next_multiple_of(self.align)?;
        let bytes = ceiling.checked_sub(start)? / self.align * self.align;
        (bytes > 0).then_some((bytes, Reverse(start)))
    }
}

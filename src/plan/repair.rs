//! Lowers the peaks of a long plan one window of time after another.
//!
//! A long trace is too much for one search, but its greedy plan is too tall in only a few places.
//! Around each, the items inside a window are searched anew, with those that cross its edges
//! pinned where they are. A failure here proves nothing.

use core::ops::Range;

use super::Status;
use super::scratch::{Table, carve};
use super::search::{self, ITEMS_PER_NODE};
use super::solver::Solver;
use super::timeline::{Item, Timeline};

/// A piece with fewer items is only ever searched whole.
pub(super) const LONG_PIECE: usize = 1024;
/// How many items a window reaches past the one that is too high, on each side, try by try.
const REACHES: [usize; 5] = [16, 32, 64, 128, 256];
/// The nodes that a window gets for each of its items.
const ALLOWANCE: u64 = 64;

impl Solver<'_> {
    /// Brings the items of `piece` under `capacity` from left to right, until one will not go.
    pub(super) fn repair(&mut self, piece: Range<usize>, capacity: usize, deadline: u64) {
        let indices = self.timeline.starting_in(piece);
        if indices.len() < LONG_PIECE {
            return;
        }
        for index in indices.clone() {
            let item = self.timeline.items.at(index);
            if self.offsets.at(item.tensor) + item.size <= capacity {
                continue;
            }
            let after = self.timeline.sections.at(item.end).first_item;
            let repaired = REACHES.into_iter().any(|reach| {
                let first = self.timeline.items.at(index.saturating_sub(reach).max(indices.start));
                let last = self.timeline.items.at((after + reach).min(indices.end) - 1);
                let window = first.start..item.end.max(last.start + 1);
                self.search_window(indices.start, window, capacity, deadline)
            });
            if !repaired {
                return;
            }
        }
    }

    /// `first_item` is the first that could reach into `window`.
    fn search_window(
        &mut self,
        first_item: usize,
        window: Range<usize>,
        capacity: usize,
        deadline: u64,
    ) -> bool {
        let earlier = first_item..self.timeline.sections.at(window.end).first_item;
        let scan_cost = 1 + earlier.len() / ITEMS_PER_NODE;
        let mut afford =
            |nodes| self.meter.after(nodes as u64) <= deadline && self.meter.spend(nodes as u64);
        if !afford(scan_cost) {
            return false;
        }
        let offsets = &*self.offsets;
        let clipped = (self.timeline.items.part(earlier).iter())
            .filter(|item| item.end > window.start)
            .filter_map(|item| clip(item, offsets.at(item.tensor), &window, capacity));
        // The scratch that is left can search half as many items as there are in all.
        let count = clipped.clone().count();
        if count > self.timeline.items.len() / 2 || !afford(count) {
            return false;
        }
        let mut scratch = &mut *self.scratch;
        let items: &mut [Item] = carve(&mut scratch, count);
        items.iter_mut().zip(clipped).for_each(|(entry, item)| *entry = item);
        let mut timeline = Timeline::of_items(items, &mut scratch);

        let all = 0..timeline.section_count();
        let limit = self.meter.after(ALLOWANCE * count as u64).min(deadline);
        let budget = (&mut self.meter, limit);
        let status =
            search::fit(&mut timeline, all.clone(), capacity, budget, &mut self.attempts, scratch);
        if status == Status::Fits {
            timeline.save_if_lower(all, self.offsets);
        }
        status == Status::Fits
    }
}

/// The part of `item` that lies in `window` and under `capacity`, pinned if there is more of it.
fn clip(item: &Item, offset: usize, window: &Range<usize>, capacity: usize) -> Option<Item> {
    if window.start <= item.start && item.end <= window.end {
        return Some(*item);
    }
    let (start, end) = (item.start.max(window.start), item.end.min(window.end));
    let size = item.size.min(capacity.saturating_sub(offset));
    (size > 0).then_some(Item { start, end, size, pin: offset, ..*item })
}

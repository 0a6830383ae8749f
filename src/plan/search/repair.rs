//! Lowers the peaks of a long plan one window of time after another.
//!
//! A long trace is too much for one search, but its greedy plan is too tall in only a few places.
//! Around each, the items inside a window are placed anew, with those that cross its edges
//! pinned where they are. A failure here proves nothing.

use core::ops::Range;

use super::Status;
use super::branch::{self, ITEMS_PER_NODE};
use super::greedy::lowest_first;
use super::scratch::{Table, carve};
use super::solver::{LONG_PIECE, Solver};
use super::timeline::{Item, Timeline};

/// How many items a window reaches past the one that is too high, on each side, try by try.
const REACHES: [usize; 5] = [16, 32, 64, 128, 256];
/// The nodes that a window gets for each of its items.
const ALLOWANCE: u64 = 64;
/// As `REACHES`, for stacking with no search, which can afford wider windows.
const STACKING_REACHES: [usize; 3] = [256, 512, 1024];
/// The head starts that a window is stacked with, in eighths of its items' mean size.
const HEAD_STARTS: [usize; 4] = [8, 4, 2, 6];
/// With fewer conflicts than this for each item, the search does better than stacking, and sooner.
const DENSE: u64 = 32;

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
            let repaired = REACHES.into_iter().any(|reach| {
                let window = self.window(&indices, index, reach);
                self.search_window(indices.start, window, capacity, deadline)
            });
            if !repaired {
                return;
            }
        }
    }

    /// Lowers the plan's highest item again and again, by stacking a window around it. This
    /// gains less than a search, but works with hundreds of items alive, where a search fails.
    pub(super) fn lower_highest(&mut self, deadline: u64) {
        let all = 0..self.timeline.items.len();
        if all.len() < LONG_PIECE || self.timeline.conflicts() < DENSE * all.len() as u64 {
            return;
        }
        while !self.meter.outcome.is_optimal() && self.afford(all.len() / ITEMS_PER_NODE, deadline)
        {
            let top = |solver: &Self, index: usize| {
                let item = solver.timeline.items.at(index);
                solver.offsets.at(item.tensor) + item.size
            };
            let index = all.clone().max_by_key(|&index| top(self, index)).unwrap_or(0);
            let (peak, bound) = (top(self, index), self.meter.outcome.lower_bound);
            if peak <= bound.max(self.capacity.unwrap_or(0)) {
                return;
            }
            let aim = bound.midpoint(peak);
            let mut lowest = peak;
            for reach in STACKING_REACHES {
                let window = self.window(&all, index, reach);
                lowest = lowest.min(self.restack(window, aim, deadline).unwrap_or(peak));
                if lowest <= aim.midpoint(peak) {
                    break;
                }
            }
            if lowest == peak {
                return;
            }
        }
    }

    /// The sections of item `index`, and those in which `reach` of `indices` start on each side.
    #[inline(never)]
    fn window(&self, indices: &Range<usize>, index: usize, reach: usize) -> Range<usize> {
        let item = self.timeline.items.at(index);
        let after = self.timeline.sections.at(item.end).first_item;
        let first = self.timeline.items.at(index.saturating_sub(reach).max(indices.start));
        let last = self.timeline.items.at((after + reach).min(indices.end) - 1);
        first.start..item.end.max(last.start + 1)
    }

    /// Stacks `window` anew a few times, or until it is under `aim`. Returns the window's peak.
    fn restack(&mut self, window: Range<usize>, aim: usize, deadline: u64) -> Option<usize> {
        let count = self.cut_out(0, &window, usize::MAX, deadline)?;
        let mut scratch = &mut *self.scratch;
        let mut timeline = Timeline::of_items(carve(&mut scratch, count), &mut scratch);
        let all = 0..timeline.section_count();
        let bytes = timeline.items.iter().fold(0, |sum, item| item.size.saturating_add(sum));
        let turn = 1 + (count / ITEMS_PER_NODE) as u64;
        for eighths in HEAD_STARTS {
            let is_affordable = self.meter.after(turn.saturating_mul(count as u64)) <= deadline;
            if !is_affordable || timeline.peak(all.clone(), self.offsets) <= aim {
                break;
            }
            let head_start = (bytes.checked_div(count)? / 8).saturating_mul(eighths);
            let go_on = &mut || self.meter.after(turn) <= deadline && self.meter.spend(turn);
            if lowest_first(&mut timeline, head_start, scratch, go_on) {
                timeline.save_if_lower(all.clone(), self.offsets);
            }
        }
        Some(timeline.peak(all, self.offsets))
    }

    fn search_window(
        &mut self,
        first_item: usize,
        window: Range<usize>,
        capacity: usize,
        deadline: u64,
    ) -> bool {
        let Some(count) = self.cut_out(first_item, &window, capacity, deadline) else {
            return false;
        };
        let mut scratch = &mut *self.scratch;
        let mut timeline = Timeline::of_items(carve(&mut scratch, count), &mut scratch);

        let all = 0..timeline.section_count();
        let limit = self.meter.after(ALLOWANCE * count as u64).min(deadline);
        let budget = (&mut self.meter, limit);
        let status =
            branch::fit(&mut timeline, all.clone(), capacity, budget, &mut self.attempts, scratch);
        if status == Status::Fits {
            timeline.save_if_lower(all, self.offsets);
        }
        status == Status::Fits
    }

    /// Copies the items of `window` to the start of the scratch, and returns their count.
    /// `first_item` is the first that could reach into it.
    fn cut_out(
        &mut self,
        first_item: usize,
        window: &Range<usize>,
        capacity: usize,
        deadline: u64,
    ) -> Option<usize> {
        let earlier = first_item..self.timeline.sections.at(window.end).first_item;
        self.afford(1 + earlier.len() / ITEMS_PER_NODE, deadline).then_some(())?;
        let offsets = &*self.offsets;
        let clipped = (self.timeline.items.part(earlier).iter())
            .filter(|item| item.end > window.start)
            .filter_map(|item| clip(item, offsets.at(item.tensor), window, capacity));
        // The scratch that is left can search half as many items as there are in all.
        let most = self.timeline.items.len() / 2;
        let entries: &mut [Item] = carve(&mut &mut *self.scratch, most + 1);
        let count = entries.iter_mut().zip(clipped).map(|(entry, item)| *entry = item).count();
        (count <= most && self.afford(count, deadline)).then_some(count)
    }

    #[inline(never)]
    fn afford(&mut self, nodes: usize, deadline: u64) -> bool {
        self.meter.after(nodes as u64) <= deadline && self.meter.spend(nodes as u64)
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

//! First fit through an index of lifetimes, for traces in which an item meets few of the others.

use super::Placed;
use crate::plan::search::scratch::{Table, carve};
use crate::plan::search::timeline::{Item, Timeline};
use crate::plan::sort::sort_by;

/// The work of finding and sorting one conflict.
pub(super) const WORK_PER_CONFLICT: usize = 64;

pub(super) struct ByTime<'a> {
    /// A binary tree over the items, which are in order of start. Each node holds the latest end of
    /// the placed items below it.
    ends: &'a mut [usize],
    /// The bottom and top of each conflict of one item.
    found: &'a mut [[usize; 2]],
}

impl<'a> ByTime<'a> {
    pub fn new(timeline: &Timeline<'_>, mut scratch: &'a mut [usize]) -> Self {
        let count = timeline.items.len();
        let ends = carve(&mut scratch, 2 * count.next_power_of_two());
        ends.fill(0);
        Self { ends, found: carve(&mut scratch, count) }
    }

    /// Lists the placed items that conflict with `item`, and returns how many there are.
    fn find_conflicts(&mut self, timeline: &Timeline<'_>, item: &Item) -> usize {
        let leaves = self.ends.len() / 2;
        let too_late = leaves + timeline.sections.at(item.end).first_item;
        let (mut node, mut height, mut count) = (1, leaves.trailing_zeros(), 0);
        while node << height < too_late {
            if self.ends.at(node) > item.start {
                if height > 0 {
                    (node, height) = (2 * node, height - 1);
                    continue;
                }
                let other = timeline.items.at(node - leaves);
                self.found.put(count, [other.offset, other.offset + other.size]);
                count += 1;
            }
            let climb = node.trailing_ones();
            if node >> climb == 0 {
                break;
            }
            (node, height) = ((node >> climb) + 1, height + climb);
        }
        count
    }
}

impl Placed for ByTime<'_> {
    fn lowest_offset(&mut self, timeline: &Timeline<'_>, item: &Item) -> (usize, usize) {
        let count = self.find_conflicts(timeline, item);
        let conflicts = self.found.part_mut(0..count);
        // Most of a large trace's time goes here, so the comparison is inlined.
        sort_by(conflicts, &|[first, _], [second, _]| first < second);
        let mut offset = 0;
        for &[bottom, top] in &*conflicts {
            if offset + item.size <= bottom {
                break;
            }
            offset = offset.max(item.resting_on(top));
        }
        (offset, count.saturating_mul(WORK_PER_CONFLICT))
    }

    fn insert(&mut self, index: usize, item: &Item) {
        let mut node = self.ends.len() / 2 + index;
        while node > 0 && self.ends.at(node) < item.end {
            self.ends.put(node, item.end);
            node /= 2;
        }
    }
}

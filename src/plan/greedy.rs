//! First fit in a fixed order, as in TensorFlow Lite Micro's planner, but with an index of the
//! placed items, so that the time goes with the conflicts and not with all pairs.

use core::ops::Range;

use super::scratch::{Table, carve};
use super::sort::sort_by_key;
use super::timeline::{Item, NONE, Timeline};

/// The words of scratch for each item: its turn, a conflict's two ends, and the trees.
pub(super) const WORDS_PER_ITEM: usize = 1 + 2 + 4 + 4;
/// The conflicts that one pass may look at. An item with more than its share goes on top of them.
const CONFLICTS_PER_PASS: usize = 1 << 24;

/// Which item goes next.
#[derive(Clone, Copy)]
pub(super) enum Order {
    LargestThenEarliest,
    LargestThenLatest,
    Longest,
}

impl Order {
    pub const ALL: [Self; 3] = [Self::LargestThenEarliest, Self::LargestThenLatest, Self::Longest];

    fn key(self, index: usize, item: &Item) -> (usize, usize, usize) {
        match self {
            Self::LargestThenEarliest => (!item.size, index, 0),
            Self::LargestThenLatest => (!item.size, !index, 0),
            Self::Longest => (!item.sections().len(), !item.size, index),
        }
    }
}

/// Gives every item an offset. Pins must not overlap.
pub(super) fn place(timeline: &mut Timeline<'_>, order: Order, mut scratch: &mut [usize]) {
    let count = timeline.items.len();
    let turns: &mut [usize] = carve(&mut scratch, count);
    let share = CONFLICTS_PER_PASS.checked_div(count).unwrap_or(0);
    let conflicts: &mut [[usize; 2]] = carve(&mut scratch, count.min(share));
    let mut placed = Placed(carve(&mut scratch, 2 * count.next_power_of_two()));
    let mut tops = Tops(carve(&mut scratch, 2 * timeline.section_count()));
    placed.0.fill(0);
    tops.0.fill([0; 2]);

    turns.iter_mut().enumerate().for_each(|(index, turn)| *turn = index);
    sort_by_key(turns, |&index| {
        let item = timeline.items.at(index);
        (item.pin == NONE, order.key(index, &item))
    });
    for &index in &*turns {
        let item = timeline.items.at(index);
        let offset = if item.pin != NONE {
            item.pin
        } else if let Some(found) = placed.conflicts(timeline, &item, conflicts) {
            lowest_opening(&item, conflicts.part_mut(0..found))
        } else {
            item.resting_on(tops.highest(item.sections()))
        };
        timeline.items.edit(index, |item| item.offset = offset);
        placed.insert(index, item.end);
        tops.raise(item.sections(), offset + item.size);
    }
}

fn lowest_opening(item: &Item, conflicts: &mut [[usize; 2]]) -> usize {
    sort_by_key(conflicts, |&[bottom, _]| bottom);
    let mut offset = 0;
    for &[bottom, top] in &*conflicts {
        if offset + item.size <= bottom {
            break;
        }
        offset = offset.max(item.resting_on(top));
    }
    offset
}

/// A binary tree over the items, which are in order of start. Each node holds the latest end of
/// the placed items below it.
struct Placed<'a>(&'a mut [usize]);

impl Placed<'_> {
    fn insert(&mut self, index: usize, end: usize) {
        let mut node = self.0.len() / 2 + index;
        while node > 0 && self.0.at(node) < end {
            self.0.put(node, end);
            node /= 2;
        }
    }

    /// Writes the bottom and top of each placed item that conflicts with `item`, and returns how
    /// many there are, unless `found` cannot hold them.
    fn conflicts(
        &self,
        timeline: &Timeline<'_>,
        item: &Item,
        found: &mut [[usize; 2]],
    ) -> Option<usize> {
        let leaves = self.0.len() / 2;
        let too_late = leaves + timeline.sections.at(item.end).first_item;
        let (mut node, mut height, mut count) = (1, leaves.trailing_zeros(), 0);
        while node << height < too_late {
            if self.0.at(node) > item.start {
                if height > 0 {
                    (node, height) = (2 * node, height - 1);
                    continue;
                }
                let other = timeline.items.at(node - leaves);
                *found.get_mut(count)? = [other.offset, other.offset + other.size];
                count += 1;
            }
            let climb = node.trailing_ones();
            if node >> climb == 0 {
                break;
            }
            (node, height) = ((node >> climb) + 1, height + climb);
        }
        Some(count)
    }
}

/// A binary tree over the sections. Each node holds the highest top over all of its sections, and
/// the highest over any.
struct Tops<'a>(&'a mut [[usize; 2]]);

impl Tops<'_> {
    const ALL: usize = 0;
    const ANY: usize = 1;

    fn raise(&mut self, sections: Range<usize>, top: usize) {
        Self::visit(self.0.len() / 2, sections, |node, within| {
            self.0.edit(node, |tops| {
                tops.edit(if within { Self::ALL } else { Self::ANY }, |old| *old = top.max(*old));
            });
        });
    }

    fn highest(&self, sections: Range<usize>) -> usize {
        let mut highest = 0;
        Self::visit(self.0.len() / 2, sections, |node, within| {
            let [all, any] = self.0.at(node);
            highest = highest.max(all).max(if within { any } else { 0 });
        });
        highest
    }

    /// Visits the nodes that make up `sections`, with `true`, and their ancestors, with `false`.
    fn visit(leaves: usize, sections: Range<usize>, mut visit: impl FnMut(usize, bool)) {
        let (mut left, mut right) = (leaves + sections.start, leaves + sections.end);
        for mut node in [left, right - 1] {
            while node > 0 {
                visit(node, false);
                node /= 2;
            }
        }
        while left < right {
            if left % 2 == 1 {
                visit(left, true);
            }
            if right % 2 == 1 {
                visit(right - 1, true);
            }
            (left, right) = (left.div_ceil(2), right / 2);
        }
    }
}

//! Puts each item on top of all that it conflicts with. It wastes memory, but is always quick.

use core::ops::Range;

use super::Placed;
use crate::plan::search::scratch::{Table, carve};
use crate::plan::search::timeline::{Item, Timeline};

/// A binary tree over the sections. Each node holds the highest top over all of its sections, and
/// the highest over any.
pub(super) struct Tops<'a>(&'a mut [[usize; 2]]);

impl Placed for Tops<'_> {
    fn lowest_offset(&mut self, _: &Timeline<'_>, item: &Item) -> (usize, usize) {
        (item.resting_on(self.highest(item.sections())), 0)
    }

    fn insert(&mut self, _: usize, item: &Item) {
        self.raise(item.sections(), item.offset + item.size);
    }
}

impl<'a> Tops<'a> {
    const ALL: usize = 0;
    const ANY: usize = 1;

    pub fn new(timeline: &Timeline<'_>, mut scratch: &'a mut [usize]) -> Self {
        let nodes = carve(&mut scratch, 2 * timeline.section_count());
        nodes.fill([0; 2]);
        Self(nodes)
    }

    pub fn raise(&mut self, sections: Range<usize>, top: usize) {
        Self::visit(self.0.len() / 2, sections, |node, within| {
            self.0.edit(node, |tops| {
                tops.edit(if within { Self::ALL } else { Self::ANY }, |old| *old = top.max(*old));
            });
        });
    }

    pub fn highest(&self, sections: Range<usize>) -> usize {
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

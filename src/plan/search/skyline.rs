//! The moves of the search, and the bounds that refute them.
//!
//! Items are stacked from the bottom, so the state is a skyline: one floor for each section. A
//! refutation names the sections whose state it rests on, so that the search can skip back over
//! moves that did not touch them.

use core::ops::Range;

use super::scratch::{NONE, Table};
use super::timeline::Timeline;

/// The sections that a failure depends on.
pub(super) type Blame = Range<usize>;

/// `sections` and the one on each side.
pub(super) fn with_walls(sections: Range<usize>) -> Blame {
    sections.start.saturating_sub(1)..sections.end + 1
}

impl Timeline<'_> {
    /// Rests an item on `level`, which is the floor of all its sections, and returns those.
    pub fn place(&mut self, index: usize, level: usize, pinned: &[usize]) -> Range<usize> {
        let item = self.items.at(index);
        let offset = item.resting_on(level);
        self.items.edit(index, |item| item.offset = offset);
        for section in self.sections.part_mut(item.sections()) {
            section.floor = offset + item.size;
            section.load -= item.size;
            section.bridge = section.bridge.wrapping_sub(item.size);
        }
        self.sections.edit(item.start, |first| first.bridge = first.bridge.wrapping_add(item.size));
        if item.pin != NONE {
            self.set_ceilings(item.sections(), pinned);
        }
        item.sections()
    }

    /// Undoes [`place`](Self::place).
    pub fn lift(&mut self, index: usize, level: usize, pinned: &[usize]) -> Range<usize> {
        let item = self.items.at(index);
        self.items.edit(index, |item| item.offset = NONE);
        for section in self.sections.part_mut(item.sections()) {
            section.floor = level;
            section.load += item.size;
            section.bridge += item.size;
        }
        self.sections.edit(item.start, |first| first.bridge -= item.size);
        if item.pin != NONE {
            self.set_ceilings(item.sections(), pinned);
        }
        item.sections()
    }

    pub fn set_floor(&mut self, sections: Range<usize>, floor: usize) -> Range<usize> {
        self.sections
            .part_mut(sections.clone())
            .iter_mut()
            .for_each(|section| section.floor = floor);
        sections
    }

    /// Checks what can have gone wrong when the floor of `raised` went up to one level.
    pub fn check_raised(&mut self, raised: Range<usize>, capacity: usize) -> Result<(), Blame> {
        let top = self.sections.at(raised.start).floor;
        for at in raised.clone() {
            let section = self.sections.at(at);
            let slack = capacity.checked_sub(top + section.load).ok_or(at..at + 1)?;
            if section.ceiling != NONE
                && self.affords_check(section.first_item)
                && !self.can_reach_ceiling(at, slack)
            {
                return Err(at..at + 1);
            }
        }

        // The raised sections are now one wall of every basin that reaches them from either side.
        let (mut start, mut highest) = (raised.start, 0);
        while highest < top && self.sections.at(start).bridge > 0 {
            let floor = self.sections.at(start - 1).floor;
            if floor > highest && start < raised.start {
                self.check_basin(start..raised.start, floor.min(top), capacity)?;
            }
            (start, highest) = (start - 1, highest.max(floor));
        }
        let (mut end, mut highest) = (raised.end, 0);
        while highest < top && self.sections.at(end).bridge > 0 {
            let floor = self.sections.at(end).floor;
            if floor > highest && end > raised.end {
                self.check_basin(raised.end..end, floor.min(top), capacity)?;
            }
            (end, highest) = (end + 1, highest.max(floor));
        }
        Ok(())
    }

    /// Both walls of `basin` are at least `rim` high, so every item that crosses one lies above it.
    fn check_basin(
        &mut self,
        basin: Range<usize>,
        rim: usize,
        capacity: usize,
    ) -> Result<(), Blame> {
        let room = capacity - rim;
        if self.sections.at(basin.start).bridge + self.sections.at(basin.end).bridge <= room
            || !self.affords_check(basin.len() + self.starting_in(basin.clone()).len())
        {
            return Ok(());
        }
        self.sections.part_mut(basin.start..basin.end + 1).iter_mut().for_each(|s| s.sum = 0);
        for item in self.items.part(self.starting_in(basin.clone())) {
            if !item.is_placed() && item.end <= basin.end {
                self.sections
                    .edit(item.start, |first| first.sum = first.sum.wrapping_add(item.size));
                self.sections.edit(item.end, |after| after.sum = after.sum.wrapping_sub(item.size));
            }
        }
        let mut inside = 0_usize;
        for section in self.sections.part(basin.clone()) {
            inside = inside.wrapping_add(section.sum);
            if section.load - inside > room {
                return Err(with_walls(basin));
            }
        }
        Ok(())
    }
}

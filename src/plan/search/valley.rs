//! Valleys of the skyline, and which items can rest in them.
//!
//! ```text
//!  ####                 ######
//!  ####  a  a  a  .  b  ######     a and b rest in the valley, and one section is left empty
//!  ###########################
//! ```
//!
//! Any layout stays valid when its items fall until each rests on another or on address 0. In such
//! a layout a valley's floor is tiled from wall to wall, by items that lie wholly inside it and by
//! sections with room to spare. An item that is in no such tiling need not be tried.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::scratch::{NONE, Table};
use super::timeline::{Item, Section, Timeline};

/// In `Section::marks`: the valley can be tiled from its start up to this section.
const FROM_START: usize = 1;
/// The valley can be tiled from this section to its end.
const TO_END: usize = 2;
/// Some tiling leaves this section empty.
const MAY_BE_EMPTY: usize = 4;

/// A run of sections at one level, which unplaced items can leave only over a higher floor.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Valley {
    pub start: usize,
    pub end: usize,
    pub level: usize,
}

/// What a valley allows.
pub(super) enum Survey {
    /// No layout goes on from here.
    Dead,
    /// Nothing rests in it, so its floor rises to the lower wall.
    Empty,
    /// The items that can rest in it are marked as candidates, and [`options`] counts them.
    Open,
}

/// After an open survey: the candidates in `section`, and whether it can be left empty instead.
pub(super) fn options(section: &Section) -> (usize, bool) {
    (section.sum, section.marks & MAY_BE_EMPTY != 0)
}

impl Valley {
    pub fn sections(&self) -> Range<usize> {
        self.start..self.end
    }
}

impl Timeline<'_> {
    /// The first valley within `sections`, which must not start inside one.
    pub fn next_valley(&self, sections: Range<usize>) -> Option<Valley> {
        let mut before = self.sections.at(sections.start.wrapping_sub(1)).floor;
        let mut start = None;
        let range = sections.start..sections.end + 1;
        for (at, section) in range.clone().zip(self.sections.part(range)) {
            let parted = section.bridge == 0;
            if parted || section.floor > before {
                if let Some(start) = start {
                    return Some(Valley { start, end: at, level: before });
                }
                start = (parted && section.load > 0).then_some(at);
            } else if section.floor < before {
                start = Some(at);
            }
            before = section.floor;
        }
        None
    }

    /// The floors before and after `valley`; `NONE` on a side that no item crosses.
    pub fn walls(&self, valley: Valley) -> [usize; 2] {
        [(valley.start, valley.start.wrapping_sub(1)), (valley.end, valley.end)].map(
            |(edge, wall)| {
                if self.sections.at(edge).bridge == 0 { NONE } else { self.sections.at(wall).floor }
            },
        )
    }

    pub fn survey(&mut self, valley: Valley, capacity: usize) -> Survey {
        let [left, right] = self.walls(valley);
        let rim = left.min(right);
        let (lowest_top, lowest_inside) = self.mark_candidates(valley);
        // Whatever comes to cover an empty section rests on a wall or on a candidate.
        let next_level = rim.min(lowest_top);
        let has_room = |section: &Section| section.load <= capacity.saturating_sub(next_level);

        let starting = self.starting_in(valley.sections());
        let items = self.items.part_mut(starting);
        let sections = self.sections.part_mut(valley.start..valley.end + 1);
        let Some(width) = sections.len().checked_sub(1) else { return Survey::Dead };

        sections.edit(0, |first| first.marks = FROM_START);
        let mut upcoming = items.iter().filter(|item| item.candidate != 0).peekable();
        for at in 0..width {
            let section = sections.at(at);
            while let Some(item) = upcoming.next_if(|item| item.start - valley.start == at) {
                sections.edit(item.end - valley.start, |after| after.marks |= section.marks);
            }
            if has_room(&section) {
                sections.edit(at + 1, |next| next.marks |= section.marks);
            }
        }
        if sections.at(width).marks == 0 {
            return Survey::Dead;
        }

        sections.edit(width, |end| end.marks |= TO_END);
        let mut earlier = items.iter_mut().rev().filter(|item| item.candidate != 0).peekable();
        let (mut covering, mut any) = (0, false);
        for at in (0..width).rev() {
            let mut section = sections.at(at);
            let reached = section.marks & FROM_START != 0;
            while let Some(item) = earlier.next_if(|item| item.start - valley.start == at) {
                let after = item.end - valley.start;
                if reached && sections.at(after).marks & TO_END != 0 {
                    section.marks |= TO_END;
                    section.sum += 1;
                    sections.edit(after, |after| after.sum = after.sum.wrapping_sub(1));
                    any = true;
                } else {
                    item.candidate = 0;
                }
            }
            if reached && has_room(&section) && sections.at(at + 1).marks & TO_END != 0 {
                section.marks |= TO_END | MAY_BE_EMPTY;
            }
            sections.put(at, section);
        }
        for section in sections.part_mut(0..width) {
            covering = section.sum.wrapping_add(covering);
            section.sum = covering;
        }
        match any {
            true => Survey::Open,
            // An item that fits under the rim is better off there than anywhere above it.
            false if rim == NONE || lowest_inside <= rim => Survey::Dead,
            false => Survey::Empty,
        }
    }

    /// Marks the items that may rest in `valley`, and clears its working space. Returns the lowest
    /// top that a candidate would have, and that any item inside the valley would.
    fn mark_candidates(&mut self, valley: Valley) -> (usize, usize) {
        let (mut lowest_top, mut lowest_inside) = (NONE, NONE);
        let (mut open_until, mut lowest_ceiling) = (valley.end, NONE);
        self.sections.edit(valley.end, |end| (end.sum, end.marks) = (0, 0));
        let mut index = self.sections.at(valley.end).first_item;
        for at in valley.sections().rev() {
            let section = self.sections.at(at);
            self.sections.edit(at, |section| (section.sum, section.marks) = (0, 0));
            if section.closed_at == valley.level {
                open_until = at;
            }
            lowest_ceiling = lowest_ceiling.min(section.ceiling);
            // Free items over the same sections can swap places, so they stack in index order.
            let mut end_of_item_below = NONE;
            while index > section.first_item {
                index -= 1;
                let item = self.items.at(index);
                let mut candidate = false;
                if item.is_placed() {
                    if item.offset + item.size == valley.level && item.is_free() {
                        end_of_item_below = item.end;
                    }
                } else if item.end <= valley.end {
                    let top = item.resting_on(valley.level) + item.size;
                    lowest_inside = lowest_inside.min(top);
                    let out_of_turn = item.end == end_of_item_below
                        || is_waiting_twin(&self.items.at(index.wrapping_sub(1)), &item);
                    // A pinned item is itself a ceiling, and must be the lowest.
                    let height = top.min(item.pin);
                    let clears = |section: &Section| {
                        self.nested_work = self.nested_work.saturating_add(1);
                        height <= section.ceiling
                    };
                    candidate = item.end <= open_until
                        && !(out_of_turn && item.is_free())
                        && (height <= lowest_ceiling
                            || self.sections.part(item.sections()).iter().all(clears));
                    if candidate {
                        lowest_top = lowest_top.min(top);
                    }
                }
                self.items.edit(index, |item| item.candidate = candidate.into());
            }
        }
        (lowest_top, lowest_inside)
    }
}

fn is_waiting_twin(other: &Item, item: &Item) -> bool {
    let same_shape = (other.start, other.end, other.size) == (item.start, item.end, item.size);
    same_shape && !other.is_placed() && other.is_free()
}

//! Tensors as the planner sees them: rectangles over *sections* of time.
//!
//! A section is a maximal set of tensors that are alive together. Each tensor covers a run of
//! sections, and two conflict exactly when their runs meet.

use core::cmp::Reverse;
use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::scratch::{NONE, Table, carve};
use super::sharing::Heirs;
use crate::plan::Tensor;
use crate::plan::sort::sort_by_key;

/// Past this much work in one node, the checks that only prune are left out.
const MOST_CHECKING_WORK: usize = 1 << 22;

/// A tensor that takes space, with those that follow it in place.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Item {
    /// Its first section.
    pub start: usize,
    /// The section after its last.
    pub end: usize,
    /// Its footprint.
    pub size: usize,
    /// `NONE` until it is placed.
    pub offset: usize,
    /// 1 if every possible offset is aligned anyway.
    pub align: usize,
    pub pin: usize,
    /// The search, and some greedy passes, try higher ones first.
    pub priority: usize,
    /// Whether the valley surveyed last can take it.
    pub candidate: usize,
    pub tensor: usize,
}

impl Item {
    pub fn sections(&self) -> Range<usize> {
        self.start..self.end
    }

    pub fn is_placed(&self) -> bool {
        self.offset != NONE
    }

    /// Whether it can go at any offset that arises.
    pub fn is_free(&self) -> bool {
        self.align == 1 && self.pin == NONE
    }

    /// Where it comes to rest above `level`. Its pin may be lower than that.
    pub fn resting_on(&self, level: usize) -> usize {
        match (self.pin, self.align) {
            (NONE, 1) => level,
            (NONE, align) => level.checked_next_multiple_of(align).unwrap_or(level),
            (pin, _) => pin,
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Section {
    /// The index of the first item that starts here or later.
    pub first_item: usize,
    /// No unplaced item here rests on anything lower.
    pub floor: usize,
    /// The size of the unplaced items here.
    pub load: usize,
    /// The size of the unplaced items that are both here and in the section before.
    pub bridge: usize,
    /// The lowest pin of the unplaced items here, or `NONE`.
    pub ceiling: usize,
    /// A floor on which the search has decided that nothing here rests, or `NONE`.
    pub closed_at: usize,
    /// How often the search has failed here.
    pub failures: usize,
    /// Working space for one pass over the sections.
    pub sum: usize,
    /// Working space for one survey of a valley.
    pub marks: usize,
}

/// Items in order of (start, end, larger size), and sections, with an empty one after the last.
pub(super) struct Timeline<'a> {
    pub items: &'a mut [Item],
    pub sections: &'a mut [Section],
    /// Every offset and peak worth trying is a multiple of this.
    pub unit: usize,
    pub max_load: usize,
    pub busiest_step: usize,
    /// The records that the current node has looked at in loops within loops.
    pub nested_work: usize,
}

impl<'a> Timeline<'a> {
    /// `scratch` must have a word for each tensor beyond the records that are taken from it.
    pub fn new(tensors: &[Tensor], heirs: Heirs<'_>, scratch: &mut &'a mut [usize]) -> Self {
        let sized =
            || tensors.iter().enumerate().filter(|(_, it)| it.size() > 0 && it.donor().is_none());
        let items: &mut [Item] = carve(scratch, sized().count());
        for (item, (index, tensor)) in items.iter_mut().zip(sized()) {
            let last = heirs.chain(index).last().and_then(|last| tensors.get(last));
            *item = Item {
                start: tensor.steps().start,
                end: last.unwrap_or(tensor).steps().end,
                size: tensor.footprint(),
                offset: NONE,
                align: tensor.align(),
                pin: tensor.pin().unwrap_or(NONE),
                tensor: index,
                ..Item::zeroed()
            };
        }
        Self::of_items(items, scratch)
    }

    /// As [`new`](Self::new), from items whose `start` and `end` are still steps.
    pub fn of_items(items: &'a mut [Item], scratch: &mut &'a mut [usize]) -> Self {
        let mut sections = carve(scratch, items.len() + 1);
        let (count, max_load, busiest_step) = steps_to_sections(items, scratch);
        let sections = sections.split_off_mut(..=count).unwrap_or_default();
        sort_by_key(items, |item| (item.start, item.end, Reverse(item.size), item.tensor));

        let mut first_item = 0;
        for (at, section) in sections.iter_mut().enumerate() {
            while items.get(first_item).is_some_and(|item| item.start < at) {
                first_item += 1;
            }
            *section = Section { first_item, ..Section::zeroed() };
        }
        let unit = common_unit(items);
        let mut timeline = Self { items, sections, unit, max_load, busiest_step, nested_work: 0 };
        timeline.clear(0..count);
        timeline
    }

    /// Whether the current node has time for another check that only prunes. If so, counts its work.
    pub fn affords_check(&mut self, work: usize) -> bool {
        let affords = self.nested_work < MOST_CHECKING_WORK;
        self.nested_work += if affords { work } else { 0 };
        affords
    }

    pub fn section_count(&self) -> usize {
        self.sections.len().saturating_sub(1)
    }

    /// The pairs of items that are alive together.
    #[inline(never)]
    pub fn conflicts(&self) -> u64 {
        let later = |(index, item): (usize, &Item)| {
            self.sections.at(item.end).first_item.saturating_sub(index + 1) as u64
        };
        self.items.iter().enumerate().map(later).sum()
    }

    /// The indices of the items that start in `sections`.
    pub fn starting_in(&self, sections: Range<usize>) -> Range<usize> {
        self.sections.at(sections.start).first_item..self.sections.at(sections.end).first_item
    }

    /// The run of sections from `start` that shares no item with any other, unless `start` is
    /// the end of time.
    #[inline(never)]
    pub fn piece_at(&self, start: usize) -> Option<Range<usize>> {
        let (mut end, mut index) = (start + 1, self.sections.at(start).first_item);
        while let Some(item) = self.items.get(index).filter(|item| item.start < end) {
            (end, index) = (end.max(item.end), index + 1);
        }
        (start < self.section_count()).then_some(start..end)
    }

    /// Takes every item out of `piece`.
    #[inline(never)]
    pub fn clear(&mut self, piece: Range<usize>) {
        for section in self.sections.part_mut(piece.start..piece.end + 1) {
            section.sum = 0;
        }
        let mut load = 0;
        for at in piece {
            let bridge = load - self.sections.at(at).sum;
            load = bridge;
            let starting = self.starting_in(at..at + 1);
            for item in self.items.part_mut(starting) {
                item.offset = NONE;
                load += item.size;
                self.sections.edit(item.end, |section| section.sum += item.size);
            }
            self.sections.edit(at, |section| {
                *section = Section { floor: 0, load, bridge, closed_at: NONE, ..*section };
            });
        }
    }

    /// Copies the offsets of the items in `piece` to `offsets`, if they take less memory.
    #[inline(never)]
    pub fn save_if_lower(&self, piece: Range<usize>, offsets: &mut [usize]) {
        let to_beat = self.peak(piece.clone(), offsets);
        let items = self.items.part(self.starting_in(piece));
        if items.iter().all(|item| item.offset + item.size < to_beat) {
            items.iter().for_each(|item| offsets.put(item.tensor, item.offset));
        }
    }

    /// The memory that `piece` takes at `offsets`.
    #[inline(never)]
    pub fn peak(&self, piece: Range<usize>, offsets: &[usize]) -> usize {
        let items = self.items.part(self.starting_in(piece));
        items.iter().map(|item| offsets.at(item.tensor).saturating_add(item.size)).fold(0, Ord::max)
    }
}

/// Rewrites each item's steps as sections. Returns their count, the max load, and its step.
fn steps_to_sections(items: &mut [Item], mut scratch: &mut [usize]) -> (usize, usize, usize) {
    sort_by_key(items, |item| item.start);
    let by_death: &mut [usize] = carve(&mut scratch, items.len());
    by_death.iter_mut().enumerate().for_each(|(index, entry)| *entry = index);
    sort_by_key(by_death, |&index| items.at(index).end);

    let (mut born, mut count, mut load, mut max_load, mut busiest_step) = (0, 0, 0, 0, 0);
    for &dying in &*by_death {
        let (death, born_before) = (items.at(dying).end, born);
        while let Some(item) = items.get_mut(born).filter(|item| item.start < death) {
            load += item.size;
            if load > max_load {
                (max_load, busiest_step) = (load, item.start);
            }
            (item.start, born) = (count, born + 1);
        }
        count += usize::from(born > born_before);
        load -= items.at(dying).size;
        items.edit(dying, |item| item.end = count);
    }
    (count, max_load, busiest_step)
}

/// Finds the unit, and drops the alignments that it meets.
fn common_unit(items: &mut [Item]) -> usize {
    let pin = |item: &Item| if item.pin == NONE { 0 } else { item.pin };
    let mut unit = items.iter().fold(0, |unit, item| gcd(gcd(unit, item.size), pin(item))).max(1);
    if items.iter().any(|item| !unit.is_multiple_of(item.align)) {
        unit = items.iter().fold(unit, |unit, item| gcd(unit, item.align));
    }
    for item in items.iter_mut().filter(|item| unit.is_multiple_of(item.align)) {
        item.align = 1;
    }
    unit
}

fn gcd(mut a: usize, mut b: usize) -> usize {
    while let Some(rest) = a.checked_rem(b) {
        (a, b) = (b, rest);
    }
    a
}

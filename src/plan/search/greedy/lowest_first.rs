//! Stacks items from the bottom up, always with the one that can rest lowest. This wastes less than
//! first fit where hundreds are alive together, but takes quadratic time, so it is for windows.

use super::weigh_by_load;
use crate::plan::search::scratch::{NONE, Table, carve};
use crate::plan::search::timeline::{Item, Timeline};
use crate::plan::sort::sort_by_key;

/// Gives every item an offset, unless `go_on` says to stop. An item that is long and alive at a high
/// load may go ahead of one that rests up to `head_start` bytes lower.
pub(in crate::plan::search) fn lowest_first(
    timeline: &mut Timeline<'_>,
    head_start: usize,
    mut scratch: &mut [usize],
    go_on: &mut dyn FnMut() -> bool,
) -> bool {
    let longest = timeline.items.iter().map(|item| item.sections().len()).max().unwrap_or(0);
    let by_length = |item: &Item| {
        head_start.saturating_mul(item.sections().len()).checked_div(longest).unwrap_or(0)
    };
    weigh_by_load(timeline, scratch, 5, &by_length);

    let items = &mut *timeline.items;
    let indices: &mut [usize] = carve(&mut scratch, items.len());
    indices.iter_mut().enumerate().for_each(|(index, entry)| *entry = index);
    sort_by_key(indices, |&index| (items.at(index).pin, index));
    let pinned = indices.partition_point(|&index| items.at(index).pin != NONE);
    let Some((pins, mut waiting)) = indices.split_at_mut_checked(pinned) else { return false };
    items.iter_mut().for_each(|item| item.offset = if item.pin == NONE { 0 } else { item.pin });

    // A waiting item's offset is the lowest that it could still have.
    let rank = |item: Item| item.offset.saturating_add(head_start.saturating_sub(item.priority));
    while let Some(at) = (0..waiting.len()).min_by_key(|&at| rank(items.at(waiting.at(at)))) {
        if !go_on() {
            return false;
        }
        let index = waiting.at(at);
        let item = items.at(index);
        let clear = pins.iter().fold(item.offset, |offset, &pin| {
            let pin = items.at(pin);
            let is_in_the_way = meet(&item, &pin) && pin.offset < offset + item.size;
            if is_in_the_way { offset.max(item.resting_on(pin.offset + pin.size)) } else { offset }
        });
        if clear != item.offset {
            items.put(index, Item { offset: clear, ..item });
            continue;
        }
        waiting.put(at, waiting.at(0));
        waiting.split_off_first_mut();
        for &other in &*waiting {
            items.edit(other, |other| {
                if meet(&item, other) {
                    other.offset = other.offset.max(other.resting_on(item.offset + item.size));
                }
            });
        }
    }
    true
}

fn meet(a: &Item, b: &Item) -> bool {
    a.start < b.end && b.start < a.end
}

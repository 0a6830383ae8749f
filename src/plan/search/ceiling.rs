//! Pins, which hang over the skyline until it reaches them.

use core::ops::Range;

use super::scratch::{NONE, Table};
use super::timeline::Timeline;

/// Gaps of more units than these words have bits are assumed to be fillable.
const SUM_WORDS: usize = 16;

impl Timeline<'_> {
    /// Works out the ceilings of `sections` from the indices of the `pinned` items.
    #[inline(never)]
    pub fn set_ceilings(&mut self, sections: Range<usize>, pinned: &[usize]) {
        for section in self.sections.part_mut(sections.clone()) {
            section.ceiling = NONE;
        }
        let pinned = pinned.iter().map(|&index| self.items.at(index));
        for item in pinned.filter(|item| !item.is_placed()) {
            let shared = item.start.max(sections.start)..item.end.min(sections.end);
            self.nested_work = self.nested_work.saturating_add(1 + shared.len());
            for section in self.sections.part_mut(shared) {
                section.ceiling = section.ceiling.min(item.pin);
            }
        }
    }

    /// Whether some of the items in section `at` fill it up to its ceiling, to within `slack`.
    pub fn can_reach_ceiling(&self, at: usize, slack: usize) -> bool {
        let section = self.sections.at(at);
        let Some(gap) = section.ceiling.checked_sub(section.floor) else { return false };
        let units = |bytes: usize| bytes.checked_div(self.unit).unwrap_or(0);
        let mut words = [0; SUM_WORDS];
        let Some(words) = words.get_mut(..=units(gap) / 64).filter(|_| gap > slack) else {
            return true;
        };
        // Bit `n` is set if some of the items seen so far leave `n` units of the gap empty.
        words.put(units(gap) / 64, 1 << (units(gap) % 64));
        let items = self.items.part(self.starting_in(0..at + 1)).iter().rev();
        let mut small = items.filter(|item| {
            item.end > at && item.size <= gap && !item.is_placed() && item.pin == NONE
        });
        small.any(|item| {
            merge_shifted_down(words, units(item.size));
            lowest_bit(words) <= units(slack)
        })
    }
}

fn merge_shifted_down(words: &mut [u64], by: usize) {
    for at in 0..words.len() {
        let [low, high] = [0, 1].map(|next| u128::from(words.at(at + by / 64 + next)));
        words.edit(at, |word| *word |= ((high << 64 | low) >> (by % 64)) as u64);
    }
}

fn lowest_bit(words: &[u64]) -> usize {
    let at = words.iter().position(|&word| word != 0).unwrap_or(0);
    at * 64 + words.at(at).trailing_zeros() as usize
}

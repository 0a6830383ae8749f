//! First fit through one list in address order, for traces in which an item meets many others.
//! Passing over an entry costs far less than finding and sorting a conflict.

use core::mem;

use bytemuck::{Pod, Zeroable};

use super::Placed;
use crate::plan::search::scratch::{Table, carve};
use crate::plan::search::timeline::{Item, Timeline};

/// How many items are placed between two removals of the dead.
const PURGE_EVERY: usize = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    bottom: usize,
    top: usize,
    start: usize,
    end: usize,
}

pub(super) struct ByAddress<'a> {
    entries: &'a mut [Entry],
    len: usize,
    /// Set if items come in order of start. The dead then never conflict again, and are removed.
    until_purge: Option<usize>,
}

impl<'a> ByAddress<'a> {
    pub fn new(
        timeline: &Timeline<'_>,
        is_chronological: bool,
        mut scratch: &'a mut [usize],
    ) -> Self {
        let entries = carve(&mut scratch, timeline.items.len());
        Self { entries, len: 0, until_purge: is_chronological.then_some(PURGE_EVERY) }
    }

    fn purge(&mut self, now: usize) {
        for at in 0..mem::take(&mut self.len) {
            let entry = self.entries.at(at);
            self.entries.put(self.len, entry);
            self.len += usize::from(entry.end > now);
        }
    }
}

impl Placed for ByAddress<'_> {
    fn lowest_offset(&mut self, _: &Timeline<'_>, item: &Item) -> (usize, usize) {
        if self.until_purge == Some(0) {
            self.purge(item.start);
        }
        self.until_purge = self.until_purge.map(|left| left.checked_sub(1).unwrap_or(PURGE_EVERY));
        let mut offset = 0;
        for entry in self.entries.part(0..self.len) {
            if offset + item.size <= entry.bottom {
                break;
            }
            // No branch here: which entries conflict is too hard to predict.
            let conflicts = (entry.start < item.end) & (item.start < entry.end);
            offset = offset.max(item.resting_on(entry.top * usize::from(conflicts)));
        }
        (offset, self.len)
    }

    fn insert(&mut self, _: usize, item: &Item) {
        let Item { offset, size, start, end, .. } = *item;
        let at = self.entries.part(0..self.len).partition_point(|entry| entry.bottom <= offset);
        self.len += 1;
        let mut carried = Entry { bottom: offset, top: offset + size, start, end };
        for entry in self.entries.part_mut(at..self.len) {
            mem::swap(entry, &mut carried);
        }
    }
}

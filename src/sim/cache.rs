//! A write-back cache in front of DDR.
//!
//! The host's memory is what the CPU sees. DDR is a copy behind it, which only cleaning and
//! bypassing transfers write. The cache is the worst that is legal: it holds every line, and never
//! evicts one in time to help.
#![expect(unsafe_code)]

use std::boxed::Box;
use std::collections::BTreeMap;
use std::vec;
use std::vec::Vec;

use rangemap::RangeSet;

use super::addresses::{Addresses, first_in, parts_in};
use super::memory::{bytes, bytes_mut, first_difference};
use super::random::Random;

const PAGE: usize = 16 << 10;

/// Every range that a method takes is not empty, and is borrowed for the call: mutably if the
/// method says that it writes the CPU's view.
#[derive(Default)]
pub(super) struct CacheModel {
    pages: BTreeMap<usize, Box<[u8]>>,
    /// Where `pages` holds DDR's bytes. The rest was never cleaned, so is dirty.
    known: RangeSet<usize>,
    /// Where DDR is newer than what the CPU sees.
    stale: RangeSet<usize>,
    /// Whether an invalidate writes dirty lines back, or discards them.
    pub(super) writes_back: bool,
}

impl CacheModel {
    /// Visits DDR's bytes of `range`, with their offsets in it.
    fn each_chunk(&mut self, range: &Addresses, mut visit: impl FnMut(Addresses, &mut [u8])) {
        let mut addr = range.start;
        while addr < range.end {
            let len = (PAGE - addr % PAGE).min(range.end - addr);
            let page = self.pages.entry(addr / PAGE).or_insert_with(|| vec![0; PAGE].into());
            let offset = addr - range.start;
            visit(offset..offset + len, &mut page[addr % PAGE..][..len]);
            addr += len;
        }
    }

    fn store(&mut self, range: &Addresses, data: &[u8]) {
        self.each_chunk(range, |at, ddr| ddr.copy_from_slice(&data[at]));
        self.known.insert(range.clone());
    }

    /// What an engine reads past the cache. DDR that was never cleaned holds poison.
    pub(super) fn load(&mut self, range: &Addresses, data: &mut [u8], random: &mut Random) {
        self.each_chunk(range, |at, ddr| data[at].copy_from_slice(ddr));
        for gap in self.known.gaps(range) {
            random.fill(&mut data[gap.start - range.start..gap.end - range.start]);
        }
    }

    /// The first byte of `range` that the CPU has written since it was cleaned.
    pub(super) fn first_dirty(&mut self, range: &Addresses) -> Option<usize> {
        let mut first = self.known.gaps(range).next().map(|gap| gap.start);
        let known = range.start..first.unwrap_or(range.end);
        for part in self.stale.gaps(&known).collect::<Vec<_>>() {
            // SAFETY: the range is borrowed.
            let cpu = unsafe { bytes(&part) };
            self.each_chunk(&part, |at, ddr| {
                let start = part.start + at.start;
                let changed = first_difference(&cpu[at], ddr).map(|offset| start + offset);
                first = first.into_iter().chain(changed).min();
            });
        }
        first
    }

    pub(super) fn first_stale(&self, range: &Addresses) -> Option<usize> {
        first_in(&self.stale, range)
    }

    pub(super) fn stale(&self) -> Vec<Addresses> {
        self.stale.iter().cloned().collect()
    }

    /// The CPU's view of `range` is rewritten or freed.
    pub(super) fn forget(&mut self, range: &Addresses) {
        self.known.remove(range.clone());
        self.stale.remove(range.clone());
    }

    pub(super) fn clean(&mut self, range: &Addresses) {
        for part in self.stale.gaps(range).collect::<Vec<_>>() {
            // SAFETY: the range is borrowed.
            self.store(&part, &unsafe { bytes(&part) });
        }
    }

    /// An engine writes past the cache. Returns the first dirty byte that it wrote under.
    pub(super) fn bypass_write(&mut self, range: &Addresses, data: &[u8]) -> Option<usize> {
        let dirty = self.first_dirty(range);
        // Dirty lines that are written back later undo the transfer.
        let lands = match dirty {
            Some(dirty) if self.writes_back => range.start..dirty,
            _ => range.clone(),
        };
        if dirty.is_some() {
            self.clean(range);
        }
        if !lands.is_empty() {
            self.store(&lands, data);
            self.stale.insert(lands);
        }
        dirty
    }

    /// Drops lines that are clean. It writes the CPU's view where that is stale.
    pub(super) fn drop_clean(&mut self, range: &Addresses) {
        for part in parts_in(&self.stale, range) {
            // SAFETY: bytes are stale only while a transfer's destination awaits this.
            let mut cpu = unsafe { bytes_mut(&part) };
            self.each_chunk(&part, |at, ddr| cpu[at].copy_from_slice(ddr));
            self.stale.remove(part);
        }
    }

    /// Drops lines, and returns the first dirty byte among them. It writes the CPU's view.
    pub(super) fn invalidate(&mut self, range: &Addresses, random: &mut Random) -> Option<usize> {
        let dirty = self.first_dirty(range);
        if dirty.is_some() && !self.writes_back {
            // SAFETY: the range is borrowed mutably.
            self.load(range, &mut unsafe { bytes_mut(range) }, random);
        }
        if dirty.is_some() {
            self.clean(range);
        }
        self.drop_clean(range);
        dirty
    }
}

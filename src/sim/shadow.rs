//! What VTCM should hold, to find writes that nobody announced.
//!
//! A byte is *sealed* unless the program may be writing it. Sealed bytes equal their shadow.
//! Only sealed bytes, and those of the call being announced, are ever read, so other threads can
//! go on using theirs.
#![expect(unsafe_code)]

use std::thread::{self, ThreadId};
use std::vec;
use std::vec::Vec;

use rangemap::{RangeMap, RangeSet};

use super::addresses::{Addresses, clip, parts_in};
use super::checker;
use super::memory::{Passed, bytes, bytes_mut, first_difference};
use super::random::Random;

/// Why bytes hold only poison.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Unwritten,
    Lost,
}

/// Bytes that hold only poison.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Blank {
    pub(super) cause: Cause,
    /// Whether a kernel could write them, and so may have stored the very values that they held.
    pub(super) was_lent: bool,
}

/// Every range that a method takes is within `region` and not empty, and the program is not
/// touching it during the call.
pub(super) struct Shadow {
    pub(super) region: Addresses,
    copy: Vec<u8>,
    /// The bytes that are not sealed.
    open: RangeSet<usize>,
    /// Open bytes that the library writes, and the thread on which it does.
    writing: RangeMap<usize, ThreadId>,
    /// Bytes that pointers may write at any time.
    pinned: RangeSet<usize>,
    /// What was pinned when another client took the region.
    dormant: RangeSet<usize>,
    blank: RangeMap<usize, Blank>,
    /// Bytes that a copy may read though they are blank.
    pub(super) padding: RangeSet<usize>,
    /// Whether the program has ever had an address. Until then, comparing is pointless.
    pub(super) is_armed: bool,
}

impl Shadow {
    /// # Safety
    /// `region` is initialised memory that outlives the result, and whose users keep its rules.
    pub(super) unsafe fn new(region: Addresses) -> Self {
        let (open, writing, pinned, dormant, blank, padding) = Default::default();
        let copy = vec![0; region.len()];
        Self { copy, region, open, writing, pinned, dormant, blank, padding, is_armed: false }
    }

    /// The bytes of `range`, and their shadow.
    fn pair(&mut self, range: &Addresses) -> (Passed<&[u8]>, &mut [u8]) {
        let copy = &mut self.copy[range.start - self.region.start..range.end - self.region.start];
        // SAFETY: the range is in the region, and is sealed or idle.
        (unsafe { bytes(range) }, copy)
    }

    /// Fills `range` and its shadow with what `write` makes.
    pub(super) fn store(&mut self, range: &Addresses, write: impl FnOnce(&mut [u8])) {
        let copy = &mut self.copy[range.start - self.region.start..range.end - self.region.start];
        write(copy);
        // SAFETY: the range is in the region, and idle.
        unsafe { bytes_mut(range) }.copy_from_slice(copy);
    }

    /// Gives `range` new poison and a new start: sealed, and blank if `blank`.
    pub(super) fn reset(&mut self, range: &Addresses, blank: Option<Cause>, random: &mut Random) {
        self.store(range, |bytes| random.fill(bytes));
        self.open.remove(range.clone());
        self.writing.remove(range.clone());
        self.pinned.remove(range.clone());
        self.dormant.remove(range.clone());
        self.padding.remove(range.clone());
        self.set_blank(range, blank);
    }

    /// Gives `range` new poison, and makes it blank. Pointers to it stay good.
    pub(super) fn expire(&mut self, range: &Addresses, random: &mut Random) {
        self.seal(range);
        self.store(range, |bytes| random.fill(bytes));
        self.set_blank(range, Some(Cause::Unwritten));
    }

    /// Another client has the region. Which bytes were blank is remembered.
    pub(super) fn scramble(&mut self, random: &mut Random) {
        self.dormant = core::mem::take(&mut self.pinned);
        self.seal(&self.region.clone());
        self.store(&self.region.clone(), |bytes| random.fill(bytes));
    }

    /// The region is back, and old pointers may write again.
    pub(super) fn wake(&mut self) {
        core::mem::take(&mut self.dormant).iter().for_each(|range| self.pin(range));
    }

    pub(super) fn set_blank(&mut self, range: &Addresses, cause: Option<Cause>) {
        if cause.is_some() {
            checker::set_defined(range, false);
        }
        match cause {
            Some(cause) => self.blank.insert(range.clone(), Blank { cause, was_lent: false }),
            None => self.blank.remove(range.clone()),
        }
    }

    /// The blank parts of `range`, in order, without any padding. It may be in DDR, and has none.
    pub(super) fn blanks(&self, range: &Addresses) -> Vec<(Addresses, Blank)> {
        let parts = self.blank.overlapping(range).map(|(part, &blank)| (clip(part, range), blank));
        let unpadded =
            |(part, blank)| self.padding.gaps(&part).map(|gap| (gap, blank)).collect::<Vec<_>>();
        parts.flat_map(unpadded).collect()
    }

    /// The library is about to write `range`.
    pub(super) fn begin_write(&mut self, range: &Addresses) {
        self.open.insert(range.clone());
        self.writing.insert(range.clone(), thread::current().id());
    }

    /// Seals what the library wrote in this thread's earlier calls.
    pub(super) fn end_writes(&mut self) {
        let thread = thread::current().id();
        let own = self.writing.iter().filter(|(_, writer)| **writer == thread);
        for range in own.map(|(range, _)| range.clone()).collect::<Vec<_>>() {
            self.seal(&range);
        }
    }

    /// The program may write `range` from now on.
    pub(super) fn unseal(&mut self, range: &Addresses) {
        if self.writing.overlaps(range) {
            self.seal(range);
        }
        self.open.insert(range.clone());
    }

    pub(super) fn pin(&mut self, range: &Addresses) {
        self.unseal(range);
        self.pinned.insert(range.clone());
    }

    /// Accepts what `range` holds now. It is sealed, but for its pinned bytes.
    pub(super) fn seal(&mut self, range: &Addresses) {
        self.close(range);
        parts_in(&self.pinned, range).into_iter().for_each(|part| self.open.insert(part));
    }

    /// Seals all of `range`, pinned or not, and returns the parts that were open.
    pub(super) fn close(&mut self, range: &Addresses) -> Vec<Addresses> {
        let open = parts_in(&self.open, range);
        for part in &open {
            for lent in self.writing.gaps(part).collect::<Vec<_>>() {
                self.find_written(&lent);
            }
            let (real, copy) = self.pair(part);
            copy.copy_from_slice(&real);
            drop(real);
            self.open.remove(part.clone());
            self.writing.remove(part.clone());
        }
        open
    }

    pub(super) fn pinned_in(&self, range: &Addresses) -> Vec<Addresses> {
        parts_in(&self.pinned, range)
    }

    /// Blank bytes that a kernel had stay blank where every byte of a word still holds its poison.
    fn find_written(&mut self, lent: &Addresses) {
        const WORD: usize = 8;
        let blanks = self.blank.overlapping(lent).map(|(part, &blank)| (clip(part, lent), blank));
        for (part, blank) in blanks.collect::<Vec<_>>() {
            self.blank.insert(part.clone(), Blank { was_lent: true, ..blank });
            let (real, copy) = self.pair(&part);
            let mut written: Vec<Addresses> = Vec::new();
            for (index, (real, copy)) in real.chunks(WORD).zip(copy.chunks(WORD)).enumerate() {
                let start = part.start + index * WORD;
                match written.last_mut() {
                    _ if real == copy => {}
                    Some(last) if last.end == start => last.end += real.len(),
                    _ => written.push(start..start + real.len()),
                }
            }
            drop(real);
            written.into_iter().for_each(|range| self.blank.remove(range));
        }
    }

    /// The first changed byte of each sealed run in `range`. The changes are then accepted.
    pub(super) fn strays(&mut self, range: &Addresses) -> Vec<usize> {
        if !self.is_armed || range.is_empty() {
            return Vec::new();
        }
        let sealed: Vec<_> = self.open.gaps(range).collect();
        let changed = |part: Addresses| {
            let (real, copy) = self.pair(&part);
            let offset = first_difference(&real, copy)?;
            copy.copy_from_slice(&real);
            Some(part.start + offset)
        };
        sealed.into_iter().filter_map(changed).collect()
    }
}

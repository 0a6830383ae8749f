//! The host's memory, by address.
#![expect(unsafe_code)]

use core::ops::Range;
use core::{ptr, slice};
use std::alloc::{self, Layout};

use rangemap::RangeSet;

pub(super) type Addresses = Range<usize>;

/// The bytes on each side of VTCM that are watched for stray writes.
pub(super) const GUARD: usize = 4096;
const GUARD_BYTE: u8 = 0xD7;

/// The device's VTCM. It is aligned to its size, so that offsets and pages agree on every run.
pub(super) struct Vtcm {
    block: (usize, Layout),
    pub(super) region: Addresses,
}

impl Vtcm {
    pub(super) fn new(len: usize) -> Self {
        assert!((128..1 << 31).contains(&len), "VTCM takes from 128 B to under 2 GiB, not {len} B");
        let align = len.next_power_of_two();
        let layout =
            Layout::from_size_align(len + align + 2 * GUARD, 1).expect("the host has room");
        // SAFETY: the size is not zero.
        let block = unsafe { alloc::alloc_zeroed(layout) }.expose_provenance();
        if block == 0 {
            alloc::handle_alloc_error(layout);
        }
        let base = (block + GUARD).next_multiple_of(align);
        let vtcm = Self { block: (block, layout), region: base..base + len };
        vtcm.broken_guards();
        vtcm
    }

    /// The changed byte nearest to VTCM on each side, if any. The guards are then mended.
    pub(super) fn broken_guards(&self) -> [Option<usize>; 2] {
        let Range { start, end } = self.region;
        [start - GUARD..start, end..end + GUARD].map(|range| {
            // SAFETY: the guards are in the block, and only a faulty program touches them.
            let guard = unsafe { bytes_mut(&range) };
            if *guard == [GUARD_BYTE; GUARD] {
                return None;
            }
            let mut changed = range.clone().zip(&*guard).filter(|(_, byte)| **byte != GUARD_BYTE);
            let nearest = if range.start == end { changed.next() } else { changed.next_back() };
            let nearest = nearest.map(|(addr, _)| addr);
            guard.fill(GUARD_BYTE);
            nearest
        })
    }
}

impl Drop for Vtcm {
    fn drop(&mut self) {
        // SAFETY: the block came from the global allocator, with this layout.
        unsafe { alloc::dealloc(ptr::with_exposed_provenance_mut(self.block.0), self.block.1) };
    }
}

/// # Safety
/// The bytes are initialised, and nothing writes them for `'a`.
pub(super) unsafe fn bytes<'a>(range: &Addresses) -> &'a [u8] {
    // SAFETY: the bytes are initialised, and stay unchanged.
    unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(range.start), range.len()) }
}

/// # Safety
/// The bytes are initialised and writable, and nothing else touches them for `'a`.
pub(super) unsafe fn bytes_mut<'a>(range: &Addresses) -> &'a mut [u8] {
    // SAFETY: the bytes are initialised and writable, and are ours alone.
    unsafe { slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(range.start), range.len()) }
}

/// The part of `a` that is in `b`, which may be empty.
pub(super) fn clip(a: &Addresses, b: &Addresses) -> Addresses {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

/// The parts of `range` that are in `set`.
pub(super) fn parts_in(set: &RangeSet<usize>, range: &Addresses) -> std::vec::Vec<Addresses> {
    set.overlapping(range).map(|part| clip(part, range)).collect()
}

/// The first address of `range` that is in `set`.
pub(super) fn first_in(set: &RangeSet<usize>, range: &Addresses) -> Option<usize> {
    set.overlapping(range).next().map(|part| part.start.max(range.start))
}

pub(super) fn first_difference(a: &[u8], b: &[u8]) -> Option<usize> {
    if a == b { None } else { a.iter().zip(b).position(|(a, b)| a != b) }
}

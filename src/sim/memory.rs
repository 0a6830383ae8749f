//! The host's memory, by address.
#![expect(unsafe_code)]

use core::ops::{Deref, DerefMut, Range};
use core::{ptr, slice};
use std::alloc::{self, Layout};
use std::vec::Vec;

use super::addresses::Addresses;
use super::checker::{self, Pass, Quiet};

/// The bytes on each side of VTCM that are watched for stray writes.
pub(super) const GUARD: usize = 4096;
const GUARD_BYTE: u8 = 0xD7;
/// Words, since Valgrind compares unaligned memory a byte at a time.
static WHOLE_GUARD: [u64; GUARD / 8] = [u64::from_ne_bytes([GUARD_BYTE; 8]); GUARD / 8];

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

    /// The region and its guards.
    pub(super) fn guarded(&self) -> Addresses {
        self.region.start - GUARD..self.region.end + GUARD
    }

    /// The changed byte nearest to VTCM on each side, if any. The guards are then mended.
    pub(super) fn broken_guards(&self) -> [Option<usize>; 2] {
        let Range { start, end } = self.region;
        [start - GUARD..start, end..end + GUARD].map(|range| {
            // SAFETY: the guards are in the block, and only a faulty program touches them.
            let mut guard = unsafe { bytes_mut(&range) };
            if *guard == *bytemuck::bytes_of(&WHOLE_GUARD) {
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

/// A slice that the simulator may touch, though the program may not. A thread has one at a time.
pub(super) struct Passed<S> {
    slice: S,
    _pass: Pass,
}

impl<S: Deref<Target = [u8]>> Deref for Passed<S> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.slice
    }
}

impl DerefMut for Passed<&mut [u8]> {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.slice
    }
}

/// # Safety
/// The bytes are initialised, and nothing writes them for `'a`.
pub(super) unsafe fn bytes<'a>(range: &Addresses) -> Passed<&'a [u8]> {
    // SAFETY: the bytes are initialised, and stay unchanged.
    let slice =
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(range.start), range.len()) };
    Passed { slice, _pass: Pass::new(range) }
}

/// # Safety
/// The bytes are initialised and writable, and nothing else touches them for `'a`.
pub(super) unsafe fn bytes_mut<'a>(range: &Addresses) -> Passed<&'a mut [u8]> {
    // SAFETY: the bytes are initialised and writable, and are ours alone.
    let slice = unsafe {
        slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(range.start), range.len())
    };
    Passed { slice, _pass: Pass::new(range) }
}

/// For the C interface alone. Under a checker, a copy of `range` that may be read, though the bytes are barred or unwritten.
///
/// # Safety
/// The bytes are readable, their provenance is exposed, and nothing writes them meanwhile.
pub unsafe fn copy_past_checker(range: &Addresses) -> Option<Vec<u8>> {
    (checker::is_present() && !range.is_empty()).then(|| {
        let _quiet = Quiet::new();
        // SAFETY: the same contract.
        let copy = unsafe { bytes(range) }.to_vec();
        checker::set_defined(&(copy.as_ptr().addr()..copy.as_ptr().addr() + copy.len()), true);
        copy
    })
}

pub(super) fn first_difference(a: &[u8], b: &[u8]) -> Option<usize> {
    if a == b { None } else { a.iter().zip(b).position(|(a, b)| a != b) }
}

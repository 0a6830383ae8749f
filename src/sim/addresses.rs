//! Ranges of the host's addresses, and sets of them.

use core::ops::Range;
use std::vec::Vec;

use rangemap::RangeSet;

pub(super) type Addresses = Range<usize>;

/// The part of `a` that is in `b`, which may be empty.
pub(super) fn clip(a: &Addresses, b: &Addresses) -> Addresses {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

/// The parts of `range` that are in `set`.
pub(super) fn parts_in(set: &RangeSet<usize>, range: &Addresses) -> Vec<Addresses> {
    set.overlapping(range).map(|part| clip(part, range)).collect()
}

/// The first address of `range` that is in `set`.
pub(super) fn first_in(set: &RangeSet<usize>, range: &Addresses) -> Option<usize> {
    set.overlapping(range).next().map(|part| part.start.max(range.start))
}

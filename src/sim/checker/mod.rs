//! Tells AddressSanitizer or Valgrind, if the program runs under one, which bytes nobody may touch.

mod asan;
mod valgrind;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

use rangemap::RangeSet;
use valgrind::Mark;
pub(super) use valgrind::Quiet;

use super::addresses::{Addresses, clip, parts_in};

/// What the checker has been told. Like its own record, there is one for the process.
#[derive(Default)]
struct Told {
    barred: RangeSet<usize>,
    /// The barred bytes that are uninitialised. Valgrind forgets that while they are barred.
    undefined: RangeSet<usize>,
    /// The barred bytes that are DDR, which the program may free meanwhile. To Valgrind, barred bytes look
    /// like freed ones. So the last byte of each run is only marked uninitialised, and shows if it is freed.
    ddr: RangeSet<usize>,
}

/// What a transfer does with some bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    Write,
}

fn told() -> MutexGuard<'static, Told> {
    static TOLD: LazyLock<Mutex<Told>> = LazyLock::new(Mutex::default);
    TOLD.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn is_present() -> bool {
    asan::is_present() || valgrind::is_present()
}

/// Has the checker report a transfer's DDR if it is freed or out of bounds. Bytes that are only barred pass.
/// The caller holds the model's lock.
pub(super) fn check(range: &Addresses, usage: Use) {
    if !is_present() {
        return;
    }
    let told = told();
    let own = told.still_barred(range);
    for part in own.gaps(range) {
        asan::check(&part, usage);
        valgrind::check(&part);
    }
}

/// Of `range`, bars the bytes that are `wanted` and allows the rest.
pub(super) fn bar_only(range: &Addresses, wanted: &RangeSet<usize>, is_ddr: bool) {
    let told = &mut *told();
    let allowed = wanted.gaps(range).flat_map(|gap| parts_in(&told.barred, &gap));
    Vec::from_iter(allowed).into_iter().for_each(|part| told.allow(part));
    let barred = parts_in(wanted, range);
    let barred = Vec::from_iter(barred.iter().flat_map(|part| told.barred.gaps(part)));
    barred.into_iter().for_each(|part| told.bar(part, is_ddr));
}

/// Says whether `range` counts as initialised, now or once it is allowed.
pub(super) fn set_defined(range: &Addresses, is_defined: bool) {
    if !valgrind::is_present() {
        return;
    }
    let Told { barred, undefined, .. } = &mut *told();
    let (mark, record): (_, fn(&mut _, _)) = match is_defined {
        true => (Mark::Defined, RangeSet::remove),
        false => (Mark::Undefined, RangeSet::insert),
    };
    barred.gaps(range).for_each(|part| valgrind::mark(&part, mark));
    parts_in(barred, range).into_iter().for_each(|part| record(undefined, part));
}

/// Makes the bytes at `to` count as initialised just where those of `from` do.
pub(super) fn copy_definedness(from: &Addresses, to: usize) {
    if !valgrind::is_present() {
        return;
    }
    let told = told();
    let mut undefined = parts_in(&told.undefined, from);
    undefined.extend(told.barred.gaps(from).flat_map(|part| valgrind::undefined_in(&part)));
    drop(told);
    let moved = |part: &Addresses| to + (part.start - from.start)..to + (part.end - from.start);
    set_defined(&moved(from), true);
    undefined.iter().for_each(|part| set_defined(&moved(part), false));
}

impl Told {
    fn bar(&mut self, range: Addresses, is_ddr: bool) {
        if valgrind::is_present() {
            self.undefined.extend(valgrind::undefined_in(&range));
            valgrind::mark(&range, Mark::NoAccess);
        }
        if is_ddr {
            self.ddr.insert(range.clone());
            valgrind::mark(&(range.end - 1..range.end), Mark::Undefined);
        }
        self.barred.insert(range.clone());
        self.poison_around(&range);
    }

    fn allow(&mut self, range: Addresses) {
        for part in self.still_barred(&range) {
            valgrind::mark(&part, Mark::Defined);
            for undefined in parts_in(&self.undefined, &part) {
                valgrind::mark(&undefined, Mark::Undefined);
            }
            if self.ddr.contains(&(part.start - 1)) {
                // It is the last byte of its run now.
                valgrind::mark(&(part.start - 1..part.start), Mark::Undefined);
            }
            asan::unpoison(&part);
        }
        for set in [&mut self.barred, &mut self.undefined, &mut self.ddr] {
            set.remove(range.clone());
        }
    }

    /// The barred bytes of `range`, less those that the program has freed. Those are the checker's again.
    fn still_barred(&self, range: &Addresses) -> RangeSet<usize> {
        let mut barred = RangeSet::from_iter(parts_in(&self.barred, range));
        for run in self.ddr.overlapping(range) {
            asan::freed_in(&clip(run, range)).into_iter().for_each(|freed| barred.remove(freed));
            if valgrind::is_unaddressable(run.end - 1) {
                barred.remove(run.clone());
            }
        }
        barred
    }

    /// Marks the barred VTCM in `range`. It leaves DDR alone, since the program may have freed it.
    fn mark_barred_vtcm(&self, range: &Addresses, mark: Mark) {
        for part in parts_in(&self.barred, range) {
            self.ddr.gaps(&part).for_each(|part| valgrind::mark(&part, mark));
        }
    }

    /// Poisons the barred bytes of the granules that `range` is in.
    fn poison_around(&self, range: &Addresses) {
        let granules =
            range.start - range.start % asan::GRANULE..range.end.next_multiple_of(asan::GRANULE);
        self.still_barred(&granules).iter().for_each(asan::poison);
    }
}

/// Allows some barred bytes until it is dropped, so that the simulator can touch them. It holds a lock, so a
/// thread must not make a second. Under Valgrind it allows only VTCM. [`Quiet`] covers DDR, at the
/// cost of a hidden error for each access.
pub(super) struct Pass(Option<(MutexGuard<'static, Told>, Addresses)>);

impl Pass {
    pub(super) fn new(range: &Addresses) -> Self {
        Self((is_present() && !range.is_empty()).then(|| {
            let told = told();
            if valgrind::is_present() {
                told.mark_barred_vtcm(range, Mark::Defined);
            } else {
                told.still_barred(range).iter().for_each(asan::unpoison);
            }
            (told, range.clone())
        }))
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let Some((told, range)) = &self.0 else { return };
        if valgrind::is_present() {
            told.mark_barred_vtcm(range, Mark::NoAccess);
        } else {
            told.poison_around(range);
        }
    }
}

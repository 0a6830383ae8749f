//! Tells AddressSanitizer or Valgrind, if the program runs under one, which bytes nobody may touch.

mod asan;
mod valgrind;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

use rangemap::RangeSet;
use valgrind::Mark;
pub(super) use valgrind::Quiet;

use super::addresses::{Addresses, parts_in};

/// What the checker has been told. Like its own record, there is one for the process.
#[derive(Default)]
struct Told {
    barred: RangeSet<usize>,
    /// The barred bytes that are uninitialised. Valgrind forgets that while they are barred.
    undefined: RangeSet<usize>,
}

fn told() -> MutexGuard<'static, Told> {
    static TOLD: LazyLock<Mutex<Told>> = LazyLock::new(Mutex::default);
    TOLD.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn is_present() -> bool {
    asan::is_present() || valgrind::is_present()
}

/// Of `range`, bars the bytes that are `wanted` and allows the rest.
pub(super) fn bar_only(range: &Addresses, wanted: &RangeSet<usize>) {
    let told = &mut *told();
    let allowed = wanted.gaps(range).flat_map(|gap| parts_in(&told.barred, &gap));
    Vec::from_iter(allowed).into_iter().for_each(|part| told.allow(part));
    let barred = parts_in(wanted, range);
    let barred = Vec::from_iter(barred.iter().flat_map(|part| told.barred.gaps(part)));
    barred.into_iter().for_each(|part| told.bar(part));
}

/// Says whether `range` counts as initialised, now or once it is allowed.
pub(super) fn set_defined(range: &Addresses, is_defined: bool) {
    if !valgrind::is_present() {
        return;
    }
    let Told { barred, undefined } = &mut *told();
    let (mark, record): (_, fn(&mut _, _)) = match is_defined {
        true => (Mark::Defined, RangeSet::remove),
        false => (Mark::Undefined, RangeSet::insert),
    };
    barred.gaps(range).for_each(|part| valgrind::mark(&part, mark));
    parts_in(barred, range).into_iter().for_each(|part| record(undefined, part));
}

impl Told {
    fn bar(&mut self, range: Addresses) {
        if valgrind::is_present() {
            self.undefined.extend(valgrind::undefined_in(&range));
            valgrind::mark(&range, Mark::NoAccess);
        }
        self.barred.insert(range.clone());
        self.poison_around(&range);
    }

    fn allow(&mut self, range: Addresses) {
        valgrind::mark(&range, Mark::Defined);
        for part in parts_in(&self.undefined, &range) {
            valgrind::mark(&part, Mark::Undefined);
            self.undefined.remove(part);
        }
        asan::unpoison(&range);
        self.barred.remove(range);
    }

    /// Poisons the barred bytes of the granules that `range` is in.
    fn poison_around(&self, range: &Addresses) {
        let granules =
            range.start - range.start % asan::GRANULE..range.end.next_multiple_of(asan::GRANULE);
        parts_in(&self.barred, &granules).iter().for_each(asan::poison);
    }
}

/// Lets the simulator itself touch some bytes, barred or not. A thread has one at a time. Under Valgrind it
/// takes a [`Quiet`] instead.
pub(super) struct Pass(Option<(MutexGuard<'static, Told>, Addresses)>);

impl Pass {
    pub(super) fn new(range: &Addresses) -> Self {
        Self((asan::is_present() && !range.is_empty()).then(|| {
            let told = told();
            parts_in(&told.barred, range).iter().for_each(asan::unpoison);
            (told, range.clone())
        }))
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.0.iter().for_each(|(told, range)| told.poison_around(range));
    }
}

//! Finds out whether a new descriptor may touch bytes of one that is in flight.
//!
//! Two descriptors conflict if one writes what the other reads or writes. The later one then gets
//! the order bit. If one goes through the cache and the other past it, maintenance has to come
//! between them, so the later one is also held back from the engine.

use core::cell::Cell;

use super::ring::{Flags, Record, Ring};
use crate::rows::{Rows, Run};

/// Up to this many descriptors in flight are compared one by one.
const MOST_COMPARED: usize = 16;

/// The addresses from the first byte of some rows to the end of the last.
#[derive(Clone, Copy)]
struct Hull {
    start: usize,
    end: usize,
}

impl Hull {
    const EMPTY: Self = Self { start: usize::MAX, end: 0 };

    #[inline(always)]
    fn of(rows: Rows, run: &Run) -> Self {
        Self { start: rows.addr, end: rows.addr + run.reach(rows) }
    }

    #[inline(always)]
    fn meets(self, other: Self) -> bool {
        (self.start < other.end) & (other.start < self.end)
    }

    /// The number of addresses in both.
    #[inline(always)]
    fn shared(self, other: Self) -> usize {
        self.end.min(other.end).saturating_sub(self.start.max(other.start))
    }

    fn grow(&mut self, other: Self) {
        *self = Self { start: self.start.min(other.start), end: self.end.max(other.end) };
    }
}

/// The hulls of many descriptors, so that a deep queue takes constant time. DDR and VTCM are far
/// apart, so each has its own.
#[derive(Clone, Copy)]
struct Summary {
    /// The numbers of the descriptors that it covers, some of which may have been retired.
    first: u64,
    end: u64,
    reads: [Hull; 2],
    cached_writes: [Hull; 2],
    bypassing_writes: Hull,
}

impl Summary {
    const fn starting_at(first: u64) -> Self {
        let none = [Hull::EMPTY; 2];
        Self { first, end: first, reads: none, cached_writes: none, bypassing_writes: Hull::EMPTY }
    }

    fn add(&mut self, Record { run, flags, .. }: Record) {
        let [reads_vtcm, reads_ddr] = &mut self.reads;
        let [writes_vtcm, writes_ddr] = &mut self.cached_writes;
        let reads = if flags.contains(Flags::SRC_IN_DDR) { reads_ddr } else { reads_vtcm };
        let writes = match flags {
            _ if flags.contains(Flags::DST_BYPASS) => &mut self.bypassing_writes,
            _ if flags.contains(Flags::DST_IN_DDR) => writes_ddr,
            _ => writes_vtcm,
        };
        reads.grow(Hull::of(run.src, &run));
        writes.grow(Hull::of(run.dst, &run));
        self.end += 1;
    }
}

/// What is known of the descriptors in flight.
pub(super) struct Hazards(Cell<Summary>);

impl Hazards {
    pub(super) const fn new() -> Self {
        Self(Cell::new(Summary::starting_at(0)))
    }

    /// The flags that `run` needs, besides `flags`, to follow the `earlier` oldest descriptors of
    /// `ring`. `oldest` gives the number of the first of them among all that there have been.
    #[inline(always)]
    pub(super) fn check(
        &self,
        ring: &Ring<'_>,
        earlier: usize,
        oldest: impl FnOnce() -> u64,
        run: &Run,
        flags: Flags,
    ) -> Flags {
        if earlier > MOST_COMPARED {
            self.compare_hulls(ring, earlier, oldest(), run, flags)
        } else if meets_any(ring, earlier, run) {
            compare_each(ring, earlier, run, flags)
        } else {
            Flags::empty()
        }
    }

    #[inline(never)]
    fn compare_hulls(
        &self,
        ring: &Ring<'_>,
        earlier: usize,
        oldest: u64,
        run: &Run,
        flags: Flags,
    ) -> Flags {
        let mut summary = self.0.get();
        // Retired descriptors only widen it, so start again once they are most of it.
        if summary.end <= oldest || oldest - summary.first > earlier as u64 {
            summary = Summary::starting_at(oldest);
        }
        for older in (summary.end - oldest) as usize..earlier {
            summary.add(ring.at(older).record.get());
        }
        self.0.set(summary);

        let (src, dst) = (Hull::of(run.src, run), Hull::of(run.dst, run));
        let meets = |hulls: [Hull; 2], side: Hull| hulls[0].meets(side) || hulls[1].meets(side);
        let mut found = if meets(summary.reads, dst) { Flags::ORDERED } else { Flags::empty() };
        for (side, bypass) in [(src, Flags::SRC_BYPASS), (dst, Flags::DST_BYPASS)] {
            let (cached, bypassing) =
                (meets(summary.cached_writes, side), summary.bypassing_writes.meets(side));
            if if flags.contains(bypass) { cached } else { bypassing } {
                // Holding one back for nothing would stall the engine, so make sure.
                return compare_each(ring, earlier, run, flags);
            }
            found.set(Flags::ORDERED, found.contains(Flags::ORDERED) || cached || bypassing);
        }
        found
    }
}

/// Whether the hulls of `run` conflict with those of the `earlier` oldest descriptors. It has no branch
/// and no call, as most descriptors conflict with none.
#[inline(never)]
fn meets_any(ring: &Ring<'_>, earlier: usize, run: &Run) -> bool {
    let (src, dst) = (Hull::of(run.src, run), Hull::of(run.dst, run));
    ring.walk(ring.oldest(), earlier).fold(0, |any, slot| {
        let other = slot.record.get().run;
        let (read, written) = (Hull::of(other.src, &other), Hull::of(other.dst, &other));
        any | written.shared(src) | written.shared(dst) | read.shared(dst)
    }) != 0
}

#[inline(never)]
fn compare_each(ring: &Ring<'_>, earlier: usize, run: &Run, flags: Flags) -> Flags {
    let slots = ring.walk(ring.oldest(), earlier);
    slots.fold(Flags::empty(), |found, slot| found | conflict(&slot.record.get(), run, flags))
}

/// What `run` needs to follow `earlier`.
#[inline(always)]
fn conflict(earlier: &Record, run: &Run, flags: Flags) -> Flags {
    let Record { run: other, flags: other_flags, .. } = earlier;
    let mut found = Flags::empty();
    if overlap((other.src, other), (run.dst, run)) {
        found |= Flags::ORDERED;
    }
    for (side, bypass) in [(run.src, Flags::SRC_BYPASS), (run.dst, Flags::DST_BYPASS)] {
        if overlap((other.dst, other), (side, run)) {
            let is_mixed = flags.contains(bypass) != other_flags.contains(Flags::DST_BYPASS);
            found |= if is_mixed { Flags::ORDERED | Flags::HELD } else { Flags::ORDERED };
        }
    }
    found
}

/// Whether two sets of rows may share a byte. Tiles side by side in one matrix do not.
#[inline(never)]
fn overlap(a: (Rows, &Run), b: (Rows, &Run)) -> bool {
    if !Hull::of(a.0, a.1).meets(Hull::of(b.0, b.1)) {
        return false;
    }
    let ((low, low_run), (high, high_run)) = if a.0.addr <= b.0.addr { (a, b) } else { (b, a) };
    if low.pitch != high.pitch {
        return true;
    }
    let column = (high.addr - low.addr).checked_rem(low.pitch).unwrap_or(0);
    column < low_run.len || column + high_run.len > low.pitch
}

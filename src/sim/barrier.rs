//! Which bytes nobody may touch now. It is worked out only under a [checker](super::checker).

use rangemap::RangeSet;

use super::addresses::{Addresses, clip, parts_in};
use super::checker;
use super::memory::GUARD;
use super::model::State;

/// What decides whether bytes are barred, besides transfers, kernels and yields.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    /// They are free VTCM, padding, or the guards.
    Unowned,
    /// Their tensor is not alive, or they are a sub-pool's free space. No call has named them since.
    Dead,
    /// The library is saving or restoring their whole buffer, so they are allowed though dead or withheld.
    Stashed,
}

impl State {
    /// Says whether `reason` holds of `range`.
    pub(super) fn set_reason(&mut self, reason: Reason, range: &Addresses, holds: bool) {
        let set = &mut self.reasons[reason as usize];
        if checker::is_present() && !range.is_empty() && (holds || set.overlaps(range)) {
            if holds {
                set.insert(range.clone())
            } else {
                set.remove(range.clone())
            }
            self.update_bars(range);
        }
    }

    /// Tells the checker how `range` stands now.
    pub(super) fn update_bars(&self, range: &Addresses) {
        if !checker::is_present() {
            return;
        }
        let [unowned, dead, stashed] = &self.reasons;
        let fences = self.kernels.iter().map(|kernel| &kernel.fence);
        let mut barred: RangeSet<_> =
            fences.chain([dead]).flat_map(|set| parts_in(set, range)).collect();
        parts_in(stashed, range).into_iter().for_each(|part| barred.remove(part));
        let arriving = self.flights.iter().filter(|it| !it.is_orphan).map(|it| &it.writes);
        barred.extend(arriving.chain([unowned]).flat_map(|set| parts_in(set, range)));
        barred.extend(
            Some(clip(range, &self.shadow.region)).filter(|it| self.is_yielded && !it.is_empty()),
        );
        let vtcm = &self.shadow.region;
        let is_ddr = !(vtcm.start - GUARD..vtcm.end + GUARD).contains(&range.start);
        checker::bar_only(range, &barred, is_ddr);
    }

    /// Allows the destinations of any transfers that were forgotten, and `vtcm`.
    pub(super) fn lift_bars(&self, vtcm: &Addresses) {
        let arriving =
            self.flights.iter().filter(|it| !it.is_orphan).flat_map(|it| it.writes.iter());
        for range in arriving.chain([vtcm]).filter(|_| checker::is_present()) {
            checker::bar_only(range, &RangeSet::new(), false);
        }
    }
}

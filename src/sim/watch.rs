//! What the model does when a pool, a buffer or a lease calls it.
#![expect(unsafe_code)]

use core::ptr::{self, NonNull};
use std::vec::Vec;

use rangemap::RangeSet;

use super::addresses::{Addresses, clip};
use super::barrier::Reason;
use super::lifetimes::Change;
use super::model::{Model, Reader, State};
use super::shadow::Cause;
use super::timeline::Timeline;
use super::{Fault, Mistake, checker};
use crate::hook::{Access, Advance, Attempt, Hook, Lifetime, Ranges};
use crate::layout::{Layout, Scope};
use crate::lease::{Provider, ReleaseFlag};

impl Hook for Model {
    fn refuses(&self, _: Scope, _: &Layout) -> bool {
        let state = &mut *self.state();
        !state.is_yielded && state.random.one_in(state.settings.failure_odds)
    }

    fn scattering(&self) -> Option<u64> {
        let state = &mut *self.state();
        state.settings.scatters.then(|| state.random.next())
    }

    fn allocated(&self, scope: Scope, _: &Layout, bytes: Ranges<'_>) {
        let pieces: Vec<_> = bytes.collect();
        let state = &mut *self.call(&pieces);
        state.take(&pieces);
        state.registry.add(scope, pieces);
    }

    fn freed(&self, bytes: Ranges<'_>) {
        let pieces: Vec<_> = bytes.collect();
        let state = &mut *self.call(&pieces);
        let Some(number) = state.registry.find(&pieces) else { return };
        state.give_back(number, &pieces);
        state.registry.keep(number, Vec::new());
    }

    fn reshape(&self, bytes: Ranges<'_>, joined: Option<Ranges<'_>>, attempt: Attempt<'_>) {
        // The lock is held throughout, so no other thread's new buffer is poisoned as our old bytes.
        let before: Vec<Vec<_>> =
            [Some(bytes.collect()), joined.map(Iterator::collect)].into_iter().flatten().collect();
        let (state, mut after) = (&mut *self.call(before.iter().flatten()), Vec::<Vec<_>>::new());
        attempt(&mut |bytes| after.push(bytes.collect()));
        let numbers: Option<Vec<_>> =
            before.iter().map(|pieces| state.registry.find(pieces)).collect();
        let Some(numbers) = numbers.filter(|_| !after.is_empty()) else { return };
        // The heap may move a DDR buffer, so all of it has to be idle.
        let scope = if state.is_vtcm(&before[0][0]) { Scope::Vtcm } else { Scope::Ddr };
        let only_in = |these: &[Vec<Addresses>], others: &[Vec<Addresses>]| {
            let others = RangeSet::from_iter(
                others.iter().flatten().filter(|_| scope == Scope::Vtcm).cloned(),
            );
            Vec::from_iter(these.iter().flatten().flat_map(|piece| others.gaps(piece)))
        };
        state.give_back(numbers[0], &only_in(&before, &after));
        state.take(&only_in(&after, &before));
        numbers[1..].iter().for_each(|&joined| state.registry.keep(joined, Vec::new()));
        state.registry.keep(numbers[0], after.remove(0));
        after.into_iter().for_each(|pieces| state.registry.add(scope, pieces));
    }

    fn accessed(&self, access: Access, bytes: Ranges<'_>) {
        let ranges: Vec<_> = bytes.filter(|range| !range.is_empty()).collect();
        if matches!(access, Access::Pad | Access::Unpad) {
            let padding = &mut self.state().shadow.padding;
            let mark = if access == Access::Pad { RangeSet::insert } else { RangeSet::remove };
            return ranges.into_iter().for_each(|range| mark(padding, range));
        }
        if access == Access::Save {
            let state = &mut *self.state();
            return ranges.iter().for_each(|range| state.set_reason(Reason::Stashed, range, true));
        }
        if access == Access::Divide {
            let state = &mut *self.state();
            let in_vtcm = ranges.iter().filter(|range| self.vtcm.region.contains(&range.start));
            return in_vtcm.for_each(|range| state.set_reason(Reason::Dead, range, true));
        }
        let state = &mut *self.call(&ranges);
        if access == Access::Gather {
            return state.check_gather(ranges);
        }
        if matches!(access, Access::Lend | Access::LendMut | Access::Expose) {
            state.shadow.end_writes();
            state.shadow.is_armed = true;
        }
        for range in &ranges {
            // Taking an address touches no byte, so it need not wait.
            if access != Access::Expose {
                state.check_idle(access, range);
            }
            match access {
                Access::Lend => state.check_lent(range),
                Access::Read | Access::ReadPadded | Access::Restore | Access::Restored => {}
                _ => state.cancelled.remove(range.clone()),
            }
            if state.is_vtcm(range) {
                state.access_vtcm(access, range);
                match access {
                    Access::Restore | Access::Lose | Access::Expire => {}
                    Access::Restored => state.set_reason(Reason::Stashed, range, false),
                    _ => state.set_reason(Reason::Dead, range, false),
                }
            } else if access != Access::Expose {
                state.check_fresh(range);
                if access == Access::Write {
                    state.cache.forget(range);
                }
            }
        }
        if access == Access::Read {
            state.check_written(&ranges, Reader::Copy);
        }
    }

    fn stepped(
        &self,
        arena: [usize; 2],
        tensors: &mut dyn Iterator<Item = Lifetime>,
        advance: Advance,
    ) {
        let Advance { before, step, is_yielded, is_scheduled } = advance;
        let finds_bars = checker::is_present() && !is_scheduled;
        let Change { dead, barred, allowed } =
            self.state().arenas.step(arena, tensors, before, step, finds_bars);
        if before.is_none_or(|before| before != step && !is_yielded) {
            self.accessed(Access::Expire, &mut dead.into_iter());
        }
        let (state, allowed) = (&mut *self.state(), RangeSet::from_iter(allowed));
        // Another thread may be using a tensor that stays alive, so that is never barred for a moment.
        for range in RangeSet::from_iter(barred).iter().flat_map(|range| allowed.gaps(range)) {
            if state.is_vtcm(&range) {
                state.set_reason(Reason::Dead, &range, true);
            }
        }
        allowed.iter().for_each(|range| state.set_reason(Reason::Dead, range, false));
    }
}

impl State {
    /// Reports an access that has to wait for a transfer.
    fn check_idle(&mut self, access: Access, range: &Addresses) {
        let reads = matches!(access, Access::Read | Access::ReadPadded | Access::Lend);
        let what = match access {
            _ if reads => "the CPU read bytes that DMA has yet to write",
            Access::Lose => "VTCM was yielded while DMA had it",
            Access::Expire => "a tensor's life ended while DMA had it",
            _ => "the CPU took bytes to write that DMA still has",
        };
        self.flag(self.first_in_flight(range, !reads, None), range, Mistake::MissingWait, what);
    }

    fn access_vtcm(&mut self, access: Access, range: &Addresses) {
        match access {
            Access::Read | Access::ReadPadded | Access::Lend | Access::Restored => {
                self.shadow.seal(range)
            }
            Access::Write => {
                self.shadow.set_blank(range, None);
                self.shadow.begin_write(range);
            }
            Access::LendMut => self.shadow.unseal(range),
            Access::Expose => self.shadow.pin(range),
            Access::Lose => {
                self.shadow.seal(range);
                self.shadow.set_blank(range, Some(Cause::Lost));
                for kernel in &mut self.kernels {
                    kernel.inputs.retain(|(input, _)| clip(input, range).is_empty());
                }
            }
            Access::Restore => self.shadow.begin_write(range),
            Access::Expire => self.shadow.expire(range, &mut self.random),
            Access::Gather | Access::Save | Access::Divide | Access::Pad | Access::Unpad => {}
        }
    }

    /// A buffer gets `pieces`, which nothing has written.
    fn take(&mut self, pieces: &[Addresses]) {
        self.shadow.end_writes();
        for piece in pieces {
            self.cancelled.remove(piece.clone());
            if self.is_vtcm(piece) {
                self.shadow.reset(piece, Some(Cause::Unwritten), &mut self.random);
                self.set_reason(Reason::Dead, piece, false);
                self.set_reason(Reason::Unowned, piece, false);
                if !self.registry.is_owned(piece.start) {
                    self.timeline
                        .iter_mut()
                        .for_each(|it| it.change_usage(piece.len().cast_signed()));
                }
            } else {
                self.cache.forget(piece);
            }
        }
    }

    /// Buffer `number` gives up `pieces`.
    fn give_back(&mut self, number: usize, pieces: &[Addresses]) {
        self.shadow.end_writes();
        for piece in pieces {
            self.cancelled.remove(piece.clone());
            self.arenas.forget(piece);
            self.take_from_dma(piece, "memory was freed while DMA had it");
            if !self.is_vtcm(piece) {
                self.check_fresh(piece);
                self.cache.forget(piece);
                continue;
            }
            self.shadow.reset(piece, None, &mut self.random);
            let is_in_sub_pool = self.registry.is_in_sub_pool(number);
            self.set_reason(Reason::Dead, piece, is_in_sub_pool);
            self.set_reason(Reason::Stashed, piece, false);
            if is_in_sub_pool {
                self.shadow.unseal(piece);
            } else {
                self.set_reason(Reason::Unowned, piece, true);
                self.timeline.iter_mut().for_each(|it| it.change_usage(-piece.len().cast_signed()));
            }
        }
    }

    fn check_gather(&mut self, bytes: Vec<Addresses>) {
        let mut page = None;
        for range in bytes {
            let (base, size) = (self.shadow.region.start, self.settings.page_size);
            if !self.is_vtcm(&range) {
                return self.flag(Some(range.start), &range, Mistake::GatherRegion, "it is in DDR");
            }
            let start = *page.get_or_insert(range.start - (range.start - base) % size);
            let page = start..start.saturating_add(size);
            if !page.contains(&range.start) || range.end > page.end {
                let outside = if page.contains(&range.start) { page.end } else { range.start };
                return self.flag(
                    Some(outside),
                    &range,
                    Mistake::GatherRegion,
                    "it leaves its page",
                );
            }
        }
    }
}

// SAFETY: a device lends its VTCM once, to a lease that borrows the device.
unsafe impl Provider for Model {
    fn acquire(&self) -> Result<NonNull<[u8]>, i32> {
        let state = &mut *self.call([]);
        if state.faults.take_if_due(Fault::Acquire) {
            return Err(-1);
        }
        state.faults.pass(Fault::Acquire);
        self.find_all_strays(state);
        if core::mem::take(&mut state.is_yielded) {
            state.timeline.iter_mut().for_each(Timeline::yield_vtcm);
        }
        state.shadow.wake();
        let region = &self.vtcm.region;
        state.update_bars(region);
        let start = ptr::with_exposed_provenance_mut(region.start);
        NonNull::new(ptr::slice_from_raw_parts_mut(start, region.len())).ok_or(0)
    }

    unsafe fn release(&self) {
        let state = &mut *self.call([]);
        self.find_all_strays(state);
        state.take_from_dma(&self.vtcm.region, "VTCM was yielded while DMA had it");
        state.is_yielded = true;
        state.update_bars(&self.vtcm.region);
        state.shadow.scramble(&mut state.random);
    }

    fn flag(&self) -> &ReleaseFlag {
        &self.flag
    }
}

//! What the model does when a pool, a buffer or a lease calls it.
#![expect(unsafe_code)]

use core::ptr::{self, NonNull};
use std::vec::Vec;

use super::Mistake;
use super::memory::Addresses;
use super::model::{Model, State};
use super::shadow::Blank;
use crate::hook::{Access, Hook, Ranges};
use crate::layout::{Layout, Scope};
use crate::lease::{Provider, ReleaseFlag};

impl Hook for Model {
    fn refuses(&self, _: Scope, _: &Layout) -> bool {
        let state = &mut *self.state();
        !state.is_yielded && state.random.one_in(state.settings.failure_odds)
    }

    fn allocated(&self, scope: Scope, _: &Layout, bytes: Ranges<'_>) {
        let state = &mut *self.call();
        state.shadow.end_writes();
        let pieces: Vec<_> = bytes.collect();
        for piece in &pieces {
            if state.is_vtcm(piece) {
                state.shadow.reset(piece, Some(Blank::Unwritten), &mut state.random);
            } else {
                state.cache.forget(piece);
            }
        }
        state.registry.add(scope, pieces);
    }

    fn freed(&self, bytes: Ranges<'_>) {
        let state = &mut *self.call();
        let pieces: Vec<_> = bytes.collect();
        let Some(number) = state.registry.find(&pieces) else { return };
        state.give_back(number, &pieces);
        state.registry.keep(number, Vec::new());
    }

    fn shrink(&self, bytes: Ranges<'_>, kept: usize, attempt: &mut dyn FnMut() -> Option<usize>) {
        // The lock is held throughout, so no other thread's new buffer is poisoned as our tail.
        let state = &mut *self.call();
        let pieces: Vec<_> = bytes.collect();
        let (Some(start), Some(number)) = (attempt(), state.registry.find(&pieces)) else { return };
        let (mut head, mut tail, mut left) = (Vec::new(), Vec::new(), kept);
        for piece in &pieces {
            let (len, moved) = (piece.len().min(left), start.wrapping_sub(pieces[0].start));
            let addr = piece.start.wrapping_add(moved);
            head.extend((len != 0).then_some(addr..addr + len));
            tail.extend((len != piece.len()).then_some(piece.start + len..piece.end));
            left -= len;
        }
        // The heap may move a DDR buffer, so all of it has to be idle.
        state.give_back(number, if state.is_vtcm(&pieces[0]) { &tail } else { &pieces });
        state.registry.keep(number, head);
    }

    fn accessed(&self, access: Access, bytes: Ranges<'_>) {
        let state = &mut *self.call();
        if access == Access::Gather {
            return state.check_gather(bytes);
        }
        if matches!(access, Access::Lend | Access::LendMut | Access::Expose) {
            state.shadow.end_writes();
            state.shadow.is_armed = true;
        }
        // Taking an address touches no byte, so it need not wait.
        if access == Access::Expose {
            let in_vtcm: Vec<_> = bytes.filter(|range| state.is_vtcm(range)).collect();
            return in_vtcm.iter().for_each(|range| state.access_vtcm(access, range));
        }
        let writes = !matches!(access, Access::Read | Access::Lend);
        for range in bytes.filter(|range| !range.is_empty()) {
            let busy = state.first_in_flight(&range, writes, None);
            let what = match access {
                Access::Read | Access::Lend => "the CPU read bytes that DMA has yet to write",
                Access::Lose => "VTCM was yielded while DMA had it",
                _ => "the CPU took bytes to write that DMA still has",
            };
            state.flag(busy, &range, Mistake::MissingWait, what);
            if state.is_vtcm(&range) {
                state.access_vtcm(access, &range);
            } else {
                state.check_fresh(&range);
                if access == Access::Write {
                    state.cache.forget(&range);
                }
            }
        }
    }
}

impl State {
    fn access_vtcm(&mut self, access: Access, range: &Addresses) {
        match access {
            Access::Read => {
                self.shadow.seal(range);
                self.check_written(range);
            }
            Access::Write => {
                self.shadow.set_blank(range, None);
                self.shadow.begin_write(range);
            }
            Access::Lend => self.shadow.seal(range),
            Access::LendMut => self.shadow.unseal(range),
            Access::Expose => self.shadow.pin(range),
            Access::Lose => {
                self.shadow.seal(range);
                self.shadow.set_blank(range, Some(Blank::Lost));
            }
            Access::Restore => self.shadow.begin_write(range),
            Access::Gather => {}
        }
    }

    /// Buffer `number` gives up `pieces`.
    fn give_back(&mut self, number: usize, pieces: &[Addresses]) {
        self.shadow.end_writes();
        for piece in pieces {
            self.take_from_dma(piece, "memory was freed while DMA had it");
            if !self.is_vtcm(piece) {
                self.check_fresh(piece);
                self.cache.forget(piece);
                continue;
            }
            self.shadow.reset(piece, None, &mut self.random);
            if self.registry.is_in_sub_pool(number) {
                self.shadow.unseal(piece);
            }
        }
    }

    fn check_gather(&mut self, bytes: Ranges<'_>) {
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
        let state = &mut *self.call();
        state.is_yielded = false;
        state.shadow.wake();
        let region = &self.vtcm.region;
        let start = ptr::with_exposed_provenance_mut(region.start);
        NonNull::new(ptr::slice_from_raw_parts_mut(start, region.len())).ok_or(0)
    }

    unsafe fn release(&self) {
        let state = &mut *self.call();
        state.take_from_dma(&self.vtcm.region, "VTCM was yielded while DMA had it");
        state.shadow.scramble(&mut state.random);
        state.is_yielded = true;
    }

    fn flag(&self) -> &ReleaseFlag {
        &self.flag
    }
}

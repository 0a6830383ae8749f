//! Turns a copy into a request: by a short path if it is one descriptor, and else run by run.
#![expect(unsafe_code)]

use core::iter;
use core::ops::Range;

use super::lent::Loan;
use super::ring::Flags;
use super::side::Located;
use super::split::Moves;
use super::{Queue, Source, Target, Ticket};
use crate::arch::descriptor::Geometry;
use crate::element::ElementType;
use crate::error::{DmaError, Result};
use crate::hook::Access;
use crate::layout::{Grid, Runs};
use crate::rows::{Rows, Run};

impl<'env> Queue<'_, 'env> {
    #[inline(always)]
    pub(super) fn submit(
        self,
        dst: Target<'_, 'env>,
        src: Source<'_, 'env>,
        len: usize,
        may_wait: bool,
    ) -> Result<Ticket> {
        if let Some(ticket) = self.submit_short(&dst, &src, len) {
            return Ok(ticket);
        }
        // The pair is made only here, so that the short path does not need the sides in memory.
        self.submit_runs(&mut (dst, src), len, may_wait)
    }

    /// Queues the copy if it is one descriptor, and nothing is in the way. If so, the sides are not
    /// used again.
    #[inline(always)]
    fn submit_short(
        self,
        dst: &Target<'_, 'env>,
        src: &Source<'_, 'env>,
        len: usize,
    ) -> Option<Ticket> {
        let format = self.scheduler.engine.format;
        let (run, sides) = self.one_run(dst, src, len).filter(|(run, _)| format.holds(run))?;
        // SAFETY: `sides` were located for the run's rows.
        unsafe { self.submit_run(dst, src, sides, run, || Geometry::new(&run, format)) }
    }

    /// The copy as one run, which holds if it is flat or one block of rows, and neither side has a
    /// fault.
    #[inline(always)]
    fn one_run(
        self,
        dst: &Target<'_, 'env>,
        src: &Source<'_, 'env>,
        len: usize,
    ) -> Option<(Run, [Located; 2])> {
        let (scheduler, dst, src) = (self.scheduler, &dst.bytes, &src.bytes);
        let (dst_grid, src_grid) = (dst.operand.raw().grid, src.operand.raw().grid);
        if mismatch(dst.element_type(), src.element_type()).is_some() {
            return None;
        }
        let row_len = |grid: &Grid| grid.columns.wrapping_mul(grid.stride);
        let (to, from, grid, dst_pitch, src_pitch) =
            match (dst_grid.is_dense(), src_grid.is_dense()) {
                (true, true) => {
                    let (to, from) = (dst.flat(scheduler, len), src.flat(scheduler, len));
                    return Some((Run::flat(to.addr, from.addr, len), [to, from]));
                }
                (true, false) => (
                    dst.flat(scheduler, len),
                    src.rows(scheduler, len),
                    src_grid,
                    row_len(src_grid),
                    src_grid.pitch,
                ),
                (false, true) => (
                    dst.rows(scheduler, len),
                    src.flat(scheduler, len),
                    dst_grid,
                    dst_grid.pitch,
                    row_len(dst_grid),
                ),
                (false, false) if dst_grid.rows == src_grid.rows => (
                    dst.rows(scheduler, len),
                    src.rows(scheduler, len),
                    dst_grid,
                    dst_grid.pitch,
                    src_grid.pitch,
                ),
                (false, false) => return None,
            };
        let (dst, src) =
            (Rows { addr: to.addr, pitch: dst_pitch }, Rows { addr: from.addr, pitch: src_pitch });
        Some((Run { dst, src, len: row_len(grid), count: grid.rows }, [to, from]))
    }

    /// Queues `run` as one descriptor, unless a side has a fault, the ring is full, or cache lines
    /// would cut it.
    ///
    /// # Safety
    /// `to` and `from` were located in `dst` and `src`. If they have no fault, they hold the run's
    /// rows, and `geometry` gives the run's own.
    #[inline(always)]
    pub(super) unsafe fn submit_run(
        self,
        dst: &Target<'_, 'env>,
        src: &Source<'_, 'env>,
        [to, from]: [Located; 2],
        run: Run,
        geometry: impl FnOnce() -> Geometry,
    ) -> Option<Ticket> {
        let (scheduler, faults) = (self.scheduler, to.faults | from.faults);
        let (ticket, mut flags) = (scheduler.tally.next(), self.flags_for(dst, src));
        let loans = [(dst.bytes.loan, to), (src.bytes.loan, from)];
        let in_use =
            loans.map(|(loan, side)| usize::from(loan.is_some_and(|loan| loan.reaches(side.addr))));
        let obstacles = scheduler.obstacles() | in_use[0] | in_use[1];
        if faults | obstacles | (flags & Flags::BY_ADDRESS).bits() as usize != 0 {
            if faults != 0 {
                return None;
            }
            if flags.intersects(Flags::BY_ADDRESS) {
                flags = flags.for_addresses(&scheduler.engine, to.addr, from.addr).for_run(&run)?;
            }
            if obstacles | (flags & Flags::BEFORE).bits() as usize != 0 {
                if !scheduler.has_room() {
                    return None;
                }
                self.announce(ticket, dst, src, || iter::once(run));
                let may_conflict = self.extend(
                    ticket,
                    loans.map(|(loan, side)| (loan, side.addr..side.addr + side.len)),
                );
                // SAFETY: there is room. Each side is borrowed for `'env`, or is lent and now waits
                // for this request. `dst` is exclusive, so they are apart.
                unsafe { scheduler.submit_one(ticket, &(run, geometry()), flags, may_conflict) };
                return Some(Ticket(ticket));
            }
        }
        self.announce(ticket, dst, src, || iter::once(run));
        for (loan, side) in loans {
            loan.inspect(|loan| loan.set(ticket, side.addr + side.len));
        }
        // SAFETY: as above, and there are no obstacles and no conflict.
        unsafe { scheduler.start_one(ticket, run, geometry(), flags) };
        Some(Ticket(ticket))
    }

    /// The general path, which also gives every error.
    #[inline(never)]
    pub(super) fn submit_runs(
        self,
        (dst, src): &mut (Target<'_, 'env>, Source<'_, 'env>),
        len: usize,
        may_wait: bool,
    ) -> Result<Ticket> {
        let scheduler = self.scheduler;
        if let Some(error) = mismatch(dst.bytes.element_type(), src.bytes.element_type()) {
            return Err(error.into());
        }
        let (from, read) = src.bytes.stream(scheduler, len, false)?;
        let (to, written) = dst.bytes.stream(scheduler, len, true)?;
        if len == 0 {
            if !scheduler.is_grouping(self.flags) {
                scheduler.add_completion(self.flags);
            }
            return Ok(Ticket(scheduler.tally.submitted.get()));
        }
        if !scheduler.has_room() {
            scheduler.make_room(may_wait)?;
        }
        dst.bytes.operand.claim(dst.bytes.skipped, len)?;
        let flags = self.flags_for(dst, src).for_addresses(
            &scheduler.engine,
            dst.bytes.base(),
            src.bytes.base(),
        );
        let ticket = scheduler.tally.next();
        self.announce(ticket, dst, src, || Runs::new(from, to, len));
        let may_conflict = self.extend(ticket, [(dst.bytes.loan, written), (src.bytes.loan, read)])
            && scheduler.ring.len() != 0;
        // SAFETY: there is room, and both sides are in bounds. Each is borrowed for `'env`, or is
        // lent and now waits for this ticket. `dst` is exclusive, so they are apart.
        unsafe {
            scheduler.submit_many(
                ticket,
                &mut Moves::new(&to, &from, len, flags, may_conflict),
                flags,
                may_conflict,
            )
        };
        Ok(Ticket(ticket))
    }

    /// The queue's flags, with what the two sides say of themselves.
    #[inline(always)]
    fn flags_for(self, dst: &Target<'_, 'env>, src: &Source<'_, 'env>) -> Flags {
        self.flags.for_scopes(dst.bytes.is_cached(), src.bytes.is_cached(), src.is_flushed)
    }

    /// Records that request `ticket` uses these addresses of any lent memory. Returns whether one in
    /// flight may use the same bytes: the borrow checker rules that out for all other memory.
    #[inline(always)]
    fn extend(self, ticket: u64, loans: [(Option<&Loan<'_>>, Range<usize>); 2]) -> bool {
        let [(dst, written), (src, read)] = loans;
        let dst = dst.is_some_and(|loan| loan.extend(ticket, written));
        let src = src.is_some_and(|loan| loan.extend(ticket, read));
        dst | src | self.scheduler.is_untracked()
    }

    /// Tells the simulator, if there is one, that request `ticket` has both sides.
    #[inline(always)]
    fn announce<R: Iterator<Item = Run>>(
        self,
        ticket: u64,
        dst: &Target<'_, 'env>,
        src: &Source<'_, 'env>,
        runs: impl FnOnce() -> R,
    ) {
        let (dst, src) = (&dst.bytes, &src.bytes);
        match self.scheduler.engine.hook() {
            Some(hook) => hook.submitted(ticket, [src.is_watched(), dst.is_watched()], &mut runs()),
            // A simulated pool has to know that an engine which it cannot see will write here.
            None => {
                dst.operand.raw().span.announce(Access::Expose, 0, dst.operand.raw().span.len())
            }
        }
    }
}

/// The error for two tensors of different types.
#[inline(always)]
pub(super) fn mismatch(to: Option<ElementType>, from: Option<ElementType>) -> Option<DmaError> {
    let (to, from) = (to?, from?);
    (to != from).then_some(DmaError::Conversion { from, to })
}

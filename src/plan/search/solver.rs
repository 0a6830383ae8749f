//! Improves a plan step by step, by asking the search about one capacity after another.

use super::Status;
use super::branch;
use super::greedy;
use super::meter::Meter;
use super::scratch::{NONE, Table};
use super::timeline::Timeline;

/// A piece with fewer items is only ever searched whole.
pub(super) const LONG_PIECE: usize = 1024;

/// The nodes for each tensor that a capacity gets in the first round of bisection.
const FIRST_ALLOWANCE: u64 = 32;
/// The nodes for each tensor that the caller's capacity gets before anything else is tried.
const FIRST_TRY: u64 = 16 * FIRST_ALLOWANCE;
/// The nodes for each tensor that go to lowering the peak, once the capacity is settled.
const POLISH: u64 = 4 * FIRST_ALLOWANCE;

/// `offsets` always holds the best plan so far, and `meter.outcome` describes it.
pub(super) struct Solver<'a> {
    pub timeline: Timeline<'a>,
    pub capacity: Option<usize>,
    pub offsets: &'a mut [usize],
    pub meter: Meter<'a>,
    pub scratch: &'a mut [usize],
    pub attempts: u64,
}

impl Solver<'_> {
    pub fn solve(&mut self) {
        self.greedy();
        self.lower_highest(self.meter.after(self.meter.left() / 2));
        self.update_outcome();
        let items = self.timeline.items.len() as u64;
        if let Some(capacity) = self.capacity {
            self.settle(self.round_down(capacity), items);
            self.meter.cap(POLISH * items);
        }
        let mut allowance = FIRST_ALLOWANCE * items;
        while !self.meter.outcome.is_optimal() {
            let left = self.meter.left();
            self.bisect(self.meter.outcome.lower_bound, allowance);
            if self.meter.left() == left && allowance >= left {
                break;
            }
            allowance = allowance.saturating_mul(2);
        }
    }

    /// Keeps, for each piece, the best of the greedy passes.
    fn greedy(&mut self) {
        self.timeline.items.iter().for_each(|item| self.offsets.put(item.tensor, NONE));
        for (index, pass) in greedy::passes(&self.timeline).enumerate() {
            let mut go_on = || index == 0 || self.meter.report();
            if !pass.run(&mut self.timeline, self.scratch, &mut go_on) {
                break;
            }
            let mut start = 0;
            while let Some(piece) = self.timeline.piece_at(start) {
                start = piece.end;
                self.timeline.save_if_lower(piece, self.offsets);
            }
            self.update_outcome();
            if self.meter.outcome.is_optimal() || !self.meter.report() {
                break;
            }
        }
    }

    /// Searches for a fit in `capacity`, or a proof that there is none.
    fn settle(&mut self, capacity: usize, items: u64) {
        let is_open = |solver: &Self| solver.meter.outcome.status == Status::Unknown;
        if is_open(self) && self.probe(capacity, FIRST_TRY * items) == Status::Unknown {
            // This may take all the budget, so first find a good plan to fall back on.
            self.bisect(capacity, FIRST_ALLOWANCE * items);
        }
        if is_open(self) {
            self.probe(capacity, u64::MAX);
        }
    }

    /// Tries `low`, as most real traces reach their lower bound, then halves the range above it.
    fn bisect(&mut self, mut low: usize, allowance: u64) {
        let mut capacity = low;
        while low < self.meter.outcome.peak && self.meter.left() > 0 {
            if self.probe(capacity, allowance) != Status::Fits {
                low = capacity + self.timeline.unit;
            }
            capacity = self.round_down(low.midpoint(self.meter.outcome.peak));
        }
    }

    /// Searches each piece that is over `capacity`, a multiple of the unit.
    fn probe(&mut self, capacity: usize, allowance: u64) -> Status {
        let deadline = self.meter.after(allowance);
        let (mut start, mut status) = (0, Status::Fits);
        while let Some(piece) = self.timeline.piece_at(start).filter(|_| status == Status::Fits) {
            start = piece.end;
            self.repair(piece.clone(), capacity, deadline);
            if self.timeline.peak(piece.clone(), self.offsets) > capacity {
                status = branch::fit(
                    &mut self.timeline,
                    piece.clone(),
                    capacity,
                    (&mut self.meter, deadline),
                    &mut self.attempts,
                    self.scratch,
                );
                if status == Status::Fits {
                    self.timeline.save_if_lower(piece, self.offsets);
                }
            }
        }
        if status == Status::Infeasible {
            self.meter.outcome.lower_bound = capacity + self.timeline.unit;
        }
        self.update_outcome();
        if self.timeline.items.len() >= LONG_PIECE {
            // Going over the pieces takes time, even if it spends no node.
            self.meter.report();
        }
        status
    }

    #[inline(never)]
    fn update_outcome(&mut self) {
        let outcome = &mut self.meter.outcome;
        outcome.peak = self.timeline.peak(0..self.timeline.section_count(), self.offsets);
        outcome.status = match self.capacity {
            Some(capacity) if capacity < outcome.lower_bound => Status::Infeasible,
            Some(capacity) if capacity < outcome.peak => Status::Unknown,
            _ => Status::Fits,
        };
    }

    fn round_down(&self, bytes: usize) -> usize {
        bytes - bytes.checked_rem(self.timeline.unit).unwrap_or(0)
    }
}

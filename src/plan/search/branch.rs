//! The exact search: does one piece of the timeline fit in a capacity?
//!
//! It is depth first. Each decision takes one section of a valley and tries each item that can rest
//! there, then tries leaving it empty. A failure undoes moves up to the latest that it depends on.

use core::mem;
use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::Status;
use super::meter::Meter;
use super::scratch::{NONE, Table, carve, words};
use super::skyline::{Blame, with_walls};
use super::strategy::{Strategy, Urgency};
use super::timeline::Timeline;
use super::valley::{Survey, Valley, options};

/// The words of scratch for each item: a pin, and four decisions. A search that would go deeper
/// gives up that attempt.
pub(super) const WORDS_PER_ITEM: usize = 1 + 4 * words::<Frame>();
/// A node scans its piece, so it counts once more against the budget for each so many items.
pub(super) const ITEMS_PER_NODE: usize = 512;
/// Pins and basins can make a node scan many times over, and it counts once more for so much of that.
const NESTED_WORK_PER_NODE: usize = 4 * ITEMS_PER_NODE;

/// In `Frame::choice`: no move has been made yet.
const FRESH: usize = NONE;
/// The section is left empty.
const CLOSE: usize = NONE - 1;
/// The whole valley is left empty.
const RAISE: usize = NONE - 2;

/// One decision.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Frame {
    valley: Valley,
    /// `NONE` if nothing can rest in the valley.
    section: usize,
    /// The item being tried, or one of the constants above.
    choice: usize,
    /// For an item, its merit. For `CLOSE`, the section's `closed_at` before it.
    memo: usize,
    /// The sections that the failures of its earlier choices depend on.
    blame: [usize; 2],
}

impl Frame {
    fn new(valley: Valley, section: usize) -> Self {
        let Blame { start, end } = with_walls(valley.sections());
        Self { valley, section, choice: FRESH, memo: 0, blame: [start, end] }
    }
}

/// Searches until the meter's count reaches `deadline`. On a fit, the items hold their offsets.
///
/// `attempts` counts on from call to call, so that asking again does not repeat the same orders.
pub(super) fn fit(
    timeline: &mut Timeline<'_>,
    piece: Range<usize>,
    capacity: usize,
    (meter, deadline): (&mut Meter<'_>, u64),
    attempts: &mut u64,
    mut scratch: &mut [usize],
) -> Status {
    let items = timeline.starting_in(piece.clone());
    let pins = || items.clone().filter(|&index| timeline.items.at(index).pin != NONE);
    let pinned: &mut [usize] = carve(&mut scratch, pins().count());
    pinned.iter_mut().zip(pins()).for_each(|(entry, index)| *entry = index);
    let frames = carve(&mut scratch, usize::MAX);
    let node_cost = 1 + (items.len() / ITEMS_PER_NODE) as u64;
    let descent = node_cost.saturating_mul(items.len() as u64);
    let strategy = Strategy::new(0, capacity);
    let mut search = Search { timeline, piece, capacity, strategy, pinned, frames, depth: 0 };

    let mut retry = 0;
    while descent <= meter.left() && meter.after(descent) <= deadline {
        search.restart(Strategy::new(*attempts, capacity));
        let limit = meter.after(descent.saturating_mul(Strategy::patience(retry))).min(deadline);
        (*attempts, retry) = (*attempts + 1, retry + 1);
        let spend_node = |nested_work: usize| {
            let cost = node_cost + (nested_work / NESTED_WORK_PER_NODE) as u64;
            // Work that is done is paid for, even if it ends the attempt.
            let is_allowed = meter.after(node_cost) <= limit && node_cost <= meter.left();
            let due = if is_allowed { cost } else { cost - node_cost };
            meter.spend(due.min(meter.left())) && is_allowed
        };
        match search.run(spend_node) {
            Status::Unknown => {}
            status => return status,
        }
    }
    Status::Unknown
}

struct Search<'a, 'b> {
    timeline: &'a mut Timeline<'b>,
    piece: Range<usize>,
    capacity: usize,
    strategy: Strategy,
    pinned: &'a [usize],
    frames: &'a mut [Frame],
    depth: usize,
}

impl Search<'_, '_> {
    fn restart(&mut self, strategy: Strategy) {
        (self.strategy, self.depth) = (strategy, 0);
        self.timeline.clear(self.piece.clone());
        self.timeline.set_ceilings(self.piece.clone(), self.pinned);
        for section in self.timeline.sections.part_mut(self.piece.clone()) {
            section.failures /= 2;
        }
        for index in self.timeline.starting_in(self.piece.clone()) {
            self.timeline.items.edit(index, |item| item.priority = strategy.priority(index, item));
        }
    }

    fn run(&mut self, mut spend_node: impl FnMut(usize) -> bool) -> Status {
        let mut failure = None;
        loop {
            if failure.is_none() {
                match self.choose() {
                    Ok(None) => return Status::Fits,
                    Ok(Some(_)) if self.depth == self.frames.len() => return Status::Unknown,
                    Ok(Some(frame)) => {
                        self.frames.put(self.depth, frame);
                        self.depth += 1;
                    }
                    Err(blame) => failure = Some(self.count_failure(blame)),
                }
            }
            if failure.is_some_and(|blame| !self.back_up(blame)) {
                return Status::Infeasible;
            }
            if !spend_node(mem::take(&mut self.timeline.nested_work)) {
                return Status::Unknown;
            }
            failure = self.advance().err();
        }
    }

    /// The most urgent decision, or `None` if everything is placed.
    fn choose(&mut self) -> Result<Option<Frame>, Blame> {
        let (mut best, mut best_urgency) = (None, Urgency::LEAST);
        let mut from = self.piece.start;
        while let Some(valley) = self.timeline.next_valley(from..self.piece.end) {
            match self.timeline.survey(valley, self.capacity) {
                Survey::Dead => return Err(with_walls(valley.sections())),
                Survey::Empty => return Ok(Some(Frame::new(valley, NONE))),
                Survey::Open => from = valley.end,
            }
            for (at, section) in
                valley.sections().zip(self.timeline.sections.part(valley.sections()))
            {
                if let Some(urgency) = self.strategy.urgency(section)
                    && urgency.exceeds(&best_urgency)
                {
                    (best, best_urgency) = (Some((valley, at)), urgency);
                }
            }
        }
        Ok(best.map(|(valley, section)| Frame::new(valley, section)))
    }

    /// Makes the top frame's next move. A frame with none left is dropped.
    fn advance(&mut self) -> Result<(), Blame> {
        let mut frame = self.frames.at(self.depth - 1);
        let Some(next) = self.next_choice(&frame) else {
            self.depth -= 1;
            return Err(frame.blame[0]..frame.blame[1]);
        };
        (frame.memo, frame.choice) = next;
        self.frames.put(self.depth - 1, frame);

        let (timeline, valley) = (&mut *self.timeline, frame.valley);
        let raised = match frame.choice {
            CLOSE => {
                timeline.sections.edit(frame.section, |section| section.closed_at = valley.level);
                return Ok(());
            }
            RAISE => {
                let [left, right] = timeline.walls(valley);
                timeline.set_floor(valley.sections(), left.min(right))
            }
            index => timeline.place(index, valley.level, self.pinned),
        };
        let checked = timeline.check_raised(raised, self.capacity);
        checked.map_err(|blame| self.count_failure(blame))
    }

    /// The memo and choice that come after `frame`'s.
    fn next_choice(&mut self, frame: &Frame) -> Option<(usize, usize)> {
        match (frame.section, frame.choice) {
            (_, CLOSE | RAISE) => return None,
            (NONE, _) => return Some((0, RAISE)),
            // The survey that chose this frame is still in place.
            (_, FRESH) => {}
            _ => _ = self.timeline.survey(frame.valley, self.capacity),
        }
        let walls = self.timeline.walls(frame.valley);
        let indices = self.timeline.starting_in(frame.valley.start..frame.section + 1);
        let next_item = (indices.clone().zip(self.timeline.items.part(indices)))
            .filter(|(_, item)| item.candidate != 0 && item.end > frame.section)
            .map(|(index, item)| (Strategy::merit(item, frame.valley, walls), index))
            .filter(|&key| frame.choice == FRESH || key < (frame.memo, frame.choice))
            .max();
        let section = self.timeline.sections.at(frame.section);
        let (_, may_be_empty) = options(&section);
        next_item.or(may_be_empty.then_some((section.closed_at, CLOSE)))
    }

    /// Undoes moves up to the latest that touched `blame`. False if none did.
    fn back_up(&mut self, blame: Blame) -> bool {
        let timeline = &mut *self.timeline;
        while let Some(frame) = self.frames.get_mut(self.depth.wrapping_sub(1)) {
            let touched = match frame.choice {
                CLOSE => {
                    timeline.sections.edit(frame.section, |section| section.closed_at = frame.memo);
                    frame.section..frame.section + 1
                }
                RAISE => timeline.set_floor(frame.valley.sections(), frame.valley.level),
                index => timeline.lift(index, frame.valley.level, self.pinned),
            };
            if touched.start < blame.end && blame.start < touched.end {
                frame.blame = [frame.blame[0].min(blame.start), frame.blame[1].max(blame.end)];
                return true;
            }
            self.depth -= 1;
        }
        false
    }

    /// Sections that keep failing are decided sooner.
    fn count_failure(&mut self, blame: Blame) -> Blame {
        for section in self.timeline.sections.part_mut(blame.clone()) {
            section.failures = section.failures.saturating_add(1);
        }
        blame
    }
}

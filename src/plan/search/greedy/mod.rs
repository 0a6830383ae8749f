//! First fit in a fixed order, as in TensorFlow Lite Micro's planner.
//!
//! A pass's work is known before it starts, in units of about a nanosecond on a desktop. So each
//! takes the cheaper index for its trace, and passes that would take too long are left out.

mod by_address;
mod by_time;
mod lowest_first;
mod stack;

use by_address::ByAddress;
use by_time::{ByTime, WORK_PER_CONFLICT};
pub(super) use lowest_first::lowest_first;
use stack::Tops;

use super::scratch::{NONE, Table, carve};
use super::timeline::{Item, Timeline};
use crate::plan::sort::sort_by_key;

/// The words of scratch for each item: its turn, and the largest index.
pub(super) const WORDS_PER_ITEM: usize = 1 + 6;
/// The most work for the first pass, which must give a plan and so cannot be stopped.
const QUICK_WORK: u64 = 1 << 26;
/// The most work for all later passes together.
const TOTAL_WORK: u64 = 1 << 33;
/// The work between two chances to stop a pass.
const WORK_PER_CHECK: usize = 1 << 24;
/// The work of taking an item's turn, apart from its conflicts.
const WORK_PER_TURN: usize = 512;

/// The items that have an offset so far.
trait Placed {
    /// Where `item` can go, and the work of finding that out.
    fn lowest_offset(&mut self, timeline: &Timeline<'_>, item: &Item) -> (usize, usize);
    fn insert(&mut self, index: usize, item: &Item);
}

/// Which item goes next. An order that favours one direction of time has a mirror image.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Earliest,
    Largest {
        is_mirrored: bool,
    },
    Longest,
    /// Largest first, with each size weighted by the highest load in the item's life. Holes then
    /// fall at steps that have room for them.
    Crowded,
    /// Those alive in `section`, longest first, so that they stack with no gaps. Then the largest.
    Busiest {
        section: usize,
        is_mirrored: bool,
    },
}

#[derive(Clone, Copy)]
enum Index {
    Address,
    Time,
    Tops,
}

#[derive(Clone, Copy)]
pub(super) struct Pass {
    order: Order,
    index: Index,
    work: u64,
}

/// The passes that are worth their time, of which the first is quick.
pub(super) fn passes(timeline: &Timeline<'_>) -> impl Iterator<Item = Pass> + use<> {
    let pairs = timeline.conflicts();
    let pins = timeline.items.iter().filter(|item| item.pin != NONE).count() as u64;
    let count = timeline.items.len() as u64;
    let (by_address, by_time) = (count * count / 2, pairs.saturating_mul(WORK_PER_CONFLICT as u64));
    let index = if by_address < by_time { Index::Address } else { Index::Time };
    let fit = move |order| Pass { order, index, work: by_address.min(by_time) };
    let largest = Order::Largest { is_mirrored: false };
    let earliest =
        Pass { order: Order::Earliest, index: Index::Address, work: 2 * pairs + pins * count };

    // If first fit by size is not quick, a rougher pass gives a plan to fall back on.
    let is_slow = fit(largest).work > QUICK_WORK;
    let stacked = Pass { order: largest, index: Index::Tops, work: 0 };
    let rough = [(earliest.work > QUICK_WORK).then_some(stacked), Some(earliest)];
    let loads = timeline.sections.iter().enumerate();
    let mut busiest = loads.filter(|(_, it)| it.load == timeline.max_load).map(|(at, _)| at);
    let (first, last) = (busiest.clone().next().unwrap_or(0), busiest.next_back().unwrap_or(0));
    let mirrored = Order::Largest { is_mirrored: true };
    let first = Order::Busiest { section: first, is_mirrored: false };
    let last = Order::Busiest { section: last, is_mirrored: true };
    // The search can do little for a large trace, and `Crowded` leaves it least to do. That order
    // goes first if there may not be time for all.
    let orders = match fit(largest).work {
        _ if !is_slow => [largest, mirrored, Order::Longest, first, last],
        work if work <= TOTAL_WORK / 6 => [largest, mirrored, first, last, Order::Crowded],
        _ => [Order::Crowded, largest, mirrored, first, last],
    };
    let mut left = TOTAL_WORK;
    let all =
        rough.into_iter().flatten().filter(move |_| is_slow).chain(orders.into_iter().map(fit));
    all.filter(move |pass| left.checked_sub(pass.work).map(|rest| left = rest).is_some())
}

impl Order {
    #[inline(never)]
    fn key(self, index: usize, item: &Item) -> (usize, usize, usize, usize) {
        let time = |is_mirrored| {
            if is_mirrored { (!item.end, !item.start) } else { (item.start, item.end) }
        };
        let length = item.sections().len();
        match self {
            Self::Earliest => (index, 0, 0, 0),
            Self::Largest { is_mirrored } => {
                (0, !item.size, time(is_mirrored).0, time(is_mirrored).1)
            }
            Self::Longest => (!length, !item.size, index, 0),
            Self::Crowded => (!item.priority, !item.size, index, 0),
            Self::Busiest { section, is_mirrored } if item.sections().contains(&section) => {
                (0, !length, time(is_mirrored).0, !item.size)
            }
            Self::Busiest { is_mirrored, .. } => {
                (1, !item.size, time(is_mirrored).0, time(is_mirrored).1)
            }
        }
    }
}

/// Sets each item's priority to its `worth` times the highest load in its life, as a share of the
/// max load. That share is first squared `squarings` times.
#[inline(never)]
fn weigh_by_load(
    timeline: &mut Timeline<'_>,
    scratch: &mut [usize],
    squarings: u32,
    worth: &dyn Fn(&Item) -> usize,
) {
    const FRACTION_BITS: u32 = 15;
    let mut loads = Tops::new(timeline, scratch);
    for at in 0..timeline.section_count() {
        loads.raise(at..at + 1, timeline.sections.at(at).load);
    }
    // With loads cut to 16 bits, shares and their squares fit in a 32-bit word.
    let shift = timeline.max_load.checked_ilog2().unwrap_or(0).saturating_sub(FRACTION_BITS);
    for item in timeline.items.iter_mut() {
        let load = loads.highest(item.sections()) >> shift;
        let share = (load << FRACTION_BITS).checked_div(timeline.max_load >> shift).unwrap_or(0);
        let weight = (0..squarings).fold(share, |power, _| (power * power) >> FRACTION_BITS);
        item.priority =
            ((worth(item) as u64).saturating_mul(weight as u64) >> FRACTION_BITS) as usize;
    }
}

impl Pass {
    /// Gives every item an offset, unless `go_on` says to stop. Pins must not overlap.
    pub fn run(
        self,
        timeline: &mut Timeline<'_>,
        mut scratch: &mut [usize],
        go_on: &mut dyn FnMut() -> bool,
    ) -> bool {
        let turns: &mut [usize] = carve(&mut scratch, timeline.items.len());
        if self.order == Order::Crowded {
            weigh_by_load(timeline, scratch, 3, &|item| item.size);
        }
        turns.iter_mut().enumerate().for_each(|(index, turn)| *turn = index);
        sort_by_key(turns, |&index| {
            let item = timeline.items.at(index);
            (item.pin == NONE, self.order.key(index, &item))
        });
        let placed: &mut dyn Placed = match self.index {
            Index::Address => &mut ByAddress::new(timeline, self.order == Order::Earliest, scratch),
            Index::Time => &mut ByTime::new(timeline, scratch),
            Index::Tops => &mut Tops::new(timeline, scratch),
        };
        let mut unchecked = 0_usize;
        for &index in &*turns {
            let mut item = timeline.items.at(index);
            let work;
            (item.offset, work) = match item.pin {
                NONE => placed.lowest_offset(timeline, &item),
                pin => (pin, 0),
            };
            timeline.items.put(index, item);
            placed.insert(index, &item);
            unchecked = unchecked.saturating_add(work).saturating_add(WORK_PER_TURN);
            if unchecked >= WORK_PER_CHECK {
                unchecked = 0;
                if !go_on() {
                    return false;
                }
            }
        }
        true
    }
}

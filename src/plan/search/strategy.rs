//! The order in which the search tries things. It changes the time taken, never the answer.
//!
//! An order tends either to succeed at once or to stay stuck, so the search restarts often, and
//! each attempt has its own.

use super::timeline::{Item, Section};
use super::valley::{Valley, options};

/// The fixed-point 1 of priorities and of shares of the capacity.
const ONE: u64 = 1024;
/// The pairs of an item order and a section order.
const STRATEGIES: u64 = 6;

#[derive(Clone, Copy)]
pub(super) struct Strategy {
    attempt: u64,
    capacity: usize,
    /// `ONE / capacity`, with 32 more bits.
    reciprocal: u64,
}

/// How constrained a section is: by `tier`, then by `freedom / failures`, with less going first.
#[derive(Clone, Copy)]
pub(super) struct Urgency {
    tier: usize,
    freedom: u64,
    failures: u64,
}

impl Urgency {
    pub const LEAST: Self = Self { tier: usize::MAX, freedom: 1, failures: 0 };

    pub fn exceeds(&self, other: &Self) -> bool {
        (self.tier, self.freedom.saturating_mul(other.failures))
            < (other.tier, other.freedom.saturating_mul(self.failures))
    }
}

impl Strategy {
    pub fn new(attempt: u64, capacity: usize) -> Self {
        let reciprocal = (ONE << 32).checked_div(capacity as u64).unwrap_or(0);
        Self { attempt, capacity, reciprocal }
    }

    /// The nodes for each item that the `retry`th attempt at one question gets. They follow Luby's
    /// sequence, 1 1 2 1 1 2 4, so that some attempt is at last long enough to be a proof.
    pub fn patience(retry: u64) -> u64 {
        let mut term = retry / (2 * STRATEGIES) + 1;
        while !(term + 1).is_power_of_two() {
            term -= (1 << term.checked_ilog2().unwrap_or(0)) - 1;
        }
        6 * term.div_ceil(2)
    }

    /// Long items, large items or those of large area go to the bottom, with a little noise.
    pub fn priority(&self, index: usize, item: &Item) -> usize {
        let (length, size) = (log2(item.sections().len()), log2(item.size));
        let base = match self.attempt % 3 {
            0 => length + size / 64,
            1 => length + size,
            _ => length / 64 + size,
        };
        let noise = if self.attempt == 0 { 0 } else { hash(self.attempt, index) % (ONE / 4) };
        (base + noise) as usize
    }

    /// `item`'s priority in `valley`: higher if it leaves a simple skyline, and lowest if it would
    /// leave a gap below it.
    pub fn merit(item: &Item, valley: Valley, [left, right]: [usize; 2]) -> usize {
        let offset = item.resting_on(valley.level);
        if offset > valley.level {
            return usize::from(item.pin != offset);
        }
        let side = |touches: bool, wall| {
            usize::from(touches) * (1 + usize::from(offset + item.size == wall))
        };
        let snug = side(item.start == valley.start, left) + side(item.end == valley.end, right);
        2 + item.priority + snug * 2 * ONE as usize
    }

    /// `None` if no item can rest in `section`.
    pub fn urgency(&self, section: &Section) -> Option<Urgency> {
        let (tier, freedom) = match options(section) {
            (0, _) => return None,
            (1, false) => (0, 0),
            (candidates, may_be_empty) => {
                let choices = candidates as u64 + 4 * u64::from(may_be_empty);
                let slack = self.capacity.saturating_sub(section.floor + section.load);
                let slack = (slack as u64 * self.reciprocal) >> 32;
                let lowest_first = self.attempt % STRATEGIES < STRATEGIES / 2;
                match lowest_first {
                    true => (1 + section.floor, choices * (slack + ONE / 100)),
                    false => (1, choices * ONE + slack),
                }
            }
        };
        Some(Urgency { tier, freedom, failures: section.failures as u64 + 1 })
    }
}

/// `ONE` times the logarithm, joined by straight lines between the powers of two.
fn log2(value: usize) -> u64 {
    let value = value as u64;
    let whole = value.checked_ilog2().unwrap_or(0);
    u64::from(whole) * ONE + (value << (63 - whole) >> (63 - ONE.ilog2())) % ONE
}

/// SplitMix64's finaliser. With no clock or entropy, every plan can be reproduced.
fn hash(attempt: u64, index: usize) -> u64 {
    let mut x = attempt.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ index as u64;
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

//! Chooses what to spill, before anything is placed.
//!
//! Between two consecutive uses a tensor *waits*, either in VTCM or in DDR. Each step that would be
//! over the capacity needs enough of the waits around it evicted to DDR. That is a covering problem,
//! in which an eviction pays for a fill, and a tensor's first also pays for a spill.

mod exact;
mod primal_dual;
mod restore;

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::{Result, ensure};

use crate::MAX_WAITING;
use crate::steps::Steps;

/// The time between two consecutive uses of a tensor. Waits are in order of tensor, then of time.
struct Wait {
    tensor: usize,
    bytes: usize,
    /// The steps of the two uses.
    from: usize,
    to: usize,
    /// The waits that hold the same bytes at `from` and at `to`, where those steps are streamed.
    before: Option<usize>,
    after: Option<usize>,
    /// The overloads at which it holds bytes.
    overloads: Range<usize>,
}

/// A step that is over the capacity if nothing is evicted.
struct Overload {
    step: usize,
    /// At most the bytes of its `waits`.
    excess: usize,
    /// Largest first. Of two that hold the same bytes, only the earlier is listed.
    waits: Vec<usize>,
}

pub struct Cover {
    waits: Vec<Wait>,
    overloads: Vec<Overload>,
    /// The price of each *charge*: the eviction of each wait, then the spill of each tensor.
    prices: Vec<usize>,
}

/// What to evict.
pub struct Choice {
    /// One for each wait.
    pub evicted: Vec<bool>,
    /// No choice costs less.
    pub lower_bound: u128,
}

impl Cover {
    /// `room` has the bytes that each step may use.
    pub fn new(steps: &Steps<'_>, room: &[usize]) -> Result<Self> {
        let mut waits = waits(steps);
        // An ordinary step's own tensors are in its needs, so there a wait holds no more bytes.
        let held = |wait: &Wait| {
            let [from, to] = [wait.from, wait.to].map(|step| usize::from(steps.is_streamed[step]));
            wait.from + 1 - from..wait.to + to
        };
        let mut changes = vec![0_isize; room.len() + 1];
        for wait in &waits {
            changes[held(wait).start + usize::from(wait.before.is_some())] += wait.bytes as isize;
            changes[held(wait).end] -= wait.bytes as isize;
        }
        let (mut overloads, mut waiting) = (Vec::new(), 0_usize);
        for (step, (room, needs)) in room.iter().zip(&steps.needs).enumerate() {
            waiting = waiting.wrapping_add_signed(changes[step]);
            let excess = waiting.saturating_sub(room.saturating_sub(*needs));
            overloads.extend((excess > 0).then_some(Overload { step, excess, waits: Vec::new() }));
        }

        for wait in waits.iter_mut().filter(|wait| wait.bytes > 0) {
            let index = |step| overloads.partition_point(|overload| overload.step < step);
            wait.overloads = index(held(wait).start)..index(held(wait).end);
        }
        let total = waits.iter().map(|wait| wait.overloads.len()).fold(0, usize::saturating_add);
        ensure!(
            total <= MAX_WAITING,
            "{total} tensors wait at steps that are over the capacity, and the limit for --spill \
             is {MAX_WAITING}: schedule the model in parts"
        );
        let mut order = Vec::from_iter(0..waits.len());
        order.sort_by_key(|&index| Reverse(waits[index].bytes));
        for index in order {
            let wait = &waits[index];
            for overload in &mut overloads[wait.overloads.clone()] {
                if wait.before.is_none() || overload.step != wait.from {
                    overload.waits.push(index);
                }
            }
        }
        let spills = (0..steps.tensors.len()).map(|tensor| steps.spill_price(tensor));
        let prices =
            waits.iter().map(|wait| steps.eviction_price(wait.tensor)).chain(spills).collect();
        Ok(Self { waits, overloads, prices })
    }

    /// The best of two methods. The second is exact unless too many choices are open at once.
    pub fn choose(&self) -> Choice {
        let (order, mut lower_bound) = primal_dual::solve(self);
        let mut by_size = order.clone();
        by_size.sort_by_key(|&wait| self.waits[wait].bytes);
        let mut orders = vec![order, by_size];
        if let Some((order, optimum)) = exact::solve(self) {
            orders.push(order);
            lower_bound = optimum.unwrap_or(lower_bound);
        }
        let choices = orders.iter().map(|order| restore::needless(self, order));
        let evicted = choices.min_by_key(|evicted| self.price(evicted)).unwrap_or_default();
        Choice { evicted, lower_bound }
    }

    fn price(&self, evicted: &[bool]) -> u128 {
        let mut is_paid = vec![false; self.prices.len()];
        let waits = (0..evicted.len()).filter(|&wait| evicted[wait]);
        waits.flat_map(|wait| [wait, self.spill(wait)]).for_each(|charge| is_paid[charge] = true);
        self.prices.iter().zip(is_paid).map(|(&price, paid)| price as u128 * u128::from(paid)).sum()
    }

    fn spill(&self, wait: usize) -> usize {
        self.waits.len() + self.waits[wait].tensor
    }

    /// The other wait that holds the bytes of `wait` at `overload`. Both must go to free them.
    fn twin(&self, wait: usize, overload: &Overload) -> Option<usize> {
        let Wait { from, to, before, after, .. } = self.waits[wait];
        before.filter(|_| from == overload.step).or(after.filter(|_| to == overload.step))
    }

    /// What must be paid to free the bytes of `wait` at `overload`. The waits that an overload
    /// lists have no charge in common.
    fn charges(&self, wait: usize, overload: &Overload) -> impl Iterator<Item = usize> + use<> {
        let (spill, twin) = (self.spill(wait), self.twin(wait, overload));
        let twin_spill = twin.map(|twin| self.spill(twin)).filter(|&other| other != spill);
        [Some(wait), twin, Some(spill), twin_spill].into_iter().flatten()
    }
}

fn waits(steps: &Steps<'_>) -> Vec<Wait> {
    let (mut waits, mut of_tensor) = (Vec::new(), Vec::new());
    for (tensor, uses) in steps.uses.iter().enumerate() {
        let bytes = steps.tensors[tensor].footprint();
        of_tensor.push(waits.len()..waits.len() + uses.len() - 1);
        waits.extend(uses.windows(2).map(|pair| Wait {
            tensor,
            bytes,
            from: pair[0],
            to: pair[1],
            before: None,
            after: None,
            overloads: 0..0,
        }));
    }
    for (tensor, own) in of_tensor.iter().enumerate() {
        let mut before = steps.donor(tensor).and_then(|donor| of_tensor[donor].clone().next_back());
        for wait in own.clone() {
            if let Some(before) = before.filter(|_| steps.is_streamed[waits[wait].from]) {
                (waits[before].after, waits[wait].before) = (Some(wait), Some(before));
            }
            before = Some(wait);
        }
    }
    waits
}

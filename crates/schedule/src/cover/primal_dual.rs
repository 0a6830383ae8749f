//! The primal-dual method for covering: fast on any trace, and it proves a lower bound.
//!
//! At an overload, every candidate is charged in proportion to the excess that it would remove,
//! until one is paid for. Any schedule must remove that excess, so it pays at least as much.

use std::cmp::Reverse;

use super::{Cover, Overload};

/// After so many rounds at one overload the rest is evicted in one go, which bounds the time.
const MOST_ROUNDS: usize = 32;
/// Allows for rounding in the sum of the charges.
const MARGIN: f64 = 1.0 - 1e-9;

/// The waits to evict, in the order that they were chosen, and the bound.
pub fn solve(cover: &Cover) -> (Vec<usize>, u128) {
    let mut unpaid: Vec<f64> = cover.prices.iter().map(|&price| price as f64).collect();
    let (mut evicted, mut order, mut bound) = (vec![false; cover.waits.len()], Vec::new(), 0.0);
    let mut overloads: Vec<&Overload> = cover.overloads.iter().collect();
    overloads.sort_by_key(|overload| Reverse(overload.excess));
    for overload in overloads {
        let bytes = |wait: usize| cover.waits[wait].bytes;
        let pair = |wait| [Some(wait), cover.twin(wait, overload)].into_iter().flatten();
        let (freed, mut candidates): (Vec<usize>, Vec<usize>) =
            overload.waits.iter().partition(|&&wait| pair(wait).all(|wait| evicted[wait]));
        let mut excess = overload.excess.saturating_sub(freed.into_iter().map(bytes).sum());

        let mut round = 0;
        while excess > 0 {
            let useful = |wait| bytes(wait).min(excess) as f64;
            let rate = |wait: usize, unpaid: &[f64]| {
                cover.charges(wait, overload).map(|charge| unpaid[charge]).sum::<f64>()
                    / useful(wait)
            };
            // The cheapest goes last. Of equals, that is the one that is needed again latest.
            let key = |wait: usize| (Reverse(rate(wait, &unpaid).to_bits()), cover.waits[wait].to);
            if round == MOST_ROUNDS {
                candidates.sort_by_cached_key(|&wait| key(wait));
            } else if round < MOST_ROUNDS
                && let Some(at) = (0..candidates.len()).max_by_key(|&at| key(candidates[at]))
            {
                let least = rate(candidates[at], &unpaid);
                bound += least * excess as f64;
                for &wait in &candidates {
                    let mut due = least * useful(wait);
                    for charge in cover.charges(wait, overload) {
                        let paid = due.min(unpaid[charge]);
                        (unpaid[charge], due) = (unpaid[charge] - paid, due - paid);
                    }
                }
                let last = candidates.len() - 1;
                candidates.swap(at, last);
            }
            let Some(chosen) = candidates.pop() else { break };
            cover.charges(chosen, overload).for_each(|charge| unpaid[charge] = 0.0);
            order.extend(pair(chosen).filter(|&wait| !std::mem::replace(&mut evicted[wait], true)));
            (excess, round) = (excess.saturating_sub(bytes(chosen)), round + 1);
        }
    }
    (order, (bound * MARGIN).ceil() as u128)
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::proptest;
    use vtcm_trace::{Row, Trace};

    use super::super::{Cover, exact, restore};
    use crate::Settings;
    use crate::steps::Steps;

    proptest! {
        /// On small traces the exact method always wins, and would hide a false bound.
        #[test]
        fn the_optimum_lies_between_the_bound_and_the_choice(
            drawn in vec((btree_set(0..12_u64, 1..5), 1..9_u64), 2..10),
            capacity in 4..24_usize,
        ) {
            let rows = drawn.into_iter().enumerate().map(|(id, (uses, size))| {
                let mut row = Row::new(id.to_string(), 0..12, size);
                row.uses.extend(uses);
                row
            });
            let trace = Trace::from_rows("t", rows.collect()).unwrap();
            let tensors = crate::tensors(&trace, 1).unwrap();
            let settings = Settings { capacity, tile_bytes: None, align: 1, budget: None };
            let steps = Steps::new(&trace, &tensors, &settings).unwrap();
            let cover = Cover::new(&steps, &vec![capacity; steps.numbers.len()]).unwrap();
            let (order, bound) = super::solve(&cover);
            if let Some((_, Some(optimum))) = exact::solve(&cover) {
                assert!(bound <= optimum && optimum <= cover.price(&restore::needless(&cover, &order)));
            }
        }
    }
}

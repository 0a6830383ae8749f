//! Times two ways of doing one job against each other.

use std::time::{Duration, Instant};

const ROUNDS: usize = 300;
const ROUND: Duration = Duration::from_micros(500);

/// The nanoseconds that a call of each takes, at its best. They take turns in short rounds, so
/// that both meet the same noise and some rounds meet none.
pub fn race(mut first: impl FnMut(), mut second: impl FnMut()) -> (f64, f64) {
    let mut calls = 1;
    while time(&mut first, calls) * f64::from(calls) < ROUND.as_nanos() as f64 {
        calls *= 2;
    }
    let rounds = (0..ROUNDS).map(|_| (time(&mut first, calls), time(&mut second, calls)));
    rounds.fold((f64::MAX, f64::MAX), |best, round| (best.0.min(round.0), best.1.min(round.1)))
}

#[inline(never)]
fn time(work: &mut impl FnMut(), calls: u32) -> f64 {
    let start = Instant::now();
    (0..calls).for_each(|_| work());
    start.elapsed().as_nanos() as f64 / f64::from(calls)
}

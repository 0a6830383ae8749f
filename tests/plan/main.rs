//! The planner, the checker and the arena.

mod brute_force;
mod checker;
mod in_place;
mod planner;
mod schedule;
mod state;

use vtcm::plan::{Outcome, Plan, Planner, Tensor};

/// Runs `planner` on dirty scratch, and checks its offsets.
fn solve(tensors: &[Tensor], planner: Planner<'_>) -> (Outcome, Vec<usize>) {
    let mut offsets = vec![usize::MAX / 3; tensors.len()];
    let mut scratch = vec![usize::MAX / 5; Planner::scratch_len(tensors.len())];
    let outcome = planner.run(&mut offsets, &mut scratch).unwrap();
    assert_eq!(Plan::check(tensors, &offsets, &mut scratch).unwrap().peak(), outcome.peak);
    assert!(outcome.max_load <= outcome.lower_bound && outcome.lower_bound <= outcome.peak);
    (outcome, offsets)
}

fn overlap((a, a_at): (&Tensor, usize), (b, b_at): (&Tensor, usize)) -> bool {
    a.steps().start.max(b.steps().start) < a.steps().end.min(b.steps().end)
        && a_at.max(b_at) < (a_at + a.footprint()).min(b_at + b.footprint())
}

/// Whether any two of the tensors share a byte, by comparing every pair.
fn any_overlap(tensors: &[Tensor], offsets: &[usize]) -> bool {
    let placed = |index: usize| (&tensors[index], offsets[index]);
    (0..tensors.len()).any(|a| (0..a).any(|b| overlap(placed(a), placed(b))))
}

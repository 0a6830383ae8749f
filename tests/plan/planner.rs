//! The planner on traces too large for brute force, and at its limits.

use std::ops::ControlFlow;

use proptest::collection::vec;
use proptest::prelude::{Just, Strategy};
use proptest::{option, prop_oneof, proptest};
use vtcm::plan::{Plan, Planner, Status, Tensor};
use vtcm_testkit::Rng;
use vtcm_testkit::packings::{self, HEIGHT};

use crate::solve;

#[test]
fn perfect_packings_are_found_again() {
    for seed in 0..20 {
        let rng = &mut Rng::new(seed);
        for tensors in [packings::guillotine(rng, 150), packings::interlocked(rng, 150, 16)] {
            let (outcome, _) = solve(&tensors, Planner::new(&tensors).with_capacity(HEIGHT));
            assert_eq!((outcome.status, outcome.peak), (Status::Fits, HEIGHT), "seed {seed}");
        }
    }
}

#[test]
fn pins_from_a_perfect_packing_still_leave_it_possible() {
    for seed in 0..20 {
        let mut tensors = packings::interlocked(&mut Rng::new(seed), 80, 10);
        let (_, offsets) = solve(&tensors, Planner::new(&tensors));
        for (tensor, &offset) in tensors.iter_mut().zip(&offsets).step_by(5) {
            *tensor = tensor.pin_at(HEIGHT - offset - tensor.size());
        }
        assert_eq!(solve(&tensors, Planner::new(&tensors)).0.peak, HEIGHT, "seed {seed}");
    }
}

#[test]
fn a_long_trace_reaches_its_max_load_window_by_window() {
    let mut tensors = packings::short_lived(&mut Rng::new(0), 10_000, 20);
    tensors.push(Tensor::new(0..10_000, 4096).pin_at(400_000));
    let (greedy, _) = solve(&tensors, Planner::new(&tensors).with_budget(0));
    let (outcome, _) = solve(&tensors, Planner::new(&tensors).with_budget(100_000));
    assert!(greedy.peak > outcome.peak && outcome.peak == outcome.max_load, "{outcome:?}");
}

#[test]
fn a_trace_too_dense_to_search_is_still_lowered() {
    let plain = packings::short_lived(&mut Rng::new(2), 8000, 200);
    let mut awkward = plain.clone();
    awkward.iter_mut().step_by(3).for_each(|tensor| *tensor = tensor.align_to(2048));
    awkward.iter_mut().step_by(250).for_each(|tensor| *tensor = tensor.pin_at(4096));
    for tensors in [plain, awkward] {
        let [greedy, lowered] = [0, 200_000].map(|budget| {
            let (outcome, _) = solve(&tensors, Planner::new(&tensors).with_budget(budget));
            outcome.peak - outcome.max_load
        });
        assert!(lowered * 4 <= greedy * 3, "{lowered} B over the max load, from {greedy} B");
    }
}

#[test]
#[ignore = "takes minutes, so .ci/long runs it"]
fn the_longest_dense_traces_are_within_7_5_percent_of_their_max_load() {
    for seed in 0..6 {
        let tensors = packings::short_lived(&mut Rng::new(seed), 250_000, 200);
        let (outcome, _) = solve(&tensors, Planner::new(&tensors));
        assert!(outcome.peak * 1000 <= outcome.max_load * 1075, "seed {seed}: {outcome:?}");
    }
}

#[test]
fn a_spent_budget_is_not_a_proof() {
    let tensors = packings::guillotine(&mut Rng::new(1), 150);
    for budget in [0, 1, 149] {
        let (outcome, _) =
            solve(&tensors, Planner::new(&tensors).with_capacity(HEIGHT).with_budget(budget));
        assert_eq!((outcome.status, outcome.lower_bound), (Status::Unknown, HEIGHT));
        assert!(outcome.peak > HEIGHT && !outcome.is_optimal() && outcome.nodes <= budget);
    }
    let (outcome, _) =
        solve(&tensors, Planner::new(&tensors).with_capacity(HEIGHT - 1).with_budget(0));
    assert_eq!(outcome.status, Status::Infeasible);
}

#[test]
fn a_stopped_search_keeps_its_best_plan() {
    let tensors = packings::short_lived(&mut Rng::new(1), 400, 20);
    let tensors: Vec<_> = tensors.iter().map(|tensor| tensor.align_to(4096).pad_to(1)).collect();
    let (mut offsets, mut scratch) = (vec![0; 400], vec![0; Planner::scratch_len(400)]);
    let mut seen = Vec::new();
    let outcome =
        Planner::new(&tensors).with_budget(u64::MAX).run_with(&mut offsets, &mut scratch, |now| {
            seen.push(*now);
            if now.nodes < 50_000 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
    let outcome = outcome.unwrap();
    assert_eq!(seen.last(), Some(&outcome));
    assert!(seen.is_sorted_by(|a, b| a.peak >= b.peak) && outcome.peak < seen[2].peak);
    assert_eq!(Plan::check(&tensors, &offsets, &mut scratch).unwrap().peak(), outcome.peak);
}

#[test]
fn empty_tensors_take_no_space() {
    let tensors = [Tensor::new(0..9, 0), Tensor::new(3..4, 1), Tensor::new(0..9, 0).pin_at(4096)];
    let (outcome, offsets) = solve(&tensors, Planner::new(&tensors));
    assert_eq!((outcome.peak, outcome.busiest_step, offsets), (128, 3, vec![0, 0, 4096]));
    assert_eq!(solve(&[], Planner::new(&[]).with_capacity(0)).0.status, Status::Fits);
}

#[test]
fn a_dense_trace_gets_a_rough_plan_at_once_and_a_tight_one_in_time() {
    let tensors = packings::short_lived(&mut Rng::new(2), 12_000, 12_000);
    let planner = Planner::new(&tensors).with_budget(0);
    let (mut offsets, mut scratch) = (vec![0; 12_000], vec![0; Planner::scratch_len(12_000)]);
    let mut stop_at = |last: usize| {
        let mut reports = 1..;
        let stop = |_: &_| {
            if reports.next() == Some(last) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let outcome = planner.run_with(&mut offsets, &mut scratch, stop).unwrap();
        assert_eq!(Plan::check(&tensors, &offsets, &mut scratch).unwrap().peak(), outcome.peak);
        outcome
    };
    // The second report comes from within a pass, which is then dropped.
    let (rough, interrupted, later) = (stop_at(1), stop_at(2), stop_at(12));
    assert!(interrupted.peak == rough.peak && later.peak < rough.peak, "{rough:?} {later:?}");
    assert!(later.peak < later.max_load + later.max_load / 8, "{later:?}");
}

#[test]
fn sparse_and_dense_traces_get_the_same_first_fit() {
    // Many short pieces after the first make the planner choose its other index.
    let first = packings::short_lived(&mut Rng::new(3), 60, 30);
    let filler = (100..4000).map(|step| Tensor::new(step..step + 1, 1));
    let long: Vec<_> = first.iter().copied().chain(filler).collect();
    let offsets = |tensors: &[Tensor]| solve(tensors, Planner::new(tensors).with_budget(0)).1;
    assert_eq!(offsets(&first), offsets(&long)[..60]);
}

fn extreme() -> impl Strategy<Value = usize> {
    let near_power = (0..usize::BITS, 0..3_usize).prop_map(|(bit, by)| (1 << bit) - 1 + by);
    prop_oneof![4 => 0..9_usize, 2 => near_power, 1 => Just(usize::MAX)]
}

proptest! {
    #[test]
    fn no_argument_panics_or_wraps(
        rows in vec((0..3_usize, extreme(), extreme(), extreme(), option::weighted(0.2, extreme())), 0..5),
        capacity in extreme(),
    ) {
        let tensors = rows.into_iter().map(|(lower, steps, size, align, pin)| {
            let tensor = Tensor::new(lower..lower.saturating_add(steps), size).align_to(align).pad_to(1);
            pin.map_or(tensor, |pin| tensor.pin_at(pin.wrapping_mul(align)))
        });
        let tensors: Vec<_> = tensors.collect();
        let planner = Planner::new(&tensors).with_capacity(capacity);
        if planner.run(&mut vec![0; tensors.len()], &mut [0; Planner::scratch_len(4)]).is_ok() {
            let (outcome, _) = solve(&tensors, planner);
            assert_eq!(outcome.status == Status::Fits, outcome.peak <= capacity);
        }
    }
}

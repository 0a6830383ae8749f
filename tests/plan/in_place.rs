//! Tensors that take the bytes of others: the checker, the planner and the arena.

use proptest::collection::vec;
use proptest::{option, proptest};
use vtcm::Error;
use vtcm::plan::{Plan, PlanError, Planner, Tensor};
use vtcm::sim::Device;

use crate::{overlap, solve};

fn check<'a>(tensors: &'a [Tensor], offsets: &'a [usize]) -> Result<Plan<'a>, Error> {
    Plan::check(tensors, offsets, &mut vec![usize::MAX; Plan::scratch_len(tensors.len())])
}

/// The rule, pair by pair: a tensor meets its donor for one step, and no other tensor at all.
fn is_valid(tensors: &[Tensor], offsets: &[usize]) -> bool {
    let placed = |index: usize| (&tensors[index], offsets[index]);
    let replaces = |a: usize, b: usize| tensors[a].donor() == Some(b);
    let has_good_donor = |heir: usize| {
        tensors[heir].donor().is_none_or(|donor| {
            donor != heir
                && donor < tensors.len()
                && (tensors[donor].donor().is_none() || tensors[donor].steps().len() > 1)
                && tensors[donor].steps().end == tensors[heir].steps().start + 1
                && (tensors[donor].size(), offsets[donor]) == (tensors[heir].size(), offsets[heir])
        })
    };
    let may_meet = |a, b| replaces(a, b) || replaces(b, a) || !overlap(placed(a), placed(b));
    (0..tensors.len()).all(|a| has_good_donor(a) && (0..a).all(|b| may_meet(a, b)))
}

proptest! {
    #![proptest_config(proptest::test_runner::Config::with_cases(20_000))]

    #[test]
    fn the_checker_agrees_with_the_rule(
        rows in vec((0..3_usize, 1..3_usize, 0..5_usize, 0..3_usize, option::of(0..4_usize)), 1..5),
    ) {
        let tensors = Vec::from_iter(rows.iter().map(|&(start, life, size, _, donor)| {
            let tensor = Tensor::new(start..start + life, 1 + size / 4).align_to(1);
            donor.map_or(tensor, |donor| tensor.in_place_of(donor))
        }));
        let offsets = Vec::from_iter(rows.iter().map(|row| row.3 / 2));
        assert_eq!(check(&tensors, &offsets).is_ok(), is_valid(&tensors, &offsets));
        if Planner::new(&tensors).run(&mut offsets.clone(), &mut [0; Planner::scratch_len(4)]).is_ok() {
            assert!(is_valid(&tensors, &solve(&tensors, Planner::new(&tensors)).1));
        }
    }
}

#[test]
fn a_chain_in_any_order_takes_the_room_of_one() {
    let tensors = [
        Tensor::new(2..4, 256).in_place_of(3),
        Tensor::new(0..2, 256),
        Tensor::new(0..4, 128),
        Tensor::new(1..3, 256).in_place_of(1),
    ];
    let (outcome, offsets) = solve(&tensors, Planner::new(&tensors));
    assert_eq!((outcome.max_load, outcome.peak), (384, 384));
    assert_eq!([offsets[0], offsets[3]], [offsets[1]; 2]);
}

#[test]
fn a_donor_that_is_still_needed_is_named() {
    let tensors = [Tensor::new(0..3, 1), Tensor::new(1..3, 1).in_place_of(0)];
    let message = check(&tensors, &[0, 0]).unwrap_err().to_string();
    assert_eq!(message, "tensor 1 cannot replace tensor 0, which does not end at step 1");
}

#[test]
fn an_arena_lends_one_of_a_pair_for_writing_and_keeps_its_bytes() {
    let tensors = [Tensor::new(0..2, 64), Tensor::new(1..3, 64).in_place_of(0)];
    let device = Device::v68();
    {
        let pool = device.pool();
        let mut arena = pool.arena(check(&tensors, &[0, 0]).unwrap()).unwrap();
        arena.at(0).view_mut(0).unwrap().fill(7).unwrap();
        let mut step = arena.at(1);
        for pair in [[0, 1], [1, 0]] {
            let refusal = step.views_mut(pair).unwrap_err();
            assert!(matches!(
                refusal,
                Error::Plan(PlanError::LentInPlace { tensor: 1, donor: 0, .. })
            ));
        }
        step.view_mut(1).unwrap().as_mut_slice().unwrap().iter_mut().for_each(|byte| *byte += 1);
        assert_eq!(arena.at(2).view(1).unwrap().as_slice().unwrap(), [8; 64]);
    }
    assert!(device.finish().is_empty());
}

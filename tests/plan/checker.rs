//! What the checker accepts and refuses.

use proptest::collection::vec;
use proptest::proptest;
use vtcm::Error;
use vtcm::plan::{Plan, Planner, Tensor};
use vtcm_testkit::{Rng, packings};

use crate::{any_overlap, overlap, solve};

fn agrees_with_every_pair(tensors: &[Tensor], offsets: &[usize]) -> bool {
    match Plan::check(tensors, offsets, &mut vec![usize::MAX; Plan::scratch_len(tensors.len())]) {
        Ok(_) => assert!(!any_overlap(tensors, offsets)),
        Err(Error::TensorsOverlap { first, second, step, .. }) => {
            let (a, b) = (&tensors[first], &tensors[second]);
            assert!(first != second && overlap((a, offsets[first]), (b, offsets[second])));
            assert!(a.steps().contains(&step) && b.steps().contains(&step));
            return false;
        }
        Err(other) => panic!("{other}"),
    }
    true
}

proptest! {
    #[test]
    fn random_offsets(rows in vec((0..12_usize, 1..4_usize, 0..4_usize, 0..12_usize), 0..10)) {
        let (tensors, offsets): (Vec<_>, Vec<_>) = (rows.into_iter())
            .map(|(lower, steps, size, at)| (Tensor::new(lower..lower + steps, size).align_to(1), at))
            .unzip();
        agrees_with_every_pair(&tensors, &offsets);
    }
}

#[test]
fn one_moved_tensor_in_a_large_plan() {
    let rng = &mut Rng::new(1);
    let tensors = packings::short_lived(rng, 300, 20);
    let (outcome, offsets) = solve(&tensors, Planner::new(&tensors).with_budget(0));
    let accepted = (0..500).filter(|_| {
        let mut moved = offsets.clone();
        moved[rng.below(tensors.len())] = 128 * rng.below(outcome.peak / 128);
        agrees_with_every_pair(&tensors, &moved)
    });
    assert!((10..490).contains(&accepted.count()));
}

#[test]
fn errors_name_the_tensor_and_the_numbers() {
    let (a, huge) = (Tensor::new(0..2, 128), isize::MAX as usize / 2 + 1);
    let check = |tensors: &[Tensor], offsets: &[usize]| {
        Plan::check(tensors, offsets, &mut [0; 5]).unwrap_err()
    };
    let plan = |tensors: &[Tensor]| {
        let mut offsets = [7; 2];
        let error = Planner::new(tensors).run(&mut offsets, &mut [0; Planner::scratch_len(2)]);
        assert_eq!(offsets, [7; 2]);
        error.unwrap_err()
    };
    let errors = [
        check(&[a, Tensor::new(1..3, 1)], &[0, 0]),
        check(&[a], &[64]),
        check(&[a.pin_at(128)], &[0]),
        check(&[a, a], &[0]),
        check(&[a, a, a], &[0, 128, 256]),
        check(&[a], &[usize::MAX - 127]),
        check(&[Tensor::new(0..1, usize::MAX)], &[0]),
        plan(&[a, Tensor::new(3..3, 1)]),
        plan(&[a, a.align_to(0)]),
        plan(&[a.pad_to(0), a]),
        plan(&[a, a.pin_at(1)]),
        plan(&[a.pin_at(0), a.pin_at(0)]),
        plan(&[Tensor::new(0..1, huge); 2]),
        plan(&[a, a.align_to(usize::MAX).pad_to(1)]),
        plan(&[a]),
        Planner::new(&[a]).run(&mut [0], &mut [0; 9]).unwrap_err(),
    ];
    insta::assert_snapshot!(errors.map(|error| error.to_string()).join("\n"));
}

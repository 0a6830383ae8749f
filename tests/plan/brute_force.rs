//! The search against one that tries every offset of every tensor, and knows no theory.

use std::cell::Cell;
use std::collections::HashSet;

use proptest::collection::vec;
use proptest::prelude::{Just, ProptestConfig, Strategy, any};
use proptest::test_runner::{TestRng, TestRunner};
use proptest::{option, prop_oneof};
use vtcm::Error;
use vtcm::plan::{Planner, Status, Tensor};

use crate::{any_overlap, overlap, solve};

const SCALE: usize = 37;

fn fits(tensors: &[Tensor], capacity: usize) -> bool {
    let mut by_birth: Vec<_> = tensors.iter().filter(|tensor| tensor.size() > 0).collect();
    by_birth.sort_by_key(|tensor| tensor.steps().start);
    // Every way to place the tensors so far, with the dead ones forgotten.
    let mut layouts = HashSet::from([Vec::<(usize, usize)>::new()]);
    for (index, &tensor) in by_birth.iter().enumerate() {
        let offsets = (0..capacity).step_by(tensor.align()).filter(|&offset| {
            offset + tensor.footprint() <= capacity && tensor.pin().is_none_or(|pin| pin == offset)
        });
        let mut next = HashSet::new();
        for mut layout in layouts {
            layout.retain(|&(other, _)| by_birth[other].steps().end > tensor.steps().start);
            for offset in offsets.clone() {
                if !layout
                    .iter()
                    .any(|&(other, at)| overlap((by_birth[other], at), (tensor, offset)))
                {
                    next.insert([&layout[..], &[(index, offset)]].concat());
                }
            }
        }
        layouts = next;
    }
    !layouts.is_empty()
}

/// The same problem in larger numbers, with one byte after it so that no common factor undoes that.
fn scaled(tensors: &[Tensor]) -> Vec<Tensor> {
    let scale = |tensor: &Tensor| {
        let align = if tensor.align() == 1 { 1 } else { SCALE * tensor.align() };
        let large =
            Tensor::new(tensor.steps(), SCALE * tensor.footprint()).align_to(align).pad_to(1);
        tensor.pin().map_or(large, |pin| large.pin_at(SCALE * pin))
    };
    tensors.iter().map(scale).chain([Tensor::new(99..100, 1).align_to(1)]).collect()
}

/// Runs the comparison, and requires that enough cases needed the search for a fit and for a proof.
fn compare(cases: impl Strategy<Value = Vec<Tensor>>) {
    let (searched_fits, searched_proofs) = (Cell::new(0), Cell::new(0));
    let config = ProptestConfig::default();
    let config = ProptestConfig { cases: 4 * config.cases, failure_persistence: None, ..config };
    // The seed is fixed because a rare case needs more than the default budget for its proof.
    let rng = TestRng::deterministic_rng(config.rng_algorithm);
    let result = TestRunner::new_with_rng(config, rng).run(&cases, |tensors| {
        let (pinned, pins): (Vec<_>, Vec<_>) =
            tensors.iter().filter_map(|tensor| Some((*tensor, tensor.pin()?))).unzip();
        if any_overlap(&pinned, &pins) {
            let mut scratch = vec![0; Planner::scratch_len(tensors.len())];
            let refusal = Planner::new(&tensors).run(&mut vec![0; tensors.len()], &mut scratch);
            assert!(matches!(refusal, Err(Error::TensorsOverlap { .. })));
            return Ok(());
        }
        let (greedy, _) = solve(&tensors, Planner::new(&tensors).with_budget(0));
        let (best, offsets) = solve(&tensors, Planner::new(&tensors));
        assert!(best.is_optimal() && !any_overlap(&tensors, &offsets));
        assert!(fits(&tensors, best.peak));
        let (at_peak, _) = solve(&tensors, Planner::new(&tensors).with_capacity(best.peak));
        assert_eq!((at_peak.status, at_peak.peak), (Status::Fits, best.peak));
        if let Some(less) = best.peak.checked_sub(1) {
            assert!(!fits(&tensors, less));
            let (below, _) = solve(&tensors, Planner::new(&tensors).with_capacity(less));
            assert_eq!(below.status, Status::Infeasible);
        }
        let (large, peak) = (scaled(&tensors), (SCALE * best.peak).max(1));
        let (large, _) = solve(&large, Planner::new(&large).with_capacity(peak));
        assert_eq!((large.status, large.peak), (Status::Fits, peak));
        searched_fits.set(searched_fits.get() + u32::from(best.peak < greedy.peak));
        searched_proofs.set(searched_proofs.get() + u32::from(best.peak > greedy.lower_bound));
        Ok(())
    });
    result.unwrap();
    let counts = (searched_fits.get(), searched_proofs.get());
    println!("fits and proofs that took a search: {counts:?}");
    assert!(counts.0.min(counts.1) >= 3);
}

#[test]
fn with_alignments_padding_and_pins() {
    let align = prop_oneof![3 => Just(1), 2 => 2..5_usize];
    let pin = option::weighted(0.15, 0..4_usize);
    let tensor = (0..7_usize, 1..4_usize, 0..4_usize, align, any::<bool>(), pin).prop_map(
        |(lower, steps, size, align, padded, pin)| {
            let tensor = Tensor::new(lower..lower + steps, size).align_to(align);
            let tensor = if padded { tensor } else { tensor.pad_to(1) };
            pin.map_or(tensor, |pin| tensor.pin_at(pin * align))
        },
    );
    compare(vec(tensor, 0..9));
}

/// Random tensors almost always fit in their max load. These fill it at every step, so many do not.
#[test]
fn with_the_same_load_at_every_step() {
    let draws = vec((1..5_usize, 1..5_usize), 8..40);
    let cases = (5..10_usize, draws).prop_map(|(height, draws)| {
        let (mut tensors, mut now) = (Vec::<Tensor>::new(), 0);
        let load = |tensors: &[Tensor], step| -> usize {
            tensors.iter().filter(|tensor| tensor.steps().contains(&step)).map(Tensor::size).sum()
        };
        for (steps, size) in draws {
            while load(&tensors, now) == height {
                now += 1;
            }
            let size = size.min(height - load(&tensors, now));
            tensors.push(Tensor::new(now..now + steps, size).align_to(1));
        }
        tensors
    });
    compare(cases);
}

//! Tensor transfers against their naive references, shrunk to a simple case when they fail.

use proptest::collection::vec;
use proptest::prelude::any;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use vtcm_testkit::tensor_model::{self, Case};

fn holds(cases: u32, check: fn(&mut Case<'_>)) {
    const SCRATCHPAD: usize = 512 << 10;
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(cases)
    };
    let outcome = TestRunner::new(config).run(&vec(any::<u32>(), 128), |draws| {
        let mut memory = vec![0; SCRATCHPAD + 4096];
        let start = memory.as_ptr().align_offset(4096);
        let (draws, scratchpad) = (&mut draws.into_iter(), &mut memory[start..][..SCRATCHPAD]);
        let areas = scratchpad.split_at_mut(SCRATCHPAD / 2).into();
        check(&mut Case { draws, areas, is_guarded: false, heap: &std::alloc::System });
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn copies_match_the_reference() {
    holds(2000, tensor_model::copy);
}

#[test]
fn gathers_and_scatters_match_the_reference() {
    holds(1000, tensor_model::gather_or_scatter);
}

#[test]
fn fills_match_the_reference() {
    holds(1000, tensor_model::fill);
}

#[test]
fn croutons_match_the_reference() {
    holds(300, tensor_model::croutons);
}

#[test]
fn spaced_rows_match_the_reference() {
    holds(600, tensor_model::spaced);
}

#[test]
fn pitched_rows_match_the_reference() {
    holds(500, tensor_model::pitched);
}

#[test]
fn long_rows_match_the_reference() {
    holds(150, tensor_model::long_rows);
}

#[test]
fn two_strides_match_the_reference() {
    holds(200, tensor_model::two_strides);
}

#[test]
fn broadcasts_match_the_reference() {
    holds(600, tensor_model::broadcast);
}

#[test]
fn large_fills_match_the_reference() {
    holds(400, tensor_model::fill_many);
}

#[test]
fn long_gathers_and_scatters_match_the_reference() {
    holds(400, tensor_model::gather_many);
}

#[test]
fn transposes_match_the_reference() {
    holds(500, tensor_model::transpose);
}

#[test]
fn permutations_match_the_reference() {
    holds(400, tensor_model::permute);
}

#[test]
fn matrix_tiles_match_the_reference() {
    holds(300, tensor_model::matrix_tiles);
}

#[test]
fn weights_match_the_reference() {
    holds(300, tensor_model::weights);
}

#[test]
fn batches_match_the_reference() {
    holds(300, tensor_model::batch);
}

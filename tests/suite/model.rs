//! Seeded operation sequences against a plain model.

use vtcm_testkit::operations;

use crate::harness::{Rng, ddr};

fn random_operations_match_the_model(scratchpad: &mut [u8]) {
    for (seed, granule) in [(1, 128), (2, 8), (3, 1), (4, 128)] {
        let mut rng = Rng::new(seed);
        let draws = core::iter::repeat_with(|| rng.next_u64() as u32).take(40_000);
        let done = operations::run(&mut scratchpad[..48 << 10], granule, ddr(), draws, |_| true);
        assert!(done.scattered > 10 && done.refused > 10 && done.copied > 500, "{done:?}");
        assert!(done.reshaped.iter().all(|&count| count > 20), "{done:?}");
    }
}

tests!(random_operations_match_the_model);

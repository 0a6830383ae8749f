//! Operation sequences against a plain model, shrunk to a short one when they fail.

use proptest::collection::vec;
use proptest::prelude::{any, proptest};
use proptest::test_runner::{Config, RngSeed};
use vtcm_testkit::operations;

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn buffers_hold_what_the_model_holds(
        draws in vec(any::<u32>(), 0..3000),
        granule_log2 in 0..9u32,
        skew in 0..256usize,
    ) {
        let mut memory = vec![0; 32 << 10];
        let start = memory.as_ptr().align_offset(4096) + skew;
        let region = &mut memory[start..][..16 << 10];
        operations::run(region, 1 << granule_log2, &std::alloc::System, draws.into_iter(), |_| true);
    }
}

//! What the other tests assume of the harness.

use alloc::vec;
use core::alloc::Layout;

use crate::harness::{MIN_SCRATCHPAD, Rng, ddr};

fn scratchpad_is_aligned_and_holds_data(scratchpad: &mut [u8]) {
    assert!(scratchpad.len() >= MIN_SCRATCHPAD);
    assert_eq!(scratchpad.as_ptr().addr() % scratchpad.len(), 0);
    let mut expected = vec![0; scratchpad.len()];
    Rng::new(1).fill(&mut expected);
    scratchpad.copy_from_slice(&expected);
    assert!(*core::hint::black_box(scratchpad) == *expected);
}

fn ddr_gives_32_mib_outside_the_scratchpad(scratchpad: &mut [u8]) {
    let layout = Layout::from_size_align(32 << 20, 2048).unwrap();
    // SAFETY: the size is not zero.
    let block = unsafe { ddr().alloc(layout) };
    assert!(!block.is_null());
    assert!(!scratchpad.as_mut_ptr_range().contains(&block));
    // SAFETY: it came from this heap, with this layout.
    unsafe { ddr().dealloc(block, layout) };
}

fn random_numbers_are_the_same_on_every_target(_: &mut [u8]) {
    let mut rng = Rng::new(0);
    assert_eq!(rng.next_u64(), 0xe220_a839_7b1d_cdaf);
    assert_eq!(rng.below(1000), 431);
}

tests!(
    scratchpad_is_aligned_and_holds_data,
    ddr_gives_32_mib_outside_the_scratchpad,
    random_numbers_are_the_same_on_every_target,
);

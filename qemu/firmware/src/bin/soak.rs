//! Runs as many random operations as its input says against the model: `cargo qemu run soak 10000000`.
#![no_std]
#![no_main]

use vtcm_testkit::{Rng, operations};

vtcm_firmware::entry!(main);

fn main(scratchpad: &mut [u8], input: &[u8]) {
    let wanted = str::from_utf8(input).ok().and_then(|text| text.parse::<usize>().ok());
    let wanted = wanted.expect("the input is a number of operations");
    let mut rng = Rng::new(0);
    let draws = core::iter::repeat_with(|| rng.next_u64() as u32);
    let go_on = |tally: &operations::Tally| {
        if tally.operations.is_multiple_of(250_000) {
            defmt::info!("{=usize} operations", tally.operations);
        }
        tally.operations < wanted
    };
    let tally =
        operations::run(&mut scratchpad[..48 << 10], 128, vtcm_firmware::ddr(), draws, go_on);
    defmt::println!("no overlap, no wrong byte, all free: {}", defmt::Debug2Format(&tally));
}

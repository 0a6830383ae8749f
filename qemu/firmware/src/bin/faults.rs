//! Goes wrong in the way that its input names, so that tests can see the runner notice.
#![no_std]
#![no_main]

use core::hint::{black_box, spin_loop};

vtcm_firmware::entry!(main);

/// Nothing is mapped here on either board.
const UNMAPPED: usize = 0x0f00_0000;

fn main(_: &mut [u8], input: &[u8]) {
    defmt::info!("read {=usize} bytes of input", input.len());
    match input {
        b"panic" => assert_eq!(black_box(2) + 2, 5, "arithmetic is broken"),
        // SAFETY: none; the store is meant to fault.
        b"fault" => unsafe { (UNMAPPED as *mut u32).write_volatile(1) },
        b"hang" => loop {
            spin_loop();
        },
        _ => {}
    }
}

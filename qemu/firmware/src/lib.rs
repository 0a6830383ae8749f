//! What every image needs: start-up, a DDR heap, the scratchpad, input, logging and exit.
//!
//! An image names its main function with [`entry!`]. It talks to the runner through defmt:
//! `println!` frames are records for the runner to parse, and the others are logs for the user.
#![no_std]
#![cfg_attr(target_arch = "hexagon", feature(asm_experimental_arch))]
#![warn(missing_docs)]

extern crate alloc;

pub mod board;
#[cfg(target_arch = "hexagon")]
pub mod dma_model;
mod logger;
pub mod registry;

use alloc::vec::Vec;
use core::{alloc::GlobalAlloc, panic::PanicInfo, slice};

use embedded_alloc::TlsfHeap;

#[global_allocator]
static DDR: TlsfHeap = TlsfHeap::empty();

// From the linker script.
unsafe extern "C" {
    static mut __ddr_start: u8;
    static mut __ddr_end: u8;
    static mut __scratchpad_start: u8;
    static mut __scratchpad_end: u8;
}

/// Names the image's main function, a `fn(scratchpad: &'static mut [u8], input: &[u8])`.
///
/// The image succeeds when it returns. The scratchpad is 8 MiB of VTCM on Hexagon and the 512 KiB
/// data TCM on Cortex-M, aligned to its size.
#[macro_export]
macro_rules! entry {
    ($main:path) => {
        #[unsafe(no_mangle)]
        fn __image_main(scratchpad: &'static mut [u8], input: &[u8]) {
            $main(scratchpad, input)
        }
    };
}

unsafe extern "Rust" {
    safe fn __image_main(scratchpad: &'static mut [u8], input: &[u8]);
}

/// The 64 MiB DDR heap, which is also the global allocator.
pub fn ddr() -> &'static (dyn GlobalAlloc + Sync) {
    &DDR
}

/// Sets up memory and runs the image.
///
/// # Safety
/// Call it once, before anything allocates.
unsafe extern "C" fn start() -> ! {
    let (ddr, ddr_end) = (&raw mut __ddr_start, &raw mut __ddr_end);
    // SAFETY: the linker script reserves this range for the heap, and this runs once.
    unsafe { DDR.init(ddr as usize, ddr_end as usize - ddr as usize) };
    // Hidden from the optimiser, which would otherwise take the symbol for a one-byte object.
    let base = core::hint::black_box(&raw mut __scratchpad_start);
    let len = &raw mut __scratchpad_end as usize - base as usize;
    // SAFETY: the linker script reserves this range, QEMU zeroes it, and this runs once.
    let scratchpad = unsafe { slice::from_raw_parts_mut(base, len) };
    __image_main(scratchpad, &read_input());
    board::exit(true)
}

fn read_input() -> Vec<u8> {
    let mut file = board::Input::open();
    let (mut input, mut chunk) = (Vec::new(), [0; 4096]);
    loop {
        match file.read(&mut chunk) {
            0 => return input,
            len => input.extend_from_slice(&chunk[..len]),
        }
    }
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    board::exit(false)
}

//! Sends defmt frames to QEMU's standard output, where the runner decodes them.

use core::cell::RefCell;

use critical_section::Mutex;
use defmt::Encoder;

use crate::board;

static ENCODER: Mutex<RefCell<Encoder>> = Mutex::new(RefCell::new(Encoder::new()));

fn encode(step: impl FnOnce(&mut Encoder)) {
    critical_section::with(|section| step(&mut ENCODER.borrow_ref_mut(section)));
}

#[defmt::global_logger]
struct Logger;

// SAFETY: the images have one thread and enable no interrupt. Only a panic or a fault can start a
// frame inside another, and neither returns.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        encode(|encoder| encoder.start_frame(board::write));
    }

    unsafe fn write(bytes: &[u8]) {
        encode(|encoder| encoder.write(bytes, board::write));
    }

    unsafe fn release() {
        encode(|encoder| encoder.end_frame(board::write));
    }

    unsafe fn flush() {}
}

//! A Cortex-M55 on QEMU's MPS3 AN547 board. Input and output go through semihosting.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cortex_m_rt::{ExceptionFrame, entry, exception};
use cortex_m_semihosting::{debug, nr, syscall};

#[entry]
fn reset() -> ! {
    // SAFETY: the reset handler runs once, and first.
    unsafe { crate::start() }
}

#[exception]
unsafe fn HardFault(frame: &ExceptionFrame) -> ! {
    // SAFETY: reading the fault status register has no side effect.
    let status = unsafe { (*cortex_m::peripheral::SCB::PTR).cfsr.read() };
    defmt::error!("hard fault at pc {=u32:#010x}, CFSR {=u32:#010x}", frame.pc(), status);
    exit(false)
}

fn open(name: &core::ffi::CStr, mode: usize) -> Option<usize> {
    // SAFETY: the name is terminated, and has that length.
    let handle = unsafe { syscall!(OPEN, name.as_ptr(), mode, name.count_bytes()) };
    (handle != usize::MAX).then_some(handle)
}

/// What the runner gave the image: the file `input` in QEMU's working directory.
pub struct Input(usize);

impl Input {
    pub fn open() -> Self {
        Self(open(c"input", nr::open::R_BINARY).expect("cannot open the file `input`"))
    }

    pub fn read(&mut self, into: &mut [u8]) -> usize {
        // SAFETY: `into` is writable for its length.
        let unread = unsafe { syscall!(READ, self.0, into.as_mut_ptr(), into.len()) };
        into.len().checked_sub(unread).expect("cannot read the input")
    }
}

pub fn write(mut bytes: &[u8]) {
    // Zero is never a semihosting handle.
    static STDOUT: AtomicUsize = AtomicUsize::new(0);
    if STDOUT.load(Relaxed) == 0 {
        STDOUT.store(open(c":tt", nr::open::W_TRUNC).unwrap_or_else(|| exit(false)), Relaxed);
    }
    while !bytes.is_empty() {
        // SAFETY: `bytes` is readable for its length.
        let unwritten =
            unsafe { syscall!(WRITE, STDOUT.load(Relaxed), bytes.as_ptr(), bytes.len()) };
        bytes = &bytes[bytes.len().saturating_sub(unwritten)..];
    }
}

/// Stops QEMU, with exit status 0 or 1.
pub fn exit(success: bool) -> ! {
    loop {
        debug::exit(if success { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
    }
}

/// Always 0: only Hexagon has packets.
pub fn packet_counter() -> u32 {
    0
}

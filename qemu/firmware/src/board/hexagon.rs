//! `qemu-hexagon` emulates a Linux process, so input and output are system calls.

use core::arch::{asm, global_asm};

const READ: usize = 63;
const WRITE: usize = 64;
const EXIT_GROUP: usize = 94;
const MPROTECT: usize = 226;

global_asm!(".globl _start", "_start:", "jump {start}", start = sym crate::start);

/// Returns the call's result, or `None` if it failed.
///
/// # Safety
/// The arguments must be valid for that system call.
unsafe fn syscall(number: usize, arguments: [usize; 3]) -> Option<usize> {
    let result: isize;
    // SAFETY: the caller vouches for the arguments, and the call changes only r0.
    unsafe {
        asm!(
            "trap0(#1)",
            in("r6") number,
            inout("r0") arguments[0] => result,
            in("r1") arguments[1],
            in("r2") arguments[2],
            options(nostack),
        );
    }
    usize::try_from(result).ok()
}

/// What the runner gave the image: its standard input.
pub struct Input;

impl Input {
    pub fn open() -> Self {
        Self
    }

    pub fn read(&mut self, into: &mut [u8]) -> usize {
        // SAFETY: `into` is writable for its length.
        unsafe { syscall(READ, [0, into.as_mut_ptr() as usize, into.len()]) }
            .expect("cannot read the input")
    }
}

pub fn write(mut bytes: &[u8]) {
    while !bytes.is_empty() {
        // SAFETY: `bytes` is readable for its length.
        match unsafe { syscall(WRITE, [1, bytes.as_ptr() as usize, bytes.len()]) } {
            Some(written) => bytes = &bytes[written..],
            None => exit(false),
        }
    }
}

/// Runs `work` while any access to `pages` faults. They start and end on multiples of 64 KiB.
pub fn while_unmapped<R>(pages: &mut [u8], work: impl FnOnce() -> R) -> R {
    const NO_ACCESS: usize = 0;
    const READ_AND_WRITE: usize = 3;
    let (start, len) = (pages.as_mut_ptr() as usize, pages.len());
    assert!((start | len).is_multiple_of(64 << 10), "QEMU protects whole pages");
    let allow = |access| {
        // SAFETY: the pages are borrowed until they are accessible again. A panic ends the image.
        unsafe { syscall(MPROTECT, [start, len, access]) }.expect("cannot protect the pages")
    };
    allow(NO_ACCESS);
    let result = work();
    allow(READ_AND_WRITE);
    result
}

/// Runs `work` on 16 KiB of stack, as a DSP thread has, above pages that fault.
pub fn on_thread_stack(mut work: &mut dyn FnMut()) {
    const GUARD: usize = 256 << 10;
    const STACK: usize = 16 << 10;

    extern "C" fn enter(work: *mut ()) {
        // SAFETY: it is the argument of `on_thread_stack`, which is waiting for this call.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() }
    }

    let mut memory = alloc::vec![0_u8; 2 * GUARD + STACK];
    let start = memory.as_ptr().align_offset(GUARD);
    let (guard, stack) = memory[start..].split_at_mut(GUARD);
    let top = stack[..STACK].as_mut_ptr_range().end;
    // SAFETY: the stack is aligned and borrowed, and `enter` takes a pointer to `work`.
    while_unmapped(guard, || unsafe { call_on_stack((&raw mut work).cast(), top, enter) });
}

// The frame pointer survives the call, and restores the stack pointer.
global_asm!(
    ".globl call_on_stack",
    "call_on_stack:",
    "allocframe(#0)",
    "r29 = r1",
    "callr r2",
    "dealloc_return"
);

unsafe extern "C" {
    fn call_on_stack(argument: *mut (), top: *mut u8, function: extern "C" fn(*mut ()));
}

/// Stops QEMU, with exit status 0 or 1.
pub fn exit(success: bool) -> ! {
    loop {
        // SAFETY: the call takes no pointer.
        unsafe { syscall(EXIT_GROUP, [usize::from(!success), 0, 0]) };
    }
}

/// The packets executed so far, wrapping. Packets are not cycles: QEMU models no stalls.
#[inline(always)]
pub fn packet_counter() -> u32 {
    let count;
    // SAFETY: this is `r0 = c20`, a register of QEMU's own that the assembler has no name for.
    // Without `nomem`, no memory access moves across it.
    unsafe { asm!(".word 0x6a14c000", out("r0") count, options(nostack)) };
    count
}

/// The image has one thread and no interrupts, so there is nothing to exclude.
struct SingleThread;
critical_section::set_impl!(SingleThread);

// SAFETY: no other code can run between `acquire` and `release`.
unsafe impl critical_section::Impl for SingleThread {
    unsafe fn acquire() -> critical_section::RawRestoreState {
        0
    }

    unsafe fn release(_: critical_section::RawRestoreState) {}
}

//! The model as Hexagon code. The runner links it with `link.ld`, and adds it to an image.
//!
//! Each patched instruction jumps to its own copy of the stub. Nothing here touches the image's
//! stack or a vector register.
#![expect(unsafe_code)]

use core::arch::{asm, global_asm};
use core::fmt::{self, Write};
use core::panic::PanicInfo;
use core::ptr::{self, with_exposed_provenance_mut as at};

use crate::{Core, Device, Engine, Instruction, Memory};

const STDERR: usize = 2;
const WRITE: usize = 64;
const EXIT_GROUP: usize = 94;

/// From the runner's command line, by way of `link.ld`.
#[repr(C)]
struct Settings {
    seed: u32,
    core: u32,
    vtcm_base: u32,
    vtcm_size: u32,
}

/// What the runner puts after each copy of `stub_code`.
#[repr(C)]
struct Site {
    jump_back: u32,
    instruction: u32,
    address: u32,
}

unsafe extern "C" {
    safe static SETTINGS: Settings;
}

/// In pairs, to be aligned for `memd`.
static mut REGISTERS: [u64; 16] = [0; 16];
static mut ENGINE: Option<Engine> = None;

// The stub calls through r0, since QEMU 10 goes nowhere on `callr r31`.
//
// The control registers are kept in r16 to r25, which `execute` preserves.
//
// c20 is QEMU's packet counter, which the assembler has no name for. It is set back so that the
// whole detour counts as one packet: five packets come before its reading, and five from its
// writing on.
global_asm!(
    r#"
    .section .text.stub_code, "ax"
    .p2align 2
    .globl stub_code
stub_code:
    memw(##{registers} + 124) = r31
    memw(##{registers}) = r0
    r0 = ##enter
    callr r0
    r31 = memw(##{registers} + 124)
    .size stub_code, . - stub_code

enter:
    .word 0x6a14c000 // r0 = c20
    memw(##{registers} + 4) = r1
    r1 = ##{registers}
    memd(r1 + #8) = r3:2
    memd(r1 + #16) = r5:4
    memd(r1 + #24) = r7:6
    memd(r1 + #32) = r9:8
    memd(r1 + #40) = r11:10
    memd(r1 + #48) = r13:12
    memd(r1 + #56) = r15:14
    memd(r1 + #64) = r17:16
    memd(r1 + #72) = r19:18
    memd(r1 + #80) = r21:20
    memd(r1 + #88) = r23:22
    memd(r1 + #96) = r25:24
    memd(r1 + #104) = r27:26
    memd(r1 + #112) = r29:28
    memw(r1 + #120) = r30
    r16 = add(r0, #-9)
    r17 = r31
    r18 = p3:0
    r19 = usr
    r20 = sa0
    r21 = lc0
    r22 = sa1
    r23 = lc1
    r24 = m0
    r25 = m1

    r29 = ##stack_top
    r0 = add(r31, #8)
    call {execute}

    m1 = r25
    m0 = r24
    lc1 = r23
    sa1 = r22
    lc0 = r21
    sa0 = r20
    usr = r19
    p3:0 = r18
    r31 = r17
    r0 = r16
    r1 = ##{registers}
    r30 = memw(r1 + #120)
    r29:28 = memd(r1 + #112)
    r27:26 = memd(r1 + #104)
    r25:24 = memd(r1 + #96)
    r23:22 = memd(r1 + #88)
    r21:20 = memd(r1 + #80)
    r19:18 = memd(r1 + #72)
    r17:16 = memd(r1 + #64)
    r15:14 = memd(r1 + #56)
    r13:12 = memd(r1 + #48)
    r11:10 = memd(r1 + #40)
    r9:8 = memd(r1 + #32)
    r7:6 = memd(r1 + #24)
    r5:4 = memd(r1 + #16)
    r3:2 = memd(r1 + #8)
    r1 = memw(r1 + #4)
    .word 0x6220c014 // c20 = r0
    r0 = memw(##{registers})
    jumpr r31
    "#,
    registers = sym REGISTERS,
    execute = sym execute,
);

extern "C" fn execute(site: &Site, registers: &mut [u32; 32]) {
    let engine = &raw mut ENGINE;
    // SAFETY: only one thread of the image uses DMA, and this does not call itself.
    let engine = unsafe { &mut *engine }.get_or_insert_with(|| {
        let Settings { seed, core, vtcm_base, vtcm_size } = SETTINGS;
        let core = Core::from_version(core).expect("the runner checked the core");
        Engine::new(seed, Device { core, vtcm: vtcm_base..vtcm_base + vtcm_size })
    });
    let instruction = Instruction::decode(site.instruction).expect("the runner decoded it");
    if let Err(refusal) = engine.execute(instruction, registers, &mut Image) {
        fail(format_args!("refused the instruction at {:#010x}: {refusal}", site.address));
    }
}

/// The image's memory. As with a real engine, the driver answers for every address that it gives.
/// QEMU reports one that is not mapped.
struct Image;

impl Memory for Image {
    fn read(&self, address: u32) -> u32 {
        // SAFETY: the driver gave the address, and the engine checked its alignment.
        unsafe { at::<u32>(address as usize).read() }
    }

    fn write(&mut self, address: u32, word: u32) {
        // SAFETY: as in `read`.
        unsafe { at::<u32>(address as usize).write(word) }
    }

    fn copy(&mut self, dst: u32, src: u32, len: u32) {
        // SAFETY: the driver gave both ranges. They may overlap.
        unsafe { ptr::copy(at::<u8>(src as usize), at(dst as usize), len as usize) }
    }
}

struct Stderr;

impl Write for Stderr {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the call only reads `text`, and changes only r0.
        unsafe {
            asm!(
                "trap0(#1)",
                in("r6") WRITE,
                inout("r0") STDERR => _,
                in("r1") text.as_ptr(),
                in("r2") text.len(),
            );
        }
        Ok(())
    }
}

fn fail(what: fmt::Arguments<'_>) -> ! {
    _ = writeln!(Stderr, "the DMA model {what}");
    // SAFETY: the call takes no pointer, and does not return.
    unsafe { asm!("trap0(#1)", in("r6") EXIT_GROUP, in("r0") 1, options(noreturn)) }
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    fail(format_args!("{info}"))
}

//! Bytes, not packets: the library's bookkeeping, and the stack that its calls take.

use alloc::vec;
use core::arch::asm;
use core::hint::black_box;

use vtcm::{Buffer, Layout, Pool, Slot};

use crate::harness::Case;

const PAINT: u32 = 0x5a5a_c3c3;
const PAINTED_WORDS: usize = 16 << 10;

/// Paints the free stack, runs `work`, and returns how deep the paint was disturbed.
#[inline(never)]
pub fn stack_bytes(work: &mut dyn FnMut()) -> u32 {
    // Stages align the stack, so their depth repeats only if it starts aligned too.
    #[repr(align(128))]
    struct Aligned(#[expect(dead_code)] u8);
    black_box(&Aligned(black_box(0)));
    let top: *mut u32;
    // SAFETY: it only reads the stack pointer.
    unsafe { asm!("{} = r29", out(reg) top, options(nomem, nostack)) };
    assert!(top.addr().is_multiple_of(align_of::<Aligned>()));
    let word = |depth: usize| top.wrapping_sub(depth);
    // SAFETY: QEMU maps megabytes of stack, and nothing lives below the stack pointer.
    (1..=PAINTED_WORDS).for_each(|depth| unsafe { word(depth).write_volatile(PAINT) });
    black_box(work)();
    // SAFETY: as above.
    let deepest =
        (1..=PAINTED_WORDS).rfind(|&depth| unsafe { word(depth).read_volatile() } != PAINT);
    assert!(deepest < Some(PAINTED_WORDS / 4 * 3), "a frame may have passed over the paint");
    4 * deepest.unwrap_or(0) as u32
}

fn measure_stack(case: Case, name: &str, work: &mut dyn FnMut()) {
    case.report(name, stack_bytes(work));
}

fn stack(case: Case, vtcm: &mut [u8]) {
    let (mut slots, bytes) = (vec![Slot::EMPTY; 16], vec![1; 30_000]);
    let region = &mut vtcm[..64 << 10];
    measure_stack(case, "vtcm-new", &mut || _ = black_box(&Pool::new(region, &mut slots)));

    let pool = Pool::new(region, &mut slots).unwrap();
    let [first, _second, third, _fourth] =
        [(); 4].map(|()| pool.alloc(Layout::flat(16 << 10).unwrap()));
    drop((first, third));
    // Padded and scattered, so that the deepest paths are taken.
    let (layout, mut buffer) = (Layout::segmented(16, 2000).unwrap().zeroed(), None);
    measure_stack(case, "vtcm-alloc", &mut || buffer = pool.alloc(black_box(layout)).ok());
    measure_stack(case, "vtcm-copy", &mut || {
        buffer.as_mut().unwrap().write_at(1999, &bytes).unwrap()
    });
    measure_stack(case, "vtcm-free", &mut || buffer = None);
}

fn bookkeeping(case: Case, _: &mut [u8]) {
    case.report("vtcm-pool", size_of::<Pool>() as u32);
    case.report("vtcm-slot", size_of::<Slot>() as u32);
    case.report("vtcm-buffer", size_of::<Buffer>() as u32);
}

cases! {
    "bytes-of-bookkeeping" => bookkeeping,
    "bytes-of-stack" => stack,
}

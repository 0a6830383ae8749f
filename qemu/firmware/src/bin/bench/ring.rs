//! The peer of the DMA cases: a bare ring, as runtimes write for themselves.
//!
//! Like llama.cpp's, it checks for room and for 16-bit fields, stores eight words and links; later
//! it polls the done bit. It checks no bounds, tracks no buffers and never times out.

use core::arch::asm;
use core::ops::Range;
use core::ptr;

use alloc::{vec, vec::Vec};

const TWO_D: u32 = 1 << 24;
const SRC_BYPASS: u32 = 1 << 29;
const DONE: u32 = 1 << 31;

#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Descriptor([u32; 8]);

/// Rows to copy, in bytes.
#[derive(Clone, Copy)]
pub struct Block {
    pub width: usize,
    pub rows: usize,
    pub dst_pitch: usize,
    pub src_pitch: usize,
}

impl Block {
    pub fn flat(width: usize) -> Self {
        Self { width, rows: 1, dst_pitch: width, src_pitch: width }
    }
}

pub struct HandWritten {
    descriptors: Vec<Descriptor>,
    tail: *mut Descriptor,
    mask: usize,
    pushed: usize,
    popped: usize,
}

impl HandWritten {
    /// `capacity` is a power of two. The first link is onto a zeroed descriptor.
    pub fn new(capacity: usize) -> Self {
        let mut descriptors = vec![Descriptor([0; 8]); capacity];
        let tail = &raw mut descriptors[capacity - 1];
        Self { descriptors, tail, mask: capacity - 1, pushed: 0, popped: 0 }
    }

    /// Returns whether it queued the copy.
    ///
    /// # Safety
    /// The rows are valid, and are left alone until the copy is popped.
    #[inline(always)]
    pub unsafe fn push(
        &mut self,
        dst: *mut u8,
        src: *const u8,
        block: Block,
        bypass: bool,
    ) -> bool {
        let Block { width, rows, dst_pitch, src_pitch } = block;
        let next = (self.pushed + 1) & self.mask;
        if next == self.popped || (width | rows | dst_pitch | src_pitch) > 0xFFFF {
            return false;
        }
        let control = if bypass { TWO_D | SRC_BYPASS } else { TWO_D };
        let [dst, src] = [dst.expose_provenance(), src.expose_provenance()].map(|addr| addr as u32);
        let (shape, pitches) = ((rows << 16 | width) as u32, (dst_pitch << 16 | src_pitch) as u32);
        // SAFETY: the index is masked, and the ring and the rows outlive the copy.
        unsafe {
            let slot = self.descriptors.as_mut_ptr().add(self.pushed);
            slot.write(Descriptor([0, control, src, dst, 0, shape, pitches, 0]));
            asm!("release({1}):at", "dmlink({0}, {1})", in(reg) self.tail, in(reg) slot, options(nostack));
            self.tail = slot;
        }
        self.pushed = next;
        true
    }

    /// Waits for the oldest copy, if there is one.
    #[inline(always)]
    pub fn pop(&mut self) {
        if self.popped == self.pushed {
            return;
        }
        // SAFETY: the index is masked, and polling touches no memory of ours.
        unsafe {
            let control = &raw const (*self.descriptors.as_ptr().add(self.popped)).0[1];
            loop {
                asm!("{} = dmpoll", out(reg) _, options(nostack));
                if ptr::read_volatile(control) & DONE != 0 {
                    break;
                }
            }
        }
        self.popped = (self.popped + 1) & self.mask;
    }
}

/// Writes `bytes` back to DDR, `step` bytes an instruction.
#[inline(never)]
pub fn clean(bytes: &[u8], step: usize) {
    let Range { start: mut line, end } = bytes.as_ptr_range();
    while line < end {
        // SAFETY: cleaning changes no byte that the CPU sees.
        unsafe { asm!("dccleana({})", in(reg) line, options(nostack)) };
        line = line.wrapping_add(step);
    }
    // SAFETY: it only waits.
    unsafe { asm!("syncht", options(nostack)) };
}

//! The bytes of a user-DMA descriptor, as TVM, clang and llama.cpp lay them out.

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicU32, Ordering};

use crate::rows::Run;

pub(crate) const MAX_24_BITS: usize = 0xFF_FFFF;
pub(crate) const MAX_16_BITS: usize = 0xFFFF;

// The top byte of word 1.
const TWO_D: u32 = 1 << 24;
pub(crate) const DST_BYPASS: u32 = 1 << 28;
pub(crate) const SRC_BYPASS: u32 = 1 << 29;
pub(crate) const ORDERED: u32 = 1 << 30;
const DONE: u32 = 1 << 31;

/// The low byte of word 4 in a wide descriptor.
const WIDE_TYPE: u32 = 9;

/// Which 2D descriptors an engine takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Format {
    /// Widths and strides of 16 bits, from v68.
    Narrow,
    /// Widths and strides of 24 bits, from v75.
    Wide,
}

impl Format {
    pub(crate) const NATIVE: Self =
        if cfg!(target_feature = "hvxv75") { Self::Wide } else { Self::Narrow };

    #[inline(always)]
    pub(crate) fn max_pitch(self) -> usize {
        match self {
            Self::Narrow => MAX_16_BITS,
            Self::Wide => MAX_24_BITS,
        }
    }

    /// Whether one descriptor can do `run`, whose rows do not overlap.
    #[inline(always)]
    pub(crate) fn holds(self, run: &Run) -> bool {
        match run.count {
            1 => run.len <= MAX_24_BITS,
            rows => {
                (rows & !MAX_16_BITS) | ((run.src.pitch | run.dst.pitch) & !self.max_pitch()) == 0
            }
        }
    }
}

/// A run's sizes and pitches, as words 1, 4, 5 and 6.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Geometry([u32; 4]);

impl Geometry {
    /// `format` must [hold](Format::holds) `run`.
    #[inline(always)]
    pub(crate) fn new(run: &Run, format: Format) -> Self {
        debug_assert!(format.holds(run) && run.is_copyable(), "{run:x?} is no descriptor");
        let (len, rows) = (run.len as u32, run.count as u32);
        let (src_pitch, dst_pitch) = (run.src.pitch as u32, run.dst.pitch as u32);
        Self(match format {
            _ if rows == 1 => [len, 0, 0, 0],
            Format::Narrow => [TWO_D, 0, rows << 16 | len, dst_pitch << 16 | src_pitch],
            Format::Wide => {
                [TWO_D | dst_pitch, WIDE_TYPE, rows << 24 | len, src_pitch << 8 | rows >> 8]
            }
        })
    }

    /// A whole descriptor. `control` has the order and bypass bits. On a 64-bit host, a bus address
    /// is the low half of the CPU's.
    #[inline(always)]
    pub(crate) fn words(self, next: u32, control: u32, dst: usize, src: usize) -> [u32; 8] {
        let [size, kind, shape, pitches] = self.0;
        [next, size | control, src as u32, dst as u32, kind, shape, pitches, 0]
    }
}

/// The words that the engine reads, rewrites and marks done. No access can be optimised away.
#[repr(C, align(32))]
pub(crate) struct Words(UnsafeCell<[u32; 8]>);

impl Words {
    pub(crate) const fn new() -> Self {
        Self(UnsafeCell::new([0; 8]))
    }

    pub(crate) fn get(&self) -> [u32; 8] {
        // SAFETY: no reference to the words exists, and the type is not `Sync`.
        unsafe { self.0.get().read_volatile() }
    }

    /// Writes every word, so that nothing is left of the engine's changes in the last use.
    #[inline(always)]
    pub(crate) fn set(&self, words: [u32; 8]) {
        let pairs: [u64; 4] = bytemuck::must_cast(words);
        for (index, pair) in pairs.into_iter().enumerate() {
            // SAFETY: as in `get`, and the words are aligned for pairs.
            unsafe { self.0.get().cast::<u64>().add(index).write_volatile(pair) };
        }
    }

    #[inline(always)]
    fn word(&self, index: usize) -> *mut u32 {
        self.0.get().cast::<u32>().wrapping_add(index)
    }

    /// Sets the bus address of the next descriptor. 0 ends the chain.
    #[inline(always)]
    pub(crate) fn set_next(&self, next: u32) {
        // SAFETY: as in `get`.
        unsafe { self.word(0).write_volatile(next) }
    }

    /// Whether the engine has finished it. If so, later loads see what it wrote.
    #[inline(always)]
    pub(crate) fn is_done(&self) -> bool {
        // A fence would do too, but on Hexagon even a compiler fence becomes a `barrier`.
        // SAFETY: as in `get`, and the word is aligned.
        unsafe { AtomicU32::from_ptr(self.word(1)) }.load(Ordering::Acquire) & DONE != 0
    }

    #[inline(always)]
    pub(crate) fn set_done(&self) {
        // SAFETY: as in `get`.
        unsafe { self.word(1).write_volatile(self.word(1).read_volatile() | DONE) }
    }
}

#[cfg(test)]
mod tests {
    use super::{Format, Geometry, ORDERED, Run, SRC_BYPASS};
    use crate::rows::Rows;

    /// Words 1, 4, 5 and 6.
    fn encode(format: Format, control: u32, [len, count, src, dst]: [usize; 4]) -> [u32; 4] {
        let [src, dst] = [src, dst].map(|pitch| Rows { addr: 0, pitch });
        let words = Geometry::new(&Run { src, dst, len, count }, format).words(32, control, 3, 2);
        assert_eq!([words[0], words[2], words[3], words[7]], [32, 2, 3, 0]);
        [words[1], words[4], words[5], words[6]]
    }

    #[test]
    fn the_words_match_the_test_vectors() {
        let flat = encode(Format::Narrow, SRC_BYPASS | ORDERED, [16384, 1, 16384, 16384]);
        assert_eq!(flat, [0x6000_4000, 0, 0, 0]);
        let narrow = encode(Format::Narrow, 0, [128, 4, 512, 128]);
        assert_eq!(narrow, [0x0100_0000, 0, 0x0004_0080, 0x0080_0200]);
        let wide = encode(Format::Wide, 0, [128, 300, 69632, 128]);
        assert_eq!(wide, [0x0100_0080, 9, 0x2C00_0080, 0x0110_0001]);
    }

    #[test]
    fn the_largest_fields_stay_apart() {
        assert_eq!(encode(Format::Narrow, 0, [0xFF_FFFF, 1, 0, 0]), [0xFF_FFFF, 0, 0, 0]);
        let narrow = encode(Format::Narrow, 0, [0xFFFC, 0xFFFD, 0xFFFE, 0xFFFF]);
        assert_eq!(narrow, [0x0100_0000, 0, 0xFFFD_FFFC, 0xFFFF_FFFE]);
        let wide = encode(Format::Wide, 0, [0xFF_FFFC, 0xFEFD, 0xFF_FFFE, 0xFF_FFFF]);
        assert_eq!(wide, [0x01FF_FFFF, 9, 0xFDFF_FFFC, 0xFFFF_FEFE]);
    }
}

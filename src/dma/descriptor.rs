//! The bytes of a user-DMA descriptor, as TVM, clang and llama.cpp lay them out.

use core::cell::Cell;
use core::fmt;
use core::sync::atomic::{AtomicU32, Ordering};

use crate::arch::Rows;
use crate::hook::Move;
use crate::layout::Run;

pub(super) const MAX_24_BITS: usize = 0xFF_FFFF;
pub(super) const MAX_16_BITS: usize = 0xFFFF;

bitflags::bitflags! {
    /// The top byte of word 1.
    #[derive(Clone, Copy)]
    struct Control: u32 {
        const TWO_D = 1 << 24;
        const DST_BYPASS = 1 << 28;
        const SRC_BYPASS = 1 << 29;
        const ORDERED = 1 << 30;
        const DONE = 1 << 31;
    }
}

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
    pub(super) const NATIVE: Self =
        if cfg!(target_feature = "hvxv75") { Self::Wide } else { Self::Narrow };

    pub(super) fn max_stride(self) -> usize {
        match self {
            Self::Narrow => MAX_16_BITS,
            Self::Wide => MAX_24_BITS,
        }
    }
}

/// Room for one descriptor in a [`Dma`](super::Dma)'s ring. Keep the ring in DDR.
#[repr(C, align(32))]
pub struct Descriptor {
    /// What the engine reads, and marks done. Atomic only so that every access really happens.
    words: [AtomicU32; 8],
    pub(super) note: Cell<Note>,
}

/// What the CPU remembers of a descriptor, whose words the engine may change. Any bits are valid.
#[derive(Clone, Copy)]
pub(super) struct Note {
    /// With the CPU's addresses.
    pub(super) run: Run,
    /// How many of its queue's requests and groups are complete once it is done.
    pub(super) completions: usize,
    pub(super) queue: u8,
    pub(super) traits: Traits,
}

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub(super) struct Traits: u8 {
        /// It is the last of its request.
        const LAST = 1;
        /// It writes DDR, through the cache or past it.
        const WRITES_DDR = 2;
        /// The library does its cache maintenance.
        const MAINTAINED = 4;
        const SRC_BYPASS = 8;
        const DST_BYPASS = 16;
    }
}

impl Note {
    pub(super) fn work(&self) -> Move {
        Move {
            run: self.run,
            src_bypass: self.traits.contains(Traits::SRC_BYPASS),
            dst_bypass: self.traits.contains(Traits::DST_BYPASS),
        }
    }

    pub(super) fn set_work(&mut self, work: Move) {
        self.run = work.run;
        self.traits.set(Traits::SRC_BYPASS, work.src_bypass);
        self.traits.set(Traits::DST_BYPASS, work.dst_bypass);
    }

    /// Whether it writes DDR past the cache, or through it. `None` if it writes VTCM.
    pub(super) fn ddr_write(&self) -> Option<bool> {
        self.traits.contains(Traits::WRITES_DDR).then(|| self.traits.contains(Traits::DST_BYPASS))
    }
}

impl Descriptor {
    /// An unused descriptor, to make rings from: `[Descriptor::EMPTY; 64]`.
    #[allow(clippy::declare_interior_mutable_const, reason = "each use is meant to be a new one")]
    pub const EMPTY: Self = Self {
        words: [const { AtomicU32::new(0) }; 8],
        note: Cell::new(Note {
            run: {
                let nowhere = Rows { addr: 0, stride: 0 };
                Run { src: nowhere, dst: nowhere, len: 0, count: 0 }
            },
            completions: 0,
            queue: 0,
            traits: Traits::empty(),
        }),
    };

    /// The eight words that the engine sees, for debugging. A 1D descriptor uses the first four.
    pub fn words(&self) -> [u32; 8] {
        self.words.each_ref().map(|word| word.load(Ordering::Relaxed))
    }

    /// Writes every word from the note, so nothing is left of the last use.
    pub(super) fn write(&self, format: Format) {
        let words = encode(&self.note.get().work(), format, Control::ORDERED);
        for (word, value) in self.words.iter().zip(words) {
            word.store(value, Ordering::Relaxed);
        }
    }

    /// What the words ask for.
    pub(super) fn read(&self) -> Move {
        let (mut work, note) = (decode(self.words()), self.note.get());
        // A bus address is the low half of the CPU's, so on 32 bits this adds nothing.
        work.run.src.addr |= note.run.src.addr & !(u32::MAX as usize);
        work.run.dst.addr |= note.run.dst.addr & !(u32::MAX as usize);
        work
    }

    /// The bus address of the next descriptor, or 0.
    pub(super) fn next(&self) -> u32 {
        self.words[0].load(Ordering::Relaxed) & !0xF
    }

    pub(super) fn set_next(&self, next: u32) {
        self.words[0].store(next, Ordering::Relaxed);
    }

    pub(super) fn is_done(&self) -> bool {
        self.words[1].load(Ordering::Acquire) & Control::DONE.bits() != 0
    }

    pub(super) fn set_done(&self) {
        let control = &self.words[1];
        control.store(control.load(Ordering::Relaxed) | Control::DONE.bits(), Ordering::Relaxed);
    }
}

/// A descriptor holds nothing outside its ring, so a clone is empty. This allows
/// `vec![Descriptor::EMPTY; n]`.
impl Clone for Descriptor {
    fn clone(&self) -> Self {
        Self::EMPTY
    }
}

impl fmt::Debug for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Descriptor({:08x?})", self.words())
    }
}

/// `work` must be within the limits of `format`.
fn encode(work: &Move, format: Format, mut control: Control) -> [u32; 8] {
    control.set(Control::SRC_BYPASS, work.src_bypass);
    control.set(Control::DST_BYPASS, work.dst_bypass);
    control.set(Control::TWO_D, work.run.count > 1);
    let Run { src, dst, len, count } = work.run;
    let [from, to, src_stride, dst_stride, len, rows] =
        [src.addr, dst.addr, src.stride, dst.stride, len, count].map(|value| value as u32);
    let control = control.bits();
    match format {
        _ if rows == 1 => [0, control | len, from, to, 0, 0, 0, 0],
        Format::Narrow => {
            [0, control, from, to, 0, rows << 16 | len, dst_stride << 16 | src_stride, 0]
        }
        Format::Wide => {
            let (shape, pitch) = (rows << 24 | len, src_stride << 8 | rows >> 8);
            [0, control | dst_stride, from, to, WIDE_TYPE, shape, pitch, 0]
        }
    }
}

fn decode(words: [u32; 8]) -> Move {
    let control = Control::from_bits_truncate(words[1]);
    let is_wide = words[4] & 0xFF == WIDE_TYPE;
    let [_, length, from, to, _, shape, pitch, _] = words.map(|word| word as usize);
    let length = length & MAX_24_BITS;
    let (len, count, src_stride, dst_stride) = if !control.contains(Control::TWO_D) {
        (length, 1, length, length)
    } else if is_wide {
        (shape & MAX_24_BITS, shape >> 24 | (pitch & 0xFF) << 8, pitch >> 8, length)
    } else {
        (shape & MAX_16_BITS, shape >> 16, pitch & MAX_16_BITS, pitch >> 16)
    };
    let (src, dst) =
        (Rows { addr: from, stride: src_stride }, Rows { addr: to, stride: dst_stride });
    Move {
        run: Run { src, dst, len, count },
        src_bypass: control.contains(Control::SRC_BYPASS),
        dst_bypass: control.contains(Control::DST_BYPASS),
    }
}

#[cfg(test)]
mod tests {
    use super::{Control, Format, Move, Rows, Run, decode, encode};

    fn rows(len: usize, count: usize, src_stride: usize, dst_stride: usize) -> Move {
        let src = Rows { addr: 0x1111_1111, stride: src_stride };
        let dst = Rows { addr: 0xD800_0000, stride: dst_stride };
        Move { run: Run { src, dst, len, count }, src_bypass: false, dst_bypass: false }
    }

    #[test]
    fn the_words_match_the_test_vectors() {
        let flat = Move { src_bypass: true, ..rows(16384, 1, 16384, 16384) };
        assert_eq!(
            encode(&flat, Format::Narrow, Control::ORDERED),
            [0, 0x6000_4000, 0x1111_1111, 0xD800_0000, 0, 0, 0, 0]
        );
        assert_eq!(
            encode(&rows(128, 4, 512, 128), Format::Narrow, Control::empty()),
            [0, 0x0100_0000, 0x1111_1111, 0xD800_0000, 0, 0x0004_0080, 0x0080_0200, 0]
        );
        assert_eq!(
            encode(&rows(128, 300, 69632, 128), Format::Wide, Control::empty()),
            [0, 0x0100_0080, 0x1111_1111, 0xD800_0000, 9, 0x2C00_0080, 0x0110_0001, 0]
        );
    }

    #[test]
    fn the_largest_fields_survive_encoding() {
        for (work, format) in [
            (rows(0xFF_FFFF, 1, 0xFF_FFFF, 0xFF_FFFF), Format::Narrow),
            (rows(0xFFFD, 0xFFFF, 0xFFFE, 0xFFFF), Format::Narrow),
            (rows(0xFF_FFFD, 0xFFFF, 0xFF_FFFE, 0xFF_FFFF), Format::Wide),
        ] {
            let work = Move { dst_bypass: true, ..work };
            assert_eq!(decode(encode(&work, format, Control::ORDERED)), work);
        }
    }
}

//! One descriptor: its fields, the checks on them, its progress and its write-back.

use crate::refusal::Snapshot;
use crate::{Core, Device, Memory, Refusal, Rule};

// Word 0.
const STATE: u32 = 0xF;
// Word 1.
const LOW_24: u32 = 0xFF_FFFF;
const COMPRESSION: u32 = 0b11 << 26;
const DST_BYPASS: u32 = 1 << 28;
const ORDERED: u32 = 1 << 30;
const DONE: u32 = 1 << 31;
// Word 4.
const PADDING: u32 = 0xF << 28;

const ZERO_STRIDE: u32 = 65_536;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Flat,
    Narrow,
    Wide,
}

/// What is left of a descriptor. A 1D descriptor is a single row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub address: u32,
    pub next: u32,
    form: Form,
    /// Word 1, as it was submitted.
    flags: u32,
    /// The start of the current row.
    src: u32,
    dst: u32,
    src_stride: u32,
    dst_stride: u32,
    width: u32,
    /// The current row included.
    rows: u32,
    /// The bytes of the current row that are done.
    offset: u32,
}

/// Reads the words of a descriptor, and checks only its address.
pub(crate) fn snapshot(memory: &impl Memory, address: u32) -> Result<Snapshot, Refusal> {
    let mut snapshot = Snapshot { address, words: [0; 8], len: 0 };
    if address == 0 {
        return Err(Rule::Null.into());
    }
    if address.is_multiple_of(4) {
        snapshot.len = if size_field(memory.read(address.wrapping_add(4))) == 1 { 8 } else { 4 };
    }
    for (index, word) in (0..).zip(&mut snapshot.words[..snapshot.len]) {
        *word = memory.read(address.wrapping_add(4 * index));
    }
    if snapshot.len == 0 || !address.is_multiple_of(4 * snapshot.len as u32) {
        return Err(snapshot.refuse(Rule::Misaligned));
    }
    Ok(snapshot)
}

fn size_field(word_1: u32) -> u32 {
    word_1 >> 24 & 0b11
}

impl Transfer {
    pub fn fetch(memory: &impl Memory, address: u32, device: &Device) -> Result<Self, Refusal> {
        let snapshot = snapshot(memory, address)?;
        let checked = Self::parse(&snapshot).and_then(|transfer| transfer.check(device));
        checked.map_err(|rule| snapshot.refuse(rule))
    }

    fn parse(&Snapshot { address, words, .. }: &Snapshot) -> Result<Self, Rule> {
        let [next, flags, src, dst, word_4, word_5, word_6, word_7] = words;
        let halves = |word: u32| [word & 0xFFFF, word >> 16];
        let (form, [width, rows], strides, [offset, dst_offset]) =
            match (size_field(flags), word_4 & 0xFF) {
                (0, _) => (Form::Flat, [flags & LOW_24, 1], [flags & LOW_24; 2], [0; 2]),
                (1, 0) => (Form::Narrow, halves(word_5), halves(word_6), halves(word_7)),
                (1, 9) => (
                    Form::Wide,
                    [word_5 & LOW_24, word_5 >> 24 | (word_6 & 0xFF) << 8],
                    [word_6 >> 8, flags & LOW_24],
                    [word_7 & LOW_24; 2],
                ),
                (1, _) => return Err(Rule::Type),
                _ => return Err(Rule::SizeField),
            };
        if word_4 & PADDING != 0 {
            return Err(Rule::NotModelled);
        }
        if offset != dst_offset {
            return Err(Rule::Offset);
        }
        let [src_stride, dst_stride] =
            strides.map(|stride| if stride == 0 { ZERO_STRIDE } else { stride });
        Ok(Self {
            address,
            next,
            form,
            flags,
            src,
            dst,
            src_stride,
            dst_stride,
            width,
            rows,
            offset,
        })
    }

    fn check(self, device: &Device) -> Result<Self, Rule> {
        let rules = [
            (self.next & STATE != 0, Rule::State),
            (self.flags & DONE != 0, Rule::AlreadyDone),
            (self.flags & COMPRESSION != 0, Rule::NotModelled),
            (self.form == Form::Wide && device.core < Core::V75, Rule::WideBeforeV75),
            (self.width == 0 || self.rows == 0, Rule::Empty),
            (self.width > self.src_stride.min(self.dst_stride), Rule::WidthOverStride),
            (self.offset >= self.width, Rule::Offset),
        ];
        if let Some(&(_, rule)) = rules.iter().find(|(is_broken, _)| *is_broken) {
            return Err(rule);
        }
        let end = |start: u32, stride: u32| {
            let end =
                stride.checked_mul(self.rows - 1)?.checked_add(self.width)?.checked_add(start);
            end.filter(|_| start != 0)
        };
        end(self.src, self.src_stride).ok_or(Rule::DataAddress)?;
        let dst_end = end(self.dst, self.dst_stride).ok_or(Rule::DataAddress)?;
        let writes_vtcm = self.dst.max(device.vtcm.start) < dst_end.min(device.vtcm.end);
        if device.core == Core::V68 && self.flags & DST_BYPASS != 0 && writes_vtcm {
            return Err(Rule::BypassedVtcm);
        }
        Ok(self)
    }

    pub fn is_ordered(&self) -> bool {
        self.flags & ORDERED != 0
    }

    /// The bytes still to copy. `check` has shown that they fit in the address space.
    pub fn remaining(&self) -> u32 {
        self.rows * self.width - self.offset
    }

    /// The addresses of the current row's source and destination.
    pub fn sides(&self) -> [u32; 2] {
        [self.src, self.dst]
    }

    /// Copies the next `bytes`, which must not exceed [`remaining`](Self::remaining).
    pub fn copy(&mut self, memory: &mut impl Memory, mut bytes: u32) {
        while bytes != 0 {
            let len = bytes.min(self.width - self.offset);
            memory.copy(self.dst + self.offset, self.src + self.offset, len);
            bytes -= len;
            self.offset += len;
            if self.offset == self.width && self.rows > 1 {
                self.src += self.src_stride;
                self.dst += self.dst_stride;
                (self.rows, self.offset) = (self.rows - 1, 0);
            }
        }
    }

    /// Sets the done bit, and leaves the other fields as they were submitted.
    pub fn mark_done(&self, memory: &mut impl Memory) {
        self.store(memory, 1, self.flags | DONE);
    }

    /// Sets the done bit, and leaves sizes and offsets that no reuse can rely on.
    pub fn write_back_done(&self, memory: &mut impl Memory) {
        Self { flags: self.flags | DONE, width: 0, rows: 0, ..*self }.write_sizes(memory);
    }

    /// Makes the descriptor describe only what is left, as after a pause or a fault.
    pub fn write_back_stopped(&self, memory: &mut impl Memory) {
        // A 1D descriptor has no offset field.
        let skipped = if self.form == Form::Flat { self.offset } else { 0 };
        Self { width: self.width - skipped, ..*self }.write_sizes(memory);
        self.store(memory, 2, self.src + skipped);
        self.store(memory, 3, self.dst + skipped);
    }

    fn write_sizes(&self, memory: &mut impl Memory) {
        match self.form {
            Form::Flat => self.store(memory, 1, self.flags & !LOW_24 | self.width),
            Form::Narrow => {
                self.store(memory, 5, self.rows << 16 | self.width);
                self.store(memory, 7, self.offset << 16 | self.offset);
                self.store(memory, 1, self.flags);
            }
            Form::Wide => {
                self.store(memory, 5, self.rows << 24 | self.width);
                self.store(memory, 6, self.src_stride << 8 | self.rows >> 8);
                self.store(memory, 7, self.offset);
                self.store(memory, 1, self.flags);
            }
        }
    }

    fn store(&self, memory: &mut impl Memory, index: u32, word: u32) {
        memory.write(self.address + 4 * index, word);
    }
}

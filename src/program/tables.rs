//! The layout of the tables, and the arithmetic that both the checker and the executor do on them.
//!
//! They are 32-bit words: a header, and then the sections whose lengths it gives. Nothing here assumes that
//! they have been checked.

use bytemuck::{Pod, Zeroable};

use super::{Area, OpInfo, TensorInfo};
use crate::error::{ProgramError, Result};

/// "vtcm", as little-endian bytes.
const MAGIC: u32 = 0x6d63_7476;
const VERSION: u32 = 1;
/// An operand that is left out, or a place that a tensor does not have.
pub(super) const NONE: u32 = u32::MAX;
/// A *place* is an offset in the constants or, with this bit, in the tables' own data.
const IN_DATA: u32 = 1 << 31;
/// The most operands that a call has, with its sums and its scratch.
pub(crate) const MAX_OPERANDS: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Header {
    magic: u32,
    version: u32,
    pub constant_bytes: u32,
    /// Where the data lists the parts of the file that the tables were made from, each as a start and an end, and
    /// how many there are. The rest of the file is used where it is.
    pub parts_place: u32,
    pub part_count: u32,
    /// A digest of those parts.
    pub fingerprint: u32,
    /// The tensors start with the inputs, the outputs and those that are spilled. These are their ends.
    pub inputs_end: u32,
    pub outputs_end: u32,
    pub spills_end: u32,
    /// The records in each section.
    counts: [u32; 7],
}

/// Room in VTCM for a part of one tensor.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Holder {
    pub tensor: u32,
    pub offset: u32,
    pub extent: [u32; 3],
    /// A *ring* has whole rows, and row `r` is in slot `r % extent[0]`. Any other buffer has one *tile*,
    /// from its first byte.
    pub is_ring: u32,
    /// The index in the data of each slot's offset. A ring that wraps lists them twice, less the last.
    pub row_table: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Port {
    pub(super) buffer: u32,
    reaches: [u32; 3],
}

/// Index `i` of loop `follows` needs the positions from `(i * step + first) / divisor` to
/// `(i * step + last) / divisor`, with both, and each rounded down.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Reach {
    follows: u32,
    step: i32,
    first: i32,
    last: i32,
    divisor: i32,
}

/// What a call has of one operand.
pub(crate) struct Reached<'a> {
    pub index: usize,
    pub buffer: &'a Holder,
    pub tensor: &'a TensorInfo,
    pub area: Area,
    /// The positions that its windows have outside the tensor.
    pub before: [u32; 3],
    pub after: [u32; 3],
}

/// Where a tensor is in DDR.
#[derive(Clone, Copy)]
pub(crate) enum Home<'a> {
    /// The caller's: an input, or then an output.
    End {
        index: usize,
    },
    Spilled {
        offset: usize,
    },
    Constant {
        bytes: &'a [u8],
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Tables<'a> {
    pub words: &'a [u32],
    pub constants: &'a [u8],
    pub(super) header: &'a Header,
    pub tensors: &'a [TensorInfo],
    pub buffers: &'a [Holder],
    pub operators: &'a [OpInfo],
    ports: &'a [Port],
    reaches: &'a [Reach],
    pub data: &'a [u32],
    pub actions: &'a [u32],
}

impl<'a> Tables<'a> {
    #[inline(never)]
    pub(super) fn parse(words: &'a [u32], constants: &'a [u8]) -> Result<Self> {
        match *words {
            [MAGIC, VERSION, ..] => {}
            [MAGIC, version, ..] => {
                return Err(ProgramError::Version { version, newest: VERSION }.into());
            }
            _ => return Err(ProgramError::Damaged { word: 0 }.into()),
        }
        let rest = &mut { words };
        let tables = (|| {
            let header: &Header = take(rest, 1)?.first()?;
            let [tensors, buffers, operators, ports, reaches, data, actions] = header.counts;
            let ends = [header.inputs_end, header.outputs_end, header.spills_end, tensors];
            let tables = Self {
                words,
                constants,
                header,
                tensors: take(rest, tensors)?,
                buffers: take(rest, buffers)?,
                operators: take(rest, operators)?,
                ports: take(rest, ports)?,
                reaches: take(rest, reaches)?,
                data: take(rest, data)?,
                actions: take(rest, actions)?,
            };
            (ends.is_sorted() && rest.is_empty()).then_some(tables)
        })();
        Ok(tables.ok_or(ProgramError::Damaged { word: words.len() - rest.len() })?)
    }

    /// The index of the word that `record` starts at.
    pub(super) fn word_of<T>(&self, record: &T) -> usize {
        core::ptr::from_ref(record).addr().wrapping_sub(self.words.as_ptr().addr()) / 4
    }

    pub fn inputs(&self) -> &'a [TensorInfo] {
        self.tensors.get(..self.header.inputs_end as usize).unwrap_or_default()
    }

    pub fn outputs(&self) -> &'a [TensorInfo] {
        let Header { inputs_end, outputs_end, .. } = *self.header;
        self.tensors.get(inputs_end as usize..outputs_end as usize).unwrap_or_default()
    }

    /// The bytes from `place` on.
    #[inline(never)]
    pub fn at(&self, place: u32) -> Option<&'a [u8]> {
        let all = if place & IN_DATA == 0 {
            self.constants
        } else {
            bytemuck::must_cast_slice(self.data)
        };
        all.get((place & !IN_DATA) as usize..)
    }

    #[inline(always)]
    pub fn buffer(&self, index: usize) -> Option<(&'a Holder, &'a TensorInfo)> {
        let buffer = self.buffers.get(index)?;
        Some((buffer, self.tensors.get(buffer.tensor as usize)?))
    }

    #[inline(never)]
    pub fn home(&self, index: u32) -> Option<Home<'a>> {
        let tensor = self.tensors.get(index as usize)?;
        Some(match index {
            _ if index < self.header.outputs_end => Home::End { index: index as usize },
            _ if index < self.header.spills_end => {
                Home::Spilled { offset: tensor.home_place as usize }
            }
            _ => Home::Constant { bytes: self.at(tensor.home_place)?.get(..tensor.bytes())? },
        })
    }

    /// An operator's inputs, then its outputs, its sums and its scratch.
    #[inline(always)]
    pub fn ports(&self, operator: &OpInfo) -> Option<&'a [Port]> {
        let OpInfo { input_count, output_count, sums_count, scratch_count, .. } = *operator;
        let count = input_count
            .wrapping_add(output_count)
            .wrapping_add(sums_count)
            .wrapping_add(scratch_count);
        self.ports.get(operator.first_operand as usize..)?.get(..count as usize)
    }

    /// What a call over `loops` has of the operand at `port`, unless that is left out. It is in the `second`
    /// buffer of a pair if that is 1.
    ///
    /// The arithmetic wraps. Whatever it gives is within the tensor, and the checker sees the same.
    #[inline(always)]
    pub fn reach(&self, port: &Port, second: u32, loops: &Area) -> Option<Reached<'a>> {
        let index = port.buffer.saturating_add(second) as usize;
        let (buffer, tensor) = self.buffer(index)?;
        let along =
            |reach: u32, len: u32| self.reaches.get(reach as usize)?.apply(loops, len as i32);
        let ([a, b, c], [rows, columns, channels]) = (port.reaches, tensor.extent);
        let (a, b, c) = (along(a, rows)?, along(b, columns)?, along(c, channels)?);
        let area = Area { start: [a[0], b[0], c[0]], end: [a[1], b[1], c[1]] };
        Some(Reached {
            index,
            buffer,
            tensor,
            area,
            before: [a[2], b[2], c[2]],
            after: [a[3], b[3], c[3]],
        })
    }
}

impl Reach {
    /// The start and the end among `len` positions, and how many more it needs before and after them.
    #[inline(always)]
    fn apply(&self, loops: &Area, len: i32) -> Option<[u32; 4]> {
        let axis = self.follows as usize;
        let (start, end) = (*loops.start.get(axis)? as i32, *loops.end.get(axis)? as i32);
        let mut low = start.wrapping_mul(self.step).wrapping_add(self.first);
        let mut high = end.wrapping_sub(1).wrapping_mul(self.step).wrapping_add(self.last);
        if self.divisor != 1 {
            (low, high) = (divide(low, self.divisor), divide(high, self.divisor));
        }
        let high = high.wrapping_add(1);
        let start = low.min(len).max(0);
        let end = high.min(len).max(start);
        Some(
            [start, end, start.wrapping_sub(low).max(0), high.wrapping_sub(end).max(0)]
                .map(|it| it as u32),
        )
    }
}

#[cold]
#[inline(never)]
fn divide(number: i32, divisor: i32) -> i32 {
    number.checked_div_euclid(divisor).unwrap_or(0)
}

impl Holder {
    /// The slot of the first row of `area`, and the elements before its first in that row.
    #[inline(always)]
    pub fn locate(&self, area: &Area) -> (usize, usize) {
        let ([row, column, channel], [slots, _, channels]) = (area.start, self.extent);
        if self.is_ring == 0 {
            return (0, 0);
        }
        let slot = if row < slots { row } else { row.checked_rem(slots).unwrap_or(0) };
        (slot as usize, column.wrapping_mul(channels).wrapping_add(channel) as usize)
    }
}

/// Cuts `count` records from the front of `words`.
#[inline(always)]
fn take<'a, T: Pod>(words: &mut &'a [u32], count: u32) -> Option<&'a [T]> {
    let taken = words.split_off(..(count as usize).checked_mul(size_of::<T>() / 4)?)?;
    bytemuck::try_cast_slice(taken).ok()
}

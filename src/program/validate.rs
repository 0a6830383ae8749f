//! Checks each record of the tables by itself, before the checker plays the actions.

use bytemuck::Contiguous;

use super::tables::{Holder, MAX_OPERANDS, NONE, Tables};
use super::{Op, OpInfo, TensorInfo};
use crate::error::{ProgramError, Result};

/// No tensor, buffer or arena reaches this, so that no sum of two overflows.
const MOST_BYTES: usize = i32::MAX as usize;
/// Each buffer starts on a vector.
const ALIGN: u32 = 128;

#[inline(never)]
pub(super) fn validate(tables: &Tables<'_>) -> Result<()> {
    let (len, needed) = (tables.constants.len(), tables.header.constant_bytes as usize);
    if len < needed || fingerprint(tables) != Some(tables.header.fingerprint) {
        return Err(ProgramError::OtherConstants { len, needed }.into());
    }
    let mut tensors = tables.tensors.iter().zip(0..);
    let word = (tensors
        .find(|&(it, index)| tensor(tables, it, index).is_none())
        .map(|it| tables.word_of(it.0)))
    .or_else(|| {
        Some(tables.word_of(tables.buffers.iter().find(|it| buffer(tables, it).is_none())?))
    })
    .or_else(|| {
        Some(tables.word_of(tables.operators.iter().find(|it| operator(tables, it).is_none())?))
    });
    word.map_or(Ok(()), |word| Err(ProgramError::Damaged { word }.into()))
}

/// It tells a model from its retrained twin, whose scales differ, without reading the weights.
#[inline(never)]
fn fingerprint(tables: &Tables<'_>) -> Option<u32> {
    let parts = tables.data.get(tables.header.parts_place as usize..)?.as_chunks().0;
    let mix = |digest: u32, word: u32| (digest.rotate_left(5) ^ word).wrapping_mul(0x0100_0193);
    let (mut digest, mut done) = (0, 0);
    for &[start, end] in parts.get(..tables.header.part_count as usize)? {
        require(core::mem::replace(&mut done, end) <= start)?;
        let (words, tail) = tables.constants.get(start as usize..end as usize)?.as_chunks();
        digest = words.iter().fold(digest, |digest, &word| mix(digest, u32::from_le_bytes(word)));
        digest = tail.iter().fold(digest, |digest, &byte| mix(digest, byte.into()));
    }
    Some(digest)
}

fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}

fn fits(offset: u32, bytes: usize) -> bool {
    bytes != 0 && (offset as usize).saturating_add(bytes) <= MOST_BYTES
}

fn tensor(tables: &Tables<'_>, tensor: &TensorInfo, index: u32) -> Option<()> {
    let is_spilled = (tables.header.outputs_end..tables.header.spills_end).contains(&index);
    require(fits(if is_spilled { tensor.home_place } else { 0 }, tensor.bytes()))?;
    // A kernel may go by the element's type and the shape, where the checker goes by its bits and the extent.
    let shape = tensor.shape.get(..tensor.rank as usize)?;
    let bits = shape
        .iter()
        .fold(u64::from(tensor.element_bits), |bits, &len| bits.saturating_mul(len.into()));
    require(bits != 0 && bits.div_ceil(8) <= tensor.bytes() as u64)?;
    require(tensor.scale_axis < tensor.rank.max(1))?;
    require(tensor.element_type().is_none_or(|it| 8 * it.size() == tensor.element_bits as usize))?;
    for place in [tensor.scales_place, tensor.zero_points_place] {
        require(place == NONE || tables.at(place)?.len() / 4 >= tensor.scale_count as usize)?;
    }
    Some(())
}

fn buffer(tables: &Tables<'_>, buffer: &Holder) -> Option<()> {
    let tensor = tables.tensors.get(buffer.tensor as usize)?;
    let ([slots, columns, channels], [rows, row_extent @ ..]) = (buffer.extent, tensor.extent);
    require(
        buffer.offset.is_multiple_of(ALIGN) && fits(buffer.offset, tensor.bytes_of(buffer.extent)),
    )?;
    require(buffer.is_ring == 0 || [columns, channels] == row_extent)?;
    let (pitch, slots) = (tensor.bytes_of([1, columns, channels]), slots as usize);
    let entries = if buffer.is_ring != 0 && slots < rows as usize { 2 * slots - 1 } else { slots };
    let table = tables.data.get(buffer.row_table as usize..)?.get(..entries)?;
    let slot_of = |entry: usize| if entry < slots { entry } else { entry - slots };
    require(
        table.iter().enumerate().all(|(entry, &offset)| offset as usize == slot_of(entry) * pitch),
    )
}

fn operator(tables: &Tables<'_>, operator: &OpInfo) -> Option<()> {
    let OpInfo { input_count, parameter_count, output_count, sums_count, scratch_count, .. } =
        *operator;
    Op::from_integer(operator.kind).and(Op::from_integer(operator.activation))?;
    require(
        input_count.max(output_count) as usize <= MAX_OPERANDS && parameter_count <= input_count,
    )?;
    require(sums_count | scratch_count <= 1 && tables.ports(operator)?.len() <= MAX_OPERANDS)?;
    let positions =
        operator.loops.iter().fold(1, |all: usize, &len| all.saturating_mul(len as usize));
    require(fits(0, positions))?;
    tables.data.get(operator.integers_place as usize..)?.get(..operator.integer_count as usize)?;
    // The data ends in a zero, so every text in it does.
    require(tables.data.get(operator.text_place as usize..)?.last() == Some(&0))
}

//! Transposes whose sides are in segments or of different types, a block at a time on the stack.
#![expect(unsafe_code)]

use super::lines::Lines;
use crate::arch::{self, Converter, STAGE, Stage, VECTOR, cut};
use crate::buffer::RawOperand;
use crate::layout::Grid;
use crate::rows::Rows;

/// The fewest bytes of each source row for which a block with whole destination rows pays.
const NARROWEST: usize = 48;

/// # Safety
/// As for [`copy_grid`](super::grids::copy_grid). The rows of `dst` are adjacent elements. So are
/// the columns of `src`, and each of those is after the one before it.
#[inline(never)]
pub(super) unsafe fn by_blocks(dst: RawOperand<'_>, src: RawOperand<'_>) {
    let (to, from @ &Grid { rows, columns, .. }) = (dst.grid, src.grid);
    let (size, dst_size) = (from.element.size(), to.element.size());
    let converter = (to.element != from.element).then(|| Converter::new(to.element, from.element));
    let (target, source) = (dst.addr().filter(|_| converter.is_none()), src.addr());
    let is_one_stage = converter.is_none() && target.or(source).is_some();
    let room = (STAGE << u32::from(is_one_stage)) >> size.max(dst_size).trailing_zeros();
    let [height, width] = match target {
        None => sides([rows, columns], room, size),
        Some(_) => {
            let [width, height] = sides([columns, rows], room, size);
            [height, width]
        }
    };
    let mut stage = Stage::<{ 2 * STAGE }>::new();
    let first = stage.addr();
    let second = if is_one_stage { first } else { first + STAGE };

    for (row, height) in cut(rows, height) {
        for (column, width) in cut(columns, width) {
            let dst_offset = row * to.pitch + column * dst_size;
            let src_offset = column * from.stride + row * size;
            // SAFETY: the block is among the caller's elements, and each step that stages it has a
            // stage that the step before did not use.
            unsafe {
                let stored = match source {
                    Some(addr) => Rows { addr: addr + src_offset, pitch: from.stride },
                    None => {
                        let (offset, len) = (from.offset + src_offset, height * size);
                        let staged = Rows { addr: first, pitch: len };
                        Lines::one(src.span, offset, len, width, from.stride)
                            .exchange(staged, false);
                        staged
                    }
                };
                let mut result = match target {
                    Some(addr) => Rows { addr: addr + dst_offset, pitch: to.pitch },
                    None => Rows { addr: second, pitch: width * size },
                };
                arch::transpose(result, stored, size, [width, height], src.span.is_cached());
                if let Some(converter) = converter {
                    converter.run(first, second, height * width);
                    result = Rows { addr: first, pitch: width * dst_size };
                }
                if target.is_none() {
                    Lines::one(dst.span, to.offset + dst_offset, result.pitch, height, to.pitch)
                        .exchange(result, true);
                }
            }
        }
    }
}

/// The rows and columns of a block of at most `room` elements of `size`. Its rows are whole if they
/// can be, and else long, as finding each is slow.
#[inline(always)]
fn sides([rows, columns]: [usize; 2], room: usize, size: usize) -> [usize; 2] {
    let per_vector = VECTOR >> size.trailing_zeros();
    // Whole vectors waste no lanes.
    let beside = |len: usize| match room.checked_div(len).unwrap_or(1) {
        most if most > per_vector => most & per_vector.wrapping_neg(),
        most => most,
    };
    match beside(columns) {
        height if height >= rows || height * size >= NARROWEST => [height, columns],
        _ => {
            let height = rows.min(per_vector).min(room);
            [height, beside(height)]
        }
    }
}

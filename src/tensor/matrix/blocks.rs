//! Cuts a matrix into blocks of two tiles, and stages what the kernels cannot take as it is.

use super::{MatrixTiles, SIDE, TILE, exchanged};
use crate::arch::{self, CROUTON_ALIGN, Stage};
use crate::buffer::{Chain, RawOperand, RawSpan, copy_chains};
use crate::element::ElementType::F16;
use crate::layout::Grid;
use crate::rows::Rows;
use crate::tensor::grids::{copy_grid, cut};

/// The columns in a block, and the bytes in one of its rows.
const WIDTH: usize = 2 * SIDE;
const ROW: usize = 2 * WIDTH;

impl MatrixTiles {
    /// # Safety
    /// `tiles` holds the tiles, and `matrix` has their shape and is disjoint from them. The
    /// destination, which is `tiles` if `PACK`, is writable, and the other is readable.
    pub(super) unsafe fn each_block<const PACK: bool>(
        &self,
        tiles: &RawSpan,
        matrix: RawOperand<'_>,
    ) {
        if self.packed_len == 0 {
            return;
        }
        // Blocks follow the rows as they are in memory, even under a transposed shape.
        let is_turned = matrix.grid.pitch < matrix.grid.stride && matrix.grid.pitch != 0;
        let grid = &if is_turned { matrix.grid.transposed() } else { *matrix.grid };
        let (matrix, transposes) = (RawOperand { grid, ..matrix }, self.is_transposed != is_turned);
        let [down, right] = exchanged(self.steps, transposes);
        let halves = matrix.addr().filter(|_| grid.element == F16 && grid.stride == F16.size());
        let mut stage = Stage::<{ 4 * TILE }>::new();
        let staged_rows = Rows { addr: stage.addr(), pitch: ROW };
        let spares = [staged_rows.addr + 2 * TILE, staged_rows.addr + 3 * TILE];

        for (row, height) in cut(grid.rows, SIDE) {
            // The kernels take rows in pairs, or all 32 to transpose them.
            let padded = if transposes { SIDE } else { height.next_multiple_of(2) };
            for (column, width) in cut(grid.columns, WIDTH) {
                let first = row / SIDE * down + column / SIDE * right;
                // SAFETY: the block and its tiles are the caller's, and the stage holds one of each.
                unsafe {
                    let left = enter::<PACK>(tiles, first, spares[0]);
                    let pair = match width > SIDE {
                        true => [left, enter::<PACK>(tiles, first + right, spares[1])],
                        false => [left, spares[1]],
                    };
                    let is_whole = (width ^ WIDTH) | (height ^ padded) == 0;
                    let rows = match halves {
                        Some(addr) if is_whole => {
                            Rows { addr: addr + row * grid.pitch + 2 * column, pitch: grid.pitch }
                        }
                        _ => staged_rows,
                    };
                    let is_staged = rows.addr == staged_rows.addr;
                    let stage_block =
                        || copy_block::<PACK>(rows, matrix, [row, column], [height, width]);
                    if PACK && is_staged {
                        if !is_whole {
                            arch::fill_rows(rows, 0, padded * ROW, 1);
                        }
                        stage_block();
                    }
                    if transposes {
                        arch::transpose_pairs::<PACK>(pair, rows);
                    } else {
                        arch::pair_rows::<PACK>(pair, rows, padded / 2);
                    }
                    if !PACK && is_staged {
                        stage_block();
                    }
                    if PACK {
                        let used = padded * TILE / SIDE;
                        leave(tiles, first, pair[0], used, spares[0]);
                        if width > SIDE {
                            leave(tiles, first + right, pair[1], used, spares[1]);
                        }
                    }
                }
            }
        }
    }
}

/// Copies a block of `matrix` to `stage` as halves if `PACK`, and else back.
///
/// # Safety
/// The block exists and is accessible, and so are as many rows of the stage.
#[inline(never)]
unsafe fn copy_block<const PACK: bool>(
    stage: Rows,
    matrix: RawOperand<'_>,
    corner: [usize; 2],
    counts: [usize; 2],
) {
    let block = RawOperand { grid: &matrix.grid.block(corner, counts), ..matrix };
    let grid = &Grid::strided(F16, 0, counts, [stage.pitch, F16.size()]);
    let stage = RawOperand { span: &RawSpan::slice(stage.addr, grid.extent), grid };
    // SAFETY: the two have one shape, and the destination is ordered and writable.
    unsafe { if PACK { copy_grid(stage, block) } else { copy_grid(block, stage) } }
}

/// The address at which a kernel finds the tile at `offset`. That is `spare` if the tile is cut or
/// misaligned, and unless `PACK`, it is then copied there.
///
/// # Safety
/// The tile exists, and is readable unless `PACK`. A tile is writable at `spare`.
#[inline(always)]
unsafe fn enter<const PACK: bool>(tiles: &RawSpan, offset: usize, spare: usize) -> usize {
    let start = tiles.start();
    let addr = start.addr().wrapping_add(offset);
    if offset + TILE <= start.contiguous() && addr.is_multiple_of(CROUTON_ALIGN) {
        return addr;
    }
    let start = tiles.seek(offset);
    if start.contiguous() >= TILE && start.addr().is_multiple_of(CROUTON_ALIGN) {
        return start.addr();
    }
    if !PACK {
        // SAFETY: the tile is readable, and the spare is writable.
        unsafe { copy_chains(&Chain::flat(spare, TILE), &start, TILE, false) };
    }
    spare
}

/// Zeroes all but the `used` bytes of the tile that was packed at `addr`, and copies it to its place
/// if that was `spare`.
///
/// # Safety
/// The tile at `offset` is writable, and [`enter`] gave `addr` for it.
#[inline(always)]
unsafe fn leave(tiles: &RawSpan, offset: usize, addr: usize, used: usize, spare: usize) {
    // SAFETY: the tile is writable at `addr`, and in its place.
    unsafe {
        if used != TILE {
            arch::fill_rows(Rows { addr: addr + used, pitch: TILE }, 0, TILE - used, 1);
        }
        if addr == spare {
            copy_chains(&tiles.seek(offset), &Chain::flat(spare, TILE), TILE, false);
        }
    }
}

//! Cuts a matrix into blocks of two tiles, and stages what the kernels cannot take as it is.

use core::mem::replace;

use super::{MatrixTiles, SIDE, TILE, exchanged};
use crate::arch::{self, CROUTON_ALIGN, Stage, cut};
use crate::buffer::{Chain, RawOperand, RawSpan, copy_chains};
use crate::element::ElementType::F16;
use crate::layout::{Grid, Seeker};
use crate::rows::Rows;
use crate::tensor::grids::copy_grid;

/// The columns in a block, and the bytes in one of its rows.
const WIDTH: usize = 2 * SIDE;
const ROW: usize = 2 * WIDTH;

/// In place of the address of a tile that is cut or misaligned. No aligned address has its bit.
const NOWHERE: usize = 1;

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
        let addr = matrix.addr();
        let halves = addr.filter(|_| grid.element == F16 && grid.stride == F16.size());
        let is_cached = PACK && matrix.span.is_cached() && (1..=4).contains(&grid.stride);
        let cached = addr.filter(|_| is_cached);
        let mut stage = Stage::<{ 4 * TILE }>::new();
        let blocks =
            &mut Blocks { tiles, matrix, transposes, right, stage: stage.addr(), staged: [0, 0] };
        let start = Seeker::new(tiles.start(), TILE);
        let (mut seeker, mut first) = (start, 0);

        for (row, height) in cut(grid.rows, SIDE) {
            // Tiles that go down the columns are passed once for each row of them.
            if down < right {
                seeker = start;
            }
            let mut tile = first;
            for (column, width) in cut(grid.columns, WIDTH) {
                let offset = row * grid.pitch + column * grid.stride;
                if let Some(addr) = cached {
                    let next = match column + width == grid.columns {
                        true => (row + height).min(grid.rows - 1) * grid.pitch,
                        false => offset + WIDTH * grid.stride,
                    };
                    let rows = Rows { addr: addr + next, pitch: grid.pitch };
                    // SAFETY: `next` is the offset of one of the matrix's elements.
                    unsafe { arch::fetch_rows(rows, WIDTH * grid.stride, SIDE) };
                }
                let mut locate = |offset| {
                    let (addr, contiguous) = seeker.at(offset);
                    if contiguous >= TILE && addr.is_multiple_of(CROUTON_ALIGN) {
                        addr
                    } else {
                        NOWHERE
                    }
                };
                let pair =
                    [locate(tile), if width > SIDE { locate(tile + right) } else { NOWHERE }];
                let rows = halves.map(|addr| Rows { addr: addr + offset, pitch: grid.pitch });
                let is_whole =
                    (width ^ WIDTH) | (height ^ SIDE) | ((pair[0] | pair[1]) & NOWHERE) == 0;
                // SAFETY: the block and its tiles are the caller's, at the addresses that were found.
                unsafe {
                    match rows {
                        Some(rows) if is_whole && transposes => {
                            arch::transpose_pairs::<PACK, 2>(pair, rows)
                        }
                        Some(rows) if is_whole => arch::pair_rows::<PACK>(pair, rows, SIDE / 2),
                        _ => blocks.stage::<PACK>(pair, tile, rows, [row, column], [height, width]),
                    }
                }
                tile = tile.wrapping_add(right.wrapping_mul(2));
            }
            first = first.wrapping_add(down);
        }
    }
}

/// What the blocks of a matrix share.
struct Blocks<'a> {
    tiles: &'a RawSpan,
    matrix: RawOperand<'a>,
    transposes: bool,
    /// The bytes from a block's first tile to its second.
    right: usize,
    /// Holds a block's rows, and then its two tiles.
    stage: usize,
    /// The rows and columns that were last staged to be packed. Their padding is still zero.
    staged: [usize; 2],
}

impl Blocks<'_> {
    /// Moves a block at an edge, or one that the kernels cannot address.
    ///
    /// # Safety
    /// As for [`MatrixTiles::each_block`]. The block has `counts` from `corner`, and its first tile is
    /// at the offset `first`. `found` and `halves` are the addresses that there are for them.
    #[inline(always)]
    unsafe fn stage<const PACK: bool>(
        &mut self,
        found: [usize; 2],
        first: usize,
        halves: Option<Rows>,
        corner: [usize; 2],
        counts @ [height, width]: [usize; 2],
    ) {
        // The kernels take rows in pairs, or all 32 to transpose them.
        let padded = if self.transposes { SIDE } else { height.next_multiple_of(2) };
        let is_whole = (width ^ WIDTH) | (height ^ padded) == 0;
        let direct = halves.filter(|_| is_whole);
        let rows = direct.unwrap_or(Rows { addr: self.stage, pitch: ROW });
        let spare = |found: usize, spare: usize| {
            if found == NOWHERE { self.stage + spare * TILE } else { found }
        };
        let left = spare(found[0], 2);
        // A missing second tile is packed to the stage, and unpacked from the first again.
        let pair = [left, if PACK || width > SIDE { spare(found[1], 3) } else { left }];
        // SAFETY: the block and its tiles are accessible, and the stage holds one of each.
        unsafe {
            if PACK && direct.is_none() && replace(&mut self.staged, counts) != counts && !is_whole
            {
                arch::fill_rows(rows, 0, padded * ROW, 1);
            }
            let stage_rows = || match halves {
                _ if direct.is_some() => {}
                Some(halves) if PACK => arch::copy_rows(rows, halves, 2 * width, height, false),
                Some(halves) => arch::copy_spaced(halves, rows, 2 * width, height, false),
                None => copy_block::<PACK>(rows, self.matrix, corner, counts),
            };
            let stage_tiles = || {
                let used = if PACK { padded * TILE / SIDE } else { TILE };
                if used != TILE || found[0] == NOWHERE {
                    self.finish::<PACK>(pair[0], found[0], first, used);
                }
                if width > SIDE && (used != TILE || found[1] == NOWHERE) {
                    self.finish::<PACK>(pair[1], found[1], first + self.right, used);
                }
            };
            if PACK {
                stage_rows()
            } else {
                stage_tiles()
            }
            match (self.transposes, width > SIDE) {
                (true, true) => arch::transpose_pairs::<PACK, 2>(pair, rows),
                (true, false) => arch::transpose_pairs::<PACK, 1>([pair[0]], rows),
                (false, _) => arch::pair_rows::<PACK>(pair, rows, padded / 2),
            }
            if PACK { stage_tiles() } else { stage_rows() }
        }
    }

    /// Zeroes all but the `used` bytes of the tile at `addr`. If that is not where it was `found`, it
    /// is then copied to its `offset` if `PACK`, and else from there.
    ///
    /// # Safety
    /// The tile is accessible in both places, and `used` is all of it unless `PACK`.
    #[inline(never)]
    unsafe fn finish<const PACK: bool>(
        &self,
        addr: usize,
        found: usize,
        offset: usize,
        used: usize,
    ) {
        // SAFETY: both are whole tiles, and the destination is writable.
        unsafe {
            if PACK && used != TILE {
                arch::fill_rows(Rows { addr: addr + used, pitch: TILE }, 0, TILE - used, 1);
            }
            if addr != found {
                let (tile, spare) = (&self.tiles.seek(offset), &Chain::flat(addr, TILE));
                let (dst, src) = if PACK { (tile, spare) } else { (spare, tile) };
                copy_chains(dst, src, TILE, false);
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

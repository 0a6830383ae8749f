//! Cuts a matrix into blocks of two tiles, and stages what the kernels cannot take as it is.

use core::mem::replace;
use core::ops::Range;

use super::{MatrixTiles, SIDE, TILE, exchanged};
use crate::arch::{self, CROUTON_ALIGN, Converter, StackWorkspace, Workspace, cut, indices};
use crate::buffer::{RawOperand, RawSpan};
use crate::element::ElementType::{self, F16};
use crate::layout::{Axes, Grid, Seeker};
use crate::rows::Rows;
use crate::tensor::segments::{exchange, exchange_grid, ordered};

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
        lent: &mut [u8],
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
        let plain = addr.filter(|_| grid.has_plain_rows());
        let halves = plain.filter(|_| grid.element == F16);
        let is_cached = PACK && matrix.span.is_cached() && (1..=4).contains(&grid.stride);
        let cached = addr.filter(|_| is_cached);
        let mut stack = StackWorkspace::new();
        let blocks = &mut Blocks {
            tiles,
            matrix,
            plain,
            transposes,
            right,
            workspace: stack.or(lent),
            zeroed: 0,
        };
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
                let left = locate(tile);
                let pair = [left, if width > SIDE { locate(tile + right) } else { left }];
                let rows = halves.map(|addr| Rows { addr: addr + offset, pitch: grid.pitch });
                let is_whole =
                    (width ^ WIDTH) | (height ^ SIDE) | ((pair[0] | pair[1]) & NOWHERE) == 0;
                // SAFETY: the block and its tiles are the caller's, at the addresses that were found.
                unsafe {
                    match rows {
                        Some(rows) if is_whole => {
                            arch::move_tile_rows::<PACK>(pair, rows, 0..SIDE, transposes)
                        }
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
    /// The matrix's address, if it is flat and has plain rows.
    plain: Option<usize>,
    transposes: bool,
    /// The bytes from a block's first tile to its second.
    right: usize,
    workspace: Workspace,
    /// The shape of the halves that were last staged to be packed. Their padding is still zero.
    zeroed: usize,
}

impl Blocks<'_> {
    /// Moves a block that is at an edge, is converted, or that the kernels cannot address. It takes as
    /// many rows at a time as the workspace holds.
    ///
    /// # Safety
    /// As for [`MatrixTiles::each_block`]. The block has `counts` from `corner`, and its first tile is
    /// at the offset `first`. `pair` and `halves` are the addresses that there are for them.
    #[inline(always)]
    unsafe fn stage<const PACK: bool>(
        &mut self,
        mut pair: [usize; 2],
        first: usize,
        halves: Option<Rows>,
        [row, column]: [usize; 2],
        [height, width]: [usize; 2],
    ) {
        let (mut workspace, tiles, converts) =
            (self.workspace, 1 + usize::from(width > SIDE), self.matrix.grid.element != F16);
        let mut padded = match self.transposes {
            true if PACK || height > SIDE / 2 => SIDE,
            true => height.next_multiple_of(4),
            false => height.next_multiple_of(2),
        };
        // Tiles that are cut are staged too if there is room. Else each row is moved to its places.
        let is_cut = (pair[0] | pair[1]) & NOWHERE != 0;
        let goes_by_rows = is_cut && workspace.len < 2 * TILE + Workspace::LEAST;
        // SAFETY: these are rows of the block and of its tiles, and the workspace holds their stages.
        unsafe {
            if goes_by_rows {
                padded = SIDE;
            } else if is_cut {
                (workspace.len, self.zeroed) = (workspace.len - 2 * TILE, 0);
                pair = [0, tiles - 1].map(|tile| workspace.addr + workspace.len + tile * TILE);
                if !PACK {
                    self.exchange_tiles::<PACK>(first, tiles, pair[0]);
                }
            }
            for (done, count) in cut(padded, ((workspace.len / ROW) >> u32::from(converts)) & !3) {
                let (corner, counts @ [height, _]) =
                    ([row + done, column], [height.saturating_sub(done).min(count), width]);
                let is_ragged = (height ^ count) | (width ^ WIDTH) != 0;
                let direct = halves
                    .filter(|_| !is_ragged)
                    .map(|rows| Rows { addr: rows.addr + done * rows.pitch, ..rows });
                let stage =
                    Stage::new::<PACK>(workspace, count, self.matrix.grid.element, is_ragged);
                if PACK && direct.is_none() {
                    self.load(corner, counts, &stage);
                }
                let rows = direct.unwrap_or(stage.rows);
                match goes_by_rows {
                    _ if !PACK && height == 0 => break,
                    true => self.exchange_rows::<PACK>(first, tiles, rows, done..done + count),
                    false => arch::move_tile_rows::<PACK>(
                        pair,
                        rows,
                        done..done + count,
                        self.transposes,
                    ),
                }
                if !PACK && direct.is_none() {
                    self.store(corner, counts, &stage);
                }
            }
            if PACK && padded != SIDE {
                let used = padded * TILE / SIDE;
                let rest =
                    Rows { addr: pair[0].min(pair[1]) + used, pitch: pair[0].abs_diff(pair[1]) };
                arch::fill_rows(rest, 0, TILE - used, tiles);
            }
            if PACK && is_cut && !goes_by_rows {
                self.exchange_tiles::<PACK>(first, tiles, pair[0]);
            }
        }
    }

    /// Fills the stage's `padded` rows with the elements that `counts` has from `corner`, and zeros.
    ///
    /// # Safety
    /// The elements are readable, and the stage was made for them.
    #[inline(always)]
    unsafe fn load(
        &mut self,
        corner: [usize; 2],
        counts @ [height, width]: [usize; 2],
        stage: &Stage,
    ) {
        let padded = stage.padded;
        let (converts, shape) =
            (self.matrix.grid.element != F16, (padded << 16) | (height << 8) | width);
        // SAFETY: the same conditions.
        unsafe {
            if converts && height != 0 {
                self.convert::<true>(corner, counts, stage.dense, stage.workspace, padded);
            }
            if (replace(&mut self.zeroed, shape) != shape || converts) && counts != [padded, WIDTH]
            {
                arch::fill_rows(stage.rows, 0, padded * ROW, 1);
            }
            if height == 0 || (converts && stage.dense == stage.rows.addr) {
                return;
            }
            match if converts {
                Some(Rows { addr: stage.dense, pitch: 2 * width })
            } else {
                self.rows_at(corner)
            } {
                Some(rows) => arch::copy_rows(stage.rows, rows, 2 * width, height, false),
                None => self.exchange::<true>(corner, counts, stage.rows),
            }
        }
    }

    /// Undoes [`load`](Self::load), for some elements.
    ///
    /// # Safety
    /// They are writable, and the stage was made for them.
    #[inline(always)]
    unsafe fn store(
        &self,
        corner: [usize; 2],
        counts @ [height, width]: [usize; 2],
        stage: &Stage,
    ) {
        let converts = self.matrix.grid.element != F16;
        // SAFETY: the same conditions.
        unsafe {
            match if converts {
                Some(Rows { addr: stage.dense, pitch: 2 * width })
            } else {
                self.rows_at(corner)
            } {
                Some(rows) if rows.addr == stage.rows.addr => {}
                Some(rows) => arch::copy_spaced(rows, stage.rows, 2 * width, height, false),
                None => self.exchange::<false>(corner, counts, stage.rows),
            }
            if converts {
                self.convert::<false>(corner, counts, stage.dense, stage.workspace, stage.padded);
            }
        }
    }

    /// Converts elements of the matrix to halves with no gaps at `dense` if `PACK`, and else from those.
    ///
    /// # Safety
    /// They are accessible and not none. `dense` is that of a [`Stage`] of `padded` rows in `workspace`.
    #[inline(never)]
    unsafe fn convert<const PACK: bool>(
        &self,
        [row, column]: [usize; 2],
        [height, width]: [usize; 2],
        dense: usize,
        workspace: Workspace,
        padded: usize,
    ) {
        let element = self.matrix.grid.element;
        let ((to, from), size) = (ordered(F16, element, PACK), element.size());
        let converter = Converter::new(to, from, workspace);
        // Elements are converted over themselves: the narrower type ends with the wider. The widest go a
        // row at a time instead, through the upper half of the stage.
        let (skipped, most) = match size {
            8 => (padded * ROW, 1),
            1 if PACK => (padded * WIDTH, height),
            _ => (0, height),
        };
        let own = Rows { addr: workspace.addr + skipped, pitch: width * size };
        for (done, height) in cut(height, most) {
            let (dst, src) = ordered(dense + done * 2 * width, own.addr, PACK);
            // SAFETY: the stage holds the elements, rounded up. The converter's spare bytes are after its
            // lower half, and are used only for types of up to 16 bits, which stay in that half.
            unsafe {
                if PACK {
                    self.exchange::<PACK>([row + done, column], [height, width], own);
                }
                converter.run(dst, src, converter.rounded(height * width));
                if !PACK {
                    self.exchange::<PACK>([row + done, column], [height, width], own);
                }
            }
        }
    }

    /// The matrix's rows from `corner` on, if it is flat and they are plain.
    #[inline(always)]
    fn rows_at(&self, [row, column]: [usize; 2]) -> Option<Rows> {
        let Grid { pitch, stride, .. } = *self.matrix.grid;
        self.plain.map(|addr| Rows { addr: addr + row * pitch + column * stride, pitch })
    }

    /// Copies some elements of the matrix to `staged` if `PACK`, and else from there.
    ///
    /// # Safety
    /// They are accessible and not none, and so are as many staged rows.
    #[inline(never)]
    unsafe fn exchange<const PACK: bool>(
        &self,
        corner: [usize; 2],
        counts: [usize; 2],
        staged: Rows,
    ) {
        // SAFETY: the two have one shape, and the destination is ordered and writable.
        unsafe {
            let Some(rows) = self.rows_at(corner) else {
                let block =
                    RawOperand { grid: &self.matrix.grid.block(corner, counts), ..self.matrix };
                return exchange_grid(block, staged, !PACK, Workspace::NONE);
            };
            let (dst, src) = ordered(staged, rows, PACK);
            arch::copy_spaced(dst, src, counts[1] * self.matrix.grid.stride, counts[0], false);
        }
    }

    /// Copies `count` adjacent tiles at `staged` to the offset `first` if `PACK`, and else from there.
    ///
    /// # Safety
    /// They are accessible in both places.
    #[cold]
    #[inline(never)]
    unsafe fn exchange_tiles<const PACK: bool>(&self, first: usize, count: usize, staged: usize) {
        let axes = &Axes::rows(TILE, [(count, self.right)]);
        // SAFETY: the same conditions.
        unsafe { exchange(self.tiles, first, axes, Rows { addr: staged, pitch: TILE }, PACK) }
    }

    /// [`arch::move_tile_rows`] for `count` tiles in any memory, from the offset `first`.
    ///
    /// # Safety
    /// The rows and the tiles are accessible.
    #[cold]
    #[inline(never)]
    unsafe fn exchange_rows<const PACK: bool>(
        &self,
        first: usize,
        count: usize,
        rows: Rows,
        range: Range<usize>,
    ) {
        for [tile, i] in indices([count, range.len()]) {
            let (start, len, pitch) = arch::row_in_tile(range.start + i, self.transposes);
            let axes = &Axes::rows(len, [((ROW / 2) >> (len / 2), pitch)]);
            let flat = Rows { addr: rows.addr + i * rows.pitch + tile * ROW / 2, pitch: len };
            // SAFETY: these are half of a row, and its places in a tile.
            unsafe { exchange(self.tiles, first + tile * self.right + start, axes, flat, PACK) };
        }
    }
}

/// Where some rows of a block are in the workspace. If they are converted, they take twice their size.
struct Stage {
    workspace: Workspace,
    padded: usize,
    /// The rows of 64 halves, for the kernels.
    rows: Rows,
    /// The same halves with no gaps, for the converter.
    dense: usize,
}

impl Stage {
    #[inline(always)]
    fn new<const PACK: bool>(
        workspace: Workspace,
        padded: usize,
        element: ElementType,
        is_ragged: bool,
    ) -> Self {
        let (lower, upper) = (workspace.addr, workspace.addr + padded * ROW);
        let (dense, other) =
            if !PACK && element.size() == 4 { (upper, lower) } else { (lower, upper) };
        let addr = if is_ragged && element != F16 { other } else { dense };
        Self { workspace, padded, rows: Rows { addr, pitch: ROW }, dense }
    }
}

//! Cuts a matrix into blocks of two tiles, and stages what the kernels cannot take as it is.

use core::mem::replace;
use core::ops::Range;

use super::{MatrixTiles, SIDE, TILE, exchanged};
use crate::arch::{self, CROUTON_ALIGN, Converter, StackWorkspace, Workspace, cut, indices};
use crate::buffer::{RawOperand, RawSpan};
use crate::element::ElementType::{F16, F32};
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
        let (matrix, transposes) = (matrix.with(grid), self.is_transposed != is_turned);
        let [down, right] = exchanged(self.steps, transposes);
        let addr = matrix.addr();
        let plain = addr.filter(|_| grid.has_plain_rows());
        let is_single = grid.element == F32 && !transposes;
        let direct = plain.filter(|_| grid.element == F16 || is_single);
        let is_cached = PACK && matrix.span.is_cached() && (1..=4).contains(&grid.stride);
        let cached = addr.filter(|_| is_cached);
        let mut stack = StackWorkspace::new();
        let workspace = stack.or(lent);
        let blocks = &mut Blocks { tiles, matrix, plain, transposes, right, workspace, zeroed: 0 };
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
                    let is_usable = contiguous >= TILE && addr.is_multiple_of(CROUTON_ALIGN);
                    if is_usable { addr } else { NOWHERE }
                };
                let left = locate(tile);
                let pair = [left, if width > SIDE { locate(tile + right) } else { left }];
                let rows = direct.map(|addr| Rows { addr: addr + offset, pitch: grid.pitch });
                let is_whole =
                    (width ^ WIDTH) | (height ^ SIDE) | ((pair[0] | pair[1]) & NOWHERE) == 0;
                // SAFETY: the block and its tiles are the caller's, at the addresses that were found.
                unsafe {
                    match rows.filter(|_| is_whole) {
                        Some(rows) if !is_single => {
                            arch::move_tile_rows::<PACK>(pair, rows, 0..SIDE, transposes)
                        }
                        Some(rows) if arch::convert_tile_rows::<PACK>(pair, rows) => {}
                        _ => blocks.stage::<PACK>(pair, tile, [row, column], [height, width]),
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
    /// at the offset `first`. `pair` has the addresses that there are for its tiles.
    #[inline(never)]
    unsafe fn stage<const PACK: bool>(
        &mut self,
        mut pair: [usize; 2],
        first: usize,
        [row, column]: [usize; 2],
        [height, width]: [usize; 2],
    ) {
        let (mut workspace, element) = (self.workspace, self.matrix.grid.element);
        let (tiles, converts) = (1 + usize::from(width > SIDE), element != F16);
        let mut padded = match self.transposes {
            true if PACK || height > SIDE / 2 => SIDE,
            true => height.next_multiple_of(4),
            false => height.next_multiple_of(2),
        };
        // Tiles that are cut are staged too if there is room. Else each row is moved to its places.
        let is_cut = (pair[0] | pair[1]) & NOWHERE != 0;
        let goes_by_rows = is_cut && workspace.len < 2 * TILE + Workspace::LEAST;
        let is_staged = is_cut && !goes_by_rows;
        if goes_by_rows {
            padded = SIDE;
        } else if is_staged {
            (workspace.len, self.zeroed) = (workspace.len - 2 * TILE, 0);
            pair = [0, tiles - 1].map(|tile| workspace.addr + workspace.len + tile * TILE);
        }
        if !PACK && is_staged {
            // SAFETY: the span and the end of the workspace hold the tiles.
            unsafe { self.exchange_tiles::<PACK>(first, tiles, pair[0]) };
        }
        for (done, count) in cut(padded, ((workspace.len / ROW) >> u32::from(converts)) & !3) {
            let (height, range) = (height.saturating_sub(done).min(count), done..done + count);
            if !PACK && height == 0 {
                break;
            }
            let is_ragged = (height ^ count) | (width ^ WIDTH) != 0;
            // Four-byte elements are widened over themselves, from the upper half of the stage.
            let (lower, upper) = (workspace.addr, workspace.addr + count * ROW);
            let (dense, spread) = ordered(lower, upper, PACK || element.size() != 4);
            let corner = [row + done, column];
            let band =
                StagedRows { corner, counts: [height, width], padded: count, dense, workspace };
            let staged =
                Rows { addr: if is_ragged && converts { spread } else { dense }, pitch: ROW };
            let direct = if is_ragged || converts { None } else { self.rows_at(corner) };
            let rows = direct.unwrap_or(staged);
            // SAFETY: these are rows of the block and of its tiles, and the workspace holds their stage.
            unsafe {
                if PACK && direct.is_none() {
                    self.load(band, rows);
                }
                match goes_by_rows {
                    true => self.exchange_rows::<PACK>(first, tiles, rows, range),
                    false => arch::move_tile_rows::<PACK>(pair, rows, range, self.transposes),
                }
                if !PACK && direct.is_none() {
                    self.store(band, rows);
                }
            }
        }
        if PACK && padded != SIDE {
            let (used, pitch) = (padded * TILE / SIDE, pair[0].abs_diff(pair[1]));
            let rest = Rows { addr: pair[0].min(pair[1]) + used, pitch };
            // SAFETY: these are the last bytes of each tile.
            unsafe { arch::fill_rows(rest, 0, TILE - used, tiles) };
        }
        if PACK && is_staged {
            // SAFETY: as above.
            unsafe { self.exchange_tiles::<PACK>(first, tiles, pair[0]) };
        }
    }

    /// Fills `rows` with the band's elements as halves, and zeros around them.
    ///
    /// # Safety
    /// The elements are readable. The rows are in the band's stage, and are its `dense` halves only if it
    /// is not converted or has no padding.
    #[inline(always)]
    unsafe fn load(&mut self, band: StagedRows, rows: Rows) {
        let StagedRows { corner, counts: counts @ [height, width], padded, .. } = band;
        let (converts, shape) =
            (self.matrix.grid.element != F16, (padded << 16) | (height << 8) | width);
        let is_dirty = replace(&mut self.zeroed, shape) != shape || converts;
        // SAFETY: the same conditions.
        unsafe {
            if converts && height != 0 {
                self.convert::<true>(&{ band });
            }
            if is_dirty && counts != [padded, WIDTH] {
                arch::fill_rows(rows, 0, padded * ROW, 1);
            }
            if height == 0 {
                return;
            }
            match self.halves(&band) {
                halves if halves == Some(rows) => {}
                Some(halves) => arch::copy_rows(rows, halves, 2 * width, height, false),
                None => self.exchange::<true>(corner, counts, rows),
            }
        }
    }

    /// Undoes [`load`](Self::load).
    ///
    /// # Safety
    /// As for that, but the elements are some, and writable.
    #[inline(always)]
    unsafe fn store(&self, band: StagedRows, rows: Rows) {
        let StagedRows { corner, counts: counts @ [height, width], .. } = band;
        // SAFETY: the same conditions.
        unsafe {
            match self.halves(&band) {
                Some(halves) if halves == rows => {}
                Some(halves) => arch::copy_spaced(halves, rows, 2 * width, height, false),
                None => self.exchange::<false>(corner, counts, rows),
            }
            if self.matrix.grid.element != F16 {
                self.convert::<false>(&{ band });
            }
        }
    }

    /// Where the band's elements are as plain rows of halves: in the matrix, or as they are converted.
    #[inline(always)]
    fn halves(&self, band: &StagedRows) -> Option<Rows> {
        let converted = Rows { addr: band.dense, pitch: 2 * band.counts[1] };
        if self.matrix.grid.element == F16 { self.rows_at(band.corner) } else { Some(converted) }
    }

    /// Converts the band's elements to its `dense` halves if `PACK`, and else from those.
    ///
    /// # Safety
    /// They are accessible, and there is at least one.
    #[inline(never)]
    unsafe fn convert<const PACK: bool>(&self, band: &StagedRows) {
        let StagedRows { corner: [row, column], counts: [height, width], padded, dense, workspace } =
            *band;
        let element = self.matrix.grid.element;
        let ((to, from), size) = (ordered(F16, element, PACK), element.size());
        let converter = Converter::new(to, from, workspace);
        // Elements are converted over themselves. The two types end together when widening, and else start
        // together. The widest go a row at a time instead, through the upper half of the stage.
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
    /// They and as many staged rows are accessible, and there is at least one.
    #[inline(never)]
    unsafe fn exchange<const PACK: bool>(
        &self,
        corner: [usize; 2],
        counts: [usize; 2],
        staged: Rows,
    ) {
        let Some(rows) = self.rows_at(corner) else {
            let block = &self.matrix.grid.block(corner, counts);
            // SAFETY: the two have one shape, and the destination is ordered and writable.
            return unsafe {
                exchange_grid(self.matrix.with(block), staged, !PACK, Workspace::NONE)
            };
        };
        let (dst, src) = ordered(staged, rows, PACK);
        // SAFETY: as above.
        unsafe {
            arch::copy_spaced(dst, src, counts[1] * self.matrix.grid.stride, counts[0], false)
        };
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
        unsafe { exchange((self.tiles, first), axes, Rows { addr: staged, pitch: TILE }, PACK) }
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
            unsafe { exchange((self.tiles, first + tile * self.right + start), axes, flat, PACK) };
        }
    }
}

/// Some rows of a block, and their stage. That starts the workspace, and has 128 B for each row, or
/// twice that if they are converted.
#[derive(Clone, Copy)]
struct StagedRows {
    corner: [usize; 2],
    counts: [usize; 2],
    /// The rows, with those of padding.
    padded: usize,
    /// Where the converter has the halves, with no gaps.
    dense: usize,
    workspace: Workspace,
}

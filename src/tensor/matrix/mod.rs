//! Matrices to and from the tiles that Hexagon's matrix unit, HMX, takes.
#![expect(unsafe_code)]

mod blocks;

use core::ops::Range;

use super::{Tensor, TensorMut};
use crate::arch::{CROUTON as TILE, TILE_SIDE as SIDE, cut};
use crate::buffer::Span;
use crate::error::{Error, Result, TensorError};
use crate::hook::Access;
use crate::layout::{Grid, Layout, Side};

/// The tiled form of a matrix: tiles of 32 x 32 `f16`, with zeros past its edges.
///
/// Element `(row, column)` of a tile is at `64 * (row / 2) + 2 * column + row % 2`. These are the
/// layouts of llama.cpp's Hexagon back end. The matrix may have any pitch and any type, and is
/// [converted](super#conversion) on the way.
///
/// ```
/// use vtcm::tensor::{MatrixTiles, Shape, Tensor};
///
/// # let device = vtcm::sim::Device::v68();
/// # let pool = device.pool();
/// // Weights for 40 inputs and 100 outputs, stored with a row for each output.
/// let stored = vec![0.5f32; 100 * 40];
/// let form = MatrixTiles::weights(40, 100)?.stored_transposed();
/// let mut tiles = pool.alloc(form.layout()?)?;
/// form.pack(&mut tiles, &Tensor::from_slice(&stored, Shape::matrix(100, 40))?)?;
/// assert_eq!(tiles.segment_count(), 2 * 4);
/// # Ok::<(), vtcm::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct MatrixTiles {
    /// The rows and columns of the matrix that is tiled.
    counts: [usize; 2],
    /// The bytes from a tile to the one below it, and to the one on its right.
    steps: [usize; 2],
    /// The bytes of all the tiles, at most `isize::MAX`.
    packed_len: usize,
    is_transposed: bool,
}

impl MatrixTiles {
    /// Activations of `M` rows and `K` columns, or outputs of `M` rows and `N` columns. The tiles
    /// go row after row.
    ///
    /// # Errors
    /// [`Error::ShapeOverflow`].
    pub fn activations(rows: usize, columns: usize) -> Result<Self> {
        Self::new(rows, columns, [columns.div_ceil(SIDE), 1])
    }

    /// Weights of `k` rows and `n` columns. The tiles go column after column.
    ///
    /// # Errors
    /// [`Error::ShapeOverflow`].
    pub fn weights(k: usize, n: usize) -> Result<Self> {
        Self::new(k, n, [1, k.div_ceil(SIDE)])
    }

    fn new(rows: usize, columns: usize, steps: [usize; 2]) -> Result<Self> {
        let packed_len =
            rows.div_ceil(SIDE).saturating_mul(columns.div_ceil(SIDE)).saturating_mul(TILE);
        if packed_len > isize::MAX as usize {
            return Err(Error::ShapeOverflow { rows, columns, offset: 0 });
        }
        let steps = steps.map(|tiles| tiles.saturating_mul(TILE));
        Ok(Self { counts: [rows, columns], steps, packed_len, is_transposed: false })
    }

    /// The same tiles, for a matrix that is stored with its rows and columns exchanged, as weights
    /// of `[N][K]` are.
    #[must_use]
    pub fn stored_transposed(self) -> Self {
        Self { is_transposed: true, ..self }
    }

    /// A buffer with one segment for each tile, aligned to 2 KiB.
    ///
    /// # Errors
    /// [`Error::EmptyLayout`] if a dimension is zero.
    pub fn layout(&self) -> Result<Layout> {
        Layout::segmented(self.packed_len / TILE, TILE)?.align_to(TILE)
    }

    /// Packs `matrix` into the leading bytes of `tiles`, padding included.
    ///
    /// # Errors
    /// [`TensorError::MatrixDiffers`]; [`Error::OutOfBounds`] if `tiles` is too short; those of a
    /// yielded buffer.
    #[inline]
    pub fn pack(&self, tiles: &mut Span, matrix: &Tensor<'_>) -> Result<()> {
        self.pack_with(tiles, matrix, &mut [])
    }

    /// As [`pack`](Self::pack), with a [workspace](super#workspace).
    ///
    /// # Errors
    /// As for that.
    pub fn pack_with(
        &self,
        tiles: &mut Span,
        matrix: &Tensor<'_>,
        workspace: &mut [u8],
    ) -> Result<()> {
        self.check(matrix.raw().grid)?;
        tiles.claim(0, self.packed_len)?;
        matrix.raw().announce_read();
        tiles.raw().announce(Access::Write, 0, self.packed_len);
        // SAFETY: both are in bounds, and a mutable borrow excludes `matrix`.
        unsafe { self.each_block::<true>(tiles.raw(), matrix.raw(), workspace) };
        Ok(())
    }

    /// Undoes [`pack`](Self::pack). Padding is dropped.
    ///
    /// # Errors
    /// As for [`pack`](Self::pack).
    #[inline]
    pub fn unpack(&self, matrix: &mut TensorMut<'_>, tiles: &Span) -> Result<()> {
        self.unpack_with(matrix, tiles, &mut [])
    }

    /// As [`unpack`](Self::unpack), with a [workspace](super#workspace).
    ///
    /// # Errors
    /// As for that.
    pub fn unpack_with(
        &self,
        matrix: &mut TensorMut<'_>,
        tiles: &Span,
        workspace: &mut [u8],
    ) -> Result<()> {
        self.check(matrix.raw().grid)?;
        let tiles = tiles.raw();
        tiles.check(0, self.packed_len)?;
        matrix.claim(matrix.len())?;
        tiles.announce(Access::ReadPadded, 0, self.packed_len);
        if let Some(hook) = tiles.hook() {
            let addresses = |bytes: Range<usize>| tiles.seek(bytes.start).pieces(bytes.len());
            hook.accessed(Access::Read, &mut self.payload().flat_map(addresses));
        }
        matrix.raw().announce(Access::Write, matrix.raw().grid.byte_len());
        // SAFETY: both are in bounds, and a mutable borrow excludes `tiles`.
        unsafe { self.each_block::<false>(tiles, matrix.raw(), workspace) };
        Ok(())
    }

    fn check(&self, &Grid { rows, columns, .. }: &Grid) -> Result<()> {
        let counts = [rows, columns].into_iter().zip(exchanged(self.counts, self.is_transposed));
        match counts.enumerate().find(|(_, (len, tiled))| len != tiled) {
            Some((axis, (len, tiled))) => {
                Err(TensorError::MatrixDiffers { axis, len, tiled }.into())
            }
            None => Ok(()),
        }
    }

    /// The bytes of the tiles that are not padding, as offsets.
    fn payload(&self) -> impl Iterator<Item = Range<usize>> {
        let ([rows, columns], [down, right]) = (self.counts, self.steps);
        let rows = if columns == 0 { 0 } else { rows };
        cut(rows, 2).flat_map(move |(row, paired)| {
            // A row with no partner has a gap after each element.
            let parts = cut(columns, if paired == 2 { SIDE } else { 1 });
            parts.map(move |(column, len)| {
                let tile = row / SIDE * down + column / SIDE * right;
                let start = tile + 2 * (row % SIDE * SIDE + 2 * (column % SIDE));
                start..start + 2 * paired * len
            })
        })
    }
}

#[inline(always)]
fn exchanged([first, second]: [usize; 2], is_transposed: bool) -> [usize; 2] {
    if is_transposed { [second, first] } else { [first, second] }
}

//! The unit of crouton packing.

use super::FillPattern;

/// The bytes in a crouton, and in a matrix tile.
pub(crate) const CROUTON: usize = 2048;
/// The rows of pixels in a crouton.
pub(crate) const CROUTON_ROWS: usize = 8;
/// The channels in a crouton.
pub(crate) const CROUTON_CHANNELS: usize = 32;
/// The alignment that the kernels need of a crouton or a matrix tile: one vector.
pub(crate) const CROUTON_ALIGN: usize = 128;

/// The rows, and the columns, in a matrix tile.
pub(crate) const TILE_SIDE: usize = 32;

/// A box of pixels, at most one crouton high, and the croutons that cover it.
#[derive(Clone, Copy)]
pub(crate) struct Strip<'a> {
    /// Whether elements are 16-bit.
    pub(crate) wide: bool,
    /// The rows and columns of pixels that exist. The rest of each crouton is padding.
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// The rows of each crouton that are there to be written: 8, or those of one band.
    pub(crate) height: usize,
    pub(crate) padding: FillPattern,
    /// The bytes of each pixel that exist.
    pub(crate) depth: usize,
    pub(crate) row_pitch: usize,
    pub(crate) pixel_stride: usize,
    /// The address of the first pixel.
    pub(crate) pixels: usize,
    /// The address of each crouton, with channel fastest, aligned to [`CROUTON_ALIGN`].
    pub(crate) croutons: &'a [usize],
}

impl Strip<'_> {
    /// Whether the fields keep the rules written on them. For debug assertions.
    pub(crate) fn is_well_formed(&self) -> bool {
        let across = (self.columns << u32::from(self.wide)).div_ceil(8);
        (1..=self.height).contains(&self.rows)
            && self.height <= CROUTON_ROWS
            && (1..=self.pixel_stride).contains(&self.depth)
            && self.croutons.len() == across * self.deep()
            && self.croutons.iter().all(|addr| addr.is_multiple_of(CROUTON_ALIGN))
    }

    /// The number of croutons that `depth` reaches.
    #[inline(always)]
    pub(crate) fn deep(&self) -> usize {
        (self.depth >> u32::from(self.wide)).div_ceil(CROUTON_CHANNELS)
    }

    /// From a row's first byte to the end of its last pixel's `depth`.
    #[inline(always)]
    pub(crate) fn row_extent(&self) -> usize {
        (self.columns - 1) * self.pixel_stride + self.depth
    }

    /// From the first pixel's first byte to the end of the last one's `depth`.
    #[inline(always)]
    pub(crate) fn extent(&self) -> usize {
        (self.rows - 1) * self.row_pitch + self.row_extent()
    }
}

/// Where a matrix's `row` is in a tile: the offset of its first unit, the bytes in a unit, and the
/// distance between two. A unit is one half, or two if the matrix is stored transposed.
#[inline(always)]
pub(crate) fn row_in_tile(row: usize, transposes: bool) -> (usize, usize, usize) {
    if transposes {
        (4 * row, 4, 4 * TILE_SIDE)
    } else {
        (row / 2 * 4 * TILE_SIDE + row % 2 * 2, 2, 4)
    }
}

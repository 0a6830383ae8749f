//! The unit of crouton packing, and its portable kernels.

use core::ptr;

use super::FillPattern;

/// The bytes in a crouton.
pub(crate) const CROUTON: usize = 2048;
/// The rows of pixels in a crouton.
pub(crate) const CROUTON_ROWS: usize = 8;
/// The channels in a crouton.
pub(crate) const CROUTON_CHANNELS: usize = 32;
/// The bytes of each pixel that a tile covers, and the alignment of its croutons: one vector.
pub(crate) const TILE_DEPTH: usize = 128;

/// The pixels that one crouton covers, as deep as one vector: four croutons of 8-bit elements, or
/// two of 16-bit ones.
#[derive(Clone, Copy)]
pub(crate) struct CroutonTile {
    /// Whether elements are 16-bit.
    pub(crate) wide: bool,
    /// The rows and columns of pixels that exist. The rest of each crouton is padding.
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// The bytes of each pixel that exist: 1 to [`TILE_DEPTH`].
    pub(crate) depth: usize,
    pub(crate) row_pitch: usize,
    pub(crate) pixel_stride: usize,
    /// The address of the first pixel.
    pub(crate) pixels: usize,
    /// The address of each crouton, aligned to [`TILE_DEPTH`]. Where `depth` needs fewer, the rest
    /// repeat the first.
    pub(crate) croutons: [usize; 4],
}

impl CroutonTile {
    /// Whether the fields keep the rules written on them. For debug assertions.
    pub(crate) fn is_well_formed(&self) -> bool {
        (1..=CROUTON_ROWS).contains(&self.rows)
            && (1..=8).contains(&(self.columns * self.size()))
            && (1..=TILE_DEPTH).contains(&self.depth)
            && self.croutons.iter().all(|addr| addr.is_multiple_of(TILE_DEPTH))
    }

    /// The bytes in an element.
    #[inline(always)]
    pub(crate) fn size(&self) -> usize {
        1 + usize::from(self.wide)
    }

    /// The number of croutons that `depth` reaches.
    #[inline(always)]
    pub(crate) fn crouton_count(&self) -> usize {
        (self.depth >> u32::from(self.wide)).div_ceil(CROUTON_CHANNELS)
    }

    /// The channels that exist in the crouton at `index`, which is one that `depth` reaches.
    #[inline(always)]
    pub(crate) fn channels(&self, index: usize) -> usize {
        ((self.depth >> u32::from(self.wide)) - index * CROUTON_CHANNELS).min(CROUTON_CHANNELS)
    }

    /// Whether the crouton at `index` has padding.
    #[inline(always)]
    pub(crate) fn is_padded(&self, index: usize) -> bool {
        self.rows * self.columns * self.channels(index) * self.size() != CROUTON
    }

    /// From the first pixel's first byte to the end of the last one's `depth`.
    #[inline(always)]
    pub(crate) fn extent(&self) -> usize {
        (self.rows - 1) * self.row_pitch + (self.columns - 1) * self.pixel_stride + self.depth
    }

    /// Calls `visit(in_crouton, in_pixels, channels)` for each pixel of each crouton.
    #[inline(always)]
    fn each_pixel<T>(&self, visit: impl Fn(*mut T, *mut T, usize)) {
        let size = size_of::<T>();
        let pixel_len = CROUTON_CHANNELS * size;
        for (index, &crouton) in self.croutons.iter().enumerate().take(self.crouton_count()) {
            let (first, channels) = (self.pixels + index * pixel_len, self.channels(index));
            for y in 0..self.rows {
                for x in 0..self.columns {
                    // Two neighbouring 16-bit pixels are interleaved.
                    let in_row = (x - x % size) * pixel_len + x % size * size;
                    let in_crouton = crouton + y * (CROUTON / CROUTON_ROWS) + in_row;
                    let in_pixels = first + y * self.row_pitch + x * self.pixel_stride;
                    let [a, b] = [in_crouton, in_pixels].map(ptr::with_exposed_provenance_mut);
                    // A constant count lets the compiler unroll or vectorise the usual case.
                    match channels {
                        CROUTON_CHANNELS => visit(a, b, CROUTON_CHANNELS),
                        _ => visit(a, b, channels),
                    }
                }
            }
        }
    }
}

/// Writes the whole of a tile's croutons. `_readable` is how many bytes are readable from
/// `tile.pixels`, which tells a vector kernel whether it may load past a pixel's `depth`.
///
/// # Safety
/// The pixels are readable, the croutons are writable, and they are disjoint.
#[inline(never)]
pub(crate) unsafe fn pack_tile(tile: &CroutonTile, padding: FillPattern, _readable: usize) {
    debug_assert!(tile.is_well_formed());
    for (index, &crouton) in tile.croutons.iter().enumerate().take(tile.crouton_count()) {
        if tile.is_padded(index) {
            // SAFETY: the crouton is writable.
            unsafe { super::repeat(crouton, padding, CROUTON) };
        }
    }
    // SAFETY: the caller vouches for each pixel, and croutons are aligned.
    unsafe {
        if tile.wide {
            tile.each_pixel::<u16>(|to, from, channels| {
                (0..channels).for_each(|c| to.add(2 * c).write(from.add(c).read_unaligned()));
            });
        } else {
            tile.each_pixel::<u8>(|to, from, channels| to.copy_from_nonoverlapping(from, channels));
        }
    }
}

/// Writes `depth` bytes of each of a tile's pixels.
///
/// # Safety
/// The croutons are readable, the pixels are writable, and they are disjoint.
#[cfg(not(target_feature = "hvx-length128b"))]
#[inline(never)]
pub(crate) unsafe fn unpack_tile(tile: &CroutonTile) {
    debug_assert!(tile.is_well_formed());
    // SAFETY: the caller vouches for each pixel, and croutons are aligned.
    unsafe {
        if tile.wide {
            tile.each_pixel::<u16>(|from, to, channels| {
                (0..channels).for_each(|c| to.add(c).write_unaligned(from.add(2 * c).read()));
            });
        } else {
            tile.each_pixel::<u8>(|from, to, channels| to.copy_from_nonoverlapping(from, channels));
        }
    }
}

//! The unit of crouton packing, and its portable kernels.

#[cfg(not(target_feature = "hvx-length128b"))]
use super::FillPattern;

/// The bytes in a crouton, and in a matrix tile.
pub(crate) const CROUTON: usize = 2048;
/// The rows of pixels in a crouton.
pub(crate) const CROUTON_ROWS: usize = 8;
/// The channels in a crouton.
pub(crate) const CROUTON_CHANNELS: usize = 32;
/// The alignment that the kernels need of a crouton or a matrix tile: one vector.
pub(crate) const CROUTON_ALIGN: usize = 128;

/// A box of pixels, at most one crouton high, and the croutons that cover it.
#[derive(Clone, Copy)]
pub(crate) struct Strip<'a> {
    /// Whether elements are 16-bit.
    pub(crate) wide: bool,
    /// The rows and columns of pixels that exist. The rest of each crouton is padding.
    pub(crate) rows: usize,
    pub(crate) columns: usize,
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
        (1..=CROUTON_ROWS).contains(&self.rows)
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

/// Writes the whole of a strip's croutons.
///
/// # Safety
/// The strip's extent is readable, its croutons are writable, and they are disjoint.
#[cfg(not(target_feature = "hvx-length128b"))]
#[inline(never)]
pub(crate) unsafe fn pack_strip(strip: &Strip<'_>, padding: FillPattern) {
    // SAFETY: the caller vouches for each crouton and each pixel, and croutons are aligned.
    unsafe {
        if strip.wide {
            each_pixel::<u16>(strip, Some(padding), |to, from, channels| {
                (0..channels).for_each(|c| to.add(2 * c).write(from.add(c).read_unaligned()));
            });
        } else {
            each_pixel::<u8>(strip, Some(padding), |to, from, channels| {
                to.copy_from_nonoverlapping(from, channels);
            });
        }
    }
}

/// Writes `depth` bytes of each of a strip's pixels.
///
/// # Safety
/// The croutons are readable, the pixels are writable, and they are disjoint.
#[cfg(not(target_feature = "hvx-length128b"))]
#[inline(never)]
pub(crate) unsafe fn unpack_strip(strip: &Strip<'_>) {
    // SAFETY: the caller vouches for each pixel, and croutons are aligned.
    unsafe {
        if strip.wide {
            each_pixel::<u16>(strip, None, |from, to, channels| {
                (0..channels).for_each(|c| to.add(c).write_unaligned(from.add(2 * c).read()));
            });
        } else {
            each_pixel::<u8>(strip, None, |from, to, channels| {
                to.copy_from_nonoverlapping(from, channels);
            });
        }
    }
}

/// Calls `visit(in_crouton, in_pixels, channels)` for each pixel of each crouton. If there is
/// `padding`, a crouton that the pixels do not fill gets that first.
///
/// # Safety
/// The croutons are writable if there is `padding`.
#[cfg(not(target_feature = "hvx-length128b"))]
#[inline(always)]
unsafe fn each_pixel<T>(
    strip: &Strip<'_>,
    padding: Option<FillPattern>,
    visit: impl Fn(*mut T, *mut T, usize),
) {
    debug_assert!(strip.is_well_formed());
    let size = size_of::<T>();
    let (pixel_len, width) = (CROUTON_CHANNELS * size, 8 / size);
    let (mut column, mut start) = (0, 0);
    for &crouton in strip.croutons {
        let first = strip.pixels + column * strip.pixel_stride + start;
        let channels = (strip.depth - start).min(pixel_len) / size;
        let columns = (strip.columns - column).min(width);
        if let (Some(padding), true) = (padding, strip.rows * columns * channels * size != CROUTON)
        {
            let whole = crate::rows::Rows { addr: crouton, pitch: CROUTON };
            // SAFETY: the crouton is writable.
            unsafe { super::repeat_rows(whole, padding, CROUTON, 1) };
        }
        for y in 0..strip.rows {
            for x in 0..columns {
                // Two neighbouring 16-bit pixels are interleaved.
                let in_row = (x - x % size) * pixel_len + x % size * size;
                let in_crouton = crouton + y * (CROUTON / CROUTON_ROWS) + in_row;
                let in_pixels = first + y * strip.row_pitch + x * strip.pixel_stride;
                let [a, b] = [in_crouton, in_pixels].map(core::ptr::with_exposed_provenance_mut);
                // A constant count lets the compiler unroll or vectorise the usual case.
                match channels {
                    CROUTON_CHANNELS => visit(a, b, CROUTON_CHANNELS),
                    _ => visit(a, b, channels),
                }
            }
        }
        start += pixel_len;
        if start >= strip.depth {
            (column, start) = (column + width, 0);
        }
    }
}

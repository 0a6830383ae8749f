//! NHWC tensors to and from Hexagon's 2 KiB blocks.
#![expect(unsafe_code)]

use core::ops::Range;

use super::fill::{fill, fill_pattern};
use super::transfer::copy;
use super::{Element, ElementType};
use crate::arch::{
    self, CROUTON, CROUTON_CHANNELS, CROUTON_ROWS, CroutonTile, FillPattern, TILE_DEPTH,
};
use crate::buffer::{Chain, RawSpan, Span};
use crate::error::{Error, Result};
use crate::hook::Access;
use crate::layout::{Layout, Side, Spacing, Strided};
use crate::rows::Rows;

/// The crouton form of an NHWC tensor of 8-bit or 16-bit elements.
///
/// A crouton is a block of 2 KiB. Croutons are ordered by batch, height, width and channel, with
/// channel fastest, and those at an edge are padded. These are the layouts of Apache TVM:
///
/// | Elements | A crouton covers | Element `(y, x, c)` of it is at |
/// |---|---|---|
/// | 8-bit | 8 h, 8 w, 32 c | `256 * y + 32 * x + c` |
/// | 16-bit | 8 h, 4 w, 32 c | `128 * y + 64 * (x / 2) + 2 * c + x % 2` |
///
/// ```
/// use vtcm::View;
/// use vtcm::tensor::{Croutons, ElementType};
///
/// # let device = vtcm::sim::Device::v68();
/// # let pool = device.pool();
/// let image = [7; 10 * 10 * 3];
/// let form = Croutons::new(ElementType::U8, [1, 10, 10, 3])?.with_zero_point(128);
/// let mut packed = pool.alloc(form.layout()?)?;
/// form.pack(&mut packed, &View::from(&image[..]))?;
/// assert_eq!(packed.segment_count(), 4);
/// assert_eq!(packed.segment(0)?[..5], [7, 7, 7, 128, 128]);
/// # Ok::<(), vtcm::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Croutons {
    element: ElementType,
    nhwc: [usize; 4],
    /// The bytes of all the croutons, at most `isize::MAX`, and no fewer than `nhwc_len`.
    packed_len: usize,
    nhwc_len: usize,
    padding: FillPattern,
}

impl Croutons {
    /// The form of a tensor whose batch, height, width and channels are `nhwc`. Elements are moved
    /// and never converted.
    ///
    /// # Errors
    /// [`Error::CroutonElement`] or [`Error::CroutonOverflow`].
    pub fn new(element: ElementType, nhwc: [usize; 4]) -> Result<Self> {
        let size = element.size();
        if size > 2 {
            return Err(Error::CroutonElement { size });
        }
        let [n, h, w, c] = nhwc;
        let columns = if size == 1 { w.div_ceil(8) } else { w.div_ceil(4) };
        let counts = [n, h.div_ceil(CROUTON_ROWS), columns, c.div_ceil(CROUTON_CHANNELS)];
        // Saturating, unlike checking, lets a later zero make the tensor empty.
        let packed_len = counts.into_iter().fold(CROUTON, usize::saturating_mul);
        if packed_len > isize::MAX as usize {
            return Err(Error::CroutonOverflow {
                pixels: n.saturating_mul(h).saturating_mul(w),
                channels: c,
            });
        }
        let nhwc_len = nhwc.into_iter().fold(size, usize::saturating_mul);
        Ok(Self { element, nhwc, packed_len, nhwc_len, padding: FillPattern(0) })
    }

    /// Pads with `zero_point`, [converted](super#conversion) to the element type, and not with 0.
    #[must_use]
    pub fn with_zero_point<T: Element>(self, zero_point: T) -> Self {
        Self { padding: fill_pattern(self.element, zero_point), ..self }
    }

    /// A buffer with one segment for each crouton, aligned to 2 KiB.
    ///
    /// # Errors
    /// [`Error::EmptyLayout`] if a dimension is zero.
    pub fn layout(&self) -> Result<Layout> {
        Layout::segmented(self.packed_len / CROUTON, CROUTON)?.align_to(CROUTON)
    }

    /// Packs the leading bytes of `nhwc` into the leading bytes of `croutons`, padding included.
    ///
    /// Both may have any layout. It is quickest when `nhwc` is contiguous, and each crouton is
    /// contiguous and aligned to 128 B, as in a buffer of [`layout`](Self::layout).
    ///
    /// # Errors
    /// [`Error::OutOfBounds`] if either is too short; those of a yielded buffer.
    pub fn pack(&self, croutons: &mut Span, nhwc: &Span) -> Result<()> {
        nhwc.raw().check(0, self.nhwc_len)?;
        croutons.claim(0, self.packed_len)?;
        nhwc.raw().announce(Access::Read, 0, self.nhwc_len);
        croutons.raw().announce(Access::Write, 0, self.packed_len);
        // SAFETY: both are in bounds, and a mutable borrow excludes `nhwc`.
        unsafe { self.each_tile::<true>(croutons.raw(), nhwc.raw()) };
        Ok(())
    }

    /// Undoes [`pack`](Self::pack). Padding is dropped.
    ///
    /// # Errors
    /// As for [`pack`](Self::pack).
    pub fn unpack(&self, nhwc: &mut Span, croutons: &Span) -> Result<()> {
        croutons.raw().check(0, self.packed_len)?;
        nhwc.claim(0, self.nhwc_len)?;
        croutons.raw().announce(Access::ReadPadded, 0, self.packed_len);
        if let Some(hook) = croutons.raw().hook() {
            let addresses =
                |bytes: Range<usize>| croutons.raw().seek(bytes.start).pieces(bytes.len());
            hook.accessed(Access::Read, &mut self.payload().flat_map(addresses));
        }
        nhwc.raw().announce(Access::Write, 0, self.nhwc_len);
        // SAFETY: both are in bounds, and a mutable borrow excludes `croutons`.
        unsafe { self.each_tile::<false>(croutons.raw(), nhwc.raw()) };
        Ok(())
    }

    /// The bytes of the croutons that are not padding, as offsets.
    fn payload(&self) -> impl Iterator<Item = Range<usize>> {
        let ([batch, height, width, channels], size) = (self.nhwc, self.element.size());
        let batch = if self.nhwc_len == 0 { 0 } else { batch };
        let rows = (0..batch).flat_map(move |_| cut(height, CROUTON_ROWS));
        let tiles = rows.flat_map(move |h| cut(width, 8 >> (size - 1)).map(move |w| (h, w)));
        let blocks =
            tiles.flat_map(move |(h, w)| cut(channels, CROUTON_CHANNELS).map(move |c| (h, w, c)));
        blocks.zip((0..).step_by(CROUTON)).flat_map(move |((h, w, c), start)| {
            // 16-bit pixels are interleaved in pairs, so an odd one out has gaps.
            let (units, len, step) = match h * w * c * size {
                CROUTON => return spaced_ranges(start, [1, 1, 1], CROUTON, [0, 0, 0]),
                _ if size == 2 => (c, 2, 4),
                _ => (1, c, 0),
            };
            spaced_ranges(start, [h, w, units], len, [CROUTON / CROUTON_ROWS, size, step])
        })
    }

    /// # Safety
    /// The spans are disjoint and hold the tensor's two forms. The destination, which is `croutons`
    /// if `PACK`, is writable, and the other is readable.
    unsafe fn each_tile<const PACK: bool>(&self, croutons: &RawSpan, nhwc: &RawSpan) {
        if self.nhwc_len == 0 {
            return;
        }
        let [batch, height, width, channels] = self.nhwc;
        let size = self.element.size();
        let (wide, pixel_stride) = (size == 2, channels * size);
        let (row_pitch, tile_width) = (width * pixel_stride, if wide { 4 } else { 8 });
        let prefetch = PACK && nhwc.is_cached();
        let mut next_crouton = croutons.start();
        // The first pixel of the current tile, and the tensor's bytes from there on.
        let (mut corner, mut left) = (nhwc.start(), self.nhwc_len);

        for rows in (0..batch).flat_map(|_| cut(height, CROUTON_ROWS)) {
            for columns in cut(width, tile_width) {
                let (addr, contiguous) = corner.piece();
                let reach = contiguous.min(left);
                let ahead = columns * pixel_stride;
                let mut start = 0;
                for depth in cut(pixel_stride, TILE_DEPTH) {
                    let (pixels, croutons) = (addr.wrapping_add(start), [0; 4]);
                    let mut tile = CroutonTile {
                        wide,
                        rows,
                        columns,
                        depth,
                        row_pitch,
                        pixel_stride,
                        pixels,
                        croutons,
                    };
                    let direct =
                        start + tile.extent() <= reach && locate(&mut tile, &mut next_crouton);
                    // Each tile asks for its share of the pixels to its right.
                    let (share, share_len) = (ahead + start * columns, depth * columns);
                    if prefetch && share + (rows - 1) * row_pitch + share_len <= reach {
                        arch::fetch_rows(
                            Rows { addr: addr + share, pitch: row_pitch },
                            share_len,
                            rows,
                        );
                    }
                    // SAFETY: the spans hold the tile, and `direct` says that the tile's addresses hold.
                    unsafe {
                        match (direct, PACK) {
                            (true, true) => arch::pack_tile(&tile, self.padding, reach - start),
                            (true, false) => arch::unpack_tile(&tile),
                            (false, _) => {
                                let padding = PACK.then_some(self.padding);
                                by_runs(&tile, &mut next_crouton, after(corner, start), padding);
                            }
                        }
                    }
                    start += depth;
                }
                (corner, left) = (after(corner, ahead), left - ahead);
            }
            let below = (rows - 1) * row_pitch;
            (corner, left) = (after(corner, below), left - below);
        }
    }
}

/// The `len` bytes of each unit of each pixel in the crouton at `start`, for elements of `size`.
fn spaced_ranges(
    start: usize,
    [rows, columns, units]: [usize; 3],
    len: usize,
    [pitch, size, step]: [usize; 3],
) -> impl Iterator<Item = Range<usize>> {
    let column =
        move |x: usize| if size == 2 { x / 2 * 128 + x % 2 * 2 } else { x * CROUTON_CHANNELS };
    let pixels =
        (0..rows).flat_map(move |y| (0..columns).map(move |x| start + y * pitch + column(x)));
    pixels.flat_map(move |at| (0..units).map(move |unit| at + unit * step..at + unit * step + len))
}

/// The lengths of the parts of `len`, each `part` but for a shorter last one.
#[inline(always)]
fn cut(mut len: usize, part: usize) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let taken = len.min(part);
        len -= taken;
        (taken != 0).then_some(taken)
    })
}

#[inline(always)]
fn after(mut position: Chain, len: usize) -> Chain {
    if len <= position.contiguous() {
        position.advance(len);
    } else {
        position.skip(len);
    }
    position
}

/// Gives `tile` the addresses of its croutons and moves `next` past them, if each is contiguous
/// and aligned.
#[inline(always)]
fn locate(tile: &mut CroutonTile, next: &mut Chain) -> bool {
    let (mut position, count) = (*next, tile.crouton_count());
    tile.croutons = [position.piece().0; 4];
    for crouton in tile.croutons.iter_mut().take(count) {
        let (addr, contiguous) = position.piece();
        if contiguous < CROUTON || !addr.is_multiple_of(TILE_DEPTH) {
            return false;
        }
        position.advance(CROUTON);
        *crouton = addr;
    }
    *next = position;
    true
}

/// Moves a tile as strided copies, which work wherever segments end, and moves `next` past its
/// croutons. It packs if there is `padding`, and else unpacks. The tile's addresses are not used.
///
/// # Safety
/// The tile's croutons are at `next` and its pixels at `pixels`, on the terms of `each_tile`.
#[cold]
unsafe fn by_runs(
    tile: &CroutonTile,
    next: &mut Chain,
    pixels: Chain,
    padding: Option<FillPattern>,
) {
    let size = tile.size();
    let spaced = |unit: usize, step: usize, per_row: usize, row_step: usize| Spacing {
        unit,
        gap: step - unit,
        per_row,
        row_gap: row_step - (per_row - 1) * step - unit,
    };
    for index in 0..tile.crouton_count() {
        if let (Some(padding), true) = (padding, tile.is_padded(index)) {
            // SAFETY: the crouton at `next` is writable.
            unsafe { fill(Strided::new(*next, Spacing::dense(CROUTON)), padding, CROUTON) };
        }
        let (channels, pixel_len) = (tile.channels(index), CROUTON_CHANNELS * size);
        let in_pixels =
            spaced(channels * size, tile.pixel_stride * size, 1, tile.pixel_stride * size);
        let in_crouton = match tile.wide {
            true => spaced(size, 2 * size, channels, 2 * pixel_len),
            false => spaced(channels, pixel_len, tile.columns, CROUTON / CROUTON_ROWS),
        };
        let in_pixels = Spacing { per_row: tile.columns, ..in_pixels };
        let mut row = after(pixels, index * pixel_len);
        for y in 0..tile.rows {
            if y != 0 {
                row = after(row, tile.row_pitch);
            }
            // The even and the odd 16-bit pixels each lie at one stride.
            for parity in 0..size.min(tile.columns) {
                let crouton = after(*next, y * (CROUTON / CROUTON_ROWS) + parity * size);
                let crouton = Strided::new(crouton, in_crouton);
                let pixels = Strided::new(after(row, parity * tile.pixel_stride), in_pixels);
                let count = (tile.columns - parity + size - 1) >> u32::from(tile.wide);
                let (mut dst, mut src) =
                    if padding.is_some() { (crouton, pixels) } else { (pixels, crouton) };
                // SAFETY: these are `count` pixels of the tile, which is accessible on both sides.
                unsafe { copy(&mut dst, &mut src, count * channels * size, false) };
            }
        }
        *next = after(*next, CROUTON);
    }
}

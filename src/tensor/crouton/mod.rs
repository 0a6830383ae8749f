//! NHWC tensors to and from Hexagon's 2 KiB blocks.
#![expect(unsafe_code)]

mod strips;

use core::ops::Range;

use super::fill::fill_pattern;
use super::{Element, ElementType};
use crate::arch::{CROUTON, CROUTON_CHANNELS, CROUTON_ROWS, FillPattern, cut};
use crate::buffer::{RawSpan, Span};
use crate::error::{Error, Result, TensorError};
use crate::hook::Access;
use crate::layout::{Layout, Side};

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
    /// The bytes of all the croutons, at most `isize::MAX`, and no fewer than those of the pixels.
    packed_len: usize,
    /// The bytes between two images, two rows and two pixels. They saturate if there are none.
    pitches: [usize; 3],
    /// Where the first pixel is in its span, and the bytes from there to the end of the last.
    offset: usize,
    extent: usize,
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
        let form = Self {
            element,
            nhwc,
            packed_len,
            pitches: [0; 3],
            offset: 0,
            extent: 0,
            padding: FillPattern(0),
        };
        form.window_of(nhwc, [0; 4])
    }

    /// Takes the pixels from a window in a larger tensor, whose dimensions are `nhwc`. The window
    /// has this form's dimensions, and starts at `origin`.
    ///
    /// # Errors
    /// [`TensorError::WindowOutside`], or [`Error::CroutonOverflow`] if the larger tensor does.
    pub fn window_of(self, nhwc: [usize; 4], origin: [usize; 4]) -> Result<Self> {
        for (axis, ((len, origin), size)) in self.nhwc.into_iter().zip(origin).zip(nhwc).enumerate()
        {
            if len > size || origin > size - len {
                let end = origin.saturating_add(len);
                return Err(TensorError::WindowOutside { axis, end, size }.into());
            }
        }
        let ([n, h, w, c], size) = (nhwc, self.element.size());
        let pixel = c.saturating_mul(size);
        let row = pixel.saturating_mul(w);
        let image = row.saturating_mul(h);
        if image.saturating_mul(n) > isize::MAX as usize {
            return Err(Error::CroutonOverflow {
                pixels: n.saturating_mul(h).saturating_mul(w),
                channels: c,
            });
        }
        let at = |[n, y, x, c]: [usize; 4]| n * image + y * row + x * pixel + c * size;
        let (offset, extent) = match self.packed_len {
            0 => (0, 0),
            _ => (at(origin), at(self.nhwc.map(|len| len - 1)) + size),
        };
        Ok(Self { pitches: [image, row, pixel], offset, extent, ..self })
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

    /// Packs the tensor at the start of `nhwc`, or its window, into
    /// the leading bytes of `croutons`, padding included.
    ///
    /// Both may have any layout. It is quickest when `nhwc` is contiguous, and each crouton is
    /// contiguous and aligned to 128 B, as in a buffer of [`layout`](Self::layout).
    ///
    /// # Errors
    /// [`Error::OutOfBounds`] if either is too short; those of a yielded buffer.
    #[inline]
    pub fn pack(&self, croutons: &mut Span, nhwc: &Span) -> Result<()> {
        self.pack_with(croutons, nhwc, &mut [])
    }

    /// As [`pack`](Self::pack), with a [workspace](super#workspace).
    ///
    /// # Errors
    /// As for that.
    pub fn pack_with(&self, croutons: &mut Span, nhwc: &Span, workspace: &mut [u8]) -> Result<()> {
        nhwc.raw().check(self.offset, self.extent)?;
        croutons.claim(0, self.packed_len)?;
        self.announce_pixels(nhwc.raw(), Access::Read);
        croutons.raw().announce(Access::Write, 0, self.packed_len);
        // SAFETY: both are in bounds, and a mutable borrow excludes `nhwc`.
        unsafe { self.each_strip::<true>(croutons.raw(), nhwc.raw(), workspace) };
        Ok(())
    }

    /// Undoes [`pack`](Self::pack). Padding is dropped.
    ///
    /// # Errors
    /// As for [`pack`](Self::pack).
    #[inline]
    pub fn unpack(&self, nhwc: &mut Span, croutons: &Span) -> Result<()> {
        self.unpack_with(nhwc, croutons, &mut [])
    }

    /// As [`unpack`](Self::unpack), with a [workspace](super#workspace).
    ///
    /// # Errors
    /// As for that.
    pub fn unpack_with(
        &self,
        nhwc: &mut Span,
        croutons: &Span,
        workspace: &mut [u8],
    ) -> Result<()> {
        croutons.raw().check(0, self.packed_len)?;
        // A window with gaps cannot make lost bytes valid.
        if self.is_dense() {
            nhwc.claim(self.offset, self.extent)?;
        } else {
            nhwc.raw().check(self.offset, self.extent)?;
        }
        croutons.raw().announce(Access::ReadPadded, 0, self.packed_len);
        if let Some(hook) = croutons.raw().hook() {
            let addresses =
                |bytes: Range<usize>| croutons.raw().seek(bytes.start).pieces(bytes.len());
            hook.accessed(Access::Read, &mut self.payload().flat_map(addresses));
        }
        self.announce_pixels(nhwc.raw(), Access::Write);
        // SAFETY: both are in bounds, and a mutable borrow excludes `croutons`.
        unsafe { self.each_strip::<false>(croutons.raw(), nhwc.raw(), workspace) };
        Ok(())
    }

    fn is_dense(&self) -> bool {
        self.nhwc.into_iter().fold(self.element.size(), usize::wrapping_mul) == self.extent
    }

    /// Tells the simulator, if there is one, of an access to the window's pixels.
    #[inline(always)]
    fn announce_pixels(&self, nhwc: &RawSpan, access: Access) {
        let Some(hook) = nhwc.hook() else { return };
        if self.is_dense() {
            return nhwc.announce(access, self.offset, self.extent);
        }
        let ([n, h, w, c], [image, row, pixel]) = (self.nhwc, self.pitches);
        let rows = (0..n).flat_map(|n| (0..h).map(move |y| self.offset + n * image + y * row));
        let pixels = rows.flat_map(|start| (0..w).map(move |x| start + x * pixel));
        let len = c * self.element.size();
        hook.accessed(access, &mut pixels.flat_map(|start| nhwc.seek(start).pieces(len)));
    }

    /// The bytes of the croutons that are not padding, as offsets.
    fn payload(&self) -> impl Iterator<Item = Range<usize>> {
        let ([batch, height, width, channels], size) = (self.nhwc, self.element.size());
        let batch = if self.packed_len == 0 { 0 } else { batch };
        let cut = |len, part| cut(len, part).map(|(_, len)| len);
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

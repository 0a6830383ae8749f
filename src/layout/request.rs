//! What a caller asks of a pool.

use core::str::FromStr;

use crate::error::{Error, Result};

/// The shape of a buffer: one or many equal segments, and the rules for placing them.
///
/// Segments are aligned to 128 B, one HVX vector, unless [`align_to`](Self::align_to) says
/// otherwise. Holding a `Layout` proves that its size cannot overflow.
///
/// ```
/// use vtcm::Layout;
///
/// let rows = Layout::segmented(64, 100)?;
/// assert_eq!(rows.capacity(), 6400); // Padding is never capacity.
///
/// let croutons = Layout::segmented(16, 2048)?.align_to(2048)?.zeroed();
/// let gather_table = Layout::flat(1 << 20)?.within(4 << 20)?;
/// # Ok::<(), vtcm::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Layout {
    segments: usize,
    segment_len: usize,
    align: usize,
    /// `segment_len` rounded up to `align`; not rounded for a single segment.
    stride: usize,
    /// `(segments - 1) * stride + segment_len`, at most `isize::MAX`.
    block_len: usize,
    /// A power of two that is at least `segment_len`, or 0 for none.
    boundary: usize,
    zeroed: bool,
}

impl Layout {
    const DEFAULT_ALIGN: usize = 128;

    /// One contiguous run of `len` bytes.
    ///
    /// # Errors
    /// [`Error::EmptyLayout`] or [`Error::LayoutOverflow`].
    #[inline]
    pub const fn flat(len: usize) -> Result<Self> {
        Self::segmented(1, len)
    }

    /// `segments` segments of `segment_len` bytes each, which may lie anywhere.
    ///
    /// # Errors
    /// [`Error::EmptyLayout`] or [`Error::LayoutOverflow`].
    #[inline]
    pub const fn segmented(segments: usize, segment_len: usize) -> Result<Self> {
        match Self::unspaced(segments, segment_len) {
            Ok(unspaced) => unspaced.align_to(Self::DEFAULT_ALIGN),
            refused => refused,
        }
    }

    /// No layout until it is [aligned](Self::align_to).
    #[inline(always)]
    const fn unspaced(segments: usize, segment_len: usize) -> Result<Self> {
        if segments == 0 || segment_len == 0 {
            return Err(Error::EmptyLayout { segments, segment_len });
        }
        Ok(Self {
            segments,
            segment_len,
            align: 1,
            stride: 0,
            block_len: 0,
            boundary: 0,
            zeroed: false,
        })
    }

    /// Aligns every segment's address to `align`, which may be less than the default.
    ///
    /// # Errors
    /// [`Error::NotPowerOfTwo`] or [`Error::LayoutOverflow`].
    #[inline(always)]
    pub const fn align_to(self, align: usize) -> Result<Self> {
        const MAX: usize = isize::MAX as usize;
        let Self { segments, segment_len, .. } = self;
        if !align.is_power_of_two() {
            return Err(Error::NotPowerOfTwo { value: align });
        }
        if segment_len <= MAX {
            let padded = (segment_len + (align - 1)) & !(align - 1);
            let stride = if segments == 1 { segment_len } else { padded };
            let before_last = (segments - 1).saturating_mul(stride);
            if before_last <= MAX - segment_len {
                return Ok(Self { align, stride, block_len: before_last + segment_len, ..self });
            }
        }
        Err(Error::LayoutOverflow { segments, segment_len, align })
    }

    /// Forbids any segment to cross a multiple of `boundary`. An HVX gather or scatter region
    /// must stay within one page.
    ///
    /// In DDR, or if `boundary` is under the pool's granule, the rule is kept by aligning each
    /// segment to the power of two that holds it. That can widen the stride: 24 B segments then lie
    /// 32 B apart.
    ///
    /// # Errors
    /// [`Error::NotPowerOfTwo`] or [`Error::BoundaryTooSmall`].
    #[inline]
    pub const fn within(self, boundary: usize) -> Result<Self> {
        if !boundary.is_power_of_two() {
            return Err(Error::NotPowerOfTwo { value: boundary });
        }
        if boundary < self.segment_len {
            return Err(Error::BoundaryTooSmall { segment_len: self.segment_len, boundary });
        }
        Ok(Self { boundary, ..self })
    }

    /// Asks for zeroed memory. Without it, new VTCM holds unspecified bytes.
    #[inline]
    #[must_use]
    pub const fn zeroed(self) -> Self {
        Self { zeroed: true, ..self }
    }

    /// The number of segments.
    #[inline]
    pub const fn segment_count(&self) -> usize {
        self.segments
    }

    /// The bytes in each segment.
    #[inline]
    pub const fn segment_len(&self) -> usize {
        self.segment_len
    }

    /// The alignment of each segment's address.
    #[inline]
    pub const fn align(&self) -> usize {
        self.align
    }

    /// The bytes that a buffer of this layout holds.
    #[inline]
    pub const fn capacity(&self) -> usize {
        self.segments * self.segment_len
    }

    /// The distance between neighbouring segments of one extent.
    #[inline]
    pub(crate) const fn stride(&self) -> usize {
        self.stride
    }

    /// The bytes from the first segment's start to the last one's end, when all lie in one extent.
    #[inline]
    pub(crate) const fn block_len(&self) -> usize {
        self.block_len
    }

    #[inline]
    pub(crate) const fn boundary(&self) -> Option<usize> {
        if self.boundary == 0 { None } else { Some(self.boundary) }
    }

    #[inline]
    pub(crate) const fn is_zeroed(&self) -> bool {
        self.zeroed
    }

    /// What a buffer has to remember of this, besides its segments' size and number.
    #[inline(always)]
    pub(crate) const fn rules(&self) -> Rules {
        // A boundary of 0 has as many trailing zeros as a `usize` has bits.
        let (align, boundary) = (self.align.trailing_zeros(), self.boundary.trailing_zeros());
        Rules([
            align as u8 | if self.zeroed { Rules::FLAG } else { 0 },
            boundary as u8 | if self.segments > 1 { Rules::FLAG } else { 0 },
        ])
    }

    /// The same segments with the boundary kept by alignment alone, at the price of some padding:
    /// a segment aligned to a power of two that holds it crosses no larger one.
    #[inline]
    pub(crate) fn without_boundary(self) -> Result<Self> {
        if self.boundary == 0 {
            return Ok(self);
        }
        let enclosing = self.segment_len.checked_next_power_of_two().unwrap_or(self.boundary);
        Self { boundary: 0, ..self }.align_to(self.align.max(enclosing))
    }
}

/// The rules of a [`Layout`], small enough to fit in the padding of a buffer's handle.
///
/// The first byte has the logarithm of the alignment, and the flag for zeroed memory. The second
/// has that of the boundary, and the flag for a buffer that has had several segments.
#[derive(Clone, Copy)]
pub(crate) struct Rules([u8; 2]);

impl Rules {
    /// For memory that is not a whole buffer.
    pub(crate) const NONE: Self = Self([0, usize::BITS as u8]);
    const FLAG: u8 = 0x80;

    /// The alignment of each segment's address.
    #[inline(always)]
    pub(crate) fn align(self) -> usize {
        1_usize.wrapping_shl((self.0[0] & !Self::FLAG).into())
    }

    /// The power of two that no segment crosses a multiple of, or 0.
    #[inline(always)]
    pub(crate) fn boundary(self) -> usize {
        1_usize.checked_shl((self.0[1] & !Self::FLAG).into()).unwrap_or(0)
    }

    #[inline(always)]
    pub(crate) fn is_zeroed(self) -> bool {
        self.0[0] & Self::FLAG != 0
    }

    /// Whether the buffer has ever had several segments.
    pub(crate) fn is_segmented(self) -> bool {
        self.0[1] & Self::FLAG != 0
    }

    #[inline(always)]
    pub(crate) fn segmented(self) -> Self {
        Self([self.0[0], self.0[1] | Self::FLAG])
    }

    /// A layout of these segments that keeps the rules.
    #[inline(always)]
    pub(crate) fn layout(self, segments: usize, segment_len: usize) -> Result<Layout> {
        let layout =
            Layout { zeroed: self.is_zeroed(), ..Layout::unspaced(segments, segment_len)? };
        let layout = layout.align_to(self.align())?;
        match self.boundary() {
            0 => Ok(layout),
            boundary => layout.within(boundary),
        }
    }
}

/// The kind of memory that a buffer lives in.
///
/// It parses from TVM's spellings:
///
/// ```
/// use vtcm::Scope;
///
/// assert_eq!("global.vtcm".parse(), Ok(Scope::Vtcm));
/// assert_eq!("global".parse(), Ok(Scope::Ddr));
/// assert_eq!("".parse(), Ok(Scope::default()));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Scope {
    /// Cached main memory: `global`, `global.ddr`, or no scope at all.
    #[default]
    Ddr,
    /// The scratchpad that a pool manages: `global.vtcm`.
    Vtcm,
}

impl FromStr for Scope {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "" | "global" | "global.ddr" => Ok(Self::Ddr),
            "global.vtcm" => Ok(Self::Vtcm),
            _ => Err(Error::UnknownScope),
        }
    }
}

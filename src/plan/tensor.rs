//! What is to be placed.

use core::ops::Range;

use crate::error::{Error, Result};

/// A size and a lifetime. A tensor is named by its index in the slice that is planned.
///
/// Its values are checked when it is planned, so tables of tensors can be constants.
///
/// ```
/// use vtcm::plan::Tensor;
///
/// const INPUT: Tensor = Tensor::new(0..1, 490).pin_at(0);
/// const TILES: Tensor = Tensor::new(0..2, 8000).align_to(2048);
/// assert_eq!((INPUT.footprint(), TILES.footprint()), (512, 8192));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Tensor {
    lower: usize,
    upper: usize,
    size: usize,
    align: usize,
    pad: usize,
    pin: Option<usize>,
    donor: Option<usize>,
}

impl Tensor {
    const DEFAULT_ALIGN: usize = 128;

    /// `size` bytes that are alive during `steps`, aligned and padded to 128 B. A size of 0 takes
    /// no space.
    pub const fn new(steps: Range<usize>, size: usize) -> Self {
        let align = Self::DEFAULT_ALIGN;
        Self {
            lower: steps.start,
            upper: steps.end,
            size,
            align,
            pad: align,
            pin: None,
            donor: None,
        }
    }

    /// Makes both its offset and its [footprint](Self::footprint) multiples of `align`, which need
    /// not be a power of two.
    #[must_use]
    pub const fn align_to(self, align: usize) -> Self {
        Self { align, pad: align, ..self }
    }

    /// Makes its footprint a multiple of `pad` instead. Call it after [`align_to`](Self::align_to)
    /// to let other tensors start in the tail of a widely aligned one.
    #[must_use]
    pub const fn pad_to(self, pad: usize) -> Self {
        Self { pad, ..self }
    }

    /// Fixes its offset, which must be aligned.
    #[must_use]
    pub const fn pin_at(self, offset: usize) -> Self {
        Self { pin: Some(offset), ..self }
    }

    /// Gives it the bytes of the tensor at index `donor`, as an element-wise operator or a reshape
    /// can. Its first step must be the donor's last, and the two must agree in size, padding,
    /// alignment and pin.
    #[must_use]
    pub const fn in_place_of(self, donor: usize) -> Self {
        Self { donor: Some(donor), ..self }
    }

    /// The index of the tensor whose bytes it takes, if it has one.
    pub const fn donor(&self) -> Option<usize> {
        self.donor
    }

    /// The steps at which it is alive.
    pub const fn steps(&self) -> Range<usize> {
        self.lower..self.upper
    }

    /// Its bytes.
    pub const fn size(&self) -> usize {
        self.size
    }

    /// What its offset is a multiple of.
    pub const fn align(&self) -> usize {
        self.align
    }

    /// Its fixed offset, if it has one.
    pub const fn pin(&self) -> Option<usize> {
        self.pin
    }

    /// The bytes that it keeps from other tensors: its size, padded. `usize::MAX` if that
    /// overflows or the padding is zero.
    pub const fn footprint(&self) -> usize {
        match self.size.checked_next_multiple_of(self.pad) {
            Some(footprint) => footprint,
            None => usize::MAX,
        }
    }

    /// Checks this tensor alone, as the one at index `tensor` and placed at `offset`.
    pub(super) fn validate(&self, tensor: usize, offset: usize) -> Result<()> {
        let Self { lower, upper, align, .. } = *self;
        if upper <= lower {
            return Err(Error::EmptyLifetime { tensor, lower, upper });
        }
        if align == 0 || self.pad == 0 {
            return Err(Error::ZeroAlignment { tensor });
        }
        if !offset.is_multiple_of(align) {
            return Err(Error::MisalignedOffset { tensor, offset, align });
        }
        if isize::try_from(offset.saturating_add(self.footprint())).is_err() {
            return Err(Error::PlanOverflow { tensor });
        }
        Ok(())
    }
}

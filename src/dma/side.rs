//! Checks one side of a copy, and finds its addresses.

use core::ops::{Deref, Range};

use super::lent::Loan;
use super::schedule::{Scheduler, sign};
use crate::buffer::{Chain, Operand, Span};
use crate::element::ElementType;
use crate::error::{DmaError, Error, Result};
use crate::layout::{Grid, Shape, Side, Strided};

/// Where the short path finds one side.
///
/// Its checks are bits to OR together. Hexagon does four such operations in a packet, and the
/// compiler would make a packet of each comparison.
#[derive(Clone, Copy)]
pub(super) struct Located {
    pub(super) addr: usize,
    /// From the first byte to the end of the last.
    pub(super) len: usize,
    /// Zero if every check passed. If not, the other fields mean nothing.
    pub(super) faults: usize,
}

/// The bytes of an operand's stream after the first `skipped`.
#[derive(Clone, Copy)]
pub(super) struct Selection<'loan, B> {
    pub(super) operand: Operand<B>,
    pub(super) skipped: usize,
    /// Whether the caller chose the operand's element type.
    is_typed: bool,
    pub(super) loan: Option<&'loan Loan<'loan>>,
}

impl<'loan, B: Deref<Target = Span>> Selection<'loan, B> {
    #[inline(always)]
    pub(super) fn new(
        operand: Operand<B>,
        is_typed: bool,
        loan: Option<&'loan Loan<'loan>>,
    ) -> Self {
        Self { operand, skipped: 0, is_typed, loan }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.operand.raw().grid.byte_len().saturating_sub(self.skipped)
    }

    #[inline(always)]
    pub(super) fn element_type(&self) -> Option<ElementType> {
        self.is_typed.then_some(self.operand.raw().grid.element)
    }

    #[inline(always)]
    pub(super) fn is_cached(&self) -> bool {
        self.operand.raw().span.is_cached()
    }

    /// The address of the span's first byte, which tells what memory it is in.
    #[inline(always)]
    pub(super) fn base(&self) -> usize {
        self.operand.raw().span.start().addr()
    }

    /// Whether the simulator, if there is one, hears of the CPU's accesses to these bytes.
    #[inline(always)]
    pub(super) fn is_watched(&self) -> bool {
        self.operand.raw().span.hook().is_some()
    }

    #[inline(always)]
    fn foreign(&self, scheduler: &Scheduler<'_>) -> usize {
        self.loan.map_or(0, |loan| loan.distance_to(scheduler))
    }

    #[inline(always)]
    fn unordered(&self) -> usize {
        usize::from(!self.operand.raw().grid.is_ordered)
    }

    /// The next `len` bytes, if there are some and they are adjacent, valid and in the span's first
    /// piece.
    #[inline(always)]
    pub(super) fn flat(&self, scheduler: &Scheduler<'_>, len: usize) -> Located {
        let (raw, skipped) = (self.operand.raw(), self.skipped);
        let (limit, end) = (
            raw.span.direct_len().min(raw.grid.offset + raw.grid.extent),
            raw.grid.offset.wrapping_add(skipped).wrapping_add(len),
        );
        // No span reaches the sign bit, and no sum wraps until a term has it.
        let outside = sign(
            limit.wrapping_sub(end)
                | skipped
                | len.wrapping_sub(1)
                | skipped.wrapping_add(len)
                | end,
        );
        let addr = raw.span.start().addr().wrapping_add(end).wrapping_sub(len);
        Located {
            addr,
            len,
            faults: outside
                | (raw.grid.byte_len() ^ raw.grid.extent)
                | self.unordered()
                | self.foreign(scheduler),
        }
    }

    /// The extent of the rows, if `len` is all of them, each is adjacent bytes, and all are valid and
    /// in the span's first piece.
    #[inline(always)]
    pub(super) fn rows(&self, scheduler: &Scheduler<'_>, len: usize) -> Located {
        let (span, grid) = (self.operand.raw().span, self.operand.raw().grid);
        let outside = sign(span.direct_len().wrapping_sub(grid.offset + grid.extent));
        let is_mappable = u32::try_from(grid.extent).is_ok();
        let not_a_block = (grid.stride ^ grid.element.size()) | usize::from(!is_mappable);
        let faults = outside
            | not_a_block
            | self.unordered()
            | self.skipped
            | (len ^ grid.byte_len())
            | self.foreign(scheduler);
        Located { addr: span.start().addr().wrapping_add(grid.offset), len: grid.extent, faults }
    }

    /// Checks all that a copy of `len` bytes needs of this side, and gives its stream, and
    /// addresses that hold those bytes: every address, if they are not in one piece.
    #[inline(always)]
    pub(super) fn stream(
        &self,
        scheduler: &Scheduler<'_>,
        len: usize,
        overwrites: bool,
    ) -> Result<(Strided<Chain>, Range<usize>)> {
        if self.foreign(scheduler) != 0 {
            return Err(DmaError::OtherEngine.into());
        }
        let (raw, skipped) = (self.operand.raw(), self.skipped);
        if let Grid { is_ordered: false, columns, stride, pitch, .. } = *raw.grid {
            return Err(DmaError::UnorderedSource { columns, stride, pitch }.into());
        }
        let capacity = raw.grid.byte_len();
        if skipped > capacity || len > capacity - skipped {
            return Err(Error::OutOfBounds { offset: skipped, len, capacity });
        }
        raw.check(skipped, len, overwrites)?;
        let reach = if raw.grid.is_dense() { len } else { raw.grid.extent };
        if u32::try_from(reach).is_err() {
            return Err(DmaError::Unmappable { len: reach }.into());
        }
        let (start, further) = if raw.grid.is_dense() { (skipped, 0) } else { (0, skipped) };
        let start = raw.span.seek(raw.grid.offset + start);
        let hull = if reach <= start.contiguous() {
            start.addr()..start.addr() + reach
        } else {
            0..usize::MAX
        };
        let side = Strided::new(start, raw.grid.spacing());
        Ok((if further == 0 { side } else { skipped_by(side, further) }, hull))
    }

    /// The elements of `shape`, from the first byte of the span that is not skipped.
    #[inline(always)]
    pub(super) fn shaped(self, element: ElementType, shape: Shape) -> Result<Self> {
        let (skipped, own) = (self.skipped, self.operand.raw().grid);
        if skipped != 0 && (own.offset != 0 || !own.is_dense()) {
            return Err(DmaError::ShapedTwice { skipped }.into());
        }
        Ok(Self::new(self.operand.reshaped(skipped, element, shape)?, true, self.loan))
    }

    /// The elements of `grid`, laid over these bytes.
    #[inline(always)]
    pub(super) fn overlaid(self, grid: Grid) -> Result<Self> {
        let own = *self.operand.raw().grid;
        if !own.is_dense() {
            return Err(DmaError::StridedSide { len: own.byte_len(), extent: own.extent }.into());
        }
        let (offset, capacity) = (self.skipped.saturating_add(grid.offset), own.extent);
        if offset > capacity || grid.extent > capacity - offset {
            return Err(Error::OutOfBounds { offset, len: grid.extent, capacity });
        }
        let operand = self.operand.narrowed(Grid { offset: own.offset + offset, ..grid });
        Ok(Self::new(operand, false, self.loan))
    }
}

/// Takes the side by value, so that only this rare path needs it in memory.
#[cold]
fn skipped_by(mut side: Strided<Chain>, len: usize) -> Strided<Chain> {
    side.skip(len);
    side
}

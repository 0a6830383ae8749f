//! One side of a tensor transfer or of a DMA copy: some elements of a borrowed span.

use core::ops::{Deref, DerefMut};

use super::{Chain, RawSpan, Span, View, ViewMut};
use crate::element::{Element, ElementType};
use crate::error::{Error, Result};
use crate::hook::Access;
use crate::layout::{Grid, Shape, Side, Strided};

/// A span to read. A reference is cheaper to pass on than a view, but a slice has no span to
/// refer to.
#[derive(Clone, Copy)]
pub(crate) enum Readable<'a> {
    Span(&'a Span),
    View(View<'a>),
}

/// A span to write. One that may have lost bytes is kept by reference, so that a write can tell
/// it that they are valid again.
pub(crate) enum Writable<'a> {
    Span(&'a mut Span),
    View(ViewMut<'a>),
}

/// The elements of `grid` in `bytes`, which is [`Readable`] or [`Writable`].
///
/// Its stream is the elements' bytes, row after row. Holding one proves that the grid is within the
/// span, and not that those bytes are valid.
#[derive(Clone, Copy)]
pub(crate) struct Operand<B> {
    bytes: B,
    grid: Grid,
}

impl<B: Deref<Target = Span>> Operand<B> {
    /// Every byte of the span.
    #[inline(always)]
    pub(crate) fn whole(bytes: B) -> Self {
        Self { grid: Grid::dense(ElementType::U8, bytes.len()), bytes }
    }

    #[inline(always)]
    pub(crate) fn new(bytes: B, element: ElementType, shape: Shape) -> Result<Self> {
        Ok(Self { grid: Grid::new(element, shape, bytes.len())?, bytes })
    }

    /// Other elements of the same span, after its first `skipped` bytes.
    #[inline(always)]
    pub(crate) fn reshaped(
        self,
        skipped: usize,
        element: ElementType,
        shape: Shape,
    ) -> Result<Self> {
        let (grid, capacity) = (Grid::new(element, shape, self.bytes.len())?, self.bytes.len());
        let offset = grid.offset.saturating_add(skipped);
        if offset > capacity - grid.extent {
            return Err(Error::OutOfBounds { offset, len: grid.extent, capacity });
        }
        Ok(Self { grid: Grid { offset, ..grid }, ..self })
    }

    /// The elements of `grid`, which lies within this one's extent.
    #[inline(always)]
    pub(crate) fn narrowed(self, grid: Grid) -> Self {
        debug_assert!(grid.offset + grid.extent <= self.grid.offset + self.grid.extent);
        Self { grid, ..self }
    }

    #[inline(always)]
    pub(crate) fn borrow(&self) -> Operand<Readable<'_>> {
        Operand { bytes: Readable::Span(&self.bytes), grid: self.grid }
    }

    /// The span and the grid, without the borrow.
    #[inline(always)]
    pub(crate) fn raw(&self) -> RawOperand<'_> {
        RawOperand { span: self.bytes.raw(), grid: &self.grid }
    }
}

impl<'a> Operand<Readable<'a>> {
    /// As [`new`](Self::new), but the grid may be unordered, and its bytes must be valid.
    #[inline(always)]
    pub(crate) fn source(bytes: Readable<'a>, element: ElementType, shape: Shape) -> Result<Self> {
        let span = bytes.by_value();
        let grid = Grid::source(element, shape, span.len())?;
        span.check(grid.offset, grid.extent)?;
        Ok(Self { bytes, grid })
    }

    /// A copy of what [`raw`](Self::raw) refers to.
    #[inline(always)]
    pub(crate) fn parts(&self) -> (RawSpan, Grid) {
        (self.bytes.by_value(), self.grid)
    }

    #[inline(always)]
    pub(crate) fn of_slice<T: Element>(slice: &'a [T]) -> Self {
        let bytes = Readable::View(bytemuck::must_cast_slice::<T, u8>(slice).into());
        Self { bytes, grid: Grid::dense(T::TYPE, slice.len()) }
    }
}

impl<'a> Operand<Writable<'a>> {
    #[inline(always)]
    pub(crate) fn of_mut_slice<T: Element>(slice: &'a mut [T]) -> Self {
        let grid = Grid::dense(T::TYPE, slice.len());
        Self { bytes: Writable::View(bytemuck::must_cast_slice_mut::<T, u8>(slice).into()), grid }
    }

    /// Checks that the `len` bytes at `offset` of the stream, which are within it, may be
    /// overwritten, and counts them as valid. Call it last, and then write them all.
    ///
    /// Elements with gaps between them cannot make lost bytes valid.
    #[inline(always)]
    pub(crate) fn claim(&mut self, offset: usize, len: usize) -> Result<()> {
        if self.grid.is_dense() {
            self.bytes.claim(self.grid.offset + offset, len)
        } else {
            self.raw().check_all()
        }
    }
}

/// Describes an operand, without giving access to it.
#[derive(Clone, Copy)]
pub(crate) struct RawOperand<'a> {
    /// Holds `grid`.
    pub(crate) span: &'a RawSpan,
    pub(crate) grid: &'a Grid,
}

impl<'a> RawOperand<'a> {
    /// Other elements of the same span.
    #[inline(always)]
    pub(crate) fn with(self, grid: &'a Grid) -> Self {
        Self { grid, ..self }
    }

    /// The position of the first element.
    #[inline(always)]
    pub(crate) fn start(self) -> Chain {
        self.span.seek(self.grid.offset)
    }

    /// Checks that any of the elements may be read, or written in any order.
    #[inline(always)]
    pub(crate) fn check_all(self) -> Result<()> {
        self.span.check(self.grid.offset, self.grid.extent)
    }

    /// Checks that the `len` bytes at `offset` of the stream, which are within it, may be read, or
    /// if `overwrites`, that [`Operand::claim`] would succeed.
    #[inline(always)]
    pub(crate) fn check(self, offset: usize, len: usize, overwrites: bool) -> Result<()> {
        match (self.grid.is_dense(), overwrites) {
            (true, true) => self.span.check_overwrite(self.grid.offset + offset, len),
            (true, false) => self.span.check(self.grid.offset + offset, len),
            (false, _) => self.check_all(),
        }
    }

    /// The address of the first element, if there is one, and all lie in one piece of memory.
    #[inline(always)]
    pub(crate) fn addr(self) -> Option<usize> {
        let Grid { offset, extent, .. } = *self.grid;
        self.span.direct(offset, extent).or_else(|| {
            let start = self.span.seek(offset);
            (extent.wrapping_sub(1) < start.contiguous()).then(|| start.addr())
        })
    }

    /// The start of the stream, of a grid that is ordered.
    #[inline(always)]
    pub(crate) fn side(self) -> Strided<Chain> {
        Strided::new(self.start(), self.grid.spacing())
    }

    /// The stream of the row at `index`, which exists and is not empty.
    #[inline]
    pub(crate) fn row_side(self, index: usize) -> Strided<Chain> {
        self.with(&self.grid.row(index)).side()
    }

    /// Tells the simulator, if there is one, of an access to the first `len` bytes of the stream.
    #[inline(always)]
    pub(crate) fn announce(self, access: Access, len: usize) {
        if let Some(hook) = self.span.hook() {
            hook.accessed(access, &mut self.side().pieces(len));
        }
    }

    /// [`announce`](Self::announce) for a read of every element, of any grid.
    #[inline(always)]
    pub(crate) fn announce_read(self) {
        if self.grid.is_ordered {
            self.announce(Access::Read, self.grid.byte_len());
        } else {
            self.announce_rows(Access::Read, 0..self.grid.rows);
        }
    }

    /// [`announce`](Self::announce) for some rows, which exist and are not empty.
    #[inline(always)]
    pub(crate) fn announce_rows(self, access: Access, rows: impl Iterator<Item = usize>) {
        if let Some(hook) = self.span.hook() {
            let len = self.grid.row(0).byte_len();
            hook.accessed(access, &mut rows.flat_map(|row| self.row_side(row).pieces(len)));
        }
    }
}

impl Readable<'_> {
    /// Unlike a reference, which may point into `self`, this lets `self` stay in registers.
    #[inline(always)]
    fn by_value(self) -> RawSpan {
        match self {
            Self::Span(span) => *span.raw(),
            Self::View(view) => *view.raw(),
        }
    }
}

impl Deref for Readable<'_> {
    type Target = Span;

    #[inline(always)]
    fn deref(&self) -> &Span {
        match self {
            Self::Span(span) => span,
            Self::View(view) => view,
        }
    }
}

impl Deref for Writable<'_> {
    type Target = Span;

    #[inline(always)]
    fn deref(&self) -> &Span {
        match self {
            Self::Span(span) => span,
            Self::View(view) => view,
        }
    }
}

impl DerefMut for Writable<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Span {
        match self {
            Self::Span(span) => span,
            Self::View(view) => view,
        }
    }
}

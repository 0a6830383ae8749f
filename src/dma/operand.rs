//! The two sides of a copy.

use core::fmt;
use core::marker::PhantomData;

use super::lent::Loan;
use super::schedule::Scheduler;
use super::{Lendable, Lent};
use crate::buffer::{Buffer, Chain, RawSpan, Span, View, ViewMut};
use crate::error::{DmaError, Error, Result};
use crate::hook::Access;
use crate::layout::{Side, Strided};
use crate::pool::Lock;
use crate::tensor::{ElementType, Grid, Shape, Tensor, TensorMut};

/// Which bytes of a span a copy uses: those of `grid`, after the first `skipped`.
#[derive(Clone, Copy)]
struct Region<'loan> {
    /// Holds `grid`.
    raw: RawSpan,
    grid: Grid,
    /// Whether the caller chose `grid`'s element type.
    is_typed: bool,
    skipped: usize,
    loan: Option<&'loan Loan<'loan>>,
}

impl<'loan> Region<'loan> {
    fn new(span: &Span, loan: Option<&'loan Loan<'loan>>) -> Self {
        let grid = Grid::dense(ElementType::U8, span.len());
        Self { raw: *span.raw(), grid, is_typed: false, skipped: 0, loan }
    }

    /// Checks all that a copy of `len` bytes needs of this side, and changes nothing.
    fn side(self, scheduler: &Scheduler<'_>, len: usize, writes: bool) -> Result<Strided<Chain>> {
        let Self { mut raw, grid, skipped, loan, .. } = self;
        if loan.is_some_and(|loan| !loan.is_to(scheduler)) {
            return Err(DmaError::OtherEngine.into());
        }
        let capacity = grid.byte_len();
        if skipped > capacity || len > capacity - skipped {
            return Err(Error::OutOfBounds { offset: skipped, len, capacity });
        }
        let (start, reach) =
            if grid.is_dense() { (grid.offset + skipped, len) } else { (grid.offset, grid.extent) };
        if writes && grid.is_dense() { raw.claim(start, reach) } else { raw.check(start, reach) }?;
        if u32::try_from(reach).is_err() {
            return Err(DmaError::Unmappable { len: reach }.into());
        }
        let mut side = Strided::new(raw.seek(grid.offset), grid.pattern());
        side.skip(skipped);
        Ok(side)
    }
}

/// What a copy reads: a slice, buffer, span, view or [`Tensor`] that is borrowed for `'env`, or
/// [`Lent`] memory. A tensor gives the bytes of its elements: DMA converts nothing, and refuses
/// two tensors of different types.
///
/// [`Queue::copy`](super::Queue::copy) converts those itself. Name this type to pick bytes:
///
/// ```
/// # use vtcm::dma::{Descriptor, Dma, Engine, Source};
/// # let mut ring = [Descriptor::EMPTY; 4];
/// # let mut dma = Dma::new(Engine::software(), &mut ring)?;
/// use vtcm::tensor::{ElementType, Shape};
///
/// let (matrix, mut tile) = (*b"abcdefghijklmnop", [0; 4]);
/// let middle = Shape::matrix(2, 2).with_pitch(4).with_offset(5);
/// let source = Source::from(&matrix).shaped(ElementType::U8, middle)?;
/// dma.scope(|queue| queue.copy(&mut tile, source, 4))?;
/// assert_eq!(&tile, b"fgjk");
/// # Ok::<(), vtcm::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Source<'loan, 'env> {
    region: Region<'loan>,
    env: PhantomData<&'env [u8]>,
}

/// What a copy writes: as a [`Source`], but borrowed mutably.
pub struct Target<'loan, 'env> {
    region: Region<'loan>,
    owner: Owner<'loan, 'env>,
}

/// The span to tell that its lost bytes are written again.
enum Owner<'loan, 'env> {
    Lent(&'loan mut Span),
    Borrowed(&'env mut Span),
    /// A view has no lost bytes.
    View,
}

macro_rules! selectors {
    () => {
        /// Leaves out the next `offset` of its bytes.
        #[must_use]
        pub fn at(mut self, offset: usize) -> Self {
            self.region.skipped = self.region.skipped.saturating_add(offset);
            self
        }

        /// Takes the elements of `shape` from the memory, in place of any earlier choice. This
        /// gives a strided view of [`Lent`] memory without waiting for it.
        ///
        /// # Errors
        /// Those of [`TensorMut::new`].
        pub fn shaped(mut self, element: ElementType, shape: Shape) -> Result<Self> {
            self.region.grid = Grid::new(element, shape, self.region.raw.len())?;
            (self.region.is_typed, self.region.skipped) = (true, 0);
            Ok(self)
        }

        pub(super) fn element_type(&self) -> Option<ElementType> {
            self.region.is_typed.then_some(self.region.grid.element)
        }

        pub(super) fn is_watched(&self) -> bool {
            self.region.raw.hook().is_some()
        }

        pub(super) fn is_cached(&self) -> bool {
            self.region.raw.is_cached()
        }
    };
}

impl Source<'_, '_> {
    selectors!();

    pub(super) fn side(&self, scheduler: &Scheduler<'_>, len: usize) -> Result<Strided<Chain>> {
        self.region.side(scheduler, len, false)
    }

    /// Records that request `ticket` reads the bytes.
    pub(super) fn commit(&self, ticket: u64) {
        self.region.loan.inspect(|loan| loan.extend(ticket));
    }
}

impl Target<'_, '_> {
    selectors!();

    pub(super) fn side(&self, scheduler: &Scheduler<'_>, len: usize) -> Result<Strided<Chain>> {
        self.region.side(scheduler, len, true)
    }

    /// Records that request `ticket` writes the `len` bytes that `side` accepted.
    pub(super) fn commit(&mut self, ticket: u64, len: usize) {
        self.region.loan.inspect(|loan| loan.extend(ticket));
        // A grid with gaps was all valid already, so for it this changes nothing.
        let start = self.region.grid.offset + self.region.skipped;
        match &mut self.owner {
            Owner::Lent(span) => _ = span.claim(start, len),
            Owner::Borrowed(span) => _ = span.claim(start, len),
            Owner::View => {}
        }
    }

    /// Tells a simulated pool that an engine which it cannot see will write here.
    pub(super) fn expose(&self) {
        self.region.raw.announce(Access::Expose, 0, self.region.raw.len());
    }
}

impl<'env> From<View<'env>> for Source<'_, 'env> {
    fn from(view: View<'env>) -> Self {
        Self { region: Region::new(&view, None), env: PhantomData }
    }
}

impl<'env> From<ViewMut<'env>> for Target<'_, 'env> {
    fn from(view: ViewMut<'env>) -> Self {
        Self { region: Region::new(&view, None), owner: Owner::View }
    }
}

impl<'env> From<Tensor<'env>> for Source<'_, 'env> {
    fn from(tensor: Tensor<'env>) -> Self {
        let (view, grid) = tensor.into_parts();
        Self {
            region: Region { grid, is_typed: true, ..Region::new(&view, None) },
            env: PhantomData,
        }
    }
}

impl<'env> From<TensorMut<'env>> for Target<'_, 'env> {
    fn from(tensor: TensorMut<'env>) -> Self {
        let (mut target, grid) = tensor.into_parts(Self::from, Self::from);
        (target.region.grid, target.region.is_typed) = (grid, true);
        target
    }
}

impl<'loan, T: Lendable> From<&'loan Lent<'_, T>> for Source<'loan, '_> {
    fn from(lent: &'loan Lent<'_, T>) -> Self {
        Self { region: Region::new(lent.memory.span(), Some(&lent.loan)), env: PhantomData }
    }
}

impl<'loan, T: Lendable> From<&'loan mut Lent<'_, T>> for Target<'loan, '_> {
    fn from(lent: &'loan mut Lent<'_, T>) -> Self {
        let span = lent.memory.span_mut();
        Self { region: Region::new(span, Some(&lent.loan)), owner: Owner::Lent(span) }
    }
}

macro_rules! from_spans {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<'env, $($generics)*> From<&'env $type> for Source<'_, 'env> {
            fn from(span: &'env $type) -> Self {
                Self { region: Region::new(span, None), env: PhantomData }
            }
        }

        impl<'env, $($generics)*> From<&'env mut $type> for Target<'_, 'env> {
            fn from(span: &'env mut $type) -> Self {
                Self { region: Region::new(span, None), owner: Owner::Borrowed(span) }
            }
        }
    )+};
}

from_spans!([] Span, [] ViewMut<'_>, [L: Lock] Buffer<'_, L>);

macro_rules! from_slices {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<'env, $($generics)*> From<&'env $type> for Source<'_, 'env> {
            fn from(bytes: &'env $type) -> Self {
                View::from(&bytes[..]).into()
            }
        }

        impl<'env, $($generics)*> From<&'env mut $type> for Target<'_, 'env> {
            fn from(bytes: &'env mut $type) -> Self {
                ViewMut::from(&mut bytes[..]).into()
            }
        }
    )+};
}

from_slices!([][u8], [const N: usize] [u8; N]);

impl fmt::Debug for Region<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} B of {:?}",
            self.grid.byte_len().saturating_sub(self.skipped),
            self.raw.scope()
        )
    }
}

impl fmt::Debug for Source<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.region).finish()
    }
}

impl fmt::Debug for Target<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Target").field(&self.region).finish()
    }
}

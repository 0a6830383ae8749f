//! A copy that is described and checked once, and queued many times.
#![expect(unsafe_code)]

use super::coherence::is_in_ddr;
use super::ring::Flags;
use super::submit::mismatch;
use super::{Format, IntoSource, IntoTarget, Queue, Source, Target, Ticket};
use crate::arch::descriptor::Geometry;
use crate::buffer::Span;
use crate::element::ElementType;
use crate::error::{Error, Result};
use crate::layout::{Flat, Grid, Runs, Shape, Strided};
use crate::rows::Run;

/// The shapes of a copy, checked and encoded once. [`Queue::repeat`] then queues it between any
/// memory, at any offsets, for about the cost of a hand-written ring.
///
/// ```
/// # use vtcm::dma::{Descriptor, Dma, Engine, Source, Transfer};
/// # use vtcm::tensor::{ElementType, Shape};
/// # let mut ring = [Descriptor::EMPTY; 4];
/// # let mut dma = Dma::new(Engine::software(), &mut ring)?;
/// let (matrix, mut tiles) = (*b"abcdefgh", [[0_u8; 4]; 2]);
/// let square = Shape::matrix(2, 2);
/// let load = Transfer::new(ElementType::U8, square, square.with_pitch(4))?;
/// dma.scope(|queue| {
///     for (tile, column) in tiles.iter_mut().zip([0, 2]) {
///         queue.repeat(&load, tile, Source::from(&matrix).at(column))?;
///     }
///     Ok(())
/// })?;
/// assert_eq!(tiles, [*b"abef", *b"cdgh"]);
/// # Ok::<(), vtcm::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(C, align(8))] // So that the short path loads its fields in pairs.
pub struct Transfer {
    /// The whole copy, with offsets for addresses, if it is one descriptor.
    run: Run,
    geometry: Geometry,
    /// How far the run reaches in each side. 0, which no side has room for, if there is no such run.
    dst_reach: usize,
    src_reach: usize,
    /// `NARROW` if it takes the wide form.
    unfit: Flags,
    dst: Grid,
    src: Grid,
}

impl Transfer {
    /// Describes a copy of all of `src` to the leading elements of `dst`.
    ///
    /// # Errors
    /// [`Error::ShapeOverflow`], [`Error::ShapeOverlaps`] or [`Error::TooManyElements`].
    pub fn new(element: ElementType, dst: Shape, src: Shape) -> Result<Self> {
        let [dst, src] = grids(element, &[dst, src])?;
        let side = |grid: &Grid| Strided::new(Flat(grid.offset), grid.spacing());
        let mut runs = Runs::new(side(&src), side(&dst), src.byte_len());
        let (dst_reach, src_reach) = (dst.offset + dst.extent, src.offset + src.extent);
        let is_mappable = u32::try_from(dst.extent | src.extent).is_ok();
        let only =
            runs.next().filter(|run| runs.is_empty() && is_mappable && Format::Wide.holds(run));
        let (run, dst_reach, src_reach) =
            only.map_or((Run::flat(0, 0, 1), 0, 0), |run| (run, dst_reach, src_reach));
        let is_wide = !Format::Narrow.holds(&run);
        let geometry = Geometry::new(&run, if is_wide { Format::Wide } else { Format::Narrow });
        let unfit = if is_wide { Flags::NARROW } else { Flags::empty() };
        Ok(Self { dst, src, run, geometry, dst_reach, src_reach, unfit })
    }
}

/// Checks the shapes of a copy's destination and source.
#[inline(never)]
fn grids(element: ElementType, [dst, src]: &[Shape; 2]) -> Result<[Grid; 2]> {
    #[inline(never)]
    fn grid(element: ElementType, shape: &Shape) -> Result<Grid> {
        Grid::new(element, *shape, isize::MAX as usize)
    }
    let (dst, src) = (grid(element, dst)?, grid(element, src)?);
    if src.len() > dst.len() {
        return Err(Error::TooManyElements { elements: src.len(), capacity: dst.len() });
    }
    Ok([dst, src])
}

impl<'env> Queue<'_, 'env> {
    /// Queues `transfer` from `src` to `dst`, as [`copy`](Self::copy) does. Its shapes start at the
    /// first byte of each side, which [`Source::at`] and [`Target::at`] move.
    ///
    /// # Errors
    /// Those of `copy`, or [`DmaError::StridedSide`](super::DmaError::StridedSide).
    #[inline(always)]
    pub fn repeat<'d, 's>(
        self,
        transfer: &Transfer,
        dst: impl IntoTarget<'d, 'env>,
        src: impl IntoSource<'s, 'env>,
    ) -> Result<Ticket> {
        let (dst, src) = (dst.into_target(), src.into_source());
        match self.repeat_short(transfer, &dst, &src) {
            Some(ticket) => Ok(ticket),
            None => self.repeat_runs(transfer, (dst, src)),
        }
    }

    /// Queues `transfer` if it is one descriptor, and nothing is in the way.
    #[inline(always)]
    fn repeat_short(
        self,
        transfer: &Transfer,
        dst: &Target<'_, 'env>,
        src: &Source<'_, 'env>,
    ) -> Option<Ticket> {
        let scheduler = self.scheduler;
        let mut to = dst.bytes.flat(scheduler, transfer.dst_reach);
        let from = src.bytes.flat(scheduler, transfer.src_reach);
        to.faults |= (self.flags & transfer.unfit).bits() as usize;
        let mut run = transfer.run;
        run.dst.addr = run.dst.addr.wrapping_add(to.addr);
        run.src.addr = run.src.addr.wrapping_add(from.addr);
        if mismatch(dst.bytes.element_type(), src.bytes.element_type()).is_some() {
            return None;
        }
        // SAFETY: the run lies within the reach that was located on each side.
        unsafe { self.submit_run(dst, src, [to, from], run, || transfer.geometry) }
    }

    #[inline(never)]
    fn repeat_runs(
        self,
        transfer: &Transfer,
        mut sides: (Target<'_, 'env>, Source<'_, 'env>),
    ) -> Result<Ticket> {
        if let Some(error) = mismatch(sides.0.bytes.element_type(), sides.1.bytes.element_type()) {
            return Err(error.into());
        }
        sides.0.bytes = sides.0.bytes.overlaid(transfer.dst)?;
        sides.1.bytes = sides.1.bytes.overlaid(transfer.src)?;
        self.submit_runs(&mut sides, transfer.src.byte_len(), true)
    }

    /// The general path, for the elements of two `shapes` in `dst` and `src`. A source that `is_flushed`
    /// needs no maintenance. Unless it `may_wait`, a full ring is an error.
    #[inline(never)]
    pub(crate) fn submit_shaped(
        self,
        (dst, src): (&'env mut Span, &'env Span),
        element: ElementType,
        shapes: &[Shape; 2],
        [is_flushed, may_wait]: [bool; 2],
    ) -> Result<Ticket> {
        let is_flushed = is_flushed && is_in_ddr(&self.scheduler.engine, src);
        let ([to, from], mut sides) =
            (grids(element, shapes)?, (Target::from(dst), Source::from(src)));
        sides.0.bytes = sides.0.bytes.overlaid(to)?;
        (sides.1.bytes, sides.1.is_flushed) = (sides.1.bytes.overlaid(from)?, is_flushed);
        self.submit_runs(&mut sides, from.byte_len(), may_wait)
    }
}

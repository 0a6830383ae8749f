//! A copy that is described and checked once, and queued many times.
#![expect(unsafe_code)]

use super::ring::Flags;
use super::submit::mismatch;
use super::{Format, IntoSource, IntoTarget, Queue, Source, Target, Ticket};
use crate::arch::descriptor::Geometry;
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
        const ANY: usize = isize::MAX as usize;
        let (dst, src) = (Grid::new(element, dst, ANY)?, Grid::new(element, src, ANY)?);
        if src.len() > dst.len() {
            return Err(Error::TooManyElements { elements: src.len(), capacity: dst.len() });
        }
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
            None => self.repeat_runs(transfer, (dst, src), true),
        }
    }

    /// As [`submit_short`](Self::submit_short), for `transfer`.
    #[inline(always)]
    pub(crate) fn repeat_short(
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
    pub(crate) fn repeat_runs(
        self,
        transfer: &Transfer,
        (mut dst, mut src): (Target<'_, 'env>, Source<'_, 'env>),
        may_wait: bool,
    ) -> Result<Ticket> {
        if let Some(error) = mismatch(dst.bytes.element_type(), src.bytes.element_type()) {
            return Err(error.into());
        }
        dst.bytes = dst.bytes.overlaid(transfer.dst)?;
        src.bytes = src.bytes.overlaid(transfer.src)?;
        self.submit_runs(&mut (dst, src), transfer.src.byte_len(), may_wait)
    }
}

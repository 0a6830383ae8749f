//! Running a pipeline again on other memory, and with shorter loops.
#![expect(unsafe_code)]

use core::fmt;
use core::mem::MaybeUninit;

use super::bound::Binding;
use super::data::Borrowed;
use super::layer::{check_len, check_residence};
use super::{Input, InputData, Output, OutputData, Pipeline};
use crate::buffer::{RawSpan, Span};
use crate::element::{Element, ElementType};
use crate::error::{PipelineError, Result};
use crate::tensor::fill_pattern;
use crate::tiling::{Axis, Role};

/// A pipeline that has been checked and described, and borrows no memory.
///
/// ```
/// use vtcm::pipeline::{Axis, Pipeline};
///
/// # let device = vtcm::sim::Device::v66();
/// # let (pool, mut ring) = (device.pool(), [vtcm::dma::Descriptor::EMPTY; 8]);
/// # let mut dma = vtcm::dma::Dma::new(device.engine(), &mut ring)?;
/// let mut cache = vec![0_i32; 4096];
/// let mut pipeline = Pipeline::new(&[4096])?;
/// let keys = pipeline.input(&cache[..], [Axis::along(0, 4096)])?;
/// pipeline.set_tiles(&[256])?;
/// let mut tiles = pool.alloc(pipeline.layout()?)?;
/// let mut prepared = pipeline.prepare();
/// for len in 1..=3 {
///     cache[len - 1] = 5;
///     let (pipeline, mut sum) = (prepared.pipeline(), 0);
///     pipeline.set_input(keys, &cache[..])?;
///     pipeline.set_extents(&[len])?;
///     pipeline.run(&mut dma, &mut tiles, &mut (), |step| {
///         sum += step.input(keys)?.iter().sum::<i32>();
///         Ok::<_, vtcm::Error>(())
///     })?;
///     assert_eq!(sum, 5 * len as i32);
/// }
/// # Ok::<(), vtcm::Error>(())
/// ```
// It is initialised, but its borrows have ended.
pub struct Prepared<const N: usize = 4>(MaybeUninit<Pipeline<'static, N>>);

// SAFETY: only its borrows tie a pipeline to a thread, and those are overwritten before any use.
unsafe impl<const N: usize> Send for Prepared<N> {}

impl<const N: usize> Prepared<N> {
    /// The pipeline, at its first step. Before it runs, give it each operand's memory and each table.
    /// Its loops are as the last [`set_extents`](Pipeline::set_extents) left them.
    pub fn pipeline<'a>(&'a mut self) -> &'a mut Pipeline<'a, N> {
        // SAFETY: only the lifetime differs. Every borrow is overwritten here, and none is used first.
        let pipeline = unsafe { &mut *self.0.as_mut_ptr().cast::<Pipeline<'a, N>>() };
        for binding in pipeline.bindings.iter_mut() {
            (binding.span, binding.lender, binding.indices) = (RawSpan::slice(1, 0), 0, &[]);
        }
        (pipeline.owners, pipeline.visible.ranges) = ([const { None }; N], &[]);
        pipeline.restart();
        pipeline
    }
}

impl<const N: usize> fmt::Debug for Prepared<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepared").finish_non_exhaustive()
    }
}

impl<'a, const N: usize> Pipeline<'a, N> {
    /// Works out all that does not depend on addresses, and lets go of the operands' memory.
    #[inline(always)]
    pub fn prepare(mut self) -> Prepared<N> {
        self.prepare_lanes();
        let mut prepared = Prepared(MaybeUninit::uninit());
        // SAFETY: only the lifetime differs.
        unsafe { prepared.0.as_mut_ptr().cast::<Self>().write(self) };
        prepared
    }

    /// Returns [`vtcm_bytes`](Self::vtcm_bytes).
    #[inline(always)]
    pub(crate) fn prepare_lanes(&mut self) -> usize {
        self.runner.prepare(&self.tiling.nest())
    }

    /// Gives `input` other memory, with the same axes. If that changes whether it is used where it is,
    /// the [`layout`](Self::layout) changes too.
    ///
    /// # Errors
    /// [`OutOfBounds`](crate::Error::OutOfBounds) or [`PipelineError::NoSuchTile`].
    pub fn set_input<T: Element, const AXES: usize>(
        &mut self,
        input: Input<T, AXES>,
        data: impl Into<InputData<'a, T>>,
    ) -> Result<()> {
        self.set_memory(input.0, data.into().memory, false)
    }

    /// As [`set_input`](Self::set_input), for an output or an updated operand.
    ///
    /// # Errors
    /// As for that.
    pub fn set_output<T: Element, const AXES: usize>(
        &mut self,
        output: Output<T, AXES>,
        data: impl Into<OutputData<'a, T>>,
    ) -> Result<()> {
        self.set_memory(output.0, data.into().memory, true)
    }

    #[inline(never)]
    fn set_memory(&mut self, operand: usize, memory: Borrowed<'a>, is_output: bool) -> Result<()> {
        let Borrowed { span, owner, is_flushed, lender } = memory;
        // SAFETY: it is borrowed for `'a`, and mutably for an output.
        unsafe { self.set_span(operand, Span::from_raw(&span), [is_output, is_flushed]) }?;
        if let Some((binding, place)) =
            self.bindings.get_mut(operand).zip(self.owners.get_mut(operand))
        {
            (binding.lender, *place) = (lender, owner);
        }
        self.restart();
        Ok(())
    }

    /// Moves an operand to `span`. The caller then restarts or resumes.
    ///
    /// # Safety
    /// The bytes are as if borrowed for as long as the operand has them, and mutably if it `is_output`.
    /// If they are said to be flushed, nothing has written them since.
    #[inline(always)]
    pub(crate) unsafe fn set_span(
        &mut self,
        operand: usize,
        span: &Span,
        [is_output, is_flushed]: [bool; 2],
    ) -> Result<()> {
        let (span, found) = (span.raw(), self.tiling.footprint_mut(operand));
        let found = found.filter(|it| it.is_output() == is_output && it.role != Role::Scratch);
        let (footprint, binding) = found
            .zip(self.bindings.get_mut(operand))
            .ok_or(PipelineError::NoSuchTile { operand })?;
        check_len(footprint, span)?;
        let before = (footprint.is_resident, footprint.segment_len);
        footprint.move_to(span.scope());
        if footprint.is_resident {
            check_residence(footprint, span);
        }
        if before != (footprint.is_resident, footprint.segment_len) {
            self.runner.forget_lanes();
        }
        (binding.span, binding.is_flushed) = (span.copied(), is_flushed);
        Ok(())
    }

    /// Adds an operand in `span`. A padded one's `border` is converted to `element`.
    ///
    /// # Safety
    /// As for [`set_span`](Self::set_span).
    #[inline(always)]
    pub(crate) unsafe fn add_span(
        &mut self,
        (span, is_flushed): (&Span, bool),
        (element, axes, role): (ElementType, &[Axis], Role),
        border: f64,
    ) -> Result<()> {
        let border = (role == Role::PaddedInput).then(|| fill_pattern(element, border));
        let binding =
            Binding { span: span.raw().copied(), border, is_flushed, lender: 0, indices: &[] };
        self.add_bound(&binding, element, axes, role).map(drop)
    }

    /// Runs only the first `extents` indices of each loop, as for a cache that is not full. The tiles and
    /// the operands stay as they were described, and a later call may lengthen the loops again. A loop that
    /// is now shorter than the tiles in flight can need a larger [`layout`](Self::layout).
    ///
    /// Adding an operand, or setting the tiles or the depth, makes the loops of that time the longest.
    ///
    /// # Errors
    /// [`PipelineError::LoopTooLong`] or [`PipelineError::SizeCount`].
    pub fn set_extents(&mut self, extents: &[usize]) -> Result<()> {
        let loops = self.tiling.nest().loops;
        if loops.is_empty || !loops.extents.first(loops.len).iter().eq(extents) {
            let described = self.described.get_or_insert(*loops);
            match self.tiling.shorten(described, extents)? {
                true => self.runner.forget_steps(),
                false => self.runner.forget_lanes(),
            }
        }
        self.restart();
        Ok(())
    }
}

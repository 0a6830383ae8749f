//! What a caller says of a layer, and the library's pipeline of it.

use vtcm::dma::Dma;
use vtcm::pipeline::{Axis, Pipeline};
use vtcm::{ViewMut, internal};

use crate::digest::Digest;
use crate::dma::{VTCM_DMA_FLUSHED, cache_policy};
use crate::objects::{Held, vtcm_pool, vtcm_span};
use crate::pointer::{self, check_reserved};
use crate::status::{Failure, Result, VTCM_ERROR_ARGUMENT, invalid};
use crate::tensor::{distance, element_type};

/// The most loops in a pipeline.
pub const VTCM_MAX_LOOPS: usize = 7;
/// The most axes of an operand.
pub const VTCM_MAX_AXES: usize = 6;
/// The most operands of a pipeline.
pub const VTCM_MAX_OPERANDS: usize = 8;

/// A flag of `vtcm_operand`: the kernel writes it. The loops that it does not follow are
/// reductions, and must be the innermost.
pub const VTCM_OUTPUT: u32 = 8;
/// A flag of an input: its halo may leave the tensor, and holds `border` there.
pub const VTCM_PADDED: u32 = 16;

/// One of a pipeline's nested loops.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub struct vtcm_loop {
    /// The number of its indices.
    pub extent: usize,
    /// The indices in each tile; by default all. If no loop sets this, the library chooses the
    /// tiles that fit with the least traffic to DDR.
    pub tile: usize,
    /// What a tile that the library chooses is a multiple of; by default 1.
    pub multiple: usize,
    /// Zero.
    pub reserved: [usize; 1],
}

/// One dimension of an operand, counted in elements. For the indices `first` to `last` of its loop,
/// a tile covers the positions `first * step - before` to `last * step + after`.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub struct vtcm_axis {
    /// The number of its positions.
    pub extent: usize,
    /// `VTCM_LOOP(i)` if it follows loop `i`. By default, every tile has all of it.
    pub along: usize,
    /// By default 1.
    pub step: usize,
    /// The halo before each position.
    pub before: usize,
    /// The halo after each. For an output, it must be `step - 1`.
    pub after: usize,
    /// The distance between neighbours in memory; by default, that of a dense array.
    pub stride: usize,
    /// Zero.
    pub reserved: [usize; 2],
}

/// A tensor that a pipeline takes through VTCM. An input that is in VTCM already is read where it
/// is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_operand {
    /// Where its first element is. An output may not overlap another operand.
    pub span: vtcm_span,
    /// The elements' type, such as `VTCM_I8`.
    pub element: u32,
    /// `VTCM_OUTPUT`; or for an input, `VTCM_PADDED` and `VTCM_DMA_FLUSHED`.
    pub flags: u32,
    /// For `VTCM_PADDED`. It is converted as by `vtcm_convert`.
    pub border: f64,
    /// Outermost first. Leave those that it does not have as zeros.
    pub axes: [vtcm_axis; VTCM_MAX_AXES],
    /// Zero.
    pub reserved: [usize; 4],
}

/// A layer: nested loops, and operands whose axes follow them.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_pipeline {
    /// Outermost first. Leave those that it does not have as zeros.
    pub loops: [vtcm_loop; VTCM_MAX_LOOPS],
    /// The kernel gets their tiles in this order.
    pub operands: *const vtcm_operand,
    /// How many there are.
    pub operand_count: usize,
    /// Adjacent bytes of the pool's VTCM for the tiles, aligned to 8 at least. Those that
    /// another run has are refused.
    /// By default, a run allocates its own, in the largest hole.
    pub scratch: vtcm_span,
    /// `VTCM_DMA_BYPASS`, and `VTCM_RUN_YIELD` or `VTCM_RUN_PAUSE`.
    pub flags: u32,
    /// How many tiles of each operand are in VTCM at once: 2 to 8, by default 2.
    pub depth: u32,
    /// Which share of the steps to run, from 0. Each thread needs its own copy of this struct, with
    /// the same tiles, and its own scratch and DMA object.
    pub share: u16,
    /// How many shares there are; by default 1.
    pub shares: u16,
    /// The steps that a run had done when it paused. Start with 0.
    pub done: usize,
    /// Zero.
    pub reserved: [usize; 3],
    /// Set with `done`, so that the next run can tell that it has the same layer.
    pub seal: usize,
}

/// The entries before the trailing ones that are all zeros.
fn given<T: Default + PartialEq>(mut entries: &[T]) -> &[T] {
    while let [rest @ .., last] = entries
        && *last == T::default()
    {
        entries = rest;
    }
    entries
}

impl vtcm_operand {
    /// Writes its axes to the start of `axes`. Returns those, and the elements that they reach
    /// over.
    fn axes<'a>(&self, axes: &'a mut [Axis; VTCM_MAX_AXES]) -> Result<(&'a [Axis], usize)> {
        let (given, mut dense, mut reach) = (given(&self.axes), 1, 1_usize);
        for (axis, it) in axes.iter_mut().zip(given).rev() {
            check_reserved(&it.reserved)?;
            let stride = distance(it.stride, dense);
            *axis = match it.along.checked_sub(1) {
                Some(index) => Axis::along(index, it.extent).with_step(it.step.max(1)),
                None if it.step <= 1 && it.before | it.after == 0 => Axis::whole(it.extent),
                None => return Err(invalid("an axis has a step or a halo, and follows no loop")),
            };
            *axis = axis.with_halo(it.before, it.after).with_stride(stride);
            reach = reach.saturating_add(it.extent.saturating_sub(1).saturating_mul(stride));
            dense = it.extent.saturating_mul(stride);
        }
        Ok((axes.get(..given.len()).unwrap_or_default(), reach))
    }

    fn is_output(&self) -> bool {
        self.flags & VTCM_OUTPUT != 0
    }

    /// Adds it to `pipeline`, and returns what keeps it in place.
    ///
    /// # Safety
    /// It is as described, and `pipeline` does not run once the result is dropped.
    unsafe fn add_to<'a>(
        &self,
        pipeline: &mut Pipeline<'a, VTCM_MAX_OPERANDS>,
        pool: &'a vtcm_pool,
        driver: Option<&Dma<'_>>,
    ) -> Result<Held<'a>> {
        check_reserved(&self.reserved)?;
        if self.flags != VTCM_OUTPUT && self.flags & !(VTCM_PADDED | VTCM_DMA_FLUSHED) != 0 {
            return Err(invalid(
                "flags takes VTCM_OUTPUT, or else VTCM_PADDED and VTCM_DMA_FLUSHED",
            ));
        }
        let (element, room) = (element_type(self.element)?, &mut [Axis::whole(0); VTCM_MAX_AXES]);
        let (axes, reach) = self.axes(room)?;
        // SAFETY: plain memory is as the span says, and the view goes only to `pipeline`.
        let (held, bytes): (_, ViewMut<'a>) = unsafe {
            Held::new(&pool.table, self.span.side(reach.saturating_mul(element.size()))?)
        }?;
        if self.is_output() {
            internal::add_output(pipeline, bytes.into(), element, axes)?;
            return Ok(held);
        }
        let (bytes, is_flushed) = (vtcm::View::from(bytes), self.flags & VTCM_DMA_FLUSHED != 0);
        // SAFETY: the input is as flushed as its flags say.
        let flushed = unsafe { internal::assume_flushed(bytes, driver.filter(|_| is_flushed)) };
        let border = (self.flags & VTCM_PADDED != 0).then_some(self.border);
        internal::add_input(pipeline, flushed.into(), element, axes, border)?;
        Ok(held)
    }
}

/// A pipeline, with what keeps its operands in place.
pub(super) struct Layer<'a> {
    pub pipeline: Pipeline<'a, VTCM_MAX_OPERANDS>,
    held: [Option<(Held<'a>, bool)>; VTCM_MAX_OPERANDS],
}

impl Layer<'_> {
    /// Refuses `bytes` if they meet an output, or if they are `written` and meet any operand.
    pub fn check_apart(&self, bytes: &Held<'_>, written: bool) -> Result<()> {
        let mut at_risk = self.held.iter().flatten().filter(|(_, is_output)| written || *is_output);
        at_risk.try_for_each(|(held, _)| held.check_apart(bytes))
    }
}

impl vtcm_pipeline {
    /// Gives `work` one number of each loop.
    fn per_loop<R>(&self, number: fn(&vtcm_loop) -> usize, work: impl FnOnce(&[usize]) -> R) -> R {
        let numbers = self.loops.each_ref().map(number);
        work(numbers.get(..given(&self.loops).len()).unwrap_or_default())
    }

    pub(super) fn has_tiles(&self) -> bool {
        self.loops.iter().any(|it| it.tile != 0)
    }

    /// A digest of all that a paused run relies on to go on after `done` steps of `layer`.
    ///
    /// # Safety
    /// The table of operands is as long as stated.
    #[cold]
    pub(super) unsafe fn seal(&self, layer: &Layer<'_>, done: usize) -> Result<usize> {
        let mut digest = Digest::new();
        digest.add((&self.loops, self.share, self.shares.max(1), done));
        // SAFETY: the same contract.
        for it in unsafe { pointer::table(self.operands, self.operand_count) }? {
            digest.add((it.span, it.element, it.flags, it.border.to_bits(), &it.axes));
        }
        // The steps that are done are in the outputs.
        let outputs = layer.held.iter().flatten().filter(|(_, is_output)| *is_output);
        outputs.for_each(|(held, _)| digest.add(held.losses()));
        Ok(digest.value())
    }

    /// Gives `work` the layer, with its tiles set. If it has none, they are chosen to fit `budget`.
    /// Inputs count as flushed only for a run's `driver`, which `work` gets too.
    ///
    /// # Safety
    /// It and its operands are as described.
    #[inline(always)]
    pub(super) unsafe fn with_layer<R>(
        &mut self,
        pool: &vtcm_pool,
        driver: Option<&mut Dma<'_>>,
        budget: impl FnOnce() -> usize,
        work: impl FnOnce(&Self, &mut Layer<'_>, Option<&mut Dma<'_>>) -> Result<R>,
    ) -> Result<R> {
        let pipeline = self.per_loop(|it| it.extent, Pipeline::with_operands)?;
        let layer = &mut Layer { pipeline, held: [const { None }; VTCM_MAX_OPERANDS] };
        // SAFETY: the operands are as described, and the layer keeps them in place.
        unsafe { self.describe(layer, pool, driver.as_deref()) }?;
        if !self.has_tiles() {
            self.per_loop(|it| it.multiple.max(1), |it| layer.pipeline.fit(budget(), it))?;
            self.loops
                .iter_mut()
                .zip(layer.pipeline.tiles())
                .for_each(|(it, &tile)| it.tile = tile);
        }
        work(self, layer, driver)
    }

    /// # Safety
    /// As for [`with_layer`](Self::with_layer).
    #[inline(never)]
    unsafe fn describe<'a>(
        &self,
        layer: &mut Layer<'a>,
        pool: &'a vtcm_pool,
        driver: Option<&Dma<'_>>,
    ) -> Result<()> {
        check_reserved(&self.reserved)?;
        self.loops.iter().try_for_each(|it| check_reserved(&it.reserved))?;
        if !(1..=VTCM_MAX_OPERANDS).contains(&self.operand_count) {
            return Err(Failure::Value(VTCM_ERROR_ARGUMENT, "operand_count", self.operand_count));
        }
        // SAFETY: the table is as long as stated.
        let operands = unsafe { pointer::table(self.operands, self.operand_count) }?;
        for (index, operand) in operands.iter().enumerate() {
            // SAFETY: the operand is as described, and the layer keeps the result beside the
            // pipeline.
            let held = unsafe { operand.add_to(&mut layer.pipeline, pool, driver) }
                .and_then(|held| layer.check_apart(&held, operand.is_output()).map(|()| held))
                .map_err(|failure| pool.blame("operands", Some(index), failure))?;
            if let Some(place) = layer.held.get_mut(index) {
                *place = Some((held, operand.is_output()));
            }
        }
        layer.pipeline.set_cache(cache_policy(self.flags));
        if self.depth != 0 {
            layer.pipeline.set_depth(self.depth as usize)?;
        }
        if self.has_tiles() {
            let tile = |it: &vtcm_loop| if it.tile == 0 { it.extent } else { it.tile };
            self.per_loop(tile, |tiles| layer.pipeline.set_tiles(tiles))?;
        }
        Ok(())
    }
}

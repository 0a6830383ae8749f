//! Checks a caller's description of a layer, and gives it to the library.

use core::mem::MaybeUninit;

use vtcm::pipeline::Pipeline;
use vtcm::tensor::ElementType;
use vtcm::tiling::{Axis, Role, Tiling};
use vtcm::{Scope, Span, internal};

use super::description::{
    VTCM_MAX_AXES, VTCM_MAX_LOOPS, VTCM_MAX_OPERANDS, VTCM_OUTPUT, VTCM_PADDED, VTCM_SCRATCH,
    VTCM_UPDATE, vtcm_axis, vtcm_operand, vtcm_pipeline,
};
use crate::dma::{VTCM_DMA_FLUSHED, VTCM_DMA_NO_MAINTENANCE, cache_policy};
use crate::objects::{Operands, Side, vtcm_pool};
use crate::pointer::{self, check_reserved};
use crate::status::{Failure, Result, VTCM_ERROR_ARGUMENT, invalid};
use crate::tensor::{distance, element_type};

pub(super) type Built = Pipeline<'static, VTCM_MAX_OPERANDS>;

const VECTOR: usize = 128;

/// The entries before the trailing ones that are all zeros. `fields` ORs those of an entry.
#[inline(always)]
fn given<T>(entries: &[T], fields: impl Fn(&T) -> usize) -> &[T] {
    // The optimiser would unroll a loop whose length it could see.
    let mut entries = core::hint::black_box(entries);
    while let [rest @ .., last] = entries
        && fields(last) == 0
    {
        entries = rest;
    }
    entries
}

/// An operand's checked numbers.
pub(super) struct Checked {
    element: ElementType,
    role: Role,
    axes: [Axis; VTCM_MAX_AXES],
    rank: usize,
    /// Whether its layer has no step, so that it needs no bytes.
    is_empty: bool,
    /// The table of an indexed axis, and its loop.
    indices: Option<(*const u32, usize)>,
}

impl Checked {
    pub fn new() -> Self {
        Self {
            element: ElementType::U8,
            role: Role::Input,
            axes: [Axis::whole(0); VTCM_MAX_AXES],
            rank: 0,
            is_empty: false,
            indices: None,
        }
    }

    /// Whether it needs no alignment beyond that of its elements.
    fn is_plain_input(&self) -> bool {
        matches!(self.role, Role::Input | Role::PaddedInput)
            && self.axes().iter().all(|&it| it == it.align_to(1))
    }

    fn axes(&self) -> &[Axis] {
        self.axes.get(..self.rank).unwrap_or_default()
    }
}

impl vtcm_operand {
    /// Checks its numbers, and writes them to `checked`. Returns the bytes that its axes reach over.
    #[inline(never)]
    pub(super) fn read(&self, checked: &mut Checked) -> Result<Side> {
        check_reserved(&self.reserved)?;
        checked.role = match self.flags {
            VTCM_OUTPUT => Role::Output,
            VTCM_UPDATE => Role::Update,
            VTCM_SCRATCH if self.span.is_unset() => Role::Scratch,
            flags if flags & !VTCM_DMA_FLUSHED == 0 => Role::Input,
            flags if flags & !VTCM_DMA_FLUSHED == VTCM_PADDED => Role::PaddedInput,
            _ => {
                return Err(invalid(
                    "flags takes VTCM_OUTPUT, VTCM_UPDATE, VTCM_SCRATCH with no span, or VTCM_PADDED and VTCM_DMA_FLUSHED",
                ));
            }
        };
        let fields =
            |&vtcm_axis { extent, along, step, before, after, stride, indices, align }: &_| {
                extent | along | step | before | after | stride | indices.addr() | align
            };
        let (given, mut dense, mut reach) = (given(&self.axes, fields), 1, 1_usize);
        (checked.element, checked.rank, checked.indices) =
            (element_type(self.element)?, given.len(), None);
        for (axis, it) in checked.axes.iter_mut().zip(given).rev() {
            let stride = distance(it.stride, dense);
            let plain = match it.along.checked_sub(1) {
                Some(index) if it.indices.is_null() => {
                    Axis::along(index, it.extent).with_step(it.step.max(1))
                }
                Some(index) => Axis::indexed(index, it.extent).with_step(it.step.max(1)),
                None if it.step <= 1 && it.before | it.after | it.indices.addr() == 0 => {
                    Axis::whole(it.extent)
                }
                None => {
                    return Err(invalid(
                        "an axis has a step, a halo or indices, and follows no loop",
                    ));
                }
            };
            *axis =
                plain.with_halo(it.before, it.after).with_stride(stride).align_to(it.align.max(1));
            if !it.indices.is_null() {
                checked.indices = Some((it.indices, it.along - 1));
            }
            reach = reach.saturating_add(it.extent.saturating_sub(1).saturating_mul(stride));
            dense = it.extent.saturating_mul(stride);
        }
        match checked.role {
            Role::Scratch => Ok(Side::NONE),
            _ if checked.is_empty && self.span.is_unset() => Ok(Side::NONE),
            _ if checked.is_empty => self.span.side(0),
            _ => self.span.side(reach.saturating_mul(checked.element.size())),
        }
    }

    pub(super) fn is_flushed(&self) -> bool {
        self.flags & VTCM_DMA_FLUSHED != 0
    }

    pub(super) fn is_output(&self) -> bool {
        self.flags & (VTCM_OUTPUT | VTCM_UPDATE) != 0
    }

    /// Whether one of the two is an input, and the other an output over just the same elements.
    #[inline(always)]
    fn is_paired_with(&self, other: &Self) -> bool {
        let place = |it: &Self| (it.span.data, it.span.buffer, it.span.offset, it.element);
        self.flags ^ other.flags == VTCM_OUTPUT
            && place(self) == place(other)
            && self.has_axes_of(other)
    }

    #[cold]
    #[inline(never)]
    fn has_axes_of(&self, other: &Self) -> bool {
        let numbers = |it: &vtcm_axis| {
            (it.extent, it.along, it.step.max(1), it.before, it.after, it.stride, it.indices)
        };
        core::hint::black_box(&self.axes[..])
            .iter()
            .zip(&other.axes)
            .all(|(a, b)| numbers(a) == numbers(b))
    }
}

/// A bit for each of `all` that is one of a pair.
#[inline(never)]
pub(super) fn paired(all: &[vtcm_operand]) -> u32 {
    let mut bits = 0;
    for (index, output) in all.iter().enumerate().filter(|(_, it)| it.flags == VTCM_OUTPUT) {
        for (other, _) in all.iter().enumerate().filter(|(_, it)| output.is_paired_with(it)) {
            bits |= 1 << index | 1 << other;
        }
    }
    bits
}

/// The numbers of the loops that are given, with their defaults.
#[derive(Default)]
struct Loops {
    len: usize,
    extents: [usize; VTCM_MAX_LOOPS],
    /// The tiles if any is given, and else their multiples.
    sizes: [usize; VTCM_MAX_LOOPS],
    has_tiles: bool,
}

impl Loops {
    fn extents(&self) -> &[usize] {
        self.extents.get(..self.len).unwrap_or_default()
    }

    fn sizes(&self) -> &[usize] {
        self.sizes.get(..self.len).unwrap_or_default()
    }
}

impl vtcm_pipeline {
    /// # Safety
    /// As for [`operands`](Self::operands).
    #[inline(never)]
    unsafe fn read_loops(&self, loops: &mut Loops) -> Result<()> {
        let given = given(&self.loops, |it| it.extent | it.tile | it.multiple | it.reserved[0]);
        (loops.len, loops.has_tiles) = (given.len(), given.iter().any(|it| it.tile != 0));
        for ((extent, size), it) in loops.extents.iter_mut().zip(&mut loops.sizes).zip(given) {
            check_reserved(&it.reserved)?;
            let tile = if it.tile == 0 { it.extent } else { it.tile };
            (*extent, *size) = (it.extent, if loops.has_tiles { tile } else { it.multiple.max(1) });
        }
        // SAFETY: the same contract.
        for operand in unsafe { self.operands() }? {
            let axes = core::hint::black_box(&operand.axes[..]).iter();
            // An empty axis shows that the loop which it follows is there, though that is all zeros.
            let axes = axes.take_while(|it| it.extent | it.along != 0).filter(|it| it.extent == 0);
            loops.len = axes.fold(loops.len, |len, it| len.max(it.along.min(VTCM_MAX_LOOPS)));
        }
        check_reserved(&self.reserved)
    }

    fn keep_tiles(&mut self, tiles: &[usize]) {
        self.loops.iter_mut().zip(tiles).for_each(|(it, &tile)| it.tile = tile);
    }

    /// # Safety
    /// The table of operands is as long as stated.
    pub(super) unsafe fn operands(&self) -> Result<&[vtcm_operand]> {
        if !(1..=VTCM_MAX_OPERANDS).contains(&self.operand_count) {
            return Err(Failure::Value(VTCM_ERROR_ARGUMENT, "operand_count", self.operand_count));
        }
        // SAFETY: the same contract.
        unsafe { pointer::table(self.operands, self.operand_count) }
    }

    /// Whether a run overwrites what it reads.
    ///
    /// # Safety
    /// As for [`operands`](Self::operands).
    #[cold]
    pub(super) unsafe fn has_update(&self) -> bool {
        // SAFETY: the same contract.
        let all = unsafe { self.operands() }.unwrap_or_default();
        paired(all) != 0 || all.iter().any(|it| it.flags == VTCM_UPDATE)
    }

    /// The table of `words` entries for each index of loop `index`.
    ///
    /// # Safety
    /// It is that long, for `'a`.
    #[inline(never)]
    pub(super) unsafe fn table<'a>(
        &self,
        table: *const u32,
        index: usize,
        words: usize,
    ) -> Result<&'a [u32]> {
        let extent = self.loops.get(index).map_or(0, |it| it.extent);
        // SAFETY: the same contract.
        unsafe { pointer::table(table, extent.saturating_mul(words)) }
    }

    /// Checks each operand, keeps it in place in `held`, and gives it to `add`.
    ///
    /// # Safety
    /// It and its operands are as described. The views are not used once `held` is cleared.
    #[inline(always)]
    unsafe fn each_operand(
        &self,
        pool: &vtcm_pool,
        (held, is_empty): (&mut Operands, bool),
        mut add: impl FnMut(usize, &vtcm_operand, &Checked, &Span) -> Result<()>,
    ) -> Result<()> {
        let checked = &mut Checked { is_empty, ..Checked::new() };
        // SAFETY: the table is as long as stated.
        let operands = unsafe { self.operands() }?;
        let pairs = paired(operands);
        for (index, operand) in operands.iter().enumerate() {
            let mut hold = || {
                let (side, is_paired) = (operand.read(checked)?, pairs >> index & 1 != 0);
                checked.role =
                    if is_paired && operand.is_output() { Role::Overwrite } else { checked.role };
                let add = |bytes: &Span| add(index, operand, checked, bytes);
                // SAFETY: plain memory is as the span says, and `held` keeps the bytes in place.
                unsafe { held.hold(&pool.table, &side, [operand.is_output(), is_paired], add) }
            };
            hold().map_err(|failure| pool.blame("operands", Some(index), failure))?;
        }
        Ok(())
    }

    /// Builds the library's pipeline in `room`. If there are no tiles yet, it chooses some for its scratch.
    ///
    /// # Safety
    /// It and its operands are as described. The result does not run once `held` is cleared.
    #[inline(never)]
    pub(super) unsafe fn build<'r>(
        &mut self,
        room: &'r mut MaybeUninit<Built>,
        pool: &vtcm_pool,
        held: &mut Operands,
    ) -> Result<&'r mut Built> {
        let loops = &mut Loops::default();
        // SAFETY: the same contract.
        unsafe { self.read_loops(loops) }?;
        if self.shares > 1 && !loops.has_tiles {
            return Err(invalid("shares need the same tiles: call vtcm_pipeline_fit first"));
        }
        let pipeline = room.write(Pipeline::with_operands(loops.extents())?);
        let add = |index: usize, operand: &vtcm_operand, checked: &Checked, bytes: &Span| {
            let (bytes, form) =
                ((bytes, operand.is_flushed()), (checked.element, checked.axes(), checked.role));
            // SAFETY: the bytes are held, and are as flushed as the flags say.
            unsafe { internal::add_operand(pipeline, bytes, form, operand.border) }?;
            let Some((table, along)) = checked.indices else { return Ok(()) };
            // SAFETY: the table is as described, during the run.
            Ok(pipeline.set_indices(index, unsafe { self.table(table, along, 1) }?)?)
        };
        // SAFETY: the same contract.
        unsafe { self.each_operand(pool, (held, loops.extents().contains(&0)), add) }?;
        // SAFETY: the same contract.
        unsafe { self.give_mask(pipeline) }?;
        match self.flags & VTCM_DMA_NO_MAINTENANCE {
            0 => pipeline.set_cache(cache_policy(self.flags)),
            // SAFETY: a caller who gives the flag does the maintenance.
            _ => unsafe { pipeline.set_without_maintenance() },
        }
        if self.depth != 0 {
            pipeline.set_depth(self.depth as usize)?;
        }
        if loops.has_tiles {
            pipeline.set_tiles(loops.sizes())?;
        } else {
            let budget = match self.scratch.is_unset() {
                true => pool.allocator().stats().largest_hole,
                false => self.given_scratch(pool)?.len(),
            };
            pipeline.fit(budget, loops.sizes())?;
            self.keep_tiles(pipeline.tiles());
        }
        Ok(pipeline)
    }

    #[inline(always)]
    pub(super) fn given_scratch(&self, pool: &vtcm_pool) -> Result<Side> {
        self.scratch.whole(&pool.table).map_err(|failure| pool.blame("scratch", None, failure))
    }

    /// # Safety
    /// Its table of visible ranges, if it has one, is as described during the run.
    #[inline(always)]
    pub(super) unsafe fn give_mask(&self, pipeline: &mut Built) -> Result<()> {
        if self.visible.is_null() && self.visible_along == 0 {
            return Ok(());
        }
        let along =
            self.visible_along.checked_sub(1).ok_or(invalid("visible needs visible_along"))?;
        // SAFETY: the same contract.
        let ranges = unsafe { self.table(self.visible, along, 2) }?;
        Ok(pipeline.set_visible(along, ranges.as_chunks().0)?)
    }

    /// # Safety
    /// It and its operands are as described.
    #[inline(never)]
    unsafe fn add_operands(
        &self,
        pool: &vtcm_pool,
        tiling: &mut Tiling<VTCM_MAX_OPERANDS>,
    ) -> Result<()> {
        let (held, is_empty) = (&mut Operands::new(), tiling.step_count() == 0);
        let add = |_, _: &vtcm_operand, checked: &Checked, bytes: &Span| {
            // Only a run can tell whether it may use other bytes in place, so they count as needing tiles.
            let first = bytes.addresses().next().unwrap_or_default();
            let align = if checked.is_plain_input() { checked.element.size() } else { VECTOR };
            let is_usable = first.len() == bytes.len() && first.start & (align - 1) == 0;
            let scope = if is_usable { bytes.scope() } else { Scope::Ddr };
            Ok(_ = tiling.add(checked.element, checked.axes(), checked.role, scope)?)
        };
        // SAFETY: the same contract, and no view is kept.
        let added = unsafe { self.each_operand(pool, (held, is_empty), add) };
        held.clear();
        added
    }

    /// Gives `work` its tiling, with no tiles set, and its loops.
    ///
    /// # Safety
    /// It and its operands are as described.
    #[inline(always)]
    unsafe fn with_tiling<R>(
        &mut self,
        pool: &vtcm_pool,
        work: impl FnOnce(&mut Self, &mut Tiling<VTCM_MAX_OPERANDS>, &Loops) -> Result<R>,
    ) -> Result<R> {
        let loops = &mut Loops::default();
        // SAFETY: the same contract.
        unsafe { self.read_loops(loops) }?;
        let tiling = &mut Tiling::new(loops.extents())?;
        // SAFETY: the same contract.
        unsafe { self.add_operands(pool, tiling) }?;
        if self.depth != 0 {
            tiling.set_depth(self.depth as usize)?;
        }
        work(self, tiling, loops)
    }

    /// Gives the VTCM that the tiles take. If there are none yet, it chooses some for `budget`.
    ///
    /// # Safety
    /// It and its operands are as described.
    pub(super) unsafe fn fit(&mut self, pool: &vtcm_pool, budget: usize) -> Result<usize> {
        // SAFETY: the same contract.
        unsafe {
            self.with_tiling(pool, |this, tiling, loops| {
                if loops.has_tiles {
                    tiling.set_tiles(loops.sizes())?;
                } else {
                    tiling.fit(budget, loops.sizes())?;
                    this.keep_tiles(tiling.tiles());
                }
                Ok(tiling.vtcm_bytes())
            })
        }
    }

    /// Writes the best place of each loop that may move to `places`.
    ///
    /// # Safety
    /// It and its operands are as described.
    pub(super) unsafe fn order(
        &mut self,
        pool: &vtcm_pool,
        budget: usize,
        places: &mut [usize; VTCM_MAX_LOOPS],
    ) -> Result<()> {
        self.loops.iter_mut().for_each(|it| it.tile = 0);
        // SAFETY: the same contract.
        unsafe {
            self.with_tiling(pool, |this, tiling, loops| {
                let movable = loops.len - usize::from(this.visible_along != 0);
                let places = places.get_mut(..movable).unwrap_or_default();
                Ok(tiling.best_order(budget, loops.sizes(), places)?)
            })
        }
    }
}

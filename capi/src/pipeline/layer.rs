//! Checks a caller's description of a layer, and gives it to the library.

use core::mem::MaybeUninit;

use vtcm::dma::Dma;
use vtcm::pipeline::Pipeline;
use vtcm::tensor::ElementType;
use vtcm::tiling::{Axis, Role, Tiling};
use vtcm::{Scope, View, ViewMut};

use super::description::{
    VTCM_MAX_AXES, VTCM_MAX_LOOPS, VTCM_MAX_OPERANDS, VTCM_OUTPUT, VTCM_PADDED, VTCM_SCRATCH,
    vtcm_axis, vtcm_operand, vtcm_pipeline,
};
use crate::dma::{VTCM_DMA_FLUSHED, cache_policy};
use crate::objects::{Held, Operands, Side, vtcm_pool};
use crate::pointer::{self, check_reserved};
use crate::status::{Failure, Result, VTCM_ERROR_ARGUMENT, invalid};
use crate::tensor::{distance, element_type};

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
}

impl Checked {
    pub fn new() -> Self {
        Self {
            element: ElementType::U8,
            role: Role::Input,
            axes: [Axis::whole(0); VTCM_MAX_AXES],
            rank: 0,
        }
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
            VTCM_SCRATCH if self.span.is_unset() => Role::Scratch,
            flags if flags & !VTCM_DMA_FLUSHED == 0 => Role::Input,
            flags if flags & !VTCM_DMA_FLUSHED == VTCM_PADDED => Role::PaddedInput,
            _ => {
                return Err(invalid(
                    "flags takes VTCM_OUTPUT, VTCM_SCRATCH with no span, or VTCM_PADDED and VTCM_DMA_FLUSHED",
                ));
            }
        };
        let fields = |&vtcm_axis { extent, along, step, before, after, stride, reserved }: &_| {
            extent | along | step | before | after | stride | reserved[0] | reserved[1]
        };
        let (given, mut dense, mut reach) = (given(&self.axes, fields), 1, 1_usize);
        (checked.element, checked.rank) = (element_type(self.element)?, given.len());
        for (axis, it) in checked.axes.iter_mut().zip(given).rev() {
            check_reserved(&it.reserved)?;
            let stride = distance(it.stride, dense);
            let plain = match it.along.checked_sub(1) {
                Some(index) => Axis::along(index, it.extent).with_step(it.step.max(1)),
                None if it.step <= 1 && it.before | it.after == 0 => Axis::whole(it.extent),
                None => return Err(invalid("an axis has a step or a halo, and follows no loop")),
            };
            *axis = plain.with_halo(it.before, it.after).with_stride(stride);
            reach = reach.saturating_add(it.extent.saturating_sub(1).saturating_mul(stride));
            dense = it.extent.saturating_mul(stride);
        }
        match checked.role {
            Role::Scratch => Ok(Side::NONE),
            _ => self.span.side(reach.saturating_mul(checked.element.size())),
        }
    }

    pub(super) fn is_output(&self) -> bool {
        self.flags & VTCM_OUTPUT != 0
    }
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
    #[inline(never)]
    fn read_loops(&self, loops: &mut Loops) -> Result<()> {
        let given = given(&self.loops, |it| it.extent | it.tile | it.multiple | it.reserved[0]);
        (loops.len, loops.has_tiles) = (given.len(), given.iter().any(|it| it.tile != 0));
        for ((extent, size), it) in loops.extents.iter_mut().zip(&mut loops.sizes).zip(given) {
            check_reserved(&it.reserved)?;
            let tile = if it.tile == 0 { it.extent } else { it.tile };
            (*extent, *size) = (it.extent, if loops.has_tiles { tile } else { it.multiple.max(1) });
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

    /// Checks each operand, keeps it in place in `held`, and gives it to `add`.
    ///
    /// # Safety
    /// It and its operands are as described. The views are not used once `held` is cleared.
    #[inline(always)]
    unsafe fn each_operand(
        &self,
        pool: &vtcm_pool,
        held: &mut Operands,
        mut add: impl FnMut(&vtcm_operand, &Checked, ViewMut<'static>) -> vtcm::Result<()>,
    ) -> Result<()> {
        let checked = &mut Checked::new();
        // SAFETY: the table is as long as stated.
        for (index, operand) in unsafe { self.operands() }?.iter().enumerate() {
            let mut hold = || {
                // SAFETY: plain memory is as the span says, and `held` keeps the bytes in place.
                let (bytes, view) = unsafe { Held::new(&pool.table, operand.read(checked)?) }?;
                add(operand, checked, view)?;
                held.push(bytes, operand.is_output())
            };
            hold().map_err(|failure| pool.blame("operands", Some(index), failure))?;
        }
        Ok(())
    }

    /// Builds the library's pipeline in `room`. If there are no tiles yet, it chooses some for `budget`.
    ///
    /// # Safety
    /// It and its operands are as described. The result does not run once `held` is cleared.
    #[inline(always)]
    pub(super) unsafe fn build<'r>(
        &mut self,
        room: &'r mut MaybeUninit<Pipeline<'static, VTCM_MAX_OPERANDS>>,
        (pool, driver): (&vtcm_pool, &Dma<'_>),
        held: &mut Operands,
        budget: impl FnOnce() -> usize,
    ) -> Result<&'r mut Pipeline<'static, VTCM_MAX_OPERANDS>> {
        let loops = &mut Loops::default();
        self.read_loops(loops)?;
        if self.shares > 1 && !loops.has_tiles {
            return Err(invalid("shares need the same tiles: call vtcm_pipeline_fit first"));
        }
        let pipeline = room.write(Pipeline::with_operands(loops.extents())?);
        let add = |operand: &vtcm_operand, checked: &Checked, bytes: ViewMut<'static>| {
            if !matches!(checked.role, Role::Input | Role::PaddedInput) {
                return pipeline.untyped_output(
                    bytes.into(),
                    checked.element,
                    checked.axes(),
                    checked.role,
                );
            }
            let data = match operand.flags & VTCM_DMA_FLUSHED {
                0 => View::from(bytes).into(),
                // SAFETY: the input is as flushed as its flags say.
                _ => unsafe { driver.assume_flushed(bytes.into()) }.into(),
            };
            let border = (operand.flags & VTCM_PADDED != 0).then_some(operand.border);
            pipeline.untyped_input(data, checked.element, checked.axes(), border)
        };
        // SAFETY: the same contract.
        unsafe { self.each_operand(pool, held, add) }?;
        pipeline.set_cache(cache_policy(self.flags));
        if self.depth != 0 {
            pipeline.set_depth(self.depth as usize)?;
        }
        if loops.has_tiles {
            pipeline.set_tiles(loops.sizes())?;
        } else {
            pipeline.fit(budget(), loops.sizes())?;
            self.keep_tiles(pipeline.tiles());
        }
        Ok(pipeline)
    }

    /// Gives the VTCM that the tiles take. If there are none yet, it chooses some for `budget`.
    ///
    /// # Safety
    /// It and its operands are as described.
    pub(super) unsafe fn fit(&mut self, pool: &vtcm_pool, budget: usize) -> Result<usize> {
        let (held, loops) = (&mut Operands::new(), &mut Loops::default());
        self.read_loops(loops)?;
        let tiling = &mut Tiling::<VTCM_MAX_OPERANDS>::new(loops.extents())?;
        let add = |_: &vtcm_operand, checked: &Checked, bytes: ViewMut<'_>| {
            // Bytes that a run cannot use in place need tiles, as DDR does.
            let first = bytes.addresses().next().unwrap_or_default();
            let is_usable =
                first.len() == bytes.len() && first.start & (checked.element.size() - 1) == 0;
            let scope = if is_usable { bytes.scope() } else { Scope::Ddr };
            tiling.add(checked.element, checked.axes(), checked.role, scope).map(drop)
        };
        // SAFETY: the same contract, and no view is kept.
        let added = unsafe { self.each_operand(pool, held, add) };
        held.clear();
        added?;
        if self.depth != 0 {
            tiling.set_depth(self.depth as usize)?;
        }
        if loops.has_tiles {
            tiling.set_tiles(loops.sizes())?;
        } else {
            tiling.fit(budget, loops.sizes())?;
            self.keep_tiles(tiling.tiles());
        }
        Ok(tiling.vtcm_bytes())
    }
}

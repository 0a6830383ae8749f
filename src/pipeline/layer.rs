//! Describing a pipeline, choosing its tiles, and running it.
#![expect(unsafe_code)]

use core::fmt;
use core::marker::PhantomData;

use heapless::Vec;

use super::data::{Memory, Resident};
use super::lane::MAX_DEPTH;
use super::loops::{Loops, PerLoop, ceil_div};
use super::operand::{Operand, Role, ddr_bytes, vtcm_bytes};
use super::run::{Remaining, Tiling, run_yielding};
use super::{Axis, Input, InputData, Output, OutputData, Progress, Share, Step, fit};
use crate::buffer::{Buffer, Span};
use crate::dma::{Cache, Dma};
use crate::element::{Element, ElementType};
use crate::error::{Error, PipelineError, Result};
use crate::layout::Layout;
use crate::lease::{Holdings, Roll, Yield};
use crate::pool::Lock;
use crate::tensor::fill_pattern;

/// Nested loops over up to `N` operands, which it takes through VTCM tile by tile.
///
/// A tile that the next step also needs is not fetched again. An output that does not follow the
/// innermost loops stays in VTCM while they reduce into it. Any change to the pipeline starts it
/// again from its first step.
pub struct Pipeline<'a, const N: usize = 4> {
    loops: Loops,
    /// Each one's memory is borrowed for `'a`, and an output's mutably.
    operands: Vec<Operand, N>,
    /// The buffer of each operand that was given as `&mut` of one. A container with a destructor
    /// would keep the outputs borrowed to the end of the caller's scope.
    owners: [Option<&'a mut dyn Resident>; N],
    depth: usize,
    cache: Cache,
    pub(super) remaining: Remaining,
}

impl Pipeline<'_> {
    /// A pipeline of loops with these `extents`, outermost first, for up to four operands. It has
    /// one tile until [`set_tiles`](Self::set_tiles) or [`fit`](Self::fit) cuts it.
    ///
    /// # Errors
    /// [`PipelineError::LoopCount`] or [`PipelineError::EmptyLoop`].
    pub fn new(extents: &[usize]) -> Result<Self> {
        Self::with_operands(extents)
    }
}

impl<'a, const N: usize> Pipeline<'a, N> {
    /// As [`new`](Pipeline::new), for up to `N` operands: `Pipeline::<9>::with_operands(extents)`.
    ///
    /// # Errors
    /// As for `new`.
    pub fn with_operands(extents: &[usize]) -> Result<Self> {
        let (loops, owners) = (Loops::new(extents)?, [const { None }; N]);
        Ok(Self {
            loops,
            operands: Vec::new(),
            owners,
            depth: 2,
            cache: Cache::default(),
            remaining: Remaining::new(0..1),
        })
    }

    /// Adds an input of these `axes`, outermost first, whose tiles stay inside it.
    ///
    /// One that is contiguous in VTCM, with a last stride of 1, is read where it is.
    ///
    /// # Errors
    /// [`Error::OutOfBounds`] if `data` is too short, or a [`PipelineError`] that names an axis.
    pub fn input<T: Element, const AXES: usize>(
        &mut self,
        data: impl Into<InputData<'a, T>>,
        axes: [Axis; AXES],
    ) -> Result<Input<T, AXES>> {
        let InputData { memory, is_flushed, .. } = data.into();
        let index = self.add(memory, T::TYPE, &axes, Role::Input { border: None, is_flushed })?;
        Ok(Input(index, PhantomData))
    }

    /// As [`input`](Self::input), but a halo may leave the tensor, and holds `border` there.
    ///
    /// # Errors
    /// As for `input`.
    pub fn padded_input<T: Element, const AXES: usize>(
        &mut self,
        data: impl Into<InputData<'a, T>>,
        axes: [Axis; AXES],
        border: T,
    ) -> Result<Input<T, AXES>> {
        let InputData { memory, is_flushed, .. } = data.into();
        let role = Role::Input { border: Some(fill_pattern(T::TYPE, border)), is_flushed };
        Ok(Input(self.add(memory, T::TYPE, &axes, role)?, PhantomData))
    }

    /// Adds an output of these `axes`, outermost first. The loops that it does not follow are
    /// reductions, and must come last.
    ///
    /// # Errors
    /// Those of [`input`](Self::input), [`PipelineError::OutputOverlaps`] or
    /// [`PipelineError::ReductionOutside`].
    pub fn output<T: Element, const AXES: usize>(
        &mut self,
        data: impl Into<OutputData<'a, T>>,
        axes: [Axis; AXES],
    ) -> Result<Output<T, AXES>> {
        Ok(Output(self.add(data.into().memory, T::TYPE, &axes, Role::Output)?, PhantomData))
    }

    pub(super) fn add(
        &mut self,
        memory: Memory<'a>,
        element: ElementType,
        axes: &[Axis],
        role: Role,
    ) -> Result<usize> {
        let index = self.operands.len();
        let owner = self.owners.get_mut(index).ok_or(PipelineError::TooManyOperands { most: N })?;
        let operand = Operand::new(memory.span, element, axes, role, &self.loops)?;
        _ = self.operands.push(operand.in_place_if_possible(&self.loops));
        *owner = memory.owner;
        self.restart();
        Ok(index)
    }

    /// Keeps `depth` tiles of each operand in VTCM. The default is 2.
    ///
    /// # Errors
    /// [`PipelineError::Depth`].
    pub fn set_depth(&mut self, depth: usize) -> Result<()> {
        if !(2..=MAX_DEPTH).contains(&depth) {
            return Err(PipelineError::Depth { depth, most: MAX_DEPTH }.into());
        }
        self.depth = depth;
        self.restart();
        Ok(())
    }

    /// Makes its transfers follow the policy `cache`.
    pub fn set_cache(&mut self, cache: Cache) {
        self.cache = cache;
        self.restart();
    }

    /// Cuts each loop into tiles of so many indices.
    ///
    /// # Errors
    /// [`PipelineError::SizeCount`], [`PipelineError::EmptyLoop`] or [`PipelineError::TooManySteps`].
    pub fn set_tiles(&mut self, sizes: &[usize]) -> Result<()> {
        let (sizes, mut loops) = (PerLoop::sizes(sizes, self.loops.len)?, self.loops);
        (0..loops.len).for_each(|index| loops.cut(index, sizes.at(index)));
        loops.check()?;
        self.loops = loops;
        self.restart();
        Ok(())
    }

    /// Chooses the tiles that take at most `budget` bytes of VTCM with the least traffic to DDR, and
    /// then the fewest steps. A loop that is cut gets a multiple of its entry in `multiples`.
    ///
    /// It is a search, so for a layer that runs often, keep the [sizes](Self::tiles) that it finds.
    ///
    /// # Errors
    /// [`PipelineError::DoesNotFit`], with the least that would do; [`PipelineError::SizeCount`] or
    /// [`PipelineError::EmptyLoop`].
    pub fn fit(&mut self, budget: usize, multiples: &[usize]) -> Result<()> {
        let multiples = PerLoop::sizes(multiples, self.loops.len)?;
        self.loops = fit::fit(&self.operands, self.loops, self.depth, budget, &multiples)?;
        self.restart();
        Ok(())
    }

    /// Goes back to the first step, to run again.
    pub fn restart(&mut self) {
        self.remaining = Remaining::new(0..self.step_count());
    }

    /// The indices in a whole tile of each loop.
    pub fn tiles(&self) -> &[usize] {
        self.loops.tiles.first(self.loops.len)
    }

    /// The steps in a whole run.
    pub fn step_count(&self) -> usize {
        self.loops.period(0)
    }

    /// The VTCM that its tiles take. It saturates.
    pub fn vtcm_bytes(&self) -> usize {
        vtcm_bytes(&self.operands, &self.loops, self.depth)
    }

    /// The bytes that a whole run with no pause moves to and from DDR. It saturates.
    pub fn ddr_bytes(&self) -> u64 {
        ddr_bytes(&self.operands, &self.loops)
    }

    /// The buffer that a run needs for its tiles. Any larger flat one does too.
    ///
    /// # Errors
    /// [`Error::LayoutOverflow`].
    pub fn layout(&self) -> Result<Layout> {
        Layout::flat(self.vtcm_bytes().max(1))
    }

    /// Runs `kernel` on every step that is left, with the tiles in `tiles`, whose contents never
    /// matter. When VTCM is wanted, it gives it up through `yielder` and then goes on. Pass `&mut ()`
    /// never to yield.
    ///
    /// # Errors
    /// Before anything moves: [`PipelineError::DoesNotFit`], [`PipelineError::AlreadyRun`] after
    /// the last step and before a [`restart`](Self::restart), those of [`Yield::check`], or those of
    /// a yielded buffer. Later: the kernel's, or those of [`Dma::scope`] or of a yield. Running it
    /// again goes on from the first output tile that is not known to have arrived.
    pub fn run<L: Lock, E: From<Error>>(
        &mut self,
        dma: &mut Dma<'_>,
        tiles: &mut Buffer<'_, L>,
        yielder: &mut dyn Yield,
        mut kernel: impl FnMut(&Step<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.remaining.check()?;
        run_yielding(self, tiles, yielder, |this, tiles, pause| {
            this.run_until(dma, tiles, pause, &mut kernel)
        })
    }

    /// As [`run`](Self::run), but returns after any step at which `pause` says so. Partial sums are
    /// then in their outputs, so nothing in `tiles` is needed to go on.
    ///
    /// It never yields, so `tiles` may be borrowed memory, such as an executor's
    /// [`Tiles`](crate::executor::Tiles).
    ///
    /// # Errors
    /// As for `run`, but after the last step it only gives [`Progress::Finished`] again.
    pub fn run_until<E: From<Error>>(
        &mut self,
        dma: &mut Dma<'_>,
        tiles: &mut Span,
        pause: impl FnMut() -> bool,
        kernel: impl FnMut(&Step<'_>) -> Result<(), E>,
    ) -> Result<Progress, E> {
        let (tiling, remaining) = self.tiling();
        // SAFETY: the pipeline has the operands' memory borrowed, and is borrowed mutably.
        remaining.run(|steps| unsafe { tiling.run::<N, E>(steps, dma, tiles, pause, kernel) })
    }

    /// Divides all the steps into `count` shares, for as many threads. No reduction is divided, so
    /// some may be empty. The pipeline itself starts again.
    pub fn split(&mut self, count: usize) -> impl Iterator<Item = Share<'_, N>> {
        self.restart();
        let (total, (tiling, _)) = (self.step_count(), self.tiling());
        let (group, mut start) = (tiling.group(), 0);
        (1..=count).rev().map(move |left| {
            let groups = (total - start).checked_div(group).unwrap_or(0);
            let steps = start..start + ceil_div(groups, left) * group;
            start = steps.end;
            // SAFETY: the shares are whole groups, and so have different output tiles. They keep the
            // pipeline borrowed mutably.
            unsafe { Share::new(tiling, steps) }
        })
    }

    /// The tiling as it is after any yield, and the steps that are left.
    fn tiling(&mut self) -> (Tiling<'_>, &mut Remaining) {
        for (operand, owner) in self.operands.iter_mut().zip(&self.owners) {
            operand.span = owner.as_ref().map_or(operand.span, |owner| *owner.span().raw());
        }
        let Self { operands, loops, depth, cache, remaining, .. } = self;
        (Tiling { operands, loops, depth: *depth, cache: *cache }, remaining)
    }
}

/// Lists the operands that were given as `&mut` of a buffer.
impl<const N: usize> Holdings for Pipeline<'_, N> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        self.owners.iter_mut().flatten().for_each(|owner| owner.list(roll));
    }
}

impl<const N: usize> fmt::Debug for Pipeline<'_, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline")
            .field("operands", &self.operands.len())
            .field("tiles", &self.tiles())
            .field("steps_left", &self.remaining.steps)
            .finish()
    }
}

//! Describing a pipeline, choosing its tiles, and running it.
#![expect(unsafe_code)]

use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::Range;

use heapless::Vec;

use super::area::leading;
use super::bound::{Binding, Layer, Visible};
use super::data::Borrowed;
use super::run::Runner;
use super::share::{Share, run_yielding, steps_of_share};
use super::{Input, InputData, Output, OutputData, Progress, Step};
use crate::arch::FillPattern;
use crate::buffer::{Buffer, RawSpan, Span};
use crate::dma::{Cache, Dma};
use crate::element::{Element, ElementType};
use crate::error::{Error, PipelineError, Result};
use crate::executor::Tiles;
use crate::layout::Layout;
use crate::lease::{Holdings, Resident, Roll, Yield};
use crate::pool::Lock;
use crate::tensor::fill_pattern;
use crate::tiling::{Axis, Footprint, Loops, Role, Tiling};

/// Nested loops over up to `N` operands, which it takes through VTCM tile by tile.
///
/// A tile that the next step also needs is not fetched again. An output that does not follow the
/// innermost loops stays in VTCM while they reduce into it. Any change to the pipeline starts it
/// again from its first step.
pub struct Pipeline<'a, const N: usize = 4> {
    pub(super) tiling: Tiling<N>,
    /// Each one's memory is borrowed for `'a`, and an output's mutably.
    pub(super) bindings: ManuallyDrop<Vec<Binding<'a>, N>>,
    /// The buffer of each operand that was given as `&mut` of one. Here and above, a destructor
    /// would keep the outputs borrowed to the end of the caller's scope.
    pub(super) owners: [Option<&'a mut dyn Resident>; N],
    /// `None` if the caller manages it.
    cache: Option<Cache>,
    pub(super) visible: Visible<'a>,
    /// The loops that the operands were checked against, if they have since been shortened.
    pub(super) described: Option<Loops>,
    pub(super) runner: Runner<N>,
}

impl Pipeline<'_> {
    /// A pipeline of loops with these `extents`, outermost first, for up to four operands. It has
    /// one tile until [`set_tiles`](Self::set_tiles) or [`fit`](Self::fit) cuts it. If an extent is 0, a run
    /// does nothing.
    ///
    /// # Errors
    /// [`PipelineError::LoopCount`].
    #[inline(always)]
    pub fn new(extents: &[usize]) -> Result<Self> {
        Self::with_operands(extents)
    }
}

impl<'a, const N: usize> Pipeline<'a, N> {
    /// As [`new`](Pipeline::new), for up to `N` operands: `Pipeline::<9>::with_operands(extents)`.
    ///
    /// # Errors
    /// As for `new`.
    // Inlined so that it is built in place.
    #[inline(always)]
    pub fn with_operands(extents: &[usize]) -> Result<Self> {
        Ok(Self {
            tiling: Tiling::new(extents)?,
            bindings: ManuallyDrop::new(Vec::new()),
            owners: [const { None }; N],
            cache: Some(Cache::default()),
            visible: Visible::default(),
            described: None,
            runner: Runner::new(0..usize::from(!extents.contains(&0))),
        })
    }

    /// Adds an input of these `axes`, outermost first, whose tiles stay inside it.
    ///
    /// One in VTCM with a last stride of 1 is read where it is, if no tile crosses a gap between segments.
    ///
    /// # Errors
    /// [`Error::OutOfBounds`] if `data` is too short, or a [`PipelineError`] that names an axis.
    pub fn input<T: Element, const AXES: usize>(
        &mut self,
        data: impl Into<InputData<'a, T>>,
        axes: [Axis; AXES],
    ) -> Result<Input<T, AXES>> {
        Ok(Input(self.add(data.into().memory, T::TYPE, &axes, Role::Input, None)?, PhantomData))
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
        let (memory, border) = (data.into().memory, Some(fill_pattern(T::TYPE, border)));
        Ok(Input(self.add(memory, T::TYPE, &axes, Role::PaddedInput, border)?, PhantomData))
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
        Ok(Output(self.add(data.into().memory, T::TYPE, &axes, Role::Output, None)?, PhantomData))
    }

    /// As [`output`](Self::output), but each tile is loaded first, as for `x += y`. It counts as two of the
    /// `N` operands.
    ///
    /// If going on after an error would update an element twice, the next run gives
    /// [`PipelineError::Spoiled`].
    ///
    /// # Errors
    /// As for `output`.
    pub fn update<T: Element, const AXES: usize>(
        &mut self,
        data: impl Into<OutputData<'a, T>>,
        axes: [Axis; AXES],
    ) -> Result<Output<T, AXES>> {
        Ok(Output(self.add(data.into().memory, T::TYPE, &axes, Role::Update, None)?, PhantomData))
    }

    /// Adds a tile that is never loaded or stored, which the kernel takes as an output.
    ///
    /// If it follows a loop, it lasts as an output's tile does, as for running sums, and a pause waits
    /// for its end. If not, it is a [workspace](crate::tensor::WORKSPACE_BYTES) that lasts for one step.
    ///
    /// # Errors
    /// As for [`output`](Self::output).
    pub fn scratch<T: Element, const AXES: usize>(
        &mut self,
        axes: [Axis; AXES],
    ) -> Result<Output<T, AXES>> {
        let nothing = OutputData::<u8>::from(&mut [][..]).memory;
        Ok(Output(self.add(nothing, T::TYPE, &axes, Role::Scratch, None)?, PhantomData))
    }

    #[inline(always)]
    fn add(
        &mut self,
        Borrowed { span, owner, is_flushed, lender }: Borrowed<'a>,
        element: ElementType,
        axes: &[Axis],
        role: Role,
        border: Option<FillPattern>,
    ) -> Result<usize> {
        let binding = &Binding { span, border, is_flushed, lender, indices: &[] };
        let index = self.add_bound(binding, element, axes, role)?;
        self.owners.get_mut(index).into_iter().zip(owner).for_each(|(to, it)| *to = Some(it));
        Ok(index)
    }

    /// Adds an operand whose memory is borrowed for `'a`, and mutably for an output.
    #[inline(never)]
    pub(super) fn add_bound(
        &mut self,
        binding: &Binding<'a>,
        element: ElementType,
        axes: &[Axis],
        role: Role,
    ) -> Result<usize> {
        let span = &binding.span;
        let index = self.tiling.add_if(element, axes, role, span.scope(), |footprint| {
            if footprint.is_resident {
                check_residence(footprint, span);
            }
            check_len(footprint, span)
        })?;
        _ = self.bindings.push(*binding);
        self.note_change();
        Ok(index)
    }

    /// Starts again, after a change to the tiling.
    #[inline(never)]
    fn note_change(&mut self) {
        self.described = None;
        self.runner.forget_lanes();
        self.restart();
    }

    /// Gives an input the table for its [indexed](Axis::indexed) axis: a position for each index of that
    /// axis's loop. A run checks it before anything moves, and gives [`Error::BadIndex`] or
    /// [`Error::TableTooSmall`].
    ///
    /// # Errors
    /// [`PipelineError::NotIndexed`].
    pub fn set_indices(&mut self, input: impl Into<usize>, indices: &'a [u32]) -> Result<()> {
        let operand = input.into();
        let is_indexed =
            self.tiling.nest().footprints.get(operand).is_some_and(|it| it.indexed.is_some());
        let binding = self.bindings.get_mut(operand).filter(|_| is_indexed);
        binding.ok_or(PipelineError::NotIndexed { operand })?.indices = indices;
        self.restart();
        Ok(())
    }

    /// Skips the tiles of the innermost loop that a mask hides, and never fetches them. Index `i` of loop
    /// `along` needs the innermost indices `ranges[i][0]..ranges[i][1]`.
    ///
    /// Each pass of the innermost loop goes from the first tile that one of its indices needs to the last,
    /// and if none needs any, has just its first tile. The kernel masks what is left. Costs and step
    /// numbers still count the steps that are skipped. An output that follows the innermost loop is left
    /// alone in hidden tiles.
    ///
    /// # Errors
    /// [`PipelineError::NotOuter`] or [`Error::TableTooSmall`].
    pub fn set_visible(&mut self, along: usize, ranges: &'a [[u32; 2]]) -> Result<()> {
        let loops = self.tiling.nest().loops;
        if along >= loops.len - 1 {
            return Err(PipelineError::NotOuter { index: along, loops: loops.len }.into());
        }
        leading(ranges, if loops.is_empty { 0 } else { loops.extents.at(along) })?;
        self.visible = Visible { along, ranges, is_set: true };
        self.restart();
        Ok(())
    }

    /// Keeps `depth` tiles of each operand in VTCM. The default is 2.
    ///
    /// # Errors
    /// [`PipelineError::Depth`].
    pub fn set_depth(&mut self, depth: usize) -> Result<()> {
        self.tiling.set_depth(depth).map(|()| self.note_change())
    }

    /// Makes its transfers follow the policy `cache`.
    pub fn set_cache(&mut self, cache: Cache) {
        self.cache = Some(cache);
        self.restart();
    }

    /// Makes its transfers bypass the cache, and leaves its maintenance to the caller.
    ///
    /// # Safety
    /// As for [`Queue::without_maintenance`](crate::dma::Queue::without_maintenance), for each operand
    /// in each run.
    pub unsafe fn set_without_maintenance(&mut self) {
        self.cache = None;
        self.restart();
    }

    /// See [`Tiling::set_tiles`].
    ///
    /// # Errors
    /// As for that.
    pub fn set_tiles(&mut self, sizes: &[usize]) -> Result<()> {
        self.tiling.set_tiles(sizes).map(|()| self.note_change())
    }

    /// See [`Tiling::fit`]. It is a search, so for a layer that runs often, keep the
    /// [sizes](Self::tiles) that it finds.
    ///
    /// # Errors
    /// As for that.
    pub fn fit(&mut self, budget: usize, multiples: &[usize]) -> Result<()> {
        self.tiling.fit(budget, multiples).map(|()| self.note_change())
    }

    /// Goes back to the first step, to run again.
    #[inline(never)]
    pub fn restart(&mut self) {
        self.runner.restart(0..self.step_count());
    }

    /// See [`internal::resume`](crate::internal::resume).
    pub(crate) fn resume(&mut self, share: usize, count: usize, done: usize) -> Result<()> {
        let steps = (share < count).then(|| match count {
            1 => 0..self.step_count(),
            _ => steps_of_share(&self.bound().0, share, count),
        });
        let steps = steps.filter(|steps| done <= steps.len());
        let steps = steps.ok_or(PipelineError::NoSuchShare { share, count, done })?;
        self.runner.restart(steps.start + done..steps.end);
        Ok(())
    }

    /// The steps that have yet to run.
    pub fn steps_left(&self) -> Range<usize> {
        self.runner.steps.clone()
    }

    pub(crate) fn is_spoiled(&self) -> bool {
        self.runner.is_spoiled
    }

    /// The indices in a whole tile of each loop.
    pub fn tiles(&self) -> &[usize] {
        self.tiling.tiles()
    }

    /// The steps in a whole run.
    pub fn step_count(&self) -> usize {
        self.tiling.step_count()
    }

    /// The VTCM that its tiles take. It saturates.
    pub fn vtcm_bytes(&self) -> usize {
        self.tiling.vtcm_bytes()
    }

    /// The bytes that a whole run with no pause moves to and from DDR. It saturates.
    pub fn ddr_bytes(&self) -> u64 {
        self.tiling.ddr_bytes()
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
        self.runner.check_not_over()?;
        run_yielding(self, tiles, yielder, |this, tiles, pause| {
            this.run_until(dma, tiles, pause, &mut kernel)
        })
    }

    /// As [`run`](Self::run), for the operator of an executor's streamed step. A yield gives up all of
    /// the executor's VTCM, and needs [`Contents::Saved`](crate::lease::Contents::Saved).
    ///
    /// Nothing may reach that memory if it cannot be regained. So the pipeline must have each of the step's
    /// operands that is in VTCM, given as the [`Operand`](crate::executor::Operand) itself, and is used up.
    ///
    /// # Errors
    /// As for `run`, or before anything moves, [`StayWithheld`](crate::plan::PlanError::StayWithheld).
    pub fn run_streamed<E: From<Error>>(
        mut self,
        tiles: Tiles<'_, '_>,
        yielder: &mut dyn Yield,
        mut kernel: impl FnMut(&Step<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.runner.check_not_over()?;
        let (mut view, dma, stays) = tiles.into_owner(|span, lender| {
            self.bindings.iter().any(|it| it.lender == lender && it.span.is_same_as(span))
        })?;
        yielder.check(&mut (&mut *stays, &mut self))?;
        loop {
            // The view and the operands do not know what the yielder has done with their memory.
            stays.span().raw().check(0, stays.span().len())?;
            if self.run_until(dma, &mut view, || yielder.is_wanted(), &mut kernel)?
                == Progress::Finished
            {
                return Ok(());
            }
            yielder.yield_if_wanted(&mut (&mut *stays, &mut self))?;
        }
    }

    /// As [`run`](Self::run), but returns after any step at which `pause` says so. Partial sums are
    /// then in their outputs, so nothing in `tiles` is needed to go on. For that, it first runs to the end
    /// of any [`scratch`](Self::scratch) or [updated](Self::update) tile.
    ///
    /// It never yields, so `tiles` may be borrowed memory.
    ///
    /// # Errors
    /// As for `run`, but after the last step it only gives [`Progress::Finished`] again.
    pub fn run_until<E: From<Error>>(
        &mut self,
        dma: &mut Dma<'_>,
        tiles: &mut Span,
        pause: impl FnMut() -> bool,
        mut kernel: impl FnMut(&Step<'_>) -> Result<(), E>,
    ) -> Result<Progress, E> {
        let (layer, runner) = self.bound();
        runner.lay_out(&layer, tiles)?;
        // SAFETY: the slots are in `tiles`, which is borrowed mutably. The pipeline has the operands'
        // memory borrowed, and is borrowed mutably.
        unsafe { runner.run(layer, dma, pause, |running| kernel(&Step::new(running))) }
    }

    /// Divides all the steps into `count` shares, for as many threads. No reduction is divided, so
    /// some may be empty. The pipeline itself starts again.
    pub fn split(&mut self, count: usize) -> impl Iterator<Item = Share<'_, N>> {
        self.restart();
        let (layer, _) = self.bound();
        // SAFETY: the shares are whole reductions, and so have different output tiles. They keep the
        // pipeline borrowed mutably.
        (0..count).map(move |it| unsafe { Share::new(layer, steps_of_share(&layer, it, count)) })
    }

    /// The layer with its memory as it is after any yield, and the runner.
    #[inline(always)]
    fn bound(&mut self) -> (Layer<'_>, &mut Runner<N>) {
        follow_owners(&mut self.bindings, &self.owners);
        let Self { tiling, bindings, cache, visible, runner, .. } = self;
        let mut layer = Layer { nest: tiling.nest(), bindings, cache: *cache, visible: *visible };
        if layer.row_steps() == 1 {
            layer.visible = Visible::default();
        }
        (layer, runner)
    }
}

#[inline(never)]
fn follow_owners(bindings: &mut [Binding<'_>], owners: &[Option<&mut dyn Resident>]) {
    for (binding, owner) in bindings.iter_mut().zip(owners) {
        owner.iter().for_each(|owner| binding.span = owner.span().raw().copied());
    }
}

#[inline(always)]
pub(super) fn check_len(footprint: &Footprint, span: &RawSpan) -> Result<()> {
    let (len, capacity) = (footprint.extent, span.len());
    if len > capacity { Err(Error::OutOfBounds { offset: 0, len, capacity }) } else { Ok(()) }
}

/// Leaves `footprint` resident only if each piece of `span` is aligned for it, and any segments are whole.
#[inline(never)]
pub(super) fn check_residence(footprint: &mut Footprint, span: &RawSpan) {
    let start = span.start();
    let len = if footprint.extent <= start.contiguous() { 0 } else { start.segment_len() };
    footprint.segment_len = len;
    let mask = footprint.align() - 1;
    footprint.is_resident = match len {
        0 => start.addr() & mask == 0,
        len => {
            start.contiguous().is_multiple_of(len)
                && span
                    .pieces()
                    .all(|it| it.start & mask == 0 && (len & mask == 0 || it.len() <= len))
        }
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
            .field("operands", &self.bindings.len())
            .field("tiles", &self.tiles())
            .field("steps_left", &self.runner.steps)
            .finish()
    }
}

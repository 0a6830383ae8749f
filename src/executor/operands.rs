//! What an executor lends to one operator.
#![expect(unsafe_code)]

use core::fmt;
use core::marker::PhantomData;

use crate::arena::locate;
use crate::buffer::{RawSpan, ViewMut};
use crate::dma::Dma;
use crate::error::{Error, PlanError, Result};
use crate::lease::Resident;
use crate::plan::{Schedule, Use};

pub(super) type Uses<'a> = &'a [(usize, Use)];

/// The memory of one step of an [`Executor`](super::Executor). As an iterator, it gives the operands
/// in the order of the uses.
///
/// Of two tensors that share a stay's bytes, only the one that is written is given. It starts with
/// the other's contents.
///
/// No operand outlives its step:
///
/// ```compile_fail,E0521
/// # fn run(mut executor: vtcm::executor::Executor<'_>, mut dma: vtcm::dma::Dma<'_>) -> vtcm::Result<()> {
/// let mut kept = None;
/// executor.step(&mut dma, |mut operands, _| Ok(kept = operands.next()))
/// # }
/// ```
pub struct Operands<'step> {
    memory: &'step StepMemory<'step>,
    /// The uses that have not been lent.
    remaining: Uses<'step>,
    step: Invariant<'step>,
}

/// What the operator of a streamed step moves its tensors with, as by
/// [`Pipeline::run_streamed`](crate::pipeline::Pipeline::run_streamed).
#[non_exhaustive]
pub struct Tiles<'step, 'ring> {
    /// The VTCM that the step keeps for tiles.
    pub view: ViewMut<'step>,
    /// The engine, which has none of the executor's transfers.
    pub dma: &'step mut Dma<'ring>,
    memory: &'step StepMemory<'step>,
    /// The buffer that has all the stays.
    owner: Option<&'step mut dyn Resident>,
    step: Invariant<'step>,
}

/// Keeps a view that was lent for a whole step from being exchanged for a shorter borrow.
type Invariant<'step> = PhantomData<fn(&'step ()) -> &'step ()>;

impl<'step, 'ring> Tiles<'step, 'ring> {
    pub(super) fn new(
        view: ViewMut<'step>,
        dma: &'step mut Dma<'ring>,
        memory: &'step StepMemory<'step>,
    ) -> Self {
        Self { view, dma, memory, owner: None, step: PhantomData }
    }

    pub(super) fn with_owner<'a>(self, owner: &'a mut dyn Resident) -> Tiles<'a, 'ring>
    where
        'step: 'a,
    {
        Tiles { owner: Some(owner), ..Tiles::new(self.view, self.dma, self.memory) }
    }

    /// Gives the buffer that has all the stays, if the caller has every borrow of the step's VTCM: these
    /// tiles, and each operand there. `has` says whether it has a span from an [`Operand`] of a runner.
    pub(crate) fn into_owner(
        self,
        has: impl Fn(&RawSpan, usize) -> bool,
    ) -> Result<(ViewMut<'step>, &'step mut Dma<'ring>, &'step mut dyn Resident)> {
        let (memory @ StepMemory { schedule, step, uses, .. }, owner) = (self.memory, self.owner);
        let step = *step;
        for (stay, tensor) in uses.iter().filter_map(|(_, it)| Some((it.stay()?, it.tensor()))) {
            let span = memory.stay(stay)?;
            let is_had = match tensor {
                None => span.is_same_as(self.view.raw()),
                Some(_) => {
                    span.len() == 0
                        || is_replaced(*schedule, uses, stay)
                        || has(&span, memory.runner)
                }
            };
            if !is_had {
                return Err(PlanError::StayWithheld { stay, step }.into());
            }
        }
        Ok((self.view, self.dma, owner.ok_or(PlanError::NoTiles { step })?))
    }
}

impl fmt::Debug for Tiles<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tiles").field("view", &self.view).field("dma", &self.dma).finish()
    }
}

/// A tensor that is lent to an operator.
#[derive(Debug)]
#[non_exhaustive]
pub struct Operand<'step> {
    /// Its index in the schedule.
    pub tensor: usize,
    /// Its stay in VTCM or, if it is streamed, its home in DDR.
    pub view: ViewMut<'step>,
    /// Whether the operator must move it through the step's tiles.
    pub is_streamed: bool,
    /// The address of the runner that lent it.
    pub(crate) runner: usize,
    step: Invariant<'step>,
}

impl<'step> Operand<'step> {
    fn new(tensor: usize, view: ViewMut<'step>, is_streamed: bool, runner: usize) -> Self {
        Self { tensor, view, is_streamed, runner, step: PhantomData }
    }
}

/// Finds the stays and homes that are alive at a step. It lends nothing itself.
pub(super) struct StepMemory<'a> {
    pub vtcm: RawSpan,
    pub ddr: RawSpan,
    pub schedule: Schedule<'a>,
    pub step: usize,
    pub uses: Uses<'a>,
    /// The address of the runner, which tells its operands from any other's.
    pub runner: usize,
}

impl StepMemory<'_> {
    #[inline(never)]
    pub fn stay(&self, stay: usize) -> Result<RawSpan> {
        locate(&self.vtcm, self.schedule.stays(), stay, self.step)
    }

    #[inline(never)]
    pub fn home(&self, tensor: usize) -> Result<RawSpan> {
        locate(&self.ddr, self.schedule.homes(), tensor, self.step)
    }
}

impl<'step> Operands<'step> {
    /// Lends the operands, and the tiles if the step has any.
    ///
    /// # Safety
    /// For `'step`, nothing else touches the step's stays, or the homes that it streams.
    pub(super) unsafe fn new(
        memory: &'step StepMemory<'step>,
    ) -> Result<(Self, Option<ViewMut<'step>>)> {
        let uses = memory.uses;
        let tiles =
            uses.iter().find_map(|(_, usage)| usage.stay().filter(|_| usage.tensor().is_none()));
        let tiles = tiles.map(|stay| memory.stay(stay)).transpose()?;
        // SAFETY: the caller keeps others from the tiles. No operand has their stay, or shares bytes
        // with it (points 1 and 4 of `Schedule`).
        let tiles = tiles.map(|raw| unsafe { ViewMut::from_raw(raw) });
        Ok((Self { memory, remaining: uses, step: PhantomData }, tiles))
    }

    /// The operands that are `tensors`, in that order.
    ///
    /// # Errors
    /// [`PlanError::NotAnOperand`] for a tensor that the iterator would not give, or that is listed
    /// twice.
    pub fn select<const N: usize>(self, tensors: [usize; N]) -> Result<[Operand<'step>; N]> {
        let step = self.memory.step;
        let mut found = [const { None }; N];
        for operand in self {
            if let Some((slot, _)) =
                found.iter_mut().zip(tensors).find(|(_, it)| *it == operand.tensor)
            {
                *slot = Some(operand);
            }
        }
        if let Some((_, tensor)) = found.iter().zip(tensors).find(|(slot, _)| slot.is_none()) {
            return Err(Error::Plan(PlanError::NotAnOperand { tensor, step }));
        }
        // Every slot is filled, so the empty operand is never used.
        let empty = || Operand::new(0, ViewMut::from(&mut [0; 0][..]), false, 0);
        Ok(found.map(|slot| slot.unwrap_or_else(empty)))
    }
}

/// Whether the step of `uses` writes another stay in place of `stay`.
pub(super) fn is_replaced(schedule: Schedule<'_>, uses: Uses<'_>, stay: usize) -> bool {
    let stays = schedule.stays().tensors();
    let mut used = uses.iter().filter_map(|(_, usage)| stays.get(usage.stay()?));
    used.any(|other| other.donor() == Some(stay))
}

impl<'step> Iterator for Operands<'step> {
    type Item = Operand<'step>;

    fn next(&mut self) -> Option<Operand<'step>> {
        loop {
            let &(_, usage) = self.remaining.split_off_first()?;
            let Some(tensor) = usage.tensor() else { continue };
            // The checker has proved that both are alive, so neither fails.
            let raw = match usage.stay() {
                Some(stay) if is_replaced(self.memory.schedule, self.memory.uses, stay) => continue,
                Some(stay) => self.memory.stay(stay).ok()?,
                None => self.memory.home(tensor).ok()?,
            };
            // SAFETY: nothing else has the bytes, as `new` requires, and each use is lent once. The
            // uses name distinct stays and homes that are alive together. Those share bytes only if
            // one stay replaces another, and the replaced one is passed over.
            let view = unsafe { ViewMut::from_raw(raw) };
            return Some(Operand::new(tensor, view, usage.stay().is_none(), self.memory.runner));
        }
    }
}

impl fmt::Debug for Operands<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operands").field("remaining", &self.remaining).finish()
    }
}

//! What an executor lends to one operator.
#![expect(unsafe_code)]

use core::fmt;

use crate::buffer::{RawSpan, ViewMut};
use crate::dma::Dma;
use crate::error::{Error, PlanError, Result};
use crate::plan::{Schedule, Use};
use crate::pool::locate;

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
    memory: Memory<'step>,
    all: Uses<'step>,
    /// The uses that have not been lent.
    remaining: Uses<'step>,
}

/// What the operator of a streamed step moves its tensors with.
#[derive(Debug)]
#[non_exhaustive]
pub struct Tiles<'step, 'ring> {
    /// The VTCM that the step keeps for tiles.
    pub view: ViewMut<'step>,
    /// The engine, which has none of the executor's transfers.
    pub dma: &'step mut Dma<'ring>,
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
}

/// Finds the stays and homes that are alive at a step. It lends nothing itself.
#[derive(Clone, Copy)]
pub(super) struct Memory<'a> {
    pub vtcm: RawSpan,
    pub ddr: RawSpan,
    pub schedule: Schedule<'a>,
    pub step: usize,
}

impl Memory<'_> {
    pub fn stay(&self, stay: usize) -> Result<RawSpan> {
        locate(&self.vtcm, self.schedule.stays(), stay, self.step)
    }

    pub fn home(&self, tensor: usize) -> Result<RawSpan> {
        locate(&self.ddr, self.schedule.homes(), tensor, self.step)
    }
}

impl<'step> Operands<'step> {
    /// Lends the operands, and the tiles if the step has any.
    ///
    /// # Safety
    /// `uses` are those of the schedule at the step of `memory`. For `'step`, nothing else touches
    /// their stays, or the homes that they stream.
    pub(super) unsafe fn new(
        memory: Memory<'step>,
        uses: Uses<'step>,
    ) -> Result<(Self, Option<ViewMut<'step>>)> {
        let tiles =
            uses.iter().find_map(|(_, usage)| usage.stay().filter(|_| usage.tensor().is_none()));
        let tiles = tiles.map(|stay| memory.stay(stay)).transpose()?;
        // SAFETY: the caller keeps others from the tiles. No operand has their stay, or shares bytes
        // with it (points 1 and 4 of `Schedule`).
        let tiles = tiles.map(|raw| unsafe { ViewMut::from_raw(raw) });
        Ok((Self { memory, all: uses, remaining: uses }, tiles))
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
        let empty =
            || Operand { tensor: 0, view: ViewMut::from(&mut [0; 0][..]), is_streamed: false };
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
                Some(stay) if is_replaced(self.memory.schedule, self.all, stay) => continue,
                Some(stay) => self.memory.stay(stay).ok()?,
                None => self.memory.home(tensor).ok()?,
            };
            // SAFETY: nothing else has the bytes, as `new` requires, and each use is lent once. The
            // uses name distinct stays and homes that are alive together. Those share bytes only if
            // one stay replaces another, and the replaced one is passed over.
            let view = unsafe { ViewMut::from_raw(raw) };
            return Some(Operand { tensor, view, is_streamed: usage.stay().is_none() });
        }
    }
}

impl fmt::Debug for Operands<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operands").field("remaining", &self.remaining).finish()
    }
}

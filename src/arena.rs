//! A checked plan at run time.
#![expect(unsafe_code)]

use core::fmt;

use crate::buffer::{Buffer, RawSpan, Span, View, ViewMut};
use crate::error::{Error, PlanError, Result};
use crate::hook::{Advance, Lifetime};
use crate::layout::Layout;
use crate::plan::{Plan, Tensor};
use crate::pool::{Lock, NoLock, Pool};

/// One flat buffer that holds every tensor of a [`Plan`], and lends them a step at a time.
///
/// ```
/// use vtcm::plan::{Plan, Tensor};
///
/// # let device = vtcm::sim::Device::v68();
/// # let pool = device.pool();
/// let tensors = [Tensor::new(0..2, 256), Tensor::new(1..3, 256), Tensor::new(2..3, 100)];
/// let plan = Plan::check(&tensors, &[0, 256, 0], &mut [0; Plan::scratch_len(3)])?;
/// let mut arena = pool.arena(plan)?;
///
/// arena.at(0).view_mut(0)?.fill(7)?;
/// let mut step = arena.at(1);
/// let [input, mut output] = step.views_mut([0, 1])?;
/// output.copy_from(&input, 256)?;
/// assert!(arena.at(2).view(0).is_err()); // Tensor 2 has its bytes now.
/// # Ok::<(), vtcm::Error>(())
/// ```
pub struct Arena<'a, L: Lock = NoLock> {
    buffer: Buffer<'a, L>,
    plan: Plan<'a>,
    /// The step that it was last at. Only the simulator needs it.
    step: Option<usize>,
}

/// The tensors that are alive at one step, named by their indices in the plan.
///
/// A view takes constant time, and has its tensor's size with no padding. No view outlives its
/// step:
///
/// ```compile_fail,E0499
/// # fn run(mut arena: vtcm::Arena<'_>) -> vtcm::Result<()> {
/// let first = arena.at(0);
/// let input = first.view(0)?;
/// arena.at(2).view_mut(2)?.copy_from(&input, 100)
/// # }
/// ```
#[derive(Debug)]
pub struct LiveTensors<'a> {
    memory: &'a mut Span,
    plan: Plan<'a>,
    step: usize,
}

impl<L: Lock> Pool<'_, L> {
    /// Allocates the arena of `plan`, of [`Plan::peak`] bytes.
    ///
    /// # Errors
    /// Those of [`alloc`](Self::alloc).
    pub fn arena<'a>(&'a self, plan: Plan<'a>) -> Result<Arena<'a, L>> {
        Ok(Arena { buffer: self.alloc(arena_layout(plan)?)?, plan, step: None })
    }
}

impl<'a, L: Lock> Arena<'a, L> {
    /// Goes to `step`. A tensor keeps its bytes while the steps stay within its lifetime, and
    /// starts with unspecified ones.
    #[inline]
    pub fn at(&mut self, step: usize) -> LiveTensors<'_> {
        announce_expiry(&self.buffer, self.plan, &mut self.step, step);
        LiveTensors { memory: &mut self.buffer, plan: self.plan, step }
    }

    /// The plan that it follows.
    pub fn plan(&self) -> Plan<'a> {
        self.plan
    }

    /// Makes an arena whose contents were lost usable again, to run its plan from the start. Until
    /// then, its tensors give [`Error::Lost`].
    ///
    /// # Errors
    /// [`Error::Yielded`].
    pub fn revive(&mut self) -> Result<()> {
        self.buffer.revive()
    }

    pub(crate) fn buffer_mut(&mut self) -> &mut Buffer<'a, L> {
        &mut self.buffer
    }
}

impl LiveTensors<'_> {
    /// Borrows `tensor`.
    ///
    /// # Errors
    /// [`Error::NotAlive`].
    #[inline]
    pub fn view(&self, tensor: usize) -> Result<View<'_>> {
        // SAFETY: the bytes are part of `memory`, which the view borrows.
        self.locate(tensor).map(|raw| unsafe { View::from_raw(raw) })
    }

    /// Borrows `tensor` mutably.
    ///
    /// # Errors
    /// [`Error::NotAlive`].
    #[inline]
    pub fn view_mut(&mut self, tensor: usize) -> Result<ViewMut<'_>> {
        self.views_mut([tensor]).map(|[view]| view)
    }

    /// Borrows several tensors at once, such as an operator's inputs and its output. Of a tensor
    /// and the one [in its place](Tensor::in_place_of), borrow either: they have the same bytes.
    ///
    /// # Errors
    /// [`Error::NotAlive`], [`Error::LentTwice`] or [`PlanError::LentInPlace`].
    #[inline]
    pub fn views_mut<const N: usize>(&mut self, tensors: [usize; N]) -> Result<[ViewMut<'_>; N]> {
        let mut views = self.iter_mut(&tensors)?;
        // There are `N` views, so the empty one is never used.
        Ok([(); N].map(|()| views.next().unwrap_or_else(|| ViewMut::from(&mut [0; 0][..]))))
    }

    /// As [`views_mut`](Self::views_mut), for a list whose length is known only at run time. It
    /// compares each pair in the list.
    ///
    /// # Errors
    /// [`Error::NotAlive`], [`Error::LentTwice`] or [`PlanError::LentInPlace`].
    #[inline]
    pub fn iter_mut<'s>(
        &'s mut self,
        tensors: &[usize],
    ) -> Result<impl Iterator<Item = ViewMut<'s>>> {
        let mut rest = tensors;
        while let [tensor, later @ ..] = rest {
            self.locate(*tensor)?;
            if later.contains(tensor) {
                return Err(Error::LentTwice { tensor: *tensor });
            }
            let donor = self.plan.tensors().get(*tensor).and_then(Tensor::donor);
            if let Some(donor) = donor.filter(|donor| tensors.contains(donor)) {
                // At any later step, the donor is the one at fault.
                self.locate(donor)?;
                return Err(PlanError::LentInPlace { tensor: *tensor, donor }.into());
            }
            rest = later;
        }
        let located = tensors.iter().filter_map(|&tensor| self.locate(tensor).ok());
        // SAFETY: the bytes are part of `memory`, which is borrowed mutably for `'s`. The tensors
        // are distinct and alive at one step, and none is in place of another, so the checked plan
        // gives them disjoint bytes.
        Ok(located.map(|raw| unsafe { ViewMut::from_raw(raw) }))
    }

    #[inline]
    fn locate(&self, tensor: usize) -> Result<RawSpan> {
        locate(self.memory.raw(), self.plan, tensor, self.step)
    }
}

/// The buffer that holds every tensor of `plan`.
pub(crate) fn arena_layout(plan: Plan<'_>) -> Result<Layout> {
    Layout::flat(plan.peak().max(1))?.align_to(plan.align())
}

/// Tells the simulator, if there is one, which tensors die as an arena goes from its `latest` step to
/// `step`. Only then is `latest` kept up to date.
#[inline]
pub fn announce_expiry(memory: &Span, plan: Plan<'_>, latest: &mut Option<usize>, step: usize) {
    announce_step(memory, plan, latest, step, false);
}

/// As [`announce_expiry`], for a plain plan or for the stays of a schedule.
#[inline]
pub(crate) fn announce_step(
    memory: &Span,
    plan: Plan<'_>,
    latest: &mut Option<usize>,
    step: usize,
    is_scheduled: bool,
) {
    let Some(hook) = memory.raw().hook() else { return };
    let (before, is_yielded) = (latest.replace(step), memory.raw().is_yielded());
    let advance = Advance { before, step, is_yielded, is_scheduled };
    let start = memory.raw().start().addr();
    let mut tensors = plan.tensors().iter().zip(plan.offsets()).map(|(tensor, &offset)| {
        // An empty tensor can be pinned beyond the peak.
        let first = start.wrapping_add(offset);
        let (steps, is_in_place) = (tensor.steps(), tensor.donor().is_some());
        Lifetime { steps, bytes: first..first + tensor.size(), is_in_place }
    });
    hook.stepped([start, plan.tensors().as_ptr().addr()], &mut tensors, advance);
}

/// The bytes of `tensor`, in `memory` that is laid out by `plan`.
#[inline(never)]
pub(crate) fn locate(
    memory: &RawSpan,
    plan: Plan<'_>,
    tensor: usize,
    step: usize,
) -> Result<RawSpan> {
    plan.bytes(tensor, step).and_then(|bytes| memory.part(bytes.start, bytes.len()))
}

impl<L: Lock> fmt::Debug for Arena<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arena")
            .field("tensors", &self.plan.tensors().len())
            .field("peak", &self.plan.peak())
            .finish()
    }
}

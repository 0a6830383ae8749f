//! An operand's checked axes, and what a tiling costs it in VTCM and in traffic.

use heapless::Vec;

use super::axis::{Axis, Window};
use super::loops::{Loops, NO_LOOP};
use crate::element::ElementType;
use crate::error::{PipelineError, Result};
use crate::layout::Scope;

pub(crate) const MAX_AXES: usize = 6;
/// Each tile starts on a vector.
const TILE_ALIGN: usize = 128;

/// What the kernel does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Role {
    /// It reads tiles that stay inside the tensor.
    Input,
    /// It reads tiles whose halo may leave the tensor, and holds a border value there.
    PaddedInput,
    /// It writes each element. The loops that the operand does not follow are reductions.
    Output,
    /// It reads and writes a tile that is never loaded or stored. That lasts as an output's does, or for
    /// one step if it follows no loop.
    Scratch,
}

/// The elements of an operand that each step needs.
///
/// Each tile has at least one element. An output's elements are distinct, and each is in one tile.
pub(crate) struct Footprint {
    pub(crate) windows: Vec<Window, MAX_AXES>,
    pub(crate) element: ElementType,
    pub(crate) role: Role,
    scope: Scope,
    /// Whether the kernel uses it where it is, so that it has no tiles.
    pub(crate) is_in_place: bool,
    /// The bytes from its first element to the end of its last. It saturates.
    pub(crate) extent: usize,
}

impl Footprint {
    /// One that has no axes yet.
    #[inline(always)]
    pub(super) fn new(element: ElementType, role: Role, scope: Scope) -> Self {
        Self { windows: Vec::new(), element, role, scope, is_in_place: false, extent: 0 }
    }

    #[inline(never)]
    pub(super) fn set_axes(&mut self, axes: &[Axis], loops: &Loops) -> Result<()> {
        if !(1..=MAX_AXES).contains(&axes.len()) {
            return Err(PipelineError::AxisCount { count: axes.len(), most: MAX_AXES }.into());
        }
        let (mut dense_stride, mut elements, mut needs_border) = (1, 1_usize, false);
        for (axis, described) in axes.iter().enumerate().rev() {
            let window = described.checked(axis, dense_stride, loops)?;
            let Window { len, stride, .. } = window;
            if let Some(position) = window.outside(loops, !self.is_padded() && !window.is_blocks())
            {
                return Err(PipelineError::LeavesTensor { axis, position, len }.into());
            }
            needs_border |= self.is_padded() && window.outside(loops, true).is_some();
            elements = elements.saturating_add((len - 1).saturating_mul(stride));
            dense_stride = len.saturating_mul(stride);
            // A stride that separates no two elements must not overflow anything later.
            _ = self.windows.push(Window { stride: if len == 1 { 1 } else { stride }, ..window });
        }
        let has_adjacent_rows = self.windows.first().is_some_and(|window| window.stride == 1);
        self.windows.reverse();
        self.extent = elements.saturating_mul(self.element.size());
        self.is_in_place =
            self.scope == Scope::Vtcm && !self.is_output() && has_adjacent_rows && !needs_border;
        if self.is_output() {
            self.check_output(loops)?;
        }
        if self.role == Role::Scratch {
            // Every tile has the same place, and there is no tensor.
            self.windows.iter_mut().for_each(|window| window.stride = 0);
            (self.scope, self.extent) = (Scope::Vtcm, 0);
        }
        Ok(())
    }

    fn check_output(&self, loops: &Loops) -> Result<()> {
        for (axis, window) in self.windows.iter().enumerate() {
            // Elements are distinct if each axis steps over all that the finer ones reach.
            let is_finer =
                |&(other, finer): &(usize, &Window)| (finer.stride, other) < (window.stride, axis);
            let finer = self.windows.iter().enumerate().filter(is_finer);
            let reaches = finer.map(|(_, finer)| (finer.len - 1).saturating_mul(finer.stride));
            let overlaps =
                window.len > 1 && window.stride <= reaches.fold(0, usize::saturating_add);
            if window.before != 0 || window.after + 1 != window.step || overlaps {
                return Err(PipelineError::OutputOverlaps { axis }.into());
            }
        }
        let followed = self.followed();
        let inner = followed.checked_ilog2().unwrap_or(0) as usize;
        match (0..inner).find(|&index| followed >> index & 1 == 0 && loops.extents.at(index) > 1) {
            Some(outer) => Err(PipelineError::ReductionOutside { outer, inner }.into()),
            None => Ok(()),
        }
    }

    /// Whether the kernel writes it.
    #[inline(always)]
    pub(crate) fn is_output(&self) -> bool {
        matches!(self.role, Role::Output | Role::Scratch)
    }

    /// Whether it is scratch whose contents last for only a step.
    #[inline(always)]
    pub(crate) fn is_workspace(&self) -> bool {
        self.role == Role::Scratch && self.followed() == 0
    }

    #[inline(always)]
    pub(crate) fn is_padded(&self) -> bool {
        self.role == Role::PaddedInput
    }

    /// A bit for each loop that one of its axes follows.
    #[inline(never)]
    fn followed(&self) -> usize {
        self.windows.iter().fold(0, |bits, window| bits | 1 << window.follows) % (1 << NO_LOOP)
    }

    /// The deepest [level](Loops::next_level) of a move that changes its tile. 0 if it has one tile.
    #[inline(never)]
    pub(crate) fn level(&self, loops: &Loops) -> usize {
        let moving = self.windows.iter().filter(|window| loops.counts.at(window.follows) > 1);
        moving.fold(0, |level, window| level.max(window.follows + 1))
    }

    /// The most positions that a tile has on `window`, one of its own.
    #[inline(always)]
    pub(crate) fn most_positions(&self, window: &Window, loops: &Loops) -> usize {
        let covered = window.covered(loops.tiles.at(window.follows));
        if self.is_padded() { covered } else { covered.min(window.len) }
    }

    /// The number of its tiles that are in VTCM at once, and the bytes of each with its padding. They
    /// saturate.
    #[inline(never)]
    pub(crate) fn slots(&self, loops: &Loops, depth: usize) -> (usize, usize) {
        if self.is_in_place {
            return (0, 0);
        }
        let positions = self.windows.iter().map(|window| self.most_positions(window, loops));
        let len = positions.fold(self.element.size(), usize::saturating_mul);
        let depth = if self.role == Role::Scratch { 1 } else { depth };
        let counts = (0..self.level(loops)).map(|index| loops.counts.at(index));
        let count = counts.fold(1, |count, tiles| (count * tiles.min(depth)).min(depth));
        (count, len.checked_next_multiple_of(TILE_ALIGN).unwrap_or(usize::MAX))
    }

    /// The bytes that its tiles take to or from DDR. It saturates.
    fn ddr_bytes(&self, loops: &Loops) -> u64 {
        if self.scope == Scope::Vtcm {
            return 0;
        }
        let counted = self.followed() | ((1 << self.level(loops)) - 1) | 1 << NO_LOOP;
        let counted = (0..loops.len).chain([NO_LOOP]).filter(|index| counted >> index & 1 != 0);
        let sums = counted.map(|index| self.positions_over(index, loops));
        sums.fold(self.element.size() as u64, u64::saturating_mul)
    }

    /// The sum, over the tiles of loop `index`, of the positions on the axes that follow it.
    #[inline(never)]
    fn positions_over(&self, index: usize, loops: &Loops) -> u64 {
        let size = loops.tiles.at(index);
        // A tile's positions, and whether it is a whole one that nothing clips.
        let measure = |tile: usize| {
            let windows = self.windows.iter().filter(|window| window.follows == index);
            windows.fold((1_u64, true), |(positions, is_whole), window| {
                let len = window.clip(loops, tile * size).len;
                (positions.saturating_mul(len as u64), is_whole && len == window.covered(size))
            })
        };
        // Only tiles at the two ends can differ from the rest.
        let (mut sum, mut rest) = (0_u64, 0..loops.counts.at(index));
        while !rest.is_empty() {
            let ((first, first_is_whole), (last, last_is_whole)) =
                (measure(rest.start), measure(rest.end - 1));
            if first_is_whole && last_is_whole {
                return sum.saturating_add(first.saturating_mul(rest.len() as u64));
            }
            sum = sum.saturating_add(if first_is_whole { last } else { first });
            _ = if first_is_whole { rest.next_back() } else { rest.next() };
        }
        sum
    }
}

/// The loop nest and the operands of a [`Tiling`](super::Tiling) of any capacity.
#[derive(Clone, Copy)]
pub(crate) struct Nest<'a> {
    pub(crate) loops: &'a Loops,
    pub(crate) footprints: &'a [Footprint],
    pub(crate) depth: usize,
}

impl Nest<'_> {
    /// The VTCM that the tiles take. It saturates.
    #[inline(never)]
    pub(crate) fn vtcm_bytes(&self) -> usize {
        let slots = self.footprints.iter().map(|it| it.slots(self.loops, self.depth));
        slots.fold(0, |sum: usize, (count, len)| sum.saturating_add(len.saturating_mul(count)))
    }

    /// The bytes that the tiles take to or from DDR. It saturates.
    #[inline(never)]
    pub(crate) fn ddr_bytes(&self) -> u64 {
        self.footprints.iter().map(|it| it.ddr_bytes(self.loops)).fold(0, u64::saturating_add)
    }

    /// The steps of the longest reduction. No output's tile lasts past a multiple of it.
    #[inline(never)]
    pub(crate) fn group(&self) -> usize {
        let outputs = self.footprints.iter().filter(|it| it.is_output() && !it.is_workspace());
        self.loops.period(outputs.fold(NO_LOOP, |level, it| level.min(it.level(self.loops))))
    }

    /// The latest step up to `step` at which no reduction is under way.
    pub(crate) fn group_start(&self, step: usize) -> usize {
        if step == 0 { 0 } else { step - step.checked_rem(self.group()).unwrap_or(0) }
    }
}

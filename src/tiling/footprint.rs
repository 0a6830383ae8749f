//! An operand's checked axes, and what a tiling costs it in VTCM and in traffic.

use core::num::NonZeroUsize;

use heapless::Vec;

use super::axis::{Axis, CheckedAxis};
use super::loops::{Loops, NO_LOOP};
use crate::element::ElementType;
use crate::error::{PipelineError, Result};
use crate::layout::Scope;

pub(crate) const MAX_AXES: usize = 6;
/// How far past its tensor a padded input's last index may be.
const MOST_PADDING: usize = 4096;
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
    /// As an output, but each tile is loaded first.
    Update,
    /// As an output, whose elements are also those of an input with the same axes.
    Overwrite,
    /// It reads and writes a tile that is never loaded or stored. That lasts as an output's does, or for
    /// one step if it follows no loop.
    Scratch,
}

/// The elements of an operand that each step needs.
///
/// An output's elements are distinct, and each is in one tile.
pub(crate) struct Footprint {
    pub(crate) windows: Vec<CheckedAxis, MAX_AXES>,
    pub(crate) element: ElementType,
    pub(crate) role: Role,
    scope: Scope,
    /// Whether its axes let the kernel use it where it is, and whether its memory does too. The tiles may not.
    pub(super) may_reside: bool,
    pub(crate) is_resident: bool,
    /// For each axis, one less than what its pitch in a tile is a multiple of, in elements.
    pitch_masks: [u8; MAX_AXES],
    /// If a resident operand is not contiguous, the bytes of each of its segments. Otherwise 0.
    pub(crate) segment_len: usize,
    pub(crate) indexed: Option<Indexed>,
    /// The bytes from its first element to the end of its last. It saturates.
    pub(crate) extent: usize,
}

/// An axis that goes through a table. Its window has the loop's extent, and a stride of 0.
#[derive(Clone, Copy)]
pub(crate) struct Indexed {
    pub(crate) axis: u8,
    pub(crate) follows: u8,
    pub(crate) len: NonZeroUsize,
    pub(crate) stride: usize,
}

impl Footprint {
    /// One that has no axes yet.
    #[inline(always)]
    pub(super) fn new(element: ElementType, role: Role, scope: Scope) -> Self {
        let (is_resident, pitch_masks, segment_len, indexed, extent) = Default::default();
        Self {
            windows: Vec::new(),
            element,
            role,
            scope,
            may_reside: false,
            is_resident,
            pitch_masks,
            segment_len,
            indexed,
            extent,
        }
    }

    #[inline(never)]
    pub(super) fn set_axes(&mut self, axes: &[Axis], loops: &Loops) -> Result<()> {
        if !(1..=MAX_AXES).contains(&axes.len()) {
            return Err(PipelineError::AxisCount { count: axes.len(), most: MAX_AXES }.into());
        }
        let (mut dense_stride, mut elements, mut needs_tiles, mut row_mask) =
            (1, 1_usize, false, 0);
        for (axis, described) in axes.iter().enumerate().rev() {
            let mut window = described.checked(axis, dense_stride, loops)?;
            let CheckedAxis { len, stride, .. } = window;
            if described.is_indexed {
                window = self.set_indexed(axis, window, loops)?;
            }
            if described.align != 1 {
                row_mask |= self.set_alignment(axis, described.align)?;
            }
            needs_tiles |= window.len > 1 && window.stride & row_mask != 0;
            let border = if self.is_padded() { MOST_PADDING } else { 0 };
            let is_too_far =
                CheckedAxis { len: window.len + border, ..window }.outside(loops, false).is_some();
            match window.outside(loops, !is_too_far && (self.is_padded() || !window.is_blocks())) {
                Some(_) if self.is_padded() && !is_too_far || loops.is_empty => needs_tiles = true,
                Some(position) => {
                    return Err(PipelineError::LeavesTensor { axis, position, len }.into());
                }
                None => {}
            }
            elements = elements.saturating_add((len - 1).saturating_mul(stride));
            dense_stride = len.saturating_mul(stride);
            // A stride that separates no two elements must not overflow anything later.
            _ = self.windows.push(CheckedAxis {
                stride: if window.len == 1 { 1 } else { window.stride },
                ..window
            });
        }
        let has_adjacent_rows = self.windows.first().is_some_and(|window| window.stride == 1);
        self.windows.reverse();
        self.extent = if loops.is_empty { 0 } else { elements.saturating_mul(self.element.size()) };
        let is_own = !matches!(self.role, Role::Overwrite | Role::Scratch);
        self.may_reside = is_own && has_adjacent_rows && !needs_tiles;
        self.move_to(self.scope);
        if self.is_output() && !loops.is_empty {
            self.check_output(loops)?;
        }
        if self.role == Role::Scratch {
            // Every tile has the same place, and there is no tensor.
            self.windows.iter_mut().for_each(|window| window.stride = 0);
            (self.scope, self.extent) = (Scope::Vtcm, 0);
        }
        Ok(())
    }

    /// Takes its memory to be contiguous, aligned, and in `scope`.
    #[inline(always)]
    pub(crate) fn move_to(&mut self, scope: Scope) {
        (self.scope, self.segment_len) = (scope, 0);
        self.is_resident = self.may_reside & (scope == Scope::Vtcm);
    }

    /// Notes that `axis` goes through a table, and gives the window that stands for its own.
    #[cold]
    fn set_indexed(
        &mut self,
        axis: usize,
        window: CheckedAxis,
        loops: &Loops,
    ) -> Result<CheckedAxis> {
        let CheckedAxis { len, stride, follows, step, before, after } = window;
        let is_allowed =
            !self.is_output() && self.indexed.is_none() && (step, before, after) == (1, 0, 0);
        let len = NonZeroUsize::new(len)
            .filter(|_| is_allowed)
            .ok_or(PipelineError::AxisIndices { axis })?;
        self.indexed = Some(Indexed { axis: axis as u8, follows: follows as u8, len, stride });
        Ok(CheckedAxis { len: loops.extents.at(follows), stride: 0, ..window })
    }

    /// Aligns `axis`, after the later ones have been added. Returns its mask.
    #[cold]
    fn set_alignment(&mut self, axis: usize, align: usize) -> Result<usize> {
        let mask = align.wrapping_sub(1) >> self.element.size_log2();
        let is_allowed = align.is_power_of_two()
            && align <= TILE_ALIGN
            && (mask == 0 || !self.windows.is_empty());
        let entry = self.pitch_masks.get_mut(axis).filter(|_| is_allowed);
        *entry.ok_or(PipelineError::AxisAlignment { axis, align })? = mask as u8;
        Ok(mask)
    }

    /// The largest alignment that its elements or an axis ask for.
    #[inline(always)]
    pub(crate) fn row_align(&self) -> usize {
        let mask = self.pitch_masks.iter().fold(0, |all, mask| all | mask);
        (usize::from(mask) + 1) << self.element.size_log2()
    }

    /// What each tile has to start on, for it to be used where it is.
    #[inline(never)]
    pub(crate) fn align(&self) -> usize {
        if self.is_output() || self.segment_len != 0 { TILE_ALIGN } else { self.row_align() }
    }

    /// The pitch of `axis` in a slot, where the axes after it take so many `elements`. It saturates.
    #[inline(always)]
    pub(crate) fn pitch(&self, axis: usize, elements: usize) -> usize {
        let mask = self.pitch_masks.get(axis).map_or(0, |&mask| usize::from(mask));
        elements.saturating_add(mask) & !mask
    }

    fn check_output(&self, loops: &Loops) -> Result<()> {
        for (axis, window) in self.windows.iter().enumerate() {
            // Elements are distinct if each axis steps over all that the finer ones reach.
            let is_finer = |&(other, finer): &(usize, &CheckedAxis)| {
                (finer.stride, other) < (window.stride, axis)
            };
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
        !matches!(self.role, Role::Input | Role::PaddedInput)
    }

    /// Whether storing it loses what a step has read, so that the step cannot be repeated.
    #[inline(always)]
    pub(crate) fn is_replaced(&self) -> bool {
        matches!(self.role, Role::Update | Role::Overwrite)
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
    pub(super) fn followed(&self) -> usize {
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
    pub(crate) fn most_positions(&self, window: &CheckedAxis, loops: &Loops) -> usize {
        let covered = window.covered(loops.tiles.at(window.follows));
        if self.is_padded() { covered } else { covered.min(window.len) }
    }

    /// The number of its tiles that are in VTCM at once, and the bytes of each with its padding. They
    /// saturate.
    #[inline(never)]
    pub(crate) fn slots(&self, loops: &Loops, depth: usize) -> (usize, usize) {
        if loops.is_empty || self.is_in_place(loops) {
            return (0, 0);
        }
        let elements = self.windows.iter().enumerate().rfold(1, |inner, (axis, window)| {
            self.pitch(axis, inner).saturating_mul(self.most_positions(window, loops))
        });
        let len = elements.saturating_mul(self.element.size());
        let depth = if self.role == Role::Scratch { 1 } else { depth };
        let counts = (0..self.level(loops)).map(|index| loops.counts.at(index));
        let count = counts.fold(1, |count, tiles| (count * tiles.min(depth)).min(depth));
        (count, len.checked_next_multiple_of(TILE_ALIGN).unwrap_or(usize::MAX))
    }

    /// The bytes that its tiles take to or from DDR. It saturates.
    fn ddr_bytes(&self, loops: &Loops) -> u64 {
        if self.scope == Scope::Vtcm || loops.is_empty {
            return 0;
        }
        let counted = self.followed() | ((1 << self.level(loops)) - 1) | 1 << NO_LOOP;
        let counted = (0..loops.len).chain([NO_LOOP]).filter(|index| counted >> index & 1 != 0);
        let sums = counted.map(|index| self.positions_over(index, loops));
        let ways = 1 + u64::from(self.role == Role::Update);
        sums.fold(ways * self.element.size() as u64, u64::saturating_mul)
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

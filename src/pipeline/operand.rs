//! A checked operand, and what a tiling costs it in VTCM and in traffic.

use heapless::Vec;

use super::axis::{Axis, Dim};
use super::loops::{Loops, NO_LOOP};
use crate::arch::FillPattern;
use crate::buffer::RawSpan;
use crate::element::ElementType;
use crate::error::{Error, PipelineError, Result};
use crate::layout::Scope;

pub(super) const MAX_AXES: usize = 6;
/// Each tile starts on a vector.
pub(super) const TILE_ALIGN: usize = 128;

#[derive(Clone, Copy)]
pub(super) enum Role {
    Input {
        border: Option<FillPattern>,
        is_flushed: bool,
    },
    /// An input in VTCM that the kernel reads where it is.
    InPlace,
    Output,
}

/// Every element that its axes name lies within `span`. Each tile has at least one of them. An
/// output's elements are distinct, and each is in just one tile.
#[derive(Clone)]
pub(super) struct Operand {
    pub(super) dims: Vec<Dim, MAX_AXES>,
    pub(super) element: ElementType,
    pub(super) role: Role,
    pub(super) span: RawSpan,
    /// The bytes from its first element to the end of its last.
    pub(super) extent: usize,
}

impl Operand {
    pub(super) fn new(
        span: RawSpan,
        element: ElementType,
        axes: &[Axis],
        role: Role,
        loops: &Loops,
    ) -> Result<Self> {
        if !(1..=MAX_AXES).contains(&axes.len()) {
            return Err(PipelineError::AxisCount { count: axes.len(), most: MAX_AXES }.into());
        }
        let has_border = matches!(role, Role::Input { border: Some(_), .. });
        let (mut dims, mut dense_stride, mut elements) = (Vec::<Dim, MAX_AXES>::new(), 1, 1_usize);
        for (axis, described) in axes.iter().enumerate().rev() {
            let dim = described.checked(axis, dense_stride, loops)?;
            if let Some(position) = dim.outside(loops, !has_border && !dim.is_blocks()) {
                return Err(PipelineError::LeavesTensor { axis, position, len: dim.len }.into());
            }
            elements = elements.saturating_add((dim.len - 1).saturating_mul(dim.stride));
            dense_stride = dim.len.saturating_mul(dim.stride);
            // A stride that separates no two elements must not overflow anything later.
            _ = dims.push(Dim { stride: if dim.len == 1 { 1 } else { dim.stride }, ..dim });
        }
        dims.reverse();
        let (extent, capacity) = (elements.saturating_mul(element.size()), span.len());
        if extent > capacity {
            return Err(Error::OutOfBounds { offset: 0, len: extent, capacity });
        }
        let operand = Self { dims, element, role, span, extent };
        if operand.is_output() {
            operand.check_output(loops)?;
        }
        Ok(operand)
    }

    fn check_output(&self, loops: &Loops) -> Result<()> {
        for (axis, dim) in self.dims.iter().enumerate() {
            // Elements are distinct if each axis steps over all that the finer ones reach.
            let is_finer =
                |&(other, finer): &(usize, &Dim)| (finer.stride, other) < (dim.stride, axis);
            let finer = self.dims.iter().enumerate().filter(is_finer);
            let reach: usize = finer.map(|(_, finer)| (finer.len - 1) * finer.stride).sum();
            if dim.before != 0 || dim.after + 1 != dim.step || dim.len > 1 && dim.stride <= reach {
                return Err(PipelineError::OutputOverlaps { axis }.into());
            }
        }
        let inner = (0..loops.len).rfind(|&index| self.follows(index)).unwrap_or(0);
        match (0..inner).find(|&index| !self.follows(index) && loops.extents.at(index) > 1) {
            Some(outer) => Err(PipelineError::ReductionOutside { outer, inner }.into()),
            None => Ok(()),
        }
    }

    /// Lets the kernel read an input where it is, if that is VTCM and needs no rearranging.
    pub(super) fn in_place_if_possible(mut self, loops: &Loops) -> Self {
        let (start, Role::Input { border, .. }) = (self.span.start(), self.role) else {
            return self;
        };
        let is_inside = |dim: &Dim| dim.outside(loops, true).is_none();
        if self.span.scope() == Scope::Vtcm
            && self.extent <= start.contiguous()
            && start.addr() & (self.element.size() - 1) == 0
            && self.dims.last().is_some_and(|dim| dim.stride == 1)
            && (border.is_none() || self.dims.iter().all(is_inside))
        {
            self.role = Role::InPlace;
        }
        self
    }

    #[inline(always)]
    pub(super) fn is_output(&self) -> bool {
        matches!(self.role, Role::Output)
    }

    #[inline(always)]
    pub(super) fn is_in_place(&self) -> bool {
        matches!(self.role, Role::InPlace)
    }

    #[inline(always)]
    pub(super) fn border(&self) -> Option<FillPattern> {
        if let Role::Input { border, .. } = self.role { border } else { None }
    }

    fn follows(&self, index: usize) -> bool {
        self.dims.iter().any(|dim| dim.follows == index)
    }

    /// The deepest [level](Loops::advance) of a move that changes its tile. 0 if it has one tile.
    pub(super) fn level(&self, loops: &Loops) -> usize {
        let moving = self
            .dims
            .iter()
            .filter(|dim| dim.follows != NO_LOOP && loops.counts.at(dim.follows) > 1);
        moving.map(|dim| dim.follows + 1).max().unwrap_or(0)
    }

    /// The most positions that a tile has on `dim`, one of its own.
    pub(super) fn tile_extent(&self, dim: &Dim, loops: &Loops) -> usize {
        let window = dim.window(loops.tiles.at(dim.follows));
        if self.border().is_some() { window } else { window.min(dim.len) }
    }

    /// The bytes of one tile, with its padding. It saturates.
    pub(super) fn slot_len(&self, loops: &Loops) -> usize {
        let extents = self.dims.iter().map(|dim| self.tile_extent(dim, loops));
        let len = extents.fold(self.element.size(), usize::saturating_mul);
        len.checked_next_multiple_of(TILE_ALIGN).unwrap_or(usize::MAX)
    }

    /// How many of its tiles are in VTCM at once.
    pub(super) fn slots(&self, loops: &Loops, depth: usize) -> usize {
        if self.is_in_place() {
            return 0;
        }
        let counts = (0..self.level(loops)).map(|index| loops.counts.at(index));
        counts.fold(1, usize::saturating_mul).min(depth)
    }

    /// The bytes that its tiles take to or from DDR. It saturates.
    pub(super) fn ddr_bytes(&self, loops: &Loops) -> u64 {
        if self.span.scope() == Scope::Vtcm {
            return 0;
        }
        let level = self.level(loops);
        let counted = (0..loops.len).filter(|&index| index < level || self.follows(index));
        let sums = counted.chain([NO_LOOP]).map(|index| self.positions_over(index, loops));
        sums.fold(self.element.size() as u64, u64::saturating_mul)
    }

    /// The sum, over the tiles of loop `index`, of the positions on the axes that follow it.
    fn positions_over(&self, index: usize, loops: &Loops) -> u64 {
        let size = loops.tiles.at(index);
        // A tile's positions, and whether it is a whole one that nothing clips.
        let measure = |tile: usize| {
            let dims = self.dims.iter().filter(|dim| dim.follows == index);
            dims.fold((1_u64, true), |(positions, is_whole), dim| {
                let len = dim.clip(loops, tile * size).len;
                (positions.saturating_mul(len as u64), is_whole && len == dim.window(size))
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

/// The VTCM that the tiles of `operands` take. It saturates.
pub(super) fn vtcm_bytes(operands: &[Operand], loops: &Loops, depth: usize) -> usize {
    let each = operands
        .iter()
        .map(|operand| operand.slot_len(loops).saturating_mul(operand.slots(loops, depth)));
    each.fold(0, usize::saturating_add)
}

/// The bytes that the tiles of `operands` take to or from DDR. It saturates.
pub(super) fn ddr_bytes(operands: &[Operand], loops: &Loops) -> u64 {
    operands.iter().map(|operand| operand.ddr_bytes(loops)).fold(0, u64::saturating_add)
}

//! Gives each operand its lane and its slots, and checks the memory of a run.

use core::mem::MaybeUninit;

use heapless::VecView;

use super::bound::{Layer, Visible};
use super::lane::Lane;
use super::record::TileRecord;
use super::slots::Slots;
use crate::buffer::{Backing, Span};
use crate::error::{CastError, Error, PipelineError, Result};
use crate::layout::Scope;
use crate::tensor::check_below;
use crate::tiling::{Indexed, Nest, Role};

/// The bytes that all the lanes' slots lie in.
#[derive(Clone, Copy)]
pub(super) struct Area {
    start: usize,
    pub(super) len: usize,
    align: usize,
}

/// Adds a lane for `operand`, and writes that lane's record in `tiles`.
#[inline(never)]
pub(super) fn add_lane(
    lanes: &mut VecView<Lane>,
    tiles: &mut [MaybeUninit<TileRecord>],
    nest: &Nest<'_>,
    operand: usize,
    slots: &Slots,
) {
    let index = lanes.len();
    if let Some((footprint, tile)) = nest.footprints.get(operand).zip(tiles.get_mut(index)) {
        _ = lanes.push(Lane::new(operand, footprint, *slots));
        let tile = tile.write(TileRecord::default());
        lanes.get_mut(index).into_iter().for_each(|it| it.prepare(footprint, nest.loops, tile));
    }
}

impl Area {
    /// Makes the lanes of `nest`, with their slots in an area at address 0.
    #[inline(never)]
    pub(super) fn lay_out(
        lanes: &mut VecView<Lane>,
        tiles: &mut [MaybeUninit<TileRecord>],
        nest: &Nest<'_>,
    ) -> Self {
        const LARGEST_ELEMENT: usize = 8;
        let mut area = Self { start: 0, len: 0, align: LARGEST_ELEMENT };
        let backing = Backing::unwatched(Scope::Vtcm);
        lanes.clear();
        for (operand, footprint) in nest.footprints.iter().enumerate() {
            let (count, len) = footprint.slots(nest.loops, nest.depth);
            let slots = Slots { first: area.len, distance: len, count, len, backing };
            add_lane(lanes, tiles, nest, operand, &slots);
            area.len = area.len.saturating_add(len.saturating_mul(count));
            area.align = area.align.max(footprint.row_align());
        }
        for (operand, footprint) in nest.footprints.iter().enumerate() {
            let slots =
                lanes.get(operand).filter(|_| footprint.role == Role::Update).map(|it| it.slots);
            if let Some(slots) = slots.filter(|slots| slots.count != 0) {
                // The tiling has kept room for it.
                add_lane(lanes, tiles, nest, operand, &slots);
                lanes.last_mut().into_iter().for_each(Lane::make_reload);
            }
        }
        area
    }

    /// Moves it and its `lanes` to `tiles`, whose contents may have been lost. Checks that the layer's
    /// memory and tables are fit for a run.
    #[inline(never)]
    pub(super) fn move_to(
        &mut self,
        lanes: &mut [Lane],
        layer: &Layer<'_>,
        tiles: &mut Span,
    ) -> Result<()> {
        let (start, backing, Self { len, align, .. }) =
            (tiles.raw().start(), tiles.raw().backing(), *self);
        if len > tiles.len() {
            return Err(PipelineError::DoesNotFit { needed: len, available: tiles.len() }.into());
        } else if len > start.contiguous() {
            return Err(Error::NotContiguous { len, contiguous: start.contiguous() });
        } else if start.addr() & (align - 1) != 0 {
            return Err(CastError::Misaligned { addr: start.addr(), align }.into());
        }
        tiles.revive()?;
        let distance = start.addr().wrapping_sub(self.start);
        self.start = start.addr();
        for Lane { slots, .. } in lanes {
            (slots.first, slots.backing) = (slots.first.wrapping_add(distance), backing);
        }
        let (loops, Visible { along, ranges, is_set }) = (layer.nest.loops, layer.visible);
        for (operand, (footprint, binding)) in
            layer.nest.footprints.iter().zip(layer.bindings).enumerate()
        {
            if let Some(Indexed { follows, len, .. }) =
                footprint.indexed.filter(|_| !loops.is_empty)
            {
                check_below(
                    leading(binding.indices, loops.extents.at(follows.into()))?,
                    len.get(),
                )?;
            }
            binding.span.check(0, footprint.extent).map_err(|error| match binding.span.len() {
                0 => PipelineError::NoMemory { operand }.into(),
                _ => error,
            })?;
        }
        if is_set && !loops.is_empty {
            leading(ranges, loops.extents.at(along))?;
        }
        Ok(())
    }
}

/// The first `needed` entries of `table`.
#[inline(always)]
pub(super) fn leading<T>(table: &[T], needed: usize) -> Result<&[T]> {
    table.get(..needed).ok_or(Error::TableTooSmall { needed, entries: table.len() })
}

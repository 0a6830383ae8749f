//! One operand while a pipeline runs: its tiles in VTCM, and their transfers.
#![expect(unsafe_code)]

use core::cell::Cell;

use heapless::Vec;

use super::block::{Block, Spread};
use super::loops::{Loops, NO_LOOP, PerLoop};
use super::operand::{MAX_AXES, Operand, Role};
use crate::arch;
use crate::buffer::{RawSpan, View, ViewMut};
use crate::dma::{Queue, Source, Target, Ticket};
use crate::error::Result;
use crate::hook::Access;

pub(super) const MAX_DEPTH: usize = 8;

/// Room for one tile.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) addr: usize,
    /// Its latest transfer.
    pub(super) ticket: Ticket,
    /// For an output, a step of the tile that it last stored.
    pub(super) stored: usize,
    /// For an input, the lane's `version` when its border was filled.
    filled: u64,
}

/// The tile on one axis.
#[derive(Clone, Copy, Default)]
pub(super) struct Side {
    /// The elements between two positions in a slot.
    pub(super) pitch: usize,
    /// The positions before the tensor, and in it, of the tile that `block` describes.
    border: usize,
    len: usize,
}

/// Invariants:
/// 1. The slots are adjacent bytes of `room`, `slot_len` each, hold the largest tile, are aligned
///    for its elements, and are this lane's alone.
/// 2. The operand's span is valid and borrowed, and for an output, the tiles of the steps that run
///    are this lane's alone.
/// 3. Both last until the engine has stopped.
pub(super) struct Lane<'a> {
    pub(super) operand: &'a Operand,
    /// See [`Operand::level`].
    pub(super) level: usize,
    pub(super) slots: Vec<Slot, MAX_DEPTH>,
    /// The index of the slot that the kernel gets, and its address.
    pub(super) current: usize,
    pub(super) addr: usize,
    /// One more than the step at which the kernel last took an output's tile.
    pub(super) taken: Cell<usize>,
    pub(super) sides: [Side; MAX_AXES],
    pub(super) room: RawSpan,
    slot_len: usize,
    /// The leading axes, up to the last that follows a loop.
    moving: usize,
    block: Block,
    /// Counts the shapes that `block` has had.
    version: u64,
    is_load: bool,
    /// Where an input's next load is: its loop indices, and its first step.
    ahead: PerLoop,
    ahead_step: usize,
    period: usize,
}

impl<'a> Lane<'a> {
    /// A lane whose slots are at `addresses`, for a run from `step`.
    ///
    /// # Safety
    /// The invariants hold. There are as many addresses as the operand has
    /// [slots](Operand::slots), or more.
    pub(super) unsafe fn new(
        operand: &'a Operand,
        loops: &Loops,
        step: usize,
        (room, slot_len): (RawSpan, usize),
        addresses: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let mut slots = Vec::new();
        addresses.for_each(|addr| {
            _ = slots.push(Slot { addr, ticket: Ticket::default(), stored: step, filled: 0 })
        });
        let (mut sides, mut pitch) = ([Side::default(); MAX_AXES], 1);
        for (side, dim) in sides.iter_mut().zip(&operand.dims).rev() {
            let in_place = matches!(operand.role, Role::InPlace);
            *side =
                Side { pitch: if in_place { dim.stride } else { pitch }, border: 0, len: dim.len };
            pitch = pitch.wrapping_mul(operand.tile_extent(dim, loops));
        }
        let (level, last_moving) =
            (operand.level(loops), operand.dims.iter().rposition(|dim| dim.follows != NO_LOOP));
        let period = loops.period(level);
        Ok(Self {
            operand,
            level,
            current: 0,
            addr: slots.first().map_or(0, |slot: &Slot| slot.addr),
            slots,
            taken: Cell::new(0),
            sides,
            room,
            slot_len,
            moving: last_moving.map_or(0, |axis| axis + 1),
            block: Block::empty()?,
            version: 0,
            is_load: false,
            ahead: loops.starts_at(step),
            ahead_step: step - step.checked_rem(period).unwrap_or(0),
            period,
        })
    }

    /// Gives the kernel the next slot, and returns the transfer to wait for first.
    #[inline(always)]
    pub(super) fn rotate(&mut self) -> Ticket {
        self.current = if self.current + 1 >= self.slots.len() { 0 } else { self.current + 1 };
        let Some(slot) = self.slots.get(self.current) else { return Ticket::default() };
        self.addr = slot.addr;
        slot.ticket
    }

    /// Tells the simulator, if there is one, of `access` to the kernel's slot.
    #[inline(always)]
    pub(super) fn announce_if(&self, condition: bool, access: Access) {
        if condition {
            self.room.flat_at(self.addr, self.slot_len).announce(access, 0, self.slot_len);
        }
    }

    /// Queues the load of an input's next tile into slot `index`, unless it starts at `end` or later.
    ///
    /// # Safety
    /// As for [`transfer`](Self::transfer).
    #[inline(always)]
    pub(super) unsafe fn load_ahead(
        &mut self,
        queue: Queue<'_, '_>,
        loops: &Loops,
        index: usize,
        end: usize,
    ) -> Result<()> {
        if self.ahead_step < end {
            // SAFETY: the slot is idle.
            unsafe { self.transfer::<true>(queue, loops, None, index) }?;
            loops.advance(&mut self.ahead, self.level);
            self.ahead_step += self.period;
        }
        Ok(())
    }

    /// Queues the move between slot `index` and the tile at `starts`, or else the one ahead.
    ///
    /// # Safety
    /// Neither the kernel nor a transfer has the slot, and no transfer has an output's tile.
    #[inline(always)]
    pub(super) unsafe fn transfer<const IS_LOAD: bool>(
        &mut self,
        queue: Queue<'_, '_>,
        loops: &Loops,
        starts: Option<&PerLoop>,
        index: usize,
    ) -> Result<()> {
        let (operand, starts) = (self.operand, starts.unwrap_or(&self.ahead));
        let (mut in_tensor, mut in_tile, mut changes) = (0, 0, usize::from(self.version == 0));
        for (side, dim) in self.sides.iter_mut().zip(&operand.dims).take(self.moving) {
            let clipped = dim.clip(loops, starts.at(dim.follows));
            in_tensor += clipped.first * dim.stride;
            in_tile += clipped.border * side.pitch;
            changes |= (side.border ^ clipped.border) | (side.len ^ clipped.len);
            (side.border, side.len) = (clipped.border, clipped.len);
        }
        if changes != 0 || self.is_load != IS_LOAD {
            self.describe(IS_LOAD)?;
        }
        let Some(slot) = self.slots.get_mut(index) else { return Ok(()) };
        let tile = self.room.flat_at(slot.addr, self.slot_len);
        if IS_LOAD && slot.filled != self.version {
            slot.filled = self.version;
            // SAFETY: invariant 1, and the slot is idle.
            unsafe {
                fill_border(operand, loops, &self.sides, slot.addr, self.slot_len, &self.room)
            };
        }
        let (transfer, size_log2) = (&self.block.transfer, operand.element.size_log2());
        let is_flushed = matches!(operand.role, Role::Input { is_flushed: true, .. });
        self.block.each_place(
            [in_tensor << size_log2, in_tile << size_log2],
            |in_tensor, in_tile| {
                // SAFETY: the invariants. The transfer touches only the tile's own elements, which
                // nothing else uses meanwhile, so it conflicts with no other.
                let (dst, src) = unsafe {
                    if IS_LOAD {
                        let mut src = Source::from(View::from_raw(operand.span)).at(in_tensor);
                        src.is_flushed = is_flushed;
                        (Target::from(ViewMut::from_raw(tile)).at(in_tile), src)
                    } else {
                        let dst = Target::from(ViewMut::from_raw(operand.span)).at(in_tensor);
                        (dst, Source::from(View::from_raw(tile)).at(in_tile))
                    }
                };
                queue.repeat(transfer, dst, src).map(|ticket| slot.ticket = ticket)
            },
        )
    }

    /// Describes the tile of `sides`. Neighbouring tiles mostly have one shape, so this is rare.
    #[inline(never)]
    fn describe(&mut self, is_load: bool) -> Result<()> {
        (self.version, self.is_load) = (self.version + 1, is_load);
        let axes = self.sides.iter().zip(&self.operand.dims).rev();
        let axes =
            axes.map(|(side, dim)| Spread { len: side.len, tensor: dim.stride, tile: side.pitch });
        self.block.describe(self.operand.element, axes, is_load)
    }
}

/// Fills a whole slot with the border's value, unless the load of `sides` overwrites it all.
///
/// # Safety
/// The `len` bytes at `addr` are an idle slot in `room`.
#[inline(never)]
unsafe fn fill_border(
    operand: &Operand,
    loops: &Loops,
    sides: &[Side],
    addr: usize,
    len: usize,
    room: &RawSpan,
) {
    let mut axes = sides.iter().zip(&operand.dims);
    if let Some(pattern) = operand.border()
        && axes.any(|(side, dim)| side.len != operand.tile_extent(dim, loops))
    {
        room.flat_at(addr, len).announce(Access::Write, 0, len);
        // SAFETY: the slot is writable.
        unsafe { arch::repeat(addr, pattern, len) };
    }
}

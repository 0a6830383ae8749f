//! One operand while a pipeline runs: its tiles in VTCM, and their transfers.
#![expect(unsafe_code)]

use core::cell::Cell;

use heapless::Vec;

use super::block::{Block, Spread};
use super::loops::Loops;
use super::operand::{MAX_AXES, Operand, Role};
use super::walk::Walk;
use crate::arch;
use crate::buffer::{RawSpan, View, ViewMut};
use crate::dma::{Queue, Source, Target, Ticket};
use crate::element::ElementType;
use crate::error::Result;
use crate::hook::Access;
use crate::rows::Rows;

pub(super) const MAX_DEPTH: usize = 8;
/// Later than any step.
const NO_STEP: usize = usize::MAX;

/// Room for one tile.
#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    pub(super) addr: usize,
    /// Its latest transfer.
    pub(super) ticket: Ticket,
    /// For an output, the last step of the tile whose store `ticket` ends, or [`NO_STEP`].
    pub(super) stored: usize,
    /// Its tile's positions on each axis, and the elements from the first to the last.
    pub(super) extent: [usize; MAX_AXES],
    pub(super) len: usize,
    /// The walk's `version` when it got that shape.
    version: u64,
}

/// Invariants:
/// 1. The slots are adjacent bytes of `room`, `slot_len` each, hold the largest tile, are aligned
///    for its elements, and are this lane's alone. An operand that is read in place has instead one
///    slot that moves over its span, which is then `room`.
/// 2. The operand's span is valid and borrowed, and for an output, the tiles of the steps that run
///    are this lane's alone.
/// 3. Both last until the engine has stopped.
pub(super) struct Lane<'a> {
    pub(super) operand: &'a Operand,
    pub(super) kind: Kind,
    is_in_place: bool,
    pub(super) slots: Vec<Slot, MAX_DEPTH>,
    /// The index of the slot that the kernel gets, with that slot's address and length.
    pub(super) current: usize,
    pub(super) addr: usize,
    pub(super) len: usize,
    /// One more than the step at which the kernel last took an output's tile.
    pub(super) taken: Cell<usize>,
    pub(super) room: RawSpan,
    slot_len: usize,
    /// The tile that moves next: ahead of the kernel's for a load, and else the kernel's own.
    pub(super) walk: Walk,
    block: Block,
    /// The operand's address, if all its bytes are adjacent and may be used.
    flat: Option<usize>,
    /// That, if the block is one transfer too.
    direct: Option<usize>,
    is_flushed: bool,
    /// The first step that has the walk's tile, and the steps that have each.
    step: usize,
    period: usize,
}

/// All that tells one type of tile from another, in a word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kind(usize);

impl Kind {
    #[inline(always)]
    pub(super) const fn new(element: ElementType, axes: usize, is_output: bool) -> Self {
        Self(axes << 9 | (element as usize) << 1 | is_output as usize)
    }

    #[inline(always)]
    pub(super) fn is_output(self) -> bool {
        self.0 & 1 != 0
    }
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
        addresses
            .for_each(|addr| _ = slots.push(Slot { addr, stored: NO_STEP, ..Slot::default() }));
        if operand.is_in_place() {
            _ = slots.push(Slot::default());
        }
        let (span, walk) = (&operand.span, Walk::new(operand, loops, step));
        let is_flat =
            operand.extent <= span.start().contiguous() && span.check(0, operand.extent).is_ok();
        let period = loops.period(walk.level);
        Ok(Self {
            operand,
            kind: Kind::new(operand.element, operand.dims.len(), operand.is_output()),
            is_in_place: operand.is_in_place(),
            slots,
            current: 0,
            addr: 0,
            len: 0,
            taken: Cell::new(0),
            room: if operand.is_in_place() { *span } else { room },
            slot_len,
            walk,
            block: Block::empty()?,
            flat: is_flat.then(|| span.start().addr()),
            direct: None,
            is_flushed: matches!(operand.role, Role::Input { is_flushed: true, .. }),
            step: step - step.checked_rem(period).unwrap_or(0),
            period,
        })
    }

    /// Makes the first slot ready for the first step. An output's tile that `is_begun` has partial
    /// sums, which a pause stored.
    ///
    /// # Safety
    /// No slot has been used, and no store has been queued.
    pub(super) unsafe fn begin(
        &mut self,
        queue: Queue<'_, '_>,
        loops: &Loops,
        is_begun: bool,
    ) -> Result<()> {
        let is_output = self.kind.is_output();
        self.describe(!is_output || is_begun)?;
        // SAFETY: nothing has the slot, or an output's tile.
        unsafe {
            self.take_tile(loops, 0);
            if !self.is_in_place && (!is_output || is_begun) {
                self.transfer_any(queue, 0, true)?;
            }
        }
        self.lend(0);
        if is_output && is_begun { self.describe(false) } else { Ok(()) }
    }

    /// Stores the kernel's tile, of which `step` had the last use.
    ///
    /// # Safety
    /// The kernel has given the tile back.
    #[inline(always)]
    pub(super) unsafe fn store(
        &mut self,
        queue: Queue<'_, '_>,
        step: usize,
        is_partial: bool,
    ) -> Result<()> {
        // A kernel need not have written all of a tile that is not finished.
        self.announce_if(is_partial, Access::Pad);
        // SAFETY: the kernel had this slot, so no transfer has. The tile was last moved, if ever, by
        // the load that the first step waited for.
        let stored = unsafe { self.transfer::<false>(queue, self.current) };
        self.announce_if(is_partial, Access::Unpad);
        let Some(slot) = self.slots.get_mut(self.current) else { return stored };
        if let Err(error) = stored {
            // Its earlier tile had arrived before the kernel got the slot.
            slot.stored = NO_STEP;
            return Err(error);
        }
        slot.stored = step;
        Ok(())
    }

    /// Gives the kernel its next tile, and returns the transfer to wait for first. An input's last
    /// slot is filled again, unless that is for step `end` or later.
    ///
    /// # Safety
    /// The kernel has given its tile back, and an output's has been [stored](Self::store).
    #[inline(always)]
    pub(super) unsafe fn go_on(
        &mut self,
        queue: Queue<'_, '_>,
        loops: &Loops,
        end: usize,
    ) -> Result<Ticket> {
        let next = if self.current + 1 >= self.slots.len() { 0 } else { self.current + 1 };
        // SAFETY: an input's slot is idle, since the kernel had it. An output's gets no bytes.
        unsafe {
            if self.kind.is_output() {
                self.move_on(loops)?;
                self.take_tile(loops, next);
            } else {
                self.load_next(queue, loops, self.current, end)?;
            }
        }
        Ok(self.lend(next))
    }

    #[inline(always)]
    fn lend(&mut self, index: usize) -> Ticket {
        let Some(slot) = self.slots.get(index) else { return Ticket::default() };
        (self.current, self.addr, self.len) = (index, slot.addr, slot.len);
        slot.ticket
    }

    #[inline(always)]
    fn announce_if(&self, condition: bool, access: Access) {
        if condition {
            self.room.flat_at(self.addr, self.slot_len).announce(access, 0, self.slot_len);
        }
    }

    /// # Safety
    /// This is an input, and slot `index` is idle.
    #[inline(always)]
    pub(super) unsafe fn load_next(
        &mut self,
        queue: Queue<'_, '_>,
        loops: &Loops,
        index: usize,
        end: usize,
    ) -> Result<()> {
        if self.period >= end - self.step {
            return Ok(());
        }
        self.step += self.period;
        self.move_on(loops)?;
        // SAFETY: the slot is idle.
        unsafe {
            self.take_tile(loops, index);
            if self.is_in_place { Ok(()) } else { self.transfer::<true>(queue, index) }
        }
    }

    #[inline(always)]
    fn move_on(&mut self, loops: &Loops) -> Result<()> {
        if self.walk.advance(self.operand, loops) {
            self.describe(!self.kind.is_output())
        } else {
            Ok(())
        }
    }

    /// Describes the move of the walk's tile.
    #[inline(never)]
    fn describe(&mut self, is_load: bool) -> Result<()> {
        if self.is_in_place {
            return Ok(());
        }
        let axes = self.walk.sides.iter().zip(&self.operand.dims).rev();
        let axes =
            axes.map(|(side, dim)| Spread { len: side.len, tensor: dim.stride, tile: side.pitch });
        self.direct = None;
        self.block.describe(self.operand.element, axes, is_load)?;
        self.direct = self.flat.filter(|_| self.block.outer.is_empty());
        Ok(())
    }

    /// Makes slot `index` that of the walk's tile.
    ///
    /// # Safety
    /// If this is an input, the slot is idle.
    #[inline(always)]
    unsafe fn take_tile(&mut self, loops: &Loops, index: usize) {
        let Some(slot) = self.slots.get_mut(index) else { return };
        if self.is_in_place {
            slot.addr = self.room.start().addr() + self.walk.in_tensor;
        }
        if slot.version != self.walk.version {
            // SAFETY: invariant 1, and only an input has a border.
            unsafe { reshape(slot, &self.walk, self.operand, loops, (&self.room, self.slot_len)) };
        }
    }

    /// Queues the move between slot `index` and the walk's tile.
    ///
    /// # Safety
    /// Neither the kernel nor a transfer has the slot, and no transfer has an output's tile.
    #[inline(always)]
    unsafe fn transfer<const IS_LOAD: bool>(
        &mut self,
        queue: Queue<'_, '_>,
        index: usize,
    ) -> Result<()> {
        let (Some(addr), Some(slot)) = (self.direct, self.slots.get_mut(index)) else {
            // SAFETY: as for this function.
            return unsafe { self.transfer_any(queue, index, IS_LOAD) };
        };
        let (operand, Walk { in_tensor, in_tile, .. }) = (self.operand, &self.walk);
        let tensor = operand.span.flat_at(addr + in_tensor, operand.extent - in_tensor);
        let tile = self.room.flat_at(slot.addr + in_tile, self.slot_len - in_tile);
        // SAFETY: as for this function.
        slot.ticket = unsafe {
            repeat(queue, &self.block, self.is_flushed, [(tensor, 0), (tile, 0)], IS_LOAD)
        }?;
        Ok(())
    }

    /// As [`transfer`](Self::transfer), for segments and for tiles of many rows too.
    #[inline(never)]
    unsafe fn transfer_any(
        &mut self,
        queue: Queue<'_, '_>,
        index: usize,
        is_load: bool,
    ) -> Result<()> {
        let Some(slot) = self.slots.get_mut(index) else { return Ok(()) };
        let (operand, tile) = (self.operand, self.room.flat_at(slot.addr, self.slot_len));
        self.block.each_place([self.walk.in_tensor, self.walk.in_tile], |in_tensor, in_tile| {
            let places = [(operand.span, in_tensor), (tile, in_tile)];
            // SAFETY: as for this function.
            unsafe { repeat(queue, &self.block, self.is_flushed, places, is_load) }
                .map(|ticket| slot.ticket = ticket)
        })
    }
}

/// Queues `block`'s transfer between these offsets in the tensor and in the slot.
///
/// # Safety
/// Nothing else uses the tile's own elements until it is over, on either side. It touches no others.
#[inline(always)]
unsafe fn repeat(
    queue: Queue<'_, '_>,
    block: &Block,
    is_flushed: bool,
    [tensor, tile]: [(RawSpan, usize); 2],
    is_load: bool,
) -> Result<Ticket> {
    let ((to, to_offset), (from, from_offset)) =
        if is_load { (tile, tensor) } else { (tensor, tile) };
    // SAFETY: the lane's invariants, and the transfer conflicts with no other.
    let (dst, src) = unsafe { (ViewMut::from_raw(to), View::from_raw(from)) };
    let mut src = Source::from(src).at(from_offset);
    src.is_flushed = is_load && is_flushed;
    queue.repeat(&block.transfer, Target::from(dst).at(to_offset), src)
}

/// Gives `slot` the shape of `walk`'s tile. If the load will not overwrite it all, fills it with the
/// border's value, which then lasts as long as the shape.
///
/// # Safety
/// If the operand has a border, the slot is `len` idle bytes of `room`.
#[inline(never)]
unsafe fn reshape(
    slot: &mut Slot,
    walk: &Walk,
    operand: &Operand,
    loops: &Loops,
    (room, len): (&RawSpan, usize),
) {
    let (mut last, mut is_full) = (0, true);
    for ((extent, side), dim) in slot.extent.iter_mut().zip(&walk.sides).zip(&operand.dims) {
        *extent = side.extent;
        last += (side.extent - 1) * side.pitch;
        is_full &= side.len == dim.window(loops.tiles.at(dim.follows));
    }
    (slot.len, slot.version) = (last + 1, walk.version);
    if let (Some(pattern), false) = (operand.border(), is_full) {
        room.flat_at(slot.addr, len).announce(Access::Write, 0, len);
        // SAFETY: the slot is writable, and a tile is never empty.
        unsafe { arch::repeat_rows(Rows { addr: slot.addr, pitch: len }, pattern, len, 1) };
    }
}

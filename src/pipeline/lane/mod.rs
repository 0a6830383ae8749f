//! One operand while a pipeline runs: its tiles in VTCM, and their transfers.
#![expect(unsafe_code)]

mod moves;

use core::mem::replace;
use core::sync::atomic::AtomicUsize;

use heapless::Vec;

use super::bound::{Binding, Layer};
use super::record::TileRecord;
use super::slots::Slots;
use super::walk::Walk;
use crate::dma::template::Template;
use crate::dma::{Queue, Ticket};
use crate::element::ElementType;
use crate::error::Result;
use crate::hook::Access;
use crate::tiling::{Footprint, Loops, MAX_DEPTH, PerLoop, Role, TileRows};

/// All that tells one type of tile from another, in a word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TileType(usize);

impl TileType {
    #[inline(always)]
    pub(super) const fn new(element: ElementType, axes: usize, is_output: bool) -> Self {
        Self(axes << 9 | (element as usize) << 1 | is_output as usize)
    }

    #[inline(always)]
    pub(super) fn is_output(self) -> bool {
        self.0 & 1 != 0
    }
}

/// Where a run begins.
pub(super) struct Entry<'a> {
    /// Its first step, that step's indices, and the level of the move to it.
    pub(super) first: usize,
    pub(super) starts: &'a PerLoop,
    pub(super) level: usize,
    pub(super) end: usize,
    /// Whether the latest run of these lanes had the same steps.
    pub(super) is_as_before: bool,
}

/// Invariants:
/// 1. The slots hold the largest tile, are aligned for its elements, and are this lane's alone. An
///    operand that is used in place has none, and each of its tiles is adjacent and aligned. An
///    updated operand has a second lane, which loads each slot after the first has stored it.
/// 2. The operand's span is valid and borrowed, and for an output, the tiles of the steps that run
///    are this lane's alone.
/// 3. Both last until the engine has stopped.
#[repr(C)] // What every step touches comes first, where one instruction can address it.
pub(super) struct Lane {
    pub(super) tile_type: TileType,
    /// The slot that the kernel has.
    current: usize,
    pub(super) slots: Slots,
    /// The first step that has the walk's tile, the steps that have each tile, and the run's end.
    pub(super) step: usize,
    pub(super) period: usize,
    end: usize,
    /// The tensor's address, when a tile is at its offset from there, and needs at most one descriptor.
    /// Otherwise 0.
    direct: usize,
    /// The elements from the first of the kernel's tile to its last.
    pub(super) len: usize,
    /// One more than the step at which the kernel last took an output's tile.
    pub(super) taken: AtomicUsize,
    /// The tile that moves next: ahead of the kernel's for a load, and else the kernel's own.
    pub(super) walk: Walk,
    /// For the block's rows, if one descriptor can move them.
    template: Option<Template>,
    /// Each slot's latest transfer.
    pub(super) tickets: Vec<Ticket, MAX_DEPTH>,
    block: TileRows,
    /// The coming loads whose slots have another shape's border.
    stale_borders: usize,
    is_load: bool,
    is_reload: bool,
    /// Whether the latest run had only one of its tiles, so that the walk is where that run began.
    is_still: bool,
    /// What `step` was when that run began.
    first_step: usize,
    pub(super) operand: usize,
}

impl Lane {
    /// A lane for operand `operand`, which has to be [prepared](Self::prepare).
    #[inline(always)]
    pub(super) fn new(operand: usize, footprint: &Footprint, slots: Slots) -> Self {
        let Footprint { element, windows, .. } = footprint;
        Self {
            tile_type: TileType::new(*element, windows.len(), footprint.is_output()),
            current: 0,
            slots,
            step: 0,
            period: 0,
            end: 0,
            direct: 0,
            len: 0,
            taken: AtomicUsize::new(0),
            walk: Walk::default(),
            template: None,
            tickets: Vec::new(),
            block: TileRows::new(),
            stale_borders: 0,
            is_load: true,
            is_reload: false,
            is_still: false,
            first_step: 0,
            operand,
        }
    }

    /// Makes this the lane that loads an updated operand. No kernel can take its tile.
    #[inline(always)]
    pub(super) fn make_reload(&mut self) {
        (self.tile_type, self.is_reload) = (TileType::new(ElementType::U8, 0, false), true);
    }

    /// `queue`, with the order that this lane's transfers need.
    #[inline(always)]
    fn own<'d, 'e>(&self, queue: Queue<'d, 'e>) -> Queue<'d, 'e> {
        if self.is_reload { queue.ordered() } else { queue }
    }

    #[inline(always)]
    fn operand<'a>(&self, layer: &Layer<'a>) -> Option<(&'a Footprint, &'a Binding<'a>)> {
        layer.nest.footprints.get(self.operand).zip(layer.bindings.get(self.operand))
    }

    /// Works out all that holds for any memory and any steps, and gives `tile` its pitches.
    #[inline(always)]
    pub(super) fn prepare(&mut self, footprint: &Footprint, loops: &Loops, tile: &mut TileRecord) {
        self.walk.prepare(footprint, loops);
        tile.pitch.iter_mut().zip(&self.walk.cuts).for_each(|(to, cut)| *to = cut.pitch);
        if footprint.role == Role::Scratch {
            // It is used in place, in its slot.
            self.slots.count = 0;
        }
        (0..self.slots.count).for_each(|_| _ = self.tickets.push(Ticket::default()));
    }

    /// Makes `tile` that of the first step of a run.
    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        queue: Queue<'_, '_>,
        layer: &Layer<'_>,
        tile: &mut TileRecord,
        entry: &Entry<'_>,
    ) {
        let Some((footprint, binding)) = self.operand(layer) else { return };
        let is_reshaped = !(entry.is_as_before & self.is_still) && self.seek(layer, tile, entry);
        (self.step, self.current, tile.addr) = (self.first_step, 0, self.slots.first);
        *self.taken.get_mut() = 0;
        let (span, Slots { first: slot, count, backing, .. }) = (&binding.span, self.slots);
        if footprint.role == Role::Scratch {
            self.direct = slot;
        } else if count == 0 {
            let is_direct = footprint.indexed.is_none() && footprint.segment_len == 0;
            self.direct = if is_direct { span.start().addr() } else { 0 };
            (self.slots.backing, tile.addr) = (span.backing(), self.resident_tile(layer));
        } else {
            // A pause within a reduction has stored partial sums, which are loaded first.
            let is_load = !self.tile_type.is_output()
                || entry.level > self.walk.level && !footprint.is_replaced();
            let is_alike = (replace(&mut self.is_load, is_load) == is_load)
                & !is_reshaped
                & !footprint.is_padded();
            let (backings, queue) = (self.by_direction([span.backing(), backing]), self.own(queue));
            let adopt = |it| queue.adopt(it, backings, binding.is_flushed, span.start().addr());
            match is_alike && self.template.as_mut().is_some_and(adopt) {
                true => self.update_direct(footprint, span),
                false => self.describe(queue, layer),
            }
        }
    }

    /// Takes the walk and `tile` to the first step of a run. Returns whether the tile's shape is another.
    #[inline(never)]
    fn seek(&mut self, layer: &Layer<'_>, tile: &mut TileRecord, entry: &Entry<'_>) -> bool {
        let (Some((footprint, _)), &Entry { starts, first, end, .. }) =
            (self.operand(layer), entry)
        else {
            return false;
        };
        self.period = layer.nest.loops.period(self.walk.level);
        self.first_step =
            if first == 0 { 0 } else { first - first.checked_rem(self.period).unwrap_or(0) };
        (self.end, self.is_still) = (end, end - self.first_step <= self.period);
        self.measure(tile, layer, starts);
        self.walk.begin(footprint, layer, starts)
    }

    /// The address of the walk's tile in an operand that is used in place.
    #[inline(never)]
    fn resident_tile(&self, layer: &Layer<'_>) -> usize {
        let Some((footprint, binding)) = self.operand(layer) else { return 0 };
        let listed = footprint
            .indexed
            .map_or(0, |it| binding.offset(footprint, it, self.walk.start(it.follows.into())));
        binding.span.seek(self.walk.in_tensor + listed).addr()
    }

    /// Sets the extents of `tile` to those at `starts`.
    #[inline(never)]
    pub(super) fn measure(&mut self, tile: &mut TileRecord, layer: &Layer<'_>, starts: &PerLoop) {
        let Some((footprint, _)) = self.operand(layer) else { return };
        let (loops, mut last) = (layer.nest.loops, 0);
        for ((extent, pitch), window) in
            tile.extent.iter_mut().zip(&tile.pitch).zip(&footprint.windows)
        {
            let start = starts.at(window.follows);
            let covered = window.covered(loops.tile_len(window.follows, start));
            // Without padding, no window starts before the tensor.
            let room =
                if footprint.is_padded() { covered } else { window.len - start * window.step };
            *extent = covered.min(room);
            last += (*extent - 1) * pitch;
        }
        self.len = last + 1;
    }

    /// Queues any first load into slot `index`: an input's next tile, or an output's partial sums.
    ///
    /// # Safety
    /// That slot has not been used, those before it have, and no store has been queued.
    #[inline(always)]
    pub(super) unsafe fn prefetch(
        &mut self,
        queue: Queue<'_, '_>,
        layer: &Layer<'_>,
        index: usize,
    ) -> Result<()> {
        let Some(ticket) = self.tickets.get_mut(index) else { return Ok(()) };
        // An earlier run may have had another engine.
        *ticket = Ticket::default();
        if !(self.is_load && self.step < self.end) {
            return Ok(());
        }
        // SAFETY: the slot is idle, and no store has the tile.
        unsafe {
            if !self.tile_type.is_output() {
                return self.transfer_apart(queue, layer, index);
            }
            self.submit_any(queue, layer, index)?;
        }
        self.is_load = false;
        self.describe(queue, layer);
        Ok(())
    }

    /// Whether it is an output whose tile at `step` has yet to be stored.
    #[inline(always)]
    pub(super) fn owes_store(&self, step: usize) -> bool {
        self.tile_type.is_output() && self.slots.count != 0 && self.step <= step
    }

    /// Stores the kernel's tile of an output, finished or not.
    ///
    /// # Safety
    /// The kernel has given the tile back, and it has not been stored.
    #[inline(always)]
    pub(super) unsafe fn store(
        &mut self,
        queue: Queue<'_, '_>,
        layer: &Layer<'_>,
        is_finished: bool,
    ) -> Result<()> {
        let Slots { backing, len, .. } = self.slots;
        let (addr, unwritten) = (self.slots.at(self.current), if is_finished { 0 } else { len });
        // A kernel need not have written all of a tile that is not finished.
        backing.announce(Access::Pad, addr, unwritten);
        // SAFETY: the kernel had this slot, so no transfer has it.
        let stored = unsafe { self.transfer_apart(queue, layer, self.current) };
        backing.announce(Access::Unpad, addr, unwritten);
        stored
    }

    /// Stores the kernel's slot or loads it again, and makes `tile` the next one. Returns the transfer
    /// to wait for before the kernel may have that.
    ///
    /// # Safety
    /// The kernel has given its tile back, and the operand has a next one.
    #[inline(always)]
    pub(super) unsafe fn go_on(
        &mut self,
        queue: Queue<'_, '_>,
        layer: &Layer<'_>,
        tile: &mut TileRecord,
    ) -> Result<Ticket> {
        let count = self.slots.count;
        if count == 0 {
            self.step += self.period;
            self.advance(queue, layer);
            tile.addr = if self.direct == 0 {
                self.resident_tile(layer)
            } else {
                self.direct + self.walk.in_tensor
            };
            return Ok(Ticket::default());
        }
        if self.step < self.end {
            // SAFETY: the kernel had this slot, so no transfer has it.
            unsafe { self.transfer(queue, layer, self.current) }?;
        }
        self.current = if self.current + 1 == count { 0 } else { self.current + 1 };
        tile.addr = self.slots.at(self.current);
        Ok(self.tickets.get(self.current).copied().unwrap_or_default())
    }

    /// Queues the move between slot `index` and the walk's tile, and goes on to any next tile.
    ///
    /// # Safety
    /// Neither the kernel nor a transfer has the slot, and no transfer has an output's tile.
    #[inline(always)]
    unsafe fn transfer(
        &mut self,
        queue: Queue<'_, '_>,
        layer: &Layer<'_>,
        index: usize,
    ) -> Result<()> {
        let tensor = self.direct + self.walk.in_tensor;
        let addresses = self.by_direction([tensor, self.slots.at(index) + self.walk.in_slot]);
        let template = self.template.as_ref().filter(|_| self.direct != 0);
        // SAFETY: the invariants, and this function's contract. With a direct address, the template
        // has all of the tile, in adjacent bytes of the span.
        unsafe {
            if !template.is_some_and(|template| queue.submit_template(template, addresses)) {
                self.submit_any(queue, layer, index)?;
            }
        }
        self.tickets.get_mut(index).into_iter().for_each(|ticket| *ticket = queue.newest());
        self.step += self.period;
        if self.step < self.end {
            self.advance(queue, layer);
        }
        Ok(())
    }

    /// [`transfer`](Self::transfer), outside the loop over the steps.
    #[inline(never)]
    unsafe fn transfer_apart(
        &mut self,
        queue: Queue<'_, '_>,
        layer: &Layer<'_>,
        index: usize,
    ) -> Result<()> {
        // SAFETY: the same contract.
        unsafe { self.transfer(queue, layer, index) }
    }

    /// Reorders the tensor's side and the slot's as destination and source.
    #[inline(always)]
    fn by_direction<T>(&self, [tensor, slot]: [T; 2]) -> [T; 2] {
        if self.is_load { [slot, tensor] } else { [tensor, slot] }
    }

    #[inline(always)]
    fn advance(&mut self, queue: Queue<'_, '_>, layer: &Layer<'_>) {
        if !self.walk.slide() {
            self.advance_at_edge(queue, layer);
        }
    }

    #[inline(never)]
    fn advance_at_edge(&mut self, queue: Queue<'_, '_>, layer: &Layer<'_>) {
        let Some((footprint, _)) = self.operand(layer) else { return };
        if self.walk.advance(footprint, layer, &mut self.step) && self.slots.count != 0 {
            self.describe(queue, layer);
        }
    }
}

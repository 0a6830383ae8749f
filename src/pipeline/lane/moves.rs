//! Describes the move of a lane's tile, and queues one that is more than a single descriptor.

use super::Lane;
use crate::arch;
use crate::buffer::RawSpan;
use crate::dma::Queue;
use crate::dma::template::Template;
use crate::error::Result;
use crate::hook::Access;
use crate::layout::Shape;
use crate::pipeline::bound::{Binding, Layer};
use crate::pipeline::slots::Slots;
use crate::rows::{Rows, Run};
use crate::tiling::{Footprint, Loops};

impl Lane {
    /// Describes the move of the walk's tile.
    #[inline(never)]
    pub(super) fn describe(&mut self, queue: Queue<'_, '_>, layer: &Layer<'_>) {
        let Some((footprint, binding)) = self.operand(layer) else { return };
        let (size, indexed) =
            (footprint.element.size(), footprint.indexed.map(|it| it.axis.into()));
        let cuts = self.walk.cuts.iter().zip(&footprint.windows).enumerate();
        // Each position on an indexed axis is a block of its own.
        let cuts = cuts.rev().filter(|&(axis, _)| Some(axis) != indexed);
        let axes =
            cuts.map(|(_, (cut, window))| (cut.len, [window.stride * size, cut.pitch * size]));
        self.block.describe(size, axes);
        self.template = self.template_for(queue, binding, self.block.width());
        let has_border = footprint.is_padded() && !self.fills_slot(footprint, layer.nest.loops);
        self.stale_borders = if has_border { self.slots.count } else { 0 };
        self.update_direct(footprint, &binding.span);
    }

    /// A template for `len` bytes of each of the block's rows.
    #[inline(never)]
    fn template_for(
        &self,
        queue: Queue<'_, '_>,
        binding: &Binding<'_>,
        len: usize,
    ) -> Option<Template> {
        let ((_, count, [tensor, slot]), span) = (self.block.rows(), &binding.span);
        let [dst, src] = self.by_direction([
            Rows { addr: span.start().addr(), pitch: tensor },
            Rows { addr: self.slots.first, pitch: slot },
        ]);
        let backings = self.by_direction([span.backing(), self.slots.backing]);
        let run = (!self.block.is_empty()).then_some(Run { dst, src, len, count })?;
        self.own(queue).template(run, backings, binding.is_flushed)
    }

    /// Whether the walk's tile is whole, and all of it is inside the tensor.
    #[inline(always)]
    fn fills_slot(&self, footprint: &Footprint, loops: &Loops) -> bool {
        let mut cuts = self.walk.cuts.iter().zip(&footprint.windows);
        cuts.all(|(cut, window)| cut.len == footprint.most_positions(window, loops))
    }

    #[inline(always)]
    pub(super) fn update_direct(&mut self, footprint: &Footprint, span: &RawSpan) {
        let is_direct = (self.stale_borders == 0)
            & self.block.is_one_descriptor()
            & footprint.indexed.is_none()
            & (footprint.extent <= span.direct_len());
        self.direct = if is_direct { span.start().addr() } else { 0 };
    }

    /// Queues the move of any tile: one with a new border, in segments, indexed, or of many descriptors.
    ///
    /// # Safety
    /// As for [`transfer`](Self::transfer).
    #[inline(never)]
    pub(super) unsafe fn submit_any(
        &mut self,
        queue: Queue<'_, '_>,
        layer: &Layer<'_>,
        index: usize,
    ) -> Result<()> {
        let Some((footprint, binding)) = self.operand(layer) else { return Ok(()) };
        let (slot, Slots { len: slot_len, backing, .. }) = (self.slots.at(index), self.slots);
        if let (1.., Some(border)) = (self.stale_borders, binding.border) {
            backing.announce(Access::Write, slot, slot_len);
            // SAFETY: the slot is idle and writable, and a tile is never empty.
            unsafe { arch::repeat_rows(Rows { addr: slot, pitch: slot_len }, border, slot_len, 1) };
            self.stale_borders -= 1;
            self.update_direct(footprint, &binding.span);
        }
        if self.block.is_empty() {
            return Ok(());
        }
        let cut = footprint.indexed.and_then(|it| self.walk.cuts.get(usize::from(it.axis)));
        let (entries, pitch) =
            cut.map_or((1, 0), |cut| (cut.len, cut.pitch << footprint.element.size_log2()));
        for entry in 0..entries {
            let listed = footprint.indexed.map_or(0, |it| {
                binding.offset(footprint, it, self.walk.start(it.follows.into()) + entry)
            });
            let first = [self.walk.in_tensor + listed, self.walk.in_slot + entry * pitch];
            // SAFETY: the same contract. The blocks of one tile write different bytes.
            self.block.each_place(first, |offsets| unsafe {
                self.submit_rows(queue, binding, slot, offsets)
            })?;
        }
        Ok(())
    }

    /// Queues the block's rows at `offsets`. Rows that overlap in the tensor go in several columns.
    ///
    /// # Safety
    /// As for [`submit_split`](Self::submit_split).
    #[inline(always)]
    unsafe fn submit_rows(
        &self,
        queue: Queue<'_, '_>,
        binding: &Binding<'_>,
        slot: usize,
        mut offsets: [usize; 2],
    ) -> Result<()> {
        let ((mut left, count, [pitch, _]), width) = (self.block.rows(), self.block.width());
        while left != 0 {
            queue.wait_for_room()?;
            let (len, start) = (width.min(left), binding.span.seek(offsets[0]));
            let addresses = self.by_direction([start.addr(), slot + offsets[1]]);
            let template =
                if len == width { &self.template } else { &self.template_for(queue, binding, len) };
            let template =
                template.as_ref().filter(|_| (count - 1) * pitch + len <= start.contiguous());
            // SAFETY: the invariants, and this function's contract. Columns write different bytes.
            unsafe {
                if !template.is_some_and(|template| queue.submit_template(template, addresses)) {
                    self.submit_split(self.own(queue), binding, (slot, len), offsets)?;
                }
            }
            (left, offsets) = (left - len, offsets.map(|offset| offset + len));
        }
        Ok(())
    }

    /// Queues `len` bytes of the block's rows at `offsets`, as many descriptors.
    ///
    /// # Safety
    /// Nothing else uses those rows until they have moved, in the tensor or in the `slot`.
    #[cold]
    #[inline(never)]
    unsafe fn submit_split(
        &self,
        queue: Queue<'_, '_>,
        binding: &Binding<'_>,
        (slot, len): (usize, usize),
        offsets: [usize; 2],
    ) -> Result<()> {
        let ((_, count, pitches), slot) =
            (self.block.rows(), self.slots.backing.span(slot, self.slots.len));
        let shape = |pitch, offset| Shape::matrix(count, len).with_pitch(pitch).with_offset(offset);
        let shapes =
            self.by_direction([shape(pitches[0], offsets[0]), shape(pitches[1], offsets[1])]);
        // SAFETY: the invariants, and this function's contract.
        unsafe {
            queue.submit_bytes(self.by_direction([binding.span, slot]), &shapes, binding.is_flushed)
        }
    }
}

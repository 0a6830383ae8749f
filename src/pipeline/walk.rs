//! Goes through an operand's tiles in order: where each is, and what shape it has.

use core::num::NonZeroUsize;

use heapless::Vec;

use super::bound::Layer;
use crate::tiling::{Clipped, Footprint, Loops, MAX_AXES, NO_LOOP, PerLoop, ceil_div};

/// The tile on one axis.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    /// The elements between two positions in a slot.
    pub(super) pitch: usize,
    /// Its positions before the tensor, and those in it.
    border: usize,
    pub(super) len: usize,
}

/// One tile of an operand.
///
/// Along the innermost loop that moves them, tiles that nothing clips have one shape and are evenly
/// spaced. Going from one of those to the next is two additions.
#[derive(Default)]
#[repr(C)] // What every step touches comes first, where one instruction can address it.
pub(super) struct Walk {
    /// See [`Footprint::level`].
    pub(super) level: usize,
    /// The indices in a tile of the innermost loop that moves it, and the next tile's first index.
    size: usize,
    next: usize,
    /// The end of the run of same-shaped tiles; 0 in the leading border.
    alike_end: usize,
    /// The bytes between two of those tiles.
    spacing: usize,
    /// The byte offsets of the part that is inside the tensor: there, and in a slot.
    pub(super) in_tensor: usize,
    pub(super) in_slot: usize,
    /// A tile that starts before this index is whole, and is not clipped at its end.
    pub(super) whole_end: usize,
    /// What that is if the loop is long enough.
    unclipped_end: usize,
    /// If steps are skipped, the index at which this pass of the innermost loop ends.
    row_end: Option<NonZeroUsize>,
    /// The tile's first indices. That of the innermost loop is stale: it is `next - size`.
    starts: PerLoop,
    pub(super) cuts: Vec<Cut, MAX_AXES>,
}

impl Walk {
    /// Works out all that is the same for every tile. Nothing else has been done with this walk.
    #[inline(always)]
    pub(super) fn prepare(&mut self, footprint: &Footprint, loops: &Loops) {
        let is_in_place = footprint.is_in_place(loops);
        // An output that is used in place has the pitches of a slot. This is hidden from the optimiser,
        // whose code for it QEMU 10 runs wrongly: see "Compiler faults" in docs/architecture.md.
        let has_own_strides = core::hint::black_box(is_in_place && !footprint.is_output());
        self.level = footprint.level(loops);
        let inner = self.inner();
        let size = loops.tiles.at(inner);
        let (mut pitch, mut reach, mut spacing) = (1_usize, 1_usize, 0_usize);
        let mut unclipped_end = usize::MAX;
        for (axis, window) in footprint.windows.iter().enumerate().rev() {
            pitch = footprint.pitch(axis, pitch);
            let positions = footprint.most_positions(window, loops);
            let own = match has_own_strides {
                true if positions > 1 => window.stride,
                true => window.stride.max(footprint.pitch(axis, reach)),
                false => pitch,
            };
            reach = reach.wrapping_add((positions - 1).wrapping_mul(own));
            _ = self.cuts.push(Cut { pitch: own, border: 0, len: 0 });
            pitch = pitch.wrapping_mul(positions);
            if window.follows == inner && self.level != 0 {
                let distance = size.wrapping_mul(window.step).wrapping_mul(window.stride);
                spacing = spacing.wrapping_add(distance);
                let unclipped = ceil_div(window.len.saturating_sub(window.after), window.step);
                unclipped_end = unclipped_end.min(unclipped.saturating_sub(size - 1));
            }
        }
        self.cuts.reverse();
        (self.size, self.unclipped_end) = (size, unclipped_end);
        self.spacing = spacing << footprint.element.size_log2();
        if footprint.is_workspace() {
            // Each step has a new tile, in the same place.
            (self.level, self.size) = (loops.len, 0);
        }
    }

    /// Goes to the tile at `starts`, and returns whether its shape is another.
    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        footprint: &Footprint,
        layer: &Layer<'_>,
        starts: &PerLoop,
    ) -> bool {
        let loops = layer.nest.loops;
        (self.starts, self.row_end) = (*starts, None);
        self.whole_end =
            self.unclipped_end.min((loops.extents.at(self.inner()) - self.size).saturating_add(1));
        if layer.skips_steps() && self.level == loops.len && self.size != 0 {
            self.row_end = NonZeroUsize::new(layer.enter_row(&mut self.starts).1);
        }
        self.locate(footprint, loops)
    }

    /// The innermost loop that moves it.
    #[inline(always)]
    fn inner(&self) -> usize {
        self.level.checked_sub(1).unwrap_or(NO_LOOP)
    }

    /// Goes to the next tile if that has the same shape and spacing, and returns whether it did.
    #[inline(always)]
    pub(super) fn slide(&mut self) -> bool {
        let is_alike = self.next < self.alike_end;
        if is_alike {
            self.next += self.size;
            self.in_tensor += self.spacing;
        }
        is_alike
    }

    /// Goes to the next tile, and returns whether its shape is another. `step` is the first after this
    /// tile's, and one of the pipeline's. It moves past any that are skipped, perhaps to the end.
    #[inline(always)]
    pub(super) fn advance(
        &mut self,
        footprint: &Footprint,
        layer: &Layer<'_>,
        step: &mut usize,
    ) -> bool {
        let loops = layer.nest.loops;
        let ends_row = self.row_end.is_some_and(|end| self.next >= end.get());
        self.starts.set(self.inner(), self.next - self.size);
        let level = loops.next_level(&self.starts, self.level - usize::from(ends_row));
        if ends_row {
            *step = layer.next_row(*step - 1);
        }
        if level == 0 {
            debug_assert!(ends_row, "an operand has no tile after its last");
            return false;
        }
        loops.advance(&mut self.starts, level, self.level);
        if ends_row {
            let (skipped, end) = layer.enter_row(&mut self.starts);
            (*step, self.row_end) = (*step + skipped, NonZeroUsize::new(end));
        }
        self.locate(footprint, loops)
    }

    /// The tile's first index of loop `index`.
    #[inline(always)]
    pub(super) fn start(&self, index: usize) -> usize {
        if index == self.inner() { self.next - self.size } else { self.starts.at(index) }
    }

    /// Works out the tile at `starts`, and returns whether its shape is another.
    #[inline(never)]
    fn locate(&mut self, footprint: &Footprint, loops: &Loops) -> bool {
        let (inner, size_log2) = (self.inner(), footprint.element.size_log2());
        let (mut in_tensor, mut in_slot, mut changes, mut inner_border) = (0, 0, 0, 0);
        for (cut, window) in self.cuts.iter_mut().zip(&footprint.windows) {
            let Clipped { border, first, len } = window.clip(loops, self.starts.at(window.follows));
            in_tensor += first * window.stride;
            in_slot += border * cut.pitch;
            inner_border |= if window.follows == inner { border } else { 0 };
            changes |= (cut.border ^ border) | (cut.len ^ len);
            (cut.border, cut.len) = (border, len);
        }
        (self.in_tensor, self.in_slot) = (in_tensor << size_log2, in_slot << size_log2);
        self.next = self.starts.at(inner) + self.size;
        let end = self.row_end.map_or(self.whole_end, |end| self.whole_end.min(end.get()));
        self.alike_end = if inner_border == 0 { end } else { 0 };
        changes != 0
    }
}

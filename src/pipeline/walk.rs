//! Goes through an operand's tiles in order: where each is, and what shape it has.

use super::axis::Clipped;
use super::loops::{Loops, NO_LOOP, PerLoop, ceil_div};
use super::operand::{MAX_AXES, Operand};

/// The tile on one axis.
#[derive(Clone, Copy, Default)]
pub(super) struct Side {
    /// The elements between two positions in a slot.
    pub(super) pitch: usize,
    /// Its positions, those of them that are before the tensor, and those that are in it.
    pub(super) extent: usize,
    border: usize,
    pub(super) len: usize,
}

/// One tile of an operand.
///
/// Along the innermost loop that moves them, tiles that nothing clips have one shape and are evenly
/// spaced. Going from one of those to the next is two additions.
pub(super) struct Walk {
    /// See [`Operand::level`].
    pub(super) level: usize,
    pub(super) sides: [Side; MAX_AXES],
    /// Counts the shapes that `sides` has had.
    pub(super) version: u64,
    /// The byte offsets of the part that is in the tensor: there, and in a slot.
    pub(super) in_tensor: usize,
    pub(super) in_tile: usize,
    /// The tile's first indices. That of the innermost loop is stale: it is `next - size`.
    starts: PerLoop,
    /// The innermost loop, the indices in a tile of it, and the first index of the next tile.
    inner: usize,
    size: usize,
    next: usize,
    /// The bytes between two of those tiles.
    spacing: usize,
    /// A tile that starts before this index is whole, and is not clipped at its end.
    whole_end: usize,
    /// That, if this tile is not clipped at its start either, and else 0.
    alike_end: usize,
}

impl Walk {
    /// At the tile of `step`.
    pub(super) fn new(operand: &Operand, loops: &Loops, step: usize) -> Self {
        let level = operand.level(loops);
        let inner = level.checked_sub(1).unwrap_or(NO_LOOP);
        let size = loops.tiles.at(inner);
        let (mut sides, mut pitch) = ([Side::default(); MAX_AXES], 1_usize);
        let (mut spacing, mut whole_end) = (0_usize, loops.extents.at(inner) - size + 1);
        for (side, dim) in sides.iter_mut().zip(&operand.dims).rev() {
            side.pitch = if operand.is_in_place() { dim.stride } else { pitch };
            pitch = pitch.wrapping_mul(operand.tile_extent(dim, loops));
            if dim.follows == inner {
                spacing =
                    spacing.wrapping_add(size.wrapping_mul(dim.step).wrapping_mul(dim.stride));
                let unclipped = ceil_div(dim.len.saturating_sub(dim.after), dim.step);
                whole_end = whole_end.min(unclipped.saturating_sub(size - 1));
            }
        }
        let (starts, spacing) = (loops.starts_at(step), spacing << operand.element.size_log2());
        let (version, in_tensor, in_tile, next, alike_end) = Default::default();
        let mut walk = Self {
            level,
            sides,
            version,
            in_tensor,
            in_tile,
            starts,
            inner,
            size,
            next,
            spacing,
            whole_end,
            alike_end,
        };
        walk.locate(operand, loops);
        walk
    }

    /// Goes to the next tile, and returns whether its shape is another.
    #[inline(always)]
    pub(super) fn advance(&mut self, operand: &Operand, loops: &Loops) -> bool {
        if self.next >= self.alike_end {
            return self.advance_at_edge(operand, loops);
        }
        self.next += self.size;
        self.in_tensor += self.spacing;
        false
    }

    #[inline(never)]
    fn advance_at_edge(&mut self, operand: &Operand, loops: &Loops) -> bool {
        self.starts.set(self.inner, self.next - self.size);
        loops.advance(&mut self.starts, self.level);
        self.locate(operand, loops)
    }

    /// Works out the tile at `starts`, and returns whether its shape is another.
    #[inline(always)]
    fn locate(&mut self, operand: &Operand, loops: &Loops) -> bool {
        let (has_border, size_log2) = (operand.border().is_some(), operand.element.size_log2());
        let (mut in_tensor, mut in_tile, mut changes, mut inner_border) = (0, 0, 0, 0);
        for (side, dim) in self.sides.iter_mut().zip(&operand.dims) {
            let start = self.starts.at(dim.follows);
            let Clipped { border, first, len } = dim.clip(loops, start);
            let extent =
                if has_border { dim.window(loops.tile_len(dim.follows, start)) } else { len };
            in_tensor += first * dim.stride;
            in_tile += border * side.pitch;
            inner_border |= if dim.follows == self.inner { border } else { 0 };
            changes |= (side.extent ^ extent) | (side.border ^ border) | (side.len ^ len);
            (side.extent, side.border, side.len) = (extent, border, len);
        }
        (self.in_tensor, self.in_tile) = (in_tensor << size_log2, in_tile << size_log2);
        self.next = self.starts.at(self.inner) + self.size;
        self.alike_end = if inner_border == 0 { self.whole_end } else { 0 };
        self.version += u64::from(changes != 0);
        changes != 0
    }
}

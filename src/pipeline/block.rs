//! Turns a tile's shape into one described transfer, and the places to repeat it at.

use heapless::Vec;

use super::operand::MAX_AXES;
use crate::dma::Transfer;
use crate::element::ElementType;
use crate::error::Result;
use crate::layout::Shape;

/// `len` positions, and the elements between two of them in the tensor and in the tile.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub(super) len: usize,
    pub(super) tensor: usize,
    pub(super) tile: usize,
}

/// A tile's innermost axes as one transfer, and the axes that are left.
pub(super) struct Block {
    pub(super) transfer: Transfer,
    /// Innermost first, and with distances in bytes.
    pub(super) outer: Vec<Spread, MAX_AXES>,
}

impl Block {
    /// One that moves nothing.
    pub(super) fn empty() -> Result<Self> {
        let transfer = Transfer::new(ElementType::U8, Shape::vector(0), Shape::vector(0))?;
        Ok(Self { transfer, outer: Vec::new() })
    }

    /// Describes the move of `axes`, which come innermost first, to the tile if `is_load`.
    pub(super) fn describe(
        &mut self,
        element: ElementType,
        axes: impl Iterator<Item = Spread>,
        is_load: bool,
    ) -> Result<()> {
        const SINGLE: Spread = Spread { len: 1, tensor: 1, tile: 1 };
        let (mut columns, mut rows, mut is_closed) = (SINGLE, SINGLE, false);
        self.outer.clear();
        for axis in axes.filter(|axis| axis.len != 1) {
            let continues = |inner: &Spread| {
                axis.tensor == inner.len.wrapping_mul(inner.tensor)
                    && axis.tile == inner.len * inner.tile
            };
            if is_closed || axis.tensor < columns.len || rows.len != 1 && !continues(&rows) {
                // A descriptor's rows run forwards, and it has only one pitch on each side.
                is_closed = true;
                let size = element.size();
                _ = self.outer.push(Spread {
                    tensor: axis.tensor * size,
                    tile: axis.tile * size,
                    ..axis
                });
            } else if rows.len != 1 {
                rows.len *= axis.len;
            } else if continues(&columns) {
                columns.len *= axis.len;
            } else {
                rows = axis;
            }
        }
        let shape = |pitch| Shape::matrix(rows.len, columns.len).with_pitch(pitch);
        let (tensor, tile) = (shape(rows.tensor), shape(rows.tile));
        let (dst, src) = if is_load { (tile, tensor) } else { (tensor, tile) };
        self.transfer = Transfer::new(element, dst, src)?;
        Ok(())
    }

    /// Calls `visit` with the byte offsets, in the tensor and in the tile, of each repeat.
    #[inline(always)]
    pub(super) fn each_place(
        &self,
        [mut tensor, mut tile]: [usize; 2],
        mut visit: impl FnMut(usize, usize) -> Result<()>,
    ) -> Result<()> {
        let mut done = [0; MAX_AXES];
        'places: loop {
            visit(tensor, tile)?;
            for (axis, done) in self.outer.iter().zip(&mut done) {
                if *done + 1 != axis.len {
                    (tensor, tile, *done) = (tensor + axis.tensor, tile + axis.tile, *done + 1);
                    continue 'places;
                }
                (tensor, tile, *done) = (tensor - *done * axis.tensor, tile - *done * axis.tile, 0);
            }
            return Ok(());
        }
    }
}

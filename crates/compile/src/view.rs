//! How a tensor's axes fall into rows, columns and channels.

use std::ops::Range;

use crate::net::{CHANNELS, Extent};

#[derive(Clone, Debug)]
pub struct View {
    shape: Vec<u64>,
    /// The first axis of the columns, and the first of the channels.
    bounds: [usize; 2],
    /// How many elements a byte holds, if that is several.
    packing: u64,
}

impl View {
    /// The channels are the last axis, and the columns the one before, so that broadcasting keeps them.
    pub fn new(shape: &[u64], element_bits: u32) -> Self {
        Self::bounded(
            shape,
            element_bits,
            [2, 1].map(|from_end| shape.len().saturating_sub(from_end)),
        )
    }

    /// For weights that are sliced along `axis`. They are one row, unless longer axes come before and after it.
    pub fn of_weights(shape: &[u64], element_bits: u32, axis: usize) -> Self {
        let bounds = if axis + 1 == shape.len() { [0, axis] } else { [axis, axis + 1] };
        Self::bounded(shape, element_bits, bounds)
    }

    fn bounded(shape: &[u64], element_bits: u32, bounds: [usize; 2]) -> Self {
        let packing = u64::from(8 / element_bits.clamp(1, 8));
        let is_whole_bytes = shape[bounds[1]..].iter().product::<u64>().is_multiple_of(packing);
        Self { shape: shape.into(), bounds: if is_whole_bytes { bounds } else { [0; 2] }, packing }
    }

    /// The tensor's axes that make up one of the view's.
    pub fn axes(&self, axis: usize) -> Range<usize> {
        let bounds = [0, self.bounds[0], self.bounds[1], self.shape.len()];
        bounds[axis]..bounds[axis + 1]
    }

    /// Those of them that have several positions.
    pub fn long_axes(&self, axis: usize) -> Vec<usize> {
        self.axes(axis).filter(|&it| self.shape[it] > 1).collect()
    }

    /// Whether the positions on one of the view's axes are elements.
    pub fn is_addressed(&self, axis: usize) -> bool {
        axis != CHANNELS || self.packing == 1
    }

    /// The view's axis whose positions are those of the tensor's `axis`.
    pub fn place_of(&self, axis: usize) -> Option<usize> {
        let place = (0..3).find(|&place| self.axes(place).contains(&axis))?;
        (self.is_addressed(place) && self.long_axes(place).iter().all(|&it| it == axis))
            .then_some(place)
    }

    /// The tensor has under 2^31 bytes.
    pub fn extent(&self) -> Extent {
        let [rows, columns, channels] =
            [0, 1, 2].map(|axis| self.shape[self.axes(axis)].iter().product::<u64>());
        [rows, columns, channels.div_ceil(self.packing)].map(|len| len as u32)
    }
}

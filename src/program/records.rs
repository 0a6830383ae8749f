//! The records of the tables that a kernel reads. The C header is generated from this file too.

use bytemuck::{Contiguous, Pod, Zeroable};

use super::Op;
use crate::element::ElementType;

/// A tensor of a compiled model. Images are channels-last.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[non_exhaustive]
#[repr(C)]
pub struct TensorInfo {
    /// The type of its elements, as C's `VTCM_I8` and its kin number them. 253 and 254 are unsigned and
    /// signed integers that are packed into bytes, and 255 is any other type.
    pub element: u32,
    /// The width of an element. Bands count packed ones in bytes.
    pub element_bits: u32,
    /// Its rows, columns and channels, in which bands are measured. The channels are its last axis, the
    /// columns the one before, and the rows all the others. A convolution's constant weights have their
    /// output channels as their columns, or as their channels if they come last.
    pub extent: [u32; 3],
    /// The number of its axes.
    pub rank: u32,
    /// Their sizes, outermost first.
    pub shape: [u32; 6],
    /// An element stands for `(element - zero_point) * scale`.
    pub scale: f32,
    /// See `scale`.
    pub zero_point: i32,
    /// 0 if it is not quantised. If it is over 1, the call has a scale and a zero point for each position
    /// of `scale_axis`.
    pub scale_count: u32,
    /// An index into `shape`.
    pub scale_axis: u32,
    /// If it is not 0, the scales have the tensor's shape, with one for so many positions of that axis.
    pub scale_block: u32,
    /// This and the rest are the library's own.
    pub(crate) scales_place: u32,
    pub(crate) zero_points_place: u32,
    pub(crate) home_place: u32,
}

/// How a kernel moves along one spatial axis.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[non_exhaustive]
#[repr(C)]
pub struct Window {
    /// Its taps.
    pub size: u32,
    /// From one window to the next.
    pub stride: u32,
    /// From one tap to the next.
    pub dilation: u32,
    /// The padding before the whole tensor. A band has its own share in `before`.
    pub padding: i32,
}

/// An operator of a compiled model.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[non_exhaustive]
#[repr(C)]
pub struct OpInfo {
    /// What it does: in C, a `VTCM_OP_` constant.
    pub(crate) kind: u32,
    /// The kind of function that is applied to each result before it is quantised. With none, it is a
    /// clamp to between the infinities.
    pub(crate) activation: u32,
    /// That function's values: for a clamp, the least and the most.
    pub activation_values: [f32; 2],
    /// The real attributes of its kind.
    pub values: [f32; 2],
    /// The parts that a convolution's channels fall into.
    pub groups: u32,
    /// For each spatial axis, in order. An image's are those of its rows and its columns.
    pub windows: [Window; 3],
    /// Its inputs, those that are left out included.
    pub input_count: u32,
    /// How many of those, at the end, are shapes, bounds or scales that its attributes do not give.
    pub parameter_count: u32,
    /// Its outputs.
    pub output_count: u32,
    /// The length of the call's `integers`.
    pub integer_count: u32,
    /// This and the rest are the library's own.
    pub(crate) sums_count: u32,
    pub(crate) scratch_count: u32,
    pub(crate) first_operand: u32,
    pub(crate) integers_place: u32,
    pub(crate) text_place: u32,
    pub(crate) loops: [u32; 3],
}

impl TensorInfo {
    /// The type of its elements, if the library has a name for it.
    pub fn element_type(&self) -> Option<ElementType> {
        use ElementType::{BF16, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32};
        [U8, I8, I16, I32, F16, F32, F64, U16, U32, I64, BF16].get(self.element as usize).copied()
    }

    /// Its size. It saturates.
    pub fn bytes(&self) -> usize {
        self.bytes_of(self.extent)
    }

    #[inline(never)]
    pub(crate) fn bytes_of(&self, extent: [u32; 3]) -> usize {
        extent.iter().fold(self.element_size(), |bytes, &len| bytes.saturating_mul(len as usize))
    }

    #[inline(always)]
    pub(crate) fn element_size(&self) -> usize {
        (self.element_bits.wrapping_add(7) / 8) as usize
    }
}

impl OpInfo {
    /// What it does.
    #[inline]
    pub fn kind(&self) -> Op {
        Op::from_integer(self.kind).unwrap_or(Op::Other)
    }

    /// The function that is applied to each result before it is quantised. With none, it is a
    /// [`Clamp`](Op::Clamp) to between the infinities.
    #[inline]
    pub fn activation(&self) -> Op {
        Op::from_integer(self.activation).unwrap_or(Op::Other)
    }
}

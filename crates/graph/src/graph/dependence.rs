//! Which rows of its inputs an operator reads for some rows of its output.
//!
//! A row here is one position along any one axis, so the same rules serve for columns and channels.

use std::ops::Range;

use super::{Coordinates, Fill, Filter, Graph, Interpolation, Kind, Operator, Window};

/// Output row `r` reads the input's rows from `(r * step + first) / divisor` to
/// `(r * step + last) / divisor`, with both, and each rounded down. Rows outside the input are
/// padding, or belong to another input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dependence {
    /// The input's axis.
    pub axis: usize,
    /// The input's size along it.
    pub length: u64,
    /// A convolution's stride, for example. Never negative.
    pub step: i64,
    /// The first row's offset.
    pub first: i64,
    /// The last row's offset.
    pub last: i64,
    /// At least 1, and above that only where rows are spread out, as in a resize.
    pub divisor: i64,
}

impl Dependence {
    /// The rows of the input that the output's `rows` read. Both ends grow with those of `rows`.
    pub fn rows(&self, rows: Range<u64>) -> Range<u64> {
        let at = |row: u64, offset: i64| {
            (i128::from(row) * i128::from(self.step) + i128::from(offset))
                .div_euclid(self.divisor.into())
        };
        let clip = |row: i128| row.clamp(0, self.length.into()) as u64;
        let start = clip(at(rows.start, self.first));
        let end = if rows.is_empty() { start } else { clip(at(rows.end - 1, self.last) + 1) };
        start..end.max(start)
    }
}

impl Graph {
    /// How the rows along `axis` of the operator's outputs depend on its operand at `position`.
    /// `None` if each row may read all of it, as it does of a convolution's weights.
    pub fn dependence(
        &self,
        operator: &Operator,
        position: usize,
        axis: usize,
    ) -> Option<Dependence> {
        let input = &self.tensors[operator.input(position)?].shape;
        let output = &self.tensors[operator.output(0)?].shape;
        let has_one_shape = operator.writes().nth(1).is_none();
        if axis >= output.len() || !(has_one_shape || matches!(operator.kind, Kind::Split { .. })) {
            return None;
        }
        let operand = Operand { input, output, axis };
        match operator.kind {
            Kind::ElementWise(_) => operand.broadcast(),
            Kind::BatchNorm { .. } if position == 0 => operand.same(axis),
            Kind::BatchNorm { axis: channels, .. } => operand.same(0).filter(|_| axis == channels),
            Kind::Convolution { ref windows, groups, filter, transposed } => match position {
                0 => operand.convolved(windows, groups, transposed),
                3 => operand.broadcast(),
                _ if axis == 0 || windows.iter().any(|window| window.axis == axis) => None,
                1 => operand.same(match filter {
                    Filter::OutputInputSpace | Filter::OutputSpaceInput => 0,
                    Filter::InputOutputSpace => 1,
                    Filter::SpaceOutput => windows.len() + 1,
                }),
                _ => operand.same(input.len().checked_sub(1)?),
            },
            Kind::Pool { ref windows, .. } => match windows.iter().find(|it| it.axis == axis) {
                Some(window) => operand.windowed(window),
                None => operand.same(axis),
            },
            Kind::MatMul { transposed, .. } if position < 2 => {
                let other = &self.tensors[operator.input(1 - position)?].shape;
                operand.factor(position == 0, transposed[position], other.len())
            }
            Kind::MatMul { .. } => operand.broadcast(),
            Kind::FullyConnected if axis + 1 == output.len() => match position {
                0 => None,
                1 => operand.same(0),
                _ => operand.broadcast(),
            },
            Kind::FullyConnected => operand.reshaped().filter(|_| position == 0),
            Kind::Reduce { ref axes, .. } if input.len() == output.len() => {
                operand.same(axis).filter(|_| !axes.contains(&axis))
            }
            Kind::Reduce { ref axes, .. } => {
                operand.same((0..input.len()).filter(|kept| !axes.contains(kept)).nth(axis)?)
            }
            Kind::Softmax { ref axes, .. } | Kind::LayerNorm { ref axes, .. } => {
                operand.broadcast().filter(|_| position > 0 || !axes.contains(&axis))
            }
            Kind::Concat { axis: joined } if axis == joined => {
                let earlier = operator.inputs[..position].iter().flatten();
                let before: u64 = earlier.filter_map(|&it| self.tensors[it].shape.get(axis)).sum();
                operand.stepped(1, -i128::from(before))
            }
            Kind::Concat { .. } => operand.same(axis),
            Kind::Split { axis: cut } => operand.same(axis).filter(|_| axis != cut),
            Kind::Slice { ref walks } => operand.stepped(walks[axis].1, walks[axis].0.into()),
            Kind::Gather { axis: chosen } => {
                let indices = self.tensors[operator.input(1)?].shape.len();
                match (position, axis.checked_sub(chosen)) {
                    (0, None) => operand.same(axis),
                    (0, Some(past)) if past >= indices => operand.same(axis + 1 - indices),
                    (1, Some(past)) => operand.same(past),
                    _ => None,
                }
            }
            Kind::Pad { ref amounts, fill } => {
                let reads_far_rows = !matches!(fill, Fill::Constant(_)) && amounts[axis] != [0, 0];
                operand.stepped(1, -i128::from(amounts[axis][0])).filter(|_| !reads_far_rows)
            }
            Kind::Resize { interpolation, coordinates } => {
                operand.same(axis).or_else(|| operand.resized(interpolation, coordinates))
            }
            Kind::Reshape => operand.reshaped(),
            Kind::Transpose { ref order } => operand.same(order[axis]),
            Kind::Other => None,
        }
    }
}

/// The shapes of an input and of the output, and the output's axis.
struct Operand<'a> {
    input: &'a [u64],
    output: &'a [u64],
    axis: usize,
}

impl Operand<'_> {
    fn along(&self, axis: usize, [step, first, last, divisor]: [i128; 4]) -> Option<Dependence> {
        Some(Dependence {
            axis,
            length: *self.input.get(axis)?,
            step: step.try_into().ok().filter(|&step| step >= 0)?,
            first: first.try_into().ok()?,
            last: last.try_into().ok()?,
            divisor: divisor.try_into().ok().filter(|&divisor| divisor > 0)?,
        })
    }

    /// Row for row with the input's `axis`, if that is as long.
    fn same(&self, axis: usize) -> Option<Dependence> {
        self.along(axis, [1, 0, 0, 1]).filter(|same| same.length == self.output[self.axis])
    }

    fn broadcast(&self) -> Option<Dependence> {
        self.same((self.axis + self.input.len()).checked_sub(self.output.len())?)
    }

    fn stepped(&self, step: i64, start: i128) -> Option<Dependence> {
        self.along(self.axis, [step.into(), start, start, 1])
    }

    fn windowed(&self, window: &Window) -> Option<Dependence> {
        let first = -i128::from(window.padding[0]);
        let last = first + i128::from(window.extent()) - 1;
        self.along(self.axis, [window.stride.into(), first, last, 1])
    }

    fn convolved(&self, windows: &[Window], groups: u64, transposed: bool) -> Option<Dependence> {
        match windows.iter().find(|window| window.axis == self.axis) {
            Some(window) if transposed => {
                let (last, stride) = (i128::from(window.padding[0]), i128::from(window.stride));
                self.along(
                    self.axis,
                    [1, last - i128::from(window.extent()) + stride, last, stride],
                )
            }
            Some(window) => self.windowed(window),
            None if self.axis == 0 => self.same(0),
            // In a depthwise convolution, each input channel gives a run of output channels.
            None if self.input[self.axis] == groups => {
                self.along(self.axis, [1, 0, 0, self.output[self.axis].checked_div(groups)?.into()])
            }
            None => None,
        }
    }

    fn factor(&self, is_left: bool, is_transposed: bool, other_rank: usize) -> Option<Dependence> {
        let (rank, from_end) = (self.input.len(), self.output.len() - self.axis);
        match from_end {
            // A vector drops one of the product's last two axes.
            _ if rank < 2 || other_rank < 2 => None,
            1 if !is_left => self.same(rank - 1 - usize::from(is_transposed)),
            2 if is_left => self.same(rank - 2 + usize::from(is_transposed)),
            1 | 2 => None,
            _ => self.broadcast(),
        }
    }

    /// An axis survives a reshape if as many elements lie outside it.
    fn reshaped(&self) -> Option<Dependence> {
        let outside = |shape: &[u64], axis| shape[..axis].iter().product::<u64>();
        (0..self.input.len())
            .filter(|&axis| outside(self.input, axis) == outside(self.output, self.axis))
            .find_map(|axis| self.same(axis))
    }

    fn resized(
        &self,
        interpolation: Interpolation,
        coordinates: Coordinates,
    ) -> Option<Dependence> {
        let [from, to] = [self.input, self.output].map(|shape| i128::from(shape[self.axis]));
        // Everything is doubled, so that half a row is a whole number.
        let (step, offset, half) = match coordinates {
            Coordinates::Asymmetric => (2 * from, 0, to),
            Coordinates::HalfPixel => (2 * from, from - to, to),
            Coordinates::AlignCorners => (2 * (from - 1), 0, to - 1),
        };
        let [first, last] = match interpolation {
            Interpolation::NearestDown => [half - 1; 2],
            Interpolation::NearestUp => [half; 2],
            Interpolation::Floor if offset >= 0 => [0; 2],
            // Both neighbours, which also covers a position that is clamped at an edge.
            _ => [0, 2 * half - 1],
        };
        // Rounding to the nearest can pass the last row, which then stands in.
        let passes_end =
            (to - 1).checked_mul(step)? + offset + first >= from.checked_mul(2 * half)?;
        let first = if passes_end { 0 } else { first };
        self.along(self.axis, [step, offset + first, offset + last, 2 * half])
    }
}

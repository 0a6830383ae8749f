//! TFLite's operators in the graph's vocabulary.
//!
//! Nothing has checked the file's shapes against its options. Where they disagree, or an operand
//! that sets the geometry is not a constant, the operator is left as `Other`.

use super::read::Node;
use crate::graph::{
    self, Coordinates, Fill, Filter, Function, Graph, Interpolation, Kind, Operator, Reduction,
    Tensor, Window,
};

/// A node's tensors.
pub struct Operands<'a> {
    pub graph: &'a Graph,
    pub node: &'a Node,
}

/// An element-wise operator's function, and its number of operands.
pub fn function(node: &Node) -> Option<(Function, usize)> {
    let clamp = |min, max| Function::Clamp { min, max };
    Some(match node.code {
        "ADD" => (Function::Add, 2),
        "SUB" => (Function::Subtract, 2),
        "MUL" => (Function::Multiply, 2),
        "DIV" => (Function::Divide, 2),
        "MAXIMUM" => (Function::Maximum, 2),
        "MINIMUM" => (Function::Minimum, 2),
        "POW" => (Function::Power, 2),
        "SQUARED_DIFFERENCE" => (Function::SquaredDifference, 2),
        "PRELU" => (Function::PRelu, 2),
        "DEQUANTIZE" | "QUANTIZE" => (Function::Quantise, 1),
        "CAST" => (Function::Cast, 1),
        "RELU" => (Function::RELU, 1),
        "RELU6" => (clamp(0.0, 6.0), 1),
        "RELU_0_TO_1" => (clamp(0.0, 1.0), 1),
        "RELU_N1_TO_1" => (clamp(-1.0, 1.0), 1),
        "LEAKY_RELU" => {
            (Function::LeakyRelu { slope: node.settings.get("alpha").unwrap_or(0.0) as f32 }, 1)
        }
        "LOGISTIC" => (Function::Sigmoid, 1),
        "HARD_SWISH" => (Function::HardSwish, 1),
        "TANH" => (Function::Tanh, 1),
        "GELU" => (Function::Gelu { by_tanh: node.settings.flag("approximate") }, 1),
        "ABS" => (Function::Abs, 1),
        "NEG" => (Function::Negate, 1),
        "EXP" => (Function::Exp, 1),
        "LOG" => (Function::Log, 1),
        "SQRT" => (Function::Sqrt, 1),
        "RSQRT" => (Function::Rsqrt, 1),
        "CEIL" | "COS" | "ELU" | "FLOOR" | "LOGICAL_NOT" | "ROUND" | "SIGN" | "SIN" | "SQUARE" => {
            (Function::Other, 1)
        }
        "EQUAL" | "FLOOR_DIV" | "FLOOR_MOD" | "GREATER" | "GREATER_EQUAL" | "LESS"
        | "LESS_EQUAL" | "LOGICAL_AND" | "LOGICAL_OR" | "NOT_EQUAL" => (Function::Other, 2),
        "SELECT_V2" => (Function::Other, 3),
        _ => return None,
    })
}

fn activation(node: &Node) -> Option<Function> {
    Some(match node.settings.int("fused_activation_function") {
        0 => return None,
        1 => Function::RELU,
        2 => Function::Clamp { min: -1.0, max: 1.0 },
        3 => Function::Clamp { min: 0.0, max: 6.0 },
        4 => Function::Tanh,
        _ => Function::Other,
    })
}

impl Operands<'_> {
    pub fn describe(&self) -> Operator {
        let node = self.node;
        let every = || Vec::from_iter(0..node.inputs.len());
        let (kind, positions) = self.kind().unwrap_or_else(|| (Kind::Other, every()));
        let mut rest = node.inputs.clone();
        let inputs = positions.iter().filter_map(|&at| Some(rest.get_mut(at)?.take())).collect();
        rest.retain(Option::is_some);
        let in_place_inputs = match kind {
            Kind::ElementWise(Function::PRelu) | Kind::Reshape => 1,
            Kind::ElementWise(_) => positions.len(),
            _ => 0,
        };
        let mut operator = Operator {
            // TFLite's operators have no names. Its tools show the first output's.
            name: self.output().map(|output| output.name.clone()).unwrap_or_default(),
            type_name: node.type_name.clone(),
            // A recurrent layer's activation is applied inside it.
            activation: activation(node).filter(|_| kind != Kind::Other),
            kind,
            inputs,
            parameters: rest,
            outputs: node.outputs.clone(),
            attributes: Vec::new(),
            in_place_inputs,
        };
        if operator.needs_attributes() {
            operator.attributes = node.settings.attributes();
        }
        operator
    }

    /// The kind, and where each of its operands is among the node's inputs.
    fn kind(&self) -> Option<(Kind, Vec<usize>)> {
        let Node { code, ref settings, .. } = *self.node;
        if let Some((function, count)) = function(self.node) {
            return Some((Kind::ElementWise(function), (0..count).collect()));
        }
        let last_axis = || self.axis(-1).map(|last| last..last + 1);
        let kind = match code {
            "CONV_2D" | "DEPTHWISE_CONV_2D" => return Some((self.convolution()?, vec![0, 1, 2])),
            "TRANSPOSE_CONV" => return Some((self.transposed_convolution()?, vec![2, 1, 3])),
            "FULLY_CONNECTED" => return Some((self.fully_connected()?, vec![0, 1, 2])),
            "BATCH_MATMUL" => {
                let transposed = [settings.flag("adj_x"), settings.flag("adj_y")];
                return Some((Kind::MatMul { transposed, scale: 1.0 }, vec![0, 1]));
            }
            "CONCATENATION" => {
                let axis = self.axis(settings.int("axis"))?;
                return Some((Kind::Concat { axis }, (0..self.node.inputs.len()).collect()));
            }
            "GATHER" if !settings.flag("batch_dims") => {
                let axis = graph::axis(settings.int("axis"), self.shape(0)?.len()).ok()?;
                return Some((Kind::Gather { axis }, vec![0, 1]));
            }
            "SPLIT" => {
                return Some((
                    Kind::Split { axis: self.axis(*self.integers(0)?.first()?)? },
                    vec![1],
                ));
            }
            "SPLIT_V" => Kind::Split { axis: self.axis(*self.integers(2)?.first()?)? },
            "AVERAGE_POOL_2D" => self.pool(Reduction::Mean)?,
            "MAX_POOL_2D" => self.pool(Reduction::Maximum)?,
            "L2_POOL_2D" => self.pool(Reduction::Other)?,
            "MEAN" => self.reduce(Reduction::Mean)?,
            "SUM" => self.reduce(Reduction::Sum)?,
            "REDUCE_PROD" => self.reduce(Reduction::Product)?,
            "REDUCE_MAX" => self.reduce(Reduction::Maximum)?,
            "REDUCE_MIN" => self.reduce(Reduction::Minimum)?,
            "ARG_MAX" | "ARG_MIN" | "REDUCE_ALL" | "REDUCE_ANY" => self.reduce(Reduction::Other)?,
            "SOFTMAX" => {
                Kind::Softmax { axes: last_axis()?, beta: settings.get("beta")? as f32, log: false }
            }
            "LOG_SOFTMAX" => Kind::Softmax { axes: last_axis()?, beta: 1.0, log: true },
            "MIRROR_PAD" | "PAD" | "PADV2" => self.pad()?,
            "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR" => self.resize()?,
            "SLICE" | "STRIDED_SLICE" => self.slice()?,
            "TRANSPOSE" => self.transpose()?,
            "ASSIGN_VARIABLE" | "EXPAND_DIMS" | "READ_VARIABLE" | "RESHAPE" | "SQUEEZE" => {
                Kind::Reshape
            }
            _ => return None,
        };
        Some((kind, vec![0]))
    }

    pub fn input(&self, position: usize) -> Option<&Tensor> {
        Some(&self.graph.tensors[(*self.node.inputs.get(position)?)?])
    }

    pub fn output(&self) -> Option<&Tensor> {
        Some(&self.graph.tensors[(*self.node.outputs.first()?)?])
    }

    pub fn shape(&self, position: usize) -> Option<&[u64]> {
        Some(&self.input(position)?.shape)
    }

    /// An axis of the output.
    pub fn axis(&self, axis: i64) -> Option<usize> {
        graph::axis(axis, self.output()?.shape.len()).ok()
    }

    fn integers(&self, position: usize) -> Option<Vec<i64>> {
        let numbers = self.input(position)?.numbers().read_short()?;
        Some(numbers.into_iter().map(|number| number as i64).collect())
    }

    /// The shapes of the first input and of the output, if they have the same rank.
    fn shapes(&self) -> Option<(&[u64], &[u64])> {
        Some((self.shape(0)?, &self.output()?.shape[..])).filter(|(a, b)| a.len() == b.len())
    }

    /// The two windows that take an image of `from` to one of `to`.
    fn windows(&self, from: &[u64], to: &[u64], sizes: [u64; 2]) -> Option<Vec<Window>> {
        let settings = &self.node.settings;
        let positive = |number: f64| Some(number as u64).filter(|&number| number > 0);
        let window = |(axis, stride, dilation): (usize, &str, &str)| {
            let mut window = Window {
                axis,
                size: Some(sizes[axis - 1]).filter(|size| (1..1 << 32).contains(size))?,
                stride: positive(settings.get(stride)?)?,
                dilation: positive(settings.get(dilation).unwrap_or(1.0))?,
                padding: [0; 2],
            };
            let is_valid = settings.flag("padding");
            let travel =
                if is_valid { from[axis].checked_sub(window.extent() - 1)? } else { from[axis] };
            let total = i64::try_from(window.padding_for(to[axis], from[axis]).max(0)).ok()?;
            window.padding = [total / 2, total - total / 2];
            (to[axis] == travel.div_ceil(window.stride)).then_some(window)
        };
        let axes = [(1, "stride_h", "dilation_h_factor"), (2, "stride_w", "dilation_w_factor")];
        let are_images = from.len() == 4 && to.len() == 4 && from[0] == to[0];
        are_images.then(|| axes.into_iter().map(window).collect())?
    }

    fn convolution(&self) -> Option<Kind> {
        let (input, output) = self.shapes()?;
        let &[outer, height, width, inner] = self.shape(1)? else { return None };
        let windows = self.windows(input, output, [height, width])?;
        let (filter, outputs, group) = match self.node.code {
            "CONV_2D" => (Filter::OutputSpaceInput, outer, inner),
            _ => (Filter::SpaceOutput, inner, outer),
        };
        let groups = input[3].checked_div(group).filter(|&groups| groups > 0)?;
        let suits = groups * group == input[3] && outputs == output[3] && outputs % groups == 0;
        suits.then_some(Kind::Convolution { windows, groups, filter, transposed: false })
    }

    fn transposed_convolution(&self) -> Option<Kind> {
        let (input, output) = (self.shape(2)?, &self.output()?.shape);
        let &[outputs, height, width, inputs] = self.shape(1)? else { return None };
        let windows = self.windows(output, input, [height, width])?;
        let filter = Filter::OutputSpaceInput;
        let kind = Kind::Convolution { windows, groups: 1, filter, transposed: true };
        ([inputs, outputs] == [input[3], output[3]]).then_some(kind)
    }

    fn fully_connected(&self) -> Option<Kind> {
        let (&[outputs, length], output) = (self.shape(1)?, self.output()?) else { return None };
        let rows = output.elements().checked_div(outputs)?;
        let suits = output.shape.last() == Some(&outputs)
            && rows.checked_mul(length) == Some(self.input(0)?.elements())
            && !self.node.settings.flag("weights_format");
        suits.then_some(Kind::FullyConnected)
    }

    fn pool(&self, reduction: Reduction) -> Option<Kind> {
        let (input, output) = self.shapes()?;
        let size = |name| self.node.settings.int(name) as u64;
        let windows = self.windows(input, output, [size("filter_height"), size("filter_width")])?;
        (input[3] == output[3]).then_some(Kind::Pool { reduction, windows, counts_padding: false })
    }

    fn reduce(&self, reduction: Reduction) -> Option<Kind> {
        let rank = self.shape(0)?.len();
        let axes = self.integers(1)?.into_iter().map(|axis| graph::axis(axis, rank).ok());
        let mut axes: Vec<_> = axes.collect::<Option<_>>()?;
        axes.sort_unstable();
        axes.dedup();
        Some(Kind::Reduce { reduction, axes })
    }

    fn pad(&self) -> Option<Kind> {
        let ((input, output), listed) = (self.shapes()?, self.integers(1)?);
        let amounts = listed.as_chunks::<2>().0.to_vec();
        let padded = input
            .iter()
            .zip(&amounts)
            .map(|(&size, &[before, after])| size.checked_add_signed(before.checked_add(after)?));
        let fill = match (self.node.code, self.input(2)) {
            ("MIRROR_PAD", _) if self.node.settings.flag("mode") => Fill::Symmetric,
            ("MIRROR_PAD", _) => Fill::Reflect,
            (_, Some(fill)) => Fill::Constant(real_scalar(fill)?),
            (_, None) => Fill::Constant(0.0),
        };
        let suits = amounts.len() == input.len() && padded.eq(output.iter().copied().map(Some));
        suits.then_some(Kind::Pad { amounts, fill })
    }

    fn resize(&self) -> Option<Kind> {
        self.shapes()?;
        let flag = |name| self.node.settings.flag(name);
        let (coordinates, nearest) = match (flag("align_corners"), flag("half_pixel_centers")) {
            (false, false) => (Coordinates::Asymmetric, Interpolation::Floor),
            (false, true) => (Coordinates::HalfPixel, Interpolation::NearestUp),
            (true, false) => (Coordinates::AlignCorners, Interpolation::NearestUp),
            (true, true) => return None,
        };
        let is_linear = self.node.code == "RESIZE_BILINEAR";
        let interpolation = if is_linear { Interpolation::Linear } else { nearest };
        Some(Kind::Resize { interpolation, coordinates })
    }

    /// Only forward slices that keep every axis.
    fn slice(&self) -> Option<Kind> {
        let ((input, _), starts) = (self.shapes()?, self.integers(1)?);
        let settings = &self.node.settings;
        let steps =
            if self.node.code == "SLICE" { vec![1; input.len()] } else { self.integers(3)? };
        let moves_axes = ["ellipsis_mask", "new_axis_mask", "shrink_axis_mask"];
        if moves_axes.iter().any(|mask| settings.flag(mask)) {
            return None;
        }
        let walk = |(axis, &size): (usize, &u64)| {
            let (start, size) = (*starts.get(axis)?, size as i64);
            let is_masked = settings.int("begin_mask") >> axis & 1 == 1;
            let start = if start < 0 { start + size } else { start }.clamp(0, size);
            Some((if is_masked { 0 } else { start }, *steps.get(axis).filter(|&&step| step > 0)?))
        };
        Some(Kind::Slice { walks: input.iter().enumerate().map(walk).collect::<Option<_>>()? })
    }

    fn transpose(&self) -> Option<Kind> {
        let (input, output) = self.shapes()?;
        let order = self.integers(1)?.into_iter().map(|axis| self.axis(axis));
        let order: Vec<_> = order.collect::<Option<_>>()?;
        let suits = order.iter().map(|&axis| &input[axis]).eq(output)
            && (0..input.len()).all(|axis| order.contains(&axis));
        suits.then_some(Kind::Transpose { order })
    }
}

/// The real number that a constant of one element stands for.
fn real_scalar(tensor: &Tensor) -> Option<f64> {
    let first = |numbers: &graph::Numbers| numbers.read_short()?.first().copied();
    let element = first(&tensor.numbers())?;
    let Some(quantisation) = &tensor.quantisation else { return Some(element) };
    let zero_point = quantisation.zero_points.as_ref().map_or(Some(0.0), first)?;
    Some((element - zero_point) * first(&quantisation.scales)?)
}

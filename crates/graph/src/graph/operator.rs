//! One vocabulary for the operators of both formats.

use std::ops::Range;

use prost::bytes::Bytes;

/// One step of a model. In each list of tensors, `None` is an optional one that is left out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Operator {
    /// Its name in the file, or else its first output's.
    pub name: String,
    /// What its format calls it, such as `CONV_2D` or `com.microsoft.FusedConv`.
    pub type_name: String,
    /// What it does to the real numbers that its operands stand for.
    pub kind: Kind,
    /// Applied to each element of the result, before that is quantised.
    pub activation: Option<Function>,
    /// Its operands, in the order that its kind gives. Optional ones at the end may be missing.
    pub inputs: Vec<Option<usize>>,
    /// What else it reads, always whole: shapes, axes, bounds, scales and zero points. The values
    /// of constant ones are in its kind or its operands' quantisation too, except for a zero point
    /// with no constant scale, as `MatMulInteger` has.
    pub parameters: Vec<Option<usize>>,
    /// Its results.
    pub outputs: Vec<Option<usize>>,
    /// The file's attributes, under the file's names, if its kind or a function is `Other`.
    pub attributes: Vec<(String, Attribute)>,
    /// How many leading inputs have no element read after the same one of the first output is
    /// written, so that the two may share bytes.
    pub in_place_inputs: usize,
}

/// An attribute that the vocabulary has no place for.
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    /// One or more numbers.
    Numbers(Vec<f64>),
    /// A string, which need not be UTF-8.
    Text(Bytes),
}

/// What an operator does. Axes count from the outermost.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Kind {
    /// Of inputs that are broadcast together, as in NumPy.
    ElementWise(Function),
    /// Of an input, then a scale, a bias, a mean and a variance for each position of an axis.
    BatchNorm {
        /// Where the channels are.
        axis: usize,
        /// Added to the variance.
        epsilon: f32,
    },
    /// Of an input, weights, an optional bias, and an optional tensor to add to the result.
    Convolution {
        /// One for each spatial axis. The axis after 0 that has none holds the channels.
        windows: Vec<Window>,
        /// How many parts the channels fall into. A depthwise one has a part for each input channel.
        groups: u64,
        /// The order of the weights.
        filter: Filter,
        /// Whether the windows slide over the output, one for each input position.
        transposed: bool,
    },
    /// Of one input. A last window may reach beyond the padding.
    Pool {
        /// What is taken of each window.
        reduction: Reduction,
        /// One for each spatial axis.
        windows: Vec<Window>,
        /// Whether a mean divides by the padding in a window too.
        counts_padding: bool,
    },
    /// Of two factors and an optional bias, as NumPy's `matmul`.
    MatMul {
        /// Whether each factor has its last two axes swapped.
        transposed: [bool; 2],
        /// What the product is multiplied by.
        scale: f32,
    },
    /// Of an input of any shape that is read as rows, weights of `[outputs, row length]` and an
    /// optional bias.
    FullyConnected,
    /// Of one input. The output keeps all the reduced axes with a size of 1, or none.
    Reduce {
        /// What is taken.
        reduction: Reduction,
        /// In order.
        axes: Vec<usize>,
    },
    /// Of one input.
    Softmax {
        /// What each sum is over.
        axes: Range<usize>,
        /// What the input is multiplied by first.
        beta: f32,
        /// Whether the result is its logarithm.
        log: bool,
    },
    /// Of an input, a scale and an optional bias.
    LayerNorm {
        /// What the statistics are over.
        axes: Range<usize>,
        /// Added to the variance.
        epsilon: f32,
        /// Whether the mean is subtracted. RMS normalisation leaves it.
        centred: bool,
    },
    /// Joins its inputs.
    Concat {
        /// Where they meet.
        axis: usize,
    },
    /// Cuts its input into its outputs.
    Split {
        /// Where it is cut.
        axis: usize,
    },
    /// Takes evenly spaced positions of its input.
    Slice {
        /// For each axis, the first position and the step.
        walks: Vec<(i64, i64)>,
    },
    /// Of a table and indices into it.
    Gather {
        /// What the indices choose along.
        axis: usize,
    },
    /// Of one input.
    Pad {
        /// For each axis, what is added before and after. A negative amount crops.
        amounts: Vec<[i64; 2]>,
        /// What is added.
        fill: Fill,
    },
    /// Of one input, by the ratio of the output's shape to the input's.
    Resize {
        /// How an element is made from its neighbours.
        interpolation: Interpolation,
        /// Where an output position lies in the input.
        coordinates: Coordinates,
    },
    /// The same elements in the same order, under any shape. State is read and written by this.
    Reshape,
    /// Of one input.
    Transpose {
        /// For each axis of the output, the input's axis.
        order: Vec<usize>,
    },
    /// Outside the vocabulary, so any output element may depend on any input element.
    Other,
}

/// A function of one element of each input.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "most have their usual names")]
pub enum Function {
    Add,
    Subtract,
    Multiply,
    Divide,
    Maximum,
    Minimum,
    Power,
    SquaredDifference,
    /// Quantises, dequantises or requantises: the same real number, as the output holds it.
    Quantise,
    /// The element in the output's type, with no regard to quantisation.
    Cast,
    /// ReLU and its bounded forms too.
    Clamp {
        min: f32,
        max: f32,
    },
    LeakyRelu {
        slope: f32,
    },
    /// The second input is the slope.
    PRelu,
    Sigmoid,
    /// `slope * x + offset`, clamped to between 0 and 1.
    HardSigmoid {
        slope: f32,
        offset: f32,
    },
    /// `x * sigmoid(alpha * x)`.
    Swish {
        alpha: f32,
    },
    HardSwish,
    Tanh,
    Gelu {
        by_tanh: bool,
    },
    Abs,
    Negate,
    Exp,
    Log,
    Sqrt,
    Rsqrt,
    /// The operator's `type_name` and `attributes` say which.
    Other,
}

/// How a kernel moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Of the input and of the output.
    pub axis: usize,
    /// The kernel's taps. This, the stride and the dilation are at least 1, and fit in 32 bits.
    pub size: u64,
    /// From one window to the next.
    pub stride: u64,
    /// From one tap to the next.
    pub dilation: u64,
    /// Before and after, with `SAME` worked out. Only a transposed convolution's can be negative.
    pub padding: [i64; 2],
}

/// The order of a convolution's weights, outermost first. The inner channels are one group's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// ONNX's.
    OutputInputSpace,
    /// ONNX's, if transposed.
    InputOutputSpace,
    /// TFLite's.
    OutputSpaceInput,
    /// TFLite's, if depthwise. There is an axis of size 1 in front.
    SpaceOutput,
}

/// What is taken of many elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "they have their usual names")]
pub enum Reduction {
    Mean,
    Sum,
    Product,
    Maximum,
    Minimum,
    /// The operator's `type_name` and `attributes` say what.
    Other,
}

/// What padding holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    /// A real number.
    Constant(f64),
    /// The nearest element.
    Edge,
    /// A mirror image that leaves out the edge.
    Reflect,
    /// A mirror image that repeats the edge.
    Symmetric,
    /// The other end.
    Wrap,
}

/// How a resized element is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// The element at or before the position.
    Floor,
    /// The element at or after the position.
    Ceiling,
    /// The nearest element, or the earlier of two.
    NearestDown,
    /// The nearest element, or the later of two.
    NearestUp,
    /// Between the two neighbours.
    Linear,
}

/// Where output position `r` of `m` lies in an input of `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coordinates {
    /// `r * n / m`
    Asymmetric,
    /// `(r + 0.5) * n / m - 0.5`
    HalfPixel,
    /// `r * (n - 1) / (m - 1)`
    AlignCorners,
}

impl Function {
    /// `max(x, 0)`.
    pub const RELU: Self = Self::Clamp { min: 0.0, max: f32::INFINITY };
}

impl Window {
    /// From the first tap to the last, with both.
    pub fn extent(&self) -> u64 {
        (self.size - 1) * self.dilation + 1
    }

    /// The padding, in all, that gives `positions` windows over `length`.
    pub(crate) fn padding_for(&self, positions: u64, length: u64) -> i128 {
        (i128::from(positions) - 1) * i128::from(self.stride) + i128::from(self.extent())
            - i128::from(length)
    }
}

impl Operator {
    /// The tensors that it reads.
    pub fn reads(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().chain(&self.parameters).flatten().copied()
    }

    /// The tensors that it writes. It may also update state that it reads.
    pub fn writes(&self) -> impl Iterator<Item = usize> {
        self.outputs.iter().flatten().copied()
    }

    /// The operand at `position`, if it is there.
    pub fn input(&self, position: usize) -> Option<usize> {
        *self.inputs.get(position)?
    }

    /// The result at `position`, if it is there.
    pub fn output(&self, position: usize) -> Option<usize> {
        *self.outputs.get(position)?
    }

    /// Whether `kind` and `activation` leave anything unsaid.
    pub(crate) fn needs_attributes(&self) -> bool {
        self.activation == Some(Function::Other)
            || matches!(
                self.kind,
                Kind::Other
                    | Kind::ElementWise(Function::Other)
                    | Kind::Pool { reduction: Reduction::Other, .. }
                    | Kind::Reduce { reduction: Reduction::Other, .. }
            )
    }
}

//! What an operator does. The C header is generated from this file too.

use core::fmt::{self, Write};

/// What an operator does to the real numbers that its operands stand for. Its attributes are in the
/// operator's `windows`, `groups` and `values`, and in the call's `integers`. An axis is an index into
/// a tensor's `shape`. If only one side of it is quantised, one that moves or picks elements copies them.
//
// The numbers are in stored tables, so new kinds go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[derive(bytemuck::Contiguous)]
#[non_exhaustive]
#[repr(u32)]
pub enum Op {
    /// Anything else. The call's `text` has the file's name for it, and its attributes. A pool
    /// or a reduction has the `windows` and integers of the others, and no axes in its `text`.
    Other,
    /// Of an input, weights, an optional bias, and an optional tensor to add. It has `windows` and
    /// `groups`. Integer 0 is a `WeightOrder`, or in C a `VTCM_WEIGHTS_`.
    Convolution,
    /// A convolution with a group for each input channel.
    DepthwiseConvolution,
    /// A convolution whose windows slide over the output.
    TransposedConvolution,
    /// Of an input that is read as vectors, weights with such a vector for each output channel, and an
    /// optional bias.
    FullyConnected,
    /// Of two factors and an optional bias. The integers say whether each factor is transposed, and value
    /// 0 scales the product.
    Matmul,
    /// It has `windows`. Integer 0 says whether padding counts. The rest are the padding after each
    /// axis, which a last window may pass.
    AveragePool,
    /// It has `windows`.
    MaxPool,
    /// A pool over all rows and columns of one image. It has sums, and no attributes.
    GlobalAveragePool,
    /// The same, for the largest.
    GlobalMaxPool,
    /// Over the axes in the integers. If those are just the rows and columns, it has sums.
    ReduceMean,
    /// As for the mean.
    ReduceSum,
    /// As for the mean.
    ReduceProduct,
    /// As for the mean.
    ReduceMax,
    /// As for the mean.
    ReduceMin,
    /// Over the axes from integer 0 up to integer 1. Value 0 scales the input.
    Softmax,
    /// The logarithm of that.
    LogSoftmax,
    /// Of an input, a scale and an optional bias, over axes as for a softmax. Value 0 is epsilon.
    LayerNorm,
    /// The same, with the mean left in.
    RmsNorm,
    /// Of an input, and a scale, a bias, a mean and a variance for each position of the axis in integer
    /// 0. Value 0 is epsilon.
    BatchNorm,
    /// Along the axis in integer 0. An input's `before` says where it goes in the output's band,
    /// except across the rows of a batch.
    Concat,
    /// Along the axis in integer 0.
    Split,
    /// The integers are a first position and a step for each axis.
    Slice,
    /// Of a table and indices, along the axis in integer 0.
    Gather,
    /// Integer 0 is a `PadMode`, or in C a `VTCM_PAD_`. The rest are what goes before and after on each axis.
    Pad,
    /// Integer 0 is an `Interpolation` and integer 1 a `Coordinates`, or in C a `VTCM_INTERPOLATION_` and a
    /// `VTCM_COORDINATES_`.
    Resize,
    /// The output's band has the elements of the input's, in order.
    Reshape,
    /// The integers are the input's axis for each of the output's.
    Transpose,
    /// `a + b`. This and the others up to `Rsqrt` work on single elements, and broadcast their inputs as NumPy does.
    Add,
    /// `a - b`
    Subtract,
    /// `a * b`
    Multiply,
    /// `a / b`
    Divide,
    /// The larger of two.
    Maximum,
    /// The smaller of two.
    Minimum,
    /// `a` to the power of `b`.
    Power,
    /// `(a - b) * (a - b)`
    SquaredDifference,
    /// The same real number, in the output's type and quantisation.
    Quantise,
    /// The element in the output's type, with no regard to quantisation.
    Cast,
    /// To between values 0 and 1, as ReLU does.
    Clamp,
    /// Value 0 is the slope.
    LeakyRelu,
    /// The second input is the slope.
    Prelu,
    /// The logistic function.
    Sigmoid,
    /// `value 0 * x + value 1`, clamped to between 0 and 1.
    HardSigmoid,
    /// `x * sigmoid(value 0 * x)`
    Swish,
    /// `x * clamp(x + 3, 0, 6) / 6`
    HardSwish,
    /// The hyperbolic tangent.
    Tanh,
    /// Value 0 is 1 for the approximation by tanh.
    Gelu,
    /// The absolute value.
    Abs,
    /// `-x`
    Negate,
    /// The exponential.
    Exp,
    /// The natural logarithm.
    Log,
    /// The square root.
    Sqrt,
    /// One over the square root.
    Rsqrt,
}

/// Its name in `vtcm compile`, such as `max_pool`. That is C's, in lower case and without `VTCM_OP_`.
impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(SnakeCase { to: f, has_begun: false }, "{self:?}")
    }
}

struct SnakeCase<'a, 'f> {
    to: &'a mut fmt::Formatter<'f>,
    has_begun: bool,
}

impl Write for SnakeCase<'_, '_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().try_for_each(|letter| {
            if core::mem::replace(&mut self.has_begun, true) && letter.is_ascii_uppercase() {
                self.to.write_char('_')?;
            }
            self.to.write_char(letter.to_ascii_lowercase().into())
        })
    }
}

//! Shape inference. Every input's shape is known, so each rule is plain arithmetic, in 64 bits and
//! checked. The values of short tensors are followed too, since models compute shapes from them.

mod arithmetic;
mod attention;
mod call;
mod generate;
mod image;
mod layers;
mod microsoft;
mod normalise;
mod reshape;
mod select;
mod signal;
mod window;

use anyhow::Result;
pub use arithmetic::function;
pub use call::{Call, Inferred, Unknown};

pub const MICROSOFT: &str = "com.microsoft";

/// Each output element comes from the same element of the first input. Other inputs are parameters.
#[rustfmt::skip]
const UNARY: &[&str] = &[
    "Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Bernoulli", "BitwiseNot",
    "Cast", "CastLike", "Ceil", "Celu", "Clip", "Cos", "Cosh", "DequantizeLinear", "Elu",
    "Erf", "Exp", "Floor", "Gelu", "HardSigmoid", "HardSwish", "Identity", "IsInf", "IsNaN",
    "LeakyRelu", "Log", "Mish", "Neg", "Not", "PRelu", "QuantizeLinear", "Reciprocal", "Relu",
    "Round", "Selu", "Shrink", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt",
    "Swish", "Tan", "Tanh", "ThresholdedRelu",
];
/// Element-wise over inputs that are broadcast together.
#[rustfmt::skip]
const BROADCASTING: &[&str] = &[
    "Add", "And", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "Equal", "Greater",
    "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Mean", "Min", "Mod", "Mul", "Or", "Pow", "Sub",
    "Sum", "Where", "Xor",
];
/// The elements keep their order.
const RESHAPES: &[&str] = &["Flatten", "Reshape", "Squeeze", "Unsqueeze"];
/// The output has the first input's shape, but each element depends on others.
#[rustfmt::skip]
const SAME_SHAPE: &[&str] = &[
    "CumSum", "GroupNormalization", "Hardmax", "LRN", "LpNormalization",
    "MeanVarianceNormalization", "ReverseSequence", "RotaryEmbedding", "Scatter", "ScatterElements",
    "ScatterND", "TensorScatter", "Trilu",
];

impl Call<'_> {
    /// The operator's type, if it is a standard one. Other domains may reuse the names.
    pub fn operator(&self) -> &str {
        if self.node.domain.is_empty() { &self.node.op_type } else { "" }
    }

    /// Whether its result is a constant once shapes are fixed.
    pub fn reads_only_shapes(&self) -> bool {
        matches!(self.operator(), "Shape" | "Size")
    }

    pub fn is_random(&self) -> bool {
        let operator = self.operator();
        operator.starts_with("Random") || matches!(operator, "Bernoulli" | "Multinomial")
    }

    /// How many of the leading inputs the first output could be written over.
    pub fn in_place_inputs(&self) -> usize {
        match self.operator() {
            "Where" => 3,
            // Once a row's maximum and sum are known, the rest is element-wise.
            "LogSoftmax" | "Softmax" => 1,
            // In training, it reads the whole input for its statistics.
            "BatchNormalization" => (self.node.output.len() == 1).into(),
            "Dropout" => 1,
            // A kernel may add more than two inputs in several passes over the output.
            operator if BROADCASTING.contains(&operator) && self.inputs.len() <= 2 => 2,
            operator => (UNARY.contains(&operator) || RESHAPES.contains(&operator)).into(),
        }
    }

    pub fn infer(&self) -> Result<Inferred> {
        match self.operator() {
            "" if self.node.domain == MICROSOFT => microsoft::infer(self),
            operator if UNARY.contains(&operator) => arithmetic::unary(self),
            operator if BROADCASTING.contains(&operator) => arithmetic::broadcasting(self),
            operator if operator.starts_with("Reduce") => arithmetic::reduce(self),
            "ArgMax" | "ArgMin" => arithmetic::arg_extreme(self),

            "Pad" => image::pad(self),
            "Resize" | "Upsample" => image::resize(self),
            "Gemm" | "MatMul" => layers::mat_mul(self),

            "BatchNormalization" | "InstanceNormalization" => normalise::by_channel(self),
            "LayerNormalization" | "RMSNormalization" => normalise::by_layer(self),
            "LogSoftmax" | "Softmax" => normalise::softmax(self),
            "Dropout" => normalise::dropout(self),

            "Flatten" => reshape::flatten(self),
            "Reshape" => reshape::reshape(self),
            "Squeeze" => reshape::squeeze(self),
            "Transpose" => reshape::transpose(self),
            "Unsqueeze" => reshape::unsqueeze(self),

            "Concat" => select::concat(self),
            "Gather" => select::gather(self),
            "Slice" => select::slice(self),
            "Split" => select::split(self),

            "Conv" | "DeformConv" => window::conv(self),
            "ConvTranspose" => window::conv_transpose(self),
            "AveragePool" | "LpPool" | "MaxPool" => window::pool(self),
            "GlobalAveragePool" | "GlobalLpPool" | "GlobalMaxPool" => window::global_pool(self),
            _ => self.infer_other(),
        }
    }

    /// The operators outside the graph's vocabulary.
    fn infer_other(&self) -> Result<Inferred> {
        let only = match self.operator() {
            "Attention" => return attention::standard(self).map(Into::into),
            "DynamicQuantizeLinear" => return layers::dynamic_quantize(self).map(Into::into),
            "GRU" | "LSTM" | "RNN" => return layers::recurrent(self, 2).map(Into::into),
            "NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss" => {
                return layers::loss(self).map(Into::into);
            }
            "TopK" => return select::top_k(self).map(Into::into),

            operator if SAME_SHAPE.contains(&operator) => self.result(self.shape(0)?.into()),

            "Constant" => generate::constant(self),
            "ConstantOfShape" => generate::constant_of_shape(self),
            "EyeLike" | "RandomNormalLike" | "RandomUniformLike" => generate::like(self),
            "Multinomial" => generate::multinomial(self),
            "OneHot" => generate::one_hot(self),
            "RandomNormal" | "RandomUniform" => generate::random(self),
            "Range" => generate::range(self),
            "Shape" => generate::shape(self),
            "Size" => generate::size(self),

            "AffineGrid" => image::affine_grid(self),
            "CenterCropPad" => image::center_crop_pad(self),
            "Col2Im" => image::col2im(self),
            "GridSample" => image::grid_sample(self),
            "MaxRoiPool" | "RoiAlign" => image::regions(self),
            "MaxUnpool" => window::max_unpool(self),

            "Det" => layers::determinant(self),
            "Einsum" => layers::einsum(self),

            "DepthToSpace" | "SpaceToDepth" => reshape::depth_and_space(self),
            "Expand" => reshape::expand(self),
            "Tile" => reshape::tile(self),
            "GatherElements" => self.result(self.shape(1)?.into()),
            "GatherND" => select::gather_nd(self),

            "BlackmanWindow" | "HammingWindow" | "HannWindow" => signal::window(self),
            "DFT" => signal::dft(self),
            "MelWeightMatrix" => signal::mel_weights(self),
            "STFT" => signal::stft(self),

            "Compress" | "NonMaxSuppression" | "NonZero" | "Unique" => {
                self.input(0)?;
                Err(Unknown::DependsOnData(self.node.input[0].clone()).into())
            }
            _ => Err(Unknown::NoRule.into()),
        };
        only.map(Into::into)
    }
}

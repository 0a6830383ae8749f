//! Shape inference. Every input's shape is known, so each rule is plain arithmetic, in 64 bits and
//! checked. The values of short tensors are followed too, since models compute shapes from them.

mod arithmetic;
mod call;
mod generate;
mod layers;
mod reshape;
mod select;
mod window;

use anyhow::Result;
pub use call::{Call, Unknown};

use super::value::{DataType, Value};

/// Each output element comes from the same element of the first input. Other inputs are parameters.
#[rustfmt::skip]
const UNARY: &[&str] = &[
    "Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "BatchNormalization", "BitwiseNot",
    "Cast", "CastLike", "Ceil", "Celu", "Clip", "Cos", "Cosh", "DequantizeLinear", "Dropout", "Elu",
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
    "CumSum", "GroupNormalization", "Hardmax", "InstanceNormalization", "LRN", "LogSoftmax",
    "LpNormalization", "MeanVarianceNormalization", "RMSNormalization", "ReverseSequence",
    "RotaryEmbedding", "Scatter", "ScatterElements", "ScatterND", "Softmax", "Trilu",
];

impl Call<'_> {
    /// The operator's type, if it is a standard one. Other domains may reuse the names.
    fn operator(&self) -> &str {
        if ["", "ai.onnx"].contains(&&*self.node.domain) { &self.node.op_type } else { "" }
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
    pub fn element_wise_inputs(&self) -> usize {
        match self.operator() {
            "Where" => 3,
            // Once a row's maximum and sum are known, the rest is element-wise.
            "LogSoftmax" | "Softmax" => 1,
            // In training, it reads the whole input for its statistics.
            "BatchNormalization" if self.node.output.len() > 1 => 0,
            // A kernel may add more than two inputs in several passes over the output.
            operator if BROADCASTING.contains(&operator) && self.inputs.len() <= 2 => 2,
            operator => (UNARY.contains(&operator) || RESHAPES.contains(&operator)).into(),
        }
    }

    /// The leading outputs, which may be fewer than the node has.
    pub fn outputs(&self) -> Result<Vec<Value>> {
        let only = match self.operator() {
            "Dropout" => return layers::dropout(self),
            "DynamicQuantizeLinear" => return layers::dynamic_quantize(self),
            "LayerNormalization" => return layers::layer_normalization(self),
            "GRU" | "LSTM" | "RNN" => return layers::recurrent(self),
            "Split" => return select::split(self),
            "TopK" => return select::top_k(self),
            "AveragePool" | "LpPool" | "MaxPool" => return window::pool(self),

            operator if UNARY.contains(&operator) => arithmetic::unary(self),
            operator if BROADCASTING.contains(&operator) => arithmetic::broadcasting(self),
            operator if SAME_SHAPE.contains(&operator) => self.like_first(self.shape(0)?.into()),
            operator if operator.starts_with("Reduce") => arithmetic::reduce(self),
            "ArgMax" | "ArgMin" => arithmetic::arg_extreme(self),

            "Constant" => generate::constant(self),
            "ConstantOfShape" => generate::constant_of_shape(self),
            "OneHot" => generate::one_hot(self),
            "Range" => generate::range(self),
            "Shape" => generate::shape(self),
            "Size" => generate::size(self),

            "Einsum" => layers::einsum(self),
            "Gemm" => layers::gemm(self),
            "MatMul" => layers::mat_mul(self, 1, self.input(0)?.data_type),
            "MatMulInteger" => layers::mat_mul(self, 1, DataType::INT32),
            "QLinearMatMul" => layers::mat_mul(self, 3, self.input(7)?.data_type),

            "DepthToSpace" | "SpaceToDepth" => reshape::depth_and_space(self),
            "Expand" => reshape::expand(self),
            "Flatten" => reshape::flatten(self),
            "Reshape" => reshape::reshape(self),
            "Squeeze" => reshape::squeeze(self),
            "Tile" => reshape::tile(self),
            "Transpose" => reshape::transpose(self),
            "Unsqueeze" => reshape::unsqueeze(self),

            "Concat" => select::concat(self),
            "Gather" => select::gather(self),
            "GatherElements" => self.like_first(self.shape(1)?.into()),
            "GatherND" => select::gather_nd(self),
            "Slice" => select::slice(self),

            "Conv" => window::conv(self, 1, self.input(0)?.data_type),
            "ConvInteger" => window::conv(self, 1, DataType::INT32),
            "QLinearConv" => window::conv(self, 3, self.input(7)?.data_type),
            "ConvTranspose" => window::conv_transpose(self),
            "GlobalAveragePool" | "GlobalLpPool" | "GlobalMaxPool" => window::global_pool(self),
            "Pad" => window::pad(self),
            "Resize" | "Upsample" => window::resize(self),

            "Compress" | "NonMaxSuppression" | "NonZero" | "Unique" => {
                self.input(0)?;
                Err(Unknown::DependsOnData(self.node.input[0].clone()).into())
            }
            _ => Err(Unknown::NoRule.into()),
        };
        Ok(vec![only?])
    }
}

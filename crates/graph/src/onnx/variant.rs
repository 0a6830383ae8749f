//! Quantised and fused operators that are a standard one under another name.

use super::infer::{self, MICROSOFT};
use super::proto::{Attribute, Node};
use super::value;
use crate::graph::{Element, Function};

/// How a node differs from the standard operator that it was rewritten as.
#[derive(Default)]
pub struct Variant {
    /// The inputs that the standard operator lacks: scales and zero points. One that is left out
    /// keeps its place, which is all that tells whose zero point another is.
    pub parameters: Vec<String>,
    /// For each operand, the scale and the zero point that it is quantised by.
    pub operands: Vec<Option<Scale>>,
    pub result: Output,
    pub activation: Option<Function>,
}

impl Variant {
    /// Whether its elements differ from those that the standard operator would give.
    pub fn changes_values(&self) -> bool {
        self.activation.is_some() || !self.parameters.is_empty()
    }
}

/// The names of a scale and of its zero point, which is empty if it is left out.
pub type Scale = [String; 2];

#[derive(Default)]
pub enum Output {
    #[default]
    Standard,
    Of(Element),
    /// The type of this tensor.
    Like(String),
    Quantised(Scale),
}

/// Where an operand is among the node's inputs, and where its scale and its zero point are.
type Place = (usize, Option<[usize; 2]>);

/// An operand that is followed by its scale and its zero point.
const fn scaled(at: usize) -> Place {
    (at, Some([at + 1, at + 2]))
}

const fn plain(at: usize) -> Place {
    (at, None)
}

/// Rewrites `node` as a standard operator, if it is one. The standard domain becomes empty.
pub fn standardise(node: &mut Node) -> Variant {
    if node.domain == "ai.onnx" {
        node.domain.clear();
    }
    let name = |at: usize| node.input.get(at).cloned().unwrap_or_default();
    let quantised = |at: usize| Output::Quantised([name(at), name(at + 1)]);
    let (one, two) = (|| vec![scaled(0)], || vec![scaled(0), scaled(3)]);
    let all = || Vec::from_iter((0..node.input.len()).map(plain));
    let mut activation = None;
    let (standard, places, result) = match (&*node.domain, &*node.op_type) {
        ("" | MICROSOFT, "QLinearConv") => {
            ("Conv", vec![scaled(0), scaled(3), plain(8)], quantised(6))
        }
        ("", "QLinearMatMul") => ("MatMul", two(), quantised(6)),
        ("", "ConvInteger") => ("Conv", vec![plain(0), plain(1)], Output::Of(value::INT32)),
        ("", "MatMulInteger") | (MICROSOFT, "MatMulInteger16") => {
            ("MatMul", vec![plain(0), plain(1)], Output::Of(value::INT32))
        }
        // ONNX Runtime puts this one in the standard domain.
        ("", "SimplifiedLayerNormalization") => ("RMSNormalization", all(), Output::Standard),
        (domain, _) if domain != MICROSOFT => return Variant::default(),

        (_, "QLinearAdd") => ("Add", two(), quantised(6)),
        (_, "QLinearMul") => ("Mul", two(), quantised(6)),
        (_, "QLinearAveragePool") => ("AveragePool", one(), quantised(3)),
        (_, "QLinearGlobalAveragePool") => ("GlobalAveragePool", one(), quantised(3)),
        (_, "QLinearLeakyRelu") => ("LeakyRelu", one(), quantised(3)),
        (_, "QLinearReduceMean") => ("ReduceMean", one(), quantised(3)),
        (_, "QLinearSigmoid") => ("Sigmoid", one(), quantised(3)),
        (_, "QLinearSoftmax") => ("Softmax", one(), quantised(3)),
        (_, "QLinearWhere") => ("Where", vec![plain(0), scaled(1), scaled(4)], quantised(7)),
        (_, "QLinearConcat") => {
            ("Concat", (2..node.input.len()).step_by(3).map(scaled).collect(), quantised(0))
        }
        (_, "QGemm") => {
            let result = if name(7).is_empty() { Output::Of(value::FLOAT) } else { quantised(7) };
            ("Gemm", vec![scaled(0), scaled(3), plain(6)], result)
        }
        (_, "DynamicQuantizeMatMul") => {
            ("MatMul", vec![plain(0), scaled(1), plain(4)], Output::Standard)
        }
        (_, "MatMulIntegerToFloat") => {
            ("MatMul", vec![(0, Some([2, 4])), (1, Some([3, 5])), plain(6)], Output::Like(name(2)))
        }

        (_, other) => {
            let gelu = Some(Function::Gelu { by_tanh: other != "BiasGelu" });
            let standard;
            (standard, activation) = match other {
                "DequantizeLinear" => ("DequantizeLinear", None),
                "QuantizeLinear" => ("QuantizeLinear", None),
                "BiasAdd" => ("Sum", None),
                "FastGelu" if name(1).is_empty() => ("Gelu", None),
                "BiasGelu" | "FastGelu" => ("Add", gelu),
                "Gelu" => ("Gelu", None),
                "QuickGelu" => ("Swish", None),
                "GemmFastGelu" => ("MatMul", gelu),
                "FusedConv" => ("Conv", fused_activation(node)),
                "FusedGemm" => ("Gemm", fused_activation(node)),
                "FusedMatMul" | "TransposeMatMul" => ("MatMul", None),
                "NhwcMaxPool" => ("MaxPool", None),
                _ => return Variant::default(),
            };
            (standard, all(), Output::Standard)
        }
    };

    let operands = places.iter().map(|(_, scale)| scale.map(|scale| scale.map(name))).collect();
    let mut rest = Vec::from_iter(node.input.drain(..).map(Some));
    let take = |&(at, _): &Place| rest.get_mut(at).and_then(Option::take).unwrap_or_default();
    node.input = places.iter().map(take).collect();
    let parameters = rest.into_iter().flatten().collect();
    node.attribute.extend(implied_attribute(&node.op_type));
    (node.domain, node.op_type) = (String::new(), standard.into());
    Variant { parameters, operands, result, activation }
}

/// What the standard operator must be told. It comes last, so the node's own attribute wins.
fn implied_attribute(operator: &str) -> Option<Attribute> {
    let named = |name: &str| Attribute { name: name.into(), ..Attribute::default() };
    match operator {
        "FastGelu" => Some(Attribute { s: "tanh".into(), ..named("approximate") }),
        "NhwcMaxPool" => Some(Attribute { i: 1, ..named("channels_last") }),
        "QuickGelu" => Some(Attribute { f: 1.702, ..named("alpha") }),
        _ => None,
    }
}

fn fused_activation(node: &Node) -> Option<Function> {
    let attribute = |name: &str| node.attribute.iter().find(|attribute| attribute.name == name);
    let listed = |at: usize| attribute("activation_params")?.floats.get(at).copied();
    let setting = |at, name| listed(at).or_else(|| Some(attribute(name)?.f));
    let name = String::from_utf8_lossy(&attribute("activation")?.s);
    Some(infer::function(&name, [setting(0, "activation_alpha"), setting(1, "activation_beta")]))
}

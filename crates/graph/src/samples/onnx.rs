//! Builds ONNX files from lines of text.

use prost::Message;
use prost::bytes::Bytes;

use crate::onnx::proto::{
    Attribute, Dimension, Graph, Model, Node, OperatorSet, Shape, Tensor, TensorType, Type,
    ValueInfo,
};

const FLOAT: i32 = 1;
const UINT8: i32 = 2;
const INT64: i32 = 7;

/// An ONNX model. Inputs and weights are 32-bit floats, unless they are said to be bytes.
#[derive(Debug, Default)]
pub struct Onnx(Graph);

impl Onnx {
    /// Adds an input, with a shape such as `batch,3,?,224`.
    pub fn input(mut self, name: &str, shape: &str) -> Self {
        self.0.input.push(info(name, Some(shape)));
        self
    }

    /// Adds an input of unsigned bytes.
    pub fn byte_input(mut self, name: &str, shape: &str) -> Self {
        self.0.input.push(typed_info(name, UINT8, Some(shape)));
        self
    }

    /// Declares the shape of a computed tensor.
    pub fn declare(mut self, name: &str, shape: &str) -> Self {
        self.0.value_info.push(encode(&info(name, Some(shape))));
        self
    }

    /// Makes a tensor an output.
    pub fn output(mut self, name: &str) -> Self {
        self.0.output.push(encode(&info(name, None)));
        self
    }

    /// Adds a weight whose data is not in the file.
    pub fn weight(self, name: &str, dims: &[i64]) -> Self {
        self.constant(name, FLOAT, dims.into(), Vec::new())
    }

    /// Adds a constant of unsigned bytes, all of which are `value`.
    pub fn bytes(self, name: &str, dims: &[i64], value: u8) -> Self {
        self.constant(name, UINT8, dims.into(), vec![value; dims.iter().product::<i64>() as usize])
    }

    /// Adds a constant list of integers.
    pub fn integers(self, name: &str, values: &[i64]) -> Self {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.constant(name, INT64, vec![values.len() as i64], bytes)
    }

    /// Adds a constant list of floats.
    pub fn floats(self, name: &str, values: &[f32]) -> Self {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.constant(name, FLOAT, vec![values.len() as i64], bytes)
    }

    /// Adds a node such as `y = Conv x w strides=2,2 auto_pad=SAME_UPPER`. An operand `_` is left
    /// out, and a type may have a domain, as `com.microsoft.Gelu` has.
    pub fn node(self, line: &str) -> Self {
        self.node_with(line, Vec::new())
    }

    /// Adds a node such as `y = If condition`, with its two branches.
    pub fn branches(self, line: &str, then: Self, otherwise: Self) -> Self {
        let branch = |(name, Self(graph)): (&str, Self)| Attribute {
            name: name.into(),
            g: Some(encode(&graph)),
            ..Attribute::default()
        };
        self.node_with(line, [("then_branch", then), ("else_branch", otherwise)].map(branch).into())
    }

    fn node_with(mut self, line: &str, attributes: Vec<Attribute>) -> Self {
        let (outputs, call) = line.split_once(" = ").expect("a node has outputs");
        let mut words = call.split(' ');
        let name = words.next().unwrap_or_default();
        let (domain, op_type) = name.rsplit_once('.').unwrap_or(("", name));
        let mut node = Node {
            output: outputs.split(' ').map(Into::into).collect(),
            op_type: op_type.into(),
            domain: domain.into(),
            attribute: attributes,
            ..Node::default()
        };
        for word in words {
            match word.split_once('=') {
                Some((name, text)) => node.attribute.push(attribute(name, text)),
                None => node.input.push(if word == "_" { "" } else { word }.into()),
            }
        }
        self.0.node.push(encode(&node));
        self
    }

    /// The file.
    pub fn encode(self) -> Vec<u8> {
        let opset_import = vec![OperatorSet { domain: String::new(), version: 18 }];
        Model { ir_version: 8, graph: Some(self.0), opset_import }.encode_to_vec()
    }

    fn constant(mut self, name: &str, data_type: i32, dims: Vec<i64>, bytes: Vec<u8>) -> Self {
        let (name, raw_data) = (name.into(), bytes.into());
        let tensor = Tensor { name, data_type, dims, raw_data, ..Tensor::default() };
        self.0.initializer.push(encode(&tensor));
        self
    }
}

fn encode(message: &impl Message) -> Bytes {
    message.encode_to_vec().into()
}

/// The text goes into every field that can hold it.
fn attribute(name: &str, text: &str) -> Attribute {
    let ints: Vec<i64> = text.split(',').filter_map(|number| number.parse().ok()).collect();
    let floats: Vec<f32> = text.split(',').filter_map(|number| number.parse().ok()).collect();
    Attribute {
        name: name.into(),
        r#type: if floats.is_empty() { Attribute::STRING } else { Attribute::FLOATS },
        f: floats.first().copied().unwrap_or(0.0),
        floats,
        i: ints.first().copied().unwrap_or(0),
        ints,
        s: text.to_owned().into(),
        ..Attribute::default()
    }
}

fn info(name: &str, shape: Option<&str>) -> ValueInfo {
    typed_info(name, FLOAT, shape)
}

fn typed_info(name: &str, elem_type: i32, shape: Option<&str>) -> ValueInfo {
    let dimension = |text: &str| match text.parse() {
        Ok(size) => Dimension { dim_value: Some(size), dim_param: String::new() },
        Err(_) => Dimension { dim_value: None, dim_param: text.into() },
    };
    let shape =
        shape.map(|shape| Shape { dim: shape.split_terminator(',').map(dimension).collect() });
    let tensor_type = Some(TensorType { elem_type, shape });
    ValueInfo { name: name.into(), r#type: Some(Type { tensor_type }) }
}

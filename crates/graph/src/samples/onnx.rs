//! Builds ONNX files from lines of text.

use prost::Message;

use crate::onnx::proto::{
    Attribute, Dimension, Graph, Model, Node, OperatorSet, Shape, Tensor, TensorType, Type,
    ValueInfo,
};

const FLOAT: i32 = 1;
const INT64: i32 = 7;

/// An ONNX model whose inputs and weights are 32-bit floats.
#[derive(Debug, Default)]
pub struct Onnx(Graph);

impl Onnx {
    /// Adds an input, with a shape such as `batch,3,?,224`.
    pub fn input(mut self, name: &str, shape: &str) -> Self {
        self.0.input.push(info(name, Some(shape)));
        self
    }

    /// Declares the shape of a computed tensor.
    pub fn declare(mut self, name: &str, shape: &str) -> Self {
        self.0.value_info.push(info(name, Some(shape)));
        self
    }

    /// Makes a tensor an output.
    pub fn output(mut self, name: &str) -> Self {
        self.0.output.push(info(name, None));
        self
    }

    /// Adds a weight whose data is not in the file.
    pub fn weight(self, name: &str, dims: &[i64]) -> Self {
        self.constant(name, FLOAT, dims.into(), Vec::new())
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
    /// out, and an attribute `{}` is a subgraph.
    pub fn node(mut self, line: &str) -> Self {
        let (outputs, call) = line.split_once(" = ").expect("a node has outputs");
        let mut words = call.split(' ');
        let mut node = Node {
            output: outputs.split(' ').map(Into::into).collect(),
            op_type: words.next().unwrap_or_default().into(),
            ..Node::default()
        };
        for word in words {
            match word.split_once('=') {
                Some((name, text)) => node.attribute.push(attribute(name, text)),
                None => node.input.push(if word == "_" { "" } else { word }.into()),
            }
        }
        self.0.node.push(node);
        self
    }

    /// The file.
    pub fn encode(self) -> Vec<u8> {
        let opset_import = vec![OperatorSet { domain: String::new(), version: 18 }];
        Model { graph: Some(self.0), opset_import }.encode_to_vec()
    }

    fn constant(mut self, name: &str, data_type: i32, dims: Vec<i64>, bytes: Vec<u8>) -> Self {
        let (name, raw_data) = (name.into(), bytes.into());
        self.0.initializer.push(Tensor { name, data_type, dims, raw_data, ..Tensor::default() });
        self
    }
}

fn attribute(name: &str, text: &str) -> Attribute {
    let ints: Vec<i64> = text.split(',').filter_map(|number| number.parse().ok()).collect();
    Attribute {
        name: name.into(),
        i: ints.first().copied().unwrap_or(0),
        ints,
        s: text.to_owned().into(),
        g: (text == "{}").then(Default::default),
        ..Attribute::default()
    }
}

fn info(name: &str, shape: Option<&str>) -> ValueInfo {
    let dimension = |text: &str| match text.parse() {
        Ok(size) => Dimension { dim_value: Some(size), dim_param: String::new() },
        Err(_) => Dimension { dim_value: None, dim_param: text.into() },
    };
    let shape =
        shape.map(|shape| Shape { dim: shape.split_terminator(',').map(dimension).collect() });
    let tensor_type = Some(TensorType { elem_type: FLOAT, shape });
    ValueInfo { name: name.into(), r#type: Some(Type { tensor_type }) }
}

//! The ONNX reader: decodes the graph, and works out each tensor's shape in the file's order.

mod census;
mod declared;
mod infer;
pub mod proto;
mod value;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use prost::Message;
use prost::bytes::Bytes;
use vtcm_trace::MAX_TENSORS;

use crate::Options;
use crate::graph::{self, Graph, Operator, Origin, Tensor};
use declared::Dimensions;
use infer::Call;
use proto::{Node, ValueInfo};
use value::Value;

/// Constants count here, though most never become rows.
const MOST_TENSORS: usize = 2 * MAX_TENSORS;

pub fn read(file: Bytes, options: &Options) -> Result<Graph> {
    ensure!(!crate::tflite::is_tflite(&file), "this is a TFLite model: name it .tflite");
    census::check(&file)?;
    let model = proto::Model::decode(file).context("this is not an ONNX model")?;
    // The operator sets follow the graph, so a file that was cut at the graph's end has none.
    let Some(source) = model.graph.as_ref().filter(|_| !model.opset_import.is_empty()) else {
        bail!("this is not an ONNX model, or it is cut short: it has no graph or no operator set");
    };

    // Old files list their weights among the inputs.
    let weights: HashSet<_> = source.initializer.iter().map(|tensor| &tensor.name).collect();
    let inputs: Vec<_> = source.input.iter().filter(|it| !weights.contains(&it.name)).collect();
    let declared: Vec<_> = source.value_info.iter().chain(&source.output).collect();
    let mut reader = Reader {
        graph: Graph::default(),
        values: Vec::new(),
        indices: HashMap::new(),
        dimensions: Dimensions::new(&inputs, &declared, options)?,
        needed: (source.node.iter().flat_map(|node| &node.input))
            .chain(source.output.iter().map(|output| &output.name))
            .collect(),
        declared: declared.iter().map(|info| (&*info.name, *info)).collect(),
    };
    for (input, value) in inputs.iter().zip(reader.dimensions.inputs(&inputs, options)?) {
        reader.define(&input.name, value, Origin::Input)?;
    }
    for tensor in &source.initializer {
        let value = Value::of_tensor(tensor).with_context(|| format!("{:?}", tensor.name))?;
        reader.define(&tensor.name, value, Origin::Constant)?;
    }
    for node in &source.node {
        let context = || format!("the {} operator {:?}", node.op_type.escape_debug(), name(node));
        graph::check_name(name(node))?;
        reader.add(node).with_context(context)?;
    }
    let outputs = source.output.iter().map(|output| reader.index(&output.name));
    reader.graph.outputs = outputs.collect::<Result<_>>().context("the model's outputs")?;
    Ok(reader.graph)
}

struct Reader<'a> {
    graph: Graph,
    /// One for each of the graph's tensors.
    values: Vec<Value>,
    indices: HashMap<&'a str, usize>,
    dimensions: Dimensions<'a>,
    /// The names that an operator reads or the model returns.
    needed: HashSet<&'a String>,
    declared: HashMap<&'a str, &'a ValueInfo>,
}

impl<'a> Reader<'a> {
    fn define(&mut self, name: &'a str, value: Value, origin: Origin) -> Result<usize> {
        graph::check_name(name)?;
        let index = self.values.len();
        ensure!(index < MOST_TENSORS, "the limit is {MOST_TENSORS} tensors, constants included");
        ensure!(self.indices.insert(name, index).is_none(), "{name:?} is defined twice");
        let (elements, element) = (value.elements(), value.data_type.element());
        self.graph.tensors.push(Tensor { name: name.into(), elements, element, origin });
        self.values.push(value);
        Ok(index)
    }

    fn index(&self, name: &str) -> Result<usize> {
        self.indices.get(name).copied().with_context(|| {
            format!("no input, weight or earlier operator gives {name:?}: is the graph sorted?")
        })
    }

    fn add(&mut self, node: &'a Node) -> Result<()> {
        ensure!(
            node.attribute.iter().all(|attribute| attribute.g.is_none()),
            "control flow has no fixed order of steps: export the model with it unrolled, or plan \
             each branch as a model"
        );
        // An empty name is an optional operand that is left out.
        let operand = |name: &String| (!name.is_empty()).then(|| self.index(name)).transpose();
        let operands = node.input.iter().map(operand).collect::<Result<Vec<_>>>()?;
        let values = operands.iter().map(|index| index.map(|index| &self.values[index])).collect();
        let call = Call { node, inputs: values };
        let (mut inferred, failure) = match call.outputs() {
            Ok(values) => (values.into_iter(), None),
            Err(cause) => (Vec::new().into_iter(), Some(cause)),
        };

        let inputs: Vec<usize> = operands.iter().flatten().copied().collect();
        let is_constant = |&index: &usize| self.graph.tensors[index].origin == Origin::Constant;
        let folds =
            call.reads_only_shapes() || (!call.is_random() && inputs.iter().all(is_constant));
        let element_wise =
            operands.iter().take(call.element_wise_inputs()).flatten().copied().collect();

        let mut outputs = Vec::new();
        for name in &node.output {
            let value = inferred.next();
            // Old exporters name a dropout's mask, which no runtime writes unless it is needed.
            let is_mask = node.op_type == "Dropout" && !outputs.is_empty();
            if name.is_empty() || (is_mask && !self.needed.contains(name)) {
                continue;
            }
            // A declared shape may be stale, so it serves only where there is no rule to apply.
            let has_no_rule = failure.as_ref().is_none_or(|cause| cause.is::<infer::Unknown>());
            let declared =
                || self.dimensions.value(self.declared.get(&**name).filter(|_| has_no_rule)?);
            let Some(value) = value.or_else(declared) else {
                let cause = failure.unwrap_or_else(|| infer::Unknown::NoRule.into());
                return Err(cause.context(format!("the shape of {name:?} is unknown")));
            };
            let origin = if folds { Origin::Constant } else { Origin::Computed };
            outputs.push(self.define(name, value, origin)?);
        }
        if !folds {
            let name = name(node).into();
            self.graph.operators.push(Operator { name, inputs, outputs, element_wise });
        }
        Ok(())
    }
}

/// A node with no name goes by its first output's.
fn name(node: &Node) -> &str {
    node.output.first().filter(|_| node.name.is_empty()).unwrap_or(&node.name)
}

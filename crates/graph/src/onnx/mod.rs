//! The ONNX reader: decodes the graph, and works out each tensor's shape in the file's order.

mod census;
mod declared;
mod fold;
mod infer;
mod node;
pub mod proto;
mod quantisation;
mod raw;
mod value;
mod variant;

use std::collections::{HashMap, HashSet};
use std::mem;

use anyhow::{Context, Result, bail, ensure};
use prost::Message;
use prost::bytes::Bytes;
use vtcm_trace::MAX_TENSORS;

use crate::graph::{self, Data, Graph, Origin, Tensor};
use crate::{MAX_ENTRIES, Options};
use declared::{Declared, Dimensions};
use proto::{Node, ValueInfo};
use value::Value;

/// Whether a file starts as writers of ONNX start one: with field 1, the version of the format.
pub fn is_onnx(file: &[u8]) -> bool {
    matches!(file, [0x08, 1..0x20, ..])
}

pub fn read(file: Bytes, options: &Options) -> Result<Graph> {
    ensure!(!crate::tflite::is_tflite(&file), "this is a TFLite model: name it .tflite");
    census::check(&file)?;
    let model = proto::Model::decode(file.clone()).context("this is not an ONNX model")?;
    // The operator sets follow the graph, so a file that was cut at the graph's end has none.
    let Some(mut source) = model.graph.filter(|_| !model.opset_import.is_empty()) else {
        bail!("this is not an ONNX model, or it is cut short: it has no graph or no operator set");
    };
    let standard = model.opset_import.iter().find(|set| ["", "ai.onnx"].contains(&&*set.domain));

    // Old files list their weights among the inputs.
    let weights = source.initializer.iter().map(|it| Ok(decode::<proto::Tensor>(it)?.name));
    let weights: HashSet<_> = weights.collect::<Result<_>>()?;
    let mut inputs = mem::take(&mut source.input);
    inputs.retain(|input| !weights.contains(&input.name));
    drop(weights);
    let dimensions = Dimensions::new(&inputs, &source, options)?;
    let values = dimensions.inputs(&inputs, options)?;

    let mut reader = Reader {
        graph: Graph { file, ..Graph::default() },
        version: standard.map_or(i64::MAX, |set| set.version),
        scopes: vec![HashMap::new()],
        declared: Declared::new(dimensions),
        trusted: Vec::new(),
        dequantised: HashMap::new(),
    };
    // Lists that grow by doubling would take up to twice the memory.
    reader.graph.operators.reserve_exact(source.node.len().min(MAX_TENSORS));
    let tensors = inputs.len() + source.initializer.len() + source.node.len();
    reader.graph.tensors.reserve_exact(tensors.min(MAX_ENTRIES));
    for (input, value) in inputs.into_iter().zip(values) {
        let index = reader.define(input.name, value, Origin::Input)?;
        reader.graph.inputs.push(index);
    }
    reader.graph.outputs = reader.add_graph(source)?;
    Ok(reader.finish(options))
}

fn decode<T: Message + Default>(bytes: &Bytes) -> Result<T> {
    T::decode(bytes.clone()).ok().context(census::DAMAGED)
}

struct Reader {
    graph: Graph,
    /// Of the standard operator set.
    version: i64,
    /// The tensor that each name stands for, in the main graph and in each open branch.
    scopes: Vec<HashMap<String, usize>>,
    declared: Declared,
    /// The tensors whose declared shape was taken with no rule to check it.
    trusted: Vec<usize>,
    /// For each constant that is made by dequantising, the quantised one.
    dequantised: HashMap<usize, usize>,
}

impl Reader {
    /// Adds the main graph or a branch, and returns its outputs.
    fn add_graph(&mut self, mut source: proto::Graph) -> Result<Vec<usize>> {
        self.declared.add(&mut source);
        for encoded in source.initializer {
            let tensor: proto::Tensor = decode(&encoded)?;
            self.add_constant(tensor.name.clone(), &tensor)?;
        }
        for encoded in source.node {
            let node: Node = decode(&encoded)?;
            // A node with no name goes by its first output's.
            let name = node.output.first().filter(|_| node.name.is_empty()).unwrap_or(&node.name);
            let type_name = match &*node.domain {
                "" | "ai.onnx" => node.op_type.clone(),
                domain => format!("{domain}.{}", node.op_type),
            };
            let name = name.clone();
            graph::check_name(&name).and(graph::check_name(&type_name))?;
            let added = match &*type_name {
                "If" => self.add_branch(node),
                _ => self.add_node(node, &name, &type_name),
            };
            added.with_context(|| format!("the {} operator {name:?}", type_name.escape_debug()))?;
        }
        let outputs = source.output.iter().map(|it| self.index(&decode::<ValueInfo>(it)?.name));
        outputs.collect::<Result<_>>().context("the graph's outputs")
    }

    /// Replaces an `If` with the branch that its condition chooses.
    fn add_branch(&mut self, node: Node) -> Result<()> {
        let condition = node.input.first().context("it has no condition")?;
        let name = match Value::of(&self.graph.tensors[self.index(condition)?]).data.as_deref() {
            Some([0.0]) => "else_branch",
            Some([_]) => "then_branch",
            _ => bail!(
                "its condition {condition:?} does not follow from shapes, and control flow has no \
                 fixed order of steps: plan each branch as a model"
            ),
        };
        let branch = node.attribute.iter().find(|it| it.name == name).and_then(|it| it.g.as_ref());
        let branch = decode(branch.with_context(|| format!("`{name}` is missing"))?)?;
        let first_inner = self.graph.tensors.len();
        self.scopes.push(HashMap::new());
        let results = self.add_graph(branch)?;
        self.scopes.pop();
        let (found, wanted) = (results.len(), node.output.len());
        ensure!(found == wanted, "`{name}` has {found} outputs, not {wanted}");
        for (name, index) in node.output.into_iter().zip(results).filter(|it| !it.0.is_empty()) {
            if index >= first_inner {
                self.graph.tensors[index].name.clone_from(&name);
            }
            self.bind(name, index)?;
        }
        Ok(())
    }

    fn add_constant(&mut self, name: String, tensor: &proto::Tensor) -> Result<()> {
        graph::check_name(&name)?;
        let (value, data) = value::locate(tensor).with_context(|| format!("{name:?}"))?;
        let index = self.define(name, value, Origin::Constant)?;
        self.graph.tensors[index].data = data;
        Ok(())
    }

    fn define(&mut self, name: String, value: Value, origin: Origin) -> Result<usize> {
        self.bind(name.clone(), self.graph.tensors.len())?;
        self.push(name, value, origin)
    }

    /// Adds a tensor that no name in the model stands for yet.
    fn push(&mut self, name: String, value: Value, origin: Origin) -> Result<usize> {
        let index = self.graph.tensors.len();
        graph::check_count(index + 1, "tensors, constants included")?;
        let Value { element, mut shape, data } = value;
        shape.shrink_to_fit();
        let data = data.map_or(Data::Absent, Data::Known);
        self.graph.tensors.push(Tensor { name, shape, element, quantisation: None, origin, data });
        Ok(index)
    }

    fn bind(&mut self, name: String, index: usize) -> Result<()> {
        graph::check_name(&name)?;
        let innermost = self.scopes.len() - 1;
        ensure!(!self.scopes[innermost].contains_key(&name), "{name:?} is defined twice");
        self.scopes[innermost].insert(name, index);
        Ok(())
    }

    fn index(&self, name: &str) -> Result<usize> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name)).copied().with_context(|| {
            format!("no input, weight or earlier operator gives {name:?}: is the graph sorted?")
        })
    }

    /// An empty name is an optional operand that is left out.
    fn optional(&self, name: &str) -> Result<Option<usize>> {
        (!name.is_empty()).then(|| self.index(name)).transpose()
    }

    fn finish(self, options: &Options) -> Graph {
        let Self { mut graph, trusted, dequantised, .. } = self;
        if let Some(&first) = trusted.first() {
            let (count, name) =
                (graph::counted(trusted.len(), "shape"), &graph.tensors[first].name);
            graph.notes.push(format!(
                "took {count} as declared, with no rule to check by, such as that of {name:?}: one \
                 that was saved for other input sizes is wrong"
            ));
        }
        drop_unread_masks(&mut graph);
        raw::restate(&mut graph);
        if !options.as_written {
            fold::fold(&mut graph, &dequantised);
        }
        graph.drop_unused_tensors();
        graph
    }
}

/// Old exporters name a dropout's mask, which no runtime writes unless it is needed.
fn drop_unread_masks(graph: &mut Graph) {
    let mut mentions = vec![0_usize; graph.tensors.len()];
    graph.references().for_each(|index| mentions[*index] += 1);
    for operator in graph.operators.iter_mut().filter(|it| it.type_name == "Dropout") {
        if operator.output(1).is_some_and(|mask| mentions[mask] == 1) {
            operator.outputs.truncate(1);
        }
    }
}

//! The TFLite reader: the first subgraph, and the state that `CALL_ONCE` sets up for it.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use prost::bytes::Bytes;

use super::batch::Batches;
use super::describe::Operands;
use super::names::BUILTIN;
use super::options::Settings;
use super::schema::{Field, model, operator, operator_code, subgraph};
use super::state::{Handles, Variables};
use super::tables::{Table, Tables};
use super::tensors::Buffers;
use crate::Options;
use crate::graph::{self, Attribute, Graph, Kind, Origin};

pub const FIX_SHAPES: &str = "convert the model again with fixed input shapes";
/// The code of an operator that is newer than this reader.
pub const UNKNOWN: &str = "an unknown operator";

/// An operator as the file has it.
pub struct Node {
    pub table: Table,
    /// The name of its builtin code, which is `CUSTOM` for a custom one.
    pub code: &'static str,
    /// That, or a custom operator's own name.
    pub type_name: String,
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<Option<usize>>,
    pub settings: Settings,
}

pub fn read(file: &Bytes, options: &Options) -> Result<Graph> {
    ensure!(super::is_tflite(file), "this is not a TFLite model: it lacks the mark \"TFL3\"");
    let mut tables = Tables::new(file);
    let root = tables.root()?;
    let subgraphs = tables.tables(root, model::SUBGRAPHS)?;
    let main = *subgraphs.first().context("the model has no subgraph")?;

    let buffers = Buffers::read(file, &mut tables, root)?;
    let (tensors, open_axes) = buffers.tensors(&mut tables, main)?;
    let mut ends = |field| -> Result<Vec<_>> {
        Ok(indices(&mut tables, main, field, tensors.len())?.into_iter().flatten().collect())
    };
    let (inputs, outputs) = (ends(subgraph::INPUTS)?, ends(subgraph::OUTPUTS)?);
    let mut graph = Graph { tensors, inputs, outputs, file: file.clone(), ..Graph::default() };
    check_flags(&graph, options)?;
    for &input in &graph.inputs {
        // A variable lasts from one run to the next even if the caller may write it too.
        if graph.tensors[input].origin != Origin::State {
            graph.tensors[input].origin = Origin::Input;
        }
    }

    let mut batches = Batches::default();
    if graph.inputs.iter().any(|&input| open_axes[input] == Some(0)) {
        batches.open.extend((0..open_axes.len()).filter(|&index| open_axes[index] == Some(0)));
        graph.notes.push("the batch is open, so it has the size that the file stores".into());
    }
    let reader = Reader {
        codes: tables.tables(root, model::OPERATOR_CODES)?,
        has_value: graph.tensors.iter().map(|it| it.origin != Origin::Computed).collect(),
        variables: Variables::default(),
        handles: Handles::new(),
        called_once: HashSet::new(),
        tables,
        buffers,
        subgraphs,
        graph,
        open_axes,
        batches,
    };
    reader.read_operators()
}

struct Reader<'a> {
    tables: Tables<'a>,
    buffers: Buffers<'a>,
    subgraphs: Vec<Table>,
    codes: Vec<Table>,
    graph: Graph,
    /// For each tensor of the first subgraph, the last axis that is open.
    open_axes: Vec<Option<usize>>,
    /// For each tensor, whether it has been written yet.
    has_value: Vec<bool>,
    batches: Batches,
    variables: Variables,
    handles: Handles,
    /// The subgraphs that `CALL_ONCE` runs.
    called_once: HashSet<usize>,
}

impl Reader<'_> {
    fn read_operators(mut self) -> Result<Graph> {
        let operators = self.tables.tables(self.subgraphs[0], subgraph::OPERATORS)?;
        for (index, table) in operators.into_iter().enumerate() {
            let node = self.node(table, self.open_axes.len());
            node.and_then(|node| self.add(node)).with_context(|| format!("operator {index}"))?;
        }
        let Self { mut graph, variables, subgraphs, called_once, .. } = self;
        variables.finish(&mut graph.tensors)?;
        if subgraphs.len() > 1 + called_once.len() {
            graph.notes.push(format!("only the first of {} subgraphs is planned", subgraphs.len()));
        }
        Ok(graph)
    }

    /// Reads an operator of a subgraph that has `count` tensors.
    fn node(&mut self, table: Table, count: usize) -> Result<Node> {
        let tables = &mut self.tables;
        let entry = self.codes.get(tables.index(table, operator::OPCODE_INDEX)?);
        let entry = *entry.context("its code is not in the model")?;
        let old = i8::from_le_bytes(tables.scalar(entry, operator_code::DEPRECATED_BUILTIN_CODE)?);
        let new = i32::from_le_bytes(tables.scalar(entry, operator_code::BUILTIN_CODE)?);
        let number = new.max(old.into());
        let (code, type_name) = match BUILTIN.get(number as usize) {
            Some(&code @ "CUSTOM") => (code, tables.string(entry, operator_code::CUSTOM_CODE)?),
            Some(&code) => (code, code.into()),
            None => (UNKNOWN, format!("BUILTIN_{number}")),
        };
        graph::check_name(&type_name)?;
        if let "CALL"
        | "IF"
        | "WHILE"
        | "STABLEHLO_CASE"
        | "STABLEHLO_COMPOSITE"
        | "STABLEHLO_WHILE" = code
        {
            bail!(
                "{code} is control flow, which has no fixed order of steps: convert the model with \
                 it unrolled, or plan each subgraph as a model"
            );
        }
        Ok(Node {
            table,
            code,
            type_name,
            inputs: indices(tables, table, operator::INPUTS, count)?,
            outputs: indices(tables, table, operator::OUTPUTS, count)?,
            settings: Settings::read(tables, table)?,
        })
    }

    fn add(&mut self, mut node: Node) -> Result<()> {
        match node.code {
            "CALL_ONCE" => return self.call_once(node.settings.int("init_subgraph_index")),
            "VAR_HANDLE" => {
                return self.variables.declare(&mut self.tables, &node, &mut self.handles);
            }
            "ASSIGN_VARIABLE" | "READ_VARIABLE" => {
                self.variables.access(&mut node, &self.handles, &mut self.graph.tensors)?;
                self.has_value.resize(self.graph.tensors.len(), true);
            }
            _ => {}
        }
        ensure!(
            !node.inputs.iter().flatten().any(|input| self.handles.contains_key(input)),
            "{:?} takes a variable's handle, so what it does to the state is unknown",
            node.type_name
        );
        if let ("UNIQUE" | "WHERE", Some(&Some(output))) = (node.code, node.outputs.first()) {
            bail!(
                "the shape of {:?} depends on the values that {} reads: cut the model before it",
                self.graph.tensors[output].name,
                node.code
            );
        }
        if self.mark_written(&node)? == Origin::Constant {
            return Ok(());
        }
        // Any open dimension but the batch is stored as a placeholder.
        for &index in node.inputs.iter().chain(&node.outputs).flatten() {
            if let Some(Some(axis)) = self.open_axes.get(index)
                && !self.batches.open.contains(&index)
            {
                bail!("axis {axis} of {:?} is open: {FIX_SHAPES}", self.graph.tensors[index].name);
            }
        }
        self.batches.resolve(&mut self.graph, &node)?;

        let mut operator = Operands { graph: &self.graph, node: &node }.describe();
        let elements = |index: Option<usize>| index.map(|it| self.graph.tensors[it].elements());
        ensure!(
            operator.kind != Kind::Reshape
                || elements(operator.input(0)) == elements(operator.output(0)),
            "{:?} has a placeholder for a shape: {FIX_SHAPES}",
            operator.name
        );
        if node.code == "CUSTOM" {
            let range = self.tables.vector(node.table, operator::CUSTOM_OPTIONS, 1)?;
            let options = Attribute::Text(self.graph.file.slice(range));
            operator.attributes.push(("custom_options".into(), options));
        }
        // Any number of operators may write one state, and each has a copy of its name.
        if operator.output(0).is_some_and(|it| self.graph.tensors[it].origin == Origin::State) {
            self.tables.count_text(operator.name.len())?;
        }
        self.graph.operators.push(operator);
        graph::check_count(self.graph.operators.len(), "operators")
    }

    /// Checks the order of reads and writes, and returns the origin of the node's results.
    fn mark_written(&mut self, node: &Node) -> Result<Origin> {
        let (tensors, inputs) = (&mut self.graph.tensors, || node.inputs.iter().flatten().copied());
        for input in inputs() {
            let tensor = &mut tensors[input];
            if !self.has_value[input] {
                // An empty constant has no data to tell it by.
                ensure!(tensor.elements() == 0, "{:?} is read before it is written", tensor.name);
                (tensor.origin, self.has_value[input]) = (Origin::Constant, true);
            }
        }
        let is_random = node.code.starts_with("RANDOM") || node.code == "MULTINOMIAL";
        let writes_state =
            node.outputs.iter().flatten().any(|&it| tensors[it].origin == Origin::State);
        let is_folded = !is_random
            && !writes_state
            && inputs().next().is_some()
            && inputs().all(|input| tensors[input].origin == Origin::Constant);
        let origin = if is_folded { Origin::Constant } else { Origin::Computed };
        for &output in node.outputs.iter().flatten() {
            let tensor = &mut tensors[output];
            if tensor.origin != Origin::State {
                ensure!(!self.has_value[output], "{:?} is written twice", tensor.name);
                (tensor.origin, self.has_value[output]) = (origin, true);
            }
        }
        Ok(origin)
    }

    /// Reads the values that variables start with. The subgraph runs before the first inference
    /// only, so it takes no step.
    fn call_once(&mut self, index: i64) -> Result<()> {
        let subgraph = self.subgraphs.get(index as usize).filter(|_| index > 0);
        let subgraph =
            *subgraph.with_context(|| format!("CALL_ONCE cannot run subgraph {index}"))?;
        if !self.called_once.insert(index as usize) {
            return Ok(());
        }
        let (tensors, _) = self.buffers.tensors(&mut self.tables, subgraph)?;
        let (mut handles, mut others) = (Handles::new(), 0);
        for table in self.tables.tables(subgraph, subgraph::OPERATORS)? {
            let node = self.node(table, tensors.len())?;
            match node.code {
                "VAR_HANDLE" => self.variables.declare(&mut self.tables, &node, &mut handles)?,
                "ASSIGN_VARIABLE" => self.variables.initialise(&node, &handles, &tensors)?,
                "CALL_ONCE" => bail!("the subgraph that CALL_ONCE runs has a CALL_ONCE of its own"),
                _ => others += 1,
            }
        }
        if others > 0 {
            let others = graph::counted(others, "operator");
            self.graph.notes.push(format!("left out {others} that CALL_ONCE runs to set up state"));
        }
        Ok(())
    }
}

/// The flags cannot change a stored shape, so they may only repeat it.
fn check_flags(graph: &Graph, options: &Options) -> Result<()> {
    ensure!(options.dims.is_empty(), "a TFLite model has no named dimensions: {FIX_SHAPES}");
    let inputs = || graph.inputs.iter().map(|&input| &graph.tensors[input]);
    for (name, given) in &options.shapes {
        let Some(input) = inputs().find(|input| input.name == *name) else {
            let names: Vec<_> = inputs().take(32).map(|input| &input.name).collect();
            bail!("--shape names {name:?}, but the model's inputs are {names:?}");
        };
        let stored = &input.shape;
        ensure!(
            given == stored,
            "the file has shapes only for {name:?} of {stored:?}: {FIX_SHAPES}"
        );
    }
    Ok(())
}

/// Reads a list of tensors, of `count` in all. An index of -1 is one that is left out.
fn indices(
    tables: &mut Tables<'_>,
    table: Table,
    field: Field,
    count: usize,
) -> Result<Vec<Option<usize>>> {
    let check = |index: i32| {
        let checked = usize::try_from(index).ok().filter(|&index| index < count);
        ensure!(checked.is_some() || index == -1, "it names tensor {index}, but there are {count}");
        Ok(checked)
    };
    tables.integers(table, field)?.into_iter().map(check).collect()
}

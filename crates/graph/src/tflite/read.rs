//! The TFLite reader. The file stores every tensor's shape, so nothing is inferred.

use anyhow::{Context, Result, bail, ensure};

use super::schema::{self, Behaviour, buffer, model, operator, operator_code, subgraph, tensor};
use super::tables::{Table, Tables};
use crate::Options;
use crate::graph::{self, Graph, Operator, Origin, Tensor};

const FIX_SHAPES: &str = "convert the model again with fixed input shapes";

/// A tensor's stored shape, and the axes that the model marks as open.
struct Shape {
    sizes: Vec<u64>,
    open: Vec<usize>,
}

pub fn read(file: &[u8], options: &Options) -> Result<Graph> {
    ensure!(super::is_tflite(file), "this is not a TFLite model: it lacks the mark \"TFL3\"");
    let mut tables = Tables::new(file);
    let root = tables.root()?;
    let subgraphs = tables.tables(root, model::SUBGRAPHS)?;
    let main = *subgraphs.first().context("the model has no subgraph")?;

    let has_data = buffers(&mut tables, root, file.len())?;
    let (mut graph, mut shapes) = (Graph::default(), Vec::new());
    for (index, table) in tables.tables(main, subgraph::TENSORS)?.into_iter().enumerate() {
        let read = read_tensor(&mut tables, table, &has_data);
        let (tensor, shape) = read.with_context(|| format!("tensor {index}"))?;
        graph.tensors.push(tensor);
        shapes.push(shape);
    }
    let count = shapes.len();
    graph.outputs = indices(&tables.integers(main, subgraph::OUTPUTS)?, count)?;
    let inputs = indices(&tables.integers(main, subgraph::INPUTS)?, count)?;
    check_flags(&graph, &shapes, &inputs, options)?;
    let has_open_batch = inputs.iter().any(|&input| shapes[input].open == [0]);
    for &input in &inputs {
        graph.tensors[input].origin = Origin::Input;
    }

    let behaviours = behaviours(&mut tables, root)?;
    let mut has_value =
        Vec::from_iter(graph.tensors.iter().map(|it| it.origin != Origin::Computed));
    for (index, table) in tables.tables(main, subgraph::OPERATORS)?.into_iter().enumerate() {
        let behaviour = behaviours.get(tables.index(table, operator::OPCODE_INDEX)?).copied();
        let inputs = tables.integers(table, operator::INPUTS)?;
        let outputs = tables.integers(table, operator::OUTPUTS)?;
        let added = behaviour.context("its code is not in the model").and_then(|behaviour| {
            add_operator(&mut graph, &mut has_value, behaviour, &inputs, &outputs)
        });
        added.with_context(|| format!("operator {index}"))?;
    }

    // An open batch is stored as the size that the interpreter runs by default. Any other open
    // dimension is stored as a placeholder.
    for &index in graph.operators.iter().flat_map(|it| it.inputs.iter().chain(&it.outputs)) {
        if let Some(axis) = shapes[index].open.iter().find(|&&axis| axis > 0 || !has_open_batch) {
            bail!("axis {axis} of {:?} is open: {FIX_SHAPES}", graph.tensors[index].name);
        }
    }
    if has_open_batch {
        graph.notes.push("the batch is open, so it has the size that the file stores".into());
    }
    if subgraphs.len() > 1 {
        graph.notes.push(format!("only the first of {} subgraphs is planned", subgraphs.len()));
    }
    Ok(graph)
}

/// Whether each buffer holds data. The data must be in the file, but is not read.
fn buffers(tables: &mut Tables<'_>, root: Table, file_len: usize) -> Result<Vec<bool>> {
    let buffers = tables.tables(root, model::BUFFERS)?;
    let has_data = |table| {
        let offset = u64::from_le_bytes(tables.scalar(table, buffer::OFFSET)?);
        let end = offset.saturating_add(u64::from_le_bytes(tables.scalar(table, buffer::SIZE)?));
        ensure!(offset <= 1 || end <= file_len as u64, "the file is cut short, before byte {end}");
        Ok(offset > 1 || !tables.bytes(table, buffer::DATA)?.is_empty())
    };
    buffers.into_iter().map(has_data).collect()
}

fn behaviours(tables: &mut Tables<'_>, root: Table) -> Result<Vec<Behaviour>> {
    let codes = tables.tables(root, model::OPERATOR_CODES)?;
    let behaviour = |table| {
        let old = i8::from_le_bytes(tables.scalar(table, operator_code::DEPRECATED_BUILTIN_CODE)?);
        let new = i32::from_le_bytes(tables.scalar(table, operator_code::BUILTIN_CODE)?);
        Ok(schema::behaviour(new.max(old.into())))
    };
    codes.into_iter().map(behaviour).collect()
}

fn read_tensor(
    tables: &mut Tables<'_>,
    table: Table,
    has_data: &[bool],
) -> Result<(Tensor, Shape)> {
    let name = tables.string(table, tensor::NAME)?;
    graph::check_name(&name)?;
    let stored = tables.integers(table, tensor::SHAPE)?;
    let sizes: Option<Vec<u64>> = stored.into_iter().map(|size| size.try_into().ok()).collect();
    let sizes = sizes.with_context(|| format!("the shape of {name:?} is open: {FIX_SHAPES}"))?;
    let signature = tables.integers(table, tensor::SHAPE_SIGNATURE)?;
    let open = (0..signature.len()).filter(|&axis| signature[axis] < 0).collect();

    let elements = graph::elements(&sizes)?;
    let is_stored = has_data.get(tables.index(table, tensor::BUFFER)?) == Some(&true)
        || tables.index(table, tensor::EXTERNAL_BUFFER)? != 0;
    let origin = match tables.scalar(table, tensor::IS_VARIABLE)? {
        [0] if is_stored => Origin::Constant,
        [0] => Origin::Computed,
        _ => Origin::Variable,
    };
    let [code] = tables.scalar(table, tensor::TYPE)?;
    Ok((Tensor { name, elements, element: schema::element(code), origin }, Shape { sizes, open }))
}

/// The flags cannot change a stored shape, so they may only repeat it.
fn check_flags(graph: &Graph, shapes: &[Shape], inputs: &[usize], options: &Options) -> Result<()> {
    ensure!(options.dims.is_empty(), "a TFLite model has no named dimensions: {FIX_SHAPES}");
    for (name, given) in &options.shapes {
        let Some(&input) = inputs.iter().find(|&&input| graph.tensors[input].name == *name) else {
            let names: Vec<_> = inputs.iter().take(32).map(|&at| &graph.tensors[at].name).collect();
            bail!("--shape names {name:?}, but the model's inputs are {names:?}");
        };
        let stored = &shapes[input].sizes;
        ensure!(
            given == stored,
            "the file has shapes only for {name:?} of {stored:?}: {FIX_SHAPES}"
        );
    }
    Ok(())
}

fn add_operator(
    graph: &mut Graph,
    has_value: &mut [bool],
    behaviour: Behaviour,
    operands: &[i32],
    outputs: &[i32],
) -> Result<()> {
    let count = graph.tensors.len();
    let (inputs, outputs) = (indices(operands, count)?, indices(outputs, count)?);
    // TFLite's operators have no names. Its tools show the first output's.
    let name =
        outputs.first().map_or_else(String::new, |&output| graph.tensors[output].name.clone());
    let leading = match behaviour {
        Behaviour::ControlFlow(operator) => bail!(
            "{operator} is control flow, which has no fixed order of steps: convert the model \
             with it unrolled, or plan each subgraph as a model"
        ),
        Behaviour::DataDependent(operator) => bail!(
            "the shape of {name:?} depends on the values that {operator} reads: cut the model \
             before it"
        ),
        Behaviour::ElementWise(leading) => leading,
        Behaviour::Reshape => {
            let elements = |list: &[usize]| list.first().map(|&at| graph.tensors[at].elements);
            ensure!(
                elements(&inputs) == elements(&outputs),
                "{name:?} has a placeholder for a shape: {FIX_SHAPES}"
            );
            1
        }
        Behaviour::Impure | Behaviour::Other => 0,
    };
    for &input in &inputs {
        let tensor = &mut graph.tensors[input];
        if !has_value[input] {
            // An empty constant has no data to tell it by.
            ensure!(tensor.elements == 0, "{:?} is read before it is written", tensor.name);
            (tensor.origin, has_value[input]) = (Origin::Constant, true);
        }
    }
    let is_constant = |&input: &usize| graph.tensors[input].origin == Origin::Constant;
    let folds =
        behaviour != Behaviour::Impure && !inputs.is_empty() && inputs.iter().all(is_constant);
    for &output in &outputs {
        let tensor = &mut graph.tensors[output];
        if tensor.origin != Origin::Variable {
            ensure!(!has_value[output], "{:?} is written twice", tensor.name);
            has_value[output] = true;
            tensor.origin = if folds { Origin::Constant } else { Origin::Computed };
        }
    }
    if !folds {
        let element_wise = indices(&operands[..leading.min(operands.len())], count)?;
        graph.operators.push(Operator { name, inputs, outputs, element_wise });
    }
    Ok(())
}

/// Checks a list of tensors. An index of -1 is an optional operand that is left out.
fn indices(listed: &[i32], count: usize) -> Result<Vec<usize>> {
    let check = |&index: &i32| {
        let checked = usize::try_from(index).ok().filter(|&index| index < count);
        checked.with_context(|| format!("it names tensor {index}, but there are {count}"))
    };
    listed.iter().filter(|&&index| index != -1).map(check).collect()
}

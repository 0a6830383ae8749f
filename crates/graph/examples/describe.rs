//! Prints a model's graph as JSON, which the checks in `cli/tests/outside` read.
//!
//! `cargo run -p vtcm-graph --example describe -- MODEL [--rows] [MODEL FLAGS]`

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use serde_json::{Value, json};
use vtcm_graph::{Graph, Operator, Options, Tensor};

#[derive(Parser)]
struct Args {
    model: PathBuf,
    /// List the rows of each input that each row of each output reads
    #[arg(long)]
    rows: bool,
    #[command(flatten)]
    options: Options,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let graph = Graph::read(&args.model, &args.options)?;
    let tensor = |tensor: &Tensor| {
        json!({
            "name": tensor.name,
            "type": tensor.element.to_string(),
            "shape": tensor.shape,
            "origin": format!("{:?}", tensor.origin),
            "quantised": tensor.quantisation.is_some(),
            "bytes_in_file": graph.location(&tensor.data).map(|range| [range.start, range.end]),
        })
    };
    let operator = |operator: &Operator| {
        json!({
            "name": operator.name,
            "type": operator.type_name,
            "kind": format!("{:?}", operator.kind),
            "activation": operator.activation.map(|function| format!("{function:?}")),
            "inputs": operator.inputs,
            "outputs": operator.outputs,
            "rows": args.rows.then(|| rows(&graph, operator)),
        })
    };
    let description = json!({
        "tensors": Value::from_iter(graph.tensors.iter().map(tensor)),
        "operators": Value::from_iter(graph.operators.iter().map(operator)),
        "inputs": graph.inputs,
        "outputs": graph.outputs,
        "notes": graph.notes,
    });
    println!("{description}");
    Ok(())
}

fn rows(graph: &Graph, operator: &Operator) -> Vec<Value> {
    let shape = operator.output(0).map_or(&[][..], |output| &graph.tensors[output].shape);
    let pairs =
        (0..operator.inputs.len()).flat_map(|at| (0..shape.len()).map(move |axis| (at, axis)));
    let list = |(position, axis): (usize, usize)| {
        let dependence = graph.dependence(operator, position, axis)?;
        let reads = (0..shape[axis]).map(|row| dependence.rows(row..row + 1));
        Some(json!({
            "input": operator.inputs[position],
            "input_axis": dependence.axis,
            "output_axis": axis,
            "reads": Value::from_iter(reads.map(|rows| [rows.start, rows.end])),
        }))
    };
    pairs.filter_map(list).collect()
}

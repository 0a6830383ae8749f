//! The readers, on small models that the tests build.

mod dependence;
mod onnx;
mod quantised;
mod shapes;
mod tflite;

use vtcm_graph::{Format, Graph, Lifetimes, Options, Source, Tensor};

fn read(bytes: Vec<u8>, format: Format, options: &Options) -> Result<Source, String> {
    let source = Source::parse("m", bytes, format, options, Lifetimes::Scratchpad);
    source.map_err(|error| format!("{error:#}"))
}

fn graph(bytes: Vec<u8>, format: Format) -> Graph {
    Graph::parse(bytes, format, &Options::default()).unwrap()
}

fn tensor<'a>(graph: &'a Graph, name: &str) -> &'a Tensor {
    graph.tensors.iter().find(|tensor| tensor.name == name).unwrap()
}

/// Each operator as `TYPE operands -> results`.
fn steps(graph: &Graph) -> Vec<String> {
    let names = |list: &[Option<usize>]| {
        Vec::from_iter(list.iter().flatten().map(|&index| &*graph.tensors[index].name)).join(" ")
    };
    let operators = graph.operators.iter();
    operators
        .map(|it| format!("{} {} -> {}", it.type_name, names(&it.inputs), names(&it.outputs)))
        .collect()
}

/// The rows as CSV lines, with no header and no offsets.
fn lines(source: &Source) -> Vec<String> {
    let mut csv = Vec::new();
    source.trace.write(&[], &mut csv).unwrap();
    let csv = String::from_utf8(csv).unwrap();
    csv.lines().skip(1).map(|line| line.trim_end_matches(',').into()).collect()
}

#[track_caller]
fn assert_refused(result: Result<Source, String>, expected: &str) {
    let message = result.unwrap_err();
    assert!(message.starts_with("m: ") && message.contains(expected), "{message}");
}

//! The ONNX and TFLite readers, the compiler, and the writer of offline plans.

use vtcm_compile::{Model, Settings};
use vtcm_graph::{Format, Graph, Lifetimes, Options, Origin, Source};

/// A model that is accepted gives a valid graph and a valid trace. Returns the number of rows.
pub fn model_readers(input: &[u8]) -> usize {
    let format = if input.get(4..8) == Some(b"TFL3") { Format::Tflite } else { Format::Onnx };
    let mut rows = 0;
    for dims in [Vec::new(), vec![("batch".into(), 2)]] {
        for as_written in [false, true] {
            let options =
                Options { dims: dims.clone(), weights: true, as_written, ..Options::default() };
            if let Ok(graph) = Graph::parse(input.to_vec(), format, &options) {
                check_graph(&graph, input);
                rows = check_trace(input, format, &options);
                if !as_written && !dims.is_empty() {
                    check_program(graph, &options);
                }
            }
        }
    }
    rows
}

/// Every tensor is written once before it is read, and all that the graph offers can be asked for.
fn check_graph(graph: &Graph, file: &[u8]) {
    let mut has_value =
        Vec::from_iter(graph.tensors.iter().map(|it| it.origin != Origin::Computed));
    for operator in &graph.operators {
        assert!(operator.reads().all(|input| has_value[input]), "{operator:?}");
        for output in operator.writes() {
            assert!(!has_value[output] || graph.tensors[output].origin == Origin::State);
            has_value[output] = true;
        }
        let shape = operator.output(0).map_or(&[][..], |output| &graph.tensors[output].shape);
        for (axis, &length) in shape.iter().enumerate() {
            for position in 0..operator.inputs.len().min(8) {
                let Some(dependence) = graph.dependence(operator, position, axis) else { continue };
                let input = &graph.tensors[operator.input(position).unwrap()];
                let (all, half) = (dependence.rows(0..length), dependence.rows(length / 2..length));
                assert!(all.start <= half.start && all.end <= input.shape[dependence.axis]);
            }
        }
    }
    for tensor in &graph.tensors {
        let scales = tensor.quantisation.iter().map(|it| it.scales.clone());
        for numbers in scales.chain([tensor.numbers()]) {
            assert!(graph.location(&numbers.data).is_none_or(|place| place.end <= file.len()));
            assert!(numbers.read().is_none_or(|read| read.len() as u64 == numbers.count));
        }
    }
}

/// The compiler may refuse a model, but the checker never refuses what it writes.
fn check_program(graph: Graph, options: &Options) {
    const MOST_ELEMENTS: u64 = 1 << 17;
    if graph.tensors.iter().all(|it| it.elements() <= MOST_ELEMENTS)
        && let Ok(model) = Model::new(graph, options, &Settings::default())
        && let Err(error) = model.compile(16 << 10)
    {
        assert!(!format!("{error:#}").contains("a bug in vtcm"), "{error:#}");
    }
}

/// A TFLite model must give the same trace again with a plan added.
fn check_trace(input: &[u8], format: Format, options: &Options) -> usize {
    let read = |bytes: &[u8]| {
        Source::parse("fuzz", bytes.to_vec(), format, options, Lifetimes::Scratchpad)
    };
    let Ok(source) = read(input) else { return 0 };
    let rows = source.trace.rows();
    for row in rows {
        assert!(!row.id.is_empty() && row.uses.is_sorted() && !row.uses.is_empty());
        assert!(row.uses.iter().all(|step| (row.lower..row.upper).contains(step)));
        if let Some(donor) = row.alias.map(|alias| &rows[alias]) {
            assert_eq!((donor.upper, donor.size), (row.lower + 1, row.size));
        }
    }
    if let Ok(planned) = source.tflite_with_offsets(&vec![0; rows.len()]) {
        assert_eq!(read(&planned).unwrap().trace.rows(), rows);
    }
    rows.len()
}

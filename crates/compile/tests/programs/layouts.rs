//! ONNX models, whose images the compiler makes channels-last, against the graph as the file has it.
//!
//! One slow evaluator works out an element of any operator by its indices. It is given whole arrays for the file's
//! graph, and bands for the compiled one, where an element that the band lacks fails the test.

use std::cell::Cell;
use std::collections::HashMap;

use vtcm::dma::Cache;
use vtcm::executor::{Band, Call};
use vtcm::program::Op;
use vtcm::sim::Device;
use vtcm_compile::Settings;
use vtcm_graph::samples::Onnx;
use vtcm_graph::{Format, Function, Graph, Kind, Operator, Options, Origin, Reduction};

use crate::{Memory, check, compile, read, run};

fn indices(shape: &[u64]) -> impl Iterator<Item = Vec<i64>> + '_ {
    (0..shape.iter().product()).map(|flat| index_of(flat, shape))
}

fn index_of(flat: u64, shape: &[u64]) -> Vec<i64> {
    (0..shape.len())
        .map(|axis| (flat / shape[axis + 1..].iter().product::<u64>() % shape[axis]) as i64)
        .collect()
}

fn flat(index: &[i64], shape: &[u64]) -> Option<u64> {
    index.iter().zip(shape).try_fold(0, |flat, (&at, &len)| {
        Some(flat * len + u64::try_from(at).ok().filter(|&at| at < len)?)
    })
}

/// A small whole number, so that no sum depends on its order.
fn seeded(name: &str, flat: u64) -> f32 {
    ((((flat + name.len() as u64) * 2_654_435_761) >> 7) & 3) as f32 - 1.0
}

/// The element at `at` of the operator's output `which`. `get` gives one of an input, by its flat index.
fn evaluate(
    graph: &Graph,
    operator: &Operator,
    (which, at): (usize, &[i64]),
    get: &dyn Fn(usize, u64) -> f32,
) -> f32 {
    let shape = |position: usize| &graph.tensors[operator.input(position).unwrap()].shape[..];
    let output = &graph.tensors[operator.output(which).unwrap()].shape;
    let read =
        |position: usize, index: &[i64]| flat(index, shape(position)).map(|it| get(position, it));
    let with = |axis: usize, position: i64| [&at[..axis], &[position], &at[axis + 1..]].concat();
    let broadcast = |position: usize| {
        let index = at[at.len() - shape(position).len()..]
            .iter()
            .zip(shape(position))
            .map(|(&at, &len)| at.min(len as i64 - 1));
        read(position, &Vec::from_iter(index)).unwrap()
    };
    let under = |windows: &[vtcm_graph::Window], taps: &[i64], mut index: Vec<i64>| {
        for (window, tap) in windows.iter().zip(taps) {
            index[window.axis] = at[window.axis] * window.stride as i64
                + tap * window.dilation as i64
                - window.padding[0];
        }
        read(0, &index)
    };
    let result = match &operator.kind {
        Kind::ElementWise(Function::Add) => broadcast(0) + broadcast(1),
        Kind::ElementWise(Function::Multiply) => broadcast(0) * broadcast(1),
        Kind::ElementWise(Function::Clamp { min, .. }) => broadcast(0).max(*min),
        Kind::BatchNorm { axis, .. } => {
            broadcast(0) + (1..5).map(|it| get(it, at[*axis] as u64)).sum::<f32>()
        }
        Kind::Convolution { windows, groups, .. } => {
            let channels = if windows[0].axis == 1 { at.len() - 1 } else { 1 };
            let first = at[channels] / (shape(1)[0] / groups) as i64 * shape(1)[1] as i64;
            let product = |tap: Vec<i64>| {
                Some(
                    under(windows, &tap[1..], with(channels, first + tap[0]))?
                        * read(1, &[&[at[channels]], &tap[..]].concat())?,
                )
            };
            indices(&shape(1)[1..]).filter_map(product).sum()
        }
        Kind::Pool { windows, .. } => {
            let sizes = Vec::from_iter(windows.iter().map(|it| it.size));
            indices(&sizes)
                .filter_map(|taps| under(windows, &taps, at.into()))
                .fold(f32::MIN, f32::max)
        }
        Kind::Reduce { reduction: Reduction::Sum, axes } => {
            let sizes = Vec::from_iter(axes.iter().map(|&axis| shape(0)[axis]));
            let term = |reduced: Vec<i64>| {
                let mut index = at.to_vec();
                for (&axis, position) in axes.iter().zip(reduced) {
                    index.splice(axis..axis + usize::from(at.len() == shape(0).len()), [position]);
                }
                read(0, &index).unwrap()
            };
            indices(&sizes).map(term).sum()
        }
        &Kind::Concat { axis } => {
            let start =
                |position: usize| (0..position).map(|it| shape(it)[axis] as i64).sum::<i64>();
            (0..operator.inputs.len())
                .find_map(|it| read(it, &with(axis, at[axis] - start(it))))
                .unwrap()
        }
        &Kind::Split { axis } => {
            let start: u64 =
                operator.writes().take(which).map(|it| graph.tensors[it].shape[axis]).sum();
            read(0, &with(axis, at[axis] + start as i64)).unwrap()
        }
        Kind::Pad { amounts, .. } => {
            read(0, &Vec::from_iter(at.iter().zip(amounts).map(|(at, it)| at - it[0])))
                .unwrap_or(0.0)
        }
        Kind::Slice { walks } => {
            read(0, &Vec::from_iter(at.iter().zip(walks).map(|(at, it)| it.0 + at * it.1))).unwrap()
        }
        Kind::Resize { .. } => read(
            0,
            &Vec::from_iter(
                (0..at.len()).map(|it| at[it] * shape(0)[it] as i64 / output[it] as i64),
            ),
        )
        .unwrap(),
        Kind::Transpose { order } => read(
            0,
            &Vec::from_iter(
                (0..at.len()).map(|it| at[order.iter().position(|&axis| axis == it).unwrap()]),
            ),
        )
        .unwrap(),
        Kind::Reshape => get(0, flat(at, output).unwrap()),
        Kind::MatMul { .. } => {
            let (last, depth) = (at.len() - 1, shape(1)[0] as i64);
            (0..depth)
                .map(|k| read(0, &with(last, k)).unwrap() * read(1, &[k, at[last]]).unwrap())
                .sum()
        }
        other => panic!("{other:?}"),
    };
    if operator.activation.is_some() { result.max(0.0) } else { result }
}

fn in_file_order(graph: &Graph) -> Vec<Vec<u8>> {
    let mut values = HashMap::<usize, Vec<f32>>::new();
    let element = |values: &HashMap<usize, Vec<f32>>, tensor: usize, flat: u64| {
        values
            .get(&tensor)
            .map_or_else(|| seeded(&graph.tensors[tensor].name, flat), |all| all[flat as usize])
    };
    for operator in &graph.operators {
        for (which, output) in operator.writes().enumerate() {
            let get = |position, flat| element(&values, operator.input(position).unwrap(), flat);
            let all = indices(&graph.tensors[output].shape)
                .map(|at| evaluate(graph, operator, (which, &at), &get))
                .collect();
            values.insert(output, all);
        }
    }
    let bytes = |&tensor: &usize| {
        (0..graph.tensors[tensor].elements())
            .flat_map(|it| element(&values, tensor, it).to_le_bytes())
            .collect()
    };
    graph.outputs.iter().map(bytes).collect()
}

/// The row of a band that has the tensor's element `flat`, and the element's place in it.
fn place(band: &Band, flat: u64) -> Option<(usize, usize)> {
    let at = index_of(flat, &band.tensor().extent.map(u64::from));
    let within = |axis: usize| {
        (at[axis] as usize).checked_sub(band.start[axis]).filter(|&it| it < band.extent[axis])
    };
    Some((within(0)?, within(1)? * band.pitch + within(2)?))
}

/// The flat index of each element of a band.
fn elements(band: &Band) -> Vec<u64> {
    let (extent, whole) = (band.extent.map(|it| it as u64), band.tensor().extent.map(u64::from));
    indices(&extent)
        .map(|at| flat(&[0, 1, 2].map(|it| at[it] + band.start[it] as i64), &whole).unwrap())
        .collect()
}

fn kernel(graph: &Graph, call: &Call) -> vtcm::Result<()> {
    let operator = &graph.operators[call.index()];
    let get = |position: usize, flat: u64| {
        let (band, tensor) =
            (call.input(position).unwrap(), &graph.tensors[operator.input(position).unwrap()]);
        let (row, at) = place(band, flat)
            .unwrap_or_else(|| panic!("{operator:?} lacks {flat} of input {position}"));
        if tensor.origin == Origin::Constant {
            seeded(&tensor.name, flat)
        } else {
            band.row::<f32>(row).unwrap()[at]
        }
    };
    if call.has_sums() {
        let (x, mut sums) = (call.input(0)?, call.sums()?);
        let sums = sums.row_mut::<f32>(0)?;
        if call.is_first() {
            sums.fill(0.0);
        }
        elements(x)
            .into_iter()
            .enumerate()
            .for_each(|(index, flat)| sums[index % x.extent[2]] += get(0, flat));
        return if call.is_last() {
            call.output(0)?.row_mut(0).map(|y| y.copy_from_slice(sums))
        } else {
            Ok(())
        };
    }
    for (which, output) in operator.writes().enumerate() {
        let mut y = call.output(which)?;
        for flat in elements(&y) {
            let (row, at) = place(&y, flat).unwrap();
            y.row_mut(row)?[at] = evaluate(
                graph,
                operator,
                (which, &index_of(flat, &graph.tensors[output].shape)),
                &get,
            );
        }
    }
    Ok(())
}

fn compare(file: Onnx) {
    let file = file.encode();
    let expected =
        in_file_order(&Graph::parse(file.clone(), Format::Onnx, &Options::default()).unwrap());
    let model = read(file, Format::Onnx, &Settings::default());
    let graph = model.graph();
    for capacity in [0, 2 << 10, 4 << 10, 8 << 10, 1 << 20] {
        let (capacity, compiled) = compile(&model, capacity);
        let (words, constants) = (compiled.words(), model.constants(&compiled));
        let program = check(&words, &constants).unwrap();
        let mut memory = Memory::seeded(&program);
        for (bytes, &input) in memory.inputs.iter_mut().zip(&graph.inputs) {
            let tensor = &graph.tensors[input];
            *bytes = (0..tensor.elements())
                .flat_map(|it| seeded(&tensor.name, it).to_le_bytes())
                .collect();
        }
        run(&Device::with_vtcm(capacity), (program, Cache::Coherent), &mut memory, |call| {
            kernel(graph, call)
        });
        assert!(memory.outputs == expected, "in {capacity} B");
    }
}

fn stem(shape: &str) -> Onnx {
    Onnx::default()
        .input("x", shape)
        .weight("w", &[6, 3, 3, 3])
        .node("a = Conv x w pads=1,0,1,2 strides=1,2")
}

#[test]
fn an_image_network_keeps_its_layout_at_both_ends() {
    for shape in ["1,3,11,12", "2,3,5,6"] {
        let model = (stem(shape)
            .weight("v", &[6])
            .weight("scale", &[6, 1, 1])
            .weight("depthwise", &[6, 1, 2, 2]))
        .integers("pads", &[0, 0, 1, 2, 0, 0, 2, 1])
        .node("b = BatchNormalization a v v v v")
        .node("c = Relu b")
        .node("d = Mul c scale")
        .node("e = Pad d pads")
        .node("f = Conv e depthwise group=6 dilations=3,3")
        .node("g = Add f c")
        .node("h = Concat g a axis=1")
        .node("y = MaxPool h kernel_shape=3,2 strides=2,1 pads=1,0,1,0");
        compare(model.output("y").output("c"));
    }
}

#[test]
fn other_operators_get_the_layout_that_they_need() {
    let model = (stem("1,3,8,8").weight("field", &[1, 6, 8, 4]).weight("matrix", &[32, 5]))
        .integers("rows", &[1, 6, 32])
        .integers("one", &[1])
        .integers("two", &[2])
        .integers("nine", &[9])
        .integers("sizes", &[1, 6, 12, 8])
        .integers("spatial", &[2, 3])
        .node("added = Add a field")
        .node("flat = Reshape added rows")
        .node("product = MatMul flat matrix")
        .node("turned = Transpose product perm=0,2,1")
        .node("left right = Split a axis=1")
        .node("both = Add left right")
        .node("sliced = Slice both one nine two two")
        .node("large = Resize a _ _ sizes mode=nearest coordinate_transformation_mode=asymmetric nearest_mode=floor")
        .node("by_channel = ReduceSum large spatial keepdims=0")
        .node("by_pixel = ReduceSum large one keepdims=0")
        .node("by_column = ReduceSum a two keepdims=0");
    compare(
        ["turned", "sliced", "by_channel", "by_pixel", "by_column", "x", "turned"]
            .iter()
            .fold(model, |model, it| model.output(it)),
    );
}

#[test]
fn rows_that_only_start_alike_are_not_followed_as_one() {
    let model = Onnx::default().input("x", "3,6,5,40").integers("pads", &[0, 0, 0, 0, 0, 2, 0, 0]);
    compare(model.node("y = Pad x pads").output("y"));
}

#[test]
fn a_global_pool_has_sums_and_no_attributes_however_it_is_written() {
    for (node, kind) in [
        ("y = GlobalAveragePool a", Op::GlobalAveragePool),
        ("y = GlobalMaxPool a", Op::GlobalMaxPool),
        ("y = AveragePool a kernel_shape=11,6", Op::GlobalAveragePool),
    ] {
        let file = stem("1,3,11,12").node(node).output("y").encode();
        let model = read(file, Format::Onnx, &Settings::default());
        let (capacity, compiled) = compile(&model, 1 << 20);
        let (words, constants) = (compiled.words(), model.constants(&compiled));
        let program = check(&words, &constants).unwrap();
        let (mut memory, pools) = (Memory::seeded(&program), Cell::new(0));
        run(&Device::with_vtcm(capacity), (program, Cache::Coherent), &mut memory, |call| {
            if call.operator().kind() == kind {
                assert!(call.has_sums() && call.integers().is_empty(), "{node}: {call:?}");
                pools.set(pools.get() + 1);
            }
            call.output(0)?.rows_mut::<f32>().try_for_each(|row| row.map(|it| it.fill(0.0)))
        });
        assert!(pools.get() > 0, "{node} is no {kind}");
    }
}

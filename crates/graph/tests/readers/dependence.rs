//! The rows of an input that each row of an output reads, worked out by hand from each definition.

use vtcm_graph::samples::{Onnx, Tflite};
use vtcm_graph::{Format, Graph};

/// The input's axis, then the range that each output row reads. `all` if there is no rule.
fn reads(graph: &Graph, position: usize, axis: usize) -> String {
    let operator = &graph.operators[0];
    let Some(dependence) = graph.dependence(operator, position, axis) else { return "all".into() };
    let rows = 0..graph.tensors[operator.output(0).unwrap()].shape[axis];
    let ranges = rows.map(|row| format!(" {:?}", dependence.rows(row..row + 1)));
    format!("{}:{}", dependence.axis, String::from_iter(ranges))
}

#[test]
fn onnx() {
    for (node, position, axis, expected) in [
        ("Conv x w strides=2,1 pads=1,0,1,0", 0, 2, "2: 0..2 1..4 3..5"),
        ("Conv x w dilations=2,1 auto_pad=SAME_LOWER", 0, 2, "2: 0..3 0..4 0..5 1..5 2..5"),
        ("Conv x w", 0, 1, "all"),
        ("Conv x w", 1, 1, "0: 0..1 1..2"),
        ("Conv x w", 1, 2, "all"),
        ("Conv x depthwise group=2", 0, 1, "1: 0..1 0..1 1..2 1..2"),
        ("ConvTranspose x w strides=2,1 pads=3,0,3,0", 0, 2, "2: 1..2 1..3 2..3 2..4 3..4"),
        ("MaxPool x kernel_shape=2,2 strides=2,2 ceil_mode=1", 0, 2, "2: 0..2 2..4 4..5"),
        ("GlobalAveragePool x", 0, 2, "all"),
        ("ReduceSum x axes=1 keepdims=0", 0, 2, "3: 0..1 1..2 2..3"),
        ("Add x row", 1, 3, "0: 0..1 1..2 2..3"),
        ("Add x row", 1, 2, "all"),
        ("Softmax x axis=3", 0, 3, "all"),
        ("Softmax x axis=3", 0, 1, "1: 0..1 1..2"),
        ("MatMul x square", 0, 3, "all"),
        ("MatMul x square", 1, 3, "1: 0..1 1..2 2..3"),
        ("Gemm square square transA=1", 0, 0, "1: 0..1 1..2 2..3"),
        ("Concat x x axis=1", 1, 1, "1: 0..0 0..0 0..1 1..2"),
        ("Pad x pads=0,1,0,0,0,1,0,0", 0, 1, "1: 0..0 0..1 1..2 2..2"),
        ("Pad x pads=0,1,0,0,0,1,0,0 mode=reflect", 0, 1, "all"),
        ("Slice x starts=1 ends=5 axes=2 steps=2", 0, 2, "2: 1..2 3..4"),
        ("Slice x starts=4 ends=0 axes=2 steps=-1", 0, 2, "all"),
        ("Transpose x perm=0,3,1,2", 0, 1, "3: 0..1 1..2 2..3"),
        ("Reshape x shape=2,15", 0, 0, "1: 0..1 1..2"),
        ("Reshape x shape=5,2,3", 0, 0, "all"),
        ("Resize x _ double", 0, 3, "3: 0..1 0..1 1..2 1..2 2..3 2..3"),
        ("Resize x _ double mode=linear", 0, 3, "3: 0..1 0..2 0..2 1..3 1..3 2..3"),
        ("Resize x _ double mode=cubic", 0, 3, "all"),
        ("LRN x", 0, 2, "all"),
    ] {
        let model = (Onnx::default().input("x", "1,2,5,3").input("square", "3,3"))
            .weight("w", &[2, 2, 3, 3])
            .weight("depthwise", &[4, 1, 3, 3])
            .weight("row", &[3])
            .floats("double", &[1.0, 1.0, 1.0, 2.0])
            .node(&format!("y = {node}"));
        let graph = crate::graph(model.encode(), Format::Onnx);
        assert_eq!(reads(&graph, position, axis), expected, "{node}");
    }
}

#[test]
fn tflite() {
    let (stride, pool) = ("stride_w=1 stride_h=2", "filter_width=1 filter_height=2 padding=1");
    for (line, inputs, output, position, axis, expected) in [
        (format!("CONV_2D {stride}"), &[0, 1][..], &[1, 2, 3, 1][..], 0, 1, "1: 0..3 2..4"),
        (format!("DEPTHWISE_CONV_2D {stride}"), &[0, 1], &[1, 2, 3, 2], 0, 3, "3: 0..1 1..2"),
        (format!("DEPTHWISE_CONV_2D {stride}"), &[0, 1], &[1, 2, 3, 2], 1, 3, "3: 0..1 1..2"),
        (format!("MAX_POOL_2D {stride} {pool}"), &[0], &[1, 2, 3, 2], 0, 1, "1: 0..2 2..4"),
        (
            format!("TRANSPOSE_CONV {stride}"),
            &[3, 1, 0],
            &[1, 8, 3, 1],
            0,
            1,
            "1: 0..1 0..1 0..2 1..2 1..3 2..3 2..4 3..4",
        ),
        ("FULLY_CONNECTED".into(), &[0, 2], &[4, 2], 0, 0, "1: 0..1 1..2 2..3 3..4"),
        ("FULLY_CONNECTED".into(), &[0, 2], &[4, 2], 1, 1, "0: 0..1 1..2"),
        ("MEAN".into(), &[0, 3], &[1, 2], 0, 1, "3: 0..1 1..2"),
        ("PAD".into(), &[0, 4], &[1, 5, 3, 2], 0, 1, "1: 0..0 0..1 1..2 2..3 3..4"),
        (
            "RESIZE_BILINEAR align_corners=1".into(),
            &[0, 3],
            &[1, 4, 5, 2],
            0,
            2,
            "2: 0..1 0..2 1..2 1..3 2..3",
        ),
        (
            "RESIZE_NEAREST_NEIGHBOR".into(),
            &[0, 3],
            &[1, 4, 5, 2],
            0,
            2,
            "2: 0..1 0..1 1..2 1..2 2..3",
        ),
    ] {
        let model = (Tflite::default().tensor("x", &[1, 4, 3, 2]).constant("w", &[1, 3, 3, 2]))
            .constant("matrix", &[2, 6])
            .integers("space", &[1, 2])
            .integers("pads", &[0, 0, 1, 0, 0, 0, 0, 0])
            .tensor("y", output)
            .operator(&line, inputs, &[5])
            .ends(&[0], &[5]);
        let graph = crate::graph(model.encode(), Format::Tflite);
        assert_eq!(reads(&graph, position, axis), expected, "{line}");
    }
}

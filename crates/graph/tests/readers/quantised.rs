//! Quantised ONNX models, and the folding of their quantise and dequantise pairs.

use vtcm_graph::samples::{Onnx, quantised_onnx};
use vtcm_graph::{Data, Element, Format, Function, Graph, Kind, Options, Origin};

use crate::{graph, lines, steps, tensor};

/// `nodes`, which are separated by semicolons, after an input `x` of bytes is dequantised as `f`.
fn with(nodes: &str) -> Onnx {
    let model = (Onnx::default().byte_input("x", "4,4").output("y"))
        .input("real", "1")
        .floats("s", &[0.5])
        .floats("same", &[0.5])
        .floats("other", &[0.25])
        .floats("each", &[1.0, 2.0, 3.0, 4.0])
        .bytes("z", &[], 0)
        .bytes("w", &[4, 4], 1)
        .weight("float", &[4, 4])
        .node("f = DequantizeLinear x s z");
    let nodes = nodes.replace("DQ ", "DequantizeLinear ").replace("Q ", "QuantizeLinear ");
    nodes.split("; ").fold(model, Onnx::node)
}

fn folded(model: Onnx) -> String {
    let steps = steps(&graph(model.encode(), Format::Onnx)).join("; ");
    steps.replace("DequantizeLinear", "DQ").replace("QuantizeLinear", "Q")
}

#[test]
fn a_quantised_model_has_no_floats_unless_it_is_read_as_written() {
    let read = |as_written| {
        let options = Options { weights: true, as_written, ..Options::default() };
        crate::read(quantised_onnx().encode(), Format::Onnx, &options).unwrap()
    };
    let expected = [
        "xq,0,1,65536,0,input",
        "w,0,2,2304,0 1,weight",
        "bq,0,3,65536,0 1 2",
        "cq,1,3,65536,1 2",
        "dq,2,3,65536,2,output,cq",
    ];
    let (folded, written) = (read(false), read(true));
    assert_eq!(lines(&folded), expected);
    let note = "folded quantise and dequantise pairs into 3 operators, and counted 1 float input \
                and 1 float output as quantised, which the caller converts: --as-written keeps the \
                floats";
    assert_eq!(folded.notes, [note]);
    assert_eq!((written.operators.len(), written.notes.len()), (12, 0));
    assert_eq!(lines(&written)[0], "x,0,1,262144,0,input");
}

#[test]
fn the_graph_keeps_what_was_folded() {
    let graph = graph(quantised_onnx().encode(), Format::Onnx);
    let activations = Vec::from_iter(graph.operators.iter().map(|it| it.activation));
    assert_eq!(activations, [Some(Function::RELU), None, None]);
    let [input, output] = [&graph.inputs, &graph.outputs].map(|ends| &graph.tensors[ends[0]]);
    assert_eq!((&*input.name, input.origin, &*output.name), ("xq", Origin::Input, "dq"));
    let zero_points = output.quantisation.as_ref().unwrap().zero_points.as_ref();
    assert_eq!(zero_points.unwrap().read(), Some(vec![128.0]));
    let weights = tensor(&graph, "w").quantisation.as_ref().unwrap();
    assert_eq!((weights.axis, weights.scales.read()), (Some(0), Some(vec![0.25; 16])));
}

#[test]
fn only_an_operator_that_is_quantised_on_every_side_folds() {
    for (nodes, expected) in [
        ("g = DQ w s; a = MatMul f g; y = Q a s", "MatMul x w -> y"),
        ("g = DQ w s; a = Gemm f g each; y = Q a s", "Gemm x w each -> y"),
        ("k = Q float s; g = DQ k same; a = MatMul f g; y = Q a s", "MatMul x k -> y"),
        ("a = GroupNormalization f each each; y = Q a s", "GroupNormalization x each each -> y"),
        ("y = ArgMax f", "ArgMax x -> y"),
        ("y = Q f other", "Q x -> y"),
        ("a b = Split f; p = Q a s; q = Q b s; y = Add p q", "Split x -> p q; Add p q -> y"),
        ("a = Neg f; p = Q a s; q = Q a same z; y = Add p q", "Neg x -> p; Add p p -> y"),
        // The rest leave an operand or a result in floats.
        ("y = Neg f", "DQ x -> f; Neg f -> y"),
        ("a = MatMul f float; y = Q a s", "DQ x -> f; MatMul f float -> a; Q a -> y"),
        (
            "a = Einsum f float equation=ij,jk; y = Q a s",
            "DQ x -> f; Einsum f float -> a; Q a -> y",
        ),
        ("a = Gemm f float beta=2; y = Q a s", "DQ x -> f; Gemm f float -> a; Q a -> y"),
        ("a = Add f real; y = Q a s", "DQ x -> f; Add f real -> a; Q a -> y"),
        ("a = Neg f; y = Q a s; b = Abs a", "DQ x -> f; Neg f -> a; Q a -> y; Abs a -> b"),
        ("a = Neg f; y = Q a s; b = Q a other", "DQ x -> f; Neg f -> a; Q a -> y; Q a -> b"),
        ("a = Neg f; y = Q a s; b = Abs f", "DQ x -> f; Neg x -> y; Abs f -> b"),
        ("a = Neg f; b = Relu a; y = Abs b", "DQ x -> f; Neg f -> a; Relu a -> b; Abs b -> y"),
        // A scale is computed, or the same bytes are given two meanings.
        ("a = Neg f; y = Q a real", "DQ x -> f; Neg f -> a; Q a -> y"),
        ("g = DQ x other; a = Add f g; y = Q a s", "DQ x -> f; DQ x -> g; Add f g -> a; Q a -> y"),
    ] {
        assert_eq!(folded(with(nodes)), expected, "{nodes}");
    }
}

#[test]
fn floats_that_the_model_returns_or_needs_stay() {
    let returned = with("a = Neg f; y = Q a s").output("a");
    assert_eq!(folded(returned), "DQ x -> f; Neg f -> a; Q a -> y");
    assert_eq!(folded(with("a = Neg f; y = Q a s").output("f")), "DQ x -> f; Neg x -> y");
    assert_eq!(folded(with("y = Q real s")), "DQ x -> f; Q real -> y");
    let shared = with("q = Q real s; y = Add real f");
    assert_eq!(folded(shared), "DQ x -> f; Q real -> q; Add real f -> y");
}

#[test]
fn weights_stay_quantised_through_a_transpose() {
    let model = with("g = DQ w each axis=0; t = Transpose g; a = MatMul f t; y = Q a s");
    let graph = graph(model.encode(), Format::Onnx);
    assert_eq!(steps(&graph), ["MatMul x t -> y"]);
    let weights = tensor(&graph, "t");
    assert_eq!(weights.element, Element::Unsigned(8));
    assert_eq!(weights.quantisation.as_ref().unwrap().axis, Some(1));
}

#[test]
fn a_quantised_operator_is_the_plain_one_on_quantised_tensors() {
    let scales = |graph: &Graph, name| {
        let quantisation = tensor(graph, name).quantisation.clone().unwrap();
        (quantisation.axis, quantisation.scales.read().unwrap())
    };
    let graph = graph(with("y = QLinearMatMul x s z w each z other z").encode(), Format::Onnx);
    assert_eq!(steps(&graph)[1], "QLinearMatMul x w -> y");
    assert_eq!(graph.operators[1].kind, Kind::MatMul { transposed: [false; 2], scale: 1.0 });
    assert_eq!(scales(&graph, "w"), (Some(1), vec![1.0, 2.0, 3.0, 4.0]));
    assert_eq!(scales(&graph, "y"), (None, vec![0.25]));

    // A scale that is computed must live until it is read.
    let model = with("y = com.microsoft.QLinearSigmoid x s z real z").encode();
    let source = crate::read(model, Format::Onnx, &Options::default()).unwrap();
    assert!(lines(&source).contains(&"real,1,2,4,1,input".into()));
}

#[test]
fn a_zero_point_that_is_left_out_keeps_its_place() {
    let graph = graph(with("y = MatMulInteger x w _ z").encode(), Format::Onnx);
    let parameters = graph.operators[1].parameters.iter();
    let names = parameters.map(|index| index.map(|index| &*graph.tensors[index].name));
    assert_eq!(Vec::from_iter(names), [None, Some("z")]);
}

#[test]
fn a_quantised_or_fused_constant_does_not_get_the_plain_operators_values() {
    for node in ["QLinearAdd w s z w s z other z", "BiasGelu each each"] {
        let graph = graph(with(&format!("y = com.microsoft.{node}")).encode(), Format::Onnx);
        assert_eq!(tensor(&graph, "y").data, Data::Absent, "{node}");
    }
}

#[test]
fn a_plain_operator_on_quantised_integers_is_restated_for_real_numbers() {
    let kind = |node: &str, scale: &str| {
        let model = with("g = Relu f").bytes("ten", &[], 10).integers("pads", &[1; 4]);
        let model =
            model.node(&format!("r = {node}")).node(&format!("y = DequantizeLinear r {scale} z"));
        let options = Options { as_written: true, ..Options::default() };
        let graph = Graph::parse(model.encode(), Format::Onnx, &options).unwrap();
        graph.operators.iter().rev().nth(1).unwrap().kind.clone()
    };
    assert_eq!(
        kind("Clip x z ten", "s"),
        Kind::ElementWise(Function::Clamp { min: 0.0, max: 5.0 })
    );
    assert!(matches!(
        kind("Pad x pads ten", "s"),
        Kind::Pad { fill: vtcm_graph::Fill::Constant(5.0), .. }
    ));
    assert_eq!(kind("Add x x", "s"), Kind::ElementWise(Function::Other));
    assert_eq!(kind("Clip x z ten", "other"), Kind::ElementWise(Function::Other));
    assert_eq!(kind("Transpose x", "other"), Kind::Other);
}

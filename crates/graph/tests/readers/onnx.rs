//! Steps, lifetimes, sharing and refusals in ONNX models.

use vtcm_graph::samples::{Onnx, branching_tflite, fused_onnx, residual_onnx};
use vtcm_graph::{
    Attribute, Format, Function, Graph, Kind, MAX_FIELDS, MAX_NESTING, Options, Source,
};

use crate::{assert_refused, graph, lines, steps, tensor};

fn read(model: Onnx, options: &Options) -> Result<Source, String> {
    crate::read(model.encode(), Format::Onnx, options)
}

fn batch(size: u64) -> Options {
    Options { dims: vec![("batch".into(), size)], ..Options::default() }
}

#[test]
fn rows_keep_the_order_and_the_names() {
    let source = read(residual_onnx(), &Options { weights: true, ..batch(1) }).unwrap();
    let expected = [
        "x,0,4,4096,0 3,input",
        "w,0,1,576,0,weight",
        "conv,0,2,4096,0 1",
        "bias,1,2,16,1,weight",
        "biased,1,3,4096,1 2,,conv",
        "relu,2,4,4096,2 3,,biased",
        "sum,3,5,4096,3 4,,x",
        "flat,4,5,16,4,weight",
        "y,4,5,4096,4,output,sum",
    ];
    assert_eq!(lines(&source), expected);
    assert_eq!(source.operators, ["conv", "biased", "relu", "sum", "y"]);
}

#[test]
fn nothing_is_shared_across_a_broadcast_or_while_it_is_needed() {
    let model = (Onnx::default().input("x", "4,1").input("wide", "4,4").output("c").output("f"))
        .node("a = Relu x")
        .node("b = Add x a")
        .node("c = Sigmoid b")
        .node("small = Cast wide to=3")
        .node("d = Neg c")
        // Four floats take as many bytes as sixteen booleans.
        .node("e = Less d small")
        .node("f = LRN e");
    let source = read(model, &Options::default()).unwrap();
    let rows = source.trace.rows();
    let pairs = rows.iter().filter_map(|row| Some([&*row.id, &*rows[row.alias?].id]));
    assert_eq!(Vec::from_iter(pairs), [["b", "x"], ["c", "b"], ["e", "small"]]);
}

#[test]
fn constants_and_shapes_take_no_step() {
    let model = (Onnx::default().input("x", "2,3").output("y"))
        .node("shape = Shape x")
        .node("zeros = ConstantOfShape shape")
        .node("y = Add zeros x");
    let source = read(model, &Options { float_bytes: Some(2), ..Options::default() }).unwrap();
    assert_eq!(lines(&source), ["x,0,1,12,0,input", "y,0,1,12,0,output,x"]);
}

#[test]
fn open_sizes_are_listed_and_flags_must_match() {
    let model = || Onnx::default().input("a", "batch,len").input("b", "?,3").node("y = Relu a");
    let shape = |name: &str, sizes: &[u64]| Options {
        shapes: vec![(name.into(), sizes.into())],
        ..batch(2)
    };
    assert_refused(
        read(model(), &batch(2)),
        "[2, len], \"b\" is [?, 3]): give --dim len=N --shape b=",
    );
    assert_refused(read(model(), &shape("b", &[1, 4])), "the shape [1, 4], but it is [?, 3]");
    assert_refused(read(model(), &shape("a", &[3, 4])), "but it is [2, len]");
    assert_refused(read(model(), &shape("c", &[1])), "inputs are [\"a\", \"b\"]");
    assert_refused(read(Onnx::default().input("a", "n"), &batch(2)), "dimensions are {\"n\"}");
    assert_refused(read(residual_onnx(), &batch(1 << 60)), "overflows 64 bits");
}

#[test]
fn an_unknown_shape_is_never_guessed() {
    let with = |node| Onnx::default().input("x", "2,3").node(node);
    let read = |model| read(model, &Options::default());
    assert_refused(
        read(with("y = Mystery x")),
        "the Mystery operator \"y\": the shape of \"y\" is unknown",
    );
    assert_refused(read(with("y = NonZero x")), "depends on the values in \"x\"");
    assert_refused(read(with("y = Reshape x x")), "depends on the values in \"x\"");
    assert_refused(read(with("y = my.Relu x")), "the my.Relu operator \"y\"");
    assert_refused(read(with("y = com.microsoft.New x")), "symbolic_shape_infer");
    assert_refused(read(with("y = com.microsoft.nchwc.Conv x")), "ORT_ENABLE_EXTENDED");
    assert_refused(read(with("y = Relu z")), "no input, weight or earlier operator gives \"z\"");
    assert_refused(read(with("y = MatMul x x").declare("y", "1")), "cannot be multiplied");
    let declared = read(with("y = Mystery x").declare("y", "5,5")).unwrap();
    assert_eq!(lines(&declared)[1], "y,0,1,100,0");
    assert!(declared.notes[0].starts_with("took 1 shape as declared"), "{:?}", declared.notes);
}

#[test]
fn a_rule_beats_a_stale_declaration_and_an_open_one_hides_none() {
    let model = |node| Onnx::default().input("x", "batch,1024").node(node).declare("y", "1,1024");
    let source = read(model("y = com.microsoft.Gelu x").output("y"), &batch(64)).unwrap();
    assert_eq!((source.trace.rows()[1].size, source.notes.len()), (262_144, 0));
    let hidden = model("y = Mystery x").declare("y", "?,1024").output("y");
    assert_eq!(read(hidden, &batch(1)).unwrap().trace.rows()[1].size, 4096);
}

#[test]
fn the_note_on_weights_gives_the_largest() {
    let model = (Onnx::default().input("x", "batch").floats("small", &[1.0]))
        .node("n = Shape x")
        .node("square = Concat n n axis=0")
        .node("ones = ConstantOfShape square")
        .node("mask = Trilu ones")
        .node("masked = MatMul x mask")
        .node("y = Add masked small");
    let notes = read(model, &batch(2048)).unwrap().notes;
    assert!(notes[0].ends_with("The largest is \"mask\", of 16777216 B"), "{notes:?}");
}

#[test]
fn a_condition_that_follows_from_shapes_chooses_its_branch() {
    let graph = Graph::parse(fused_onnx().encode(), Format::Onnx, &batch(4)).unwrap();
    assert_eq!(steps(&graph)[0], "Squeeze x -> t");
    assert_eq!(tensor(&graph, "t").shape, [4, 6, 8]);

    let branch = |node| Onnx::default().node("inner = Neg x").node(node).output("r");
    let model = |line| {
        (Onnx::default().input("x", "2,3").integers("no", &[0]).integers("yes", &[1]))
            .branches(line, branch("r = Mystery x"), branch("r = Transpose inner"))
            .branches("b = If yes", branch("r = Relu a"), Onnx::default())
    };
    let graph = crate::graph(model("a = If no").encode(), Format::Onnx);
    assert_eq!(
        steps(&graph),
        ["Neg x -> inner", "Transpose inner -> a", "Neg x -> inner", "Relu a -> b"]
    );
    assert_eq!(tensor(&graph, "b").shape, [3, 2]);
    let read = |model| read(model, &Options::default());
    assert_refused(read(model("a = If x")), "\"x\" does not follow from shapes");
    assert_refused(read(model("a = Loop no")), "control flow");
    assert_refused(read(model("a c = If no")), "`else_branch` has 1 outputs, not 2");
    assert_refused(read(model("a = If no").node("y = Relu inner")), "gives \"inner\"");
}

#[test]
fn the_limits_hold_inside_subgraphs() {
    let nest = |inner: Onnx, levels| {
        let wrap =
            |inner, _| Onnx::default().branches("y = If yes", inner, Onnx::default()).output("y");
        let model = (0..levels).fold(inner.node("y = Relu x").output("y"), wrap);
        read(model.input("x", "2").integers("yes", &[1]), &Options::default())
    };
    assert_eq!(lines(&nest(Onnx::default(), MAX_NESTING).unwrap())[1], "y,0,1,8,0,output,x");
    assert_refused(nest(Onnx::default(), MAX_NESTING + 1), "the limit is 16 levels of subgraphs");
    assert_refused(nest(Onnx::default(), 2000), "the limit is 16 levels of subgraphs");
    let wide = Onnx::default().weight("w", &vec![1; MAX_FIELDS]);
    assert_refused(nest(wide, 2), "the limit is 8000000 fields");
    assert_refused(nest(Onnx::default().weight("w", &[1; 33]), 2), "the limit is 32");
}

#[test]
fn operators_keep_their_attributes_and_constants_their_place() {
    let bytes = (Onnx::default().input("x", "1,4").floats("w", &[1.0, 2.0, 3.0, 4.0]))
        .floats("six", &[6.0])
        .node("a = Sub w x")
        .node("b = Clip a _ six")
        .node("c = Elu b alpha=0.5")
        .node("d = com.microsoft.BiasGelu c w")
        .node("y = com.microsoft.QuickGelu d")
        .encode();
    let graph = graph(bytes.clone(), Format::Onnx);
    assert_eq!(steps(&graph)[..2], ["Sub w x -> a", "Clip a -> b"]);
    let functions = [
        Function::Subtract,
        Function::Clamp { min: f32::NEG_INFINITY, max: 6.0 },
        Function::Other,
        Function::Add,
        Function::Swish { alpha: 1.702 },
    ];
    assert_eq!(
        Vec::from_iter(graph.operators.iter().map(|it| it.kind.clone())),
        functions.map(Kind::ElementWise)
    );
    assert_eq!(graph.operators[2].attributes, [("alpha".into(), Attribute::Numbers(vec![0.5]))]);
    assert_eq!(graph.operators[3].activation, Some(Function::Gelu { by_tanh: false }));
    let place = graph.location(&tensor(&graph, "w").data).unwrap();
    assert_eq!(bytes[place], [1_f32, 2.0, 3.0, 4.0].map(f32::to_le_bytes).concat());
}

#[test]
fn a_cut_or_foreign_file_is_refused() {
    let read = |bytes: &[u8]| crate::read(bytes.into(), Format::Onnx, &batch(1));
    let whole = residual_onnx().encode();
    (0..whole.len()).for_each(|len| assert_refused(read(&whole[..len]), "cut short"));
    assert_refused(read(&branching_tflite().encode()), "name it .tflite");
    // Each pair of bytes is an empty operator set.
    assert_refused(read(&[0x42, 0].repeat(MAX_FIELDS + 1)), "the limit is 8000000 fields");
}

//! Steps, lifetimes, sharing and refusals in ONNX models.

use vtcm_graph::samples::{Onnx, branching_tflite, residual_onnx};
use vtcm_graph::{Format, MAX_FIELDS, Options, Source};

use crate::{assert_refused, lines};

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
    assert_refused(read(with("y = If x then_branch={}").declare("y", "1")), "control flow");
    assert_refused(read(with("y = Relu z")), "no input, weight or earlier operator gives \"z\"");
    assert_refused(read(with("y = MatMul x x").declare("y", "1")), "cannot be multiplied");
    let declared = read(with("y = Mystery x").declare("y", "5,5")).unwrap();
    assert_eq!(lines(&declared)[1], "y,0,1,100,0");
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

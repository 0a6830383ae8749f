//! Each shape rule, against the definitions in ONNX's operator reference.

use vtcm_graph::samples::Onnx;
use vtcm_graph::{Format, Options};

/// The bytes of `y`, after `nodes` that are separated by semicolons.
fn bytes_of_y(nodes: &str) -> Result<u64, String> {
    let model = (Onnx::default().input("x", "2,4,9,10").input("m", "3,5").input("v", "5"))
        .weight("w", &[6, 4, 3, 3])
        .weight("up", &[4, 3, 2, 2])
        .weight("r", &[2, 28, 7])
        .floats("half", &[1.0, 1.0, 0.5, 2.5])
        .integers("one", &[1])
        .integers("two", &[2])
        .integers("last", &[-1])
        .integers("least", &[i64::MIN])
        .integers("most", &[i64::MAX])
        .integers("pads", &[0, 1, 2, -1]);
    let model = nodes.split("; ").fold(model, Onnx::node);
    let source = crate::read(model.encode(), Format::Onnx, &Options::default())?;
    Ok(source.trace.rows().iter().find(|row| row.id == "y").unwrap().size)
}

#[test]
fn sizes_follow_the_reference() {
    const FLOAT: u64 = 4;
    for (nodes, bytes) in [
        ("y = Conv x w", 2 * 6 * 7 * 8 * FLOAT),
        ("y = Conv x w strides=2,3 pads=1,0,1,2 dilations=2,1", 2 * 6 * 4 * 4 * FLOAT),
        ("y = Conv x w strides=2,2 auto_pad=SAME_UPPER", 2 * 6 * 5 * 5 * FLOAT),
        ("y = ConvTranspose x up strides=2,2 output_padding=1,0", 2 * 3 * 19 * 20 * FLOAT),
        ("y = MaxPool x kernel_shape=2,3 strides=2,2 ceil_mode=1", 2 * 4 * 5 * 5 * FLOAT),
        ("p y = MaxPool x kernel_shape=2,3 strides=2,2", 2 * 4 * 4 * 4 * 8),
        ("y = GlobalAveragePool x", 2 * 4 * FLOAT),
        ("y = Resize x _ half", 2 * 4 * 4 * 25 * FLOAT),
        ("y = Pad m pads", 5 * 5 * FLOAT),
        ("y = MatMul m v", 3 * FLOAT),
        ("y = Gemm m m transA=1", 5 * 5 * FLOAT),
        ("y = Einsum x x equation=...ij,...kj->...ik", 2 * 4 * 9 * 9 * FLOAT),
        ("y = Greater m v", 3 * 5),
        ("y = QuantizeLinear m v", 3 * 5),
        ("y = ReduceMean x axes=-1,1 keepdims=0", 2 * 9 * FLOAT),
        ("y = ArgMax x axis=2", 2 * 4 * 10 * 8),
        ("y = Concat m m m axis=-1", 3 * 15 * FLOAT),
        ("a b y = Split x axis=3", 2 * 4 * 9 * 2 * FLOAT),
        ("y = Slice m one most one two", 3 * 2 * FLOAT),
        ("y = Slice m last least one last", 3 * 5 * FLOAT),
        ("y = Gather x pads axis=2", 2 * 4 * 4 * 10 * FLOAT),
        ("t y = TopK m two", 3 * 2 * 8),
        ("t = Transpose m; y = MatMul m t", 3 * 3 * FLOAT),
        ("u = Unsqueeze v last; y = Add u v", 5 * 5 * FLOAT),
        ("f = Flatten x axis=2; y = Gemm f f transB=1", 8 * 8 * FLOAT),
        ("d = DepthToSpace x blocksize=2; y = ReduceMax d axes=2", 2 * 20 * FLOAT),
        ("u = Unsqueeze m one; y = LSTM u r r", 3 * 2 * 7 * FLOAT),
        ("s = Shape x; n = Gather s last; k = Div n two; y = Tile v k", 25 * FLOAT),
        ("s = Shape x start=2; c = Concat s one axis=0; y = Expand v c", 9 * 10 * 5 * FLOAT),
    ] {
        assert_eq!(bytes_of_y(nodes), Ok(bytes), "{nodes}");
    }
}

#[test]
fn wrong_operands_are_errors() {
    for (nodes, expected) in [
        ("y = Conv x w strides=0,1", "is 0"),
        ("y = Conv x w dilations=9,9", "its kernel spans 19, but its input only 9"),
        ("y = Conv m w", "does not suit"),
        ("y = Add x m", "do not broadcast"),
        ("y = Reshape m two", "cannot be reshaped"),
        ("y = Concat m v axis=0", "cannot be joined"),
        ("y = Transpose m perm=0,0", "leaves out an axis"),
        ("y = Gather m one axis=2", "axis 2 is outside rank 2"),
        ("y = Tile v most", "a dimension comes to"),
    ] {
        let message = bytes_of_y(nodes).unwrap_err();
        assert!(message.contains(expected), "{nodes}: {message}");
    }
}

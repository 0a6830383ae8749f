//! Each shape rule, against the definitions in ONNX's and ONNX Runtime's operator references.

use vtcm_graph::samples::Onnx;
use vtcm_graph::{Format, Graph, Options};

/// The type and the dimensions of `y`, after `nodes` that are separated by semicolons.
fn type_of_y(nodes: &str) -> Result<String, String> {
    let model = (Onnx::default().input("x", "2,4,9,10").input("m", "3,5").input("v", "5"))
        .input("t", "2,6,8")
        .input("grid", "2,7,3,2")
        .input("signal", "2,64,1")
        .byte_input("q", "2,4,9,10")
        .weight("w", &[6, 4, 3, 3])
        .weight("up", &[4, 3, 2, 2])
        .weight("r", &[2, 28, 7])
        .weight("gates", &[2, 28, 5])
        .weight("gain", &[8])
        .weight("qkv", &[8, 24])
        .weight("cache", &[2, 2, 3, 4])
        .floats("half", &[1.0, 1.0, 0.5, 2.5])
        .floats("s", &[0.5])
        .bytes("z", &[], 0)
        .integers("one", &[1])
        .integers("two", &[2])
        .integers("last", &[-1])
        .integers("least", &[i64::MIN])
        .integers("most", &[i64::MAX])
        .integers("pair", &[3, 5])
        .integers("block", &[2, 1])
        .integers("pads", &[0, 1, 2, -1]);
    let nodes = nodes.replace("ms.", "com.microsoft.");
    let model = nodes.split("; ").fold(model, Onnx::node).output("y");
    let options = Options { as_written: true, ..Options::default() };
    let graph =
        Graph::parse(model.encode(), Format::Onnx, &options).map_err(|it| format!("{it:#}"))?;
    let y = crate::tensor(&graph, "y");
    Ok(format!("{}{:?}", y.element, y.shape))
}

#[track_caller]
fn assert_types(cases: &[(&str, &str)]) {
    for (nodes, expected) in cases {
        assert_eq!(type_of_y(nodes).as_deref(), Ok(*expected), "{nodes}");
    }
}

#[test]
fn standard_operators() {
    assert_types(&[
        ("y = Conv x w", "float32[2, 6, 7, 8]"),
        ("y = Conv x w strides=2,3 pads=1,0,1,2 dilations=2,1", "float32[2, 6, 4, 4]"),
        ("y = Conv x w strides=2,2 auto_pad=SAME_UPPER", "float32[2, 6, 5, 5]"),
        ("y = ConvInteger q w", "int32[2, 6, 7, 8]"),
        ("y = ConvTranspose x up strides=2,2 output_padding=1,0", "float32[2, 3, 19, 20]"),
        ("y = MaxPool x kernel_shape=2,3 strides=2,2 ceil_mode=1", "float32[2, 4, 5, 5]"),
        ("p y = MaxPool x kernel_shape=2,3 strides=2,2", "int64[2, 4, 4, 4]"),
        ("y = AveragePool x kernel_shape=10,2 strides=10,2", "float32[2, 4, 1, 5]"),
        ("y = GlobalAveragePool x", "float32[2, 4, 1, 1]"),
        ("y = Resize x _ half", "float32[2, 4, 4, 25]"),
        (
            "y = Resize x _ _ pair axes=2,3 keep_aspect_ratio_policy=not_larger",
            "float32[2, 4, 3, 3]",
        ),
        (
            "y = Resize x _ _ pair axes=2,3 keep_aspect_ratio_policy=not_smaller",
            "float32[2, 4, 5, 5]",
        ),
        (
            "y = Resize x v half coordinate_transformation_mode=tf_crop_and_resize",
            "float32[2, 4, 4, 25]",
        ),
        ("y = Pad m pads", "float32[5, 5]"),
        ("y = CenterCropPad x pair axes=-1,1", "float32[2, 5, 9, 3]"),
        ("y = GridSample x grid", "float32[2, 4, 7, 3]"),
        ("y = RoiAlign x m v output_height=6", "float32[3, 4, 6, 1]"),
        ("y = Col2Im t pair block", "float32[2, 3, 3, 5]"),
        ("y = DFT signal onesided=1", "float32[2, 33, 2]"),
        ("y = STFT signal two v", "float32[2, 30, 3, 2]"),
        ("y = MatMul m v", "float32[3]"),
        ("y = Gemm m m transA=1", "float32[5, 5]"),
        ("y = Einsum x x equation=...ij,...kj->...ik", "float32[2, 4, 9, 9]"),
        ("y = Attention t t t q_num_heads=2 kv_num_heads=2", "float32[2, 6, 8]"),
        (
            "a b c y = Attention t t t _ cache cache q_num_heads=2 kv_num_heads=2",
            "float32[2, 2, 6, 9]",
        ),
        ("y = TensorScatter x cache", "float32[2, 4, 9, 10]"),
        ("y = EyeLike m dtype=6", "int32[3, 5]"),
        ("y = RandomNormal shape=2,7 dtype=10", "float16[2, 7]"),
        ("y = RandomUniformLike m", "float32[3, 5]"),
        ("y = Bernoulli m dtype=9", "bool[3, 5]"),
        ("y = Multinomial m sample_size=2", "int32[3, 2]"),
        ("y = Greater m v", "bool[3, 5]"),
        ("y = QuantizeLinear m v", "uint8[3, 5]"),
        ("y = ReduceMean x axes=-1,1 keepdims=0", "float32[2, 9]"),
        ("y = ArgMax x axis=2", "int64[2, 4, 1, 10]"),
        ("y = Concat m m m axis=-1", "float32[3, 15]"),
        ("a b y = Split x axis=3", "float32[2, 4, 9, 2]"),
        ("y = Slice m one most one two", "float32[3, 2]"),
        ("y = Slice m last least one last", "float32[3, 5]"),
        ("y = Gather x pads axis=2", "float32[2, 4, 4, 10]"),
        ("a y = TopK m two", "int64[3, 2]"),
        ("a = Transpose m; y = MatMul m a", "float32[3, 3]"),
        ("u = Unsqueeze v last; y = Add u v", "float32[5, 5]"),
        ("f = Flatten x axis=2; y = Gemm f f transB=1", "float32[8, 8]"),
        ("d = DepthToSpace x blocksize=2; y = ReduceMax d axes=2", "float32[2, 1, 1, 20]"),
        ("u = Unsqueeze m one; y = LSTM u gates r", "float32[3, 2, 1, 7]"),
    ]);
}

#[test]
fn shapes_that_the_model_computes() {
    assert_types(&[
        ("a = Shape x; n = Gather a last; k = Div n two; y = Tile v k", "float32[25]"),
        ("a = Shape x start=2; c = Concat a one axis=0; y = Expand v c", "float32[9, 10, 5]"),
        ("c = Clip block two; y = ConstantOfShape c", "float32[2, 2]"),
        ("c = Relu pads; y = ConstantOfShape c", "float32[0, 1, 2, 0]"),
        ("c = Max one block pair; y = ConstantOfShape c", "float32[3, 5]"),
        ("c = Tile pair two; y = ConstantOfShape c", "float32[3, 5, 3, 5]"),
    ]);
}

#[test]
fn onnx_runtimes_operators() {
    assert_types(&[
        ("y = ms.QuantizeLinear m s z", "uint8[3, 5]"),
        ("y = ms.DequantizeLinear q s z", "float32[2, 4, 9, 10]"),
        ("y = QLinearConv q s z w s z s z", "uint8[2, 6, 7, 8]"),
        (
            "a = Transpose q perm=0,2,3,1; y = ms.QLinearConv a s z w s z s z channels_last=1",
            "uint8[2, 7, 8, 6]",
        ),
        ("y = ms.QLinearAdd z s z q s z s", "uint8[2, 4, 9, 10]"),
        ("y = ms.QLinearConcat s z q s z q s z axis=1", "uint8[2, 8, 9, 10]"),
        ("y = ms.QLinearGlobalAveragePool q s z s z", "uint8[2, 4, 1, 1]"),
        ("y = ms.QLinearReduceMean q s z s z axes=1 keepdims=0", "uint8[2, 9, 10]"),
        ("y = ms.QGemm m s z m s z _ s z transB=1", "uint8[3, 3]"),
        ("y = ms.QGemm m s z m s z transA=1", "float32[5, 5]"),
        ("y = ms.FusedConv x w activation=Relu", "float32[2, 6, 7, 8]"),
        ("y = ms.FusedMatMul x x transA=1", "float32[2, 4, 10, 10]"),
        ("y = ms.MatMulNBits t z s K=8 N=3", "float32[2, 6, 3]"),
        ("y = ms.BiasSplitGelu t v", "float32[2, 6, 4]"),
        ("a y = ms.Attention t qkv num_heads=2", "float32[2, 2, 2, 6, 4]"),
        ("a y = ms.MultiHeadAttention t t t _ _ _ cache cache num_heads=2", "float32[2, 2, 9, 4]"),
        (
            "y = ms.GroupQueryAttention t _ _ _ _ one two num_heads=2 kv_num_heads=1",
            "float32[2, 6, 4]",
        ),
        ("a b y = ms.SkipLayerNormalization t t gain", "float32[2, 6, 1]"),
        ("y = ms.EmbedLayerNormalization m _ qkv", "float32[3, 5, 24]"),
        ("y = ms.RotaryEmbedding t one m m", "float32[2, 6, 8]"),
    ]);
}

#[test]
fn wrong_operands_are_errors() {
    for (nodes, expected) in [
        ("y = Conv x w strides=0,1", "is 0"),
        ("y = Conv x w dilations=9,9", "its kernel spans 19, but its input only 9"),
        ("y = Conv m w", "does not suit"),
        ("y = Conv x up", "its weights take 3, but its input [2, 4, 9, 10] has 4"),
        ("y = Conv x w group=2", "the channels do not match"),
        ("y = ConvTranspose x w", "the channels do not match"),
        ("y = BatchNormalization x v v v v", "the channels do not match"),
        ("y = ms.Attention t m num_heads=1", "the channels do not match"),
        ("y = PRelu x v", "input 1 is [5], but is applied to [2, 4, 9, 10]"),
        ("y = Gemm m m v transB=1", "input 2 is [5], but is applied to [3, 3]"),
        ("y = LayerNormalization t v", "the channels do not match"),
        ("y = ms.SkipLayerNormalization t t v", "the channels do not match"),
        ("y = LSTM t gates r", "its weights take 5, not 8"),
        ("y = Attention t t t q_num_heads=2 kv_num_heads=1", "a query has 4, but a key 8"),
        ("y = ms.MultiHeadAttention t r r num_heads=1", "a query has 8, but a key 7"),
        ("y = ms.GatherBlockQuantized q one s bits=16", "`bits` is 16"),
        ("y = Squeeze m one", "axis 1 of [3, 5] cannot be squeezed"),
        ("c = Concat last last axis=0; y = Reshape m c", "leaves 2 sizes"),
        ("y = ms.MatMulNBits t z s K=7 N=3", "cannot be multiplied"),
        ("y = MaxPool x kernel_shape=11,2 strides=2,2", "its kernel spans 11"),
        ("y = Add x m", "do not broadcast"),
        ("y = Reshape m two", "cannot be reshaped"),
        ("y = Concat m v axis=0", "cannot be joined"),
        ("y = Transpose m perm=0,0", "leaves out an axis"),
        ("y = Gather m one axis=2", "axis 2 is outside rank 2"),
        ("y = Tile v most", "a dimension comes to"),
    ] {
        let message = type_of_y(nodes).unwrap_err();
        assert!(message.contains(expected), "{nodes}: {message}");
    }
}

//! Builders of small models, for tests and for seeding the fuzzer.

mod network;
mod onnx;
mod tflite;

pub use network::{random_network, residual_network};
pub use onnx::Onnx;
pub use tflite::Tflite;

/// Every sample here, under a file name.
pub fn files() -> [(&'static str, Vec<u8>); 8] {
    [
        ("network.tflite", residual_network()),
        ("block.tflite", block_tflite().encode()),
        ("residual.onnx", residual_onnx().encode()),
        ("quantised.onnx", quantised_onnx().encode()),
        ("fused.onnx", fused_onnx().encode()),
        ("branching.tflite", branching_tflite().encode()),
        ("streaming.tflite", streaming_tflite().encode()),
        ("dilated.tflite", dilated_tflite().encode()),
    ]
}

/// An ONNX residual block with an open batch: a convolution, a bias, a ReLU, a skip and a reshape.
pub fn residual_onnx() -> Onnx {
    Onnx::default()
        .input("x", "batch,4,16,16")
        .weight("w", &[4, 4, 3, 3])
        .weight("bias", &[4, 1, 1])
        .integers("flat", &[0, -1])
        .node("conv = Conv x w pads=1,1,1,1")
        .node("biased = Add bias conv")
        .node("relu = Relu biased")
        .node("sum = Add x relu")
        .node("y = Reshape sum flat")
        .output("y")
}

/// A TFLite model whose second input is first read late, and whose first output is written early.
pub fn branching_tflite() -> Tflite {
    let tensors = ["a", "b", "early", "relu", "sum", "late"];
    let model = tensors.iter().fold(Tflite::default(), |model, name| model.tensor(name, &[1, 64]));
    model
        .constant("scale", &[1, 64])
        .operator("MUL", &[0, 6], &[2])
        .operator("RELU", &[0], &[3])
        .operator("ADD", &[3, 1], &[4])
        .operator("MUL", &[4, 4], &[5])
        .ends(&[0, 1], &[2, 5])
}

/// A residual block as ONNX Runtime's quantiser writes it, with floats in and out. Each tensor
/// between has 65,536 elements.
pub fn quantised_onnx() -> Onnx {
    let model = (Onnx::default().input("x", "1,16,64,64").output("y"))
        .floats("s", &[0.5])
        .bytes("z", &[], 128)
        .floats("ws", &[0.25; 16])
        .bytes("w", &[16, 16, 3, 3], 1)
        .node("wf = DequantizeLinear w ws axis=0");
    let pair = |model: Onnx, name: &str| {
        (model.node(&format!("{name}q = QuantizeLinear {name} s z")))
            .node(&format!("{name}f = DequantizeLinear {name}q s z"))
    };
    let model = pair(model, "x").node("a = Conv xf wf pads=1,1,1,1").node("b = Relu a");
    let model = pair(model, "b").node("c = Conv bf wf pads=1,1,1,1");
    (pair(model, "c").node("d = Add cf bf"))
        .node("dq = QuantizeLinear d s z")
        .node("y = DequantizeLinear dq s z")
}

/// What PyTorch exports for `squeeze(1)` on an open shape, then some of ONNX Runtime's operators.
pub fn fused_onnx() -> Onnx {
    let branch = |node| Onnx::default().node(node).output("result");
    (Onnx::default().input("x", "batch,1,6,8").output("y"))
        .integers("one", &[1])
        .weight("w", &[8, 24])
        .weight("gamma", &[8])
        .floats("s", &[0.5])
        .bytes("z", &[], 0)
        .node("shape = Shape x")
        .node("size = Gather shape one")
        .node("is_one = Equal size one")
        .branches("t = If is_one", branch("result = Squeeze x one"), branch("result = Identity x"))
        .node("a = com.microsoft.Attention t w num_heads=2")
        .node("n = com.microsoft.SkipLayerNormalization a t gamma")
        .node("m = com.microsoft.FusedMatMul n n transB=1")
        .node("q = com.microsoft.QuantizeLinear m s z")
        .node("y = com.microsoft.QLinearAdd q s z q s z s z")
}

/// A TFLite model that adds its input to a resource variable, which `CALL_ONCE` fills with 2.
pub fn streaming_tflite() -> Tflite {
    (Tflite::default().tensor("x", &[64]).tensor("old", &[64]).tensor("y", &[64]))
        .operator("CALL_ONCE init_subgraph_index=1", &[], &[])
        .handle("total")
        .operator("READ_VARIABLE", &[3], &[1])
        .operator("ADD", &[0, 1], &[2])
        .operator("ASSIGN_VARIABLE", &[3, 2], &[])
        .ends(&[0], &[2])
        .handle("total")
        .constant("first", &[64])
        .operator("ASSIGN_VARIABLE", &[0, 1], &[])
        .ends(&[], &[])
}

/// A dilated convolution in TFLite's old form, whose open batch of 1 becomes 16 and then 1 again.
pub fn dilated_tflite() -> Tflite {
    (Tflite::default().tensor("x", &[-1, 32, 32, 8]).integers("block", &[4, 4]))
        .integers("none", &[0; 4])
        .constant("w", &[1, 3, 3, 8])
        .tensor("a", &[-1, 8, 8, 8])
        .tensor("b", &[-1, 8, 8, 8])
        .tensor("c", &[-1, 8, 8, 8])
        .tensor("y", &[-1, 32, 32, 8])
        .operator("SPACE_TO_BATCH_ND", &[0, 1, 2], &[4])
        .operator("DEPTHWISE_CONV_2D stride_w=1 stride_h=1", &[4, 3], &[5])
        .operator("MUL", &[4, 5], &[6])
        .operator("BATCH_TO_SPACE_ND", &[6, 1, 2], &[7])
        .ends(&[0], &[7])
}

/// The model of `examples/model`: a convolution with a ReLU, another, a skip, and a pool, in floats. Weight `i` of
/// each convolution is `(i * 7 % 5 - 2) / 8`, so that small whole inputs give exact results.
pub fn block_tflite() -> Tflite {
    let weights = || (0..4 * 3 * 3 * 4).map(|index| (index * 7 % 5 - 2) as f32 / 8.0);
    let images = ["x", "hidden", "branch", "sum"];
    (images.iter().fold(Tflite::default(), |model, name| model.tensor(name, &[1, 32, 32, 4])))
        .tensor("y", &[1, 16, 16, 4])
        .floats("first", &[4, 3, 3, 4], weights())
        .floats("second", &[4, 3, 3, 4], weights())
        .operator("CONV_2D stride_w=1 stride_h=1 fused_activation_function=1", &[0, 5], &[1])
        .operator("CONV_2D stride_w=1 stride_h=1", &[1, 6], &[2])
        .operator("ADD", &[0, 2], &[3])
        .operator("MAX_POOL_2D stride_w=2 stride_h=2 filter_width=2 filter_height=2", &[3], &[4])
        .ends(&[0], &[4])
}

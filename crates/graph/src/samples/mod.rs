//! Builders of small models, for tests and for seeding the fuzzer.

mod onnx;
mod tflite;

pub use onnx::Onnx;
pub use tflite::Tflite;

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
        .operator(Tflite::MUL, &[0, 6], &[2])
        .operator(Tflite::RELU, &[0], &[3])
        .operator(Tflite::ADD, &[3, 1], &[4])
        .operator(Tflite::MUL, &[4, 4], &[5])
        .ends(&[0, 1], &[2, 5])
}

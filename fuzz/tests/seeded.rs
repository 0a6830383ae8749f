//! A quick run of each fuzz target on seeded input. It needs neither libFuzzer nor nightly Rust.

use vtcm_graph::samples;
use vtcm_testkit::Rng;

fn accepted(target: fn(&[u8]) -> usize, runs: u64, input: impl Fn(&mut Rng) -> Vec<u8>) -> usize {
    (0..runs).map(|seed| target(&input(&mut Rng::new(seed)))).sum()
}

fn noise(rng: &mut Rng) -> Vec<u8> {
    let mut bytes = vec![0; 4000];
    rng.fill(&mut bytes);
    bytes
}

fn damaged_trace(rng: &mut Rng) -> Vec<u8> {
    const SPECIAL: &[u8] = b",;\t\"'\r\n -=.09x\0\xEF\xFF";
    let mut bytes = include_bytes!("../../traces/kws.csv").to_vec();
    for _ in 0..=rng.below(3) {
        let (at, byte) = (rng.below(bytes.len()), SPECIAL[rng.below(SPECIAL.len())]);
        bytes.splice(at..at + rng.below(2), [byte].repeat(rng.below(3)));
    }
    bytes
}

#[test]
fn operations() {
    assert!(accepted(vtcm_fuzz::operations, 100, noise) > 1000);
}

#[test]
fn c_interface() {
    assert!(accepted(vtcm_fuzz::c_interface, 500, noise) > 10_000);
}

#[test]
fn trace_reader() {
    assert!(accepted(vtcm_fuzz::trace_reader, 3000, damaged_trace) > 1000);
}

fn damaged(mut bytes: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    for _ in 0..=rng.below(3) {
        let at = rng.below(bytes.len());
        bytes[at] = [0, 1, 0x7f, 0xff, rng.below(256) as u8][rng.below(5)];
    }
    bytes
}

#[test]
fn model_readers() {
    for (name, bytes) in samples::files() {
        let rows = accepted(vtcm_fuzz::model_readers, 1000, |rng| damaged(bytes.clone(), rng));
        assert!(rows > 100, "{name}");
    }
}

/// Damage seldom turns one operator into another, so this tries each on odd operands.
#[test]
fn onnx_operators() {
    assert!(accepted(vtcm_fuzz::model_readers, 3000, odd_operator) > 1000);
}

fn odd_operator(rng: &mut Rng) -> Vec<u8> {
    const STANDARD: &str = "AffineGrid Attention AveragePool BatchNormalization CenterCropPad Clip \
        Col2Im Concat Conv ConvTranspose DFT DequantizeLinear Gather Gemm GlobalMaxPool GridSample \
        LayerNormalization MatMul MaxUnpool MelWeightMatrix Multinomial Pad QLinearConv \
        QLinearMatMul QuantizeLinear ReduceSum Reshape Resize RoiAlign STFT Slice Softmax Split Tile";
    const MICROSOFT: &str = "Attention BiasSplitGelu DynamicQuantizeLSTM EmbedLayerNormalization \
        FusedConv FusedMatMul GatherBlockQuantized GroupQueryAttention MatMulIntegerToFloat \
        MatMulNBits MultiHeadAttention NhwcMaxPool QAttention QGemm QLinearAdd QLinearConcat \
        QLinearWhere SkipLayerNormalization";
    const ATTRIBUTES: &str = "axes axis bits block_size ceil_mode channels_last dilations group \
        inverse K kernel_shape kv_num_heads N num_heads onesided output_shape pads q_num_heads \
        strides transA transBatchB";
    const NUMBERS: &str = "-9223372036854775808 -1 0 1 1 2 2 3 4 4294967295 9223372036854775807";
    fn any<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
        words.split(' ').nth(rng.below(words.split(' ').count())).unwrap()
    }
    let list = |rng: &mut Rng, most: usize, words| {
        Vec::from_iter((0..rng.below(most + 1)).map(|_| any(rng, words))).join(",")
    };
    let sizes = if rng.below(4) == 0 { "0 1 1 2 4611686018427387903" } else { "1 2 2 2 4" };
    let integers = Vec::from_iter(list(rng, 4, NUMBERS).split(',').flat_map(str::parse::<i64>));
    let model = (samples::Onnx::default().input("a", &list(rng, 5, sizes)))
        .input("b", &list(rng, 4, sizes))
        .integers("c", &integers)
        .floats("d", &[0.5]);
    let mut line = match rng.below(3) {
        0 => format!("y = com.microsoft.{} a", any(rng, MICROSOFT)),
        _ => format!("y = {} a", any(rng, STANDARD)),
    };
    for _ in 0..rng.below(9) {
        line += &format!(" {}", any(rng, "a a b c c d _"));
    }
    for _ in 0..rng.below(4) {
        line += &format!(" {}={}", any(rng, ATTRIBUTES), list(rng, 4, NUMBERS));
    }
    model.node(&line).output("y").encode()
}

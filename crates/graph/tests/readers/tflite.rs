//! Reading TFLite models, and writing offline plans into them.

use vtcm_graph::samples::{Tflite, branching_tflite, residual_onnx};
use vtcm_graph::{Format, Options, Source};

use crate::{assert_refused, lines};

fn read(bytes: Vec<u8>) -> Result<Source, String> {
    crate::read(bytes, Format::Tflite, &Options::default())
}

fn relu(input: &[i32], output: &[i32], code: u32) -> Vec<u8> {
    let model = Tflite::default().tensor("x", input).tensor("y", output);
    model.operator(code, &[0], &[1]).ends(&[0], &[1]).encode()
}

#[test]
fn outputs_live_to_the_end_and_are_never_overwritten() {
    let expected = [
        "a,0,2,256,0 1,input",
        "early,0,4,256,0,output",
        "relu,1,3,256,1 2,,a",
        "b,2,3,256,2,input",
        "sum,2,4,256,2 3,,relu",
        "late,3,4,256,3,output,sum",
    ];
    assert_eq!(lines(&read(branching_tflite().encode()).unwrap()), expected);
}

#[test]
fn constant_operators_absent_operands_variables_and_repeated_names() {
    let model = (Tflite::default().tensor("t", &[4]).constant("w", &[4, 4]).tensor("dq", &[4, 4]))
        .tensor("t", &[4])
        .variable("", &[4])
        .tensor("y", &[4])
        .operator(Tflite::DEQUANTIZE, &[1], &[2])
        .operator(Tflite::FULLY_CONNECTED, &[0, 2, -1], &[3])
        .operator(Tflite::ADD, &[4, 3], &[5])
        .ends(&[0], &[5]);
    let expected =
        ["t,0,1,16,0,input", "t#3,0,2,16,0 1", "#4,0,2,16,1,input", "y,1,2,16,1,output,t#3"];
    assert_eq!(lines(&read(model.encode()).unwrap()), expected);
}

#[test]
fn only_a_batch_may_be_open() {
    let batched = read(relu(&[-1, 8], &[-1, 8], Tflite::RELU)).unwrap();
    assert!(batched.notes[0].contains("the batch is open"));
    assert_refused(read(relu(&[1, -1], &[1, -1], Tflite::RELU)), "axis 1 of \"x\" is open");
    assert_refused(read(relu(&[1, 8], &[-1, 8], Tflite::RELU)), "axis 0 of \"y\" is open");
    assert_refused(read(relu(&[-1, 8], &[-1, 2], Tflite::RESHAPE)), "has a placeholder");
}

#[test]
fn control_flow_and_damage_are_refused() {
    assert_refused(read(relu(&[1], &[1], Tflite::WHILE)), "operator 0: WHILE is control flow");
    assert_refused(read(residual_onnx().encode()), "not a TFLite model");
    let stray = Tflite::default().tensor("x", &[1]).operator(Tflite::RELU, &[0], &[7]);
    assert_refused(read(stray.encode()), "it names tensor 7, but there are 1");
    let whole = branching_tflite().encode();
    // The file ends with a name's terminator and its padding, which are not read.
    (8..whole.len() - 4).for_each(|len| assert_refused(read(whole[..len].into()), "cut short"));
}

#[test]
fn an_offline_plan_has_an_offset_for_every_tensor_and_moves_the_old_file_whole() {
    let old = branching_tflite().encode();
    let source = read(old.clone()).unwrap();
    let new = source.tflite_with_offsets(&[0, 256, 512, 768, 1024, 1280]).unwrap();
    let find = |part: &[u8]| new.windows(part.len()).position(|window| window == part);
    // The buffer's length, then the plan. The rows are in order of first use, and the tensors not.
    let words = [40, 1, 1, 7, 0, 768, 256, 512, 1024, 1280, -1];
    assert!(find(&Vec::from_iter(words.into_iter().flat_map(i32::to_le_bytes))).is_some());
    assert_eq!(find(&old).map(|at| at % 128), Some(0));
    assert_eq!(lines(&read(new).unwrap()), lines(&source));
    assert!(source.tflite_with_offsets(&[8]).is_err());
}

//! A quick run of each fuzz target on seeded input. It needs neither libFuzzer nor nightly Rust.

use vtcm_graph::samples::{branching_tflite, residual_onnx};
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

fn damaged_model(rng: &mut Rng) -> Vec<u8> {
    let is_onnx = rng.below(2) == 0;
    let mut bytes = if is_onnx { residual_onnx().encode() } else { branching_tflite().encode() };
    for _ in 0..=rng.below(3) {
        let at = rng.below(bytes.len());
        bytes[at] = [0, 1, 0x7f, 0xff, rng.below(256) as u8][rng.below(5)];
    }
    bytes
}

#[test]
fn model_readers() {
    assert!(accepted(vtcm_fuzz::model_readers, 5000, damaged_model) > 1000);
}

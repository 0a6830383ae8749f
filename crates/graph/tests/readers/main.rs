//! The readers, on small models that the tests build.

mod onnx;
mod shapes;
mod tflite;

use vtcm_graph::{Format, Lifetimes, Options, Source};

fn read(bytes: Vec<u8>, format: Format, options: &Options) -> Result<Source, String> {
    let source = Source::parse("m", bytes, format, options, Lifetimes::Scratchpad);
    source.map_err(|error| format!("{error:#}"))
}

/// The rows as CSV lines, with no header and no offsets.
fn lines(source: &Source) -> Vec<String> {
    let mut csv = Vec::new();
    source.trace.write(&[], &mut csv).unwrap();
    let csv = String::from_utf8(csv).unwrap();
    csv.lines().skip(1).map(|line| line.trim_end_matches(',').into()).collect()
}

#[track_caller]
fn assert_refused(result: Result<Source, String>, expected: &str) {
    let message = result.unwrap_err();
    assert!(message.starts_with("m: ") && message.contains(expected), "{message}");
}

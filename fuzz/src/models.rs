//! The ONNX and TFLite readers, and the writer of offline plans.

use vtcm_graph::{Format, Lifetimes, Options, Source};

/// A model that is accepted gives a valid trace, and a TFLite one gives it again with a plan added.
pub fn model_readers(input: &[u8]) -> usize {
    let format = if input.get(4..8) == Some(b"TFL3") { Format::Tflite } else { Format::Onnx };
    let read = |bytes: &[u8], dims: &[(String, u64)]| {
        let options = Options { dims: dims.into(), weights: true, ..Options::default() };
        Source::parse("fuzz", bytes.to_vec(), format, &options, Lifetimes::Scratchpad)
    };
    let Ok(source) = read(input, &[]).or_else(|_| read(input, &[("batch".into(), 2)])) else {
        return 0;
    };
    let rows = source.trace.rows();
    for row in rows {
        assert!(!row.id.is_empty() && row.uses.is_sorted() && !row.uses.is_empty());
        assert!(row.uses.iter().all(|step| (row.lower..row.upper).contains(step)));
        if let Some(donor) = row.alias.map(|alias| &rows[alias]) {
            assert_eq!((donor.upper, donor.size), (row.lower + 1, row.size));
        }
    }
    if let Ok(planned) = source.tflite_with_offsets(&vec![0; rows.len()]) {
        assert_eq!(read(&planned, &[]).unwrap().trace.rows(), rows);
    }
    rows.len()
}

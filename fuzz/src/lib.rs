//! Each target reads any bytes, panics if it finds a bug, and returns how much of its work was
//! accepted, so that a seeded run can show that it gets past the argument checks.

mod c_calls;
mod models;

pub use c_calls::c_interface;
pub use models::model_readers;
use vtcm_trace::Trace;

/// Pool and buffer operations against the model.
pub fn operations(input: &[u8]) -> usize {
    let Some((&[granule_log2, skew], input)) = input.split_first_chunk() else { return 0 };
    let mut memory = vec![0; 24 << 10];
    let start = memory.as_ptr().align_offset(4096) + usize::from(skew);
    let draws = input.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair).into());
    let (region, granule) = (&mut memory[start..][..16 << 10], 1 << (granule_log2 % 9));
    vtcm_testkit::operations::run(region, granule, &std::alloc::System, draws, |_| true).copied
}

/// A trace that is accepted keeps its promises, and reads back the same once written.
pub fn trace_reader(input: &[u8]) -> usize {
    let trace = match Trace::parse("fuzz.csv", input) {
        Ok(trace) => trace,
        Err(error) => {
            assert!(error.to_string().starts_with("fuzz.csv: "));
            return 0;
        }
    };
    let rows = trace.rows();
    assert!(rows.iter().all(|row| row.lower < row.upper && !row.id.is_empty()));
    let offsets: Vec<_> = (0..rows.len() as u64).collect();
    let mut written = Vec::new();
    trace.write(&offsets, &mut written).unwrap();
    let again = Trace::parse("again.csv", &written).unwrap();
    let facts =
        |row: &vtcm_trace::Row| (row.id.clone(), row.lower, row.upper, row.size, row.alignment);
    assert!(again.rows().iter().map(facts).eq(rows.iter().map(facts)));
    assert!(again.rows().iter().map(|row| row.offset).eq(offsets.into_iter().map(Some)));
    rows.len()
}

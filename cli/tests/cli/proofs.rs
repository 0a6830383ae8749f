//! Bounds and proofs are about the trace as written, with its gaps and without padding.

use std::ops::Range;

use proptest::prelude::{Strategy, prop, prop_assert, proptest};
use serde_json::{Value, json};

use crate::Folder;

fn report(rows: &str, command: &str) -> Value {
    let folder = Folder::with(&format!("id,lower,upper,size,gaps,offset,alignment\n{rows}"));
    let run = folder.run(&format!("{command} t.csv --json"));
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(run.code, i32::from(report["status"] != "fits"), "{report}");
    report
}

/// The status, the lower bound and whether the peak is optimal.
fn verdict(rows: &str, flags: &str) -> Value {
    let report = report(rows, format!("plan {flags}").trim());
    json!([report["status"], report["lower_bound_bytes"], report["optimal"]])
}

#[test]
fn a_fit_that_needs_a_gap_is_never_disproved() {
    let rows = "sleeper,0,4,256,1-3\nguest,1,3,256,\n";
    assert_eq!(verdict(rows, "--capacity 256"), json!(["unknown", 256, false]));
    assert_eq!(verdict(rows, ""), json!(["fits", 256, false]));
    assert_eq!(verdict(rows, "--capacity 128"), json!(["does_not_fit", 256, false]));
    let replay = report(rows, "replay --capacity 256");
    assert_eq!((&replay["status"], &replay["lower_bound_bytes"]), (&"unknown".into(), &256.into()));
    assert_eq!(report(rows, "replay --capacity 128")["status"], "does_not_fit");

    let folder = Folder::with(&format!("id,lower,upper,size,gaps\n{rows}"));
    insta::assert_snapshot!(folder.run("plan t.csv --capacity 256").exits(1));
}

#[test]
fn a_window_counts_towards_the_bound() {
    let rows = "sleeper,0,4,256,1-3@128:256\nguest,1,3,256,\n";
    assert_eq!(verdict(rows, "--capacity 384"), json!(["unknown", 384, false]));
    assert_eq!(verdict(rows, "--capacity 256"), json!(["does_not_fit", 384, false]));
}

#[test]
fn a_proof_names_only_tensors_that_need_memory() {
    let rows = "sleeper,0,4,512,1-3\na,1,3,384,\nb,2,3,384,\n";
    let failure = &report(rows, "plan --capacity 512")["failure"];
    assert_eq!((&failure["step"], &failure["load_bytes"]), (&2.into(), &768.into()));
    assert_eq!(failure["alive"].as_array().unwrap().len(), 2);
}

#[test]
fn a_gap_that_cannot_help_leaves_the_plan_optimal() {
    let rows = "sleeper,0,4,256,1-2\nguest,1,3,256,\n";
    assert_eq!(verdict(rows, ""), json!(["fits", 512, true]));
    assert_eq!(verdict(rows, "--capacity 256"), json!(["does_not_fit", 512, true]));
}

#[test]
fn pins_clash_only_where_both_need_the_bytes() {
    for (rows, status) in [
        ("a,0,4,256,1-3,0\nb,1,3,256,,0", "unknown"),
        ("a,0,4,256,1-2,0\nb,1,3,256,,0", "does_not_fit"),
        ("a,0,4,256,1-3@128:256,0\nb,1,3,128,,0", "unknown"),
        ("a,0,4,256,1-3@127:256,0\nb,1,3,128,,0", "does_not_fit"),
        ("a,0,1,10,,0\nb,0,1,10,,10,2", "unknown"),
        ("a,0,1,11,,0\nb,0,1,10,,10,2", "does_not_fit"),
    ] {
        assert_eq!(report(rows, "plan")["status"], status, "{rows}");
    }
}

#[test]
fn padding_proves_nothing() {
    // `b` could start in the padding of `a`.
    let mixed = "a,0,1,10\nb,0,1,10,,,1\n";
    assert_eq!(verdict(mixed, "--capacity 128"), json!(["unknown", 20, false]));
    assert_eq!(verdict(mixed, "--capacity 19"), json!(["does_not_fit", 20, false]));
    // The last byte is at 228, and only padding lies beyond.
    let even = "a,0,1,100\nb,0,1,100\n";
    assert_eq!(verdict(even, "--capacity 228"), json!(["unknown", 228, false]));
    assert_eq!(verdict(even, "--capacity 227"), json!(["does_not_fit", 256, true]));
    let notes = &report(even, "plan --capacity 227")["notes"];
    assert_eq!(notes, &json!(["sizes are padded for --align 128, so a smaller one may fit"]));
}

#[test]
fn a_column_that_was_not_understood_is_named() {
    let folder = Folder::with("id,lower,upper,size,align,hint,\na,0,1,1,2048,-1,\n");
    let report = folder.run("plan t.csv --json").json(0);
    assert_eq!(report["notes"], json!(["ignored 1 unknown column: align"]));
}

const STEPS: usize = 4;
const ALIGN: usize = 4;

#[derive(Clone, Debug)]
struct Row {
    steps: Range<usize>,
    size: usize,
    /// Its steps and its window.
    gap: Option<(Range<usize>, Range<usize>)>,
    pin: Option<usize>,
    align: usize,
}

impl Row {
    fn csv(&self, id: usize) -> String {
        let Self { steps, size, gap, pin, align } = self;
        let gap = gap.as_ref().map_or(String::new(), |(steps, window)| {
            format!("{}-{}@{}:{}", steps.start, steps.end, window.start, window.end)
        });
        let pin = pin.map_or("-1".into(), |pin| pin.to_string());
        format!("{id},{},{},{size},{gap},{pin},{align}\n", steps.start, steps.end)
    }

    /// A bit for each byte that it needs at `step`.
    fn needs(&self, step: usize, offset: usize) -> u64 {
        let bytes = match &self.gap {
            _ if !self.steps.contains(&step) => 0..0,
            Some((steps, window)) if steps.contains(&step) => window.clone(),
            _ => 0..self.size,
        };
        bytes.map(|byte| 1 << (offset + byte)).sum()
    }
}

fn row() -> impl Strategy<Value = Row> {
    let range = |end: usize| (0..end).prop_flat_map(move |a| (a + 1..=end).prop_map(move |b| a..b));
    let gap = prop::option::weighted(0.3, (range(STEPS), 0..4_usize, 0..7_usize));
    let pin = prop::option::weighted(0.25, 0..3_usize);
    let align = prop::sample::select(&[1, 3, ALIGN, ALIGN, ALIGN, ALIGN, 8][..]);
    (range(STEPS), 1..7_usize, gap, pin, align).prop_map(|(steps, size, gap, pin, align)| Row {
        gap: gap.map(|(steps, from, to)| (steps, from.min(size)..to.min(size))),
        pin: pin.map(|pin| pin * align),
        steps,
        size,
        align,
    })
}

/// Tries every offset for every row.
fn fits(rows: &[Row], capacity: usize, used: [u64; STEPS]) -> bool {
    let Some((row, rest)) = rows.split_first() else { return true };
    let offsets = (0..capacity).step_by(row.align).filter(|at| at + row.size <= capacity);
    offsets.filter(|&at| row.pin.is_none_or(|pin| pin == at)).any(|at| {
        (0..STEPS).all(|step| used[step] & row.needs(step, at) == 0)
            && fits(rest, capacity, std::array::from_fn(|step| used[step] | row.needs(step, at)))
    })
}

proptest! {
    #[test]
    fn verdicts_agree_with_brute_force(rows in prop::collection::vec(row(), 1..5), capacity in 1..20_usize) {
        let csv: String = rows.iter().enumerate().map(|(id, row)| row.csv(id)).collect();
        let report = report(&csv, &format!("plan --align {ALIGN} --capacity {capacity}"));
        let fits_in = |capacity| fits(&rows, capacity, [0; STEPS]);
        let wrong = if fits_in(capacity) { "does_not_fit" } else { "fits" };
        prop_assert!(report["status"] != wrong, "{report}");
        // A bound may count the last tensor's padding, and nothing else.
        let bound = report["lower_bound_bytes"].as_u64().unwrap() as usize;
        prop_assert!(!fits_in(bound.saturating_sub(ALIGN)), "{report}");
    }
}

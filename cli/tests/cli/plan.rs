use insta::assert_snapshot;

use crate::{AWKWARD, Folder, KWS, RESNET50, highest_byte};

/// Tensors that waste most of their alignment, in too many ways for the search to rule out.
fn endless() -> String {
    let rows = (0..60).map(|id| format!("{id},0,1,{},4096\n", 128 * (1 + id)));
    format!("id,lower,upper,size,alignment\n{}", rows.collect::<String>())
}

#[test]
fn a_model_is_planned_at_its_lower_bound() {
    let folder = Folder::with(RESNET50);
    assert_snapshot!(folder.run("plan t.csv --output out.csv").exits(0));
    assert_eq!(highest_byte(&folder.read("out.csv")), 2_408_448);
    assert_snapshot!(folder.run("plan out.csv --capacity 4MiB --json").exits(0));
}

#[test]
fn a_failure_shows_the_moment_and_its_crowd() {
    let folder = Folder::with(KWS);
    assert_snapshot!(folder.run("plan t.csv --capacity 15K --output out.csv").exits(1));
    assert_snapshot!(folder.run("plan t.csv --capacity 15K --json").exits(1));
    assert!(!folder.has("out.csv"));
}

#[test]
fn a_spent_budget_is_unknown_and_a_finished_search_is_a_proof() {
    let folder = Folder::with("id,lower,upper,size,alignment\na,0,1,1,256\nb,0,1,1,256\n");
    assert_snapshot!(folder.run("plan t.csv --capacity 256 --budget 0").exits(1));
    assert_eq!(
        folder.run("plan t.csv --capacity 256 --budget 0 --json").json(1)["status"],
        "unknown"
    );
    let proof = folder.run("plan t.csv --capacity 256 --json").json(1);
    assert_eq!(
        (&proof["status"], &proof["lower_bound_bytes"]),
        (&"does_not_fit".into(), &384.into())
    );
}

#[test]
fn a_time_limit_keeps_the_best_plan() {
    let folder = Folder::with(&endless());
    let run = folder.run("plan t.csv --time-limit 0.2 --output out.csv --json");
    assert_eq!(run.stderr, "", "progress is only for terminals");
    let report = run.json(0);
    assert_eq!((&report["timed_out"], &report["optimal"]), (&true.into(), &false.into()));
    assert_eq!(report["peak_bytes"], highest_byte(&folder.read("out.csv")));
}

#[test]
fn align_rounds_the_rows_that_have_none_of_their_own() {
    let folder = Folder::with("id,lower,upper,size,alignment\na,0,1,10,\nb,0,1,10,1\nc,0,1,0,\n");
    for (align, peak) in [("1", 20), ("24", 34), ("2K", 2058)] {
        assert_eq!(
            folder.run(&format!("plan t.csv --align {align} --json")).json(0)["peak_bytes"],
            peak
        );
    }
}

#[test]
fn pins_are_kept_and_gaps_are_mentioned() {
    let folder = Folder::with(AWKWARD);
    let run = folder.run("plan t.csv --output -");
    assert!(run.stderr.contains("note: gaps are treated as occupied (1 row)"), "{}", run.stderr);
    let csv = run.exits(0);
    assert!(csv.contains("\ninput,0,2,490,,0,\n") && csv.contains("\n'=1+1,"), "{csv}");
    highest_byte(&csv);
}

#[test]
fn clashing_pins_name_both_rows() {
    let folder = Folder::with("id,lower,upper,size,offset\na,0,3,256,0\nb,2,4,1,128\n");
    assert_snapshot!(folder.run("plan t.csv").exits(1));
}

#[test]
fn a_spreadsheet_file_on_standard_input_gives_the_same_plan() {
    let folder = Folder::with(KWS);
    let saved = format!("\u{feff}My model\n\n{KWS}").replace(',', "\t").replace('\n', "\r\n");
    let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(folder.pipe("plan - -o -", &utf16).exits(0), folder.run("plan t.csv -o -").exits(0));
}

#[test]
fn a_trace_with_no_rows_needs_nothing() {
    let folder = Folder::with("id,lower,upper,size\n");
    for command in ["plan t.csv --rust p.rs --header p.h", "replay t.csv --capacity 1K"] {
        assert_eq!(folder.run(&format!("{command} --svg m.svg --json")).json(0)["peak_bytes"], 0);
    }
}

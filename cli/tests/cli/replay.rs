use crate::{AWKWARD, Folder, RESNET50, highest_byte};

/// Four tensors fill 4 KiB, and two are freed. Unless those are neighbours, `e` has no hole.
fn fragmenting(second_freed: char) -> String {
    let upper = |id| if id == 'a' || id == second_freed { 1 } else { 2 };
    let rows: String = ('a'..='d').map(|id| format!("{id},0,{},1024\n", upper(id))).collect();
    format!("id,lower,upper,size\n{rows}e,1,2,2048\n")
}

#[test]
fn segments_fit_where_flat_buffers_fragment() {
    let traces = ['b', 'c', 'd'].map(|freed| Folder::with(&fragmenting(freed)));
    let fragmented =
        traces.iter().find(|folder| folder.run("replay t.csv --capacity 4K").code == 1);
    let folder = fragmented.unwrap();
    insta::assert_snapshot!(folder.run("replay t.csv --capacity 4K -o out.csv").exits(1));
    assert!(!folder.has("out.csv"));
    assert_eq!(folder.run("replay t.csv --capacity 4K --json").json(1)["refused"], "e");
    insta::assert_snapshot!(folder.run("replay t.csv --capacity 4K --segment 1K --json").exits(0));
}

#[test]
fn frees_come_first_and_then_rows_in_order() {
    let folder = Folder::with("id,lower,upper,size\nlate,1,2,1024\nearly,0,1,1024\nlater,1,2,1\n");
    let report = folder.run("replay t.csv --capacity 1K --json").json(1);
    assert_eq!((&report["refused"], &report["failure"]["step"]), (&"later".into(), &1.into()));
}

#[test]
fn flat_offsets_are_a_valid_plan() {
    for trace in [RESNET50, AWKWARD] {
        let folder = Folder::with(trace);
        folder.run("replay t.csv --capacity 4MiB --output out.csv").exits(0);
        assert!(highest_byte(&folder.read("out.csv")) <= 4 << 20);
    }
}

#[test]
fn a_model_fits_its_lower_bound_in_small_segments() {
    let run = Folder::with(RESNET50).run("replay t.csv --capacity 2408448 --segment 128 --json");
    assert_eq!(run.json(0)["most_used_bytes"], 2_408_448);
}

#[test]
fn a_scattered_buffer_never_runs_out_of_slots() {
    let small = (0..64).map(|id| format!("{id},0,{},128\n", 1 + id % 2 * 9));
    let trace = format!("id,lower,upper,size\n{}big,1,2,4096\n", small.collect::<String>());
    Folder::with(&trace).run("replay t.csv --capacity 8K --segment 128").exits(0);
}

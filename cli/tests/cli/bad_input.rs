use crate::{Folder, KWS};

#[test]
fn a_bad_trace_names_its_line_and_touches_no_file() {
    let rows = [
        "b,0,1,-5,,",
        "b,0,1,1.024,,",
        "b,2,2,1,,",
        "a,0,1,1,,",
        "b,0,1,99999999999999999999,,",
        "b,0,1,9223372036854775700,,",
        "b,0,1,1,,64",
        "b,0,1,1,,9223372036854775680",
    ];
    let mut messages = String::new();
    for row in rows {
        let folder =
            Folder::with(&format!("id,lower,upper,size,alignment,offset\na,0,1,1,,\n{row}"));
        folder.write("out.csv", "precious");
        let run = folder.run("plan t.csv -o out.csv --svg m.svg --rust p.rs --header p.h --json");
        messages += &run.stderr;
        let report = run.json(2);
        assert_eq!((&report["status"], &report["line"]), (&"error".into(), &3.into()));
        assert_eq!(folder.read("out.csv"), "precious");
        assert!(!folder.has("m.svg") && !folder.has("p.rs") && !folder.has("p.h"));
    }
    insta::assert_snapshot!(messages);
}

#[test]
fn bad_usage_says_why_and_touches_no_file() {
    let folder = Folder::with(KWS);
    folder.write("out.csv", "precious");
    for (args, cause) in [
        ("plan missing.csv", "missing.csv: "),
        ("plan t.csv --capacity 1MB", "is ambiguous"),
        ("plan t.csv --align 0", "at least 1"),
        ("plan t.csv --time-limit soon", "number of seconds"),
        ("plan t.csv --header p.h --prefix 9", "use a letter"),
        ("plan t.csv --svg ./t.csv", "would overwrite the trace"),
        ("plan t.csv --svg out.csv -o out.csv", "two outputs"),
        ("plan t.csv --json -o -", "--json takes standard output"),
        ("plan t.csv --svg m.svg -o out.csv --rust nowhere/p.rs", "p.rs: cannot write"),
        ("replay t.csv", "--capacity"),
        ("replay t.csv --capacity 1M --segment 1K -o out.csv", "cannot be used with"),
        ("replay t.csv --capacity 2048M", "under 2 GiB"),
        ("replay t.csv --capacity 0", "at least its alignment"),
        ("replay t.csv --capacity 1M --align 24", "power of two"),
    ] {
        let run = folder.run(args);
        assert!(run.stderr.contains(cause), "{args}: {}", run.stderr);
        assert_eq!(run.exits(2).is_empty(), !args.contains("--json"));
    }
    assert_eq!((&*folder.read("t.csv"), &*folder.read("out.csv")), (KWS, "precious"));
    assert!(!folder.has("m.svg"));
}

//! Output files under a shell's limits, links and redirections.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use crate::{Folder, KWS, RESNET50};

/// Every output flag of both commands, less its file name.
const OUTPUTS: [&str; 6] = [
    "plan t.csv -o",
    "plan t.csv --svg",
    "plan t.csv --rust",
    "plan t.csv --header",
    "replay t.csv --capacity 4M -o",
    "replay t.csv --capacity 4M --svg",
];

impl Folder {
    /// Each entry's name, with its inode, time and bytes unless it is a dangling link or a folder.
    fn state(&self) -> BTreeMap<String, Option<(u64, SystemTime, String)>> {
        let entries = fs::read_dir(self.0.path()).unwrap().map(Result::unwrap);
        let state = |entry: fs::DirEntry| {
            let facts = fs::read_to_string(entry.path()).ok().map(|text| {
                let metadata = fs::metadata(entry.path()).unwrap();
                (metadata.ino(), metadata.modified().unwrap(), text)
            });
            (entry.file_name().into_string().unwrap(), facts)
        };
        entries.map(state).collect()
    }

    #[track_caller]
    fn fails_untouched(&self, script: &str, cause: &str) {
        let before = self.state();
        let run = self.shell(script);
        assert!(run.code == 2 && run.stderr.contains(cause), "{script}: {}", run.stderr);
        assert!(self.state() == before, "{script}");
    }
}

/// Has `plain`, a `symbolic` link to it, `hard` and `twin` as one file, and a `dangling` link.
fn old_outputs(trace: &str, old: &str) -> Folder {
    let folder = Folder::with(trace);
    folder.write("plain", old);
    folder.write("hard", old);
    folder.shell("ln -s plain symbolic && ln hard twin && ln -s missing dangling").exits(0);
    folder
}

#[test]
fn a_write_that_fails_half_way_changes_nothing() {
    for old in ["short".into(), "long\n".repeat(20_000)] {
        let folder = old_outputs(RESNET50, &old);
        for command in OUTPUTS {
            for name in ["plain", "symbolic", "hard", "dangling", "new"] {
                let script = format!("ulimit -f 2; vtcm {command} {name}");
                folder.fails_untouched(&script, &format!("{name}: cannot write"));
            }
        }
    }
}

#[test]
fn a_later_failure_takes_back_the_earlier_files() {
    let folder = old_outputs(KWS, &"long\n".repeat(20_000));
    for name in ["plain", "symbolic", "hard", "dangling", "new"] {
        for (rest, cause) in [
            ("-o /dev/full", "/dev/full: cannot write"),
            ("-o folder/", "folder/: cannot write"),
            ("-o nowhere/out", "nowhere/out: cannot write: No such file or directory"),
            ("-o .", ".: cannot write"),
            ("-o - >/dev/full", "cannot write to standard output"),
            (">/dev/full", "cannot write to standard output"),
            ("--json >/dev/full", "cannot write to standard output"),
        ] {
            for command in ["plan t.csv", "replay t.csv --capacity 4M"] {
                folder.fails_untouched(&format!("vtcm {command} --svg {name} {rest}"), cause);
            }
        }
    }
}

#[test]
fn links_and_permissions_outlive_a_write() {
    let folder = old_outputs(KWS, &"long\n".repeat(20_000));
    let expected = folder.run("plan t.csv -o -").exits(0);
    let script = "chmod 604 plain hard; umask 027
        for name in symbolic hard dangling; do vtcm plan t.csv -o $name || exit; done
        test -L symbolic && test -L dangling";
    folder.shell(script).exits(0);
    for (name, mode) in [("plain", 0o604), ("twin", 0o604), ("missing", 0o640)] {
        assert_eq!(folder.read(name), expected);
        assert_eq!(fs::metadata(folder.0.path().join(name)).unwrap().mode() & 0o777, mode);
    }
    assert_eq!(folder.state().len(), 7, "no staging folder is left");
}

#[test]
fn pipes_devices_and_descriptors_are_written_through() {
    let folder = Folder::with(KWS);
    let expected = folder.run("plan t.csv -o -").exits(0);
    for script in [
        "mkfifo fifo; vtcm plan t.csv -o fifo >/dev/null & cat fifo; test -p fifo",
        "vtcm plan t.csv -o /dev/fd/3 3>&1 >/dev/null",
        "exec 3>held 4<held; vtcm plan t.csv -o /dev/fd/3 >/dev/null; cat <&4",
        "vtcm plan - -o - <t.csv >out; cat out",
    ] {
        assert_eq!(folder.shell(script).exits(0), expected, "{script}");
    }
    folder.shell("vtcm plan t.csv -o /dev/null --svg /dev/null --json >/dev/null").exits(0);
}

#[test]
fn the_trace_is_no_output_under_any_name() {
    let folder = Folder::with(KWS);
    folder.shell("ln t.csv hard && ln -s t.csv symbolic").exits(0);
    let cause = "would overwrite the trace";
    for command in OUTPUTS {
        for name in ["./t.csv", "hard", "symbolic", "- >>t.csv", "new >>hard", "new --json >>hard"]
        {
            folder.fails_untouched(&format!("vtcm {command} {name}"), cause);
        }
        let command = command.replace("t.csv", "-");
        for name in ["t.csv", "/dev/stdin"] {
            folder.fails_untouched(&format!("vtcm {command} {name} <t.csv"), cause);
        }
    }
}

#[test]
fn two_outputs_are_not_one_file_under_any_names() {
    let folder = old_outputs(KWS, "precious");
    folder.shell("ln -s . here").exits(0);
    for (rest, cause) in [
        ("-o plain --svg symbolic", "two outputs"),
        ("--rust hard --header twin", "two outputs"),
        ("-o dangling --svg missing", "two outputs"),
        ("-o new --svg here/new", "two outputs"),
        ("-o - --svg plain >>plain", "two outputs"),
        ("-o - --svg /dev/stdout", "two outputs"),
        ("-o - --svg - >/dev/null", "two outputs"),
        ("-o /dev/stdout --json", "--json takes standard output"),
        ("-o plain >>plain", "the summary is redirected to this file"),
        ("-o /dev/stdout >>plain", "the summary is redirected to this file"),
    ] {
        folder.fails_untouched(&format!("vtcm plan t.csv {rest}"), cause);
    }
}

#[test]
fn a_broken_standard_error_does_not_change_the_exit_status() {
    let folder = Folder::with(KWS);
    // Descriptor 4 is a pipe whose reader has left.
    let setup = "rm -f fifo; mkfifo fifo; exec 3<>fifo 4>fifo 3<&-";
    for stderr in ["2>/dev/full", "2>&-", "2>&4"] {
        for (args, code) in [
            ("plan t.csv -o -", 0),
            ("plan t.csv --capacity 1K -o -", 1),
            ("replay t.csv --capacity 1K --svg -", 1),
            ("plan missing.csv", 2),
            ("plan missing.csv --json >/dev/full", 2),
            ("plan --no-such-flag", 2),
            ("plan t.csv >&4", 0),
        ] {
            let run = folder.shell(&format!("{setup}; vtcm {args} {stderr}"));
            assert_eq!(run.code, code, "{args} {stderr}");
        }
    }
}

#[test]
fn a_huge_bad_trace_is_refused_in_memory_near_its_size() {
    let folder = Folder::with("");
    for (byte, cause) in [(b',', "the limit is 1 MiB in a row"), (0xff, "not UTF-8")] {
        fs::write(folder.0.path().join("t.csv"), vec![byte; 30 << 20]).unwrap();
        let run = folder.shell("ulimit -v 100000; vtcm plan t.csv");
        assert!(run.code == 2 && run.stderr.contains(cause), "{}", run.stderr);
    }
}

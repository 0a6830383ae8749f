//! The `vtcm` command, run as a user runs it.

mod bad_input;
mod compile;
mod format_1;
mod maps;
mod models;
#[cfg(target_os = "linux")]
mod outputs;
mod plan;
mod proofs;
mod release_0_2_0;
mod replay;
mod sharing;
mod spill;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const KWS: &str = include_str!("../../../traces/kws.csv");
const RESNET50: &str = include_str!("../../../traces/resnet50.csv");
/// Has every column, and ids that are awkward in XML, source code and spreadsheets.
const AWKWARD: &str = include_str!("../format-1/trace.csv");

/// A folder that holds `t.csv`.
struct Folder(TempDir);

struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with(trace: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("t.csv", trace);
        folder
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    fn run(&self, args: &str) -> Run {
        self.pipe(args, b"")
    }

    fn pipe(&self, args: &str, input: &[u8]) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vtcm"));
        self.execute(command.args(args.split(' ')), input)
    }

    /// Runs a script in which `vtcm` is the command under test.
    #[cfg(target_os = "linux")]
    fn shell(&self, script: &str) -> Run {
        let script = format!("vtcm() {{ \"$0\" \"$@\"; }}; {script}");
        self.execute(Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_vtcm")]), b"")
    }

    fn execute(&self, command: &mut Command, input: &[u8]) -> Run {
        command.current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Run { code: output.status.code().unwrap(), stdout, stderr }
    }
}

impl Run {
    /// Standard output, from a run that ended with `code`.
    #[track_caller]
    fn exits(self, code: i32) -> String {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    fn json(self, code: i32) -> Value {
        serde_json::from_str(&self.exits(code)).unwrap()
    }
}

/// Compares every pair of rows in a written plan, and returns the highest byte used.
fn highest_byte(csv: &str) -> u64 {
    let trace = vtcm_trace::Trace::parse("out.csv", csv.as_bytes()).unwrap();
    let rows = trace.rows();
    let bytes = |index: usize| rows[index].offset.map(|at| (at, at + rows[index].size)).unwrap();
    for (a, b) in (0..rows.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let together = rows[a].lower.max(rows[b].lower) < rows[a].upper.min(rows[b].upper);
        assert!(!together || bytes(a).0.max(bytes(b).0) >= bytes(a).1.min(bytes(b).1));
    }
    assert!(rows.iter().all(|row| row.offset.unwrap() % row.alignment.unwrap_or(128) == 0));
    (0..rows.len()).map(|index| bytes(index).1).max().unwrap()
}

//! The facts of what the commands print with `--json`, for each of their outcomes.

use std::fs;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::facts::Facts;
use crate::project::{CARGO_QEMU, Program, Project, VTCM, stdout_with_status};

/// It needs 8 KiB.
const TRACE: &str = "id,lower,upper,size\na,0,2,4096\nb,1,3,4096\n";
const BAD_TRACE: &str = "id,lower,upper,size\na,0,2,many\n";

/// The program, its arguments, the trace and the exit status.
const RUNS: [(Program, &str, &str, i32); 10] = [
    (VTCM, "plan --capacity 8K", TRACE, 0),
    (VTCM, "plan --capacity 4K", TRACE, 1),
    (VTCM, "plan --capacity 4K --spill", TRACE, 0),
    (VTCM, "plan", BAD_TRACE, 2),
    (VTCM, "replay --capacity 8K --segment 2K", TRACE, 0),
    (VTCM, "replay --capacity 4K", TRACE, 1),
    (VTCM, "replay --capacity 8K", BAD_TRACE, 2),
    (CARGO_QEMU, "demo --target host --vtcm 8K --dma", TRACE, 0),
    (CARGO_QEMU, "demo --target host --vtcm 4K", TRACE, 1),
    (CARGO_QEMU, "demo --target host --vtcm 8K --spill", TRACE, 0),
];

/// Scripts branch on the values of these keys.
const FIXED_VALUES: [&str; 3] = [".format_version", ".status", ".target"];

pub fn facts(project: &Project) -> Result<Facts> {
    let mut facts = Facts::default();
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("trace.csv");
    for (program, arguments, trace, status) in RUNS {
        fs::write(&path, trace)?;
        let mut command = project.command(program);
        command.args(arguments.split(' ')).arg("--json").arg(&path);
        let run = format!("{} {arguments} (exit {status})", program.name);
        let object = serde_json::from_str(&stdout_with_status(&mut command, status)?)
            .with_context(|| format!("{run} printed no JSON"))?;
        add_keys(&mut facts, &run, "", &object);
    }
    Ok(facts)
}

fn add_keys(facts: &mut Facts, run: &str, path: &str, value: &Value) {
    for element in value.as_array().into_iter().flatten() {
        add_keys(facts, run, &format!("{path}[]"), element);
    }
    for (key, value) in value.as_object().into_iter().flatten() {
        let path = format!("{path}.{key}");
        let kind = match value {
            _ if FIXED_VALUES.contains(&path.as_str()) => &value.to_string(),
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::String(_) => "a string",
            Value::Array(_) => "an array",
            Value::Object(_) => "an object",
        };
        facts.add(format!("{run}: {path} is {kind}"));
        add_keys(facts, run, &path, value);
    }
}

#[cfg(test)]
mod tests {
    use crate::facts::{Edits, Facts};

    const OUTPUT: &str =
        r#"{"status": "fits", "peak": 1, "failure": null, "alive": [{"id": "a"}]}"#;

    #[test]
    fn judges_edits_to_an_output() {
        let edits = Edits::of(OUTPUT, |text| {
            let mut facts = Facts::default();
            super::add_keys(&mut facts, "run", "", &serde_json::from_str(text).unwrap());
            facts
        });
        edits.allows("1,", r#"2, "new": 3,"#);
        edits.refuses("peak", "top", ".peak");
        edits.refuses("1,", r#""1","#, ".peak");
        edits.refuses(r#""failure": null,"#, "", ".failure");
        edits.refuses("id", "name", ".alive[].id");
        edits.refuses("fits", "ok", ".status");
    }
}

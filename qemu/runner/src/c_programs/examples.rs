//! The programs in `capi/examples`, and the headers that `vtcm` writes, now and in releases.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::workbench::Workbench;
use crate::cargo;

const EXAMPLES: [&str; 6] = [
    "capi/examples/attention.c",
    "capi/examples/compiled_model.c",
    "capi/examples/convolution.c",
    "capi/examples/experts.c",
    "capi/examples/scheduled_model.c",
    "capi/tests/c/released_tables.c",
];
const TRACE: &str = "capi/examples/model.csv";
/// Each header that the examples include, and the command that writes it.
const HEADERS: [(&str, &[&str]); 2] = [
    (
        "model.h",
        &["plan", TRACE, "--capacity", "20KiB", "--spill", "--in-place", "--prefix", "MODEL"],
    ),
    ("compiled.h", &["compile", "examples/model/block.tflite", "--capacity", "8KiB"]),
];
/// It is both C and C++.
const HEADER_TEST: &str = "capi/tests/c/generated_headers.c";
/// One for each pace of the DMA model. Its seed 0 is too tame to show a missing wait.
const SEEDS: [u32; 4] = [1, 2, 3, 4];
const SUCCESS: &str = "every output matches\n";

pub fn on_hexagon(bench: &Workbench) -> Result<()> {
    HEADERS.iter().try_for_each(|(name, command)| write_header(bench, name, command))?;
    for example in EXAMPLES {
        let image = bench.link_for_hexagon(&[example], &[])?;
        under_each_seed(|seed| bench.run_on_hexagon(&image, seed)).context(example)?;
    }
    Ok(())
}

pub fn on_the_host(bench: &Workbench) -> Result<()> {
    HEADERS.iter().try_for_each(|(name, command)| write_header(bench, name, command))?;
    for example in EXAMPLES {
        let program = bench.link_for_host(&[example])?;
        under_each_seed(|seed| bench.run_in_simulator(&program, seed)).context(example)?;
    }
    write_header(bench, "plan.h", &["plan", TRACE, "--in-place"])?;
    let as_cpp = bench.path("generated_headers.cpp").display().to_string();
    fs::copy(cargo::root().join(HEADER_TEST), &as_cpp)?;
    for source in [HEADER_TEST, &as_cpp] {
        bench.run_on_host(&[source]).with_context(|| source.to_owned())?;
    }
    Ok(())
}

/// Each example's row of bytes and waits in the simulator's page has what its timeline counts.
pub fn count_as_published(bench: &Workbench) -> Result<()> {
    let page = fs::read_to_string(cargo::root().join("docs/simulator.md"))?.replace(',', "");
    let timeline = bench.path("timeline.json");
    for example in EXAMPLES.iter().filter_map(|it| it.strip_prefix("capi/examples/")) {
        let source = format!("capi/examples/{example}");
        let program = bench.link_for_host_with(&[&source], &["-DPREEMPTION_ODDS=0"])?;
        let said = bench.run(bench.host_launcher().env("VTCM_TIMELINE", &timeline).arg(program))?;
        ensure!(said == SUCCESS, "{example} ended early");
        let trace: Value = serde_json::from_slice(&fs::read(&timeline)?)?;
        let events = trace["traceEvents"].as_array();
        let counts = events.and_then(|all| all.iter().find(|it| it["name"] == "counts"));
        let count =
            |name: &str| counts.and_then(|it| it["args"][name].as_u64()).context("no counts");
        let cells =
            format!("| {} | {} |", count("ddr_read")? + count("ddr_written")?, count("waited")?);
        let row = page.lines().find(|line| line.starts_with(&format!("| `{example}`")));
        ensure!(row.is_some_and(|row| row.ends_with(&cells)), "{example} has {cells}, not {row:?}");
    }
    Ok(())
}

fn under_each_seed(run: impl Fn(u32) -> Result<String>) -> Result<()> {
    for seed in SEEDS {
        ensure!(run(seed)? == SUCCESS, "the program ended early with seed {seed}");
    }
    Ok(())
}

fn write_header(bench: &Workbench, name: &str, command: &[&str]) -> Result<()> {
    let mut vtcm = Command::new(cargo::vtcm_command()?);
    vtcm.current_dir(cargo::root()).args(command);
    let output =
        vtcm.arg("--header").arg(bench.path(name)).output().context("cannot start `vtcm`")?;
    let [summary, errors] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    ensure!(output.status.success(), "`vtcm` wrote no {name}: {summary}{errors}");
    Ok(())
}

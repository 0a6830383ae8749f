//! A checker stops each bad access of a C program at its own line.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::checker::Checker;
use super::workbench::Workbench;
use crate::cargo;

const BAD_ACCESSES: &str = "capi/tests/c/bad_accesses.c";

pub(super) fn are_stopped(bench: &Workbench, checker: Checker) -> Result<()> {
    let program = bench.link_for_host(&[BAD_ACCESSES])?;
    bench.run_in_simulator(&program, 0).context("with no mistake")?;
    let source = fs::read_to_string(cargo::root().join(BAD_ACCESSES))?;
    let named = (1..).zip(source.lines()).filter_map(|(line, text): (u32, _)| {
        Some((line, text.split_once("WRONG(\"")?.1.split_once('"')?.0))
    });
    // Only Valgrind knows which bytes are initialised.
    let is_seen = |name: &str| checker == Checker::Valgrind || !name.starts_with("uninitialised");
    let mistakes = Vec::from_iter(named.filter(|(_, name)| is_seen(name)));
    ensure!(!mistakes.is_empty(), "{BAD_ACCESSES} names no mistake");
    for (line, name) in mistakes {
        let output = bench.output(bench.host_launcher().arg(&program).arg(name))?;
        let report = String::from_utf8_lossy(&output.stderr);
        let top_frame = report
            .lines()
            .find(|it| it.contains("#0 0x") || it.contains(" at 0x") && it.ends_with(')'));
        let place = format!("bad_accesses.c:{line}");
        let is_there = if name.starts_with("DMA") {
            // The engine makes these accesses, so the top frame is the library's.
            report.contains("AddressSanitizer: heap-") || report.contains("Unaddressable byte")
        } else {
            top_frame.is_some_and(|frame| frame.trim_end_matches(')').ends_with(&place))
        };
        ensure!(
            is_there && !output.status.success(),
            "{name} was not stopped at {place}: {report}"
        );
    }
    Ok(())
}

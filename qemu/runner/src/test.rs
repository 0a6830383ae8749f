//! `cargo qemu test`: the host's tests, then the shared suite on each board.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc::{self, Sender};
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use crate::cargo::{BUILDER_MANIFEST, DMA_MODEL_MANIFEST, FUZZ_MANIFEST};
use crate::emulator::Image;
use crate::target::{Board, Target};
use crate::{BadInput, Options, c_programs, capi, cargo, cmake, footprint, hardware_dma, setup};

#[derive(clap::Args)]
pub struct Args {
    /// Run only the tests whose names contain this. `c_programs` or `cmake`, alone or before `::`,
    /// picks those checks and builds nothing else
    #[arg(default_value = "")]
    filter: String,
    /// Run only on this target; may be repeated
    #[arg(long, value_enum)]
    target: Vec<Target>,
    /// Also build new projects against the packaged crate and the last commit
    #[arg(long, conflicts_with = "target")]
    packaging: bool,
}

/// A test that builds programs of its own: its name, its target and its code.
type Check = (&'static str, Target, fn(Options) -> Result<()>);

const HEXAGON: Target = Target::Emulated(Board::Hexagon);
const SCALAR: Target = Target::Emulated(Board::HexagonScalar);
const CORTEX_M: Target = Target::Emulated(Board::CortexM);
const CHECKS: &[Check] = &[
    (hardware_dma::NAME, HEXAGON, hardware_dma::check),
    ("footprint::no_panic_path_and_stack", HEXAGON, footprint::no_panic_path),
    ("footprint::no_panic_path_and_stack", SCALAR, footprint::no_panic_path_without_hvx),
    ("footprint::oldest_and_newest_cores", HEXAGON, footprint::oldest_and_newest_cores),
    ("footprint::code_size", HEXAGON, footprint::code_size),
    ("c_programs::stack_and_size", HEXAGON, footprint::c_stack_and_size),
    ("c_programs::on_hexagon", HEXAGON, c_programs::on_hexagon),
    ("c_programs::on_the_host", Target::Host, c_programs::on_the_host),
    ("c_programs::under_the_sanitizer", Target::Host, c_programs::under_the_sanitizer),
    ("c_programs::links_for_cortex_m", CORTEX_M, c_programs::links_for_cortex_m),
    ("cmake::on_hexagon", HEXAGON, cmake::on_hexagon),
    ("cmake::on_the_host", Target::Host, cmake::on_the_host),
    ("cmake::links_for_cortex_m", CORTEX_M, cmake::links_for_cortex_m),
    ("cmake::follows_the_compiler", Target::Host, cmake::follows_the_compiler),
    ("cmake::follows_the_sources", Target::Host, cmake::follows_the_sources),
    ("cmake::ignores_the_users_rust_flags", Target::Host, cmake::ignores_the_users_rust_flags),
    ("cmake::says_what_is_missing", Target::Host, cmake::says_what_is_missing),
];
/// These run only when the filter is their whole name.
const LONG_CHECKS: &[Check] =
    &[("c_programs::under_valgrind", Target::Host, c_programs::under_valgrind)];

/// A run of `cargo test`: its name, and the arguments that select it.
type CargoTests = (&'static str, &'static [&'static str]);

const HOST_TESTS: [CargoTests; 5] = [
    ("host", &["--workspace"]),
    ("C header", &["--manifest-path", capi::MANIFEST]),
    ("C builder", &["--manifest-path", BUILDER_MANIFEST]),
    ("fuzz targets", &["--manifest-path", FUZZ_MANIFEST]),
    ("DMA model", &["--manifest-path", DMA_MODEL_MANIFEST]),
];
const COMMAND_TESTS: CargoTests = ("commands", &["--workspace", "--test", "emulated"]);
const PACKAGING_TESTS: CargoTests = ("packaging", &["--workspace", "--test", "downstream"]);

/// The groups of checks whose names no Rust test shares.
const C_GROUPS: [&str; 2] = ["c_programs", "cmake"];

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

pub fn run(args: &Args, options: Options) -> Result<()> {
    let everything = args.target.is_empty();
    let selected = |target: &Target| everything || args.target.contains(target);
    let has_rust_tests =
        !C_GROUPS.iter().any(|&group| args.filter.split("::").next() == Some(group));
    let boards: Vec<_> = Target::value_variants()
        .iter()
        .filter(|target| selected(target))
        .filter_map(|target| match target {
            Target::Host => None,
            Target::Emulated(board) => Some(*board),
        })
        .collect();
    let checks: Vec<_> = (CHECKS.iter())
        .chain(LONG_CHECKS.iter().filter(|(name, ..)| *name == args.filter))
        .filter(|(name, target, _)| selected(target) && name.contains(&args.filter))
        .collect();
    cargo::hexagon_compiler(&Vec::from_iter(boards.iter().map(|board| board.rust_target())))?;
    // First, so that any question about installing comes before the long wait.
    setup::emulators(&boards, options.install_unasked)?;
    if !checks.is_empty() {
        setup::llvm_objdump(options.install_unasked)?;
        setup::clang(options.install_unasked)?;
        setup::gcc(options.install_unasked)?;
    }
    if checks.iter().any(|(name, ..)| name.starts_with("cmake")) {
        setup::cmake(options.install_unasked)?;
    }
    let images =
        if has_rust_tests { Image::build_all("suite", &boards, options)? } else { Vec::new() };

    let mut before_checks = Vec::new();
    if has_rust_tests && selected(&Target::Host) {
        before_checks.extend(HOST_TESTS);
    }
    let after_checks = [(everything, COMMAND_TESTS), (args.packaging, PACKAGING_TESTS)];
    let after_checks =
        after_checks.into_iter().filter(|&(is_wanted, _)| is_wanted && has_rust_tests);
    let on_host = |(name, selection): CargoTests| {
        anyhow::Ok((name.to_owned(), run_on_host(selection, &args.filter, everything)?))
    };
    // An emulator uses one core, so the suites run beside the rest. Their lines are printed last.
    let tallies = thread::scope(|scope| {
        let (sender, lines) = mpsc::channel();
        let suites = scope.spawn(move || {
            let run = |image: &Image| {
                Ok((image.board.to_string(), run_suite(image, &args.filter, &sender)?))
            };
            images.iter().map(run).collect::<Result<Vec<_>>>()
        });
        let mut tallies = before_checks.into_iter().map(on_host).collect::<Result<Vec<_>>>()?;
        tallies.push(("linking".to_owned(), run_checks(&checks, options)));
        for (_, tests) in after_checks {
            tallies.push(on_host(tests)?);
        }
        lines.iter().for_each(|line| println!("{line}"));
        tallies.extend(suites.join().expect("running a suite does not panic")?);
        anyhow::Ok(tallies)
    })?;

    println!();
    for (name, Tally { passed, failed }) in &tallies {
        println!("{name:<15} {passed} ok, {failed} not ok");
    }
    let passed: usize = tallies.iter().map(|(_, tally)| tally.passed).sum();
    let failed: usize = tallies.iter().map(|(_, tally)| tally.failed).sum();
    println!("{passed} passed, {failed} failed");
    ensure!(failed == 0, "some tests failed");
    ensure!(passed > 0, BadInput(format!("no test's name contains {:?}", args.filter)));
    Ok(())
}

fn run_checks(checks: &[&Check], options: Options) -> Tally {
    let mut tally = Tally::default();
    println!("\nrunning {} checks of linked code", checks.len());
    for (name, target, check) in checks {
        match check(options) {
            Ok(()) => {
                println!("test {name} [{target}] ... ok");
                tally.passed += 1;
            }
            Err(error) => {
                println!("test {name} [{target}] ... FAILED\n{error:#}\n");
                tally.failed += 1;
            }
        }
    }
    tally
}

/// Runs `cargo test`, passing its output on and adding up its summaries.
fn run_on_host(selection: &[&str], filter: &str, may_cross_build: bool) -> Result<Tally> {
    let mut cargo = cargo::host("test");
    if may_cross_build && let Some(library) = setup::rust_src()? {
        cargo.env(setup::RUST_SRC_VARIABLE, library);
    }
    cargo.arg("--no-fail-fast").args(selection).arg("--");
    cargo.args((!filter.is_empty()).then_some(filter));
    let mut child = cargo.stdout(Stdio::piped()).spawn().context("cannot start cargo")?;
    let mut tally = Tally::default();
    for line in BufReader::new(child.stdout.take().context("cargo has no stdout")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        println!("{line}");
        if let Some((passed, failed)) = parse_summary(&line) {
            tally.passed += passed;
            tally.failed += failed;
        }
    }
    // A build error or a crash leaves no summary.
    if !child.wait()?.success() {
        tally.failed = tally.failed.max(1);
    }
    Ok(tally)
}

fn parse_summary(line: &str) -> Option<(usize, usize)> {
    let words: Vec<_> = line.strip_prefix("test result: ")?.split(' ').collect();
    let [_, passed, "passed;", failed, "failed;", ..] = words[..] else { return None };
    Some((passed.parse().ok()?, failed.parse().ok()?))
}

/// A failing test ends the image, so it is started again at the next test.
fn run_suite(image: &Image, filter: &str, lines: &Sender<String>) -> Result<Tally> {
    let board = image.board;
    let mut tally = Tally::default();
    lines.send(format!("\nrunning the suite on {board}"))?;
    loop {
        let (mut running, mut case) = (None, String::new());
        let input = format!("{} {filter}", tally.passed + tally.failed);
        let outcome = image.run(input.as_bytes(), |record| {
            if let Some(name) = record.strip_prefix("start ") {
                (running, case) = (Some(name.to_owned()), String::new());
            } else if let Some(name) = record.strip_prefix("case ") {
                case = name.to_owned();
            } else if let Some(name) = running.take_if(|_| record == "pass") {
                lines.send(format!("test {name} [{board}] ... ok"))?;
                tally.passed += 1;
            } else {
                lines.send(record.to_owned())?;
            }
            Ok(())
        });
        match (outcome, running) {
            (outcome, None) => return outcome.map(|()| tally),
            (Ok(()), Some(name)) => bail!("the {board} image exited in the middle of {name}"),
            (Err(error), Some(name)) => {
                lines.send(format!("test {name} [{board}] ... FAILED {case}\n{error:#}\n"))?;
                tally.failed += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::parse_summary;

    #[test]
    fn reads_the_summary_of_a_test_binary() {
        let line = "test result: FAILED. 12 passed; 3 failed; 0 ignored; 0 measured";
        assert_eq!(parse_summary(line), Some((12, 3)));
        assert_eq!(parse_summary("test result::formats ... ok"), None);
    }
}

//! `cargo compat`: checks that programs that follow the last release's docs keep working.
//!
//! Each part of the interface is listed as facts, one to a line. The release's facts are kept in
//! `compat/release/`, and each must still hold, unless [`promise`] lets it go.

mod c;
mod facts;
mod flags;
mod json;
mod no_panic;
mod project;
mod promise;
mod rust;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use vtcm_qemu::cargo;

use crate::facts::Facts;
use crate::project::Project;
use crate::promise::{Promise, Verdict};

/// The names in the records that the release's pages show.
const SHOWN: &str = "compat/release/shown.txt";
/// The version is raised when a release is recorded.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Guards the interface of the last release.
#[derive(Parser)]
#[command(bin_name = "cargo compat")]
enum Command {
    /// Fail if anything that the release shows is gone or changed, and has no upgrade step
    Check {
        /// What to check [default: all]
        parts: Vec<Part>,
    },
    /// Make the present interface the release, in compat/release
    Record {
        /// Read the interface from this copy of the project
        checkout: Option<PathBuf>,
    },
    /// Fail if the no-panic image lacks a public function of the no_std library
    NoPanicList,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The crate's items and features
    Rust,
    /// The C headers
    C,
    /// The subcommands and flags of `vtcm` and `cargo qemu`
    Flags,
    /// The keys that `--json` prints
    Json,
}

impl Part {
    fn facts(self, project: &Project) -> Result<Facts> {
        match self {
            Self::Rust => rust::facts(project),
            Self::C => c::facts(project),
            Self::Flags => flags::facts(project),
            Self::Json => json::facts(project),
        }
    }

    /// The path of the release's facts, from the project's root.
    fn record(self) -> String {
        let value = self.to_possible_value().expect("no part is hidden");
        format!("compat/release/{}.txt", value.get_name())
    }
}

fn read(path: &str) -> Result<String> {
    let text = fs::read_to_string(cargo::root().join(path))
        .with_context(|| format!("cannot read {path}"))?;
    ensure!(!text.is_empty(), "{path} is empty");
    Ok(text)
}

fn write(path: &str, text: &str) -> Result<()> {
    fs::write(cargo::root().join(path), text).with_context(|| format!("cannot write {path}"))?;
    println!("wrote {path}");
    Ok(())
}

fn check(parts: &[Part], project: &Project) -> Result<()> {
    let (shown, changelog) = (read(SHOWN)?, read("CHANGELOG.md")?);
    let promise = Promise {
        shown: shown.lines().collect(),
        upgraded: promise::upgraded(&changelog, RELEASE),
    };
    let mut broken_count = 0;
    for &part in parts {
        let (path, record) = (part.record(), read(&part.record())?);
        let changed = part.facts(project)?.broken(&record);
        let verdicts = promise.judge(part, &record, &changed);
        let count = |wanted| verdicts.iter().filter(|&&verdict| verdict == wanted).count();
        println!(
            "{path}: {} of {} lines are broken ({} dropped as never shown, {} with an upgrade step)",
            count(Verdict::Breaks),
            record.lines().count(),
            count(Verdict::NeverShown),
            count(Verdict::HasUpgradeStep)
        );
        for (fact, _) in changed.iter().zip(&verdicts).filter(|(_, it)| **it == Verdict::Breaks) {
            println!("  gone or changed: {fact}");
        }
        broken_count += count(Verdict::Breaks);
    }
    ensure!(
        broken_count == 0,
        "this breaks the release. Restore each item, or name it in the first column of the table \
         under `### From {RELEASE}` in CHANGELOG.md: see docs/development.md, Compatibility"
    );
    Ok(())
}

fn record(project: &Project) -> Result<()> {
    let pages = project.pages()?;
    let in_pages = BTreeSet::from_iter(pages.iter().flat_map(|page| promise::shown_in(page)));
    let mut shown = BTreeSet::new();
    for &part in Part::value_variants() {
        let record = part.facts(project)?.to_string();
        let names = record.lines().flat_map(|line| promise::subjects(part, line)).flatten();
        shown.extend(names.filter(|name| in_pages.contains(name)).map(|name| format!("{name}\n")));
        write(&part.record(), &record)?;
    }
    write(SHOWN, &String::from_iter(shown))
}

fn run(command: Command) -> Result<()> {
    let this = Project::at(cargo::root());
    match command {
        Command::Check { parts } if parts.is_empty() => check(Part::value_variants(), &this),
        Command::Check { parts } => check(&parts, &this),
        Command::Record { checkout: None } => record(&this),
        Command::Record { checkout: Some(path) } => record(&Project::at(&path.canonicalize()?)),
        Command::NoPanicList => no_panic::check(&this),
    }
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

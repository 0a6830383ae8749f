//! `cargo compat`: checks that nothing of the last release is gone or changed.
//!
//! Each part of the interface is listed as facts, one to a line. The release's facts are kept in
//! `compat/release/`, and every one of them must still hold.

mod c;
mod facts;
mod flags;
mod json;
mod no_panic;
mod project;
mod rust;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use vtcm_qemu::cargo;

use crate::facts::Facts;
use crate::project::Project;

/// Guards the interface of the last release.
#[derive(Parser)]
#[command(bin_name = "cargo compat")]
enum Command {
    /// Fail if anything of the release is gone or changed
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

fn check(parts: &[Part], project: &Project) -> Result<()> {
    let mut broken_count = 0;
    for part in parts {
        let path = part.record();
        let record = fs::read_to_string(cargo::root().join(&path))
            .with_context(|| format!("cannot read {path}"))?;
        ensure!(!record.is_empty(), "{path} is empty");
        let broken = part.facts(project)?.broken(&record);
        println!("{path}: {} of {} lines are broken", broken.len(), record.lines().count());
        broken.iter().for_each(|fact| println!("  gone or changed: {fact}"));
        broken_count += broken.len();
    }
    ensure!(broken_count == 0, "this breaks the release: see docs/development.md, Compatibility");
    Ok(())
}

fn record(project: &Project) -> Result<()> {
    for part in Part::value_variants() {
        fs::write(cargo::root().join(part.record()), part.facts(project)?.to_string())?;
        println!("wrote {}", part.record());
    }
    Ok(())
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

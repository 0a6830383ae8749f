//! Runs tools on a copy of the project.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use vtcm_qemu::cargo;

/// A command of the project.
#[derive(Clone, Copy)]
pub struct Program {
    /// What a user types.
    pub name: &'static str,
    binary: &'static str,
}

pub const VTCM: Program = Program { name: "vtcm", binary: "vtcm" };
pub const CARGO_QEMU: Program = Program { name: "cargo qemu", binary: "vtcm-qemu" };

pub struct Project {
    pub root: PathBuf,
}

impl Project {
    pub fn at(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = cargo::host(subcommand);
        cargo.current_dir(&self.root).arg("--quiet");
        cargo
    }

    /// The text of the README and of each page in `docs/`.
    pub fn pages(&self) -> Result<Vec<String>> {
        let mut paths = vec![self.root.join("README.md")];
        for entry in fs::read_dir(self.root.join("docs"))? {
            paths.push(entry?.path());
        }
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
        Ok(paths.iter().map(fs::read_to_string).collect::<Result<_, _>>()?)
    }

    /// Builds the program when it is run.
    pub fn command(&self, program: Program) -> Command {
        let mut cargo = self.cargo("run");
        cargo.args(["--bin", program.binary, "--"]);
        cargo
    }
}

/// What a command prints. It must succeed.
pub fn stdout(command: &mut Command) -> Result<String> {
    stdout_with_status(command, 0)
}

pub fn stdout_with_status(command: &mut Command, expected: i32) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(
        output.status.code() == Some(expected),
        "{command:?} should exit with {expected} ({}):\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}

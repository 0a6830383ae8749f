//! Runs other programs.

use std::process::Command;

use anyhow::{Context, Result};

/// Runs a command to its end. Its output goes to stderr, to keep stdout for results.
pub fn succeed(command: &mut Command) -> Result<()> {
    Ok(vtcm_builder::succeed(command)?)
}

/// What a program prints, whatever its exit status.
pub fn output(program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program).args(arguments).output();
    let output = output.with_context(|| format!("cannot start `{program}`"))?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

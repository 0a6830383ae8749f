//! Runs other programs.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use crate::{Error, Result};

/// Runs a command to its end. Its output goes to stderr, to keep stdout for results.
pub fn succeed(command: &mut Command) -> Result<()> {
    let status = command.stdout(Stdio::from(io::stderr())).status();
    judge(command, status.map(|status| (status, ())))
}

/// What a command prints, if it succeeds.
pub fn answer(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let stdout = judge(command, output.map(|output| (output.status, output.stdout)))?;
    Ok(String::from_utf8_lossy(&stdout).trim().to_owned())
}

fn judge<T>(command: &Command, outcome: io::Result<(ExitStatus, T)>) -> Result<T> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let subcommand = command.get_args().next().unwrap_or_default();
    let name = format!("{} {}", program.display(), subcommand.display());
    match outcome {
        Ok((status, value)) if status.success() => Ok(value),
        Ok((status, _)) => Err(Error(format!("`{name}` failed ({status})"))),
        Err(error) => Err(Error(format!("cannot start `{name}`: {error}"))),
    }
}

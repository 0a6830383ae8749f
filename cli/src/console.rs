//! Standard output and standard error. Unlike `print!` and `eprint!`, these never panic.

use std::fmt;
use std::io::{self, Write};

use anyhow::{Context, Result};

/// Writes to standard output. A reader that has left, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
pub fn eprint(message: impl fmt::Display) {
    let _ = write!(io::stderr(), "{message}");
}

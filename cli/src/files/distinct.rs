//! Refuses outputs that would overwrite the trace or each other, whatever their names.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use same_file::Handle;

use super::{is_standard, links};

pub fn check_distinct(trace: &Path, outputs: &[&Path], json: bool) -> Result<()> {
    ensure!(!stdout_is_trace(trace), "standard output would overwrite the trace");
    let (trace, stdout) = (Identity::of_trace(trace), Identity::of_stdout());
    let takes_stdout = outputs.iter().any(|output| is_standard(output));
    let summary = if takes_stdout { Identity::of_stderr() } else { Identity::of_stdout() };

    let mut earlier = Vec::<(&Path, Identity)>::new();
    for &output in outputs {
        let name = output.display();
        let identity =
            if is_standard(output) { Identity::of_stdout() } else { Identity::of(output) };
        let same = earlier
            .iter()
            .find(|(path, other)| identity.is(other) || (is_standard(path) && is_standard(output)));
        if let Some((other, _)) = same {
            bail!("{name}: two outputs would go to one file, as {} is the same", other.display());
        }
        ensure!(!identity.is(&trace), "{name}: the output would overwrite the trace");
        ensure!(
            !(json && (is_standard(output) || identity.is(&stdout))),
            "--json takes standard output: name another file in place of {name}"
        );
        ensure!(
            is_standard(output) || !(identity.is_file() && identity.is(&summary)),
            "{name}: the summary is redirected to this file too: give - for standard output"
        );
        earlier.push((output, identity));
    }
    Ok(())
}

pub fn stdout_is_trace(trace: &Path) -> bool {
    Identity::of_stdout().is(&Identity::of_trace(trace))
}

#[derive(PartialEq)]
enum Identity {
    File(Handle),
    /// A file that does not exist yet, or a pipe, which could block if it were opened.
    Path(PathBuf),
    /// Sharing a terminal, a socket or `/dev/null` loses nothing.
    Shareable,
}

impl Identity {
    fn of(path: &Path) -> Self {
        match fs::metadata(path) {
            Ok(metadata) if is_shareable(&metadata) => Self::Shareable,
            Ok(metadata) if metadata.is_file() => {
                Handle::from_path(path).map_or_else(|_| Self::by_name(path), Self::File)
            }
            _ => Self::by_name(path),
        }
    }

    fn by_name(path: &Path) -> Self {
        let path = links::follow(path);
        match (fs::canonicalize(links::folder(&path)), path.file_name()) {
            (Ok(folder), Some(name)) => Self::Path(folder.join(name)),
            _ => Self::Path(path),
        }
    }

    fn of_trace(path: &Path) -> Self {
        if is_standard(path) {
            Self::of_stream(Handle::stdin(), "/dev/stdin")
        } else {
            Self::of(path)
        }
    }

    fn of_stdout() -> Self {
        Self::of_stream(Handle::stdout(), "/dev/stdout")
    }

    fn of_stderr() -> Self {
        Self::of_stream(Handle::stderr(), "/dev/stderr")
    }

    fn of_stream(handle: io::Result<Handle>, name: &str) -> Self {
        let is_file = |handle: &Handle| handle.as_file().metadata().is_ok_and(|it| it.is_file());
        handle.ok().filter(is_file).map_or_else(|| Self::of(Path::new(name)), Self::File)
    }

    fn is(&self, other: &Self) -> bool {
        self == other && *self != Self::Shareable
    }

    fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }
}

#[cfg(unix)]
fn is_shareable(metadata: &Metadata) -> bool {
    use std::os::unix::fs::FileTypeExt;
    metadata.file_type().is_char_device() || metadata.file_type().is_socket()
}

#[cfg(not(unix))]
fn is_shareable(metadata: &Metadata) -> bool {
    !metadata.is_file()
}

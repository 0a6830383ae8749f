//! Output files, all or none.

mod distinct;
mod links;
mod overwrite;
mod replace;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::console;
pub use distinct::{check_distinct, stdout_is_trace};
use overwrite::Overwrite;
use replace::Replacement;

/// Each file to write, with its bytes.
pub type Contents<'a> = Vec<(&'a Path, Vec<u8>)>;

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// New contents for a regular file.
trait Change {
    fn apply(&mut self) -> io::Result<()>;
    /// Takes back as much as `apply` did, which may be nothing.
    fn undo(&mut self) -> io::Result<()>;
    /// Makes the change final.
    fn commit(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Output<'a> {
    File(Box<dyn Change + 'a>),
    /// A device or a pipe, which cannot take back what it was given.
    Stream(File),
    Standard,
}

/// Writes every output and then calls `finish`. If any of that fails, files are left as they were.
pub fn write_all(contents: &Contents<'_>, finish: impl FnOnce() -> Result<()>) -> Result<()> {
    let cannot_write = |path: &Path| format!("{}: cannot write", path.display());
    let prepared = contents
        .iter()
        .map(|(path, bytes)| prepare(path, bytes).with_context(|| cannot_write(path)));
    let outputs = prepared.collect::<Result<Vec<_>>>()?;

    // Streams go first, so that no file is left half changed while a slow reader blocks one.
    let mut changes = Vec::new();
    for (&(path, ref bytes), output) in contents.iter().zip(outputs) {
        match output {
            Output::File(change) => changes.push((path, change)),
            Output::Stream(mut file) => {
                file.write_all(bytes).with_context(|| cannot_write(path))?
            }
            Output::Standard => console::print(bytes)?,
        }
    }

    let applied = changes
        .iter_mut()
        .try_for_each(|(path, change)| change.apply().with_context(|| cannot_write(path)));
    if let Err(mut error) = applied.and_then(|()| finish()) {
        for (path, change) in &mut changes {
            if let Err(cause) = change.undo() {
                error = error.context(format!("{}: cannot restore ({cause})", path.display()));
            }
        }
        return Err(error);
    }
    changes
        .iter_mut()
        .try_for_each(|(path, change)| change.commit().with_context(|| cannot_write(path)))
}

/// Does all that can be done for one output without changing it.
fn prepare<'a>(path: &Path, bytes: &'a [u8]) -> io::Result<Output<'a>> {
    if is_standard(path) {
        return Ok(Output::Standard);
    }
    // Renaming would replace even a read-only file, so opening it is the test of permission.
    let file = match File::options().write(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Ok(Output::File(Box::new(Replacement::of_nothing(path, bytes)?)));
        }
        file => file?,
    };
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok(Output::Stream(file));
    }
    Ok(Output::File(match Replacement::of_file(path, &metadata, bytes)? {
        Some(replacement) => Box::new(replacement),
        None => Box::new(Overwrite::new(path, bytes)?),
    }))
}

/// Makes a write past `ulimit -f` an error, in place of a signal that ends the process at once.
pub fn survive_size_limit() -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::sync::{Arc, atomic::AtomicBool};
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::<AtomicBool>::default())?;
    }
    Ok(())
}

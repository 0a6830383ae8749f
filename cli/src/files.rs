//! Output files, all or none.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Each file to write, with its bytes.
pub type Contents<'a> = Vec<(&'a Path, Vec<u8>)>;

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// Refuses outputs that would overwrite the trace or each other.
pub fn check_distinct(trace: &Path, outputs: &[&Path], json: bool) -> Result<()> {
    for (index, &output) in outputs.iter().enumerate() {
        let is_output = |other: &&Path| identity(other) == identity(output);
        let name = output.display();
        ensure!(!outputs[..index].iter().any(is_output), "{name}: two outputs have this name");
        if is_standard(output) {
            ensure!(!json, "--json takes standard output: name a file in place of -");
        } else {
            ensure!(!is_output(&trace), "{name}: the output would overwrite the trace");
        }
    }
    Ok(())
}

fn identity(path: &Path) -> PathBuf {
    fs::canonicalize(path).or_else(|_| path::absolute(path)).unwrap_or_else(|_| path.into())
}

/// Opens every file before changing any, so that one bad path leaves the others as they were.
pub fn write_all(contents: &Contents<'_>) -> Result<()> {
    let cannot_write = |path: &Path| format!("{}: cannot write", path.display());
    let (mut opened, mut created) = (Vec::new(), Vec::<&Path>::new());
    for (path, bytes) in contents.iter().filter(|(path, _)| !is_standard(path)) {
        let is_new = path.symlink_metadata().is_err();
        match File::options().write(true).create(true).truncate(false).open(path) {
            Ok(file) => opened.push((path, file, bytes)),
            Err(error) => {
                drop(opened);
                created.into_iter().try_for_each(fs::remove_file)?;
                return Err(error).context(cannot_write(path));
            }
        }
        created.extend(is_new.then_some(*path));
    }
    for (path, file, bytes) in opened {
        replace(file, bytes).with_context(|| cannot_write(path))?;
    }
    contents.iter().filter(|(path, _)| is_standard(path)).try_for_each(|(_, bytes)| print(bytes))
}

fn replace(mut file: File, bytes: &[u8]) -> io::Result<()> {
    if file.metadata()?.is_file() {
        file.set_len(0)?;
    }
    file.write_all(bytes)
}

/// Writes to standard output. A reader that has left, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

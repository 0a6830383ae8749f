//! Reads and writes files, and names them in errors.

use std::path::Path;
use std::{fs, io};

use crate::{Error, Result};

pub fn at<T>(path: &Path, outcome: io::Result<T>) -> Result<T> {
    outcome.map_err(|error| Error(format!("{}: {error}", path.display())))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    at(path, fs::read(path))
}

pub fn read_text(path: &Path) -> Result<String> {
    at(path, fs::read_to_string(path))
}

/// Leaves the file alone if it has these bytes, so that nothing is rebuilt because of it.
pub fn update(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    // Another build may be reading it.
    let draft = path.with_extension(std::process::id().to_string());
    at(path, fs::write(&draft, bytes).and_then(|()| fs::rename(draft, path)))
}

pub fn create_directory(path: &Path) -> Result<()> {
    at(path, fs::create_dir_all(path))
}

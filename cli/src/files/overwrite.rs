//! Changes a file in place, for when it cannot be replaced.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::SystemTime;

use super::Change;

/// The old file's tail stays until the commit, so undoing never needs more space.
pub struct Overwrite<'a> {
    file: File,
    new: &'a [u8],
    /// The old bytes that the new ones cover.
    old: Vec<u8>,
    old_len: u64,
    old_time: SystemTime,
}

impl<'a> Overwrite<'a> {
    pub fn new(path: &Path, new: &'a [u8]) -> io::Result<Self> {
        let mut file = File::options().read(true).write(true).open(path)?;
        let metadata = file.metadata()?;
        let mut old = Vec::new();
        (&file).take(new.len() as u64).read_to_end(&mut old)?;
        file.rewind()?;
        Ok(Self { file, new, old, old_len: metadata.len(), old_time: metadata.modified()? })
    }
}

impl Change for Overwrite<'_> {
    fn apply(&mut self) -> io::Result<()> {
        self.file.write_all(self.new)?;
        self.file.sync_all()
    }

    fn undo(&mut self) -> io::Result<()> {
        let written = self.file.stream_position()? as usize;
        if written == 0 {
            return Ok(());
        }
        self.file.set_len(self.old_len)?;
        self.file.rewind()?;
        self.file.write_all(&self.old[..written.min(self.old.len())])?;
        // A newer time would tell `make` that the old plan is fresh. Only the owner can set it.
        let _ = self.file.set_modified(self.old_time);
        Ok(())
    }

    fn commit(&mut self) -> io::Result<()> {
        self.file.set_len(self.new.len() as u64)
    }
}

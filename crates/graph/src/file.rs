//! A model file's bytes. The file is mapped, so weights that nobody reads are never loaded.
#![expect(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use memmap2::Mmap;
use prost::bytes::Bytes;

use crate::MAX_FILE_BYTES;

pub fn open(path: &Path) -> Result<Bytes> {
    let file = File::open(path)?;
    check_size(file.metadata()?.len())?;
    // SAFETY: the mapping is read-only, and this process refuses to write to its own input. That no
    // other process changes the file during the run is a condition stated in docs/models.md.
    if let Ok(mapping) = unsafe { Mmap::map(&file) }
        && !mapping.is_empty()
    {
        return Ok(Bytes::from_owner(mapping));
    }
    // A pipe cannot be mapped.
    let mut bytes = Vec::new();
    check_size(file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64)?;
    Ok(bytes.into())
}

fn check_size(bytes: u64) -> Result<()> {
    ensure!(
        bytes <= MAX_FILE_BYTES,
        "the file has {bytes} B, and the limit is {} GiB: save the weights as external data",
        MAX_FILE_BYTES >> 30
    );
    Ok(())
}

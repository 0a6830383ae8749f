//! Changes a file by renaming a new one over it, so that even a crash leaves it whole.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Change, links};

const NEW: &str = "new";
const OLD: &str = "old";

pub struct Replacement {
    target: PathBuf,
    /// Beside the target. It holds the new file, and a hard link to the old one.
    staging: TempDir,
    has_old: bool,
    applied: bool,
}

impl Replacement {
    pub fn of_nothing(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        let (replacement, new) = Self::stage(path)?;
        fill(new, bytes)?;
        Ok(replacement)
    }

    /// `None` if a new file cannot stand in for the old one.
    pub fn of_file(path: &Path, old: &Metadata, bytes: &[u8]) -> io::Result<Option<Self>> {
        if has_other_names(path, old) {
            return Ok(None);
        }
        let staged = Self::stage(path).and_then(|(replacement, new)| {
            copy_access(old, &new)?;
            fs::hard_link(&replacement.target, replacement.staging.path().join(OLD))?;
            Ok((Self { has_old: true, ..replacement }, new))
        });
        match staged {
            Ok((replacement, new)) => fill(new, bytes).map(|()| Some(replacement)),
            Err(error)
                if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) =>
            {
                Err(error)
            }
            // A read-only folder, another user's file, a mount point, or a disk with no hard links.
            Err(_) => Ok(None),
        }
    }

    fn stage(path: &Path) -> io::Result<(Self, File)> {
        let target = links::follow(path);
        let folder = links::folder(&target);
        // The error's own text names the staging folder, which means nothing to the user.
        let staging = TempDir::with_prefix_in(".vtcm-", folder)
            .map_err(|error| fs::metadata(folder).err().unwrap_or(error.kind().into()))?;
        let new = File::create_new(staging.path().join(NEW))?;
        Ok((Self { target, staging, has_old: false, applied: false }, new))
    }
}

impl Change for Replacement {
    fn apply(&mut self) -> io::Result<()> {
        // Where letter case is ignored, two new outputs turn out to be one file only now.
        if !self.has_old && self.target.exists() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        fs::rename(self.staging.path().join(NEW), &self.target)?;
        self.applied = true;
        Ok(())
    }

    fn undo(&mut self) -> io::Result<()> {
        match (self.applied, self.has_old) {
            (false, _) => Ok(()),
            (true, false) => fs::remove_file(&self.target),
            (true, true) => {
                let old = self.staging.path().join(OLD);
                fs::rename(&old, &self.target).map_err(|error| {
                    self.staging.disable_cleanup(true);
                    io::Error::other(format!("{error}; the old file is {}", old.display()))
                })
            }
        }
    }
}

/// Some file systems report a full disk only when the file is synced.
fn fill(mut file: File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)?;
    file.sync_all()
}

/// Hard links, and descriptors such as `/dev/fd/3`, would still lead to the old file.
#[cfg(unix)]
fn has_other_names(path: &Path, file: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.nlink() != 1 || ["/dev/fd", "/dev/stderr", "/proc"].iter().any(|at| path.starts_with(at))
}

#[cfg(not(unix))]
fn has_other_names(_: &Path, _: &Metadata) -> bool {
    false
}

fn copy_access(old: &Metadata, new: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(new, Some(old.uid()), Some(old.gid()))?;
    }
    new.set_permissions(old.permissions())
}

//! Where a path leads.

use std::fs;
use std::path::{Path, PathBuf};

/// Linux gives up on a chain of links at this length.
const MOST_LINKS: usize = 40;

/// The end of the symbolic links that start at `path`. Unlike in `canonicalize`, it need not exist.
pub fn follow(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path = folder(&path).join(target);
    }
    path
}

pub fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

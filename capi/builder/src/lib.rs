//! Builds libvtcm.a, for CMake and for `cargo qemu capi`. It installs nothing.

mod archive;
mod cargo;
mod compiler;
mod files;
mod library;
mod process;
mod seal;
mod target;
pub mod toolchain;

use std::fmt;

pub use cargo::Cargo;
pub use compiler::HexagonCompiler;
pub use library::{HEADERS, MANIFEST, build, compile};
pub use process::succeed;
pub use seal::{SEALING_TOOLS, Visibility, functions};
pub use target::{CORTEX_M, HEXAGON_V68, Target};

/// A message for the user.
#[derive(Debug)]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

//! Finds, installs and calls the toolchain, for `cargo qemu` and the project's other tools.

mod backports;
pub mod cargo;
pub mod features;
mod paths;
mod process;
pub mod setup;
pub mod target;

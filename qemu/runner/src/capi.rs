//! `cargo qemu capi`: builds libvtcm.a, after installing what that needs.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use vtcm_builder::{HEADERS, Target, Visibility};
pub use vtcm_builder::{MANIFEST, functions};

use crate::{BadInput, cargo};

#[derive(clap::Args)]
pub struct Args {
    /// `hexagon-v60` to `hexagon-v81`, `cortex-m` (M33 or M55, hard float), any Rust `thumbv7*` or
    /// `thumbv8*` target, or `host`, which has the simulator
    #[arg(long, default_value = "hexagon-v68")]
    target: String,
}

pub fn run(args: &Args) -> Result<()> {
    eprintln!("Building libvtcm.a for {}. The first time takes about a minute.", args.target);
    println!("{}", build(&args.target)?.display());
    Ok(())
}

/// Returns the library's path. The headers are put beside it.
pub fn build(name: &str) -> Result<PathBuf> {
    let target = Target::named(name).map_err(|error| BadInput(error.0))?;
    cargo::hexagon_compiler(&[name])?;
    let cargo = if target == Target::Host { cargo::releases() } else { cargo::with_rust_src()? };
    let directory = cargo::target_dir().join("capi").join(name);
    let library = vtcm_builder::build(&cargo, &target, Visibility::Exported, &directory)
        .context("cannot build the C library")?;
    for header in fs::read_dir(cargo::root().join(HEADERS))? {
        let header = header?;
        fs::copy(header.path(), directory.join(header.file_name()))?;
    }
    Ok(library)
}

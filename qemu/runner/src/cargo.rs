//! Calls cargo, for the host and for targets whose `core` is built from source.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use vtcm_builder::{Cargo, HexagonCompiler};

pub use crate::paths::{root, target_dir};
pub use crate::process::succeed;
use crate::setup;
use crate::target::Board;

pub const BUILDER_MANIFEST: &str = "capi/builder/Cargo.toml";
pub const DMA_MODEL_MANIFEST: &str = "qemu/dma-model/Cargo.toml";
pub const FIRMWARE_MANIFEST: &str = "qemu/firmware/Cargo.toml";
pub const FUZZ_MANIFEST: &str = "fuzz/Cargo.toml";

/// The release builds, which share one target directory.
pub fn releases() -> Cargo {
    Cargo { root: root().to_owned(), target_dir: target_dir().join("firmware"), rust_src: None }
}

/// The same, after making sure that `core` can be built.
pub fn with_rust_src() -> Result<Cargo> {
    Ok(Cargo { rust_src: setup::rust_src()?.map(PathBuf::from), ..releases() })
}

/// `cargo SUBCOMMAND` in the project's root. Every workspace shares its target directory.
pub fn host(subcommand: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(root()).env("CARGO_TARGET_DIR", target_dir()).arg(subcommand);
    cargo
}

/// Builds the `vtcm` command, and gives its path.
pub fn vtcm_command() -> Result<PathBuf> {
    // Named by its binary, it shares the runner's features, and so its builds of the library.
    succeed(host("build").args(["--quiet", "--bin", "vtcm"]))?;
    Ok(target_dir().join("debug/vtcm"))
}

/// The compiler, if one of the targets is Hexagon. It fails at once if that is known not to build.
pub fn hexagon_compiler(targets: &[&str]) -> Result<Option<HexagonCompiler>> {
    let is_needed = targets.iter().any(|target| target.contains("hexagon"));
    Ok(is_needed.then(HexagonCompiler::find).transpose()?)
}

/// Runs a command from [`cross`]. If it fails, the error says whether to suspect the compiler.
pub fn build(cargo: &mut Command, rust_targets: &[&str]) -> Result<()> {
    match hexagon_compiler(rust_targets)? {
        Some(compiler) => Ok(vtcm_builder::succeed(cargo).map_err(|it| compiler.explain(it))?),
        None => succeed(cargo),
    }
}

/// `cargo SUBCOMMAND` for targets that have no prebuilt `core`.
pub fn cross(subcommand: &str, rust_targets: &[&str]) -> Result<Command> {
    hexagon_compiler(rust_targets)?;
    let mut cargo = with_rust_src()?.cross(subcommand, rust_targets);
    // With the images' profile for every workspace, `core` is built once for each target.
    for (setting, value) in [("LTO", "true"), ("CODEGEN_UNITS", "1"), ("PANIC", "abort")] {
        cargo.env(format!("CARGO_PROFILE_RELEASE_{setting}"), value);
    }
    cargo.env("DEFMT_LOG", env::var_os("DEFMT_LOG").unwrap_or_else(|| "info".into()));
    Ok(cargo)
}

/// Builds an image of the firmware for each board, side by side.
pub fn build_image(name: &str, boards: &[Board]) -> Result<()> {
    let rust_targets: Vec<_> = boards.iter().map(|board| board.rust_target()).collect();
    let mut cargo = cross("build", &rust_targets)?;
    cargo.args(["--manifest-path", FIRMWARE_MANIFEST, "--bin", name]);
    if boards.iter().any(|&board| !elf_path(name, board).exists()) {
        eprintln!("Building the {name} image. A target's first build takes about a minute.");
    }
    cargo.arg("--quiet");
    match name {
        "bench" => _ = cargo.args(["--features", "bench"]),
        // Set per package, so that the tests share `core` with the other images.
        "suite" => {
            for package in ["vtcm", "vtcm-firmware"] {
                for check in ["debug-assertions", "overflow-checks"] {
                    cargo.arg(format!("--config=profile.release.package.{package}.{check}=true"));
                }
            }
        }
        _ => {}
    }
    build(&mut cargo, &rust_targets).with_context(|| format!("cannot build the {name} image"))
}

pub fn elf_path(name: &str, board: Board) -> PathBuf {
    output_dir(board.rust_target()).join(name)
}

/// Where [`cross`] puts what it builds for a target.
pub fn output_dir(rust_target: &str) -> PathBuf {
    releases().output_dir(rust_target)
}

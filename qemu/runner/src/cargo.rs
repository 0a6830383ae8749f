//! Calls cargo, for the host and for targets whose `core` is built from source.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

pub use crate::paths::{root, target_dir};
pub use crate::process::succeed;
use crate::setup;
use crate::target::Board;

pub const DMA_MODEL_MANIFEST: &str = "qemu/dma-model/Cargo.toml";
pub const FIRMWARE_MANIFEST: &str = "qemu/firmware/Cargo.toml";
pub const FUZZ_MANIFEST: &str = "fuzz/Cargo.toml";

pub fn cross_dir() -> PathBuf {
    target_dir().join("firmware")
}

/// `cargo SUBCOMMAND` in the project's root. Every workspace shares its target directory.
pub fn host(subcommand: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(root()).env("CARGO_TARGET_DIR", target_dir()).arg(subcommand);
    cargo
}

/// `cargo SUBCOMMAND` for targets that have no prebuilt `core`. All share one target directory.
pub fn cross(subcommand: &str, rust_targets: &[&str]) -> Result<Command> {
    let mut cargo = host(subcommand);
    cargo
        .env("RUSTC_BOOTSTRAP", "1")
        .env("DEFMT_LOG", env::var_os("DEFMT_LOG").unwrap_or_else(|| "info".into()))
        // The host's flags, such as `-Ctarget-cpu=native`, do not suit these targets.
        .env_remove("RUSTFLAGS")
        .args(["--release", "-Zjson-target-spec", "-Zbuild-std=core,alloc"])
        .arg("-Zbuild-std-features=compiler-builtins-mem")
        .arg("--target-dir")
        .arg(cross_dir())
        .args(rust_targets.iter().flat_map(|target| ["--target", target]));
    if let Some(library) = setup::rust_src()? {
        cargo.env(setup::RUST_SRC_VARIABLE, library);
    }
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
    succeed(&mut cargo).with_context(|| format!("cannot build the {name} image"))
}

pub fn elf_path(name: &str, board: Board) -> PathBuf {
    output_dir(board.rust_target()).join(name)
}

/// Where [`cross`] puts what it builds for a target.
pub fn output_dir(rust_target: &str) -> PathBuf {
    let name = Path::new(rust_target).file_name().unwrap_or_default().to_string_lossy();
    cross_dir().join(name.trim_end_matches(".json")).join("release")
}

/// Writes the target spec of a Hexagon core with HVX, such as `v73`, and returns its path.
pub fn hexagon_target(version: &str) -> Result<String> {
    let v68 = Board::Hexagon.rust_target();
    if version == "v68" {
        return Ok(v68.to_owned());
    }
    let path = cross_dir().join(format!("hexagon-{version}.json"));
    fs::create_dir_all(cross_dir())?;
    fs::write(&path, fs::read_to_string(root().join(v68))?.replace("v68", version))?;
    Ok(path.display().to_string())
}

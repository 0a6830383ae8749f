//! Calls cargo, for the host and for targets whose `core` is built from source.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::setup;
use crate::target::Board;

pub const FIRMWARE_MANIFEST: &str = "qemu/firmware/Cargo.toml";
pub const FUZZ_MANIFEST: &str = "fuzz/Cargo.toml";

/// The project's root.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the runner is in qemu/runner")
}

pub fn target_dir() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR")
        .and_then(|dir| std::path::absolute(dir).ok())
        .unwrap_or_else(|| root().join("target"))
}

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
    cross_dir().join(board.directory()).join("release").join(name)
}

/// Runs a command to its end. Its output goes to stderr, to keep stdout for results.
pub fn succeed(command: &mut Command) -> Result<()> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default().to_owned();
    let subcommand = command.get_args().next().unwrap_or_default();
    let name = format!("{} {}", program.display(), subcommand.display());
    let status = command
        .stdout(Stdio::from(std::io::stderr()))
        .status()
        .with_context(|| format!("cannot start `{name}`"))?;
    ensure!(status.success(), "`{name}` failed ({status})");
    Ok(())
}

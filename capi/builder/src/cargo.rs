//! Calls cargo for release builds, which all share one target directory.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::target::HEXAGON_V68;
use crate::{Result, files, toolchain};

#[derive(Debug)]
pub struct Cargo {
    /// The project's root.
    pub root: PathBuf,
    pub target_dir: PathBuf,
    /// The `library` folder of `rust-src`, if cargo cannot find it unaided.
    pub rust_src: Option<PathBuf>,
}

impl Cargo {
    /// `cargo SUBCOMMAND` for targets that have a prebuilt standard library.
    pub fn release(&self, subcommand: &str, rust_targets: &[&str]) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.current_dir(&self.root).args([subcommand, "--release", "--target-dir"]);
        cargo.arg(&self.target_dir);
        // Only cross builds need this, but cargo rebuilds the shared macros whenever it changes.
        cargo.env("RUSTC_BOOTSTRAP", "1");
        // The user's flags are for another program or target. This overrides every source of them.
        cargo.env("CARGO_ENCODED_RUSTFLAGS", "");
        cargo.args(rust_targets.iter().flat_map(|target| ["--target", target]));
        cargo
    }

    /// `cargo SUBCOMMAND` for targets whose `core` is built from source.
    pub fn cross(&self, subcommand: &str, rust_targets: &[&str]) -> Command {
        let mut cargo = self.release(subcommand, rust_targets);
        cargo
            .envs(self.rust_src.iter().map(|library| (toolchain::RUST_SRC_VARIABLE, library)))
            .args(["-Zjson-target-spec", "-Zbuild-std=core,alloc"])
            .arg("-Zbuild-std-features=compiler-builtins-mem");
        cargo
    }

    /// Where cargo puts what it builds for a target.
    pub fn output_dir(&self, rust_target: &str) -> PathBuf {
        let name = Path::new(rust_target).file_name().unwrap_or_default().to_string_lossy();
        self.target_dir.join(name.trim_end_matches(".json")).join("release")
    }

    /// The path of the target spec of a Hexagon core with HVX, such as `v75`. It writes a missing one.
    pub fn hexagon_target(&self, version: &str) -> Result<String> {
        let shipped = HEXAGON_V68.replace("v68", version);
        if self.root.join(&shipped).exists() {
            return Ok(shipped);
        }
        let spec = files::read_text(&self.root.join(HEXAGON_V68))?.replace("v68", version);
        let path = self.target_dir.join(format!("hexagon-{version}.json"));
        files::create_directory(&self.target_dir)?;
        files::update(&path, spec.as_bytes())?;
        Ok(path.display().to_string())
    }
}

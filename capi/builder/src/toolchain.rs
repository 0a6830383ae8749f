//! Asks rustc what its toolchain has.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::answer;
use crate::{Error, Result};

/// Tells cargo where `rust-src` is, when it is not in the toolchain. It is not a stable interface.
pub const RUST_SRC_VARIABLE: &str = "__CARGO_TESTS_ONLY_SRC_ROOT";
/// Where `rust-src` puts the standard library, under a sysroot.
pub const RUST_SRC_LIBRARY: &str = "lib/rustlib/src/rust/library";
/// rustc's own bare-metal Hexagon target. It is v60, the first core with HVX.
pub const OLDEST_HEXAGON: &str = "hexagon-unknown-none-elf";

/// What rustc prints.
pub fn rustc(arguments: &[&str]) -> Result<String> {
    answer(Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into())).args(arguments))
}

fn sysroot() -> Result<PathBuf> {
    rustc(&["--print", "sysroot"]).map(PathBuf::from)
}

/// Whether this is the `library` folder of `rust-src`.
pub fn is_rust_src(library: &Path) -> bool {
    ["Cargo.lock", "core/Cargo.toml"].iter().all(|file| library.join(file).exists())
}

/// Whether cargo finds `rust-src` unaided.
pub fn has_rust_src() -> Result<bool> {
    Ok(env::var_os(RUST_SRC_VARIABLE).is_some() || is_rust_src(&sysroot()?.join(RUST_SRC_LIBRARY)))
}

/// The path of a program that comes with the toolchain.
pub fn tool_path(name: &str) -> Result<PathBuf> {
    let programs = Path::new(&rustc(&["--print", "target-libdir"])?).with_file_name("bin");
    let tool = programs.join(format!("{name}{}", env::consts::EXE_SUFFIX));
    if !tool.exists() {
        return Err(Error(format!("this Rust toolchain has no {name}: use rustup's")));
    }
    Ok(tool)
}

/// A command for such a program.
pub fn tool(name: &str) -> Result<Command> {
    let mut tool = Command::new(tool_path(name)?);
    // rust-objcopy cannot find the toolchain's LLVM by itself.
    let variable =
        if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };
    let others = env::var_os(variable).into_iter().collect::<Vec<_>>();
    let folders =
        [sysroot()?.join("lib")].into_iter().chain(others.iter().flat_map(env::split_paths));
    tool.env(variable, env::join_paths(folders).map_err(|error| Error(error.to_string()))?);
    Ok(tool)
}

/// The Hexagon cores with HVX that rustc knows, oldest first, such as `v81`.
pub fn hexagon_versions() -> Result<Vec<String>> {
    let cpus = rustc(&["--print", "target-cpus", "--target", OLDEST_HEXAGON])?;
    let number = |cpu: &str| cpu.strip_prefix("hexagonv")?.parse::<u32>().ok();
    let mut numbers: Vec<_> = cpus.split_whitespace().filter_map(number).collect();
    numbers.retain(|&number| number >= 60);
    numbers.sort_unstable();
    Ok(numbers.iter().map(|number| format!("v{number}")).collect())
}

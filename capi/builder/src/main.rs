//! What CMake runs: `check` when it configures, and `build` in every build.

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use vtcm_builder::{Cargo, Error, Result, SEALING_TOOLS, Target, Visibility, toolchain};

const USAGE: &str = "usage: vtcm-builder check|build --target=NAME [--rust-src=DIR] \
                     [--root=DIR --target-dir=DIR --output-dir=DIR]";

fn main() -> ExitCode {
    match run(&Vec::from_iter(env::args().skip(1))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[String]) -> Result<()> {
    let optional = |flag: &str| {
        let value = arguments.iter().find_map(|text| text.strip_prefix(flag)?.strip_prefix('='));
        value.filter(|value| !value.is_empty())
    };
    let required = |flag: &str| optional(flag).ok_or_else(|| Error(USAGE.to_owned()));
    let target = Target::named(required("--target")?)?;
    let rust_src = optional("--rust-src").map(PathBuf::from);
    match arguments.first().map(String::as_str) {
        Some("check") => check(&target, rust_src.as_deref()),
        Some("build") => {
            let (root, target_dir) = (required("--root")?.into(), required("--target-dir")?.into());
            let (cargo, output) = (Cargo { root, target_dir, rust_src }, required("--output-dir")?);
            vtcm_builder::build(&cargo, &target, Visibility::Hidden, output.as_ref()).map(drop)
        }
        _ => Err(Error(USAGE.to_owned())),
    }
}

/// Names everything that a build would lack.
fn check(target: &Target, rust_src: Option<&Path>) -> Result<()> {
    let tools = SEALING_TOOLS.into_iter().filter(|_| target.is_sealed());
    let mut lacks: Vec<_> =
        tools.filter_map(|name| Some(toolchain::tool_path(name).err()?.0)).collect();
    match rust_src {
        _ if *target == Target::Host => {}
        Some(library) if !toolchain::is_rust_src(library) => lacks.push(format!(
            "VTCM_RUST_SRC is not the `library` folder of rust-src: {}",
            library.display()
        )),
        None if !toolchain::has_rust_src()? => lacks.push(
            "rust-src is missing: run `rustup component add rust-src`, or set VTCM_RUST_SRC"
                .to_owned(),
        ),
        _ => {}
    }
    if lacks.is_empty() { Ok(()) } else { Err(Error(lacks.join("\n"))) }
}

//! What CMake runs: `check` when it configures, and `build` in every build.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use vtcm_builder::{
    Cargo, Error, HexagonCompiler, Result, SEALING_TOOLS, Target, Visibility, toolchain,
};

const USAGE: &str = "usage: vtcm-builder check|build --target=NAME --root=DIR --target-dir=DIR \
                     [--rust-src=DIR] [--output-dir=DIR]";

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
    let (root, target_dir) = (required("--root")?.into(), required("--target-dir")?.into());
    let cargo = Cargo { root, target_dir, rust_src };
    match arguments.first().map(String::as_str) {
        Some("check") => check(&cargo, &target),
        Some("build") => {
            let output = required("--output-dir")?;
            vtcm_builder::build(&cargo, &target, Visibility::Hidden, output.as_ref()).map(drop)
        }
        _ => Err(Error(USAGE.to_owned())),
    }
}

/// Names everything that a build would lack.
fn check(cargo: &Cargo, target: &Target) -> Result<()> {
    let compiler = matches!(target, Target::Hexagon(_)).then(HexagonCompiler::find).transpose()?;
    let tools = SEALING_TOOLS.into_iter().filter(|_| target.is_sealed());
    let mut lacks: Vec<_> =
        tools.filter_map(|name| Some(toolchain::tool_path(name).err()?.0)).collect();
    match &cargo.rust_src {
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
    if !lacks.is_empty() {
        return Err(Error(lacks.join("\n")));
    }
    // Only compiling shows whether an untried compiler works. The build then reuses the result.
    if compiler.is_some_and(|compiler| !compiler.is_tried()) {
        vtcm_builder::compile(cargo, target)?;
    }
    Ok(())
}

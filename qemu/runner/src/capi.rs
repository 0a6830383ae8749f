//! `cargo qemu capi`: builds libvtcm.a.
//!
//! rustc's own archive exports `memcpy`, the compiler's helpers and much else. So it is linked into
//! one object here, whose only global symbols are the header's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::cargo::{self, succeed};
use crate::target::Board;
use crate::{BadInput, setup};

pub const MANIFEST: &str = "capi/Cargo.toml";
const HEADER: &str = "capi/include/vtcm.h";
const HEXAGON_VERSIONS: [&str; 11] =
    ["v60", "v62", "v65", "v66", "v67", "v68", "v69", "v71", "v73", "v75", "v79"];

#[derive(clap::Args)]
pub struct Args {
    /// `hexagon-v60` to `hexagon-v79`, `cortex-m` (M33 or M55, hard float), any Rust `thumbv7*` or
    /// `thumbv8*` target, or `host`, which has the simulator
    #[arg(long, default_value = "hexagon-v68")]
    target: String,
}

pub fn run(args: &Args) -> Result<()> {
    eprintln!("Building libvtcm.a for {}. The first time takes about a minute.", args.target);
    println!("{}", build(&args.target)?.display());
    Ok(())
}

/// Returns the library's path. The header is put beside it.
pub fn build(target: &str) -> Result<PathBuf> {
    let rust_target = rust_target(target)?;
    let directory = cargo::target_dir().join("capi").join(target);
    fs::create_dir_all(&directory)?;
    fs::copy(cargo::root().join(HEADER), directory.join("vtcm.h"))?;

    let (mut rustc, built);
    if let Some(rust_target) = &rust_target {
        rustc = cargo::cross("rustc", &[rust_target])?;
        built = cargo::output_dir(rust_target);
    } else {
        rustc = cargo::host("rustc");
        rustc.args(["--release", "--target-dir"]).arg(cargo::cross_dir());
        built = cargo::cross_dir().join("release");
    }
    rustc.args(["--quiet", "--manifest-path", MANIFEST, "--lib", "--crate-type=staticlib"]);
    if target.starts_with("hexagon") {
        // DSP code is usually loaded as a shared object.
        rustc.args(["--", "-Crelocation-model=pic"]);
    }
    succeed(&mut rustc).context("cannot build the C library")?;

    let (built, library) = (built.join("libvtcm_capi.a"), directory.join("libvtcm.a"));
    if rust_target.is_some() || cfg!(target_os = "linux") {
        seal(&built, &library, rust_target.is_none())?;
    } else {
        fs::copy(built, &library)?;
    }
    Ok(library)
}

/// What to give cargo's `--target`, unless it is the host.
fn rust_target(name: &str) -> Result<Option<String>> {
    Ok(Some(match name.strip_prefix("hexagon-") {
        Some(version) if HEXAGON_VERSIONS.contains(&version) => cargo::hexagon_target(version)?,
        _ if name == "host" => return Ok(None),
        _ if name == "cortex-m" => Board::CortexM.rust_target().to_owned(),
        _ if name.starts_with("thumbv7") || name.starts_with("thumbv8") => name.to_owned(),
        _ => bail!(BadInput(format!(
            "no target {name:?}: give host, cortex-m, a thumbv7* or thumbv8* target, or hexagon- and one of {}",
            HEXAGON_VERSIONS.join(" ")
        ))),
    }))
}

/// The names that a header declares as functions.
pub fn functions(header: &str, has_simulator: bool) -> impl Iterator<Item = &str> {
    let before_parentheses = header.lines().filter_map(|line| Some(line.split_once('(')?.0));
    let names = before_parentheses.filter_map(|text| text.rsplit([' ', '*']).next());
    names.filter(move |name| {
        name.starts_with("vtcm_") && (has_simulator || !name.starts_with("vtcm_sim_"))
    })
}

fn seal(archive: &Path, library: &Path, has_simulator: bool) -> Result<()> {
    let object = library.with_file_name("vtcm.o");
    let mut link = Command::new(setup::rust_tool("rust-lld")?);
    link.args(["-flavor", "gnu", "--relocatable", "--gc-sections", "--force-group-allocation"]);
    let header = fs::read_to_string(cargo::root().join(HEADER))?;
    link.args(functions(&header, has_simulator).map(|name| format!("--undefined={name}")));
    link.args(["--strip-debug", "-o"]);
    succeed(link.arg(&object).arg(archive))?;
    let mut hide = Command::new(setup::rust_tool("rust-objcopy")?);
    hide.args(["--wildcard", "--keep-global-symbol=vtcm_*", "--remove-section=.llvm*"]);
    succeed(hide.arg(&object))?;
    // `ar` would add to an old library.
    _ = fs::remove_file(library);
    succeed(Command::new("ar").arg("rcs").arg(library).arg(&object))?;
    Ok(fs::remove_file(object)?)
}

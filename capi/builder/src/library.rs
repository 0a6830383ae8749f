//! Compiles the C interface, and makes libvtcm.a of it.

use std::path::{Path, PathBuf};

use crate::seal::{Visibility, functions, seal};
use crate::{Cargo, HexagonCompiler, Result, Target, archive, files, succeed, toolchain};

pub const MANIFEST: &str = "capi/Cargo.toml";
pub const HEADERS: &str = "capi/include";

/// Brings libvtcm.a in `directory` up to date, and returns its path.
pub fn build(
    cargo: &Cargo,
    target: &Target,
    visibility: Visibility,
    directory: &Path,
) -> Result<PathBuf> {
    let compiled = compile(cargo, target)?;
    files::create_directory(directory)?;
    let bytes = if target.is_sealed() {
        let header = files::read_text(&cargo.root.join(HEADERS).join("vtcm.h"))?;
        let functions: Vec<_> = functions(&header, *target == Target::Host).collect();
        archive::of_one_object(
            &seal(&compiled, target, &functions, visibility, directory)?,
            &functions,
        )
    } else {
        files::read(&compiled)?
    };
    let library = directory.join("libvtcm.a");
    files::update(&library, &bytes).map(|()| library)
}

/// Returns the path of rustc's own archive.
pub fn compile(cargo: &Cargo, target: &Target) -> Result<PathBuf> {
    let rust_target = match target {
        // Named, in case the user's cargo configuration has another default.
        Target::Host => toolchain::rustc(&["--print", "host-tuple"])?,
        Target::Hexagon(version) => cargo.hexagon_target(version)?,
        Target::CortexM(name) => name.clone(),
    };
    let mut rustc = match target {
        Target::Host => cargo.release("rustc", &[&rust_target]),
        _ => cargo.cross("rustc", &[&rust_target]),
    };
    // Without `--locked`, cargo could write in the source tree.
    rustc.args(["--quiet", "--locked", "--manifest-path", MANIFEST]);
    rustc.args(["--lib", "--crate-type=staticlib"]);
    if let Target::Hexagon(_) = target {
        // DSP code is usually loaded as a shared object.
        rustc.args(["--", "-Crelocation-model=pic"]);
        let compiler = HexagonCompiler::find()?;
        succeed(&mut rustc).map_err(|error| compiler.explain(error))?;
    } else {
        succeed(&mut rustc)?;
    }
    Ok(cargo.output_dir(&rust_target).join("libvtcm_capi.a"))
}

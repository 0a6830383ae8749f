//! Finds or installs what the commands need: the standard library's source, QEMU and C tools.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
pub use vtcm_builder::toolchain::RUST_SRC_VARIABLE;
use vtcm_builder::toolchain::{self, RUST_SRC_LIBRARY};

pub use crate::process::output;
use crate::process::succeed;
use crate::target::{Board, Emulator};
use crate::{backports, paths};

const OLDEST_RUST: (u32, u32) = (1, 95);
const OLDEST_QEMU: (u32, u32) = (7, 2);

pub fn everything(install_unasked: bool) -> Result<()> {
    vtcm_builder::HexagonCompiler::find()?;
    emulators(&[Board::Hexagon, Board::HexagonV73, Board::CortexM], install_unasked)?;
    llvm_objdump(install_unasked)?;
    clang(install_unasked)?;
    cmake(install_unasked)?;
    gcc(install_unasked)?;
    rust_src().map(drop)
}

/// Makes sure of `rust-src`, and returns its library's path if cargo cannot find it unaided.
pub fn rust_src() -> Result<Option<&'static Path>> {
    static FOUND: OnceLock<Option<PathBuf>> = OnceLock::new();
    if let Some(library) = FOUND.get() {
        return Ok(library.as_deref());
    }
    let library = find_or_install_rust_src()?;
    Ok(FOUND.get_or_init(|| library).as_deref())
}

fn find_or_install_rust_src() -> Result<Option<PathBuf>> {
    let banner = toolchain::rustc(&["--version"])?;
    let release = require_version("Rust", &banner, OLDEST_RUST)?;
    if toolchain::has_rust_src()? {
        return Ok(None);
    }
    let prefix = paths::target_dir().join(format!("rust-src-{release}"));
    let library = prefix.join(RUST_SRC_LIBRARY);
    if toolchain::is_rust_src(&library) {
        return Ok(Some(library));
    }
    eprintln!("rust-src is missing: the images build `core` from its source.");
    if on_path("micromamba") {
        eprintln!("Installing conda-forge's copy in {}.", prefix.display());
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--no-deps", "-c", "conda-forge", "-p"]);
        match succeed(micromamba.arg(&prefix).arg(format!("rust-src={release}"))) {
            Ok(()) => return Ok(Some(library)),
            Err(error) => eprintln!("{error:#}"),
        }
    }
    ensure!(on_path("rustup"), "install rust-src {release} from where you got Rust");
    eprintln!("Installing it with rustup.");
    succeed(Command::new("rustup").args(["component", "add", "rust-src"]))?;
    Ok(None)
}

/// Makes sure of the emulators for these boards.
pub fn emulators(boards: &[Board], install_unasked: bool) -> Result<()> {
    let mut needed: Vec<_> = boards.iter().map(|board| board.emulator()).collect();
    needed.dedup();
    let missing: Vec<_> = needed.iter().filter(|qemu| !on_path(qemu.program)).collect();
    if !missing.is_empty() {
        install(&missing, install_unasked)?;
    }
    for qemu in needed {
        require_version(qemu.program, &output(qemu.program, &["--version"])?, OLDEST_QEMU)?;
    }
    if boards.contains(&Board::HexagonV73) {
        qemu_for_v73()?;
    }
    Ok(())
}

/// The system's `qemu-hexagon` if it knows v73, and else a newer one in the target directory.
pub fn qemu_for_v73() -> Result<PathBuf> {
    let program = Board::HexagonV73.emulator().program;
    let unpacked = paths::target_dir().join("qemu-backports").join(program);
    if output(program, &["-cpu", "help"])?.contains("v73") {
        return Ok(program.into());
    }
    if !unpacked.exists() {
        eprintln!(
            "This QEMU cannot run v73. Unpacking Debian's backport as {}.",
            unpacked.display()
        );
        backports::unpack_qemu_hexagon(&unpacked).context(
            "hexagon-v73 needs QEMU 8.1 or later: install one, or pick other targets with --target",
        )?;
    }
    Ok(unpacked)
}

/// Makes sure of LLVM's disassembler, and returns its name.
pub fn llvm_objdump(install_unasked: bool) -> Result<String> {
    llvm_program("llvm-objdump", "llvm", install_unasked)
}

/// Makes sure of a C compiler that knows Hexagon, and returns its name.
pub fn clang(install_unasked: bool) -> Result<String> {
    llvm_program("clang", "clang", install_unasked)
}

/// The name may end in a version.
fn llvm_program(program: &str, debian_package: &str, install_unasked: bool) -> Result<String> {
    let versioned = (14..40).rev().map(|version| format!("{program}-{version}"));
    if let Some(found) = versioned.chain([program.to_owned()]).find(|name| on_path(name)) {
        return Ok(found);
    }
    ensure!(on_path("apt-get"), "{program} is missing: install version 14 or later");
    eprintln!("{program} is missing.");
    apt_install(&[debian_package], install_unasked).map(|()| program.to_owned())
}

/// Makes sure of CMake, and of the two build tools that the tests have it generate for.
pub fn cmake(install_unasked: bool) -> Result<()> {
    programs(&[("cmake", "cmake"), ("make", "make"), ("ninja", "ninja-build")], install_unasked)
}

/// Makes sure of GCC for C and C++, which brings AddressSanitizer's runtime.
pub fn gcc(install_unasked: bool) -> Result<()> {
    programs(&[("gcc", "gcc"), ("g++", "g++")], install_unasked)
}

/// Makes sure of each program, which is given with its Debian package.
pub fn programs(all: &[(&str, &str)], install_unasked: bool) -> Result<()> {
    let (programs, packages): (Vec<_>, Vec<_>) =
        all.iter().copied().filter(|(program, _)| !on_path(program)).unzip();
    if programs.is_empty() {
        return Ok(());
    }
    let missing = format!("Missing: {}.", programs.join(", "));
    ensure!(on_path("apt-get"), "{missing} Install from your system's packages");
    eprintln!("{missing}");
    apt_install(&packages, install_unasked)
}

/// The path of a program that comes with the Rust toolchain.
pub fn rust_tool(name: &str) -> Result<PathBuf> {
    Ok(toolchain::tool_path(name)?)
}

/// The version of the newest Hexagon core that rustc knows, such as `v81`.
pub fn newest_hexagon() -> Result<String> {
    toolchain::hexagon_versions()?.pop().context("rustc lists no Hexagon core")
}

fn install(missing: &[&Emulator], unasked: bool) -> Result<()> {
    let programs = missing.iter().map(|qemu| qemu.program).collect::<Vec<_>>().join(" and ");
    let packages: Vec<_> = missing.iter().map(|qemu| qemu.debian_package).collect();
    if !on_path("apt-get") {
        bail!(
            "QEMU is missing: install {programs}, version 7.2 or later (on Fedora and Arch: {}). \
             qemu-hexagon runs only on Linux; `--target host` needs no emulator",
            packages.join(" ")
        );
    }
    eprintln!("QEMU is missing: {programs}.");
    apt_install(&packages, unasked)
}

fn apt_install(packages: &[&str], unasked: bool) -> Result<()> {
    let arguments = [&["install", "--yes", "--no-install-recommends"], packages].concat();
    let needs_sudo = output("id", &["-u"])?.trim() != "0";
    if needs_sudo && !unasked {
        let line = format!("sudo apt-get {}", arguments.join(" "));
        ensure!(confirm(&line)?, "nothing was installed: run `{line}`, or pass --yes");
    }
    let apt_get = |arguments: &[&str]| {
        let mut command = Command::new(if needs_sudo { "sudo" } else { "env" });
        succeed(command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]).args(arguments))
    };
    eprintln!("Installing {} with apt-get.", packages.join(" and "));
    // One unreachable source fails the update, though the others may well have the packages.
    if apt_get(&["update"]).is_err() {
        eprintln!("`apt-get update` failed; trying the package lists as they are.");
    }
    apt_get(&arguments).with_context(|| format!("cannot install {}", packages.join(" and ")))
}

fn confirm(command_line: &str) -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    eprint!("Run `{command_line}`? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Returns the version in a program's `--version` banner, unless it is too old.
fn require_version<'a>(name: &str, banner: &'a str, oldest: (u32, u32)) -> Result<&'a str> {
    let parse = |word: &'a str| {
        let mut numbers = word.split('.').map(str::parse::<u32>);
        Some((word, (numbers.next()?.ok()?, numbers.next()?.ok()?)))
    };
    let (text, version) = banner
        .split_whitespace()
        .find_map(parse)
        .with_context(|| format!("cannot tell the version of {name} from {banner:?}"))?;
    let (major, minor) = oldest;
    ensure!(
        version >= oldest,
        "the images need {name} {major}.{minor} or later, and this is {text}"
    );
    Ok(text)
}

fn on_path(program: &str) -> bool {
    let file = format!("{program}{}", env::consts::EXE_SUFFIX);
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .any(|dir| fs::metadata(dir.join(&file)).is_ok_and(|found| found.is_file()))
}

#[cfg(test)]
mod tests {
    use super::{OLDEST_QEMU, require_version};

    #[test]
    fn versions_compare_as_numbers() {
        let check =
            |banner| require_version("QEMU", banner, OLDEST_QEMU).map_err(|e| e.to_string());
        assert_eq!(check("qemu-hexagon version 7.2.19 (Debian 1:7.2+dfsg-7)"), Ok("7.2.19"));
        assert_eq!(check("QEMU emulator version 10.0.2"), Ok("10.0.2"));
        assert_eq!(
            check("qemu-hexagon version 6.2.0").unwrap_err(),
            "the images need QEMU 7.2 or later, and this is 6.2.0"
        );
        assert!(check("").is_err());
    }
}

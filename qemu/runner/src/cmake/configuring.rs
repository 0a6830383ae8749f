//! What CMake works out, and what it says is missing, before anything is built.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::project::{MAKE, NINJA, Project, copy, define, printed, refuses};
use crate::{Options, cargo, setup};

const HEXAGON: &str = "hexagon-unknown-none-elf";
const GET_RUST: &str = "`rustup toolchain install 1.96.0 --component rust-src`";
/// Clang's target and flags, and the target that they lead to, or the reason that they do not.
const COMPILERS: [(&str, &str, Result<&str, &str>); 11] = [
    (HEXAGON, "-mv66 -mv65 -mhvx", Ok("hexagon-v65")),
    (HEXAGON, "-mcpu=hexagonv69", Ok("hexagon-v69")),
    (HEXAGON, "", Err("CMAKE_C_FLAGS names no Hexagon version")),
    (HEXAGON, "-mv67t", Err("no target \"hexagon-v67t\"")),
    ("arm-none-eabi", "-mcpu=cortex-m3", Ok("thumbv7m-none-eabi")),
    ("arm-none-eabi", "-mcpu=cortex-m4", Ok("thumbv7em-none-eabi")),
    ("arm-none-eabi", "-mcpu=cortex-m7 -mfloat-abi=hard", Ok("thumbv7em-none-eabihf")),
    ("arm-none-eabi", "-mcpu=cortex-m23", Ok("thumbv8m.base-none-eabi")),
    ("arm-none-eabi", "-mcpu=cortex-m33", Ok("thumbv8m.main-none-eabi")),
    ("arm-none-eabi", "-mcpu=cortex-m0", Err("set VTCM_TARGET")),
    ("riscv32-unknown-elf", "", Err("set VTCM_TARGET")),
];

pub fn follows_the_compiler(options: Options) -> Result<()> {
    let project = Project::new(options)?;
    for (index, (triple, flags, expected)) in COMPILERS.into_iter().enumerate() {
        let toolchain = project.bare_metal(triple, flags, "")?;
        let mut cmake = project.configure(cargo::root(), &index.to_string(), &toolchain)?;
        match expected {
            Ok(target) => chooses(&mut cmake, target)?,
            Err(reason) => refuses(&mut cmake, &[reason])?,
        }
    }

    // A toolchain file may give the core only in each configuration's own flags.
    let arm = "arm-none-eabi";
    for (triple, flags, release_flags, target) in [
        (HEXAGON, "", "-mcpu=v69 -mv69 -O2", "hexagon-v69"),
        (HEXAGON, "-mv66", "-mv68", "hexagon-v68"),
        (arm, "-mcpu=cortex-m3", "-mcpu=cortex-m33", "thumbv8m.main-none-eabi"),
    ] {
        let toolchain = project.bare_metal(triple, flags, "")?;
        let mut cmake = project.configure(cargo::root(), target, &toolchain)?;
        cmake.args(["-DCMAKE_BUILD_TYPE=Release", &define("CMAKE_C_FLAGS_RELEASE", release_flags)]);
        chooses(&mut cmake, target)?;
    }
    let toolchain = project.bare_metal(HEXAGON, "-mv66", "")?;
    let mut cmake = project.configure(cargo::root(), "configurations", &toolchain)?;
    chooses(cmake.arg(format!("{NINJA} Multi-Config")), "hexagon-v66")?;
    refuses(cmake.arg("-DCMAKE_C_FLAGS_RELEASE=-mv68"), &["for hexagon-v66 and hexagon-v68"])?;

    let only_cpp = "cmake_minimum_required(VERSION 3.16)\nproject(app CXX)\nadd_subdirectory(vtcm)";
    fs::write(project.source().join("CMakeLists.txt"), only_cpp)?;
    let toolchain = project.bare_metal(HEXAGON, "-mv66", "")?;
    let mut cmake = project.configure(&project.source(), "cpp", &toolchain)?;
    cmake.arg(define("CMAKE_CXX_COMPILER", setup::clang(options.install_unasked)?));
    cmake.args([&define("CMAKE_CXX_COMPILER_TARGET", HEXAGON), "-DCMAKE_CXX_FLAGS=-mv67"]);
    chooses(&mut cmake, "hexagon-v67")?;
    chooses(cmake.arg("-DVTCM_TARGET=hexagon-v81"), "hexagon-v81")
}

fn chooses(cmake: &mut Command, target: &str) -> Result<()> {
    let log = printed(cmake)?;
    ensure!(log.contains(&format!("vtcm: building for {target}\n")), "not {target}:\n{log}");
    Ok(())
}

/// Firmware often has such flags, in its environment or in a folder above this project's.
pub fn ignores_the_users_rust_flags(options: Options) -> Result<()> {
    let project = Project::new(options)?;
    let (source, flag) = (project.path("firmware/vtcm"), "-Clink-arg=-Tlink.x");
    for name in ["Cargo.toml", "CMakeLists.txt", "cmake", "capi"] {
        copy(&cargo::root().join(name), &source.join(name))?;
    }
    let configure = |build: &str| {
        let settings = [define("VTCM_TARGET", "cortex-m"), define("VTCM_CARGO_TARGET_DIR", "")];
        project.configure(&source, build, &settings)
    };
    printed(configure("environment")?.env("RUSTFLAGS", flag))?;
    fs::create_dir(project.path("firmware/.cargo"))?;
    let config = format!("[build]\ntarget = \"thumbv7em-none-eabi\"\nrustflags = [\"{flag}\"]\n");
    fs::write(project.path("firmware/.cargo/config.toml"), config)?;
    printed(&mut configure("configuration")?).map(drop)
}

pub fn says_what_is_missing(options: Options) -> Result<()> {
    let project = Project::new(options)?;
    let configure = |build: &str| {
        project.configure(
            cargo::root(),
            build,
            &[MAKE.into(), define("VTCM_TARGET", "hexagon-v73")],
        )
    };

    let mut cmake = configure("no cargo")?;
    for places in ["SYSTEM_ENVIRONMENT", "CMAKE_SYSTEM"] {
        cmake.arg(format!("-DCMAKE_FIND_USE_{places}_PATH=OFF"));
    }
    cmake.arg("-DCMAKE_MAKE_PROGRAM=make").env("HOME", project.source()).env_remove("CARGO_HOME");
    refuses(&mut cmake, &["cargo is missing", GET_RUST])?;

    let old = script(&project, "old", "echo 'release: 1.94.1'; echo 'host: any'")?;
    let messages = ["Rust 1.95 or later is needed", "is 1.94.1", GET_RUST];
    refuses(configure("old cargo")?.arg(define("VTCM_CARGO", old)), &messages)?;

    // The second is not known to fail, so configuring tries it.
    for (release, cause) in [("1.97.1", "cannot build for Hexagon"), ("1.999.0", "not been tried")]
    {
        let body = format!(
            "case \"$*\" in --version) echo rustc {release} ;; \
             *hexagon-v73.json*) exit 1 ;; *) exec rustc \"$@\" ;; esac"
        );
        let mut cmake = configure(release)?;
        cmake.env("RUSTC", script(&project, &format!("rustc-{release}"), &body)?);
        refuses(&mut cmake, &[release, cause, "Rust 1.95 and 1.96 work", GET_RUST])?;
    }

    let proxy =
        script(&project, "proxy", "echo \"none; may install: $RUSTUP_AUTO_INSTALL\"; exit 1")?;
    let mut cmake = configure("no toolchain")?;
    cmake.arg(define("VTCM_CARGO", proxy)).env_remove("RUSTUP_AUTO_INSTALL");
    refuses(&mut cmake, &["does not work: none; may install: 0"])?;

    let hide_components = "case \"$*\" in '--print sysroot' | '--print target-libdir') \
                           echo /nowhere/lib ;; *) exec rustc \"$@\" ;; esac";
    let mut cmake = configure("bare toolchain")?;
    cmake.env("RUSTC", script(&project, "bare", hide_components)?);
    cmake.env_remove(setup::RUST_SRC_VARIABLE).arg("-DVTCM_RUST_SRC=");
    refuses(
        &mut cmake,
        &["no rust-lld", "no rust-objcopy", "run `rustup component add rust-src`"],
    )?;

    let mut cmake = configure("wrong rust-src")?;
    refuses(
        cmake.arg(define("VTCM_RUST_SRC", project.source())),
        &["is not the `library` folder"],
    )?;
    refuses(configure("wrong target")?.arg("-DVTCM_TARGET=v73"), &["no target \"v73\"", "v79 v81"])
}

fn script(project: &Project, name: &str, body: &str) -> Result<PathBuf> {
    let path = project.path(name);
    fs::write(&path, format!("#!/bin/sh\n{body}\n"))?;
    cargo::succeed(Command::new("chmod").arg("+x").arg(&path)).map(|()| path)
}

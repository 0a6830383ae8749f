//! Fetches vtcm with git, changes a Rust source, and builds again.
//!
//! A crate of one function stands in for the C interface, which would take minutes.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::project::{MAKE, NINJA, Project, copy, printed};
use crate::{Options, capi, cargo};

const BUILD_FILES: [&str; 5] =
    ["CMakeLists.txt", "Cargo.toml", "cmake", "capi/builder", "capi/include"];
const STAND_IN: &str = "capi/src/lib.rs";
const STAND_IN_MANIFEST: &str = "[package]\nname = 'vtcm-capi'\nedition = '2024'\n[workspace]\n";
const PROJECT: &str = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\n\
                       include(fetch.cmake)\ninclude(program.cmake)\n";
const PROGRAM: &str = "#include <stdio.h>\n#include <vtcm.h>\n\
                       int main(void) { return fputs(vtcm_status_text(0), stdout) < 0; }\n";

pub fn follows_the_sources(options: Options) -> Result<()> {
    let project = Project::new(options)?;
    publish(&project.repository())?;
    fs::write(project.source().join("CMakeLists.txt"), PROJECT)?;
    fs::write(project.source().join("main.c"), PROGRAM)?;

    for (name, generator) in [("make", MAKE), ("ninja", NINJA)] {
        let mut cmake = project.configure(&project.source(), name, &[generator.to_owned()])?;
        printed(cmake.arg("-DVTCM_CARGO_TARGET_DIR="))?;
        let (app, sources) =
            (project.path(name).join("app"), project.path(name).join("_deps/vtcm-src"));
        let build = || {
            project.build(name)?;
            anyhow::Ok((printed(&mut Command::new(&app))?, fs::metadata(&app)?.modified()?))
        };
        let first = build()?;
        ensure!(first.0 == "first", "{name} built a program that says {:?}", first.0);
        ensure!(build()? == first, "{name} linked again, though nothing changed");
        let written = git(&sources, &["status", "--porcelain", "--ignored"])?;
        ensure!(written.is_empty(), "{name} wrote in the source tree:\n{written}");

        write_stand_in(&sources, "second")?;
        ensure!(build()?.0 == "second", "{name} missed a change in a Rust source");
    }
    Ok(())
}

fn publish(repository: &Path) -> Result<()> {
    for name in BUILD_FILES {
        copy(&cargo::root().join(name), &repository.join(name))?;
    }
    fs::create_dir(repository.join("capi/src"))?;
    write_stand_in(repository, "first")?;
    let manifest = repository.join(capi::MANIFEST);
    fs::write(&manifest, STAND_IN_MANIFEST)?;
    printed(cargo::host("generate-lockfile").arg("--manifest-path").arg(manifest))?;
    git(repository, &["init", "--initial-branch=main"])?;
    git(repository, &["add", "--all"])?;
    let author = ["-c", "user.name=test", "-c", "user.email=test", "-c", "commit.gpgsign=false"];
    git(repository, &[&author[..], &["commit", "--message=Start"]].concat()).map(drop)
}

fn write_stand_in(root: &Path, text: &str) -> Result<()> {
    let function = "pub extern \"C\" fn vtcm_status_text(_: i32) -> *const std::ffi::c_char";
    let source = format!("#[unsafe(no_mangle)]\n{function} {{ c\"{text}\".as_ptr() }}\n");
    Ok(fs::write(root.join(STAND_IN), source)?)
}

fn git(directory: &Path, arguments: &[&str]) -> Result<String> {
    printed(Command::new("git").current_dir(directory).args(arguments))
}

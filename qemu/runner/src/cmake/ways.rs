//! Builds an outside project in each of the three ways, for each kind of target.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::project::{MAKE, NINJA, Project, define, printed, refuses};
use super::symbols;
use crate::patch::{Executable, Settings};
use crate::{Options, cargo, emulator};

/// What `cmake/tests/main.c` exits with, when its byte came back.
const SUCCESS: i32 = 42;
const PROVIDER: [&str; 2] = ["capi/providers", "share/vtcm/providers"];
const HEADERS: [&str; 2] = ["capi/include", "include"];

pub fn on_the_host(options: Options) -> Result<()> {
    let project = Project::new(options)?;
    let command = define("VTCM_COMMAND", cargo::vtcm_command()?);
    each_way(&project, "host", &[command], |build| {
        printed(&mut Command::new(build.join("network")))?;
        run(&Command::new(build.join("app")), options)?;
        symbols::check_shared_objects(build, &project.path("moved/lib/libvtcm.a"), options)
    })?;
    let mut cmake = project.configure(&project.source(), "subdirectory", &[])?;
    refuses(cmake.arg("-DOTHER_NAME=model"), &["network has a model called model already"])
}

pub fn on_hexagon(options: Options) -> Result<()> {
    let project = Project::new(options)?;
    let mut settings =
        project.bare_metal("hexagon-unknown-none-elf", "-mv68 -G0", "-Wl,--image-base=0x100000")?;
    settings.push(define("START_UP", cargo::root().join("capi/tests/c/hexagon.c")));
    each_way(&project, "hexagon-v68", &settings, |build| {
        let image = Executable::read(&build.join("app"))?.patch(&Settings::default(), build)?;
        run(emulator::hexagon()?.arg(image), options)?;
        symbols::check_shared_objects(build, &project.path("moved/lib/libvtcm.a"), options)
    })
}

pub fn links_for_cortex_m(options: Options) -> Result<()> {
    let (project, target) = (Project::new(options)?, vtcm_builder::CORTEX_M);
    let settings = project.bare_metal(target, "-mcpu=cortex-m55", "-Wl,--entry=main")?;
    each_way(&project, target, &settings, |build| {
        let functions = symbols::functions(&build.join("app"), options)?;
        let has = |name| functions.iter().any(|function| function.name == name);
        ensure!(has("vtcm_write") && !has("vtcm_pack"), "the program has the wrong functions");
        Ok(())
    })
}

/// The projects are not told `target`: they must work it out from `toolchain`.
fn each_way(
    project: &Project,
    target: &str,
    toolchain: &[String],
    check: impl Fn(&Path) -> Result<()>,
) -> Result<()> {
    install(project, target)?;
    let checkout = project.source().join("vtcm");
    let ways = [
        ("fetch", NINJA, Some(define("FETCHCONTENT_SOURCE_DIR_VTCM", checkout))),
        ("subdirectory", MAKE, None),
        ("package", NINJA, Some(define("CMAKE_PREFIX_PATH", project.path("moved")))),
    ];
    for (way, generator, location) in ways {
        let mut cmake = project.configure(&project.source(), way, toolchain)?;
        let log = printed(cmake.args([generator, &define("WAY", way)]).args(location))?;
        let is_inferred = log.contains(&format!("vtcm: building for {target}\n"));
        ensure!(is_inferred || way == "package", "{way} chose another target:\n{log}");
        project.build(way)?;
        check(&project.path(way)).context(way)?;
        project.install(way, &project.path("unasked"))?;
        ensure!(!project.path("unasked").exists(), "{way} installs vtcm with the project");
    }
    let mut cmake = project.configure(&project.source(), "package", toolchain)?;
    refuses(cmake.arg("-DVTCM_TARGET=hexagon-v73"), &[&format!("This copy is for {target},")])
}

/// Leaves a copy in `moved`, and nothing where it was built or installed.
fn install(project: &Project, target: &str) -> Result<()> {
    let settings = [MAKE.to_owned(), define("VTCM_TARGET", target)];
    printed(&mut project.configure(&project.source().join("vtcm"), "library", &settings)?)?;
    project.build("library")?;
    project.install("library", &project.path("prefix"))?;
    fs::rename(project.path("prefix"), project.path("moved"))?;
    fs::remove_dir_all(project.path("library"))?;
    for [folder, installed] in [HEADERS, PROVIDER] {
        for file in fs::read_dir(cargo::root().join(folder))? {
            let copy = project.path("moved").join(installed).join(file?.file_name());
            ensure!(copy.exists(), "{} was not installed", copy.display());
        }
    }
    Ok(())
}

fn run(program: &Command, options: Options) -> Result<()> {
    let mut limited = Command::new("timeout");
    limited.arg(options.timeout.as_secs().to_string()).arg(program.get_program());
    let status = limited.args(program.get_args()).status().context("cannot start `timeout`")?;
    ensure!(status.code() == Some(SUCCESS), "the program ended with {status}");
    Ok(())
}

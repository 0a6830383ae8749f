//! A copy of `cmake/tests` outside the checkout, and the calls to CMake that build it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::{Options, cargo, setup};

pub const MAKE: &str = "-GUnix Makefiles";
pub const NINJA: &str = "-GNinja";
const PAGES: [&str; 2] = ["docs/cmake.md", "docs/resource-manager.md"];

/// Every path in it has a space. `vtcm` in its sources is a link to the checkout, so that cargo
/// finds what the other C checks built.
pub struct Project {
    options: Options,
    directory: tempfile::TempDir,
}

impl Project {
    pub fn new(options: Options) -> Result<Self> {
        let project = Self { options, directory: tempfile::tempdir()? };
        let source = project.source();
        copy(&cargo::root().join("cmake/tests"), &source)?;
        link(cargo::root(), &source.join("vtcm"))?;
        link(&cargo::root().join("capi/tests/c/mock"), &source.join("incs"))?;
        link(&cargo::root().join("examples/model/block.tflite"), &source.join("block.tflite"))?;
        let url = format!("\"{}\"", project.repository().display());
        for page in PAGES {
            let text = fs::read_to_string(cargo::root().join(page))?;
            for block in text.split("```").skip(1).step_by(2).filter(|block| block.starts_with('c'))
            {
                let file = block.split_once("file=").and_then(|(_, rest)| rest.split_once('\n'));
                let (name, code) = file.with_context(|| format!("code in {page} has no name"))?;
                fs::write(source.join(name), code.replace("URL", &url))?;
            }
        }
        Ok(project)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join("a project").join(name)
    }

    pub fn source(&self) -> PathBuf {
        self.path("source")
    }

    /// What stands for the docs' `URL`.
    pub fn repository(&self) -> PathBuf {
        self.path("repository")
    }

    /// Configures `source` in the folder `build`, with the runner's cargo directory and rust-src.
    pub fn configure(&self, source: &Path, build: &str, settings: &[String]) -> Result<Command> {
        let mut cmake = Command::new("cmake");
        cmake.args(["-Werror=dev", "--no-warn-unused-cli", "-S"]).arg(source);
        cmake.arg("-B").arg(self.path(build));
        cmake.arg(define("VTCM_CARGO_TARGET_DIR", cargo::releases().target_dir));
        cmake.args(setup::rust_src()?.map(|library| define("VTCM_RUST_SRC", library)));
        cmake.arg(define("CMAKE_C_COMPILER", setup::clang(self.options.install_unasked)?));
        cmake.arg(define("HEXAGON_SDK_ROOT", self.source())).args(settings);
        Ok(cmake)
    }

    /// Returns what the build printed.
    pub fn build(&self, build: &str) -> Result<String> {
        printed(Command::new("cmake").arg("--build").arg(self.path(build)))
    }

    pub fn install(&self, build: &str, prefix: &Path) -> Result<()> {
        let mut cmake = Command::new("cmake");
        printed(cmake.arg("--install").arg(self.path(build)).arg("--prefix").arg(prefix)).map(drop)
    }

    /// The settings for clang's `triple`, with Rust's linker and no C library.
    pub fn bare_metal(
        &self,
        triple: &str,
        flags: &str,
        program_flags: &str,
    ) -> Result<Vec<String>> {
        let lld = setup::rust_tool("gcc-ld/ld.lld")?;
        let link = format!("-nostdlib \"-fuse-ld={}\"", lld.display());
        Ok(vec![
            define("CMAKE_TOOLCHAIN_FILE", self.source().join("bare-metal.cmake")),
            define("CMAKE_C_COMPILER_TARGET", triple),
            define("CMAKE_C_FLAGS", format!("-ffreestanding {flags}")),
            define("CMAKE_EXE_LINKER_FLAGS", format!("{link} {program_flags}")),
            define("CMAKE_SHARED_LINKER_FLAGS", &link),
            define("CMAKE_MODULE_LINKER_FLAGS", &link),
        ])
    }
}

pub fn define(name: &str, value: impl AsRef<Path>) -> String {
    format!("-D{name}={}", value.as_ref().display())
}

/// What a command prints, if it succeeds.
pub fn printed(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{} failed:\n{text}", command.get_program().display());
    Ok(text)
}

/// The command must fail, and say each of `messages`.
pub fn refuses(command: &mut Command, messages: &[&str]) -> Result<()> {
    let Err(error) = printed(command) else { bail!("CMake did not stop to say {messages:?}") };
    // CMake wraps its messages.
    let said = Vec::from_iter(error.to_string().split_whitespace()).join(" ");
    ensure!(messages.iter().all(|message| said.contains(message)), "not {messages:?}: {error}");
    Ok(())
}

/// Copies a file or a folder, without what cargo built in it.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        fs::create_dir_all(to.parent().context("a file needs a folder")?)?;
        return Ok(_ = fs::copy(from, to)?);
    }
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if name != "target" {
            copy(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}

fn link(original: &Path, name: &Path) -> Result<()> {
    cargo::succeed(Command::new("ln").arg("-s").arg(original).arg(name))
}

//! Compiles C programs, links them to libvtcm.a, and runs them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

use super::checker::Checker;
use crate::cargo::{self, succeed};
use crate::patch::{Executable, Settings};
use crate::{Options, capi, emulator, setup};

const STRICT: [&str; 5] = ["-O1", "-Wall", "-Wextra", "-Wpedantic", "-Werror"];
const INCLUDES: [&str; 3] = ["-Icapi/include", "-Icapi/providers", "-Icapi/tests/c/mock"];
const HEXAGON: [&str; 4] = ["--target=hexagon-unknown-none-elf", "-mv68", "-G0", "-ffreestanding"];
/// As in `targets/`: the software pipeliner miscompiles some loops.
const NO_PIPELINER: [&str; 2] = ["-mllvm", "-enable-pipeliner=false"];
const HOST_LIBRARIES: [&str; 3] = ["-lpthread", "-ldl", "-lm"];
const LAYOUT: [&str; 3] = [
    "--image-base=0x100000",
    "--defsym=__scratchpad_start=ADDR(scratchpad)",
    "--defsym=__scratchpad_end=ADDR(scratchpad)+SIZEOF(scratchpad)",
];
const START_UP: &str = "capi/tests/c/hexagon.c";

/// The library for one target, and a place to build programs against it.
pub struct Workbench {
    options: Options,
    library: PathBuf,
    directory: tempfile::TempDir,
    /// What the host's programs run under.
    checker: Option<Checker>,
}

impl Workbench {
    pub fn new(target: &str, options: Options) -> Result<Self> {
        Ok(Self {
            options,
            library: capi::build(target)?,
            directory: tempfile::tempdir()?,
            checker: None,
        })
    }

    pub(super) fn checked_by(checker: Checker, options: Options) -> Result<Self> {
        Ok(Self { checker: Some(checker), ..Self::new("host", options)? })
    }

    fn compiler(&self) -> Result<Command> {
        let mut compiler = match self.checker {
            Some(checker) => checker.compiler(),
            None => Command::new(setup::clang(self.options.install_unasked)?),
        };
        compiler.args(STRICT.iter().filter(|_| self.checker.is_none()));
        // Generated headers go in the directory.
        compiler.current_dir(cargo::root()).args(INCLUDES).arg("-I").arg(self.directory.path());
        Ok(compiler)
    }

    /// Links the library and `objects` with nothing else.
    pub fn link_alone(&self, flags: &[&str], objects: &[PathBuf]) -> Result<PathBuf> {
        let linked = self.directory.path().join("linked");
        let mut lld = Command::new(setup::rust_tool("rust-lld")?);
        lld.args(["-flavor", "gnu", "--no-undefined", "--whole-archive"]).arg(&self.library);
        succeed(lld.args(flags).args(objects).arg("-o").arg(&linked)).map(|()| linked)
    }

    fn compile(&self, sources: &[&str], flags: &[&str]) -> Result<Vec<PathBuf>> {
        let compile = |(index, source): (usize, &&str)| {
            let (object, mut compiler) = (self.path(&format!("{index}.o")), self.compiler()?);
            compiler.args(flags).args(standard(source)).args(["-c", source, "-o"]);
            succeed(compiler.arg(&object)).map(|()| object)
        };
        sources.iter().enumerate().map(compile).collect()
    }

    /// Builds `sources` for the host, runs them, and returns what they printed.
    pub fn run_on_host(&self, sources: &[&str]) -> Result<String> {
        self.run(self.host_launcher().arg(self.link_for_host(sources)?))
    }

    /// Compiles `sources`, and links them with the simulator.
    pub fn link_for_host(&self, sources: &[&str]) -> Result<PathBuf> {
        self.link_for_host_with(sources, &[])
    }

    pub fn link_for_host_with(&self, sources: &[&str], flags: &[&str]) -> Result<PathBuf> {
        let (program, mut compiler) = (self.path("program"), self.compiler()?);
        compiler.args(self.compile(sources, flags)?).arg(&self.library).args(HOST_LIBRARIES);
        succeed(compiler.arg("-o").arg(&program)).map(|()| program)
    }

    /// Runs `program` with the simulator's `seed`, and returns what it printed.
    pub fn run_in_simulator(&self, program: &Path, seed: u32) -> Result<String> {
        let output = self.run(self.host_launcher().env("VTCM_SEED", seed.to_string()).arg(program));
        output.with_context(|| format!("with the simulator's seed {seed}"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Compiles `sources` with `flags`, and links them for `qemu-hexagon`.
    pub fn link_for_hexagon(&self, sources: &[&str], flags: &[&str]) -> Result<PathBuf> {
        let flags = [&HEXAGON[..], &NO_PIPELINER, flags].concat();
        let objects = self.compile(&[sources, &[START_UP]].concat(), &flags)?;
        self.link_alone(&LAYOUT, &objects)
    }

    /// Runs `image` with the model of the DMA engine, and returns what it printed.
    pub fn run_on_hexagon(&self, image: &Path, seed: u32) -> Result<String> {
        let settings = Settings { seed, ..Settings::default() };
        let patched = Executable::read(image)?.patch(&settings, self.directory.path())?;
        let output = self.run(emulator::hexagon()?.arg(patched));
        output.with_context(|| format!("with the DMA model's seed {seed}"))
    }

    /// A command that takes a program for the host.
    pub(super) fn host_launcher(&self) -> Command {
        self.checker.map_or_else(|| Command::new("env"), Checker::launcher)
    }

    /// Runs `command` for a limited time.
    pub(super) fn output(&self, command: &Command) -> Result<Output> {
        let mut limited = Command::new("timeout");
        limited.arg(self.options.timeout.as_secs().to_string()).arg(command.get_program());
        limited.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        limited.args(command.get_args()).output().context("cannot start `timeout`")
    }

    pub(super) fn run(&self, command: &Command) -> Result<String> {
        let output = self.output(command)?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        ensure!(
            output.status.success(),
            "the program failed ({}): {stdout}{stderr}",
            output.status
        );
        Ok(stdout.into_owned())
    }

    /// The library exports just what the header declares, and on a board it cannot panic.
    pub fn check_symbols(&self, is_host: bool) -> Result<()> {
        let objdump = setup::llvm_objdump(self.options.install_unasked)?;
        let table = setup::output(&objdump, &["-t", &self.library.display().to_string()])?;
        let header = fs::read_to_string(self.library.with_file_name("vtcm.h"))?;
        let exported: BTreeSet<_> = (table.lines())
            .map(|line| line.split_whitespace().collect::<Vec<_>>())
            .filter(|words| matches!(words.get(1), Some(&("g" | "w"))) && !words.contains(&"*UND*"))
            .filter_map(|words| words.last().copied())
            .collect();
        let declared: BTreeSet<_> = capi::functions(&header, is_host).collect();
        let differing: Vec<_> = exported.symmetric_difference(&declared).collect();
        ensure!(differing.is_empty(), "only the header or only the library has {differing:?}");
        let can_panic = table.contains("rust_begin_unwind") || table.contains("panicking");
        ensure!(can_panic == is_host, "only the host's library, with the simulator, can panic");
        Ok(())
    }
}

/// The oldest language that the headers support, by the name of a source file.
fn standard(source: &str) -> &'static [&'static str] {
    if source.ends_with(".cpp") { &["-std=c++11", "-fno-exceptions"] } else { &["-std=c99"] }
}

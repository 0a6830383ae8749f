//! Compiles C programs with clang, links them to libvtcm.a, and runs them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo::{self, succeed};
use crate::patch::{Executable, Settings};
use crate::{Options, capi, emulator, setup};

const SOURCES: [&str; 7] = [
    "capi/tests/c/main.c",
    "capi/tests/c/buffers.c",
    "capi/tests/c/transfers.c",
    "capi/tests/c/leases.c",
    "capi/tests/c/provider.c",
    "capi/tests/c/mock/hap.c",
    "capi/providers/vtcm_hap.c",
];
const STRICT: [&str; 5] = ["-O1", "-Wall", "-Wextra", "-Wpedantic", "-Werror"];
const INCLUDES: [&str; 3] = ["-Icapi/include", "-Icapi/providers", "-Icapi/tests/c/mock"];
const HEXAGON: [&str; 4] = ["--target=hexagon-unknown-none-elf", "-mv68", "-G0", "-ffreestanding"];
const HOST_LIBRARIES: [&str; 3] = ["-lpthread", "-ldl", "-lm"];
const LAYOUT: [&str; 3] = [
    "--image-base=0x100000",
    "--defsym=__scratchpad_start=ADDR(scratchpad)",
    "--defsym=__scratchpad_end=ADDR(scratchpad)+SIZEOF(scratchpad)",
];
const DMA_SEEDS: u32 = 8;
const SUCCESS: &str = "all C checks hold\n";

/// The library for one target, and a place to build programs against it.
struct Workbench {
    options: Options,
    library: PathBuf,
    directory: tempfile::TempDir,
}

impl Workbench {
    fn new(target: &str, options: Options) -> Result<Self> {
        Ok(Self { options, library: capi::build(target)?, directory: tempfile::tempdir()? })
    }

    fn clang(&self) -> Result<Command> {
        let mut clang = Command::new(setup::clang(self.options.install_unasked)?);
        clang.current_dir(cargo::root()).args(STRICT).args(INCLUDES);
        Ok(clang)
    }

    /// Links the library and `objects` with nothing else.
    fn link_alone(&self, flags: &[&str], objects: &[PathBuf]) -> Result<PathBuf> {
        let linked = self.directory.path().join("linked");
        let mut lld = Command::new(setup::rust_tool("rust-lld")?);
        lld.args(["-flavor", "gnu", "--no-undefined", "--whole-archive"]).arg(&self.library);
        succeed(lld.args(flags).args(objects).arg("-o").arg(&linked)).map(|()| linked)
    }

    fn run_on_host(&self, arguments: &[&str]) -> Result<String> {
        let program = self.directory.path().join("program");
        let mut clang = self.clang()?;
        clang.args(arguments).args(["-x", "none"]).arg(&self.library).args(HOST_LIBRARIES);
        succeed(clang.arg("-o").arg(&program))?;
        self.run(&Command::new(program))
    }

    fn run(&self, command: &Command) -> Result<String> {
        let mut limited = Command::new("timeout");
        limited.arg(self.options.timeout.as_secs().to_string()).arg(command.get_program());
        let output = limited.args(command.get_args()).output().context("cannot start `timeout`")?;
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
    fn check_symbols(&self, is_host: bool) -> Result<()> {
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

pub fn on_hexagon(options: Options) -> Result<()> {
    let bench = Workbench::new("hexagon-v68", options)?;
    bench.check_symbols(false)?;
    bench.link_alone(&["-shared", "-z", "text"], &[]).context("it cannot be in a shared object")?;
    let mut objects = Vec::new();
    for source in SOURCES.into_iter().chain(["capi/tests/c/hexagon.c"]) {
        let object = bench.directory.path().join(format!("{}.o", objects.len()));
        succeed(bench.clang()?.args(HEXAGON).args(["-std=c99", "-c", source, "-o"]).arg(&object))?;
        objects.push(object);
    }
    let image = bench.link_alone(&LAYOUT, &objects)?;
    for seed in 0..DMA_SEEDS {
        let settings = Settings { seed, ..Settings::default() };
        let patched = Executable::read(&image)?.patch(&settings, bench.directory.path())?;
        let output = bench.run(emulator::hexagon()?.arg(patched));
        let output = output.with_context(|| format!("with the DMA model's seed {seed}"))?;
        ensure!(output == SUCCESS, "the program ended early");
    }
    Ok(())
}

pub fn links_for_cortex_m(options: Options) -> Result<()> {
    let bench = Workbench::new("cortex-m", options)?;
    bench.check_symbols(false)?;
    bench.link_alone(&["--entry=vtcm_pool_init"], &[]).map(drop)
}

pub fn on_the_host(options: Options) -> Result<()> {
    let bench = Workbench::new("host", options)?;
    bench.check_symbols(true)?;
    let suite = [&["-std=c99", "capi/tests/c/host.c"], &SOURCES[..]].concat();
    ensure!(bench.run_on_host(&suite)? == SUCCESS, "the program ended early");

    let source = bench.directory.path().join("example").display().to_string();
    for page in ["docs/c.md", "docs/tvm.md"] {
        let text = fs::read_to_string(cargo::root().join(page))?;
        let blocks =
            text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        let mut ran = 0;
        for (language, code) in blocks {
            let flags = match language {
                "c" => ["-xc", "-std=c99"],
                "cpp" => ["-xc++", "-std=c++11"],
                _ => continue,
            };
            fs::write(Path::new(&source), code)?;
            bench.run_on_host(&[flags[0], flags[1], "-fno-exceptions", &source]).context(page)?;
            ran += 1;
        }
        ensure!(ran != 0, "{page} has no program");
    }
    Ok(())
}

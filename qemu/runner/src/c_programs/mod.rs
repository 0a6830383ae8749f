//! The C and C++ programs: the tests, the examples, those in the docs, and the benchmark.

mod bad_accesses;
mod checker;
mod examples;
mod workbench;

use std::fs;

use anyhow::{Context, Result, ensure};

use self::checker::Checker;
pub use self::workbench::Workbench;
use crate::{Options, cargo, setup};

const SUITE: [&str; 13] = [
    "capi/tests/c/main.c",
    "capi/tests/c/buffers.c",
    "capi/tests/c/growth.c",
    "capi/tests/c/transfers.c",
    "capi/tests/c/tensors.c",
    "capi/tests/c/runs.c",
    "capi/tests/c/misuse.c",
    "capi/tests/c/stack.c",
    "capi/tests/c/owners.cpp",
    "capi/tests/c/leases.c",
    "capi/tests/c/provider.c",
    "capi/tests/c/mock/hap.c",
    "capi/providers/vtcm_hap.c",
];
const PAGES: [&str; 3] = ["docs/c.md", "docs/c-layers.md", "docs/tvm.md"];
const BENCHMARK: &str = "capi/benches/calls.c";
const DMA_SEEDS: u32 = 8;
const SUCCESS: &str = "all C checks hold\n";

pub fn on_hexagon(options: Options) -> Result<()> {
    let bench = Workbench::new("hexagon-v68", options)?;
    bench.check_symbols(false)?;
    bench.link_alone(&["-shared", "-z", "text"], &[]).context("it cannot be in a shared object")?;
    let suite = bench.link_for_hexagon(&SUITE, &[])?;
    for seed in 0..DMA_SEEDS {
        ensure!(bench.run_on_hexagon(&suite, seed)? == SUCCESS, "the program ended early");
    }
    examples::on_hexagon(&bench)
}

pub fn links_for_cortex_m(options: Options) -> Result<()> {
    let bench = Workbench::new("cortex-m", options)?;
    bench.check_symbols(false)?;
    bench.link_alone(&["--entry=vtcm_pool_init"], &[]).map(drop)
}

pub fn on_the_host(options: Options) -> Result<()> {
    let bench = Workbench::new("host", options)?;
    bench.check_symbols(true)?;
    let program = bench.link_for_host(&["capi/tests/c/undestroyed.c"])?;
    let said = bench.output(bench.host_launcher().arg(program))?.stderr;
    ensure!(
        said.starts_with(b"vtcm: unwritten memory"),
        "a live pool's mistake was not printed at exit"
    );
    run_host_programs(&bench)?;
    examples::count_as_published(&bench)
}

pub fn under_the_sanitizer(options: Options) -> Result<()> {
    under(Checker::Sanitizer, options)
}

pub fn under_valgrind(options: Options) -> Result<()> {
    setup::programs(&[("valgrind", "valgrind")], options.install_unasked)?;
    under(Checker::Valgrind, options)
}

fn under(checker: Checker, options: Options) -> Result<()> {
    setup::gcc(options.install_unasked)?;
    let bench = Workbench::checked_by(checker, options)?;
    bad_accesses::are_stopped(&bench, checker)?;
    run_host_programs(&bench)
}

fn run_host_programs(bench: &Workbench) -> Result<()> {
    let suite = [
        &["capi/tests/c/host.c", "capi/tests/c/recovery.c", "capi/tests/c/programs.c"],
        &SUITE[..],
    ]
    .concat();
    ensure!(bench.run_on_host(&suite)? == SUCCESS, "the program ended early");
    examples::on_the_host(bench)?;
    PAGES.iter().try_for_each(|page| run_page(bench, page).context(*page))
}

fn run_page(bench: &Workbench, page: &str) -> Result<()> {
    let text = fs::read_to_string(cargo::root().join(page))?;
    let blocks = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let programs = Vec::from_iter(blocks.filter(|(language, _)| ["c", "cpp"].contains(language)));
    ensure!(!programs.is_empty(), "it has no program");
    for (language, code) in programs {
        let source = bench.path(&format!("example.{language}")).display().to_string();
        fs::write(&source, code)?;
        bench.run_on_host(&[&source])?;
    }
    Ok(())
}

/// The benchmark's lines of case, peer and packets.
pub fn measure(options: Options) -> Result<String> {
    let bench = Workbench::new("hexagon-v68", options)?;
    bench.run_on_hexagon(&bench.link_for_hexagon(&[BENCHMARK], &["-O2"])?, 0)
}

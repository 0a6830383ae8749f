//! Link-time checks of the release library: that it cannot panic, and its code and its stack.

mod call_graph;
mod stack;

use std::fs;
use std::path::Path;
use std::process::Output;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, SectionKind};

use crate::c_programs::Workbench;
use crate::cargo::{self, FIRMWARE_MANIFEST};
use crate::target::{Board, OLDEST_HEXAGON};
use crate::{Options, setup};

const IMAGE: &str = "footprint";
/// What the image's panic handler calls. It is defined nowhere.
const PANIC_SYMBOL: &str = "a_panic_can_be_reached";
const MOST_CORE_BYTES: u64 = 16 << 10;
const MOST_LIBRARY_BYTES: u64 = 332_000;
/// The most code and constants that a C program links for these calls, and those of the rows before.
const C_BUDGETS: [(&[&str], u64); 4] = [
    (&["pool_init", "alloc", "segment"], 22_000),
    (&["dma_init", "dma_copy_tensor", "transfer_init", "dma_repeat", "dma_wait"], 54_000),
    (&["pipeline_run"], 105_000),
    (&["convert", "fill_tensor", "read"], 178_000),
];

fn try_link(rust_targets: &[&str], features: &str) -> Result<Output> {
    let mut cargo = cargo::cross("build", rust_targets)?;
    cargo.args(["--quiet", "--manifest-path", FIRMWARE_MANIFEST, "--bin", IMAGE]);
    Ok(cargo.args(["--features", features]).output()?)
}

fn link(rust_targets: &[&str], features: &str) -> Result<()> {
    let output = try_link(rust_targets, features)?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

/// Links the image, and returns the bytes in the library's functions and those that it is inlined
/// into. That leaves out the compiler's `memcpy` and arithmetic, which any image has.
fn code_bytes(board: Board, features: &str, options: Options) -> Result<u64> {
    link(&[board.rust_target()], features)?;
    let elf = cargo::elf_path(IMAGE, board).display().to_string();
    let symbols = setup::output(&setup::llvm_objdump(options.install_unasked)?, &["-t", &elf])?;
    let size =
        |line: &str| match line.split_once("F .text")?.1.split_whitespace().collect::<Vec<_>>()[..]
        {
            [size, .., name] if name.contains("vtcm") || name.contains(IMAGE) => {
                u64::from_str_radix(size, 16).ok()
            }
            _ => None,
        };
    symbols.lines().filter_map(size).reduce(|sum, size| sum + size).context("the image has no code")
}

pub fn no_panic_path(options: Options) -> Result<()> {
    let bytes = code_bytes(Board::Hexagon, "footprint-all", options)?;
    println!("the whole library is {bytes} B of Hexagon code, with no panic path");
    stack::check(&cargo::elf_path(IMAGE, Board::Hexagon), options)?;
    let control = try_link(&[Board::Hexagon.rust_target()], "footprint-panic")?;
    let is_caught = String::from_utf8_lossy(&control.stderr).contains(PANIC_SYMBOL);
    ensure!(is_caught && !control.status.success(), "an image that can panic was not refused");
    ensure!(bytes <= MOST_LIBRARY_BYTES, "its code is over the budget of {MOST_LIBRARY_BYTES} B");
    Ok(())
}

pub fn no_panic_path_without_hvx(options: Options) -> Result<()> {
    link(&[Board::HexagonScalar.rust_target()], "footprint-all")?;
    stack::check(&cargo::elf_path(IMAGE, Board::HexagonScalar), options)
}

pub fn c_stack_and_size(options: Options) -> Result<()> {
    let (bench, mut flags) = (Workbench::new("hexagon-v68", options)?, Vec::new());
    // At this address, no ordinary constant looks like a pointer.
    stack::check(
        &bench.link_alone(&["--entry=vtcm_pool_init", "--image-base=0x6b3d0000"], &[])?,
        options,
    )?;
    let mut sizes = Vec::new();
    for (calls, most) in C_BUDGETS {
        flags.extend(calls.iter().map(|call| format!("--undefined=vtcm_{call}")));
        let flags =
            flags.iter().map(String::as_str).chain(["--entry=vtcm_pool_init", "--gc-sections"]);
        let bytes = loaded_bytes(&bench.link_alone(&Vec::from_iter(flags), &[])?)?;
        println!("with {}, a C program links {bytes} B; the budget is {most}", calls.join(", "));
        sizes.push((bytes, most));
    }
    ensure!(sizes.iter().all(|(bytes, most)| bytes <= most), "that is over a budget");
    Ok(())
}

/// Cores differ in the instructions and packets that they allow. Only a linked image shows that:
/// clippy assembles nothing, and a library build leaves out generic and inline kernels.
pub fn oldest_and_newest_cores(_: Options) -> Result<()> {
    let newest = setup::newest_hexagon()?;
    link(&[OLDEST_HEXAGON, &cargo::releases().hexagon_target(&newest)?], "footprint-all")?;
    println!("the whole library assembles for v60 and {newest}, with no panic path");
    Ok(())
}

pub fn code_size(options: Options) -> Result<()> {
    let bytes = code_bytes(Board::Hexagon, "footprint", options)?;
    println!("the pool, buffers and copies are {bytes} B of Hexagon code");
    ensure!(bytes < MOST_CORE_BYTES, "that is not under {MOST_CORE_BYTES} B");
    Ok(())
}

/// The code and the initialised data of a linked image.
fn loaded_bytes(path: &Path) -> Result<u64> {
    let bytes = fs::read(path)?;
    let file = object::File::parse(&*bytes)?;
    let is_loaded = |kind| {
        matches!(
            kind,
            SectionKind::Text
                | SectionKind::ReadOnlyData
                | SectionKind::ReadOnlyString
                | SectionKind::Data
        )
    };
    Ok(file
        .sections()
        .filter(|section| is_loaded(section.kind()))
        .map(|section| section.size())
        .sum())
}

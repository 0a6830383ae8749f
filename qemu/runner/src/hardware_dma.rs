//! Checks the hardware DMA engine, which QEMU cannot run, by its disassembly.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::cargo::{self, FIRMWARE_MANIFEST, succeed};
use crate::emulator::Image;
use crate::target::Board;
use crate::{Options, setup};

pub const NAME: &str = "hardware_dma";
const V66: &str = "hexagon-v66";
const DMA: [&str; 4] = ["dmstart", "dmlink", "dmpoll", "dmpause"];
const CACHE: [&str; 4] = ["dccleana", "dccleaninva", "dcinva", "syncht"];

pub fn check(options: Options) -> Result<()> {
    let objdump = setup::llvm_objdump(options.install_unasked)?;
    let v66_target = format!("targets/{V66}.json");
    let mut cargo = cargo::cross("build", &[Board::Hexagon.rust_target(), &v66_target])?;
    cargo.args(["--quiet", "--manifest-path", FIRMWARE_MANIFEST, "--bin", NAME]);
    succeed(cargo.args(["--features", "hardware-dma"]))?;

    let v68 = disassemble(&objdump, &cargo::elf_path(NAME, Board::Hexagon))?;
    for name in DMA.into_iter().chain(CACHE) {
        ensure!(v68.iter().any(|line| line.contains(name)), "the v68 build has no {name}");
    }
    check_releases(&v68)?;

    let v66 = cargo::cross_dir().join(V66).join("release").join(NAME);
    let is_dma = |line: &String| DMA.iter().chain(&["release"]).any(|name| line.contains(name));
    let found = disassemble(&objdump, &v66)?.into_iter().find(is_dma);
    ensure!(found.is_none(), "the v66 build has {found:?}");
    let (input, mut output) = ("0123456789".repeat(100), String::new());
    Image::at(v66, Board::Hexagon, options).run(input.as_bytes(), |record| {
        output += record;
        Ok(())
    })?;
    ensure!(output == input, "the v66 build copied wrongly: {output}");
    Ok(())
}

/// The text of each instruction, in order.
fn disassemble(objdump: &str, elf: &Path) -> Result<Vec<String>> {
    let elf = elf.to_str().context("the image's path is not UTF-8")?;
    // One decoder for both builds: as v66, a DMA instruction would only read `<unknown>`.
    let arguments = ["-d", "--no-show-raw-insn", "--mcpu=hexagonv68", "--mattr=+hvxv68", elf];
    let lines = instructions(&setup::output(objdump, &arguments)?);
    ensure!(lines.len() > 1000, "{objdump} cannot disassemble {elf}");
    Ok(lines)
}

fn instructions(listing: &str) -> Vec<String> {
    let text = |line: &str| {
        let (_address, text) = line.strip_prefix(' ')?.split_once(':')?;
        // What follows `<` names a branch's target.
        Some(text.split('<').next()?.trim_matches([' ', '\t', '{', '}']).to_owned())
    };
    listing.lines().filter_map(text).collect()
}

/// Each `dmstart` and `dmlink` must come straight after a release of the new descriptor.
fn check_releases(instructions: &[String]) -> Result<()> {
    for (before, line) in instructions.iter().zip(&instructions[1..]) {
        if line.starts_with("dmstart") || line.starts_with("dmlink") {
            let new = line.trim_end_matches(')').rsplit(['(', ',']).next().unwrap_or_default();
            ensure!(*before == format!("release({new}):at"), "`{line}` follows `{before}`");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{check_releases, instructions};

    #[test]
    fn the_release_must_name_the_new_descriptor() {
        let check = |first: &str| {
            let listing =
                format!("00100 <f>:\n  100: {{ \t{first} }} \n  104: {{ \tdmlink(r1,r2) }} ");
            check_releases(&instructions(&listing)).is_ok()
        };
        assert!(check("release(r2):at"));
        assert!(!check("release(r1):at") && !check("nop"));
    }
}

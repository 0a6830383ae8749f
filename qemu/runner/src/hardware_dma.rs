//! Checks that `Engine::hardware()` uses the DMA instructions on v68, and none on v66.

use anyhow::{Result, ensure};

use crate::Options;
use crate::cargo::{self, FIRMWARE_MANIFEST, succeed};
use crate::emulator::Image;
use crate::patch::Executable;
use crate::target::Board;

pub const NAME: &str = "hardware_dma";

pub fn check(options: Options) -> Result<()> {
    let (v68, v66) = (Board::Hexagon.rust_target(), "targets/hexagon-v66.json");
    let mut cargo = cargo::cross("build", &[v68, v66])?;
    succeed(cargo.args(["--quiet", "--manifest-path", FIRMWARE_MANIFEST, "--bin", NAME]))?;

    for (target, has_dma) in [(v68, true), (v66, false)] {
        let elf = cargo::output_dir(target).join(NAME);
        let found = Executable::read(&elf)?.sites.len();
        ensure!((found != 0) == has_dma, "the build for {target} has {found} DMA instructions");
        let (input, mut output) = ("0123456789".repeat(100), String::new());
        Image::at(elf, Board::Hexagon, options).run(input.as_bytes(), |record| {
            output += record;
            Ok(())
        })?;
        ensure!(output == input, "the build for {target} copied wrongly: {output}");
    }
    Ok(())
}

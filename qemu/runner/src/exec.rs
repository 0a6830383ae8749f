//! `cargo qemu exec`: runs any static Hexagon image, with the model of the DMA engine.

use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use vtcm_dma_model::Core;
use vtcm_trace::parse_size;

use crate::emulator::{self, Qemu};
use crate::patch::{Executable, Settings};
use crate::target::Board;
use crate::{Options, setup};

#[derive(clap::Args)]
pub struct Args {
    /// A static Hexagon ELF file. It is not changed
    image: PathBuf,
    /// Decides how late and in what order the engine works. With 0, it is prompt and in order
    #[arg(long, value_name = "N", default_value_t = 1)]
    dma_seed: u32,
    /// Whose rules the engine follows: v68, v73 or v75
    #[arg(long, default_value_t = Core::V68, value_parser = parse_core)]
    core: Core,
    /// Where VTCM is, such as 0x800000:4MiB [default: from the image's symbol __scratchpad_start
    /// to __scratchpad_end]
    #[arg(long, value_name = "BASE:SIZE", value_parser = parse_range)]
    vtcm: Option<Range<u32>>,
    /// The image's own arguments
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

pub fn run(args: &Args, options: Options) -> Result<()> {
    let (name, executable) = (args.image.display(), Executable::read(&args.image)?);
    setup::emulators(&[Board::Hexagon], options.install_unasked)?;
    if executable.sites.is_empty() {
        eprintln!("note: {name} has no DMA instruction, so the model is not used");
    } else if args.core == Core::V68 && args.vtcm.is_none() && executable.scratchpad.is_none() {
        eprintln!("note: without --vtcm, the model cannot refuse a bypassed VTCM destination");
    }
    let settings = Settings { seed: args.dma_seed, core: args.core, vtcm: args.vtcm.clone() };
    let directory = tempfile::tempdir()?;
    let patched = executable.patch(&settings, directory.path())?;

    let mut qemu = Qemu::start(emulator::hexagon()?.arg(patched).args(&args.arguments))?;
    let run = format!("{name}, with --dma-seed {} --core {},", args.dma_seed, args.core);
    while let Some(chunk) = qemu.read(options.timeout).with_context(|| format!("{run} hung"))? {
        io::stdout().write_all(&chunk)?;
        io::stdout().flush()?;
    }
    let status = qemu.wait()?;
    ensure!(status.success(), "{run} failed: {}", emulator::describe(status));
    Ok(())
}

fn parse_core(text: &str) -> Result<Core> {
    Core::ALL.into_iter().find(|core| core.to_string() == text).context("give v68, v73 or v75")
}

fn parse_range(text: &str) -> Result<Range<u32>, String> {
    let (base, size) = text.split_once(':').ok_or("give BASE:SIZE, such as 0x800000:4MiB")?;
    let (base, size) = (parse_size(base)?, parse_size(size)?);
    match u32::try_from(base.saturating_add(size)) {
        Ok(_) if size == 0 => Err("the size is 0".into()),
        Ok(end) => Ok(base as u32..end),
        Err(_) => Err("VTCM must end below 4 GiB".into()),
    }
}

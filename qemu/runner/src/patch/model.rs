//! Builds `qemu/dma-model`, and links it for a given address.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};

use super::elf::Elf;
use super::{Settings, Site, jump};
use crate::cargo::{self, DMA_MODEL_MANIFEST, succeed};
use crate::setup;
use crate::target::Board;

/// The model's two segments.
pub struct Model {
    pub code: Vec<u8>,
    pub data: Vec<u8>,
    /// What every stub starts with.
    stub_code: Vec<u8>,
}

/// Asks cargo only once, because it waits for any other build in the same directory.
fn library() -> Result<&'static PathBuf> {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    if let Some(library) = BUILT.get() {
        return Ok(library);
    }
    // Without HVX, so that a stub need not save the vector registers.
    let target = Board::HexagonScalar.rust_target();
    let mut rustc = cargo::cross("rustc", &[target])?;
    rustc.args(["--quiet", "--manifest-path", DMA_MODEL_MANIFEST, "--crate-type=staticlib"]);
    cargo::build(rustc.args(["--lib", "--features=image"]), &[target])
        .context("cannot build the DMA model")?;
    Ok(BUILT.get_or_init(|| cargo::output_dir(target).join("libvtcm_dma_model.a")))
}

impl Model {
    pub fn link(
        settings: &Settings,
        code_room: Range<u32>,
        data_room: Range<u32>,
        directory: &Path,
    ) -> Result<Self> {
        let vtcm = settings.vtcm.clone().unwrap_or_default();
        let symbols = [
            ("SEED", settings.seed),
            ("CORE", settings.core as u32),
            ("VTCM_BASE", vtcm.start),
            ("VTCM_SIZE", vtcm.end.saturating_sub(vtcm.start)),
            ("CODE_START", code_room.start),
            ("CODE_END", code_room.end),
            ("DATA_START", data_room.start),
            ("DATA_END", data_room.end),
        ];
        let linked = directory.join("model.elf");
        let mut lld = Command::new(setup::rust_tool("rust-lld")?);
        lld.args(["-flavor", "gnu", "--gc-sections"]);
        lld.args(symbols.map(|(name, value)| format!("--defsym={name}={value}")));
        lld.arg("-T").arg(cargo::root().join("qemu/dma-model/link.ld"));
        lld.arg(library()?).arg("-o").arg(&linked);
        succeed(&mut lld).context("cannot link the DMA model")?;

        let file = fs::read(linked)?;
        let elf = Elf::parse(&file)?;
        let [code, data] = &elf.segments()?[..] else { bail!("the DMA model needs two segments") };
        let stub = elf.symbol("stub_code").context("the DMA model has no stub")?;
        let stub = (stub.start - code.address) as usize..(stub.end - code.address) as usize;
        Ok(Self {
            stub_code: code.bytes[stub].to_vec(),
            code: code.bytes.to_vec(),
            data: data.bytes.to_vec(),
        })
    }

    /// The stub at `address`. It ends in the words of the model's `Site`.
    pub fn stub(&self, address: u32, site: &Site) -> Vec<u8> {
        let jump_back = jump(address + self.stub_code.len() as u32, site.address + 4);
        let words = [jump_back, site.word, site.address].map(u32::to_le_bytes);
        [&self.stub_code, words.as_flattened()].concat()
    }
}

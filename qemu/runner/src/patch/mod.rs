//! Makes a copy of a linked Hexagon image behave under QEMU as on a device: its prefetches can
//! fault, and its DMA instructions jump to a model of the engine.
//!
//! With the model, the copy has two more segments, within reach of a jump from the image's code:
//!
//! ```text
//! code: | ELF headers | the model | a stub for each instruction |
//! data: | the model's state and stack |
//! ```

mod elf;
mod model;
mod prefetch;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use vtcm_dma_model::{Core, Instruction};

use self::elf::{Elf, PAGE};
use self::model::Model;
use crate::BadInput;

/// How far a `jump` goes, either way.
const REACH: u32 = 8 << 20;
/// The room for the ELF headers, at the start of the code segment.
const HEADERS: u32 = 4096;
/// The room for the headers and the model, before the stubs.
const CODE: u32 = PAGE;
const DATA: u32 = PAGE;
/// The room for each stub.
const STUB: u32 = 64;
/// The bits of an instruction that say where its packet ends.
const PARSE_BITS: u32 = 0b11 << 14;

/// How the model starts. An image can reset it.
#[derive(Clone)]
pub struct Settings {
    pub seed: u32,
    pub core: Core,
    /// If `None`, from `__scratchpad_start` to `__scratchpad_end`, if the image has those.
    pub vtcm: Option<Range<u32>>,
}

impl Default for Settings {
    /// The prompt engine of the core that the images are built for.
    fn default() -> Self {
        Self { seed: 0, core: Core::V68, vtcm: None }
    }
}

/// A DMA instruction.
pub struct Site {
    pub address: u32,
    pub word: u32,
    file_offset: usize,
}

/// A static Hexagon executable.
pub struct Executable {
    path: PathBuf,
    bytes: Vec<u8>,
    pub sites: Vec<Site>,
    /// The range between the image's own symbols for VTCM.
    pub scratchpad: Option<Range<u32>>,
}

impl Executable {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let mut bytes = fs::read(path)?;
            prefetch::turn_into_loads(&mut bytes)?;
            let elf = Elf::parse(&bytes)?;
            let (start, end) = (elf.symbol("__scratchpad_start"), elf.symbol("__scratchpad_end"));
            let scratchpad = start.zip(end).map(|(start, end)| start.start..end.start);
            anyhow::Ok(Self { sites: find_sites(&elf)?, scratchpad, path: path.to_owned(), bytes })
        };
        Ok(read().map_err(|error| BadInput(format!("{}: {error:#}", path.display())))?)
    }

    /// Writes a patched copy in `directory`, and returns its path.
    pub fn patch(self, settings: &Settings, directory: &Path) -> Result<PathBuf> {
        let path = directory.join("patched.elf");
        write_executable(&path, &self.with_model(settings, directory)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    fn with_model(mut self, settings: &Settings, directory: &Path) -> Result<Vec<u8>> {
        let addresses = self.sites.iter().map(|site| site.address);
        let (Some(first), Some(last)) = (addresses.clone().min(), addresses.max()) else {
            return Ok(self.bytes);
        };
        let code_len = (CODE + STUB * self.sites.len() as u32).next_multiple_of(PAGE);
        let within = last.saturating_sub(REACH - PAGE)..first.saturating_add(REACH - PAGE);
        let base =
            Elf::parse(&self.bytes)?.free_pages(code_len + DATA, within).ok_or_else(|| {
                BadInput(format!(
                    "{}: the DMA model needs {} KiB of free addresses within 8 MiB of every DMA \
                 instruction. To leave room below the code, link with --image-base=0x100000",
                    self.path.display(),
                    (code_len + DATA) >> 10
                ))
            })?;
        let data_start = base + code_len;
        let vtcm = settings.vtcm.clone().or(self.scratchpad);
        let settings = Settings { vtcm, ..*settings };
        let (code_room, data_room) = (base + HEADERS..base + CODE, data_start..data_start + DATA);
        let model = Model::link(&settings, code_room, data_room, directory)?;

        let mut added = vec![0; (code_len + DATA) as usize];
        put(&mut added, HEADERS as usize, &model.code);
        put(&mut added, code_len as usize, &model.data);
        for (site, offset) in self.sites.iter().zip((CODE..).step_by(STUB as usize)) {
            let stub = base + offset;
            put(&mut self.bytes, site.file_offset, &jump(site.address, stub).to_le_bytes());
            put(&mut added, offset as usize, &model.stub(stub, site));
        }
        let headers = Elf::parse(&self.bytes)?.headers_after_prepending(base, code_len, DATA);
        ensure!(headers.len() <= HEADERS as usize, "the image has too many program headers");
        put(&mut added, 0, &headers);
        Ok([added, self.bytes].concat())
    }
}

fn find_sites(elf: &Elf<'_>) -> Result<Vec<Site>> {
    let ends_packet = |word: u32| matches!(word & PARSE_BITS, 0 | PARSE_BITS);
    let mut sites = Vec::new();
    for code in elf.code()? {
        let mut starts_packet = true;
        for (index, &word) in code.bytes.as_chunks().0.iter().enumerate() {
            let (word, address) = (u32::from_le_bytes(word), code.address + 4 * index as u32);
            // An assembler gives each of them its own packet, so any other match is data.
            if starts_packet && Instruction::decode(word).is_some() {
                sites.push(Site { address, word, file_offset: code.file_offset + 4 * index });
            }
            starts_packet = ends_packet(word);
        }
    }
    Ok(sites)
}

/// A packet of one `jump`, which must be within [`REACH`].
fn jump(from: u32, to: u32) -> u32 {
    let words = to.wrapping_sub(from) >> 2 & 0x3F_FFFF;
    0x5800_C000 | (words >> 13) << 16 | (words & 0x1FFF) << 1
}

fn put(file: &mut [u8], offset: usize, bytes: &[u8]) {
    file[offset..][..bytes.len()].copy_from_slice(bytes);
}

/// QEMU runs only files that may be executed.
fn write_executable(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    fs::write(path, bytes)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}

//! Reads a static Hexagon executable, and writes the headers that add segments to it.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::elf::{self, ProgramHeader32};
use object::read::elf::{ElfFile32, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SectionKind, U32, pod};

/// The unit in which QEMU maps memory.
pub const PAGE: u32 = 64 << 10;

pub struct Elf<'a>(ElfFile32<'a, LE>);

/// The bytes of a section or segment.
pub struct Contents<'a> {
    pub address: u32,
    pub file_offset: usize,
    pub bytes: &'a [u8],
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let file = ElfFile32::<LE>::parse(bytes).context("not a 32-bit little-endian ELF file")?;
        let header = file.elf_header();
        ensure!(header.e_machine.get(LE) == elf::EM_HEXAGON, "not a Hexagon image");
        let is_dynamic = file.elf_program_headers().iter().any(|h| h.p_type(LE) == elf::PT_INTERP);
        ensure!(
            header.e_type.get(LE) == elf::ET_EXEC && !is_dynamic,
            "not a static executable at a fixed address"
        );
        let elf = Self(file);
        let fits = |load: &ProgramHeader32<LE>| load.p_vaddr(LE).checked_add(load.p_memsz(LE));
        ensure!(elf.loads().all(|load| fits(load).is_some()), "a segment ends past 4 GiB");
        elf.segments()?;
        Ok(elf)
    }

    /// The addresses that a symbol covers.
    pub fn symbol(&self, name: &str) -> Option<Range<u32>> {
        let symbol = self.0.symbol_by_name(name).filter(|symbol| !symbol.is_undefined())?;
        Some(symbol.address() as u32..(symbol.address() + symbol.size()) as u32)
    }

    fn loads(&self) -> impl Iterator<Item = &'a ProgramHeader32<LE>> + use<'a> {
        self.0.elf_program_headers().iter().filter(|header| header.p_type(LE) == elf::PT_LOAD)
    }

    pub fn segments(&self) -> Result<Vec<Contents<'a>>> {
        let contents = |load: &ProgramHeader32<LE>| {
            let bytes = load.data(LE, self.0.data()).ok().context("a segment is cut short")?;
            Ok(Contents {
                address: load.p_vaddr(LE),
                file_offset: load.p_offset(LE) as usize,
                bytes,
            })
        };
        self.loads().map(contents).collect()
    }

    /// The sections of code. A segment would not do, as it may hold constants too.
    pub fn code(&self) -> Result<Vec<Contents<'a>>> {
        let mut code = Vec::new();
        for section in self.0.sections().filter(|section| section.kind() == SectionKind::Text) {
            let file_offset = section.file_range().unwrap_or_default().0 as usize;
            let (address, bytes) = (section.address() as u32, section.data()?);
            ensure!(address.checked_add(bytes.len() as u32).is_some(), "code ends past 4 GiB");
            code.push(Contents { address, file_offset, bytes });
        }
        ensure!(!code.is_empty(), "no section holds code: keep the section headers when stripping");
        Ok(code)
    }

    /// The lowest run of `len` bytes in `within` that shares no page with a segment.
    pub fn free_pages(&self, len: u32, within: Range<u32>) -> Option<u32> {
        let is_free = |start: u32| {
            self.loads().all(|load| {
                load.p_vaddr(LE) >= start + len || load.p_vaddr(LE) + load.p_memsz(LE) <= start
            })
        };
        // QEMU cannot map the first page.
        let lowest = within.start.max(PAGE).checked_next_multiple_of(PAGE)?;
        (lowest..within.end.checked_sub(len)?).step_by(PAGE as usize).find(|&start| is_free(start))
    }

    /// The headers of a file that holds a code segment for `base`, a data segment and then this
    /// file. They go at the start of the code, where a C library looks for them.
    pub fn headers_after_prepending(&self, base: u32, code_len: u32, data_len: u32) -> Vec<u8> {
        let load = |offset: u32, len, flags| ProgramHeader32 {
            p_type: U32::new(LE, elf::PT_LOAD),
            p_offset: U32::new(LE, offset),
            p_vaddr: U32::new(LE, base + offset),
            p_paddr: U32::new(LE, base + offset),
            p_filesz: U32::new(LE, len),
            p_memsz: U32::new(LE, len),
            p_flags: U32::new(LE, elf::PF_R | flags),
            p_align: U32::new(LE, PAGE),
        };
        let mut table = self.0.elf_program_headers().to_vec();
        table.retain(|header| header.p_type(LE) != elf::PT_PHDR);
        for header in &mut table {
            header.p_offset.set(LE, header.p_offset(LE).wrapping_add(code_len + data_len));
        }
        table.extend([load(0, code_len, elf::PF_X), load(code_len, data_len, elf::PF_W)]);
        table.sort_by_key(|header| header.p_vaddr(LE));

        let mut header = *self.0.elf_header();
        header.e_phoff.set(LE, size_of_val(&header) as u32);
        header.e_phnum.set(LE, table.len() as u16);
        header.e_shoff.set(LE, 0);
        header.e_shnum.set(LE, 0);
        header.e_shstrndx.set(LE, 0);
        [pod::bytes_of(&header), pod::bytes_of_slice(&table)].concat()
    }
}

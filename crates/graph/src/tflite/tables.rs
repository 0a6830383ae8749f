//! Reads a FlatBuffer field by field, through the `flatbuffers` verifier.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use flatbuffers::{InvalidFlatbuffer, Verifier, VerifierOptions};

use super::schema::Field;
use crate::MAX_FIELDS;

const DAMAGED: &str = "the TFLite model is damaged or cut short: export or download it again";
/// Each step has a new verifier, so these limits are for one table or vector.
static ONE_STEP: VerifierOptions = VerifierOptions {
    max_depth: 1,
    max_tables: 1,
    max_apparent_size: usize::MAX,
    ignore_missing_null_terminator: true,
};

/// The position of a table in the file.
#[derive(Clone, Copy)]
pub struct Table(pub usize);

pub struct Tables<'a> {
    file: &'a [u8],
    /// Tables may share vectors, so a small file could otherwise be read without end.
    entries_read: usize,
}

impl<'a> Tables<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { file, entries_read: 0 }
    }

    pub fn root(&self) -> Result<Table> {
        self.follow(0).map(Table)
    }

    pub fn has(&self, table: Table, field: Field) -> Result<bool> {
        Ok(self.position(table, field)?.is_some())
    }

    /// The bytes of a number, which is 0 if the field is absent.
    pub fn scalar<const N: usize>(&self, table: Table, field: Field) -> Result<[u8; N]> {
        let Some(at) = self.position(table, field)? else { return Ok([0; N]) };
        self.file.get(at..).and_then(<[u8]>::first_chunk).copied().context(DAMAGED)
    }

    pub fn index(&self, table: Table, field: Field) -> Result<usize> {
        Ok(u32::from_le_bytes(self.scalar(table, field)?) as usize)
    }

    /// The position of the vector or string that `field` refers to.
    pub fn target(&self, table: Table, field: Field) -> Result<Option<usize>> {
        self.position(table, field)?.map(|at| self.follow(at)).transpose()
    }

    pub fn table(&self, table: Table, field: Field) -> Result<Option<Table>> {
        Ok(self.target(table, field)?.map(Table))
    }

    /// A vector of bytes, none of which is read.
    pub fn bytes(&self, table: Table, field: Field) -> Result<&'a [u8]> {
        Ok(&self.file[self.vector(table, field, 1)?])
    }

    pub fn string(&mut self, table: Table, field: Field) -> Result<String> {
        let bytes = self.bytes(table, field)?;
        self.count_text(bytes.len())?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn integers(&mut self, table: Table, field: Field) -> Result<Vec<i32>> {
        let (words, _) = self.file[self.vector(table, field, 4)?].as_chunks();
        self.count(words.len())?;
        Ok(words.iter().copied().map(i32::from_le_bytes).collect())
    }

    pub fn tables(&mut self, table: Table, field: Field) -> Result<Vec<Table>> {
        let entries = self.vector(table, field, 4)?;
        self.count(entries.len())?;
        entries.step_by(4).map(|at| self.follow(at).map(Table)).collect()
    }

    /// Counts a copy of a string towards the limit on fields.
    pub fn count_text(&mut self, bytes: usize) -> Result<()> {
        self.count(bytes / 16)
    }

    fn count(&mut self, entries: usize) -> Result<()> {
        self.entries_read += entries;
        ensure!(
            self.entries_read <= MAX_FIELDS,
            "the limit is {MAX_FIELDS} fields, apart from weights"
        );
        Ok(())
    }

    /// Where a vector's entries are in the file.
    pub fn vector(&self, table: Table, field: Field, entry_bytes: usize) -> Result<Range<usize>> {
        let Some(at) = self.target(table, field)? else { return Ok(0..0) };
        let len = (self.verify(|verifier| verifier.get_uoffset(at))? as usize)
            .saturating_mul(entry_bytes);
        self.verify(|verifier| verifier.range_in_buffer(at + 4, len))?;
        Ok(at + 4..at + 4 + len)
    }

    fn position(&self, Table(at): Table, field: Field) -> Result<Option<usize>> {
        self.verify(|verifier| verifier.visit_table(at)?.deref(field.slot()))
    }

    fn follow(&self, at: usize) -> Result<usize> {
        self.verify(|verifier| {
            let target = at.saturating_add(verifier.get_uoffset(at)? as usize);
            verifier.in_buffer::<u32>(target).map(|()| target)
        })
    }

    fn verify<T>(
        &self,
        step: impl FnOnce(&mut Verifier<'_, '_>) -> Result<T, InvalidFlatbuffer>,
    ) -> Result<T> {
        step(&mut Verifier::new(&ONE_STEP, self.file)).map_err(|_| anyhow!(DAMAGED))
    }
}

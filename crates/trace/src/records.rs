//! From text to rows of cells, one at a time and in bounded memory.

use std::io::{Read, Take};

use csv::StringRecord;

use crate::MAX_ROW_BYTES;

/// A row that is not blank, with its cells trimmed.
pub struct Record {
    /// The line on which it starts.
    pub line: u64,
    pub cells: StringRecord,
}

/// A row of more than [`MAX_ROW_BYTES`] starts on this line. Nothing after it is read.
pub struct TooLong {
    pub line: u64,
}

pub struct Records<'a> {
    text: &'a [u8],
    reader: csv::Reader<Take<&'a [u8]>>,
    untrimmed: StringRecord,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, delimiter: u8) -> Self {
        let mut format = csv::ReaderBuilder::new();
        format.delimiter(delimiter).has_headers(false).flexible(true);
        let text = text.as_bytes();
        Self { text, reader: format.from_reader(text.take(0)), untrimmed: StringRecord::new() }
    }
}

impl Iterator for Records<'_> {
    type Item = Result<Record, TooLong>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            // The reader skips empty lines, and its position comes before them.
            let position = self.reader.position();
            let rest = self.text.get(position.byte() as usize..)?;
            let empty_lines = rest.iter().take_while(|&&byte| byte == b'\n').count() as u64;
            let (line, start) = (position.line() + empty_lines, position.byte() + empty_lines);

            // The reader keeps a word for each cell, so it must not see all of an endless row.
            self.reader.get_mut().set_limit(empty_lines + MAX_ROW_BYTES + 1);
            let found = self.reader.read_record(&mut self.untrimmed);
            if self.reader.position().byte() > start + MAX_ROW_BYTES {
                self.text = &[];
                return Some(Err(TooLong { line }));
            }
            // A flexible reader of valid text in memory has no other errors to report.
            found.ok().filter(|&found| found)?;
            if self.untrimmed.iter().any(|cell| !trim(cell).is_empty()) {
                return Some(Ok(Record { line, cells: self.untrimmed.iter().map(trim).collect() }));
            }
        }
    }
}

/// The CSV reader sees quotes only straight after a delimiter, so `a, "b"` still has them.
fn trim(cell: &str) -> &str {
    let trimmed = cell.trim();
    let unquoted = || trimmed.strip_prefix('"')?.strip_suffix('"');
    if cell.starts_with('"') { trimmed } else { unquoted().unwrap_or(trimmed) }
}

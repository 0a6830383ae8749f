//! Reads and writes tensor-lifetime traces in minimalloc's CSV format, for `vtcm` and `cargo qemu`.
//!
//! This package is internal. The file format is stable; this API may change in any release.
//!
//! ```
//! let trace = vtcm_trace::Trace::parse("demo.csv", b"id,lower,upper,size\nconv,0,2,8000\n")?;
//! assert_eq!(trace.rows()[0].size, 8000);
//! assert_eq!(vtcm_trace::parse_size("4MiB"), Ok(4 << 20));
//! # Ok::<(), vtcm_trace::Error>(())
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod columns;
mod dataflow;
mod formula;
mod gaps;
mod number;
mod read;
mod records;
mod text;
mod totals;
mod write;

use std::fmt;
use std::ops::Range;

pub use dataflow::{Dataflow, Kind};
pub use gaps::Gap;
pub use number::parse_size;
pub use write::write_stays;

/// The most tensors that a trace may hold.
pub const MAX_TENSORS: usize = 250_000;
/// The most bytes that a trace file may hold.
pub const MAX_FILE_BYTES: u64 = 128 << 20;
/// The most bytes that a row may hold, with its line ending.
pub const MAX_ROW_BYTES: u64 = 1 << 20;
/// The most columns that a header may name.
pub const MAX_COLUMNS: usize = 1024;
/// The most gaps that a trace may hold.
pub const MAX_GAPS: usize = 1_000_000;

/// One tensor of a trace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// Its name: not empty, and unique in the trace.
    pub id: String,
    /// The first step at which it is alive.
    pub lower: u64,
    /// The first step at which it is dead. Always above `lower`.
    pub upper: u64,
    /// Its bytes, which may be 0. The sizes of a trace add up to at most `i64::MAX`.
    pub size: u64,
    /// What its offset must be a multiple of, if the row says. At least 1.
    pub alignment: Option<u64>,
    /// Its pinned offset, if any.
    pub offset: Option<u64>,
    /// Whether the row lists gaps, during which the tensor needs less memory.
    pub has_gaps: bool,
    /// The gaps that free some bytes, in order and disjoint.
    pub gaps: Vec<Gap>,
    /// The steps that write or read it, in order and within its life. Empty for every step.
    pub uses: Vec<u64>,
    /// Whether it starts or ends in DDR.
    pub kind: Option<Kind>,
    /// The index of another row, whose bytes this one may take.
    pub alias: Option<usize>,
    /// Its line in the file, counted from 1. A row that comes from a model has none.
    pub line: Option<u64>,
}

impl Row {
    /// A row with only the columns that every trace has.
    pub fn new(id: String, steps: Range<u64>, size: u64) -> Self {
        Self {
            id,
            lower: steps.start,
            upper: steps.end,
            size,
            alignment: None,
            offset: None,
            has_gaps: false,
            gaps: Vec::new(),
            uses: Vec::new(),
            kind: None,
            alias: None,
            line: None,
        }
    }
}

/// A trace whose rows have all been checked.
#[derive(Clone, Debug)]
pub struct Trace {
    name: String,
    rows: Vec<Row>,
    /// `None` if the rows come from a model.
    csv: Option<Csv>,
}

/// The file that a trace was read from.
#[derive(Clone, Debug)]
struct Csv {
    columns: columns::Columns,
    /// The whole file, so that columns this reader ignores are written back.
    text: String,
    delimiter: u8,
    header_line: u64,
}

impl Csv {
    /// The cells of each row.
    fn records(&self) -> impl Iterator<Item = csv::StringRecord> {
        let records = records::Records::new(&self.text, self.delimiter).map_while(Result::ok);
        records.filter(|record| record.line > self.header_line).map(|record| record.cells)
    }
}

impl Trace {
    /// The file's name, as messages show it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tensors, in file order.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Unpins every row, and returns how many were pinned.
    pub fn clear_pins(&mut self) -> usize {
        self.rows.iter_mut().filter_map(|row| row.offset.take()).count()
    }

    /// The names of the columns that have no meaning in this format.
    pub fn unknown_columns(&self) -> impl Iterator<Item = &str> {
        self.csv.iter().flat_map(|csv| csv.columns.unknown())
    }

    /// An error that blames `row` of this file.
    pub fn error_at(&self, row: &Row, cause: impl fmt::Display) -> Error {
        match row.line {
            Some(line) => Error::new(&self.name, Some(line), cause),
            None => Error::new(&self.name, None, format!("{}: {cause}", text::quoted(&row.id))),
        }
    }
}

/// Why a trace was refused. Displays as `FILE: line N: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    file: String,
    line: Option<u64>,
    cause: String,
}

impl Error {
    fn new(file: &str, line: Option<u64>, cause: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), line, cause: cause.to_string() }
    }

    /// The line at fault, unless the whole file is.
    pub fn line(&self) -> Option<u64> {
        self.line
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}: line {line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

impl std::error::Error for Error {}

//! From bytes to checked rows.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use csv::StringRecord;

use crate::columns::{Columns, Field, REQUIRED};
use crate::{Error, MAX_FILE_BYTES, MAX_TENSORS, Row, Trace, formula, number};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many lines that are not blank are searched for the header.
const HEADER_WINDOW: usize = 32;

impl Trace {
    /// Reads the file at `path`, or standard input if `path` is `-`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let (name, bytes) = if path == Path::new("-") {
            ("<stdin>".to_owned(), read_limited(io::stdin()))
        } else {
            (path.display().to_string(), File::open(path).and_then(read_limited))
        };
        Self::parse(&name, &bytes.map_err(|cause| Error::new(&name, None, cause))?)
    }

    /// Reads a trace from memory. Messages call it `name`.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let at = |line, cause: String| Error::new(name, Some(line), cause);
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        // With one kind of line ending, lines are counted as an editor counts them.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if let Some(bad) = text.find(|c| c == '\0' || (malformed && c == '\u{fffd}')) {
            let line = text[..bad].matches('\n').count() as u64 + 1;
            return Err(at(line, "this is not UTF-8 text: save the file as CSV in UTF-8".into()));
        }

        let (delimiter, header_line, columns) = find_header(&text).ok_or_else(|| {
            at(1, "no header: a line must name the columns id, lower, upper and size".into())
        })?;
        columns.check().map_err(|cause| at(header_line, cause))?;

        let (mut rows, mut kept) = (Vec::new(), Vec::new());
        for (line, record) in records(&text, delimiter).filter(|(line, _)| *line > header_line) {
            if rows.len() == MAX_TENSORS {
                return Err(at(line, format!("the limit is {MAX_TENSORS} tensors in a trace")));
            }
            rows.push(row(&columns, &record, line).map_err(|cause| at(line, cause))?);
            kept.push(record);
        }
        let trace = Self { name: name.to_owned(), columns, rows, records: kept };
        trace.check_across_rows()?;
        Ok(trace)
    }

    fn check_across_rows(&self) -> Result<(), Error> {
        let mut lines = HashMap::with_capacity(self.rows.len());
        let mut total = 0_i64;
        for row in &self.rows {
            if let Some(first) = lines.insert(row.id.as_str(), row.line) {
                let cause = format!("the id {:?} is repeated: line {first} has it too", row.id);
                return Err(self.error_at(row, cause));
            }
            total = total.checked_add_unsigned(row.size).ok_or_else(|| {
                self.error_at(row, "the sum of the sizes overflows a signed 64-bit integer")
            })?;
        }
        // A spreadsheet's row of totals would pass for one huge tensor.
        if let [_, _, .., last] = &self.rows[..]
            && last.id.to_ascii_lowercase().contains("total")
            && last.size > 0
            && last.size * 2 == total.unsigned_abs()
        {
            let cause = format!("{:?} sums the rows above: delete it, or rename it", last.id);
            return Err(self.error_at(last, cause));
        }
        Ok(())
    }
}

fn read_limited(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        let mib = MAX_FILE_BYTES >> 20;
        return Err(io::Error::other(format!("the limit is {mib} MiB and {MAX_TENSORS} tensors")));
    }
    Ok(bytes)
}

/// The records that are not blank, with trimmed cells, each with the line on which it starts.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut format = csv::ReaderBuilder::new();
    format.delimiter(delimiter).has_headers(false).flexible(true);
    // A flexible reader of valid text in memory has no errors to report.
    format.from_reader(text.as_bytes()).into_records().map_while(Result::ok).filter_map(|record| {
        // A record's position comes before the empty lines that the reader skipped.
        let position = record.position()?;
        let rest = text.as_bytes().get(position.byte() as usize..)?;
        let line = position.line() + rest.iter().take_while(|&&byte| byte == b'\n').count() as u64;
        let cells: StringRecord = record.iter().map(trim).collect();
        (!cells.as_slice().is_empty()).then_some((line, cells))
    })
}

/// The CSV reader sees quotes only straight after a delimiter, so `a, "b"` still has them.
fn trim(cell: &str) -> &str {
    let trimmed = cell.trim();
    let unquoted = || trimmed.strip_prefix('"')?.strip_suffix('"');
    if cell.starts_with('"') { trimmed } else { unquoted().unwrap_or(trimmed) }
}

/// The delimiter and the earliest line that together name the most required columns.
fn find_header(text: &str) -> Option<(u8, u64, Columns)> {
    let mut best: Option<(u8, u64, Columns)> = None;
    for delimiter in DELIMITERS {
        for (line, record) in records(text, delimiter).take(HEADER_WINDOW) {
            let columns = Columns::new(&record);
            let to_beat = best.as_ref().map_or(0, |(.., best)| best.required_found());
            if columns.required_found() == REQUIRED.len() {
                return Some((delimiter, line, columns));
            } else if columns.required_found() > to_beat {
                best = Some((delimiter, line, columns));
            }
        }
    }
    best
}

fn row(columns: &Columns, record: &StringRecord, line: u64) -> Result<Row, String> {
    let width = columns.names().len();
    if record.iter().skip(width).any(|cell| !cell.is_empty()) {
        let cells = record.len();
        return Err(format!("the row has {cells} cells, but the header has {width}"));
    }
    let optional = |field, parse: fn(&str) -> Result<u64, &'static str>| {
        let cell = columns.cell(record, field);
        let value = (!cell.is_empty()).then(|| parse(cell)).transpose();
        value.map_err(|cause| format!("{} {cell:?} {cause}", columns.name(field)))
    };
    let missing = |field| format!("the row has no value for `{}`", columns.name(field));
    let required = |field, parse| optional(field, parse)?.ok_or_else(|| missing(field));

    let id = formula::unguard(columns.cell(record, Field::Id));
    if id.is_empty() {
        return Err(missing(Field::Id));
    }
    let lower = required(Field::Lower, number::integer)?;
    let written = required(Field::Upper, number::integer)?;
    let (lower_name, upper_name) = (columns.name(Field::Lower), columns.name(Field::Upper));
    let inclusive = columns.end_is_inclusive();
    let upper = written + u64::from(inclusive);
    if upper <= lower {
        let relation = if inclusive { "at least" } else { "greater than" };
        return Err(format!("{upper_name} {written} must be {relation} {lower_name} {lower}"));
    }
    let size = required(Field::Size, number::size)?;
    let alignment = optional(Field::Alignment, number::size)?;
    if alignment == Some(0) {
        return Err("alignment must be at least 1, not 0".into());
    }
    let offset = optional(Field::Offset, number::size)?;
    let gaps = columns.cell(record, Field::Gaps);
    if let Some(gap) = gaps.split_whitespace().find(|gap| !is_gap(gap)) {
        return Err(format!("the gap {gap:?} is neither LOWER-UPPER nor LOWER-UPPER@FROM:TO"));
    }
    let has_gaps = !gaps.is_empty();
    Ok(Row { id: id.to_owned(), lower, upper, size, alignment, offset, has_gaps, line })
}

fn is_gap(text: &str) -> bool {
    let is_pair = |text: &str, mark| {
        text.split_once(mark)
            .is_some_and(|(from, to)| number::integer(from).and(number::integer(to)).is_ok())
    };
    match text.split_once('@') {
        Some((steps, bytes)) => is_pair(steps, '-') && is_pair(bytes, ':'),
        None => is_pair(text, '-'),
    }
}

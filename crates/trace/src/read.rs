//! From bytes to checked rows.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use csv::StringRecord;

use crate::columns::{Columns, Field, REQUIRED};
use crate::records::{Record, Records, TooLong};
use crate::text::{self, quoted};
use crate::{Csv, Error, Row, Trace, dataflow, formula, gaps, number, totals};
use crate::{MAX_FILE_BYTES, MAX_GAPS, MAX_ROW_BYTES, MAX_TENSORS};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many lines that are not blank are searched for the header.
const HEADER_WINDOW: usize = 32;

impl Trace {
    /// Reads the file at `path`, or standard input if `path` is `-`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (name, source) = Self::open(path.as_ref())?;
        Self::read_from(&name, source)
    }

    /// What [`Trace::read`] reads, and its name for messages.
    pub fn open(path: &Path) -> Result<(String, Box<dyn Read>), Error> {
        if path == Path::new("-") {
            return Ok(("<stdin>".into(), Box::new(io::stdin())));
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|cause| Error::new(&name, None, cause))?;
        Ok((name, Box::new(file)))
    }

    /// Reads a trace to the end of `source`. Messages call it `name`.
    pub fn read_from(name: &str, source: impl Read) -> Result<Self, Error> {
        Self::parse(name, &read_limited(source).map_err(|cause| Error::new(name, None, cause))?)
    }

    /// Reads a trace from memory. Messages call it `name`.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let at = |line, cause: String| Error::new(name, Some(line), cause);
        let too_long = |TooLong { line }| {
            let mib = MAX_ROW_BYTES >> 20;
            at(line, format!("the limit is {mib} MiB in a row: is a quote left open?"))
        };
        let text = text::decode(bytes).map_err(|line| {
            at(line, "this is not UTF-8 text: save the file as CSV in UTF-8".into())
        })?;

        let (delimiter, header_line, columns) =
            find_header(&text).map_err(too_long)?.ok_or_else(|| {
                at(1, "no header: a line must name the columns id, lower, upper and size".into())
            })?;
        columns.check().map_err(|cause| at(header_line, cause))?;

        let (mut rows, mut gaps, mut last_cells) = (Vec::new(), 0, StringRecord::new());
        for record in Records::new(&text, delimiter) {
            let Record { line, cells } = record.map_err(too_long)?;
            if line <= header_line {
                continue;
            }
            if rows.len() == MAX_TENSORS {
                return Err(at(line, format!("the limit is {MAX_TENSORS} tensors in a trace")));
            }
            let row = row(&columns, &cells, line).map_err(|cause| at(line, cause))?;
            gaps += row.gaps.len();
            if gaps > MAX_GAPS {
                return Err(at(line, format!("the limit is {MAX_GAPS} gaps in a trace")));
            }
            rows.push(row);
            last_cells = cells;
        }
        let has_totals = totals::is_last_row(&rows, &columns, &last_cells);
        let csv = Csv { columns, text: text.into_owned(), delimiter, header_line };
        let trace = Self { name: name.to_owned(), rows, csv: Some(csv) };
        trace.check_across_rows()?;
        if let Some(last) = trace.rows.last().filter(|_| has_totals) {
            let cause =
                format!("{} sums the rows above: delete it, or rename it", quoted(&last.id));
            return Err(trace.error_at(last, cause));
        }
        Ok(trace)
    }

    /// A trace of rows that were derived from a model. Each must be as [`Row`] describes.
    /// State is made alive at every step.
    pub fn from_rows(name: &str, mut rows: Vec<Row>) -> Result<Self, Error> {
        if rows.len() > MAX_TENSORS {
            let cause = format!("it has {} tensors, and the limit is {MAX_TENSORS}", rows.len());
            return Err(Error::new(name, None, cause));
        }
        dataflow::keep_state_alive(&mut rows);
        let trace = Self { name: name.to_owned(), rows, csv: None };
        trace.check_across_rows()?;
        Ok(trace)
    }

    fn check_across_rows(&self) -> Result<(), Error> {
        let mut lines = HashMap::with_capacity(self.rows.len());
        let mut total = 0_i64;
        for row in &self.rows {
            if let Some(Some(first)) = lines.insert(row.id.as_str(), row.line) {
                let cause =
                    format!("the id {} is repeated: line {first} has it too", quoted(&row.id));
                return Err(self.error_at(row, cause));
            }
            total = total.checked_add_unsigned(row.size).ok_or_else(|| {
                self.error_at(row, "the sum of the sizes overflows a signed 64-bit integer")
            })?;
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

/// The delimiter and the earliest line that together name the most required columns.
fn find_header(text: &str) -> Result<Option<(u8, u64, Columns)>, TooLong> {
    let mut best: Option<(u8, u64, Columns)> = None;
    let mut too_long = None;
    for delimiter in DELIMITERS {
        for record in Records::new(text, delimiter).take(HEADER_WINDOW) {
            // Under the wrong delimiter, a stray quote can make one row of the whole file.
            let Ok(Record { line, cells }) = record.map_err(|row| too_long = Some(row)) else {
                break;
            };
            let columns = Columns::new(&cells);
            let to_beat = best.as_ref().map_or(0, |(.., best)| best.required_found());
            if columns.required_found() == REQUIRED.len() {
                return Ok(Some((delimiter, line, columns)));
            } else if columns.required_found() > to_beat {
                best = Some((delimiter, line, columns));
            }
        }
    }
    too_long.filter(|_| best.is_none()).map_or(Ok(best), Err)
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
        value.map_err(|cause| format!("{} {} {cause}", columns.name(field), quoted(cell)))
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
    // TensorFlow Lite Micro writes -1 for a tensor that is left to the planner.
    let unpinned = number::is_minus_one(columns.cell(record, Field::Offset));
    let offset = if unpinned { None } else { optional(Field::Offset, number::size)? };
    let listed = columns.cell(record, Field::Gaps);
    let (has_gaps, gaps) =
        (!listed.is_empty(), gaps::parse(listed, lower..upper, size, inclusive)?);
    let plain = Row::new(id.to_owned(), lower..upper, size);
    Ok(Row { alignment, offset, has_gaps, gaps, line: Some(line), ..plain })
}

//! From rows and their offsets back to CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::columns::Field;
use crate::records::{Records, TooLong};
use crate::{Csv, Error, Kind, MAX_FILE_BYTES, MAX_ROW_BYTES, Row, Trace, formula};

impl Trace {
    /// Writes the rows in order, as comma-separated UTF-8, with `offsets` in the `offset` column.
    ///
    /// Every named column is kept. Numbers are written in plain digits. Rows beyond `offsets` get
    /// no offset.
    pub fn write(&self, offsets: &[u64], out: impl Write) -> io::Result<()> {
        match &self.csv {
            Some(csv) => csv.rewrite(&self.rows, offsets, out),
            None => write_derived(&self.rows, offsets, out),
        }
    }

    /// What [`Trace::write`] writes, unless that is too large to be read back.
    pub fn to_csv(&self, offsets: &[u64]) -> Result<Vec<u8>, Error> {
        let refusal = |cause: String| Error::new(self.name(), None, cause);
        let mut bytes = Vec::new();
        self.write(offsets, &mut bytes).map_err(|cause| refusal(cause.to_string()))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            let (len, mib) = (bytes.len(), MAX_FILE_BYTES >> 20);
            return Err(refusal(format!("its trace takes {len} B, and the limit is {mib} MiB")));
        }
        let too_long = Records::new(&String::from_utf8_lossy(&bytes), b',').find_map(Result::err);
        if let Some(TooLong { line }) = too_long {
            let mib = MAX_ROW_BYTES >> 20;
            return Err(refusal(format!(
                "line {line} of its trace is over the limit of {mib} MiB"
            )));
        }
        Ok(bytes)
    }
}

/// Writes a schedule as a plan: a row for each stay, with the id of the tensor that it holds.
pub fn write_stays<'a>(
    stays: impl Iterator<Item = (Row, &'a str)>,
    out: impl Write,
) -> io::Result<()> {
    let (stays, tensors): (Vec<_>, Vec<_>) = stays.unzip();
    let has_alignment = stays.iter().any(|stay| stay.alignment.is_some());
    let has_alias = stays.iter().any(|stay| stay.alias.is_some());
    let mut out = csv::Writer::from_writer(out);
    let header = ["id", "lower", "upper", "size", "offset", "tensor"].into_iter();
    let header = header.chain(has_alignment.then_some("alignment"));
    out.write_record(header.chain(has_alias.then_some("alias")))?;
    for (stay, tensor) in stays.iter().zip(tensors) {
        let cells = required_cells(stay).into_iter();
        let cells = cells.chain([optional_cell(stay.offset), formula::guard(tensor).into()]);
        let cells = cells.chain(has_alignment.then(|| optional_cell(stay.alignment)));
        out.write_record(cells.chain(has_alias.then(|| alias_cell(&stays, stay))))?;
    }
    out.flush()
}

fn write_derived(rows: &[Row], offsets: &[u64], out: impl Write) -> io::Result<()> {
    let mut out = csv::Writer::from_writer(out);
    out.write_record(["id", "lower", "upper", "size", "uses", "kind", "alias", "offset"])?;
    for (index, row) in rows.iter().enumerate() {
        let uses = row.uses.iter().map(u64::to_string).collect::<Vec<_>>().join(" ");
        let kind = row.kind.map_or("", Kind::name).into();
        let offset = optional_cell(offsets.get(index).copied());
        let rest = [uses, kind, alias_cell(rows, row), offset];
        out.write_record(required_cells(row).into_iter().chain(rest))?;
    }
    out.flush()
}

fn required_cells(row: &Row) -> [String; 4] {
    let [lower, upper, size] = [row.lower, row.upper, row.size].map(|number| number.to_string());
    [formula::guard(&row.id).into(), lower, upper, size]
}

fn optional_cell(number: Option<u64>) -> String {
    number.map_or(String::new(), |number| number.to_string())
}

fn alias_cell(rows: &[Row], row: &Row) -> String {
    row.alias.map_or(String::new(), |alias| formula::guard(&rows[alias].id).into())
}

impl Csv {
    fn rewrite(&self, rows: &[Row], offsets: &[u64], out: impl Write) -> io::Result<()> {
        let columns = &self.columns;
        let mut header: Vec<_> = columns.names().map(reguard).collect();
        let kept: Vec<usize> = (0..header.len()).filter(|&at| !header[at].is_empty()).collect();
        let has_offset = columns.position(Field::Offset).is_some();
        header.retain(|name| !name.is_empty());
        header.extend((!has_offset).then(|| "offset".into()));

        let mut out = csv::Writer::from_writer(out);
        out.write_record(header.iter().map(|name| name.as_bytes()))?;
        for (index, (row, cells)) in rows.iter().zip(self.records()).enumerate() {
            let offset = offsets.get(index).copied();
            let numbers = [
                (Field::Lower, Some(row.lower)),
                (Field::Upper, Some(row.upper - u64::from(columns.end_is_inclusive()))),
                (Field::Size, Some(row.size)),
                (Field::Alignment, row.alignment),
                (Field::Offset, offset),
            ];
            for &at in &kept {
                match numbers.iter().find(|(field, _)| columns.position(*field) == Some(at)) {
                    Some((_, Some(number))) => out.write_field(number.to_string())?,
                    _ => out.write_field(reguard(cells.get(at).unwrap_or("")).as_bytes())?,
                }
            }
            out.write_record((!has_offset).then(|| optional_cell(offset)))?;
        }
        out.flush()
    }
}

fn reguard(cell: &str) -> Cow<'_, str> {
    formula::guard(formula::unguard(cell))
}

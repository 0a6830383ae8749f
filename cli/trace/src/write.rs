//! From rows and their offsets back to CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::columns::Field;
use crate::records::Records;
use crate::{Trace, formula};

impl Trace {
    /// Writes the rows in order, as comma-separated UTF-8, with `offsets` in the `offset` column.
    ///
    /// Every named column is kept. Numbers are written in plain digits.
    pub fn write(&self, offsets: &[u64], out: impl Write) -> io::Result<()> {
        let columns = &self.columns;
        let mut header: Vec<_> = columns.names().map(reguard).collect();
        let kept: Vec<usize> = (0..header.len()).filter(|&at| !header[at].is_empty()).collect();
        let has_offset = columns.position(Field::Offset).is_some();
        header.retain(|name| !name.is_empty());
        header.extend((!has_offset).then(|| "offset".into()));

        let mut out = csv::Writer::from_writer(out);
        out.write_record(header.iter().map(|name| name.as_bytes()))?;
        let records = Records::new(&self.text, self.delimiter).map_while(Result::ok);
        let records = records.filter(|record| record.line > self.header_line);
        for ((row, record), &offset) in self.rows.iter().zip(records).zip(offsets) {
            let numbers = [
                (Field::Lower, Some(row.lower)),
                (Field::Upper, Some(row.upper - u64::from(columns.end_is_inclusive()))),
                (Field::Size, Some(row.size)),
                (Field::Alignment, row.alignment),
                (Field::Offset, Some(offset)),
            ];
            for &at in &kept {
                match numbers.iter().find(|(field, _)| columns.position(*field) == Some(at)) {
                    Some((_, Some(number))) => out.write_field(number.to_string())?,
                    _ => out.write_field(reguard(record.cells.get(at).unwrap_or("")).as_bytes())?,
                }
            }
            out.write_record((!has_offset).then(|| offset.to_string()))?;
        }
        out.flush()
    }
}

fn reguard(cell: &str) -> Cow<'_, str> {
    formula::guard(formula::unguard(cell))
}

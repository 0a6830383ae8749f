//! The header line: which column holds what.

use csv::StringRecord;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Id,
    Lower,
    Upper,
    Size,
    Alignment,
    Offset,
    Gaps,
}

const NAMES: [(&str, Field); 12] = [
    ("id", Field::Id),
    ("buffer", Field::Id),
    ("buffer_id", Field::Id),
    ("lower", Field::Lower),
    ("begin", Field::Lower),
    ("start", Field::Lower),
    ("upper", Field::Upper),
    ("end", Field::Upper),
    ("size", Field::Size),
    ("alignment", Field::Alignment),
    ("offset", Field::Offset),
    ("gaps", Field::Gaps),
];
pub const REQUIRED: [(&str, Field); 4] =
    [("id", Field::Id), ("lower", Field::Lower), ("upper", Field::Upper), ("size", Field::Size)];

#[derive(Clone, Debug)]
pub struct Columns {
    /// Each column's name (in lower case, if it is a known one) and meaning.
    columns: Vec<(String, Option<Field>)>,
}

impl Columns {
    pub fn new(header: &StringRecord) -> Self {
        let column = |cell: &str| {
            let spelling = cell.trim_start_matches(['#', ' ']).replace([' ', '-'], "_");
            match NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(&spelling)) {
                Some(&(name, field)) => (name.to_owned(), Some(field)),
                None => (cell.to_owned(), None),
            }
        };
        Self { columns: header.iter().map(column).collect() }
    }

    pub fn required_found(&self) -> usize {
        REQUIRED.iter().filter(|(_, field)| self.position(*field).is_some()).count()
    }

    pub fn check(&self) -> Result<(), String> {
        if let Some((name, _)) = REQUIRED.iter().find(|(_, field)| self.position(*field).is_none())
        {
            return Err(format!(
                "the column `{name}` is missing: a trace needs id, lower, upper and size"
            ));
        }
        for (position, (name, field)) in self.columns.iter().enumerate() {
            if let Some(field) = *field
                && self.position(field) != Some(position)
            {
                let first = self.name(field);
                return Err(format!("the column `{name}` repeats the column `{first}`: keep one"));
            }
        }
        Ok(())
    }

    pub fn position(&self, field: Field) -> Option<usize> {
        self.columns.iter().position(|(_, meaning)| *meaning == Some(field))
    }

    /// The name that this file gives to `field`.
    pub fn name(&self, field: Field) -> &str {
        self.position(field).map_or("", |position| &self.columns[position].0)
    }

    /// The old name `end` holds the last step alive, where `upper` holds the first step dead.
    pub fn end_is_inclusive(&self) -> bool {
        self.name(Field::Upper) == "end"
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    /// The cell of `record` for `field`; empty if there is none.
    pub fn cell<'r>(&self, record: &'r StringRecord, field: Field) -> &'r str {
        self.position(field).and_then(|position| record.get(position)).unwrap_or("")
    }
}

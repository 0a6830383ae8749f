//! The header line: which column holds what.

use csv::StringRecord;

use crate::MAX_COLUMNS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Id,
    Lower,
    Upper,
    Size,
    Alignment,
    Offset,
    Gaps,
    Uses,
    Kind,
    Alias,
}

impl Field {
    const COUNT: usize = Self::Alias as usize + 1;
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
    /// The first column with each meaning, so that a wide header does not slow every row.
    positions: [Option<usize>; Field::COUNT],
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
        let columns: Vec<_> = header.iter().map(column).collect();
        let mut positions = [None; Field::COUNT];
        for (position, (_, field)) in columns.iter().enumerate() {
            if let Some(field) = *field {
                positions[field as usize].get_or_insert(position);
            }
        }
        Self { columns, positions }
    }

    /// Gives the meaning `field` to the column called `name`, if there is one.
    pub fn recognise(&mut self, name: &str, field: Field) -> Result<(), String> {
        for (position, column) in self.columns.iter_mut().enumerate() {
            if column.0.eq_ignore_ascii_case(name) {
                column.1 = Some(field);
                self.positions[field as usize].get_or_insert(position);
            }
        }
        self.check()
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
        let named = self.names().filter(|name| !name.is_empty()).count();
        if named > MAX_COLUMNS {
            return Err(format!(
                "the header names {named} columns, and the limit is {MAX_COLUMNS}"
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
        self.positions[field as usize]
    }

    /// The name that this file gives to `field`.
    pub fn name(&self, field: Field) -> &str {
        self.position(field).map_or("", |position| &self.columns[position].0)
    }

    /// The old name `end` holds the last step alive, where `upper` holds the first step dead.
    /// The first column that is called `name`, whether it is recognised or not.
    pub fn position_of(&self, name: &str) -> Option<usize> {
        self.names().position(|it| it.eq_ignore_ascii_case(name))
    }

    pub fn end_is_inclusive(&self) -> bool {
        self.name(Field::Upper) == "end"
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    pub fn unknown(&self) -> impl Iterator<Item = &str> {
        let unknown =
            self.columns.iter().filter(|(name, field)| field.is_none() && !name.is_empty());
        unknown.map(|(name, _)| name.as_str())
    }

    /// The cell of `record` for `field`; empty if there is none.
    pub fn cell<'r>(&self, record: &'r StringRecord, field: Field) -> &'r str {
        self.position(field).and_then(|position| record.get(position)).unwrap_or("")
    }
}

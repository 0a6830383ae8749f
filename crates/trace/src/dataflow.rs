//! The columns `uses`, `kind` and `alias`. They are read only on request, because older traces may
//! have columns of these names that mean something else. State is the exception: a plan that
//! overlooked it would lose it.

use std::collections::HashMap;

use crate::columns::Field;
use crate::text::quoted;
use crate::{Csv, Error, Row, Trace, formula, number};

/// Why a tensor is in DDR whatever the schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The caller provides it.
    Input,
    /// A constant of the model.
    Weight,
    /// The caller receives it.
    Output,
    /// It lasts from one run to the next, and any step that uses it may read and write it. It is
    /// alive at every step of the trace.
    State,
}

impl Kind {
    /// How the `kind` column spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Weight => "weight",
            Self::Output => "output",
            Self::State => "state",
        }
    }
}

/// Which columns to read. Either brings `kind` with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dataflow {
    /// Read `uses`.
    pub uses: bool,
    /// Read `alias`.
    pub alias: bool,
}

impl Trace {
    /// Fills in the rows from the `wanted` columns. A model's rows are filled in already.
    pub fn read_dataflow(mut self, wanted: Dataflow) -> Result<Self, Error> {
        let Some(csv) =
            self.csv.as_mut().filter(|csv| wanted.uses || wanted.alias || has_state(csv))
        else {
            return Ok(self);
        };
        let columns = [
            (wanted.uses, "uses", Field::Uses),
            (true, "kind", Field::Kind),
            (wanted.alias, "alias", Field::Alias),
        ];
        for (_, name, field) in columns.into_iter().filter(|&(is_wanted, ..)| is_wanted) {
            let recognised = csv.columns.recognise(name, field);
            recognised.map_err(|cause| Error::new(&self.name, Some(csv.header_line), cause))?;
        }
        let indices: HashMap<_, _> = self.rows.iter().map(|row| row.id.clone()).zip(0..).collect();
        for (row, cells) in self.rows.iter_mut().zip(csv.records()) {
            let cell = |field| csv.columns.cell(&cells, field);
            let line = row.line;
            let at = |cause: String| Error::new(&self.name, line, cause);
            row.uses = uses(cell(Field::Uses), row).map_err(at)?;
            row.kind = kind(cell(Field::Kind)).map_err(at)?;
            row.alias = alias(formula::unguard(cell(Field::Alias)), row, &indices).map_err(at)?;
        }
        keep_state_alive(&mut self.rows);
        Ok(self)
    }
}

/// Whether the `kind` column names some state, and has no word that is foreign to this format.
fn has_state(csv: &Csv) -> bool {
    let Some(column) = csv.columns.position_of("kind") else {
        return false;
    };
    let mut kinds = csv.records().map(|cells| kind(cells.get(column).unwrap_or("")));
    kinds.try_fold(false, |found, kind| kind.map(|it| found || it == Some(Kind::State))) == Ok(true)
}

/// Extends the life of each state to all the steps of `rows`.
pub fn keep_state_alive(rows: &mut [Row]) {
    let lower = rows.iter().map(|row| row.lower).min().unwrap_or(0);
    let upper = rows.iter().map(|row| row.upper).max().unwrap_or(0);
    for row in rows.iter_mut().filter(|row| row.kind == Some(Kind::State)) {
        (row.lower, row.upper) = (lower, upper);
    }
}

fn uses(cell: &str, row: &Row) -> Result<Vec<u64>, String> {
    let Row { lower, upper, .. } = *row;
    let step = |text: &str| match number::integer(text) {
        Ok(step) if (lower..upper).contains(&step) => Ok(step),
        Ok(step) => Err(format!("the use at step {step} is outside the life [{lower}, {upper})")),
        Err(cause) => Err(format!("the use {} {cause}", quoted(text))),
    };
    let mut steps = cell.split_whitespace().map(step).collect::<Result<Vec<_>, _>>()?;
    steps.sort_unstable();
    steps.dedup();
    Ok(steps)
}

pub fn kind(cell: &str) -> Result<Option<Kind>, String> {
    let kinds = [Kind::Input, Kind::Weight, Kind::Output, Kind::State];
    match kinds.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(cell)) {
        None if !cell.is_empty() => {
            Err(format!("kind {} is not input, weight, output, state or empty", quoted(cell)))
        }
        kind => Ok(kind),
    }
}

fn alias(id: &str, row: &Row, indices: &HashMap<String, usize>) -> Result<Option<usize>, String> {
    match indices.get(id) {
        _ if id.is_empty() => Ok(None),
        Some(&index) if id != row.id => Ok(Some(index)),
        _ => Err(format!("alias {} is not the id of another row", quoted(id))),
    }
}

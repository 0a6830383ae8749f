//! A spreadsheet's row of totals, which would pass for one huge tensor.

use csv::StringRecord;

use crate::columns::Columns;
use crate::{Row, dataflow};

/// Whether the last of `rows`, which has `cells`, is named as a total and sums the others.
pub fn is_last_row(rows: &[Row], columns: &Columns, cells: &StringRecord) -> bool {
    let [others @ .., last] = rows else { return false };
    let cell = |name| columns.position_of(name).and_then(|at| cells.get(at)).unwrap_or("");
    // A model may well have such a tensor. Its trace gives it uses, and its schedule names it
    // again. A sum that is dragged across these columns leaves a number under `kind` or `tensor`.
    let is_used = !cell("uses").is_empty() && dataflow::kind(cell("kind")).is_ok();
    let is_stay = mentions_total(cell("tensor"));
    others.len() >= 2
        && mentions_total(&last.id)
        && last.size > 0
        && others.iter().map(|row| u128::from(row.size)).sum::<u128>() == last.size.into()
        && !is_used
        && !is_stay
}

fn mentions_total(name: &str) -> bool {
    name.to_ascii_lowercase().contains("total")
}

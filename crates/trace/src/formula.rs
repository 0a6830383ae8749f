//! Keeps a spreadsheet from running a cell as a formula, with a leading `'` that reading removes.

use std::borrow::Cow;

fn needs_guard(cell: &str) -> bool {
    // minimalloc writes -1 for "no hint", and must read it back.
    let negative_integer = cell.starts_with('-') && cell.parse::<i64>().is_ok();
    !negative_integer && cell.trim_start_matches('\'').starts_with(['=', '+', '-', '@'])
}

pub fn guard(cell: &str) -> Cow<'_, str> {
    if needs_guard(cell) { format!("'{cell}").into() } else { cell.into() }
}

pub fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(cell)
}

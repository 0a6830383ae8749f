//! The `gaps` column: steps in which a live tensor needs only some of its bytes, or none.

use std::ops::Range;

use crate::number;
use crate::text::quoted;

/// Steps in which other tensors may use a live tensor's bytes, apart from a window.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// Not empty, and within the tensor's lifetime.
    pub steps: Range<u64>,
    /// The bytes that it still needs, counted from its offset. Empty if it needs none.
    pub window: Range<u64>,
}

/// Reads the gaps of a tensor of `size` bytes, and returns them in order and disjoint.
///
/// As in minimalloc, a gap's last step is inclusive if the file's `end` column is.
pub fn parse(
    cell: &str,
    lifetime: Range<u64>,
    size: u64,
    inclusive: bool,
) -> Result<Vec<Gap>, String> {
    let mut gaps = Vec::new();
    for text in cell.split_whitespace() {
        let refusal =
            || format!("the gap {} is neither LOWER-UPPER nor LOWER-UPPER@FROM:TO", quoted(text));
        let (steps, window) = text.split_once('@').unwrap_or((text, "0:0"));
        let (steps, window) = range(steps, '-').zip(range(window, ':')).ok_or_else(refusal)?;
        // A plan reserves no byte beyond the size, so a bound that counted one would be false.
        let window = common(&window, &(0..size));
        let steps = common(&(steps.start..steps.end + u64::from(inclusive)), &lifetime);
        if !steps.is_empty() && window != (0..size) {
            gaps.push(Gap { steps, window });
        }
    }
    gaps.sort_by_key(|gap| gap.steps.start);
    // Overlapping gaps have no agreed meaning. Needing the least keeps every lower bound true.
    gaps.dedup_by(|later, earlier| {
        let overlap = later.steps.start < earlier.steps.end;
        if overlap {
            earlier.steps.end = earlier.steps.end.max(later.steps.end);
            earlier.window = common(&earlier.window, &later.window);
        }
        overlap
    });
    Ok(gaps)
}

fn range(text: &str, mark: char) -> Option<Range<u64>> {
    let (start, end) = text.split_once(mark)?;
    Some(number::integer(start).ok()?..number::integer(end).ok()?)
}

fn common(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

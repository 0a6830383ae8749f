//! A trace's rows as the library's tensors.

use anyhow::Result;
use vtcm::plan::Tensor;
use vtcm_trace::{Kind, Row, Trace};

/// One tensor for each row. Their footprints add up to at most `isize::MAX`.
pub fn tensors(trace: &Trace, default_align: usize) -> Result<Vec<Tensor>> {
    let mut total = 0_isize;
    let mut tensors = Vec::with_capacity(trace.rows().len());
    for row in trace.rows() {
        let overflow = || trace.error_at(row, "the aligned sizes overflow the address space");
        let tensor = tensor(row, default_align).ok_or_else(overflow)?;
        total = total.checked_add_unsigned(tensor.footprint()).ok_or_else(overflow)?;
        tensors.push(tensor);
    }
    Ok(tensors)
}

fn tensor(row: &Row, default_align: usize) -> Option<Tensor> {
    let word = |value: u64| usize::try_from(value).ok();
    let align = row.alignment.map_or(Some(default_align), word)?;
    // A row's own alignment must not cost more padding than the default would.
    let tensor = Tensor::new(word(row.lower)?..word(row.upper)?, word(row.size)?)
        .align_to(align)
        .pad_to(gcd(align, default_align));
    row.offset.map_or(Some(tensor), |pin| Some(tensor.pin_at(word(pin)?)))
}

/// The greatest common divisor.
pub fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Lets each tensor take the bytes of its alias where that is safe. Returns the other rows that
/// have an alias, each with the reason.
pub fn share_in_place(rows: &[Row], tensors: &mut [Tensor]) -> Vec<(usize, &'static str)> {
    let mut has_heir = vec![false; rows.len()];
    let mut declined = Vec::new();
    for (heir, row) in rows.iter().enumerate() {
        let Some(donor) = row.alias.filter(|_| row.size > 0) else { continue };
        let given = &rows[donor];
        // A tensor that lives for one step cannot both take bytes and pass them on.
        let is_relayed = (tensors[donor].donor().is_some() && given.lower == row.lower)
            || (has_heir[heir] && given.upper == row.upper);
        let reason = if given.kind == Some(Kind::State) {
            "is state"
        } else if row.kind == Some(Kind::State) {
            "cannot be replaced by state"
        } else if given.upper > row.lower + 1 {
            "is still needed"
        } else if given.upper <= row.lower {
            "is dead by then"
        } else if given.size != row.size {
            "has another size"
        } else if matches!(given.kind, Some(Kind::Output | Kind::Weight)) {
            "is an output or a weight"
        } else if matches!(row.kind, Some(Kind::Input | Kind::Weight)) {
            "cannot be replaced by an input or a weight"
        } else if tensors[donor].align() != tensors[heir].align() || given.offset != row.offset {
            "has another alignment or pin"
        } else if given.has_gaps || row.has_gaps {
            "cannot be shared with gaps"
        } else if has_heir[donor] || is_relayed {
            "is shared with a third tensor at that step"
        } else {
            has_heir[donor] = true;
            tensors[heir] = tensors[heir].in_place_of(donor);
            continue;
        };
        declined.push((heir, reason));
    }
    declined
}

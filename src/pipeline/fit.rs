//! Chooses the tile sizes that fit a budget with the least traffic.
//!
//! It is a branch and bound over the loops, largest tiles first. Only sizes that cut a loop evenly
//! are tried: a larger tile with as many steps would take more VTCM and save nothing.

use super::loops::{Loops, PerLoop, ceil_div};
use super::operand::{Operand, ddr_bytes, vtcm_bytes};
use crate::error::{PipelineError, Result};

pub(super) fn fit(
    operands: &[Operand],
    mut loops: Loops,
    depth: usize,
    budget: usize,
    multiples: &PerLoop,
) -> Result<Loops> {
    let whole = |loops: &mut Loops, index| loops.cut(index, loops.extents.at(index));
    (0..loops.len).for_each(|index| whole(&mut loops, index));
    // A window with gaps is the exception to smaller tiles never saving traffic.
    let has_gaps = operands
        .iter()
        .flat_map(|operand| &operand.dims)
        .any(|dim| dim.before + dim.after + 1 < dim.step);
    let cost = |loops: &Loops| (ddr_bytes(operands, loops), loops.period(0));

    let (mut best, mut least) = (None::<((u64, usize), Loops)>, usize::MAX);
    // The loops after `index` are whole, which bounds the cost of any way to cut them.
    let mut index = 0;
    loop {
        let bound = cost(&loops);
        let is_hopeless = !has_gaps && best.is_some_and(|(best, _)| bound >= best);
        if !is_hopeless {
            let needed = vtcm_bytes(operands, &loops, depth);
            least = least.min(needed);
            if needed <= budget
                && loops.check().is_ok()
                && best.is_none_or(|(best, _)| bound < best)
            {
                best = Some((bound, loops));
            }
            let mut finest = loops;
            (index + 1..loops.len).for_each(|inner| finest.cut(inner, multiples.at(inner)));
            // Until one fits, go on wherever the least could still fall, for the error to tell.
            let worth_it = if best.is_some() { budget } else { least.max(budget) };
            if index + 1 < loops.len && vtcm_bytes(operands, &finest, 1) <= worth_it {
                index += 1;
                continue;
            }
        }
        let mut is_spent = is_hopeless;
        while is_spent || !shrink(&mut loops, index, multiples.at(index)) {
            whole(&mut loops, index);
            let Some(outer) = index.checked_sub(1) else {
                let refusal = PipelineError::DoesNotFit { needed: least, available: budget };
                return best.map(|(_, loops)| loops).ok_or(refusal.into());
            };
            (index, is_spent) = (outer, false);
        }
    }
}

/// Cuts loop `index` into the next smaller even tiles, if there are any.
fn shrink(loops: &mut Loops, index: usize, multiple: usize) -> bool {
    let units = ceil_div(loops.extents.at(index), multiple);
    let smaller = ceil_div(loops.tiles.at(index), multiple) - 1;
    if smaller != 0 {
        loops.cut(index, ceil_div(units, ceil_div(units, smaller)) * multiple);
    }
    smaller != 0
}

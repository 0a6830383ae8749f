//! Chooses the tile sizes that fit a budget with the least traffic.
//!
//! It is a branch and bound over the loops, largest tiles first. Only sizes that cut a loop evenly
//! are tried: a larger tile with as many steps would take more VTCM and save nothing.

use super::footprint::Nest;
use super::loops::{Loops, PerLoop, ceil_div};
use crate::error::{PipelineError, Result};

#[inline(never)]
pub(super) fn fit(nest: Nest<'_>, budget: usize, multiples: &[usize]) -> Result<PerLoop> {
    let (mut loops, multiples) =
        (*nest.loops, PerLoop::sizes(multiples, nest.loops.len, nest.loops.is_empty)?);
    let whole = |loops: &mut Loops, index| loops.cut(index, loops.extents.at(index));
    (0..loops.len).for_each(|index| whole(&mut loops, index));
    // A window with gaps is the exception to smaller tiles never saving traffic.
    let has_gaps = (nest.footprints.iter().flat_map(|footprint| &footprint.windows))
        .any(|window| window.before + window.after + 1 < window.step);
    if loops.is_empty || !has_gaps && (Nest { loops: &loops, ..nest }).vtcm_bytes() <= budget {
        return Ok(loops.tiles);
    }
    let cost = |loops: &Loops| (Nest { loops, ..nest }.ddr_bytes(), loops.period(0));

    let (mut best, mut least) = (None::<((u64, usize), PerLoop)>, usize::MAX);
    // The loops after `index` are whole, which bounds the cost of any way to cut them.
    let mut index = 0;
    loop {
        let bound = cost(&loops);
        let is_hopeless = !has_gaps && best.is_some_and(|(best, _)| bound >= best);
        if !is_hopeless {
            let needed = Nest { loops: &loops, ..nest }.vtcm_bytes();
            least = least.min(needed);
            if needed <= budget
                && loops.check().is_ok()
                && best.is_none_or(|(best, _)| bound < best)
            {
                best = Some((bound, loops.tiles));
            }
            let mut finest = loops;
            (index + 1..loops.len).for_each(|inner| finest.cut(inner, multiples.at(inner)));
            // Until one fits, go on wherever the least could still fall, for the error to tell.
            let worth_it = if best.is_some() { budget } else { least.max(budget) };
            let finest = Nest { loops: &finest, depth: 1, ..nest };
            if index + 1 < loops.len && finest.vtcm_bytes() <= worth_it {
                index += 1;
                continue;
            }
        }
        let mut is_spent = is_hopeless;
        while is_spent || !shrink(&mut loops, index, multiples.at(index)) {
            whole(&mut loops, index);
            let Some(outer) = index.checked_sub(1) else {
                let refusal = PipelineError::DoesNotFit { needed: least, available: budget };
                return best.map(|(_, tiles)| tiles).ok_or(refusal.into());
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

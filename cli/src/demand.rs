//! What the trace as written needs, which is what bounds and proofs must be about.
//!
//! The planner and the pool reserve a tensor's padded size for its whole life. A fit is then a fit
//! of the trace too, but a failure proves nothing if tensors could share gaps or padding.

use std::ops::Range;

use vtcm::Error;
use vtcm::plan::{Outcome, Plan, Tensor};
use vtcm_trace::Row;

use crate::model::{self, Model};

pub struct Demand<'a> {
    model: &'a Model,
    spells: Vec<Spell>,
    /// Every spell starts at a multiple of this, so rounding sizes up to it excludes no layout.
    unit: usize,
    /// The step that needs the most bytes, and those bytes.
    pub busiest: (usize, usize),
    /// No layout has a lower peak, whatever the search finds.
    floor: usize,
    /// Whether a gap frees some bytes.
    pub has_gaps: bool,
    /// Whether a tensor is aligned finely enough to start in another's padding.
    pub has_usable_padding: bool,
}

/// Steps in which a tensor needs the same bytes, which are counted from its offset.
struct Spell {
    tensor: usize,
    steps: Range<usize>,
    bytes: Range<usize>,
}

impl<'a> Demand<'a> {
    pub fn of(model: &'a Model) -> Self {
        let rows = model.trace().rows();
        let spells: Vec<_> = rows.iter().zip(&model.tensors).enumerate().flat_map(spells).collect();
        let edges = sized(model).flat_map(|tensor| [tensor.align(), tensor.footprint()]);
        let window_starts = spells.iter().map(|spell| spell.bytes.start);
        let unit = edges.chain(window_starts).reduce(vtcm_schedule::gcd).unwrap_or(1);
        let busiest = busiest(&spells, unit);
        Self {
            floor: busiest.1.max(highest_end(model, unit)),
            has_gaps: rows.iter().any(|row| row.size > 0 && !row.gaps.is_empty()),
            has_usable_padding: sized(model).any(|it| it.footprint() - it.size() >= unit),
            model,
            spells,
            unit,
            busiest,
        }
    }

    /// No layout has a lower peak. The search's proofs count only if it reserved nothing extra
    /// and shared nothing, since sharing is a choice.
    pub fn lower_bound(&self, search: Option<&Outcome>) -> usize {
        let is_exact = !self.has_gaps && !self.has_usable_padding && !self.model.shares_in_place();
        search.filter(|_| is_exact).map_or(self.floor, |outcome| outcome.lower_bound)
    }

    /// The bound on a layout's last byte. A peak also counts the padding that follows it.
    pub fn without_last_padding(&self, lower_bound: usize) -> usize {
        let padding = sized(self.model).map(|it| it.size().next_multiple_of(self.unit) - it.size());
        (lower_bound - padding.max().unwrap_or(0)).max(self.unaligned_bound())
    }

    /// The bound if no tensor had to be aligned.
    pub fn unaligned_bound(&self) -> usize {
        busiest(&self.spells, 1).1.max(highest_end(self.model, 1))
    }

    /// The tensors that need memory at `step`, each with its bytes.
    pub fn alive(&self, step: usize) -> Vec<(usize, usize)> {
        let alive = self.spells.iter().filter(|spell| spell.steps.contains(&step));
        alive.map(|spell| (spell.tensor, spell.padded(self.unit).footprint())).collect()
    }

    /// Two pinned tensors that need the same byte, and a step at which they do.
    pub fn clash(&self) -> Option<([usize; 2], usize)> {
        let pin = |spell: &Spell| self.model.tensors[spell.tensor].pin();
        let pinned: Vec<_> = self.spells.iter().filter_map(|it| Some((it, pin(it)?))).collect();
        let (tensors, offsets): (Vec<_>, Vec<_>) =
            pinned.iter().map(|(spell, pin)| (spell.padded(1), pin + spell.bytes.start)).unzip();
        match Plan::check(&tensors, &offsets, &mut vec![0; Plan::scratch_len(tensors.len())]) {
            Err(Error::TensorsOverlap { first, second, step, .. }) => {
                Some(([first, second].map(|index| pinned[index].0.tensor), step))
            }
            _ => None,
        }
    }
}

impl Spell {
    fn padded(&self, unit: usize) -> Tensor {
        Tensor::new(self.steps.clone(), self.bytes.len()).align_to(unit)
    }
}

fn spells((tensor, (row, planned)): (usize, (&Row, &Tensor))) -> impl Iterator<Item = Spell> {
    // The model has checked that the row's lifetime and size fit in a word.
    let words = |range: Range<u64>| range.start as usize..range.end as usize;
    let mut parts = Vec::new();
    let mut step = model::own_steps(planned).start as u64;
    for gap in &row.gaps {
        parts.extend([
            (step..gap.steps.start, 0..row.size),
            (gap.steps.clone(), gap.window.clone()),
        ]);
        step = gap.steps.end;
    }
    parts.push((step..row.upper, 0..row.size));
    parts.retain(|(steps, bytes)| !steps.is_empty() && !bytes.is_empty());
    parts.into_iter().map(move |(steps, bytes)| Spell {
        tensor,
        steps: words(steps),
        bytes: words(bytes),
    })
}

fn sized(model: &Model) -> impl Iterator<Item = &Tensor> {
    model.tensors.iter().filter(|tensor| tensor.size() > 0)
}

fn busiest(spells: &[Spell], unit: usize) -> (usize, usize) {
    model::busiest(&model::loads(spells.iter().map(|spell| spell.padded(unit))))
}

/// A whole tensor must lie in the memory, even if its gaps cover its life.
fn highest_end(model: &Model, unit: usize) -> usize {
    let end = |it: &Tensor| it.pin().unwrap_or(0).saturating_add(it.size().next_multiple_of(unit));
    sized(model).map(end).max().unwrap_or(0)
}

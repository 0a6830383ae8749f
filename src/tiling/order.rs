//! Chooses the order of the loops.

use super::loops::PerLoop;
use super::{Tiling, fit};
use crate::error::{PipelineError, Result};

impl<const N: usize> Tiling<N> {
    /// Finds an order of the loops for which [`fit`](Self::fit) costs less, and writes each loop's place in it
    /// to `places`. Describe the layer again with loop `i` as number `places[i]`. This one is not changed.
    ///
    /// Reductions stay last, and so do the loops that `places` has no entry for, as the one under a mask
    /// must. It calls `fit` up to twice for each pair of loops that can change places.
    ///
    /// # Errors
    /// Those of `fit`, if no order that it tries fits.
    pub fn best_order(
        &mut self,
        budget: usize,
        multiples: &[usize],
        places: &mut [usize],
    ) -> Result<()> {
        let (len, movable) = (self.loops.len, places.len());
        let mut multiples = PerLoop::sizes(multiples, len, self.loops.is_empty)?;
        if movable > len {
            return Err(PipelineError::SizeCount { given: movable, loops: len }.into());
        }
        // The caller's number for the loop that is at each place.
        let mut numbers = PerLoop::ZEROS;
        (0..len).for_each(|index| numbers.set(index, index));
        let mut least = self.least_cost(budget, &multiples);
        for (inner, outer) in
            (0..2).flat_map(|_| 0..movable).flat_map(|a| (0..a).map(move |b| (a, b)))
        {
            if !self.reduces_around(outer, inner) && self.swap_loops(outer, inner) {
                multiples.swap(outer, inner);
                match self.least_cost(budget, &multiples) {
                    Ok(cost) if !least.is_ok_and(|least| least <= cost) => {
                        least = Ok(cost);
                        numbers.swap(outer, inner);
                    }
                    _ => {
                        self.swap_loops(outer, inner);
                        multiples.swap(outer, inner);
                    }
                }
            }
        }
        for place in (0..len).filter(|_| least.is_ok()) {
            places.get_mut(numbers.at(place)).into_iter().for_each(|it| *it = place);
        }
        for place in 0..len {
            while numbers.at(place) != place {
                let home = numbers.at(place);
                self.swap_loops(place, home);
                numbers.swap(place, home);
            }
        }
        least.map(drop)
    }

    #[inline(never)]
    fn least_cost(&self, budget: usize, multiples: &PerLoop) -> Result<f32> {
        fit::fit(self.nest(), budget, multiples.first(self.loops.len)).map(|(_, cost)| cost)
    }

    /// Whether an output follows a loop between two that it does not follow. The outer one then has a single
    /// tile, and the inner one may be a reduction, which cannot take its place.
    #[inline(never)]
    fn reduces_around(&self, outer: usize, inner: usize) -> bool {
        let mut outputs =
            self.footprints.iter().filter(|it| it.is_output()).map(|it| it.followed());
        outputs.any(|bits| bits >> outer & 1 == 0 && (bits & ((1 << inner) - 1)) >> outer != 0)
    }

    /// Exchanges two loops, unless an output follows only one of them. Returns whether it did.
    #[inline(never)]
    fn swap_loops(&mut self, a: usize, b: usize) -> bool {
        let outputs = self.footprints.iter().filter(|it| it.is_output());
        if outputs.map(|it| it.followed()).any(|bits| (bits >> a ^ bits >> b) & 1 != 0) {
            return false;
        }
        let swapped = |index| if index == a || index == b { a ^ b ^ index } else { index };
        for footprint in &mut self.footprints {
            footprint.windows.iter_mut().for_each(|it| it.follows = swapped(it.follows));
            footprint
                .indexed
                .iter_mut()
                .for_each(|it| it.follows = swapped(it.follows.into()) as u8);
        }
        let loops = &mut self.loops;
        [&mut loops.extents, &mut loops.tiles, &mut loops.counts]
            .into_iter()
            .for_each(|it| it.swap(a, b));
        true
    }
}

//! Chooses tile sizes that fit a budget and [cost](super::cost) little.
//!
//! A loop that is left whole changes which operands are fetched again, so the cost jumps there. Between
//! those jumps it is smooth. So the search tries each set of whole loops, and doubles the other loops'
//! tiles while that pays. From the best, it then trades one loop's tile against another's.
//!
//! Only sizes that cut a loop evenly are tried: a larger tile with as many steps would save nothing.

use core::iter;

use super::footprint::Nest;
use super::loops::{Loops, PerLoop, ceil_div};
use crate::error::{PipelineError, Result};

/// After looking at so many axes of operands, it only finishes the sets of whole loops. That bounds its time.
const MOST_WORK: usize = 12_000;

struct Search<'a> {
    nest: Nest<'a>,
    budget: usize,
    multiples: PerLoop,
    /// The most tiles that each loop can have.
    finest: PerLoop,
    /// The tiling that is being tried.
    loops: Loops,
    /// The cheapest tiles so far, if their `cost` is finite.
    best: PerLoop,
    cost: f32,
    /// The fewest bytes of any tiling so far.
    least: usize,
    tries: usize,
}

/// The tiles, and their cost.
#[inline(never)]
pub(super) fn fit(nest: Nest<'_>, budget: usize, multiples: &[usize]) -> Result<(PerLoop, f32)> {
    let (loops, len) = (*nest.loops, nest.loops.len);
    let multiples = PerLoop::sizes(multiples, len, loops.is_empty)?;
    let (finest, best, cost, least) = (PerLoop::ONES, loops.extents, f32::INFINITY, usize::MAX);
    let search =
        &mut Search { nest, budget, multiples, finest, loops, best, cost, least, tries: 0 };
    let mut cuttable = 0;
    for index in 0..len {
        search.finest.set(index, ceil_div(loops.extents.at(index), multiples.at(index)));
        cuttable |= usize::from(search.finest.at(index) > 1) << index;
    }
    // A window with gaps is the exception to smaller tiles never costing less.
    let windows = nest.footprints.iter().flat_map(|footprint| &footprint.windows);
    let (axes, gapped) = windows.fold((1, 0), |(axes, gapped), it| {
        (axes + 1, gapped | usize::from(it.covered(1) < it.step) << it.follows)
    });
    let most = ceil_div(MOST_WORK, axes);
    for cut in subsets(cuttable) {
        search.grow(cut, cut);
        if loops.is_empty || cut | gapped == 0 && search.cost.is_finite() {
            return Ok((search.best, search.cost));
        }
        // A tile of one index has no gaps.
        for kept in subsets(cut & gapped).skip(1) {
            if search.tries < most {
                search.grow(cut, cut & !kept);
            }
        }
    }
    if !search.cost.is_finite() {
        return Err(PipelineError::DoesNotFit { needed: search.least, available: budget }.into());
    }
    while search.trade(most) {}
    Ok((search.best, search.cost))
}

/// Each set of the bits of `all`, from none.
#[inline(always)]
fn subsets(all: usize) -> impl Iterator<Item = usize> {
    iter::successors(Some(0_usize), move |&bits| {
        (bits != all).then(|| bits.wrapping_sub(all) & all)
    })
}

impl Search<'_> {
    /// Cuts loop `index` into about `count` even tiles.
    #[inline(never)]
    fn cut(&mut self, index: usize, count: usize) {
        let units = ceil_div(self.finest.at(index), count.max(1));
        self.loops.cut(index, units.saturating_mul(self.multiples.at(index)));
    }

    #[inline(never)]
    fn fits(&mut self) -> bool {
        let needed = Nest { loops: &self.loops, ..self.nest }.vtcm_bytes();
        (self.least, self.tries) = (self.least.min(needed), self.tries + 1);
        needed <= self.budget
    }

    /// The cost of the tiling, which is infinite unless it fits. It keeps the cheapest.
    #[inline(never)]
    fn judge(&mut self) -> f32 {
        if !self.fits() {
            return f32::INFINITY;
        }
        // However large it is, it has to be better than no tiling.
        let cost = Nest { loops: &self.loops, ..self.nest }.cost();
        let cost = if cost < f32::MAX { cost } else { f32::MAX };
        self.tries += 1;
        if cost < self.cost && self.loops.check().is_ok() {
            (self.best, self.cost) = (self.loops.tiles, cost);
        }
        cost
    }

    /// Starts from the finest tiles of the loops whose bits are in `cut`, with the others whole. Doubles
    /// each that is `growing` in turn, until it no longer fits or pays.
    #[inline(never)]
    fn grow(&mut self, cut: usize, mut growing: usize) {
        let len = self.loops.len;
        for index in 0..len {
            self.cut(index, if cut >> index & 1 == 0 { 1 } else { usize::MAX });
        }
        let (mut cost, mut index) = (self.judge(), 0);
        while growing != 0 && cost.is_finite() {
            index = if index == 0 { len - 1 } else { index - 1 };
            let count = self.loops.counts.at(index);
            if growing >> index & 1 == 0 {
                continue;
            }
            self.cut(index, count.div_ceil(2));
            match if count > 2 { self.judge() } else { f32::INFINITY } {
                less if less <= cost => cost = less,
                _ => {
                    self.cut(index, count);
                    growing &= !(1 << index);
                }
            }
        }
    }

    /// Changes each loop's tile in the best tiling, and gives another loop whatever then fits. Returns
    /// whether that found a better one, within `most` tries.
    #[inline(never)]
    fn trade(&mut self, most: usize) -> bool {
        let (before, len) = (self.cost, self.loops.len);
        for change in 0..5 {
            for (index, other) in (0..len).flat_map(|index| (0..len).map(move |it| (index, it))) {
                if self.tries > most {
                    return false;
                }
                self.loops.cut_all(&self.best);
                let count = self.loops.counts.at(index);
                let nudge = count.div_ceil(4);
                let new = match change {
                    0 => count.saturating_mul(2),
                    1 => count / 2,
                    2 => usize::MAX,
                    3 => count - nudge,
                    _ => count.saturating_add(nudge),
                };
                self.cut(index, new);
                if self.loops.counts.at(index) != count && self.finest.at(other) > 1 {
                    if other != index {
                        self.fill(other);
                    }
                    self.judge();
                }
            }
        }
        self.cost < before
    }

    /// Gives loop `index` about the largest tiles that fit.
    #[inline(always)]
    fn fill(&mut self, index: usize) {
        // So many tiles are too few, and so many fit. Either may be unknown.
        let (mut few, mut enough, mut count) = (0, None, self.loops.counts.at(index));
        loop {
            self.cut(index, count);
            match self.fits() {
                true => enough = Some(count),
                false => few = count,
            }
            count = match enough {
                None if few >= self.finest.at(index) => return,
                None => few.saturating_mul(2),
                Some(enough) if enough - few <= (enough / 8).max(1) => {
                    return self.cut(index, enough);
                }
                Some(enough) => few + (enough - few) / 2,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::super::{Axis, Role, Tiling};
    use crate::element::ElementType::I8;
    use crate::error::Result;
    use crate::layout::Scope::Ddr;

    /// Taps, stride, the output's side, and channels in and out: layers of ResNet-50, MobileNetV2 and ResNet-8.
    const LAYERS: [[usize; 5]; 10] = [
        [7, 2, 112, 3, 64],
        [3, 1, 56, 64, 64],
        [1, 2, 28, 256, 512],
        [3, 2, 14, 256, 256],
        [1, 1, 14, 1024, 256],
        [3, 1, 7, 512, 512],
        [1, 1, 112, 16, 96],
        [1, 1, 7, 320, 1280],
        [3, 1, 32, 16, 16],
        [3, 2, 8, 32, 64],
    ];

    fn convolution([taps, step, side, inputs, outputs]: [usize; 5]) -> Result<Tiling> {
        let mut tiling = Tiling::new(&[outputs, side, side, inputs])?;
        let window =
            |it| Axis::along(it, side * step).with_step(step).with_halo(taps / 2, taps / 2);
        let (filters, channels) = (Axis::along(0, outputs), Axis::along(3, inputs));
        tiling.add(I8, &[window(1), window(2), channels], Role::PaddedInput, Ddr)?;
        tiling.add(I8, &[filters, Axis::whole(taps * taps), channels], Role::Input, Ddr)?;
        tiling.add(
            I8,
            &[Axis::along(1, side), Axis::along(2, side), filters],
            Role::Output,
            Ddr,
        )?;
        Ok(tiling)
    }

    /// The least cost of any even tiling, with channels in multiples of 8.
    fn least_cost(tiling: &mut Tiling, budget: usize) -> Result<f32> {
        let [a, b, c, d] = [(0, 8), (1, 1), (2, 1), (3, 8)].map(|(index, multiple)| {
            let units = tiling.loops.extents.at(index).div_ceil(multiple);
            let mut sizes = Vec::from_iter((1..=units).map(|it| units.div_ceil(it) * multiple));
            sizes.dedup();
            sizes
        });
        let mut least = f32::INFINITY;
        for (&a, &b) in a.iter().flat_map(|a| b.iter().map(move |b| (a, b))) {
            for (&c, &d) in c.iter().flat_map(|c| d.iter().map(move |d| (c, d))) {
                tiling.set_tiles(&[a, b, c, d])?;
                if tiling.vtcm_bytes() <= budget {
                    least = least.min(tiling.nest().cost());
                }
            }
        }
        Ok(least)
    }

    #[test]
    fn the_search_comes_close_to_trying_every_tiling() -> Result<()> {
        let mut ratios = Vec::new();
        for (layer, budget) in
            LAYERS.into_iter().flat_map(|it| [4, 32, 256].map(|kib| (it, kib << 10)))
        {
            let mut tiling = convolution(layer)?;
            let least = least_cost(&mut tiling, budget)?;
            tiling.fit(budget, &[8, 1, 1, 8])?;
            assert!(tiling.vtcm_bytes() <= budget);
            ratios.push(tiling.nest().cost() / least);
        }
        let mean = ratios.iter().sum::<f32>() / ratios.len() as f32;
        assert!(mean < 1.01 && ratios.iter().all(|&it| it < 1.1), "{mean} {ratios:.2?}");
        Ok(())
    }
}

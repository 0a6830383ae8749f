//! From a choice of evictions to stays, uses and traffic.

use std::collections::HashSet;
use std::ops::Range;

use vtcm::plan::{Tensor, Use};
use vtcm_trace::Kind;

use crate::steps::Steps;

/// A span of steps during which a tensor is in VTCM at one offset.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stay {
    /// The tensor's row, or `None` for the tiles of a streamed step.
    pub tensor: Option<usize>,
    /// Its steps, size and alignment, and the stay whose bytes it takes.
    pub block: Tensor,
    /// Whether a fill that counts as traffic comes into it.
    pub is_filled: bool,
    /// Whether a spill that counts as traffic goes out of it.
    pub is_spilled: bool,
    /// The waits that it covers.
    pub(crate) waits: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Stays {
    pub stays: Vec<Stay>,
    /// In order of step.
    pub uses: Vec<(usize, Use)>,
    pub spill_bytes: u128,
    pub fill_bytes: u128,
    /// The steps whose tiles carry a fill, and a spill.
    streams_in: HashSet<usize>,
    streams_out: HashSet<usize>,
}

impl Stays {
    /// `evicted` has an entry for each wait, in order of tensor and then of time.
    pub fn new(steps: &Steps<'_>, evicted: &[bool]) -> Self {
        let mut all = Self::default();
        let mut waits = 0..0;
        // For each tensor, the stays of its first use and of its last.
        let mut ends = Vec::new();
        for (tensor, uses) in steps.uses.iter().enumerate() {
            waits = waits.end..waits.end + uses.len() - 1;
            ends.push(all.add_tensor(steps, tensor, waits.start, &evicted[waits.clone()]));
        }
        for (tensor, [first, _]) in ends.iter().enumerate() {
            if let Some((heir, donor)) = first.zip(steps.donor(tensor).and_then(|it| ends[it][1])) {
                all.stays[heir].block = all.stays[heir].block.in_place_of(donor);
            }
        }
        for (&step, _) in steps.numbers.iter().zip(&steps.is_streamed).filter(|(_, is)| **is) {
            all.uses.push((step, Use::Tiles { stay: all.stays.len() }));
            let block = during(&steps.tiles, step..step + 1);
            all.stays.push(Stay {
                tensor: None,
                block,
                is_filled: all.streams_in.contains(&step),
                is_spilled: all.streams_out.contains(&step),
                waits: 0..0,
            });
        }
        all.uses.sort_by_key(|&(step, _)| step);
        all
    }

    /// Returns the stays of the tensor's first use and of its last, unless those are streamed.
    fn add_tensor(
        &mut self,
        steps: &Steps<'_>,
        tensor: usize,
        first_wait: usize,
        evicted: &[bool],
    ) -> [Option<usize>; 2] {
        let (uses, whole) = (&steps.uses[tensor], &steps.tensors[tensor]);
        let fills = evicted.iter().filter(|&&evicted| evicted).count();
        let spill_price = if fills > 0 { steps.spill_price(tensor) } else { 0 };
        let (fill_bytes, is_state) =
            (fills as u128 * whole.footprint() as u128, steps.is_state(tensor));
        self.fill_bytes += fill_bytes;
        self.spill_bytes += if is_state { fill_bytes } else { spill_price as u128 };
        let is_stored = fills > 0 || steps.rows[tensor].kind == Some(Kind::Output);

        let (mut first, mut ends) = (0, [None; 2]);
        for last in (0..uses.len()).filter(|&at| evicted.get(at) != Some(&false)) {
            let is_written = first == 0 && !steps.starts_in_ddr(tensor);
            let (step, stay) = (steps.numbers[uses[first]], self.stays.len());
            let is_streamed = first == last && steps.is_streamed[uses[first]];
            let update = |at| Use::Update { tensor, stay, fill: at == first, spill: at == last };
            self.uses.push((
                step,
                match (is_streamed, is_written) {
                    (true, _) if is_state => Use::StreamUpdate { tensor },
                    (false, _) if is_state => update(first),
                    (true, true) => Use::StreamOut { tensor },
                    (true, false) => Use::StreamIn { tensor },
                    (false, true) if is_stored => Use::Spill { tensor, stay },
                    (false, true) => Use::Write { tensor, stay },
                    (false, false) => Use::Fill { tensor, stay },
                },
            ));
            let later = |at| if is_state { update(at) } else { Use::Read { tensor, stay } };
            self.uses.extend((first + 1..=last).map(|at| (steps.numbers[uses[at]], later(at))));
            let is_filled = first > 0;
            let is_spilled =
                if is_state { last + 1 < uses.len() } else { first == 0 && spill_price > 0 };
            if is_streamed {
                self.streams_in.extend(is_filled.then_some(step));
                self.streams_out.extend(is_spilled.then_some(step));
            } else {
                self.stays.push(Stay {
                    tensor: Some(tensor),
                    block: during(whole, step..steps.numbers[uses[last]] + 1),
                    is_filled,
                    is_spilled,
                    waits: first_wait + first..first_wait + last,
                });
            }
            ends[1] = (!is_streamed).then_some(stay);
            if first == 0 {
                ends[0] = ends[1];
            }
            first = last + 1;
        }
        ends
    }
}

/// The size, alignment and padding of `tensor`, over other steps.
pub fn during(tensor: &Tensor, steps: Range<usize>) -> Tensor {
    Tensor::new(steps, tensor.size()).align_to(tensor.align()).pad_to(tensor.footprint().max(1))
}

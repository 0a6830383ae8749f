//! The checker. It works on steps and offsets alone, and shares no logic with the planner.

use core::ops::Range;

use super::Tensor;
use super::scratch::{Table, carve, sort_by_key};
use crate::error::{Error, Result};

const WORD_BITS: usize = usize::BITS as usize;

/// Tensors with offsets that have been checked.
///
/// Holding one proves that every offset is aligned and on its pin, and that no two tensors alive
/// at one step share a byte. [`check`](Self::check) is the only way to make one.
#[derive(Clone, Copy, Debug)]
pub struct Plan<'a> {
    tensors: &'a [Tensor],
    offsets: &'a [usize],
    peak: usize,
    align: usize,
}

impl<'a> Plan<'a> {
    /// The words of scratch that checking so many tensors needs: a little over two each.
    pub const fn scratch_len(tensors: usize) -> usize {
        tensors.saturating_mul(2).saturating_add(tensors.div_ceil(WORD_BITS))
    }

    /// Checks `offsets` from any source: a [`Planner`](super::Planner), generated constants or
    /// another tool. `scratch` is free again afterwards.
    ///
    /// # Errors
    /// [`Error::TensorsOverlap`], [`Error::MisalignedOffset`] or [`Error::OffPin`] for a wrong
    /// plan; [`Error::EmptyLifetime`], [`Error::ZeroAlignment`] or [`Error::PlanOverflow`] for a
    /// wrong tensor; [`Error::OffsetCount`] or [`Error::TableTooSmall`] for a wrong slice.
    pub fn check(
        tensors: &'a [Tensor],
        offsets: &'a [usize],
        scratch: &mut [usize],
    ) -> Result<Self> {
        if tensors.len() != offsets.len() {
            return Err(Error::OffsetCount { tensors: tensors.len(), offsets: offsets.len() });
        }
        let (mut peak, mut align) = (0, 1);
        for (index, (tensor, &offset)) in tensors.iter().zip(offsets).enumerate() {
            tensor.validate(index, offset)?;
            if let Some(pin) = tensor.pin().filter(|&pin| pin != offset) {
                return Err(Error::OffPin { tensor: index, offset, pin });
            }
            if tensor.size() > 0 {
                peak = peak.max(offset + tensor.footprint());
                align = align.max(1 << tensor.align().trailing_zeros());
            }
        }
        check_disjoint(tensors, |index| offsets.get(index).copied(), scratch)?;
        Ok(Self { tensors, offsets, peak, align })
    }

    /// The tensors.
    pub const fn tensors(&self) -> &'a [Tensor] {
        self.tensors
    }

    /// Each tensor's offset.
    pub const fn offsets(&self) -> &'a [usize] {
        self.offsets
    }

    /// The bytes that its arena takes.
    pub const fn peak(&self) -> usize {
        self.peak
    }

    /// The alignment of its arena: the largest power of two in any tensor's alignment.
    pub const fn align(&self) -> usize {
        self.align
    }
}

/// Finds two tensors that share a byte, among the valid ones that have an `offset`.
///
/// It sweeps through time, keeping the set of tensors met so far in address order. The live ones
/// are disjoint, so a newcomer need only be compared with its live neighbour on each side.
pub(super) fn check_disjoint(
    tensors: &[Tensor],
    offset: impl Fn(usize) -> Option<usize>,
    mut scratch: &mut [usize],
) -> Result<()> {
    let needed = Plan::scratch_len(tensors.len());
    if scratch.len() < needed {
        return Err(Error::TableTooSmall { needed, entries: scratch.len() });
    }
    let steps = |index: usize| tensors.get(index).map_or(0..0, Tensor::steps);
    let bytes = |index: usize| match (offset(index), tensors.get(index)) {
        (Some(start), Some(tensor)) => start..start + tensor.footprint(),
        _ => 0..0,
    };
    let present = || (0..tensors.len()).filter(|&index| !bytes(index).is_empty());
    let count = present().count();

    let by_address: &mut [usize] = carve(&mut scratch, count);
    by_address.iter_mut().zip(present()).for_each(|(entry, index)| *entry = index);
    sort_by_key(by_address, |&index| offset(index));
    let ranks_by_birth: &mut [usize] = carve(&mut scratch, count);
    ranks_by_birth.iter_mut().enumerate().for_each(|(rank, entry)| *entry = rank);
    sort_by_key(ranks_by_birth, |&rank| steps(by_address.at(rank)).start);
    let mut met = RankSet(carve(&mut scratch, count.div_ceil(WORD_BITS)));
    met.0.fill(0);

    for &rank in &*ranks_by_birth {
        let tensor = by_address.at(rank);
        let step = steps(tensor).start;
        for nearest in [RankSet::below, RankSet::above] {
            while let Some(neighbour) = nearest(&met, rank) {
                let other = by_address.at(neighbour);
                if steps(other).end <= step {
                    met.flip(neighbour);
                } else if intersect(bytes(tensor), bytes(other)) {
                    let (first, second) = (tensor.min(other), tensor.max(other));
                    return Err(Error::TensorsOverlap { first, second, step });
                } else {
                    break;
                }
            }
        }
        met.flip(rank);
    }
    Ok(())
}

fn intersect(a: Range<usize>, b: Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// One bit for each place in address order.
struct RankSet<'a>(&'a mut [usize]);

impl RankSet<'_> {
    fn flip(&mut self, rank: usize) {
        self.0.edit(rank / WORD_BITS, |word| *word ^= 1 << (rank % WORD_BITS));
    }

    fn below(&self, rank: usize) -> Option<usize> {
        let mut at = rank / WORD_BITS;
        let mut word = self.0.at(at) & !(usize::MAX << (rank % WORD_BITS));
        if word == 0 {
            at = self.0.part(0..at).iter().rposition(|&word| word != 0)?;
            word = self.0.at(at);
        }
        Some(at * WORD_BITS + word.checked_ilog2()? as usize)
    }

    fn above(&self, rank: usize) -> Option<usize> {
        let mut at = rank / WORD_BITS;
        let mut word = self.0.at(at) & (usize::MAX << (rank % WORD_BITS));
        if word == 0 {
            at += 1 + self.0.get(at + 1..)?.iter().position(|&word| word != 0)?;
            word = self.0.at(at);
        }
        Some(at * WORD_BITS + word.trailing_zeros() as usize)
    }
}

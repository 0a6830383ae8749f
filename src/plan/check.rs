//! The checker. It works on steps and offsets alone, and shares only a sort with the planner.
//!
//! An arena's unsafe code rests on it, so an index that misses is an error, never a default value.

use core::iter;
use core::ops::Range;

use super::Tensor;
use super::sort::sort_by_key;
use crate::error::{Error, PlanError, Result};

const WORD_BITS: usize = usize::BITS as usize;

/// Tensors with offsets that have been checked.
///
/// Holding one proves that every offset is aligned and on its pin, and that no two tensors alive
/// at one step share a byte, unless one is [in place of](Tensor::in_place_of) the other.
/// [`check`](Self::check) is the only way to make one.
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
    /// wrong tensor; [`Error::OffsetCount`] or [`Error::TableTooSmall`] for a wrong slice; a
    /// [`PlanError`] for a wrong donor.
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

    /// The offsets of the bytes of `tensor`, without its padding.
    ///
    /// # Errors
    /// [`Error::NotAlive`], unless it is alive at `step`.
    #[inline]
    pub fn bytes(&self, tensor: usize, step: usize) -> Result<Range<usize>> {
        match (self.tensors.get(tensor), self.offsets.get(tensor)) {
            (Some(planned), Some(&offset)) if planned.steps().contains(&step) => {
                // An empty tensor can be pinned beyond the peak.
                Ok(if planned.size() == 0 { 0..0 } else { offset..offset + planned.size() })
            }
            _ => Err(Error::NotAlive { tensor, step }),
        }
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

/// Finds two tensors that share a byte and may not, among the valid ones that have an `offset`.
pub(super) fn check_disjoint(
    tensors: &[Tensor],
    offset: impl Fn(usize) -> Option<usize>,
    scratch: &mut [usize],
) -> Result<()> {
    let (needed, entries) = (Plan::scratch_len(tensors.len()), scratch.len());
    // Every table is cut from `scratch`, so any miss means that it is too short.
    let too_small = Error::TableTooSmall { needed, entries };
    let scratch = scratch.get_mut(..needed).ok_or(too_small)?;
    check_donors(tensors, &offset, scratch)?;
    let block = |index: usize| {
        let (tensor, start) = (tensors.get(index).filter(|it| it.size() != 0)?, offset(index)?);
        Some((own_steps(tensor), start..start + tensor.footprint()))
    };
    sweep(tensors.len(), &block, scratch).unwrap_or(Err(too_small))
}

/// Proves that at its first step a tensor with a donor has just the donor's bytes, that no third
/// tensor joins them, and that the donor holds those bytes in its own right.
fn check_donors(
    tensors: &[Tensor],
    offset: impl Fn(usize) -> Option<usize>,
    is_taken: &mut [usize],
) -> Result<(), PlanError> {
    is_taken.fill(0);
    let form = |it: &Tensor| (it.size(), it.footprint(), it.align(), it.pin());
    for (tensor, heir) in tensors.iter().enumerate() {
        let Some(donor) = heir.donor() else { continue };
        let step = heir.steps().start;
        let (given, is_taken) = (tensors.get(donor).zip(is_taken.get_mut(donor)))
            .filter(|(given, _)| donor != tensor && given.steps().end == step + 1)
            .ok_or(PlanError::DonorLifetime { tensor, donor, step })?;
        if form(given) != form(heir) || offset(donor) != offset(tensor) {
            return Err(PlanError::DonorMismatch { tensor, donor });
        }
        if core::mem::replace(is_taken, 1) != 0 || own_steps(given).is_empty() {
            return Err(PlanError::DonorShared { tensor, donor, step });
        }
    }
    Ok(())
}

/// The steps at which no other tensor answers for its bytes.
fn own_steps(tensor: &Tensor) -> Range<usize> {
    tensor.steps().start + usize::from(tensor.donor().is_some())..tensor.steps().end
}

/// The steps and the bytes of the block at an index, if it takes any space.
pub(crate) type Blocks<'a> = &'a dyn Fn(usize) -> Option<(Range<usize>, Range<usize>)>;

/// Finds two of `len` blocks that share a byte at one step. It sweeps through time, keeping the set of
/// blocks met so far in address order. The live ones are disjoint, so a newcomer need only be compared with
/// its live neighbour on each side.
///
/// Gives `None` if an index misses, as it does with less than [`Plan::scratch_len`].
#[inline(never)]
pub(crate) fn sweep(
    len: usize,
    block: Blocks<'_>,
    mut scratch: &mut [usize],
) -> Option<Result<()>> {
    let present = || (0..len).filter(|&index| block(index).is_some_and(|it| !it.0.is_empty()));
    let count = present().count();

    let by_address = scratch.split_off_mut(..count)?;
    by_address.iter_mut().zip(present()).for_each(|(entry, index)| *entry = index);
    // A block is slow to work out, so its address waits where `ranks_by_birth` will go.
    let addresses = scratch.get_mut(..len)?;
    for &index in &*by_address {
        *addresses.get_mut(index)? = block(index)?.1.start;
    }
    sort_by_key(by_address, |&index| addresses.get(index))?;
    let at_rank = |rank: usize| {
        let index = *by_address.get(rank)?;
        block(index).map(|(steps, bytes)| (index, steps, bytes))
    };
    let ranks_by_birth = scratch.split_off_mut(..count)?;
    ranks_by_birth.iter_mut().enumerate().for_each(|(rank, entry)| *entry = rank);
    sort_by_key(ranks_by_birth, |&rank| at_rank(rank).map(|(_, steps, _)| steps.start))?;
    let mut met = RankSet(scratch.split_off_mut(..count.div_ceil(WORD_BITS))?);
    met.0.fill(0);

    for &rank in &*ranks_by_birth {
        let (tensor, Range { start: step, .. }, bytes) = at_rank(rank)?;
        for nearest in [RankSet::below, RankSet::above] {
            while let Some(neighbour) = nearest(&met, rank)? {
                let (other, other_steps, other_bytes) = at_rank(neighbour)?;
                if other_steps.end <= step {
                    met.flip(neighbour)?;
                } else if bytes.start < other_bytes.end && other_bytes.start < bytes.end {
                    let (first, second) = (tensor.min(other), tensor.max(other));
                    return Some(Err(Error::TensorsOverlap { first, second, step }));
                } else {
                    break;
                }
            }
        }
        met.flip(rank)?;
    }
    Some(Ok(()))
}

/// One bit for each place in address order. Each method gives `None` for a rank that it lacks.
struct RankSet<'a>(&'a mut [usize]);

impl RankSet<'_> {
    fn flip(&mut self, rank: usize) -> Option<()> {
        self.0.get_mut(rank / WORD_BITS).map(|word| *word ^= 1 << (rank % WORD_BITS))
    }

    /// The highest member under `rank`, if there is one.
    fn below(&self, rank: usize) -> Option<Option<usize>> {
        let at = rank / WORD_BITS;
        let own = self.0.get(at)? & !(usize::MAX << (rank % WORD_BITS));
        let lower = self.0.get(..at)?.iter().copied().enumerate().rev();
        let mut words = iter::once((at, own)).chain(lower);
        Some(words.find_map(|(at, word)| Some(at * WORD_BITS + word.checked_ilog2()? as usize)))
    }

    /// The lowest member from `rank` up, if there is one.
    fn above(&self, rank: usize) -> Option<Option<usize>> {
        let at = rank / WORD_BITS;
        let own = self.0.get(at)? & (usize::MAX << (rank % WORD_BITS));
        let higher = self.0.get(at + 1..)?.iter().copied();
        let first = iter::once(own).chain(higher).enumerate().find(|&(_, word)| word != 0);
        Some(first.map(|(later, word)| (at + later) * WORD_BITS + word.trailing_zeros() as usize))
    }
}

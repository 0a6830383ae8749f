//! The holes, sorted into bins by size.

use core::cell::Cell;
use core::num::NonZeroUsize;

use super::fit::padding;
use super::node::{Link, Node};

/// Each power of two is split into `1 << SPLIT_BITS` bins.
const SPLIT_BITS: u32 = 5;
/// The leading bits of a size that choose its bin.
const KEPT_BITS: u32 = SPLIT_BITS + 1;
/// The units between two prized addresses: with 128 B granules, the 2 KiB of a crouton.
pub(super) const TILE_UNITS: usize = 16;
pub(super) const BINS: usize = 512;
/// Sizes of this many bits, in units, fit in the bins that the slivers leave.
const SIZE_BITS: u32 = (BINS >> SPLIT_BITS) as u32 + SPLIT_BITS - 2;
/// The bins that share a word of the bitmap.
const WORD: usize = u32::BITS as usize;

/// Lists of holes, newest first, and a bitmap of the lists that are not empty.
///
/// A *sliver* is a hole that holds no start of a tile. Slivers have the first `TILE_UNITS` bins,
/// so that small requests can use them up and leave the aligned addresses to those that need them.
#[repr(C, align(8))] // The small fields stay within reach of Hexagon's short offsets.
pub(super) struct Bins<'a> {
    /// The sizes below this have a bin for each unit.
    linear_limit: NonZeroUsize,
    /// What `biased` adds to make the bin of size zero the first, or the first after the slivers.
    sliver_bias: usize,
    bias: usize,
    /// One less than the size of a tile.
    pub(super) tile_mask: usize,
    /// Sizes are binned in units of `1 << shift` bytes: the granule, or more in a huge region.
    shift: u32,
    occupied: [u32; BINS / WORD],
    heads: [Link<'a>; BINS],
}

/// A place in an upward search: a word of the bitmap, and its bins that are still to be tried.
pub(super) struct Candidates {
    word: usize,
    bits: u32,
}

impl<'a> Bins<'a> {
    /// Bins that list only the hole of `origin`, which is the whole region.
    #[inline(always)]
    pub(super) fn new(origin: &'a Node<'a>, granule: usize) -> Self {
        let (start, capacity) = (origin.end.get(), origin.gap.get());
        let capacity_bits = usize::BITS - capacity.leading_zeros();
        let shift = granule.trailing_zeros().max(capacity_bits.saturating_sub(SIZE_BITS));
        // The linear limit must not overflow.
        let shift = shift.min(u32::BITS - KEPT_BITS);
        let sliver_bias = ((usize::BITS - KEPT_BITS - shift) << SPLIT_BITS) as usize;
        let with = |occupied, heads| Self {
            linear_limit: NonZeroUsize::new(1 << (SPLIT_BITS + shift)).unwrap_or(NonZeroUsize::MAX),
            sliver_bias,
            bias: sliver_bias + TILE_UNITS,
            shift,
            tile_mask: (TILE_UNITS << shift) - 1,
            occupied,
            heads,
        };
        // The tables are filled in before they join the struct, which would else be copied on the stack.
        let (mut occupied, heads) = ([0; BINS / WORD], [const { Cell::new(None) }; BINS]);
        let bin = with(occupied, [const { Cell::new(None) }; BINS]).of_hole(start, capacity);
        origin.bin.set(bin);
        occupied.get_mut(bin / WORD).into_iter().for_each(|word| *word = 1 << (bin % WORD));
        heads.get(bin).into_iter().for_each(|head| head.set(Some(origin)));
        with(occupied, heads)
    }

    #[inline(always)]
    pub(super) fn unit_mask(&self) -> usize {
        self.tile_mask / TILE_UNITS
    }

    /// The whole units in `size`.
    #[inline(always)]
    pub(super) fn units(&self, size: usize) -> usize {
        size >> self.shift
    }

    /// The bin of a hole of `size` that is no sliver. Sizes far beyond the region's give `BINS`
    /// or more.
    #[inline(always)]
    pub(super) fn of_size(&self, size: usize) -> usize {
        self.biased(self.bias, size)
    }

    /// The lowest bin that can list a hole of `size` or more.
    #[inline(never)]
    pub(super) fn lowest_for(&self, size: usize) -> usize {
        self.biased(if size <= self.tile_mask { self.sliver_bias } else { self.bias }, size)
    }

    /// The bin of the hole of `size` at `start`.
    #[inline(always)]
    pub(super) fn of_hole(&self, start: usize, size: usize) -> usize {
        let (sliver, other) = (self.sliver_bias, self.bias);
        let is_sliver = size <= padding(start, self.tile_mask);
        self.biased(core::hint::select_unpredictable(is_sliver, sliver, other), size) % BINS
    }

    /// Reads `size` as a floating-point number: its exponent, then its leading bits.
    #[inline(always)]
    fn biased(&self, bias: usize, size: usize) -> usize {
        let zeros = (size | self.linear_limit).leading_zeros();
        let leading = size << zeros >> (usize::BITS - KEPT_BITS);
        bias.wrapping_sub((zeros << SPLIT_BITS) as usize).wrapping_add(leading)
    }

    #[inline(always)]
    pub(super) fn head(&self, bin: usize) -> Option<&'a Node<'a>> {
        self.heads.get(bin)?.get()
    }

    pub(super) fn is_marked(&self, bin: usize) -> bool {
        self.occupied.get(bin / WORD).is_some_and(|word| word >> (bin % WORD) & 1 != 0)
    }

    /// The first bin in use among those of slivers of `units` or more.
    #[inline(always)]
    pub(super) fn first_sliver(&self, units: usize) -> Option<usize> {
        let wanted = (units < TILE_UNITS).then(|| u32::MAX << units)?;
        let slivers = self.occupied[0] & wanted & ((1 << TILE_UNITS) - 1);
        (slivers != 0).then(|| slivers.trailing_zeros() as usize)
    }

    /// The newest hole of the first bin in use from `bin` upwards.
    #[inline(never)]
    pub(super) fn first_from(&self, bin: usize) -> Option<&'a Node<'a>> {
        self.next(&mut self.upwards(bin)?)
    }

    /// The bins in use from `bin` upwards.
    #[inline(always)]
    pub(super) fn upwards(&self, bin: usize) -> Option<Candidates> {
        let word = bin / WORD;
        Some(Candidates { word, bits: self.occupied.get(word)? & (u32::MAX << (bin % WORD)) })
    }

    /// Takes the lowest of the `candidates`: its newest hole.
    #[inline(always)]
    pub(super) fn next(&self, candidates: &mut Candidates) -> Option<&'a Node<'a>> {
        while candidates.bits == 0 {
            candidates.word += 1;
            candidates.bits = *self.occupied.get(candidates.word)?;
        }
        let Candidates { word, bits } = *candidates;
        candidates.bits &= bits - 1;
        self.heads.as_chunks::<WORD>().0.get(word)?.get(bits.trailing_zeros() as usize)?.get()
    }

    /// The last bin under `bin` that lists a hole.
    #[inline(always)]
    pub(super) fn last_below(&self, bin: usize) -> Option<usize> {
        let bin = bin.checked_sub(1)?;
        let mut word = bin / WORD;
        let mut bits = self.occupied.get(word)? & (u32::MAX >> (WORD - 1 - bin % WORD));
        while bits == 0 {
            word = word.wrapping_sub(1);
            bits = *self.occupied.get(word)?;
        }
        Some(word * WORD + bits.ilog2() as usize)
    }

    /// The largest among the newest `budget` holes of the highest bin under `ceiling`, and
    /// likewise of slivers.
    pub(super) fn largest(&self, ceiling: usize, budget: usize) -> usize {
        let largest = self.largest_below(ceiling, budget);
        if largest > self.tile_mask {
            return largest;
        }
        largest.max(self.largest_below(TILE_UNITS, budget))
    }

    #[inline(never)]
    fn largest_below(&self, ceiling: usize, budget: usize) -> usize {
        let head = self.last_below(ceiling).and_then(|bin| self.head(bin));
        let holes = core::iter::successors(head, |hole| hole.older.get());
        holes.take(budget).fold(0, |most, hole| most.max(hole.gap.get()))
    }

    /// Lists `node`, which is in no list, in `bin`. The caller records that in `node.bin`.
    #[inline(always)]
    pub(super) fn insert(&mut self, node: &'a Node<'a>, bin: usize) {
        let Some((head, word)) = self.entry(bin) else { return };
        let older = head.replace(Some(node));
        node.newer.set(None);
        node.older.set(older);
        match older {
            Some(older) => older.newer.set(Some(node)),
            None => *word |= 1 << (bin % WORD),
        }
    }

    /// Takes `node` out of `bin`.
    #[inline(always)]
    pub(super) fn remove(&mut self, node: &'a Node<'a>, bin: usize) {
        let (newer, older) = (node.newer.get(), node.older.get());
        let Some(newer) = newer else { return self.pop(bin % BINS, older) };
        newer.older.set(older);
        if let Some(older) = older {
            older.newer.set(Some(newer));
        }
    }

    /// Takes the newest hole out of `bin`, given the one after it.
    #[inline(always)]
    pub(super) fn pop(&mut self, bin: usize, older: Option<&'a Node<'a>>) {
        let Some((head, word)) = self.entry(bin) else { return };
        head.set(older);
        match older {
            Some(older) => older.newer.set(None),
            // Not `&= !bit`: LLVM makes that a rotation, which it gets wrong on Hexagon.
            None => *word -= 1 << (bin % WORD),
        }
    }

    #[inline(always)]
    fn entry(&mut self, bin: usize) -> Option<(&Link<'a>, &mut u32)> {
        self.heads.get(bin).zip(self.occupied.get_mut(bin / WORD))
    }
}

//! The requests that the quick search leaves over: boundaries, the last look, scattering, refusal.

use core::iter::successors;

use super::bins::BINS;
use super::fit::Request;
use super::{Node, Placement, SUSPENDED, index};
use crate::error::{Error, Result};
use crate::layout::Layout;

impl<'a> Placement<'a> {
    #[cold]
    #[inline(never)]
    pub(super) fn place_slowly(&mut self, layout: &Layout) -> Result<&'a Node<'a>> {
        let placed = if self.rounding == SUSPENDED {
            Err(Error::Yielded)
        } else {
            self.search(&Request::new(layout, self.granule_mask))
        };
        self.failures = self.failures.saturating_add(placed.is_err().into());
        placed
    }

    fn search(&mut self, request: &Request) -> Result<&'a Node<'a>> {
        let (requested, free) = (request.least_size(), self.capacity() - self.used);
        if requested > free {
            return Err(Error::Exhausted { requested, free });
        }
        let out_of_slots = Error::OutOfSlots { slots: self.slots };
        self.spare.ok_or(out_of_slots)?;
        if let Some((hole, start)) = self.find_block(request) {
            return self.carve_at(hole, start, request.block_size()).ok_or(out_of_slots);
        }
        if request.segments > 1
            && let Some(extents) = self.scatter(request, None)
        {
            // Counted first, so that a refusal has nothing to undo.
            let mut head = None;
            if extents <= self.spare_slots() {
                self.scatter(request, Some(&mut head));
                head.into_iter().for_each(index::rebuild);
                self.buffers -= extents - 1;
                self.extra_extents += extents - 1;
            }
            return head.ok_or(out_of_slots);
        }
        // A flat buffer would have fitted in any hole of a higher bin.
        let ceiling = if request.segments == 1 { self.ample_bin(request).min(BINS) } else { BINS };
        let largest_hole = self.bins.largest(ceiling, if self.last_look { usize::MAX } else { 1 });
        Err(Error::Fragmented { requested, free, largest_hole })
    }

    /// The first bin whose holes hold the block wherever they start, if any hole can.
    fn ample_bin(&self, request: &Request) -> usize {
        self.bins.of_size(request.ample_size()) + 1
    }

    /// A hole that holds all the segments, and where in it.
    fn find_block(&self, request: &Request) -> Option<(&'a Node<'a>, usize)> {
        let fit = |hole: &'a Node<'a>| Some((hole, request.whole(hole.end.get(), hole.limit())?));
        let tightest = || self.bins.first_from(self.bins.lowest_for(request.block_size()));
        // The quick search passes by a request with a boundary, and keeps aligned ones from slivers.
        if request.bounded
            && let Some(found) =
                fit(tightest()?).or_else(|| fit(self.bins.first_from(self.ample_bin(request))?))
        {
            return Some(found);
        }
        let ample_slivers = self.bins.units(request.ample_size()).saturating_add(1);
        let sliver = self.bins.first_sliver(ample_slivers).and_then(|bin| self.bins.head(bin));
        if let Some(found) = sliver.and_then(fit) {
            return Some(found);
        }
        let first = if self.last_look { tightest() } else { None };
        let after = |hole: &&'a Node<'a>| {
            hole.older.get().or_else(|| self.bins.first_from(hole.bin.get() + 1))
        };
        successors(first, after).find_map(fit)
    }

    /// As `carve`, in any hole.
    fn carve_at(&mut self, hole: &'a Node<'a>, start: usize, size: usize) -> Option<&'a Node<'a>> {
        if hole.newer.get().is_some() {
            self.move_end(hole, hole.end.get(), hole.limit());
        }
        self.carve(hole, start - hole.end.get(), size)
    }

    /// Deals the segments out over the holes, largest first so as to need few slots, and returns
    /// the number of extents. It only counts them, unless it is given a `head` to chain them to.
    ///
    /// Both ways visit the same holes: what carving leaves of a hole holds no further segment.
    #[inline(never)]
    fn scatter(
        &mut self,
        request: &Request,
        mut head: Option<&mut Option<&'a Node<'a>>>,
    ) -> Option<usize> {
        let lowest = self.bins.lowest_for(request.size_of(1));
        let (mut wanted, mut extents) = (request.segments, 0);
        let mut tail: Option<&'a Node<'a>> = None;
        let mut bin = BINS;
        loop {
            bin = self.bins.last_below(bin).filter(|&bin| bin >= lowest)?;
            let mut next = self.bins.head(bin);
            while let Some(mut hole) = next {
                next = hole.older.get();
                let mut rest = hole.end.get()..hole.limit();
                while let Some((start, count)) = request.first_run(rest.clone(), wanted) {
                    let size = request.size_of(count);
                    if let Some(head) = &mut head {
                        hole = self.carve_at(hole, start, size)?;
                        hole.payload.set(count * request.segment_len);
                        match tail.replace(hole) {
                            Some(tail) => tail.next.set(Some(hole)),
                            None => **head = Some(hole),
                        }
                    }
                    extents += 1;
                    wanted -= count;
                    if wanted == 0 {
                        return Some(extents);
                    }
                    // Only the end of a page cuts a run short of the end of its hole.
                    if !request.bounded {
                        break;
                    }
                    rest.start = start + size;
                }
            }
        }
    }
}

//! The requests that the quick search leaves over: boundaries, the last look, scattering, refusal.

use super::bins::BINS;
use super::fit::Request;
use super::{Node, Placement, TRIES};
use crate::error::{Error, Result};
use crate::layout::Layout;

impl<'a> Placement<'a> {
    #[cold]
    #[inline(never)]
    pub(super) fn place_slowly(&mut self, layout: &Layout) -> Result<&'a Node<'a>> {
        let placed = if self.suspended {
            Err(Error::Yielded)
        } else {
            self.search(&Request::new(layout, self.granule_mask))
        };
        match placed {
            Ok(_) => self.count_buffer(),
            Err(_) => self.failures = self.failures.saturating_add(1),
        }
        placed
    }

    fn search(&mut self, request: &Request) -> Result<&'a Node<'a>> {
        let (requested, free) = (request.least_size(), self.capacity() - self.used);
        if requested > free {
            return Err(Error::Exhausted { requested, free });
        }
        let out_of_slots = Error::OutOfSlots { slots: self.slots };
        let size = request.block_size();
        if let Some((hole, start)) = self.find_block(request) {
            let block = self.carve(hole, start, size);
            return block.or_else(|| self.occupy_origin(request)).ok_or(out_of_slots);
        }
        if request.segments > 1
            && let Some(extents) = self.scatter(request, None)
        {
            // Counted first, so that a refusal has nothing to undo.
            let mut head = None;
            if extents <= self.spare_slots() {
                self.scatter(request, Some(&mut head));
                self.extra_extents += extents - 1;
            }
            return head.ok_or(out_of_slots);
        }
        let largest_hole = self.bins.largest(if self.last_look { usize::MAX } else { TRIES });
        Err(Error::Fragmented { requested, free, largest_hole })
    }

    /// A hole that holds all the segments, and where in it.
    fn find_block(&self, request: &Request) -> Option<(&'a Node<'a>, usize)> {
        let lowest = self.bins.lowest_for(request.block_size());
        // The quick search has tried the tightest holes, unless it was passed by.
        let passed_by = request.page.is_some() || self.spare.is_none();
        self.probe(request, lowest, if passed_by { TRIES } else { 0 })
            .or_else(|| self.probe(request, self.bins.of_size(request.ample_size()) + 1, 1))
            .or_else(|| self.probe(request, lowest, if self.last_look { usize::MAX } else { 0 }))
    }

    /// Tries up to `budget` holes, from `bin` upwards.
    #[inline(never)]
    fn probe(
        &self,
        request: &Request,
        mut bin: usize,
        budget: usize,
    ) -> Option<(&'a Node<'a>, usize)> {
        let mut next = None;
        for _ in 0..budget {
            if next.is_none() {
                bin = self.bins.first_from(bin)?;
                next = self.bins.head(bin);
                bin += 1;
            }
            let hole = next?;
            if let Some(start) = request.whole(hole.end.get()..hole.limit()) {
                return Some((hole, start));
            }
            next = hole.older.get();
        }
        None
    }

    /// Spends the last slot, the origin, which can only hold a block at the region's start.
    fn occupy_origin(&mut self, request: &Request) -> Option<&'a Node<'a>> {
        let origin = self.origin;
        let start = origin.start.get();
        if origin.len() != 0 || request.whole(start..origin.limit()) != Some(start) {
            return None;
        }
        self.used += request.block_size();
        self.move_end(origin, start + request.block_size());
        Some(origin)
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
        let lowest = self.bins.lowest_for(request.segment_len);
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
                        hole = self.carve(hole, start, size)?;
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
                    rest.start = start + size;
                }
            }
        }
    }
}

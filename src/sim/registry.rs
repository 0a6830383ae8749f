//! Which buffer each address belongs to.

use std::collections::BTreeMap;
use std::format;
use std::string::String;
use std::vec::Vec;

use rangemap::RangeMap;

use super::addresses::Addresses;
use super::memory::GUARD;
use super::report::Place;
use crate::layout::Scope;

struct Registered {
    name: Option<String>,
    scope: Scope,
    pieces: Vec<Addresses>,
    /// The buffer that its sub-pool manages.
    parent: Option<usize>,
}

/// Buffers are numbered from 1, in the order of their allocation.
#[derive(Default)]
pub(super) struct Registry {
    allocated: usize,
    live: BTreeMap<usize, Registered>,
    /// The innermost live buffer at each address.
    owners: RangeMap<usize, usize>,
    /// For freed VTCM: the last owner's label, and what an address exceeds its offset by.
    former: RangeMap<usize, (String, usize)>,
}

impl Registry {
    pub(super) fn add(&mut self, scope: Scope, pieces: Vec<Addresses>) {
        self.allocated += 1;
        let parent = self.owners.get(&pieces[0].start).copied();
        for piece in &pieces {
            self.owners.insert(piece.clone(), self.allocated);
            self.former.remove(piece.start..piece.end.next_multiple_of(128));
        }
        self.live.insert(self.allocated, Registered { name: None, scope, pieces, parent });
    }

    /// The live buffer of exactly these bytes.
    pub(super) fn find(&self, pieces: &[Addresses]) -> Option<usize> {
        let innermost = self.owners.get(&pieces.first()?.start).copied();
        core::iter::successors(innermost, |number| self.live.get(number)?.parent)
            .find(|number| self.live.get(number).is_some_and(|record| record.pieces == pieces))
    }

    pub(super) fn is_owned(&self, addr: usize) -> bool {
        self.owners.contains_key(&addr)
    }

    pub(super) fn is_in_sub_pool(&self, number: usize) -> bool {
        self.live[&number].parent.is_some_and(|parent| self.live.contains_key(&parent))
    }

    /// Makes `kept` the bytes of a buffer. With none it is freed.
    pub(super) fn keep(&mut self, number: usize, kept: Vec<Addresses>) {
        let (label, nested) = (self.label(number), self.is_in_sub_pool(number));
        let mut record = self.live.remove(&number).expect("the buffer is live");
        let mut offset = 0;
        for piece in core::mem::replace(&mut record.pieces, kept) {
            match record.parent.filter(|_| nested) {
                Some(parent) => self.owners.insert(piece.clone(), parent),
                None => self.owners.remove(piece.clone()),
            }
            if record.scope == Scope::Vtcm {
                let origin = piece.start.wrapping_sub(offset);
                self.former.insert(piece.clone(), (label.clone(), origin));
            }
            offset += piece.len();
        }
        record.pieces.iter().for_each(|piece| self.owners.insert(piece.clone(), number));
        if !record.pieces.is_empty() {
            self.live.insert(number, record);
        }
    }

    pub(super) fn name(&mut self, addr: usize, name: &str) {
        if let Some(record) = self.owners.get(&addr).and_then(|number| self.live.get_mut(number)) {
            record.name = Some(name.into());
        }
    }

    /// The start of each live buffer.
    pub(super) fn live(&self) -> impl Iterator<Item = Place> {
        self.live.iter().map(|(&number, record)| self.place_in(number, record.pieces[0].start))
    }

    /// Describes `addr`, which was reached in a run of bytes that starts at `run`.
    pub(super) fn place(&self, addr: usize, run: usize, vtcm: &Addresses) -> Place {
        if let Some(&number) = self.owners.get(&addr) {
            return self.place_in(number, addr);
        }
        if (vtcm.start - GUARD..vtcm.start).contains(&addr) {
            let text = format!("{} B before the start of VTCM", vtcm.start - addr);
            return Place { buffer: None, offset: 0, text };
        }
        if !(vtcm.start..vtcm.end + GUARD).contains(&addr) {
            let offset = addr - run;
            return Place { buffer: None, offset, text: format!("{offset} B into a slice of DDR") };
        }
        let below = self.owners.overlapping(vtcm.start..addr).next_back();
        match (below, self.former.get(&addr)) {
            // A write that starts just at a buffer's end is its overrun, whoever was there before.
            (Some((piece, &number)), former) if former.is_none() || piece.end == addr => {
                let Place { buffer, offset, .. } = self.place_in(number, piece.end - 1);
                let (past, offset, owner) = (addr - piece.end, offset + 1, self.describe(number));
                let text =
                    format!("{past} B past the segment that ends at offset {offset} of {owner}");
                Place { buffer, offset, text }
            }
            (_, Some((label, origin))) => {
                let offset = addr.wrapping_sub(*origin);
                let text = format!("at offset {offset} of freed buffer {label}");
                Place { buffer: Some(label.clone()), offset, text }
            }
            _ => {
                let offset = addr - vtcm.start;
                Place { buffer: None, offset, text: format!("in free VTCM, at offset {offset}") }
            }
        }
    }

    fn place_in(&self, number: usize, addr: usize) -> Place {
        let mut offset = 0;
        for piece in &self.live[&number].pieces {
            if piece.contains(&addr) {
                offset += addr - piece.start;
                break;
            }
            offset += piece.len();
        }
        let text = format!("at offset {offset} of {}", self.describe(number));
        Place { buffer: Some(self.label(number)), offset, text }
    }

    fn label(&self, number: usize) -> String {
        self.live[&number].name.clone().unwrap_or_else(|| format!("#{number}"))
    }

    fn describe(&self, number: usize) -> String {
        let Registered { scope, pieces, .. } = &self.live[&number];
        let len: usize = pieces.iter().map(Addresses::len).sum();
        let scope = if *scope == Scope::Vtcm { "VTCM" } else { "DDR" };
        format!("buffer {} ({len} B of {scope})", self.label(number))
    }
}

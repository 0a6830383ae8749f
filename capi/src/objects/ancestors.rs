//! Keeps a parent's buffer in place while a sub-pool's call uses it by address.

use core::iter::successors;
use core::ops::Range;

use super::entry::{Pin, vtcm_buffer};
use super::index::may_be_in_ddr_buffer;
use super::table::Table;
use crate::status::{Result, changed_at};

impl Table {
    /// The pools above this one that may have a buffer at `bytes`. It takes no lock.
    #[inline(always)]
    fn lenders(&self, bytes: Range<usize>) -> impl Iterator<Item = &'static Self> {
        let first = bytes.start..bytes.start + 1;
        let parent = self.parent.filter(|_| !self.meets_region(first.clone()));
        // The outermost pool also refuses bytes that only run into its region.
        successors(parent, |table| table.parent).filter(move |table| {
            table.meets_region(if table.parent.is_some() { first.clone() } else { bytes.clone() })
                || may_be_in_ddr_buffer(bytes.start)
        })
    }

    /// Borrows the buffer at `bytes` from the pool above that has it, if any. It has to be `expected`, unless
    /// that is 0. No lock is held, since two pools may share one.
    #[inline(never)]
    pub(super) fn borrow(&self, bytes: Range<usize>, expected: vtcm_buffer) -> Result<Option<Pin>> {
        for lender in self.lenders(bytes.clone()) {
            let _guard = lender.guard();
            if let Some(found) = lender.locate_all(bytes.clone())?
                && (expected == 0 || expected == found.entry.handle())
            {
                return Ok(Some(Pin::new(found.entry)));
            }
        }
        if expected == 0 { Ok(None) } else { Err(changed_at(bytes.start)) }
    }

    /// The nearest pool, from this one up, whose region has any of `bytes`.
    pub(super) fn owner_of(&self, bytes: &Range<usize>) -> &Self {
        let mut tables = successors(Some(self), |table| table.parent);
        tables.find(|table| table.meets_region(bytes.clone())).unwrap_or(self)
    }
}

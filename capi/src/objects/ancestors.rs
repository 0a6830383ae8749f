//! Keeps a parent's buffer in place while a sub-pool's transfer or run uses it by address.

use core::iter::successors;
use core::ops::Range;

use super::entry::Loan;
use super::table::Table;
use crate::status::Result;

impl Table {
    /// The pools above this one that may have a buffer at `bytes`. It takes no lock.
    #[inline(always)]
    fn lenders(&self, bytes: Range<usize>) -> impl Iterator<Item = &'static Self> {
        let first = bytes.start..bytes.start + 1;
        let parent = self.parent.filter(|_| !self.meets_region(first.clone()));
        // The outermost pool also refuses bytes that only run into its region.
        successors(parent, |table| table.parent).filter(move |table| {
            table.may_hold(if table.parent.is_some() { first.clone() } else { bytes.clone() })
        })
    }

    /// Whether [`borrow`](Self::borrow) has anything to do.
    #[inline(never)]
    pub(super) fn may_borrow(&self, bytes: Range<usize>) -> bool {
        self.lenders(bytes).next().is_some()
    }

    /// Borrows the buffer at `bytes` from the pool above that has it, if any. No lock is held, since
    /// two pools may share one.
    #[inline(never)]
    pub(super) fn borrow(&self, bytes: Range<usize>) -> Result<Option<Loan>> {
        for lender in self.lenders(bytes.clone()) {
            let _guard = lender.guard();
            if let Some(found) = lender.locate_all(bytes.clone())? {
                return Ok(Some(Loan::new(found.entry)));
            }
        }
        Ok(None)
    }
}

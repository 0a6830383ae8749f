//! Keeps two runs from having their tiles in the same bytes, as threads that copy one struct would.

use core::cell::Cell;
use core::iter::successors;
use core::ops::Range;
use core::ptr::{self, NonNull};

use super::table::{Scratch, Table};
use crate::status::{Failure, Result, VTCM_ERROR_BUSY};

type Link = Cell<Option<NonNull<Scratch>>>;

impl Table {
    /// Calls `run`, unless another run has any of `bytes` for its tiles.
    #[inline(always)]
    pub(crate) fn with_scratch<R>(
        &self,
        bytes: Range<usize>,
        run: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let own = Scratch { bytes, next: Cell::new(None) };
        let table = self.list_scratch(&own)?;
        // It returns, since callbacks do.
        let result = run();
        table.unlist_scratch(&own);
        result
    }

    /// Under the lock.
    fn scratches(&self) -> impl Iterator<Item = &Scratch> {
        // SAFETY: a scratch leaves the list, under the lock, before its frame ends.
        let follow = |link: &Link| link.get().map(|next| unsafe { next.as_ref() });
        successors(follow(&self.first_scratch), move |scratch| follow(&scratch.next))
    }

    /// Lists it with the pool that has its bytes, where every run that could name them looks.
    #[inline(never)]
    fn list_scratch(&self, own: &Scratch) -> Result<&Self> {
        let table = self.owner_of(&own.bytes);
        let (_guard, Range { start, end }) = (table.guard(), own.bytes.clone());
        if table.scratches().any(|other| other.bytes.start.max(start) < other.bytes.end.min(end)) {
            return Err(Failure::Text(VTCM_ERROR_BUSY, "another run has the same scratch"));
        }
        own.next.set(table.first_scratch.replace(Some(own.into())));
        Ok(table)
    }

    #[inline(never)]
    fn unlist_scratch(&self, own: &Scratch) {
        let _guard = self.guard();
        let leads_to_own = |link: &&Link| link.get().is_some_and(|it| ptr::eq(it.as_ptr(), own));
        let link = self.scratches().map(|scratch| &scratch.next).find(leads_to_own);
        link.unwrap_or(&self.first_scratch).set(own.next.get());
    }
}

//! An attention layer's key-value cache: pages of tokens in a window that slides. The newest pages are
//! one buffer in VTCM. When that runs short, the oldest are spilled to DDR, and later come back.

use alloc::collections::VecDeque;
use core::mem;

use vtcm::lease::{Holdings, Roll};
use vtcm::{Buffer, Error, Layout, Pool, Result, Scope};

/// The pages that are spilled at a time.
const SPILLED_TOGETHER: usize = 4;

#[derive(Debug)]
pub struct PagedCache<'pool> {
    /// In DDR, oldest first.
    spilled: VecDeque<Buffer<'pool>>,
    /// In VTCM. Its last page may be partly filled.
    recent: Buffer<'pool>,
    token_len: usize,
    /// The bytes of tokens, in all the pages and in `recent`.
    len: usize,
    recent_len: usize,
    /// The bytes of tokens that must be kept.
    window: usize,
}

impl<'pool> PagedCache<'pool> {
    /// A cache of the last `window` tokens, which are at least a page of them.
    pub fn new(
        pool: &'pool Pool<'_>,
        token_len: usize,
        page_tokens: usize,
        window: usize,
    ) -> Result<Self> {
        let recent = pool.alloc(Layout::segmented(1, page_tokens * token_len)?)?;
        Ok(Self {
            spilled: VecDeque::new(),
            recent,
            token_len,
            len: 0,
            recent_len: 0,
            window: window * token_len,
        })
    }

    pub fn push(&mut self, token: &[u8]) -> Result<()> {
        if self.recent_len == self.recent.capacity() {
            self.with_room(|recent| recent.grow(1))?;
        }
        self.recent.write_at(self.recent_len, token)?;
        (self.len, self.recent_len) = (self.len + token.len(), self.recent_len + token.len());
        let page = self.recent.segment_len();
        if self.len >= self.window + page {
            match self.spilled.front_mut() {
                Some(oldest) if oldest.segment_count() > 1 => oldest.release_front(1)?,
                Some(_) => drop(self.spilled.pop_front()),
                None => self.recent.release_front(1).map(|()| self.recent_len -= page)?,
            }
            self.len -= page;
        }
        Ok(())
    }

    /// Calls `allocate` with the pages in VTCM, and spills some whenever it finds no room.
    pub fn with_room<T>(
        &mut self,
        mut allocate: impl FnMut(&mut Buffer<'pool>) -> Result<T>,
    ) -> Result<T> {
        loop {
            match allocate(&mut self.recent) {
                Err(Error::Exhausted { .. } | Error::Fragmented { .. }) => self.spill()?,
                done => return done,
            }
        }
    }

    fn spill(&mut self) -> Result<()> {
        let newer = self.recent.split_off(SPILLED_TOGETHER)?;
        let mut older = mem::replace(&mut self.recent, newer);
        self.recent_len -= older.capacity();
        // If DDR is full too, they are still pages of the cache.
        let moved = older.move_to(Scope::Ddr);
        self.spilled.push_back(older);
        moved
    }

    /// Brings spilled pages back for as long as they fit, and returns how many came.
    pub fn refill(&mut self) -> Result<usize> {
        let before = self.recent.segment_count();
        while let Some(mut older) = self.spilled.pop_back() {
            if older.move_to(Scope::Vtcm).is_err() {
                self.spilled.push_back(older);
                break;
            }
            let (added, newer) = (older.capacity(), mem::replace(&mut self.recent, older));
            if let Err(refused) = self.recent.join(newer) {
                // With `?`, the newest pages would be freed.
                self.spilled.push_back(mem::replace(&mut self.recent, refused.into_buffer()));
                break;
            }
            self.recent_len += added;
        }
        Ok(self.recent.segment_count() - before)
    }

    /// Shows `visit` each token of the window, oldest first.
    pub fn each_token(&self, mut visit: impl FnMut(&[u8])) -> Result<()> {
        let mut expired = self.len.saturating_sub(self.window);
        let spilled = self.spilled.iter().map(|pages| (pages, pages.capacity()));
        for (pages, len) in spilled.chain([(&self.recent, self.recent_len)]) {
            for piece in pages.view(mem::take(&mut expired)..len)?.pieces()? {
                piece.chunks(self.token_len).for_each(&mut visit);
            }
        }
        Ok(())
    }

    /// The pages in VTCM.
    pub fn recent(&self) -> &Buffer<'pool> {
        &self.recent
    }
}

impl Holdings for PagedCache<'_> {
    fn list(&mut self, roll: &mut Roll<'_>) {
        (&mut self.recent, self.spilled.make_contiguous()).list(roll);
    }
}

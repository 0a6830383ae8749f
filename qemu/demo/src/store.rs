//! Finds each tensor a buffer: an idle one if any is large enough, else a new one.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use vtcm::{Buffer, Error, Layout, Pool, Result};

use crate::SEGMENT;

/// A living tensor's buffer, which may be larger than its `size`.
pub struct Held<'pool> {
    pub buffer: Buffer<'pool>,
    pub size: usize,
}

pub struct Store<'pool> {
    pool: &'pool Pool<'pool>,
    /// By the tensor's index.
    pub live: BTreeMap<usize, Held<'pool>>,
    /// In order of capacity.
    idle: Vec<Buffer<'pool>>,
}

impl<'pool> Store<'pool> {
    pub fn new(pool: &'pool Pool<'pool>) -> Self {
        Self { pool, live: BTreeMap::new(), idle: Vec::new() }
    }

    /// The smallest idle buffer that holds `size` bytes.
    pub fn reuse(&mut self, size: usize) -> Option<Buffer<'pool>> {
        let at = self.idle.partition_point(|buffer| buffer.capacity() < size);
        (at < self.idle.len()).then(|| self.idle.remove(at))
    }

    /// A new buffer, or `None` if it cannot fit beside the living tensors' segments.
    pub fn allocate(&mut self, size: usize) -> Result<Option<Buffer<'pool>>> {
        let layout = Layout::segmented(size.div_ceil(SEGMENT), SEGMENT)?.align_to(SEGMENT)?;
        loop {
            match self.pool.alloc(layout) {
                Err(Error::Exhausted { .. }) if self.give_back()? => {}
                Err(Error::Exhausted { .. }) => return Ok(None),
                result => return result.map(Some),
            }
        }
    }

    pub fn retire(&mut self, buffer: Buffer<'pool>) {
        let at = self.idle.partition_point(|idle| idle.capacity() < buffer.capacity());
        self.idle.insert(at, buffer);
    }

    /// The bytes in the segments that the living tensors need.
    pub fn needed(&self) -> u64 {
        self.live.values().map(|held| held.size.next_multiple_of(SEGMENT) as u64).sum()
    }

    /// Frees an idle buffer, or else an unused tail. Returns whether there was one.
    fn give_back(&mut self) -> Result<bool> {
        if self.idle.pop().is_some() {
            return Ok(true);
        }
        let has_tail = |held: &&mut Held| held.buffer.capacity() - held.size >= SEGMENT;
        let Some(held) = self.live.values_mut().find(has_tail) else { return Ok(false) };
        held.buffer.shrink_to(held.size).map(|()| true)
    }
}

//! The contents of yielded buffers, packed in one block of DDR.
#![expect(unsafe_code)]

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::NonNull;
use core::slice;

use crate::buffer::{Chain, RawSpan, copy_chains};
use crate::error::{Error, Result};
use crate::hook::Access;

/// One buffer's saved bytes. Its first address names it: nothing is placed while VTCM is yielded.
#[derive(Clone, Copy)]
struct Stashed {
    /// 0 in a record that is free.
    buffer: usize,
    /// The address of the copy.
    copy: usize,
    len: usize,
}

/// A heap block: a hash table of records that is at most half full, and then the bytes.
pub(super) struct Stash<'heap> {
    heap: &'heap (dyn GlobalAlloc + Sync),
    block: NonNull<u8>,
    layout: Layout,
    /// The records in the table.
    capacity: usize,
    /// How many more buffers it can take.
    room: usize,
    /// The offset of the first free byte.
    used: usize,
}

impl<'heap> Stash<'heap> {
    /// Room for `buffers` that hold `bytes` in all. Neither number is zero.
    pub(super) fn new(
        heap: &'heap (dyn GlobalAlloc + Sync),
        buffers: usize,
        bytes: usize,
    ) -> Result<Self> {
        let capacity = buffers.max(1).saturating_mul(2);
        let used = capacity.saturating_mul(size_of::<Stashed>());
        let requested = used.saturating_add(bytes);
        let exhausted = Error::HeapExhausted { requested };
        let layout =
            Layout::from_size_align(requested, align_of::<Stashed>()).map_err(|_| exhausted)?;
        // SAFETY: the size is not zero.
        let block = NonNull::new(unsafe { heap.alloc(layout) }).ok_or(exhausted)?;
        // SAFETY: the block starts with room for the table.
        unsafe { block.cast::<Stashed>().write_bytes(0, capacity) };
        Ok(Self { heap, block, layout, capacity, room: buffers, used })
    }

    /// The record of the buffer at `addr`, or else the free one that it would get.
    fn record(&mut self, addr: usize) -> Option<&mut Stashed> {
        // SAFETY: the table is initialised, and only this stash has it.
        let table: &mut [Stashed] =
            unsafe { slice::from_raw_parts_mut(self.block.as_ptr().cast(), self.capacity) };
        let hash = (addr as u32).wrapping_mul(0x9e37_79b9);
        let hash = (hash ^ hash >> 15).wrapping_mul(0x85eb_ca6b);
        let first = (u64::from(hash).wrapping_mul(table.len() as u64) >> 32) as usize;
        let (before, from_first) = table.split_at_mut_checked(first)?;
        from_first.iter_mut().chain(before).find(|it| it.buffer == addr || it.buffer == 0)
    }

    /// Copies the valid bytes of a buffer, unless they do not fit. Returns how many it kept.
    ///
    /// # Safety
    /// `raw` describes a buffer that is borrowed.
    pub(super) unsafe fn save(&mut self, raw: &RawSpan) -> usize {
        let (buffer, len) = (raw.start().addr(), raw.valid());
        if len == 0 || self.room == 0 || len > self.layout.size() - self.used {
            return 0;
        }
        let copy = self.block.as_ptr().expose_provenance() + self.used;
        let Some(record) = self.record(buffer) else { return 0 };
        *record = Stashed { buffer, copy, len };
        raw.announce(Access::Save, 0, len);
        // SAFETY: the block has room for the bytes, and valid bytes are readable.
        unsafe { copy_chains(&Chain::flat(copy, len), &raw.start(), len, false) };
        self.room -= 1;
        self.used += len;
        len
    }

    /// Copies back what was saved of a buffer, which may have shrunk. Returns how many bytes.
    ///
    /// # Safety
    /// `raw` describes a buffer that is borrowed mutably, and whose memory is held.
    pub(super) unsafe fn restore(&mut self, raw: &RawSpan) -> usize {
        let Some(&mut Stashed { copy, len: len @ 1.., .. }) = self.record(raw.start().addr())
        else {
            return 0;
        };
        let len = len.min(raw.len());
        raw.announce(Access::Restore, 0, len);
        // SAFETY: the buffer is held and borrowed mutably, and both sides hold `len` bytes.
        unsafe { copy_chains(&raw.start(), &Chain::flat(copy, len), len, true) };
        raw.announce(Access::Restored, 0, len);
        len
    }
}

impl Drop for Stash<'_> {
    fn drop(&mut self) {
        // SAFETY: the block came from this heap, with this layout.
        unsafe { self.heap.dealloc(self.block.as_ptr(), self.layout) };
    }
}

//! The contents of yielded buffers, packed in one block of DDR.
#![expect(unsafe_code)]

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::NonNull;

use crate::buffer::{Chain, RawSpan, copy_chains};
use crate::error::{Error, Result};
use crate::hook::Access;

/// One buffer's saved bytes. Its first address names it: nothing is placed while VTCM is yielded.
#[derive(Clone, Copy)]
struct Record {
    buffer: usize,
    /// The address of the copy.
    copy: usize,
    len: usize,
}

/// A heap block: room for `capacity` records, of which `count` are written, and then the bytes.
pub(super) struct Stash<'heap> {
    heap: &'heap (dyn GlobalAlloc + Sync),
    block: NonNull<u8>,
    layout: Layout,
    capacity: usize,
    count: usize,
    /// The offset of the first free byte.
    used: usize,
    /// Where the last search ended. Buffers tend to come back in the order that they left.
    hint: usize,
}

impl<'heap> Stash<'heap> {
    /// Room for `buffers` that hold `bytes` in all. Neither number is zero.
    pub(super) fn new(
        heap: &'heap (dyn GlobalAlloc + Sync),
        buffers: usize,
        bytes: usize,
    ) -> Result<Self> {
        let used = buffers.saturating_mul(size_of::<Record>());
        let requested = used.saturating_add(bytes).max(1);
        let exhausted = Error::HeapExhausted { requested };
        let layout =
            Layout::from_size_align(requested, align_of::<Record>()).map_err(|_| exhausted)?;
        // SAFETY: the size is not zero.
        let block = NonNull::new(unsafe { heap.alloc(layout) }).ok_or(exhausted)?;
        Ok(Self { heap, block, layout, capacity: buffers, count: 0, used, hint: 0 })
    }

    /// Copies the valid bytes of a buffer, unless they do not fit. Returns how many it kept.
    ///
    /// # Safety
    /// `raw` describes a buffer that is borrowed.
    pub(super) unsafe fn save(&mut self, raw: &RawSpan) -> usize {
        let len = raw.valid();
        if len == 0 || self.count == self.capacity || len > self.layout.size() - self.used {
            return 0;
        }
        let copy = self.block.as_ptr().expose_provenance() + self.used;
        let record = Record { buffer: raw.start().addr(), copy, len };
        // SAFETY: the block has room for the record and the bytes, and valid bytes are readable.
        unsafe {
            self.block.cast().add(self.count).write(record);
            copy_chains(&Chain::flat(copy, len), &raw.start(), len, false);
        }
        self.count += 1;
        self.used += len;
        len
    }

    /// Copies back what was saved of a buffer, which may have shrunk. Returns how many bytes.
    ///
    /// # Safety
    /// `raw` describes a buffer that is borrowed mutably, and whose memory is held.
    pub(super) unsafe fn restore(&mut self, raw: &RawSpan) -> usize {
        for index in (self.hint..self.count).chain(0..self.hint) {
            // SAFETY: the first `count` records are written, and `hint` is at most `count`.
            let Record { buffer, copy, len } = unsafe { self.block.cast().add(index).read() };
            if buffer == raw.start().addr() {
                let len = len.min(raw.len());
                raw.announce(Access::Restore, 0, len);
                // SAFETY: the buffer is held and borrowed mutably, and both sides hold `len` bytes.
                unsafe { copy_chains(&raw.start(), &Chain::flat(copy, len), len, true) };
                raw.announce(Access::Restored, 0, len);
                self.hint = index + 1;
                return len;
            }
        }
        0
    }
}

impl Drop for Stash<'_> {
    fn drop(&mut self) {
        // SAFETY: the block came from this heap, with this layout.
        unsafe { self.heap.dealloc(self.block.as_ptr(), self.layout) };
    }
}

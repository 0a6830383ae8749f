//! Turning placements into buffers, and back.
#![expect(unsafe_code)]

use super::{Buffer, Home, RawSpan};
use crate::error::{Error, Result};
use crate::layout::{Extent, Layout, Rules, Scope};
use crate::pool::{Lock, Pool, Slot};

impl<L: Lock> Pool<'_, L> {
    /// Allocates a buffer in the pool's region.
    ///
    /// A flat buffer is refused only when no hole can hold it. A segmented one takes one block
    /// if one is free, else several, and is refused only when all the holes together cannot hold
    /// its segments.
    ///
    /// # Errors
    /// [`Error::Exhausted`], [`Error::Fragmented`] or [`Error::OutOfSlots`].
    ///
    /// # Time
    /// Bounded for one block, but for the [search of every hole](Self::set_last_look); linear in the holes
    /// visited when it scatters.
    // Inlined so that the layout's tests fold away, and the buffer is built where it is to stay.
    #[inline(always)]
    pub fn alloc(&self, mut layout: Layout) -> Result<Buffer<'_, L>> {
        let rules = layout.rules();
        layout = self.admit(layout)?;
        let head = self.placement(
            #[inline(always)]
            |placement| placement.place(layout),
        )?;
        let head = match self.probe.hook().and_then(|hook| hook.scattering()) {
            Some(seed) => self.placement(|placement| placement.shuffle(head, &layout, seed)),
            None => head,
        };
        // SAFETY: the chain was just placed for `layout`, in the initialised region.
        let buffer =
            unsafe { self.adopt(Scope::Vtcm, &layout, rules, head.start(), Home::Vtcm(head)) };
        Ok(if layout.is_zeroed() { zeroed(buffer) } else { buffer })
    }

    /// `layout` as the region holds it.
    #[inline(always)]
    pub(super) fn in_region(&self, mut layout: Layout) -> Result<Layout> {
        // Blocks start on granules, so a smaller boundary cannot be met by where they go.
        if layout.boundary().is_some_and(|boundary| boundary < self.granule()) {
            layout = layout.without_boundary()?;
        }
        Ok(layout)
    }

    /// As [`in_region`](Self::in_region), for new memory, which a simulator may refuse.
    #[inline(always)]
    pub(super) fn admit(&self, layout: Layout) -> Result<Layout> {
        let layout = self.in_region(layout)?;
        if self.probe.hook().is_some_and(|hook| hook.refuses(Scope::Vtcm, &layout)) {
            return Err(Error::Exhausted { requested: layout.block_len(), free: 0 });
        }
        Ok(layout)
    }

    /// Allocates a buffer in `scope`. A DDR buffer is one block of the [heap](Self::with_ddr),
    /// always starts zeroed, and shares no cache line.
    ///
    /// # Errors
    /// Those of [`alloc`](Self::alloc) for VTCM; [`Error::NoHeap`] or [`Error::HeapExhausted`]
    /// for DDR.
    #[inline]
    pub fn alloc_in(&self, scope: Scope, layout: Layout) -> Result<Buffer<'_, L>> {
        match scope {
            Scope::Vtcm => self.alloc(layout),
            Scope::Ddr => self.alloc_ddr(layout),
        }
    }

    /// # Safety
    /// `home` is this pool's new, initialised allocation of `layout` at `addr`.
    #[inline(always)]
    pub(super) unsafe fn adopt(
        &self,
        scope: Scope,
        layout: &Layout,
        rules: Rules,
        addr: usize,
        home: Home,
    ) -> Buffer<'_, L> {
        let start = home.chain(addr, layout.capacity(), layout.segment_len(), layout.stride());
        let raw = RawSpan::new(start, layout.capacity(), scope, self.probe).with_rules(rules);
        if let Some(hook) = self.probe.hook() {
            hook.allocated(scope, layout, &mut raw.pieces());
        }
        // SAFETY: `raw` describes the new allocation at `home`.
        unsafe { Buffer::from_parts(raw, home, self) }
    }

    /// # Safety
    /// `raw` and `home` are a buffer of this pool, whose memory is never used again.
    #[inline(always)]
    pub(super) unsafe fn free(&self, raw: &RawSpan, home: Home) {
        if let Some(hook) = self.probe.hook() {
            hook.freed(&mut raw.pieces());
        }
        match home {
            Home::Vtcm(head) => self.placement(|placement| placement.release(head)),
            // SAFETY: the block is this pool's, and is never used again.
            Home::Ddr(block) => unsafe { self.free_ddr(raw.start().addr(), block) },
        }
    }
}

/// Takes the buffer by value, so that only this path needs it in memory.
#[inline(never)]
fn zeroed<L: Lock>(mut buffer: Buffer<'_, L>) -> Buffer<'_, L> {
    let filled = buffer.fill(0);
    debug_assert!(filled.is_ok(), "only a yielded buffer refuses a fill");
    buffer
}

impl<L: Lock> Buffer<'_, L> {
    /// A pool over this buffer's bytes, with the granule and DDR heap of its parent.
    ///
    /// Give each hardware thread its own, and they allocate with no lock.
    ///
    /// ```
    /// # use vtcm::{Layout, Slot};
    /// # let device = vtcm::sim::Device::v68();
    /// # let pool = device.pool();
    /// let mut share = pool.alloc(Layout::flat(1 << 20)?)?;
    /// let mut slots = [Slot::EMPTY; 16];
    /// let own = share.sub_pool(&mut slots)?;
    /// std::thread::scope(|threads| {
    ///     threads.spawn(move || own.alloc(Layout::flat(4096)?)?.fill(0)).join().unwrap()
    /// })?;
    /// # Ok::<(), vtcm::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotContiguous`], or those of [`Pool::new`].
    #[inline(always)]
    pub fn sub_pool<'a>(&'a mut self, slots: &'a mut [Slot]) -> Result<Pool<'a>> {
        self.pool().nested(self.as_mut_slice()?, slots)
    }
}

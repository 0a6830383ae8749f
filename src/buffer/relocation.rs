//! The changes to a buffer that may move its bytes: to another scope, to another length, or any in DDR.
#![expect(unsafe_code)]

use super::{Buffer, RawSpan, View, ViewMut};
use crate::error::{ResizeError, Result};
use crate::hook::Access;
use crate::layout::{Layout, Scope};
use crate::placement::Blocks;
use crate::pool::Lock;

impl<L: Lock> Buffer<'_, L> {
    /// Moves it to `scope`, with its contents and its layout. Lost bytes are not copied, and stay lost.
    ///
    /// The CPU copies. To copy by DMA, [allocate](crate::Pool::alloc_in) the other buffer yourself.
    ///
    /// # Errors
    /// Those of [`Pool::alloc_in`](crate::Pool::alloc_in), or [`Yielded`](crate::Error::Yielded).
    pub fn move_to(&mut self, scope: Scope) -> Result<()> {
        self.check_held()?;
        if scope != self.scope() {
            *self = self.copy_of_segments(scope, 0, self.segment_count())?;
        }
        Ok(())
    }

    /// Makes a flat buffer `len` bytes long, and keeps its leading bytes. New ones are zeroed if its
    /// layout asks for that, and are lost if they follow lost ones.
    ///
    /// In VTCM it keeps its address if it shrinks, or if the hole after it has room. Else it slides into
    /// the hole before it, or failing that moves to a new block. A DDR buffer always moves.
    ///
    /// # Errors
    /// [`ResizeError::NotFlat`], [`Yielded`](crate::Error::Yielded), or those of a [`Layout`] or of
    /// [`Pool::alloc_in`](crate::Pool::alloc_in).
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.check_held()?;
        let (rules, old_len) = (self.raw.rules(), self.capacity());
        if old_len != self.segment_len() {
            return Err(ResizeError::NotFlat { segments: self.segment_count() }.into());
        }
        let layout = rules.layout(1, len)?;
        if len != old_len && !self.resize_in_block(layout)? {
            *self = self.copy_of(self.scope(), layout, 0)?;
        } else if len > old_len && rules.is_zeroed() {
            self.zero_from(old_len);
        }
        Ok(())
    }

    /// Resizes it within its block and the holes on either side, and returns whether there was room.
    fn resize_in_block(&mut self, layout: Layout) -> Result<bool> {
        let Some(blocks) = self.blocks() else { return Ok(false) };
        let (old, valid, len) = (self.raw, self.valid_or_all(), layout.capacity());
        let layout =
            if len > old.len() { self.pool.admit(layout) } else { self.pool.in_region(layout) }?;
        let flat = |len| Blocks { capacity: len, segment_len: len, stride: len, ..blocks };
        let (old_start, mut fits) = (old.start().addr(), true);
        [(self.raw, self.home)] = self.reshape(None, || {
            let reach = self.pool.placement(|placement| {
                if placement.stretch(blocks.head, old_start, &layout) {
                    return len;
                }
                let start = placement.widen(blocks.head, &layout);
                fits = start.is_some();
                start.map_or(old.len(), |start| len.max(old_start + old.len() - start))
            });
            Ok([self.parts(flat(reach), valid)])
        })?;
        let start = self.raw.start().addr();
        if start == old_start {
            return Ok(fits);
        }
        // In steps of the distance, no copy overlaps itself.
        let (distance, mut done) = (old_start - start, 0);
        while let step @ 1.. = distance.min(old.valid() - done) {
            // SAFETY: the widened block has both the old bytes and the new, and is borrowed mutably.
            unsafe {
                copy_as_is(old.flat_at(start + done, step), old.flat_at(old_start + done, step))
            };
            done += step;
        }
        [(self.raw, self.home)] = self.reshape(None, || {
            self.pool.placement(|placement| placement.stretch(blocks.head, start, &layout));
            Ok([self.parts(flat(len), valid)])
        })?;
        Ok(true)
    }

    /// Grows it to hold `len` bytes, by segments if it has had several. Its first `kept` bytes stay, and
    /// the rest are as new.
    #[cold]
    pub(crate) fn reserve(&mut self, len: usize, kept: usize) -> Result<()> {
        self.check_held().and(self.raw.check(0, kept))?;
        let (rules, valid, capacity) = (self.raw.rules(), self.raw.valid(), self.capacity());
        let missing = (len - 1 - capacity).checked_div(self.segment_len()).unwrap_or(0) + 1;
        // Only valid bytes are copied, if it has to move.
        self.raw.set_held(Some(kept));
        let grown = if rules.is_segmented() { self.grow(missing) } else { self.resize(len) };
        self.raw.set_held(Some(if grown.is_ok() { usize::MAX } else { valid }));
        if grown.is_ok() && rules.is_zeroed() {
            // Growing has zeroed the rest.
            self.view_mut(kept..capacity)?.fill(0)?;
        }
        grown
    }

    #[cold]
    pub(super) fn grow_by_copying(&mut self, segments: usize) -> Result<()> {
        *self =
            self.copy_of_segments(Scope::Ddr, 0, self.segment_count().saturating_add(segments))?;
        self.raw = self.raw.with_rules(self.raw.rules().segmented());
        Ok(())
    }

    #[cold]
    pub(super) fn release_by_copying(&mut self, segments: usize) -> Result<()> {
        *self = self.copy_of_segments(Scope::Ddr, segments, self.segment_count() - segments)?;
        Ok(())
    }

    /// Either `back` is all lost, or this is all valid.
    pub(super) fn join_by_copying(&mut self, back: &Self) -> Result<()> {
        let (offset, valid, added) = (self.capacity(), self.raw.valid(), back.raw.valid());
        self.grow_by_copying(back.segment_count())?;
        let (to, from) =
            (self.raw.reshaped(self.raw.seek(offset), added, added), back.raw.part(0, added)?);
        // SAFETY: they are parts of two buffers, and this one is borrowed mutably.
        unsafe { copy_as_is(to, from) };
        self.raw.set_held(Some(valid + added));
        Ok(())
    }

    /// A new buffer of `count` segments, which starts as this one does from segment `first`.
    pub(super) fn copy_of_segments(
        &self,
        scope: Scope,
        first: usize,
        count: usize,
    ) -> Result<Self> {
        self.copy_of(
            scope,
            self.raw.rules().layout(count, self.segment_len())?,
            first * self.segment_len(),
        )
    }

    /// A new buffer of `layout`, which starts with this one's bytes from `offset`, valid or lost.
    fn copy_of(&self, scope: Scope, layout: Layout, offset: usize) -> Result<Self> {
        let mut copy = self.pool.alloc_in(scope, layout)?;
        let len = self.raw.valid().saturating_sub(offset).min(copy.capacity());
        if len != 0 {
            // SAFETY: they are parts of two buffers, and nothing has borrowed the new one.
            unsafe { copy_as_is(copy.raw.part(0, len)?, self.raw.part(offset, len)?) };
        }
        copy.raw = copy.raw.with_rules(self.raw.rules());
        copy.raw.set_held(Some(self.valid_or_all().saturating_sub(offset)));
        Ok(copy)
    }
}

/// Copies bytes that may never have been written, which the simulator would otherwise report.
///
/// # Safety
/// The spans are valid, equally long and apart, and nothing else uses `to`.
unsafe fn copy_as_is(to: RawSpan, from: RawSpan) {
    from.announce(Access::Pad, 0, from.len());
    // SAFETY: both spans are valid and apart, and nothing else uses `to`.
    let copied = unsafe { ViewMut::from_raw(to).copy_from(&View::from_raw(from), from.len()) };
    debug_assert!(copied.is_ok(), "the spans are valid and equally long");
    from.announce(Access::Unpad, 0, from.len());
}

//! Adding, releasing, splitting and joining segments. In VTCM, no byte moves.
#![expect(unsafe_code)]

use core::mem::ManuallyDrop;
use core::{fmt, ptr};

use super::{Buffer, Home, RawSpan, ViewMut};
use crate::error::{Error, ResizeError, Result};
use crate::layout::{Extent, Scope};
use crate::placement::Blocks;
use crate::pool::{Lock, NoLock};

/// A buffer's memory, without its pool.
pub(super) type Parts = (RawSpan, Home);

impl<'pool, L: Lock> Buffer<'pool, L> {
    /// Adds `segments` at the end, placed and zeroed as the buffer's layout asks. A flat buffer is one
    /// segment.
    ///
    /// VTCM segments keep their addresses, and it is refused only when all the holes together cannot
    /// hold the new ones. A DDR buffer moves, with its contents. New bytes that follow lost ones are lost
    /// too.
    ///
    /// ```
    /// # let device = vtcm::sim::Device::v68();
    /// # let pool = device.pool();
    /// let mut window = pool.alloc(vtcm::Layout::segmented(2, 2048)?)?;
    /// window.fill(7)?;
    /// window.grow(1)?;
    /// window.release_front(1)?;
    /// assert_eq!((window.segment_count(), window.segment(0)?[0]), (2, 7));
    /// # Ok::<(), vtcm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Pool::alloc_in`](crate::Pool::alloc_in) or of a [`Layout`](crate::Layout), or
    /// [`Error::Yielded`].
    pub fn grow(&mut self, segments: usize) -> Result<()> {
        self.check_held()?;
        if segments == 0 {
            return Ok(());
        }
        let (rules, capacity) = (self.raw.rules().segmented(), self.capacity());
        let Some(blocks) = self.spaced_blocks()? else { return self.grow_by_copying(segments) };
        let added = self.pool.admit(rules.layout(segments, self.segment_len())?)?;
        let valid = self.valid_or_all();
        let [grown] =
            self.reshape(None, || {
                Ok([self.parts(
                    self.pool.placement(|placement| placement.grow(blocks, &added))?,
                    valid,
                )])
            })?;
        (self.raw, self.home) = (grown.0.with_rules(rules), grown.1);
        if rules.is_zeroed() {
            self.zero_from(capacity);
        }
        Ok(())
    }

    /// Gives back the segments after those that hold the first `len` bytes. One always stays: to give
    /// back part of it, [`resize`](Self::resize) the buffer.
    ///
    /// VTCM segments keep their addresses. A DDR buffer may move, with its contents.
    ///
    /// # Errors
    /// [`Error::OutOfBounds`] if `len` is over the capacity; [`Error::HeapExhausted`] if a DDR
    /// heap can neither shrink nor move the buffer. In VTCM, shrinking takes no slot.
    pub fn shrink_to(&mut self, len: usize) -> Result<()> {
        let (start, capacity, valid) = (self.raw.start(), self.capacity(), self.raw.valid());
        if len > capacity {
            return Err(Error::OutOfBounds { offset: 0, len, capacity });
        }
        let (segment_len, stride) = (start.segment_len(), start.stride());
        let before_last = len.saturating_sub(1).checked_div(segment_len).unwrap_or(0);
        let kept = (before_last + 1) * segment_len;
        if kept == capacity {
            return Ok(());
        }
        [(self.raw, self.home)] = self.reshape(None, || {
            let (addr, home) = match self.home {
                Home::Vtcm(head) => {
                    let blocks = Blocks { head, capacity, segment_len, stride };
                    self.pool.placement(|placement| placement.truncate(blocks, kept));
                    (start.addr(), self.home)
                }
                // SAFETY: the block is this buffer's, which takes the result in its place.
                Home::Ddr(block) => unsafe {
                    self.pool.shrink_ddr(start.addr(), block, before_last * stride + segment_len)
                }?,
            };
            Ok([(
                self.raw.reshaped(home.chain(addr, kept, segment_len, stride), kept, valid),
                home,
            )])
        })?;
        Ok(())
    }

    /// Gives back the first `segments`, as a window that slides. At least one must stay, and the first of
    /// those becomes segment 0.
    ///
    /// VTCM segments keep their addresses, and this takes no slot. A DDR buffer moves, with its contents.
    ///
    /// # Errors
    /// [`ResizeError::EmptyPart`], [`ResizeError::InsideGranule`], [`Error::Yielded`], or
    /// [`Error::HeapExhausted`].
    pub fn release_front(&mut self, segments: usize) -> Result<()> {
        self.check_held()?;
        if segments == 0 {
            return Ok(());
        }
        let len = self.cut_before(segments)?;
        let Some(blocks) = self.blocks() else { return self.release_by_copying(segments) };
        let valid = self.raw.valid().saturating_sub(len);
        [(self.raw, self.home)] = self.reshape(None, || {
            Ok([self.parts(
                self.pool.placement(|placement| placement.release_front(blocks, len))?,
                valid,
            )])
        })?;
        Ok(())
    }

    /// Keeps the segments before segment `at`, and returns the rest as a buffer. Each must get one.
    ///
    /// VTCM segments keep their addresses. DDR ones move, with their contents.
    ///
    /// # Errors
    /// Those of [`release_front`](Self::release_front), or [`Error::OutOfSlots`].
    pub fn split_off(&mut self, at: usize) -> Result<Self> {
        self.check_held()?;
        let (len, valid) = (self.cut_before(at)?, self.raw.valid());
        let Some(blocks) = self.blocks() else {
            let back = self.copy_of_segments(Scope::Ddr, at, self.segment_count() - at)?;
            return self.shrink_to(len).map(|()| back);
        };
        let [front, (raw, home)] = self.reshape(None, || {
            let [front, back] =
                self.pool.placement(|placement| placement.split_off(blocks, len))?;
            Ok([self.parts(front, valid), self.parts(back, valid.saturating_sub(len))])
        })?;
        (self.raw, self.home) = front;
        Ok(Self { raw, home, pool: self.pool })
    }

    /// Puts the segments of `back` after this buffer's. Both must be of one pool and scope, and have one
    /// segment length, alignment and boundary.
    ///
    /// VTCM segments keep their addresses. DDR ones move, with their contents.
    ///
    /// # Errors
    /// An [`Unjoined`], which has `back`, and one of: a [`ResizeError`], [`Error::Yielded`],
    /// [`Error::HeapExhausted`], or [`Error::Lost`] if valid bytes would follow lost ones.
    #[allow(clippy::result_large_err, reason = "it gives the buffer back, and there is no heap")]
    pub fn join(&mut self, back: Self) -> Result<(), Unjoined<'pool, L>> {
        let mut back = ManuallyDrop::new(back);
        let joined = self.take_over(&mut back);
        if joined == Ok(true) {
            return Ok(());
        }
        let buffer = ManuallyDrop::into_inner(back);
        joined.map(drop).map_err(|error| Unjoined { error, buffer })
    }

    /// Returns whether it now has the memory of `back`, and not a copy of it.
    fn take_over(&mut self, back: &mut Self) -> Result<bool> {
        self.check_joinable(back)?;
        let (Some(front), Some(added)) = (self.spaced_blocks()?, back.blocks()) else {
            return self.join_by_copying(back).map(|()| false);
        };
        let valid = self.raw.valid() + back.raw.valid();
        let [(raw, home)] = self.reshape(Some(&back.raw), || {
            Ok([self.parts(self.pool.placement(|placement| placement.join(front, added)), valid)])
        })?;
        (self.raw, self.home) = (raw.with_rules(raw.rules().segmented()), home);
        Ok(true)
    }

    fn check_joinable(&self, back: &Self) -> Result<()> {
        let both = |number: fn(&Self) -> usize| {
            Some((number(self), number(back))).filter(|(front, back)| front != back)
        };
        if !ptr::eq(self.pool, back.pool) || self.scope() != back.scope() {
            return Err(ResizeError::HomesDiffer.into());
        } else if let Some((front, back)) = both(Self::segment_len) {
            return Err(ResizeError::SegmentsDiffer { front, back }.into());
        } else if let Some((front, back)) = both(|buffer| buffer.raw.rules().align()) {
            return Err(ResizeError::AlignmentsDiffer { front, back }.into());
        } else if let Some((front, back)) = both(|buffer| buffer.raw.rules().boundary()) {
            return Err(ResizeError::BoundariesDiffer { front, back }.into());
        }
        self.check_held().and(back.check_held())?;
        if back.raw.valid() == 0 { Ok(()) } else { self.raw.check(0, self.capacity()) }
    }

    #[inline(always)]
    pub(super) fn check_held(&self) -> Result<()> {
        if self.raw.is_yielded() { Err(Error::Yielded) } else { Ok(()) }
    }

    /// How many bytes are valid once it is longer, at most.
    #[inline(always)]
    pub(super) fn valid_or_all(&self) -> usize {
        if self.raw.valid() == self.capacity() { usize::MAX } else { self.raw.valid() }
    }

    /// The bytes before segment `at`, if there are some on each side.
    #[inline(always)]
    fn cut_before(&self, at: usize) -> Result<usize> {
        match at.saturating_mul(self.segment_len()) {
            len if len != 0 && len < self.capacity() => Ok(len),
            _ => Err(ResizeError::EmptyPart { at, segments: self.segment_count() }.into()),
        }
    }

    /// Its blocks, if it is in VTCM.
    #[inline(always)]
    pub(super) fn blocks(&self) -> Option<Blocks<'static>> {
        let (Home::Vtcm(head), start) = (self.home, self.raw.start()) else { return None };
        Some(Blocks {
            head,
            capacity: self.capacity(),
            segment_len: start.segment_len(),
            stride: start.stride(),
        })
    }

    /// As [`blocks`](Self::blocks), with the padding that a lone segment has not needed so far.
    #[inline(always)]
    fn spaced_blocks(&self) -> Result<Option<Blocks<'static>>> {
        match self.blocks() {
            Some(blocks) if blocks.capacity == blocks.segment_len => {
                let pair = self.pool.in_region(self.raw.rules().layout(2, blocks.segment_len)?)?;
                Ok(Some(Blocks { stride: pair.stride(), ..blocks }))
            }
            blocks => Ok(blocks),
        }
    }

    /// A buffer like this one that has `blocks`, and up to `valid` valid bytes.
    #[inline(always)]
    pub(super) fn parts(&self, blocks: Blocks<'static>, valid: usize) -> Parts {
        let Blocks { head, capacity, segment_len, stride } = blocks;
        let home = Home::Vtcm(head);
        (
            self.raw.reshaped(
                home.chain(head.start(), capacity, segment_len, stride),
                capacity,
                valid,
            ),
            home,
        )
    }

    /// Runs `work`, and tells the simulator, if there is one. If it succeeds, its parts must replace
    /// this buffer and the `joined` one.
    #[inline(always)]
    pub(super) fn reshape<const N: usize>(
        &self,
        joined: Option<&RawSpan>,
        work: impl FnOnce() -> Result<[Parts; N]>,
    ) -> Result<[Parts; N]> {
        let Some(hook) = self.raw.hook() else { return work() };
        let (mut work, mut result, mut joined) =
            (Some(work), Err(Error::NoHeap), joined.map(RawSpan::pieces));
        hook.reshape(
            &mut self.raw.pieces(),
            joined.as_mut().map(|pieces| pieces as _),
            &mut |report| {
                result = work.take().map_or(result, |work| work());
                result.iter().flatten().for_each(|(raw, _)| report(&mut raw.pieces()));
            },
        );
        result
    }

    /// Zeroes the bytes from `offset` on, lost or not. The buffer is not yielded.
    #[inline(never)]
    pub(super) fn zero_from(&mut self, offset: usize) {
        let rest = self.raw.reshaped(self.raw.seek(offset), self.capacity() - offset, usize::MAX);
        // SAFETY: they are this buffer's bytes, which are held and borrowed mutably.
        let filled = unsafe { ViewMut::from_raw(rest) }.fill(0);
        debug_assert!(filled.is_ok(), "only a yielded buffer refuses a fill");
    }
}

/// A buffer that [`Buffer::join`] refused, and the reason. Dropping it frees the buffer, and so
/// does `?`: to keep the contents, take [`into_buffer`](Self::into_buffer).
pub struct Unjoined<'pool, L: Lock = NoLock> {
    error: Error,
    buffer: Buffer<'pool, L>,
}

impl<'pool, L: Lock> Unjoined<'pool, L> {
    /// Why it was refused.
    pub fn error(&self) -> Error {
        self.error
    }

    /// The buffer, as it was.
    pub fn into_buffer(self) -> Buffer<'pool, L> {
        self.buffer
    }
}

impl<L: Lock> From<Unjoined<'_, L>> for Error {
    fn from(unjoined: Unjoined<'_, L>) -> Self {
        unjoined.error
    }
}

impl<L: Lock> fmt::Debug for Unjoined<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unjoined")
            .field("error", &self.error)
            .field("buffer", &self.buffer)
            .finish()
    }
}

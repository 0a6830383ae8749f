//! Samples of different sizes in one buffer.

use core::{fmt, iter};

use super::unrolled::{self, ROUND};
use crate::buffer::{Buffer, View, ViewMut};
use crate::error::{Error, Result};
use crate::hook::Access;
use crate::layout::{Layout, Scope};
use crate::pool::{Lock, NoLock, Pool};

/// Samples of different sizes, as views over one buffer that is kept from batch to batch.
///
/// Each sample starts at the first aligned position after the one before it. In a segmented
/// buffer, a sample may span segments.
///
/// ```
/// use vtcm::tensor::Batch;
/// use vtcm::{Layout, Scope};
///
/// # let device = vtcm::sim::Device::v68();
/// # let pool = device.pool();
/// let mut table = [0; 16];
/// let mut batch = Batch::new(&pool, Scope::Vtcm, Layout::flat(4096)?, 128, &mut table)?;
/// batch.resize(&[300, 1000, 50])?;
/// for (mut sample, byte) in batch.samples_mut()?.zip(1..) {
///     sample.fill(byte)?;
/// }
/// assert_eq!(batch.sample(2)?.as_slice()?, [3; 50]);
/// # Ok::<(), vtcm::Error>(())
/// ```
pub struct Batch<'a, L: Lock = NoLock> {
    buffer: Buffer<'a, L>,
    /// The samples' alignment, less one.
    mask: usize,
    /// Where each of the first `len` samples ends. None is over `isize::MAX`.
    ends: &'a mut [usize],
    len: usize,
}

impl<'a, L: Lock> Batch<'a, L> {
    /// Allocates a buffer of `layout` in `scope`, and starts with no samples.
    ///
    /// Every sample's address is aligned to `align`. `table` needs an entry for each sample of the
    /// largest batch; its contents do not matter.
    ///
    /// # Errors
    /// [`Error::NotPowerOfTwo`]; [`Error::SampleAlignment`] if there are several segments and
    /// `align` does not divide their length; those of [`Pool::alloc_in`].
    pub fn new(
        pool: &'a Pool<'_, L>,
        scope: Scope,
        layout: Layout,
        align: usize,
        table: &'a mut [usize],
    ) -> Result<Self> {
        if !align.is_power_of_two() {
            return Err(Error::NotPowerOfTwo { value: align });
        }
        let (mask, segment_len) = (align - 1, layout.segment_len());
        if layout.segment_count() > 1 && segment_len & mask != 0 {
            return Err(Error::SampleAlignment { align, segment_len });
        }
        let layout = layout.align_to(layout.align().max(align))?;
        let batch = Self { buffer: pool.alloc_in(scope, layout)?, mask, ends: table, len: 0 };
        batch.announce_padding();
        Ok(batch)
    }

    /// Makes the batch one sample for each of `sizes`, in bytes.
    ///
    /// Within the buffer's capacity, only the table changes. Beyond it, a segmented buffer
    /// [grows](Buffer::grow) and a flat one is [resized](Buffer::resize), to just what is needed. Either
    /// way the bytes in use keep their positions in the stream, so a sample survives if no size before it
    /// changed. If the buffer may move, resize to no samples first to skip that copy.
    ///
    /// # Errors
    /// [`Error::TableTooSmall`] or [`Error::BatchOverflow`]; when growing, those of
    /// [`Pool::alloc_in`] and of a yielded buffer. The batch is then as it was.
    pub fn resize(&mut self, sizes: &[usize]) -> Result<()> {
        let (samples, mask) = (sizes.len(), self.mask);
        if samples > self.ends.len() {
            return Err(Error::TableTooSmall { needed: samples, entries: self.ends.len() });
        }
        let needed = total(sizes, mask).ok_or(Error::BatchOverflow { samples, align: mask + 1 })?;
        if needed > self.buffer.capacity() {
            self.buffer.reserve(needed, self.used().min(self.buffer.capacity()))?;
        }
        let mut start = 0;
        let mut place = |(end, &size): (&mut usize, &usize)| {
            *end = start + size;
            start += (size + mask) & !mask;
        };
        let ends = self.ends.get_mut(..samples).unwrap_or_default();
        let ((ends, last_ends), (sizes, last_sizes)) =
            (ends.as_chunks_mut::<ROUND>(), sizes.as_chunks::<ROUND>());
        for (ends, sizes) in ends.iter_mut().zip(sizes) {
            ends.iter_mut().zip(sizes).for_each(&mut place);
        }
        last_ends.iter_mut().zip(last_sizes).for_each(place);
        self.len = samples;
        self.announce_padding();
        Ok(())
    }

    /// Tells the simulator, if there is one, which bytes are in no sample.
    #[inline(always)]
    fn announce_padding(&self) {
        let raw = self.buffer.raw();
        if raw.hook().is_some() {
            raw.announce(Access::Pad, 0, raw.len());
            for sample in (0..self.len).filter_map(|index| self.range(index).ok()) {
                raw.announce(Access::Unpad, sample.start, sample.len());
            }
        }
    }

    /// The number of samples.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no samples.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The sample at `index`.
    ///
    /// # Errors
    /// [`Error::NoSuchSample`]; those of a yielded buffer.
    #[inline]
    pub fn sample(&self, index: usize) -> Result<View<'_>> {
        self.buffer.view(self.range(index)?)
    }

    /// The sample at `index`, mutably.
    ///
    /// # Errors
    /// As for [`sample`](Self::sample).
    #[inline]
    pub fn sample_mut(&mut self, index: usize) -> Result<ViewMut<'_>> {
        let range = self.range(index)?;
        self.buffer.view_mut(range)
    }

    /// Each sample in turn.
    ///
    /// # Errors
    /// Only those of a yielded buffer.
    pub fn samples(&self) -> Result<impl Iterator<Item = View<'_>> + Send> {
        let all = self.buffer.view(..self.used())?;
        Ok(split(all, self.ends.get(..self.len).unwrap_or_default(), self.mask, View::split_at))
    }

    /// Each sample in turn, mutably. All can be held at once, and can go to different threads.
    ///
    /// # Errors
    /// Only those of a yielded buffer.
    pub fn samples_mut(&mut self) -> Result<impl Iterator<Item = ViewMut<'_>> + Send> {
        let used = self.used();
        let all = self.buffer.view_mut(..used)?;
        Ok(split(all, self.ends.get(..self.len).unwrap_or_default(), self.mask, ViewMut::split_at))
    }

    /// The buffer under the samples, for its capacity or to move the whole batch at once.
    #[inline]
    pub fn buffer(&self) -> &Buffer<'a, L> {
        &self.buffer
    }

    /// The buffer under the samples, to write the whole batch at once, or to revive it after a yield.
    ///
    /// If it is shrunk, the samples past its end give [`Error::OutOfBounds`] until the next resize.
    #[inline]
    pub fn buffer_mut(&mut self) -> &mut Buffer<'a, L> {
        &mut self.buffer
    }

    fn used(&self) -> usize {
        self.end_before(self.len)
    }

    #[inline]
    fn end_before(&self, index: usize) -> usize {
        self.ends.get(index.wrapping_sub(1)).copied().unwrap_or(0)
    }

    #[inline]
    fn range(&self, index: usize) -> Result<core::ops::Range<usize>> {
        if index >= self.len {
            return Err(Error::NoSuchSample { index, samples: self.len });
        }
        Ok((self.end_before(index) + self.mask) & !self.mask..self.end_before(index + 1))
    }
}

/// Where the last sample ends, if that is at most `isize::MAX`.
#[inline]
fn total(sizes: &[usize], mask: usize) -> Option<usize> {
    let Some((&last, others)) = sizes.split_last() else { return Some(0) };
    // The sum cannot wrap until a size or a partial sum has set the top bit, which `seen` keeps.
    let (mut start, mut seen) = (0usize, last);
    unrolled::for_each(others, |&size| {
        start = start.wrapping_add(size.wrapping_add(mask) & !mask);
        seen |= size | start;
    });
    let end = start.wrapping_add(last);
    ((seen | end) <= isize::MAX as usize).then_some(end)
}

/// Cuts `all`, which reaches to the last of `ends`, into samples.
fn split<V: Send>(
    all: V,
    ends: &[usize],
    mask: usize,
    split_at: impl Fn(V, usize) -> Result<(V, V)> + Send,
) -> impl Iterator<Item = V> + Send {
    let (mut rest, mut position, mut ends) = (Some(all), 0usize, ends.iter());
    iter::from_fn(move || {
        let (&end, padding) = (ends.next()?, position.wrapping_neg() & mask);
        let (_, aligned) = split_at(rest.take()?, padding).ok()?;
        let (sample, after) = split_at(aligned, end - position - padding).ok()?;
        (rest, position) = (Some(after), end);
        Some(sample)
    })
}

impl<L: Lock> fmt::Debug for Batch<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("len", &self.len).field("buffer", &self.buffer).finish()
    }
}

//! The handle that owns a buffer's memory.
#![expect(unsafe_code)]

use core::ops::{Deref, DerefMut};
use core::{alloc, fmt};

use super::{Chain, Link, RawSpan, Span};
use crate::error::{Error, Result};
use crate::hook::Access;
use crate::layout::Extent;
use crate::pool::{Lock, NoLock, Pool};

/// Where a buffer's memory goes back to.
#[derive(Clone, Copy)]
pub(super) enum Home {
    /// The head of its chain in the pool.
    Vtcm(Link),
    /// The layout of its block in the pool's heap.
    Ddr(alloc::Layout),
}

/// One or many equal segments of VTCM or DDR, freed on drop.
///
/// Its bytes form one stream: byte `i` is in segment `i / segment_len`. It dereferences to a
/// [`Span`], which has the copies and views. `L` is its pool's lock; a buffer can go to another
/// thread if its pool can be shared.
///
/// ```
/// # let device = vtcm::sim::Device::v68();
/// # let pool = device.pool();
/// let mut buffer = pool.alloc(vtcm::Layout::segmented(2, 4)?.zeroed())?;
/// buffer.copy_from_slice(&[1, 2, 3, 4, 5, 6])?;
/// assert_eq!(buffer.segment(1)?, [5, 6, 0, 0]);
/// # Ok::<(), vtcm::Error>(())
/// ```
pub struct Buffer<'pool, L: Lock = NoLock> {
    pub(super) raw: RawSpan,
    pub(super) home: Home,
    pub(super) pool: &'pool Pool<'pool, L>,
}

// SAFETY: the bytes act as a `Box<[u8]>`, and the nodes are changed only under the pool's lock.
unsafe impl<L: Lock + Sync> Send for Buffer<'_, L> {}
// SAFETY: as for `Send`.
unsafe impl<L: Lock + Sync> Sync for Buffer<'_, L> {}

impl<'pool, L: Lock> Buffer<'pool, L> {
    /// # Safety
    /// `raw` describes the initialised memory that `pool` has just allocated as `home`.
    #[inline(always)]
    pub(super) unsafe fn from_parts(raw: RawSpan, home: Home, pool: &'pool Pool<'pool, L>) -> Self {
        Self { raw, home, pool }
    }

    #[inline]
    pub(crate) fn pool(&self) -> &'pool Pool<'pool, L> {
        self.pool
    }

    /// See [`RawSpan::set_held`].
    ///
    /// # Safety
    /// Unless `valid` is `None`, the pool holds its memory.
    pub(crate) unsafe fn set_held(&mut self, valid: Option<usize>) {
        self.raw.set_held(valid);
    }

    /// The most bytes that a copy can put in: all the segments, and none of their padding.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.len()
    }

    /// The bytes in each segment.
    #[inline]
    pub fn segment_len(&self) -> usize {
        self.raw.start().segment_len()
    }

    /// The number of segments, which is 1 for a flat buffer.
    #[inline]
    pub fn segment_count(&self) -> usize {
        self.capacity().checked_div(self.segment_len()).unwrap_or(0)
    }

    /// The segment at `index`, in time that is logarithmic in the blocks of a scattered buffer. To visit
    /// them all, [`segments`](Self::segments) is quicker.
    ///
    /// # Errors
    /// [`Error::OutOfBounds`].
    #[inline]
    pub fn segment(&self, index: usize) -> Result<&[u8]> {
        self.view(self.segment_range(index))?.into_slice()
    }

    /// The segment at `index`, mutably.
    ///
    /// # Errors
    /// [`Error::OutOfBounds`].
    #[inline]
    pub fn segment_mut(&mut self, index: usize) -> Result<&mut [u8]> {
        let range = self.segment_range(index);
        self.view_mut(range)?.into_slice()
    }

    #[inline]
    fn segment_range(&self, index: usize) -> core::ops::Range<usize> {
        let len = self.segment_len();
        let start = index.saturating_mul(len).min(usize::MAX - len);
        start..start + len
    }

    /// Each segment in turn.
    ///
    /// # Errors
    /// Only those of a yielded buffer.
    #[inline]
    pub fn segments(&self) -> Result<impl Iterator<Item = &[u8]> + Send> {
        self.slices(self.segment_len())
    }

    /// Each segment in turn, mutably. All can be held at once.
    ///
    /// # Errors
    /// Only those of a yielded buffer.
    #[inline]
    pub fn segments_mut(&mut self) -> Result<impl Iterator<Item = &mut [u8]> + Send> {
        let segment_len = self.segment_len();
        self.slices_mut(segment_len)
    }

    /// Writes each segment's address to `table`, and returns the entries written: TVM's `T**`.
    ///
    /// The pointers stay good until their segments are freed or moved. Use them only while VTCM is not
    /// yielded, and no slice or view of the buffer is live.
    ///
    /// # Errors
    /// [`Error::TableTooSmall`].
    pub fn pointer_table<'t, T>(&mut self, table: &'t mut [*mut T]) -> Result<&'t [*mut T]> {
        let (needed, entries) = (self.segment_count(), table.len());
        let table = table.get_mut(..needed).ok_or(Error::TableTooSmall { needed, entries })?;
        for (entry, segment) in table.iter_mut().zip(self.segments_mut()?) {
            *entry = core::ptr::with_exposed_provenance_mut(segment.as_ptr().addr());
        }
        self.raw.announce(Access::Expose, 0, self.capacity());
        Ok(table)
    }
}

impl Home {
    /// The start of a buffer of `capacity` bytes that lives here, at `addr`.
    #[inline(always)]
    pub(super) fn chain(
        self,
        addr: usize,
        capacity: usize,
        segment_len: usize,
        stride: usize,
    ) -> Chain {
        let (payload, next) = match self {
            // Only a chain of several extents records their payloads.
            Self::Vtcm(head) if head.next().is_some() => (head.payload(), head.next()),
            _ => (capacity, None),
        };
        Chain::new(addr, payload, segment_len, stride, next)
    }
}

impl<L: Lock> Drop for Buffer<'_, L> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this buffer owns `home`, and is never used again.
        unsafe { self.pool.free(&self.raw, self.home) }
    }
}

impl<L: Lock> Deref for Buffer<'_, L> {
    type Target = Span;

    #[inline(always)]
    fn deref(&self) -> &Span {
        // SAFETY: the buffer owns its memory and nodes, and is borrowed.
        unsafe { Span::from_raw(&self.raw) }
    }
}

impl<L: Lock> DerefMut for Buffer<'_, L> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Span {
        // SAFETY: the buffer owns its memory and nodes, and is borrowed mutably.
        unsafe { Span::from_raw_mut(&mut self.raw) }
    }
}

impl<L: Lock> fmt::Debug for Buffer<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer")
            .field("segment_count", &self.segment_count())
            .field("segment_len", &self.segment_len())
            .field("scope", &self.scope())
            .finish()
    }
}

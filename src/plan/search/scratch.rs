//! Tables carved from the caller's words, with access that cannot panic.

use core::ops::Range;

use bytemuck::Pod;

/// No offset, no pin, or no wall.
pub(super) const NONE: usize = usize::MAX;

/// The words that one `T` takes.
pub(super) const fn words<T>() -> usize {
    size_of::<T>() / size_of::<usize>()
}

/// Takes up to `len` records from the front of `scratch`.
pub(super) fn carve<'a, T: Pod>(scratch: &mut &'a mut [usize], len: usize) -> &'a mut [T] {
    let len = len.min(scratch.len() / words::<T>());
    let taken = scratch.split_off_mut(..len * words::<T>()).unwrap_or_default();
    bytemuck::try_cast_slice_mut(taken).unwrap_or_default()
}

/// Indexing for firmware that must link with no panic path. A miss reads as zero, so a slip in
/// the search gives a wrong plan. The checker, which does not use this, then refuses it.
pub(super) trait Table<T: Pod> {
    fn at(&self, index: usize) -> T;
    fn edit(&mut self, index: usize, change: impl FnOnce(&mut T));
    fn part(&self, range: Range<usize>) -> &[T];
    fn part_mut(&mut self, range: Range<usize>) -> &mut [T];

    #[inline(always)]
    fn put(&mut self, index: usize, value: T) {
        self.edit(index, |entry| *entry = value);
    }
}

impl<T: Pod> Table<T> for [T] {
    #[inline(always)]
    fn at(&self, index: usize) -> T {
        self.get(index).copied().unwrap_or(T::zeroed())
    }

    #[inline(always)]
    fn edit(&mut self, index: usize, change: impl FnOnce(&mut T)) {
        if let Some(entry) = self.get_mut(index) {
            change(entry);
        }
    }

    #[inline(always)]
    fn part(&self, range: Range<usize>) -> &[T] {
        self.get(range).unwrap_or_default()
    }

    #[inline(always)]
    fn part_mut(&mut self, range: Range<usize>) -> &mut [T] {
        self.get_mut(range).unwrap_or_default()
    }
}

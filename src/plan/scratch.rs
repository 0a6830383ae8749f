//! Tables carved from the caller's words, with access that cannot panic.

use core::ops::Range;

use bytemuck::Pod;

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

/// Indexing for firmware that must link with no panic path. The planner's indices are in range; a
/// slip would give a wrong plan, which the checker refuses.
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

/// Heapsort. `core`'s sorts recurse and can panic.
pub(super) fn sort_by_key<T: Pod, K: Ord>(entries: &mut [T], key: impl Fn(&T) -> K) {
    let sift_down = |heap: &mut [T], mut at: usize, entry: T| {
        let entry_key = key(&entry);
        loop {
            let left = 2 * at + 1;
            let (child, larger) = match (heap.get(left), heap.get(left + 1)) {
                (Some(first), Some(second)) if key(first) < key(second) => (left + 1, *second),
                (Some(first), _) => (left, *first),
                (None, _) => break,
            };
            if key(&larger) <= entry_key {
                break;
            }
            heap.put(at, larger);
            at = child;
        }
        heap.put(at, entry);
    };
    for at in (0..entries.len() / 2).rev() {
        sift_down(entries, at, entries.at(at));
    }
    for end in (1..entries.len()).rev() {
        let displaced = entries.at(end);
        entries.put(end, entries.at(0));
        sift_down(entries.part_mut(0..end), 0, displaced);
    }
}

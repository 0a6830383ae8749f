//! Heapsort. `core`'s sorts recurse and can panic.

/// Sorts `entries`. It would give `None` on indexing out of range, rather than go on wrongly.
pub(super) fn sort_by_key<T: Copy, K: Ord>(entries: &mut [T], key: impl Fn(&T) -> K) -> Option<()> {
    // Traces often come in order.
    if entries.iter().map(&key).is_sorted() {
        return Some(());
    }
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
            *heap.get_mut(at)? = larger;
            at = child;
        }
        heap.get_mut(at).map(|place| *place = entry)
    };
    for at in (0..entries.len() / 2).rev() {
        sift_down(entries, at, *entries.get(at)?)?;
    }
    for end in (1..entries.len()).rev() {
        let largest = *entries.first()?;
        let displaced = core::mem::replace(entries.get_mut(end)?, largest);
        sift_down(entries.get_mut(..end)?, 0, displaced)?;
    }
    Some(())
}

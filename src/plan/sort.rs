//! Introsort with no recursion. `core`'s sorts recurse and can panic.

/// A part with no more entries than this is not split.
const SHORT: usize = 16;
/// The parts that may wait to be sorted. The shorter of two goes first, so this is enough for a
/// million entries, and heapsort takes any part that finds no room.
const MOST_WAITING: usize = 16;

/// Sorts `entries`. It would give `None` on indexing out of range, rather than go on wrongly.
pub(super) fn sort_by_key<T: Copy, K: Ord>(entries: &mut [T], key: impl Fn(&T) -> K) -> Option<()> {
    let is_sorted = |entries: &[T]| entries.iter().map(&key).is_sorted();
    // Traces often come in order.
    if is_sorted(entries) {
        return Some(());
    }
    let (mut waiting, mut count) = ([(0, 0, 0); MOST_WAITING], 0_usize);
    let (mut start, mut end, mut splits_left) =
        (0, entries.len(), 2 * entries.len().checked_ilog2()?);
    loop {
        let part = entries.get_mut(start..end)?;
        if part.len() <= SHORT {
            insertion_sort(part, &key)?;
        } else if let Some(slot) = waiting.get_mut(count).filter(|_| splits_left > 0) {
            let middle = start + partition(part, &key)?;
            (count, splits_left) = (count + 1, splits_left - 1);
            (*slot, start, end) = if middle - start < end - middle {
                ((middle, end, splits_left), start, middle)
            } else {
                ((start, middle, splits_left), middle, end)
            };
            continue;
        } else {
            heapsort(part, &key)?;
        }
        let Some(last) = count.checked_sub(1) else { break };
        (count, (start, end, splits_left)) = (last, *waiting.get(last)?);
    }
    // The checker's proofs rest on the order, so it is not taken on trust.
    is_sorted(entries).then_some(())
}

/// Hoare's scheme. No key before the returned index is above one from it on.
fn partition<T: Copy, K: Ord>(part: &mut [T], key: &impl Fn(&T) -> K) -> Option<usize> {
    let quartile = |which: usize| part.get(part.len() / 4 * which).map(key);
    let (a, b, c) = (quartile(1)?, quartile(2)?, quartile(3)?);
    let pivot = if a < b { c.max(a).min(b) } else { c.max(b).min(a) };
    let (mut low, mut high) = (0, part.len());
    loop {
        low += part.get(low..)?.iter().position(|entry| key(entry) >= pivot)?;
        high = part.get(..high)?.iter().rposition(|entry| key(entry) <= pivot)?;
        if low >= high {
            return Some(low);
        }
        let [first, second] = part.get_disjoint_mut([low, high]).ok()?;
        core::mem::swap(first, second);
        low += 1;
    }
}

fn insertion_sort<T: Copy, K: Ord>(part: &mut [T], key: &impl Fn(&T) -> K) -> Option<()> {
    for mut at in 1..part.len() {
        let entry = *part.get(at)?;
        let entry_key = key(&entry);
        while let Some(&before) = part.get(at.wrapping_sub(1)).filter(|it| key(it) > entry_key) {
            *part.get_mut(at)? = before;
            at -= 1;
        }
        *part.get_mut(at)? = entry;
    }
    Some(())
}

fn heapsort<T: Copy, K: Ord>(entries: &mut [T], key: &impl Fn(&T) -> K) -> Option<()> {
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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::proptest;

    proptest! {
        #[test]
        fn it_agrees_with_the_standard_sort(drawn in vec(0..1000_u32, 0..600), distinct in 1..1000_u32) {
            let mut expected: std::vec::Vec<_> = drawn.iter().map(|number| number % distinct).collect();
            let (mut sorted, mut by_heap) = (expected.clone(), expected.clone());
            expected.sort_unstable();
            assert!(super::sort_by_key(&mut sorted, |&number| number).is_some());
            assert!(super::heapsort(&mut by_heap, &|&number| number).is_some());
            assert_eq!([&sorted, &by_heap], [&expected; 2]);
        }
    }
}

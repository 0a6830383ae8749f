//! Introsort with no recursion. `core`'s sorts recurse and can panic.

/// A part with no more entries than this is not split.
const SHORT: usize = 16;
/// The parts that may wait to be sorted. The shorter of two goes first, so this is enough for a
/// million entries, and heapsort takes any part that finds no room.
const MOST_WAITING: usize = 16;

/// Sorts `entries`. It would give `None` on indexing out of range, rather than go on wrongly.
///
/// All keys share one copy of the sort for each `T`, at the cost of a call for each comparison.
#[inline(always)]
pub(super) fn sort_by_key<T: Copy, K: Ord>(entries: &mut [T], key: impl Fn(&T) -> K) -> Option<()> {
    sort_by::<T, dyn Fn(&T, &T) -> bool>(entries, &|first, second| key(first) < key(second))
}

/// As [`sort_by_key`], with a copy of its own for each type of `is_less`.
#[inline(never)]
pub(super) fn sort_by<T: Copy, F: Fn(&T, &T) -> bool + ?Sized>(
    entries: &mut [T],
    is_less: &F,
) -> Option<()> {
    let is_sorted = |entries: &[T]| entries.is_sorted_by(|first, second| !is_less(second, first));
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
            insertion_sort(part, is_less)?;
        } else if let Some(slot) = waiting.get_mut(count).filter(|_| splits_left > 0) {
            let middle = start + partition(part, is_less)?;
            (count, splits_left) = (count + 1, splits_left - 1);
            (*slot, start, end) = if middle - start < end - middle {
                ((middle, end, splits_left), start, middle)
            } else {
                ((start, middle, splits_left), middle, end)
            };
            continue;
        } else {
            heapsort(part, is_less)?;
        }
        let Some(last) = count.checked_sub(1) else { break };
        (count, (start, end, splits_left)) = (last, *waiting.get(last)?);
    }
    // The checker's proofs rest on the order, so it is not taken on trust.
    is_sorted(entries).then_some(())
}

/// Hoare's scheme. No entry before the returned index is above one from it on.
fn partition<T: Copy>(part: &mut [T], is_less: impl Fn(&T, &T) -> bool) -> Option<usize> {
    let quartile = |which: usize| part.get(part.len() / 4 * which);
    let (a, b, c) = (quartile(1)?, quartile(2)?, quartile(3)?);
    let (lesser, greater) = if is_less(a, b) { (a, b) } else { (b, a) };
    let pivot = *match c {
        _ if is_less(c, lesser) => lesser,
        _ if is_less(greater, c) => greater,
        _ => c,
    };
    let (mut low, mut high) = (0, part.len());
    loop {
        low += part.get(low..)?.iter().position(|entry| !is_less(entry, &pivot))?;
        high = part.get(..high)?.iter().rposition(|entry| !is_less(&pivot, entry))?;
        if low >= high {
            return Some(low);
        }
        let [first, second] = part.get_disjoint_mut([low, high]).ok()?;
        core::mem::swap(first, second);
        low += 1;
    }
}

fn insertion_sort<T: Copy>(part: &mut [T], is_less: impl Fn(&T, &T) -> bool) -> Option<()> {
    for mut at in 1..part.len() {
        let entry = *part.get(at)?;
        while let Some(&before) = part.get(at.wrapping_sub(1)).filter(|it| is_less(&entry, it)) {
            *part.get_mut(at)? = before;
            at -= 1;
        }
        *part.get_mut(at)? = entry;
    }
    Some(())
}

fn heapsort<T: Copy>(entries: &mut [T], is_less: impl Fn(&T, &T) -> bool) -> Option<()> {
    let (mut unsifted, mut end) = (entries.len() / 2, entries.len());
    while end > 1 {
        // It builds the heap from the bottom up, and then takes the largest out again and again.
        if unsifted > 0 {
            unsifted -= 1;
        } else {
            end -= 1;
            let [largest, last] = entries.get_disjoint_mut([0, end]).ok()?;
            core::mem::swap(largest, last);
        }
        let (heap, mut at) = (entries.get_mut(..end)?, unsifted);
        while let Some(first) = heap.get(2 * at + 1) {
            let is_second = heap.get(2 * at + 2).is_some_and(|second| is_less(first, second));
            let child = 2 * at + 1 + usize::from(is_second);
            let [parent, larger] = heap.get_disjoint_mut([at, child]).ok()?;
            if !is_less(parent, larger) {
                break;
            }
            core::mem::swap(parent, larger);
            at = child;
        }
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
            assert!(super::heapsort(&mut by_heap, |first, second| first < second).is_some());
            assert_eq!([&sorted, &by_heap], [&expected; 2]);
        }
    }
}

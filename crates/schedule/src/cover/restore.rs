//! Takes back the evictions that others have made needless.

use super::Cover;

/// Tries to keep each of the waits in `order`, last first. Returns which stay evicted.
pub fn needless(cover: &Cover, order: &[usize]) -> Vec<bool> {
    let mut evicted = vec![false; cover.waits.len()];
    order.iter().for_each(|&wait| evicted[wait] = true);
    let frees = |wait: usize, overload: usize, evicted: &[bool]| {
        evicted[wait]
            && cover.twin(wait, &cover.overloads[overload]).is_none_or(|twin| evicted[twin])
    };
    let mut slack = Vec::new();
    for (index, overload) in cover.overloads.iter().enumerate() {
        let freed = overload.waits.iter().filter(|&&wait| frees(wait, index, &evicted));
        slack.push(freed.map(|&wait| cover.waits[wait].bytes).sum::<usize>() - overload.excess);
    }
    for &wait in order.iter().rev() {
        let bytes = cover.waits[wait].bytes;
        let helped = cover.waits[wait].overloads.clone().filter(|&at| frees(wait, at, &evicted));
        if helped.clone().all(|at| slack[at] >= bytes) {
            helped.for_each(|at| slack[at] -= bytes);
            evicted[wait] = false;
        }
    }
    evicted
}

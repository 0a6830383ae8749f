//! Loops that stay compact.

use core::ops::Range;

/// `range`, for a loop that is seldom run or that makes a call. The compiler does not unroll it.
#[inline(always)]
pub(crate) fn rolled(range: Range<usize>) -> impl Iterator<Item = usize> {
    let (start, len) = (range.start, range.len());
    indices([len, len.min(1)]).map(move |[i, _]| start + i)
}

/// Each pair of indices below `counts`, with the first the fastest. If the first count is zero,
/// so is the second.
///
/// Around a call, this is a fraction of the code of two loops, which the compiler would unroll.
#[inline(always)]
pub(crate) fn indices(counts: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    let mut next = [0, 0];
    core::iter::from_fn(move || {
        let [inner, outer] = next;
        next = if inner + 1 == counts[0] { [0, outer + 1] } else { [inner + 1, outer] };
        (outer < counts[1]).then_some([inner, outer])
    })
}

/// The start and length of each part of `len`. Each is `part` long, but for a shorter last one.
#[inline(always)]
pub(crate) fn cut(len: usize, part: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut done = 0;
    core::iter::from_fn(move || {
        let (start, taken) = (done, part.min(len - done));
        done += taken;
        (taken != 0).then_some((start, taken))
    })
}

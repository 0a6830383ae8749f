//! Interleaves up to 16 vectors in registers, or takes them apart.

use crate::arch::hvx::intrinsics::{self as hvx, HvxVector};
use crate::arch::hvx::vector::{halves, load, splat, store};

/// Interleaves the vectors in units of `unit` bytes if `ZIP`, and else undoes that.
#[inline(always)]
pub(super) fn shuffled<const N: usize, const ZIP: bool>(
    mut vectors: [HvxVector; N],
    unit: usize,
) -> [HvxVector; N] {
    let control = (unit as i32).wrapping_neg();
    for _ in 0..N.ilog2() {
        let mut before = vectors;
        let (spread, paired) =
            if ZIP { (&mut before, &mut vectors) } else { (&mut vectors, &mut before) };
        let (low, high) = spread.split_at_mut(N / 2);
        for ((a, b), pair) in low.iter_mut().zip(high).zip(paired.as_chunks_mut().0) {
            // SAFETY: the target has HVX.
            unsafe {
                if ZIP {
                    *pair = halves(hvx::q6_w_vshuff_vvr(*b, *a, control));
                } else {
                    [*a, *b] = halves(hvx::q6_w_vdeal_vvr(pair[1], pair[0], control));
                }
            }
        }
    }
    vectors
}

/// Interleaves the vectors at `rows` into those at `zipped` if `ZIP`, and else undoes that. `permute` is
/// applied to each of the latter.
///
/// Spare lanes of a zipped vector are stored before the next one, and a row that is named twice gets
/// the first of its two vectors.
///
/// # Safety
/// The source vectors are readable and the others writable, and aligned where that is stated.
#[inline(always)]
pub(super) unsafe fn group<
    const N: usize,
    const ZIP: bool,
    const ROWS_ALIGNED: bool,
    const ALIGNED: bool,
>(
    rows: [usize; N],
    zipped: [usize; N],
    unit: usize,
    permute: impl Fn(HvxVector) -> HvxVector,
) {
    let mut vectors = [splat(0); N];
    // SAFETY: the caller vouches for each vector.
    unsafe {
        if ZIP {
            vectors.iter_mut().zip(&rows).for_each(|(to, &from)| *to = load::<ROWS_ALIGNED>(from));
            for (&to, &vector) in zipped.iter().zip(&shuffled::<N, true>(vectors, unit)) {
                store::<ALIGNED>(to, permute(vector));
            }
        } else {
            for (to, &from) in vectors.iter_mut().zip(&zipped) {
                *to = permute(load::<ALIGNED>(from));
            }
            for (&to, &vector) in rows.iter().zip(&shuffled::<N, false>(vectors, unit)).rev() {
                store::<ROWS_ALIGNED>(to, vector);
            }
        }
    }
}

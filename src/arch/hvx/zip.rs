//! Interleaves up to 16 vectors in registers, or takes them apart: the step of every transpose.

use core::arch::hexagon::v128::{self as hvx, HvxVector};

use super::vector::{halves, load, rounds, splat, store};

/// Groups of vectors in memory.
#[derive(Clone, Copy)]
pub(super) struct Groups {
    pub(super) addr: usize,
    /// The distance between two vectors of a group, which may wrap.
    pub(super) step: usize,
    /// The distance between the starts of two groups.
    pub(super) pitch: usize,
}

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

/// Applies [`shuffled`] to `count` groups of `ways` vectors, which is 2, 4, 8 or 16.
///
/// # Safety
/// The source is readable, and aligned if `FROM_ALIGNED`. The destination is writable, and aligned
/// if `TO_ALIGNED`. No group is stored over a later one's source.
#[inline(always)]
pub(super) unsafe fn shuffle<const ZIP: bool, const TO_ALIGNED: bool, const FROM_ALIGNED: bool>(
    dst: Groups,
    src: Groups,
    ways: usize,
    unit: usize,
    count: usize,
) {
    debug_assert!(matches!(ways, 2 | 4 | 8 | 16));
    let kernel = match ways {
        2 => groups::<2, ZIP, TO_ALIGNED, FROM_ALIGNED>,
        4 => groups::<4, ZIP, TO_ALIGNED, FROM_ALIGNED>,
        8 => groups::<8, ZIP, TO_ALIGNED, FROM_ALIGNED>,
        _ => groups::<16, ZIP, TO_ALIGNED, FROM_ALIGNED>,
    };
    // SAFETY: the same conditions.
    unsafe { kernel(&dst, &src, unit, count) }
}

/// # Safety
/// As for [`shuffle`].
#[inline(never)]
unsafe fn groups<const N: usize, const ZIP: bool, const TO: bool, const FROM: bool>(
    dst: &Groups,
    src: &Groups,
    unit: usize,
    count: usize,
) {
    // SAFETY: the same conditions.
    unsafe { shuffle_inline::<N, ZIP, TO, FROM>(dst, src, unit, count) }
}

/// [`shuffle`] for a caller that knows `N`, the number of ways.
///
/// # Safety
/// As for that.
#[inline(always)]
pub(super) unsafe fn shuffle_inline<
    const N: usize,
    const ZIP: bool,
    const TO: bool,
    const FROM: bool,
>(
    dst: &Groups,
    src: &Groups,
    unit: usize,
    count: usize,
) {
    for group in rounds(count) {
        let (to, from) = (dst.addr + group * dst.pitch, src.addr + group * src.pitch);
        let mut vectors = [splat(0); N];
        for (i, vector) in vectors.iter_mut().enumerate() {
            // SAFETY: the group is readable, and aligned as stated.
            *vector = unsafe { load::<FROM>(from.wrapping_add(i * src.step)) };
        }
        for (i, &vector) in shuffled::<N, ZIP>(vectors, unit).iter().enumerate() {
            // SAFETY: the group is writable, and aligned as stated.
            unsafe { store::<TO>(to.wrapping_add(i * dst.step), vector) };
        }
    }
}

//! Interleaves a few long rows into adjacent short ones, or back, with no stage: planes of colour
//! to pixels, for example.

use core::arch::hexagon::v128 as hvx;
use core::array;

use super::vector::{load, rounds, store};
use super::zip::shuffled;
use super::{VECTOR, route};
use crate::rows::Rows;

/// The most long rows that [`interleave`] takes.
pub(super) const MAX_ROWS: usize = 8;

/// Moves the leading `vectors` of each of the `few` rows of `long` to `short` if `ZIP`, and else
/// back. Elements have `size` bytes, and `few` is 2 to [`MAX_ROWS`].
///
/// # Safety
/// The source is readable, the destination is writable, and they are disjoint. That holds for a
/// vector more after `short`, unless `few` is a power of two. If `ZIP`, that vector is spoilt.
#[inline(always)]
pub(super) unsafe fn interleave<const ZIP: bool>(
    long: Rows,
    short: usize,
    size: usize,
    few: usize,
    vectors: usize,
) {
    debug_assert!((2..=MAX_ROWS).contains(&few));
    let kernel = match few {
        2 => padded::<2, ZIP>,
        3 | 4 => padded::<4, ZIP>,
        _ => padded::<8, ZIP>,
    };
    // SAFETY: the same conditions, and `few` is at most `N`.
    unsafe { kernel(long, short, size, few, vectors) }
}

/// Works on `N` rows, of which those past `few` repeat the last. One permutation of each vector of
/// short rows drops them, or makes room for them.
///
/// # Safety
/// As for [`interleave`]; `few` is at most `N`.
#[inline(never)]
unsafe fn padded<const N: usize, const ZIP: bool>(
    long: Rows,
    mut short: usize,
    size: usize,
    few: usize,
    vectors: usize,
) {
    let (len, pitch) = (few * size, N * size);
    let control = match (N, ZIP) {
        (2, _) => None,
        (_, true) => Some(route::closing(len, pitch, VECTOR >> pitch.trailing_zeros())),
        (_, false) => Some(route::opening(len, pitch, 0)[0]),
    };
    let rows: [usize; N] = array::from_fn(|row| long.addr + row.min(few - 1) * long.pitch);
    let step = few * (VECTOR / N);
    for offset in rounds(vectors).map(|vector| vector * VECTOR) {
        // SAFETY: each access is of a vector of a long row, or starts among the short rows. Spare
        // lanes and repeated rows are stored before the bytes that belong there.
        unsafe {
            if ZIP {
                for vector in shuffled::<N, true>(rows.map(|row| load::<false>(row + offset)), size)
                {
                    store::<false>(
                        short,
                        control.map_or(vector, |by| hvx::q6_v_vrdelta_vv(vector, by)),
                    );
                    short += step;
                }
            } else {
                let opened = array::from_fn(|i| {
                    let vector = load::<false>(short + i * step);
                    control.map_or(vector, |by| hvx::q6_v_vdelta_vv(vector, by))
                });
                for (row, &vector) in rows.iter().zip(&shuffled::<N, false>(opened, size)).rev() {
                    store::<false>(row + offset, vector);
                }
                short += N * step;
            }
        }
    }
}

//! Transposes between a few long rows and many short ones: planes of colour and pixels, for example.
//!
//! The long rows are padded to a power of two by repeating the last, and interleaved a vector of
//! each at a time. One permutation of each vector of short rows drops the padding, or makes room
//! for it.

use core::array;

use super::passes::{WAYS, load_half_rows, load_rows, store_half_rows, store_rows};
use super::zip::group;
use crate::arch::hvx::butterfly::{self, quotient};
use crate::arch::hvx::intrinsics::{self as hvx, HvxVector};
use crate::arch::hvx::prefetch::{WINDOW, fetch, fetch_rows};
use crate::arch::hvx::vector::{load, rounds, splat, store};
use crate::arch::{VECTOR, Workspace, copy, copy_or_place, copy_rows};
use crate::rows::Rows;

/// The most long rows that registers hold. More take two passes through the workspace.
pub(super) const MOST_IN_ONE_PASS: usize = 16;

/// A transpose between the `few` rows of `long` and the `many` rows of `short`.
pub(super) struct Strip {
    pub(super) long: Rows,
    pub(super) short: Rows,
    pub(super) few: usize,
    pub(super) many: usize,
    /// The bytes in an element.
    pub(super) size: usize,
}

/// What a kernel needs besides its addresses.
struct Plan {
    /// The address of the permutation.
    control: usize,
    few: usize,
    size: usize,
    /// The bytes from one vector of short rows to the next.
    step: usize,
    /// The eighths of each long vector that matter.
    eighths: usize,
    /// Holds a vector of each long row, between two passes.
    stage: usize,
}

/// Moves some vectors of each long row, given as `(plan, long, short, vectors)`.
///
/// # Safety
/// The source is readable and the destination is writable, up to a vector from the start of the
/// last vector of short rows. The two are disjoint, unless there is only one vector of each long row.
type Kernel = unsafe fn(&Plan, Rows, usize, usize);

impl Strip {
    /// Moves elements to the short rows if `ZIP`, and else to the long ones. It returns how many
    /// short rows it moved, which is all if the workspace is large enough.
    ///
    /// # Safety
    /// As for [`transpose`](super::transpose()); `few` is at least 2. A short row is at most half a
    /// vector. Unless `ZIP`, so is their pitch, which is whole elements and no less than a row.
    #[inline(always)]
    pub(super) unsafe fn run<const ZIP: bool>(
        &self,
        mut workspace: Workspace,
        cached: bool,
    ) -> usize {
        let Self { long, short, few, many, size } = *self;
        let (log2, len) = (size.trailing_zeros(), few * size);
        // Gaps in a source are taken apart like elements, and then dropped.
        let pitch = if ZIP { len } else { short.pitch };
        let padded_log2 = usize::BITS - (pitch - 1).leading_zeros();
        let (padded, per_vector, side) = (1 << padded_log2, VECTOR >> padded_log2, VECTOR >> log2);
        // The bytes in a vector of each long row, padding included.
        let (round, round_log2) = (side << padded_log2, VECTOR.ilog2() + padded_log2 - log2);
        let has_two_passes = round > MOST_IN_ONE_PASS * VECTOR;
        if has_two_passes && workspace.len <= 2 * round {
            return 0;
        }
        let (control, stage) =
            (workspace.take(VECTOR), workspace.take(if has_two_passes { round } else { 0 }));
        let permutation = match (pitch == padded, ZIP) {
            (true, _) => splat(0),
            (false, true) => butterfly::closing(pitch, padded, per_vector),
            (false, false) => butterfly::opening(pitch, padded, 0),
        };
        // SAFETY: this is a vector of the workspace.
        unsafe { store::<true>(control, permutation) };
        let eighths = (many * size).div_ceil(VECTOR / WAYS).min(WAYS);
        let plan = &Plan { control, few, size, step: per_vector * pitch, eighths, stage };
        let kernel: Kernel = match padded_log2 - log2 {
            1 => one_pass::<2, ZIP>,
            2 => one_pass::<4, ZIP>,
            3 => one_pass::<8, ZIP>,
            4 => one_pass::<16, ZIP>,
            5 => two_passes::<4, ZIP>,
            _ => two_passes::<8, ZIP>,
        };

        // The last access to the short rows passes their end, so it must be made in the stage.
        let reach = VECTOR - plan.step + pitch - len;
        let is_close = (many & (side - 1)) * pitch < reach;
        let whole = (many >> side.trailing_zeros()).saturating_sub(is_close.into());
        let mut left = if short.pitch == pitch { whole } else { 0 };
        let window = if cached { quotient(WINDOW / VECTOR, pitch >> log2) } else { usize::MAX };
        let (mut done, mut next) = (left * side, (long, short.addr));
        while left != 0 {
            let ((long, short), vectors) = (next, left.min(window));
            next = (long.after(vectors * VECTOR), short + vectors * side * pitch);
            left -= vectors;
            // SAFETY: the vectors are within both sides, and so is `next` if any is left. What they
            // spoil is written later.
            unsafe {
                match (left, ZIP) {
                    (0, _) => {}
                    (_, true) => fetch_rows(next.0, vectors * VECTOR, few),
                    (_, false) => fetch(next.1, WINDOW),
                }
                kernel(plan, long, short, vectors);
            }
        }

        let most = workspace.len.min(WINDOW) >> round_log2;
        let edge = Rows { addr: workspace.take(most * round), pitch };
        while done != many && most != 0 {
            let vectors = ((many - done) >> side.trailing_zeros()).max(1).min(most);
            // The last vector of each long row overlaps the one before it, if there is one.
            let count = many.min(vectors * side);
            done = done.min(many - count);
            let long = long.after(done * size);
            let short = short.after(done * short.pitch);
            let (is_whole, mut staged) = (count >= side, Rows { pitch: VECTOR, ..edge });
            // SAFETY: the rows are the caller's, and the edge of the workspace holds either form
            // of them. It holds both only if they are less than a vector of each long row.
            unsafe {
                if !ZIP {
                    copy(edge.addr, short.addr, (count - 1) * pitch + len, false);
                } else if !is_whole && long.pitch <= VECTOR {
                    staged.pitch = long.pitch;
                    copy(edge.addr, long.addr, (few - 1) * long.pitch + count * size, false);
                } else if !is_whole {
                    copy_rows(staged, long, count * size, few, false);
                }
                kernel(plan, if is_whole { long } else { staged }, edge.addr, vectors);
                if ZIP && short.pitch == len {
                    copy(short.addr, edge.addr, count * len, false);
                } else if ZIP {
                    copy_or_place(short, edge, [len, count], false, workspace);
                } else if !is_whole {
                    copy_rows(long, staged, count * size, few, false);
                }
            }
            done += count;
        }
        done
    }
}

#[inline(always)]
fn permuted<const ZIP: bool>(vector: HvxVector, control: HvxVector) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe {
        if ZIP {
            hvx::q6_v_vrdelta_vv(vector, control)
        } else {
            hvx::q6_v_vdelta_vv(vector, control)
        }
    }
}

/// # Safety
/// As for [`Kernel`]; the long rows are padded to `N`.
#[inline(never)]
unsafe fn one_pass<const N: usize, const ZIP: bool>(
    plan: &Plan,
    long: Rows,
    short: usize,
    vectors: usize,
) {
    let Plan { control, few, size, step, .. } = *plan;
    // SAFETY: the plan has its permutation there.
    let control = unsafe { load::<true>(control) };
    let rows: [usize; N] = array::from_fn(|row| long.addr + row.min(few - 1) * long.pitch);
    for vector in rounds(vectors) {
        let short = array::from_fn(|i| short + (vector * N + i) * step);
        // Two rows have no padding.
        let permute = |vector| if N == 2 { vector } else { permuted::<ZIP>(vector, control) };
        // SAFETY: these are the caller's vectors.
        unsafe {
            group::<N, ZIP, false, false>(
                rows.map(|row| row + vector * VECTOR),
                short,
                size,
                permute,
            )
        };
    }
}

/// One pass interleaves [`WAYS`] long rows at a time. The other interleaves `N` of those results.
///
/// # Safety
/// As for [`Kernel`]; the long rows are padded to `N` times [`WAYS`].
#[inline(never)]
unsafe fn two_passes<const N: usize, const ZIP: bool>(
    plan: &Plan,
    mut long: Rows,
    mut short: usize,
    vectors: usize,
) {
    let Plan { control, few, size, step, eighths, stage, .. } = *plan;
    let pass = match (ZIP, 2 * eighths > WAYS) {
        (true, true) => load_rows,
        (true, false) => load_half_rows,
        (false, true) => store_rows,
        (false, false) => store_half_rows,
    };
    for _ in rounds(vectors) {
        // SAFETY: these are the caller's vectors, and the stage holds `N` times `WAYS` of them.
        unsafe {
            if ZIP {
                pass(long.addr, long.pitch, few, stage, size);
            }
            let control = load::<true>(control);
            for eighth in rounds(eighths) {
                let staged = array::from_fn(|i| stage + (i * WAYS + eighth) * VECTOR);
                let short = array::from_fn(|i| short + (eighth * N + i) * step);
                let permute = |vector| permuted::<ZIP>(vector, control);
                group::<N, ZIP, true, false>(staged, short, WAYS * size, permute);
            }
            if !ZIP {
                pass(long.addr, long.pitch, few, stage, size);
            }
        }
        (long.addr, short) = (long.addr + VECTOR, short + N * WAYS * step);
    }
}

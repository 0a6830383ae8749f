//! Pixels of any depth, a vector of each at a time. That holds the channels of `N` croutons, so `N`
//! loads and a transpose give `N` stores, in either direction.

use core::array;

use super::ROW;
use super::zip::shuffled;
use crate::arch::hvx::intrinsics::HvxVector;
use crate::arch::hvx::vector::{Tail, leading, load, rounds, select, splat, spread, store};
use crate::arch::{CROUTON_ROWS, Strip, VECTOR, Workspace, copy_rows, cut, rolled};
use crate::rows::Rows;

/// Turns pixels into crouton vectors if `PACK`, and else back.
#[inline(always)]
fn transposed<const N: usize, const PACK: bool>(vectors: [HvxVector; N]) -> [HvxVector; N] {
    shuffled::<N, PACK>(vectors, if N == 4 { VECTOR / 4 } else { 2 })
}

/// # Safety
/// As for [`move_strip`](super::move_strip); the strip is plain.
#[inline(never)]
pub(super) unsafe fn plain<const N: usize, const PACK: bool>(strip: &Strip<'_>) {
    let Strip { depth, row_pitch, pixel_stride, .. } = *strip;
    let (mut corner, mut start) = (strip.pixels, 0);
    for &croutons in strip.croutons.as_chunks::<N>().0 {
        for y in 0..CROUTON_ROWS {
            for half in 0..2 {
                let first = corner + start + y * row_pitch + half * N * pixel_stride;
                let pixels: [usize; N] = array::from_fn(|x| first + x * pixel_stride);
                let packed = croutons.map(|crouton| crouton + y * ROW + half * VECTOR);
                let (to, from) = if PACK { (packed, pixels) } else { (pixels, packed) };
                // SAFETY: each is an aligned vector of a pixel or of a crouton.
                unsafe {
                    let vectors = transposed::<N, PACK>(from.map(|addr| load::<true>(addr)));
                    to.into_iter()
                        .zip(vectors)
                        .for_each(|(addr, vector)| store::<true>(addr, vector));
                }
            }
        }
        start += VECTOR;
        if start == depth {
            (corner, start) = (corner.wrapping_add(2 * N * pixel_stride), 0);
        }
    }
}

/// One vector's depth of a group of pixels.
struct Group<const N: usize> {
    /// From the start of a row of the strip to the first pixel's bytes.
    offset: usize,
    /// The pixels that exist, which may be none, and the bytes of each.
    count: usize,
    len: usize,
    /// The group's vector in the first row of each crouton.
    croutons: [usize; N],
}

/// Visits the groups from left to right, and the deepest vector of each first. A group's first
/// crouton stands in for those that the depth does not reach.
#[inline(always)]
fn each_group<const N: usize>(strip: &Strip<'_>, mut visit: impl FnMut(Group<N>)) {
    let (deep, mut rest, mut column) = (strip.deep(), strip.croutons, 0);
    while let (Some((tile, later)), true) = (rest.split_at_checked(deep), column < strip.columns) {
        for half in 0..2 {
            let count = strip.columns.saturating_sub(column).min(N);
            for slice in (0..deep.div_ceil(N)).rev() {
                let first = tile.get(slice * N).copied().unwrap_or(0);
                let crouton = |i| tile.get(slice * N + i).copied().unwrap_or(first) + half * VECTOR;
                visit(Group {
                    offset: column.wrapping_mul(strip.pixel_stride).wrapping_add(slice * VECTOR),
                    count,
                    len: (strip.depth - slice * VECTOR).min(VECTOR),
                    croutons: array::from_fn(crouton),
                });
            }
            column += N;
        }
        rest = later;
    }
}

/// # Safety
/// As for [`move_strip`](super::move_strip), whose workspace is at `stage`.
#[inline(never)]
pub(super) unsafe fn pack<const N: usize>(strip: &Strip<'_>, stage: usize) {
    let Strip { rows, height, row_pitch, pixel_stride, pixels, .. } = *strip;
    // SAFETY: the extent is readable, and the stage holds its tail.
    let tail = unsafe { Tail::new(stage, pixels..pixels + strip.extent()) };
    let padding = spread(strip.padding);
    // SAFETY: a load ends within the extent or is from its tail, and a store is within a crouton.
    each_group::<N>(
        strip,
        #[inline(always)]
        |Group { offset, count, len, croutons }| unsafe {
            let rows = if count == 0 { 0 } else { rows };
            // A pixel that does not exist loads the last one that does, and keeps none of it.
            let places: [usize; N] = array::from_fn(|x| x.min(count.max(1) - 1) * pixel_stride);
            let masks: [_; N] = array::from_fn(|x| if x < count { leading(len) } else { splat(0) });
            for y in rounds(rows) {
                let row = pixels + offset + y * row_pitch;
                let mut vectors = masks;
                for (vector, place) in vectors.iter_mut().zip(places) {
                    *vector = select(*vector, load::<false>(tail.redirect(row + place)), padding);
                }
                // The first crouton is written last, as it may be named again.
                for (&vector, crouton) in transposed::<N, true>(vectors).iter().zip(&croutons).rev()
                {
                    store::<true>(crouton + y * ROW, vector);
                }
            }
            for y in rolled(rows..height) {
                croutons.iter().for_each(|crouton| store::<true>(crouton + y * ROW, padding));
            }
        },
    );
}

/// Where pixels are adjacent, the spare lanes of a store land on bytes to its right that are
/// written later. Any other pixel that is less than a vector goes through the workspace.
///
/// # Safety
/// As for [`move_strip`](super::move_strip).
#[inline(never)]
pub(super) unsafe fn unpack<const N: usize>(strip: &Strip<'_>, workspace: Workspace) {
    let Strip { rows, depth, row_pitch, pixel_stride, pixels, .. } = *strip;
    let row_extent = strip.row_extent();
    // SAFETY: a load is within a crouton or the workspace. A store is to the workspace, or to pixels
    // of the strip that are its own or are still to be written.
    each_group::<N>(
        strip,
        #[inline(always)]
        |Group { offset, count, len, croutons }| unsafe {
            let is_direct = |x: usize| {
                let may_spill =
                    depth == pixel_stride && offset + x * pixel_stride + VECTOR <= row_extent;
                len == VECTOR || may_spill
            };
            let place = |x: usize| pixels + offset + x * pixel_stride;
            let move_rows = |first: usize, rows: usize, mut to: [Rows; N]| {
                for y in rounds(rows) {
                    let vectors = croutons.map(|at| load::<true>(at + (first + y) * ROW));
                    for (vector, to) in transposed::<N, false>(vectors).into_iter().zip(&mut to) {
                        store::<false>(to.addr, vector);
                        to.addr = to.addr.wrapping_add(to.pitch);
                    }
                }
            };
            if count == N && is_direct(N - 1) {
                return move_rows(
                    0,
                    rows,
                    array::from_fn(|x| Rows { addr: place(x), pitch: row_pitch }),
                );
            }
            let mut direct = count;
            while direct != 0 && !is_direct(direct - 1) {
                direct -= 1;
            }
            for (first, rows) in
                cut(if count == 0 { 0 } else { rows }, workspace.len / (N * VECTOR))
            {
                let place =
                    |x: usize| Rows { addr: place(x) + first * row_pitch, pitch: row_pitch };
                let staged =
                    |x: usize| Rows { addr: workspace.addr + x * VECTOR, pitch: N * VECTOR };
                move_rows(
                    first,
                    rows,
                    array::from_fn(|x| if x < direct { place(x) } else { staged(x) }),
                );
                rolled(direct..count)
                    .for_each(|x| copy_rows(place(x), staged(x), len, rows, false));
            }
        },
    );
}

//! Pixels of any depth, a vector of each at a time. That holds the channels of `N` croutons, so `N`
//! loads and a transpose give `N` stores, in either direction.

use core::array;

use super::ROW;
use super::zip::shuffled;
use crate::arch::hvx::intrinsics::HvxVector;
use crate::arch::hvx::vector::{leading, load, rounds, select, splat, spread, store};
use crate::arch::hvx::{VECTOR, copy_rows};
use crate::arch::{CROUTON, CROUTON_ROWS, FillPattern, Stage, Strip, rolled};
use crate::rows::Rows;

/// A vector for each pixel of a group, row after row.
const GROUP: usize = CROUTON_ROWS * 4 * VECTOR;

/// Turns pixels into crouton vectors if `PACK`, and else back.
#[inline(always)]
fn transposed<const N: usize, const PACK: bool>(vectors: [HvxVector; N]) -> [HvxVector; N] {
    shuffled::<N, PACK>(vectors, if N == 4 { VECTOR / 4 } else { 2 })
}

/// # Safety
/// As for [`pack_strip`](super::pack_strip) if `PACK`, and else for unpacking; the strip is plain.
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

/// Visits the groups from left to right, and the deepest vector of each first. `spare` stands in
/// for a crouton that the depth does not reach.
#[inline(always)]
fn each_group<const N: usize>(strip: &Strip<'_>, spare: usize, mut visit: impl FnMut(Group<N>)) {
    let (deep, mut rest, mut column) = (strip.deep(), strip.croutons, 0);
    while let (Some((tile, later)), true) = (rest.split_at_checked(deep), column < strip.columns) {
        for half in 0..2 {
            let count = strip.columns.saturating_sub(column).min(N);
            for slice in (0..deep.div_ceil(N)).rev() {
                let crouton = |i| tile.get(slice * N + i).copied().unwrap_or(spare) + half * VECTOR;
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
/// As for [`pack_strip`](super::pack_strip).
#[inline(never)]
pub(super) unsafe fn pack<const N: usize>(strip: &Strip<'_>, padding: FillPattern) {
    let Strip { rows, row_pitch, pixel_stride, pixels, .. } = *strip;
    let (mut stage, padding) = (Stage::<{ CROUTON + VECTOR }>::new(), spread(padding));
    let (spare, extent) = (stage.addr(), strip.extent());
    // SAFETY: a load ends within the extent or is from the stage, and a store is within a crouton.
    each_group::<N>(
        strip,
        spare,
        #[inline(always)]
        |Group { offset, count, len, croutons }| unsafe {
            let rows = if count == 0 { 0 } else { rows };
            // A pixel that does not exist loads the last one that does, and keeps none of it.
            let places: [usize; N] = array::from_fn(|x| x.min(count.max(1) - 1) * pixel_stride);
            let masks: [_; N] = array::from_fn(|x| if x < count { leading(len) } else { splat(0) });
            let last = places.last().copied().unwrap_or(0);
            let put = |y: usize, mut vectors: [HvxVector; N]| {
                for (vector, mask) in vectors.iter_mut().zip(masks) {
                    *vector = select(mask, *vector, padding);
                }
                for (vector, crouton) in transposed::<N, true>(vectors).into_iter().zip(croutons) {
                    store::<true>(crouton + y * ROW, vector);
                }
            };
            let mut direct = rows;
            while direct != 0 && offset + (direct - 1) * row_pitch + last + VECTOR > extent {
                direct -= 1;
            }
            for y in rounds(direct) {
                put(y, places.map(|place| load::<false>(pixels + offset + y * row_pitch + place)));
            }
            for y in direct..rows {
                let row = Rows { addr: pixels + offset + y * row_pitch, pitch: pixel_stride };
                copy_rows(Rows { addr: spare, pitch: VECTOR }, row, len, count, false);
                put(y, array::from_fn(|x| load::<true>(spare + x * VECTOR)));
            }
            for y in rows..CROUTON_ROWS {
                croutons.iter().for_each(|crouton| store::<true>(crouton + y * ROW, padding));
            }
        },
    );
}

/// Where pixels are adjacent, the spare lanes of a store land on bytes to its right that are
/// written later. Any other pixel that is less than a vector goes through a stage.
///
/// # Safety
/// As for [`unpack_strip`](super::unpack_strip).
#[inline(never)]
pub(super) unsafe fn unpack<const N: usize>(strip: &Strip<'_>) {
    let Strip { rows, depth, row_pitch, pixel_stride, pixels, .. } = *strip;
    let mut stage = Stage::<GROUP>::new();
    let (stage, row_extent) = (stage.addr(), strip.row_extent());
    // SAFETY: a load is within a crouton or the stage. A store is to the stage, or to pixels of the
    // strip that are its own or are still to be written.
    each_group::<N>(
        strip,
        stage,
        #[inline(always)]
        |Group { offset, count, len, croutons }| unsafe {
            if count == 0 {
                return;
            }
            let is_direct = |x: usize| {
                let may_spill =
                    depth == pixel_stride && offset + x * pixel_stride + VECTOR <= row_extent;
                len == VECTOR || may_spill
            };
            let place =
                |x: usize| Rows { addr: pixels + offset + x * pixel_stride, pitch: row_pitch };
            let staged = |x: usize| Rows { addr: stage + x * VECTOR, pitch: N * VECTOR };
            let mut direct = count;
            while direct != 0 && !is_direct(direct - 1) {
                direct -= 1;
            }
            let mut to: [Rows; N] =
                array::from_fn(|x| if x < direct { place(x) } else { staged(x) });
            for y in rounds(rows) {
                let vectors = transposed::<N, false>(croutons.map(|at| load::<true>(at + y * ROW)));
                for (vector, to) in vectors.into_iter().zip(&mut to) {
                    store::<false>(to.addr, vector);
                    to.addr = to.addr.wrapping_add(to.pitch);
                }
            }
            rolled(direct..count).for_each(|x| copy_rows(place(x), staged(x), len, rows, false));
        },
    );
}

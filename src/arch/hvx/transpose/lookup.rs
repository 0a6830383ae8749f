//! Reorders the axes of a few vectors of elements, by looking up each byte in a table of the source.
//!
//! That takes time quadratic in the vectors, but little to set up, however short the axes are.

use crate::arch::hvx::intrinsics::{self as hvx, HvxVector};
use crate::arch::hvx::vector::{
    LANE_NUMBERS, load, lookup_table, or_looked_up, rounds, splat, store,
};
use crate::arch::hvx::{VECTOR, copy};
use crate::arch::{Repeat, Stage};

/// With more bytes than this, transposes are quicker.
const MOST: usize = 8 * VECTOR;

/// The fraction bits of a reciprocal. With these, quotients are exact far past [`MOST`].
const BITS: u32 = 14;

/// What one axis adds to a byte's offset in the source: the byte's offset in the destination,
/// divided by the axis's step there, times `jump`.
struct Term {
    /// The reciprocal in both halves of a word, and the power of two that it is scaled by.
    reciprocal: i32,
    shift: i32,
    jump: HvxVector,
}

/// Copies the elements of `size` that `axes` pick from `src`, innermost first, to adjacent ones at
/// `dst`. It says whether it did, which is if they are few.
///
/// # Safety
/// The axes cover adjacent elements once each. Those are readable, and as many are writable at `dst`.
#[inline(always)]
pub(crate) unsafe fn permute_directly(
    dst: usize,
    src: usize,
    size: usize,
    axes: &[Repeat; 4],
) -> bool {
    let len = axes.iter().fold(size, |len, axis| len * axis.count);
    if len <= MOST {
        // SAFETY: the same conditions.
        unsafe { look_up(dst, src, size, axes, len) };
    }
    len <= MOST
}

/// # Safety
/// As for [`permute_directly`]; the elements are `len` bytes, at most [`MOST`].
#[inline(never)]
unsafe fn look_up(dst: usize, src: usize, size: usize, axes: &[Repeat; 4], len: usize) {
    let mut stage = Stage::<{ 2 * MOST }>::new();
    let (table, vectors) = (stage.addr(), len.div_ceil(VECTOR));
    let halves = |half: usize| splat(u32::from(half as u16) * 0x0001_0001);
    // SAFETY: the source is readable, and each half of the stage holds it.
    unsafe { copy(table, src, len, false) };

    // An axis's step in the destination, and how far the axes inside it have gone on in the source.
    let (mut step, mut passed) = (size, size);
    let mut term = |axis: &Repeat| {
        let shift = usize::BITS - (step - 1).leading_zeros();
        let (reciprocal, jump) = match axis.count {
            1 => (0, 0),
            _ if step.is_power_of_two() => (1 << BITS, axis.pitch.wrapping_sub(passed)),
            _ => (
                (1usize << (BITS + shift)).checked_div(step).unwrap_or(0) + 1,
                axis.pitch.wrapping_sub(passed),
            ),
        };
        if axis.count != 1 {
            (step, passed) = (step * axis.count, axis.pitch * axis.count);
        }
        Term {
            reciprocal: (reciprocal * 0x0001_0001) as i32,
            shift: shift as i32,
            jump: halves(jump),
        }
    };
    let [a, b, c, d] = axes;
    let terms = [term(a), term(b), term(c), term(d)];

    // SAFETY: the target has HVX. Each access is of a vector of the stage, and `dst` is writable.
    unsafe {
        for addr in rounds(vectors).map(|vector| table + vector * VECTOR) {
            store::<true>(addr, lookup_table(load::<true>(addr)));
        }
        let source_of = |offsets: HvxVector| {
            // The multiplication drops 15 bits, so its input is doubled.
            let doubled = hvx::q6_vh_vadd_vhvh(offsets, offsets);
            terms.iter().fold(offsets, |sum, term| {
                let scaled = hvx::q6_vh_vmpy_vhrh_s1_sat(doubled, term.reciprocal);
                hvx::q6_vh_vmpyiacc_vhvhvh(
                    sum,
                    hvx::q6_vuh_vlsr_vuhr(scaled, term.shift),
                    term.jump,
                )
            })
        };
        let even_lanes = hvx::q6_v_vand_vv(LANE_NUMBERS, halves(0xFF));
        for start in rounds(vectors).map(|vector| vector * VECTOR) {
            let [even, odd] = [start, start + 1]
                .map(|first| source_of(hvx::q6_vh_vadd_vhvh(even_lanes, halves(first))));
            let (mut found, mut first) = (splat(0), 0);
            while first < len {
                // An offset in another vector becomes one past this vector, which finds nothing.
                let within = |offsets| hvx::q6_v_vxor_vv(offsets, halves(first));
                let (lanes, bytes) =
                    (hvx::q6_vub_vsat_vhvh(within(odd), within(even)), load::<true>(table + first));
                found = or_looked_up(found, lanes, bytes);
                first += VECTOR;
            }
            store::<true>(table + MOST + start, found);
        }
        copy(dst, table + MOST, len, false);
    }
}

//! Reorders the axes of a few vectors of elements, by looking up each byte in a table of the source.
//!
//! That takes time quadratic in the vectors, but little to set up, however short the axes are.

use crate::arch::hvx::intrinsics::{self as hvx, HvxVector};
use crate::arch::hvx::vector::{
    LANE_NUMBERS, load, lookup_table, or_looked_up, rounds, splat, store,
};
use crate::arch::workspace::MOST_LOOKED_UP;
use crate::arch::{VECTOR, Workspace, copy};

/// The fraction bits of a reciprocal. With these, quotients are exact far past [`MOST_LOOKED_UP`].
const BITS: u32 = 14;

/// What one axis adds to a byte's offset in the source: the byte's offset in the destination,
/// divided by the axis's step there, times `jump`.
struct Term {
    /// The reciprocal in both halves of a word, and the power of two that it is scaled by.
    reciprocal: i32,
    shift: i32,
    jump: usize,
}

/// Copies the elements of `size` on four axes, innermost first, to adjacent ones at `dst`. `steps`
/// count the source's elements.
///
/// # Safety
/// The axes cover adjacent elements once each, at most [`MOST_LOOKED_UP`] bytes. Those are readable,
/// and as many are writable at `dst`. The workspace is disjoint from both, and has a vector more.
#[inline(never)]
pub(crate) unsafe fn look_up(
    [dst, src]: [usize; 2],
    size: usize,
    lens: &[usize; 4],
    steps: &[usize; 4],
    workspace: Workspace,
) {
    let (len, table) = (lens.iter().product::<usize>() * size, workspace.addr);
    debug_assert!(len <= MOST_LOOKED_UP && MOST_LOOKED_UP < workspace.len);
    // With its bound in sight, the compiler unrolls the innermost loop.
    let len = len.min(MOST_LOOKED_UP);
    let vectors = len.div_ceil(VECTOR);
    let halves = |half: usize| splat(u32::from(half as u16) * 0x0001_0001);
    // SAFETY: the source is readable, and the workspace holds it.
    unsafe { copy(table, src, len, false) };

    // An axis's step in the destination, and how far the axes inside it have gone on in the source.
    let (mut step, mut passed) = (size, size);
    let mut term = |count: usize, pitch: usize| {
        let pitch = pitch * size;
        let shift = usize::BITS - (step - 1).leading_zeros();
        let (reciprocal, jump) = match count {
            1 => (0, 0),
            _ if step.is_power_of_two() => (1 << BITS, pitch.wrapping_sub(passed)),
            _ => (
                (1usize << (BITS + shift)).checked_div(step).unwrap_or(0) + 1,
                pitch.wrapping_sub(passed),
            ),
        };
        if count != 1 {
            (step, passed) = (step * count, pitch * count);
        }
        Term { reciprocal: (reciprocal * 0x0001_0001) as i32, shift: shift as i32, jump }
    };
    let terms = [
        term(lens[0], steps[0]),
        term(lens[1], steps[1]),
        term(lens[2], steps[2]),
        term(lens[3], steps[3]),
    ];

    // SAFETY: the target has HVX. Each access is of a vector of the workspace, or within `dst`.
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
                    halves(term.jump),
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
            store::<false>(
                if start + VECTOR <= len { dst + start } else { table + MOST_LOOKED_UP },
                found,
            );
        }
        if !len.is_multiple_of(VECTOR) {
            copy(dst + len / VECTOR * VECTOR, table + MOST_LOOKED_UP, len % VECTOR, false);
        }
    }
}

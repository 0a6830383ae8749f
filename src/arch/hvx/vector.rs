//! Loads and stores for the kernels that are written with intrinsics.
//!
//! None of them uses a predicate: rustc 1.95 cannot compile the intrinsics that make one.

use core::ops::Range;
use core::ptr;

use super::VECTOR;
use super::intrinsics::{self as hvx, HvxVector, HvxVectorPair};
use crate::arch::{FillPattern, cut};

/// # Safety
/// A vector's bytes at `addr` are readable, and aligned if `ALIGNED`.
#[inline(always)]
pub(super) unsafe fn load<const ALIGNED: bool>(addr: usize) -> HvxVector {
    let from = ptr::with_exposed_provenance::<HvxVector>(addr);
    debug_assert!(!ALIGNED || from.is_aligned(), "an aligned load would drop the low bits");
    // SAFETY: the vector is readable, and aligned where that is assumed.
    unsafe { if ALIGNED { from.read() } else { from.read_unaligned() } }
}

/// # Safety
/// A vector's bytes at `addr` are writable, and aligned if `ALIGNED`.
#[inline(always)]
pub(super) unsafe fn store<const ALIGNED: bool>(addr: usize, vector: HvxVector) {
    let to = ptr::with_exposed_provenance_mut::<HvxVector>(addr);
    debug_assert!(!ALIGNED || to.is_aligned(), "an aligned store would drop the low bits");
    // SAFETY: the vector is writable, and aligned where that is assumed.
    unsafe { if ALIGNED { to.write(vector) } else { to.write_unaligned(vector) } }
}

/// The bytes of `vector` from `start` on, and then those before it.
#[inline(always)]
pub(super) fn rotated(vector: HvxVector, start: usize) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe { hvx::q6_v_valign_vvr(vector, vector, start as i32) }
}

/// Fills the range `dst` with the first `step` bytes of each vector that `next` gives.
///
/// # Safety
/// The range is writable, and so is the vector that ends with it, whose other bytes are kept.
#[inline(always)]
pub(super) unsafe fn store_each(
    mut dst: Range<usize>,
    step: usize,
    mut next: impl FnMut() -> HvxVector,
) {
    let last = dst.end - VECTOR;
    // SAFETY: every access ends within the range. Spare lanes land on bytes that are written later.
    unsafe {
        while dst.start < last {
            store::<false>(dst.start, next());
            dst.start += step;
        }
        // Each step moves the bytes so far down, and appends its own.
        let mut ending = rotated(load::<false>(last), dst.start - last);
        for (_, len) in cut(dst.len(), step) {
            ending = hvx::q6_v_vlalign_vvr(next(), ending, (VECTOR - len) as i32);
        }
        store::<false>(last, ending);
    }
}

/// A copy of the last bytes of a source, so that a vector can be loaded from any byte of it.
#[derive(Clone, Copy)]
pub(super) struct Tail {
    /// The first address from which a vector would pass the source's end.
    pub(super) start: usize,
    /// From a byte to its copy. It may wrap.
    pub(super) distance: usize,
}

impl Tail {
    /// # Safety
    /// `source` is readable and not empty. Two vectors are writable at `copy`, and disjoint from it.
    #[inline(always)]
    pub(super) unsafe fn new(copy: usize, source: Range<usize>) -> Self {
        let start = source.end - source.len().min(VECTOR - 1);
        // SAFETY: the same conditions.
        unsafe { super::copy(copy, start, source.end - start, false) };
        Self { start, distance: copy.wrapping_sub(start) }
    }

    /// An address from which a vector is readable, and has the source's bytes from `addr` on.
    #[inline(always)]
    pub(super) fn redirect(self, addr: usize) -> usize {
        if addr >= self.start { addr.wrapping_add(self.distance) } else { addr }
    }
}

/// All ones in the first `len` bytes, which is 1 to a vector's, and zero in the rest.
#[inline(always)]
pub(super) fn leading(len: usize) -> HvxVector {
    debug_assert!((1..=VECTOR).contains(&len));
    // SAFETY: the target has HVX. A shift by a whole vector counts as none.
    unsafe { hvx::q6_v_valign_vvr(hvx::q6_v_vzero(), splat(!0), (VECTOR - len) as i32) }
}

/// `word` in every 32-bit lane.
#[inline(always)]
pub(super) fn splat(word: u32) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe { hvx::q6_v_vsplat_r(word as i32) }
}

/// `pattern`, over and over.
#[inline(always)]
pub(super) fn spread(pattern: FillPattern) -> HvxVector {
    let (low, high) = (splat(pattern.0 as u32), splat((pattern.0 >> 32) as u32));
    // SAFETY: the target has HVX.
    halves(unsafe { hvx::q6_w_vshuff_vvr(high, low, -4) })[0]
}

/// The two vectors of a pair, in memory order.
#[inline(always)]
pub(super) fn halves(pair: HvxVectorPair) -> [HvxVector; 2] {
    // SAFETY: the target has HVX.
    unsafe { [hvx::q6_v_lo_w(pair), hvx::q6_v_hi_w(pair)] }
}

/// `byte`, which is below 256, in every lane.
#[inline(always)]
pub(super) fn splat_byte(byte: usize) -> HvxVector {
    splat(byte as u32 * 0x0101_0101)
}

/// All ones in the 32-bit lanes where `value`, which is not negative, is over `limit`.
#[inline(always)]
pub(super) fn over(value: HvxVector, limit: u32) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe { hvx::q6_vw_vasr_vwr(hvx::q6_vw_vsub_vwvw(splat(limit), value), 31) }
}

/// `bytes` as a table for [`or_looked_up`]. `vlut32` takes a table's first half from the even bytes.
#[inline(always)]
pub(super) fn lookup_table(bytes: HvxVector) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe { hvx::q6_vb_vshuff_vb(bytes) }
}

/// Adds to `found` the byte of `table` that each of `lanes` names. One past the table adds nothing.
#[inline(always)]
pub(super) fn or_looked_up(mut found: HvxVector, lanes: HvxVector, table: HvxVector) -> HvxVector {
    for quarter in 0..4 {
        // SAFETY: the target has HVX.
        found = unsafe { hvx::q6_vb_vlut32or_vbvbvbr(found, lanes, table, quarter) };
    }
    found
}

/// The bytes 0 to 127.
pub(super) static LANE_NUMBERS: HvxVector = {
    let mut bytes = [0u8; VECTOR];
    let (mut rest, mut lane): (&mut [u8], _) = (&mut bytes, 0);
    while let [byte, later @ ..] = rest {
        *byte = lane;
        (rest, lane) = (later, lane + 1);
    }
    // SAFETY: any 128 bytes are a vector.
    unsafe { core::mem::transmute(bytes) }
};

/// The bits of `ones` where `mask` is set, and those of `zeros` elsewhere.
#[inline(always)]
pub(super) fn select(mask: HvxVector, ones: HvxVector, zeros: HvxVector) -> HvxVector {
    // SAFETY: the target has HVX.
    unsafe {
        let others = hvx::q6_v_vand_vv(zeros, hvx::q6_v_vnot_v(mask));
        hvx::q6_v_vor_vv(hvx::q6_v_vand_vv(ones, mask), others)
    }
}

/// `0..count`, for the loop of a kernel.
///
/// When rustc 1.95 unrolls a loop that an assertion can leave, it may make a hardware loop of it
/// that drops the last rounds. So with debug assertions, the count is hidden from the optimiser.
#[inline(always)]
pub(super) fn rounds(count: usize) -> impl Iterator<Item = usize> {
    let mut next = 0usize;
    core::iter::from_fn(move || {
        let end = if cfg!(debug_assertions) { core::hint::black_box(count) } else { count };
        let round = next;
        next = next.wrapping_add(1);
        (round < end).then_some(round)
    })
}

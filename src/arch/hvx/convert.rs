//! Conversions that double or halve an element's size, a vector of narrow elements at a time.

use core::arch::hexagon::v128::{self as hvx, HvxVector};

use super::prefetch::{self, WINDOW};
use super::vector::{halves, load, store};
use super::{VECTOR, half};
use crate::element::ElementType::{self, F16, F32, I8, I16, U8};

/// Converts `len` adjacent elements if there is a vector kernel for their types and they fill a
/// vector, and says whether it did. `cached` says that the source is worth prefetching.
///
/// # Safety
/// The source elements are readable, the destination's are writable, and they are disjoint.
#[inline]
pub(crate) unsafe fn convert_vectors(
    (dst, to): (usize, ElementType),
    (src, from): (usize, ElementType),
    len: usize,
    cached: bool,
) -> bool {
    let kernel = match (from, to) {
        (U8, I16) => blocks::<U8ToI16>,
        (I8, I16) => blocks::<I8ToI16>,
        (I16, U8) => blocks::<I16ToU8>,
        (I16, I8) => blocks::<I16ToI8>,
        (F16, F32) => blocks::<F16ToF32>,
        (F32, F16) => blocks::<F32ToF16>,
        _ => return false,
    };
    let (to, from) = (to.size_log2(), from.size_log2());
    let block_log2 = VECTOR.ilog2() - to.min(from);
    let Some(last) = len.checked_sub(1 << block_log2) else { return false };

    let whole = len >> block_log2 << block_log2;
    let mut done = 0;
    while done != whole {
        let next = whole.min(done + (WINDOW >> from));
        if cached {
            prefetch::fetch(src + (next << from), (len - next) << from);
        }
        // SAFETY: these blocks are among the caller's elements.
        unsafe { kernel(dst + (done << to), src + (done << from), (next - done) >> block_log2) };
        done = next;
    }
    if whole != len {
        // SAFETY: as above. It converts some elements again, which changes nothing.
        unsafe { kernel(dst + (last << to), src + (last << from), 1) };
    }
    true
}

/// Converts one block: a vector on the narrow side, and two on the wide.
trait Block {
    const DST_LEN: usize;
    const SRC_LEN: usize = 3 * VECTOR - Self::DST_LEN;

    /// # Safety
    /// A block is readable at `src` and writable at `dst`, and both are aligned if `ALIGNED`.
    unsafe fn convert<const ALIGNED: bool>(dst: usize, src: usize);
}

/// # Safety
/// `count` blocks are readable at `src` and writable at `dst`.
#[inline(never)]
unsafe fn blocks<B: Block>(dst: usize, src: usize, count: usize) {
    let each = (0..count).map(|i| (dst + i * B::DST_LEN, src + i * B::SRC_LEN));
    if (dst | src).is_multiple_of(VECTOR) {
        // SAFETY: every block is accessible, and the test above chose its alignment.
        each.for_each(|(dst, src)| unsafe { B::convert::<true>(dst, src) });
    } else {
        // SAFETY: every block is accessible, and the test above chose its alignment.
        each.for_each(|(dst, src)| unsafe { B::convert::<false>(dst, src) });
    }
}

macro_rules! widening {
    ($($name:ident: $widen:expr;)*) => {$(
        struct $name;

        impl Block for $name {
            const DST_LEN: usize = 2 * VECTOR;

            #[inline(always)]
            unsafe fn convert<const ALIGNED: bool>(dst: usize, src: usize) {
                // SAFETY: the block is accessible and aligned as stated, and the target has HVX.
                unsafe {
                    let [first, second]: [HvxVector; 2] = $widen(load::<ALIGNED>(src));
                    store::<ALIGNED>(dst, first);
                    store::<ALIGNED>(dst + VECTOR, second);
                }
            }
        }
    )*};
}

macro_rules! narrowing {
    ($($name:ident: $narrow:expr;)*) => {$(
        struct $name;

        impl Block for $name {
            const DST_LEN: usize = VECTOR;

            #[inline(always)]
            unsafe fn convert<const ALIGNED: bool>(dst: usize, src: usize) {
                // SAFETY: the block is accessible and aligned as stated, and the target has HVX.
                unsafe {
                    let (first, second) = (load::<ALIGNED>(src), load::<ALIGNED>(src + VECTOR));
                    store::<ALIGNED>(dst, $narrow(second, first));
                }
            }
        }
    )*};
}

widening! {
    U8ToI16: |bytes| halves(hvx::q6_wuh_vunpack_vub(bytes));
    I8ToI16: |bytes| halves(hvx::q6_wh_vunpack_vb(bytes));
    F16ToF32: half::widen;
}

narrowing! {
    I16ToU8: hvx::q6_vub_vpack_vhvh_sat;
    I16ToI8: hvx::q6_vb_vpack_vhvh_sat;
    F32ToF16: half::narrow;
}

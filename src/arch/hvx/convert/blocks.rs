//! Conversions, composed in registers from a few steps that widen, narrow or change the format.

use half::{bf16, f16};

use super::float::{self, HALF, SINGLE};
use crate::arch::convert::Kernel;
use crate::arch::hvx::VECTOR;
use crate::arch::hvx::intrinsics::{self as hvx, HvxVector};
use crate::arch::hvx::vector::{halves, load, rounds, splat, store};
use crate::element::Element;
use crate::element::ElementType::{self, BF16, F16, F32, I8, I16, I32, U8, U16};

/// The vector kernel for two different types, if there is one. It needs no alignment.
#[inline]
pub(crate) fn vector_kernel(to: ElementType, from: ElementType) -> Option<Kernel> {
    macro_rules! pairs {
        ($($from:ty => $($to:ty),+;)+) => {
            match (from, to) {
                $($((<$from>::TYPE, <$to>::TYPE) => Some(convert::<$to, $from>),)+)+
                _ => None,
            }
        };
    }
    pairs! {
        u8 => i8, i16, i32, f16, f32;
        i8 => u8, i16, i32, f16, f32;
        i16 => u8, i8, i32, f16, f32;
        i32 => u8, i8, u16, i16, f16, f32;
        f16 => u8, i8, i16, i32, f32;
        f32 => u8, i8, u16, i16, i32, f16, bf16;
        u16 => i32, f32;
        bf16 => f32;
    }
}

/// # Safety
/// As for [`Kernel`].
#[inline(never)]
unsafe fn convert<D: Element, S: Element>(dst: usize, src: usize, count: usize) {
    let is_integer = |element| matches!(element, U8 | I8 | I16 | I32);
    // SAFETY: the blocks are accessible, and aligned where that is assumed.
    unsafe {
        // Arithmetic on floats hides the cost of unaligned accesses, so those have only one loop.
        if is_integer(D::TYPE) && is_integer(S::TYPE) && (dst | src).is_multiple_of(VECTOR) {
            blocks::<D, S, true>(dst, src, count);
        } else if matches!((D::TYPE, S::TYPE), (F32, F16)) {
            overlapped_blocks::<D, S>(dst, src, count);
        } else {
            blocks::<D, S, false>(dst, src, count);
        }
    }
}

/// # Safety
/// `count` blocks are readable at `src` and writable at `dst`, and aligned if `ALIGNED`.
#[inline(always)]
unsafe fn blocks<D: Element, S: Element, const ALIGNED: bool>(
    dst: usize,
    src: usize,
    count: usize,
) {
    let (stores, loads) = (size_of::<D>(), size_of::<S>());
    let at = |start: usize, vector: usize| start.wrapping_add(vector.wrapping_mul(VECTOR));
    for block in rounds(count) {
        let mut vectors = [splat(0); 4];
        for (i, vector) in vectors.iter_mut().enumerate().take(loads) {
            // SAFETY: the block is readable, and aligned as stated.
            *vector = unsafe { load::<ALIGNED>(at(at(src, block.wrapping_mul(loads)), i)) };
        }
        for (i, &vector) in converted(D::TYPE, S::TYPE, vectors).iter().enumerate().take(stores) {
            // SAFETY: the block is writable, and aligned as stated.
            unsafe { store::<ALIGNED>(at(at(dst, block.wrapping_mul(stores)), i), vector) };
        }
    }
}

/// As [`blocks`], but each block's arithmetic shares its packets with the stores of the one before.
///
/// # Safety
/// As for [`Kernel`], and `count` is not zero.
#[inline(always)]
unsafe fn overlapped_blocks<D: Element, S: Element>(dst: usize, src: usize, count: usize) {
    let (stores, loads) = (size_of::<D>(), size_of::<S>());
    let at = |start: usize, vector: usize| start.wrapping_add(vector.wrapping_mul(VECTOR));
    let (mut to, mut done) = (dst, [splat(0); 4]);
    // SAFETY: these are the caller's blocks. The first round stores zeros in the first block, once its source
    // has been loaded.
    unsafe {
        for block in rounds(count) {
            let mut vectors = [splat(0); 4];
            for (i, vector) in vectors.iter_mut().enumerate().take(loads) {
                *vector = load::<false>(at(at(src, block.wrapping_mul(loads)), i));
            }
            for (i, &vector) in done.iter().enumerate().take(stores) {
                store::<false>(at(to, i), vector);
            }
            (done, to) =
                (converted(D::TYPE, S::TYPE, vectors), at(dst, block.wrapping_mul(stores)));
        }
        for (i, &vector) in done.iter().enumerate().take(stores) {
            store::<false>(at(to, i), vector);
        }
    }
}

/// A block is the leading vectors. What is computed from the others is never stored, so the
/// compiler drops it.
type Block = [HvxVector; 4];

/// Applies a step to each vector of a block. These are macros so that every step is inlined.
macro_rules! each {
    ($block:expr, |$vector:ident| $step:expr) => {{
        let [a, b, c, d] = $block;
        [each!(@ a, $vector, $step), each!(@ b, $vector, $step), each!(@ c, $vector, $step), each!(@ d, $vector, $step)]
    }};
    (@ $value:ident, $vector:ident, $step:expr) => {{
        let $vector = $value;
        $step
    }};
}

macro_rules! widen {
    ($block:expr, |$vector:ident| $step:expr) => {{
        let [[a, b], [c, d], ..] = each!($block, |$vector| $step);
        [a, b, c, d]
    }};
}

macro_rules! narrow {
    ($block:expr, $step:path) => {{
        let [a, b, c, d] = $block;
        [$step(b, a), $step(d, c), a, a]
    }};
}

#[inline(always)]
fn converted(to: ElementType, from: ElementType, block: Block) -> Block {
    // SAFETY: the target has HVX.
    unsafe {
        // Bytes go by way of `i16`, and 16-bit floats by way of the tops of 32-bit lanes.
        let block = match (from, to) {
            (F16, F32) => return widen!(block, |v| super::half::widen(v)),
            (F32, F16) => return narrow!(block, super::half::narrow),
            (U8, _) => widen!(block, |v| halves(hvx::q6_wuh_vunpack_vub(v))),
            (I8, _) => widen!(block, |v| halves(hvx::q6_wh_vunpack_vb(v))),
            (U16, _) => widen!(block, |v| halves(hvx::q6_wuw_vunpack_vuh(v))),
            (F16 | BF16, _) => widen!(block, |v| halves(hvx::q6_w_vshuff_vvr(v, splat(0), -2))),
            _ => block,
        };
        let (is_short, wants_short) = (matches!(from, U8 | I8 | I16), matches!(to, U8 | I8 | I16));
        let block = match (from, to) {
            (BF16, _) => return each!(block, |v| float::quieted(v)),
            (F16, _) => each!(block, |v| HALF.round(v)),
            (F32, BF16) => each!(block, |v| float::nearest_bfloat(v)),
            (F32, _) => each!(block, |v| SINGLE.round(v)),
            _ if is_short && !wants_short => widen!(block, |v| halves(hvx::q6_ww_vunpack_vh(v))),
            _ => block,
        };
        let block = match to {
            F32 => each!(block, |v| SINGLE.nearest(v, from.size() <= 2)),
            F16 => each!(block, |v| HALF.nearest(v, from.size() == 1)),
            _ if wants_short && !is_short => narrow!(block, hvx::q6_vh_vpack_vwvw_sat),
            _ => block,
        };
        match to {
            U8 => narrow!(block, hvx::q6_vub_vpack_vhvh_sat),
            I8 => narrow!(block, hvx::q6_vb_vpack_vhvh_sat),
            U16 => narrow!(block, hvx::q6_vuh_vpack_vwvw_sat),
            F16 | BF16 => narrow!(block, hvx::q6_vh_vpacko_vwvw),
            _ => block,
        }
    }
}

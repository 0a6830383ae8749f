//! The three helpers that the compiler calls from ordinary code on Hexagon.
//!
//! Its own are in one section with 6 KiB of floating-point routines, which a program would link for a
//! single division. Sealing the library sends the calls here.

use core::mem::MaybeUninit;

#[unsafe(no_mangle)]
extern "C" fn __wrap___hexagon_udivsi3(dividend: u32, divisor: u32) -> u32 {
    divide(dividend, divisor).0
}

#[unsafe(no_mangle)]
extern "C" fn __wrap___hexagon_umodsi3(dividend: u32, divisor: u32) -> u32 {
    divide(dividend, divisor).1
}

/// The quotient and the remainder, by long division. `divisor` is not zero.
#[inline(always)]
fn divide(mut remainder: u32, divisor: u32) -> (u32, u32) {
    let mut quotient = 0;
    for bit in (0..(divisor.leading_zeros() + 1).saturating_sub(remainder.leading_zeros())).rev() {
        let (less, is_too_much) = remainder.overflowing_sub(divisor.wrapping_shl(bit));
        remainder = if is_too_much { remainder } else { less };
        quotient = 2 * quotient + u32::from(!is_too_much);
    }
    (quotient, remainder)
}

/// # Safety
/// As for `memcpy`, and `len` is a multiple of 8.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap___hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(
    to: *mut MaybeUninit<u64>,
    from: *const MaybeUninit<u64>,
    len: usize,
) {
    // SAFETY: the bytes are accessible and apart. Volatile stores are not turned back into this call.
    unsafe {
        if !(to.addr() | from.addr()).is_multiple_of(8) {
            return to.cast::<u8>().copy_from_nonoverlapping(from.cast(), len);
        }
        (0..len / 8).for_each(|index| to.add(index).write_volatile(from.add(index).read()));
    }
}

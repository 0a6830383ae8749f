//! The helpers that the compiler calls from ordinary code on Hexagon. Sealing the library sends the
//! calls here.
//!
//! Its own are in one section with 6 KiB of floating-point routines, which a program would link for a
//! single division. Its `memcpy` and `memset` are slow for what they get here, which is small structs.

use core::arch::asm;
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

/// Copies `$count` values, which is at least one, with a packet for each. It is assembly because the
/// optimiser would turn a loop back into a call of `memcpy`. It must not be inside a loop.
macro_rules! copy {
    ($access:literal, $value:literal, $to:ident, $from:ident, $count:expr) => {
        asm!(
            concat!("{{ ", $value, " = ", $access, "({from}++#{size}); {n} = add({n}, #-1) }}"),
            "{{ loop0(2f, {n}); p0 = cmp.eq({n}, #0); if (p0.new) jump:nt 3f }}",
            concat!("2: {{ ", $value, " = ", $access, "({from}++#{size})"),
            concat!($access, "({to}++#{size}) = ", $value, " }}:endloop0"),
            concat!("3: ", $access, "({to}++#{size}) = ", $value),
            size = const if $value.len() > 2 { 8 } else { 4 },
            to = inout(reg) $to,
            from = inout(reg) $from,
            n = inout(reg) $count => _,
            out("r4") _, out("r5") _, out("p0") _,
            options(nostack),
        )
    };
}

/// # Safety
/// As for `memcpy`, and `len` is a multiple of 8 that is not 0.
#[unsafe(no_mangle)]
#[inline(never)]
#[expect(unused_assignments, reason = "the macro gives the ends back")]
unsafe extern "C" fn __wrap___hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(
    start: *mut u8,
    mut from: *const u8,
    len: usize,
) -> *mut u8 {
    let mut to = start;
    // SAFETY: the bytes are accessible, apart and aligned.
    unsafe {
        if !(to.addr() | from.addr()).is_multiple_of(8) {
            return __wrap_memcpy(to, from, len);
        }
        copy!("memd", "r5:4", to, from, len / 8);
    }
    start
}

/// # Safety
/// As for `memcpy`.
#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn __wrap_memcpy(start: *mut u8, mut from: *const u8, mut len: usize) -> *mut u8 {
    let mut to = start;
    // SAFETY: the bytes are accessible, and the words are aligned. Volatile stores stay as they are.
    unsafe {
        if (to.addr() | from.addr()).is_multiple_of(4) && len >= 4 {
            copy!("memw", "r4", to, from, len / 4);
            len %= 4;
        }
        let (to, from) = (to.cast::<MaybeUninit<u8>>(), from.cast::<MaybeUninit<u8>>());
        (0..len).for_each(|index| to.add(index).write_volatile(from.add(index).read()));
    }
    start
}

/// # Safety
/// As for `memset`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_memset(to: *mut u8, byte: i32, len: usize) -> *mut u8 {
    let mut word = u32::from(byte as u8) * 0x0101_0101;
    let pairs = if to.addr().is_multiple_of(4) { len / 8 } else { 0 };
    // SAFETY: the bytes are writable, and the words are aligned.
    unsafe {
        // Stores of a value that the optimiser cannot see are not turned back into this call.
        asm!("/* {} */", inout(reg) word, options(pure, nomem, nostack));
        (0..pairs).for_each(|index| to.cast::<[u32; 2]>().add(index).write([word; 2]));
        (8 * pairs..len).for_each(|index| to.add(index).write_volatile(byte as u8));
    }
    to
}

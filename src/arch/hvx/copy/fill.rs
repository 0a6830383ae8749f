//! Fills at one packet per vector.

use core::arch::asm;

use crate::rows::Rows;

/// Sets `count` rows of `len` bytes to `byte`.
///
/// # Safety
/// `len` and `count` are not zero, and every row is writable.
#[inline(always)]
pub(crate) unsafe fn fill_rows(dst: Rows, byte: u8, len: usize, count: usize) {
    debug_assert!(len != 0 && count != 0, "a fill is not empty");
    // SAFETY: the same conditions.
    unsafe { splat_rows(dst.addr, u32::from_ne_bytes([byte; 4]), len, count, dst.pitch) }
}

/// Sets the rows' bytes to those that an aligned `word` has at their addresses.
///
/// # Safety
/// As for [`fill_rows`].
#[inline(never)]
pub(super) unsafe extern "C" fn splat_rows(
    dst: usize,
    word: u32,
    len: usize,
    count: usize,
    pitch: usize,
) {
    // SAFETY: stores cover each row's vectors, masked by `q0` before the row and `q1` after it.
    // A row that ends on a vector boundary stores its empty tail at its last byte's vector.
    unsafe {
        asm!(
            "{{ loop1(2f, {n}); v0 = vsplat({to}); {end} = and({dst}, #127) }}",
            "2: {{ {end} = add({end}, {len}); q0 = vsetq({dst})
                   {last} = add({dst}, {len}); {to} = add({dst}, #128) }}",
            "{{ {n} = lsr({end}, #7); q1 = vsetq({end}); {last} = add({last}, #-1)
                p0 = cmp.gtu({end}, #127) }}",
            "{{ if (!p0) jump:nt 4f; p1 = cmp.eq({n}, #1); {n} = add({n}, #-1) }}",
            "{{ if (!q0) vmem({dst}+#0) = v0; loop0(3f, {n}); if (p1) jump:nt 5f }}",
            "3: {{ vmem({to}++#1) = v0 }}:endloop0",
            "{{ jump 5f }}",
            "4: {{ q1 = and(q1, !q0) }}",
            "5: {{ {dst} = add({dst}, {pitch}) }}",
            "{{ if (q1) vmem({last}+#0) = v0; {end} = and({dst}, #127) }}:endloop1",
            dst = inout(reg) dst => _,
            to = inout(reg) word => _,
            len = in(reg) len,
            n = inout(reg) count => _,
            pitch = in(reg) pitch,
            end = out(reg) _,
            last = out(reg) _,
            out("p0") _, out("p1") _,
            options(nostack),
        );
    }
}

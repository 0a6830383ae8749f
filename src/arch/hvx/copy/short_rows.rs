//! Copies rows of at most one vector, with masked stores.

use core::arch::asm;

use crate::arch::hvx::VECTOR;
use crate::arch::hvx::vector::LANE_NUMBERS;

/// Copies rows that each land at the same place inside one vector, and so share one mask.
///
/// # Safety
/// As for [`copy_rows`](super::copy_rows); `dst_pitch` is a multiple of a vector, and no row crosses one's end.
#[inline(never)]
pub(super) unsafe extern "C" fn narrow_rows(
    dst: usize,
    src: usize,
    len: usize,
    count: usize,
    dst_pitch: usize,
    src_pitch: usize,
) {
    // SAFETY: loads are of the vectors of a row's first and last bytes; `q1` is the row's bytes.
    unsafe {
        asm!(
            "{{ {end} = add({dst}, {last}); {last} += add({src}, #-1); q0 = vsetq({dst}) }}",
            "{{ r6 = and({end}, #127); q1 = vsetq({end}); loop0(3f, {count}) }}",
            // A mask of zero bytes stands for one of the whole vector.
            "{{ p0 = cmp.eq(r6, #0); if (!p0.new) jump:t 2f }}",
            "{{ q1 = not(q1) }}",
            "2: {{ q1 = and(q1, !q0) }}",
            "3: {{ v0 = vmem({src}+#0); r6 = sub({dst}, {src})
                   {src} = add({src}, {src_pitch}) }}",
            "{{ v1.cur = vmem({last}+#0); v2 = vlalign(v1, v0, r6)
                {last} = add({last}, {src_pitch}) }}",
            "{{ if (q1) vmem({dst}+#0) = v2; {dst} = add({dst}, {dst_pitch}) }}:endloop0",
            dst = inout(reg) dst => _,
            src = inout(reg) src => _,
            last = inout(reg) len => _,
            count = in(reg) count,
            dst_pitch = in(reg) dst_pitch,
            src_pitch = in(reg) src_pitch,
            end = out(reg) _,
            out("r6") _, out("p0") _,
            options(nostack),
        );
    }
}

/// Copies rows that may land anywhere. Each is rotated into its lanes, and stored to the vectors of
/// its first and last bytes. The second mask is empty if those are the same.
///
/// # Safety
/// As for [`copy_rows`](super::copy_rows); `len` is at most a vector.
#[inline(never)]
pub(super) unsafe extern "C" fn short_rows(
    dst: usize,
    src: usize,
    len: usize,
    count: usize,
    dst_pitch: usize,
    src_pitch: usize,
) {
    const BYTES: usize = 0x0101_0101;
    // SAFETY: accesses are to the vectors of a row's first and last bytes. A lane is stored only if
    // its distance from the row's start, `v5` or `v6`, is below `len`.
    unsafe {
        asm!(
            "{{ v8 = vmem({lanes}+#0); v9 = vsplat({start}); v10 = vsplat({step}) }}",
            "{{ v11 = vsplat({lens}); {start} = ##0x7f7f7f7f; loop0(2f, {n}) }}",
            "{{ v12 = vsplat({start}); q1 = xor(q1, q1); {n} = r7 }}",
            "{{ v13 = vnot(v12); {last} = add(r6, {reach}) }}",
            "{{ v13 = vor(v13, v8) }}",
            // The second store of each row waits for the next row's first load.
            "2: {{ v0 = vmem(r6+#0); if (q1) vmem({n}+#0) = v3
                   v5.b = vsub(v8.b, v9.b); v6.b = vsub(v13.b, v9.b) }}",
            "{{ v1.cur = vmem({last}+#0); v2 = valign(v1, v0, r6)
                q0 = vcmp.gt(v11.ub, v5.ub); q1 = vcmp.gt(v11.ub, v6.ub) }}",
            "{{ v3 = vlalign(v2, v2, r7); v9.b = vadd(v9.b, v10.b)
                r6 = add(r6, {src_pitch}); {last} = add({last}, {src_pitch}) }}",
            "{{ if (q0) vmem(r7+#0) = v3; v9 = vand(v9, v12)
                {n} = add(r7, {reach}); r7 = add(r7, {dst_pitch}) }}:endloop0",
            "{{ if (q1) vmem({n}+#0) = v3 }}",
            lanes = in(reg) &raw const LANE_NUMBERS,
            start = inout(reg) dst % VECTOR * BYTES => _,
            step = in(reg) dst_pitch % VECTOR * BYTES,
            lens = in(reg) len * BYTES,
            reach = in(reg) len - 1,
            n = inout(reg) count => _,
            dst_pitch = in(reg) dst_pitch,
            src_pitch = in(reg) src_pitch,
            last = out(reg) _,
            inout("r6") src => _,
            inout("r7") dst => _,
            options(nostack),
        );
    }
}

//! Copies rows as whole, unaligned vectors, at two packets each and with nothing to work out.

use core::arch::asm;

use crate::arch::{VECTOR, indices};

/// Copies rows to adjacent ones at `dst`. The first of `lens` is a row's bytes, and the others are
/// the axes along which rows repeat, at `steps`.
///
/// # Safety
/// No length is zero. A vector is readable from the start of each row, or the row if that is longer.
/// The same bytes are writable at `dst`, and disjoint from the source.
#[inline(always)]
pub(crate) unsafe fn collect_rows(
    mut dst: usize,
    src: usize,
    lens: &[usize; 4],
    steps: &[usize; 4],
) {
    let [len, rows, lines, planes] = *lens;
    // SAFETY: these are the caller's rows. Only those of over a vector go to `long_rows`.
    unsafe {
        if len <= VECTOR {
            return nested_rows(dst, src, lens, steps);
        }
        for [line, plane] in indices([lines, planes]) {
            long_rows(dst, src + plane * steps[3] + line * steps[2], len, rows, len, steps[1]);
            dst += rows * len;
        }
    }
}

/// What spills past a row is written over by the next.
///
/// # Safety
/// As for [`collect_rows`]; a row is at most a vector.
#[inline(never)]
unsafe extern "C" fn nested_rows(dst: usize, src: usize, lens: &[usize; 4], steps: &[usize; 4]) {
    // SAFETY: each access is of the vector that starts with a row.
    unsafe {
        asm!(
            "2: {{ loop1(3f, {lines}); {line} = {src}; {src} = add({src}, {plane_pitch})
                   {planes} = add({planes}, #-1) }}",
            "3: {{ loop0(4f, {rows}); {row} = {line}; {line} = add({line}, {line_pitch})
                   p0 = cmp.eq({planes}, #0) }}",
            "4: {{ v0 = vmemu({row}+#0); {row} = add({row}, {row_pitch}) }}",
            "{{ vmemu({dst}+#0) = v0; {dst} = add({dst}, {len}) }}:endloop0:endloop1",
            "{{ if (!p0) jump:t 2b }}",
            dst = inout(reg) dst => _,
            src = inout(reg) src => _,
            len = in(reg) lens[0],
            rows = in(reg) lens[1],
            row_pitch = in(reg) steps[1],
            lines = in(reg) lens[2],
            line_pitch = in(reg) steps[2],
            planes = inout(reg) lens[3] => _,
            plane_pitch = in(reg) steps[3],
            line = out(reg) _,
            row = out(reg) _,
            out("p0") _,
            options(nostack),
        );
    }
}

/// Copies the vector that starts with each row.
///
/// # Safety
/// `count` is not zero. Those vectors are readable in the source, and writable and disjoint from it
/// in the destination.
#[inline(never)]
pub(super) unsafe extern "C" fn vector_rows(
    dst: usize,
    src: usize,
    _len: usize,
    count: usize,
    dst_pitch: usize,
    src_pitch: usize,
) {
    // SAFETY: it accesses just those vectors.
    unsafe {
        asm!(
            "{{ loop0(2f, {count}) }}",
            "2: {{ v0 = vmemu({src}+#0); {src} = add({src}, {src_pitch}) }}",
            "{{ vmemu({dst}+#0) = v0; {dst} = add({dst}, {dst_pitch}) }}:endloop0",
            dst = inout(reg) dst => _,
            src = inout(reg) src => _,
            count = in(reg) count,
            dst_pitch = in(reg) dst_pitch,
            src_pitch = in(reg) src_pitch,
            options(nostack),
        );
    }
}

/// Copies the vector that ends each row, and then those from its start, which may overlap that.
///
/// # Safety
/// As for [`copy_rows`](super::copy_rows); `len` is more than a vector.
#[inline(never)]
pub(super) unsafe extern "C" fn long_rows(
    dst: usize,
    src: usize,
    len: usize,
    count: usize,
    dst_pitch: usize,
    src_pitch: usize,
) {
    let (last, leading) = (len - VECTOR, (len - 1) / VECTOR);
    // SAFETY: each vector lies within a row.
    unsafe {
        asm!(
            "{{ loop1(2f, {count}) }}",
            "2: {{ v0 = vmemu({src}+#0); loop0(3f, {leading}); {from} = sub({src}, {last}) }}",
            "{{ vmemu({dst}+#0) = v0; {to} = sub({dst}, {last}); {src} = add({src}, {src_pitch}) }}",
            "3: {{ v0 = vmemu({from}++#1); {dst} = add({to}, {onward}) }}",
            "{{ vmemu({to}++#1) = v0 }}:endloop0:endloop1",
            dst = inout(reg) dst + last => _,
            src = inout(reg) src + last => _,
            count = in(reg) count,
            last = in(reg) last,
            leading = in(reg) leading,
            // From a row's last leading vector to the vector that ends the next row.
            onward = in(reg) dst_pitch.wrapping_add(last - (leading - 1) * VECTOR),
            src_pitch = in(reg) src_pitch,
            from = out(reg) _,
            to = out(reg) _,
            options(nostack),
        );
    }
}

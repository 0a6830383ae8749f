//! Copies at one packet per vector stored, whatever the alignments.
//!
//! Each aligned destination vector is cut from two neighbouring aligned source vectors, by
//! `vlalign(newer, older, dst - src)`. The newer one holds the last byte wanted. When the two
//! alignments agree it is taken whole, so one loop serves both cases and never loads too far.
//!
//! The shift is in `r6`, because `vlalign` can name only the first eight registers.

use core::arch::asm;

use super::short_rows::{narrow_rows, short_rows};
use crate::arch::hvx::VECTOR;
use crate::arch::hvx::prefetch::{self, FETCH_VECTORS, ReadAhead, WINDOW};
use crate::rows::Rows;

/// Copies `len` bytes. `cached` says that the source is in DDR, and so worth prefetching.
///
/// # Safety
/// `len` is not zero, `src` is readable and `dst` writable for `len` bytes, and they are disjoint.
#[inline(always)]
pub(crate) unsafe fn copy(dst: usize, src: usize, len: usize, cached: bool) {
    debug_assert!(len != 0 && dst.abs_diff(src) >= len, "a copy is empty or overlaps itself");
    // SAFETY: the same conditions.
    unsafe { one_run(dst, src, len, fetch_beyond(cached)) }
}

#[inline(always)]
fn fetch_beyond(cached: bool) -> usize {
    if cached { WINDOW / VECTOR } else { usize::MAX }
}

/// Copies `count` rows of `len` bytes.
///
/// # Safety
/// `count` is not zero, and the conditions of [`copy`] hold for every row.
#[inline(always)]
pub(crate) unsafe fn copy_rows(dst: Rows, src: Rows, len: usize, count: usize, cached: bool) {
    debug_assert!(len != 0 && count != 0, "a copy is not empty");
    let narrow = dst.pitch.is_multiple_of(VECTOR) && dst.addr % VECTOR + len <= VECTOR;
    let kernel = if narrow {
        narrow_rows
    } else if len <= VECTOR {
        short_rows
    } else {
        any_rows
    };
    // SAFETY: every row is accessible. A narrow row stays inside one destination vector, and a short
    // one is at most a vector.
    unsafe { rows_by(kernel, dst, src, len, count, cached) }
}

/// Runs `kernel`, and prefetches if that is worth it.
///
/// # Safety
/// The conditions of `kernel` hold.
#[inline(always)]
pub(super) unsafe fn rows_by(
    kernel: RowKernel,
    dst: Rows,
    src: Rows,
    len: usize,
    count: usize,
    cached: bool,
) {
    // Rows far apart are not worth fetching the gaps for, unless each is long itself.
    let fetch = cached && count * len > WINDOW && (src.pitch <= 2 * len || len > WINDOW);
    // SAFETY: the same conditions.
    unsafe {
        if fetch {
            rows_by_window(kernel, dst, src, len, count);
        } else {
            kernel(dst.addr, src.addr, len, count, dst.pitch, src.pitch);
        }
    }
}

pub(super) type RowKernel = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize);

/// Copies about a window of rows at a time, each asking for what follows it.
///
/// # Safety
/// The conditions of `kernel` hold.
#[inline(never)]
unsafe fn rows_by_window(kernel: RowKernel, dst: Rows, src: Rows, len: usize, count: usize) {
    let batch = (WINDOW >> (src.pitch | 1).ilog2()).max(1);
    let (mut to, mut from, mut left) = (dst.addr, src.addr, count);
    let rows_prefetch = batch == 1 && prefetch::prefetches_itself(len);
    while left != 0 {
        let rows = batch.min(left);
        let next = from.wrapping_add(rows.wrapping_mul(src.pitch));
        // SAFETY: these are `rows` of the caller's rows, and `next` starts a row if any is left.
        unsafe {
            match left == count {
                _ if rows_prefetch => {}
                true => prefetch::fetch_first(from, left * len),
                false => prefetch::fetch(next, (left - rows) * len),
            }
            if rows == 1 {
                copy(to, from, len, rows_prefetch);
            } else {
                kernel(to, from, len, rows, dst.pitch, src.pitch);
            }
        }
        left -= rows;
        (to, from) = (to.wrapping_add(rows.wrapping_mul(dst.pitch)), next);
    }
}

/// The packet that moves one whole vector, without its closing brace. Two registers take turns as the
/// newer one, because `vlalign` may stall on a register that was moved in the packet before.
macro_rules! move_vector {
    ($newer:ident after $older:ident) => {
        concat!(
            "{{ ",
            stringify!($newer),
            ".cur = vmem({from}++#1)
                v2 = vlalign(",
            stringify!($newer),
            ", ",
            stringify!($older),
            ", r6)
                vmem({to}++#1) = v2.new"
        )
    };
}

/// Copies runs given as `(dst, src, len)`. Short ones that store whole vectors take no call.
///
/// # Safety
/// The conditions of [`copy`] and [`ReadAhead::read`] hold for every run. The compiler must be
/// unable to count `runs` ahead, or it could keep that count in the loop registers.
#[inline(never)]
pub(crate) unsafe fn copy_each(
    runs: impl Iterator<Item = (usize, usize, usize)>,
    mut ahead: ReadAhead,
    cached: bool,
) {
    let fetch_beyond = fetch_beyond(cached);
    for (dst, src, len) in runs {
        debug_assert!(len != 0 && dst.abs_diff(src) >= len, "a run is empty or overlaps itself");
        // SAFETY: the caller vouches for `ahead`.
        if unsafe { ahead.read(src, len) } || (dst | len) % VECTOR != 0 {
            // SAFETY: the caller vouches for each run.
            unsafe { one_run(dst, src, len, fetch_beyond) };
            continue;
        }
        // SAFETY: loads start at the vector of the first source byte and stop at that of the
        // last. Stores are of exactly the destination.
        unsafe {
            asm!(
                "{{ {pairs} = lsr({len}, #8); r7 = and({len}, #128); {to} = {dst}; v0 = vmem({src}+#0) }}",
                "{{ loop0(2f, {pairs}); r6 = sub(#0, {src}); {from} = add({src}, #127)
                    p0 = cmp.eq(r7, #0); if (p0.new) jump:t 2f }}",
                // An odd vector goes first.
                concat!(move_vector!(v1 after v0), "; p0 = cmp.eq({pairs}, #0) }}"),
                "{{ v0 = v1; if (p0) jump:nt 3f }}",
                "2:", concat!(move_vector!(v1 after v0), " }}"),
                concat!(move_vector!(v0 after v1), " }}:endloop0"),
                "3:",
                dst = in(reg) dst,
                src = in(reg) src,
                len = in(reg) len,
                to = out(reg) _,
                from = out(reg) _,
                pairs = out(reg) _,
                out("r6") _, out("r7") _, out("p0") _,
                options(nostack),
            );
        }
    }
}

/// Copies one run, and prefetches if it has more than `fetch_beyond` whole vectors.
///
/// # Safety
/// As for [`copy`]; `fetch_beyond` is at least a window's vectors.
#[inline(never)]
unsafe extern "C" fn one_run(dst: usize, src: usize, len: usize, fetch_beyond: usize) {
    // SAFETY: loads start at the vector of the first source byte and stop at that of the last.
    // Stores cover the destination's vectors, masked by `q0` before it and `q1` after it.
    // A prefetch starts at a source byte of a whole vector that is still to be copied.
    unsafe {
        asm!(
            "{{ {end} = and({to}, #127); {last} = add({from}, {n})
                v0 = vmem({from}+#0); q0 = vsetq({to}) }}",
            // `end` counts from the start of the first destination vector.
            "{{ {end} = add({end}, {n}); {last} = add({last}, #-1)
                r6 = sub({to}, {from}); {from} = sub({from}, {end}) }}",
            "{{ p0 = cmp.gtu({end}, #127); if (!p0.new) jump:nt 6f
                {n} = add({end}, #-128); q1 = vsetq({end}) }}",
            "{{ {from} = add({from}, #127); {n} = lsr({n}, #7); {pairs} = lsr({end}, #8)
                {end} = and({end}, #127) }}",
            "{{ v1.cur = vmem({from}++#1); v2 = vlalign(v1, v0, r6)
                p0 = cmp.gtu({n}, {beyond}); p3 = tstbit({n}, #0) }}",
            "{{ if (!q0) vmem({to}++#1) = v2; v0 = v1; loop0(3f, {pairs}); if (p0) jump:nt 4f }}",
            // An odd number of vectors starts in the middle of the loop.
            "2: {{ p1 = cmp.eq({n}, #0); p2 = cmp.eq({end}, #0); if (p1.new) jump:nt 5f
                   if (p3) jump:nt 22f }}",
            "3:", concat!(move_vector!(v1 after v0), " }}"),
            "22:", concat!(move_vector!(v0 after v1), " }}:endloop0"),
            "5: {{ v1.cur = vmem({last}+#0); v2 = vlalign(v1, v0, r6); if (p2) jump:t 9f }}",
            "{{ if (q1) vmem({to}+#0) = v2; jump 9f }}",

            // Whole windows. Each asks for what follows it, and the first for itself too.
            // `n` becomes an `l2fetch` operand, never zero, and `pairs` is what follows the last window.
            "4: {{ {beyond} = add({n}, #-1); {ahead} = add({from}, #{window})
                   {n} = add({n}, ##{fetch_vectors} - {per_window}) }}",
            "{{ {pairs} = extractu({beyond}, #{per_window_log2} - 1, #1)
                {beyond} = lsr({beyond}, #{per_window_log2}); {full} = ##{fetch_vectors} + {per_window} }}",
            "{{ loop1(7f, {beyond}); {beyond} = minu({n}, {full}); {pairs} = add({pairs}, #1) }}",
            "{{ {start} = {from}; {beyond} = add({beyond}, #{per_window}) }}",
            "7: {{ l2fetch({start}, {beyond}); {ahead} = add({ahead}, #{window})
                   {n} = add({n}, #-{per_window}) }}",
            "{{ loop0(8f, #{per_window} / 2); {beyond} = minu({n}, {full}); {start} = {ahead} }}",
            "8:", concat!(move_vector!(v1 after v0), " }}"),
            concat!(move_vector!(v0 after v1), " }}:endloop0:endloop1"),
            "{{ loop0(3b, {pairs}); v1 = v0; jump 2b }}",

            // The whole run lies inside one destination vector.
            "6: {{ v1.cur = vmem({last}+#0); v2 = vlalign(v1, v0, r6); q1 = and(q1, !q0) }}",
            "{{ if (q1) vmem({to}+#0) = v2 }}",
            "9:",
            to = inout(reg) dst => _,
            from = inout(reg) src => _,
            n = inout(reg) len => _,
            beyond = inout(reg) fetch_beyond => _,
            end = out(reg) _,
            last = out(reg) _,
            start = out(reg) _,
            ahead = out(reg) _,
            full = out(reg) _,
            pairs = out(reg) _,
            window = const WINDOW,
            per_window = const WINDOW / VECTOR,
            per_window_log2 = const (WINDOW / VECTOR).ilog2(),
            fetch_vectors = const FETCH_VECTORS,
            out("r6") _, out("p0") _, out("p1") _, out("p2") _, out("p3") _,
            options(nostack),
        );
    }
}

/// Copies rows of any length and alignment.
///
/// # Safety
/// As for [`copy_rows`].
#[inline(never)]
unsafe extern "C" fn any_rows(
    dst: usize,
    src: usize,
    len: usize,
    count: usize,
    dst_pitch: usize,
    src_pitch: usize,
) {
    // SAFETY: each row is accessed as in `one_run`. A row that ends on a vector boundary stores
    // its empty tail at its last byte's vector, not the next one.
    unsafe {
        asm!(
            "{{ loop1(2f, r7); {end} = and({dst}, #127); {len} = add({len}, #-1); jump 2f }}",
            // The whole row lies inside one destination vector.
            "4: {{ q1 = and(q1, !q0); jump 5f }}",
            "2: {{ {from} = sub({src}, {end}); {end} += add({len}, #1)
                   v0 = vmem({src}+#0); q0 = vsetq({dst}) }}",
            "{{ r7 = lsr({end}, #7); {from} = add({from}, #127)
                r6 = sub({dst}, {src}); q1 = vsetq({end}) }}",
            "{{ p0 = cmp.eq(r7, #0); if (p0.new) jump:nt 4b
                r7 = add(r7, #-1); {last} = add({src}, {len}) }}",
            "{{ v1.cur = vmem({from}++#1); v2 = vlalign(v1, v0, r6)
                {to} = add({dst}, #128); p0 = cmp.eq(r7, #0) }}",
            "{{ if (!q0) vmem({dst}+#0) = v2; v0 = v1; {end} = lsr({end}, #8); if (p0) jump:nt 5f }}",
            "{{ loop0(3f, {end}); p0 = tstbit(r7, #0); if (p0.new) jump:nt 6f }}",
            "3:", concat!(move_vector!(v1 after v0), " }}"),
            "6:", concat!(move_vector!(v0 after v1), " }}:endloop0"),
            "5: {{ v1.cur = vmem({last}+#0); v2 = vlalign(v1, v0, r6)
                   {to} = add({dst}, {len}); {dst} = add({dst}, {dst_pitch}) }}",
            "{{ if (q1) vmem({to}+#0) = v2; {src} = add({src}, {src_pitch})
                {end} = and({dst}, #127) }}:endloop1",
            dst = inout(reg) dst => _,
            src = inout(reg) src => _,
            len = inout(reg) len => _,
            dst_pitch = in(reg) dst_pitch,
            src_pitch = in(reg) src_pitch,
            to = out(reg) _,
            from = out(reg) _,
            end = out(reg) _,
            last = out(reg) _,
            inout("r7") count => _,
            out("r6") _, out("p0") _,
            options(nostack),
        );
    }
}

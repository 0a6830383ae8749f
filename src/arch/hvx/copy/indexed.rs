//! Copies between a list of rows and the rows of a table that indices name.

use core::arch::asm;

use crate::arch::hvx::VECTOR;
use crate::arch::hvx::prefetch::{FETCH_VECTORS, WINDOW};
use crate::arch::scalar;
use crate::rows::Rows;

/// How many rows ahead of its copying a gather prefetches.
const AHEAD: usize = 3;

/// Copies row `indices[i]` of `table` to row `i` of `list` if `GATHER`, and else the other way.
/// `cached` says that the source is worth prefetching.
///
/// # Safety
/// `len` is not zero. Of the rows of `len` named, the sources are readable, the destinations are
/// writable, and no source overlaps a destination.
#[inline(always)]
pub(crate) unsafe fn copy_indexed<const GATHER: bool>(
    list: Rows,
    table: Rows,
    indices: &[u32],
    len: usize,
    cached: bool,
) {
    debug_assert!(len != 0, "rows are not empty");
    let low_bits = list.addr | list.pitch | table.addr | table.pitch | len;
    // A row longer than a window prefetches for itself, and hides the cost of a call.
    let in_one_loop = low_bits.is_multiple_of(VECTOR) && len <= WINDOW && !indices.is_empty();
    // SAFETY: the rows are accessible. Both vector kernels get an index; the first gets whole, aligned
    // vectors within a window, and the second at most one vector a row.
    unsafe {
        if in_one_loop {
            aligned_rows::<GATHER>(&list, &table, indices.as_ptr(), indices.len(), len, cached);
        } else if len <= VECTOR && !indices.is_empty() && !scalar::are_elements(list, table, len) {
            short_rows::<GATHER>(&list, &table, indices.as_ptr(), indices.len(), len);
        } else {
            scalar::copy_indexed::<GATHER>(list, table, indices, len, cached);
        }
    }
}

/// # Safety
/// As for [`copy_indexed`], with `count` indices, at least one. Every row is whole, aligned
/// vectors, and at most a window.
#[inline(never)]
unsafe extern "C" fn aligned_rows<const GATHER: bool>(
    list: &Rows,
    table: &Rows,
    indices: *const u32,
    count: usize,
    len: usize,
    cached: bool,
) {
    macro_rules! rows {
        ($copy_vector:literal, $fetch:literal) => {
            asm!(
                "{{ loop1(2f, {count}); {list} = sub({list}, {gap}) }}",
                // Each row finds itself, and a later one to ask for, which is at most the last.
                "2: {{ {row} = memw({index}++#4); {next} = memw({ahead}++#4); loop0(3f, {vectors})
                       {list} = add({list}, {gap}) }}",
                "{{ {row} = add({table}, mpyi({row}, {pitch})); {next} = add({table}, mpyi({next}, {pitch}))
                    p1 = cmp.gtu({ahead}, {last}); if (p1.new) {ahead} = {last} }}",
                $fetch,
                "3:", concat!("{{ ", $copy_vector, " }}:endloop0:endloop1"),
                ahead = inout(reg) indices.add(AHEAD.min(count - 1)) => _,
                list = inout(reg) list.addr => _,
                index = inout(reg) indices => _,
                gap = in(reg) list.pitch.wrapping_sub(len),
                table = in(reg) table.addr,
                pitch = in(reg) table.pitch,
                last = in(reg) indices.add(count - 1),
                count = in(reg) count,
                vectors = in(reg) len / VECTOR,
                fetch = in(reg) FETCH_VECTORS + len / VECTOR,
                next = out(reg) _,
                row = out(reg) _,
                out("p1") _,
                options(nostack),
            )
        };
    }
    // SAFETY: no load passes the last index, and only the rows' own vectors are accessed or
    // prefetched.
    unsafe {
        match (GATHER, cached) {
            (true, true) => {
                rows!("v0.cur = vmem({row}++#1); vmem({list}++#1) = v0", "l2fetch({next}, {fetch})")
            }
            (true, false) => rows!("v0.cur = vmem({row}++#1); vmem({list}++#1) = v0", "// {fetch}"),
            (false, _) => rows!("v0.cur = vmem({list}++#1); vmem({row}++#1) = v0", "// {fetch}"),
        }
    }
}

/// Each row is rotated into its lanes, and stored to the vectors of its first and last bytes. The
/// second mask is empty if those are the same.
///
/// # Safety
/// As for [`copy_indexed`], with `count` indices, at least one. `len` is at most a vector.
#[inline(never)]
unsafe extern "C" fn short_rows<const GATHER: bool>(
    list: &Rows,
    table: &Rows,
    indices: *const u32,
    count: usize,
    len: usize,
) {
    // `r6` is the source and `r7` the destination, as `valign` can name only the first registers.
    macro_rules! rows {
        ($in_list:literal, $in_table:literal, $first_dst:literal) => {
            asm!(
                "{{ v8 = vsplat({ones}); v9 = vxor(v9, v9); {row} = memw({index}++#4); loop0(2f, {n}) }}",
                "{{ v8 = valign(v9, v8, r6); {row} = add({table}, mpyi({row}, {pitch})) }}",
                // The first store is empty, but still needs an address that may be written.
                concat!("{{ ", $in_list, " = {list}; ", $in_table, " = {row}; q1 = xor(q1, q1)
                            {n} = ", $first_dst, " }}"),
                // The second store of each row waits for the next row's first load.
                "2: {{ v0 = vmem(r6+#0); if (q1) vmem({n}+#0) = v3; v5 = vlalign(v8, v9, r7)
                       {list} = add(r6, {reach}) }}",
                "{{ v1.cur = vmem({list}+#0); v2 = valign(v1, v0, r6); q0 = vand(v5, {ones})
                    p0 = cmp.gtu({end}, {index}) }}",
                "{{ v6 = vlalign(v9, v8, r7); if (p0) {row} = memw({index}++#4) }}",
                "{{ v3 = vlalign(v2, v2, r7); q1 = vand(v6, {ones}); {n} = add(r7, {reach})
                    {row} = add({table}, mpyi({row}, {pitch})) }}",
                concat!("{{ if (q0) vmem(r7+#0) = v3; ", $in_table, " = {row}; ",
                        $in_list, " = add(", $in_list, ", {list_pitch}) }}:endloop0"),
                "{{ if (q1) vmem({n}+#0) = v3 }}",
                list = inout(reg) list.addr => _,
                list_pitch = in(reg) list.pitch,
                table = in(reg) table.addr,
                pitch = in(reg) table.pitch,
                index = inout(reg) indices => _,
                end = in(reg) indices.add(count),
                n = inout(reg) count => _,
                reach = in(reg) len - 1,
                ones = in(reg) u32::MAX,
                row = out(reg) _,
                inout("r6") VECTOR - len => _,
                out("r7") _, out("p0") _,
                options(nostack),
            )
        };
    }
    // SAFETY: no load passes the last index. Accesses are to the vectors of a row's first and last
    // bytes, and stores are masked by `v8`, which is a row's lanes, moved as the row is.
    unsafe { if GATHER { rows!("r7", "r6", "{list}") } else { rows!("r6", "r7", "{row}") } }
}

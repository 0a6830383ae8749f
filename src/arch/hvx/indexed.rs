//! Copies between a list of rows and the rows of a table that indices name.

use core::arch::asm;

use super::VECTOR;
use super::prefetch::{FETCH_VECTORS, WINDOW, fetch};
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
    // SAFETY: the same conditions, and `in_one_loop` is the rest of what `aligned_rows` asks.
    unsafe {
        if in_one_loop {
            for &index in indices.iter().take(if GATHER && cached { AHEAD } else { 0 }) {
                fetch(table.addr + index as usize * table.pitch, len);
            }
            aligned_rows::<GATHER>(&list, &table, indices.as_ptr(), indices.len(), len, cached);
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
    // SAFETY: no load passes the last index, and only the rows' own vectors are accessed.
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

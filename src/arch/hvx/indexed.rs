//! Copies between a list of rows and the rows of a table that indices name.

use core::arch::asm;

use super::VECTOR;
use super::prefetch::{FETCH_VECTORS, WINDOW};
use crate::arch::scalar;
use crate::rows::Rows;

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
        ($copy_vector:literal, $fetch:expr) => {
            asm!(
                "{{ loop1(2f, {count}); {next} = memw({index}++#4); p0 = cmp.eq({fetch}, #0) }}",
                "{{ {next} = add({table}, mpyi({next}, {pitch})); {index} = minu({index}, {last})
                    {list} = sub({list}, {gap}) }}",
                // Each row finds the one after it, and asks for it. The last finds itself.
                "2: {{ {row} = {next}; {next} = memw({index}++#4); loop0(3f, {vectors})
                       {list} = add({list}, {gap}) }}",
                "{{ {next} = add({table}, mpyi({next}, {pitch})); if (p0) jump:nt 3f
                    p1 = cmp.gtu({index}, {last}); if (p1.new) {index} = {last} }}",
                "{{ l2fetch({next}, {fetch}) }}",
                "3:", concat!("{{ ", $copy_vector, " }}:endloop0:endloop1"),
                list = inout(reg) list.addr => _,
                index = inout(reg) indices => _,
                gap = in(reg) list.pitch - len,
                table = in(reg) table.addr,
                pitch = in(reg) table.pitch,
                last = in(reg) indices.add(count - 1),
                count = in(reg) count,
                vectors = in(reg) len / VECTOR,
                fetch = in(reg) if $fetch { FETCH_VECTORS + len / VECTOR } else { 0 },
                next = out(reg) _,
                row = out(reg) _,
                out("p0") _, out("p1") _,
                options(nostack),
            )
        };
    }
    // SAFETY: `index` never passes the last index, and only the rows' own vectors are accessed.
    unsafe {
        if GATHER {
            rows!("v0.cur = vmem({row}++#1); vmem({list}++#1) = v0", cached);
        } else {
            rows!("v0.cur = vmem({list}++#1); vmem({row}++#1) = v0", false);
        }
    }
}

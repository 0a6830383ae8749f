//! Transposes of any shape in 16 vector registers, for a workspace that cannot hold a square.
//!
//! It takes 16 columns at a time, so it loads a row of narrow elements several times over.

use core::arch::asm;

use crate::arch::hvx::prefetch::{WINDOW, fetch_rows};
use crate::arch::hvx::vector::Tail;
use crate::arch::{VECTOR, cut};
use crate::rows::Rows;

const COLUMNS: usize = 16;

/// What the tiles of a transpose share.
struct Tiles {
    dst_pitch: usize,
    src_pitch: usize,
    size: usize,
    /// The source rows in a tile. They make at most a vector of each destination row.
    height: usize,
    tail: Tail,
}

/// # Safety
/// As for [`transpose`](super::transpose()); `stage` holds two vectors.
#[inline(never)]
pub(super) unsafe fn in_registers(
    [dst, src]: [Rows; 2],
    size: usize,
    [rows, columns]: [usize; 2],
    cached: bool,
    stage: usize,
) {
    let height = rows.min(VECTOR >> size.trailing_zeros());
    let (len, end) = (height * size, src.addr + (rows - 1) * src.pitch + columns * size);
    // SAFETY: the source is readable, and the stage holds its tail.
    let tail = unsafe { Tail::new(stage, src.addr..end) };
    let tiles = &Tiles { dst_pitch: dst.pitch, src_pitch: src.pitch, size, height, tail };
    for (row, _) in cut(rows, height) {
        // The last band overlaps the one before it, so that it stores whole vectors too.
        let row = row.min(rows - height);
        for (column, width) in cut(columns, COLUMNS) {
            let (to, from) =
                (dst.addr + column * dst.pitch + row * size, src.addr + row * src.pitch);
            let (offset, later) = (column * size, columns - column - width);
            let may_spill = (dst.pitch == len) & ((later + 1) * len >= VECTOR);
            // SAFETY: the tile is within both sides, and spills only over rows that are written later.
            // A prefetch starts at an element.
            unsafe {
                if cached && offset.is_multiple_of(VECTOR) && offset + VECTOR < columns * size {
                    let ahead = Rows { addr: from + offset + VECTOR, ..src };
                    fetch_rows(ahead, VECTOR, height.min(WINDOW / VECTOR));
                }
                tile(tiles, to, from + offset, width, (len == VECTOR) | may_spill);
            }
        }
    }
}

/// Collects 16 elements of each source row in `v0` to `v15`, and deals those into columns.
///
/// # Safety
/// The tile's rows start in the source of `tiles.tail`. Its `width` destination rows are writable: a
/// vector of each if `is_whole`, and else under a vector. `width` is 1 to 16.
#[inline(never)]
unsafe extern "C" fn tile(tiles: &Tiles, dst: usize, src: usize, width: usize, is_whole: bool) {
    let Tiles { dst_pitch, src_pitch, size, height, tail } = *tiles;
    macro_rules! tile {
        ($($v:literal)+; $($low:literal $high:literal),+) => {
            asm!(
                $(concat!(
                    "{{ loop0(2f, {per_vector}); p2 = cmp.gt({rows}, #0); if (!p2.new) jump:nt 3f
                        {rows} = sub({rows}, {per_vector}) }}
                    2: {{ v16 = vmemu({at}+#0); p1 = cmp.eq({from}, {last})
                          if (!p1.new) {from} = add({from}, {src_pitch}) }}
                    {{ v", $v, " = vlalign(v16, v", $v, ", r7); p0 = cmp.gtu({tail}, {from})
                       if (p0.new) {at} = {from}; if (!p0.new) {at} = add({from}, {distance}) }}:endloop0"
                ),)+
                "3: {{ r7 = sub(#128, {len}); {from} = #-1; v18 = vxor(v18, v18); p1 = cmp.eq({whole}, #0) }}",
                $(concat!("{{ vdeal(v", $high, ", v", $low, ", {unit}) }}"),)+
                "{{ v17 = vsplat({from}); if (p1) jump:nt 4f }}",
                $(concat!(
                    "{{ vmemu(r5+#0) = v", $v, "; r5 = add(r5, {dst_pitch})
                        p0 = cmp.eq(r5, r6); if (p0.new) jump:nt 5f }}"
                ),)+
                // `v17` has a row's lanes. It moves as the row does, and masks its two stores.
                "4: {{ v17 = valign(v18, v17, r7); {len} = add({len}, #-1) }}",
                $(concat!(
                    "{{ v19 = vlalign(v17, v18, r5); {at} = add(r5, {len}); p0 = cmp.eq(r5, r6) }}
                    {{ v20 = vlalign(v18, v17, r5); q0 = vand(v19, {from}) }}
                    {{ v16 = vlalign(v", $v, ", v", $v, ", r5); q1 = vand(v20, {from}) }}
                    {{ if (q0) vmem(r5+#0) = v16; r5 = add(r5, {dst_pitch}) }}
                    {{ if (q1) vmem({at}+#0) = v16; if (p0) jump:nt 5f }}"
                ),)+
                "5:",
                from = inout(reg) src => _,
                at = inout(reg) tail.redirect(src) => _,
                last = in(reg) src + (height - 1) * src_pitch,
                rows = inout(reg) height => _,
                per_vector = in(reg) (VECTOR / COLUMNS) >> size.trailing_zeros(),
                len = inout(reg) height * size => _,
                unit = in(reg) size.wrapping_neg(),
                whole = in(reg) usize::from(is_whole),
                tail = in(reg) tail.start,
                distance = in(reg) tail.distance,
                src_pitch = in(reg) src_pitch,
                dst_pitch = in(reg) dst_pitch,
                inout("r5") dst => _,
                in("r6") dst + (width - 1) * dst_pitch,
                inout("r7") VECTOR - COLUMNS * size => _,
                out("p0") _, out("p1") _, out("p2") _,
                options(nostack),
            )
        };
    }
    // SAFETY: loads stop at the last row, and go to the tail's copy near the source's end. Stores stop
    // at the last row, and unless `is_whole` are masked to the vectors of a row's first and last bytes.
    unsafe {
        tile!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15;
            0 1, 2 3, 4 5, 6 7, 8 9, 10 11, 12 13, 14 15, 0 2, 1 3, 4 6, 5 7, 8 10, 9 11, 12 14, 13 15,
            0 4, 1 5, 2 6, 3 7, 8 12, 9 13, 10 14, 11 15, 0 8, 1 9, 2 10, 3 11, 4 12, 5 13, 6 14, 7 15)
    }
}

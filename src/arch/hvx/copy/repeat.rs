//! Fills with elements of any size, and of rows that are several to a vector.

use core::arch::asm;
use core::mem::MaybeUninit;

use super::fill::splat_rows;
use crate::arch::hvx::VECTOR;
use crate::arch::hvx::butterfly::{self, quotient};
use crate::arch::hvx::vector::{rounds, spread, store};
use crate::arch::workspace::MAX_PITCH;
use crate::arch::{FillPattern, rolled, scalar};
use crate::rows::Rows;

/// With fewer rows than this, working out a mask for several costs more than it saves.
const MANY_ROWS: usize = 16;

/// Fills each of `count` rows of `len` bytes with `pattern`, over and over.
///
/// # Safety
/// `len` and `count` are not zero. The rows are writable, and each is after the one before it.
#[inline(never)]
pub(crate) unsafe fn repeat_rows(dst: Rows, pattern: FillPattern, len: usize, count: usize) {
    let word = pattern.0 as u32;
    let after = |len: usize| (pattern.0 >> (8 * (len % 4))) as u32;
    let is_one_word = (pattern.0 >> 32) as u32 == word && (count == 1 || after(dst.pitch) == word);
    let word = after(dst.addr.wrapping_neg());
    // SAFETY: the rows are writable, and close rows have a pitch of at most `MAX_PITCH`.
    unsafe {
        if !is_one_word {
            wide_rows(dst, pattern, len, count);
        } else if count >= MANY_ROWS && dst.pitch <= MAX_PITCH {
            close_rows(dst, word, len, count);
        } else if scalar::are_elements(dst, dst, len) {
            scalar::repeat_rows(dst, pattern, len, count);
        } else {
            splat_rows(dst.addr, word, len, count, dst.pitch);
        }
    }
}

/// For a pattern that no one word gives to every row.
///
/// # Safety
/// As for [`repeat_rows`].
#[inline(never)]
unsafe fn wide_rows(rows: Rows, pattern: FillPattern, len: usize, count: usize) {
    let Some(last) = len.checked_sub(VECTOR) else {
        // SAFETY: the same conditions.
        return unsafe { scalar::repeat_rows(rows, pattern, len, count) };
    };
    for dst in rolled(0..count).map(|row| rows.addr + row * rows.pitch) {
        let head = dst.wrapping_neg() % VECTOR;
        let aligned = spread(pattern.after(head));
        // SAFETY: the row is writable. The first and last stores overlap the aligned ones between
        // them, and none leaves the row.
        unsafe {
            store::<false>(dst, spread(pattern));
            for i in rounds((len - head) / VECTOR) {
                store::<true>(dst + head + i * VECTOR, aligned);
            }
            store::<false>(dst + last, spread(pattern.after(last)));
        }
    }
}

/// # Safety
/// As for [`repeat_rows`]; the pitch is at most [`MAX_PITCH`].
#[inline(never)]
unsafe fn close_rows(dst: Rows, word: u32, len: usize, count: usize) {
    let Rows { addr, pitch } = dst;
    let lead = addr % VECTOR;
    let phase = quotient(lead + pitch - 1, pitch) * pitch - lead;
    let mut columns = MaybeUninit::<[u8; VECTOR]>::uninit();
    let columns = columns.as_mut_ptr().expose_provenance();
    // SAFETY: `columns` holds a vector, and the range is that of the caller's rows.
    unsafe {
        store::<false>(columns, butterfly::places(pitch, phase)[1]);
        masked_vectors(addr, addr + (count - 1) * pitch + len, word, len, pitch, columns);
    }
}

/// Stores `word` from `dst` to `end`, in the lanes whose column is below `len`.
///
/// # Safety
/// The range is not empty, and those lanes of it are writable. `columns` is a vector, with
/// how far each lane of the first vector is into a `pitch` of at most [`MAX_PITCH`].
#[inline(never)]
unsafe extern "C" fn masked_vectors(
    dst: usize,
    end: usize,
    word: u32,
    len: usize,
    pitch: usize,
    columns: usize,
) {
    const BYTES: usize = 0x0101_0101;
    let step = VECTOR - quotient(VECTOR, pitch) * pitch;
    // SAFETY: stores are masked to the rows, and by `q1` and `q2` to the range. `v1` has the columns
    // of the vector after the one that is stored. They wrap as the lesser of two unsigned sums.
    unsafe {
        asm!(
            "{{ v1 = vmemu({columns}+#0); v2 = vsplat({lens}); v3 = vsplat({step}) }}",
            "{{ v4 = vsplat({wrapped}); v0 = vsplat({word}); q1 = vsetq({dst}) }}",
            "{{ v5.b = vadd(v1.b, v3.b); v6.b = vadd(v1.b, v4.b); q0 = vcmp.gt(v2.ub, v1.ub)
                loop0(2f, {more}) }}",
            "{{ v1.ub = vmin(v5.ub, v6.ub); q2 = vsetq({end}); p0 = cmp.eq({more}, #0) }}",
            "{{ q0 = and(q0, !q1); {end} = and({end}, #127); if (p0) jump:nt 3f }}",
            "2: {{ if (q0) vmem({dst}++#1) = v0; v5.b = vadd(v1.b, v3.b); v6.b = vadd(v1.b, v4.b) }}",
            "{{ q0 = vcmp.gt(v2.ub, v1.ub); v1.ub = vmin(v5.ub, v6.ub) }}:endloop0",
            "3: {{ p0 = cmp.eq({end}, #0); if (p0.new) jump:t 4f }}",
            "{{ q0 = and(q0, q2) }}",
            "4: {{ if (q0) vmem({dst}+#0) = v0 }}",
            dst = inout(reg) dst => _,
            end = inout(reg) end => _,
            more = in(reg) (end - 1) / VECTOR - dst / VECTOR,
            columns = in(reg) columns,
            word = in(reg) word,
            lens = in(reg) len * BYTES,
            step = in(reg) step * BYTES,
            wrapped = in(reg) (256 + step - pitch) * BYTES,
            out("p0") _,
            options(nostack),
        );
    }
}

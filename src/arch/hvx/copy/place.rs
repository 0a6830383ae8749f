//! Spreads adjacent short rows to a pitch, several to a vector, and leaves the gaps alone.
//!
//! Each aligned vector of the destination is one permutation of the source, stored under a mask.
//! Both depend only on the vector's *phase*: how far into a pitch it starts.

use core::arch::asm;
use core::mem::MaybeUninit;
use core::ops::Range;

use crate::arch::Stage;
use crate::arch::hvx::VECTOR;
use crate::arch::hvx::butterfly::{self, FILLED, MAX_PITCH, ROWS_PER_ROUTE, quotient};
use crate::arch::hvx::prefetch::{WINDOW, fetch, fetch_first};
use crate::arch::hvx::vector::store;

/// The entries in each table. Each takes a vector of stack, and threads' stacks are small.
const ENTRIES: usize = 16;

/// The entry of the vector that follows one, and the source bytes that it takes.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Link {
    entry: usize,
    taken: usize,
}

/// Where the next vector starts, and the tables, which have an entry for each phase.
struct Position {
    /// The first source byte that the vector wants, which may lie before the source.
    src: usize,
    link: Link,
    /// The source's first and last bytes.
    bounds: [usize; 2],
    routes: usize,
    links: *const Link,
}

/// Whether the phases fit the tables, and there are enough rows to pay for a permutation for each.
#[inline(always)]
pub(crate) fn is_worth_placing(pitch: usize, count: usize) -> bool {
    let phases = pitch.wrapping_shr(pitch.trailing_zeros());
    (1..=MAX_PITCH).contains(&pitch) && phases <= ENTRIES && count >= ROWS_PER_ROUTE * phases
}

/// Copies `count` adjacent rows of `len` at `src` to a `pitch` that is longer, if they are close
/// and many, and says whether it did. `pieces` hold the rows and the gaps between them.
///
/// # Safety
/// The source is readable. The rows in `pieces` are writable, and disjoint from it.
#[inline(never)]
pub(crate) unsafe fn place(
    pieces: &mut dyn Iterator<Item = Range<usize>>,
    pitch: usize,
    src: usize,
    [len, count]: [usize; 2],
    cached: bool,
) -> bool {
    if !is_worth_placing(pitch, count) {
        return false;
    }
    let mut routes = Stage::<{ ENTRIES * VECTOR }>::new();
    let mut links = [MaybeUninit::<Link>::uninit(); ENTRIES];
    let (routes, links) = (routes.addr(), links.as_mut_ptr().cast::<Link>());
    let rows = quotient(VECTOR, pitch);
    // An entry is a phase less the low bits that its whole cycle shares, as far as it must be to fit.
    let shift = usize::from(pitch > ENTRIES) + usize::from(pitch > 2 * ENTRIES);
    let mut low_bits = 0;
    let link_of = |phase: usize| {
        let next = phase + VECTOR - rows * pitch;
        let (rows, next) = if next < pitch { (rows, next) } else { (rows + 1, next - pitch) };
        (Link { entry: phase >> shift, taken: rows * len + next.min(len) - phase.min(len) }, next)
    };
    let bounds = [src, src + count * len - 1];
    let mut at = Position { src, link: link_of(0).0, bounds, routes, links };
    // About a window of the source fills this much.
    let window = if cached { WINDOW * quotient(pitch, len) } else { usize::MAX };
    let wanted = if cached && count * len > WINDOW { src + count * len } else { 0 };
    // SAFETY: the source starts there.
    unsafe { fetch_first(src, wanted.saturating_sub(src)) };
    // Vectors have phases in a cycle. This has a bit for each cycle that is in the tables.
    let (mut known, cycles) = (0u64, 1 << pitch.trailing_zeros());
    let mut past = 0;

    for Range { mut start, end } in pieces {
        if (past | start) % VECTOR != 0 || known == 0 {
            // Go back to the end of the last piece, and then to the start of this one's vector.
            let mut first = at.link.entry << shift | low_bits;
            for back in [past, start % VECTOR].into_iter().filter(|&back| back != 0) {
                let (phase, rows) = (first, quotient(back + pitch - 1 - first, pitch));
                first = phase + rows * pitch - back;
                at.link = link_of(first).0;
                at.src =
                    at.src.wrapping_add(first.min(len)).wrapping_sub(rows * len + phase.min(len));
            }
            let wanted_bits = first & ((1 << shift) - 1);
            if wanted_bits != low_bits {
                (low_bits, known) = (wanted_bits, 0);
            }
            let (cycle, mut phase) = (1 << (first & (cycles - 1)), first);
            while known & cycle == 0 {
                let (entry, next) = (phase >> shift, link_of(phase).1);
                // SAFETY: a phase is less than the pitch, so both tables have its entry.
                unsafe {
                    store::<true>(routes + entry * VECTOR, butterfly::opening(len, pitch, phase));
                    links.add(entry).write(link_of(next).0);
                }
                phase = next;
                known |= if phase == first { cycle } else { 0 };
            }
        }
        while start != end {
            let stop = end.min((start & !(VECTOR - 1)).saturating_add(window));
            let ahead = at.src.wrapping_add(WINDOW);
            if ahead < wanted && at.src != src {
                // SAFETY: it is before the source's end.
                unsafe { fetch(ahead, stop - start) };
            }
            // SAFETY: these are the next bytes of the caller's pieces, and their cycle is known.
            unsafe { masked_vectors(start, stop, &mut at) };
            start = stop;
        }
        past = end.wrapping_neg() % VECTOR;
    }
    true
}

/// Writes the rows' bytes from `dst` to `end`, and moves `at` past the last vector.
///
/// # Safety
/// The range is not empty, and the rows' bytes in it are writable. `at` is at its first vector, the
/// tables hold that vector's cycle, and the source is readable within its bounds.
#[inline(never)]
unsafe extern "C" fn masked_vectors(dst: usize, end: usize, at: &mut Position) {
    // SAFETY: no load leaves the vectors of the source's bounds, or the known part of the tables.
    // Stores are masked to the rows, and by `q1` and `q2` to the range. Each is a round late.
    unsafe {
        asm!(
            "{{ {first} = maxu(r6, {first}); {next} = add(r6, #127)
                {route} = addasl({routes}, r8, #7) }}",
            "{{ v0 = vmem({first}+#0); {next} = minu({next}, {last}); q1 = vsetq({dst})
                loop0(2f, {more}) }}",
            "{{ v4.cur = vmem({route}+#0); q0 = vand(v4, {filled}); q2 = vsetq({end})
                p0 = cmp.eq({more}, #0) }}",
            "{{ v1.cur = vmem({next}+#0); v2 = valign(v1, v0, r6); r6 = add(r6, r9)
                r9:8 = memd({links}+r8<<#3) }}",
            "{{ q0 = and(q0, !q1); {end} = and({end}, #127); if (p0) jump:nt 3f }}",
            "2: {{ v0 = vmem(r6+#0); v3 = vdelta(v2, v4); {next} = add(r6, #127)
                   {route} = addasl({routes}, r8, #7) }}",
            "{{ v4.cur = vmem({route}+#0); if (q0) vmem({dst}++#1) = v3; q0 = vand(v4, {filled})
                {next} = minu({next}, {last}) }}",
            "{{ v1.cur = vmem({next}+#0); v2 = valign(v1, v0, r6); r6 = add(r6, r9)
                r9:8 = memd({links}+r8<<#3) }}:endloop0",
            "3: {{ v3 = vdelta(v2, v4); p0 = cmp.eq({end}, #0); if (p0.new) jump:t 4f }}",
            "{{ q0 = and(q0, q2) }}",
            "4: {{ if (q0) vmem({dst}+#0) = v3 }}",
            dst = inout(reg) dst => _,
            end = inout(reg) end => _,
            more = in(reg) (end - 1) / VECTOR - dst / VECTOR,
            first = inout(reg) at.bounds[0] => _,
            last = in(reg) at.bounds[1],
            routes = in(reg) at.routes,
            links = in(reg) at.links,
            filled = in(reg) FILLED * 0x0101_0101,
            next = out(reg) _,
            route = out(reg) _,
            inout("r6") at.src,
            inout("r8") at.link.entry,
            inout("r9") at.link.taken,
            out("p0") _,
            options(nostack),
        );
    }
}

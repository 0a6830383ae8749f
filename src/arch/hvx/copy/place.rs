//! Spreads adjacent short rows to a pitch, several to a vector, and leaves the gaps alone.
//!
//! Each aligned vector of the destination is one permutation of the source, stored under a mask.
//! Both depend only on the vector's *phase*: how far into a pitch it starts.

use core::arch::asm;
use core::ops::Range;
use core::ptr;

use crate::arch::hvx::butterfly::{self, FILLED, quotient};
use crate::arch::hvx::prefetch::{WINDOW, fetch, fetch_first};
use crate::arch::hvx::vector::store;
use crate::arch::{VECTOR, Workspace, workspace};

/// The entry of the vector that follows one, and the source bytes that it takes.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Link {
    entry: usize,
    taken: usize,
}

/// Spreads adjacent short rows to a longer pitch, over one or more pieces of memory.
pub(crate) struct Placer {
    len: usize,
    pitch: usize,
    /// The first source byte that the next vector wants, which may lie before the source.
    src: usize,
    link: Link,
    /// The source's first and last bytes.
    bounds: [usize; 2],
    /// A vector of links, and then a permutation for each. Vectors have phases in a cycle, whose low
    /// bits are all the same. An entry is a phase without those bits.
    tables: usize,
    /// The low bits of the cycle that is in the tables.
    cycle: Option<usize>,
    /// How far the last vector reached past its piece.
    past: usize,
    /// The bytes to write between two prefetches.
    window: usize,
}

impl Placer {
    /// For `count` rows of `len` at `src`.
    ///
    /// # Safety
    /// They are readable, and shorter than `pitch`. The workspace has the bytes that
    /// [`to_place`](workspace::to_place) gives.
    #[inline(always)]
    pub(crate) unsafe fn new(
        pitch: usize,
        src: usize,
        [len, count]: [usize; 2],
        cached: bool,
        workspace: Workspace,
    ) -> Self {
        debug_assert!(len < pitch && workspace::to_place(pitch, count) <= workspace.len);
        let mut window = usize::MAX;
        if cached && count * len > WINDOW {
            // About a window of the source fills this much.
            window = WINDOW * quotient(pitch, len);
            // SAFETY: the source starts there.
            unsafe { fetch_first(src, count * len) };
        }
        let (link, bounds) = (Link { entry: 0, taken: 0 }, [src, src + count * len - 1]);
        Self { len, pitch, src, link, bounds, tables: workspace.addr, cycle: None, past: 0, window }
    }

    /// Writes the next piece, which has rows and the gaps between them.
    ///
    /// # Safety
    /// The source has the piece's rows. They are writable, and disjoint from it and the workspace.
    #[inline(always)]
    pub(crate) unsafe fn write(&mut self, Range { mut start, end }: Range<usize>) {
        if !(self.past | start).is_multiple_of(VECTOR) || self.cycle.is_none() {
            // SAFETY: `new` was given room for the tables.
            unsafe { self.rewind(start % VECTOR) };
        }
        while start != end {
            let stop = end.min((start & !(VECTOR - 1)).saturating_add(self.window));
            let (ahead, [first, last]) = (self.src.wrapping_add(WINDOW), self.bounds);
            // SAFETY: a prefetch starts within the source. These are the next bytes of the piece, and
            // their cycle is in the tables.
            unsafe {
                if self.window != usize::MAX && self.src > first && (first..last).contains(&ahead) {
                    fetch(ahead, stop - start);
                }
                masked_vectors(start, stop, self);
            }
            start = stop;
        }
        self.past = end.wrapping_neg() % VECTOR;
    }

    /// Goes back to the end of the last piece, and then by `lead` to the start of this one's vector.
    ///
    /// # Safety
    /// The tables are writable.
    #[inline(never)]
    unsafe fn rewind(&mut self, lead: usize) {
        let Self { len, pitch, tables, .. } = *self;
        let (shift, rows) = (pitch.trailing_zeros(), quotient(VECTOR, pitch));
        // The link to a vector of this phase, and the phase of the vector after it.
        let link_of = |phase: usize| {
            let next = phase + VECTOR - rows * pitch;
            let (rows, next) = if next < pitch { (rows, next) } else { (rows + 1, next - pitch) };
            (
                Link { entry: phase >> shift, taken: rows * len + next.min(len) - phase.min(len) },
                next,
            )
        };
        let mut first = self.link.entry << shift | self.cycle.unwrap_or(0);
        for back in [self.past, lead].into_iter().filter(|&back| back != 0) {
            let (phase, rows) = (first, quotient(back + pitch - 1 - first, pitch));
            first = phase + rows * pitch - back;
            self.src =
                self.src.wrapping_add(first.min(len)).wrapping_sub(rows * len + phase.min(len));
        }
        let (cycle, mut phase) = (Some(first & ((1 << shift) - 1)), first);
        self.link = link_of(first).0;
        while self.cycle != cycle {
            let (entry, next) = (phase >> shift, link_of(phase).1);
            // SAFETY: a phase is less than the pitch, so both tables have its entry.
            unsafe {
                store::<true>(tables + (1 + entry) * VECTOR, butterfly::opening(len, pitch, phase));
                ptr::with_exposed_provenance_mut::<Link>(tables).add(entry).write(link_of(next).0);
            }
            phase = next;
            if phase == first {
                self.cycle = cycle;
            }
        }
    }
}

/// Writes the rows' bytes from `dst` to `end`, and moves `at` past the last vector.
///
/// # Safety
/// The range is not empty, and the rows' bytes in it are writable. `at` is at its first vector, the
/// tables hold that vector's cycle, and the source is readable within its bounds.
#[inline(never)]
unsafe extern "C" fn masked_vectors(dst: usize, end: usize, at: &mut Placer) {
    // SAFETY: no load leaves the vectors of the source's bounds, or the known part of the tables.
    // Stores are masked to the rows, and by `q1` and `q2` to the range. Each is a round late.
    unsafe {
        asm!(
            "{{ {first} = maxu(r6, {first}); {next} = add(r6, #127)
                {control} = addasl({controls}, r8, #7) }}",
            "{{ v0 = vmem({first}+#0); {next} = minu({next}, {last}); q1 = vsetq({dst})
                loop0(2f, {more}) }}",
            "{{ v4.cur = vmem({control}+#0); q0 = vand(v4, {filled}); q2 = vsetq({end})
                p0 = cmp.eq({more}, #0) }}",
            "{{ v1.cur = vmem({next}+#0); v2 = valign(v1, v0, r6); r6 = add(r6, r9)
                r9:8 = memd({links}+r8<<#3) }}",
            "{{ q0 = and(q0, !q1); {end} = and({end}, #127); if (p0) jump:nt 3f }}",
            "2: {{ v0 = vmem(r6+#0); v3 = vdelta(v2, v4); {next} = add(r6, #127)
                   {control} = addasl({controls}, r8, #7) }}",
            "{{ v4.cur = vmem({control}+#0); if (q0) vmem({dst}++#1) = v3; q0 = vand(v4, {filled})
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
            controls = in(reg) at.tables + VECTOR,
            links = in(reg) at.tables,
            filled = in(reg) FILLED * 0x0101_0101,
            next = out(reg) _,
            control = out(reg) _,
            inout("r6") at.src,
            inout("r8") at.link.entry,
            inout("r9") at.link.taken,
            out("p0") _,
            options(nostack),
        );
    }
}

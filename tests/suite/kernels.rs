//! The copy and fill kernels at every alignment, with guard bytes on both sides.

use alloc::{vec, vec::Vec};

use vtcm::{Layout, Pool, Slot, ViewMut};

use crate::harness::Rng;

const VECTOR: usize = 128;
const GUARD: u8 = 0xA5;

/// Lengths that end just before, at and just after each of the first vector boundaries, counted
/// from the start of a run and from the start of its first vector.
fn lengths(alignment: usize) -> impl Iterator<Item = usize> {
    let edges = [0, VECTOR, 2 * VECTOR, VECTOR - alignment, 2 * VECTOR - alignment, 3 * VECTOR];
    edges.into_iter().flat_map(|edge| edge.saturating_sub(1)..=edge + 1)
}

/// Random source bytes, and a destination of guard bytes. Both start on a vector.
struct Bench<'a> {
    src: &'a [u8],
    dst: &'a mut [u8],
    guards: Vec<u8>,
}

impl<'a> Bench<'a> {
    fn new(scratchpad: &'a mut [u8], len: usize) -> Self {
        let (src, dst) = scratchpad[..2 * len].split_at_mut(len);
        Rng::new(7).fill(src);
        dst.fill(GUARD);
        Self { src, dst, guards: vec![GUARD; len] }
    }

    /// Checks that only `expected` is at `to`, and wipes it.
    fn check(&mut self, to: usize, expected: &[u8]) -> bool {
        let written = &mut self.dst[to..][..expected.len()];
        let right = written == expected;
        written.fill(GUARD);
        right && self.dst == self.guards
    }

    fn copy(&mut self, from: usize, to: usize, len: usize) {
        let (src, to) = (&self.src[from..][..len], VECTOR + to);
        ViewMut::from(&mut *self.dst).write_at(to, src).unwrap();
        assert!(self.check(to, src), "{len} B from +{from} to +{to}");
    }
}

fn short_copies_at_every_pair_of_alignments(scratchpad: &mut [u8]) {
    let mut bench = Bench::new(scratchpad, 6 * VECTOR);
    for (from, to) in (0..VECTOR).flat_map(|from| (0..VECTOR).map(move |to| (from, to))) {
        lengths(to).for_each(|len| bench.copy(from, to, len));
    }
}

/// Long copies are cut into windows of 8 KiB, for prefetching.
fn long_copies_around_the_prefetch_windows(scratchpad: &mut [u8]) {
    let mut bench = Bench::new(scratchpad, 26 << 10);
    for (from, to) in [(0, 0), (3, 0), (0, 3), (5, 3), (3, 5), (127, 1), (1, 127), (64, 64)] {
        for windows in 1..=3 {
            lengths(to).for_each(|len| bench.copy(from, to, windows * 8192 + len - 1));
        }
    }
}

fn fills_at_every_alignment(scratchpad: &mut [u8]) {
    let mut bench = Bench::new(scratchpad, 6 * VECTOR);
    for to in 0..VECTOR {
        for len in lengths(to) {
            ViewMut::from(&mut bench.dst[VECTOR + to..][..len]).fill(0x3C).unwrap();
            assert!(bench.check(VECTOR + to, &[0x3C; 4 * VECTOR][..len]), "{len} B at +{to}");
        }
    }
}

/// Copies to, from and over padded segments, and checks the whole region for stray bytes.
fn check_rows(region: &mut [u8], layout: Layout, skew: usize, bytes: &[u8]) {
    let bytes = &bytes[skew..][..layout.capacity()];
    let mut slots = [Slot::EMPTY; 4];
    for fill in [false, true] {
        region.fill(GUARD);
        let mut expected = vec![GUARD; region.len()];
        let base = region.as_ptr().addr();
        let pool = Pool::with_granule(&mut region[VECTOR + skew..], &mut slots, 1).unwrap();
        let _tail_guard = pool.alloc(Layout::flat(skew + 1).unwrap().align_to(1).unwrap());
        let mut buffer = pool.alloc(layout).unwrap();
        let wanted = if fill { &vec![1; bytes.len()] } else { bytes };
        if fill { buffer.fill(1) } else { buffer.copy_from_slice(bytes) }.unwrap();
        for (segment, wanted) in buffer.segments().unwrap().zip(wanted.chunks(layout.segment_len()))
        {
            expected[segment.as_ptr().addr() - base..][..wanted.len()].copy_from_slice(wanted);
        }

        let mut out = vec![GUARD; skew + bytes.len() + VECTOR];
        buffer.copy_to_slice(&mut out[skew..][..bytes.len()]).unwrap();
        assert!(out[skew..][..bytes.len()] == *wanted, "from {layout:?} to +{skew}");
        assert!(out[..skew].iter().chain(&out[skew + bytes.len()..]).all(|&byte| byte == GUARD));
        drop((buffer, _tail_guard));
        assert!(region == expected, "to {layout:?} from +{skew}");
    }
}

fn padded_rows_of_every_length(scratchpad: &mut [u8]) {
    let mut bytes = vec![0; 64 << 10];
    Rng::new(9).fill(&mut bytes);
    let rows = |count, len, align| Layout::segmented(count, len).unwrap().align_to(align).unwrap();
    for len in 1..=3 * VECTOR + 1 {
        for align in [8, 64, 128, 256] {
            let region = &mut scratchpad[..3 << 10];
            check_rows(region, rows(4, len, align), len * 37 % VECTOR, &bytes);
        }
    }
    for (count, len, align) in [(300, 100, 128), (300, 20, 128), (9, 3000, 2048), (3, 9000, 4096)] {
        check_rows(&mut scratchpad[..64 << 10], rows(count, len, align), 5, &bytes);
    }
}

tests!(
    short_copies_at_every_pair_of_alignments,
    long_copies_around_the_prefetch_windows,
    fills_at_every_alignment,
    padded_rows_of_every_length,
);

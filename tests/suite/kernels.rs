//! The copy and fill kernels at every alignment, with guard bytes or pages on both sides.

use alloc::{vec, vec::Vec};

use vtcm::dma::{Descriptor, Dma, Engine};
use vtcm::tensor::{Shape, Tensor, TensorMut};
use vtcm::{Layout, Pool, Slot, Span, ViewMut};
use vtcm_testkit::tensor_model::Case;

use crate::harness::{Rng, guarded};
use crate::tensors::repeat;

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

/// The `len` bytes that are `skip` bytes from the start of `area`, or from its end.
fn near_an_end(area: &mut [u8], at_end: bool, skip: usize, len: usize) -> &mut [u8] {
    let start = if at_end { area.len() - skip - len } else { skip };
    &mut area[start..][..len]
}

fn copies_and_fills_stay_in_their_pages(scratchpad: &mut [u8]) {
    const SKIPS: [usize; 4] = [0, 1, 64, 127];
    guarded(scratchpad, |[dst, src]| {
        Rng::new(8).fill(src);
        for choice in 0..64 {
            let (to, from) = (SKIPS[choice % 4], SKIPS[choice / 4 % 4]);
            for len in (0..3).flat_map(|windows| lengths(to).map(move |len| windows * 8192 + len)) {
                let dst = near_an_end(dst, choice & 16 != 0, to, len);
                let src = near_an_end(src, choice & 32 != 0, from, len);
                ViewMut::from(&mut *dst).fill(GUARD).unwrap();
                ViewMut::from(&mut *dst).copy_from_slice(src).unwrap();
                assert!(dst == src, "{len} B, in case {choice}");
            }
        }
    });
}

/// Copies up to a few prefetch windows between spans of any layout.
fn check_span_copy(case: &mut Case<'_>, copy: fn(&mut Span, &Span)) {
    let most = case.pick(&[300, 9000, 40_000]);
    let len = (1 + case.below(most)).next_multiple_of(case.pick(&[1, VECTOR, 2048]));
    let (before, source) = (case.noise(len), case.noise(len));
    assert!(case.run(&before, &source, copy) == source);
}

fn spans_of_any_layout_are_copied(scratchpad: &mut [u8]) {
    repeat(scratchpad, 300, |case| {
        check_span_copy(case, |dst, src| dst.copy_from(src, src.len()).unwrap());
    });
}

fn spans_of_any_layout_are_copied_by_the_software_engine(scratchpad: &mut [u8]) {
    repeat(scratchpad, 150, |case| {
        check_span_copy(case, |dst, src| {
            let mut ring = [Descriptor::EMPTY; 8];
            let mut dma = Dma::new(Engine::software(), &mut ring).unwrap();
            dma.scope(|queue| queue.copy_all(dst, src).map(drop)).unwrap();
        });
    });
}

/// The kernels read indices ahead of the row that they copy.
fn gathers_read_no_index_past_the_last(scratchpad: &mut [u8]) {
    guarded(scratchpad, |[index_area, rows]| {
        let (table, list) = rows.split_at_mut(4096);
        Rng::new(3).fill(table);
        for (count, columns) in (1..6).flat_map(|count| [(count, 20), (count, VECTOR)]) {
            let indices = near_an_end(index_area, true, 0, 4 * count);
            // SAFETY: any four bytes are an index.
            let (_, indices, _) = unsafe { indices.align_to_mut::<u32>() };
            indices.fill(1);
            let from = Tensor::from_slice(table, Shape::matrix(2, columns)).unwrap();
            let mut to = TensorMut::from_slice(list, Shape::matrix(count, columns)).unwrap();
            to.gather(&from, indices).unwrap();
            assert!(
                list.chunks(columns).take(count).all(|row| *row == table[columns..][..columns])
            );
        }
    });
}

tests!(
    copies_and_fills_stay_in_their_pages,
    spans_of_any_layout_are_copied,
    spans_of_any_layout_are_copied_by_the_software_engine,
    gathers_read_no_index_past_the_last,
    short_copies_at_every_pair_of_alignments,
    long_copies_around_the_prefetch_windows,
    fills_at_every_alignment,
    padded_rows_of_every_length,
);

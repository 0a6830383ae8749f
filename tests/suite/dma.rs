//! DMA queues on each engine: software, the hardware driver on Hexagon, the simulator on the host.

use alloc::{vec, vec::Vec};

use vtcm::dma::{Cache, Descriptor, Dma, DmaError, Engine, Source, Stream, Target};
use vtcm::tensor::{Shape, Tensor, TensorMut};
use vtcm::{Buffer, Error, Layout, Pool, Result, Scope, Slot, Span};

use crate::harness::{MIN_SCRATCHPAD, Rng, ddr, each_engine};

pub const LEN: usize = 16_384;
const CHUNK: usize = 4096;

/// A timeout within which every engine finishes a descriptor.
pub const ENOUGH_POLLS: u32 = 64;

/// Runs `test` on each engine, with a ring of `descriptors`.
pub fn bench(
    scratchpad: &mut [u8],
    descriptors: usize,
    test: impl Fn(&Pool<'_>, &mut Dma<'_>) -> Result<()>,
) {
    bench_on(|run| each_engine(run), scratchpad, descriptors, test);
}

/// As [`bench`], for a test that needs the software engine's pace of one descriptor a poll.
pub fn bench_at_software_pace(
    scratchpad: &mut [u8],
    descriptors: usize,
    test: impl Fn(&Pool<'_>, &mut Dma<'_>) -> Result<()>,
) {
    bench_on(|run| run(Engine::software()), scratchpad, descriptors, test);
}

/// The host adds the simulator to `engines`. Its two seeds are its two kinds of invalidate.
fn bench_on(
    engines: fn(&mut dyn FnMut(Engine)),
    scratchpad: &mut [u8],
    descriptors: usize,
    test: impl Fn(&Pool<'_>, &mut Dma<'_>) -> Result<()>,
) {
    let run = |pool: &Pool<'_>, engine| {
        let mut ring = vec![Descriptor::EMPTY; descriptors];
        test(pool, &mut Dma::new(engine, &mut ring).unwrap()).unwrap();
    };
    engines(&mut |engine| {
        // The bytes that one engine left must not pass the next one's checks.
        scratchpad[..MIN_SCRATCHPAD].fill(0xA5);
        let mut slots = vec![Slot::EMPTY; 256];
        let pool = Pool::new(&mut scratchpad[..MIN_SCRATCHPAD], &mut slots).unwrap();
        run(&pool.with_ddr(ddr()), engine);
    });
    #[cfg(not(target_os = "none"))]
    for seed in 0..2 {
        let device = vtcm::sim::Device::with_vtcm(MIN_SCRATCHPAD).with_seed(seed);
        run(&device.pool(), device.engine());
    }
}

pub fn filled<'p>(pool: &'p Pool<'_>, scope: Scope, byte: u8) -> Result<Buffer<'p>> {
    let mut buffer = pool.alloc_in(scope, Layout::flat(LEN)?.align_to(2048)?)?;
    buffer.fill(byte).map(|()| buffer)
}

pub fn contents(span: &Span) -> Vec<u8> {
    let mut bytes = vec![0; span.len()];
    span.copy_to_slice(&mut bytes).unwrap();
    bytes
}

pub fn is_all(span: &Span, byte: u8) -> bool {
    contents(span).iter().all(|&found| found == byte)
}

pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Rng::new(len as u64).fill(&mut bytes);
    bytes
}

fn an_idle_queue_never_waits(scratchpad: &mut [u8]) {
    bench(scratchpad, 100, |_, dma| {
        dma.set_timeout(0);
        dma.scope(|queue| {
            queue.wait_until(0)?;
            queue.wait_until(10)?;
            assert_eq!(queue.poll()?, 0);
            queue.copy(&mut [], &[], 0)?;
            queue.wait()
        })
    });
}

fn the_first_of_ten_copies_is_whole_when_nine_remain(scratchpad: &mut [u8]) {
    bench_at_software_pace(scratchpad, 100, |pool, dma| {
        for polls in [false, true] {
            let (src, mut dst) = (filled(pool, Scope::Ddr, 1)?, filled(pool, Scope::Ddr, 0)?);
            let mut others = filled(pool, Scope::Ddr, 0)?;
            dma.scope(|queue| {
                let (mut dst, mut others) = (queue.lend(&mut dst), queue.lend(&mut others));
                queue.copy(&mut dst, &src, LEN)?;
                (1..10).try_for_each(|_| queue.copy(&mut others, &src, LEN).map(drop))?;
                assert_eq!(queue.in_flight(), 10);
                while polls && queue.poll()? == 10 {}
                queue.wait_until(9)?;
                assert!(is_all(dst.wait()?, 1));
                assert_eq!(queue.in_flight(), 9);
                Ok(())
            })?;
            assert!(is_all(&others, 1));
        }
        Ok(())
    });
}

/// Only raw code can look while nine more copies write there, and the simulator would report it.
fn ten_identical_copies_are_equal_after_one(_: &mut [u8]) {
    let (src, mut dst, mut ring) = (vec![1; LEN], vec![0; LEN], [Descriptor::EMPTY; 100]);
    let dma = Dma::new(Engine::software(), &mut ring).unwrap();
    // SAFETY: the software engine runs only within polls and waits, and both vectors outlive it.
    let queue = || unsafe { dma.raw() };
    for _ in 0..10 {
        // SAFETY: as above.
        unsafe { dma.raw() }.copy(&mut dst[..], &src[..], LEN).unwrap();
    }
    queue().wait_until(9).unwrap();
    assert!(queue().in_flight() == 9 && dst == src);
    queue().cancel();
}

fn chunks_complete_in_order_and_go_back_on_another_queue(scratchpad: &mut [u8]) {
    let run = |pool: &Pool<'_>, dma: &mut Dma<'_>| {
        let mut in_flight = Vec::new();
        let (mut home, mut tile) = (filled(pool, Scope::Ddr, 1)?, filled(pool, Scope::Vtcm, 0)?);
        dma.scope(|queue| {
            let (back, mut home) = (queue.numbered(1)?, queue.lend(&mut home));
            let (mut rest, mut chunks) = (tile.view_mut(..)?, Vec::new());
            for index in 0..4 {
                let chunk;
                (chunk, rest) = rest.split_at(CHUNK)?;
                chunks.push(queue.lend(chunk));
                queue.copy(&mut chunks[index], Source::from(&home).at(index * CHUNK), CHUNK)?;
            }
            for (index, chunk) in chunks.iter_mut().enumerate() {
                queue.wait_until(3 - index)?;
                chunk.wait()?.as_mut_slice()?.iter_mut().for_each(|byte| *byte += 1);
                back.copy(Target::from(&mut home).at(index * CHUNK), &*chunk, CHUNK)?;
                in_flight.push((queue.in_flight(), back.in_flight()));
            }
            back.wait()?;
            assert_eq!(back.in_flight(), 0);
            Ok(())
        })?;
        assert!(is_all(&home, 2) && is_all(&tile, 2));
        Ok(in_flight)
    };
    bench(scratchpad, 100, |pool, dma| run(pool, dma).map(drop));
    bench_at_software_pace(scratchpad, 100, |pool, dma| {
        assert_eq!(run(pool, dma)?, [(3, 1), (2, 2), (1, 3), (0, 4)]);
        Ok(())
    });
}

fn small_copies_pass_through_a_full_ring(scratchpad: &mut [u8]) {
    let run = |pool: &Pool<'_>, dma: &mut Dma<'_>| {
        let (src, mut dst) = (noise(LEN), filled(pool, Scope::Ddr, 0)?);
        let refusals = dma.scope(|queue| {
            let (mut dst, mut refusals) = (queue.lend(&mut dst), 0);
            for at in (0..LEN).step_by(16) {
                while let Err(error) = queue.try_copy(Target::from(&mut dst).at(at), &src[at..], 16)
                {
                    assert!(matches!(error, Error::Dma(DmaError::RingFull { .. })));
                    refusals += 1;
                    queue.poll()?;
                }
            }
            Ok(refusals)
        })?;
        assert!(contents(&dst) == src);
        assert_eq!(dma.descriptor_count(), 1024);
        Ok(refusals)
    };
    bench(scratchpad, 100, |pool, dma| run(pool, dma).map(drop));
    bench_at_software_pace(scratchpad, 100, |pool, dma| {
        assert!(run(pool, dma)? >= 924);
        Ok(())
    });
}

fn a_refused_copy_is_not_counted(scratchpad: &mut [u8]) {
    bench_at_software_pace(scratchpad, 2, |_, dma| {
        let [mut a, mut b, mut c, mut d, mut e, mut f] = [[0; 8]; 6];
        dma.scope(|queue| {
            let other = queue.numbered(1)?;
            assert!(matches!(queue.copy(&mut e, &[1; 9], 9), Err(Error::OutOfBounds { .. })));
            assert!(matches!(queue.copy(&mut f, &[1; 7], 8), Err(Error::OutOfBounds { .. })));
            assert!(matches!(queue.numbered(16), Err(Error::Dma(DmaError::NoSuchQueue { .. }))));
            queue.try_copy(&mut a, &[1; 8], 8)?;
            queue.try_copy(&mut b, &[1; 8], 8)?;
            for refused in [queue.try_copy(&mut c, &[1; 8], 8), other.try_copy(&mut d, &[1; 8], 8)]
            {
                assert!(matches!(
                    refused,
                    Err(Error::Dma(DmaError::RingFull { descriptors: 2, .. }))
                ));
            }
            assert_eq!((queue.in_flight(), other.in_flight()), (2, 0));
            Ok(())
        })?;
        assert_eq!([a, b, c, d, e, f].map(|bytes| bytes[7]), [1, 1, 0, 0, 0, 0]);
        Ok(())
    });
}

fn retrying_alone_gets_through_a_full_ring(scratchpad: &mut [u8]) {
    bench(scratchpad, 2, |pool, dma| {
        let (src, mut dst) = (noise(1024), pool.alloc(Layout::flat(1024)?)?);
        dma.scope(|queue| {
            let mut dst = queue.lend(&mut dst);
            for at in (0..1024).step_by(64) {
                let mut retry = || queue.try_copy(Target::from(&mut dst).at(at), &src[at..], 64);
                assert!((0..1000).any(|_| retry().is_ok()));
            }
            Ok(())
        })?;
        assert!(contents(&dst) == src);
        Ok(())
    });
}

fn an_empty_copy_keeps_its_place_in_the_order(scratchpad: &mut [u8]) {
    bench_at_software_pace(scratchpad, 4, |_, dma| {
        let [mut first, mut second] = [[0; 8]; 2];
        dma.scope(|queue| {
            queue.copy(&mut first, &[1; 8], 8)?;
            (0..100).try_for_each(|_| queue.copy(&mut [], &[], 0).map(drop))?;
            queue.copy(&mut second, &[1; 8], 8)?;
            assert_eq!(queue.in_flight(), 102);
            queue.wait_until(101)?;
            assert_eq!(queue.in_flight(), 1);
            Ok(())
        })
    });
}

fn a_loan_remembers_a_cancelled_copy(scratchpad: &mut [u8]) {
    bench_at_software_pace(scratchpad, 4, |pool, dma| {
        let (mut tile, mut other) = (filled(pool, Scope::Vtcm, 0)?, filled(pool, Scope::Vtcm, 0)?);
        let is_cancelled = |error| matches!(error, Error::Dma(DmaError::Cancelled { .. }));
        let result = dma.scope(|queue| {
            let (mut tile, mut other) = (queue.lend(&mut tile), queue.lend(&mut other));
            let done = queue.copy(&mut other, &[3; 64], 64)?;
            queue.wait_for(done)?;
            queue.copy(&mut tile, &[1; 64], 64)?;
            queue.cancel();
            queue.copy(Target::from(&mut tile).at(64), &[2; 64], 64)?;
            queue.copy(Target::from(&mut other).at(64), &[3; 64], 64)?;
            assert!(tile.wait().is_err_and(is_cancelled));
            assert!(is_all(&tile.wait()?.view(64..128)?, 2));
            assert!(is_all(&other.wait()?.view(..128)?, 3));
            Ok(())
        });
        assert!(result.is_err_and(is_cancelled));
        Ok(())
    });
}

fn a_kernels_own_error_leaves_a_scope_and_a_stream(scratchpad: &mut [u8]) {
    #[derive(Debug, PartialEq)]
    enum Own {
        Overflow(usize),
        Library(Error),
    }

    impl From<Error> for Own {
        fn from(error: Error) -> Self {
            Self::Library(error)
        }
    }

    bench(scratchpad, 4, |_, dma| {
        let mut arrived = [0; 8];
        let left = dma.try_scope(|queue| -> Result<(), Own> {
            queue.copy(&mut arrived, &[1; 8], 8)?;
            Err(Own::Overflow(0))
        });
        assert_eq!((left, arrived), (Err(Own::Overflow(0)), [1; 8]));
        Ok(())
    });
}

fn a_group_counts_once(scratchpad: &mut [u8]) {
    bench_at_software_pace(scratchpad, 100, |_, dma| {
        let mut rows = [[0; 8]; 4];
        let [first, rest @ ..] = &mut rows;
        dma.scope(|queue| {
            queue.copy(first, &[1; 8], 8)?;
            queue.begin_group();
            let tickets = rest.each_mut().map(|row| queue.copy(row, &[2; 8], 8).unwrap());
            queue.end_group();
            assert_eq!(queue.in_flight(), 2);
            queue.wait_for(tickets[1])?;
            assert_eq!((queue.in_flight(), queue.is_over(tickets[2])), (1, false));
            queue.wait_until(0)?;
            assert!(queue.is_over(tickets[2]));
            Ok(())
        })?;
        assert_eq!(rows, [[1; 8], [2; 8], [2; 8], [2; 8]]);
        Ok(())
    });
}

fn a_request_longer_than_the_ring_completes_once_and_in_order(scratchpad: &mut [u8]) {
    let src = noise(10 * 69_632);
    let run = |pool: &Pool<'_>, dma: &mut Dma<'_>| {
        let mut a = [0; 64];
        let mut b = pool.alloc(Layout::flat(1280)?)?;
        let rows = Tensor::from_slice(&src, Shape::matrix(10, 128).with_pitch(69_632))?;
        let counts = dma.scope(|queue| {
            queue.copy(&mut a, &src[..], 64)?;
            queue.copy(&mut b, rows, 1280)?;
            let mut counts = vec![queue.in_flight()];
            while counts.last() != Some(&0) {
                counts.push(queue.poll()?);
            }
            counts.dedup();
            Ok(counts)
        })?;
        assert!(contents(&b).chunks(128).eq(src.chunks(69_632).map(|row| &row[..128])));
        Ok(counts)
    };
    bench(scratchpad, 3, |pool, dma| run(pool, dma).map(drop));
    bench_at_software_pace(scratchpad, 3, |pool, dma| {
        assert_eq!((run(pool, dma)?, dma.descriptor_count()), (vec![2, 1, 0], 11));
        Ok(())
    });
}

fn a_timeout_loses_nothing(scratchpad: &mut [u8]) {
    bench(scratchpad, 4, |pool, dma| {
        let mut tile = filled(pool, Scope::Vtcm, 0)?;
        // SAFETY: the tile is left alone until the second wait.
        let queue = unsafe { dma.raw() };
        let mut tile = queue.lend(&mut tile);
        queue.copy(&mut tile, &[1; LEN], LEN)?;
        dma.set_timeout(0);
        assert!(matches!(tile.wait(), Err(Error::Dma(DmaError::Timeout { .. }))));
        dma.set_timeout(ENOUGH_POLLS);
        assert!(is_all(tile.wait()?, 1));
        Ok(())
    });
}

fn a_scope_that_times_out_stops_the_engine(scratchpad: &mut [u8]) {
    bench_at_software_pace(scratchpad, 4, |_, dma| {
        let (mut abandoned, mut later) = ([0; 8], [0; 8]);
        dma.set_timeout(0);
        let result = dma.scope(|queue| queue.copy(&mut abandoned, &[1; 8], 8));
        assert!(matches!(result, Err(Error::Dma(DmaError::Timeout { .. }))));
        dma.set_timeout(1);
        dma.scope(|queue| queue.copy(&mut later, &[2; 8], 8))?;
        assert_eq!((abandoned, later), ([0; 8], [2; 8]));
        Ok(())
    });
}

fn typed_views_are_copied_as_their_bytes(scratchpad: &mut [u8]) {
    bench(scratchpad, 4, |_, dma| {
        let (matrix, mut out) = ([1_i16, 2, 3, 4, 5, 6], [0_i16; 4]);
        let column = Tensor::from_slice(&matrix, Shape::vector(2).with_stride(3).with_offset(1))?;
        let ends = TensorMut::from_slice(&mut out, Shape::vector(2).with_stride(3))?;
        dma.scope(|queue| queue.copy(ends, column, 4))?;
        assert_eq!((out, dma.descriptor_count()), ([2, 0, 0, 5], 1));
        Ok(())
    });
}

fn a_stream_halves_a_tensor_larger_than_the_scratchpad(scratchpad: &mut [u8]) {
    bench(scratchpad, 4, |pool, dma| {
        let input = noise(MIN_SCRATCHPAD + 1002);
        let mut output = vec![0; input.len() / 2];
        let mut inputs = pool.alloc(Layout::segmented(2, 20_000)?)?;
        let mut outputs = pool.alloc(Layout::segmented(2, 10_000)?)?;
        let mut stream = Stream::new(&input[..], &mut output[..]).with_cache(Cache::Bypass);
        let mismatched = stream.run(dma, &mut outputs, &mut inputs, |_| unreachable!());
        assert!(matches!(mismatched, Err(Error::Dma(DmaError::TileCounts { .. }))));

        let (mut steps, mut indices, mut pauses) = (0.., Vec::new(), 0);
        let mut pause = || steps.next().unwrap() % 5 == 4;
        while stream.run_until(dma, &mut inputs, &mut outputs, &mut pause, |tile| {
            indices.push(tile.index);
            tile.output.iter_mut().zip(tile.input.chunks(2)).for_each(|(y, x)| *y = x[0] ^ x[1]);
            Ok(())
        })? == vtcm::dma::Progress::Paused
        {
            pauses += 1;
        }
        assert!(pauses == 5 && indices.into_iter().eq(0..27));
        assert!(output.into_iter().eq(input.chunks(2).map(|x| x[0] ^ x[1])));
        Ok(())
    });
}

tests!(
    an_idle_queue_never_waits,
    the_first_of_ten_copies_is_whole_when_nine_remain,
    ten_identical_copies_are_equal_after_one,
    chunks_complete_in_order_and_go_back_on_another_queue,
    small_copies_pass_through_a_full_ring,
    a_refused_copy_is_not_counted,
    retrying_alone_gets_through_a_full_ring,
    an_empty_copy_keeps_its_place_in_the_order,
    a_loan_remembers_a_cancelled_copy,
    a_kernels_own_error_leaves_a_scope_and_a_stream,
    a_group_counts_once,
    a_request_longer_than_the_ring_completes_once_and_in_order,
    a_timeout_loses_nothing,
    a_scope_that_times_out_stops_the_engine,
    typed_views_are_copied_as_their_bytes,
    a_stream_halves_a_tensor_larger_than_the_scratchpad,
);

//! Workers that each have a `Dma` of one device. `.ci/long` also runs these under the thread
//! sanitizer.

use std::sync::{Barrier, Mutex, Once};
use std::thread;

use vtcm::dma::{Cache, Descriptor, Dma, Progress, Source, Stream};
use vtcm::lease::Contents;
use vtcm::sim::{Device, Mistake};
use vtcm::{Layout, Result};
use vtcm_testkit::Rng;

const WORKERS: usize = 4;

#[test]
fn four_threads_stream_and_pause_for_a_yield() -> Result<()> {
    let mut input = vec![0; WORKERS * 100_000];
    Rng::new(1).fill(&mut input);
    for seed in 0..4 {
        let device = Device::v66().with_preemption(60).with_seed(seed);
        let (lease, mut output) = (device.lease().with_lock(Mutex::new(())), vec![0; input.len()]);
        let (pool, wanted, layout) = (lease.pool(), lease.flag(), Layout::segmented(2, 4000)?);
        let mut tiles = Vec::new();
        for _ in 0..WORKERS {
            tiles.push([pool.alloc(layout)?, pool.alloc(layout)?]);
        }
        let shares = input.chunks(100_000).zip(output.chunks_mut(100_000));
        let mut streams: Vec<_> =
            shares.map(|(src, dst)| Stream::new(src, dst).with_cache(Cache::Bypass)).collect();

        // How the threads interleave decides the random requests, and there may be none.
        let one_request = Once::new();
        let work = |stream: &mut Stream<'_>, [ins, outs]: &mut [_; 2]| {
            let mut ring = [Descriptor::EMPTY; 8];
            stream.run_until(
                &mut Dma::new(device.engine(), &mut ring)?,
                ins,
                outs,
                || wanted.is_set(),
                |tile| {
                    one_request.call_once(|| device.request_release());
                    tile.output.iter_mut().zip(tile.input).for_each(|(y, x)| *y = !x);
                    Ok(())
                },
            )
        };
        let mut yields = 0;
        loop {
            let progress = thread::scope(|threads| {
                let jobs = streams.iter_mut().zip(&mut tiles);
                let workers: Vec<_> =
                    jobs.map(|(stream, tiles)| threads.spawn(|| work(stream, tiles))).collect();
                workers.into_iter().map(|worker| worker.join().unwrap()).collect::<Result<Vec<_>>>()
            })?;
            if progress == [Progress::Finished; WORKERS] {
                break;
            }
            assert!(lease.yield_if_wanted(&mut tiles, Contents::Lost)?);
            yields += 1;
        }
        assert_ne!(yields, 0);
        assert!(output.into_iter().eq(input.iter().map(|x| !x)));
    }
    Ok(())
}

#[test]
fn weights_that_one_thread_flushed_serve_them_all() -> Result<()> {
    let (device, file) = (Device::v66(), Vec::from_iter((0..=255).cycle().take(4096)));
    let pool = device.pool().with_lock(Mutex::new(()));
    let weights = Dma::new(device.engine(), &mut [Descriptor::EMPTY; 2])?.flush_once(&file[..]);
    let load = |offset: usize| -> Result<()> {
        let (mut tile, mut ring) = (pool.alloc(Layout::flat(1024)?)?, [Descriptor::EMPTY; 2]);
        let src = Source::from(weights).at(offset);
        Dma::new(device.engine(), &mut ring)?
            .scope(|queue| queue.with_cache(Cache::Bypass).copy(&mut tile, src, 1024))?;
        tile.as_slice().map(|found| assert_eq!(found, &file[offset..][..1024]))
    };
    thread::scope(|threads| {
        for offset in 0..WORKERS {
            threads.spawn(move || load(offset).unwrap());
        }
    });
    Ok(())
}

#[test]
fn two_threads_engines_on_the_same_bytes_are_reported() -> Result<()> {
    for overlap in [0, 1] {
        let (device, queued) = (Device::v66(), Barrier::new(2));
        let pool = device.pool().with_lock(Mutex::new(()));
        let mut tile = pool.alloc(Layout::flat(256)?)?;
        let start = tile.as_mut_ptr()?.expose_provenance();
        let work = |offset: usize| {
            let mut ring = [Descriptor::EMPTY; 2];
            let dma = Dma::new(device.engine(), &mut ring).unwrap();
            // SAFETY: only the simulator's engines touch the bytes, one at a time.
            let (half, queue) = unsafe {
                let half = std::ptr::with_exposed_provenance_mut::<u8>(start + offset);
                (std::slice::from_raw_parts_mut(half, 128), dma.raw())
            };
            queue.copy(half, &[1; 128], 128).unwrap();
            queued.wait();
        };
        thread::scope(|threads| {
            threads.spawn(|| work(0));
            work(128 - overlap);
        });
        let mistakes: Vec<_> =
            device.take_reports().iter().map(|report| report.mistake()).collect();
        assert_eq!(mistakes, vec![Mistake::MissingWait; overlap]);
    }
    Ok(())
}

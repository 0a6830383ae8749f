//! Transfers that bypass the cache, on each engine. The simulator has a cache to get wrong.

use alloc::vec;

use vtcm::dma::{Cache, Source, Target};
use vtcm::tensor::{ElementType, Shape};
use vtcm::{Layout, Scope};

use crate::dma::{LEN, bench, bench_at_software_pace, contents, filled, is_all, noise};

fn a_bypassing_round_trip_is_never_stale(scratchpad: &mut [u8]) {
    bench(scratchpad, 100, |pool, dma| {
        let (mut src, mut dst) = (filled(pool, Scope::Ddr, 0)?, filled(pool, Scope::Ddr, 0)?);
        let (mut first, mut second) =
            (filled(pool, Scope::Vtcm, 0)?, filled(pool, Scope::Vtcm, 0)?);
        for byte in [1, 2] {
            src.fill(byte)?;
            dma.scope(|coherent| {
                let queue = coherent.with_cache(Cache::Bypass);
                let (mut first, mut second) = (queue.lend(&mut first), queue.lend(&mut second));
                queue.copy(&mut first, &src, LEN)?;
                coherent.copy(&mut second, &first, LEN)?;
                queue.copy(&mut dst, &second, LEN)
            })?;
            assert!(is_all(&first, byte) && is_all(&dst, byte));
        }
        Ok(())
    });
}

fn left_over_dirty_lines_do_not_undo_a_bypassing_write(scratchpad: &mut [u8]) {
    bench(scratchpad, 100, |pool, dma| {
        drop(filled(pool, Scope::Ddr, 0x11)?);
        let mut reused = pool.alloc_in(Scope::Ddr, Layout::flat(LEN)?.align_to(2048)?)?;
        let tile = filled(pool, Scope::Vtcm, 0x22)?;
        dma.scope(|queue| queue.with_cache(Cache::Bypass).copy(&mut reused, &tile, LEN))?;
        dma.flush(&reused);
        assert!(is_all(&reused, 0x22));
        Ok(())
    });
}

fn the_cpu_keeps_its_part_of_a_shared_line(scratchpad: &mut [u8]) {
    bench(scratchpad, 100, |pool, dma| {
        let (tile, mut home) = (filled(pool, Scope::Vtcm, 1)?, filled(pool, Scope::Ddr, 0)?);
        let (mut before, rest) = home.split_at_mut(5)?;
        let (middle, mut after) = rest.split_at(1000)?;
        dma.scope(|queue| {
            queue.with_cache(Cache::Bypass).copy(middle, &tile, 1000)?;
            before.fill(2)?;
            after.fill(3)
        })?;
        assert!(contents(&home) == [&[2; 5][..], &[1; 1000], &[3; LEN - 1005]].concat());
        // The whole lines bypass the cache, and the two ends go through it.
        assert_eq!(dma.descriptor_count(), 3);
        Ok(())
    });
}

/// The lines that these share with the rest of the buffer go through the cache.
fn a_caller_who_flushes_and_invalidates_loses_no_partial_line(scratchpad: &mut [u8]) {
    bench(scratchpad, 8, |pool, dma| {
        let tile = filled(pool, Scope::Vtcm, 1)?;
        for shape in [Shape::vector(1000), Shape::matrix(16, 64).with_pitch(256)] {
            let mut home = pool.alloc_in(Scope::Ddr, Layout::flat(4096)?)?;
            home.fill(2)?;
            dma.flush(&home);
            let dst = Target::from(&mut home).shaped(ElementType::U8, shape)?;
            let len = shape.rows() * shape.columns();
            // SAFETY: the destination was flushed, and is invalidated before its next use.
            dma.scope(|queue| unsafe { queue.without_maintenance() }.copy(dst, &tile, len))?;
            // SAFETY: the CPU has not written it since the flush.
            unsafe { dma.invalidate(&mut home) };
            let is_written = |at: usize| {
                at / shape.pitch() < shape.rows() && at % shape.pitch() < shape.columns()
            };
            assert!(contents(&home).into_iter().eq((0..4096).map(|at| if is_written(at) {
                1
            } else {
                2
            })));
        }
        Ok(())
    });
}

/// The model of a v68 engine refuses a bypassed VTCM destination, and so does the simulator.
fn a_plain_slice_of_vtcm_is_known_for_vtcm(scratchpad: &mut [u8]) {
    bench(scratchpad, 8, |pool, dma| {
        let (mut tile, src, mut back) = (filled(pool, Scope::Vtcm, 0)?, noise(LEN), vec![0; LEN]);
        let slice = tile.as_mut_slice()?;
        dma.scope(|queue| queue.with_cache(Cache::Bypass).copy(&mut *slice, &src[..], LEN))?;
        dma.flush(&vtcm::View::from(&*slice));
        dma.scope(|queue| queue.with_cache(Cache::Bypass).copy(&mut back[..], &*slice, LEN))?;
        assert!(back == src);
        Ok(())
    });
}

fn a_held_copy_does_not_fill_the_ring(scratchpad: &mut [u8]) {
    bench(scratchpad, 100, |pool, dma| {
        let (tile, mut home) = (filled(pool, Scope::Vtcm, 1)?, filled(pool, Scope::Ddr, 0)?);
        let (mut back, mut others) = (filled(pool, Scope::Vtcm, 0)?, [[0; 8]; 6]);
        let (last, earlier) = others.split_last_mut().unwrap();
        dma.scope(|queue| {
            let mut home = queue.lend(&mut home);
            earlier.iter_mut().try_for_each(|dst| queue.copy(dst, &[2; 8], 8).map(drop))?;
            queue.with_cache(Cache::Bypass).copy(&mut home, &tile, LEN)?;
            queue.copy(&mut back, &home, LEN)?;
            queue.try_copy(last, &[2; 8], 8)
        })?;
        assert!(is_all(&back, 1) && others == [[2; 8]; 6]);
        Ok(())
    });
}

fn cancelling_a_held_copy_keeps_the_cpus_writes(scratchpad: &mut [u8]) {
    bench_at_software_pace(scratchpad, 8, |pool, dma| {
        let (tile, mut home) = (filled(pool, Scope::Vtcm, 1)?, filled(pool, Scope::Ddr, 2)?);
        let cancelled = dma.scope(|queue| {
            let mut home = queue.lend(&mut home);
            queue.copy(&mut home, &tile, 128)?;
            queue.with_cache(Cache::Bypass).copy(&mut home, &tile, LEN)?;
            queue.cancel();
            Ok(())
        });
        assert!(matches!(cancelled, Err(vtcm::Error::Dma(vtcm::dma::DmaError::Cancelled { .. }))));
        assert!(home.as_mut_slice()? == [2; LEN]);
        Ok(())
    });
}

fn memory_that_is_flushed_once_is_read_many_times(scratchpad: &mut [u8]) {
    bench(scratchpad, 8, |pool, dma| {
        let (file, mut tile) = (noise(LEN), pool.alloc(Layout::flat(1000)?)?);
        let weights = dma.flush_once(&file[..]);
        for at in [0, 77, LEN - 1000] {
            let src = Source::from(weights).at(at);
            dma.scope(|queue| queue.with_cache(Cache::Bypass).copy(&mut tile, src, 1000))?;
            assert!(contents(&tile) == file[at..][..1000]);
        }
        Ok(())
    });
}

tests!(
    a_bypassing_round_trip_is_never_stale,
    left_over_dirty_lines_do_not_undo_a_bypassing_write,
    the_cpu_keeps_its_part_of_a_shared_line,
    a_caller_who_flushes_and_invalidates_loses_no_partial_line,
    a_plain_slice_of_vtcm_is_known_for_vtcm,
    a_held_copy_does_not_fill_the_ring,
    cancelling_a_held_copy_keeps_the_cpus_writes,
    memory_that_is_flushed_once_is_read_many_times,
);

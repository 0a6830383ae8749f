//! Each mistake that the simulator knows is made and caught, and its correct twin passes.

use vtcm::dma::{Cache, Descriptor, Dma, Source, Target};
use vtcm::lease::Contents;
use vtcm::plan::{Plan, Tensor};
use vtcm::sim::{Device, Mistake};
use vtcm::{Buffer, Layout, Pool, Result, Scope, Slot};

const LEN: usize = 1024;

/// Runs `program` right and wrong under several seeds, and gives the wrong run's report.
#[track_caller]
fn caught(mistake: Mistake, program: impl Fn(&Device, bool) -> Result<()>) -> String {
    let run = |seed, is_wrong| {
        let device = Device::v66().with_page_size(64 << 10).with_seed(seed);
        program(&device, is_wrong).unwrap();
        device.finish()
    };
    for seed in 0..8 {
        let (right, wrong) = (run(seed, false), run(seed, true));
        assert!(right.is_empty(), "{right:?}");
        assert_eq!(
            wrong.first().map(|first| (first.mistake(), first.seed())),
            Some((mistake, seed))
        );
    }
    run(7, true).iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

/// A pool and an engine, with `tile` in VTCM and `home` in DDR, full of 0s and 1s.
fn with_dma(
    device: &Device,
    program: impl for<'p> FnOnce(&Dma<'_>, Buffer<'p>, Buffer<'p>) -> Result<()>,
) -> Result<()> {
    let (pool, mut ring) = (device.pool(), [Descriptor::EMPTY; 4]);
    let dma = Dma::new(device.engine(), &mut ring)?;
    let (tile, mut home) = (named(device, &pool, "tile")?, pool.alloc_in(Scope::Ddr, flat())?);
    device.set_name(&home, "home");
    home.fill(1)?;
    program(&dma, tile, home)
}

fn flat() -> Layout {
    Layout::flat(LEN).unwrap()
}

fn named<'p>(device: &Device, pool: &'p Pool<'_>, name: &str) -> Result<Buffer<'p>> {
    pool.alloc(flat().zeroed()).inspect(|buffer| device.set_name(buffer, name))
}

fn address(buffer: &mut Buffer<'_>) -> Result<*mut u8> {
    Ok(buffer.pointer_table(&mut [std::ptr::null_mut(); 4])?[0])
}

/// Calls something that is `unsafe`, keeping its rules or breaking them as the test says. The
/// simulator owns the memory, and its engine runs only within our calls.
macro_rules! raw {
    ($call:expr) => {
        // SAFETY: see above.
        unsafe { $call }
    };
}

#[test]
fn reading_before_the_wait() {
    let report = caught(Mistake::MissingWait, |device, is_wrong| {
        with_dma(device, |dma, mut tile, home| {
            raw!(dma.raw()).copy(Target::from(&mut tile).at(256), &home, 512)?;
            if !is_wrong {
                dma.drain()?;
            }
            assert_eq!(tile.as_slice()?[256] != 1, is_wrong);
            dma.drain()
        })
    });
    insta::assert_snapshot!(report, @"missing wait: the CPU read bytes that DMA has yet to write, at offset 256 of buffer tile (1024 B of VTCM); VTCM_SEED=7 repeats it");
}

#[test]
fn waiting_for_one_request_too_few() {
    caught(Mistake::MissingWait, |device, is_wrong| {
        with_dma(device, |dma, mut tile, home| {
            raw!(dma.raw()).copy(&mut tile, &home, 512)?;
            raw!(dma.raw()).copy(Target::from(&mut tile).at(512), &home, 512)?;
            raw!(dma.raw()).wait_until(1)?;
            tile.read_at(if is_wrong { 1 } else { 0 }, &mut [0; 512])?;
            dma.drain()
        })
    });
}

#[test]
fn a_kernel_overwriting_a_source() {
    let report = caught(Mistake::MissingWait, |device, is_wrong| {
        with_dma(device, |dma, mut tile, mut home| {
            let start = address(&mut tile)?;
            raw!(dma.raw()).copy(&mut home, &tile, LEN)?;
            if !is_wrong {
                dma.drain()?;
            }
            raw!(start.add(40).write(9));
            dma.drain()
        })
    });
    insta::assert_snapshot!(report, @"missing wait: a kernel wrote or overran into bytes that DMA still has, at offset 40 of buffer tile (1024 B of VTCM); VTCM_SEED=7 repeats it");
}

#[test]
fn freeing_before_the_wait() {
    let report = caught(Mistake::MissingWait, |device, is_wrong| {
        with_dma(device, |dma, tile, mut home| {
            raw!(dma.raw()).with_cache(Cache::Bypass).copy(&mut home, &tile, LEN)?;
            if !is_wrong {
                dma.drain()?;
            }
            drop(home);
            dma.drain()
        })
    });
    insta::assert_snapshot!(report, @"missing wait: memory was freed while DMA had it, at offset 0 of buffer home (1024 B of DDR); VTCM_SEED=7 repeats it");
}

#[test]
fn two_engines_with_no_wait_between_them() {
    caught(Mistake::MissingWait, |device, is_wrong| {
        with_dma(device, |dma, mut tile, mut home| {
            let mut ring = [Descriptor::EMPTY; 2];
            let other = Dma::new(device.engine(), &mut ring)?;
            raw!(dma.raw()).copy(&mut tile, &home, LEN)?;
            if !is_wrong {
                dma.drain()?;
            }
            raw!(other.raw()).copy(&mut home, &tile, LEN)?;
            other.drain().and(dma.drain())
        })
    });
}

#[test]
fn no_flush_before_a_bypassing_read() {
    let report = caught(Mistake::MissingFlush, |device, is_wrong| {
        with_dma(device, |dma, mut tile, mut home| {
            dma.flush(&home);
            home.as_mut_slice()?[100..].fill(2);
            if !is_wrong {
                dma.flush(&home);
            }
            raw!(dma.raw().without_maintenance()).copy(&mut tile, &home, LEN)?;
            dma.drain()?;
            assert_eq!(tile.as_slice()?[100], if is_wrong { 1 } else { 2 });
            Ok(())
        })
    });
    insta::assert_snapshot!(report, @"missing flush: DMA read DDR behind dirty lines, at offset 100 of buffer home (1024 B of DDR); VTCM_SEED=7 repeats it");
}

#[test]
fn dirty_lines_under_a_bypassing_write() {
    let outcomes = std::cell::RefCell::new(std::collections::BTreeSet::new());
    let report = caught(Mistake::MissingFlush, |device, is_wrong| {
        with_dma(device, |dma, tile, mut home| {
            if !is_wrong {
                dma.flush(&home);
            }
            raw!(dma.raw().without_maintenance()).copy(&mut home, &tile, LEN)?;
            dma.drain()?;
            raw!(dma.invalidate(&mut home));
            outcomes.borrow_mut().insert((is_wrong, home.as_slice()?[0]));
            Ok(())
        })
    });
    // The old 1s come back only under seeds whose invalidate writes dirty lines back.
    assert_eq!(Vec::from_iter(outcomes.take()), [(false, 0), (true, 0), (true, 1)]);
    insta::assert_snapshot!(report, @"missing flush: DMA wrote DDR behind dirty lines, at offset 0 of buffer home (1024 B of DDR); VTCM_SEED=7 repeats it");
}

#[test]
fn no_invalidate_after_a_bypassing_write() {
    let report = caught(Mistake::MissingInvalidate, |device, is_wrong| {
        with_dma(device, |dma, tile, mut home| {
            dma.flush(&home);
            raw!(dma.raw().without_maintenance()).copy(&mut home, &tile, LEN)?;
            dma.drain()?;
            raw!(dma.invalidate(&mut home.view_mut(..if is_wrong { 512 } else { LEN })?));
            assert_eq!(home.as_slice()?[512], u8::from(is_wrong));
            Ok(())
        })
    });
    insta::assert_snapshot!(report, @"missing invalidate: the cache hides bytes that DMA wrote past it, at offset 512 of buffer home (1024 B of DDR); VTCM_SEED=7 repeats it");
}

#[test]
fn no_invalidate_of_a_plain_slice() {
    #[repr(align(128))]
    struct Lines([u8; LEN]);

    let report = caught(Mistake::MissingInvalidate, |device, is_wrong| {
        with_dma(device, |dma, tile, _| {
            let mut lines = Lines([1; LEN]);
            let mut view = vtcm::ViewMut::from(&mut lines.0[..]);
            dma.flush(&view);
            raw!(dma.raw().without_maintenance()).copy(&mut view, &tile, LEN)?;
            dma.drain()?;
            if !is_wrong {
                raw!(dma.invalidate(&mut view));
            }
            assert_eq!(lines.0[0], u8::from(is_wrong));
            Ok(())
        })
    });
    insta::assert_snapshot!(report, @"missing invalidate: the cache hides bytes that DMA wrote past it, 0 B into a slice of DDR; VTCM_SEED=7 repeats it");
}

#[test]
fn copying_what_a_kernel_left_unwritten() {
    let report = caught(Mistake::UnwrittenRead, |device, is_wrong| {
        let pool = device.pool();
        let mut rows = pool.alloc(Layout::segmented(4, 100)?)?;
        rows.segments_mut()?.take(if is_wrong { 3 } else { 4 }).for_each(|row| row.fill(1));
        rows.copy_to_slice(&mut [0; 400])
    });
    insta::assert_snapshot!(report, @"unwritten memory: a copy read bytes that nothing wrote, at offset 300 of buffer #1 (400 B of VTCM); VTCM_SEED=7 repeats it");
}

#[test]
fn dma_from_unwritten_memory() {
    caught(Mistake::UnwrittenRead, |device, is_wrong| {
        let (pool, mut ring, mut out) = (device.pool(), [Descriptor::EMPTY; 2], [0; LEN]);
        let mut tile = pool.alloc(flat())?;
        tile.copy_from_slice(&[1; 1000])?;
        let source = Source::from(&tile).at(usize::from(is_wrong));
        Dma::new(device.engine(), &mut ring)?.scope(|queue| queue.copy(&mut out, source, 1000))?;
        Ok(())
    });
}

#[test]
fn copying_bytes_that_a_yield_lost() {
    let report = caught(Mistake::YieldedUse, |device, is_wrong| {
        let lease = device.lease();
        let (mut tile, mut out) = (named(device, lease.pool(), "tile")?, [0; LEN]);
        lease.release(&mut tile, if is_wrong { Contents::Lost } else { Contents::Saved })?;
        lease.regain(&mut tile)?;
        tile.revive()?;
        tile.copy_to_slice(&mut out)?;
        assert_eq!(out != [0; LEN], is_wrong);
        Ok(())
    });
    insta::assert_snapshot!(report, @"yielded memory: a copy read bytes that were lost in a yield, at offset 0 of buffer tile (1024 B of VTCM); VTCM_SEED=7 repeats it");
}

#[test]
fn writing_while_yielded() {
    let report = caught(Mistake::YieldedUse, |device, is_wrong| {
        let lease = device.lease();
        let mut tile = named(device, lease.pool(), "tile")?;
        let word = address(&mut tile)?.cast::<u64>();
        lease.release(&mut tile, Contents::Saved)?;
        if !is_wrong {
            lease.regain(&mut tile)?;
            address(&mut tile)?;
        }
        raw!(word.write(!word.read()));
        lease.regain(&mut tile)
    });
    insta::assert_snapshot!(report, @"yielded memory: a kernel wrote VTCM that another client has, at offset 0 of buffer tile (1024 B of VTCM); VTCM_SEED=7 repeats it");
}

#[test]
fn yielding_before_the_wait() {
    caught(Mistake::MissingWait, |device, is_wrong| {
        let (lease, mut ring) = (device.lease(), [Descriptor::EMPTY; 2]);
        let dma = Dma::new(device.engine(), &mut ring)?;
        let mut tile = named(device, lease.pool(), "tile")?;
        raw!(dma.raw()).copy(&mut tile, &[1; LEN], LEN)?;
        lease.release(((!is_wrong).then_some(&dma), &mut tile), Contents::Saved)
    });
}

#[test]
fn a_gather_region_across_two_pages() {
    let report = caught(Mistake::GatherRegion, |device, is_wrong| {
        let pool = device.pool();
        let _before = pool.alloc(Layout::flat(56 << 10)?.align_to(2048)?)?;
        let table = Layout::flat(16 << 10)?.align_to(2048)?;
        let table = pool.alloc(if is_wrong { table } else { table.within(64 << 10)? })?;
        device.set_name(&table, "table");
        table.declare_gather_region();
        Ok(())
    });
    insta::assert_snapshot!(report, @"bad gather region: it leaves its page, at offset 8192 of buffer table (16384 B of VTCM); VTCM_SEED=7 repeats it");
}

#[test]
fn a_gather_region_in_ddr() {
    caught(Mistake::GatherRegion, |device, is_wrong| {
        let scope = if is_wrong { Scope::Ddr } else { Scope::Vtcm };
        device.pool().alloc_in(scope, flat()).map(|table| table.declare_gather_region())
    });
}

#[test]
fn a_write_to_padding() {
    let report = caught(Mistake::StrayWrite, |device, is_wrong| {
        let pool = device.pool();
        let mut rows = pool.alloc(Layout::segmented(4, 100)?)?;
        let len = if is_wrong { 128 } else { 100 };
        raw!(address(&mut rows)?.add(128).write_bytes(0, len));
        Ok(())
    });
    insta::assert_snapshot!(report, @"stray write: a kernel wrote bytes that it was not lent, 0 B past the segment that ends at offset 200 of buffer #1 (400 B of VTCM); VTCM_SEED=7 repeats it");
}

#[test]
fn a_write_to_a_neighbour() {
    let report = caught(Mistake::StrayWrite, |device, is_wrong| {
        let pool = device.pool();
        let mut both = [named(device, &pool, "first")?, named(device, &pool, "second")?];
        both.sort_by_key(|buffer| buffer.as_slice().unwrap().as_ptr());
        // It was lent for writing once, and the copy shows that loan to be over.
        both[1].as_mut_slice()?.fill(2);
        both[1].copy_to_slice(&mut [0; LEN])?;
        raw!(address(&mut both[0])?.write_bytes(1, LEN + usize::from(is_wrong)));
        Ok(())
    });
    insta::assert_snapshot!(report, @"stray write: a kernel wrote bytes that it was not lent, at offset 0 of buffer first (1024 B of VTCM); VTCM_SEED=7 repeats it");
}

#[test]
fn a_write_after_free() {
    let report = caught(Mistake::StrayWrite, |device, is_wrong| {
        let pool = device.pool();
        let mut tile = named(device, &pool, "tile")?;
        let byte = address(&mut tile)?.wrapping_add(300);
        let _kept = (!is_wrong).then_some(tile);
        raw!(byte.write(!byte.read()));
        Ok(())
    });
    insta::assert_snapshot!(report, @"stray write: a kernel wrote bytes that it was not lent, at offset 300 of freed buffer tile; VTCM_SEED=7 repeats it");
}

#[test]
fn a_write_to_a_tail_that_was_given_back() {
    caught(Mistake::StrayWrite, |device, is_wrong| {
        let pool = device.pool();
        let mut rows = pool.alloc(Layout::segmented(4, 128)?)?;
        let start = address(&mut rows)?;
        rows.shrink_to(256)?;
        raw!(start.write_bytes(0, if is_wrong { 512 } else { 256 }));
        Ok(())
    });
}

#[test]
fn a_leak_from_a_sub_pool() {
    let report = caught(Mistake::Leak, |device, is_wrong| {
        let (pool, mut slots) = (device.pool(), [Slot::EMPTY; 4]);
        let mut share = pool.alloc(Layout::flat(4 * LEN)?)?;
        let own = share.sub_pool(&mut slots)?;
        let tile = named(device, &own, "tile")?;
        std::mem::forget(is_wrong.then_some(tile));
        Ok(())
    });
    insta::assert_snapshot!(report, @"leak: a buffer was never freed, at offset 0 of buffer tile (1024 B of VTCM); VTCM_SEED=7 repeats it");
}

#[test]
fn a_write_just_outside_vtcm() {
    let overrun = |offset: isize| {
        caught(Mistake::StrayWrite, move |device, is_wrong| {
            let pool = device.pool();
            let mut all = pool.alloc(Layout::flat(256 << 10)?)?;
            let offset = if is_wrong { offset } else { offset - offset.signum() };
            // SAFETY: the simulator owns the bytes on both sides of its VTCM.
            unsafe { *all.as_mut_ptr()?.offset(offset) ^= 1 };
            Ok(())
        })
    };
    assert!(overrun(256 << 10).contains("0 B past the segment that ends at offset 262144"));
    assert!(overrun(-1).contains("1 B before the start of VTCM"));
}

#[test]
fn a_kept_pointer_writes_after_a_yield_but_not_during_it() {
    caught(Mistake::YieldedUse, |device, is_wrong| {
        let lease = device.lease();
        let mut tile = lease.pool().alloc(flat().zeroed())?;
        let first = tile.as_mut_ptr()?;
        // SAFETY: no view is live, and the simulator's memory is still there when yielded.
        let write = || unsafe { *first ^= 1 };
        assert!(!lease.yield_if_wanted(&mut tile, Contents::Saved)?);
        lease.release(&mut tile, Contents::Saved)?;
        is_wrong.then(write);
        assert!(lease.yield_if_wanted(&mut tile, Contents::Saved)?);
        tile.copy_to_slice(&mut [0])?;
        write();
        Ok(())
    });
}

#[test]
fn flushing_only_after_the_copy_is_queued() {
    caught(Mistake::MissingFlush, |device, is_wrong| {
        with_dma(device, |dma, mut tile, home| {
            (!is_wrong).then(|| dma.flush(&home));
            raw!(dma.raw().without_maintenance()).copy(&mut tile, &home, LEN)?;
            dma.flush(&home);
            dma.drain()
        })
    });
}

#[test]
fn reading_what_a_cancelled_copy_was_to_write() {
    for (to_ddr, by_slice) in [(false, false), (false, true), (true, false), (true, true)] {
        let report = caught(Mistake::UnwrittenRead, |device, is_wrong| {
            with_dma(device, |dma, tile, home| {
                let (mut dst, src) = if to_ddr { (home, tile) } else { (tile, home) };
                raw!(dma.raw()).copy(&mut dst, &src, LEN)?;
                raw!(dma.raw()).cancel();
                if !is_wrong {
                    dst.as_mut_slice()?.fill(0);
                }
                if by_slice { dst.as_slice().map(drop) } else { dst.read_at(9, &mut [0]) }
            })
        });
        assert!(report.contains("the destination of a cancelled transfer was read"), "{report}");
    }
}

/// Tensor 2 takes the place of tensor 0, and tensor 3 dies just after tensor 1's end.
fn with_arena(
    device: &Device,
    program: impl FnOnce(&mut vtcm::Arena<'_>) -> Result<()>,
) -> Result<()> {
    let tensors = [0..1, 0..2, 1..2, 0..1].map(|steps| Tensor::new(steps, 256));
    let plan = Plan::check(&tensors, &[0, 256, 0, 512], &mut [0; Plan::scratch_len(4)])?;
    let pool = device.pool();
    let mut arena = pool.arena(plan)?;
    for mut view in arena.at(0).views_mut([0, 1, 3])? {
        view.as_mut_slice()?.fill(1);
    }
    program(&mut arena)
}

#[test]
fn reading_a_new_tensor_where_a_dead_one_lay() {
    caught(Mistake::UnwrittenRead, |device, is_wrong| {
        with_arena(device, |arena| {
            if !is_wrong {
                arena.at(1).view_mut(2)?.as_mut_slice()?.fill(1);
            }
            [1, 2]
                .into_iter()
                .try_for_each(|tensor| arena.at(1).view(tensor)?.copy_to_slice(&mut [0; 256]))
        })
    });
}

#[test]
fn overrunning_a_tensor_into_a_dead_one() {
    caught(Mistake::StrayWrite, |device, is_wrong| {
        with_arena(device, |arena| {
            let start = arena.at(1).view_mut(1)?.as_mut_slice()?.as_mut_ptr();
            raw!(start.write_bytes(2, if is_wrong { 264 } else { 256 }));
            Ok(())
        })
    });
}

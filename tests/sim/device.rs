//! What the simulator forces on a program, and how a test learns what it found.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::thread;

use vtcm::dma::{Cache, Descriptor, Dma, Engine, Stream};
use vtcm::lease::Contents;
use vtcm::sim::{Device, Mistake};
use vtcm::{Layout, Result, Scope};

fn page() -> Layout {
    Layout::flat(4096).unwrap()
}

#[test]
fn each_version_has_its_size() {
    let sizes = [Device::v66(), Device::v68(), Device::v73()].map(|d| d.pool().stats().capacity);
    assert_eq!(sizes, [256 << 10, 4 << 20, 8 << 20]);
}

#[test]
#[should_panic = "leak: a buffer was never freed, at offset 0 of buffer #1"]
fn a_report_that_nobody_takes_fails_the_test() {
    std::mem::forget(Device::v66().pool().alloc(page()));
}

#[test]
fn a_stray_write_is_found_at_the_next_call() -> Result<()> {
    let device = Device::v66().with_seed(3);
    let pool = device.pool();
    let mut row = pool.alloc(Layout::flat(100)?)?;
    let padding = row.pointer_table::<u8>(&mut [std::ptr::null_mut()])?[0].wrapping_add(100);
    // SAFETY: the padding is the simulator's memory.
    let flip = || unsafe { padding.write(!padding.read()) };
    flip();
    row.fill(0)?;
    // Undone before the reports are taken, so only the fill can have seen it.
    flip();
    let reports = device.take_reports();
    let found: Vec<_> = reports.iter().map(|r| (r.mistake(), r.buffer(), r.offset())).collect();
    assert_eq!(found, [(Mistake::StrayWrite, Some("#1"), 100)]);
    Ok(())
}

#[test]
fn poison_follows_the_seed_and_hides_the_last_owner() -> Result<()> {
    let second_buffer = |seed| -> Result<Vec<u8>> {
        let device = Device::v66().with_seed(seed);
        let pool = device.pool();
        pool.alloc(page())?.fill(0)?;
        Ok(pool.alloc(page())?.as_slice()?.to_vec())
    };
    assert!(second_buffer(1)? == second_buffer(1)? && second_buffer(1)? != second_buffer(2)?);
    assert!(second_buffer(1)?.iter().filter(|&&byte| byte == 0).count() < 64);
    Ok(())
}

#[test]
fn allocation_fails_by_seed_in_both_scopes() {
    let failures = |seed, scope| {
        let device = Device::v66().with_allocation_failures(4).with_seed(seed);
        let pool = device.pool();
        (0..100).filter(|_| pool.alloc_in(scope, page()).is_err()).collect::<Vec<_>>()
    };
    for scope in [Scope::Vtcm, Scope::Ddr] {
        assert!((10..40).contains(&failures(1, scope).len()));
        assert!(
            failures(1, scope) == failures(1, scope) && failures(1, scope) != failures(2, scope)
        );
    }
}

#[test]
fn polled_dma_ends_at_a_time_that_the_seed_picks() -> Result<()> {
    let polls = |seed| {
        let (device, mut ring) = (Device::v66().with_seed(seed), [Descriptor::EMPTY; 2]);
        let mut out = [0; 8];
        Dma::new(device.engine(), &mut ring)?.scope(|queue| {
            queue.copy(&mut out, &[1; 8], 8)?;
            Ok((0..).take_while(|_| queue.poll() != Ok(0)).count())
        })
    };
    assert!((0..20).map(polls).collect::<Result<BTreeSet<_>>>()?.len() > 3);
    assert_eq!(polls(5), polls(5));
    Ok(())
}

#[test]
fn a_stream_survives_forced_preemption() -> Result<()> {
    let input: Vec<_> = (0..500_000_u32).map(|i| (i.wrapping_mul(i) >> 7) as u8).collect();
    for seed in 0..20 {
        let device = Device::v66().with_preemption(8).with_seed(seed);
        let (lease, mut ring) = (device.lease(), [Descriptor::EMPTY; 4]);
        let mut dma = Dma::new(device.engine(), &mut ring)?;
        let tiles = Layout::segmented(2, 30_000)?;
        let (mut ins, mut outs) = (lease.pool().alloc(tiles)?, lease.pool().alloc(tiles)?);
        let (mut output, mut yields) = (vec![0; input.len()], 0);
        let mut stream = Stream::new(&input[..], &mut output[..]).with_cache(Cache::Bypass);
        let copy = |tile: vtcm::dma::Tile<'_>| {
            vtcm::ViewMut::from(tile.output).copy_from_slice(tile.input)
        };
        while stream.run_until(&mut dma, &mut ins, &mut outs, || lease.is_wanted(), copy)?
            == vtcm::dma::Progress::Paused
        {
            lease.release([&mut ins, &mut outs], Contents::Lost)?;
            lease.regain([&mut ins, &mut outs])?;
            yields += 1;
        }
        assert!(yields > 0 && output == input);
    }
    Ok(())
}

#[test]
fn correct_use_that_the_simulator_cannot_follow_is_not_reported() -> Result<()> {
    let (device, mut ring) = (Device::v66(), [Descriptor::EMPTY; 2]);
    let pool = device.pool();
    let mut tile = pool.alloc(page())?;
    // A slice of VTCM is written again after a transfer, with no call to say so.
    let slice = tile.as_mut_slice()?;
    Dma::new(device.engine(), &mut ring)?.scope(|queue| queue.copy(&mut *slice, &[1; 64], 64))?;
    slice[0] = 2;
    tile.fill(3)?;
    // An engine that is not the device's writes its VTCM.
    Dma::new(Engine::software(), &mut ring)?.scope(|queue| queue.copy(&mut tile, &[4; 64], 64))?;
    assert_eq!(tile.as_slice()?[63..65], [4, 3]);
    Ok(())
}

#[test]
fn threads_share_a_device() {
    let device = Device::v66();
    let pool = device.pool().with_lock(Mutex::new(()));
    let work = |byte| {
        (0..200).try_for_each(|_| {
            let (mut first, mut second) = (pool.alloc(page())?, pool.alloc(page())?);
            first.as_mut_slice()?.fill(byte);
            second.copy_from(&first, 4096)?;
            second.as_slice().map(|bytes| assert_eq!(bytes, [byte; 4096]))
        })
    };
    thread::scope(|threads| {
        for byte in 0..4 {
            threads.spawn(move || work(byte).unwrap());
        }
    });
}

/// A call looks only near its own bytes, so that its cost does not grow with the device.
#[test]
fn a_far_stray_write_is_found_later_and_not_at_every_call() -> Result<()> {
    for (calls, expected) in [(10, 0), (10_000, 1)] {
        let device = Device::v73();
        let pool = device.pool();
        let (mut near, _between) = (pool.alloc(page())?, pool.alloc(Layout::flat(1 << 20)?)?);
        let mut far = pool.alloc(Layout::flat(100)?)?;
        let padding = far.as_mut_ptr()?.wrapping_add(100);
        // SAFETY: the padding is the simulator's memory.
        let flip = || unsafe { padding.write(!padding.read()) };
        flip();
        (0..calls).try_for_each(|_| near.fill(0))?;
        // If no call has seen it, this leaves nothing for the last look at everything to find.
        flip();
        assert_eq!(device.take_reports().len(), expected);
    }
    Ok(())
}

#[test]
fn a_device_can_run_out_of_blocks() {
    let device = Device::v66().with_max_blocks(2);
    let pool = device.pool();
    let [first, second, third] = [(); 3].map(|()| pool.alloc(page()));
    assert!(first.is_ok() && second.is_ok());
    assert!(matches!(third, Err(vtcm::Error::OutOfSlots { slots: 3, .. })));
}

#[test]
fn an_engine_reorders_by_seed_what_has_no_order_bit() -> Result<()> {
    let mut overtaken = BTreeSet::new();
    for seed in 0..20 {
        let (device, mut ring) = (Device::v66().with_seed(seed), [Descriptor::EMPTY; 4]);
        let (dma, mut rows) = (Dma::new(device.engine(), &mut ring)?, [[0; 8]; 2]);
        // SAFETY: the engine runs only within our calls, and the rows outlive it.
        let first = unsafe { dma.raw() }.copy(&mut rows[0], &[1; 8], 8)?;
        // SAFETY: as above.
        let queue = unsafe { dma.raw() };
        let second = queue.copy(&mut rows[1], &[1; 8], 8)?;
        // SAFETY: as above.
        let queue = unsafe { dma.raw() };
        queue.wait_for(first)?;
        assert!(!queue.is_over(second));
        overtaken.insert(std::hint::black_box(&rows)[1][0]);
        dma.drain()?;
    }
    assert_eq!(Vec::from_iter(overtaken), [0, 1]);
    Ok(())
}

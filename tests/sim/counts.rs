//! The exact counts. No seed changes them, unless a program polls for a transfer and then goes on without it.

use std::thread;

use vtcm::dma::{Descriptor, Dma, Stream};
use vtcm::sim::{Counts, Device};
use vtcm::{Layout, Result};

fn figures(device: &Device) -> [u64; 5] {
    let Counts { ddr_read, ddr_written, descriptors, waited, kernels, .. } = device.counts();
    [ddr_read, ddr_written, descriptors, waited, kernels]
}

#[test]
fn a_stream_waits_only_for_its_first_load_and_its_last_store() -> Result<()> {
    for seed in 0..20 {
        let (device, mut ring) = (Device::v66().with_seed(seed), [Descriptor::EMPTY; 8]);
        let (pool, mut dma) = (device.pool(), Dma::new(device.engine(), &mut ring)?);
        let mut inputs = pool.alloc(Layout::segmented(2, 1024)?)?;
        let mut outputs = pool.alloc(Layout::segmented(2, 256)?)?;
        let mut stored = [0; 2048];
        Stream::new(&[1; 8192][..], &mut stored[..]).run(
            &mut dma,
            &mut inputs,
            &mut outputs,
            |tile| {
                tile.output.fill(2);
                Ok(())
            },
        )?;
        assert_eq!(figures(&device), [8192, 2048, 16, 1024 + 256, 8]);
    }
    Ok(())
}

#[test]
fn only_a_kernel_of_its_own_thread_hides_a_transfer() -> Result<()> {
    let (device, mut ring) = (Device::v66(), [Descriptor::EMPTY; 8]);
    let (pool, mut dma) = (device.pool(), Dma::new(device.engine(), &mut ring)?);
    let mut tile = pool.alloc(Layout::flat(100)?)?;
    let mut waited_with = |beside: &dyn Fn()| -> Result<u64> {
        let before = device.counts().waited;
        dma.scope(|queue| queue.copy(&mut tile, &[1; 100][..], 100).map(|_| beside()))?;
        Ok(device.counts().waited - before)
    };
    assert_eq!(waited_with(&|| device.note_kernel(100))?, 0);
    assert_eq!(waited_with(&|| ())?, 100);
    assert_eq!(
        waited_with(&|| thread::scope(|it| drop(it.spawn(|| device.note_kernel(100)))))?,
        100
    );
    Ok(())
}

#[test]
fn a_poll_counts_as_a_wait_just_when_it_ends_a_transfer() -> Result<()> {
    let mut outcomes = [0; 2];
    for seed in 0..40 {
        let (device, mut ring) = (Device::v66().with_seed(seed), [Descriptor::EMPTY; 8]);
        let (pool, mut dma) = (device.pool(), Dma::new(device.engine(), &mut ring)?);
        let (mut tile, mut has_ended) = (pool.alloc(Layout::flat(100)?)?, false);
        dma.scope(|queue| {
            queue.copy(&mut tile, &[1; 100][..], 100)?;
            queue.poll().map(|in_flight| {
                has_ended = in_flight == 0;
                device.note_kernel(100);
            })
        })?;
        assert_eq!(figures(&device), [100, 0, 1, 100 * u64::from(has_ended), 1]);
        outcomes[usize::from(has_ended)] += 1;
    }
    assert!(!outcomes.contains(&0) || std::env::var_os("VTCM_SEED").is_some(), "{outcomes:?}");
    Ok(())
}

#[test]
fn a_copy_within_vtcm_moves_no_ddr_and_a_cancelled_one_nothing() -> Result<()> {
    let (device, mut ring) = (Device::v66(), [Descriptor::EMPTY; 8]);
    let (pool, mut dma) = (device.pool(), Dma::new(device.engine(), &mut ring)?);
    let (mut from, mut to) = (pool.alloc(Layout::flat(100)?)?, pool.alloc(Layout::flat(100)?)?);
    from.fill(1)?;
    dma.scope(|queue| queue.copy(&mut to, &from, 100))?;
    assert_eq!(figures(&device), [0, 0, 1, 100, 0]);
    device.stall_dma(true);
    dma.set_timeout(10);
    assert!(dma.scope(|queue| queue.copy(&mut to, &[1; 100][..], 100)).is_err());
    assert_eq!(figures(&device), [0, 0, 1, 100, 0]);
    Ok(())
}

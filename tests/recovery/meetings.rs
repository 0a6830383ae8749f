//! Threads that share a pipeline, and meet to yield.

use std::sync::Mutex;
use std::thread;

use vtcm::dma::Descriptor;
use vtcm::lease::{Contents, Meeting, Yield};
use vtcm::pipeline::{Axis, Pipeline, Share};
use vtcm::sim::{Device, Fault};
use vtcm::{Error, Result};

use crate::Trial;

const ROWS: usize = 6;
const COLUMNS: usize = 8;

fn row_sums(trial: &Trial) -> Result<()> {
    let lease = trial.device.lease().with_lock(Mutex::new(()));
    let (input, mut sums) = (Vec::from_iter(0..(ROWS * COLUMNS) as u32), [0_u32; ROWS]);
    let mut pipeline = Pipeline::new(&[ROWS, COLUMNS])?;
    let x = pipeline.input(&input[..], [Axis::along(0, ROWS), Axis::along(1, COLUMNS)])?;
    let y = pipeline.output(&mut sums[..], [Axis::along(0, ROWS)])?;
    pipeline.set_tiles(&[1, 3])?;

    let (pool, layout) = (lease.pool(), pipeline.layout()?);
    let work = &|mut share: Share<'_>, place: &mut dyn Yield| {
        let mut ring = [Descriptor::EMPTY; 4];
        let (mut dma, mut tiles) = (trial.dma(&mut ring).unwrap(), pool.alloc(layout).unwrap());
        trial.retry(|| {
            share.run(&mut dma, &mut tiles, place, |step| {
                let mut y = step.output(y)?;
                y[0] = if y.is_first() { 0 } else { y[0] } + step.input(x)?.iter().sum::<u32>();
                trial.in_kernel()
            })
        });
    };
    let (mut outer, mut shares) = (lease.set_aside((), Contents::Lost), pipeline.split(3));
    let mut meeting = Meeting::new(lease.flag(), thread::yield_now);
    thread::scope(|threads| {
        let mut host = meeting.host(&mut outer);
        for (mut guest, share) in [host.guest(), host.guest()].into_iter().zip(&mut shares) {
            threads.spawn(move || work(share, &mut guest));
        }
        work(shares.next().unwrap(), &mut host);
        trial.retry(|| host.finish());
    });
    drop(shares);
    assert!(!lease.is_yielded());
    assert!(sums.into_iter().eq(input.chunks(COLUMNS).map(|row| row.iter().sum::<u32>())));
    Ok(())
}

#[test]
fn three_threads_give_every_sum() {
    (0..2).for_each(|seed| assert!(Trial::at_every_point(seed, row_sums) > 40));
}

#[test]
fn a_new_meeting_regains_what_the_last_could_not() -> Result<()> {
    let device = Device::with_vtcm(4096);
    let lease = device.lease();
    let mut outer = lease.set_aside((), Contents::Lost);
    let mut meeting = Meeting::new(lease.flag(), thread::yield_now);
    device.request_release();
    device.inject(Fault::Acquire, 0);
    assert!(matches!(meeting.host(&mut outer).yield_if_wanted(&mut ()), Err(Error::Lease(_))));
    assert!(lease.is_yielded());
    assert!(meeting.host(&mut outer).yield_if_wanted(&mut ())?);
    assert!(!lease.is_yielded() && !meeting.host(&mut outer).yield_if_wanted(&mut ())?);

    lease.release((), Contents::Lost)?;
    assert!(meeting.host(&mut outer).yield_if_wanted(&mut ())? && !lease.is_yielded());
    Ok(())
}

#[test]
fn finishing_again_regains_though_every_guest_has_left() -> Result<()> {
    let device = Device::with_vtcm(4096);
    let lease = device.lease();
    let mut outer = lease.set_aside((), Contents::Lost);
    let mut meeting = Meeting::new(lease.flag(), thread::yield_now);
    let mut host = meeting.host(&mut outer);
    device.request_release();
    device.inject(Fault::Acquire, 0);
    assert!(host.yield_if_wanted(&mut ()).is_err() && lease.is_yielded());
    host.finish()?;
    assert!(!lease.is_yielded());
    Ok(())
}

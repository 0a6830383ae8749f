//! Yielding from inside a layer, and from several threads. `.ci/long` also runs these under the
//! thread sanitizer.

use std::sync::Mutex;
use std::thread;

use vtcm::dma::{Descriptor, Dma};
use vtcm::executor::Operand;
use vtcm::lease::{Contents, Holdings, LeaseError, Meeting, Yield, set_aside};
use vtcm::pipeline::{Axis, Input, Output, Pipeline, Step};
use vtcm::plan::{Plan, PlanError, Schedule, Tensor, Use};
use vtcm::sim::Device;
use vtcm::sim::Fault;
use vtcm::{Error, Layout, Result};

/// Counts the yields that go through it.
struct Counted<Y>(Y, usize);

impl<Y: Yield> Yield for Counted<Y> {
    fn is_wanted(&self) -> bool {
        self.0.is_wanted()
    }

    fn yield_if_wanted(&mut self, holdings: &mut dyn Holdings) -> Result<bool> {
        self.0.yield_if_wanted(holdings).inspect(|&has_yielded| self.1 += usize::from(has_yielded))
    }

    fn check(&mut self, holdings: &mut dyn Holdings) -> Result<()> {
        self.0.check(holdings)
    }
}

const ROWS: usize = 24;
const COLUMNS: usize = 100;

fn row_sums<'a>(
    input: &'a [u32],
    sums: &'a mut [u32],
) -> Result<(Pipeline<'a>, Input<u32, 2>, Output<u32, 1>)> {
    let mut pipeline = Pipeline::new(&[ROWS, COLUMNS])?;
    let x = pipeline.input(input, [Axis::along(0, ROWS), Axis::along(1, COLUMNS)])?;
    let y = pipeline.output(sums, [Axis::along(0, ROWS)])?;
    pipeline.set_tiles(&[1, 7])?;
    Ok((pipeline, x, y))
}

fn add(step: &Step<'_>, x: Input<u32, 2>, y: Output<u32, 1>) -> Result<()> {
    let mut y = step.output(y)?;
    y[0] = if y.is_first() { 0 } else { y[0] } + step.input(x)?.iter().sum::<u32>();
    Ok(())
}

fn is_right(input: &[u32], sums: [u32; ROWS]) -> bool {
    sums.into_iter().eq(input.chunks(COLUMNS).map(|row| row.iter().sum::<u32>()))
}

#[test]
fn a_yield_after_every_step_of_a_reduction_repeats_no_step() -> Result<()> {
    for contents in [Contents::Saved, Contents::Lost] {
        let (device, mut ring) =
            (Device::with_vtcm(4096).with_preemption(1), [Descriptor::EMPTY; 4]);
        let (lease, mut dma) = (device.lease(), Dma::new(device.engine(), &mut ring)?);
        let (input, mut sums) = (Vec::from_iter(0..(ROWS * COLUMNS) as u32), [0; ROWS]);
        let (mut pipeline, x, y) = row_sums(&input, &mut sums)?;
        let (mut yielder, mut steps) = (Counted(lease.set_aside((), contents), 0), 0..);
        pipeline.run(
            &mut dma,
            &mut lease.pool().alloc(pipeline.layout()?)?,
            &mut yielder,
            |step| {
                assert_eq!(Some(step.index()), steps.next());
                add(step, x, y)
            },
        )?;
        assert_eq!(yielder.1, pipeline.step_count() - 1);
        assert!(is_right(&input, sums));
    }
    Ok(())
}

#[test]
fn a_layer_yields_what_its_callers_set_aside_and_its_own_operands() -> Result<()> {
    let (device, mut ring) = (Device::v66().with_preemption(1), [Descriptor::EMPTY; 4]);
    let (lease, mut dma) = (device.lease(), Dma::new(device.engine(), &mut ring)?);
    let filled = |byte| {
        let mut buffer = lease.pool().alloc(Layout::flat(256)?)?;
        buffer.fill(byte).map(|()| buffer)
    };
    let (mut cache, mut scratch, mut weights, mut result) =
        (filled(1)?, filled(2)?, filled(3)?, filled(0)?);
    {
        let mut model = Counted(lease.set_aside(&mut cache, Contents::Saved), 0);
        let mut pipeline = Pipeline::new(&[256, 2])?;
        let w = pipeline.input::<u8, 1>(&mut weights, [Axis::along(0, 256)])?;
        let y = pipeline.output::<u8, 1>(&mut result, [Axis::along(0, 256)])?;
        pipeline.set_tiles(&[100, 1])?;
        let mut tiles = lease.pool().alloc(pipeline.layout()?)?;
        // It writes only in a reduction's last step, so a pause stores a tile that is unwritten.
        pipeline.run(&mut dma, &mut tiles, &mut set_aside(&mut model, &mut scratch), |step| {
            let mut y = step.output(y)?;
            y.is_last().then(|| y.copy_from_slice(&step.input(w).unwrap()));
            Result::<()>::Ok(())
        })?;
        assert_eq!(model.1, 5);
    }
    assert_eq!([cache, scratch, result].map(|buffer| buffer.as_slice().unwrap()[255]), [1, 2, 3]);
    Ok(())
}

#[test]
fn a_short_list_is_found_with_no_preemption_and_names_what_is_missing() -> Result<()> {
    let (device, mut ring) = (Device::v66(), [Descriptor::EMPTY; 4]);
    let (lease, mut dma) = (device.lease(), Dma::new(device.engine(), &mut ring)?);
    let [mut listed, first, second] =
        [128, 384, 640].map(|len| lease.pool().alloc(Layout::flat(len).unwrap()).unwrap());
    let place = |buffer: &vtcm::Buffer<'_>| {
        (buffer.addresses().next().unwrap().start - lease.pool().addresses().start, buffer.len())
    };
    let (mut expected, mut missing) = ([place(&first), place(&second)], Vec::new());
    expected.sort_unstable();
    lease.each_unlisted(&mut listed, |block| missing.push((block.offset, block.len)));
    assert_eq!(missing, expected);

    let (input, mut sums) = ([0; ROWS * COLUMNS], [0; ROWS]);
    let (mut pipeline, ..) = row_sums(&input, &mut sums)?;
    let (mut tiles, mut yielder) =
        (lease.pool().alloc(pipeline.layout()?)?, lease.set_aside(&mut listed, Contents::Saved));
    let refused: Result<()> = pipeline.run(&mut dma, &mut tiles, &mut yielder, |_| unreachable!());
    let (offset, len) = expected[0];
    assert_eq!(
        refused.unwrap_err().to_string(),
        format!(
            "the pool has 4 live buffers, and 2 were listed; the first missing is {len} B at offset {offset}"
        )
    );
    Ok(())
}

#[test]
fn four_workers_divide_a_pipeline_and_meet_to_yield() -> Result<()> {
    let input = Vec::from_iter(0..(ROWS * COLUMNS) as u32);
    for (seed, contents) in (0..6).zip([Contents::Saved, Contents::Lost].into_iter().cycle()) {
        let device = Device::with_vtcm(16 << 10).with_preemption(40).with_seed(seed);
        let (lease, mut sums) = (device.lease().with_lock(Mutex::new(())), [0; ROWS]);
        let (pool, (mut pipeline, x, y)) = (lease.pool(), row_sums(&input, &mut sums)?);
        let layout = pipeline.layout()?;
        let work = |mut share: vtcm::pipeline::Share<'_>, yielder: &mut dyn Yield| {
            let (mut ring, mut own) = ([Descriptor::EMPTY; 4], pool.alloc(Layout::flat(128)?)?);
            own.fill(seed as u8)?;
            let (mut dma, mut tiles) = (Dma::new(device.engine(), &mut ring)?, pool.alloc(layout)?);
            share.run(&mut dma, &mut tiles, &mut set_aside(yielder, &mut own), |step| {
                add(step, x, y)
            })?;
            assert!(contents == Contents::Lost || own.as_slice()? == [seed as u8; 128]);
            Result::<()>::Ok(())
        };
        let (mut meeting, mut yielder) = (
            Meeting::new(lease.flag(), thread::yield_now),
            Counted(lease.set_aside((), contents), 0),
        );
        thread::scope(|threads| {
            let (mut host, mut shares) = (meeting.host(&mut yielder), pipeline.split(4));
            let own = shares.next().unwrap();
            for share in shares {
                let mut guest = host.guest();
                threads.spawn(move || work(share, &mut guest).unwrap());
            }
            work(own, &mut host)?;
            host.finish()
        })?;
        assert!(yielder.1 > 0 && is_right(&input, sums));
    }
    Ok(())
}

#[test]
fn a_guest_is_not_left_waiting_for_a_host_that_failed_or_left() -> Result<()> {
    for leaves in [false, true] {
        let device = Device::v66();
        let lease = device.lease();
        let _unlisted = lease.pool().alloc(Layout::flat(128)?)?;
        let (mut meeting, mut yielder) =
            (Meeting::new(lease.flag(), thread::yield_now), lease.set_aside((), Contents::Lost));
        device.request_release();
        thread::scope(|threads| {
            let mut host = meeting.host(&mut yielder);
            let mut guest = host.guest();
            let worker = threads.spawn(move || guest.yield_if_wanted(&mut ()));
            if leaves {
                drop(host);
            } else {
                assert!(matches!(host.finish(), Err(Error::Lease(LeaseError::Unlisted { .. }))));
            }
            assert!(matches!(
                worker.join().unwrap(),
                Err(Error::Lease(LeaseError::HostFailed { .. }))
            ));
        });
    }
    Ok(())
}

/// Runs a schedule whose step 1 streams the sum of tensor 0, which is in VTCM, and tensor 1 to tensor 2.
/// Another client asks for VTCM in each of its four tiles. `give` adds tensor 0 to the pipeline.
fn streamed_sum(
    device: &Device,
    contents: Contents,
    give: impl for<'a> Fn(&mut Pipeline<'a>, Operand<'a>, [Axis; 1]) -> Result<Input<u8, 1>>,
) -> Vec<vtcm::Error> {
    const LEN: usize = 512;
    let (stays, homes) =
        ([Tensor::new(0..2, LEN), Tensor::new(1..2, LEN)], [Tensor::new(0..2, LEN); 3]);
    let uses = [
        (0, Use::Fill { tensor: 0, stay: 0 }),
        (1, Use::Read { tensor: 0, stay: 0 }),
        (1, Use::StreamIn { tensor: 1 }),
        (1, Use::StreamOut { tensor: 2 }),
        (1, Use::Tiles { stay: 1 }),
    ];
    let (scratch, mut ddr, mut ring) = (&mut [0; 100], [3; 3 * LEN], [Descriptor::EMPTY; 4]);
    let stays = Plan::check(&stays, &[0, LEN], scratch).unwrap();
    let homes = Plan::check(&homes, &[0, LEN, 2 * LEN], scratch).unwrap();
    let (lease, schedule) =
        (device.lease(), Schedule::check(stays, homes, &uses, scratch).unwrap());
    let mut executor = lease.pool().executor(schedule, ddr.as_mut_slice().into()).unwrap();
    let (mut dma, mut errors) = (Dma::new(device.engine(), &mut ring).unwrap(), Vec::new());
    while executor.next_step().is_some() && errors.len() < 2 {
        lease.yield_if_wanted(&mut executor, Contents::Saved).unwrap();
        let result = executor.step(&mut dma, |operands, tiles| {
            let Some(tiles) = tiles else { return Ok(()) };
            let ([x, y, sum], axes) = (operands.select([0, 1, 2])?, [Axis::along(0, LEN)]);
            let mut pipeline = Pipeline::new(&[LEN])?;
            let (x, y) = (give(&mut pipeline, x, axes)?, pipeline.input::<u8, 1>(y, axes)?);
            let sum = pipeline.output::<u8, 1>(sum, axes)?;
            pipeline.set_tiles(&[128])?;
            pipeline.run_streamed(tiles, &mut lease.set_aside((), contents), |step| {
                assert!(!lease.is_wanted(), "it did not yield before step {}", step.index());
                let (x, y, mut sum) = (step.input(x)?, step.input(y)?, step.output(sum)?);
                (0..128).for_each(|at| sum[at] = x[at] + y[at]);
                device.request_release();
                Result::<()>::Ok(())
            })
        });
        errors.extend(result.err());
    }
    assert!(errors.len() == 2 || executor.home(2).unwrap().as_slice().unwrap() == [6; LEN]);
    errors
}

#[test]
fn a_streamed_step_yields_between_its_tiles() {
    use vtcm::Error::{Lease, Lost, Plan};
    let saved = Contents::Saved;
    assert_eq!(streamed_sum(&Device::v66(), saved, |to, x, axes| to.input(x, axes)), []);
    // After a refused acquire, the operator is called again.
    let device = Device::v66();
    device.inject(Fault::Acquire, 2);
    let refused = streamed_sum(&device, saved, |to, x, axes| to.input(x, axes));
    assert!(matches!(refused[..], [Lease(_)]), "{refused:?}");
    let lost = streamed_sum(&Device::v66(), Contents::Lost, |to, x, axes| to.input(x, axes));
    assert!(matches!(lost[..], [Lost { .. }, Lost { .. }]), "{lost:?}");
    // The operator could keep a copy of a shared view.
    let withheld =
        streamed_sum(&Device::v66(), saved, |to, x, axes| to.input(vtcm::View::from(x.view), axes));
    assert!(matches!(withheld[0], Plan(PlanError::StayWithheld { stay: 0, step: 1, .. })));
}

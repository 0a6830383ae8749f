//! The schedule's checker and the executor. `crates/schedule` runs generated schedules through both.

use vtcm::dma::{Descriptor, Dma};
use vtcm::lease::Contents;
use vtcm::plan::{Plan, PlanError, Schedule, Tensor, Use};
use vtcm::sim::Device;
use vtcm::{Error, Layout, Result, Scope};

/// An input is changed in place, spilled, filled early, and streamed to an output.
struct Tables {
    stays: Vec<Tensor>,
    homes: Vec<Tensor>,
    uses: Vec<(usize, Use)>,
}

impl Tables {
    fn new() -> Self {
        let tensor = |steps| Tensor::new(steps, 128);
        Self {
            stays: vec![
                tensor(0..1),
                tensor(0..1).in_place_of(0),
                tensor(1..2),
                tensor(1..3),
                tensor(2..3),
            ],
            homes: vec![tensor(0..1), tensor(0..3), Tensor::new(0..1, 0), tensor(2..3)],
            uses: vec![
                (0, Use::Fill { tensor: 0, stay: 0 }),
                (0, Use::Spill { tensor: 1, stay: 1 }),
                (1, Use::Write { tensor: 2, stay: 2 }),
                (2, Use::Fill { tensor: 1, stay: 3 }),
                (2, Use::StreamOut { tensor: 3 }),
                (2, Use::Tiles { stay: 4 }),
            ],
        }
    }

    fn check(&self) -> Result<Schedule<'_>> {
        let scratch = &mut [7; Schedule::scratch_len(5, 4)];
        let stays = Plan::check(&self.stays, &[0, 0, 0, 128, 0], scratch).unwrap();
        let homes = Plan::check(&self.homes, &[0, 128, 0, 0], scratch).unwrap();
        Schedule::check(stays, homes, &self.uses, scratch)
    }
}

#[test]
fn every_wrong_table_is_refused() {
    let changes: [fn(&mut Tables); 14] = [
        |it| it.uses.swap(1, 2),
        |it| it.uses[2].1 = Use::Write { tensor: 2, stay: 4 },
        |it| it.uses[2].1 = Use::Write { tensor: 9, stay: 2 },
        |it| it.uses[2].1 = Use::Write { tensor: 0, stay: 2 },
        |it| it.uses[2].1 = Use::Read { tensor: 1, stay: 2 },
        |it| it.uses[2].1 = Use::Fill { tensor: 1, stay: 2 },
        |it| it.uses[2].1 = Use::Write { tensor: 2, stay: 3 },
        |it| it.uses[1].1 = Use::Write { tensor: 1, stay: 1 },
        |it| it.uses[1].1 = Use::Fill { tensor: 1, stay: 1 },
        |it| it.uses[0].1 = Use::Write { tensor: 0, stay: 0 },
        |it| it.uses[5].1 = Use::Tiles { stay: 3 },
        |it| it.uses.truncate(5),
        |it| it.homes[1] = Tensor::new(0..2, 128),
        |it| it.homes[1] = Tensor::new(0..3, 64),
    ];
    let messages = changes.map(|change| {
        let mut tables = Tables::new();
        change(&mut tables);
        tables.check().unwrap_err().to_string()
    });
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn a_run_can_fail_go_on_and_start_again() -> Result<()> {
    let (tables, device) = (Tables::new(), Device::v68());
    {
        let (pool, mut ring) = (device.pool(), [Descriptor::EMPTY; 4]);
        let mut dma = Dma::new(device.engine(), &mut ring)?;
        let mut ddr = pool.alloc_in(Scope::Ddr, Layout::flat(256)?)?;
        assert!(matches!(
            pool.executor(tables.check()?, ddr.view_mut(..255)?),
            Err(Error::OutOfBounds { .. })
        ));
        let mut executor = pool.executor(tables.check()?, ddr.view_mut(..)?)?;
        for input in [1, 5] {
            executor.restart();
            executor.home(0)?.fill(input)?;
            let replaced = executor.step(&mut dma, |operands, _| operands.select([0, 1]).map(drop));
            assert!(matches!(
                replaced,
                Err(Error::Plan(PlanError::NotAnOperand { tensor: 0, .. }))
            ));
            assert_eq!(executor.next_step(), Some(0));

            executor.step(&mut dma, |operands, _| {
                let [mut output] = operands.select([1])?;
                output.view.as_mut_slice()?.iter_mut().for_each(|byte| *byte *= 2);
                Ok::<_, Error>(())
            })?;
            executor.step(&mut dma, |mut operands, tiles| {
                assert!(tiles.is_none());
                operands.next().unwrap().view.fill(9)
            })?;
            executor.step(&mut dma, |operands, tiles| {
                let (mut tiles, [output, input]) = (tiles.unwrap(), operands.select([3, 1])?);
                assert!(output.is_streamed && !input.is_streamed);
                tiles.view.copy_from(&input.view, 128)?;
                tiles.dma.scope(|queue| queue.copy(output.view, &*tiles.view, 128).map(drop))
            })?;
            assert_eq!(executor.home(3)?.as_slice()?, [2 * input; 128]);
            assert!(matches!(executor.home(0), Err(Error::NotAlive { .. })));
        }
        let traffic = executor.traffic();
        assert_eq!([traffic.spilled, traffic.filled, traffic.filled_early], [256, 512, 256]);
    }
    assert!(device.finish().is_empty());
    Ok(())
}

#[test]
fn a_run_goes_on_after_a_yield_that_saves_and_starts_again_after_one_that_does_not() -> Result<()> {
    let (tables, device) = (Tables::new(), Device::v68());
    let (lease, mut ring, mut ddr) = (device.lease(), [Descriptor::EMPTY; 4], [0; 256]);
    let mut dma = Dma::new(device.engine(), &mut ring)?;
    let mut executor = lease.pool().executor(tables.check()?, ddr.as_mut_slice().into())?;
    for contents in [Contents::Lost, Contents::Saved] {
        executor.restart();
        executor.home(0)?.fill(1)?;
        executor.step(&mut dma, |mut operands, _| operands.next().unwrap().view.fill(2))?;
        device.request_release();
        assert!(lease.yield_if_wanted(&mut executor, contents)?);
        let second = executor.step(&mut dma, |mut all, _| all.next().unwrap().view.fill(9));
        assert_eq!(matches!(second, Err(Error::Lost { .. })), contents == Contents::Lost);
    }
    executor.step(&mut dma, |operands, _| {
        let [mut output, input] = operands.select([3, 1])?;
        output.view.copy_from(&input.view, 128)
    })?;
    assert_eq!(executor.home(3)?.as_slice()?, [2; 128]);
    Ok(())
}

/// Release 0.2.0 named the type with a lifetime and a lock.
#[test]
fn an_executor_is_a_schedules_unless_its_type_says_otherwise() -> Result<()> {
    use vtcm::executor::Executor;
    fn is_shared<T: Send + Sync>() {}
    fn next_step<L: vtcm::Lock>(executor: &Executor<'_, L>) -> Option<usize> {
        let _: &(dyn vtcm::lease::Holdings + Unpin) = executor;
        let _: &dyn std::fmt::Debug = executor;
        executor.next_step()
    }
    is_shared::<Executor<'_, std::sync::Mutex<()>>>();
    let (tables, device, mut ddr) = (Tables::new(), Device::v68(), [0; 256]);
    let pool = device.pool();
    assert_eq!(next_step(&pool.executor(tables.check()?, ddr.as_mut_slice().into())?), Some(0));
    Ok(())
}

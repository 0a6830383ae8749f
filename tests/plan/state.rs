//! State in schedules: what the checker refuses, and what the executor keeps from run to run.

use vtcm::dma::{Descriptor, Dma};
use vtcm::lease::Contents;
use vtcm::plan::{Plan, PlanError, Schedule, Tensor, Use};
use vtcm::sim::Device;
use vtcm::{Error, Result};

const LEN: usize = 128;
const STEPS: usize = 5;

/// One state has a stay of three steps, is streamed, and has a stay of one step.
struct Tables {
    stays: Vec<Tensor>,
    homes: Vec<Tensor>,
    uses: Vec<(usize, Use)>,
}

fn update(stay: usize, fill: bool, spill: bool) -> Use {
    Use::Update { tensor: 0, stay, fill, spill }
}

impl Tables {
    fn new() -> Self {
        Self {
            stays: [0..5, 3..4, 4..5].map(|steps| Tensor::new(steps, LEN)).into(),
            homes: vec![Tensor::new(0..STEPS, LEN), Tensor::new(0..1, 0)],
            uses: vec![
                (0, update(0, true, false)),
                (1, update(0, false, false)),
                (2, update(0, false, true)),
                (3, Use::StreamUpdate { tensor: 0 }),
                (3, Use::Tiles { stay: 1 }),
                (4, update(2, true, true)),
            ],
        }
    }

    fn check(&self, offsets: &'static [usize]) -> Result<Schedule<'_>> {
        let scratch = &mut [7; Schedule::scratch_len(3, 2)];
        let stays = Plan::check(&self.stays, offsets, scratch).unwrap();
        let homes = Plan::check(&self.homes, &[0, 0], scratch).unwrap();
        Schedule::check(stays, homes, &self.uses, scratch)
    }
}

#[test]
fn tables_that_would_lose_an_update_are_refused() {
    let refusal = |change: fn(&mut Tables)| {
        let mut tables = Tables::new();
        change(&mut tables);
        let is_shared = tables.stays[2].donor().is_some();
        let offsets: &[usize] = if is_shared { &[0, LEN, 0] } else { &[0, LEN, LEN] };
        tables.check(offsets).unwrap_err().to_string()
    };
    let not_there =
        |entry, step| format!("use {entry} reads tensor 0 from where it is not at step {step}");
    assert_eq!(refusal(|it| it.uses[0].1 = update(0, false, false)), not_there(0, 0));
    assert_eq!(refusal(|it| it.uses[2].1 = update(0, false, false)), not_there(3, 3));
    assert_eq!(refusal(|it| it.uses[5].1 = update(0, false, true)), not_there(5, 4));

    let mixed = "use 1 writes tensor 0 after an earlier use, or only one of the two is an update";
    assert_eq!(refusal(|it| it.uses[0].1 = Use::Fill { tensor: 0, stay: 0 }), mixed);
    assert_eq!(refusal(|it| it.uses[1].1 = Use::Read { tensor: 0, stay: 0 }), mixed);

    let lost = "tensor 0 is state, but is not in its home after the last step, 4";
    assert_eq!(refusal(|it| it.uses[5].1 = update(2, true, false)), lost);
    let ends_early = |it: &mut Tables| {
        (it.homes[0], it.uses[5].1) = (Tensor::new(0..4, LEN), Use::Write { tensor: 1, stay: 2 });
    };
    assert_eq!(refusal(ends_early), lost);

    let is_replaced = |it: &mut Tables| {
        it.stays[2] = it.stays[2].in_place_of(0);
        it.uses.splice(3.., [(4, update(0, false, true)), (4, Use::Write { tensor: 1, stay: 2 })]);
    };
    assert_eq!(refusal(is_replaced), "use 3 starts stay 0, whose bytes are in use");
}

/// Runs three times, with one mishap at `step` of the second run: the operator fails after its
/// work, or VTCM is lost before it. Returns how often the state had to be written again.
fn run_with_a_mishap(step: usize, loses_vtcm: bool) -> Result<u32> {
    let (tables, device) = (Tables::new(), Device::v68());
    let (lease, mut ring, mut ddr) = (device.lease(), [Descriptor::EMPTY; 4], [0; LEN]);
    let mut dma = Dma::new(device.engine(), &mut ring)?;
    let schedule = tables.check(&[0, LEN, LEN])?;
    let mut executor = lease.pool().executor(schedule, ddr.as_mut_slice().into())?;
    let (mut mishap, mut rewrites) = (Some((1, step)), 0);
    for run in 0..3 {
        while let Some(step) = executor.next_step() {
            let is_due = mishap.take_if(|it| *it == (run, step)).is_some();
            if is_due && loses_vtcm {
                device.request_release();
                lease.yield_if_wanted(&mut executor, Contents::Lost)?;
            }
            let result = executor.step(&mut dma, |operands, _| {
                let [state] = operands.select([0]).map_err(Some)?;
                state.view.into_slice().map_err(Some)?.iter_mut().for_each(|byte| *byte += 1);
                if is_due && !loses_vtcm { Err(None) } else { Ok(()) }
            });
            match result {
                Ok(()) | Err(None) => continue,
                Err(Some(Error::Lost { .. } | Error::Plan(PlanError::Spoiled { .. }))) => {}
                Err(Some(Error::Plan(PlanError::Overwritten { tensor, .. }))) => {
                    executor.home(tensor)?.fill((run * STEPS) as u8)?;
                    rewrites += 1;
                }
                Err(Some(error)) => return Err(error),
            }
            executor.restart();
        }
        assert_eq!(executor.home(0)?.as_slice()?, [((run + 1) * STEPS) as u8; LEN]);
        executor.restart();
    }
    Ok(rewrites)
}

#[test]
fn state_lasts_and_no_update_is_made_twice() -> Result<()> {
    // An update that follows a fill can be made again. Step 2 is the first to change the home.
    for (loses_vtcm, expected) in [(false, [0, 0, 0, 1, 0]), (true, [0, 0, 0, 1, 1])] {
        for (step, rewrites) in expected.into_iter().enumerate() {
            assert_eq!(run_with_a_mishap(step, loses_vtcm)?, rewrites, "{step}, {loses_vtcm}");
        }
    }
    Ok(())
}

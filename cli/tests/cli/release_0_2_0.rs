//! What `vtcm` 0.2.0 wrote, which every later release must open, compile and run. Never regenerate
//! `release-0.2.0/`. Its headers are run by `capi/tests/c/released_tables.c`.
//!
//! ```text
//! vtcm plan trace.csv --in-place -o plan.csv --rust plan.rs --header plan.h --prefix PLAN
//! vtcm plan trace.csv --in-place --spill --capacity 2KiB --schedule stays.csv \
//!     --rust schedule.rs --header schedule.h --prefix SCHEDULE
//! ```

use vtcm::dma::{Descriptor, Dma, Engine};
use vtcm::plan::{Plan, Schedule};
use vtcm::{Pool, Slot};
use vtcm_trace::{Dataflow, Kind, Trace};

use self::schedule::index::{
    A_B, HEAD_WEIGHTS, IN, LOGITS, OUT, SKIP, SMALL, STEM_WEIGHTS, TILES, WIDE,
};
use crate::Folder;

mod plan {
    include!("../release-0.2.0/plan.rs");
}

mod schedule {
    include!("../release-0.2.0/schedule.rs");
}

const TRACE: &str = include_str!("../release-0.2.0/trace.csv");
const PLAN: &str = include_str!("../release-0.2.0/plan.csv");
const STAYS: &str = include_str!("../release-0.2.0/stays.csv");

const GIVEN: [usize; 3] = [IN, STEM_WEIGHTS, HEAD_WEIGHTS];
/// Each step's result, the tensor that it replaces, and its other arguments.
const STEPS: [(usize, Option<usize>, &[usize]); 7] = [
    (SKIP, Some(IN), &[]),
    (TILES, None, &[SKIP, STEM_WEIGHTS]),
    (WIDE, None, &[TILES]),
    (A_B, None, &[WIDE]),
    (SMALL, None, &[A_B]),
    (LOGITS, None, &[SMALL, HEAD_WEIGHTS]),
    (OUT, Some(LOGITS), &[SKIP]),
];

/// Bytes that no other tensor has.
fn contents(tensor: usize) -> Vec<u8> {
    (0..plan::TENSORS[tensor].size()).map(|at| (at % 251 + 19 * tensor) as u8).collect()
}

fn parse(csv: &str) -> Trace {
    let trace = Trace::parse("t.csv", csv.as_bytes()).unwrap();
    trace.read_dataflow(Dataflow { uses: true, alias: true }).unwrap()
}

#[test]
fn the_trace_and_its_plan_open_with_their_dataflow() {
    for trace in [TRACE, PLAN].map(parse) {
        let rows = trace.rows();
        assert!(rows.iter().map(|row| &row.id).eq(&plan::NAMES));
        for (row, tensor) in rows.iter().zip(&plan::TENSORS) {
            assert_eq!(row.lower as usize..row.upper as usize, tensor.steps());
            assert_eq!(row.size as usize, tensor.size());
        }
        assert_eq!(rows[SKIP].uses, [0, 1, 6]);
        assert_eq!(rows[STEM_WEIGHTS].alignment, Some(256));
        assert_eq!([SKIP, OUT, WIDE].map(|row| rows[row].alias), [Some(IN), Some(LOGITS), None]);
        assert_eq!(
            [IN, HEAD_WEIGHTS, OUT, WIDE].map(|row| rows[row].kind),
            [Some(Kind::Input), Some(Kind::Weight), Some(Kind::Output), None]
        );
    }
    let offsets = Vec::from_iter(parse(PLAN).rows().iter().map(|row| row.offset.unwrap() as usize));
    assert_eq!(offsets, plan::OFFSETS);
}

#[test]
fn the_command_accepts_the_trace_the_plan_and_the_stays() {
    Folder::with(TRACE).run("plan t.csv --in-place --spill --capacity 2KiB").exits(0);
    for (csv, peak) in [(PLAN, plan::PEAK), (STAYS, schedule::PEAK)] {
        let folder = Folder::with(csv);
        folder.run(&format!("plan t.csv --in-place --capacity {peak} -o out.csv")).exits(0);
        assert_eq!(folder.read("out.csv"), csv);
    }
}

#[test]
fn the_plans_tables_run() -> vtcm::Result<()> {
    let (mut region, mut slots) = (vec![0; plan::PEAK + 2 * plan::ALIGN], [Slot::EMPTY; 4]);
    let pool = Pool::new(&mut region, &mut slots)?;
    let mut scratch = [0; Plan::scratch_len(plan::COUNT)];
    let mut arena = pool.arena(Plan::check(&plan::TENSORS, &plan::OFFSETS, &mut scratch)?)?;
    for (step, (result, replaced, arguments)) in STEPS.into_iter().enumerate() {
        for given in GIVEN.into_iter().filter(|&it| plan::TENSORS[it].steps().start == step) {
            arena.at(step).view_mut(given)?.copy_from_slice(&contents(given))?;
        }
        let mut step = arena.at(step);
        if let Some(replaced) = replaced {
            assert_eq!(step.view_mut(result)?.as_slice()?, contents(replaced));
        }
        step.view_mut(result)?.copy_from_slice(&contents(result))?;
        for &argument in arguments {
            assert_eq!(step.view(argument)?.as_slice()?, contents(argument));
        }
    }
    assert_eq!(arena.at(plan::STEPS - 1).view(OUT)?.as_slice()?, contents(OUT));
    Ok(())
}

#[test]
fn the_schedules_tables_run() -> vtcm::Result<()> {
    let scratch = &mut [0; Schedule::scratch_len(schedule::STAY_COUNT, schedule::COUNT)];
    let stays = Plan::check(&schedule::STAYS, &schedule::STAY_OFFSETS, scratch)?;
    let homes = Plan::check(&schedule::HOMES, &schedule::HOME_OFFSETS, scratch)?;
    let checked = Schedule::check(stays, homes, &schedule::USES, scratch)?;

    let (mut region, mut slots) = (vec![0; schedule::PEAK + 2 * schedule::ALIGN], [Slot::EMPTY; 4]);
    let (pool, mut ring) = (Pool::new(&mut region, &mut slots)?, [Descriptor::EMPTY; 16]);
    let mut ddr = vec![0; schedule::DDR_BYTES + schedule::DDR_ALIGN];
    let start = ddr.as_ptr().align_offset(schedule::DDR_ALIGN);
    let mut dma = Dma::new(Engine::software(), &mut ring)?;
    let mut executor = pool.executor(checked, (&mut ddr[start..]).into())?;
    for given in GIVEN {
        executor.home(given)?.copy_from_slice(&contents(given))?;
    }
    for (result, replaced, arguments) in STEPS {
        executor.step(&mut dma, |operands, tiles| {
            let mut operands = Vec::from_iter(operands);
            assert_eq!(operands.len(), 1 + arguments.len());
            assert_eq!(tiles.is_some(), result == WIDE || arguments == [WIDE]);
            let output = operands.iter_mut().find(|operand| operand.tensor == result).unwrap();
            if let Some(replaced) = replaced {
                assert_eq!(output.view.as_slice()?, contents(replaced));
            }
            output.view.copy_from_slice(&contents(result))?;
            for operand in operands {
                assert_eq!(operand.view.as_slice()?, contents(operand.tensor));
            }
            Ok::<_, vtcm::Error>(())
        })?;
    }
    assert_eq!(executor.next_step(), None);
    assert_eq!(executor.home(OUT)?.as_slice()?, contents(OUT));
    Ok(())
}

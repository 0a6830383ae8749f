//! Schedules of small traces, against every choice of evictions, and run in the simulator.

use std::cell::Cell;
use std::ops::ControlFlow;

use proptest::collection::{btree_set, vec};
use proptest::prelude::{ProptestConfig, Strategy, any};
use proptest::test_runner::{TestRng, TestRunner};
use vtcm::dma::{Descriptor, Dma};
use vtcm::plan::{Status, Tensor};
use vtcm::sim::Device;
use vtcm::{Layout, Scope};
use vtcm_schedule::{Schedule, Settings, Stay};
use vtcm_trace::{Kind, Row, Trace};

const STEPS: u64 = 7;
const UNIT: usize = 128;

fn rows() -> impl Strategy<Value = Vec<Row>> {
    let row = (btree_set(0..STEPS, 1..4), 0..5_u64, 0..10_usize, any::<bool>());
    vec(row, 2..8).prop_map(|drawn| {
        let mut rows = Vec::<Row>::new();
        for (uses, size, kind, in_place) in drawn {
            let uses = Vec::from_iter(uses);
            let mut row = Row::new(
                format!("t{}", rows.len()),
                uses[0]..uses[uses.len() - 1] + 1,
                size * UNIT as u64,
            );
            row.kind = [Kind::Input, Kind::Weight, Kind::Output, Kind::State].get(kind).copied();
            row.alias = rows.iter().position(|donor| in_place && donor.upper == row.lower + 1);
            row.size = row.alias.map_or(row.size, |donor| rows[donor].size);
            row.uses = uses;
            rows.push(row);
        }
        rows
    })
}

fn find(rows: &[Row], capacity: usize, tile_bytes: Option<usize>) -> (Vec<Tensor>, Schedule) {
    let trace = Trace::from_rows("t", rows.to_vec()).unwrap();
    let mut tensors = vtcm_schedule::tensors(&trace, UNIT).unwrap();
    vtcm_schedule::share_in_place(trace.rows(), &mut tensors);
    let settings = Settings { capacity, tile_bytes, align: UNIT, budget: None };
    let schedule =
        Schedule::find(&trace, &tensors, &settings, |_| ControlFlow::Continue(())).unwrap();
    assert_eq!(schedule.placement.status, Status::Fits);
    (tensors, schedule)
}

/// The least traffic under the cost model as the manual words it, with placement left out.
fn least_traffic(rows: &[Row], tensors: &[Tensor], capacity: usize) -> usize {
    let gaps_of = |(tensor, row): (usize, &Row)| {
        Vec::from_iter(row.uses.windows(2).map(|it| (tensor, it[0], it[1])))
    };
    let gaps: Vec<_> = rows.iter().enumerate().flat_map(gaps_of).collect();
    let all = 0..rows.len();
    let bytes = |step: u64, is_in: &dyn Fn(usize) -> bool| -> usize {
        let is_read = |&it: &usize| rows[it].lower < step || rows[it].kind.is_some();
        let shares = |it: usize| {
            rows[it].lower == step && tensors[it].donor().filter(is_read).is_some_and(is_in)
        };
        all.clone().filter(|&it| is_in(it) && !shares(it)).map(|it| tensors[it].size()).sum()
    };
    let traffic = |kept: u32| {
        let gaps = |keep: u32| {
            gaps.iter()
                .enumerate()
                .filter(move |(at, _)| kept >> at & 1 == keep)
                .map(|(_, gap)| *gap)
        };
        let fits = |step: u64| {
            let is_used = |it: usize| rows[it].uses.contains(&step);
            let is_kept =
                |it| gaps(1).any(|(tensor, from, to)| tensor == it && (from..=to).contains(&step));
            if bytes(step, &is_used) > capacity {
                bytes(step, &is_kept) + UNIT <= capacity
            } else {
                bytes(step, &|it| is_used(it) || is_kept(it)) <= capacity
            }
        };
        let spilled =
            all.clone().filter(|&it| rows[it].kind.is_none() && gaps(0).any(|gap| gap.0 == it));
        let state = gaps(0).map(|gap| gap.0).filter(|&it| rows[it].kind == Some(Kind::State));
        let moved = gaps(0).map(|gap| gap.0).chain(spilled).chain(state);
        (0..STEPS).all(fits).then(|| moved.map(|it| tensors[it].size()).sum())
    };
    (0..1 << gaps.len()).filter_map(traffic).min().unwrap()
}

/// Runs the schedule with each tensor full of its own number, to which each use of state adds 1.
/// Returns the bytes that count as traffic, and those that were filled early.
fn run(rows: &[Row], schedule: &Schedule) -> vtcm::Result<[u64; 2]> {
    let (checked, device) = (schedule.tables.check()?, Device::with_vtcm(16 << 10));
    let is_state = |row: &Row| row.kind == Some(Kind::State);
    let is_given = |row: &Row| matches!(row.kind, Some(Kind::Input | Kind::Weight | Kind::State));
    let is_all = |bytes: &[u8], tensor: usize| bytes.iter().all(|&byte| byte == tensor as u8);
    let (pool, mut ring) = (device.pool(), [Descriptor::EMPTY; 4]);
    let mut dma = Dma::new(device.engine(), &mut ring)?;
    let mut ddr = pool.alloc_in(Scope::Ddr, Layout::flat(checked.homes().peak().max(1))?)?;
    let mut executor = pool.executor(checked, ddr.view_mut(..)?)?;
    for (tensor, _) in rows.iter().enumerate().filter(|(_, row)| is_given(row)) {
        executor.home(tensor)?.fill(tensor as u8)?;
    }
    let (mut streamed, mut lent) = (0, Vec::new());
    while let Some(step) = executor.next_step() {
        executor.step(&mut dma, |operands, tiles| {
            tiles.map_or(Ok(()), |mut tiles| tiles.view.fill(0xff))?;
            for mut operand in operands {
                let (tensor, row) = (operand.tensor, &rows[operand.tensor]);
                lent.push((step as u64, tensor));
                let is_written = row.lower == step as u64 && !is_given(row);
                // A result that nobody reads need not leave the tiles.
                let is_dropped = is_written && row.kind.is_none() && row.uses.len() == 1;
                streamed += if operand.is_streamed && !is_dropped { row.size } else { 0 };
                if is_state(row) {
                    let value = tensor + row.uses.partition_point(|&at| at < step as u64);
                    assert!(is_all(operand.view.as_slice()?, value));
                    operand.view.fill(value as u8 + 1)?;
                    streamed += if operand.is_streamed { row.size } else { 0 };
                    continue;
                }
                if !is_written {
                    assert!(is_all(operand.view.as_slice()?, tensor));
                    continue;
                }
                let mut stays = schedule.stays.iter().filter(|it| it.tensor == Some(tensor));
                if let Some(donor) = stays.find_map(|it| schedule.stays[it.block.donor()?].tensor) {
                    assert!(is_all(operand.view.as_slice()?, donor));
                    lent.push((step as u64, donor));
                }
                operand.view.fill(tensor as u8)?;
            }
            Ok::<_, vtcm::Error>(())
        })?;
    }
    for (tensor, row) in rows.iter().enumerate() {
        assert_eq!(
            Vec::from_iter(lent.iter().filter(|it| it.1 == tensor).map(|it| it.0)),
            row.uses
        );
        assert!(
            row.kind != Some(Kind::Output) || is_all(executor.home(tensor)?.as_slice()?, tensor)
        );
        let updated = tensor + row.uses.len();
        assert!(!is_state(row) || is_all(executor.home(tensor)?.as_slice()?, updated));
    }
    let traffic = executor.traffic();
    drop(executor);
    drop((ddr, dma));
    assert!(device.finish().is_empty());
    let moved_anyway = rows.iter().filter(|row| row.kind.is_some());
    let compulsory: u64 = moved_anyway.map(|row| row.size * (1 + u64::from(is_state(row)))).sum();
    Ok([traffic.spilled + traffic.filled + streamed - compulsory, traffic.filled_early])
}

#[test]
fn schedules_are_optimal_and_run_as_planned() {
    const CASES: u32 = 3000;
    let [spilling, fragmented, early] = [(); 3].map(|()| Cell::new(0));
    let config = ProptestConfig { cases: CASES, failure_persistence: None, ..Default::default() };
    let rng = TestRng::deterministic_rng(config.rng_algorithm);
    let result =
        TestRunner::new_with_rng(config, rng).run(&(rows(), 3..11_usize), |(rows, units)| {
            let capacity = units * UNIT;
            let (tensors, schedule) = find(&rows, capacity, Some(UNIT));
            assert!(schedule.tables.check()?.stays().peak() <= capacity);

            let (least, traffic) = (
                least_traffic(&rows, &tensors, capacity),
                schedule.spill_bytes + schedule.fill_bytes,
            );
            assert_eq!(schedule.traffic_lower_bound, least);
            let [moved, filled_early] = run(&rows, &schedule)?;
            assert!(moved == traffic as u64 && traffic >= least);
            for (count, holds) in
                [(&spilling, least > 0), (&fragmented, traffic > least), (&early, filled_early > 0)]
            {
                count.set(count.get() + u32::from(holds));
            }
            Ok(())
        });
    result.unwrap();
    assert!(spilling.get() > CASES / 3 && early.get() > CASES / 10, "{spilling:?} {early:?}");
    assert!(fragmented.get() < CASES / 100, "{fragmented:?}");
}

#[test]
fn default_tiles_fill_the_largest_hole_and_cost_nothing() {
    let widened = Cell::new(0);
    let config = ProptestConfig { cases: 1000, failure_persistence: None, ..Default::default() };
    let rng = TestRng::deterministic_rng(config.rng_algorithm);
    let result =
        TestRunner::new_with_rng(config, rng).run(&(rows(), 3..9_usize), |(rows, units)| {
            let [narrow, wide] = [Some(UNIT), None].map(|tiles| find(&rows, units * UNIT, tiles).1);
            assert_eq!(run(&rows, &wide)?[0], run(&rows, &narrow)?[0]);
            let placed = || wide.stays.iter().zip(&wide.offsets);
            for (tiles, _) in placed().filter(|(stay, _)| stay.tensor.is_none()) {
                let mut is_free = vec![true; units];
                for (Stay { tensor, block, .. }, offset) in placed() {
                    if tensor.is_some() && block.steps().contains(&tiles.block.steps().start) {
                        is_free[offset / UNIT..][..block.size() / UNIT].fill(false);
                    }
                }
                let hole = is_free.split(|is_free| !is_free).map(<[_]>::len).max().unwrap();
                assert_eq!(tiles.block.size(), hole * UNIT);
                widened.set(widened.get() + u32::from(hole > 1));
            }
            assert_eq!(wide.placement.peak, wide.tables.check()?.stays().peak());
            assert!(wide.placement.peak <= units * UNIT);
            Ok(())
        });
    result.unwrap();
    assert!(widened.get() > 300, "{widened:?}");
}

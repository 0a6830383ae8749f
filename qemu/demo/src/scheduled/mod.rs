//! Runs a schedule. Each operator checks every byte that it reads, and writes its tensor's pattern.

mod job;
mod report;

use alloc::collections::BTreeMap;
use alloc::vec;

pub use job::ScheduledJob;
pub use report::ScheduledReport;
use vtcm::dma::{Descriptor, Dma, Engine};
use vtcm::executor::{Operand, Tiles};
use vtcm::pipeline::{Axis, Pipeline, Step};
use vtcm::plan::{Plan, Schedule, Use};
use vtcm::{Error, Layout, Pool, Result, Scope, View};
use vtcm_testkit::Rng;

use crate::SEGMENT;

const RING: usize = 16;
/// Tiles are whole vectors, and so whole words of the pattern.
const TILE_MULTIPLE: usize = 128;

/// Runs `job` in `pool`, which has a DDR heap. It calls `alive` at each step, so that a long run is
/// not taken for a hang.
///
/// # Errors
/// Any refusal by the library.
pub fn execute_scheduled(
    job: &ScheduledJob,
    pool: &Pool<'_>,
    engine: Engine,
    alive: fn(),
) -> Result<ScheduledReport> {
    let mut scratch = vec![0; Schedule::scratch_len(job.stays.len(), job.homes.len())];
    let stays = Plan::check(&job.stays, &job.stay_offsets, &mut scratch)?;
    let homes = Plan::check(&job.homes, &job.home_offsets, &mut scratch)?;
    let schedule = Schedule::check(stays, homes, &job.uses, &mut scratch)?;

    let mut ring = [Descriptor::EMPTY; RING];
    let mut dma = Dma::new(engine, &mut ring)?;
    let layout = Layout::flat(homes.peak().max(1))?.align_to(homes.align())?;
    let mut ddr = pool.alloc_in(Scope::Ddr, layout)?;
    let mut executor = pool.executor(schedule, ddr.view_mut(..)?)?;

    let (mut first_uses, mut holders) = (BTreeMap::new(), BTreeMap::new());
    for &(step, usage) in &job.uses {
        if let Some(tensor) = usage.tensor() {
            first_uses.entry(tensor).or_insert((step, usage));
            holders.extend(usage.stay().map(|stay| (stay, tensor)));
        }
    }
    for (&tensor, _) in first_uses.iter().filter(|(_, (_, usage))| !is_write(*usage)) {
        pattern(tensor).fill(executor.home(tensor)?.into_slice()?);
    }

    let mut report = ScheduledReport::default();
    while let Some(step) = executor.next_step() {
        alive();
        executor.step(&mut dma, |operands, mut tiles| {
            report.streamed_steps += u64::from(tiles.is_some());
            for operand in operands {
                let (first_step, first_use) = first_uses[&operand.tensor];
                let is_written = first_step == step && is_write(first_use);
                match tiles.as_mut().filter(|_| operand.is_streamed) {
                    Some(_) if operand.view.is_empty() => {}
                    Some(tiles) if is_written => stream_out(operand, tiles, &mut report)?,
                    Some(tiles) => stream_in(operand, tiles, &mut report)?,
                    None if is_written => {
                        let bytes = operand.view.into_slice()?;
                        if let Some(donor) =
                            first_use.stay().and_then(|stay| job.stays[stay].donor())
                        {
                            verify(bytes, &mut pattern(holders[&donor]), &mut report);
                        }
                        pattern(operand.tensor).fill(bytes);
                    }
                    None => {
                        verify(operand.view.as_slice()?, &mut pattern(operand.tensor), &mut report)
                    }
                }
            }
            Ok::<_, Error>(())
        })?;
    }
    // The homes that last to the end include the outputs.
    for tensor in 0..job.homes.len() {
        if let Ok(home) = executor.home(tensor) {
            verify(home.as_slice()?, &mut pattern(tensor), &mut report);
        }
    }
    let traffic = executor.traffic();
    report.to_ddr += traffic.spilled;
    report.from_ddr += traffic.filled;
    report.filled_early = traffic.filled_early;
    report.dma_descriptors = dma.descriptor_count();
    Ok(report)
}

fn is_write(usage: Use) -> bool {
    matches!(usage, Use::Write { .. } | Use::Spill { .. } | Use::StreamOut { .. })
}

fn pattern(tensor: usize) -> Rng {
    Rng::new(tensor as u64)
}

fn verify(bytes: &[u8], pattern: &mut Rng, report: &mut ScheduledReport) {
    let mut expected = [0; SEGMENT];
    for found in bytes.chunks(SEGMENT) {
        let expected = &mut expected[..found.len()];
        pattern.fill(expected);
        let wrong = found.iter().zip(expected).filter(|(found, expected)| found != expected);
        report.mismatches += wrong.count() as u64;
    }
    report.bytes_verified += bytes.len() as u64;
}

fn stream_in(
    operand: Operand<'_>,
    tiles: &mut Tiles<'_, '_>,
    report: &mut ScheduledReport,
) -> Result<()> {
    let (len, mut pattern) = (operand.view.len(), pattern(operand.tensor));
    let mut pipeline = Pipeline::new(&[len])?;
    let input = pipeline.input::<u8, 1>(View::from(operand.view), [Axis::along(0, len)])?;
    run_through(pipeline, tiles, |step| {
        let tile = step.input(input)?;
        report.from_ddr += tile.len() as u64;
        verify(&tile, &mut pattern, report);
        Ok(())
    })
}

fn stream_out(
    operand: Operand<'_>,
    tiles: &mut Tiles<'_, '_>,
    report: &mut ScheduledReport,
) -> Result<()> {
    let (len, mut pattern) = (operand.view.len(), pattern(operand.tensor));
    let mut pipeline = Pipeline::new(&[len])?;
    let output = pipeline.output::<u8, 1>(operand.view, [Axis::along(0, len)])?;
    run_through(pipeline, tiles, |step| {
        let mut tile = step.output(output)?;
        report.to_ddr += tile.len() as u64;
        pattern.fill(&mut tile);
        Ok(())
    })
}

fn run_through(
    mut pipeline: Pipeline<'_>,
    tiles: &mut Tiles<'_, '_>,
    kernel: impl FnMut(&Step<'_>) -> Result<()>,
) -> Result<()> {
    pipeline.fit(tiles.view.len(), &[TILE_MULTIPLE])?;
    pipeline.run_until(tiles.dma, &mut tiles.view, || false, kernel).map(drop)
}

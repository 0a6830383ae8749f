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
use vtcm::plan::{Plan, Schedule, Tensor, Use};
use vtcm::{Layout, Pool, Result, Scope, View, ViewMut};
use vtcm_testkit::Rng;

use crate::SEGMENT;

const RING: usize = 16;
/// Tiles are whole vectors, and so whole words of the pattern.
const TILE_MULTIPLE: usize = 128;

/// Runs `job` in `pool`, which has a DDR heap. It calls `alive` at each step, so that a long run is
/// not taken for a hang. A schedule with state runs twice, and the traffic is one run's.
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

    let mut operators = Operators::new(job);
    for (&tensor, _) in operators.first_uses.iter().filter(|(_, (_, usage))| !is_write(*usage)) {
        operators.pattern(tensor).fill(executor.home(tensor)?.into_slice()?);
    }
    // Only a second run shows that state lasts.
    let runs = if job.uses.iter().any(|(_, usage)| usage.is_update()) { 2 } else { 1 };
    let mut report = ScheduledReport::default();
    for _ in 0..runs {
        executor.restart();
        let (before, descriptors) = (executor.traffic(), dma.descriptor_count());
        let ScheduledReport { bytes_verified, mismatches, .. } = report;
        report = ScheduledReport { bytes_verified, mismatches, ..Default::default() };
        while let Some(step) = executor.next_step() {
            alive();
            executor.step(&mut dma, |mut operands, mut tiles| {
                report.streamed_steps += u64::from(tiles.is_some());
                operands.try_for_each(|it| operators.touch(step, it, tiles.as_mut(), &mut report))
            })?;
        }
        // The homes that last to the end include the outputs.
        for tensor in 0..job.homes.len() {
            if let Ok(home) = executor.home(tensor) {
                verify(home.as_slice()?, &mut operators.pattern(tensor), &mut report);
            }
        }
        let traffic = executor.traffic();
        report.to_ddr += traffic.spilled - before.spilled;
        report.from_ddr += traffic.filled - before.filled;
        report.filled_early = traffic.filled_early - before.filled_early;
        report.dma_descriptors = dma.descriptor_count() - descriptors;
    }
    Ok(report)
}

/// Knows what each tensor should hold.
struct Operators<'a> {
    stays: &'a [Tensor],
    /// For each tensor, the step of its first use, and that use.
    first_uses: BTreeMap<usize, (usize, Use)>,
    /// The tensor in each stay.
    holders: BTreeMap<usize, usize>,
    /// How often each state has been updated.
    updates: BTreeMap<usize, u64>,
}

impl<'a> Operators<'a> {
    fn new(job: &'a ScheduledJob) -> Self {
        let (mut first_uses, mut holders) = (BTreeMap::new(), BTreeMap::new());
        for &(step, usage) in &job.uses {
            if let Some(tensor) = usage.tensor() {
                first_uses.entry(tensor).or_insert((step, usage));
                holders.extend(usage.stay().map(|stay| (stay, tensor)));
            }
        }
        Self { stays: &job.stays, first_uses, holders, updates: BTreeMap::new() }
    }

    fn pattern(&self, tensor: usize) -> Rng {
        Rng::new(self.updates.get(&tensor).unwrap_or(&0) << 32 | tensor as u64)
    }

    /// Checks what `step` reads of `operand`, and writes what it writes.
    fn touch(
        &mut self,
        step: usize,
        operand: Operand<'_>,
        tiles: Option<&mut Tiles<'_, '_>>,
        report: &mut ScheduledReport,
    ) -> Result<()> {
        let Operand { tensor, view, is_streamed, .. } = operand;
        let mut tiles = tiles.filter(|_| is_streamed && !view.is_empty());
        let (first_step, first_use) = self.first_uses[&tensor];
        let is_new = first_step == step && is_write(first_use);
        let donor = || first_use.stay().and_then(|stay| self.stays[stay].donor());
        let held = if is_new { donor().map(|donor| self.holders[&donor]) } else { Some(tensor) };
        if let Some(mut pattern) = held.map(|held| self.pattern(held)) {
            match &mut tiles {
                Some(tiles) => stream_in(view.view(..)?, pattern, tiles, report)?,
                None => verify(view.as_slice()?, &mut pattern, report),
            }
        }
        if first_use.is_update() {
            *self.updates.entry(tensor).or_default() += 1;
        } else if !is_new {
            return Ok(());
        }
        match tiles {
            Some(tiles) => stream_out(view, self.pattern(tensor), tiles, report),
            None => view.into_slice().map(|bytes| self.pattern(tensor).fill(bytes)),
        }
    }
}

fn is_write(usage: Use) -> bool {
    matches!(usage, Use::Write { .. } | Use::Spill { .. } | Use::StreamOut { .. })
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
    home: View<'_>,
    mut pattern: Rng,
    tiles: &mut Tiles<'_, '_>,
    report: &mut ScheduledReport,
) -> Result<()> {
    let len = home.len();
    let mut pipeline = Pipeline::new(&[len])?;
    let input = pipeline.input::<u8, 1>(home, [Axis::along(0, len)])?;
    run_through(pipeline, tiles, |step| {
        let tile = step.input(input)?;
        report.from_ddr += tile.len() as u64;
        verify(&tile, &mut pattern, report);
        Ok(())
    })
}

fn stream_out(
    home: ViewMut<'_>,
    mut pattern: Rng,
    tiles: &mut Tiles<'_, '_>,
    report: &mut ScheduledReport,
) -> Result<()> {
    let len = home.len();
    let mut pipeline = Pipeline::new(&[len])?;
    let output = pipeline.output::<u8, 1>(home, [Axis::along(0, len)])?;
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

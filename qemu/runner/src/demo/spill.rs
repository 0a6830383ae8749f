//! `cargo qemu demo --spill`: runs a schedule, and compares what it moved with what was planned.

use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use vtcm::plan::{Status, Tensor, Use};
use vtcm_demo::{ScheduledJob, ScheduledReport, execute_scheduled};
use vtcm_schedule::{Schedule, Settings};
use vtcm_trace::{Kind, Trace};

use super::Args;
use crate::job::{heading, run_image, simulate};
use crate::target::Target;
use crate::{BadInput, Options};

const ALIGN: usize = 128;
/// The pipeline needs two tiles, so that one moves while the other is used.
const LEAST_TILE_BYTES: usize = 2 * ALIGN;
/// What an image's heap has beside the job's tables.
const MOST_EMULATED_DDR: usize = 56 << 20;
const MOST_HOST_DDR: usize = 1 << 30;

pub fn run(args: &Args, mut trace: Trace, vtcm: usize, options: Options) -> Result<()> {
    trace.clear_pins();
    let bad_input = |error| BadInput(format!("{error:#}"));
    let (tensors, schedule) = plan(args, &trace, vtcm).map_err(bad_input)?;
    let tables = schedule.tables.clone();
    let job = ScheduledJob {
        vtcm,
        dma: args.dma,
        stays: tables.stays,
        stay_offsets: tables.stay_offsets,
        homes: tables.homes,
        home_offsets: tables.home_offsets,
        uses: tables.uses,
    };
    let report = match args.target {
        Target::Host => {
            simulate(vtcm, |pool, engine| execute_scheduled(&job, pool, engine, || ()))?.0
        }
        Target::Emulated(board) => {
            let input = job.encode().context(BadInput("a step's number is over 32 bits".into()))?;
            run_image(&input, args.dma, board, options, ScheduledReport::parse)?
        }
    };

    let [stored, loaded] = compulsory(&trace, &tensors, &job.uses);
    let moved = [report.to_ddr.saturating_sub(stored), report.from_ddr.saturating_sub(loaded)];
    let planned = [schedule.spill_bytes, schedule.fill_bytes].map(|bytes| bytes as u64);
    if args.json {
        let object = json!({
            "target": args.target.to_string(),
            "vtcm_bytes": vtcm,
            "tensors": tensors.len(),
            "bytes_verified": report.bytes_verified,
            "mismatches": report.mismatches,
            "peak_bytes": schedule.placement.peak,
            "spill_bytes": moved[0],
            "fill_bytes": moved[1],
            "planned_spill_bytes": planned[0],
            "planned_fill_bytes": planned[1],
            "early_fill_bytes": report.filled_early,
            "streamed_steps": report.streamed_steps,
            "dma_descriptors": report.dma_descriptors,
        });
        println!("{object}");
    } else {
        println!("{}", heading(trace.name(), args.target, vtcm));
        println!("  tensors         {}", tensors.len());
        println!("  bytes verified  {}, {} wrong", report.bytes_verified, report.mismatches);
        println!("  peak use        {} B", schedule.placement.peak);
        println!("  spilled         {} B; the plan says {} B", moved[0], planned[0]);
        println!("  filled          {} B; the plan says {} B", moved[1], planned[1]);
        println!("  loaded early    {} B, during the step before", report.filled_early);
        println!("  streamed steps  {}, through the tile pipeline", report.streamed_steps);
        println!("  DMA descriptors {}", report.dma_descriptors);
    }
    ensure!(report.mismatches == 0, "{} bytes came out wrong", report.mismatches);
    ensure!(moved == planned, "the run spilled and filled {moved:?} B, but the plan {planned:?} B");
    Ok(())
}

/// Each tensor is given its padded size, so that the bytes that move are those that a plan counts.
fn plan(args: &Args, trace: &Trace, vtcm: usize) -> Result<(Vec<Tensor>, Schedule)> {
    let padded = |it: Tensor| Tensor::new(it.steps(), it.size().next_multiple_of(ALIGN));
    let mut tensors = Vec::from_iter(vtcm_schedule::tensors(trace, ALIGN)?.into_iter().map(padded));
    if args.in_place {
        vtcm_schedule::share_in_place(trace.rows(), &mut tensors);
    }
    let tile_bytes = args.tile_bytes.map(usize::try_from).transpose()?;
    ensure!(
        tile_bytes.is_none_or(|bytes| bytes >= LEAST_TILE_BYTES),
        "--tile-bytes must be at least {LEAST_TILE_BYTES}"
    );
    let settings = Settings { capacity: vtcm, tile_bytes, align: ALIGN, budget: None };
    let schedule = Schedule::find(trace, &tensors, &settings, |_| ControlFlow::Continue(()))?;
    ensure!(schedule.placement.status == Status::Fits, "no schedule was found");
    let ddr = schedule.tables.check()?.homes().peak();
    let most = if args.target == Target::Host { MOST_HOST_DDR } else { MOST_EMULATED_DDR };
    ensure!(ddr <= most, "the schedule needs {ddr} B of DDR, and {} has {most} B", args.target);
    Ok((tensors, schedule))
}

/// The bytes to DDR and from it that any schedule moves, and that a plan does not count: outputs
/// and streamed results that nothing reads, the first load of inputs and weights, and both for state.
fn compulsory(trace: &Trace, tensors: &[Tensor], uses: &[(usize, Use)]) -> [u64; 2] {
    let mut last_uses = vec![None; tensors.len()];
    for &(_, usage) in uses {
        if let Some(tensor) = usage.tensor() {
            last_uses[tensor] = Some(usage);
        }
    }
    let [mut stored, mut loaded] = [0; 2];
    for ((row, tensor), last_use) in trace.rows().iter().zip(tensors).zip(last_uses) {
        match (row.kind, last_use) {
            (Some(Kind::Input | Kind::Weight), _) => loaded += tensor.size() as u64,
            (Some(Kind::State), _) => {
                [stored, loaded] = [stored, loaded].map(|bytes| bytes + tensor.size() as u64)
            }
            (Some(Kind::Output), _) | (_, Some(Use::StreamOut { .. })) => {
                stored += tensor.size() as u64
            }
            _ => {}
        }
    }
    [stored, loaded]
}

//! `cargo qemu demo`: runs a model's tensors through VTCM, and reports on it.

mod spill;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use vtcm_demo::{Job, Report, SEGMENT, Shortfall, Tensor, execute};
use vtcm_graph::{Lifetimes, Source};
use vtcm_trace::{Dataflow, Trace, parse_size};

use crate::job::{counts_packets, heading, run_image, simulate, vtcm_size};
use crate::target::{Board, Target};
use crate::{BadInput, Options};

const RESNET50: (&str, &[u8]) = ("resnet50.csv", include_bytes!("../../../../traces/resnet50.csv"));
const RESNET50_USES: (&str, &[u8]) =
    ("resnet50-uses.csv", include_bytes!("../../../../traces/resnet50-uses.csv"));
const RESNET8: (&str, &[u8]) = ("resnet8.csv", include_bytes!("../../../../traces/resnet8.csv"));
const MAP_COLUMNS: usize = 64;

#[derive(clap::Args)]
pub struct Args {
    /// A .onnx or .tflite model, a CSV file of `id,lower,upper,size`, or `-` for standard input
    /// [default: ResNet-50, or ResNet-8 on Cortex-M]
    trace: Option<PathBuf>,
    /// Where to run
    #[arg(long, value_enum, default_value_t = Target::Emulated(Board::Hexagon))]
    target: Target,
    /// The scratchpad's size, such as 8MiB [default: 4MiB, or 512KiB on Cortex-M]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    vtcm: Option<u64>,
    /// Copy by DMA, past the cache: with the hardware driver and a model of the engine on
    /// `hexagon`, in the simulator on the host, and else on the software engine
    #[arg(long)]
    dma: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Run a schedule that fits, with spills, fills and streamed steps
    #[arg(long)]
    spill: bool,
    /// Let a tensor of the schedule take the bytes of its alias
    #[arg(long, requires = "spill")]
    in_place: bool,
    /// What a streamed step keeps for its tiles [default: the step's largest hole, which is at
    /// least an eighth of the scratchpad]
    #[arg(long, value_name = "SIZE", requires = "spill", value_parser = parse_size)]
    tile_bytes: Option<u64>,
    #[command(flatten)]
    model: vtcm_graph::Options,
}

/// A finished run.
struct Demo {
    target: Target,
    trace: Trace,
    job: Job,
    report: Report,
}

pub fn run(args: &Args, options: Options) -> Result<()> {
    let target = args.target;
    let resnet50 = if args.spill { RESNET50_USES } else { RESNET50 };
    let (shipped, default_vtcm) = match target {
        Target::Emulated(Board::CortexM) => (RESNET8, 512 << 10),
        _ => (resnet50, 4 << 20),
    };
    let vtcm = vtcm_size(args.vtcm.unwrap_or(default_vtcm), SEGMENT as u64, target)?;
    let trace = read(args, shipped).map_err(|error| BadInput(format!("{error:#}")))?;
    if args.spill {
        return spill::run(args, trace, vtcm, options);
    }
    let tensor =
        |row: &vtcm_trace::Row| Tensor { lower: row.lower, upper: row.upper, size: row.size };
    let job = Job { vtcm, dma: args.dma, tensors: trace.rows().iter().map(tensor).collect() };

    let report = match target {
        Target::Host => {
            simulate(job.vtcm, |pool, engine| execute(&job, pool, engine, None, || ()))?.0
        }
        Target::Emulated(board) => {
            run_image(&job.encode(), job.dma, board, options, Report::parse)?
        }
    };
    let demo = Demo { target, trace, job, report };
    if args.json {
        println!("{}", demo.to_json());
    } else {
        print!("{}", demo.to_text());
    }
    demo.verdict()
}

fn read(args: &Args, (name, shipped): (&str, &[u8])) -> Result<Trace> {
    let dataflow = Dataflow { uses: args.spill, alias: args.in_place };
    let Some(path) = &args.trace else {
        ensure!(args.model == Default::default(), "the flags for models need a model file");
        return Ok(Trace::parse(name, shipped)?.read_dataflow(dataflow)?);
    };
    Ok(Source::read(path, &args.model, dataflow, Lifetimes::Scratchpad)?.trace)
}

impl Demo {
    fn short_by(&self, shortfall: Shortfall) -> u64 {
        shortfall.needed - self.job.vtcm as u64
    }

    fn to_json(&self) -> serde_json::Value {
        let report = &self.report;
        let shortfall = report.shortfall.map(|shortfall| {
            json!({
                "tensor": self.trace.rows()[shortfall.tensor].id,
                "needed_bytes": shortfall.needed,
                "short_by_bytes": self.short_by(shortfall),
            })
        });
        json!({
            "target": self.target.to_string(),
            "vtcm_bytes": self.job.vtcm,
            "tensors": report.tensors,
            "reused": report.reused,
            "bytes_verified": report.bytes_verified,
            "mismatches": report.mismatches,
            "peak_bytes": report.peak_bytes,
            "packets": counts_packets(self.target).then_some(report.packets),
            "memcpy_packets": counts_packets(self.target).then_some(report.memcpy_packets),
            "dma_descriptors": report.dma_descriptors,
            "does_not_fit": shortfall,
        })
    }

    fn to_text(&self) -> String {
        let Self { target, trace, job, report } = self;
        let mut lines = vec![
            heading(trace.name(), *target, job.vtcm),
            format!("  tensors         {} of {}", report.tensors, job.tensors.len()),
            format!("  buffers reused  {}", report.reused),
            format!("  bytes verified  {}, {} wrong", report.bytes_verified, report.mismatches),
            format!("  peak use        {} B", report.peak_bytes),
        ];
        let has_packets =
            counts_packets(self.target) && report.packets != 0 && report.shortfall.is_none();
        if job.dma {
            let (engine, counted) =
                if matches!(target, Target::Emulated(Board::Hexagon | Board::HexagonV73)) {
                    ("by the hardware driver, on a model of the engine", " and without the engine")
                } else {
                    ("on a software engine", "")
                };
            lines.push(format!("  DMA descriptors {}, {engine}", report.dma_descriptors));
            lines.extend(has_packets.then(|| {
                format!(
                    "  copy packets    {}, with cache maintenance{counted} (packets are not cycles)",
                    report.packets
                )
            }));
        } else if has_packets {
            let (ours, memcpy) = (report.packets, report.memcpy_packets);
            lines.push(format!(
                "  copy packets    {ours}; memcpy takes {memcpy}, {:.1} times as many \
                 (packets are not cycles)",
                memcpy as f64 / ours as f64
            ));
        }
        lines.push("VTCM at the peak (# used, . free, + both):".to_owned());
        let rows = report.map.as_bytes().chunks(MAP_COLUMNS);
        lines.extend(rows.map(|row| format!("  {}", String::from_utf8_lossy(row))));
        lines.join("\n") + "\n"
    }

    fn verdict(&self) -> Result<()> {
        if let Some(shortfall) = self.report.shortfall {
            let row = &self.trace.rows()[shortfall.tensor];
            bail!(self.trace.error_at(
                row,
                format_args!(
                    "tensor {:?} ({} B) does not fit, by {} B: at step {} the live segments take \
                     {} B, and VTCM is {} B",
                    row.id,
                    row.size,
                    self.short_by(shortfall),
                    row.lower,
                    shortfall.needed,
                    self.job.vtcm
                )
            ));
        }
        ensure!(self.report.mismatches == 0, "{} bytes came out wrong", self.report.mismatches);
        Ok(())
    }
}

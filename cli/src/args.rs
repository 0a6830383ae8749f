//! The command line.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytemuck::Contiguous;
use clap::{Parser, Subcommand};
use vtcm::program::Op;

const CONVENTIONS: &str = "\
Sizes are bytes, or take KiB, MiB, K or M, all powers of 1024.
Exit status: 0 it fits, 1 it does not or no fit was found, 2 bad input or usage.";

/// Will my model fit? Places tensors in a scratchpad such as Hexagon's VTCM.
#[derive(Debug, Parser)]
#[command(name = "vtcm", version, after_help = CONVENTIONS)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Find every tensor's offset ahead of time
    #[command(after_help = CONVENTIONS)]
    Plan(PlanArgs),
    /// Allocate and free the tensors in the run-time pool, with no planning
    #[command(after_help = CONVENTIONS)]
    Replay(ReplayArgs),
    /// Turn a model into a program that runs in a capacity, with little DDR traffic
    #[command(after_help = CONVENTIONS)]
    Compile(CompileArgs),
}

#[derive(Debug, clap::Args)]
pub struct Common {
    /// A .onnx or .tflite model, or a CSV file with the columns id, lower, upper and size, or - for
    /// CSV on standard input
    #[arg(value_name = "TRACE.csv")]
    pub trace: PathBuf,
    /// The alignment of rows that have none of their own. Their sizes are rounded up to it
    #[arg(long, value_name = "N", default_value = "128", value_parser = positive_size)]
    pub align: usize,
    /// Write the rows with their offsets, if they fit. - is standard output
    #[arg(long, short, value_name = "OUT.csv")]
    pub output: Option<PathBuf>,
    /// Draw the memory map
    #[arg(long, value_name = "MAP.svg")]
    pub svg: Option<PathBuf>,
    /// Print one JSON object in place of the summary
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, clap::Args)]
pub struct PlanArgs {
    /// The memory to fit in [default: as little as can be found]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub capacity: Option<usize>,
    #[command(flatten)]
    pub common: Common,
    /// Write the plan as Rust constants, if it fits
    #[arg(long, value_name = "PLAN.rs")]
    pub rust: Option<PathBuf>,
    /// Write the plan as a C header, if it fits
    #[arg(long, value_name = "PLAN.h")]
    pub header: Option<PathBuf>,
    /// What the names in the C header start with
    #[arg(long, value_name = "NAME", default_value = "PLAN", requires = "header", value_parser = prefix)]
    pub prefix: String,
    /// Stop searching after this long, and keep the best plan so far
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub time_limit: Option<Duration>,
    /// Stop searching after this many nodes; 0 leaves only the greedy pass
    /// [default: 2000000, or no limit with --time-limit]
    #[arg(long, value_name = "NODES")]
    pub budget: Option<u64>,
    /// Let a tensor take the bytes of its alias, as an element-wise operator or a reshape can
    #[arg(long)]
    pub in_place: bool,
    /// Make a schedule that fits the capacity, with few spills and fills
    #[arg(long, requires = "capacity")]
    pub spill: bool,
    /// What a streamed step keeps for its tiles [default: the step's largest hole, which is at
    /// least an eighth of the capacity]
    #[arg(long, value_name = "SIZE", requires = "spill", value_parser = positive_size)]
    pub tile_bytes: Option<usize>,
    /// Write the schedule as a plan, with a row for each stay in memory
    #[arg(long, value_name = "OUT.csv", requires = "spill")]
    pub schedule: Option<PathBuf>,
    /// Write a .tflite model with its offsets, for TensorFlow Lite Micro
    #[arg(long, value_name = "OUT.tflite", conflicts_with_all = ["float_bytes", "weights", "spill"])]
    pub tflite: Option<PathBuf>,
    #[command(flatten)]
    pub model: vtcm_graph::Options,
}

#[derive(Debug, clap::Args)]
pub struct ReplayArgs {
    /// The size of the pool
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub capacity: usize,
    /// Make every tensor a buffer of segments of this size, which may lie anywhere
    #[arg(long, value_name = "SIZE", value_parser = positive_size, conflicts_with = "output")]
    pub segment: Option<usize>,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub model: vtcm_graph::Options,
}

#[derive(Debug, clap::Args)]
pub struct CompileArgs {
    /// A .onnx or .tflite file
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// The VTCM to run in [default: the least at which only inputs, outputs and weights move]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub capacity: Option<usize>,
    /// Write the tables as Rust, if it fits. - is standard output
    #[arg(long, value_name = "MODEL.rs")]
    pub rust: Option<PathBuf>,
    /// Write the tables as a C header, if it fits
    #[arg(long, value_name = "MODEL.h")]
    pub header: Option<PathBuf>,
    /// What the names in the C header start with
    #[arg(long, value_name = "NAME", default_value = "MODEL", requires = "header", value_parser = prefix)]
    pub prefix: String,
    /// Draw the groups, their buffers and their transfers, if it fits
    #[arg(long, value_name = "MAP.svg")]
    pub svg: Option<PathBuf>,
    /// Print one JSON object in place of the summary
    #[arg(long)]
    pub json: bool,
    /// Start each band on a multiple of N rows
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..=65536))]
    pub band_rows: u32,
    /// VTCM for the kernel's own use, for all operators or for one kind, as in convolution=4KiB
    #[arg(long, value_name = "[KIND=]SIZE", value_parser = scratch)]
    pub scratch: Vec<(Option<Op>, u32)>,
    #[command(flatten)]
    pub model: vtcm_graph::Options,
}

impl PlanArgs {
    /// Whether a file was asked for that only a fit can give.
    pub fn wants_offsets(&self) -> bool {
        [&self.common.output, &self.rust, &self.header, &self.tflite]
            .into_iter()
            .any(Option::is_some)
    }
}

impl Command {
    /// The trace or the model, and whether to answer in JSON.
    pub fn input(&self) -> (&Path, bool) {
        match self {
            Self::Plan(PlanArgs { common, .. }) | Self::Replay(ReplayArgs { common, .. }) => {
                (&common.trace, common.json)
            }
            Self::Compile(args) => (&args.path, args.json),
        }
    }

    /// Every file that was asked for.
    pub fn outputs(&self) -> Vec<&Path> {
        let paths = match self {
            Self::Plan(args @ PlanArgs { common, .. }) => {
                vec![
                    &common.output,
                    &common.svg,
                    &args.rust,
                    &args.header,
                    &args.tflite,
                    &args.schedule,
                ]
            }
            Self::Replay(ReplayArgs { common, .. }) => vec![&common.output, &common.svg],
            Self::Compile(args) => vec![&args.svg, &args.rust, &args.header],
        };
        paths.into_iter().filter_map(Option::as_deref).collect()
    }
}

fn scratch(text: &str) -> Result<(Option<Op>, u32), String> {
    let (name, bytes) =
        text.split_once('=').map_or((None, text), |(name, bytes)| (Some(name), bytes));
    let kinds = || (Op::MIN_VALUE..=Op::MAX_VALUE).filter_map(Op::from_integer);
    let kind = name.map(|name| {
        kinds().find(|&kind| kind.to_string() == name.to_ascii_lowercase()).ok_or_else(|| {
            format!(
                "{name:?} is none of {}",
                Vec::from_iter(kinds().map(|kind| kind.to_string())).join(", ")
            )
        })
    });
    let bytes = i32::try_from(size(bytes)?).map_err(|_| "scratch must be under 2 GiB")?;
    Ok((kind.transpose()?, bytes.unsigned_abs()))
}

fn size(text: &str) -> Result<usize, String> {
    let bytes = vtcm_trace::parse_size(text)?;
    bytes.try_into().map_err(|_| format!("{text:?} is too large for this machine"))
}

fn positive_size(text: &str) -> Result<usize, String> {
    Some(size(text)?).filter(|&bytes| bytes > 0).ok_or_else(|| "it must be at least 1".into())
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok();
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or_else(|| "give a number of seconds, such as 30 or 0.5".into())
}

fn prefix(text: &str) -> Result<String, String> {
    let valid = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    valid.then(|| text.into()).ok_or_else(|| "use a letter, then letters, digits and _".into())
}

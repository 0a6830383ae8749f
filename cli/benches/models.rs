//! Reading models and scheduling them, in CPU time. Every plan and schedule is checked.
//!
//! `cargo bench -p vtcm-cli --bench models -- [FOLDER]... [MODEL FLAGS]` plans each `.onnx` and
//! `.tflite` file in the folders, with and without sharing in place. Then it schedules each case in
//! a folder's `optimum.tsv`: a trace's name, a capacity, the streamed steps and the least traffic.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use cpu_time::ProcessTime;
use vtcm::plan::{Plan, Planner, Status};
use vtcm_graph::{Format, Lifetimes, Options, Source};
use vtcm_schedule::{Schedule, Settings};
use vtcm_trace::{Dataflow, Trace};

const ALIGN: usize = 128;

#[derive(Parser)]
struct Args {
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/../traces"))]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    model: Options,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    for folder in &args.folders {
        let entries = fs::read_dir(folder).with_context(|| folder.display().to_string())?;
        let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.retain(|path| Format::of(path).is_some());
        paths.sort();
        let table = folder.join("optimum.tsv");
        ensure!(
            !paths.is_empty() || table.exists(),
            "{}: no model or optimum.tsv",
            folder.display()
        );
        if !paths.is_empty() {
            println!(
                "\n{:<36} {:>8} {:>7} {:>10} {:>10} {:>8}",
                "model", "in place", "tensors", "max load", "peak", "CPU ms"
            );
        }
        for path in paths {
            [false, true]
                .into_iter()
                .try_for_each(|in_place| plan(&path, &args.model, in_place))?;
        }
        if table.exists() {
            schedule_all(folder, &fs::read_to_string(table)?)?;
        }
    }
    Ok(())
}

fn plan(path: &Path, options: &Options, in_place: bool) -> Result<()> {
    let start = ProcessTime::now();
    let source = Source::read(path, options, Dataflow::default(), Lifetimes::Scratchpad)?;
    let mut tensors = vtcm_schedule::tensors(&source.trace, ALIGN)?;
    if in_place {
        vtcm_schedule::share_in_place(source.trace.rows(), &mut tensors);
    }
    let count = tensors.len();
    let (mut offsets, mut scratch) = (vec![0; count], vec![0; Planner::scratch_len(count)]);
    let load = Planner::new(&tensors).run(&mut offsets, &mut scratch)?.max_load;
    let peak = Plan::check(&tensors, &offsets, &mut scratch)?.peak();
    let (name, time) =
        (path.file_name().unwrap_or_default().to_string_lossy(), milliseconds(start));
    println!("{name:<36} {in_place:>8} {count:>7} {load:>10} {peak:>10} {time:>8.1}");
    Ok(())
}

fn schedule_all(folder: &Path, table: &str) -> Result<()> {
    println!(
        "\n{:<32} {:>9} {:>8} {:>10} {:>9} {:>9} {:>8}",
        "trace", "capacity", "streamed", "traffic", "/ optimum", "bound /", "CPU ms"
    );
    let (mut ratios, mut slowest) = (Vec::new(), 0.0_f64);
    for line in table.lines().skip(1) {
        let [name, capacity, streamed, least, ..] = line.split('\t').collect::<Vec<_>>()[..] else {
            bail!("optimum.tsv: {line:?} has fewer than four cells");
        };
        let (capacity, least): (usize, usize) = (capacity.parse()?, least.parse()?);
        let start = ProcessTime::now();
        let trace = Trace::read(folder.join(format!("{name}.csv")))?;
        let mut trace = trace.read_dataflow(Dataflow { uses: true, alias: false })?;
        trace.clear_pins();
        let settings = Settings { capacity, tile_bytes: None, align: ALIGN, budget: None };
        let tensors = vtcm_schedule::tensors(&trace, ALIGN)?;
        let schedule = Schedule::find(&trace, &tensors, &settings, |_| ControlFlow::Continue(()))?;
        let peak = schedule.tables.check()?.stays().peak();
        let time = milliseconds(start);

        let (traffic, bound) =
            (schedule.spill_bytes + schedule.fill_bytes, schedule.traffic_lower_bound);
        ensure!(schedule.placement.status == Status::Fits && peak <= capacity, "{line}: no fit");
        ensure!(schedule.streamed_steps.len() == streamed.parse()?, "{line}: other streamed steps");
        ensure!(
            bound <= least && least <= traffic,
            "{line}: the bound is {bound}, the traffic {traffic}"
        );
        let [ratio, bound] = [traffic, bound]
            .map(|bytes| if bytes == least { 1.0 } else { bytes as f64 / least as f64 });
        println!(
            "{name:<32} {capacity:>9} {streamed:>8} {traffic:>10} {ratio:>9.4} {bound:>9.4} {time:>8.1}"
        );
        ratios.push(ratio);
        slowest = slowest.max(time);
    }
    let (count, worst) = (ratios.len(), ratios.iter().copied().fold(1.0, f64::max));
    let mean = ratios.iter().sum::<f64>() / count as f64;
    println!("{count} cases: {mean:.4} on average, {worst:.4} at worst, {slowest:.1} ms at most");
    Ok(())
}

fn milliseconds(start: ProcessTime) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

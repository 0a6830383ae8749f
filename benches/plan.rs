//! The planner's speed and results, in CPU time. Every plan is checked.
//!
//! `cargo bench --bench plan -- [FOLDER]...` plans each CSV file in the folders (`traces` by
//! default) as it is, mirrored in time, and with its rows shuffled. A file named as minimalloc
//! names them, such as `A.1048576.csv`, is fitted in that capacity. Generated traces come last.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use cpu_time::ProcessTime;
use vtcm::plan::{Outcome, Plan, Planner, Status, Tensor};
use vtcm_testkit::Rng;
use vtcm_testkit::packings::{self, HEIGHT};
use vtcm_trace::Trace;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Change = fn(Vec<Tensor>) -> Vec<Tensor>;

const PACKINGS_OF_EACH_KIND: u64 = 20;

fn main() -> Result<()> {
    let mut folders: Vec<_> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if folders.is_empty() {
        folders.push(concat!(env!("CARGO_MANIFEST_DIR"), "/traces").into());
    }
    folders.iter().try_for_each(|folder| folder_of_traces(Path::new(folder)))?;

    println!(
        "\n{:<24} {:>7} {:>7} {:>10} {:>10}",
        "perfect packings", "tensors", "fit", "mean ms", "worst ms"
    );
    for count in [100, 200, 400, 800] {
        perfect_packings("guillotine", count, |rng| packings::guillotine(rng, count))?;
        perfect_packings("interlocked", count, |rng| packings::interlocked(rng, count, 30))?;
    }

    heading("random lifetimes");
    for (count, longest) in [
        (1_000, 20),
        (100_000, 20),
        (250_000, 200),
        (50_000, 5_000),
        (250_000, 5_000),
        (250_000, 100_000),
    ] {
        let tensors = packings::short_lived(&mut Rng::new(1), count, longest);
        let (outcome, time) = plan(&tensors, None)?;
        row(&format!("2 to {longest} steps"), &tensors, &outcome, time)?;
    }
    Ok(())
}

fn folder_of_traces(folder: &Path) -> Result<()> {
    let entries = fs::read_dir(folder).map_err(|cause| format!("{}: {cause}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<PathBuf>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "csv"));
    paths.sort();
    if paths.is_empty() {
        return Err(format!("{}: no CSV files", folder.display()).into());
    }
    let variants: [(&str, Change); 3] = [
        ("as they are", |tensors| tensors),
        ("mirrored", mirrored),
        ("shuffled", |tensors| packings::shuffled(&mut Rng::new(1), tensors)),
    ];
    for (variant, change) in variants {
        heading(variant);
        let mut total = Duration::ZERO;
        for path in &paths {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let capacity = name.rsplit_once('.').and_then(|(_, bytes)| bytes.parse().ok());
            let tensors = change(read(path)?);
            let (outcome, time) = plan(&tensors, capacity)?;
            row(&name, &tensors, &outcome, time)?;
            total += time;
        }
        println!("{:<24} {:>63.2}", "total", milliseconds(total));
    }
    Ok(())
}

fn perfect_packings(
    kind: &str,
    count: usize,
    make: impl Fn(&mut Rng) -> Vec<Tensor>,
) -> Result<()> {
    let (mut fits, mut total, mut worst) = (0, Duration::ZERO, Duration::ZERO);
    for seed in 0..PACKINGS_OF_EACH_KIND {
        let (outcome, time) = plan(&make(&mut Rng::new(seed)), Some(HEIGHT))?;
        assert_ne!(outcome.status, Status::Infeasible, "a false proof: {kind}, seed {seed}");
        fits += u64::from(outcome.status == Status::Fits);
        (total, worst) = (total + time, worst.max(time));
    }
    let mean = milliseconds(total) / PACKINGS_OF_EACH_KIND as f64;
    let fits = format!("{fits}/{PACKINGS_OF_EACH_KIND}");
    println!("{kind:<24} {count:>7} {fits:>7} {mean:>10.1} {:>10.1}", milliseconds(worst));
    Ok(())
}

fn read(path: &Path) -> Result<Vec<Tensor>> {
    let trace = Trace::read(path)?;
    if let Some(row) = trace.rows().iter().find(|row| row.alignment.or(row.offset).is_some()) {
        return Err(trace.error_at(row, "the benchmark takes no alignments or pins").into());
    }
    let rows = trace.rows().iter();
    Ok(rows
        .map(|row| Tensor::new(row.lower as usize..row.upper as usize, row.size as usize))
        .collect())
}

fn mirrored(tensors: Vec<Tensor>) -> Vec<Tensor> {
    let end = tensors.iter().map(|tensor| tensor.steps().end).max().unwrap_or(0);
    let mirror = |tensor: &Tensor| {
        Tensor::new(end - tensor.steps().end..end - tensor.steps().start, tensor.size())
    };
    tensors.iter().map(mirror).collect()
}

/// Plans with the default budget. The time includes the check.
fn plan(tensors: &[Tensor], capacity: Option<usize>) -> Result<(Outcome, Duration)> {
    let start = ProcessTime::now();
    let mut offsets = vec![0; tensors.len()];
    let mut scratch = vec![0; Planner::scratch_len(tensors.len())];
    let planner = Planner::new(tensors);
    let planner = capacity.map_or(planner, |bytes| planner.with_capacity(bytes));
    let outcome = planner.run(&mut offsets, &mut scratch)?;
    assert_eq!(Plan::check(tensors, &offsets, &mut scratch)?.peak(), outcome.peak);
    Ok((outcome, start.elapsed()))
}

fn heading(title: &str) {
    println!(
        "\n{title:<24} {:>7} {:>8} {:>9} {:>7} {:>7} {:>9} {:>10}",
        "tensors", "status", "peak B", "/ load", "greedy", "nodes", "CPU ms"
    );
}

fn row(name: &str, tensors: &[Tensor], outcome: &Outcome, time: Duration) -> Result<()> {
    let mut scratch = vec![0; Planner::scratch_len(tensors.len())];
    let greedy =
        Planner::new(tensors).with_budget(0).run(&mut vec![0; tensors.len()], &mut scratch)?;
    let [ratio, greedy] =
        [outcome.peak, greedy.peak].map(|peak| peak as f64 / outcome.max_load as f64);
    let optimal = outcome.status == Status::Fits && outcome.is_optimal();
    let status = if optimal { "Optimal".into() } else { format!("{:?}", outcome.status) };
    let (count, Outcome { peak, nodes, .. }, time) = (tensors.len(), outcome, milliseconds(time));
    println!(
        "{name:<24} {count:>7} {status:>8} {peak:>9} {ratio:>7.3} {greedy:>7.3} {nodes:>9} {time:>10.2}"
    );
    Ok(())
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

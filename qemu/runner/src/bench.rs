//! `cargo qemu bench`: packet counts on Hexagon, and their comparison with the recorded ones.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};

use crate::emulator::Image;
use crate::target::Board;
use crate::{BadInput, Options, c_programs, cargo, chart};

const RECORD: &str = "qemu/packets.json";
const CHART: &str = "docs/img/sweep.svg";
/// What the names of the C program's cases start with, and no others.
const C_CASES: &str = "c/";
const TOLERANCE_PERCENT: u64 = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Run only the cases whose names contain this
    #[arg(default_value = "")]
    filter: String,
    /// Print {"case": {"vtcm": n, "peer": n, ...}, ...}
    #[arg(long)]
    json: bool,
    /// Fail if a vtcm figure is more than 5% worse than in qemu/packets.json
    #[arg(long, conflicts_with = "record")]
    check: bool,
    /// Write the figures to qemu/packets.json, and redraw the chart in the docs
    #[arg(long)]
    record: bool,
}

/// Figures by case, then by peer.
type Figures = BTreeMap<String, BTreeMap<String, u64>>;

/// A case with its peers' figures, in the order of reporting.
type Row = (String, Vec<(String, u64)>);

pub fn run(args: &Args, options: Options) -> Result<()> {
    let rows = measure(&args.filter, options)?;
    ensure!(!rows.is_empty(), BadInput(format!("no case's name contains {:?}", args.filter)));
    let figures: Figures =
        rows.iter().map(|(case, peers)| (case.clone(), peers.iter().cloned().collect())).collect();
    print!("{}", if args.json { to_json(&figures)? } else { to_table(&rows) });
    if !args.check && !args.record {
        return Ok(());
    }

    let path = cargo::root().join(RECORD);
    let read = || anyhow::Ok(serde_json::from_slice::<Figures>(&fs::read(&path)?)?);
    let recorded = match read() {
        Err(_) if args.record && args.filter.is_empty() => Figures::new(),
        recorded => recorded.with_context(|| format!("cannot read {RECORD}"))?,
    };
    let (recorded, mut others): (Figures, Figures) =
        recorded.into_iter().partition(|(case, _)| case.contains(&args.filter));
    if args.record {
        others.extend(figures);
        fs::write(cargo::root().join(CHART), chart::sweep(&others)?)?;
        return fs::write(&path, to_json(&others)?)
            .with_context(|| format!("cannot write {RECORD}"));
    }
    let problems = regressions(&recorded, &figures);
    ensure!(
        problems.is_empty(),
        "the counts do not agree with {RECORD}:\n  {}\nIf that is intended, run `cargo qemu bench --record`",
        problems.join("\n  ")
    );
    eprintln!("No vtcm figure is more than {TOLERANCE_PERCENT}% worse than in {RECORD}.");
    Ok(())
}

fn measure(filter: &str, options: Options) -> Result<Vec<Row>> {
    let mut rows: Vec<Row> = Vec::new();
    let mut add = |record: &str| {
        let [case, peer, figure] = record.split('\t').collect::<Vec<_>>()[..] else {
            eprintln!("{record}");
            return Ok(());
        };
        let figure = (peer.to_owned(), figure.parse()?);
        match rows.iter_mut().find(|(name, _)| name == case) {
            Some((_, peers)) => {
                ensure!(peers.iter().all(|(name, _)| name != peer), "{case} reports {peer} twice");
                peers.push(figure);
            }
            None => rows.push((case.to_owned(), vec![figure])),
        }
        Ok(())
    };
    if !filter.starts_with(C_CASES) {
        Image::build("bench", Board::Hexagon, options)?.run(filter.as_bytes(), &mut add)?;
    }
    c_programs::measure(options)?.lines().try_for_each(add)?;
    rows.retain(|(case, _)| case.contains(filter));
    Ok(rows)
}

/// One case a line, so that the record's diffs are easy to read and merge.
fn to_json(figures: &Figures) -> Result<String> {
    let line = |(case, peers)| {
        Ok(format!("  {}: {}", serde_json::to_string(case)?, serde_json::to_string(peers)?))
    };
    Ok(format!("{{\n{}\n}}\n", figures.iter().map(line).collect::<Result<Vec<_>>>()?.join(",\n")))
}

/// Neighbouring cases with the same peers share a heading.
fn to_table(rows: &[Row]) -> String {
    let width = rows.iter().map(|(case, _)| case.len()).max().unwrap_or(0);
    let peers = |row: &Row| row.1.iter().map(|(peer, _)| peer.clone()).collect::<Vec<_>>();
    let mut table = String::from("Packets executed under QEMU. Packets are not cycles.\n");
    for group in rows.chunk_by(|a, b| peers(a) == peers(b)) {
        let heading = peers(&group[0]);
        let line = |first: &str, cells: Vec<String>| {
            let cell = |(cell, peer): (_, &String)| format!("  {cell:>0$}", peer.len().max(9));
            let cells: String = cells.into_iter().zip(&heading).map(cell).collect();
            format!("{first:width$}{cells}\n")
        };
        table += "\n";
        table += &line("case", heading.clone());
        for (case, figures) in group {
            table += &line(case, figures.iter().map(|(_, figure)| figure.to_string()).collect());
        }
    }
    table
}

/// The library's own figures; the peers' are only for comparison.
fn watched(figures: &Figures) -> BTreeMap<String, u64> {
    let all = figures.iter().flat_map(|(case, peers)| peers.iter().map(move |peer| (case, peer)));
    all.filter(|(_, (peer, _))| peer.starts_with("vtcm"))
        .map(|(case, (peer, &figure))| (format!("{case} ({peer})"), figure))
        .collect()
}

fn regressions(recorded: &Figures, measured: &Figures) -> Vec<String> {
    let mut recorded = watched(recorded);
    let mut problems = Vec::new();
    for (name, now) in watched(measured) {
        match recorded.remove(&name) {
            None => problems.push(format!("{name}: {now}, and not recorded")),
            Some(before) if now * 100 > before.saturating_mul(100 + TOLERANCE_PERCENT) => {
                problems.push(format!("{name}: {now}, up from {before}"));
            }
            Some(_) => {}
        }
    }
    problems.extend(recorded.keys().map(|name| format!("{name}: recorded, but not measured")));
    problems
}

#[cfg(test)]
mod tests {
    use super::{Figures, regressions, to_json};

    fn figures(json: &str) -> Figures {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn only_a_vtcm_figure_over_five_percent_worse_is_a_regression() {
        let recorded = figures(r#"{"fill": {"vtcm": 100, "memcpy": 100}}"#);
        let check = |json| regressions(&recorded, &figures(json));
        assert!(check(r#"{"fill": {"vtcm": 105, "memcpy": 900}}"#).is_empty());
        assert!(check(r#"{"fill": {"vtcm": 1}}"#).is_empty());
        assert_eq!(check(r#"{"fill": {"vtcm": 106}}"#), ["fill (vtcm): 106, up from 100"]);
    }

    #[test]
    fn a_renamed_case_cannot_escape_the_check() {
        let (old, new) = (figures(r#"{"a": {"vtcm": 1}}"#), figures(r#"{"b": {"vtcm": 9}}"#));
        assert_eq!(
            regressions(&old, &new),
            ["b (vtcm): 9, and not recorded", "a (vtcm): recorded, but not measured"]
        );
    }

    #[test]
    fn the_record_reads_back() {
        let original = figures(r#"{"a": {"vtcm": 1, "memcpy": 2}, "b": {"vtcm": 3}}"#);
        assert_eq!(figures(&to_json(&original).unwrap()), original);
    }
}

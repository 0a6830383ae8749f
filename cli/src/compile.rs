//! `vtcm compile`.

use std::fmt;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use vtcm_compile::{Compiled, Cut, End, FORMAT_VERSION, Group, Model, Outcome, Settings};
use vtcm_graph::Graph;

use crate::args::CompileArgs;
use crate::files::Contents;
use crate::report::Answer;
use crate::text::{self, printable};
use crate::{codegen, svg};

/// With no capacity, the summary has the traffic at so many halvings of the one that it finds.
const HALVINGS: u32 = 3;
/// The summary lists so many groups. JSON has them all.
const MOST_GROUPS: usize = 40;

pub struct Report {
    name: String,
    model: Model,
    capacity: u64,
    outcome: Outcome,
    /// Smaller capacities, and the traffic at each.
    smaller: Vec<(u64, u64)>,
}

pub fn run(args: &CompileArgs) -> Result<(Report, Contents<'_>)> {
    ensure!(!args.model.weights, "`vtcm compile` always counts weights, and takes no --weights");
    let name = args.path.display().to_string();
    let settings = Settings { band_rows: args.band_rows, scratch: args.scratch.clone() };
    let graph = Graph::read(&args.path, &args.model)?;
    let report = compile(name.clone(), graph, args, &settings).context(name)?;
    let mut contents = Contents::new();
    if let Outcome::Fits(compiled) = &report.outcome {
        let drawn = || {
            svg::program::draw(&report.name, &report.verdict(), compiled, report.capacity as usize)
        };
        contents.extend(args.svg.as_deref().map(|path| (path, drawn().into())));
        contents.extend(
            args.rust
                .as_deref()
                .map(|path| (path, codegen::program::rust(&report.model, compiled).into())),
        );
        contents.extend(args.header.as_deref().map(|path| {
            (path, codegen::program::header(&report.model, compiled, &args.prefix).into())
        }));
    }
    Ok((report, contents))
}

fn compile(name: String, graph: Graph, args: &CompileArgs, settings: &Settings) -> Result<Report> {
    let model = Model::new(graph, &args.model, settings)?;
    if let Some(capacity) = args.capacity.map(|it| it as u64) {
        return Ok(Report {
            outcome: model.compile(capacity)?,
            name,
            model,
            capacity,
            smaller: Vec::new(),
        });
    }
    let (capacity, compiled) = model.compile_for_least_traffic()?;
    let halved = (1..=HALVINGS).map(|times| capacity.next_power_of_two() >> times);
    let smaller = halved.map_while(|capacity| match model.compile(capacity) {
        Ok(Outcome::Fits(compiled)) => Some((capacity, compiled.traffic())),
        _ => None,
    });
    Ok(Report {
        smaller: smaller.collect(),
        name,
        model,
        capacity,
        outcome: Outcome::Fits(compiled),
    })
}

fn bytes(count: u64) -> String {
    text::bytes(count as usize)
}

impl Report {
    fn times_compulsory(&self, traffic: u64) -> String {
        format!(
            "{:.2} times the compulsory bytes",
            traffic as f64 / self.model.compulsory_bytes() as f64
        )
    }

    fn verdict(&self) -> String {
        match &self.outcome {
            Outcome::DoesNotFit { .. } => "does not fit".into(),
            Outcome::Fits(compiled) if compiled.traffic() <= self.model.compulsory_bytes() => {
                "fits, and moves only the compulsory bytes".into()
            }
            Outcome::Fits(compiled) => {
                format!("fits, and moves {}", self.times_compulsory(compiled.traffic()))
            }
        }
    }

    fn cause(&self, operator: usize, least: u64) -> String {
        let it = &self.model.graph().operators[operator];
        let (kind, name) = (printable(&it.type_name), printable(&it.name));
        format!(
            "the least capacity is {}, which operator {operator}, {kind} \"{name}\", needs by itself",
            bytes(least)
        )
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = self.model.graph().notes.clone();
        let Outcome::Fits(compiled) = &self.outcome else { return notes };
        let repeated = self.model.least_traffic() - self.model.compulsory_bytes();
        if repeated != 0 {
            notes.push(format!(
                "operators that share a constant each read it, which adds {}",
                bytes(repeated)
            ));
        }
        if let Some(path) = &compiled.external {
            notes.push(format!(
                "the constants are in {path:?}: give the library that file in place of the model"
            ));
        }
        if !compiled.supplied.is_empty() {
            let count = text::count(compiled.supplied.len(), "constant");
            notes.push(format!(
                "the file lacks the bytes of {count}: the tables' first lines say where to put them"
            ));
        }
        notes
    }

    /// What the caller passes, and what its kernel has to compute.
    fn write_interface(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f)?;
        for (side, ends) in ["input", "output"].into_iter().zip(self.model.ends()) {
            for (index, end) in ends.iter().enumerate() {
                let (label, name) = (format!("{side} {index}"), printable(end.name));
                writeln!(f, "  {label:<12} {end} \"{name}\"")?;
            }
        }
        writeln!(f, "\n  {:<26} {:>9}  in the file", "kernels to write", "operators")?;
        self.model.kernels().iter().try_for_each(|it| {
            let (kind, name) = (it.kind.to_string(), printable(&it.type_name));
            writeln!(f, "  {kind:<26} {:>9}  {name}", it.operators.len())
        })
    }

    fn write_totals(&self, f: &mut fmt::Formatter<'_>, compiled: &Compiled) -> fmt::Result {
        let rows = [
            ("peak", text::bytes(compiled.peak)),
            ("read", bytes(compiled.read_bytes)),
            ("written", bytes(compiled.written_bytes)),
            ("traffic", bytes(compiled.traffic())),
            ("compulsory", bytes(self.model.compulsory_bytes())),
            ("waited for", bytes(compiled.waited_bytes) + ", with no kernel running"),
            ("spill area", text::bytes(compiled.ddr_bytes) + " of DDR"),
            ("tables", text::bytes(4 * compiled.words().len())),
            ("calls", compiled.calls().to_string()),
        ];
        rows.iter().try_for_each(|(label, value)| writeln!(f, "  {label:<12} {value}"))?;
        for &(capacity, traffic) in &self.smaller {
            let label = format!("in {}", text::rounded(capacity as usize));
            writeln!(
                f,
                "  {label:<12} {} of traffic, {}",
                bytes(traffic),
                self.times_compulsory(traffic)
            )?;
        }
        self.write_interface(f)?;
        writeln!(
            f,
            "\n  {:<10} {:<26} {:>7} {:>11} {:>11}  first",
            "operators", "in", "calls", "read", "written"
        )?;
        for Group { operators, cut, calls, read_bytes, written_bytes, .. } in
            compiled.groups.iter().take(MOST_GROUPS)
        {
            let range = if operators.len() == 1 {
                operators.start.to_string()
            } else {
                format!("{}-{}", operators.start, operators.end - 1)
            };
            let (cut, first) = (
                cut_name(*cut),
                printable(&self.model.graph().operators[operators.start].type_name),
            );
            writeln!(
                f,
                "  {range:<10} {cut:<26} {calls:>7} {read_bytes:>11} {written_bytes:>11}  {first}"
            )?;
        }
        match compiled.groups.len().saturating_sub(MOST_GROUPS) {
            0 => Ok(()),
            more => writeln!(f, "  and {} more, which --json lists", text::count(more, "group")),
        }
    }
}

fn cut_name(cut: Cut) -> String {
    match cut {
        Cut::Whole => "whole tensors".into(),
        Cut::Bands(rows) => format!("bands of up to {}", text::count(rows as usize, "row")),
        Cut::Tiles([rows, columns, channels]) => {
            format!("tiles of {rows} x {columns} x {channels}")
        }
    }
}

impl Answer for Report {
    fn fits(&self) -> bool {
        matches!(self.outcome, Outcome::Fits(_))
    }

    fn json(&self) -> Value {
        let (compiled, failure) = match self.outcome {
            Outcome::Fits(ref compiled) => (Some(compiled), None),
            Outcome::DoesNotFit { operator, least_capacity } => {
                let (name, cause) = (
                    &self.model.graph().operators[operator].name,
                    self.cause(operator, least_capacity),
                );
                (
                    None,
                    Some(
                        json!({"operator": operator, "name": name, "cause": cause, "least_capacity_bytes": least_capacity}),
                    ),
                )
            }
        };
        let group = |it: &Group| {
            json!({
                "first_operator": it.operators.start,
                "operators": it.operators.len(),
                "cut": cut_name(it.cut),
                "calls": it.calls,
                "read_bytes": it.read_bytes,
                "write_bytes": it.written_bytes,
            })
        };
        let kernels = self.model.kernels().into_iter().map(
            |it| json!({"kind": it.kind.to_string(), "type": it.type_name, "operators": it.operators}),
        );
        let end = |it: &End<'_>| json!({"name": it.name, "element": it.element.to_string(), "shape": it.shape});
        let [inputs, outputs] =
            self.model.ends().map(|ends| Value::from_iter(ends.iter().map(end)));
        let supplied = compiled.iter().flat_map(|it| &it.supplied);
        let smaller =
            self.smaller.iter().map(|it| json!({"capacity_bytes": it.0, "traffic_bytes": it.1}));
        json!({
            "format_version": FORMAT_VERSION,
            "status": if self.fits() { "fits" } else { "does_not_fit" },
            "operators": self.model.graph().operators.len(),
            "kernels": Value::from_iter(kernels),
            "inputs": inputs,
            "outputs": outputs,
            "capacity_bytes": self.capacity,
            "peak_bytes": compiled.map(|it| it.peak),
            "read_total_bytes": compiled.map(|it| it.read_bytes),
            "write_total_bytes": compiled.map(|it| it.written_bytes),
            "compulsory_bytes": self.model.compulsory_bytes(),
            "waited_bytes": compiled.map(|it| it.waited_bytes),
            "ddr_bytes": compiled.map(|it| it.ddr_bytes),
            "table_bytes": compiled.map(|it| 4 * it.words().len()),
            "calls": compiled.map(|it| it.calls()),
            "groups": Value::from_iter(compiled.iter().flat_map(|it| &it.groups).map(group)),
            "smaller": Value::from_iter(smaller),
            "supplied": Value::from_iter(supplied.map(|it| json!({"name": it.name, "offset": it.offset, "size": it.bytes}))),
            "failure": failure,
            "notes": self.notes(),
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", printable(&self.name), self.verdict())?;
        writeln!(f, "  operators    {}", self.model.graph().operators.len())?;
        writeln!(f, "  capacity     {}", bytes(self.capacity))?;
        match self.outcome {
            Outcome::Fits(ref compiled) => self.write_totals(f, compiled)?,
            Outcome::DoesNotFit { operator, least_capacity } => {
                writeln!(f, "\nFor this model {}.", self.cause(operator, least_capacity))?
            }
        }
        self.notes().iter().try_for_each(|note| writeln!(f, "note: {}", printable(note)))
    }
}

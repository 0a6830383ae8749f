//! `vtcm plan`.

use std::slice;

use anyhow::{Context, Result};
use vtcm::Error;
use vtcm::plan::{Outcome, Plan, Planner, Status, Tensor};

use crate::args::PlanArgs;
use crate::demand::Demand;
use crate::files::Contents;
use crate::model::{self, Model};
use crate::progress::Progress;
use crate::report::{Failure, Report};
use crate::svg::{self, Extent};
use crate::{advice, codegen, text};

pub fn run<'a>(model: &'a Model, args: &'a PlanArgs) -> Result<(Report<'a>, Contents<'a>)> {
    let mut progress = Progress::start(args.time_limit);
    let demand = Demand::of(model);
    let mut offsets = vec![0; model.tensors.len()];
    let mut scratch = vec![0; Planner::scratch_len(model.tensors.len())];
    let mut planner = Planner::new(&model.tensors);
    if let Some(capacity) = args.capacity {
        planner = planner.with_capacity(capacity);
    }
    if let Some(budget) = args.budget.or(args.time_limit.map(|_| u64::MAX)) {
        planner = planner.with_budget(budget);
    }
    let update = |now: &Outcome| progress.update(now, demand.lower_bound(Some(now)));
    let outcome = match planner.run_with(&mut offsets, &mut scratch, update) {
        Ok(outcome) => outcome,
        Err(Error::TensorsOverlap { first, second, step, .. }) => {
            return Ok((overlapping_pins(model, &demand, args, [first, second], step), Vec::new()));
        }
        Err(error) => return Err(blame_row(model, error)),
    };
    let plan = Plan::check(&model.tensors, &offsets, &mut scratch)
        .context("the checker refused the planner's offsets, which is a bug in vtcm")?;

    let mut report = report(model, &demand, args, &outcome, &plan, progress.timed_out);
    let mut contents = Contents::new();
    if let Some(path) = &args.common.svg {
        let extent = Extent { top: plan.peak(), blocks: offsets.len(), refused: None };
        let map = svg::draw(&report, model, extent, |map| {
            for (index, (tensor, &offset)) in model.tensors.iter().zip(&offsets).enumerate() {
                map.add(index, slice::from_ref(&(offset..offset + tensor.footprint())));
            }
            Ok(())
        })?;
        contents.push((path, map.into()));
    }
    if outcome.status == Status::Fits {
        if let Some(path) = &args.common.output {
            contents.push((path, model.csv(&offsets)?));
        }
        if let Some(path) = &args.rust {
            contents.push((path, codegen::plan::rust(model, &plan).into()));
        }
        if let Some(path) = &args.header {
            contents.push((path, codegen::plan::header(model, &plan, &args.prefix).into()));
        }
        if let Some(path) = &args.tflite {
            contents.push((path, model.source.tflite_with_offsets(&offsets)?));
        }
    } else if args.wants_offsets() {
        report.notes.push("no offsets were written: drop --capacity to save the best plan".into());
    }
    Ok((report, contents))
}

fn report<'a>(
    model: &'a Model,
    demand: &Demand<'_>,
    args: &PlanArgs,
    search: &Outcome,
    plan: &Plan<'_>,
    timed_out: bool,
) -> Report<'a> {
    let outcome = as_written(search, demand, args.capacity);
    let limit = if timed_out { "time limit" } else { "budget" };
    let quality = if outcome.is_optimal() {
        "the peak is proved optimal".to_owned()
    } else {
        let excess = (outcome.peak - outcome.lower_bound) as f64 / outcome.lower_bound as f64;
        format!("the peak is within {:.1}% of optimal", (excess * 1000.0).ceil() / 10.0)
    };
    let verdict = match outcome.status {
        Status::Fits if args.capacity.is_some() => format!("fits; {quality}"),
        Status::Fits if search.is_optimal() => format!("planned; {quality}"),
        Status::Fits => format!("planned; {quality}, where the {limit} ended the search"),
        Status::Infeasible => "does not fit, and no plan can".into(),
        Status::Unknown if search.status == Status::Infeasible => {
            let or_share = if model.shares_in_place() { ", or share less in place" } else { "" };
            format!("unknown: a fit would have to use {}{or_share}", reserved(demand))
        }
        Status::Unknown => format!("unknown: the {limit} ran out with no fit and no proof"),
    };
    let exceeded = args.capacity.filter(|_| outcome.status != Status::Fits);

    let mut notes = model.notes();
    if search.status == Status::Unknown {
        let flag = if args.budget.is_some() && !timed_out { "--budget" } else { "--time-limit" };
        notes.push(format!("to search for longer, give a larger {flag}"));
    }
    let align = args.common.align;
    let is_padded = |tensor: &Tensor| tensor.footprint() > tensor.size();
    if search.status == Status::Infeasible
        && model.tensors.iter().any(is_padded)
        && exceeded.is_some_and(|capacity| demand.unaligned_bound() <= capacity)
    {
        notes.push(format!("sizes are padded for --align {align}, so a smaller one may fit"));
    } else if let Some(capacity) = exceeded {
        notes.extend(advice::to_fit(model, args, capacity));
    }
    Report {
        model,
        status: outcome.status,
        verdict,
        capacity: args.capacity,
        peak: Some(outcome.peak),
        lower_bound: outcome.lower_bound,
        details: details(demand, Some(&outcome), timed_out),
        failure: exceeded.map(|capacity| overflow(model, demand, plan, capacity, outcome.status)),
        traffic: None,
        notes,
    }
}

/// The search's outcome, with only the bound and the proof that hold for the trace as written.
fn as_written(search: &Outcome, demand: &Demand<'_>, capacity: Option<usize>) -> Outcome {
    let mut outcome = *search;
    outcome.lower_bound = demand.lower_bound(Some(search));
    if let Some(capacity) = capacity.filter(|_| search.status == Status::Infeasible) {
        let last_byte = demand.without_last_padding(outcome.lower_bound);
        if last_byte <= capacity {
            outcome.status = Status::Unknown;
            if outcome.lower_bound > capacity {
                outcome.lower_bound = last_byte;
            }
        }
    }
    outcome
}

/// What the planner reserves though the trace does not need it.
fn reserved(demand: &Demand<'_>) -> &'static str {
    if demand.has_gaps { "gaps or padding" } else { "padding" }
}

fn details(
    demand: &Demand<'_>,
    outcome: Option<&Outcome>,
    timed_out: bool,
) -> Vec<(&'static str, serde_json::Value)> {
    vec![
        ("max_load_bytes", demand.busiest.1.into()),
        ("optimal", outcome.is_some_and(Outcome::is_optimal).into()),
        ("nodes", outcome.map_or(0, |outcome| outcome.nodes).into()),
        ("timed_out", timed_out.into()),
    ]
}

/// The busiest step of all if its load is too much, else the busiest under the plan's peak.
fn overflow(
    model: &Model,
    demand: &Demand<'_>,
    plan: &Plan<'_>,
    capacity: usize,
    status: Status,
) -> Failure {
    let (step, load) = demand.busiest;
    if status == Status::Infeasible && load > capacity {
        let excess = text::bytes(load - capacity);
        let cause = format!("the live tensors exceed the capacity by {excess}");
        return Failure { step, cause, alive: demand.alive(step) };
    }
    let placed = plan.tensors().iter().zip(plan.offsets()).filter(|(tensor, _)| tensor.size() > 0);
    let highest = placed.max_by_key(|(tensor, offset)| *offset + tensor.footprint());
    let steps = highest.map_or(0..0, |(tensor, _)| tensor.steps());
    let during = [steps.start, steps.end].map(|end| model.loads.partition_point(|at| at.0 < end));
    let (step, _) = model::busiest(&model.loads[during[0]..during[1]]);
    let cause = format!("the best plan found is {} over", text::bytes(plan.peak() - capacity));
    Failure { step, cause, alive: model.alive(step) }
}

/// The planner found that `pair` overlap at `step`, which is a clash only if both need the bytes.
fn overlapping_pins<'a>(
    model: &'a Model,
    demand: &Demand<'_>,
    args: &PlanArgs,
    pair: [usize; 2],
    step: usize,
) -> Report<'a> {
    let sharing = |pair: [usize; 2], step, alive| {
        let [first, second] = pair.map(|tensor| {
            let row = model.row(tensor);
            let line = row.line.map_or(String::new(), |line| format!(" (line {line})"));
            format!("{:?}{line}", row.id)
        });
        Failure { step, cause: format!("{first} and {second} share bytes"), alive }
    };
    let (status, verdict, failure) = match demand.clash() {
        Some((pair, step)) => (
            Status::Infeasible,
            "does not fit, as two pinned offsets clash".into(),
            sharing(pair, step, demand.alive(step)),
        ),
        None => (
            Status::Unknown,
            format!("unknown: the pins do not clash, but they use {}", reserved(demand)),
            sharing(pair, step, model.alive(step)),
        ),
    };
    let mut notes = model.notes();
    if status == Status::Unknown && demand.has_usable_padding {
        notes.push(format!("sizes are padded for --align {}: try --align 1", args.common.align));
    }
    Report {
        model,
        status,
        verdict,
        capacity: args.capacity,
        peak: None,
        lower_bound: demand.busiest.1,
        details: details(demand, None, false),
        failure: Some(failure),
        traffic: None,
        notes,
    }
}

fn blame_row(model: &Model, error: Error) -> anyhow::Error {
    let (tensor, cause) = match error {
        Error::MisalignedOffset { tensor, offset, align, .. } => {
            let own = model.row(tensor).alignment.is_some();
            let source = if own { "the row's alignment" } else { "--align" };
            (tensor, format!("offset {offset} is not a multiple of {source}, which is {align}"))
        }
        Error::PlanOverflow { tensor, .. } => {
            (tensor, "the sizes, alignments and offsets overflow the address space".into())
        }
        _ => return error.into(),
    };
    model.trace().error_at(model.row(tensor), cause).into()
}

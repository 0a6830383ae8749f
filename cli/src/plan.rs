//! `vtcm plan`.

use anyhow::{Context, Result};
use vtcm::Error;
use vtcm::plan::{Outcome, Plan, Planner, Status};

use crate::args::PlanArgs;
use crate::files::Contents;
use crate::model::Model;
use crate::progress::Progress;
use crate::report::{Failure, Report};
use crate::svg::{self, Block};
use crate::{codegen, text};

pub fn run<'a>(model: &'a Model, args: &'a PlanArgs) -> Result<(Report<'a>, Contents<'a>)> {
    let mut offsets = vec![0; model.tensors.len()];
    let mut scratch = vec![0; Planner::scratch_len(model.tensors.len())];
    let mut planner = Planner::new(&model.tensors);
    if let Some(capacity) = args.capacity {
        planner = planner.with_capacity(capacity);
    }
    if let Some(budget) = args.budget.or(args.time_limit.map(|_| u64::MAX)) {
        planner = planner.with_budget(budget);
    }
    let mut progress = Progress::start(args.time_limit);
    let outcome = match planner.run_with(&mut offsets, &mut scratch, |now| progress.update(now)) {
        Ok(outcome) => outcome,
        Err(Error::TensorsOverlap { first, second, step, .. }) => {
            return Ok((clashing_pins(model, args, [first, second], step), Vec::new()));
        }
        Err(error) => return Err(blame_row(model, error)),
    };
    let plan = Plan::check(&model.tensors, &offsets, &mut scratch)
        .context("the checker refused the planner's offsets, which is a bug in vtcm")?;

    let mut report = report(model, args, &outcome, &plan, progress.timed_out);
    let mut contents = Contents::new();
    if let Some(path) = &args.common.svg {
        let block = |(tensor, &offset): (usize, &usize)| Block {
            tensor,
            bytes: offset..offset + model.tensors[tensor].footprint(),
        };
        let blocks: Vec<_> = offsets.iter().enumerate().map(block).collect();
        contents.push((path, svg::draw(&report, &blocks, None).into()));
    }
    if outcome.status == Status::Fits {
        if let Some(path) = &args.common.output {
            contents.push((path, model.csv(&offsets)?));
        }
        if let Some(path) = &args.rust {
            contents.push((path, codegen::rust(model, &plan).into()));
        }
        if let Some(path) = &args.header {
            contents.push((path, codegen::header(model, &plan, &args.prefix).into()));
        }
    } else if args.common.output.is_some() || args.rust.is_some() || args.header.is_some() {
        report.notes.push("no offsets were written: drop --capacity to save the best plan".into());
    }
    Ok((report, contents))
}

fn report<'a>(
    model: &'a Model,
    args: &PlanArgs,
    outcome: &Outcome,
    plan: &Plan<'_>,
    timed_out: bool,
) -> Report<'a> {
    let limit = if timed_out { "time limit" } else { "budget" };
    let quality = if outcome.is_optimal() {
        "the peak is proved optimal".to_owned()
    } else {
        let excess = (outcome.peak - outcome.lower_bound) as f64 / outcome.lower_bound as f64;
        format!("the peak is within {:.1}% of optimal", (excess * 1000.0).ceil() / 10.0)
    };
    let verdict = match outcome.status {
        Status::Fits if args.capacity.is_some() => format!("fits; {quality}"),
        Status::Fits if outcome.is_optimal() => format!("planned; {quality}"),
        Status::Fits => format!("planned; {quality}, where the {limit} ended the search"),
        Status::Infeasible => "does not fit, and no plan can".into(),
        Status::Unknown => format!("unknown: the {limit} ran out with no fit and no proof"),
    };
    let mut notes = model.notes();
    if outcome.status == Status::Unknown {
        let flag = if args.budget.is_some() && !timed_out { "--budget" } else { "--time-limit" };
        notes.push(format!("to search for longer, give a larger {flag}"));
    }
    let exceeded = args.capacity.filter(|_| outcome.status != Status::Fits);
    Report {
        model,
        status: outcome.status,
        verdict,
        capacity: args.capacity,
        peak: Some(outcome.peak),
        lower_bound: outcome.lower_bound,
        details: details(model, Some(outcome), timed_out),
        failure: exceeded.map(|capacity| overflow(model, plan, capacity)),
        notes,
    }
}

fn details(
    model: &Model,
    outcome: Option<&Outcome>,
    timed_out: bool,
) -> Vec<(&'static str, serde_json::Value)> {
    vec![
        ("max_load_bytes", model.busiest().1.into()),
        ("optimal", outcome.is_some_and(Outcome::is_optimal).into()),
        ("nodes", outcome.map_or(0, |outcome| outcome.nodes).into()),
        ("timed_out", timed_out.into()),
    ]
}

/// The busiest step of all if its load is too much, else the busiest under the plan's peak.
fn overflow(model: &Model, plan: &Plan<'_>, capacity: usize) -> Failure {
    let (step, load) = model.busiest();
    if load > capacity {
        let excess = text::bytes(load - capacity);
        return Failure {
            step,
            cause: format!("the live tensors exceed the capacity by {excess}"),
        };
    }
    let placed = plan.tensors().iter().zip(plan.offsets()).filter(|(tensor, _)| tensor.size() > 0);
    let highest = placed.max_by_key(|(tensor, offset)| *offset + tensor.footprint());
    let steps = highest.map_or(0..0, |(tensor, _)| tensor.steps());
    let during = model.loads.iter().filter(|(step, _)| steps.contains(step));
    Failure {
        step: during.rev().max_by_key(|(_, load)| load).map_or(step, |&(step, _)| step),
        cause: format!("the best plan found is {} over", text::bytes(plan.peak() - capacity)),
    }
}

fn clashing_pins<'a>(
    model: &'a Model,
    args: &PlanArgs,
    pair: [usize; 2],
    step: usize,
) -> Report<'a> {
    let [first, second] = pair.map(|tensor| {
        let row = model.row(tensor);
        format!("{:?} (line {})", row.id, row.line)
    });
    Report {
        model,
        status: Status::Infeasible,
        verdict: "does not fit, as two pinned offsets clash".into(),
        capacity: args.capacity,
        peak: None,
        lower_bound: model.busiest().1,
        details: details(model, None, false),
        failure: Some(Failure { step, cause: format!("{first} and {second} share bytes") }),
        notes: model.notes(),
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
    model.trace.error_at(model.row(tensor), cause).into()
}

//! `vtcm plan --spill`.

use anyhow::{Context, Result};
use vtcm::plan::{Outcome, Status};
use vtcm_schedule::{Schedule, Settings};
use vtcm_trace::{Kind, Row, Trace};

use crate::args::PlanArgs;
use crate::files::Contents;
use crate::model::{self, Model};
use crate::progress::Progress;
use crate::report::Report;
use crate::svg::{self, Extent};
use crate::traffic::Traffic;
use crate::{codegen, text};

pub fn run<'a>(model: &'a Model, args: &'a PlanArgs) -> Result<(Report<'a>, Contents<'a>)> {
    let settings = Settings {
        capacity: args.capacity.context("--spill needs --capacity")?,
        tile_bytes: args.tile_bytes,
        align: args.common.align,
        budget: args.budget,
    };
    let mut progress = Progress::start(args.time_limit);
    let update = |now: &Outcome| progress.update(now, now.lower_bound);
    let schedule = Schedule::find(model.trace(), &model.tensors, &settings, update)?;
    let checked = schedule.tables.check();
    let checked = checked.context("the checker refused the schedule, which is a bug in vtcm")?;

    let mut report = report(model, args, &schedule, progress.timed_out);
    let mut contents = Contents::new();
    if let Some(path) = &args.common.svg {
        contents.push((path, draw(&report, &schedule, args.common.align)?.into()));
    }
    if report.status != Status::Fits {
        report
            .notes
            .push("no schedule was written: give a larger --budget, or finer alignments".into());
        return Ok((report, contents));
    }
    if let Some(path) = &args.common.output {
        // A tensor may have several offsets, which are in the schedule.
        contents.push((path, model.csv(&[])?));
    }
    if let Some(path) = &args.schedule {
        let tensors =
            schedule.stays.iter().map(|stay| stay.tensor.map_or("", |it| &model.row(it).id));
        let mut bytes = Vec::new();
        vtcm_trace::write_stays(
            schedule.rows(model.trace().rows()).into_iter().zip(tensors),
            &mut bytes,
        )?;
        contents.push((path, bytes));
    }
    if let Some(path) = &args.rust {
        contents.push((path, codegen::schedule::rust(model, &checked).into()));
    }
    if let Some(path) = &args.header {
        contents.push((path, codegen::schedule::header(model, &checked, &args.prefix).into()));
    }
    Ok((report, contents))
}

fn report<'a>(
    model: &'a Model,
    args: &PlanArgs,
    schedule: &Schedule,
    timed_out: bool,
) -> Report<'a> {
    let (traffic, placement) = (Traffic::of(schedule, model), schedule.placement);
    // The stays are one choice of many, so a proof about them is none about the tensors.
    let status = if placement.status == Status::Fits { Status::Fits } else { Status::Unknown };
    let verdict = match (traffic.total(), traffic.lower_bound) {
        _ if status != Status::Fits => {
            "unknown: no schedule was found that keeps the alignments".into()
        }
        // What such a step reads twice depends on its operator, and may be most of the traffic.
        _ if !traffic.streamed.is_empty() => {
            let steps = text::count(traffic.streamed.len(), "streamed step");
            format!("fits as a schedule with {steps}, whose repeated reads are not counted")
        }
        (0, _) => "fits with no spills".into(),
        (total, bound) if total == bound => {
            "fits as a schedule; the traffic is proved optimal".into()
        }
        (_, 0) => "fits as a schedule, which spills to avoid fragmentation".into(),
        (total, bound) => {
            let percent = ((total - bound) as f64 / bound as f64 * 1000.0).ceil() / 10.0;
            format!("fits as a schedule; the traffic is within {percent:.1}% of optimal")
        }
    };
    let mut notes = model.notes();
    if traffic.total() > 0 || !traffic.streamed.is_empty() {
        notes.push(
            "traffic leaves out the first load of inputs and weights, the store of outputs, and \
             halos and repeated reads within a streamed operator"
                .into(),
        );
    }
    if model.trace().rows().iter().any(|row| row.kind == Some(Kind::State)) {
        notes.push(
            "state waits in DDR between runs: traffic leaves out its first load and its last store"
                .into(),
        );
    }
    if traffic.total() > 0 && model.trace().rows().iter().all(|row| row.uses.is_empty()) {
        notes.push("no row has `uses`, so each tensor is needed at every step of its life".into());
    }
    if timed_out {
        notes.push("the time limit ended the search: a larger one may lower the traffic".into());
    }
    Report {
        model,
        status,
        verdict,
        capacity: args.capacity,
        peak: Some(placement.peak),
        lower_bound: schedule.least_peak,
        details: vec![
            ("max_load_bytes", model::busiest(&model.loads).1.into()),
            ("optimal", (placement.peak == schedule.least_peak).into()),
            ("nodes", placement.nodes.into()),
            ("timed_out", timed_out.into()),
        ],
        failure: None,
        traffic: Some(traffic),
        notes,
    }
}

fn draw(report: &Report<'_>, schedule: &Schedule, align: usize) -> Result<String> {
    let rows: Vec<Row> = schedule.rows(report.model.trace().rows());
    let trace =
        Trace::from_rows(report.model.trace().name(), rows).context("the map of the stays")?;
    let mut stays = Model::new(trace.into(), align, false)?;
    for (tensor, stay) in stays.tensors.iter_mut().zip(&schedule.stays) {
        *tensor = stay.block.donor().map_or(*tensor, |donor| tensor.in_place_of(donor));
    }
    stays.loads = model::loads(stays.tensors.iter().copied());
    let extent =
        Extent { top: schedule.placement.peak, blocks: schedule.stays.len(), refused: None };
    svg::draw(report, &stays, extent, |map| {
        for (index, (stay, &offset)) in schedule.stays.iter().zip(&schedule.offsets).enumerate() {
            map.add_stay(index, stay.tensor, offset..offset + stay.block.footprint());
        }
        Ok(())
    })
}

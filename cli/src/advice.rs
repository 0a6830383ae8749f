//! Which flags would help tensors that do not fit.

use vtcm_trace::Dataflow;

use crate::args::PlanArgs;
use crate::model::{self, Model};
use crate::text;

pub fn to_fit(model: &Model, args: &PlanArgs, capacity: usize) -> Vec<String> {
    let mut notes = Vec::new();
    let load = model::busiest(&model.loads).1;
    if let Some(shared) = load_in_place(model).filter(|&shared| !args.in_place && shared < load) {
        let verdict = if shared <= capacity { "within" } else { "still over" };
        let shared = text::bytes(shared);
        notes.push(format!("--in-place lowers the max load to {shared}, {verdict} the capacity"));
    }
    let rows = model.trace().rows();
    if args.tflite.is_none() && rows.iter().all(|row| row.offset.is_none()) {
        let has_uses = rows.iter().any(|row| !row.uses.is_empty()) || has_column(model, "uses");
        let proviso = if has_uses { "" } else { ", best with a `uses` column or a model file" };
        notes.push(format!("--spill makes a schedule that fits by moving tensors to DDR{proviso}"));
    }
    notes
}

/// The max load under `--in-place`, unless the trace could not be read so.
fn load_in_place(model: &Model) -> Option<usize> {
    let mut tensors = model.tensors.clone();
    if has_column(model, "alias") {
        let trace = model.trace().clone().read_dataflow(Dataflow { uses: false, alias: true });
        vtcm_schedule::share_in_place(trace.ok()?.rows(), &mut tensors);
    } else {
        vtcm_schedule::share_in_place(model.trace().rows(), &mut tensors);
    }
    Some(model::busiest(&model::loads(tensors.into_iter())).1)
}

fn has_column(model: &Model, name: &str) -> bool {
    model.trace().unknown_columns().any(|column| column.eq_ignore_ascii_case(name))
}

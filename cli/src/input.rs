//! Reads the trace or the model in the way that the flags ask.

use anyhow::{Result, ensure};
use vtcm_graph::{Format, Lifetimes, Source};
use vtcm_trace::Dataflow;

use crate::args::{PlanArgs, ReplayArgs};
use crate::model::Model;
use crate::text;

/// What TensorFlow Lite Micro aligns tensors to.
const TFLITE_ALIGN: usize = 16;

pub fn for_replay(args: &ReplayArgs) -> Result<Model> {
    let source =
        Source::read(&args.common.trace, &args.model, Dataflow::default(), Lifetimes::Scratchpad)?;
    Model::new(source, args.common.align, false)
}

pub fn for_plan(args: &PlanArgs) -> Result<Model> {
    let (path, align) = (&args.common.trace, args.common.align);
    let mut lifetimes = Lifetimes::Scratchpad;
    if args.tflite.is_some() {
        ensure!(Format::of(path) == Some(Format::Tflite), "--tflite needs a .tflite model");
        ensure!(
            align.is_multiple_of(TFLITE_ALIGN),
            "--tflite needs an --align that is a multiple of {TFLITE_ALIGN}, not {align}"
        );
        lifetimes = Lifetimes::Arena;
    }
    let dataflow = Dataflow { uses: args.spill, alias: args.in_place };
    let mut source = Source::read(path, &args.model, dataflow, lifetimes)?;
    let pins = if args.spill { source.trace.clear_pins() } else { 0 };
    if pins > 0 {
        let pins = text::count(pins, "pin");
        source.notes.push(format!("a schedule moves tensors, so it ignored {pins}"));
    }
    Model::new(source, align, args.in_place)
}

//! The `vtcm` command: will a model's tensors fit, and where do they go?
#![forbid(unsafe_code)]
// The print macros panic on a full or closed stream. `console` does not.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod advice;
mod args;
mod codegen;
mod console;
mod demand;
mod files;
mod input;
mod model;
mod plan;
mod progress;
mod replay;
mod report;
mod spill;
mod svg;
mod text;
mod traffic;

use std::process::ExitCode;

use clap::Parser;
use serde_json::json;
use vtcm::plan::Status;

use args::{Args, Command};

const DOES_NOT_FIT: u8 = 1;
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    let command = Args::parse().command;
    run(&command).unwrap_or_else(|error| {
        console::eprint(format_args!("error: {error:#}\n"));
        if command.common().json && !files::stdout_is_trace(&command.common().trace) {
            let line = error.downcast_ref().and_then(vtcm_trace::Error::line);
            let object = json!({"status": "error", "message": format!("{error:#}"), "line": line});
            // The message is on standard error already.
            let _ = console::print(format!("{object:#}\n").as_bytes());
        }
        ExitCode::from(BAD_INPUT)
    })
}

fn run(command: &Command) -> anyhow::Result<ExitCode> {
    files::survive_size_limit()?;
    let (common, outputs) = (command.common(), command.outputs());
    files::check_distinct(&common.trace, &outputs, common.json)?;
    let in_place = matches!(command, Command::Plan(args) if args.in_place);
    let model = model::Model::new(input::read(command)?, common.align, in_place)?;
    let (report, contents) = match command {
        Command::Plan(args) if args.spill => spill::run(&model, args)?,
        Command::Plan(args) => plan::run(&model, args)?,
        Command::Replay(args) => replay::run(&model, args)?,
    };
    files::write_all(&contents, || {
        if common.json {
            console::print(format!("{:#}\n", report.json()).as_bytes())
        } else if outputs.iter().any(|path| files::is_standard(path)) {
            console::eprint(&report);
            Ok(())
        } else {
            console::print(report.to_string().as_bytes())
        }
    })?;
    Ok(if report.status == Status::Fits { ExitCode::SUCCESS } else { DOES_NOT_FIT.into() })
}

//! The `vtcm` command: will a model's tensors fit, and where do they go?
#![forbid(unsafe_code)]
// The print macros panic on a full or closed stream. `console` does not.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod advice;
mod args;
mod codegen;
mod compile;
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

use args::{Args, Command};
use report::Answer;

const DOES_NOT_FIT: u8 = 1;
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    let command = Args::parse().command;
    run(&command).unwrap_or_else(|error| {
        console::eprint(format_args!("error: {error:#}\n"));
        if let (path, true) = command.input()
            && !files::stdout_is_trace(path)
        {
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
    let ((path, json), outputs) = (command.input(), command.outputs());
    files::check_distinct(path, &outputs, json)?;
    let finish = |report: &dyn Answer, contents: files::Contents<'_>| {
        files::write_all(&contents, || {
            if json {
                console::print(format!("{:#}\n", report.json()).as_bytes())
            } else if outputs.iter().any(|path| files::is_standard(path)) {
                console::eprint(report);
                Ok(())
            } else {
                console::print(report.to_string().as_bytes())
            }
        })?;
        Ok(if report.fits() { ExitCode::SUCCESS } else { DOES_NOT_FIT.into() })
    };
    match command {
        Command::Plan(args) => {
            let model = input::for_plan(args)?;
            let (report, contents) =
                if args.spill { spill::run(&model, args) } else { plan::run(&model, args) }?;
            finish(&report, contents)
        }
        Command::Replay(args) => {
            let model = input::for_replay(args)?;
            let (report, contents) = replay::run(&model, args)?;
            finish(&report, contents)
        }
        Command::Compile(args) => {
            compile::run(args).and_then(|(report, contents)| finish(&report, contents))
        }
    }
}

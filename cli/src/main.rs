//! The `vtcm` command: will a model's tensors fit, and where do they go?
#![forbid(unsafe_code)]

mod args;
mod codegen;
mod files;
mod model;
mod plan;
mod progress;
mod replay;
mod report;
mod svg;
mod text;

use std::io::{self, Write};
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
        eprintln!("error: {error:#}");
        if command.common().json {
            let line = error.downcast_ref().and_then(vtcm_trace::Error::line);
            let object = json!({"status": "error", "message": format!("{error:#}"), "line": line});
            // The message is on standard error already.
            let _ = writeln!(io::stdout(), "{object:#}");
        }
        ExitCode::from(BAD_INPUT)
    })
}

fn run(command: &Command) -> anyhow::Result<ExitCode> {
    let (common, outputs) = (command.common(), command.outputs());
    files::check_distinct(&common.trace, &outputs, common.json)?;
    let model = model::Model::read(&common.trace, common.align)?;
    let (report, contents) = match command {
        Command::Plan(args) => plan::run(&model, args)?,
        Command::Replay(args) => replay::run(&model, args)?,
    };
    files::write_all(&contents)?;

    if common.json {
        files::print(format!("{:#}\n", report.json()).as_bytes())?;
    } else if outputs.iter().any(|path| files::is_standard(path)) {
        eprint!("{report}");
    } else {
        files::print(report.to_string().as_bytes())?;
    }
    Ok(if report.status == Status::Fits { ExitCode::SUCCESS } else { DOES_NOT_FIT.into() })
}

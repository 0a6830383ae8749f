//! `cargo qemu`: builds the firmware images, runs them under QEMU and decodes what they say.

mod bench;
mod c_programs;
mod capi;
mod chart;
mod cmake;
mod demo;
mod emulator;
mod exec;
mod footprint;
mod hardware_dma;
mod infer;
mod job;
mod lint;
mod patch;
mod test;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand};
use vtcm_qemu::{cargo, setup, target};

use crate::emulator::Image;
use crate::target::Board;

/// Runs vtcm on emulated Hexagon and Cortex-M.
#[derive(Parser)]
#[command(bin_name = "cargo qemu", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Install what is missing without asking, even with sudo
    #[arg(long, short, global = true)]
    yes: bool,
    /// Count an image as hung after this long without output
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 120)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

#[derive(Subcommand)]
enum Command {
    /// Compile an int8 TFLite model, and run it with the reference kernels
    Infer(infer::Args),
    /// Run a model's tensors through VTCM, and check every byte
    Demo(demo::Args),
    /// Run every test: host, Hexagon v68 with and without HVX, v73, Cortex-M
    Test(test::Args),
    /// Count the packets of each benchmark case and its peers on Hexagon
    Bench(bench::Args),
    /// Build the C library, libvtcm.a, and print its path
    Capi(capi::Args),
    /// Install everything that the other commands would install as they need it
    Setup,
    /// Check formatting, lints and docs, and that the library builds for each feature and target
    Lint,
    /// Run your own static Hexagon image, with a model of the DMA engine
    Exec(exec::Args),
    /// Run one image of qemu/firmware and print what it says
    Run {
        /// The name of a binary in qemu/firmware
        image: String,
        /// Text for the image to read
        #[arg(default_value = "")]
        input: String,
        #[arg(long, value_enum, default_value_t = Board::Hexagon)]
        target: Board,
    },
}

/// The options that every command takes.
#[derive(Clone, Copy)]
struct Options {
    install_unasked: bool,
    timeout: Duration,
}

fn run(Cli { command, yes, timeout }: Cli) -> Result<()> {
    let options = Options { install_unasked: yes, timeout: Duration::from_secs(timeout.into()) };
    match command {
        Command::Infer(args) => infer::run(&args, options),
        Command::Demo(args) => demo::run(&args, options),
        Command::Test(args) => test::run(&args, options),
        Command::Bench(args) => bench::run(&args, options),
        Command::Capi(args) => capi::run(&args),
        Command::Setup => setup::everything(options.install_unasked),
        Command::Lint => lint::run(),
        Command::Exec(args) => exec::run(&args, options),
        Command::Run { image, input, target } => {
            Image::build(&image, target, options)?.run(input.as_bytes(), |record| {
                println!("{record}");
                Ok(())
            })
        }
    }
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
        }
    }
}

/// An error in what the user gave, which has an exit status of its own.
#[derive(Debug)]
struct BadInput(String);

impl std::fmt::Display for BadInput {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for BadInput {}
